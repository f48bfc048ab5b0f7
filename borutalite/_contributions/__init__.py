"""Decompose each prediction into a bias and one term for each column."""

from .explain import contributions
from .result import Contributions

__all__ = ["Contributions", "contributions"]
