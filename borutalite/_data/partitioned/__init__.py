"""The storage of a lazy table that is too large to load."""
