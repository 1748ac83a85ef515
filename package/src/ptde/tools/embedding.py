"""The usual low-dimensional view of counts."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

N_COMPONENTS = 5


def embed(counts: Any, *, seed: int) -> np.ndarray:
    """Leading principal components of log counts, each cell scaled to the median total."""
    values = sparse.csr_matrix(counts, dtype=np.float32, copy=True)
    median_total = np.median(np.asarray(values.sum(axis=1)))
    values = normalize(values, norm="l1", copy=False)
    values.data *= median_total
    np.log1p(values.data, out=values.data)
    n_components = min(N_COMPONENTS, min(values.shape) - 1)
    pca = PCA(n_components, svd_solver="arpack", tol=1e-3, copy=False, random_state=seed % 2**32)
    return pca.fit_transform(values).astype(float)
