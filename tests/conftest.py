import matplotlib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, settings

from borutalite._importance.estimator import isolation

matplotlib.use("Agg")
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def unmute_deprecations(monkeypatch):
    """The package mutes an estimator's warnings, which would hide its own deprecated calls."""
    deprecations = DeprecationWarning, PendingDeprecationWarning, FutureWarning
    is_muted = isolation._MutedThreadMeta.__subclasscheck__
    monkeypatch.setattr(
        isolation._MutedThreadMeta,
        "__subclasscheck__",
        lambda cls, category: is_muted(cls, category) and not issubclass(category, deprecations),
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def binary_data(rng):
    """Eight columns, of which the last two determine a binary target."""
    X = rng.normal(size=(400, 8))
    return X, (X[:, 6] + X[:, 7] + 0.5 * rng.normal(size=400) > 0).astype(int)


@pytest.fixture(scope="session")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client
