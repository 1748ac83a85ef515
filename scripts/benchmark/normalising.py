"""For adapters whose method takes log-normalised values."""

import numpy as np
from scipy import sparse


def log_normalised(counts: sparse.csr_matrix, size_factors: np.ndarray) -> sparse.csr_matrix:
    return (sparse.diags(1 / size_factors) @ counts).tocsr().log1p()
