"""Write the pickles of a `format_*` directory, given as the only argument.

Run it once, with the commit that releases the format installed. Format 1 has only the selectors
"frame", "classic" and "groups".
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from borutalite import BorutaLite, audit, contributions


def make_table():
    """Return `X` and `y`. No random generator is used, since its stream may change."""
    rows = np.arange(1, 121)[:, None]
    X = pd.DataFrame(np.sin(rows**2 * np.sqrt([2, 3, 5, 7, 11, 13])), columns=list("abcdef"))
    y = 2 * X["a"] + X["b"] + 0.5 * X.pop("f")
    return X.assign(user_id=np.arange(120)), y


def make_examples():
    """Return the object to pickle for each file name."""
    X, y = make_table()
    selectors = {
        "frame": BorutaLite(keep=["e"], random_state=0).fit(X, y),
        "classic": BorutaLite(rule="classic", max_iter=9, random_state=0).fit(X.to_numpy(), y),
        "groups": BorutaLite("lightgbm", random_state=0).fit(X, y, groups=np.arange(120) // 3),
        "default": BorutaLite(random_state=0).fit(X, y),
        "compact": BorutaLite(select="compact", random_state=0).fit(X, y),
        "feature_groups": BorutaLite(feature_groups={"pair": ["b", "c"]}, random_state=0).fit(X, y),
    }
    return {
        "unfitted": BorutaLite(alpha=0.01),
        "selectors": selectors,
        "reports": {
            name: selector.report().to_dict("list") for name, selector in selectors.items()
        },
        "selections": {
            name: selector.get_support().tolist() for name, selector in selectors.items()
        },
        "structures": {name: str(selector.structure_) for name, selector in selectors.items()},
        "path": selectors["compact"].path_.to_dict("list"),
        "audit": audit(Ridge(), X, y, random_state=0),
        "contributions": contributions(Ridge().fit(X, y), X[:3]),
    }


if __name__ == "__main__":
    for name, example in make_examples().items():
        Path(sys.argv[1], f"{name}.pickle").write_bytes(pickle.dumps(example))
