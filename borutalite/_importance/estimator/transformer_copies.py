"""Fit a pipeline's transformers separately to each copy of the table in a `RawInput` matrix."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..._adapters.column_parameters import ColumnMapping
from ..._adapters.estimators import Steps
from ..._adapters.tracing import MIXED, compose_sources, trace_transformer
from ..._data import containers


class PerCopyTransformer:
    """Applies clones of the `steps` to each copy, and keeps the outputs of the `scored_columns`."""

    def __init__(
        self,
        steps: Steps,
        labels: list[Hashable] | None,
        n_columns: int,
        scored_columns: np.ndarray,
    ) -> None:
        self._steps, self._scored_columns = steps, scored_columns
        self._labels, self._n_columns = labels, n_columns  # of one copy
        self.mixing_step: str | None = None  # the first step with an output of several columns

    def fit_transform(self, X: Any, y: np.ndarray) -> Any:
        self._steps_by_copy: list[Steps] = []
        blocks, sources_by_copy = [], []
        for copy_index, block in enumerate(self._split_copies(X)):
            steps = [(name, clone(step)) for name, step in self._steps]
            sources = copy_index * self._n_columns + np.arange(self._n_columns)
            for name, step in steps:
                inputs, block = block, step.fit_transform(block, y)
                sources = compose_sources(sources, trace_transformer(step, inputs, block.shape[1]))
                if not self.mixing_step and (sources == MIXED).any():
                    self.mixing_step = name
            self._steps_by_copy.append(steps)
            blocks.append(block)
            sources_by_copy.append(sources)
        all_sources = np.concatenate(sources_by_copy)
        self._kept_outputs = np.flatnonzero(np.isin(all_sources, [*self._scored_columns, MIXED]))
        self.sources_ = all_sources[self._kept_outputs]
        indices_in_copy = np.concatenate([np.arange(len(sources)) for sources in sources_by_copy])
        self.column_mapping = ColumnMapping(
            containers.get_column_labels(blocks[0]) or [],
            indices_in_copy[self._kept_outputs],
            len(sources_by_copy[0]),
        )
        return self._join_outputs(blocks)

    def transform(self, X: Any) -> Any:
        blocks = self._split_copies(X)
        for copy_index, steps in enumerate(self._steps_by_copy):
            for _, step in steps:
                blocks[copy_index] = step.transform(blocks[copy_index])
        return self._join_outputs(blocks)

    def _split_copies(self, X: Any) -> list[Any]:
        blocks = (
            containers.take_columns(X, start + np.arange(self._n_columns))
            for start in range(0, X.shape[1], self._n_columns)
        )
        return [
            block.set_axis(containers.make_label_index(self._labels or []), axis=1)
            if isinstance(block, pd.DataFrame)
            else block
            for block in blocks
        ]

    def _join_outputs(self, blocks: list[Any]) -> Any:
        return containers.take_columns(containers.concatenate_columns(blocks), self._kept_outputs)
