"""Convert dates, times of day and durations to microseconds, and parse them from text.

The public parsers return candidates: for each format that they tried, its description and an array
with a value for each text, or NaN where the text does not match.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

type Candidates = dict[str, np.ndarray]

_DATE_AND_TIME = r"(?i)^(.*?)(?:[\sT,]+|^)(\d{1,2}:\d\d.*|\d{1,2} ?[ap]m)$"
# Zone names are dropped: pandas supports few, and they shift a time by hours at most.
_ZONE_NAME = r"\s+(?![AP]M$)[A-Z]{2,5}$"
_NUMERIC_DATE = r"\d{1,2}[-/.]\d{1,2}[-/.](?:\d\d){1,2}"
# pandas would parse any small number as a day. A date needs a year, or a month name and a number.
_FOUR_DIGIT_YEAR = r"(?<!\d)(?:1[5-9]|2\d|99)\d\d(?!\d)"
_MONTH_NAME_AND_NUMBER = r"(?i)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d\d"
# Stricter than pandas, which would also parse "18-25" or "5T" as a duration.
_DURATION_UNITS = "d|days?|h|hr|hours?|m|min|minutes?|s|sec|seconds?|ms"
_DURATION = rf"-?(?:[\d.]+ ?(?:{_DURATION_UNITS}),? ?)*(?:\+?\d+:[\d:.]+)?"
# pandas parses the months of an ISO 8601 duration as minutes, and misreads its fractions.
_ISO_DURATION = r"^(-)?P(?=.*\d){0}Y)?{0}M)?{0}W)?{0}D)?(?:T{0}H)?{0}M)?{0}S)?)?$".format(
    r"(?:(\d+(?:\.\d+)?)"
)

# In microseconds.
_DAY = 86_400e6
_CENTURY = 36_525 * _DAY
_ISO_UNIT_LENGTHS = np.array([_CENTURY / 100, _CENTURY / 1200, 7 * _DAY, _DAY, 3600e6, 60e6, 1e6])


def to_microseconds(times: Any) -> np.ndarray:
    """Return dates since 1970, or durations, as float microseconds. No date overflows this unit."""
    if times.dtype == "m8[ns]":
        return np.asarray(times) / np.timedelta64(1, "us")
    dtype = np.dtype(f"{times.dtype.kind}8[us]")
    if not isinstance(times, np.ndarray):
        times = times.to_numpy(dtype=dtype, na_value=dtype.type("NaT", "us"))
    return np.where(np.isnat(times), np.nan, times.astype(dtype).astype(np.int64))


def parse_dates(texts: pd.Series) -> Candidates:
    """Return the candidate values of `texts` as dates. A period is represented by its start."""
    texts = texts.str.replace(r"/\d{4}-\d\d-\d\d$", "", regex=True)
    is_iso = texts.str.match(r"\d{4}-\d\d-\d\d").all()  # the most common format, and the fastest
    if is_iso and not np.isnan(values := _parse_with_format(texts, "ISO8601")).any():
        return {"the year first": values}

    # Dates and times of day each repeat, so parsing them separately saves calls to the slow parser.
    date_texts, time_texts = texts.str.extract(_DATE_AND_TIME).T.to_numpy(object, na_value=None)
    has_time = pd.notna(time_texts)
    dates = pd.Series(np.where(has_time, date_texts, texts), dtype=str)
    times = pd.Series(np.where(has_time, time_texts, "0:00"), dtype=str)
    offsets = _parse_distinct(_parse_times_of_day, times)

    parsers: dict[str, Callable[[pd.Series], np.ndarray]]
    if dates.str.fullmatch(_NUMERIC_DATE).mean() > 0.5:
        parsers = {
            "the month first": partial(_parse_numeric_dates, "%m-%d"),
            "the day first": partial(_parse_numeric_dates, "%d-%m"),
        }
    else:
        parsers = {"mixed formats": _parse_mixed_dates}
    return {name: _parse_distinct(parser, dates) + offsets for name, parser in parsers.items()}


def parse_durations(texts: pd.Series) -> Candidates:
    """Return the candidate values of `texts` as durations. A time of day counts from midnight."""
    if texts.str.contains(r"(?i)\d ?[ap]m$").mean() > 0.5:
        return {"a time of day": _parse_times_of_day(texts)}
    if texts.str.match(r"-?P[\dT]").mean() > 0.5:
        return {"a duration": _parse_iso_durations(texts)}
    if texts.str.fullmatch(r"\d+[dm]").all() and texts.str[-1].nunique() > 1:
        return {}  # if the only other unit is days, "m" may mean months or minutes
    texts = texts.where(texts.str.fullmatch(_DURATION))
    texts = texts.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
    texts = texts.str.replace(r"(?<=[\d ])d\b", "D", regex=True)
    return {"a duration": to_microseconds(pd.to_timedelta(texts, errors="coerce"))}


def _parse_iso_durations(texts: pd.Series) -> np.ndarray:
    """Parse ISO 8601 durations, using the mean lengths of a year and a month."""
    fields = texts.str.replace(",", ".").str.extract(_ISO_DURATION)
    signs = np.where(fields.pop(0).isna(), 1, -1)
    return signs * (fields.astype(float) * _ISO_UNIT_LENGTHS).sum(axis=1, min_count=1).to_numpy()


def _parse_distinct(parser: Callable[[pd.Series], np.ndarray], texts: pd.Series) -> np.ndarray:
    """Return `parser(texts)`, parsing each distinct text once."""
    codes, distinct = pd.factorize(texts)
    return parser(pd.Series(distinct, dtype=str))[codes]


def _parse_times_of_day(texts: pd.Series) -> np.ndarray:
    without_zone = texts.str.replace(_ZONE_NAME, "", regex=True)
    return _parse_with_format("1970-01-01 " + without_zone, "mixed")


def _parse_numeric_dates(day_month_format: str, texts: pd.Series) -> np.ndarray:
    """Parse dates such as 31/12/1999 and 31.12.99."""
    texts = texts.str.replace(r"[/.]", "-", regex=True)
    has_full_year = texts.str.contains(r"\d{4}$").to_numpy()
    short_year_dates = _parse_with_format(texts.mask(has_full_year), f"{day_month_format}-%y")
    full_year_dates = _parse_with_format(texts.where(has_full_year), f"{day_month_format}-%Y")
    return np.where(has_full_year, full_year_dates, _resolve_century(short_year_dates))


def _parse_mixed_dates(texts: pd.Series) -> np.ndarray:
    """Parse dates with month names, and months, quarters and ISO weeks."""
    texts = texts.str.replace(r"^(Q\d)[- ]?(\d{4})$", r"\2\1", regex=True)
    for quarter, first_month in enumerate((1, 4, 7, 10), start=1):
        texts = texts.str.replace(rf"^(\d{{4}})[- ]?Q{quarter}$", rf"\1-{first_month}", regex=True)
    texts = texts.str.replace(r"^(\d{4})[Mm](\d\d?)$", r"\1-\2", regex=True)

    has_full_year = (texts.str.contains(_FOUR_DIGIT_YEAR) & ~texts.str.isdigit()).to_numpy()
    full_year_dates = _parse_with_format(texts.where(has_full_year), "mixed")
    # Spreadsheets format a month as Jan-20.
    with_day = texts.str.replace(r"^([A-Za-z]+)[- '](\d\d)$", r"01-\1-\2", regex=True)
    has_short_year = with_day.str.contains(_MONTH_NAME_AND_NUMBER) & ~has_full_year
    short_year_dates = _resolve_century(_parse_with_format(with_day.where(has_short_year), "mixed"))
    weeks = _parse_with_format(texts.where(texts.str.contains("-W")) + "-1", "%G-W%V-%u")
    return np.fmin(weeks, np.where(has_full_year, full_year_dates, short_year_dates))


def _resolve_century(dates: np.ndarray) -> np.ndarray:
    """Shift dates with two-digit years so that the pivot year lies in their largest gap."""
    sorted_dates = np.sort(dates[~np.isnan(dates)])
    if not len(sorted_dates):
        return dates
    gaps = np.diff(sorted_dates, append=sorted_dates[0] + _CENTURY)
    return np.where(dates > sorted_dates[gaps.argmax()], dates - _CENTURY, dates)


def _parse_with_format(texts: pd.Series, date_format: str) -> np.ndarray:
    return to_microseconds(pd.to_datetime(texts, format=date_format, errors="coerce", utc=True))
