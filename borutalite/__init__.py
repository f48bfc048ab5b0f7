"""Which columns of a table really matter: a fast, calibrated Boruta, and tools to see why."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets
    from ._add_shadows import add_shadows
    from ._audit import Audit, audit
    from ._contributions import Contributions, contributions
    from ._selector import BorutaLite

__version__ = version("borutalite")
__all__ = [
    "Audit",
    "BorutaLite",
    "Contributions",
    "add_shadows",
    "audit",
    "contributions",
    "datasets",
]
_MODULES = {"Audit": "_audit", "BorutaLite": "_selector", "Contributions": "_contributions"}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that a cluster's workers spend no memory on
    scikit-learn."""
    if name == "datasets":
        return import_module(".datasets", __name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("." + _MODULES.get(name, f"_{name}"), __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
