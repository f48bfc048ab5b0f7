"""Prewhitening, block permutations and cointegration, on series and fields that strain them."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_error_rate_holds, fit, get_confirmed, measure_quality
from scipy import sparse
from scipy.signal import lfilter


def sample_ar1(rng, autocorrelation, *shape):
    return lfilter([1], [1, -autocorrelation], rng.normal(size=shape), axis=0)


def make_u_shape(rng):
    X = 0.44 * sample_ar1(rng, 0.9, 3000, 10)
    return X, X[:, 0] ** 2 + 0.44 * sample_ar1(rng, 0.9, 3000)


def make_two_seasons(rng):
    hours = np.arange(3000)
    seasons = rng.normal(size=(24, 11))[hours % 24] + rng.normal(size=(35, 11))[hours % 35]
    series = seasons + rng.normal(size=(3000, 11))
    return series[:, 1:], series[:, 0] + 0.3 * series[:, 1]


def make_regimes(rng):
    series = sample_ar1(rng, 0.97, 800, 12)
    return np.c_[series[:, 1:6], series[:, 6:] > 0], series[:, 0] + series[:, 1] > 0


def make_three_classes(rng):
    series = sample_ar1(rng, 0.98, 1000, 11)
    return series[:, 1:], pd.qcut(series[:, 0] + series[:, 1], 3, list("bac")).astype(str)


def make_adjacent_subjects(rng):
    subject, traits = np.repeat(np.arange(80), rng.integers(3, 15, 80)), rng.normal(size=(80, 8))
    X = traits[subject] + 0.5 * rng.normal(size=(len(subject), 8))
    return X, (traits[:, 0] + 0.7 * rng.normal(size=80) > 0)[subject]


def make_outliers(rng):
    series = sample_ar1(rng, 1, 500, 11)
    y = series[:, 0] + series[:, 1]
    y[rng.integers(500, size=2)] = 1e6
    return series[:, 1:], y


def make_noisy_trend(rng):
    """The columns are smooth, so their innovations say nothing about the noisy target."""
    X = sample_ar1(rng, 1, 200, 10).cumsum(axis=0)
    X = X - np.linspace(X[0], X[-1], 200) + 20 * sample_ar1(rng, 1, 200, 10)
    return X, X[:, 0] / X[:, 0].std() + 0.5 * rng.normal(size=200)


@pytest.mark.parametrize(
    "make_data",
    [
        make_u_shape,
        make_two_seasons,
        make_regimes,
        make_three_classes,
        make_adjacent_subjects,
        make_outliers,
        make_noisy_trend,
    ],
)
def test_first_column_is_found_and_the_others_are_not(make_data):
    def make_seeded_data(seed):
        X, y = make_data(np.random.default_rng(seed))
        return X, y, np.arange(X.shape[1]) == 0

    recall, false_positives = measure_quality(make_seeded_data, 8)
    assert recall >= 0.85 and false_positives <= 0.75


@pytest.mark.parametrize(("n_rows", "n_seeds"), [(12, 60), (100, 40)])
def test_error_rate_holds_for_random_walks(n_rows, n_seeds):
    def make_data(rng):
        walks = sample_ar1(rng, 1, n_rows, 6)
        return walks[:, 1:], walks[:, 0], {"time": np.arange(n_rows)}

    assert_error_rate_holds(make_data, n_seeds)


def test_unrelated_trends_seldom_account_for_a_noisy_trend():
    def make_data(seed):
        rng = np.random.default_rng(seed)
        walks = rng.normal(0.3, 1, (200, 11)).cumsum(axis=0)
        return walks[:, 1:], walks[:, 0] + 8 * rng.normal(size=200)

    assert np.mean([fit(*make_data(seed)).n_features_ for seed in range(20)]) <= 0.5


def test_column_that_grows_with_the_time_accounts_for_a_noisy_trend(rng):
    X = np.c_[rng.exponential(size=200).cumsum(), sample_ar1(rng, 1, 200, 4)]
    assert 0 in get_confirmed(X, X[:, 0] / 50 + rng.normal(size=200), time=np.arange(200))


def test_one_slow_column_among_many_independent_ones_is_not_confirmed(rng):
    trend = np.linspace(0, 2, 40_000)
    X = rng.standard_normal((40_000, 150), np.float32)
    X[:, 77] += trend
    assert not fit(X, trend + rng.normal(size=40_000), max_iter=12).support_.any()


def test_sparse_columns_that_are_not_prewhitened_keep_the_error_rate(rng, monkeypatch):
    """Null words occur in bursts."""
    monkeypatch.setattr("borutalite._data.storage.sparse._MIN_DENSE_CELLS", 1)
    X = np.zeros((2000, 500), np.float32)
    X[:, :250] = rng.random((2000, 250)) < 0.05
    for column, start in enumerate(rng.integers(0, 1900, 250), start=250):
        X[start : start + 100, column] = rng.random(100) < 0.7
    y = sample_ar1(rng, 0.98, 2000)
    assert fit(sparse.csr_array(X), y, time=np.arange(2000)).n_features_ <= 1


def test_integer_target_of_a_fleet_is_tested_as_a_series(rng):
    lives = rng.integers(40, 100, 40)
    unit, cycle = np.repeat(np.arange(40), lives), np.concatenate([np.arange(n) for n in lives])
    remaining = lives[unit] - cycle
    X = pd.DataFrame(np.c_[rng.normal(size=(40, 3))[unit], sample_ar1(rng, 0.95, len(unit), 3)])
    X = X.add_prefix("null").assign(
        unit=unit, cycle=cycle, wear=remaining + 20 * rng.normal(size=len(unit))
    )
    assert get_confirmed(X, remaining) == {"unit", "cycle", "wear"}


def test_faint_correlation_with_the_targets_past_is_no_lagged_target(rng):
    steps = rng.normal(size=(3000, 3))
    steps[1:, 1] += 0.25 * steps[:-1, 0]
    steps[1:, 2] = steps[:-1, 0]
    walks = steps.cumsum(axis=0)
    notes = fit(walks[:, 1:], walks[:, 0]).report()["note"]
    assert notes.index[notes == "lagged target"].tolist() == ["x1"]


@pytest.mark.parametrize("noise", [0, 0.5], ids=["smooth", "noisy"])
def test_error_rate_holds_for_fields(noise):
    def make_data(rng):
        points = rng.random((400, 2))
        waves = points @ rng.normal(size=(11, 2, 50)) / 0.15 + rng.uniform(0, 7, (11, 1, 50))
        fields = np.cos(waves).sum(axis=2).T / 5 + noise * rng.normal(size=(400, 11))
        return fields[:, 1:], fields[:, 0], {"coordinates": points}

    assert_error_rate_holds(make_data, 20)


def test_several_dominant_columns_do_not_mask_autocorrelation(rng):
    X = np.c_[rng.normal(size=(2000, 4)), sample_ar1(rng, 1, 2000, 10)]
    assert fit(X, 10 * X[:, :4].sum(axis=1) + 0.1 * sample_ar1(rng, 1, 2000)).structure_.time


def make_slow_categories(rng):
    series = sample_ar1(rng, 0.98, 400, 11)
    X = pd.DataFrame(np.digitize(series[:, 1:], [-3, 0, 3])).astype("category")
    return X, series[:, 0] > 0, {"time": np.arange(400)}


def make_late_starts(rng):
    walks = sample_ar1(rng, 1, 400, 11)
    X = np.where(np.arange(400)[:, None] < rng.integers(50, 300, 10), np.nan, walks[:, 1:])
    return X, walks[:, 0] > np.median(walks[:, 0]), {"time": np.arange(400)}


def make_panel_of_walks(rng):
    (time, site), walks = (
        np.divmod(np.arange(600), 20),
        sample_ar1(rng, 1, 30, 20, 11).reshape(600, 11),
    )
    return walks[:, 1:], walks[:, 0], time, site


def make_sites_as_strata(rng):
    X, y, time, site = make_panel_of_walks(rng)
    return X, y, {"time": time, "strata": site}


def make_sites_as_coordinates(rng):
    X, y, time, site = make_panel_of_walks(rng)
    return X, y, {"time": time, "coordinates": rng.random((20, 2))[site]}


def make_period_effects(rng):
    (groups, time), effects = np.divmod(np.arange(600), 5), rng.normal(size=(5, 11))
    values = 3 * effects[time] + rng.normal(size=(600, 11))
    return values[:, 1:], values[:, 0], {"groups": groups, "time": time}


def make_independent_covariate(rng):
    walks, covariate = sample_ar1(rng, 1, 300, 11), rng.normal(size=300)
    return (
        walks[:, 1:],
        walks[:, 0] + 5 * covariate,
        {"time": np.arange(300), "covariates": covariate},
    )


@pytest.mark.parametrize(
    "make_data",
    [
        make_slow_categories,
        make_late_starts,
        make_sites_as_strata,
        make_sites_as_coordinates,
        make_period_effects,
        make_independent_covariate,
    ],
)
def test_error_rate_holds_for_declared_series(make_data):
    assert_error_rate_holds(make_data, 15)


def test_fractional_time_of_a_shuffled_panel_is_detected(rng):
    X, y, time, site = make_panel_of_walks(rng)
    rows = rng.permutation(600)
    structure = fit(np.c_[X, site, 2000 + time / 4][rows], y[rows]).structure_
    assert (structure.subject, structure.time) == ("x10", "x11")
