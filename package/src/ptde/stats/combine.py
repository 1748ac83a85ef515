"""Join dependent p-values: take their harmonic mean, and refer it to its own null law."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import special

from ptde._compiled.jit import Floats

_DRAWS = 2**14
_LEVELS = np.append(np.geomspace(0.005, 0.05, 8), np.linspace(0.06, 1.0, 48))  # of the table
_LAST = np.log(1e-4)  # from here on, a harmonic mean is taken as its own p-value

Numbers = Sequence[float] | Floats


class Combination:
    """Call it on parts x genes log p-values, for one that is uniform under the null.

    `null` is parts x draws of the p-values, with their dependence. Each part has a weight, and a
    cap on its p-value. Above its cap a part adds no evidence, so its law need be right only below.
    A part that is NaN is left out of the mean, and one that is left alone stands as it is.
    """

    def __init__(self, null: Floats, weights: Numbers, caps: Numbers | float = 1.0) -> None:
        self._weights = np.reshape(weights, (-1, 1)) / np.sum(weights)
        self._caps = np.reshape(caps, (-1, 1))
        means = np.sort(1.0 / (self._weights / np.minimum(null, self._caps)).sum(axis=0))
        means = means[np.rint(_LEVELS * len(means)).astype(int) - 1]
        means[-1] = 1.0 / (self._weights / self._caps).sum()  # the most that it can be
        self._table = np.append(_LAST, np.log(means)), np.append(_LAST, np.log(_LEVELS))

    def __call__(self, log_pvalues: Floats | Sequence[Floats]) -> Floats:
        logs = np.minimum(log_pvalues, np.log(self._caps))
        weights, least = self._weights * ~np.isnan(logs), np.fmin.reduce(logs)
        with np.errstate(invalid="ignore"):  # relative to the least, so that nothing overflows
            inverse = (weights * np.exp(np.fmin(least - logs, 0.0))).sum(axis=0)
            means = least - np.log(inverse / weights.sum(axis=0))
        joined = np.where(means < _LAST, means, np.interp(means, *self._table))
        return np.where(np.count_nonzero(weights, axis=0) > 1, joined, np.fmin.reduce(log_pvalues))


def even_draws(n_rows: int) -> Floats:
    """Rows x draws of independent uniforms. They are a Sobol sequence with a fixed scrambling."""
    from scipy.stats import qmc  # slow to import

    return np.ascontiguousarray(qmc.Sobol(n_rows, rng=0).random(_DRAWS).T)


@cache
def nested_null(freedoms: tuple[int, ...], other_sizes: tuple[float, ...] = ()) -> Floats:
    """For chi-square tests, each of which adds terms to the last, and then any independent tests.

    One of those is given by its size over its nominal level.
    """
    draws, df = even_draws(len(freedoms) + len(other_sizes)), np.reshape(freedoms, (-1, 1))
    grid = np.linspace(-6.0, 6.0, 961)  # of normal scores; exact quantiles of all draws are slow
    quantiles = special.chdtri(np.diff(df, axis=0, prepend=0), special.ndtr(grid))
    steps = [np.interp(special.ndtri(u), grid, q) for u, q in zip(draws, quantiles, strict=False)]
    squares = np.cumsum(steps, axis=0)
    return np.vstack(
        [special.chdtrc(df, squares), draws[len(df) :] / np.reshape(other_sizes, (-1, 1))]
    )


@cache
def correlated_null(n_parts: int, correlation: float) -> Floats:
    """For tests whose normal scores all have that correlation."""
    matrix = correlation + (1.0 - correlation) * np.eye(n_parts)
    return special.ndtr(np.linalg.cholesky(matrix) @ special.ndtri(even_draws(n_parts)))
