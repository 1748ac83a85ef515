"""Draw counts from a model, a block of cells at a time."""

import math

import numpy as np
from scipy import sparse

from ptde._compiled.jit import kernel
from ptde.errors import InputError
from ptde.simulation.model import CountModel

_BLOCK_VALUES = 1 << 16  # temporaries of this size stay in the processor's cache
_LOG_SMALLEST = -700.0  # exp() of anything lower underflows


def draw(
    model: CountModel,
    design: np.ndarray,
    depth: np.ndarray,
    *,
    seed: int | np.random.Generator = 0,
) -> sparse.csr_matrix:
    """Draw one cell for each row of `design`, as cells x genes float32 counts.

    `design` has the columns that the model was fitted with, and `depth` multiplies each cell's
    means. The matrix is never dense.
    """
    n_genes, n_columns = model.coefficients.shape
    design, depth = np.asarray(design, dtype=float), np.asarray(depth, dtype=float)
    if design.shape != (len(depth), n_columns):
        raise InputError(
            f"design has shape {design.shape}, but {len(depth)} depths and the model's "
            f"{n_columns} columns need ({len(depth)}, {n_columns})"
        )
    if not (np.isfinite(design).all() and np.isfinite(depth).all() and (depth >= 0).all()):
        raise InputError("design must be finite, and depth finite and not negative")

    rng = np.random.default_rng(seed)
    size = 1 / model.dispersion
    own_spread = np.sqrt(1 - (model.loadings**2).sum(axis=1))
    step = max(1, _BLOCK_VALUES // n_genes)
    blocks = []
    for start in range(0, len(depth), step):
        cells = slice(start, start + step)
        odds = np.exp(design[cells] @ model.coefficients.T)
        odds *= depth[cells, None]
        odds *= model.dispersion
        latent = rng.standard_normal(odds.shape)
        latent *= own_spread
        latent += rng.standard_normal((len(odds), model.loadings.shape[1])) @ model.loadings.T
        log_zero = np.log1p(odds) * -size
        parts = _nonzero_quantiles(latent, odds, size, log_zero, np.exp(log_zero))
        blocks.append(sparse.csr_matrix(parts, shape=odds.shape))
    return sparse.vstack(blocks, format="csr")


@kernel
def _nonzero_quantiles(
    latent: np.ndarray, odds: np.ndarray, size: np.ndarray, log_zero: np.ndarray, zero: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The negative binomial quantile of each latent normal value, as the three arrays of a CSR.

    `odds` is mean / size, and `zero` the probability of a zero.
    """
    n_cells, n_genes = latent.shape
    values = np.empty(latent.size, np.float32)
    genes = np.empty(latent.size, np.int32)
    starts = np.zeros(n_cells + 1, np.int32)
    n = 0
    for cell in range(n_cells):
        for gene in range(n_genes):
            # Rounding could leave the summed masses short of a level any closer to one.
            level = min(0.5 * math.erfc(-latent[cell, gene] / math.sqrt(2)), 1 - 1e-9)
            mass = zero[cell, gene]
            if level <= mass:
                continue
            ratio = odds[cell, gene] / (1 + odds[cell, gene])
            count = 0
            log_mass = log_zero[cell, gene]
            while log_mass < _LOG_SMALLEST:
                log_mass += math.log(ratio * (size[gene] + count) / (count + 1))
                mass = math.exp(log_mass)
                count += 1
            below = mass
            while below < level and mass > 0:
                mass *= ratio * (size[gene] + count) / (count + 1)
                below += mass
                count += 1
            values[n], genes[n] = count, gene
            n += 1
        starts[cell + 1] = n
    return values[:n].copy(), genes[:n].copy(), starts
