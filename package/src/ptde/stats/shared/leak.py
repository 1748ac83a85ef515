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
_HINT = 0.4  # of `_chance`; programs from a sample of cells that stay under it are not refined
_ROUNDS = 2  # of Gauss-Newton, as the shifts are exponential in the courses
_LARGEST_SHIFT = 1.0  # of a log mean. A rare gene's loadings are noisy, and could ask for more


def may_leak(fit: FlatFit, loadings: Floats, n_cells: int) -> bool:
    """Whether rough loadings show enough to be worth refining."""
    if loadings.size == 0:
        return False
    courses = robust_fit(fit.scores(), _directions(fit, loadings))[0][: loadings.shape[1]]
    return bool(np.linalg.norm(courses, 2) ** 2 > _HINT * _chance(fit, loadings, n_cells))


def _directions(fit: FlatFit, loadings: Floats) -> Floats:
    """Genes x directions: a gene's score for a unit of each program, and then of composition."""
    ones = np.ones((int(fit.has_composition), len(loadings)))
    return (np.vstack([loadings.T, ones]) * np.sqrt(fit.table.information)).T


def _chance(fit: FlatFit, loadings: Floats, n_cells: int) -> float:
    """The largest variance that a course of programs unrelated to time would seem to have."""
    return float((np.sqrt(loadings.shape[1]) + np.sqrt(fit.basis.shape[1])) ** 2 / n_cells)


def update_leak(fit: FlatFit, loadings: Floats, n_cells: int) -> float:
    """Set `fit.shifts`. Return the largest share of a program's variance that they take out."""
    fit.shifts, n_programs = None, loadings.shape[1]
    if n_programs == 0:
        return 0.0
    directions, chance = _directions(fit, loadings), _chance(fit, loadings, n_cells)
    scores = fit.scores()
    slopes = robust_fit(scores, directions)[0]
    per_variance = _leak_per_variance(fit, scores, scores - (slopes.T @ directions.T).T, n_cells)
    gram, courses = (directions.T @ directions)[:n_programs, :n_programs], slopes[:n_programs]
    for done in range(1, _ROUNDS + 1):
        mixtures, sizes, shapes = np.linalg.svd(courses, full_matrices=False)
        shares = sizes**2 / (1.0 + sizes**2)
        variances = np.einsum("aj,ab,bj->j", mixtures, gram, mixtures)
        limits = np.clip(per_variance * variances, *_LEAK_LIMITS)
        taken = np.clip(1.0 + (limits - shares) / _TAPER, 0.0, 1.0)
        taken *= sizes**2 > chance
        if not taken.any():
            fit.shifts = None
            return 0.0
        courses, leak = (mixtures * (taken * sizes)) @ shapes, float((taken * shares).max())
        logs = (fit.basis @ courses.T).astype(np.float32) @ loadings.T.astype(np.float32)
        fit.shifts = np.exp(logs.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT, out=logs), out=logs)
        if done < _ROUNDS:
            courses += robust_fit(fit.scores(), directions)[0][:n_programs]
    return leak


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
