"""Regression across genes, which finds what moves many of them alike."""

import numpy as np

from ptde._compiled.jit import Floats

_STUDENT_STEPS, _BISQUARE_STEPS = 6, 4
_OUTLYING = 7.0  # standard deviations of a flat gene's misfit, at which a gene's weight is zero


def term_scores(
    residuals: np.ndarray, basis: Floats, information: Floats, totals: Floats
) -> Floats:
    """Genes x terms, from bins x genes residuals. They are standard normal for a flat gene."""
    sums = basis.T.astype(np.float32) @ residuals
    return (sums * (np.sqrt(information) / np.maximum(totals, 1.0))).T


def robust_fit(scores: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Regress genes x terms on genes x directions. Return the slopes and the genes' weights.

    Student's weights find where most genes lie, and Tukey's bisquare then drops those that change.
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
        """Each gene's residual sum of squares."""
        rest = np.hstack([slopes @ slopes.T, -2.0 * slopes]) @ both
        return squares + np.einsum("ag,ag->g", directions, rest)

    left = squares
    for _ in range(_STUDENT_STEPS):
        left = misfit(fit(n_terms / (n_terms + left)))
    scale = max(np.median(left[directions.any(axis=0)]) / n_terms, 1.0)
    limit = scale * (n_terms + _OUTLYING * np.sqrt(2.0 * n_terms))
    for step in range(1, _BISQUARE_STEPS + 1):
        weights = np.maximum(1.0 - left / limit, 0.0) ** 2
        slopes = fit(weights)
        left = misfit(slopes) if step < _BISQUARE_STEPS else left
    return slopes, weights
