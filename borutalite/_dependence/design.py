"""The steps from a dataset to its test design."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.column import ColumnKind
from .._data.dataset import Dataset
from .._data.limits import check_enough_rows
from .._data.row_arguments import factorize_columns
from .._data.storage.dense import ArrayStorage
from .._data.table import wrap_storage
from .adjustment.covariates import adjust_for_covariates
from .decomposition import Decomposition
from .description import KEY_NOTES, describe_shuffle, describe_structure, make_notes
from .detection.duplicates import find_duplicates
from .detection.search import KeySearch
from .detection.smote import find_smote_samples
from .keys import ARGUMENTS, Keys
from .null_model import NullModel, TestDesign, make_null_model
from .probe import Probe


def make_design(given: Dataset, shuffle: str, detects: bool = True) -> TestDesign:
    """`shuffle` is "auto", "rows" or "blocks". "auto" uses declared keys, and `detects` others."""
    for name in {"rows": ARGUMENTS, "blocks": ("groups", "coordinates")}.get(shuffle, ()):
        if getattr(given, name) is not None:
            raise ValueError(f"shuffle={shuffle!r} would ignore {name}; use shuffle='auto'.")
    detects = detects and shuffle == "auto"
    dataset = _drop_resampled_rows(given) if detects else given
    adjusted, keys, is_sorted = adjust_for_covariates(dataset), Keys.from_arguments(dataset), False
    if detects:
        keys, is_sorted = KeySearch(Probe(dataset, adjusted)).run()
    detected = [name for name in ARGUMENTS if getattr(keys, name) and getattr(given, name) is None]
    detected = detected or ["groups"] * bool(keys.clusters)
    keys = keys.add_series(dataset) if shuffle == "auto" else keys
    dataset, adjusted = _apply_keys(dataset, keys), _apply_keys(adjusted, keys)
    decomposition = Decomposition.create(adjusted, keys)
    notes = make_notes(dataset, keys, decomposition if shuffle == "auto" else None)

    tested = ~np.isin(notes, [*KEY_NOTES.values(), "covariate"])
    if shuffle == "blocks":
        time = np.arange(dataset.table.n_rows) if dataset.time is None else dataset.time
        dataset, series = replace(dataset, time=time), replace(adjusted, time=time)
        models = [Decomposition(series).make_block_model(series, tested)]
    elif dataset.covariates is not None and len(dataset.outputs) > 1:  # each has its own strata
        singles = (replace(dataset, outputs=[output]) for output in dataset.outputs)
        models = [
            model for one in singles for model in _build_models(one, keys, tested, notes != "")
        ]
    else:
        models = decomposition.build_null_models(tested, notes != "", adjusted)
    models = [one for one in models + _build_key_models(dataset, keys, notes) if len(one.tested)]

    is_untested = np.ones(len(notes), dtype=bool)
    for model in models:
        is_untested[model.columns[model.tested]] = False
    if len(columns := np.flatnonzero(is_untested)):  # each needs a hypothesis: that of a constant
        zeros = np.broadcast_to(0.0, (dataset.table.n_rows, len(columns)))
        models.append(_make_plain_model(dataset, columns, zeros))
        is_untested &= ~np.isin(notes, ["constant", "identifier"])
        varies = any(output.varies_within(adjusted.strata) for output in adjusted.outputs)
        notes[is_untested] = (
            "too few subjects or periods" if varies else "y is constant within strata"
        )

    structure = describe_structure(given, dataset, keys, decomposition)
    how, reason = describe_shuffle(shuffle, given, structure, decomposition, is_sorted)
    return TestDesign(given, dataset, models, how, reason, structure, notes, is_untested, detected)


def _drop_resampled_rows(dataset: Dataset) -> Dataset:
    if (originals := find_duplicates(dataset)) is not None:
        rows, counts = np.unique(originals, return_counts=True)
        weights, dataset = dataset.weights, dataset.take(rows)
        if weights is not None:
            dataset = replace(dataset, weights=np.bincount(originals, weights)[rows] / counts)
    if (is_synthetic := find_smote_samples(dataset)) is not None:
        dataset = dataset.take(np.flatnonzero(~is_synthetic))
    check_enough_rows(dataset.table.n_rows, " that are not resampled")
    return dataset


def _apply_keys(dataset: Dataset, keys: Keys) -> Dataset:
    found = {name: key for name in ARGUMENTS if (key := getattr(keys, name))}
    values: dict[str, Any] = {name: key.values for name, key in found.items()}
    columns = {name: list(key.columns) for name, key in found.items() if key.columns}
    if keys.clusters:
        columns["groups"] = [*columns.get("groups", []), *keys.clusters.columns]
    return replace(dataset, key_columns={**dataset.key_columns, **columns}, **values)


def _build_models(
    dataset: Dataset, keys: Keys, tested: np.ndarray, exempt: np.ndarray
) -> list[NullModel]:
    adjusted = adjust_for_covariates(dataset)
    return Decomposition.create(adjusted, keys).build_null_models(tested, exempt, adjusted)


def _build_key_models(dataset: Dataset, keys: Keys, notes: np.ndarray) -> list[NullModel]:
    """A key is relevant if the target varies with it. A covariate is not adjusted for itself."""
    models, table = [], dataset.table
    if len(columns := np.flatnonzero(notes == "covariate")):
        own = replace(dataset, table=table.select_columns(columns), covariates=None, key_columns={})
        models += _build_models(own, keys, columns >= 0, columns < 0)
        models = [replace(model, columns=columns) for model in models]
    if len(columns := np.flatnonzero(np.isin(notes, list(KEY_NOTES.values())))):
        values = np.array(table.read(columns=columns), dtype=float)
        # Subjects and strata are labels, even if they are numbered.
        is_label = np.isin(notes[columns], [KEY_NOTES["groups"], KEY_NOTES["strata"]])
        for k in np.flatnonzero(is_label):
            values[:, k] = factorize_columns(values[:, k])
        kinds = np.where(is_label, ColumnKind.CATEGORY, table.kinds[columns])
        models.append(_make_plain_model(dataset, columns, values, kinds))
    return models


def _make_plain_model(
    dataset: Dataset, columns: np.ndarray, values: np.ndarray, kinds: np.ndarray | None = None
) -> NullModel:
    """Test the `values` in place of those `columns`, without any adjustment."""
    table = wrap_storage(ArrayStorage(values), kinds)
    table = replace(table, original_rows=dataset.table.original_rows, entropy=dataset.table.entropy)
    model = make_null_model(Dataset(table, dataset.outputs, dataset.weights), columns >= 0)
    return replace(model, columns=columns)
