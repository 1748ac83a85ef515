"""Data like the real ones but without a trajectory, and the tests of real against synthetic."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from ptde import simulation
from ptde.inputs.variables import Variable

_N_COMPONENTS = 5


class SyntheticNull:
    """The same cells, each with its own depth and covariates, under a model that has no time."""

    def __init__(
        self, counts: sparse.csr_matrix, covariates: Sequence[Variable], seed: int
    ) -> None:
        totals = np.maximum(np.asarray(counts.sum(axis=1), dtype=float).ravel(), 1)
        self.depth = totals / np.median(totals)
        self.design = np.column_stack([np.ones(len(totals)), *map(_columns, covariates)])
        self.model = simulation.fit(counts, self.design, self.depth, seed=seed)
        self.seed = seed

    def draw(self, rng: np.random.Generator) -> sparse.csr_matrix:
        return simulation.draw(self.model, self.design, self.depth, seed=rng)

    def trajectory_score(self, counts: sparse.csr_matrix, time: np.ndarray) -> float:
        """The variance that pseudotime explains, over what the best straight line would.

        Correlated genes make a cloud that is long in some directions, and a pseudotime can always
        follow the longest. Along a trajectory, the other directions follow it as well. As a
        ratio, the score forgives a model that gets the strength of the correlation a little wrong.
        """
        cells = np.isfinite(time)
        known = np.column_stack([self.design[cells], _rank_spline(self.depth[cells], 4)])
        points = _residuals(embed(counts[cells], seed=self.seed), known)
        left = _residuals(points, np.column_stack([known, _rank_spline(time[cells], 8)]))
        return float(((points**2).sum() - (left**2).sum()) / np.linalg.norm(points, 2) ** 2)


def embed(counts: sparse.csr_matrix, *, seed: int) -> np.ndarray:
    """Leading principal components of log counts, each cell scaled to the median total."""
    values = sparse.csr_matrix(counts, dtype=np.float32, copy=True)
    median_total = np.median(np.asarray(values.sum(axis=1)))
    values = normalize(values, norm="l1", copy=False)
    values.data *= median_total
    np.log1p(values.data, out=values.data)
    n_components = min(_N_COMPONENTS, min(values.shape) - 1)
    pca = PCA(n_components, svd_solver="arpack", tol=1e-3, copy=False, random_state=seed % 2**32)
    return pca.fit_transform(values).astype(float)


def _columns(covariate: Variable) -> np.ndarray:
    values = covariate.values
    if covariate.is_categorical:
        return values[:, None] == np.arange(1, values.max() + 1)
    return stats.zscore(values)


def _rank_spline(values: np.ndarray, n_columns: int) -> np.ndarray:
    return simulation.spline_basis(stats.rankdata(values) / len(values), n_columns)


def _residuals(points: np.ndarray, design: np.ndarray) -> np.ndarray:
    return points - design @ np.linalg.lstsq(design, points, rcond=None)[0]


def contrast_pvalues(real: np.ndarray, null: np.ndarray) -> np.ndarray:
    """How rarely a gene in one draw exceeds its other draws as far as each real gene does.

    `real` is each gene's -log10 p, and `null` the same as draws x genes.
    """
    # The root of -2 ln p grows like a z-score, so its spread is similar for all genes.
    real, null = (np.sqrt(2 * np.log(10) * evidence) for evidence in (real, null))
    pool = np.sort(
        [_contrast(one, np.delete(null, i, axis=0)) for i, one in enumerate(null)], axis=None
    )
    return (1 + len(pool) - np.searchsorted(pool, _contrast(real, null))) / (1 + len(pool))


def _contrast(scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
    # The added variance is about one score's own, and keeps a chance small spread from winning.
    return (scores - draws.mean(axis=0)) / np.sqrt(draws.var(axis=0, ddof=1) + 0.5)
