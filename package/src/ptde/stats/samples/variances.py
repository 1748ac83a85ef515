"""The variances of the samples' random effects, learnt across genes by empirical Bayes.

`sample_variances` finds those of a typical gene. Each gene's are multiples of them, one for level
and one for shape, and `multiples` gives their posterior.
"""

import numpy as np
from scipy.special import gammaln

from ptde._compiled.jit import Floats
from ptde.design.contrast import Contrast
from ptde.stats.samples.gls import fit, typical_variances

_LEAST_SHARE = 0.01  # of the typical variances
_ROUNDS = 3
_LARGEST_STEP = 6.0  # by which a round may multiply or divide a variance
_UNIT_PRIOR = 20.0  # degrees of freedom behind the belief that a sample varies as the others do

# The prior of the multiples is a mixture of inverse gamma laws, wide enough to overlap.
_MULTIPLES = 2.5 ** np.arange(-3.0, 9.0)
_COMPONENT_FREEDOM = 12.0
_PRIOR_GENES = 5.0  # pseudo-counts under a wide prior, so that no multiple is ever ruled out
_EM_STEPS, _FURTHER_STEPS = 25, 10  # stopping early keeps the mixture smooth
_GENES_PER_PRIOR = 500  # genes of like expression share a prior
_TINY = 1e-12


def sample_variances(among_cells: Floats, contrast: Contrast) -> Floats:
    """Units x terms: a variance for each term, times a factor for each sample."""
    n_units, n_terms = among_cells.shape[:2]
    by_term, by_unit = typical_variances(n_terms), np.ones(n_units)
    for _ in range(_ROUNDS):
        observed, expected, slopes = fit(among_cells, contrast, np.outer(by_unit, by_term))[-1]
        # No one gene may set the variances of all.
        weights = 1.0 / np.maximum(observed.sum((0, 1)) / (expected.sum((0, 1)) + _TINY), 1.0)
        excess, slope = (observed - expected) @ weights, slopes @ weights
        term_steps = excess.sum(axis=0) / (slope.sum(axis=0) + 1.0)
        unit_steps = (excess - slope * term_steps).sum(axis=1) / (slope.sum(axis=1) + _UNIT_PRIOR)
        by_term *= np.clip(1.0 + term_steps, 1 / _LARGEST_STEP, _LARGEST_STEP)
        by_term = np.maximum(by_term, _LEAST_SHARE * typical_variances(n_terms))
        unit_steps /= np.maximum(1.0 + slope @ term_steps / (slope.sum(axis=1) + _TINY), 1.0)
        by_unit *= np.clip(1.0 + unit_steps, 1 / _LARGEST_STEP, _LARGEST_STEP)
    return np.outer(by_unit, by_term)


def multiples(residuals: Floats, expression: Floats) -> tuple[Floats, Floats]:
    """The posterior means and standard deviations, as (level, shape) x genes.

    The two multiples have a joint prior. So a gene's shapes tell about its levels just as far as
    they do in the other genes, which matters where there are few samples.
    """
    observed, expected, slopes = residuals
    expected = np.maximum(expected, _TINY)
    share = np.clip(slopes / expected, 1e-3, 1.0)[..., None]
    freedom, ratio = expected[..., None] / share, (observed / expected)[..., None]
    # 2 x genes x components. Only the random effects' share of the variance is uncertain.
    centre = 1.0 + share * (_MULTIPLES - 1.0)
    prior_df = 4.0 + (_COMPONENT_FREEDOM - 4.0) * (centre / (share * _MULTIPLES)) ** 2
    prior_ss = centre * (prior_df - 2.0)
    total_ss = prior_ss + freedom * ratio
    log_likelihood = gammaln((prior_df + freedom) / 2) - gammaln(prior_df / 2)
    log_likelihood -= (
        prior_df * np.log1p(freedom * ratio / prior_ss) + freedom * np.log(total_ss)
    ) / 2
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=2, keepdims=True)) + _TINY**2

    posterior = np.empty_like(likelihood)
    wide = np.exp(-0.5 * (np.log(_MULTIPLES) / 2.5) ** 2)
    wide = np.outer(wide, wide) / wide.sum() ** 2
    order = np.argsort(expression, kind="stable")
    overall = _mixture(likelihood[:, order[:: -(-len(order) // 1000)]], wide, wide, _EM_STEPS)
    for genes in np.array_split(order, min(max(len(order) // _GENES_PER_PRIOR, 1), 6)):
        level, shape = likelihood[:, genes]
        prior = _mixture(
            likelihood[:, genes[:: -(-len(genes) // 1000)]], overall, wide, _FURTHER_STEPS
        )
        posterior[:, genes] = level * (shape @ prior.T), shape * (level @ prior)
    posterior /= posterior.sum(axis=2, keepdims=True)

    scale = total_ss / (prior_df + freedom - 2.0)
    means = _MULTIPLES + (scale - centre) / share
    variances = 2.0 * (scale / share) ** 2 / (prior_df + freedom - 4.0)
    mean = (posterior * means).sum(axis=2)
    variance = (posterior * (variances + (means - mean[..., None]) ** 2)).sum(axis=2)
    return np.maximum(mean, 0.0), np.sqrt(variance)


def _mixture(likelihood: Floats, start: Floats, wide: Floats, steps: int) -> Floats:
    level, shape = np.ascontiguousarray(likelihood.swapaxes(1, 2))
    prior = start
    for _ in range(steps):
        marginal = np.einsum("ig,ig->g", prior @ shape, level)
        prior = prior * ((level / marginal) @ shape.T) + _PRIOR_GENES * wide
        prior /= prior.sum()
    return prior
