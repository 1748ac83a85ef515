"""Tests and estimates from a fit's standardised scores."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaln, erfcx

from ptde._compiled.jit import Floats

_PRIOR = 1 / 5.0**2  # a precision of log ratios; it only steadies those with next to no information
_MOST_FREEDOM = 1e6


class Estimates(NamedTuple):
    """Places x contrasts x genes, in natural logarithms."""

    values: Floats
    errors: Floats

    def clearest(self) -> tuple[np.ndarray, ...]:
        """The index of each gene's largest difference, less its error."""
        bounds = np.abs(self.values) - self.errors
        best = bounds.reshape(-1, bounds.shape[2]).argmax(axis=0)
        return *np.unravel_index(best, bounds.shape[:2]), np.arange(len(best))


class Scores(NamedTuple):
    """As in `Fit`: columns x genes, where the columns are terms x contrasts."""

    z: Floats
    root: Floats
    scales: Floats  # the variances of z
    deviations: Floats  # the uncertainty of those

    def log_pvalue(self, columns: slice) -> Floats:
        counted = (np.einsum("ccg->cg", self.root)[columns] > 0) * 1.0
        return log_pvalue(self.z[columns], self.scales[columns], self.deviations[columns], counted)

    def log_pvalue_towards(self, coefficients: Floats) -> Floats:
        """The most powerful test for a difference in proportion to `coefficients`."""
        direction = np.einsum("cig,i->cg", self.root, coefficients)
        length = np.linalg.norm(direction, axis=0)
        direction /= np.where(length > 0, length, np.nan)
        z = np.einsum("cg,cg->g", direction, self.z)[None]
        scale, deviation = np.einsum("cg,kcg->kg", direction**2, self[2:])[:, None]
        return log_pvalue(z, scale, deviation, np.ones_like(z))

    def estimates(self, n_columns: int, n_places: int = 1) -> Estimates:
        """Of the first columns alone. The last axis may hold several places' genes in turn."""
        root = self.root[:n_columns, :n_columns]
        if n_columns == 1:  # the commonest case, which needs no elimination
            normal = root[0] ** 2 + _PRIOR
            errors = np.sqrt(root[0] ** 2 * self.scales[:1] + _PRIOR) / normal
            values = root[0] * self.z[:1] / normal
            return Estimates(values.reshape(n_places, 1, -1), errors.reshape(n_places, 1, -1))
        normal = np.einsum("cig,cjg->ijg", root, root) + _PRIOR * np.eye(n_columns)[..., None]
        # The prior is one more observation of each column, so an unknown one has a large error.
        of_prior = np.broadcast_to(np.sqrt(_PRIOR) * np.eye(n_columns)[..., None], normal.shape)
        system = np.concatenate([normal, root.swapaxes(0, 1), of_prior], axis=1)
        for column in range(n_columns):  # Gauss-Jordan, which is stable for a positive matrix
            row = system[column] / system[column, column]
            system -= system[:, column, None] * row
            system[column] = row
        estimator, from_prior = np.split(system[:, n_columns:], 2, axis=1)
        values = np.einsum("icg,cg->ig", estimator, self.z[:n_columns])
        variances = np.einsum("icg,cg->ig", estimator**2, self.scales[:n_columns])
        errors = np.sqrt(variances + (from_prior**2).sum(axis=1))
        return Estimates(
            *(each.reshape(n_columns, n_places, -1).swapaxes(0, 1) for each in (values, errors))
        )


def log_pvalue(z: Floats, scales: Floats, deviations: Floats, counted: Floats) -> Floats:
    """Of the sum of squares along the first axis, over the columns that are `counted`.

    Each z has variance `scales`, give or take `deviations`. An inverse gamma law with those
    moments makes the statistic an F. The result is NaN where no column counts.
    """
    n_columns = counted.sum(axis=0)
    n_columns = np.where(n_columns > 0, n_columns, np.nan)
    if not deviations.any():  # the variances are known, and the law is chi-square
        return _log_chi_square_tail((z**2 / scales).sum(axis=0) / 2, n_columns / 2, len(z))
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


def _log_chi_square_tail(half: Floats, shapes: Floats, most_freedom: int) -> Floats:
    """From half the statistic and half its degrees of freedom, by the finite series.

    That is several times quicker than the incomplete gamma function, and does not underflow.
    """
    is_odd, root = np.floor(shapes) < shapes, np.sqrt(half)
    total = np.where(is_odd, erfcx(root), 0.0 * shapes) if is_odd.any() else 0.0 * shapes
    term, order = np.where(is_odd, 2.0 * root / np.sqrt(np.pi), 1.0), 1.0 + is_odd / 2
    for _ in range(most_freedom // 2):
        total += term * (order <= shapes)
        term, order = term * half / order, order + 1.0
    return np.minimum(np.log(total) - half, 0.0)
