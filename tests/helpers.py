import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from borutalite import BorutaLite
from borutalite._data.row_arguments import RowArguments


class OptionalEstimator:
    """An estimator from a library that is not installed on every supported Python."""

    def __init__(self, path, *args, **parameters):
        self.path, self.args, self.parameters = path, args, parameters


def build_estimator(estimator):
    """Instantiate an `OptionalEstimator`, or skip the test. Return any other value unchanged."""
    if not isinstance(estimator, OptionalEstimator):
        return estimator
    module_name, class_name = estimator.path.rsplit(".", 1)
    estimator_class = getattr(pytest.importorskip(module_name), class_name)
    return estimator_class(*estimator.args, **estimator.parameters)


def make_survival_target(event, time):
    return np.asarray(np.rec.fromarrays([event, time], [("event", bool), ("time", float)]))


def sample_labels(rng, log_odds):
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(int)


def fit(X, y, **options):
    """Fit a seeded selector. `options` holds its parameters and the arguments of `fit`."""
    row_arguments = {name: options.pop(name, None) for name in RowArguments._fields}
    return BorutaLite(**{"random_state": 0, **options}).fit(X, y, **row_arguments)


def get_confirmed(X, y, **options):
    """Return names or positions. The strict alpha keeps false positives out of unrelated tests."""
    selector = fit(X, y, **{"alpha": 0.01, **options})
    names = getattr(selector, "feature_names_in_", np.arange(selector.n_features_in_))
    return set(names[selector.support_].tolist())


def measure_quality(make_data, n_seeds, **options):
    """Return the mean recall and the mean number of false positives.

    `make_data(seed)` returns X, y, the mask of relevant columns, and optionally fit arguments.
    """
    results = []
    for seed in range(n_seeds):
        X, y, relevant, *arguments = make_data(seed)
        support = fit(X, y, random_state=seed, **options, **dict(*arguments)).support_
        results.append((support[relevant].mean(), support[~relevant].sum()))
    return np.mean(results, axis=0)


def count_false_alarms(make_data, n_seeds, **options):
    """Count the runs that confirm anything. `make_data(rng)` returns X, y and any arguments."""
    n_alarms = 0
    for seed in range(n_seeds):
        X, y, *arguments = make_data(np.random.default_rng([7, seed]))
        n_alarms += fit(X, y, random_state=seed, **options | dict(*arguments)).support_.any()
    return n_alarms


def get_binomial_bound(n_runs, alpha=0.05):
    """Return the 99% quantile of the number of false alarms at a true rate of `alpha`."""
    return binom.ppf(0.99, n_runs, alpha)


def assert_error_rate_holds(make_data, n_seeds, alpha=0.05, **options):
    n_alarms = count_false_alarms(make_data, n_seeds, alpha=alpha, **options)
    assert n_alarms <= get_binomial_bound(n_seeds, alpha)
