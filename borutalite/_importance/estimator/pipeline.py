"""Fit a pipeline step by step, so that each derived feature can be traced to its source column."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context

from ..._adapters.adapter import Adapter, NoImportanceError, Split
from ..._adapters.estimators import Steps, is_sampler
from ..._adapters.tracing import MIXED, compose_sources, trace_transformer
from .importances import IMPORTANCE_FUNCTIONS, validate_importances
from .transformer_copies import PerCopyTransformer


@dataclass(frozen=True)
class FittedPipeline:
    transformers: list[Any]
    adapter: Adapter  # of the final step
    final_split: Split  # the training data of the final step
    sources: np.ndarray  # the input column of each of its features
    mixing_step: str | None  # the first step with an output of several columns

    def transform(self, X: Any) -> Any:
        for step in self.transformers:
            X = step.transform(X)
        return X

    def compute_importances(
        self, importance: str | Callable[..., Any], n_columns: int
    ) -> np.ndarray:
        """Return the importance of each input column, aggregated over its derived features."""
        if self.mixing_step is not None:
            raise NoImportanceError(
                f"The pipeline's step {self.mixing_step!r} mixes columns, so the model's "
                "importances cannot be attributed to input columns. Use importance='permutation'."
            )
        adapter, X, y = self.adapter, self.final_split.X, self.final_split.y
        has_shared_sources = len(set(self.sources)) < len(self.sources)
        if callable(importance):
            scores = importance(adapter.model, X, y)
        elif importance == "auto" and hasattr(adapter.model, "coef_") and has_shared_sources:
            return adapter.compute_term_std(X, self.sources, n_columns)
        else:
            scores = IMPORTANCE_FUNCTIONS[importance](adapter, X)
        return np.bincount(self.sources, validate_importances(scores, len(self.sources)), n_columns)


def fit_pipeline(
    steps: Steps, adapter: Adapter, train: Split, validation: Split | None, trace_sources: bool
) -> FittedPipeline:
    """Fit the preprocessing `steps`, then the `adapter`'s model. Only the latter gets weights."""
    transformers, sources = [], np.arange(train.X.shape[1])
    mixing_step: str | None = None
    for name, step in steps:
        with wrap_fit_errors(step):
            if is_sampler(step):  # resampled rows have neither weights nor queries
                train = Split(*step.fit_resample(train.X, train.y))
                continue
            inputs, train = train.X, train._replace(X=step.fit_transform(train.X, train.y))
            validation = validation and validation._replace(X=step.transform(validation.X))
        transformers.append(step)
        if trace_sources:
            sources = compose_sources(sources, trace_transformer(step, inputs, train.X.shape[1]))
            if mixing_step is None and (sources == MIXED).any():
                mixing_step = step.mixing_step if isinstance(step, PerCopyTransformer) else name
        if isinstance(step, PerCopyTransformer):
            adapter.remap_column_parameters(step.column_mapping)
    with wrap_fit_errors(adapter.model):
        adapter.fit(train, validation)
    return FittedPipeline(transformers, adapter, train, sources, mixing_step)


@contextmanager
def wrap_fit_errors(step: Any) -> Iterator[None]:
    """Disable metadata routing, and re-raise an error as a ValueError that names the `step`."""
    try:
        with config_context(enable_metadata_routing=False):
            yield
    except MemoryError:
        raise
    except Exception as error:
        name = "its steps" if isinstance(step, PerCopyTransformer) else type(step).__name__
        raise ValueError(f"The estimator ({name}) could not be fitted: {error}") from error
