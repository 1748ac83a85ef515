"""A linear mixed model of the units' log ratios, by generalised least squares, for many genes.

A unit's curve has a level (term 0) and a shape (the other terms). Its full information matrix is
kept, because a unit may cover only part of the trajectory.
"""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde._compiled.packs import WIDTH
from ptde.design.contrast import Contrast
from ptde.stats.samples.algebra import SINGULAR, Model, fit_packs
from ptde.stats.samples.table import Departures

TERMS = 5  # a level and four cosines, which resolve a change in about a fifth of the cells
# Of a typical gene, in natural logarithms: among cells, and among the levels of samples.
_CELL_VARIANCE, _SAMPLE_VARIANCE = 2.0, 0.2**2
_HALF = 0.5  # a pseudocount that takes the bias out of a count's logarithm
_TINY = 1e-300


class Fit(NamedTuple):
    """Tested columns are in order of term, each net of those before it. Genes come last."""

    z: Floats  # columns; standard normal if units vary as assumed
    root: Floats  # columns x columns; upper triangular, and z = root @ coefficients
    shares: Floats  # 2 x columns: of z's variance, from the units' levels and from their shapes
    # 3 x units x terms. Residual sums of squares of the units' levels, and of their shapes given
    # those: as observed, as expected, and the part of that which grows with the random effects.
    residuals: Floats


def information(departures: Departures, basis: Floats) -> Floats:
    """Units x terms x (terms + 1): the information matrix, with the score as its last column."""
    n_bins, n_terms = basis.shape
    products = (basis[:, :, None] * basis[:, None, :]).reshape(n_bins, -1)
    precisions = departures.precisions
    matrix = (products.T @ precisions).reshape(len(precisions), n_terms, n_terms, -1)
    score = basis.T @ (precisions * departures.log_ratios)
    return np.concatenate([matrix, score[:, :, None]], axis=2)


def fit(among_cells: Floats, contrast: Contrast, variances: Floats) -> Fit:
    """`variances` are those of the units' random effects: units x terms."""
    n_units, n_terms, _, n_genes = among_cells.shape
    if padding := -n_genes % WIDTH:
        among_cells = np.concatenate([among_cells, among_cells[..., [0] * padding]], axis=3)
    model, size = _model(contrast, variances), n_genes + padding
    n_columns, n_tested = len(model.terms), model.n_tested
    rows, shares = np.zeros((n_tested, n_tested + 1, size)), np.zeros((2, n_tested, size))
    parts = np.empty((4, n_units, n_terms, size))
    weights = np.empty((n_units, n_terms, n_terms + 1, WIDTH))
    columns = np.empty((n_units, n_terms, n_columns, WIDTH))
    sums = np.empty((contrast.blocks.max() + 1, n_columns + 1, WIDTH))
    fit_packs(np.ascontiguousarray(among_cells), model, weights, columns, sums, rows, shares, parts)
    rows, shares = rows[..., :n_genes], shares[..., :n_genes]
    _, expected, slopes, before = parts[..., :n_genes]
    shares[0] = np.minimum(shares[0], shares[1])
    shares[1] -= shares[0]
    # Residuals of different units are correlated, by as much as the fit has taken out of them.
    of_level = (expected[:, 0] / (before[:, 0] + _TINY)).mean(axis=0)
    of_shape = expected[:, 1:].sum(axis=(0, 1)) / np.maximum(before[:, 1:].sum(axis=(0, 1)), _TINY)
    slopes[:, 0] /= np.maximum(of_level, SINGULAR)
    slopes[:, 1:] /= np.maximum(of_shape, SINGULAR)
    return Fit(rows[:, -1], rows[:, :-1], shares, parts[:3, ..., :n_genes])


def information_on_samples(sizes: Floats, contrast: Contrast) -> float:
    """How well the design shows the samples' variance in a typical gene.

    `sizes` is units x bins. A unit counts by the square of the share of its variance that is
    due to the sample, and not to its cells, and that the fit leaves in its residual.
    """
    precisions = sizes[..., None] / _CELL_VARIANCE
    basis = contrast.bins.basis(TERMS)
    among_cells = information(Departures(0 * precisions, precisions, precisions), basis)
    variances = np.tile(typical_variances(basis.shape[1]), (len(sizes), 1))
    expected = fit(among_cells, contrast, variances).residuals[1].sum(axis=1)
    return float((expected**2).sum())


def typical_variances(n_terms: int) -> Floats:
    return _SAMPLE_VARIANCE / np.arange(1, n_terms + 1) ** 2


def _model(contrast: Contrast, variances: Floats) -> Model:
    n_terms, ones = variances.shape[1], np.ones(len(contrast.blocks))
    adjusted = range(1 if contrast.tested is None else n_terms)
    columns = [(x, term) for x in (ones, *contrast.covariates.T) for term in adjusted]
    if contrast.tested is None:
        tested = [(ones, term) for term in range(1, n_terms)]
    else:
        tested = [(x, term) for term in range(n_terms) for x in contrast.tested.T]
    values, terms = zip(*columns, *tested, (ones, n_terms), strict=True)
    table = np.ascontiguousarray(np.column_stack(values))
    return Model(variances, table, np.array(terms), contrast.blocks, len(adjusted), len(tested))


def fit_windows(
    among_cells: Floats, contrast: Contrast, variances: Floats, window_basis: Floats
) -> Fit:
    """The level alone, fitted in each window. Arrays end in windows x genes; no residuals."""
    among_cells = among_cells.reshape(len(among_cells), 1, 2, -1)
    # The fit takes the samples' variances in a mean window, and is then scaled to each one's own.
    by_term = variances.mean(axis=0) * window_basis**2
    by_unit = variances @ (window_basis**2).mean(axis=0)
    relative = np.stack([by_term[:, 0], by_term[:, 1:].sum(axis=1)]) / max(by_unit.mean(), 1e-300)
    z, root, shares = (
        field.reshape(*field.shape[:-1], len(window_basis), -1)
        for field in fit(among_cells, contrast, by_unit[:, None])[:3]
    )
    shares = shares.sum(axis=0)
    scale = np.sqrt(1.0 + shares * (relative.sum(axis=0)[:, None] - 1.0))
    shares = shares * relative[:, None, :, None] / scale**2
    return Fit(z / scale, root / scale[:, None], shares, np.empty(0))


def window_information(found: Departures, windows: Floats) -> Floats:
    """Units x (information, score) x windows x genes.

    A window may expect a small part of one count, so its ratio is not linearised.
    """
    expected = windows @ found.precisions + 1e-300
    smooth = windows @ (found.precisions * found.smooth)
    observed = windows @ (found.precisions * found.log_ratios) - smooth + expected
    ratios = (observed + _HALF) / (expected + _HALF)
    precisions = np.maximum((expected + _HALF) * np.sqrt(ratios) - _HALF, 0.0)
    scores = precisions * (smooth / expected + np.log(ratios))
    return np.stack([precisions, scores], axis=1)
