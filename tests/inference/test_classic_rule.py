"""The published rule, against BorutaPy on scripted importances."""

import numpy as np
import pytest
from boruta import BorutaPy
from helpers import fit
from sklearn.base import BaseEstimator

N_COLUMNS = 30
X = np.tile(np.arange(N_COLUMNS, dtype=float), (20, 1))  # a column's values give its index
Y = np.arange(20) % 2


def make_scripted_model(seed):
    """Return a model whose importances depend on the round and on which columns and how many
    shadows it is given."""
    rng = np.random.default_rng(seed)
    real = rng.normal(size=(200, N_COLUMNS)) + np.linspace(8, 14, N_COLUMNS)
    shadow, rounds = rng.normal(10, 1, size=(200, 2 * N_COLUMNS)), []

    class Scripted(BaseEstimator):
        def __init__(self, n_estimators=1, random_state=None):
            self.n_estimators, self.random_state = n_estimators, random_state

        def fit(self, X, y):
            n_real, k = len(set(X[0])), len(rounds)
            rounds.append(X[0].tolist())
            scores = real[k, X[0, :n_real].astype(int)], shadow[k, : X.shape[1] - n_real]
            self.feature_importances_ = np.concatenate(scores)
            return self

    return Scripted(), rounds


@pytest.mark.parametrize("two_step", [True, False])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options", [{}, {"perc": 80, "alpha": 0.01}, {"early_stopping": True, "n_iter_no_change": 12}]
)
def test_decisions_equal_borutapys_round_by_round(seed, two_step, options):
    options = {"two_step": two_step, "n_estimators": 1, **options}
    (model, reference_rounds), reference_decisions = make_scripted_model(seed), []

    class RecordingBorutaPy(BorutaPy):
        def _do_tests(self, *arguments):
            reference_decisions.append(super()._do_tests(*arguments).copy())
            return reference_decisions[-1].copy()

    reference = RecordingBorutaPy(model, max_iter=61, **options).fit(X, Y)
    model, rounds = make_scripted_model(seed)
    selector = fit(X, Y, estimator=model, rule="classic", max_iter=60, **options)

    assert rounds == reference_rounds
    report = selector.report().loc[[f"x{j}" for j in range(N_COLUMNS)]]
    decisions = report["decision"].map({"rejected": -1, "tentative": 0, "confirmed": 1})
    for round_number, expected in enumerate(reference_decisions, start=1):
        np.testing.assert_array_equal(
            decisions * (report["decided_in"].fillna(0) <= round_number), expected
        )
    np.testing.assert_array_equal(selector.support_, reference.support_)
    np.testing.assert_array_equal(selector.support_weak_, reference.support_weak_)


def test_built_in_forest_under_the_classic_rule(binary_data):
    X, y = binary_data
    X[::7, 7] = np.nan
    assert fit(X, y, rule="classic").support_[6:].all()
