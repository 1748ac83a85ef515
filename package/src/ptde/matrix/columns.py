"""Copy most genes of a matrix. SciPy takes several times as long over a sparse one."""

from typing import Any

import numpy as np
from scipy import sparse

from ptde._compiled.jit import at, kernel


def copy_columns(matrix: Any, is_kept: np.ndarray) -> Any:
    """`matrix[:, is_kept]`, of an array or of a CSR matrix whose structure was checked."""
    if not sparse.issparse(matrix) or matrix.dtype.itemsize > 8:
        return matrix[:, is_kept]
    places = np.where(is_kept, np.cumsum(is_kept) - 1, -1).astype(matrix.indices.dtype)
    bits = np.dtype(f"u{matrix.dtype.itemsize}")  # so that only their size is compiled for
    given = (matrix.indptr, matrix.indices, matrix.data.view(bits))
    offsets, indices, values = copy = tuple(map(np.empty_like, given))
    _copy_kept(given, places, copy)
    arrays = values[: offsets[-1]].view(matrix.dtype), indices[: offsets[-1]], offsets
    return sparse.csr_matrix(arrays, shape=(matrix.shape[0], np.count_nonzero(is_kept)))


@kernel
def _copy_kept(given: tuple, places: np.ndarray, copy: tuple) -> None:
    """Between the arrays of two CSR matrices. `places` are the genes' new columns, or -1."""
    offsets, indices, values = given
    new_offsets, new_indices, new_values = copy
    new_offsets[0] = count = 0
    for row in range(len(offsets) - 1):
        for k in range(offsets[row], offsets[row + 1]):
            place = places[at(indices[at(k)])]
            new_indices[at(count)], new_values[at(count)] = place, values[at(k)]
            count += place >= 0  # without a branch, which would often be mispredicted
        new_offsets[row + 1] = count
