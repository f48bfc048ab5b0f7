"""Sources for Dask frames and arrays."""

import warnings
from abc import abstractmethod
from copy import deepcopy
from functools import cached_property
from operator import call
from typing import Any

import numpy as np
import pandas as pd

from ..._clock import Timed, call_timed, unwrap_timed
from ..column import to_text
from .dask_row_order import has_nondeterministic_tasks, has_sort, is_dask_frame, is_partitionwise
from .source import Job, Jobs, ProgressCallback, Source, run_job

# Large transfers are split, because the scheduler holds three copies of the data in transit.
_N_TRANSFER_BATCHES = 8
_MIN_TRANSFER_BATCH_SIZE = 8  # jobs; smaller batches would leave workers unused


class _DaskSource(Source):
    """A source with Dask's partitions. Jobs run on the current client, or otherwise in threads."""

    _call_on_worker: Any = staticmethod(call)

    @cached_property
    def _client(self) -> Any:
        from dask.base import get_scheduler

        return getattr(get_scheduler(), "__self__", None)

    @property
    def is_remote(self) -> bool:
        return self._client is not None

    @abstractmethod
    def _get_partitions(self, columns: list[int]) -> Any:
        """Return a delayed object for those `columns` of each partition."""

    def collect(self, others: list[Any]) -> list[Any]:
        import dask

        # In one graph, because a shuffle may order its rows differently each time.
        return list(dask.compute(self.X, *others, traverse=False))

    def _run_jobs(self, jobs: Jobs, columns: list[int], on_done: ProgressCallback) -> list[Any]:
        import dask

        partitions = self._get_partitions(columns)
        if not self.is_remote:
            tasks = [dask.delayed(run_job)(job, partitions[k], on_done) for k, job in jobs.items()]
            return list(dask.compute(*tasks, scheduler="threads"))
        from distributed import as_completed

        tasks = [
            dask.delayed(call_timed)(self._call_on_worker, job, partitions[k])
            for k, job in jobs.items()
        ]
        futures = self._client.compute(tasks)
        for _ in as_completed(futures, loop=self._client.loop):
            on_done()
        # Gather the timings and any exception, but not the results.
        unwrap_timed(self._client.gather(self._client.map(_drop_result, futures)))
        return list(futures)

    def read(self, jobs: Jobs, columns: list[int]) -> list[Any]:
        handles = self.persist(jobs, columns)
        return self.map_persisted(
            [_return_unchanged] * len(handles), handles, has_large_payload=True
        )

    def map_persisted(
        self, jobs: list[Job], handles: list[Any], has_large_payload: bool
    ) -> list[Any]:
        if not self.is_remote:
            return super().map_persisted(jobs, handles, has_large_payload)
        results, batch_size = [], len(jobs)
        if has_large_payload:
            batch_size = max(_MIN_TRANSFER_BATCH_SIZE, len(jobs) // _N_TRANSFER_BATCHES)
        for start in range(0, len(jobs), batch_size):
            batch = slice(start, start + batch_size)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                futures = self._client.map(_call_on_result, jobs[batch], handles[batch], pure=False)
            # The copy lets the client's thread reuse its receive buffers.
            results += deepcopy(unwrap_timed(self._client.gather(futures)))
        return results

    def _count_partition_rows(self) -> np.ndarray:
        n_partitions = len(self._get_partitions([0]))
        return np.array(self.read(dict.fromkeys(range(n_partitions), len), [0]))


def _drop_result(timed: Timed) -> Timed:
    return timed._replace(result=None)


def _call_on_result(job: Job, timed: Timed) -> Timed:
    return call_timed(job, timed.result)


def _return_unchanged(value: Any) -> Any:
    return value


def _release_arrow_memory_and_call(job: Job, partition: Any) -> Any:
    """Arrow retains its read buffers, and Dask would spill persisted results because of them."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    return job(partition)


class DaskFrame(_DaskSource):
    _call_on_worker = staticmethod(_release_arrow_memory_and_call)

    def __init__(self, X: Any, verbose: bool = False) -> None:
        super().__init__(X, verbose)
        self.labels, self.n_columns = list(X.columns), len(X.columns)

    @cached_property
    def partition_sizes(self) -> np.ndarray:
        return self._count_partition_rows()

    @property
    def is_shuffled(self) -> bool:
        if self._is_partitionwise or has_sort(self.X):
            return False
        return has_nondeterministic_tasks(self.X)

    def can_collect_with(self, other: Any) -> bool:
        return is_dask_frame(other)

    def select(self, columns: list[int]) -> Any:
        labels = list(self.X.columns[columns])
        if all(label == to_text(label) for label in labels if isinstance(label, str)):
            return self.X[labels]
        # pandas cannot look up a list of labels that are not valid Unicode.
        return self.X.map_partitions(_take_columns, columns, enforce_metadata=False)

    def fetch(self, columns: list[int]) -> Any:
        """The index is dropped, because it could take more memory than the values."""
        import dask

        partitions = dask.compute(*self.select(columns).reset_index(drop=True).to_delayed())
        non_empty = [partition for partition in partitions if len(partition)]
        return pd.concat(non_empty or partitions, ignore_index=True)

    def _get_partitions(self, columns: list[int]) -> Any:
        if self._is_partitionwise:
            return _split_partitions(self.select(columns))
        # Projection pushdown through a grouping or a repartitioning would change the partitions.
        return [partition.take(columns, axis=1) for partition in self._unprojected_partitions]

    @cached_property
    def _is_partitionwise(self) -> bool:
        return is_partitionwise(self.X)

    @cached_property
    def _unprojected_partitions(self) -> list[Any]:
        return _split_partitions(self.X)


def _take_columns(partition: pd.DataFrame, columns: list[int]) -> pd.DataFrame:
    return partition.take(columns, axis=1)


def _split_partitions(frame: Any) -> list[Any]:
    # Full optimisation would also fuse partitions, depending on the number of columns.
    return frame.simplify().to_delayed(optimize_graph=False)


class DaskArray(_DaskSource):
    def __init__(self, X: Any, verbose: bool = False) -> None:
        if X.ndim != 2 or np.isnan(X.shape[1]):
            raise ValueError(
                f"X must have rows and known columns (2D), but its shape is {X.shape}."
            )
        super().__init__(X, verbose)
        self.labels, self.n_columns = None, X.shape[1]

    @property
    def order_can_vary(self) -> bool:
        return has_nondeterministic_tasks(self.X)

    @cached_property
    def partition_sizes(self) -> np.ndarray:
        if np.isnan(self.X.shape[0]):
            return self._count_partition_rows()
        return np.array(self.X.chunks[0])

    def select(self, columns: list[int]) -> Any:
        return self.X[:, columns]

    def fetch(self, columns: list[int]) -> Any:
        return self.select(columns).compute()

    def _get_partitions(self, columns: list[int]) -> Any:
        import dask

        # Indexing the Dask array itself could rechunk its rows.
        indexer = slice(None) if columns == list(range(self.n_columns)) else np.array(columns)
        return [dask.delayed(_join_chunks)(list(chunks), indexer) for chunks in self.X.to_delayed()]


def _join_chunks(chunks: list[Any], columns: slice | np.ndarray) -> np.ndarray:
    """Stack the `chunks` of one partition horizontally, and return those `columns`."""
    if not isinstance(chunks[0], np.ndarray):
        raise TypeError(
            f"X is a Dask array of {type(chunks[0]).__name__} chunks; they must be NumPy arrays."
        )
    chunks = [
        np.ma.filled(chunk.astype(float), np.nan) if np.ma.isMA(chunk) else chunk
        for chunk in chunks
    ]
    return (chunks[0] if len(chunks) == 1 else np.hstack(chunks))[:, columns]
