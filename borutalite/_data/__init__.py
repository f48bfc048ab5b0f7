"""Convert any `X` and `y` to a validated `Dataset`. Only this package handles container types."""
