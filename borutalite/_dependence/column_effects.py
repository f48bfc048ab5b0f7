"""Each column's share in the dependence of a dataset. Only a column that has one pays for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.dataset import Dataset
from .design_effect import MAX_DESIGN_EFFECT, STRONG_CORRELATION
from .layout import Layout
from .probe import Probe
from .scores import MIN_UNITS, iterate_columns, read_scores

# The probability that a column with independent rows is tested as a dependent one. That costs
# little, while the reverse error costs validity.
_COLUMN_ALPHA = 0.2
_MIN_ADJUSTED_CORRELATION = 0.1

type ByHierarchy = dict[str, np.ndarray]  # (levels, columns)


@dataclass(frozen=True)
class ColumnEffects:
    dataset: Dataset  # adjusted for its strata and covariates
    crossed: np.ndarray | None = None  # a second grouping, such as the items that users rate

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.dataset, self.dataset)

    @cached_property
    def layout(self) -> Layout:
        keys = self.dataset.groups, self.dataset.time, self.dataset.coordinates
        outputs = np.zeros((0, 0)) if all(key is None for key in keys) else self.probe.outputs
        return Layout(outputs, self.dataset.table.entropy, *keys, self.crossed)

    @cached_property
    def correlations(self) -> ByHierarchy:
        """A column that is too sparse to read in full counts as dependent."""
        table, hierarchies = self.dataset.table, self.layout.hierarchies
        correlations = {
            name: np.full((len(hierarchy.levels), table.n_columns), STRONG_CORRELATION)
            for name, hierarchy in hierarchies.items()
        }
        for columns in iterate_columns(table) if hierarchies else ():
            scores = read_scores(table, columns)
            for name, hierarchy in hierarchies.items():
                correlations[name][:, columns] = hierarchy.correlate(scores, _COLUMN_ALPHA)
        return correlations

    @cached_property
    def design_effects(self) -> ByHierarchy:
        return {
            name: 1 + one.compute_inflation(self.probe.target)[:, None] * self.correlations[name]
            for name, one in self.layout.hierarchies.items()
        }

    @cached_property
    def is_dependent(self) -> np.ndarray:
        effects = [np.ones(self.dataset.table.n_columns), *self.design_effects.values()]
        return np.vstack(effects).max(axis=0) > MAX_DESIGN_EFFECT

    @cached_property
    def needs_adjustment(self) -> np.ndarray:
        """The mask of the columns to centre or prewhiten. That would only blur the others."""
        return np.vstack(list(self.correlations.values())).max(axis=0) > _MIN_ADJUSTED_CORRELATION

    @cached_property
    def is_persistent(self) -> np.ndarray:
        """The mask of the columns whose design effect in time, as that of a trend, is not much
        smaller at the scale of a permutation's blocks than at any other."""
        excess = self.design_effects["time"] - 1
        n_cells = np.array([len(bounds) - 1 for bounds in self.layout.hierarchies["time"].levels])
        return 2 * excess[n_cells < 2 * MIN_UNITS].max(axis=0) > excess.max(axis=0)
