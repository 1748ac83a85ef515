"""Fit how the roots of amplified values follow a drift in the number of molecules captured.

With twice the molecules, a rare gene is detected twice as often, so its mean root doubles. That of
an abundant gene rises by a fifth. No one size factor serves both, and what is left is a shift:

    log shift[gene, bin] = elasticity[gene] * course[bin]
"""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.matrix.sums import Sums
from ptde.stats.across_genes import robust_fit
from ptde.stats.shared.flat import FlatFit

_ROUNDS = 2  # of Gauss-Newton, as the shifts are exponential in the course
# The error of a half-detected gene's fitted elasticity, over the spread of all genes' elasticities.
_ELASTICITY_ERROR = 0.35
_LARGEST_SHIFT = 2.0  # of a log mean


def fit_capture(fit: FlatFit, sums: Sums) -> None:
    """Set `fit.capture`, from the genes that go the way of others like them."""
    table, n_cells, together = fit.table, sums.n_cells, np.zeros(sums.n_cells, np.int32)
    _, (squares,), n_detected = sums.moments(together, units=together)
    assert n_detected is not None
    detected = n_detected.clip(0.5, n_cells - 0.01) / n_cells
    features = _features(detected, n_detected * squares / np.maximum(table.totals, 1.0) ** 2 - 1)
    precision = np.sqrt(table.information)[:, None]
    ones = np.ones((len(detected), int(fit.has_composition)))
    directions = np.hstack([features, ones]) * precision
    if fit.has_composition:  # which takes the part that all genes share
        features = features - np.average(features, axis=0, weights=table.information)

    slopes = np.zeros((features.shape[1], fit.basis.shape[1]))
    for _ in range(_ROUNDS):
        slopes += robust_fit(fit.scores(), directions)[0][: len(slopes)]
        fitted = features @ slopes
        course = np.linalg.svd(fitted * precision, full_matrices=False)[2][0]
        elasticities = fitted @ course
        _set_shifts(fit, elasticities, course)

    # A gene's own elasticity is a random effect about the fitted one. In many cells its variance
    # outgrows that of the gene's score along the course, so the score is shrunk to a variance of 1.
    spread = np.cov(elasticities, aweights=table.information, ddof=0)
    variances = _ELASTICITY_ERROR**2 * spread * 4 * detected * (1 - detected) * table.information
    own = fit.scores() @ course / np.maximum(precision[:, 0], 1e-9)
    _set_shifts(fit, elasticities + own * (1 - 1 / np.sqrt(1 + variances)), course)


def _features(detected: Floats, squared_variation: Floats) -> Floats:
    """Genes x what predicts their elasticity. All are zero for a gene that every cell holds.

    The elasticity of detection is the share of detecting cells that hold one molecule. For Poisson
    counts that follows from the share of zeros. It is lower where the non-zeros vary more,
    which their `squared_variation`, the variance over the squared mean, measures.
    """
    missed = 1 - detected
    single = -missed * np.log(missed) / detected
    variation = np.log(np.maximum(squared_variation, 1e-3))
    lowered = single * detected * (variation - np.median(variation)).clip(-1, 1)
    return np.column_stack([single, missed, lowered, lowered * detected])


def _set_shifts(fit: FlatFit, elasticities: Floats, course: Floats) -> None:
    logs = np.outer(fit.basis @ course, elasticities).astype(np.float32)
    fit.capture = np.exp(logs.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT))
    fit.update_composition()
