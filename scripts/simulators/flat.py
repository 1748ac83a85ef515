"""Flat genes in real cells on their real pseudotime: Poisson, in proportion to each cell's total.

Real genes may stand beside them. Their truth is unknown, so they are tested and not scored.
"""

from dataclasses import dataclass

import numpy as np

from benchmark.draw import Draw, Simulated, require


@dataclass(frozen=True)
class Settings:
    real_genes: int = 0  # how many of the scenario's n_genes are the reference's own


def simulate(draw: Draw, settings: Settings) -> Simulated:
    cells = draw.real_cells()
    most = min(cells.n_vars, draw.n_genes - 1)
    require({f"real_genes must be from 0 to {most}": 0 <= settings.real_genes <= most})
    n_flat = draw.n_genes - settings.real_genes
    totals, means = (np.asarray(cells.X.mean(axis=axis)).ravel() for axis in (1, 0))
    flat = draw.rng.poisson(np.outer(totals / totals.mean(), draw.rng.choice(means, n_flat)))
    real = cells.X[:, draw.rng.permutation(cells.n_vars)[: settings.real_genes]].toarray()
    is_de = np.where(np.arange(draw.n_genes) < n_flat, 0, np.nan)
    return Simulated(np.hstack([flat, real]), {"pseudotime": cells.obs["pseudotime"]}, is_de)
