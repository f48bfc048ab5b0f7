"""The result of `contributions`. Pickles name this module, the class and its fields."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from .._parameters import check_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """Predictions decomposed as ``prediction == bias + values.sum(axis=1)``.

    Attributes
    ----------
    bias : ndarray of shape (rows,) or (rows, outputs)
    values : ndarray of shape (rows, features) or (rows, features, outputs)
    features : list
        The name of each term. With ``joint=True``, tuples of names, then "remainder".
    outputs : list or None
        The class or index of each output, if there are several.
    index : pandas.Index
        The row labels.
    data : DataFrame or None
        The input values of each term, with positional labels. None with ``joint=True``.
    unit : {"prediction", "probability", "log-odds", "log of the prediction", "score"}
    classes : list or None
        The class labels. With two classes and one output, the output refers to the second.
    """

    bias: np.ndarray
    values: np.ndarray
    features: list[Hashable]
    outputs: list[Hashable] | None
    index: pd.Index
    # A pickle of format 1 lacks these, and so takes the defaults.
    data: pd.DataFrame | None = None
    unit: str = "score"
    classes: list[Hashable] | None = None

    @property
    def prediction(self) -> np.ndarray:
        """The model's raw output, in the shape of `bias`."""
        return self.bias + self.values.sum(axis=1)

    @property
    def shares(self) -> np.ndarray:
        """|term| / (|bias| + sum of |terms|), between 0 and 1, in the shape of `values`."""
        magnitudes = np.abs(self.values)
        total = (np.abs(self.bias) + magnitudes.sum(axis=1))[:, None]
        return np.divide(magnitudes, total, out=magnitudes, where=total > 0)

    def to_frame(self) -> pd.DataFrame:
        """Return `values` as a frame. With several outputs, columns are (feature, output) pairs."""
        columns = pd.Index(self.features, name="feature", tupleize_cols=False)
        if self.outputs is not None:
            codes = np.indices(self.values.shape[1:]).reshape(2, -1)
            columns = pd.MultiIndex([columns, self.outputs], codes, names=["feature", "output"])
        return pd.DataFrame(self.values.reshape(len(self.values), -1), self.index, columns)

    def plot(
        self, row: int = 0, *, output: Any = None, top: int = 12, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw a waterfall chart from the bias to the prediction of the row at position `row`.

        `output` is one of `outputs`. By default it is the second of two classes, for every row,
        and otherwise the one with the highest prediction.
        """
        from .._reporting.plots.waterfall import Waterfall, plot_waterfall

        check_values(top=top)
        n_rows = len(self.values)
        if not isinstance(row, Integral) or not -n_rows <= row < n_rows:
            raise ValueError(f"row must be a position from 0 to {n_rows - 1}; got {row!r}.")
        bias = np.atleast_1d(self.bias[row])
        terms = self.values[row].reshape(len(self.features), -1)
        predictions = bias + terms.sum(axis=0)
        k, sign, axis_label = self._select_output(output, predictions)
        outcome = None
        if self.unit == "log-odds":
            outcome = (
                "probability",
                expit(sign * predictions[k]) if len(predictions) == 1 else softmax(predictions)[k],
            )
        elif self.unit == "log of the prediction":
            outcome = "prediction", np.exp(predictions[k])
        get_input_value = None if self.data is None else lambda j: self.data.iat[row, j]
        waterfall = Waterfall(
            row=self.index[row],
            axis_label=axis_label,
            bias=sign * bias[k],
            terms=sign * terms[:, k],
            features=self.features,
            get_input_value=get_input_value,
            outcome=outcome,
        )
        return plot_waterfall(waterfall, top, ax)

    def plot_summary(
        self, *, output: Any = None, top: int = 20, ax: "Axes | None" = None
    ) -> "Axes":
        """Plot every row's term for the `top` columns, coloured by the column's value.

        `output` is as in `plot`, except that the default uses the mean prediction.
        """
        from .._reporting.plots.summary import plot_summary

        check_values(top=top)
        k, sign, axis_label = self._select_output(
            output, np.atleast_1d(self.prediction.mean(axis=0))
        )
        terms = sign * self.values.reshape(*self.values.shape[:2], -1)[:, :, k]
        return plot_summary(terms, self.features, self.data, axis_label, top, ax)

    def _select_output(self, output: Any, predictions: np.ndarray) -> tuple[int, int, str]:
        """Return the index of the output to plot, the sign of its terms, and the axis label."""
        output_labels = self.outputs or self.classes or []
        if output is not None and output not in output_labels:
            raise ValueError(f"output must be one of {output_labels or None}; got {output!r}.")
        if not output_labels:
            return 0, 1, self.unit
        default_index = (
            1 if self.classes and len(output_labels) == 2 else int(np.argmax(predictions))
        )
        k = default_index if output is None else output_labels.index(output)
        axis_label = f"{self.unit} of {'class' if self.classes else 'output'} {output_labels[k]}"
        return (k, 1, axis_label) if self.outputs else (0, 1 if k else -1, axis_label)

    def __repr__(self) -> str:
        return f"Contributions(values of shape {self.values.shape})"
