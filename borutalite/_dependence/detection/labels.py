"""Propose groups, and the periods of a panel, from the content of the columns."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from ..._data.column import ColumnKind
from ..._data.identifiers import SUBJECT_NAME
from ..._data.row_arguments import factorize_columns, rank_columns
from ..design_effect import (
    MAX_COLLISIONS,
    STRONG_CORRELATION,
    WEAK_CORRELATION,
    Hierarchy,
    are_crossed,
)
from ..keys import ROW_ORDER, Key
from ..layout import find_period
from ..probe import MAX_COLUMNS, MIN_COLUMNS, Probe
from ..scores import LARGE_SAMPLE_ROWS, MIN_UNITS, ROUNDING, SAMPLE_ROWS, Trend, read_scores
from .names import MAX_CANDIDATES, rank_known
from .sorting import find_sort

_MIN_SUBJECTS = 30  # fewer levels may be categories, such as species, and need stronger evidence
_MAX_KEY_COLUMNS = 3  # such as region, store and item


class Labels:
    """The first, last and categorical columns, in a sample that holds pairs of rows of groups."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._table = probe, probe.dataset.table
        table, dense, half = self._table, self._table.list_dense_columns(), MAX_COLUMNS // 2
        strided = table.sample_rows(max(LARGE_SAMPLE_ROWS, MIN_UNITS * int(table.n_rows**0.5)))
        self._rows = np.union1d(np.arange(min(table.n_rows, SAMPLE_ROWS)), strided)
        categorical = np.flatnonzero(table.kinds == ColumnKind.CATEGORY)[:half]
        self._columns = columns = np.unique(np.r_[dense[:half], dense[-half:], categorical])
        values = np.array(table.read(self._rows, columns).T, order="C")
        self._values = dict(zip(columns.tolist(), values, strict=True))
        is_integer = np.all(np.rint(values) == values, axis=1, where=values == values)
        self._integers = set(columns[is_integer].tolist())
        ordered = np.sort(values)
        n_repeats = np.count_nonzero(ordered[:, 1:] == ordered[:, :-1], axis=1)
        is_compact = ordered[:, -1] < ordered[:, 0] + 2 * table.n_rows
        self.counters = columns[is_integer & is_compact & (n_repeats == 0)].tolist()
        # In the whole table, a quarter of the rows must repeat a value.
        repeated = columns[4 * n_repeats * table.n_rows >= len(self._rows) ** 2].tolist()
        likeliest = sorted(repeated, key=self._get_priority)[: MAX_COLUMNS // 4]
        self._codes = {j: _encode_labels(self._values[j]) for j in likeliest}

    def propose_groups(self, dates: list[Key]) -> Iterator[Key]:
        """Yield each distinct partition into subjects. The first column that gives it is its
        key."""
        table, seen = self._table, {factorize_columns(one.values).tobytes() for one in dates}
        keys = [*filter(None, map(self._find_panel_key, dates))]
        keys += [self._make_key((j,)) for j in self._codes if self._is_subject_column(j)]
        if table.index_codes is not None and are_crossed(table.index_codes, dates[0].values):
            keys.append(Key(factorize_columns(table.index_codes), "the index"))
        for key in keys + ([] if dates else list(self._propose_cycles())):
            if key.values.tobytes() not in seen:
                seen.add(key.values.tobytes())
                yield key

    def propose_periods(self, groups: np.ndarray) -> Iterator[Key]:
        """Yield the columns that recur across the `groups` but not within them, then row order."""
        table, sampled = self._table, groups[self._rows]
        crossed = [j for j in self._codes if are_crossed(sampled, self._codes[j])][:MAX_CANDIDATES]
        for j in crossed:
            key = Key.from_columns(table, (j,), rank_known(table.read_column(j)))
            yield key if j in self._integers else key._replace(columns=())
        positions = rank_columns(groups, np.arange(len(groups)))
        positions -= positions[np.unique(groups, return_index=True)[1]][groups]
        if crossed:  # a value that all groups share, such as a price, still marks the periods
            periods = factorize_columns(*map(table.read_column, crossed))
            means = np.bincount(periods, positions) / np.bincount(periods)
            positions = rank_columns(means[periods], periods)
        yield Key(positions, ROW_ORDER)

    def _find_panel_key(self, date: Key) -> Key | None:
        """Return the fewest labels that identify a row together with the `date`."""
        periods = factorize_columns(date.values[self._rows])
        by_size = np.argsort(np.bincount(periods)[periods], kind="stable")
        typical = np.flatnonzero(periods == periods[by_size[len(periods) // 2]])  # a quick check
        labels = [j for j in self._codes if j in self._integers and j not in date.columns]
        for size in range(1, _MAX_KEY_COLUMNS + 1 if len(typical) > 1 else 0):
            for columns in combinations(labels[: MAX_CANDIDATES if size > 1 else None], size):
                codes = [self._codes[j] for j in columns]
                combined = sum(len(one) ** k * one[typical] for k, one in enumerate(codes))
                is_unique = len(np.unique(combined)) > (1 - MAX_COLLISIONS) * len(typical)
                if is_unique and are_crossed(factorize_columns(*codes), periods):
                    return self._make_key((*sorted(columns),))
        return None

    def _is_subject_column(self, column: int) -> bool:
        """Return whether rows with one value are alike in the target and in the other columns, by
        more than a smooth function of the value explains."""
        codes, values = self._codes[column], self._values[column]
        is_repeated, target = np.bincount(codes) > 1, self._probe.target[:, self._rows]
        if is_repeated.sum() < MIN_UNITS or not (groups := Hierarchy.from_groups(codes)).affects(
            target
        ):
            return False
        is_ordered = self._table.kinds[column] != ColumnKind.CATEGORY
        detrend = (
            Trend.along(values, 4 * int(is_repeated.sum())).subtract_from
            if is_ordered
            else np.asarray
        )
        if not groups.affects(detrend(target)):
            return False
        rows = groups.order[groups.levels[0][:-1][is_repeated]]
        steps = np.diff(self._scores[:, rows[np.argsort(values[rows])]])
        is_transform = (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
        others = self._select_varied(~is_transform & (self._columns != column), rows)
        if self._is_named(column) or groups.correlate(others).max(initial=0) > 1 - ROUNDING:
            return True
        threshold = WEAK_CORRELATION if len(rows) >= _MIN_SUBJECTS else STRONG_CORRELATION
        n_alike = int(np.sum(groups.correlate(detrend(others)) > threshold))
        return column in self._integers and 2 * n_alike > max(2, len(others))

    def _propose_cycles(self) -> Iterator[Key]:
        """A balanced panel without keys has a period: its number of subjects, or of times."""
        table, probe = self._table, self._probe
        columns = self._columns[:: -(-len(self._columns) // MIN_COLUMNS)]
        head = read_scores(table, columns, self._rows[:SAMPLE_ROWS])
        if not (period := find_period(head) or find_period(probe.outputs)):
            return
        cycles, phases = np.divmod(np.arange(table.n_rows), period)
        for key in Key(phases, "interleaved rows"), Key(cycles, "runs of rows"):
            # Unlike subjects, the months or the years of a series continue each other.
            rows = np.flatnonzero(np.diff(key.values))
            continuity = np.median(
                np.mean(probe.scores[:, rows] * probe.scores[:, rows + 1], axis=1)
            )
            groups = Hierarchy.from_groups(factorize_columns(key.values[self._rows]))
            correlations = groups.correlate(self._select_varied(True, slice(None)))
            if continuity < WEAK_CORRELATION < correlations.max(initial=0):
                yield key._replace(trend=find_sort(probe, [], None))

    def _select_varied(self, mask: np.ndarray | bool, rows: np.ndarray | slice) -> np.ndarray:
        """Return the scores in `mask` with many values in those `rows`. Others agree by chance."""
        counts = np.count_nonzero(np.diff(np.sort(self._scores[:, rows])), axis=1) + 1
        return self._scores[mask & (counts >= MIN_UNITS)]

    def _make_key(self, columns: tuple[int, ...]) -> Key:
        """A fractional column is an attribute of the subjects, and not their label."""
        codes = factorize_columns(*(_encode_labels(self._table.read_column(j)) for j in columns))
        key = Key.from_columns(self._table, columns, codes)
        return key if self._integers.issuperset(columns) else key._replace(columns=())

    @cached_property
    def _scores(self) -> np.ndarray:
        return read_scores(self._table, self._columns, self._rows)

    def _get_priority(self, column: int) -> tuple[bool, bool, bool, int]:
        is_numeric = self._table.kinds[column] != ColumnKind.CATEGORY
        margin = min(column, self._table.n_columns - column)
        return not self._is_named(column), is_numeric, column not in self._integers, margin

    def _is_named(self, column: int) -> bool:
        return bool(self._table.labels and SUBJECT_NAME.search(str(self._table.labels[column])))


def _encode_labels(values: np.ndarray) -> np.ndarray:
    """Return codes by first appearance. A row without a label is a group of its own."""
    if (is_missing := np.isnan(values)).any():
        return factorize_columns(values, np.cumsum(is_missing) * is_missing)
    return factorize_columns(values)
