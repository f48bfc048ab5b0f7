"""Decompose a dataset with dependent rows into null models with exchangeable ones.

A column is tested under each model that is valid for it:

- *rows*, if it has no design effect, or accounts for the target's dependence;
- *between* the groups or periods, on their standardized means;
- *within* them, on deviations or, in time or space, on innovations;
- *blocks* of a series, which keep an effect of any shape, if its autocorrelation is short.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.column import ColumnKind
from .._data.dataset import Dataset
from .._data.limits import MIN_ROWS
from .._data.row_arguments import factorize_columns
from .adjustment.centring import centre_columns, centre_dataset, compress_tails
from .adjustment.group_means import average_groups
from .adjustment.prewhitening import Prewhitening
from .cointegration import find_explaining_columns
from .column_effects import ColumnEffects
from .design_effect import MAX_DESIGN_EFFECT
from .keys import Keys
from .null_model import NullModel, make_null_model
from .permutation import BlockPermutation
from .scores import MIN_UNITS, ROUNDING, read_scores


@dataclass(frozen=True)
class Decomposition(ColumnEffects):
    clusters: np.ndarray | None = None  # of the groups

    @classmethod
    def create(cls, dataset: Dataset, keys: Keys) -> Decomposition:
        codes = keys.clusters and factorize_columns(keys.clusters.values[keys.find_known_rows()])
        is_nested = keys.groups and keys.groups.is_nested_in(keys.clusters)
        crossed, clusters = (None, codes) if is_nested else (codes, None)
        return cls(keys.take_known_rows(dataset), crossed, clusters)

    @cached_property
    def prewhitening(self) -> Prewhitening:
        table, layout = self.dataset.table, self.layout
        mask = self.needs_adjustment & (table.kinds != ColumnKind.CATEGORY)
        return Prewhitening(
            layout.conditioning_sets, mask, table.entropy, layout.groupings.get("time")
        )

    def build_null_models(
        self, tested: np.ndarray, exempt: np.ndarray | bool = False, all_rows: Dataset | None = None
    ) -> list[NullModel]:
        """Return the models of the `tested` columns. A column for which none is valid is in none.

        The `exempt` columns have no spurious association, whatever their design effect. `all_rows`
        includes those whose key is missing, which a permutation of rows does not need.
        """
        layout, is_plain = self.layout, exempt | ~self.is_dependent
        if not is_plain.all():
            is_plain[find_explaining_columns(self.probe, layout)] = True
        models = [make_null_model(all_rows or self.dataset, tested & is_plain)]
        tested = tested & ~np.asarray(exempt)
        # The other models also gain power for independent columns, if the target is dependent.
        if not any(one.affects(self.probe.target) for one in layout.hierarchies.values()):
            tested = tested & self.is_dependent
        if tested.any():
            is_fixed = {
                name: self.correlations[name][0] > 1 - ROUNDING for name in layout.groupings
            }
            varies = ~np.any([~tested, *is_fixed.values()], axis=0)
            for name, codes in layout.groupings.items():
                is_affected = varies & (self.design_effects[name].max(axis=0) > MAX_DESIGN_EFFECT)
                models += self._build_between(name, codes, is_affected | (tested & is_fixed[name]))
            models += self._build_within(varies) if varies.any() else []
            if not layout.groupings and layout.coordinates is None:
                models += self._build_blocks(tested & self.is_dependent & ~self.is_persistent)
        return [model for model in models if len(model.tested)]

    def make_block_model(self, dataset: Dataset, tested: np.ndarray) -> NullModel:
        """A column competes with the shadows whose design effect is within a factor of two."""
        model = make_null_model(dataset, tested)
        null_strata = np.log2(self.design_effects["time"].max(axis=0)).astype(np.intp)[model.tested]
        return replace(model, permutation=BlockPermutation(dataset), null_strata=null_strata)

    def _build_between(self, name: str, codes: np.ndarray, tested: np.ndarray) -> list[NullModel]:
        """The means may be dependent in turn: in time, in space, or within clusters."""
        if codes.max() + 1 < MIN_UNITS or not tested.any():
            return []
        dataset, groupings = self.dataset, self.layout.groupings
        if name == "groups" and "time" in groupings:  # groups may cover different periods
            mask = (
                self.correlations["time"].max(axis=0) * (self.correlations[name][0] < 1 - ROUNDING)
                > 0
            )
            dataset = replace(dataset, table=centre_columns(dataset.table, groupings["time"], mask))
        means = average_groups(dataset, codes, self.correlations[name][0])
        if name == "time":
            means = replace(means, coordinates=None)
        elif name == "groups" and self.clusters is not None:
            first_rows = np.unique(codes, return_index=True)[1]
            means = replace(means, groups=factorize_columns(self.clusters[first_rows]))
        models = Decomposition(means).build_null_models(tested) if means.outputs else []
        note = "tested on period means" if name == "time" else "tested on group means"
        return [replace(model, note=note) for model in models]

    def _build_within(self, tested: np.ndarray) -> list[NullModel]:
        dataset, layout, mask = self.dataset, self.layout, tested & self.needs_adjustment
        if not layout.conditioning_sets:
            dataset = replace(dataset, table=compress_tails(dataset.table, mask))
            deviations = centre_dataset(dataset, list(layout.groupings.values()), mask)
            return [make_null_model(deviations, tested, "tested within groups")]
        if len(rows := self.prewhitening.list_predicted_rows()) < MIN_ROWS:
            return []
        outputs = [
            self.prewhitening.transform_output(output)
            for output in dataset.outputs
            if output.varies_within(layout.groupings.get("groups"))
        ]
        table = dataset.table.transform(self.prewhitening)
        dataset = replace(dataset, table=table, outputs=outputs).take(rows)
        # The innovations of one period, or of one phase, may still share a shock.
        shared = [codes for name, codes in layout.groupings.items() if name != "groups"]
        shared = shared or layout.seasons[:1]
        dataset = centre_dataset(dataset, [factorize_columns(one[rows]) for one in shared], mask)
        note = "tested on spatial residuals" if layout.time is None else "tested on innovations"
        model = make_null_model(
            dataset if shared else self._stratify_by_volatility(dataset), tested, note
        )
        return [replace(model, allows_residual=dataset.table.storage.transforms_whole_columns)]

    def _stratify_by_volatility(self, innovations: Dataset) -> Dataset:
        """Where all series jump together, as between unknown subjects, their shadows must too."""
        columns = self.probe.columns[self.is_dependent[self.probe.columns]]
        if len(columns) <= 2:  # the strata would be those of a column's own size
            return innovations
        variances = np.mean(read_scores(innovations.table, columns) ** 2, axis=0)
        strata = [np.log2(variances.clip(1)).round().clip(max=2), innovations.strata]
        return replace(
            innovations, strata=factorize_columns(*(one for one in strata if one is not None))
        )

    def _build_blocks(self, tested: np.ndarray) -> list[NullModel]:
        if not tested.any():
            return []
        # Blocks would put a season out of phase.
        dataset = centre_dataset(self.dataset, self.layout.seasons, tested, keeps_strata=True)
        return [self.make_block_model(dataset, tested)]
