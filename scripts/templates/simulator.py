"""A template: copy it anywhere, and draw your data in simulate(). See docs/adding-scenarios.md."""

from dataclasses import dataclass

import numpy as np

from benchmark.draw import Draw, Simulated


@dataclass(frozen=True)
class Settings:
    """What a scenario's `settings` can change."""

    de_fraction: float = 0.2
    fold_change: float = 2.0


def simulate(draw: Draw, settings: Settings) -> Simulated:
    """DE genes switch up or down halfway."""
    time, is_de = draw.rng.random(draw.n_cells), draw.some_genes(settings.de_fraction)
    change = settings.fold_change ** np.outer(time > 0.5, is_de * draw.signs())
    mean = draw.depths() * draw.rng.lognormal(size=draw.n_genes) * change
    return Simulated(draw.counts(mean, dispersion=0.3), {"pseudotime": time}, is_de)
