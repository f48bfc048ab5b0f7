"""The scikit-learn selector: parameters in, fitted attributes out."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._clock import get_time
from ._data import containers
from ._data.arguments import ReadOptions
from ._data.dataset import Dataset, read_dataset
from ._data.row_arguments import RowArguments
from ._data.sources import open_source
from ._data.stored_index import find_stored_index
from ._data.target import warn_if_survival
from ._data.user_warnings import warn_user
from ._dependence.design import make_design
from ._dependence.null_model import TestDesign
from ._importance.estimator.isolation import preserve_warning_filters, single_blas_thread
from ._importance.estimator.preparation import prepare_estimator
from ._importance.estimator.settings import EstimatorSettings
from ._importance.factory import make_scorer
from ._importance.scores import Effects
from ._inference.baseline import explain_losses
from ._inference.binomial import passes_bonferroni
from ._inference.history import CONFIRMED, TENTATIVE, Criteria, History
from ._inference.loop import RunOptions, make_criteria, run_until_decided
from ._inference.result import Result, make_result
from ._inference.rules import RULES
from ._parameters import (
    DEFAULT_N_ITER_NO_CHANGE,
    check_selector,
    check_values,
    derive_entropy,
    read_groups,
    read_selection_parameters,
    resolve_task,
)
from ._reporting.report import build_path_table, build_report, explain_empty_selection
from ._selection.compact.path import add_elimination_path
from ._selection.support import SelectionParameters, compute_support
from ._serialization import State, deserialize_state, serialize_state

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROUNDS_TIME_SHARE = 0.5  # of max_time, if an elimination path follows; it takes about as long


class BorutaLite(SelectorMixin, BaseEstimator):
    """Select all the columns that are associated with a target, by comparison with permuted copies.

    Parameters
    ----------
    estimator : None, "lightgbm" or estimator, default=None
        The importance scorer: the built-in forest, a LightGBM preset, or any scikit-learn style
        model.
    n_estimators : "auto", int or None, default="auto"
        Trees per round. None keeps the model's own number.
    importance : {"auto", "permutation", "contribution", "shap"} or callable, default="auto"
        How a model scores columns. A callable is ``f(fitted_model, X, y) -> scores``. Anything
        but "auto" needs a model that predicts, and uses the LightGBM preset if none is given.
    rule : {"calibrated", "fdr", "classic"}, default="calibrated"
        "fdr" confirms every column whose q-value is at most `alpha`, however many hits it has.
        "classic" is the published rule, which confirms null features more often than `alpha`.
    alpha : float, default=0.05
        The error rate of the tests.
    perc : float, default=100
        The percentile of the shadows' scores that a column must beat for a hit.
    two_step : bool, default=True
        Correct the binomial tests by Benjamini-Hochberg over columns and Bonferroni over rounds,
        rather than by Bonferroni over columns.
    max_iter : int, default=None
        The maximum number of rounds. None is 99 under the classic rule, and otherwise 300.
    early_stopping : bool, default=False
        Also stop once no decision has changed for `n_iter_no_change` rounds.
    n_iter_no_change : int, default=20
    max_time : float, default=None
        Seconds, not counting compilation. No round starts that cannot end in time. Undecided
        columns stay tentative.
    include_tentative : bool, default=False
        Also select `support_weak_`.
    keep : list of str or int, default=None
        Columns that are selected whatever their decision.
    min_features : int, default=0
        Select at least this many columns, filling up by rank.
    select : {"relevant", "compact"}, default="relevant"
        Every confirmed column, or the fewest that predict held-out rows as well as all of them.
    max_features : int, default=None
        Select at most this many, in the order in which each adds most to those before it.
    feature_groups : dict, default=None
        From a name to columns, such as dummies, that are tested and selected as one.
    shuffle : {"auto", "rows", "blocks"}, default="auto"
        How shadows are drawn. "auto" allows for series, panels, spatial data and duplicated rows.
    task : {"auto", "classification", "regression", "survival"}, default="auto"
    n_jobs : int, default=None
        Rounds to run at once. It never changes the result.
    random_state : int, RandomState or Generator, default=None
    verbose : int, default=0
        1 or more shows a progress bar.

    Attributes
    ----------
    decision_ : ndarray of shape (n_features_in_,)
        "confirmed", "tentative" or "rejected".
    support_, support_weak_ : ndarray of shape (n_features_in_,)
        Masks of the confirmed and of the tentative columns.
    ranking_ : ndarray of shape (n_features_in_,)
        1 for confirmed columns, then 2 for tentative ones, then the rest by mean score.
    hits_ : ndarray of shape (n_features_in_,)
        The rounds in which a column beat the best shadow.
    pvalues_, qvalues_ : ndarray of shape (n_features_in_,)
        Permutation p-values, and their Benjamini-Hochberg adjustment.
    n_features_ : int
        The number of confirmed columns.
    n_iter_ : int
    stop_reason_ : {"all_decided", "settled", "max_iter", "max_time", "early_stopping"}
    shuffle_ : {"rows", "blocks", "groups", "differences"}
    shuffle_reason_ : str
        Why shadows were drawn that way.
    structure_ : Structure
        The time, subject and location keys, declared or detected, and the effective sample size.
    path_ : DataFrame
        `n_features`, their held-out `score` and its `std_error`. Only with `select="compact"` or
        `max_features`.
    identifiers_ : ndarray of shape (n_features_in_,)
        Mask of the columns that were rejected for only counting or naming the rows.
    task_ : {"classification", "regression", "survival"}
        How the target, or its first column, was read.
    importance_history_ : ndarray of shape (n_iter_, n_features_in_)
        Each round's scores; NaN once the binomial test has eliminated a column.
    shadow_history_ : ndarray of shape (n_iter_,)
        Each round's best shadow.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if some column name is a string. The others are turned into strings.

    Examples
    --------
    >>> from borutalite import BorutaLite, datasets
    >>> X, y, relevant = datasets.make("friedman", random_state=0)
    >>> selector = BorutaLite(random_state=0).fit(X, y)
    >>> bool(selector.support_[relevant].all())
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int | str | None = "auto",
        importance: str | Callable[..., Any] = "auto",
        rule: str = "calibrated",
        alpha: float = 0.05,
        perc: float = 100,
        two_step: bool = True,
        max_iter: int | None = None,
        early_stopping: bool = False,
        n_iter_no_change: int = DEFAULT_N_ITER_NO_CHANGE,
        max_time: float | None = None,
        include_tentative: bool = False,
        keep: Iterable[Any] | None = None,
        min_features: int = 0,
        select: str = "relevant",
        max_features: int | None = None,
        feature_groups: Mapping[Any, Any] | None = None,
        shuffle: str = "auto",
        task: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.importance = importance
        self.rule = rule
        self.alpha = alpha
        self.perc = perc
        self.two_step = two_step
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.n_iter_no_change = n_iter_no_change
        self.max_time = max_time
        self.include_tentative = include_tentative
        self.keep = keep
        self.min_features = min_features
        self.select = select
        self.max_features = max_features
        self.feature_groups = feature_groups
        self.shuffle = shuffle
        self.task = task
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        strata: Any = None,
        time: Any = None,
        coordinates: Any = None,
        covariates: Any = None,
    ) -> Self:
        """Test every column of `X`.

        Parameters
        ----------
        X : array, list, pandas or polars frame, Arrow table, sparse matrix, or a lazy table
            A Dask frame or array, a polars LazyFrame or an Arrow dataset is read in partitions.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Labels, ordered categories, numbers, or survival: a structured array of (event, time),
            or those two columns under `task="survival"`.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row matters; not how often it was observed.
        groups : array-like of shape (n_samples,), default=None
            Marks the rows of one subject, whose shadows move together.
        strata : array-like of shape (n_samples,), default=None
            Marks batches or sites to adjust for. Shadows are shuffled within them.
        time : array-like of shape (n_samples,), default=None
            When each row was observed, as dates or numbers. Rows may come in any order.
        coordinates : array-like of shape (n_samples, 2), default=None
            Locations: planar, or in degrees if the columns are named latitude and longitude.
        covariates : array-like of shape (n_samples, n_covariates), default=None
            Known causes. A column must be associated with the target given them.

        Each argument after `X` may be lazy, or the name, or a list of names, of columns of `X`.
        The columns of `y` and `sample_weight` are then excluded, as if `X` did not have them.
        Any other stays in `X`, and is tested like a feature.
        """
        with (
            preserve_warning_filters,
            nullcontext() if self._describe_estimator() else single_blas_thread,
        ):
            rows = RowArguments(sample_weight, groups, strata, time, coordinates, covariates)
            return self._fit(X, y, rows)

    def _describe_estimator(self) -> str:
        """Name the parameter that replaces the built-in forest, or return an empty string."""
        if self.estimator is not None:
            return "The estimator"
        return "" if self.importance == "auto" else f"importance={self.importance!r}"

    def _fit(self, X: Any, y: Any, rows: RowArguments) -> Self:
        start_time = get_time()
        check_selector(self.get_params(deep=False))
        task = resolve_task(self.estimator, self.task)
        read_options = ReadOptions(self.verbose > 0, self._describe_estimator())
        dataset = read_dataset(X, y, rows, task, read_options, derive_entropy(self.random_state))
        if self.task == "auto":
            warn_if_survival(dataset.outputs)
        names = containers.get_column_names(dataset.table.labels, dataset.table.n_columns)
        if self.feature_groups:
            dataset = replace(dataset, feature_groups=read_groups(self.feature_groups, names))
        selection = read_selection_parameters(
            self.get_params(deep=False), names, dataset.group_codes
        )

        self._result = self._select(dataset, selection, start_time)
        self._set_fitted_attributes(self._result)
        return self

    def _select(
        self, dataset: Dataset, selection: SelectionParameters, start_time: float
    ) -> Result:
        """Run the stages: Dataset, TestDesign, Scores, History, Result."""
        rule, n_workers = RULES[self.rule], effective_n_jobs(self.n_jobs)
        if rule.is_classic:
            dataset = dataset.unmask_identifiers()
        design = make_design(dataset, self.shuffle)
        settings = EstimatorSettings(
            self.estimator, self.importance, self.n_estimators, rule.is_classic, n_workers > 1
        )
        settings = prepare_estimator(dataset, settings)
        max_time, max_iter = self.max_time or np.inf, self.max_iter or rule.max_iter
        options = RunOptions(
            entropy=dataset.table.entropy,
            n_workers=n_workers,
            verbose=self.verbose > 0,
            deadline=start_time + max_time * (_ROUNDS_TIME_SHARE if selection.needs_path else 1),
            n_iter_no_change=self.n_iter_no_change if self.early_stopping else np.inf,
        )
        history, stop_reason, criteria, effects = self._run_rounds(design, settings, options)
        baseline = None
        if design.is_inferred and (history.feature_decisions != CONFIRMED).any():
            baseline = np.full(dataset.table.n_columns, TENTATIVE)
            if stop_reason != "max_time":
                declared = make_design(dataset, self.shuffle, detects=False)
                baseline_history = self._run_rounds(declared, settings, options, False)[0]
                baseline = baseline_history.feature_decisions[dataset.group_codes]
        result = make_result(design, history, rule, stop_reason, effects, baseline)
        if selection.needs_path:
            options = replace(options, deadline=start_time + max_time)
            result = add_elimination_path(result, design, settings, selection, options)

        can_decide = passes_bonferroni(0, history.n_rounds, history.n_hypotheses, criteria)
        if stop_reason == "max_iter" and not (can_decide or result.confirmed.any()):
            warnings.warn(
                f"max_iter={max_iter} is too few rounds to confirm or reject any column at "
                f"alpha={self.alpha}, so all are tentative.",
                UserWarning,
                stacklevel=4,
            )
        if (
            baseline is not None and (message := explain_losses(design, result.confirmed, baseline))
        ) or (message := design.explain_untestable_columns()):
            warn_user(message)
        return result

    def _run_rounds(
        self,
        design: TestDesign,
        settings: EstimatorSettings,
        options: RunOptions,
        needs_effects: bool = True,
    ) -> tuple[History, str, Criteria, list[Effects]]:
        """Return the history and why it ends. The scorer, with its binned table, is released."""
        rule, scorer = RULES[self.rule], make_scorer(design, settings, options.n_workers)
        max_iter = self.max_iter or rule.max_iter
        criteria = make_criteria(
            scorer, alpha=self.alpha, perc=self.perc, two_step=self.two_step, max_iter=max_iter
        )
        history, stop_reason = run_until_decided(scorer, rule, criteria, options)
        return history, stop_reason, criteria, scorer.get_effects() if needs_effects else []

    def _set_fitted_attributes(self, result: Result) -> None:
        self.n_features_in_ = result.n_columns
        self.__dict__.pop("feature_names_in_", None)
        if result.labels and any(isinstance(label, str) for label in result.labels):
            self.feature_names_in_ = np.array([str(label) for label in result.labels], dtype=object)
        self.__dict__.pop("path_", None)
        if result.path is not None:
            self.path_ = build_path_table(result.path)
        self.task_, self.structure_ = result.task, result.structure
        self.decision_, self.ranking_ = result.decision, result.ranking
        self.support_, self.support_weak_ = result.confirmed, result.weak
        self.n_features_ = int(self.support_.sum())
        self.identifiers_ = result.identifiers
        self.hits_, self.pvalues_, self.qvalues_ = result.hits, result.pvalues, result.qvalues
        self.n_iter_, self.stop_reason_ = result.n_rounds, result.stop_reason
        self.shuffle_, self.shuffle_reason_ = result.shuffle, result.shuffle_reason
        self.importance_history_, self.shadow_history_ = result.scores, result.max_shadow_scores

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        result = self._result
        return compute_support(
            result,
            read_selection_parameters(
                self.get_params(deep=False), result.names, result.group_codes
            ),
        )

    def transform(self, X: Any) -> Any:
        """Return the selected columns of `X`, in the same kind of container, dtypes and index
        intact.

        A lazy table stays lazy. A column that `fit` was given as `y` or the weights may be there
        or not. If nothing is selected of a polars or Arrow frame, the result is an array.
        """
        columns, result = self.get_support(indices=True), self._result
        source = open_source(X)
        X = X if source else containers.to_container(X)
        labels = source.labels if source else containers.get_column_labels(X)
        if labels is not None and result.labels is not None:
            ignored = {*result.excluded_labels, *find_stored_index(X, labels)}.difference(
                result.labels
            )
            features = np.flatnonzero([label not in ignored for label in labels])
            containers.check_same_columns([labels[j] for j in features], result.labels)
            columns = features[columns]
        else:
            placeholder = np.empty((0, source.n_columns)) if source else X
            validate_data(self, placeholder, reset=False, skip_check_array=True)
        if not len(columns):
            warnings.warn(explain_empty_selection(result), UserWarning, stacklevel=3)
        output_format = getattr(self, "_sklearn_output_config", {}).get("transform")
        output_format = output_format or get_config()["transform_output"]
        if source and output_format != "default":
            raise ValueError(
                f"set_output(transform={output_format!r}) would load all of the lazy X."
            )
        if source:
            return source.select(columns.tolist())
        # scikit-learn's own conversion goes through one array, and so loses dtypes.
        return containers.convert_frame(containers.take_columns(X, columns), output_format)

    def inverse_transform(self, X: Any) -> Any:
        """Return the output of `transform`, with zeros for the columns that it dropped."""
        is_selected, X = self.get_support(), containers.to_container(X)
        if X.shape[1] != is_selected.sum():
            raise ValueError(f"X has {X.shape[1]} columns, but {is_selected.sum()} are selected.")
        return containers.restore_columns(X, is_selected, self._result.names)

    def report(self) -> pd.DataFrame:
        """Return one row for each input column, best first.

        The columns are `rank`, `decision`, `selected`, `hits`, `rounds`, `mean_importance`,
        `pvalue`, `qvalue`, `decided_in`, the round of the decision, and `note`, which says what
        the column was recognised as or how it was tested. `effect` is like the size of a
        correlation, `direction` is its sign or 0, and `partner` is the other column of a pair that
        matters only together. With `select="compact"` or `max_features`, a selected column has its
        `order`, and one that was left out may be a `stand_in_for` it.
        """
        check_is_fitted(self)
        return build_report(self._result, self.get_support())

    def plot(self, kind: str = "importance", *, top: int = 30, ax: "Axes | None" = None) -> "Axes":
        """Draw the `top` columns' scores beside the shadows'. Needs the `plot` extra.

        `kind` is "importance" for box plots, "history" for the scores round by round, "effects"
        for the target along each of up to 12 columns, or "path" for the held-out score against the
        number of columns.
        """
        from ._reporting.plots.effects import plot_effects
        from ._reporting.plots.path import plot_path
        from ._reporting.plots.selection import plot_selection

        check_is_fitted(self)
        check_values(kind=kind, top=top)
        if kind == "effects":
            return plot_effects(self._result, top, ax)
        if kind == "path":
            return plot_path(self._result, int(self.get_support().sum()), top, ax)
        return plot_selection(self._result, kind, top, ax)

    def __getstate__(self) -> State:
        return serialize_state(super().__getstate__())

    def __setstate__(self, state: State) -> None:
        super().__setstate__(deserialize_state(state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


# Pickles then name the public path, and survive any move of the private modules.
BorutaLite.__module__ = "borutalite"
