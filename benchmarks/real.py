"""Duration on real tables against bankai-boruta, and the stability of the selection over seeds."""

from argparse import Namespace
from itertools import combinations

import numpy as np
from scipy.stats import gmean

from .implementations import is_installed, is_regression, make_bankai, make_borutalite
from .measure import print_header, print_row, time_call
from .tables import load_real_tables, to_numeric_array

N_SEEDS = 5


def compare_on_real_tables(options: Namespace) -> None:
    """Print one row for each classification table. bankai-boruta needs it as a numeric array."""
    if not is_installed(make_bankai):
        print("bankai-boruta is not installed.")
        return
    print_header("table", "shape", "seconds", "speed-up", "confirmed", "by bankai", "Jaccard index")
    speedups: list[float] = []
    for name, frame, y in load_real_tables(options.tables):
        if is_regression(y):
            continue
        X, seeds = to_numeric_array(frame), range(options.first_seed, options.first_seed + N_SEEDS)
        selectors = [make_borutalite(y, seed, options.threads) for seed in seeds]
        baseline = make_bankai(y, options.first_seed, options.threads)
        if not speedups:  # warm-up fits keep imports and compilation out of the timing
            selectors[0].fit(X, y)
            baseline.fit(X, y)
        seconds = float(np.median([time_call(selector.fit, X, y)[0] for selector in selectors]))
        speedups.append(time_call(baseline.fit, X, y)[0] / seconds)
        pairs = combinations([selector.support_ for selector in selectors], 2)
        jaccard = np.mean([(a & b).sum() / max(1, (a | b).sum()) for a, b in pairs])
        counts = selectors[0].support_.sum(), baseline.support_.sum()
        print_row(
            name, "{:,} x {:,}".format(*X.shape), seconds, speedups[-1], *counts, f"{jaccard:.2f}"
        )
    print(f"\nGeometric mean speed-up: {gmean(speedups):.1f}; minimum: {min(speedups):.1f}.")
