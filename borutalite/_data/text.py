"""Parse text columns that hold numbers, dates or durations, as `read_csv` often returns them."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from .dates import Candidates, parse_dates, parse_durations
from .user_warnings import warn_user

# Texts such as "?" or "n.d." are missing-value markers if there are few distinct ones, in any
# number of cells, or if any number of them fill few cells.
_MAX_DISTINCT_MARKERS = 3
_MAX_UNPARSED_CELL_SHARE = 0.1
_MIN_PARSED_VALUES = 5  # for each marker, or in total; fewer are the levels of an ordinal scale
_MAX_TYPO_SHARE = 0.01  # of a column's distinct texts
_PROBE_SIZE = 100  # distinct texts; enough to tell whether a parser can succeed on all

_DIGIT = re.compile(r"\d")
_IGNORED_SYMBOLS = r"[\s$€£¥₹%'’]|^[<>≤≥~]=?"  # noqa: RUF001
_UNIT = r"(?<=\d)\s?([^\W\d][\w/°²³]{0,5}|°[CF]?)$|^([A-Z]{3}) "
_THOUSANDS_COMMA_NUMBER = r"[-+]?(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d+)(?:\.\d*)?"
_DECIMAL_COMMA_NUMBER = r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?(?:[eE][-+]?\d+)?"
_ZERO_PADDED_CODE = r"0+[1-9]\d*[A-Za-z]?"
_ALPHANUMERIC_CODE = r"\S*\d\S*|\d+ [A-Z]"  # applied to unparsed texts only
_LETTER_CODE = r"(?!N[ADRS]$)[A-Z]{1,2}"  # except NA, ND, NR and NS, which mean missing


class ParsedText(NamedTuple):
    values: np.ndarray
    are_dates: bool


def parse_text(texts: np.ndarray, counts: np.ndarray, label: str) -> ParsedText | None:
    """Return the values of distinct, non-blank `texts`, or None if they are categorical.

    `counts` is the number of cells of each text. `label` names the column in warnings, and an empty
    one suppresses them.
    """
    probe = texts[np.linspace(0, len(texts) - 1, min(len(texts), _PROBE_SIZE)).round().astype(int)]
    if 2 * _contains_digit(probe).sum() <= len(probe):
        return None
    parsers = {"numbers": _parse_numbers, "dates": parse_dates, "durations": parse_durations}
    for value_type, parser in parsers.items():
        candidates = parser(pd.Series(probe, dtype=str))
        if all(2 * np.isnan(values).sum() >= len(values) for values in candidates.values()):
            continue
        if len(probe) < len(texts):
            candidates = parser(pd.Series(texts, dtype=str))
        if not candidates:
            continue
        values = _choose_candidate(candidates, texts, counts, value_type, label)
        if values is not None:
            return ParsedText(values, are_dates=value_type == "dates")
    return None


def _contains_digit(texts: np.ndarray) -> np.ndarray:
    return np.array([bool(_DIGIT.search(text)) for text in texts], dtype=bool)


def _parse_numbers(texts: pd.Series) -> Candidates:
    """Return the candidate values of `texts` as numbers. "<0.5" and "90+" parse as their bounds."""
    units = texts.str.extract(_UNIT).stack().dropna()
    if units.nunique() == 1 and 2 * len(units) > len(texts):  # different units differ in scale
        texts = texts.str.replace(_UNIT, "", regex=True)
    stripped = texts.str.replace(_IGNORED_SYMBOLS, "", regex=True).str.replace("\u2212", "-")
    stripped = stripped.str.replace(r"^\((.+)\)$", r"-\1", regex=True)  # accounting negatives
    if len(texts) > _MIN_PARSED_VALUES:
        stripped = stripped.str.removesuffix("+")
    stripped = stripped.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)

    has_thousands_commas = stripped.str.fullmatch(_THOUSANDS_COMMA_NUMBER)
    values = _to_floats(stripped.str.replace(",", "").where(has_thousands_commas, stripped))
    if texts.str.isdigit().all() and len(set(values)) < len(set(texts)):
        return {}  # distinct codes would collide as floats
    candidates = {"commas as thousands separators": values}
    if stripped.str.contains(r",|\..*\.").any():
        with_decimal_points = stripped.str.replace(".", "").str.replace(",", ".")
        has_decimal_comma = stripped.str.fullmatch(_DECIMAL_COMMA_NUMBER)
        candidates["decimal commas"] = _to_floats(with_decimal_points.where(has_decimal_comma))
    return candidates


def _to_floats(texts: pd.Series) -> np.ndarray:
    return pd.to_numeric(texts, errors="coerce").to_numpy(dtype=float, na_value=np.nan)


def _choose_candidate(
    candidates: Candidates, texts: np.ndarray, counts: np.ndarray, value_type: str, label: str
) -> np.ndarray | None:
    """Return the candidate that parses the most `texts`, or None if the column is categorical.

    Warn if another candidate parses as many and orders them differently.
    """
    failure_counts = {name: int(np.isnan(values).sum()) for name, values in candidates.items()}
    best_format = min(failure_counts, key=failure_counts.__getitem__)
    values, n_unparsed = candidates[best_format], failure_counts[best_format]
    is_unparsed, n_parsed = np.isnan(values), len(values) - n_unparsed

    is_code = _find_codes(texts, is_unparsed, counts) & (value_type != "dates")
    if is_code.any() or not _can_treat_as_missing(texts, is_unparsed, counts):
        # Levels that rarely repeat carry no signal. That is expected only of an identifier.
        is_identifier = not n_unparsed and n_parsed == counts.sum()
        if label and 2 * n_parsed > counts.sum() and not is_identifier:
            examples = texts[is_unparsed | is_code]
            warn_user(
                f"{label} looks like {value_type}, but {len(examples):,} of its values, such as "
                f"{examples[0]!r}, are not. It was read as categorical; convert it before fitting "
                "if that is wrong."
            )
        return None
    for other_format, other_values in candidates.items():
        has_same_order = np.array_equal(np.argsort(values), np.argsort(other_values))
        if label and failure_counts[other_format] == n_unparsed and not has_same_order:
            warn_user(
                f"{label} is text that can be read with {best_format} or with {other_format}. It "
                f"was read with {best_format}; convert it before fitting if that is wrong."
            )
    return values


def _can_treat_as_missing(texts: np.ndarray, is_unparsed: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the unparsed `texts` are rare enough to be missing-value markers."""
    n_unparsed = int(is_unparsed.sum())
    n_parsed = len(texts) - n_unparsed
    if n_unparsed <= _MAX_DISTINCT_MARKERS and n_parsed >= n_unparsed * _MIN_PARSED_VALUES:
        return True
    # A text without a digit cannot be a value in another format, so its cells do not count.
    n_lost_cells = counts[is_unparsed][_contains_digit(texts[is_unparsed])].sum()
    loses_few_cells = n_lost_cells <= _MAX_UNPARSED_CELL_SHARE * counts.sum()
    return loses_few_cells and n_parsed >= max(_MIN_PARSED_VALUES, 2 * n_unparsed)


def _find_codes(texts: np.ndarray, is_unparsed: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the mask of the `texts` that mark a column as codes, such as "00501", "035A" or "X".

    Among integers, one is enough. Values with fractions are usually measurements, so there the
    codes must be too frequent for typos, and the values must repeat, as diagnosis codes do.
    """
    series, values_repeat = pd.Series(texts, dtype=str), counts.sum() >= 2 * len(texts)
    unparsed = series[is_unparsed]
    is_code = series.str.fullmatch(_ZERO_PADDED_CODE).to_numpy(copy=True)
    is_code[is_unparsed] |= unparsed.str.fullmatch(_ALPHANUMERIC_CODE).to_numpy()
    if series[~is_unparsed].str.contains("[.,:]").any():
        return is_code & (values_repeat and is_code.mean() > _MAX_TYPO_SHARE)
    is_code[is_unparsed] |= unparsed.str.fullmatch(_LETTER_CODE).to_numpy() & values_repeat
    return is_code
