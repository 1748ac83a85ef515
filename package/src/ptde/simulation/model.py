"""The parameters that fitting produces and drawing consumes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import BSpline


@dataclass(frozen=True)
class CountModel:
    """Negative binomial genes joined by a Gaussian copula.

    The mean of gene g in a cell is ``depth * exp(design @ coefficients[g])``, and its variance is
    ``mean + dispersion[g] * mean**2``. Two genes have the latent correlation
    ``loadings[g] @ loadings[h]``.
    """

    coefficients: np.ndarray  # genes x design columns
    dispersion: np.ndarray  # genes
    loadings: np.ndarray  # genes x factors; each row is shorter than 1

    def take(self, genes: np.ndarray) -> "CountModel":
        """The model of the genes at these positions."""
        return CountModel(self.coefficients[genes], self.dispersion[genes], self.loadings[genes])

    def without_correlation(self) -> "CountModel":
        """The same margins, with independent genes."""
        return replace(self, loadings=self.loadings[:, :0])


def spline_basis(time: np.ndarray, n_columns: int = 8) -> np.ndarray:
    """Evenly spaced cubic B-splines at times in [0, 1]. Each row sums to one."""
    knots = np.r_[[0.0] * 3, np.linspace(0, 1, n_columns - 2), [1.0] * 3]
    return BSpline.design_matrix(time, knots, 3).toarray()
