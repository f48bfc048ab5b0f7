"""Threads, processes, clusters, time limits and interruptions."""

import os
import signal
import subprocess
import sys
import threading
import time

import joblib
import numpy as np
import pytest
from distributed import get_task_stream
from helpers import fit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from borutalite import _selector, datasets
from borutalite._importance.null_models import CombinedScorer
from borutalite._inference import loop

X, Y, _ = datasets.make("cardinality", 1)
CASES = {
    "forest": {},
    "classic": {"rule": "classic", "max_iter": 14},
    "model": {"estimator": RandomForestClassifier(4, max_depth=3), "n_estimators": None},
}


def assert_same_result(first, second):
    np.testing.assert_array_equal(first.importance_history_, second.importance_history_)
    np.testing.assert_array_equal(first.qvalues_, second.qvalues_)
    np.testing.assert_array_equal(first.decision_, second.decision_)


@pytest.mark.parametrize("case", CASES)
def test_one_seed_gives_one_result_on_threads_and_processes(case):
    sequential = fit(X, Y, **CASES[case])
    for n_jobs in (2, 5):
        assert_same_result(sequential, fit(X, Y, n_jobs=n_jobs, **CASES[case]))
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert_same_result(sequential, fit(X, Y, **CASES[case]))


def test_configured_number_of_jobs_is_used(binary_data):
    threads = set()

    def compute_importance(model, X, y):
        threads.add(threading.get_ident())
        time.sleep(0.01)
        return np.abs(model.coef_[0])

    with joblib.parallel_config(n_jobs=2):
        fit(*binary_data, estimator=LogisticRegression(), importance=compute_importance)
    assert len(threads - {threading.get_ident()}) == 2


@pytest.mark.parametrize("case", CASES)
def test_dask_gives_the_same_result_and_the_table_is_sent_once(client, case, monkeypatch):
    serializations = []
    monkeypatch.setattr(
        CombinedScorer, "__getstate__", lambda self: serializations.append(1) or vars(self)
    )
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        remote = fit(X, Y, **CASES[case])
    assert len(serializations) <= 2 < len(stream.data)  # Dask may try two picklers
    assert_same_result(remote, fit(X, Y, **CASES[case]))


def test_dask_survives_the_loss_of_a_worker(client, binary_data, tmp_path):
    client_pid, marker = os.getpid(), tmp_path / "a worker died"

    def compute_importance(model, X, y):
        if os.getpid() != client_pid and X.shape[1] < 16:
            try:
                marker.touch(exist_ok=False)
                os._exit(1)
            except FileExistsError:
                pass
        return model.feature_importances_

    options = {
        **CASES["model"],
        "importance": compute_importance,
        "rule": "classic",
        "max_iter": 20,
    }
    with joblib.parallel_config(backend="dask"):
        remote = fit(*binary_data, **options)
    assert marker.exists()
    assert_same_result(remote, fit(*binary_data, **options))


def test_max_time_starts_no_round_that_cannot_end_in_time(binary_data, monkeypatch):
    clock = [0.0]

    def compute_importance(model, X, y):
        clock[0] += 1.5
        return np.abs(model.coef_[0])

    for module in (loop, _selector):
        monkeypatch.setattr(module, "get_time", lambda: clock[0])
    options = {
        "estimator": LogisticRegression(),
        "importance": compute_importance,
        "min_features": 2,
    }
    selector = fit(*binary_data, max_time=4, **options)
    assert (selector.stop_reason_, selector.n_iter_) == ("max_time", 2)
    assert selector.get_support(indices=True).tolist() == [6, 7]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_parallel_fit():
    code = """if True:
        import signal, time, numpy as np
        from sklearn.dummy import DummyRegressor
        from borutalite import BorutaLite
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def compute_importance(model, X, y):
            print("fitting", flush=True)
            time.sleep(600)
        X = np.random.default_rng(0).normal(size=(50, 3))
        BorutaLite(DummyRegressor(), importance=compute_importance, n_jobs=2).fit(X, X[:, 0])
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        try:
            assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()
