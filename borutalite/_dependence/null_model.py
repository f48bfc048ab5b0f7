"""The test design: which null hypothesis each feature is tested under."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.dataset import Dataset
from .._data.row_arguments import factorize_columns
from .permutation import Permutation, RowPermutation
from .structure import Structure


@dataclass(frozen=True)
class NullModel:
    """A form of the dataset, and a permutation under which a null column and its shadow are
    exchangeable."""

    dataset: Dataset  # its `groups` and `time` are what a held-out split must respect
    permutation: Permutation
    columns: np.ndarray  # the input column of each of its columns
    tested: np.ndarray  # the columns that it tests; the others take part as context
    null_strata: np.ndarray  # of the tested columns, by the variance of their null scores
    note: str = ""  # for the report, of a column whose decision comes from here
    # False if the columns keep some dependence between rows that the target has lost. A function of
    # them must then not enter the target.
    allows_residual: bool = True


def make_null_model(dataset: Dataset, tested_mask: np.ndarray, note: str = "") -> NullModel:
    """Return the model of exchangeable rows. It tests nothing if the strata fix the target."""
    outputs = [output for output in dataset.outputs if output.varies_within(dataset.strata)]
    dataset, tested = replace(dataset, outputs=outputs), np.flatnonzero(tested_mask & bool(outputs))
    columns = np.arange(dataset.table.n_columns)
    return NullModel(dataset, RowPermutation(dataset), columns, tested, 0 * tested, note)


@dataclass(frozen=True)
class TestDesign:
    """A *hypothesis* is one column, or one feature group, under one null model. Rounds score
    hypotheses, rules decide them, and a column takes the decision of its best."""

    dataset: Dataset  # as it was given
    deduplicated: Dataset  # without duplicated rows, and with the detected keys
    null_models: list[NullModel]  # every column is tested in at least one
    shuffle: str
    reason: str
    structure: Structure
    notes: np.ndarray  # for each column, what it was taken for, or ""
    is_untestable: np.ndarray  # mask of the columns for which no null model is valid
    detected: list[str]  # the arguments of `fit` whose values were detected

    @property
    def is_inferred(self) -> bool:
        """Whether it rests on anything that the user did not declare."""
        return bool(self.detected or self.structure.n_counted_once)

    def explain_untestable_columns(self) -> str:
        """Return a warning if most columns could not be tested."""
        if 2 * self.is_untestable.sum() <= len(self.notes):
            return ""
        cause = self.notes[self.is_untestable][0]
        return f"{self.is_untestable.sum():,} column(s) could not be tested: {cause}."

    @cached_property
    def hypothesis_indices(self) -> np.ndarray:
        """The hypothesis of each of `tested_columns`. A group has one for each null model."""
        null_models = np.repeat(
            np.arange(len(self.null_models)),
            [len(null_model.tested) for null_model in self.null_models],
        )
        return (
            factorize_columns(null_models, self._units)
            if self.dataset.feature_groups
            else np.arange(len(null_models))
        )

    @property
    def hypothesis_features(self) -> np.ndarray:
        """The input column, or the group code, of each hypothesis."""
        return self._get_by_hypothesis(self._units)

    @property
    def hypothesis_notes(self) -> np.ndarray:
        sizes = [len(null_model.tested) for null_model in self.null_models]
        return self._get_by_hypothesis(
            np.repeat([null_model.note for null_model in self.null_models], sizes)
        )

    def find_best_hypotheses(self, priority: np.ndarray) -> np.ndarray:
        """Return each input column's first hypothesis among those of the highest `priority`."""
        hypothesis_features, units = self.hypothesis_features, self.dataset.group_codes
        order = np.lexsort((-priority, hypothesis_features))
        return order[np.diff(hypothesis_features[order], prepend=-1) > 0][units]

    @cached_property
    def tested_columns(self) -> np.ndarray:
        """The input columns that the null models test, in turn."""
        return np.concatenate(
            [null_model.columns[null_model.tested] for null_model in self.null_models]
        )

    @property
    def _units(self) -> np.ndarray:
        return self.dataset.group_codes[self.tested_columns]

    def _get_by_hypothesis(self, values: np.ndarray) -> np.ndarray:
        own = np.empty(self.hypothesis_indices.max() + 1, values.dtype)
        own[self.hypothesis_indices] = values
        return own
