"""Correct size factors for composition, so that "no change" means "as most genes".

Genes that change drag a cell's depth along, which moves all other genes alike. Each function here
estimates that common movement from plain arrays, and gives little weight to genes that depart.
"""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.timeline import whitened_within
from ptde.stats.across_genes import robust_fit, term_scores

# Where a gene expects fewer counts than this in a stretch of time, a count there looks like a
# change. Dropping such genes would bias that stretch's factor, so their residuals are damped.
_UNDAMPED_COUNTS = 4.0
_GENE_VARIANCE = 0.2**2  # added to each gene's log ratio, so that no abundant gene dominates
_HUBER = 1.0  # standard deviations, beyond which a gene's pull on a factor stops growing
_BISQUARE = 3.0  # times the median, the mean square at which a gene stops counting as unchanged
_ROUNDS, _SETTLED = 12, 1e-3
# A rival camp has this share of the genes, and this many for each one of the chosen camp.
_LEAST_CAMP, _CLOSE = 0.2, 2 / 3


def flat_gene_weights(
    by_bin: Floats, expected: np.ndarray, depth: Floats, information: Floats, basis: Floats
) -> Floats:
    """The weight of each gene's counts in `factors_by_bin`; zero if it leaves the common course.

    `by_bin` and `expected` are bins x genes counts, `depth` is strata x bins, `information` is the
    precision of each gene's log rate, and `basis` is bins x terms.
    """
    totals, leverages = by_bin.sum(axis=0), np.maximum((basis**2).sum(axis=1, keepdims=True), 1.0)
    damping = information.astype(np.float32) / (_UNDAMPED_COUNTS * leverages).astype(np.float32)
    residuals = by_bin.astype(np.float32) - expected
    residuals *= damping.clip(0.0, 1.0, out=damping)
    scores = term_scores(residuals, whitened_within(depth, basis), information, totals)
    weights = robust_fit(scores, np.sqrt(information)[:, None])[1]
    return weights * (information / np.maximum(totals, 1.0))


def factors_by_bin(by_bin: Floats, by_stratum: Floats, depth: Floats, factors: Floats) -> Floats:
    """Fit `counts[s, b] = rate[s] * depth[s, b] * factor[b]` to the two margins of the counts.

    This is iterative proportional fitting, from the `factors` given. The total depth is kept.
    """
    for _ in range(200):
        rates = by_stratum / (depth @ factors)
        previous, factors = factors, by_bin / (rates @ depth + 1e-300)
        factors *= depth.sum() / (depth @ factors).sum()
        if np.abs(factors / previous - 1.0).max() < 1e-5:
            break
    return factors


def factors_by_unit(log_ratios: Floats, precisions: Floats) -> Floats:
    """Units x bins x 1: Huber's mean over genes of units x bins x genes log ratios, as a ratio."""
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
    direction, which `factors_by_unit` can only weigh down, are left out here. The arrays are
    those of `Scores` and end in comparisons x genes; the result is comparisons x columns.
    """
    deviations = np.sqrt(scales)
    z, root = z / deviations, root / deviations[:, None]
    normal = np.ascontiguousarray(np.einsum("cisg,cjsg->sijg", root, root))
    score = np.ascontiguousarray(np.einsum("cisg,csg->sig", root, z))
    precision, squares = np.einsum("siig->sg", normal) / len(z), (z**2).sum(axis=0)
    most = np.quantile(precision, 0.75, axis=1, keepdims=True) + 1e-300
    caps = 1.0 / (1.0 + precision / most)  # on the most precise genes
    n_sets, n_columns, n_genes = score.shape
    normal, common = normal.reshape(n_sets, -1, n_genes), np.zeros((n_sets, 1, n_columns))
    for _ in range(_ROUNDS):
        products = (common.swapaxes(1, 2) * common).reshape(n_sets, 1, -1)
        misfit = (squares + (products @ normal - 2.0 * common @ score)[:, 0]) / n_columns
        limit = _BISQUARE * np.maximum(np.sort(misfit)[:, n_genes // 2, None], 1.0)
        weights = (caps * np.maximum(1.0 - misfit / limit, 0.0) ** 2)[..., None]
        information = (normal @ weights).reshape(n_sets, n_columns, n_columns)
        solved = np.linalg.solve(information + 1e-9 * np.eye(n_columns), score @ weights)
        previous, common = common, solved.swapaxes(1, 2)
        if np.abs(common - previous).max() < _SETTLED:
            break
    return common[:, 0]


def rival_camps(values: Floats, errors: Floats) -> Floats:
    """The log ratio of a second camp of genes that could as well be the unchanged ones, or else 0.

    `values` are comparisons x genes: log ratios against the camp that was chosen.
    """
    n_sets, n_genes = values.shape
    centres = np.c_[np.zeros(n_sets), np.sort(values)[:, n_genes // 20 :: n_genes // 10 + 1]]
    is_near = np.abs(values - centres.T[..., None]) < 2.0 * errors
    gained, lost = (is_near & ~is_near[0]).mean(axis=2), (~is_near & is_near[0]).mean(axis=2)
    is_rival = (gained >= _LEAST_CAMP) & (gained >= _CLOSE * lost)
    return centres[np.arange(n_sets), (gained * is_rival).argmax(axis=0)]
