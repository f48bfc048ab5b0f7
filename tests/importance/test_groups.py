"""Columns that are tested and selected as one."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit, get_binomial_bound
from sklearn.linear_model import Ridge

GROUPS = {"useful": range(3, 19), "null": range(19, 59)}


def make_data(rng, effect):
    """The sixteen useful columns each have a weak `effect`."""
    X = rng.normal(size=(400, 70))
    X[:, 19:59] += rng.normal(size=(400, 1))
    return X, 0.5 * X[:, 0] + effect * X[:, 3:19].sum(axis=1) + rng.normal(size=400)


@pytest.mark.parametrize(
    "options", [{}, {"estimator": Ridge()}, {"rule": "classic", "max_iter": 30}]
)
def test_group_has_one_decision(rng, options):
    selector = fit(*make_data(rng, 0.15), feature_groups=GROUPS, **options)
    assert selector.support_[0] and selector.support_[3:19].all()
    assert len(set(selector.decision_[19:59])) == len(set(selector.qvalues_[19:59])) == 1
    assert selector.report().loc["x3", "note"] == "group 'useful'"


def test_large_null_group_has_no_advantage():
    runs = [
        fit(*make_data(np.random.default_rng(seed), 0), feature_groups=GROUPS, random_state=seed)
        for seed in range(100)
    ]
    assert sum(run.support_[19] for run in runs) <= get_binomial_bound(100)
    assert all(run.support_[0] for run in runs)


def test_one_relevant_level_confirms_all_dummies(rng):
    city = rng.integers(0, 30, 1000)
    X = pd.get_dummies(city).add_prefix("city").assign(noise=rng.normal(size=1000))
    groups = {"city": X.columns[:30]}
    assert (
        fit(X, 1.5 * (city == 4) + rng.normal(size=1000), feature_groups=groups).support_[:30].all()
    )


@pytest.mark.parametrize(
    "options, expected",
    [
        ({"select": "compact"}, 17),
        ({"max_features": 10}, 1),
        ({"keep": [20]}, 57),
    ],
)
def test_group_is_selected_whole_or_not_at_all(rng, options, expected):
    support = fit(*make_data(rng, 0.4), feature_groups=GROUPS, alpha=0.01, **options).get_support()
    assert support.sum() == expected and len(set(support[3:19])) == len(set(support[19:59])) == 1


@pytest.mark.parametrize(
    "groups, message",
    [
        ({"a": [0, 1], "b": [1]}, "'x1' in 'b' and another"),
        ({"a": ["x0", "nope"]}, r"feature_groups\['a'\] names.*'nope'"),
        ({"a": []}, "no columns"),
        ([[0, 1]], "feature_groups"),
    ],
)
def test_bad_groups_are_named(binary_data, groups, message):
    with pytest.raises(ValueError, match=message):
        fit(*binary_data, feature_groups=groups)
