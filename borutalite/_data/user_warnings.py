"""Warnings about the input, attributed to the user's call."""

import os
import warnings
from pathlib import Path

_PACKAGE_PREFIX = f"{Path(__file__).parent.parent}{os.sep}"


def warn_user(message: str) -> None:
    """Issue a `UserWarning` at the first stack frame outside this package."""
    warnings.warn(message, UserWarning, skip_file_prefixes=(_PACKAGE_PREFIX,))
