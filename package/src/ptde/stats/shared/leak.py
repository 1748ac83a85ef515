"""Fit the leak: what an inferred pseudotime has absorbed of the programs.

log shift[gene, bin] = sum over programs of loading[gene, program] * course[program, bin], where a
course is the program's mean activity along time.
"""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.stats.across_genes import robust_fit
from ptde.stats.shared.flat import FlatFit

# A program is taken for leak if time explains no more of its variance than a limit, and is kept in
# full from `_TAPER` above it. Inference weighs a program by its variance over the trajectory's, so
# the limit is a multiple of that ratio, between two bounds.
_LEAK_LIMITS, _LEAK_PER_RATIO, _TAPER = (0.1, 0.5), 2.0, 0.1
# The limit rises above its lower bound only as the share of all change that lies outside the
# programs passes these. Where that share is small, the programs are themselves the trajectory.
_OUTSIDE_SHARES = (0.3, 0.5)
# It falls back as the share of variance that time explains in the median well-measured gene passes
# these. Where most genes change, as in real differentiation, so may programs.
_TYPICAL_CHANGES, _BEST_GENES = (0.002, 0.004), 1 / 3
_HINT = 0.4  # of the noise edge; programs from a sample of cells that stay under it are not refined
LARGEST_SHIFT = 1.0  # of a log mean. A rare gene's loadings are noisy, and could ask for more


def predicted_share(fit: FlatFit, loadings: Floats, n_cells: int) -> float:
    """The R^2 with which the counts predict the function of time that they predict best.

    It comes from the scores' Mahalanobis length, under the covariance that the programs give them.
    """
    scores, directions = fit.scores(), loadings * np.sqrt(fit.table.information)[:, None]
    along, ridge = directions.T @ scores, n_cells * np.eye(loadings.shape[1])
    lengths = scores.T @ scores - along.T @ np.linalg.solve(
        directions.T @ directions + ridge, along
    )
    chance = _noise_edge(int(np.count_nonzero(fit.table.information)), fit, n_cells)
    signal = max(np.linalg.eigvalsh(lengths)[-1] / n_cells - chance, 0.0)
    return float(signal / (1.0 + signal))


def may_leak(fit: FlatFit, loadings: Floats, n_cells: int) -> bool:
    """Whether rough loadings show enough to be worth refining."""
    if loadings.size == 0:
        return False
    courses = robust_fit(fit.scores(), _directions(fit, loadings))[0][: loadings.shape[1]]
    return bool(np.linalg.norm(courses, 2) ** 2 > _HINT * _noise_edge(len(courses), fit, n_cells))


def _directions(fit: FlatFit, loadings: Floats) -> Floats:
    """Genes x directions: a gene's score for a unit of each program, and then of composition."""
    ones = np.ones((int(fit.has_composition), len(loadings)))
    return (np.vstack([loadings.T, ones]) * np.sqrt(fit.table.information)).T


def _noise_edge(n_variables: int, fit: FlatFit, n_cells: int) -> float:
    """The most variance that time would seem to explain in variables that are unrelated to it."""
    return float((np.sqrt(n_variables) + np.sqrt(fit.basis.shape[1])) ** 2 / n_cells)


def update_leak(fit: FlatFit, loadings: Floats, n_cells: int, strength: float) -> float:
    """Set `fit.shifts`. Return the largest share of a program's variance that they take out.

    `strength`, from 0 to 1, scales the correction.
    """
    fit.shifts, n_programs = None, loadings.shape[1]
    if n_programs == 0:
        return 0.0
    directions, chance = _directions(fit, loadings), _noise_edge(n_programs, fit, n_cells)
    scores = fit.scores()
    slopes = robust_fit(scores, directions)[0]
    per_variance = _leak_per_variance(fit, scores, scores - (slopes.T @ directions.T).T, n_cells)
    gram, courses = (directions.T @ directions)[:n_programs, :n_programs], slopes[:n_programs]
    mixtures, sizes, shapes = np.linalg.svd(courses, full_matrices=False)
    shares = sizes**2 / (1.0 + sizes**2)
    variances = np.einsum("aj,ab,bj->j", mixtures, gram, mixtures)
    limits = np.clip(per_variance * variances, *_LEAK_LIMITS)
    taken = np.clip(1.0 + (limits - shares) / _TAPER, 0.0, 1.0)
    taken *= strength * (sizes**2 > chance)
    if taken.any():
        courses = (mixtures * (taken * sizes)) @ shapes
        logs = (fit.basis @ courses.T).astype(np.float32) @ loadings.T.astype(np.float32)
        fit.shifts = np.exp(logs.clip(-LARGEST_SHIFT, LARGEST_SHIFT, out=logs), out=logs)
    return float((taken * shares).max())


def _leak_per_variance(fit: FlatFit, scores: Floats, left: Floats, n_cells: int) -> float:
    """The limit for a program of unit variance. `left` is `scores` net of all programs."""
    information, n_terms = fit.table.information, scores.shape[1]
    df = np.count_nonzero(information) * n_terms
    change, outside = (max(np.einsum("gk,gk->", each, each) - df, 1.0) for each in (scores, left))
    is_best = information >= np.quantile(information[information > 0], 1.0 - _BEST_GENES)
    typical = (np.median(np.einsum("gk,gk->g", left, left)[is_best]) - n_terms) / n_cells
    allowed = np.interp(outside / change, _OUTSIDE_SHARES, (0.0, 1.0))
    allowed *= np.interp(typical, _TYPICAL_CHANGES, (1.0, 0.0))
    return float(allowed * _LEAK_PER_RATIO / outside)
