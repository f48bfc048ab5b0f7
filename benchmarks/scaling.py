"""Duration and memory as functions of the number of rows and of columns."""

import tracemalloc
from argparse import Namespace

import matplotlib.pyplot as plt
import numpy as np

from borutalite import BorutaLite

from .measure import print_header, print_row, time_call

N_SEEDS = 5
SHAPES = {
    "rows": [(n_rows, 200) for n_rows in (1000, 10_000, 100_000, 1_000_000)],
    "columns": [(200, n_columns) for n_columns in (50, 500, 5000, 50_000)],
}


def make_table(n_rows: int, n_columns: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `X` and a binary target that depends on its first three columns."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns), dtype=np.float32)
    return X, X[:, :3].sum(axis=1) + 0.5 * rng.normal(size=n_rows) > 0


def time_fit(shape: tuple[int, int], n_threads: int, first_seed: int) -> float:
    """Return the median seconds over several tables, since the number of rounds varies."""
    seeds = range(first_seed, first_seed + N_SEEDS)
    fit = BorutaLite(random_state=0, n_jobs=n_threads).fit
    return float(np.median([time_call(fit, *make_table(*shape, seed))[0] for seed in seeds]))


def measure_scaling(options: Namespace) -> None:
    """Print and plot the duration for each shape, and print the peak memory of the tallest."""
    time_fit((1000, 200), options.threads, options.first_seed)  # warm-up
    figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained", sharey=True)
    print_header("rows", "columns", "seconds", "ratio to previous", "one thread takes")
    for k, (ax, (dimension, shapes)) in enumerate(zip(axes, SHAPES.items(), strict=True)):
        durations: list[float] = []
        for shape in shapes:
            seconds = time_fit(shape, options.threads, options.first_seed)
            growth = f"{seconds / durations[-1]:.1f}x" if durations else "-"
            single_thread_ratio = f"{time_fit(shape, 1, options.first_seed) / seconds:.2f}x"
            print_row(*(f"{size:,}" for size in shape), seconds, growth, single_thread_ratio)
            durations.append(seconds)
        sizes = np.array(shapes)[:, k]
        ax.loglog(sizes, durations, "o-", color="#0072B2", label="BorutaLite.fit")
        ax.loglog(sizes, durations[0] * sizes / sizes[0], "--", color="grey", label="linear growth")
        ax.set_xlabel(f"{dimension}, with 200 {'columns' if dimension == 'rows' else 'rows'}")
    axes[0].set_ylabel("seconds")
    axes[0].legend(frameon=False)
    figure.savefig(options.plot, dpi=110)

    X, y = make_table(*SHAPES["rows"][-1], options.first_seed)
    tracemalloc.start()
    BorutaLite(random_state=0, n_jobs=options.threads).fit(X, y)
    memory_ratio = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    print(f"\nPeak memory beyond the input, on the tallest table: {memory_ratio:.2f} of the input.")
