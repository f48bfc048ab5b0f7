"""Synthetic datasets whose relevant columns are known.

>>> from borutalite import datasets
>>> X, y, relevant = datasets.make("xor", random_state=0)
>>> X.shape, int(relevant.sum())
((2000, 50), 4)
>>> datasets.describe("xor")
'Two XOR pairs without marginal effects.'
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

__all__ = ["NAMES", "Dataset", "describe", "make", "make_fields"]

type _Rng = np.random.Generator
type _Sample = tuple[np.ndarray, np.ndarray, int]  # X, y, and the count of leading relevant columns
type _Generator = Callable[[_Rng], _Sample]


class Dataset(NamedTuple):
    """A float32 table, its target (floats for regression), and a mask of the relevant columns."""

    X: np.ndarray
    y: np.ndarray
    relevant: np.ndarray


def make(name: str, random_state: int | None = None) -> Dataset:
    """Return a sample of the dataset `name`, one of `NAMES`, with its columns in random order."""
    generate = _get_generator(name)
    rng = np.random.default_rng(None if random_state is None else [random_state, *name.encode()])
    X, y, n_relevant = generate(rng)
    rows = np.arange(len(y)) if name in _ORDERED_NAMES else rng.permutation(len(y))
    columns = rng.permutation(X.shape[1])
    X = np.ascontiguousarray(X[rows][:, columns], dtype=np.float32)
    return Dataset(X, y[rows], columns < n_relevant)


def describe(name: str) -> str:
    """Return a one-sentence description of the dataset `name`."""
    return _get_generator(name).__doc__ or ""


def make_fields(random_state: int | None = None) -> tuple[Dataset, np.ndarray]:
    """Return 30 Gaussian random fields at 400 locations, and the coordinates. Three are relevant.

    >>> (X, y, relevant), coordinates = make_fields(random_state=0)
    >>> X.shape, coordinates.shape
    ((400, 30), (400, 2))
    """
    rng = np.random.default_rng(random_state)
    coordinates = rng.random((400, 2))
    covariance = np.exp(-np.linalg.norm(coordinates[:, None] - coordinates, axis=2) / 0.3)
    fields = np.linalg.cholesky(covariance) @ rng.normal(size=(400, 31))
    columns = rng.permutation(30)
    y = fields[:, :3].sum(axis=1) + fields[:, 30]
    return Dataset(fields[:, columns].astype(np.float32), y, columns < 3), coordinates


def _get_generator(name: str) -> _Generator:
    if name not in _GENERATORS:
        raise ValueError(f"name must be one of {', '.join(NAMES)}; got {name!r}.")
    return _GENERATORS[name]


def _sample_labels(rng: _Rng, logits: np.ndarray) -> np.ndarray:
    return (rng.random(len(logits)) < expit(logits)).astype(int)


# `describe` returns the docstrings of the generators below.


def _make_noise(rng: _Rng) -> _Sample:
    """No relevant columns."""
    return rng.normal(size=(500, 100)), rng.integers(0, 2, 500), 0


def _make_wide_noise(rng: _Rng) -> _Sample:
    """No relevant columns, and more columns than rows."""
    return rng.normal(size=(100, 2000)), rng.normal(size=100), 0


def _make_decaying_effects(rng: _Rng) -> _Sample:
    """Twenty linear effects that decay from strong to barely detectable."""
    X = rng.normal(size=(2000, 200))
    return X, _sample_labels(rng, X[:, :20] @ np.geomspace(1.0, 0.15, 20)), 20


def _make_friedman(rng: _Rng) -> _Sample:
    """The Friedman #1 regression function, with 195 irrelevant columns."""
    X = rng.random((1000, 200))
    x0, x1, x2, x3, x4 = X[:, :5].T
    y = 10 * np.sin(np.pi * x0 * x1) + 20 * (x2 - 0.5) ** 2 + 10 * x3 + 5 * x4
    return X, y + rng.normal(size=1000), 5


def _make_xor(rng: _Rng) -> _Sample:
    """Two XOR pairs without marginal effects."""
    X = rng.normal(size=(2000, 50))
    signs = np.sign(X[:, :4])
    logits = 1.5 * signs[:, 0] * signs[:, 1] + 1.5 * signs[:, 2] * signs[:, 3]
    return X, _sample_labels(rng, logits), 4


def _make_hypercube(rng: _Rng) -> _Sample:
    """As MADELON: a 5-cube with random vertex labels, 15 linear combinations, 480 noise columns."""
    n_rows = 2000
    vertices = rng.integers(0, 32, n_rows)
    informative = 2.0 * ((vertices[:, None] >> np.arange(5)) & 1) + rng.normal(0, 0.5, (n_rows, 5))
    redundant = informative @ rng.uniform(-1, 1, (5, 15))
    X = np.hstack([informative, redundant, rng.normal(size=(n_rows, 480))])
    return X, rng.permutation(32)[vertices] % 2, 20


