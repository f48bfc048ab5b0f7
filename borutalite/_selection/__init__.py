"""Turn a `Result` into the mask of selected columns."""
