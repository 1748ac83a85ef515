"""For the functions that need a matrix of raw counts."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from ptde.errors import InputError

_BLOCK_VALUES = 1 << 20


def require_counts(matrix: sparse.csr_matrix | sparse.csc_matrix, purpose: str) -> None:
    """Refuse normalised, scaled or missing values."""
    for start in range(0, len(matrix.data), _BLOCK_VALUES):
        values = matrix.data[start : start + _BLOCK_VALUES]
        wrong = values[~np.isfinite(values) | (values < 0) | (values != np.rint(values))]
        if len(wrong):
            raise InputError(
                f"{purpose} needs raw counts, but the matrix holds {wrong[0]:g}; "
                "if the counts are in a layer, name it with `layer`"
            )


def where_counts_are(adata: AnnData | None) -> str:
    return "Pass raw counts; if they are in a layer, name it with `layer`."
