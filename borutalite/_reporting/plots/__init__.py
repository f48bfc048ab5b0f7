"""Matplotlib plots of results. Nothing here affects a decision or a selection."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("Plots need matplotlib: install borutalite's `plot` extra.") from error
