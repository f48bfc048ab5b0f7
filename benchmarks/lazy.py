"""Fits of a 4 GB table in Parquet files: on a cluster of two small workers, and in one process."""

import os
import tempfile
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from borutalite import BorutaLite

from .measure import print_header, print_row, time_call

N_PARTITIONS, PARTITION_ROWS, N_COLUMNS = 64, 125_000, 128
WEAKEST_CORRELATION = 0.003  # of x4 with the target
RELEVANT_MASK = np.arange(N_COLUMNS) < 5
POLL_INTERVAL = 0.01  # seconds between samples of the memory use


def write_table(directory: Path, seed: int) -> None:
    for k in range(N_PARTITIONS):
        rng = np.random.default_rng([seed, k])
        X = rng.standard_normal((N_COLUMNS, PARTITION_ROWS), dtype=np.float32)
        y = 0.5 * X[0] + 0.3 * X[1] + 0.3 * X[2] * X[3] + rng.normal(size=PARTITION_ROWS)
        frame = pd.DataFrame(X.T).add_prefix("x").assign(y=y + WEAKEST_CORRELATION * y.std() * X[4])
        frame.to_parquet(directory / f"{k:02}.parquet", use_dictionary=False)


def monitor_fit(X: Any, worker_pids: list[int], options: Namespace) -> list[Any]:
    """Fit `X`, and return the cells of a table row, with peak memory and network traffic."""
    import psutil

    selector = BorutaLite(random_state=options.first_seed, n_jobs=options.threads)
    processes = [psutil.Process(pid) for pid in (os.getpid(), *worker_pids)]
    peak_rss, initial_bytes_sent = np.zeros(len(processes)), psutil.net_io_counters().bytes_sent
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(time_call, selector.fit, X, "y")
        while not future.done():
            peak_rss = np.maximum(peak_rss, [process.memory_info().rss for process in processes])
            time.sleep(POLL_INTERVAL)
    bytes_sent = psutil.net_io_counters().bytes_sent - initial_bytes_sent
    seconds, support = future.result()[0], selector.support_
    counts = f"{support[RELEVANT_MASK].sum()} of 5 / {support[~RELEVANT_MASK].sum()}"
    worker_cells = (
        [peak_rss[1:].max() / 1e9, round(bytes_sent / 1e6)] if worker_pids else ["-", "-"]
    )
    return [counts, selector.n_iter_, seconds, peak_rss[0] / 1e9, *worker_cells]


def fit_dask_frame(directory: Path, options: Namespace) -> list[Any]:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    resources = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1.2GB"}
    with LocalCluster(dashboard_address=None, **resources) as cluster, Client(cluster) as client:
        worker_pids = list(client.run(os.getpid).values())
        return monitor_fit(dd.read_parquet(directory), worker_pids, options)


def fit_polars_frame(directory: Path, options: Namespace) -> list[Any]:
    import polars as pl

    return monitor_fit(pl.scan_parquet(directory), [], options)


def fit_arrow_dataset(directory: Path, options: Namespace) -> list[Any]:
    from pyarrow.dataset import dataset

    return monitor_fit(dataset(directory), [], options)


def fit_pandas_frame(directory: Path, options: Namespace) -> list[Any]:
    return monitor_fit(pd.read_parquet(directory), [], options)


INPUTS = {
    "Dask cluster": fit_dask_frame,
    "polars LazyFrame": fit_polars_frame,
    "Arrow dataset": fit_arrow_dataset,
    "pandas, in memory": fit_pandas_frame,
}


def measure_lazy_inputs(options: Namespace) -> None:
    """Print one row for each input. Each runs in a new process, to isolate its peak memory."""
    resource_names = "client, GB", "worker, GB", "sent, MB"
    print_header("input", "true / false positives", "rounds", "seconds", *resource_names)
    with tempfile.TemporaryDirectory() as directory:
        write_table(Path(directory), options.first_seed)
        for name, fit_input in INPUTS.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as executor:
                cells = executor.submit(fit_input, Path(directory), options).result()
            print_row(name, *cells)
