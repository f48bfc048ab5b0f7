"""Adjustment for covariates and strata, where it is hard."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_error_rate_holds, fit, sample_labels
from scipy import sparse


@pytest.mark.parametrize("n_levels", [100, 400])
def test_categorical_covariate_with_many_levels_is_adjusted_for(n_levels):
    def make_data(rng, effect=0):
        level = rng.integers(0, n_levels, 1200)
        offsets, noise = rng.normal(size=n_levels)[level], rng.normal(size=(1200, 5))
        y = offsets + effect * noise[:, 0] + rng.normal(size=1200)
        return offsets[:, None] + noise, y, {"covariates": pd.Categorical(level)}

    assert_error_rate_holds(make_data, 15)
    X, y, arguments = make_data(np.random.default_rng(0), 0.3)
    assert fit(X, y, **arguments).support_[0]


@pytest.mark.parametrize("is_binary", [False, True])
def test_each_of_six_outputs_is_adjusted_for(is_binary):
    def make_data(rng):
        covariates = rng.normal(size=(600, 6))
        X, y = covariates + rng.normal(size=(2, 600, 6))
        return X > 0, y > 0 if is_binary else y, {"covariates": covariates}

    assert_error_rate_holds(make_data, 8)


@pytest.mark.parametrize(("n_rows", "is_ordinal"), [(12, False), (24, True)])
def test_covariate_is_adjusted_for_in_few_rows(n_rows, is_ordinal):
    def make_data(rng):
        covariate = rng.normal(size=n_rows)
        X = 2 * covariate[:, None] + rng.normal(size=(n_rows, 10))
        y = 2 * covariate + rng.normal(size=n_rows)
        return X.round().clip(-2, 2) if is_ordinal else X, y, {"covariates": covariate}

    assert_error_rate_holds(make_data, 30)


def test_nonlinear_effect_of_a_covariate_is_adjusted_for():
    def make_data(rng):
        covariate = rng.normal(size=(1000, 4))
        effect = np.abs(covariate).sum(axis=1) - 3
        X = rng.poisson(np.exp(effect / 2)[:, None], (1000, 5))
        return X, sample_labels(rng, 2 * effect), {"covariates": covariate}

    assert_error_rate_holds(make_data, 15)


def test_skewed_column_is_found_beside_its_confounder(rng):
    covariate, noise = rng.normal(size=(1000, 1)), rng.normal(size=(1000, 10))
    y = 2 * covariate[:, 0] + 0.25 * noise[:, 0] + rng.normal(size=1000)
    assert fit(np.exp(covariate + noise), y, covariates=covariate).support_[0]


@pytest.mark.parametrize("name", ["covariates", "strata"])
def test_sparse_table_gets_the_decisions_of_the_dense_one(rng, name):
    site, deviations = rng.integers(0, 10, 500), rng.normal(size=(500, 30))
    offsets = 5 * rng.normal(size=10)[site]
    X, y = (
        deviations + offsets[:, None],
        0.3 * deviations[:, :5].sum(axis=1) + offsets + rng.normal(size=500),
    )
    arguments = {name: site if name == "strata" else offsets}
    expected = fit(X, y, **arguments).support_
    assert expected[:5].all()
    np.testing.assert_array_equal(fit(sparse.csr_array(X), y, **arguments).support_, expected)


def test_covariate_with_a_level_for_each_row_is_refused(rng):
    with pytest.raises(ValueError, match="too few to adjust for the 51 terms of covariates"):
        fit(rng.normal(size=(50, 3)), rng.normal(size=50), covariates=[f"s{k}x" for k in range(50)])


def test_covariate_with_too_many_levels_is_refused(rng):
    levels = pd.Categorical(np.arange(24_000) % 6000)
    with pytest.raises(ValueError, match=r"covariates has 6,001 .* as strata"):
        fit(rng.normal(size=(24_000, 1)), rng.normal(size=24_000), covariates=levels)
