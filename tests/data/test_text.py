"""Parsing of numbers, dates and durations from text."""

import warnings

import numpy as np
import pandas as pd
import pytest

from borutalite._data.column import ColumnKind, read_column
from borutalite._data.dataset import read_dataset
from borutalite._data.row_arguments import RowArguments

TIMESTAMPS = pd.date_range("1955-01-01 00:07", "2005", freq="1237h")
MONTHS = pd.date_range("1955", "2005", freq="MS")
NUMBERS = np.round(np.linspace(-30, 40, 200) ** 3, 2)


def read_texts(texts):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return read_column(pd.Series(list(texts)), "x")


def to_epoch_seconds(dates):
    return (dates - pd.Timestamp(0)).total_seconds().to_numpy()


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%dT%H:%M:%S+00:00",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M EST",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %H:%M",
        "%d/%m/%y %H:%M",
        "%d-%b-%Y %H:%M",
        "%d-%b-%y %H:%M",
        "%d%b%Y %H:%M",
        "%B %d, %Y, %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_timestamp_formats(date_format):
    values, kind = read_texts(TIMESTAMPS.strftime(date_format))
    assert kind == ColumnKind.TIME
    np.testing.assert_allclose(np.diff(values) / 1e6, np.diff(to_epoch_seconds(TIMESTAMPS)))


@pytest.mark.parametrize(
    "date_format", ["%Y-%m", "%b %Y", "%B %Y", "%b-%y", "%m/%Y", "%YM%m", "%Y %b"]
)
def test_month_formats(date_format):
    values, kind = read_texts(MONTHS.strftime(date_format))
    assert kind == ColumnKind.TIME
    np.testing.assert_allclose(np.diff(values) / 1e6, np.diff(to_epoch_seconds(MONTHS)))


@pytest.mark.parametrize("date_format", ["{}Q{}", "{} Q{}", "{}-Q{}", "Q{1} {0}", "{}-W0{}"])
def test_quarter_and_week_formats(date_format):
    values, kind = read_texts(
        date_format.format(year, k) for year in range(1990, 2020) for k in (1, 2, 3, 4)
    )
    assert kind == ColumnKind.TIME
    assert (np.diff(values) > 0).all()


@pytest.mark.parametrize(
    ("texts", "minutes"),
    [
        (["9:05", "10:30", "23:59"], [545, 630, 1439]),
        (["12:05 AM", "9:00 am", "1:30 PM"], [5, 540, 810]),
        (["0:01:30", "36:00:00"], [1.5, 2160]),
        (["1 days 00:10:00", "0 days 00:01:00"], [1450, 1]),
        (["1h 30m", "45min", "2d"], [90, 45, 2880]),
        (["PT30S", "PT1M", "PT0.5H", "-P1DT1H", "P2W"], [0.5, 1, 30, -1500, 20160]),
        (["P1M", "P1Y", "P1Y1M"], [43830, 525960, 569790]),
    ],
)
def test_time_of_day_and_duration_formats(texts, minutes):
    values, kind = read_texts(texts)
    assert kind == ColumnKind.NUMBER
    np.testing.assert_allclose(values / 60e6, minutes)


@pytest.mark.parametrize(
    "format_number",
    [
        lambda v: f"({-v:,.2f})" if v < 0 else f"{v:,.2f}",
        lambda v: f"$({-v:,.2f})" if v < 0 else f"${v:,.2f}",
        lambda v: f"{-v:.2f}-" if v < 0 else f"{v:.2f}",
        lambda v: f"{v:.2f} kg",
        lambda v: f"EUR {v:,.2f}",
        lambda v: f"{v:,.2f}".translate(str.maketrans(",.", ".,")) + " €",
        lambda v: f"{v:,.2f}".replace(",", "\u202f"),
        lambda v: f"{v:.8E}".replace(".", ","),
    ],
)
def test_number_formats(format_number):
    np.testing.assert_allclose(read_texts(map(format_number, NUMBERS)).values, NUMBERS, atol=1e-9)


