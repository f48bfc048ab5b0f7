"""Pickles from every released format load and work in the current version."""

import pickle
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from stored_examples import make_table

from borutalite import BorutaLite
from borutalite._serialization import FORMAT

X, Y = make_table()
DIRECTORIES = sorted(Path(__file__).parent.glob("format_*"))
SELECTOR_NAMES = {"format_1": ["frame", "classic", "groups"]}
SELECTOR_NAMES["format_2"] = [*SELECTOR_NAMES["format_1"], "default", "compact", "feature_groups"]


@pytest.fixture(params=[directory.name for directory in DIRECTORIES])
def stored_format(request):
    return request.param


@pytest.fixture
def load_pickle(stored_format):
    directory = Path(__file__).parent / stored_format
    yield lambda name: pickle.loads((directory / f"{name}.pickle").read_bytes())
    plt.close("all")


@pytest.mark.parametrize(
    ("stored_format", "name"),
    [(path.name, name) for path in DIRECTORIES for name in SELECTOR_NAMES[path.name]],
)
def test_restored_selector_transforms_reports_plots_clones_and_refits(load_pickle, name):
    selector, data = load_pickle("selectors")[name], X.to_numpy() if name == "classic" else X
    for restored in (selector, pickle.loads(pickle.dumps(selector))):
        selected = X.to_numpy()[:, load_pickle("selections")[name]]
        np.testing.assert_array_equal(restored.transform(data), selected)
        expected = load_pickle("reports")[name]
        actual = restored.report()[list(expected)].to_dict("list")
        pd.testing.assert_frame_equal(pd.DataFrame(actual), pd.DataFrame(expected))
        for kind in ("importance", "history"):
            assert "columns confirmed" in restored.plot(kind).get_title("left")

    refitted = clone(selector).fit(data, Y)
    assert vars(selector).keys() == vars(refitted).keys()
    assert refitted.support_[0]
    np.testing.assert_array_equal(selector.fit(data, Y).pvalues_, refitted.pvalues_)


@pytest.mark.parametrize("stored_format", ["format_2"])
def test_structure_path_and_effects_are_restored(load_pickle):
    selectors = load_pickle("selectors")
    structures = {name: str(selector.structure_) for name, selector in selectors.items()}
    assert structures == load_pickle("structures")
    assert selectors["compact"].path_.to_dict("list") == load_pickle("path")
    assert selectors["compact"].plot("path").has_data()
    assert selectors["default"].plot("effects").figure.axes


def test_restored_unfitted_selector_fits(load_pickle, stored_format):
    selector, max_iter = load_pickle("unfitted"), 300 if stored_format == "format_1" else None
    assert selector.get_params() == BorutaLite(alpha=0.01, max_iter=max_iter).get_params()
    assert selector.fit(X, Y).support_[0]


def test_audit_is_restored(load_pickle):
    result = load_pickle("audit")
    assert result.table.loc[["a", "b", "c"], "significant"].tolist() == [True, True, False]
    assert f"{result.shadow_share:.0%}" in result.plot().get_title("left")


def test_contributions_are_restored(load_pickle):
    result = load_pickle("contributions")
    np.testing.assert_allclose(result.prediction, Ridge().fit(X, Y).predict(X[:3]))
    assert result.to_frame().columns.tolist() == list(X)
    assert result.plot(1).get_title("left").startswith("Row 1")


def test_newer_format_raises():
    with pytest.raises(ValueError, match="Upgrade borutalite"):
        BorutaLite().__setstate__({"_format": FORMAT + 1})