def _make_correlated_groups(rng: _Rng) -> _Sample:
    """Few rows; three relevant and three irrelevant groups of correlated columns among 5,000."""
    n_rows, group_size = 150, 20
    factors = rng.random((n_rows, 6))
    noise_scales = 0.01 + 0.5 * np.arange(group_size) / (group_size - 1)
    groups = [
        factors[:, [j]] + noise_scales * rng.normal(0, 0.3, (n_rows, group_size)) for j in range(6)
    ]
    X = np.hstack([*groups, rng.random((n_rows, 5000 - 6 * group_size))])
    z0, z1, z2 = factors[:, :3].T
    y = 0.08 * np.exp(4 * z0) + 4 * expit(20 * (z1 - 0.5)) + 3 * z2
    return X, y + rng.normal(0, 0.2, n_rows), 60


def _make_mixed_cardinality(rng: _Rng) -> _Sample:
    """Relevant binary columns, with irrelevant continuous, count and binary columns."""
    n_rows = 2000
    relevant = (rng.random((n_rows, 8)) < np.linspace(0.1, 0.5, 8)).astype(float)
    continuous, counts = rng.normal(size=(n_rows, 50)), rng.poisson(3, (n_rows, 22))
    X = np.hstack([relevant, continuous, counts, rng.random((n_rows, 20)) < 0.3])
    return X, _sample_labels(rng, 0.6 * relevant.sum(axis=1) - 1.44), 8


def _make_imbalanced(rng: _Rng) -> _Sample:
    """A binary target with about 2% positives."""
    X = rng.normal(size=(20_000, 100))
    return X, _sample_labels(rng, X[:, :10] @ np.geomspace(0.8, 0.2, 10) - 4.9), 10


def _make_multiclass(rng: _Rng) -> _Sample:
    """Ten classes; each relevant column has a mean shift in one of them."""
    y = rng.integers(0, 10, 3000)
    X = rng.normal(size=(3000, 150))
    X[:, :20] += (y[:, None] == np.arange(20) % 10) * np.geomspace(1.5, 0.3, 20)
    return X, y, 20


def _make_heavy_tail(rng: _Rng) -> _Sample:
    """A log-normal regression target, with log-normal columns."""
    log_X = rng.normal(size=(2000, 100))
    log_y = log_X[:, :10] @ np.geomspace(0.6, 0.12, 10) + rng.normal(size=2000)
    return np.exp(log_X), np.exp(log_y), 10


def _make_tall(rng: _Rng) -> _Sample:
    """200,000 rows: ten strong effects, ten that need this sample size, and one interaction."""
    X = rng.standard_normal((200_000, 100), dtype=np.float32)
    coefficients = np.r_[np.geomspace(1.0, 0.2, 10), np.geomspace(0.1, 0.04, 10)]
    return X, _sample_labels(rng, X[:, :20] @ coefficients + 0.5 * X[:, 20] * X[:, 21]), 22


def _make_subgroup(rng: _Rng) -> _Sample:
    """Two columns with an effect only in the 5% of rows that a binary column marks."""
    X = rng.normal(size=(4000, 60))
    X[:, 0] = rng.random(4000) < 0.05
    return X, 1.5 * X[:, 0] * (X[:, 1] + X[:, 2]) + rng.normal(size=4000), 3


def _make_rare_flags(rng: _Rng) -> _Sample:
    """Five relevant binary columns that are 1 in 1% of the rows, among irrelevant ones."""
    X = np.hstack([rng.random((5000, 40)) < 0.01, rng.normal(size=(5000, 40))])
    return X, _sample_labels(rng, 2 * X[:, :5].sum(axis=1) - 1.5), 5


def _make_many_classes(rng: _Rng) -> _Sample:
    """A hundred classes; each relevant column has a mean shift in only one."""
    y = rng.integers(0, 100, 5000)
    X = rng.normal(size=(5000, 100))
    X[:, :20] += 1.2 * (y[:, None] == 5 * np.arange(20))
    return X, y, 20


def _make_dominant_effect(rng: _Rng) -> _Sample:
    """Three small effects, and one that explains 99% of the variance."""
    X = rng.normal(size=(2000, 50))
    return X, X[:, :4] @ [20, 1, 1, 0.5] + rng.normal(0, 0.3, 2000), 4


def _make_autoregressive(rng: _Rng) -> _Sample:
    """AR(1) series with autocorrelation 0.95, which correlate spuriously with the target."""
    from scipy.signal import lfilter  # slow to import

    series = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=(3200, 61)), axis=0)[200:]
    return series[:, :60], series[:, :4].sum(axis=1) + series[:, 60], 4


def _make_panel(rng: _Rng) -> _Sample:
    """150 subjects with 5 to 35 adjacent rows each; most of the variance is between subjects."""
    subjects = np.repeat(np.arange(150), rng.integers(5, 36, 150))
    X = 0.9 * rng.normal(size=(150, 60))[subjects] + 0.45 * rng.normal(size=(len(subjects), 60))
    return X, X[:, :4].sum(axis=1) + rng.normal(size=150)[subjects], 4


