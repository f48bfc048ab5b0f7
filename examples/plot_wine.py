"""Draw the plot in the README: the wine features, and six columns of known noise.

python examples/plot_wine.py docs/importance.png
"""

import sys

from sklearn.datasets import load_wine

from borutalite import BorutaLite, add_shadows

X, y = load_wine(return_X_y=True, as_frame=True)
noise = add_shadows(X.iloc[:, :6], random_state=0).iloc[:, 6:]
X = X.join(noise.set_axis([f"noise {k}" for k in range(1, 7)], axis=1))

selector = BorutaLite(random_state=0).fit(X, y)
selector.plot().figure.savefig(sys.argv[1] if sys.argv[1:] else "importance.png", dpi=110)
