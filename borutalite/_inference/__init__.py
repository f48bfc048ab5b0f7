"""From `Scores` to a `Result`: hits, binomial tests, permutation p-values, stopping, and the loop.

Everything but `loop`, `workers` and `progress` is a pure function of a `History`.
"""
