"""Regression across genes that those which change cannot move."""

import numpy as np

from ptde._compiled.jit import Floats

_SOFT_STEPS, _HARD_STEPS = 6, 4
_OUTLYING = 7.0  # standard deviations of a flat gene's misfit, from which a gene has no say


def robust_fit(scores: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Regress genes x terms on genes x directions. Return the slopes and the genes' weights.

    Student's weights find where most genes lie; the bisquare then drops those that change.
    """
    n_terms, n_directions = max(scores.shape[1], 1), directions.shape[1]
    # With genes along the rows, each step is a few long loops.
    both = np.ascontiguousarray(np.vstack([directions.T, scores.T]))
    directions, scores = both[:n_directions], both[n_directions:]
    squares, ridge = np.einsum("kg,kg->g", scores, scores), np.eye(n_directions)

    def fit(weights: Floats) -> np.ndarray:
        sums = (directions * weights) @ both.T
        return np.linalg.solve(sums[:, :n_directions] + ridge, sums[:, n_directions:])

    def misfit(slopes: Floats) -> Floats:
        """The square of what is left, expanded."""
        rest = np.hstack([slopes @ slopes.T, -2.0 * slopes]) @ both
        return squares + np.einsum("ag,ag->g", directions, rest)

    left = squares
    for _ in range(_SOFT_STEPS):
        left = misfit(fit(n_terms / (n_terms + left)))
    scale = max(np.median(left[directions.any(axis=0)]) / n_terms, 1.0)
    limit = scale * (n_terms + _OUTLYING * np.sqrt(2.0 * n_terms))
    for step in range(1, _HARD_STEPS + 1):
        weights = np.maximum(1.0 - left / limit, 0.0) ** 2
        slopes = fit(weights)
        left = misfit(slopes) if step < _HARD_STEPS else left
    return slopes, weights
