"""The distribution of n t* when a gene's values are permuted within strata of cells."""

import math
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, kernel, routine, wide
from ptde.stats.taustar.lumpiness import Lumps, lumps, normal_scores
from ptde.stats.taustar.spectrum import Margin, band_covariance, eigenvalues, margin, pair_mean
from ptde.stats.taustar.tail import log_tail

_FEWEST_BANDS, _MOST_BANDS = 16, 96  # the leading eigenvalue is then off by 0.3% and 0.01%
# With few cells, the permutation law is more skewed than the limit. The chi-squares' weights are
# multiplied by 1 + this / n, which matches permutations of 20 to 160 cells.
_FEW_CELLS_WIDENING = 0.4
# Ranks within strata are jittered, so a share of the variance between strata remains. That share is
# (overall + per_stratum * the sum of 1 / size over the strata) / n.
_JITTER_PER_STRATUM, _JITTER_OVERALL = 0.82, 2.0
_SMALL_WEIGHT = 0.008  # relative to the largest; smaller ones act as one normal term


class TimeLaw(NamedTuple):
    """Pseudotime's part of the null distribution, which all genes share."""

    eigenvalues: Floats  # rising
    components: tuple[float, float, float]
    lumps: Lumps
    separable: float
    is_tied: bool


@kernel
def time_law(lower: Floats) -> TimeLaw:
    time = margin(lower, wide(_MOST_BANDS))
    spectrum, _ = eigenvalues(time, band_covariance(time.band_sizes))
    is_tied = len(lower) <= lower[-1]
    return TimeLaw(spectrum, time.components, lumps(time.band_sizes), time.separable, is_tied)


@routine
def gene_margin(lower: Floats) -> Margin:
    """Bands cost their number cubed, so they grow as the cube root of the number of levels."""
    n_bands = wide(_FEWEST_BANDS)
    while n_bands < _MOST_BANDS and (n_bands + 1) * (n_bands + 1) * (n_bands + 1) < len(lower):
        n_bands += 1
    return margin(lower, n_bands)


@routine
def within_strata(gene: Margin, table: Floats, sizes: Floats) -> tuple[Floats, float, bool]:
    """From a gene's bands x strata table: the bands' covariance within strata, the mean of
    n t*, and whether any stratum holds more than one band."""
    n, n_bands, inverses = gene.n_cells, len(table), np.empty((2, len(sizes)))
    per_pair, per_cell, blur = inverses[0], inverses[1], _JITTER_OVERALL / n
    for s in range(len(sizes)):
        per_pair[s], per_cell[s] = 1.0 / (sizes[s] - 1.0), 1.0 / sizes[s]
        blur += _JITTER_PER_STRATUM / n * per_cell[s]
    covariance, same_stratum, varies = band_covariance(gene.band_sizes), 0.0, False
    for a in range(n_bands):
        for b in range(a + 1):
            own = 1.0 if a == b else 0.0
            within, paired = 0.0, 0.0
            for s in range(len(sizes)):
                within += table[a, s] * (own * sizes[s] - table[b, s]) * per_pair[s]
                paired += table[a, s] * (table[b, s] - own) * per_cell[s]
            varies |= a != b and within != 0.0
            covariance[a, b] = (1.0 - blur) * within / n + blur * covariance[a, b]
            covariance[b, a] = covariance[a, b]
            same_stratum += (2.0 - own) * paired * pair_mean(gene.parts, a, b)
    return covariance, -2.0 * same_stratum / (n - 3.0), varies


@routine
def log_pvalue(value: float, time: TimeLaw, gene: Margin, covariance: Floats) -> float:
    """log P(n t* - its mean >= value)."""
    spectrum, banded = eigenvalues(gene, covariance)
    n = gene.n_cells
    scale = 4.0 * (1.0 + _FEW_CELLS_WIDENING / n)
    weights = np.empty(len(time.eigenvalues) * len(spectrum))
    top = scale * time.eigenvalues[-1] * spectrum[-1]
    count, kept_variance, trace, squares = 0, 0.0, 0.0, 0.0
    for k in range(len(spectrum) - 1, -1, -1):
        squares += spectrum[k] ** 2
        for j in range(len(time.eigenvalues) - 1, -1, -1):
            weight = scale * time.eigenvalues[j] * spectrum[k]
            if weight < _SMALL_WEIGHT * top:
                break
            weights[count] = weight
            count, kept_variance, trace = count + 1, kept_variance + 2.0 * weight**2, trace + weight
    weights = weights[:count]
    x, y = time.components, gene.components
    variance = 32.0 * (x[0] * y[0] + x[1] * y[1] + x[2] * y[2]) * squares / banded
    rest = max(variance - kept_variance, 0.0)
    if not time.is_tied or value + trace <= 0:
        return log_tail(weights, rest, value)

    score = math.sqrt((value + trace) / top)
    above, below = normal_scores(score, time.lumps, lumps(gene.band_sizes), n)
    likelier = log_tail(weights, rest, top * min(above, below) ** 2 - trace)
    if above == below:
        return likelier
    rarer = -math.inf
    if max(above, below) < math.inf:
        rarer = log_tail(weights, rest, top * max(above, below) ** 2 - trace)
    return likelier + math.log(0.5 + 0.5 * math.exp(rarer - likelier))
