"""Ask each proposer for candidates, and keep the best of those that are admissible."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..design_effect import is_shared
from ..keys import ROW_ORDER, Key, Keys
from ..probe import Probe
from .criteria import Candidate, rank_candidates
from .labels import Labels
from .names import propose_coordinates, propose_dates
from .neighbours import propose_clusters
from .sorting import find_sort


@dataclass
class KeySearch:
    probe: Probe
    is_sorted: bool = False  # whether the target was found to depend on row order through a sort

    def run(self) -> tuple[Keys, bool]:
        """Return the declared keys with the best candidates for the others, and `is_sorted`."""
        probe, table, labels = self.probe, self.probe.dataset.table, Labels(self.probe)
        declared = Keys.from_arguments(probe.dataset)
        dates = [declared.time] if declared.time else list(propose_dates(table, labels.counters))
        located = self._admit(Keys(coordinates=key) for key in propose_coordinates(table))
        coordinates = declared.coordinates or next((one.keys.coordinates for one in located), None)
        grouped = rank_candidates(list(self._admit(map(Keys, labels.propose_groups(dates)))))

        candidates = []
        # The second grouping may be the subjects, if the first is the periods of a panel.
        for groups in [declared.groups] + [
            keys.groups for keys in grouped[:2] if not declared.groups
        ]:
            if declared.time:
                candidates.append(Candidate(probe, Keys(groups, declared.time)))
            elif groups:
                timed = self._admit_times(groups, [*dates, *labels.propose_periods(groups.values)])
                candidates += timed or [Candidate(probe, Keys(groups))]
            else:  # a table of locations is often stored region by region
                order = [] if coordinates else [Key(np.arange(table.n_rows), ROW_ORDER)]
                candidates += self._admit_times(None, dates + order)
        if not (any(declared) or grouped or coordinates):
            candidates += self._admit(map(Keys, propose_clusters(probe)))

        best = rank_candidates(candidates)[0] if candidates else Keys()
        others = (keys.groups for keys in grouped if best.groups and keys.groups)
        clusters = (key for key in others if key and not any(map(key.is_nested_in, best[:2])))
        return best._replace(coordinates=coordinates, clusters=next(clusters, None)), self.is_sorted

    def _admit(self, proposals: Iterable[Keys]) -> Iterator[Candidate]:
        return filter(Candidate.is_admissible, (Candidate(self.probe, keys) for keys in proposals))

    def _admit_times(self, groups: Key | None, times: list[Key]) -> list[Candidate]:
        """A number that many rows share may be a duration, unless it orders the rows of subjects.
        Row order gets its sort as its trend."""
        dates = [j for key in times if not key.trend for j in key.columns]
        times = [key for key in times if groups or not (key.trend and is_shared(key.values + 1))]
        if times and times[-1].source == ROW_ORDER:
            order = times.pop()
            if Candidate(self.probe, Keys(groups, order)).inflations:
                times.append(
                    order._replace(trend=find_sort(self.probe, dates, groups and groups.values))
                )
                self.is_sorted = times[-1].trend is not None
        return list(self._admit(Keys(groups, key) for key in times))
