"""Compact selection: backward elimination of the relevant columns, scored by cross-validation."""
