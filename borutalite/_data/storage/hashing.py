"""Hash the rows of a dense or sparse matrix."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_KEY_OFFSET = 1000  # pandas hashes the key 0 to 0
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # the usual odd constant of multiplicative hashing


def hash_rows(
    matrix: Any,
    column_keys: np.ndarray | None = None,
    subsets: np.ndarray | int = 0,
    n_subsets: int = 1,
) -> np.ndarray:
    """Return (rows, n_subsets) hashes, given the subset that each column belongs to.

    A hash is a sum over cells, to which a zero adds nothing. So the hashes of columns with
    different `column_keys` add up, and a sparse matrix hashes as its dense form does.
    """
    keys = np.arange(matrix.shape[1]) if column_keys is None else column_keys + _KEY_OFFSET
    factors = pd.util.hash_array(keys) | np.uint64(1)
    is_sparse = sparse.issparse(matrix)
    # Adding zero makes -0.0 and 0.0 one value.
    bits = np.add(matrix.data if is_sparse else matrix, 0, dtype=float).view(np.uint64)
    bits ^= bits >> np.uint64(32)  # whole numbers differ only in their top bits
    bits *= bits + _GOLDEN_RATIO
    if n_subsets == 1 and not is_sparse:
        return np.einsum("rc,c->r", bits, factors)[:, None]
    indices = np.zeros(len(keys), np.intp) + subsets, np.arange(len(keys) + 1)
    by_subset = sparse.csr_array((factors, *indices), (len(keys), n_subsets))
    if not is_sparse:
        return bits @ by_subset
    return (type(matrix)((bits, matrix.indices, matrix.indptr), matrix.shape) @ by_subset).toarray()
