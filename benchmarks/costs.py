"""The duration of the public API on various inputs, and of the first fit in a process."""

import os
import subprocess
import sys
import tempfile
from argparse import Namespace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from borutalite import BorutaLite, audit, contributions

from .measure import measure_median_seconds, print_header, print_row

FIRST_FIT_SCRIPT = """
import time
from borutalite import BorutaLite, datasets
X, y, _ = datasets.make("friedman", 0)
start_time = time.perf_counter()
BorutaLite().fit(X, y)
print(time.perf_counter() - start_time)
"""


def measure_api_calls(options: Namespace) -> None:
    """Print the duration of `fit`, `transform`, `report`, `audit` and `contributions`."""
    rng = np.random.default_rng(options.first_seed)
    fit = BorutaLite(random_state=0, n_jobs=options.threads).fit
    X = rng.normal(size=(100_000, 50))
    y, groups = X[:, :3].sum(axis=1) + rng.normal(size=len(X)), rng.integers(0, 5000, len(X))
    X_mixed = pd.DataFrame(X[:, :45]).add_prefix("x")
    for n_levels in (3, 10, 100, 1000, 10_000):
        X_mixed[f"text{n_levels}"] = [f"level {k}" for k in rng.integers(0, n_levels, len(X))]
    X_wide = pd.DataFrame(X.reshape(200, -1)).add_prefix("x")
    X_sparse = sparse.random_array((20_000, 5000), density=0.005, format="csr", random_state=rng)
    wide_selector = BorutaLite(random_state=0).fit(X_wide, X_wide["x0"])
    calls = {
        "fit: iris, 150 x 4": (fit, *load_iris(return_X_y=True)),
        "fit: array, 100,000 x 50": (fit, X, y),
        "fit: the same with 5,000 groups": (fit, X, y, None, groups),
        "fit: the same with 100 classes": (fit, X, y.argsort().argsort() // 1000),
        "fit: the same as a frame with 5 text columns": (fit, X_mixed, y),
        "fit: frame, 200 x 25,000": (fit, X_wide, X_wide["x0"] + rng.normal(size=200)),
        "fit: sparse, 20,000 x 5,000": (fit, X_sparse, X_sparse[:, :50].sum(axis=1)),
        "transform: frame, 200 x 25,000": (wide_selector.transform, X_wide),
        "report: 25,000 columns": (wide_selector.report,),
        "audit: Ridge, 5,000 x 30": (audit, Ridge(), X[:5000, :30], y[:5000]),
    }
    print_header("call", "seconds")
    for name, call in calls.items():
        print_row(name, measure_median_seconds(*call))

    X, y = X[:5000, :30], y[:5000]
    forest = RandomForestRegressor(100, max_features=0.3, random_state=0).fit(X, y)
    ratio = measure_median_seconds(contributions, forest, X) / measure_median_seconds(
        forest.predict, X
    )
    print(f"\ncontributions of a 100-tree forest on 5,000 x 30: {ratio:.1f} times its predict.")


def measure_startup(options: Namespace) -> None:
    """Print the duration of a first fit with an empty Numba cache, and then with a filled one."""
    print_header("first fit in a process", "seconds")
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
        for name in ("compiling", "from the cache"):
            output = subprocess.check_output(
                [sys.executable, "-c", FIRST_FIT_SCRIPT], env=environment
            )
            print_row(name, float(output))
