"""Adjust for strata and covariates.

Rows with a similar prognostic score, which is what the covariates predict of the target, form a
stratum. Within it, a null column of any type is independent of the target. The covariates are also
regressed out of whatever is continuous, which removes the rest of their effect and restores power.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import fdtri
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.extmath import safe_sparse_dot

from ..._data.column import ColumnKind
from ..._data.dataset import Dataset
from ..._data.limits import MIN_ROWS, check_covariate_terms
from ..._data.row_arguments import factorize_columns
from ..._data.storage.adjustment import LinearAdjustment
from ..._data.table import Table
from ..._data.target import Output
from ..design_effect import DETECTION_ALPHA
from ..scores import (
    LARGE_SAMPLE_ROWS,
    MIN_UNITS,
    ROUNDING,
    SAMPLE_ROWS,
    encode_output,
    iterate_columns,
    make_indicators,
    standardize,
)
from .centring import centre_columns, compress_tails
from .outputs import is_continuous, replace_series

_ROWS_PER_TERM = 16  # with fewer, splines and products would fit noise
_MAX_SPLINE_TERMS = 256  # of all covariates together, so that their cost stays linear


def adjust_for_covariates(dataset: Dataset) -> Dataset:
    """Return the dataset centred within its strata, and with its covariates turned into strata."""
    table, strata = dataset.table, dataset.strata
    if strata is None and dataset.covariates is None:
        return dataset
    # The residuals of a column with few values would reveal the covariates.
    mask = table.count_distinct_values(SAMPLE_ROWS) > MIN_UNITS
    mask &= table.kinds == ColumnKind.NUMBER
    # Keys stay as they are, so that an estimator can use them as context.
    mask[[j for columns in dataset.key_columns.values() for j in columns]] = False
    table = compress_tails(table, mask)
    if strata is not None:
        table = centre_columns(table, strata, mask)
    if dataset.covariates is None:
        return replace(dataset, table=table)

    basis = _expand_covariates(dataset.covariates)
    fits = [_fit_output(output, basis, dataset.weights) for output in dataset.outputs]
    strata = np.zeros(table.n_rows, np.intp) if strata is None else strata
    return replace(
        dataset,
        table=table.adjust(LinearAdjustment(basis, _fit_columns(table, basis) * mask)),
        outputs=[output for output, _ in fits],
        strata=_bisect_strata(strata, np.hstack([scores for _, scores in fits])),
    )


def _expand_covariates(covariates: Table) -> Any:
    """Return the (rows, terms) basis: linear splines, products, and an indicator of each level and
    of missing values. It is sparse if any covariate is categorical."""
    n_terms = min(_MAX_SPLINE_TERMS, covariates.n_rows // _ROWS_PER_TERM)
    n_segments = np.clip(n_terms // covariates.n_columns, 1, MIN_UNITS)
    terms, main_effects, indicators = [np.zeros(covariates.n_rows)], [], []
    for j, kind in enumerate(covariates.kinds):
        if kind == ColumnKind.CATEGORY:
            indicators.append(make_indicators(factorize_columns(covariates.read_column(j))))
            main_effects.append(covariates.encode_levels(j) == 1)
            continue
        values = covariates.read_unmasked_column(j)
        is_known = np.isfinite(values)
        values = np.where(is_known, values, np.median(values[is_known]) if is_known.any() else 0)
        values = values / (np.abs(values).max() or 1)
        values = (values - values.mean()) / (values.std() or 1)
        knots = np.unique(np.quantile(values, np.arange(n_segments) / n_segments))
        terms += [np.maximum(values - knot, 0) for knot in knots]
        terms += [] if is_known.all() else [~is_known]
        main_effects.append(values)
    if len(terms) + len(main_effects) ** 2 / 2 <= n_terms:
        terms += [first * second for first, second in combinations(main_effects, 2)]
    basis = standardize(np.array(terms, dtype=float)).T
    check_covariate_terms(len(terms) + sum(one.shape[1] for one in indicators), len(basis))
    return sparse.hstack([sparse.csr_array(basis), *indicators], "csr") if indicators else basis


def _fit_output(
    output: Output, basis: Any, weights: np.ndarray | None
) -> tuple[Output, np.ndarray]:
    """Return the output, or its residual if it has few ties, and (rows, k) prognostic scores."""
    if output.is_classification:
        frequency_ranks = np.argsort(np.argsort(-np.bincount(output.classes), kind="stable"))
        classes = np.minimum(frequency_ranks, MIN_UNITS)[output.classes]
        model = LogisticRegression(max_iter=1000).fit(basis, classes, weights)
        return output, model.predict_proba(basis)
    series = encode_output(output, by_rank=True)[0]
    means = Ridge(ROUNDING**0.5).fit(basis, series, weights).predict(basis)
    deviations = Ridge().fit(basis, np.abs(series - means), weights).predict(basis)
    if is_continuous(output) and 2 * output.classes.max() >= len(series):
        output = replace_series(output, (series - means)[None])
    return output, np.column_stack([means, deviations])


def _fit_columns(table: Table, basis: Any) -> np.ndarray:
    """Return the (terms, columns) least squares coefficients, from a sample of the rows."""
    rows = table.sample_rows(max(LARGE_SAMPLE_ROWS, _ROWS_PER_TERM * basis.shape[1]))
    basis, coefficients = basis[rows], np.zeros((basis.shape[1], table.n_columns))
    inverse = np.linalg.pinv(safe_sparse_dot(basis.T, basis, dense_output=True), ROUNDING, True)
    permutation = table.create_rng("covariate fit").permutation(len(rows))
    n_terms = min(basis.shape[1], len(rows) - 1)
    critical = fdtri(n_terms, len(rows) - n_terms, 1 - DETECTION_ALPHA)
    for columns in iterate_columns(table, len(rows)):
        values = np.ma.masked_invalid(table.read(rows, columns).astype(float))
        centred = (values - values.mean(axis=0)).filled(0)
        fit = inverse @ (basis.T @ centred)
        # A fit also absorbs some of the column's noise, which its shadows would then lack. So as
        # much is restored, by the fit to its permuted residuals.
        residuals = centred - basis @ fit
        # Without an effect, the fit would only add the same noise to all slow columns.
        explained, unexplained = (
            np.sum(centred**2 - residuals**2, axis=0),
            np.sum(residuals**2, axis=0),
        )
        has_effect = explained * (len(rows) - n_terms) > critical * n_terms * unexplained
        coefficients[:, columns] = (fit - inverse @ (basis.T @ residuals[permutation])) * has_effect
    return coefficients


def _bisect_strata(strata: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Halve each stratum along its most variable score, down to about √rows rows. The bias within
    strata then falls faster than the sampling error."""
    scores = np.round(scores / ROUNDING)  # so that rounding errors separate no equal scores
    pending = np.split(np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))[:-1])
    labels = np.empty(len(strata), np.intp)
    while pending:
        rows = pending.pop()
        labels[rows] = rows[0]
        values = scores[rows, scores[rows].std(axis=0).argmax()]
        median = np.median(values)
        is_low = min(values <= median, values < median, key=lambda mask: abs(mask.mean() - 0.5))
        if len(rows) ** 2 > len(strata) and min(is_low.sum(), (~is_low).sum()) >= MIN_ROWS:
            pending += [rows[is_low], rows[~is_low]]
    return factorize_columns(labels)
