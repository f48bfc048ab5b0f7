"""Select the five relevant columns among two hundred."""

from borutalite import BorutaLite, datasets

X, y, relevant = datasets.make("friedman", random_state=0)
selector = BorutaLite(random_state=0).fit(X, y)

print(selector.report().head(8).to_string())
print("truly relevant:", relevant.nonzero()[0])
print("confirmed:     ", selector.get_support(indices=True))
