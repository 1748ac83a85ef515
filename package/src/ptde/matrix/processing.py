"""Signs, in a subsample of cells x genes, of processing after which no count model holds.

The subsample's genes are in rising order of detection.
"""

import numpy as np
from scipy import special

from ptde._compiled.jit import Floats
from ptde.matrix.lattice import misfit, spread

_FEWEST_CELLS, _FEWEST_GENES = 40, 40  # for any of these signs to stand out from chance
_EVEN = 0.3  # spread of common genes over that of depth: 0.5 to 2 if raw, 0.1 to 0.5 if corrected
_PAIR_GENES = 512
_CLOSE_PAIRS = 8  # a subsample of smoothed cells holds dozens; a few alone may be outliers
_POOLED_PAIRS = 3  # pairs closer than counting noise; few suffice, as biology cannot make them
_CLOSE = 0.55  # of counting noise; in real counts the closest pairs have 0.7 or more
_CHANCE = 1e-7  # the p-value below which two cells count as closer than counting noise
_PROGRAMS = 20  # principal components, which are removed because cells of one type share them


def _is_small(values: Floats) -> bool:
    return len(values) < _FEWEST_CELLS or values.shape[1] < _FEWEST_GENES


def is_binary(counts: Floats) -> bool:
    """A gene that half of the cells hold would have counts of two in many."""
    return not _is_small(counts) and counts.max() == 1 and counts[:, -1].mean() > 0.5


def are_fixed(totals: Floats) -> bool:
    """Whether cells' totals are closer to each other than counting noise would leave them."""
    middle = np.median(totals)
    is_enough = len(totals) >= _FEWEST_CELLS and middle >= 50  # small totals tie by chance
    return bool(is_enough and spread(totals) < 0.3 / np.sqrt(middle))


def has_unit_variance(values: Floats) -> bool:
    deviations = values[:, (values > 0).mean(axis=0) > 0.1].std(axis=0)
    is_enough = not _is_small(values) and len(deviations) >= _FEWEST_GENES
    return is_enough and np.median(np.abs(np.log(deviations))) < 0.12


def are_roots(values: Floats) -> bool:
    return misfit(values**2) < np.inf


def has_no_zeros(values: Floats) -> bool:
    return bool(np.count_nonzero(values) > 0.9 * values.size)


def _common_level(counts: Floats) -> Floats:
    """Each cell's level in the tenth of genes that are detected most, around 1."""
    common = counts[:, -max(counts.shape[1] // 10, 20) :]
    return (common / np.maximum(common.mean(axis=0), 1e-9)).mean(axis=1)


def is_levelled(counts: Floats) -> bool:
    """Whether cells differ in depth, going by the rare genes detected, but common genes do not.

    Rounding leaves the zeros of a shallow cell as they are, so no correction can even them out.
    """
    if _is_small(counts):
        return False
    is_seen = counts[:, : counts.shape[1] // 2] > 0
    first, second = (half.sum(axis=1) / half.sum() * len(half) - 1 for half in _halves(is_seen))
    variance = first @ second / len(counts)  # of depth, as the halves' noise is independent
    is_certain = variance > 5 * first.std() * second.std() / np.sqrt(len(counts))
    if not (is_certain and variance > 0.2**2):
        return False
    level, depth = _common_level(counts), (first + second) / 2
    slope = (level - 1) @ depth / (len(counts) * variance)
    if slope > 0.4:
        return False
    # Among variable genes, cell types can mimic a mild case. But in raw counts, the cells that
    # detect more genes also have larger counts in them.
    detected = (counts > 0).mean(axis=0)
    middling = counts[:, (detected > 0.1) & (detected < 0.7)]
    sizes = middling.sum(axis=1) / np.maximum((middling > 0).sum(axis=1), 1)
    limit = _EVEN if np.corrcoef(sizes, depth)[0, 1] > 0.25 else 2 * _EVEN
    return bool(spread(level) < limit * np.sqrt(variance))


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values[:, ::2], values[:, 1::2]


def ignores_depth(counts: Floats, raw_totals: Floats) -> bool:
    """Whether common genes grow less than half as fast as the cell's raw total."""
    depth = raw_totals / raw_totals.mean() - 1
    return not _is_small(counts) and (_common_level(counts) - 1) @ depth < 0.5 * depth @ depth


def is_pooled(counts: Floats) -> bool:
    """Whether some cells differ by less than counting noise, as no cells of one type can."""
    if _is_small(counts):
        return False
    # Counting noise dominates in genes of about one count a cell.
    first = int((counts[:_FEWEST_CELLS].mean(axis=0) < 1).sum()) - _PAIR_GENES // 2
    first = max(min(first, counts.shape[1] - _PAIR_GENES), 0)
    shares = counts[:, first : first + _PAIR_GENES].astype(np.float32)
    freedom = (shares > 0).sum(axis=1)
    shares, freedom = shares[freedom >= _FEWEST_GENES], freedom[freedom >= _FEWEST_GENES]
    if _is_small(shares):
        return False
    weights = 1 / np.maximum(shares.mean(axis=0), np.float32(1e-9))
    noise = 1 / (shares @ weights)
    shares *= noise[:, None]
    shares *= np.sqrt(weights)
    products = shares @ shares.T
    lengths = np.diag(products)
    # For Poisson counts, a squared distance over the pair's noise is a chi-square over its degrees
    # of freedom, so 1 on average.
    typical = np.mean((lengths[0] + lengths - 2 * products[0]) / (noise[0] + noise))
    by_chance = special.chdtri(freedom, 1 - _CHANCE) / freedom
    slack = (lengths - np.minimum(by_chance, _CLOSE * min(typical, 1)) * noise).astype(np.float32)
    is_close = products > (slack / 2)[:, None] + slack / 2
    np.fill_diagonal(is_close, False)
    return bool(np.count_nonzero(is_close) >= 2 * _POOLED_PAIRS)


def shares_noise(values: Floats) -> bool:
    """Whether some cells are alike in what the leading programs leave, on any scale."""
    from scipy.stats import rankdata  # slow to import, and not needed for counts

    values = values[:, (values > 0).mean(axis=0) > 0.05]
    if _is_small(values):
        return False
    ranks = rankdata(values, axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9)
    n_programs = min(_PROGRAMS, min(values.shape) // 8)
    rest = ranks
    for _ in range(3):  # subspace iteration, from the first cells
        programs = np.linalg.qr(ranks.T @ (ranks @ rest[:n_programs].T))[0]
        rest = programs.T
    rest = ranks - ranks @ programs @ programs.T
    rest /= np.linalg.norm(rest, axis=1, keepdims=True)
    correlations = (rest @ rest.T)[np.triu_indices(len(rest), 1)]
    closest = np.partition(correlations, -_CLOSE_PAIRS)[-_CLOSE_PAIRS]
    return bool(closest > 0.25 and np.arctanh(min(closest, 0.999)) > 6 / np.sqrt(values.shape[1]))
