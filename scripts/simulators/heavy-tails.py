"""Log expression has Student's t noise, so a few cells hold most of a gene. Depth doubles."""

from dataclasses import dataclass

import numpy as np

from benchmark.draw import Draw, Simulated

_WIDEST = 8  # of t's values, so that counts stay within what a cell can hold


@dataclass(frozen=True)
class Settings:
    de_fraction: float = 0.2
    fold_change: float = 1.65
    degrees_of_freedom: float = 3
    scale: float = 0.6


def simulate(draw: Draw, settings: Settings) -> Simulated:
    time, is_de = draw.rng.random((draw.n_cells, 1)), draw.some_genes(settings.de_fraction)
    rise = 2 * settings.fold_change ** (draw.signs() * is_de)
    mean = draw.depths() * rise ** (time - 0.5) * draw.rng.lognormal(size=draw.n_genes)
    noise = draw.rng.standard_t(settings.degrees_of_freedom, mean.shape)
    counts = draw.rng.poisson(mean * np.exp(settings.scale * np.clip(noise, -_WIDEST, _WIDEST)))
    return Simulated(counts, {"pseudotime": time.ravel()}, is_de)
