"""A survival target as a structured array or as two columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import fit
from sklearn.linear_model import Ridge

from borutalite import audit
from borutalite._data.dataset import read_dataset


@pytest.fixture
def cohort(rng):
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["risk", "noise"])
    time = rng.exponential(np.exp(-X["risk"]))
    return X, pd.DataFrame({"status": rng.integers(2, size=200), "days": time})


@pytest.mark.parametrize("order", [["status", "days"], ["days", "status"]])
@pytest.mark.parametrize("dtype", [int, bool, float, "boolean"])
def test_event_and_time_in_any_order_and_container(cohort, order, dtype):
    X, y = cohort[0], cohort[1].astype({"status": dtype})[order]
    records = y.to_records(index=False)
    inputs = [(X, y), (X, y.to_numpy()), (X, pl.from_pandas(y)), (X, records), (X.join(y), order)]
    for arguments in inputs:
        (output,) = read_dataset(*arguments, task="survival").outputs
        np.testing.assert_array_equal(output.survival.event, cohort[1]["status"] == 1)
        np.testing.assert_array_equal(output.survival.time, y["days"])


def test_undeclared_event_and_time_columns_warn(cohort):
    for select in (fit, lambda X, y: audit(Ridge(), X, y)):
        with pytest.warns(UserWarning, match="task='survival'"):
            select(*cohort)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("task", ["survival", "regression"])
def test_declared_task_gives_no_warning(cohort, task):
    assert fit(*cohort, task=task).task_ == task


@pytest.mark.parametrize("make_status", [lambda y: y["status"] + 1, lambda y: y["status"].shift()])
def test_non_binary_event_raises(cohort, make_status):
    with pytest.raises(ValueError, match=r"\['status', 'days'\] of y must be the event"):
        fit(cohort[0], cohort[1].assign(status=make_status), task="survival")