def _make_random_walks(rng: _Rng) -> _Sample:
    """Random walks, such as prices, any two of which correlate spuriously."""
    series = rng.normal(size=(2000, 41)).cumsum(axis=0)
    return series[:, :40], series[:, :4].sum(axis=1) + series[:, 40], 4


def _make_oversampled(rng: _Rng) -> _Sample:
    """The minority class is randomly oversampled until the classes are balanced."""
    X = rng.normal(size=(2000, 50))
    y = _sample_labels(rng, 0.8 * X[:, :4].sum(axis=1) - 3.5)
    rows = np.r_[np.flatnonzero(y == 0), rng.choice(np.flatnonzero(y), (y == 0).sum())]
    return X[rows], y[rows], 4


def _make_sorted_by_class(rng: _Rng) -> _Sample:
    """Independent rows sorted by class, which must not be detected as a time series."""
    y = np.repeat(np.arange(3), 300)
    X = rng.normal(size=(900, 60))
    X[:, :10] += y[:, None] * np.geomspace(1.0, 0.25, 10)
    return X, y, 10


def _make_seasonal(rng: _Rng) -> _Sample:
    """Twenty years of monthly data, in which each column has its own seasonality and trend."""
    months = np.arange(240) % 12
    series = 2 * rng.normal(size=(12, 21))[months] + rng.normal(0.1, 1, (240, 21)).cumsum(axis=0)
    return series[:, :20], series[:, :2].sum(axis=1) + series[:, 20], 2


def _make_interleaved_panel(rng: _Rng) -> _Sample:
    """Forty subjects interleaved over thirty periods, with individual and common random walks."""
    individual = rng.normal(size=(30, 40, 21)).cumsum(axis=0) + 5 * rng.normal(size=(40, 21))
    individual = individual.reshape(-1, 21)
    common = np.repeat(rng.normal(size=(30, 11)).cumsum(axis=0), 40, axis=0)
    y = individual[:, :2].sum(axis=1) + 2 * individual[:, 20] + common[:, 10]
    return np.hstack([individual[:, :20], common[:, :10]]), y, 2


def _make_repeated_visits(rng: _Rng) -> _Sample:
    """Eighty patients with one to eight visits each, in random order and without an id column."""
    patients, diagnoses = np.repeat(np.arange(80), rng.integers(1, 9, 80)), np.arange(80) % 2
    patient_means = rng.normal(size=(80, 100))
    patient_means[:, :3] += 1.6 * diagnoses[:, None]
    X = patient_means[patients] + rng.normal(0, 0.6, (len(patients), 100))
    return X, diagnoses[patients], 3


def _make_smote_samples(rng: _Rng) -> _Sample:
    """The minority class is oversampled as in SMOTE, by interpolating between neighbours."""
    X = rng.normal(size=(2000, 50))
    y = _sample_labels(rng, 0.8 * X[:, :4].sum(axis=1) - 3.5)
    minority, n_synthetic = X[y == 1], len(y) - 2 * y.sum()
    nearest = np.argsort(((minority[:, None] - minority) ** 2).sum(axis=2))[:, 1:6]
    base_rows = rng.integers(len(minority), size=n_synthetic)
    neighbour_rows = nearest[base_rows, rng.integers(5, size=n_synthetic)]
    fractions = rng.random((n_synthetic, 1))
    synthetic = (1 - fractions) * minority[base_rows] + fractions * minority[neighbour_rows]
    return np.vstack([X, synthetic]), np.append(y, np.ones(n_synthetic, dtype=int)), 4


def _make_jittered(rng: _Rng) -> _Sample:
    """Five noisy duplicates of each row, as data augmentation produces."""
    X, rows = rng.normal(size=(500, 50)), np.repeat(np.arange(500), 5)
    y = _sample_labels(rng, X[:, :4].sum(axis=1))
    return X[rows] + rng.normal(0, 0.1, (len(rows), 50)), y[rows], 4


_GENERATORS: dict[str, _Generator] = {
    "noise": _make_noise,
    "noise_wide": _make_wide_noise,
    "fading": _make_decaying_effects,
    "friedman": _make_friedman,
    "xor": _make_xor,
    "hypercube": _make_hypercube,
    "genes": _make_correlated_groups,
    "cardinality": _make_mixed_cardinality,
    "imbalanced": _make_imbalanced,
    "multiclass": _make_multiclass,
    "heavy_tail": _make_heavy_tail,
    "tall": _make_tall,
    "subgroup": _make_subgroup,
    "rare_flags": _make_rare_flags,
    "many_classes": _make_many_classes,
    "dominant": _make_dominant_effect,
    "drift": _make_autoregressive,
    "panel": _make_panel,
    "walks": _make_random_walks,
    "oversampled": _make_oversampled,
    "by_class": _make_sorted_by_class,
    "seasons": _make_seasonal,
    "turns": _make_interleaved_panel,
    "visits": _make_repeated_visits,
    "blended": _make_smote_samples,
    "jittered": _make_jittered,
}
# The row order of these datasets is part of their structure, so `make` preserves it.
_ORDERED_NAMES = ("drift", "panel", "walks", "by_class", "seasons", "turns")
NAMES = tuple(_GENERATORS)
