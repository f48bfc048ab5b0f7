"""A detected structure never rejects a column that independent rows would confirm."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import fit
from sklearn.linear_model import Ridge

from borutalite import audit, datasets


def make_walks(rng):
    walks = rng.normal(size=(400, 11)).cumsum(axis=0)
    return np.c_[walks[:, 1:], rng.normal(size=(400, 5))], walks[:, 0]


@pytest.mark.parametrize("name", ["walks", "panel", "visits", "blended"])
def test_column_that_plain_permutation_confirms_is_not_rejected(name):
    X, y, _ = datasets.make(name, 0)
    with pytest.warns(UserWarning, match="shuffle='rows'"):
        selector = fit(X, y)
    is_lost = fit(X, y, shuffle="rows").support_ & ~selector.support_
    assert (
        set(selector.decision_[is_lost]) == {"tentative"} and selector.support_weak_[is_lost].all()
    )
    report = selector.report()
    notes = report.loc[[f"x{j}" for j in np.flatnonzero(is_lost)], "note"]
    assert notes.str.startswith("not confirmed given the detected ").all()
    assert report["rank"].is_monotonic_increasing
    assert report.loc[report["decision"] == "tentative", "decided_in"].isna().all()


@pytest.mark.parametrize("estimator", [None, Ridge()])
def test_one_warning_names_the_structure_its_argument_and_the_alternative(rng, estimator):
    with pytest.warns(UserWarning, match="along row order.*Pass time=.*shuffle='rows'") as records:
        selector = fit(*make_walks(rng), estimator=estimator)
    assert len(records) == 1 and records[0].filename.endswith("helpers.py")
    assert not selector.support_.any() and "rejected" in selector.decision_


def test_declared_structure_rejects_without_a_warning(rng):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        selector = fit(*make_walks(rng), time=np.arange(400))
    assert np.mean(selector.decision_[:10] == "rejected") > 0.5


def test_no_warning_if_most_confirmations_remain(rng):
    X, _ = make_walks(rng)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert fit(X[:, :3], X[:, :4].sum(axis=1)).support_.all()


def test_nothing_is_rejected_if_no_time_is_left_for_the_baseline(rng):
    selector = fit(*make_walks(rng), max_time=1e-9)
    assert selector.stop_reason_ == "max_time" and set(selector.decision_) == {"tentative"}


def test_strata_that_fix_the_class_leave_all_columns_tentative(rng):
    y = np.arange(120) % 2
    X = pd.DataFrame(rng.normal(size=(120, 5)) + y[:, None]).assign(constant=1).rename(columns=str)
    strata, message = 2 * y + rng.integers(2, size=120), "could not be tested: y is constant within"
    with pytest.warns(UserWarning, match=message):
        selector = fit(X, y, strata=strata)
    assert selector.decision_.tolist() == ["tentative"] * 5 + ["rejected"]
    with pytest.warns(UserWarning, match=message):
        assert not audit(Ridge(), X, y, strata=strata).table["significant"].any()
