"""The interface of a lazy table.

A *partition* is a range of consecutive rows in an in-memory container. A *job* is a function of one
partition.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from operator import call
from typing import Any

import numpy as np
from tqdm.auto import tqdm

type Job = Callable[[Any], Any]
type Jobs = Mapping[int, Job]  # by partition index, in ascending order
type ProgressCallback = Callable[[], Any]  # called once for each finished job


def is_instance_of(value: Any, module_name: str, class_name: str) -> bool:
    """Return whether `value` is an instance of that class, without importing its module.

    If the module is not imported yet, no instance can exist.
    """
    if module_name not in sys.modules:
        return False
    return isinstance(value, getattr(sys.modules[module_name], class_name))


class Source(ABC):
    """A lazy table that is read one partition at a time."""

    labels: list[Hashable] | None  # None for an array
    n_columns: int

    def __init__(self, X: Any, verbose: bool = False) -> None:
        self.X, self._verbose = X, verbose

    @property
    @abstractmethod
    def partition_sizes(self) -> np.ndarray:
        """The number of rows in each partition."""

    @property
    def n_rows(self) -> int:
        return int(self.partition_sizes.sum())

    @property
    def is_remote(self) -> bool:
        """Whether persisted results are stored on the workers of a cluster."""
        return False

    @property
    def order_can_vary(self) -> bool:
        """Whether the row order may depend on the projection, or be nondeterministic."""
        return True

    @property
    def is_shuffled(self) -> bool:
        """Whether the row order is known to depend on the order in which tasks run."""
        return False

    def can_collect_with(self, other: Any) -> bool:
        """Return whether `collect` can compute `other` in the same query as the table."""
        return False

    @abstractmethod
    def select(self, columns: list[int]) -> Any:
        """Return those `columns` as a lazy table of the same type."""

    @abstractmethod
    def collect(self, others: list[Any]) -> list[Any]:
        """Return the table in memory, and then the `others`, which pass `can_collect_with`."""

    @abstractmethod
    def fetch(self, columns: list[int]) -> Any:
        """Return a few `columns` in memory, computed as a separate query."""

    @abstractmethod
    def _run_jobs(self, jobs: Jobs, columns: list[int], on_done: ProgressCallback) -> list[Any]:
        """Implement `persist`."""

    def persist(self, jobs: Jobs, columns: list[int]) -> list[Any]:
        """Run each job on those `columns` of its partition. Return handles for `map_persisted`."""
        with tqdm(
            desc="BorutaLite reading",
            total=len(jobs),
            unit=" partitions",
            disable=not self._verbose,
            leave=False,
        ) as progress_bar:
            return self._run_jobs(jobs, columns, progress_bar.update)

    def read(self, jobs: Jobs, columns: list[int]) -> list[Any]:
        """Run each job on those `columns` of its partition, and return the results."""
        return self.persist(jobs, columns)

    def map_persisted(
        self, jobs: list[Job], handles: list[Any], has_large_payload: bool
    ) -> list[Any]:
        """Run each job on the persisted result behind its handle, and return the results.

        `has_large_payload` means that the jobs or their results are large, and are transferred in
        batches.
        """
        return list(map(call, jobs, handles, strict=True))


def run_job(job: Job, partition: Any, on_done: ProgressCallback) -> Any:
    """Return `job(partition)`, and report its completion."""
    result = job(partition)
    on_done()
    return result
