"""Score a group of columns as one hypothesis, and their shadows as one shadow."""

from dataclasses import dataclass

import numpy as np

from .scores import RoundSpec, ScoreRound, Scores


@dataclass(frozen=True)
class GroupScorer:
    """A group scores the root mean square of its members. Their mean would dilute one strong
    member, and their maximum would miss many weak ones."""

    score_members: ScoreRound
    group_indices: np.ndarray  # of each member

    def __call__(self, round_spec: RoundSpec) -> Scores:
        members = np.arange(len(self.group_indices))
        active = members[np.isin(self.group_indices, round_spec.active)]
        scores = self.score_members(RoundSpec(active, members, round_spec.seed))
        return Scores(
            self._aggregate(scores.real, active)[round_spec.active],
            self._aggregate(scores.shadow, members)[round_spec.shadowed],
        )

    def _aggregate(self, scores: np.ndarray, members: np.ndarray) -> np.ndarray:
        sizes = np.bincount(self.group_indices)
        squares = np.bincount(self.group_indices[members], scores * np.abs(scores), len(sizes))
        return np.sign(squares) * np.sqrt(np.abs(squares) / sizes)


def stratify_groups(member_strata: np.ndarray, group_indices: np.ndarray) -> np.ndarray:
    """Return each group's null stratum, by its first member's and by its size, in powers of two."""
    first_strata = member_strata[np.unique(group_indices, return_index=True)[1]]
    size_classes = np.ceil(np.log2(np.bincount(group_indices))).astype(np.intp)
    keys = first_strata + (member_strata.max() + 1) * size_classes
    return np.unique(keys, return_inverse=True)[1]
