"""Undo what changing genes do to depth, so that "no difference" means "as most genes"."""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.stats.samples.table import Table, departures

_GENE_VARIANCE = 0.2**2  # added to each gene's log ratio, so that no abundant gene dominates
_HUBER = 1.0  # standard deviations, beyond which a gene's pull on a depth stops growing
_BISQUARE = 3.0  # times the median, the mean square at which a gene stops counting as unchanged
_ROUNDS = 12


def depth_factors(table: Table, has_trend: bool) -> Floats:
    """Units x bins x 1: the departure that the genes have in common."""
    log_ratios, precisions, _ = departures(table, has_trend)
    weights = 1.0 / (1.0 / precisions + _GENE_VARIANCE)
    # The skew of small counts is not an outlier, so those are never clipped.
    limits = _HUBER * np.sqrt(1.0 / weights) + 3.0 / precisions
    total = weights.sum(axis=2, keepdims=True) + 1.0
    shift = np.zeros_like(total)
    for _ in range(3):
        pulls = np.minimum(np.maximum(log_ratios - shift, -limits), limits)
        shift += (weights * pulls).sum(axis=2, keepdims=True) / total
    return np.exp(shift)


def common_coefficients(z: Floats, root: Floats, scales: Floats) -> Floats:
    """The tested coefficients that most genes share, by a bisquare regression across genes.

    A difference is far clearer in the contrast than in any one bin, so genes that changed in one
    direction, which `depth_factors` can only weigh down, are left out here.
    """
    deviations = np.sqrt(scales)
    z, root = z / deviations, root / deviations[:, None]
    normal = np.einsum("cig,cjg->ijg", root, root)
    score = np.einsum("cig,cg->ig", root, z)
    precision = np.einsum("iig->g", normal) / len(z)
    modesty = 1.0 / (1.0 + precision / np.quantile(precision, 0.75))
    common = np.zeros(len(z))
    for _ in range(_ROUNDS):
        misfit = ((z - np.einsum("cig,i->cg", root, common)) ** 2).mean(axis=0)
        limit = _BISQUARE * max(float(np.median(misfit)), 1.0)
        weights = modesty * np.maximum(1.0 - misfit / limit, 0.0) ** 2
        common = np.linalg.lstsq(normal @ weights, score @ weights)[0]
    return common
