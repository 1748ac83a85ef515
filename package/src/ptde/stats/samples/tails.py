"""P-values for sets of tested columns, whose variance is itself uncertain."""

import numpy as np
from scipy.special import betainc, betaln

from ptde._compiled.jit import Floats

_MOST_FREEDOM = 1e6


def log_pvalue(z: Floats, scales: Floats, deviations: Floats, counted: Floats) -> Floats:
    """Of the sum of squares along the first axis, over the columns that are `counted`.

    Each z has variance `scales`, give or take `deviations`. An inverse gamma law with those
    moments makes the statistic an F. The result is NaN where no column counts.
    """
    n_columns = counted.sum(axis=0)
    n_columns = np.where(n_columns > 0, n_columns, np.nan)
    variation = (deviations / scales * counted).sum(axis=0) / n_columns
    freedom = 4.0 + 2.0 / (variation**2 + 2.0 / _MOST_FREEDOM)
    rest = 1.0 / (1.0 + (z**2 / scales).sum(axis=0) / (freedom - 2.0))
    a, b = freedom / 2, n_columns / 2
    pvalues = betainc(a, b, rest)
    logs = np.log(np.maximum(pvalues, 1e-300))
    far = pvalues < 1e-300  # there the first term of the series is enough
    a, b, rest = a[far], b[far], rest[far]
    logs[far] = a * np.log(rest) + (b - 1.0) * np.log1p(-rest) - np.log(a) - betaln(a, b)
    return logs
