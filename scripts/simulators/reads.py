"""Read counts, as from plates without UMIs: each molecule is amplified by its own amount.

The molecules are those of the reference's real cells if there is one, and else negative binomial.
Times are random. Trends and a drift in capture are made by thinning, before amplification.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from benchmark.draw import Draw, Simulated, require

_READS_PER_MOLECULE = 25  # the median, in a typical cell and gene
_CELL_SPREAD, _LENGTH_SPREAD = 0.4, 0.6  # of the logarithm of that number
_FEWEST_CELLS = 20  # in which a real gene is detected


@dataclass(frozen=True)
class Settings:
    de_fraction: float = 0.2
    fold_change: tuple[float, float] = (1.5, 4)
    only_ramps: bool = False  # else a third each are ramps, switches and peaks
    depth_drift: float = 1.0  # in the molecules captured
    read_drift: float = 1.0  # in the reads of each molecule
    amplification: float = 1.0  # the standard deviation of the logarithm of a molecule's reads
    outliers: float = 0.01  # the share of non-zeros that are 10 to 100 times too high

    def __post_init__(self) -> None:
        require(
            {
                "de_fraction and outliers must be from 0 to 1": all(
                    0 <= share <= 1 for share in (self.de_fraction, self.outliers)
                ),
                "fold_change must rise from above 1": 1
                < self.fold_change[0]
                <= self.fold_change[1],
                "drifts must be positive (1 is none)": min(self.depth_drift, self.read_drift) > 0,
                "amplification must not be negative": self.amplification >= 0,
            }
        )


def simulate(draw: Draw, settings: Settings) -> Simulated:
    rng = draw.rng
    time, is_de = rng.random((draw.n_cells, 1)), draw.some_genes(settings.de_fraction)
    since = time - rng.uniform(0.2, 0.8, draw.n_genes)
    shapes = rng.integers(1 if settings.only_ramps else 3, size=draw.n_genes)
    course = np.choose(shapes, [time, expit(20 * since), np.exp(-50 * since**2)])
    lost = is_de * np.where(draw.signs() > 0, 1 - course, course)
    captured = settings.depth_drift**time / max(settings.depth_drift, 1)
    chance = captured / rng.uniform(*settings.fold_change, draw.n_genes) ** lost
    copies = _amplified(rng.binomial(_molecules(draw), chance), settings, rng)
    of_cells = rng.lognormal(0, _CELL_SPREAD, time.shape) * settings.read_drift ** (time - 0.5)
    of_genes = _READS_PER_MOLECULE * rng.lognormal(0, _LENGTH_SPREAD, draw.n_genes)
    return Simulated(rng.poisson(copies * of_cells * of_genes), {"pseudotime": time.ravel()}, is_de)


def _molecules(draw: Draw) -> np.ndarray:
    if draw.reference is None:
        means = draw.depths() * draw.rng.lognormal(0, 1.5, draw.n_genes)
        return draw.counts(means, draw.rng.lognormal(-0.7, 0.8, draw.n_genes))
    real = draw.real_cells().X
    genes = draw.rng.permutation(np.flatnonzero(real.getnnz(axis=0) >= _FEWEST_CELLS))
    require({f"n_genes must be at most the {len(genes)} expressed": draw.n_genes <= len(genes)})
    return real[:, genes[: draw.n_genes]].toarray().astype(int)


def _amplified(molecules: np.ndarray, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    entries = np.repeat(np.arange(molecules.size), molecules.ravel())
    gains = rng.lognormal(0, settings.amplification, len(entries))
    copies = np.bincount(entries, gains, molecules.size).reshape(molecules.shape)
    is_outlier = rng.random(copies.shape) < settings.outliers
    copies[is_outlier] *= 10 ** rng.uniform(1, 2, is_outlier.sum())
    return copies