def test_bounds_are_parsed_and_rare_unparsed_texts_are_missing():
    irregular = ["<0.5", ">99", "n.d.", "lost", "see note", "?", "tbc", "12 or 13"]
    values = read_texts([*map(str, NUMBERS), *irregular]).values
    np.testing.assert_array_equal(values, [*NUMBERS, 0.5, 99, *[np.nan] * 6])


@pytest.mark.parametrize(
    "texts",
    [
        ["18-25", "26-35", "36-45"],
        ["1st", "2nd", "3rd"],
        ["T1", "T2", "T3"],
        ["May", "June", "July"],
        [f"C{k}" for k in range(1990, 2050)],
        [f"shop {k}" for k in range(1990, 2050)],
        ["5 kg", "7 lb", "3 oz"],
        ["1.2.3", "1.10.1", "2.0.0"],
        ["1d", "7d", "1m", "3m"],
        ["1h", "2h", "6h", "12h", "1d", "1w"],
    ],
)
def test_labels_with_digits_or_month_names_are_categorical(texts):
    assert read_texts(texts * 3).kind == ColumnKind.CATEGORY


@pytest.mark.parametrize(
    "codes",
    [
        [f"{k:05}" for k in range(0, 20_000, 7)],
        [*map(str, range(100, 900)), "035A"],
        [*map(str, range(100, 900)), "12/3", "12 A"],
        [*map(str, range(100, 900)), "0123"],
        [*map(str, range(1, 23)), "X", "Y"],
        [*(f"{k}.{k % 9}" for k in range(100, 300)), "V45.81", "V58.6", "E849"],
    ],
    ids=["postal codes", "one suffix", "house numbers", "one padded", "chromosomes", "diagnoses"],
)
def test_codes_are_categorical_and_none_becomes_missing(codes):
    values, kind = read_texts(codes * 3)
    assert kind == ColumnKind.CATEGORY
    assert not np.isnan(values).any()
    assert len(np.unique(values)) == len(codes)


def test_column_with_missing_markers_bounds_and_typos_is_numeric():
    ages = read_texts([*map(str, range(18, 90)), "90+", "NA", "refused"] * 3).values[:75]
    np.testing.assert_array_equal(ages, [*range(18, 91), np.nan, np.nan])
    numbers = read_texts([*map(str, NUMBERS), "12.5x", "T"] * 3).values[:202]
    np.testing.assert_array_equal(numbers, [*NUMBERS, np.nan, np.nan])


def test_distinct_integers_with_one_letter_code_are_numeric():
    assert read_texts([*map(str, range(100, 700)), "00", "M"]).kind == ColumnKind.NUMBER


def test_latin_1_bytes_with_a_currency_sign():
    np.testing.assert_array_equal(
        read_texts(f"£{k}".encode("latin-1") for k in range(9)).values, range(9)
    )


def test_periods_written_as_text_are_dates():
    values, kind = read_texts(pd.period_range("2020", periods=9, freq="W").astype(str))
    assert kind == ColumnKind.TIME
    np.testing.assert_array_equal(np.diff(values), 7 * 86_400e6)


def test_partly_numeric_column_warns_with_its_name():
    texts = [f"{k}" if k % 4 else f"{k} to {k + 1}" for k in range(200)]
    with pytest.warns(UserWarning, match="Column 'age' looks like numbers, but 50 .* '0 to 1'"):
        assert read_column(pd.Series(texts), "Column 'age'").kind == ColumnKind.CATEGORY


@pytest.mark.parametrize("n_leading_markers", [0, 60])
def test_probe_covers_the_whole_column(n_leading_markers):
    markers = [f"{first}{second}?" for first in "abcdef" for second in "abcdefghij"]
    texts = [*markers[:n_leading_markers], *map(str, range(1000)), *markers[n_leading_markers:]]
    assert read_texts(texts).kind == ColumnKind.NUMBER


def test_zero_padded_months_order_the_rows_as_time(rng):
    months = rng.integers(1, 13, 100)
    X = pd.DataFrame({"a": rng.normal(size=100), "month": [f"{k:02}" for k in months]})
    for time in ("month", X["month"]):
        dataset = read_dataset(X, X["a"], RowArguments(time=time))
        np.testing.assert_array_equal(dataset.time, months - 1)
