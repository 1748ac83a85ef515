"""Allow for overfit: a gene's own noise took part in the inference of time, and so follows it.

That raises a flat gene's variance along some directions of the scores. Random matrix theory says
how far it can rise, and the median gene shows whether it has.
"""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.stats.shared.flat import FlatFit
from ptde.stats.shared.leak import LARGEST_SHIFT
from ptde.stats.shared.table import Singles

_GROUPS = 3  # of genes by their information, as inference leans on the well-measured ones
_MEDIAN_SQUARE = 0.454936  # of a standard normal
# The bound is approached as the median square, over a flat gene's, rises by one from these. True
# changes raise it most along the leading direction: to about 1.7 if a fifth of the genes have them.
_LEADING_MEDIAN, _OTHER_MEDIAN = 1.7, 1.2


class Overfit(NamedTuple):
    shifts: Singles | None  # bins x genes: the part of each gene's own course that is discounted
    tau_star_inflation: Floats  # for each gene, the factor by which t* is too large


def fit_overfit(fit: FlatFit, n_cells: int, leak: float, strength: float) -> Overfit:
    """`leak` has been corrected already. `strength`, from 0 to 1, scales the allowance."""
    scores, information = fit.scores(), fit.table.information
    detected = np.flatnonzero(information)
    eigenvalues, directions = np.linalg.eigh(scores.T @ scores / n_cells)
    bounds = variance_bounds(eigenvalues, len(detected) / n_cells)
    along, inflation = scores @ directions, np.ones(len(scores))
    # t* weighs the square of the score of term k by 1 / k^2.
    weighted = directions / np.arange(1, len(directions) + 1)[:, None]
    onsets = np.append(np.full(len(bounds) - 1, _OTHER_MEDIAN), _LEADING_MEDIAN)
    discounted = np.zeros_like(along)
    ranked = detected[information[detected].argsort(kind="stable")]
    for genes in np.array_split(ranked, min(_GROUPS, len(ranked))):
        medians = np.median(along[genes] ** 2, axis=0) * (1.0 - leak) / _MEDIAN_SQUARE
        variances = bounds ** np.clip(medians - onsets, 0.0, 1.0)
        variances = variances.clip(1.0, np.maximum(medians, 1.0) ** 2) ** strength
        if variances.max() > 1.0:
            discounted[genes] = along[genes] * (1.0 - variances**-0.5)
            discounted[genes] /= np.sqrt(information[genes])[:, None]
            inflation[genes] = np.linalg.eigvalsh((weighted * variances) @ weighted.T)[-1]
    if not discounted.any():
        return Overfit(None, inflation)
    shifts = (fit.basis @ directions).astype(np.float32) @ discounted.T.astype(np.float32)
    shifts += 1.0
    return Overfit(shifts.clip(*np.exp([-LARGEST_SHIFT, LARGEST_SHIFT]), out=shifts), inflation)


def variance_bounds(eigenvalues: Floats, genes_per_cell: float) -> Floats:
    """The variance of a flat gene's score along a principal component of the genes themselves.

    A spike s shows as the eigenvalue (1 + s)(1 + g / s), with g genes per cell, and gives the
    variance (1 + 1 / s)^2. No spike under the root of g stands out from noise.
    """
    sums = np.maximum(eigenvalues - 1.0 - genes_per_cell, 2.0 * np.sqrt(genes_per_cell))
    spikes = 0.5 * (sums + np.sqrt(np.maximum(sums**2 - 4.0 * genes_per_cell, 0.0)))
    return (1.0 + 1.0 / spikes) ** 2
