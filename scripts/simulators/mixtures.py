"""A fork whose truth is experimental: the wells of the `mixtures` loader.

The pure wells at its two ends say which genes differ between the cell lines, and no method sees
them. Genes that they leave in doubt are tested and not scored.
"""

from dataclasses import dataclass, replace

import numpy as np

from benchmark.draw import Draw, Simulated, require
from benchmark.errors import BenchmarkError

TASK = "lineages"
_LINES = ["H2228", "HCC827"]
_CELLS_IN_A_WELL = 9


@dataclass(frozen=True)
class Settings:
    # A gene is DE if the 95% interval of its fold change lies beyond this, and null if within it.
    fold_change: float = 1.5

    def __post_init__(self) -> None:
        require({"fold_change must be above 1": self.fold_change > 1})


def simulate(draw: Draw, settings: Settings) -> Simulated:
    wells = draw.reference
    if wells is None or not set(_LINES) <= set(wells.obs):
        raise BenchmarkError(f"The reference must be the mixtures, with {_LINES} as covariates.")
    is_pure = (wells.obs[_LINES] == _CELLS_IN_A_WELL).to_numpy()
    (first, first_error), (second, second_error) = (
        _log_mean(wells.X[end].toarray()) for end in is_pure.T
    )
    ratio, error = first - second, 1.96 * np.hypot(first_error, second_error)
    excess = np.abs(ratio - np.median(ratio)) - np.log(settings.fold_change)
    truth = np.where(np.abs(excess) > error, excess > 0, np.nan)

    mixed = replace(draw, reference=wells[~is_pure.any(axis=1)]).real_cells()
    genes = draw.rng.permutation(wells.n_vars)[: draw.n_genes]
    lead = (mixed.obs[_LINES[0]] - mixed.obs[_LINES[1]]).to_numpy()
    cells = {
        "pseudotime": mixed.obs["pseudotime"],
        "weight1": (lead >= 0).astype(float),
        "weight2": (lead <= 0).astype(float),
    }
    return Simulated(mixed.X[:, genes], cells, truth[genes])


def _log_mean(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logarithm of each gene's share of the counts, and its standard error over wells."""
    totals, sums = counts.sum(axis=1), counts.sum(axis=0) + 0.5
    residuals = counts - np.outer(totals, sums / totals.sum())
    return np.log(sums / totals.sum()), np.sqrt((residuals**2).sum(axis=0) + 0.5) / sums
