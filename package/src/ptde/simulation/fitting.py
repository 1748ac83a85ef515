"""Fit negative binomial margins and a low-rank Gaussian copula to counts."""

from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.utils.extmath import randomized_svd

from ptde.errors import InputError
from ptde.inputs.counts import require_counts
from ptde.simulation.model import CountModel

_BLOCK_VALUES = 1 << 19
_DISPERSION_RANGE = (1e-3, 50.0)
_COPULA_VALUES = 1 << 27  # cells are sampled so that the residuals fit in 0.5 GB
_LONGEST_LOADING = 0.98
_RIDGE = 0.5  # keeps a coefficient finite where a gene has only zeros


def fit(
    counts: Any, design: np.ndarray, depth: np.ndarray, *, max_factors: int = 20, seed: int = 0
) -> CountModel:
    """Fit a model to cells x genes counts, sparse or dense.

    `design` is cells x columns and must be able to express a constant: `spline_basis` gives
    smooth trends, and one column of ones gives flat genes. `depth` is each cell's relative
    sequencing depth. The copula keeps the factors that stand out from sampling noise, up to
    `max_factors`.
    """
    counts = sparse.csc_matrix(counts)
    design, depth = np.asarray(design, dtype=float), np.asarray(depth, dtype=float)
    _check(counts, design, depth)
    n_cells, n_genes = counts.shape
    kept = np.random.default_rng(seed).permutation(n_cells)[: _COPULA_VALUES // n_genes]
    coefficients = np.empty((n_genes, design.shape[1]))
    dispersion = np.empty(n_genes)
    residuals = np.empty((n_genes, len(kept)), dtype=np.float32)
    step = max(1, _BLOCK_VALUES // n_cells)
    for start in range(0, n_genes, step):
        genes = slice(start, start + step)
        block = counts[:, genes].T.toarray().astype(float)
        coefficients[genes], dispersion[genes] = _fit_margins(block, design, depth)
        mean = np.exp(coefficients[genes] @ design[kept].T) * depth[kept]
        residuals[genes] = _expected_latent(block[:, kept], mean, dispersion[genes])
    return CountModel(coefficients, dispersion, _fit_loadings(residuals, max_factors, seed))


def _check(counts: sparse.csc_matrix, design: np.ndarray, depth: np.ndarray) -> None:
    require_counts(counts, "the count model")
    if min(counts.shape) < 2:
        raise InputError(f"the model needs at least two cells and two genes, not {counts.shape}")
    if design.ndim != 2 or not len(design) == len(depth) == counts.shape[0]:
        raise InputError(f"design and depth need one row for each of the {counts.shape[0]} cells")
    if not (np.isfinite(design).all() and np.isfinite(depth).all() and (depth > 0).all()):
        raise InputError("design must be finite, and depth finite and positive")


def _fit_margins(
    counts: np.ndarray, design: np.ndarray, depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and dispersions of genes x cells counts, shrunk towards a flat gene."""
    n_cells, n_columns = design.shape
    constant = np.linalg.lstsq(design, np.ones(n_cells), rcond=None)[0]
    if not np.allclose(design @ constant, 1):
        raise InputError("design cannot express a constant: add a column of ones")
    # The penalty spares the gene's overall level.
    penalty = _RIDGE * (np.eye(n_columns) - np.outer(constant, constant) / (constant @ constant))
    products = (design[:, :, None] * design[:, None, :]).reshape(n_cells, -1)

    level = np.maximum(counts.sum(axis=1), 1e-6) / depth.sum()
    coefficients = np.outer(np.log(level), constant)
    dispersion = np.zeros(len(counts))
    for _ in range(30):
        mean = np.exp(coefficients @ design.T) * depth
        dispersion = _moment_dispersion(counts, mean, dispersion)
        damping = 1 / (1 + dispersion[:, None] * mean)
        gradient = ((counts - mean) * damping) @ design - coefficients @ penalty
        curvature = ((mean * damping) @ products).reshape(-1, n_columns, n_columns) + penalty
        change = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        change[~counts.any(axis=1)] = 0
        largest = np.abs(change).max(axis=1, keepdims=True)
        coefficients += change / np.maximum(largest, 1)
        if largest.max() < 1e-2:
            break
    mean = np.exp(coefficients @ design.T) * depth
    return coefficients, _likeliest_dispersion(counts, mean)


def _moment_dispersion(counts: np.ndarray, mean: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """A cheap estimate, good enough to weight the cells while the means settle."""
    weight = (1 + previous[:, None] * mean) ** -2
    excess = (weight * ((counts - mean) ** 2 - mean)).sum(axis=1)
    return np.clip(excess / (weight * mean**2).sum(axis=1), *_DISPERSION_RANGE)


def _likeliest_dispersion(counts: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Maximum likelihood at fixed means, by bisecting every gene's score at once."""
    # The score's costly term depends only on how often a gene takes each count.
    gene, cell = np.nonzero(counts)
    tally = sparse.csr_matrix((np.ones(len(gene)), (gene, counts[gene, cell].astype(np.int64))))
    tally.resize(len(counts), tally.shape[1])
    tally = tally.tocoo()
    low, high = (np.full(len(counts), np.log(bound)) for bound in _DISPERSION_RANGE)
    for _ in range(10):
        middle = (low + high) / 2
        size = np.exp(-middle)
        steps = special.digamma(tally.col + size[tally.row]) - special.digamma(size[tally.row])
        score = np.bincount(tally.row, tally.data * steps, minlength=len(counts))
        size = size[:, None]
        score += ((mean - counts) / (size + mean) - np.log1p(mean / size)).sum(axis=1)
        low, high = np.where(score < 0, middle, low), np.where(score < 0, high, middle)
    return np.exp((low + high) / 2)


def _expected_latent(counts: np.ndarray, mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """The mean of the latent normal over the interval that each observed count stands for."""
    size = np.broadcast_to(1 / dispersion[:, None], counts.shape)
    success = size / (size + mean)
    lower, upper = np.zeros_like(mean), success**size
    seen = counts > 0
    lower[seen] = special.betainc(size[seen], counts[seen], success[seen])
    upper[seen] = special.betainc(size[seen], counts[seen] + 1, success[seen])
    # Far in a tail the interval is too narrow to divide by, and an outlier should not dominate.
    lower, upper = np.minimum(lower, 1 - 1e-6), np.maximum(upper, 1e-6)
    upper = np.maximum(upper, lower + 1e-9)
    density_drop = np.exp(-(special.ndtri(lower) ** 2) / 2) - np.exp(
        -(special.ndtri(upper) ** 2) / 2
    )
    return density_drop / np.sqrt(2 * np.pi) / (upper - lower)


def _fit_loadings(residuals: np.ndarray, max_factors: int, seed: int) -> np.ndarray:
    """Factor loadings from genes x cells residuals, which are overwritten."""
    n_genes, n_cells = residuals.shape
    n_factors = min(max_factors, n_genes - 1, n_cells - 1)
    if n_factors < 1:
        return np.zeros((n_genes, 0))
    residuals -= residuals.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("gc,gc->g", residuals, residuals) / n_cells)
    spread[spread < 1e-3] = np.inf  # a gene that is never seen joins no factor
    residuals /= spread[:, None]
    directions, singular, _ = randomized_svd(residuals, n_factors, random_state=seed)

    # Noise alone gives eigenvalues up to (1 + sqrt(aspect))^2, and lifts a factor of strength s
    # to (1 + s)(1 + aspect / s). Solving for s lets a draw show the eigenvalue that was seen.
    aspect = np.isfinite(spread).sum() / n_cells
    excess = singular.astype(float) ** 2 / n_cells - 1 - aspect
    real = excess > 2 * np.sqrt(aspect)
    strength = (excess[real] + np.sqrt(excess[real] ** 2 - 4 * aspect)) / 2
    # A count reveals only part of its latent value: correlations shrink by the residual's spread.
    loadings = directions[:, real] * np.sqrt(strength) / spread[:, None]
    length = np.linalg.norm(loadings, axis=1, keepdims=True)
    return loadings / np.maximum(length / _LONGEST_LOADING, 1)
