"""Test a contrast in every gene: the steps of this package, in order."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde._compiled.workers import Workers
from ptde.design.contrast import Contrast
from ptde.stats.combine import cauchy
from ptde.stats.samples.composition import common_coefficients, depth_factors
from ptde.stats.samples.gls import fit, information
from ptde.stats.samples.spread import multiples, sample_variances
from ptde.stats.samples.table import Table, departures
from ptde.stats.samples.tails import log_pvalue

_TERMS = 5  # a level and four cosines, which resolve a change in about a fifth of the cells
_MOST_COLUMNS = 40  # with many groups, each gets fewer terms
_GUIDES = 300  # well expressed genes, from which is learnt what all genes share
_CHUNK_ENTRIES = 2**18  # of the largest array in a fit, so that it stays in the cache
_PRIOR_CHANGE = 3.0  # natural logs; only steadies a curve where there is next to no information


class Curves(NamedTuple):
    values: Floats  # bins x contrasts x genes, in natural logarithms
    errors: Floats  # their standard errors
    estimator: Floats  # terms x contrasts x columns x genes: from z to the coefficients

    def clearest(self) -> tuple[np.ndarray, ...]:
        """Each gene's bin and contrast of the largest difference, less its error."""
        bounds = np.abs(self.values) - self.errors
        return np.unravel_index(bounds.reshape(-1, bounds.shape[2]).argmax(0), bounds.shape[:2])


@dataclass(frozen=True)
class Differences:
    """Tested columns x genes, in order of term."""

    z: Floats
    root: Floats  # as in `Fit`
    scales: Floats  # the variances of z
    deviations: Floats  # the uncertainty of those
    basis: Floats  # bins x tested terms
    freedom: float  # the residual degrees of freedom among samples, in a typical gene

    @property
    def n_contrasts(self) -> int:
        return len(self.z) // self.basis.shape[1]

    def log_pvalue(self, first: int, last: int) -> Floats:
        """For the tested terms from `first` up to `last`."""
        part = slice(first * self.n_contrasts, last * self.n_contrasts)
        counted = (np.einsum("ccg->cg", self.root)[part] > 0) * 1.0
        return log_pvalue(self.z[part], self.scales[part], self.deviations[part], counted)

    def log_pvalue_of_shape(self, first: int) -> Floats:
        """For the terms from `first` on. Slow changes are commonest, so they get tests too."""
        n_terms = self.basis.shape[1]
        ends = sorted({min(first + count, n_terms) for count in (1, 2, n_terms)})
        return cauchy([self.log_pvalue(first, end) for end in ends], np.ones(len(ends)))

    def log_pvalue_along(self, direction: Floats) -> Floats:
        """For one combination of the columns of z in each gene."""
        length = np.sqrt((direction**2).sum(axis=0))
        direction = direction / np.maximum(length, 1e-300)
        z, scale, deviation = (
            (weights * values).sum(axis=0, keepdims=True)
            for weights, values in (
                (direction, self.z),
                (direction**2, self.scales),
                (direction**2, self.deviations),
            )
        )
        return log_pvalue(z, np.maximum(scale, 1e-300), deviation, (length > 0)[None] * 1.0)

    def curves(self, n_terms: int | None = None) -> Curves:
        """The fitted differences, from the first terms alone if a number is given."""
        basis = self.basis[:, :n_terms]
        n_columns = basis.shape[1] * self.n_contrasts
        root = self.root[:n_columns, :n_columns]
        orders = np.arange(n_columns) // self.n_contrasts
        prior = np.diag(((1.0 + orders) / _PRIOR_CHANGE) ** 2)[:, :, None]
        normal = np.einsum("cig,cjg->ijg", root, root) + prior
        system = np.concatenate([normal, root.swapaxes(0, 1)], axis=1)
        for column in range(n_columns):  # Gauss-Jordan, which is stable for a positive matrix
            row = system[column] / system[column, column]
            system -= system[:, column, None] * row
            system[column] = row
        estimator = system[:, n_columns:].reshape(basis.shape[1], self.n_contrasts, n_columns, -1)
        coefficients = np.einsum("kicg,cg->kig", estimator, self.z[:n_columns])
        covariance = np.einsum("kicg,licg,cg->klig", estimator, estimator, self.scales[:n_columns])
        variances = np.tensordot(basis[:, :, None] * basis[:, None], covariance, 2)
        return Curves(np.tensordot(basis, coefficients, 1), np.sqrt(np.abs(variances)), estimator)


class _Part(NamedTuple):
    z: Floats
    root: Floats
    shares: Floats
    residuals: Floats  # observed, expected and slopes x level and shape


def differences(
    table: Table, genes: np.ndarray, contrast: Contrast, is_relative: bool, workers: Workers
) -> Differences:
    """For the `genes` at these positions. With `is_relative`, changes are against most genes."""
    has_trend = contrast.tested is not None
    n_contrasts = 1 if contrast.tested is None else contrast.tested.shape[1]
    basis = contrast.grid.basis(min(_TERMS, max(_MOST_COLUMNS // n_contrasts, 2)))
    n_units, n_terms = len(contrast.blocks), basis.shape[1]
    totals = table.sums.sum(axis=(0, 1))[genes]
    # Spread over the better expressed half, since the very top is often one family of genes.
    best = np.argsort(-totals, kind="stable")[: max(len(genes) // 2, _GUIDES)]
    guides = genes[best[:: -(-len(best) // _GUIDES)]]
    if is_relative:
        table = table._replace(factors=depth_factors(table.genes(guides), has_trend))

    def among_cells(which: np.ndarray) -> Floats:
        return information(departures(table.genes(which), has_trend), basis)

    variances = np.zeros((n_units, n_terms))
    if contrast.has_replicates:
        variances = sample_variances(among_cells(guides), contrast)

    def fit_part(which: np.ndarray) -> _Part:
        z, root, shares, *by_unit = fit(among_cells(which), contrast, variances)
        by_term = np.array([values.sum(axis=0) for values in by_unit])
        return _Part(z, root, shares, np.stack([by_term[:, 0], by_term[:, 1:].sum(axis=1)], 1))

    per_gene = n_units * n_terms**2 * (1 + contrast.covariates.shape[1] + n_contrasts)
    chunks = np.array_split(genes, -(-len(genes) // max(_CHUNK_ENTRIES // per_gene, 32)))
    parts = workers.call("Testing", [partial(fit_part, chunk) for chunk in chunks])
    z, root, shares, residuals = (np.concatenate(field, -1) for field in zip(*parts, strict=True))

    scales, deviations, freedom = np.ones_like(z), np.zeros_like(z), np.inf
    if contrast.has_replicates:
        observed, expected, slopes = residuals
        mean, deviation = multiples(observed, expected, slopes, totals)
        scales = np.maximum(1.0 + (shares * (mean[:, None] - 1.0)).sum(axis=0), 1e-3)
        deviations = (shares * deviation[:, None]).sum(axis=0)
        freedoms = np.where(expected > 1e-6, expected**2 / np.maximum(slopes, 1e-300), 0.0)
        freedom = float(np.median(freedoms.sum(axis=0)[best]))
    if is_relative:
        common = common_coefficients(z[..., best], root[..., best], scales[..., best])
        z = z - np.einsum("cig,i->cg", root, common)
    return Differences(z, root, scales, deviations, basis[:, 0 if has_trend else 1 :], freedom)
