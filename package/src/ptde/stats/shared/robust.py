"""Regression across genes that those which change cannot move."""

import numpy as np

from ptde._compiled.jit import Floats

_SOFT_STEPS, _HARD_STEPS = 6, 4
_OUTLYING = 7.0  # standard deviations of a flat gene's misfit, from which a gene has no say


def robust_fit(scores: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Regress genes x terms on genes x directions. Return the slopes and the genes' weights.

    Student's weights find where most genes lie; the bisquare then drops those that change.
    """
    n_terms, is_seen = max(scores.shape[1], 1), directions.any(axis=1)
    misfit, ridge = np.einsum("gk,gk->g", scores, scores), np.eye(directions.shape[1])
    limit = 0.0
    for step in range(_SOFT_STEPS + _HARD_STEPS):
        if step == _SOFT_STEPS:
            scale = max(np.median(misfit[is_seen]) / n_terms, 1.0)
            limit = scale * (n_terms + _OUTLYING * np.sqrt(2.0 * n_terms))
        if limit:
            weights = np.maximum(1.0 - misfit / limit, 0.0) ** 2
        else:
            weights = n_terms / (n_terms + misfit)
        weighted = directions.T * weights
        slopes = np.linalg.solve(weighted @ directions + ridge, weighted @ scores)
        left = scores - directions @ slopes
        misfit = np.einsum("gk,gk->g", left, left)
    return slopes, weights
