"""A shadow audit of any model: which columns score higher in it than permuted ones do?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from ._adapters.adapter import NoImportanceError
from ._data.arguments import ReadOptions
from ._data.dataset import read_dataset
from ._data.row_arguments import RowArguments
from ._data.target import warn_if_survival
from ._data.user_warnings import warn_user
from ._dependence.design import make_design
from ._importance.estimator.isolation import preserve_warning_filters
from ._importance.estimator.preparation import prepare_estimator
from ._importance.estimator.settings import EstimatorSettings
from ._importance.factory import make_scorer
from ._inference.history import History
from ._inference.loop import RunOptions, make_criteria, run_until_decided
from ._inference.rules import AUDIT
from ._parameters import check_model, check_values, derive_entropy, resolve_task
from ._reporting.audit import build_audit_table, compute_shadow_share

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Shadows are half of the columns, so a model that learns only noise gives them half.
OVERFIT_SHARE = 1 / 3
_MAX_SHUFFLES_FACTOR = 4  # times n_shuffles, for borderline columns


@dataclass(frozen=True, eq=False)
class Audit:
    """The result of `audit`.

    Attributes
    ----------
    table : DataFrame
        By feature, most important first: `importance` and `shadow_importance` (means over the
        shuffles), `hit_rate` (how often it beat the best shadow), `qvalue` and `significant`.
    best_shadow : float
        The best shadow's importance, as a median over the shuffles.
    shadow_share : float
        The share of all importance that went to shadows.
    overfit : bool
        Whether that share is over a third.
    """

    table: pd.DataFrame
    best_shadow: float
    shadow_share: float
    overfit: bool

    def plot(self, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Plot real and shadow importances side by side, with a line at the best shadow."""
        from ._reporting.plots.audit import plot_audit

        check_values(top=top)
        title = f"Shadows took {self.shadow_share:.0%} of the importance"
        title += ": the model overfits" if self.overfit else ""
        return plot_audit(self.table, self.best_shadow, title, top, ax)


@preserve_warning_filters
def audit(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_shuffles: int = 20,
    importance: str | Callable[..., Any] = "auto",
    alpha: float = 0.05,
    shuffle: str = "auto",
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
    time: Any = None,
    coordinates: Any = None,
    covariates: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Audit:
    """Refit clones of a model on real plus shadow columns, and compare the two.

    A column is significant if it beats the best shadow in most shuffles, and its permutation
    q-value is at most `alpha`. Borderline columns get up to four times `n_shuffles`, by the
    selector's stopping rule.

    The other parameters are those of `BorutaLite`, except that "auto" importance falls
    back on held-out permutation for a model that has none of its own.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> table = audit(LinearRegression(), X, y, random_state=0).table
    >>> table.loc[["bmi", "age"], "significant"].tolist()
    [True, False]
    """
    check_model(estimator)
    check_values(n_shuffles=n_shuffles, importance=importance, alpha=alpha, shuffle=shuffle)
    check_values(n_jobs=n_jobs, random_state=random_state)
    rows = RowArguments(sample_weight, groups, strata, time, coordinates, covariates)
    options = RunOptions(derive_entropy(random_state), effective_n_jobs(n_jobs))
    task, read_options = resolve_task(estimator, "auto"), ReadOptions(in_memory_requirement="audit")
    dataset = read_dataset(X, y, rows, task, read_options, options.entropy)
    warn_if_survival(dataset.outputs)
    # The audit describes the model, which would use an identifier like any other column.
    design = make_design(dataset.unmask_identifiers(), shuffle)

    if message := design.explain_untestable_columns():
        warn_user(message)

    def run_shuffles(importance: str | Callable[..., Any]) -> History:
        settings = EstimatorSettings(
            estimator, importance, None, is_classic=False, single_threaded=options.n_workers > 1
        )
        scorer = make_scorer(design, prepare_estimator(dataset, settings))
        limits = {"min_iter": n_shuffles, "max_iter": _MAX_SHUFFLES_FACTOR * n_shuffles}
        criteria = make_criteria(scorer, alpha=alpha, **limits)
        return run_until_decided(scorer, AUDIT, criteria, options)[0]

    try:
        history = run_shuffles(importance)
    except NoImportanceError:
        history = run_shuffles("permutation")
    table, share = build_audit_table(design, history), compute_shadow_share(history)
    best_shadow = float(np.median(np.max(history.thresholds, axis=1)))
    return Audit(table, best_shadow, share, share > OVERFIT_SHARE)
