"""The configuration of the importance scorer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..._adapters.estimators import get_adapter

_DEFAULT_DEPTH = 10  # BorutaPy assumes this if `max_depth` is unlimited
# The permutation test averages over rounds, so a round needs only a fraction of BorutaPy's trees.
_TREE_COUNT_DIVISOR = 4
_MIN_TREES = 32  # the formula gives too few for stable importances in a narrow table


@dataclass(frozen=True)
class EstimatorSettings:
    model: Any  # None for the built-in forest, "lightgbm" for the preset
    importance: str | Callable[..., Any]
    n_trees: int | str | None  # a number, "auto", or None to keep the model's tree count
    is_classic: bool  # permute each shadow independently, and do not stratify by column type
    single_threaded: bool
    needs_raw_input: bool = False  # the model refers to particular columns of the original table
    is_preset: bool = False

    def choose_tree_count(self, n_active: int, n_shadows: int) -> int | None:
        """Return the tree count of a round, or None to keep the model's.

        "auto" is based on BorutaPy's formula, under which each column is a split candidate often.
        """
        if not isinstance(self.n_trees, str):
            return self.n_trees
        adapter = get_adapter(self.model)
        if not (adapter.is_forest or (self.is_classic and adapter.tree_count_parameters)):
            return None
        depth = adapter.parameters.get("max_depth") or 0
        n_columns = n_active + (n_active if self.is_classic else n_shadows)
        borutapy_count = int(100 * n_columns**0.5 / (depth if depth > 0 else _DEFAULT_DEPTH))
        if self.is_classic:
            return max(1, borutapy_count)
        return max(_MIN_TREES, borutapy_count // _TREE_COUNT_DIVISOR)
