"""The built-in importance scorer: score tests on histograms of a binned table, and random trees.

A *column* is a column of the input. A *feature* is one binned form of it: its values, or the
indicator of its missing values. `scorer.py` shows how the statistics combine.
"""
