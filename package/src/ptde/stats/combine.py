"""Join dependent p-values. The result is close to valid in the tail, and not uniform elsewhere."""

from collections.abc import Sequence

import numpy as np

from ptde._compiled.jit import Floats

# A p-value of 1, as a discrete or conservative test gives, would cancel any evidence of the others.
_LARGEST = 0.99
_FAR = -30.0  # below this logarithm, tan(x) is x


def cauchy(log_pvalues: Floats | Sequence[Floats], weights: Sequence[float] | Floats) -> Floats:
    """The Cauchy combination along the first axis, from and to natural logarithms.

    cot(pi p) = sum(w * cot(pi p_k)) / sum(w), over the components p_k that are not NaN. There is a
    weight w for each component, or one for each p-value.
    """
    logs = np.asarray(log_pvalues)
    is_known = ~np.isnan(logs)
    shares = (is_known.T * np.asarray(weights, float).T).T
    logs = np.where(is_known, np.minimum(logs, np.log(_LARGEST)), -1.0)
    # In the far tail the combination is a harmonic mean, so a common factor can be taken out.
    factor = np.minimum(logs.min(axis=0) - _FAR, 0.0)
    scores = 1.0 / np.tan(np.pi * np.exp(np.minimum(logs - factor, np.log(_LARGEST))))
    with np.errstate(invalid="ignore"):
        mean = (shares * scores).sum(axis=0) / shares.sum(axis=0)
    return np.log(np.arctan2(1.0, mean) / np.pi) + factor
