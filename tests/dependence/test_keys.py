"""Time, subject and coordinate keys, detected in the table or passed as arguments."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import fit, get_confirmed, sample_labels
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from borutalite import BorutaLite, audit, datasets

MONTHS = pd.date_range("1990", periods=240, freq="MS")


def shuffle_rows(rng, X, y):
    rows = rng.permutation(len(X))
    return X.iloc[rows].reset_index(drop=True), np.asarray(y)[rows]


def count_false_positives(selector):
    return sum(name.startswith("null") for name in selector.get_feature_names_out())


def make_series(rng):
    """Return random walks, and a target of one of them, a season and an unobserved walk."""
    walks = rng.normal(0.1, 1, (240, 12)).cumsum(axis=0)
    X = pd.DataFrame(walks[:, :10]).add_prefix("null").assign(driver=walks[:, 10])
    return X, X["driver"] + walks[:, 11] + 20 * np.sin(MONTHS.month.to_numpy() / 2)


def make_panel(rng, n_subjects=50, n_periods=20):
    subject, period = (grid.ravel() for grid in np.mgrid[:n_subjects, :n_periods])
    traits = rng.normal(size=(n_subjects, 6))[subject]
    common_walks = rng.normal(0.3, 1, (n_periods, 5)).cumsum(axis=0)[period]
    subject_walks = rng.normal(size=(n_subjects, n_periods, 6)).cumsum(axis=1)[subject, period]
    X = pd.DataFrame(
        np.hstack([traits[:, 2:], common_walks[:, 1:], subject_walks[:, 2:]])
    ).add_prefix("null")
    X = X.assign(
        trait=traits[:, 0],
        walk=subject_walks[:, 0],
        shop=[f"s{k}" for k in subject],
        year=2000 + period,
    )
    return X, 10 * traits[:, 0] + 4 * traits[:, 1] + subject_walks[:, 0] + subject_walks[
        :, 1
    ] + common_walks[:, 0]


DATE_ENCODINGS = {
    "dates": lambda X: X.assign(when=MONTHS),
    "text": lambda X: X.assign(when=MONTHS.strftime("%b-%y")),
    "periods": lambda X: X.assign(when=MONTHS.to_period("M")),
    "integers": lambda X: X.assign(sale_date=MONTHS.strftime("%Y%m%d").astype(int)),
    "components": lambda X: X.assign(Month=MONTHS.month, Year=MONTHS.year),
    "index": lambda X: X.set_axis(MONTHS),
}


@pytest.mark.parametrize("name", DATE_ENCODINGS)
def test_time_key_is_detected_in_a_shuffled_series(name):
    false_positives = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        (X, y), rows = make_series(rng), rng.permutation(240)
        selector = fit(DATE_ENCODINGS[name](X).iloc[rows], y.to_numpy()[rows], random_state=seed)
        assert selector.shuffle_ == "differences"
        assert selector.report().loc["driver", ["selected", "note"]].tolist() == [
            True,
            "tested on innovations",
        ]
        false_positives += count_false_positives(selector)
    assert false_positives <= 2


def test_calendar_features_and_lagged_targets_are_not_prewhitened(rng):
    X, y = make_series(rng)
    X = X.assign(date=MONTHS, name=MONTHS.month_name(), yr=MONTHS.year, constant=1)
    X = X.assign(lag=y.shift(2), recent=y.shift().rolling(6).mean())
    report = fit(*shuffle_rows(rng, X, y), alpha=0.01).report()
    expected_notes = {
        "date": "time key",
        "name": "calendar feature",
        "yr": "calendar feature",
        "driver": "tested on innovations",
    }
    expected_notes |= dict.fromkeys(["lag", "recent"], "lagged target")
    assert report.loc[report["selected"], "note"].to_dict() == expected_notes
    assert report.loc["constant", "note"] == "constant"


@pytest.mark.parametrize("keys", [["shop", "year"], []], ids=["kept", "dropped"])
@pytest.mark.parametrize("n_periods", [6, 20])
def test_panel_is_detected_with_or_without_keys(keys, n_periods):
    false_positives = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = make_panel(rng, n_periods=n_periods)
        X, y = shuffle_rows(rng, X, y) if keys else (X.drop(columns=["shop", "year"]), y)
        selector = fit(X, y, random_state=seed)
        assert {"trait", "walk", *keys[:1]} <= set(selector.get_feature_names_out())
        assert selector.structure_.n_subjects == 50
        false_positives += count_false_positives(selector)
    assert false_positives <= 2


def test_structure_reports_the_detected_keys(rng):
    selector = fit(*shuffle_rows(rng, *make_panel(rng)))
    lines = str(selector.structure_).splitlines()
    assert lines[:3] == ["rows: 1,000", "time: year", "subjects: 50, from shop"]
    assert 45 <= selector.structure_.n_independent <= 65
    assert selector.report().loc["shop", "note"] == "subject key"
    assert (
        str(fit(*datasets.make("xor", 0)[:2]).structure_)
        == "rows: 2,000\nindependent rows: about 2,000"
    )


def test_composite_subject_key_is_detected(rng):
    X, y = make_panel(rng, n_subjects=48)
    shop_codes = pd.factorize(X.pop("shop"))[0]
    selector = fit(*shuffle_rows(rng, X.assign(store=shop_codes // 8, item=shop_codes % 8), y))
    assert (selector.structure_.subject, selector.structure_.n_subjects) == ("store, item", 48)


def test_subject_level_column_is_tentative_with_few_subjects(rng):
    report = fit(*make_panel(rng, n_subjects=5, n_periods=100)).report()
    assert report.loc["trait", ["decision", "note"]].tolist() == [
        "tentative",
        "too few subjects or periods",
    ]
    assert report.loc["walk", "selected"]


def test_panel_key_is_detected_despite_a_few_repeated_records(rng):
    X, y = make_panel(rng, n_subjects=5, n_periods=100)
    X.loc[::60, "year"] += 1
    assert fit(*shuffle_rows(rng, X, y)).structure_.subject == "shop"


def test_repeated_identifier_is_detected_as_subject_key(rng):
    subject = rng.integers(0, 100, 800)
    subject_effects = rng.normal(size=(100, 9))[subject]
    X = (
        pd.DataFrame(subject_effects[:, :8] + rng.normal(size=(800, 8)))
        .assign(patient_id=subject)
        .rename(columns=str)
    )
    assert get_confirmed(X, subject_effects[:, 0] + 0.7 * subject_effects[:, 8]) == {
        "0",
        "patient_id",
    }


def test_series_may_have_many_rows_per_date(rng):
    day = rng.integers(0, 300, 5000)
    daily = rng.normal(size=(300, 9)).cumsum(axis=0)[day]
    X = pd.DataFrame(daily[:, :8]).add_prefix("x").assign(row_level=rng.normal(size=5000))
    X["date"] = pd.Timestamp("2020") + pd.to_timedelta(day, "D")
    y = X["x0"] + X["row_level"] + daily[:, 8] + rng.normal(size=5000)
    assert get_confirmed(X, y) == {"x0", "row_level", "date"}


@pytest.mark.parametrize("in_columns", [False, True])
def test_spatial_autocorrelation_gives_few_false_positives(in_columns):
    metrics = []
    for seed in range(10):
        (X, y, relevant), coordinates = datasets.make_fields(seed)
        if in_columns:  # across the date line
            X = pd.DataFrame(X).assign(
                Lat=coordinates[:, 0], Lon=(coordinates[:, 1] + 359.5) % 360 - 180
            )
        selector = fit(X, y, coordinates=None if in_columns else coordinates, random_state=seed)
        metrics.append(
            [selector.support_[:30][relevant].mean(), selector.support_[:30][~relevant].sum()]
        )
    assert selector.structure_.place == ("Lat, Lon" if in_columns else "coordinates=")
    recall, false_positives = np.mean(metrics, axis=0)
    assert recall >= 0.95
    assert false_positives <= 0.5


@pytest.mark.parametrize("container", [lambda X: X, pl.from_pandas], ids=["pandas", "polars"])
def test_row_arguments_may_name_columns(rng, container):
    X, y = shuffle_rows(rng, *make_panel(rng))
    X = X.rename(columns={"year": "a", "shop": "b"}).assign(c=rng.integers(0, 3, len(X)))
    selector = fit(container(X), y, time="a", groups=["b"], strata="c", alpha=0.01)
    assert set(selector.get_feature_names_out()) >= {"trait", "walk", "b"}
    assert count_false_positives(selector) == 0
    assert selector.report().loc[list("abc"), "note"].tolist() == [
        "time key",
        "subject key",
        "stratum key",
    ]


def test_time_is_routed_through_a_pipeline(rng):
    X, y = make_series(rng)
    X, y = shuffle_rows(rng, X.assign(when=np.arange(240) ** 2), y)
    with config_context(enable_metadata_routing=True):
        selector = BorutaLite(random_state=0).set_fit_request(time=True)
        pipeline = make_pipeline(selector, LinearRegression()).fit(X, y, time="when")
    assert pipeline[0].structure_.time == "when"


@pytest.mark.parametrize("target", ["continuous", "classes", "multioutput"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_all_row_arguments_combine(rng, target, container):
    X, y = make_panel(rng, n_periods=40)
    subject, period = pd.factorize(X.pop("shop"))[0], X.pop("year")
    shock = rng.normal(size=len(y))
    y = 0.2 * y + 2 * shock
    y = {"continuous": y, "classes": np.digitize(y, [0, 3]), "multioutput": np.c_[y, y > 1]}[target]
    row_arguments = {
        "groups": subject,
        "time": period,
        "strata": subject % 2,
        "sample_weight": 1 + rng.random(len(y)),
    }
    selector = fit(
        container(X.assign(shock=shock)),
        y,
        coordinates=rng.random((50, 2))[subject],
        alpha=0.01,
        **row_arguments,
    )
    assert selector.support_[-1]
    assert not selector.support_[:12].any()


@pytest.mark.parametrize(
    ("parameters", "make_target"),
    [
        ({"estimator": PoissonRegressor()}, lambda y: y - y.min()),
        ({"estimator": LinearRegression(), "importance": "permutation"}, lambda y: y),
        ({"estimator": LogisticRegression()}, lambda y: y > y.rolling(200, min_periods=1).mean()),
        (
            {"estimator": KNeighborsClassifier(15), "importance": "permutation"},
            lambda y: y > y.rolling(20, min_periods=1).mean(),
        ),
    ],
)
def test_time_applies_to_estimators_and_the_audit(rng, parameters, make_target):
    X = pd.DataFrame(rng.normal(size=(3000, 6)).cumsum(axis=0)).add_prefix("x")
    y = make_target(X["x0"] + 0.5 * rng.normal(size=3000).cumsum())
    X, y = shuffle_rows(rng, X.assign(when=np.arange(3000)), y)
    assert get_confirmed(X, y, time="when", **parameters) - {"when"} == {"x0"}
    table = audit(parameters["estimator"], X, y, time="when", alpha=0.01, random_state=0).table
    assert set(table.index[table["significant"]]) - {"when"} == {"x0"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": "unknown"}, "time must .* none called 'unknown'"),
        ({"time": "label"}, "time must hold dates or numbers"),
        ({"time": np.where(np.arange(400) == 7, np.nan, 1)}, "time has a missing .* row 7"),
        ({"time": np.arange(300)}, "the length of time is 300"),
        ({"time": "a", "shuffle": "rows"}, "would ignore time"),
        ({"coordinates": "a"}, "coordinates must have two columns"),
        ({"coordinates": ["latitude", "lon"]}, "'latitude' is named as a latitude"),
        ({"coordinates": ["a", "lon"], "shuffle": "blocks"}, "would ignore coordinates"),
    ],
)
def test_invalid_row_argument_is_named_in_the_error(binary_data, arguments, message):
    X, y = binary_data
    frame = pd.DataFrame({"a": X[:, 0], "latitude": 100 * X[:, 1], "lon": X[:, 2], "label": "x"})
    with pytest.raises(ValueError, match=message):
        fit(frame, y, **arguments)


def test_keys_without_dependence_do_not_change_pvalues(rng):
    X = pd.DataFrame(rng.normal(size=(2000, 8))).add_prefix("x")
    X = X.assign(date=pd.date_range("2000", periods=2000), user_id=rng.integers(0, 500, 2000))
    X = X.assign(lat=rng.random(2000), lon=rng.random(2000), time=rng.exponential(size=2000))
    y = sample_labels(rng, X["x0"] + X["time"] - 1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.testing.assert_array_equal(fit(X, y).pvalues_, fit(X, y, shuffle="rows").pvalues_)


@pytest.mark.parametrize("name", ["year", "dose_mg"])
def test_relevant_counter_is_not_an_identifier(rng, name):
    X = pd.DataFrame({name: 1960 + np.arange(60), "null": rng.normal(size=60)})
    assert get_confirmed(X, 0.1 * np.arange(60) + rng.normal(size=60)) == {name}


@pytest.mark.parametrize(
    "encode_dates", [pd.Categorical, lambda text: text.where(MONTHS.month != 3)]
)
def test_categorical_or_incomplete_dates_are_detected_as_time_key(rng, encode_dates):
    X, y = make_series(rng)
    selector = fit(*shuffle_rows(rng, X.assign(when=encode_dates(MONTHS.strftime("%Y-%m-%d"))), y))
    assert "when" in selector.structure_.time
    assert "driver" in selector.get_feature_names_out() and count_false_positives(selector) <= 1


def test_panel_keys_are_detected_in_the_index(rng):
    X, y = make_panel(rng)
    X = X.assign(year=pd.to_datetime(X["year"].astype(str), format="%Y")).set_index(
        ["shop", "year"]
    )
    rows = rng.permutation(len(X))
    selector = fit(X.iloc[rows], y[rows])
    assert selector.structure_.n_subjects == 50
    assert count_false_positives(selector) <= 1


def test_constant_time_raises(binary_data):
    with pytest.raises(ValueError, match="time is the same"):
        fit(*binary_data, time=np.ones(400))


@pytest.mark.parametrize("name", ["patient_id", "mrn"])
def test_subject_key_is_detected_under_any_name(rng, name):
    subject = rng.permutation(600) // 10
    X = pd.DataFrame(rng.normal(size=(600, 4))).add_prefix("x")
    X = X.assign(**{name: 1000 + 7 * subject}, null=rng.normal(size=60)[subject])
    selector = fit(X, X["x0"] + 2 * rng.normal(size=60)[subject] + rng.normal(size=600))
    assert (selector.structure_.subject, selector.structure_.n_subjects) == (name, 60)


@pytest.mark.parametrize(
    ("n_subjects", "correlation", "is_detected"),
    [(60, 0.4, True), (12, 0.8, True), (12, 0.42, False)],
)
def test_few_subjects_need_stronger_evidence_than_many(rng, n_subjects, correlation, is_detected):
    subject = rng.integers(n_subjects, size=1200)
    effects = rng.normal(size=(n_subjects, 10))[subject] * (correlation / (1 - correlation)) ** 0.5
    values = effects + rng.normal(size=(1200, 10))
    selector = fit(np.column_stack([values[:, 1:], subject]), values[:, 0])
    assert (selector.structure_.n_subjects == n_subjects) == is_detected


def test_ordinary_integer_predictor_is_no_subject_key(rng):
    age = rng.integers(18, 80, 3000)
    X = pd.DataFrame({"age": age, "centred_square": (age - 50.0) ** 2})
    X = X.join(pd.DataFrame(age[:, None] / 10 + rng.normal(size=(3000, 5))).add_prefix("x"))
    assert fit(X, age / 20 + rng.normal(size=3000)).shuffle_ == "rows"


@pytest.mark.parametrize("name", ["time", "month"])
def test_duration_under_the_name_of_a_date_is_no_time(rng, name):
    duration = rng.integers(1, 60, 2000)
    X = pd.DataFrame(duration[:, None] / 20 + rng.normal(size=(2000, 4))).add_prefix("x")
    selector = fit(X.assign(**{name: duration}), duration / 20 + rng.normal(size=2000))
    assert selector.support_.all()


def test_unnamed_counter_is_detected_as_time_key(rng):
    X, y = make_series(rng)
    assert fit(*shuffle_rows(rng, X.assign(v=np.arange(240)), y)).structure_.time == "v"


def test_panel_with_gaps_and_meaningless_names_gets_the_declared_decisions():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = make_panel(rng)
        X, y = (one[:800] for one in shuffle_rows(rng, X.assign(year=X["year"] - 2000), y))
        declared = fit(X, y, groups="shop", time="year")
        detected = fit(X.set_axis([f"v{j}" for j in range(X.shape[1])], axis=1), y)
        np.testing.assert_array_equal(detected.support_, declared.support_)
        assert (detected.structure_.subject, detected.structure_.time) == ("v14", "v15")


@pytest.mark.parametrize("groups", [None, "a"])
def test_nested_subjects_are_both_allowed_for(groups):
    false_positives = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        pupil = rng.permutation(2400) // 4
        school = pupil // 15
        X = pd.DataFrame(rng.normal(size=(40, 6))[school]).add_prefix("null")
        X = X.join(pd.DataFrame(rng.normal(size=(600, 3))[pupil]).add_prefix("x"))
        y = X["x0"] + rng.normal(size=40)[school] + rng.normal(size=2400)
        selector = fit(X.assign(a=pupil, b=school), y, groups=groups, random_state=seed)
        assert selector.structure_.n_subjects == 600 and "x0" in selector.get_feature_names_out()
        false_positives += count_false_positives(selector)
    assert false_positives <= 2


def test_crossed_identifiers_are_both_allowed_for():
    false_positives = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        user, item = rng.integers(40, size=800), rng.integers(30, size=800)
        users, items = rng.normal(size=(40, 6))[user], rng.normal(size=(30, 6))[item]
        X = pd.DataFrame(np.c_[users[:, 1:], items[:, 1:]]).add_prefix("null")
        X = X.assign(user_id=user, item_id=item, x=rng.normal(size=800))
        selector = fit(X, users[:, 0] + items[:, 0] + X["x"] + rng.normal(size=800))
        assert selector.support_[-3:].all()
        false_positives += count_false_positives(selector)
    assert false_positives <= 2


@pytest.mark.parametrize("missing_share", [1.0, 0.9])
def test_date_that_is_missing_for_one_class_drops_no_rows(rng, missing_share):
    X = pd.DataFrame(rng.normal(size=(2000, 8))).add_prefix("x")
    y = X["x0"] + X["x1"] + rng.logistic(size=2000) > 2.5
    dates = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 700, 2000), "D"))
    X["paid"] = dates.mask(y & (rng.random(2000) < missing_share))
    assert get_confirmed(X, y) == {"x0", "x1", "paid"}


def test_date_that_follows_from_the_target_is_no_time(rng):
    y = rng.exponential(size=1000)
    X = pd.DataFrame(np.log(y)[:, None] + rng.normal(size=(1000, 5))).add_prefix("x")
    selector = fit(X.assign(end=pd.Timestamp("2020") + pd.to_timedelta(100 * y, "D")), y)
    assert selector.shuffle_ == "rows" and selector.support_.all()


@pytest.mark.parametrize("names", [("easting", "northing"), ("x", "y")])
def test_projected_coordinates_are_detected(names):
    (X, y, _), coordinates = datasets.make_fields(0)
    X = pd.DataFrame(X).add_prefix("v").assign(**dict(zip(names, 5e5 + coordinates.T, strict=True)))
    assert fit(X, y).structure_.place == ", ".join(names)


def test_compact_selection_accepts_detected_keys_with_missing_values(rng):
    (X, y, relevant), coordinates = datasets.make_fields(0)
    coordinates[:20] = np.nan
    X = pd.DataFrame(X).add_prefix("v").assign(lat=coordinates[:, 0], lon=coordinates[:, 1])
    selector = fit(X, y, select="compact")
    assert selector.structure_.place == "lat, lon" and len(selector.path_)
    assert selector.get_support()[:30][relevant].all()
