"""Find the samples of SMOTE and its variants. Each lies on the segment between two other rows."""

import numpy as np

from ..._data.column import ColumnKind
from ..._data.dataset import Dataset
from ..._data.table import Table
from ..scores import MIN_UNITS, ROUNDING, SAMPLE_ROWS
from .neighbours import N_NEIGHBOURS, sample_neighbourhood, search_neighbours

_MIN_DIMENSIONS, _MAX_DIMENSIONS = 3, 48  # in fewer, rows are collinear by chance; more add nothing
_N_NEAR_ENDS = 8  # one end of a segment is among so many nearest rows
_MIN_SHARE = 0.1  # of a class that was resampled, and more than chance finds in one that was not
_MIN_TOLERANCE = 0.003  # of a segment's length; single precision cannot measure less


def find_smote_samples(dataset: Dataset) -> np.ndarray | None:
    """Return the mask of the synthetic rows, or None if there are none.

    A synthetic row is on a segment up to rounding, and nearer to it than any sampled row of the
    class that was not resampled. A grid, a curve or a surface has collinear rows in all classes.
    """
    table, output = dataset.table, dataset.outputs[0]
    if dataset.time is not None or not output.is_classification:
        return None
    dense = table.list_dense_columns()
    columns = dense[table.kinds[dense] != ColumnKind.CATEGORY][: 4 * _MAX_DIMENSIONS]
    counts = table.count_distinct_values(SAMPLE_ROWS // 4, columns) if len(columns) else columns
    if len(columns := columns[counts > MIN_UNITS][:_MAX_DIMENSIONS]) < _MIN_DIMENSIONS:
        return None
    rng, classes, sizes = table.create_rng("SMOTE"), output.classes, np.bincount(output.classes)
    labels = [
        label for label in np.argsort(sizes, kind="stable").tolist() if sizes[label] > MIN_UNITS
    ]

    def sample_arms(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points, steps = _read_points(table, rows, columns)
        queries, nearest, _ = next(
            search_neighbours(points := rng.permutation(points), rng, N_NEIGHBOURS)
        )
        arms = points[nearest] - points[queries, None]
        is_linear = _find_interpolated_columns(arms, steps)
        return arms * is_linear, steps * is_linear, is_linear

    def measure_class(label: int, up_to_rounding: bool) -> np.ndarray:
        arms, steps, _ = sample_arms(sample_neighbourhood(table, np.flatnonzero(classes == label)))
        return _measure_offsets(arms, steps if up_to_rounding else np.inf)

    for label in labels[:2]:  # the smallest, since at most one class is left as it was
        if np.isfinite(offsets := measure_class(label, True)).mean() > _MIN_SHARE:
            limit = max(measure_class(other, False).min() for other in labels)
            if limit > 2 * _MIN_TOLERANCE and np.mean(offsets < limit / 2) > _MIN_SHARE:
                break
    else:
        return None
    table.storage.check_loadable(table.n_rows * len(columns), "resampled rows", "the original rows")
    is_linear = sample_arms(np.flatnonzero(classes == label))[2]
    points, steps = _read_points(table, np.arange(table.n_rows), columns[is_linear])
    is_synthetic = np.zeros(table.n_rows, dtype=bool)
    # Both ends of a segment are mostly of the sample's class. Some variants cross classes.
    for mask in [*(classes == label for label in labels), True]:
        while len(rows := np.flatnonzero(~is_synthetic & mask)) > MIN_UNITS:
            is_synthetic[rows] = _find_interpolated_rows(points[rows], steps, limit, rng)
            if is_synthetic[rows].mean() < 1 / N_NEIGHBOURS:  # until then, more ends come in reach
                break
    shares = np.bincount(classes, is_synthetic)[labels] / sizes[labels]
    return is_synthetic if shares.min() < _MIN_SHARE else None


def _find_interpolated_rows(
    points: np.ndarray, steps: np.ndarray, limit: float, rng: np.random.Generator
) -> np.ndarray:
    mask = np.zeros(len(points), dtype=bool)
    for rows, nearest, distances in search_neighbours(points, rng):
        # Rounding hides which of two almost equal rows is between, so the first is kept.
        is_equal = distances < np.sum((2 * steps) ** 2) + 2 * _MIN_TOLERANCE**2 * distances[:, -1:]
        arms = (points[nearest] - points[rows, None]) * ~is_equal[:, :, None]
        mask[rows] |= (is_equal & (nearest < rows[:, None])).any(axis=1)
        mask[rows] |= _measure_offsets(arms, steps) < limit
    return mask


def _project(arms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`arms` are the (rows, neighbours, columns) vectors to each row's neighbours. For the segment
    from each of the nearest to each other one, return the row's distance from it and its length."""
    squares = np.einsum("rkd,rkd->rk", arms, arms)
    squares[np.einsum("rkd->rk", (arms != 0).view(np.uint8)) < _MIN_DIMENSIONS] = np.nan
    products = arms[:, :_N_NEAR_ENDS] @ arms.transpose(0, 2, 1)
    near, far = squares[:, :_N_NEAR_ENDS, None], squares[:, None]
    lengths = np.fmax(np.sqrt(np.abs(near + far - 2 * products)), ROUNDING)
    distances = np.sqrt(np.abs(near * far - products**2)) / lengths
    return np.where((products < 0) & (near < far), distances, np.inf), lengths


def _measure_offsets(arms: np.ndarray, steps: np.ndarray | float) -> np.ndarray:
    """Return each row's least distance from a segment over its length, among the segments that it
    is on up to a rounding of the columns to those `steps`."""
    distances, lengths = _project(arms)
    distances[distances > np.linalg.norm(steps) / 2 + _MIN_TOLERANCE * lengths] = np.inf
    return np.min(distances / lengths, axis=(1, 2))


def _find_interpolated_columns(arms: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A column that was derived after the resampling is much further off the segments."""
    best = np.divide(*_project(arms)).reshape(len(arms), -1).argmin(axis=1)
    near, far = (arms[np.arange(len(arms)), ends] for ends in np.divmod(best, arms.shape[1]))
    fractions = np.vecdot(near, far - near) / (np.vecdot(far - near, far - near) + ROUNDING)
    residuals = np.median(np.abs(near - fractions[:, None] * (far - near)), axis=0)
    return residuals <= 2 * np.median(residuals) + steps + ROUNDING


def _read_points(table: Table, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the rows, only shifted and scaled so that lines stay straight, and the smallest step
    of each column."""
    values = np.nan_to_num(table.read(rows, columns).astype(float), posinf=0, neginf=0)
    values /= np.abs(values).max(axis=0) + np.finfo(float).tiny
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + ROUNDING**2)
    steps = np.diff(np.sort(values[:SAMPLE_ROWS], axis=0), axis=0)
    return values.astype(np.float32, order="C"), steps.min(0, initial=1, where=steps > ROUNDING)
