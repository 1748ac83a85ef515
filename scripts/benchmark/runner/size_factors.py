"""Size factors for the methods that take an offset.

Total counts will not do: genes that rise along pseudotime raise the total, and all others then seem
to fall. So totals are corrected by DESeq's median of ratios, taken between stretches of time.
"""

import numpy as np
from scipy import sparse

_STRETCHES = 10
_MOST_ABUNDANT = 0.02  # share of genes left out of totals, as one hormone can be half of a cell
_LEAST_POOLED = 10  # a gene's counts in an average stretch, for its ratio to be of use


def size_factors(counts: sparse.csr_matrix, time: np.ndarray) -> np.ndarray:
    """Positive, with a geometric mean of 1."""
    edges = np.quantile(time, np.linspace(0, 1, _STRETCHES + 1)[:-1])
    stretch = np.unique(np.searchsorted(edges, time, side="right"), return_inverse=True)[1]
    members = sparse.csr_matrix((np.ones(len(time), np.float32), (stretch, np.arange(len(time)))))
    pooled = (members @ counts).toarray().astype(float)
    typical = pooled.mean(axis=0)
    counted = typical <= np.quantile(typical, 1 - _MOST_ABUNDANT)
    log_size = np.log(np.maximum(counts @ counted.astype(np.float32), 1), dtype=float)
    if (used := typical >= _LEAST_POOLED).any():
        ratios = np.median((pooled[:, used] + 0.5) / typical[used], axis=1)
        correction = np.log(ratios / (members @ np.exp(log_size)))
        log_size += np.interp(time, (members @ time) / np.bincount(stretch), correction)
    return np.exp(log_size - log_size.mean())
