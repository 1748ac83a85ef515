"""Two lineages that share a trunk.

Many genes change along both alike. A DE gene departs on one branch, either for good or for a while.
The second branch is sequenced ever more deeply.
"""

from dataclasses import dataclass

import numpy as np

from benchmark.draw import Draw, Simulated, require

TASK = "lineages"


@dataclass(frozen=True)
class Settings:
    de_fraction: float = 0.2
    fold_change: tuple[float, float] = (1.5, 4)
    trunk: float = 0.4  # the time at which the lineages part
    depth_ratio: float = 1.5  # at the ends, of the second lineage over the first

    def __post_init__(self) -> None:
        require({"trunk must be from 0 to below 1": 0 <= self.trunk < 1})


def simulate(draw: Draw, settings: Settings) -> Simulated:
    rng, n_genes = draw.rng, draw.n_genes
    time, branch = rng.random((draw.n_cells, 1)), rng.integers(2, size=(draw.n_cells, 1))
    progress = np.maximum(time - settings.trunk, 0) / (1 - settings.trunk)
    shared = np.cos(np.pi * time * [1, 2, 3]) @ rng.normal(0, 0.5, (3, n_genes))

    is_de = draw.some_genes(settings.de_fraction)
    course = np.where(draw.some_genes(1 / 3), np.sin(np.pi * progress) ** 2, progress)
    departs = is_de & (branch == rng.integers(2, size=n_genes))
    fold = rng.uniform(*settings.fold_change, n_genes) ** (draw.signs() * course * departs)

    depth = draw.depths() * settings.depth_ratio ** (progress * branch)
    mean = depth * rng.lognormal(-1, 1.3, n_genes) * np.exp(shared * draw.some_genes(0.4)) * fold
    weights = ((progress == 0) | (branch == [0, 1])).astype(float)
    cells = {"pseudotime": time.ravel(), "weight1": weights[:, 0], "weight2": weights[:, 1]}
    return Simulated(draw.counts(mean, 0.25), cells, is_de)
