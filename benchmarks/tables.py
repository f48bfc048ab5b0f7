"""Load real tables: those bundled with scikit-learn, and a directory of CSV files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

BUNDLED_TABLES = ["breast_cancer", "wine", "digits", "diabetes"]
MAX_CLASSES = 10  # as in digits; a numeric target with more values is continuous


def load_real_tables(directory: Path | None) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """Yield (name, X, y) with shuffled rows. `y` is an integer for classes, and else a float."""
    frames = {
        name: getattr(datasets, f"load_{name}")(as_frame=True).frame for name in BUNDLED_TABLES
    }
    for path in sorted(directory.glob("*.csv*")) if directory else []:
        frames[path.name.partition(".")[0]] = pd.read_csv(path, low_memory=False)
    for name, frame in frames.items():
        X = frame.dropna(subset="target").sample(frac=1, random_state=0, ignore_index=True)
        y = X.pop("target")
        X = X.set_axis([f"c{j}" for j in range(X.shape[1])], axis=1)  # LightGBM rejects some names
        X = X.astype({column: "category" for column in X if X[column].dtype.kind not in "biuf"})
        is_continuous = y.dtype.kind in "iuf" and y.nunique() > MAX_CLASSES
        yield name, X, y.to_numpy(float) if is_continuous else pd.factorize(y)[0]


def to_numeric_array(X: pd.DataFrame) -> np.ndarray:
    """Return `X` with category codes and -1 for missing, for selectors that accept neither."""
    encoded = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    return np.ascontiguousarray(encoded.fillna(-1), dtype=np.float32)
