"""Generalised least squares on the units' curves, for many genes at once.

A unit's curve has a level (term 0) and a shape (the other terms). Its full information matrix is
kept, because a unit may cover only part of the trajectory.
"""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.contrast import Contrast
from ptde.stats.samples.table import Departures

_SINGULAR = 1e-9  # a column left with this share of its information is taken for redundant
_TINY = 1e-300


class Fit(NamedTuple):
    """Tested columns are in order of term, each net of those before it. Genes come last."""

    z: Floats  # columns; standard normal if units vary as assumed
    root: Floats  # columns x columns; upper triangular, and z = root @ coefficients
    shares: Floats  # 2 x columns: of z's variance, from the units' levels and from their shapes
    # Residual sums of squares of the units' levels, and of their shapes given those.
    observed: Floats  # units x terms
    expected: Floats  # units x terms
    slopes: Floats  # units x terms: the part of `expected` that grows with the units' variance


def information(departures: Departures, basis: Floats) -> Floats:
    """Units x terms x (terms + 1): the information matrix, with the score as its last column."""
    n_bins, n_terms = basis.shape
    products = (basis[:, :, None] * basis[:, None, :]).reshape(n_bins, -1)
    precisions = departures.precisions
    matrix = (products.T @ precisions).reshape(len(precisions), n_terms, n_terms, -1)
    score = basis.T @ (precisions * departures.log_ratios)
    return np.concatenate([matrix, score[:, :, None]], axis=2)


def fit(among_cells: Floats, contrast: Contrast, variances: Floats) -> Fit:
    """`variances` are those of the units' own random curves: units x terms."""
    n_units, n_terms = among_cells.shape[:2]
    weights = among_cells.copy()
    for term in range(n_terms if contrast.has_replicates else 0):
        pivot = weights[:, term, term] + 1.0 / variances[:, term, None]
        weights -= (weights[:, :, term] / pivot[:, None])[:, :, None] * weights[
            :, None, term
        ].copy()

    values, terms, n_blocked, n_tested = _columns(contrast, n_terms)
    # Units x terms x columns: the weights times the design, and last the residual scores.
    columns = weights[:, :, [*terms, n_terms]] * np.c_[values, np.ones(n_units)][:, None, :, None]
    membership = np.equal.outer(np.arange(contrast.blocks.max() + 1), contrast.blocks) * 1.0
    rows = np.zeros((n_tested, n_tested + 1, weights.shape[-1]))
    for column, term in enumerate(terms):
        # Gram-Schmidt, in which a blocked column stands for one column in each block.
        over, back = membership, contrast.blocks
        if column >= n_blocked:
            over, back = values[None, :, column], np.zeros(1, int)
        row = np.tensordot(over, columns[:, term, column:], 1)
        is_informed = row[:, 0] > _SINGULAR * (over**2 @ weights[:, term, term])
        row *= (is_informed / np.sqrt(np.maximum(row[:, 0], _TINY)))[:, None]
        columns[:, :, column] *= (is_informed / np.maximum(row[:, 0], _TINY))[back, None]
        columns[:, :, column + 1 :] -= columns[:, :, column, None] * row[back, None, 1:]
        if (place := column - len(terms) + n_tested) >= 0:
            rows[place, place:] = row[0]
    return Fit(rows[:, -1], rows[:, :-1], *_variance_parts(weights, columns, variances, n_tested))


def _columns(contrast: Contrast, n_terms: int) -> tuple[Floats, list[int], int, int]:
    """Each column's value in each unit and its term, and the numbers blocked and tested."""
    ones = np.ones(len(contrast.blocks))
    adjusted = range(1 if contrast.tested is None else n_terms)
    columns = [(x, term) for x in (ones, *contrast.covariates.T) for term in adjusted]
    n_adjusted = len(columns)
    if contrast.tested is None:
        columns += [(ones, term) for term in range(1, n_terms)]
    else:
        columns += [(x, term) for term in range(n_terms) for x in contrast.tested.T]
    values, terms = zip(*columns, strict=True)
    return np.column_stack(values), list(terms), len(adjusted), len(columns) - n_adjusted


def _variance_parts(
    weights: Floats, columns: Floats, variances: Floats, n_tested: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """A unit's level is taken over the stretch that it covers, so one time point has no shape."""
    level_weight = np.maximum(weights[:, 0, 0], _TINY)
    leaning = weights[:, :, 0] / level_weight[:, None]
    level_variance = np.einsum("uk,ukg,ukg->ug", variances, leaning, leaning)
    tested = columns[:, :, -1 - n_tested : -1] ** 2
    total = np.einsum("uk,ukcg->cg", variances, tested)
    of_level = np.minimum(np.einsum("ug,ucg->cg", level_variance, tested[:, 0]), total)

    columns[:, 1:] -= leaning[:, 1:, None] * columns[:, :1]
    design, residuals = columns[:, :, :-1], columns[:, :, -1]
    own = weights[:, :, :-1] - leaning[:, :, None] * weights[:, None, 0, :-1]
    own[:, 0, 0] = level_weight
    left = own - np.einsum("ukcg,ulcg->uklg", design, design)  # the residuals' covariance
    scales = np.repeat(variances[:, :, None], weights.shape[-1], axis=2)
    scales[:, 0] = level_variance
    expected = scales * np.maximum(np.einsum("ukkg->ukg", left), 0.0)
    slopes = expected**2
    slopes[:, 1:] = scales[:, 1:] * np.einsum(
        "ul,uklg->ukg", variances[:, 1:], left[:, 1:, 1:] ** 2
    )
    # Residuals of different units are correlated, by as much as the fit has taken out of them.
    kept = np.maximum(expected[:, 0] / np.maximum(level_variance * level_weight, _TINY), 0).mean(0)
    slopes[:, 0] /= np.maximum(kept, _SINGULAR)
    before = np.einsum("uk,ukkg->g", variances[:, 1:], own[:, 1:, 1:])
    slopes[:, 1:] /= np.maximum(
        expected[:, 1:].sum(axis=(0, 1)) / np.maximum(before, _TINY), _SINGULAR
    )
    return np.stack([of_level, total - of_level]), scales * residuals**2, expected, slopes
