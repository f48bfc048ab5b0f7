"""Sources for polars lazy frames and Arrow datasets, which are read in the local process."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .source import Jobs, ProgressCallback, Source, run_job

_PARTITION_CELLS = 2**23  # large enough that the overhead of a job is negligible
_REORDERING_STEP = r"SORT BY|maintain_order: false|(?<!ASOF )JOIN:"  # in the text of a polars plan


class _StreamSource(Source):
    """A table that is read sequentially. Its batches are regrouped into equal partitions."""

    labels: list[Any]

    @abstractmethod
    def _count_rows(self) -> int: ...

    @abstractmethod
    def _iter_batches(self, columns: list[int]) -> Iterator[Any]: ...

    @property
    def _rows_per_partition(self) -> int:
        return max(1, _PARTITION_CELLS // self.n_columns)

    @cached_property
    def partition_sizes(self) -> np.ndarray:
        n_rows = self._count_rows()
        return np.diff(np.arange(0, n_rows, self._rows_per_partition), append=n_rows)

    def _run_jobs(self, jobs: Jobs, columns: list[int], on_done: ProgressCallback) -> list[Any]:
        # The range stops the stream after the last partition that has a job.
        partitions = zip(range(max(jobs) + 1), self._iter_partitions(columns), strict=False)
        return [run_job(jobs[k], partition, on_done) for k, partition in partitions if k in jobs]

    def _iter_partitions(self, columns: list[int]) -> Iterator[Any]:
        buffer, n_buffered_rows, size = [], 0, self._rows_per_partition
        for batch in self._iter_batches(columns):
            buffer.append(nw.from_native(batch, eager_only=True))
            n_buffered_rows += len(batch)
            while n_buffered_rows >= size:
                frame = nw.concat(buffer)
                yield frame[:size].to_native()
                buffer, n_buffered_rows = [frame[size:]], n_buffered_rows - size
        if buffer:
            yield nw.concat(buffer).to_native()


class PolarsQuery(_StreamSource):
    def __init__(self, X: Any, verbose: bool = False) -> None:
        super().__init__(X, verbose)
        self.labels = X.collect_schema().names()
        self.n_columns = len(self.labels)

    @property
    def is_shuffled(self) -> bool:
        """Such a query can repeat its order by chance, so only its plan can tell."""
        outermost = re.search(_REORDERING_STEP, self.X.explain(optimized=False))
        if outermost is None or outermost[0] == "SORT BY":
            return False
        # The plan's text omits the `maintain_order` of a join.
        return outermost[0] != "JOIN:" or b"maintain_order\xa4None" in self.X.serialize()

    def select(self, columns: list[int]) -> Any:
        return self.X.select(nw.dependencies.get_polars().nth(columns))

    def can_collect_with(self, other: Any) -> bool:
        return isinstance(other, type(self.X))

    def collect(self, others: list[Any]) -> list[Any]:
        # In one query, because a join may order its rows differently each time.
        return nw.dependencies.get_polars().collect_all([self.X, *others])

    def fetch(self, columns: list[int]) -> Any:
        return self.select(columns).collect()

    def _count_rows(self) -> int:
        return self.X.select(nw.dependencies.get_polars().len()).collect(engine="streaming").item()

    def _iter_batches(self, columns: list[int]) -> Iterator[Any]:
        query = self.select(columns)
        plan = query.slice(1, 1).explain()
        has_slice_pushdown = "Parquet SCAN" in plan and "SLICE: " in plan
        if not has_slice_pushdown or "SELECTION" in plan:
            return query.collect_batches(chunk_size=self._rows_per_partition)
        # The streaming engine prefetches gigabytes. Parquet files allow random access instead.
        batch_size = self._rows_per_partition * (self.n_columns // len(columns))
        starts = range(0, self.n_rows, batch_size)
        return (query.slice(start, batch_size).collect() for start in starts)


class ArrowDataset(_StreamSource):
    def __init__(self, X: Any, verbose: bool = False) -> None:
        super().__init__(X, verbose)
        self.labels, self.n_columns = X.schema.names, len(X.schema)

    @property
    def order_can_vary(self) -> bool:
        return False

    def select(self, columns: list[int]) -> Any:
        arrow, schema = nw.dependencies.get_pyarrow(), self.X.schema
        selected = self.X.replace_schema(arrow.schema([schema[j] for j in columns]))
        try:
            selected.scanner()
        except arrow.ArrowInvalid as error:
            raise ValueError(
                "X is filtered by a column that is not selected, and an Arrow dataset cannot drop "
                "that column. Use X.scanner(columns=list(selector.get_feature_names_out()))."
            ) from error
        return selected

    def fetch(self, columns: list[int]) -> Any:
        return self.X.to_table([self.labels[j] for j in columns])

    def collect(self, others: list[Any]) -> list[Any]:
        return [self.X.to_table()]

    def _count_rows(self) -> int:
        return self.X.count_rows()

    def _iter_batches(self, columns: list[int]) -> Iterator[Any]:
        batches = self.X.to_batches(
            [self.labels[j] for j in columns],
            # The defaults would prefetch gigabytes.
            batch_readahead=0,
            fragment_readahead=0,
            use_threads=False,
        )
        return (nw.dependencies.get_pyarrow().table(batch) for batch in batches)
