"""Columns that matter only together."""

import numpy as np
import pytest
from helpers import fit, sample_labels
from scipy import sparse

from borutalite._importance.forest.interaction_search import Interactions, InteractionSearch


def make_snp_pair(rng):
    X = rng.binomial(2, 0.5, (1000, 2000))
    return X, sample_labels(rng, np.where((X[:, 0] == 1) ^ (X[:, 1] == 1), 0.9, -0.9)), 2


def make_near_duplicates(rng):
    X = rng.normal(size=(1000, 50))
    X[:, 1] = 3 * X[:, 0] + 0.03 * rng.normal(size=1000)
    return X, 30 * (X[:, 1] - 3 * X[:, 0]) + rng.normal(size=1000), 2


def make_pair_in_sparse_table(rng):
    pair = rng.random((4000, 2)) < 0.5
    X = sparse.hstack([pair, sparse.random_array((4000, 20_000), density=0.001, rng=rng)]).tocsr()
    return X, sample_labels(rng, np.where(pair[:, 0] ^ pair[:, 1], 0.5, -0.5)), 2


def make_pair_for_one_class(rng):
    X = rng.normal(size=(2000, 500))
    is_first_class = sample_labels(rng, np.sign(X[:, 0] * X[:, 1]) - 1)
    return X, np.where(is_first_class, "a", rng.choice(["b", "c", "d"], 2000)), 2


def assert_partners_are_found(X, y, n_partners):
    report = fit(X, y, alpha=0.01).report()
    expected = {f"x{j}" for j in range(n_partners)}
    assert set(report.query("selected").index) == set(report["partner"].dropna()) == expected


@pytest.mark.parametrize(
    "make_data",
    [make_snp_pair, make_near_duplicates, make_pair_in_sparse_table, make_pair_for_one_class],
)
def test_a_pair_is_confirmed_and_reported(rng, make_data):
    assert_partners_are_found(*make_data(rng))


@pytest.mark.parametrize("n_columns", [40, 64, 65, 120])
def test_a_triple_is_confirmed_and_reported(rng, n_columns):
    X = rng.normal(size=(2000, n_columns))
    assert_partners_are_found(X, np.sign(X[:, :3]).prod(axis=1) + rng.normal(size=2000), 3)


@pytest.mark.parametrize("seed", range(10))
def test_a_null_column_is_no_partner_of_a_strong_one(seed):
    rng = np.random.default_rng(seed)
    correlated = rng.normal(size=(3000, 30)) + np.repeat(rng.normal(size=(3000, 3)), 10, axis=1)
    X = np.column_stack([correlated > 1, rng.random((3000, 2)) < 0.2])
    y = sample_labels(rng, 4 * X[:, -1] + 3 * X[:, -2] - 1)
    assert fit(X, y).report()["partner"].isna().all()


def test_a_search_result_that_shadows_match_is_not_confirmed(rng, monkeypatch):
    """The search's threshold assumes independent rows. Otherwise only its shadows calibrate it."""
    bayes_factors, partners = np.zeros(20), np.full(20, -1)
    bayes_factors[:2], partners[:2] = 1e9, [1, 0]
    monkeypatch.setattr(InteractionSearch, "run", lambda *_: Interactions(bayes_factors, partners))
    selector = fit(rng.normal(size=(300, 20)), rng.normal(size=300))
    assert selector.importance_history_[0, 0] > 50 and not selector.support_.any()
