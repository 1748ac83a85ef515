"""How much each of the trend test's parts counts, learnt from how all genes change."""

import numpy as np

from ptde._compiled.jit import Floats, Longs

_BORDERLINE = 16.0  # the noncentrality of a gene that is just found; only those gain from weights
_BEYOND_DOUBT = 80.0  # a sum of squared scores that any part finds; such genes are left out
_PRIOR_GENES = 8.0  # added to each part, so that none vanishes and no gene sets its own weights
_STEPS = 12


def learn_weights(scores: Floats, nested: Longs) -> Floats:
    """For the nested tests and then the bumps, from every gene's standardised scores.

    In a normal mixture, a gene is flat or changes in its first k terms, for some k in `nested`.
    EM estimates the number of genes of each kind.
    """
    sums = (np.arange(scores.shape[1]) < nested[:, None]) @ (scores**2).T
    sums, gain = sums.compress(sums[-1] < _BEYOND_DOUBT, axis=1), (_BORDERLINE / nested)[:, None]
    odds = np.exp(0.5 * (sums * (gain / (1.0 + gain)) - nested[:, None] * np.log1p(gain)))
    shares = np.full(len(nested), 0.1 / len(nested))
    for _ in range(_STEPS):
        genes = shares * (odds @ (1.0 / (shares @ odds + (1.0 - shares.sum()))))
        shares = (genes + 1.0) / (sums.shape[1] + 2.0 * len(nested))
    weights = genes + _PRIOR_GENES
    return np.append(weights, weights[-1])  # the bumps weigh as much as the test of all terms
