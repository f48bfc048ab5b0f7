"""The text and geometry of the plots."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import fit
from matplotlib.text import Text
from sklearn.linear_model import LinearRegression, LogisticRegression

from borutalite import audit, contributions
from borutalite._reporting.plots.effects import plot_effects

SPECIAL_NAMES = ["$a_$", "<b>", "_hidden", "very " * 40 + "long"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def render_texts(ax):
    """Draw the figure of `ax`, and return all of its strings."""
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.figure.findobj(Text)]


@pytest.fixture
def special_name_data(rng):
    X = pd.DataFrame(rng.normal(size=(400, 6)), columns=[*SPECIAL_NAMES, "e", "f"])
    return X, np.digitize(X[SPECIAL_NAMES].sum(axis=1), [-1, 1])


@pytest.mark.parametrize(
    "draw_plot",
    [
        lambda X, y: fit(X, y).plot(),
        lambda X, y: fit(X, y).plot(kind="history"),
        lambda X, y: fit(X, y).plot(kind="effects"),
        lambda X, y: fit(X, y, select="compact").plot("path"),
        lambda X, y: audit(LogisticRegression(), X, y, n_shuffles=5, random_state=0).plot(),
        lambda X, y: contributions(LogisticRegression().fit(X, y), X).plot(3, output=2),
        lambda X, y: contributions(LogisticRegression().fit(X, y), X).plot_summary(),
    ],
    ids=["importance", "history", "effects", "path", "audit", "waterfall", "summary"],
)
def test_names_are_truncated_and_not_parsed_as_markup(special_name_data, draw_plot):
    texts = [text.partition(" = ")[0] for text in render_texts(draw_plot(*special_name_data))]
    assert set(SPECIAL_NAMES[:3]) <= set(texts)
    assert any(
        text.startswith("very") and text.endswith("long") and len(text) < 40 for text in texts
    )


def test_box_plot_shows_hits_qvalues_and_omitted_column_count(rng):
    X = rng.normal(size=(100, 5000))
    selector = fit(X, X[:, 7])
    texts = render_texts(selector.plot(top=10))
    assert {"x7", f"{selector.n_iter_}/{selector.n_iter_}", "<0.001"} <= set(texts)
    assert any("4,990 more not shown" in text for text in texts)


def test_waterfall_ends_at_the_prediction(binary_data):
    X, y = binary_data
    result = contributions(LogisticRegression().fit(X, y), X)
    _, ax = plt.subplots()
    assert result.plot(5, top=3, ax=ax) is ax
    assert "5 more" in render_texts(ax)
    last_bar = ax.patches[-1]
    assert last_bar.get_x() + last_bar.get_width() == pytest.approx(result.prediction[5])


def test_long_names_that_differ_in_the_middle_stay_distinct(binary_data):
    X, y = binary_data
    names = [f"customer_transactions_{7 * k}_days_rolling_mean_amount" for k in range(8)]
    ax = fit(pd.DataFrame(X, columns=names), y).plot()
    labels = " ".join(label.get_text() for label in ax.get_yticklabels())
    assert all(f"_{7 * k}_days" in labels for k in range(8))


@pytest.mark.parametrize("row", [0, 1, 2, 3])
def test_waterfall_shows_class_probability_and_feature_values(binary_data, row):
    X, y = binary_data
    X = pd.DataFrame(X.round(2)).add_prefix("c")
    model = LogisticRegression().fit(X, np.where(y, "stayed", "churned"))
    figure_text = " ".join(render_texts(contributions(model, X).plot(row)))
    assert "log-odds of class stayed" in figure_text
    assert f"c7 = {X['c7'][row]:g}" in figure_text
    assert f"probability {model.predict_proba(X)[row, 1]:.1%}" in figure_text


def test_waterfall_precision_follows_the_largest_step(binary_data):
    X, _ = binary_data
    model = LinearRegression().fit(X, 1001.2 + 0.2 * X[:, 0])
    figure_text = " ".join(render_texts(contributions(model, np.ones((1, 8))).plot())).replace(
        ",", ""
    )
    assert "1001.2" in figure_text and "+0.2" in figure_text and "1001.4" in figure_text


def test_summary_samples_rows_evenly_with_deterministic_jitter():
    X = np.linspace(-1, 1, 3000)[:, None]
    result = contributions(LinearRegression().fit(X, X[:, 0]), X)
    points, repeated = (result.plot_summary().collections[0].get_offsets() for _ in range(2))
    np.testing.assert_array_equal(points, repeated)
    np.testing.assert_allclose(points[:, 0], X[::3, 0], atol=1e-9)
    assert 0.6 < np.ptp(points[:, 1]) < 1


def test_invalid_plot_argument_is_named_in_the_error(binary_data):
    X, y = binary_data
    with pytest.raises(ValueError, match="kind"):
        fit(X, y).plot(kind="pie")
    with pytest.raises(ValueError, match="row must be"):
        contributions(LogisticRegression().fit(X, y), X).plot(400)


@pytest.mark.parametrize("decision", ["confirmed", "tentative"])
def test_interaction_curves_have_distinct_colours(rng, decision):
    X = rng.normal(size=(500, 4))
    result = fit(X, X[:, 0] * X[:, 1] > 0)._result
    ax = plot_effects(replace(result, decision=np.full(4, decision)), 1, None)
    assert len({line.get_color() for line in ax.get_legend().get_lines()}) == 2
