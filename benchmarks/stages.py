"""Where a fit's time goes, on one thread."""

import cProfile
import pstats
from argparse import Namespace

from borutalite import BorutaLite, datasets

from .measure import print_header, print_row

# The (file, function) whose cumulative time each stage is.
STAGES = {
    "input": ("dataset.py", "read_dataset"),
    "design": ("design.py", "make_design"),
    "binning": ("__init__.py", "bin_table"),
    "marginal tests": ("feature_set.py", "run_marginal_tests"),
    "search": ("scorer.py", "_search_interactions"),
    "trees": ("scorer.py", "_add_trees"),
    "decisions": ("rules.py", "run_tests"),
    "total": ("_selector.py", "fit"),
}


def profile_stages(options: Namespace) -> None:
    print_header("problem", "rounds", *(f"{stage}, ms" for stage in STAGES))
    for name in options.on or ["xor", "hypercube", "genes", "tall"]:
        X, y, _ = datasets.make(name, options.first_seed)
        selector = BorutaLite(random_state=0).fit(X, y)
        with cProfile.Profile() as profile:
            selector.fit(X, y)
        calls = pstats.Stats(profile).stats.items()
        durations = [
            sum(t[3] for (path, _, name), t in calls if name == function and path.endswith(file))
            for file, function in STAGES.values()
        ]
        print_row(name, selector.n_iter_, *(round(1000 * seconds) for seconds in durations))
