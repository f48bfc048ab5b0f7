"""Benchmark borutalite, and any other Boruta implementation that is installed, on a quiet host."""

import argparse
import warnings
from pathlib import Path

from borutalite import datasets

from . import compare, costs, downstream, kernel, lazy, real, scaling, stages

SECTIONS = {
    "real": real.compare_on_real_tables,
    "peers": compare.compare_defaults,
    "stages": stages.profile_stages,
    "quality": compare.measure_quality,
    "models": compare.compare_estimators,
    "downstream": downstream.measure_downstream_scores,
    "scaling": scaling.measure_scaling,
    "lazy": lazy.measure_lazy_inputs,
    "kernel": kernel.measure_throughput,
    "tools": costs.measure_api_calls,
    "startup": costs.measure_startup,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--on", nargs="+", choices=datasets.NAMES, help="synthetic datasets to run")
    parser.add_argument("--seeds", type=int, default=3, help="number of seeds in a comparison")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tables", type=Path, help="directory of CSV files with a column 'target'")
    parser.add_argument("--plot", default="scaling.png", help="output path of the scaling plot")
    options = parser.parse_args()

    warnings.simplefilter("ignore")  # the other implementations emit many
    for name in options.only:
        print(f"\n## {name}\n", flush=True)
        SECTIONS[name](options)


main()
