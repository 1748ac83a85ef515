"""Differences between conditions, planted in real donors' cells on their real pseudotime.

The donors are dealt into two conditions at random, which leaves every gene null with its real
variation among donors. Thinning then lowers a DE gene in one condition: throughout, early or late.
"""

from dataclasses import dataclass

import numpy as np

from benchmark.draw import Draw, Simulated, require

TASK = "conditions"


@dataclass(frozen=True)
class Settings:
    de_fraction: float = 0.2
    fold_change: tuple[float, float] = (2, 6)
    sample: str = "sample"  # the covariate of the reference that names the donors

    def __post_init__(self) -> None:
        lowest, highest = self.fold_change
        require({"fold_change must be [lowest, highest], both above 1": 1 < lowest <= highest})


def simulate(draw: Draw, settings: Settings) -> Simulated:
    real, rng, n_genes = draw.real_cells(), draw.rng, draw.n_genes
    require({f"the reference needs the covariate {settings.sample!r}": settings.sample in real.obs})
    donors, donor = np.unique(real.obs[settings.sample].astype(str), return_inverse=True)
    treated = (rng.permutation(len(donors)) % 2 == 1)[donor]

    progress = real.obs["pseudotime"].rank(pct=True).to_numpy()[:, None]
    course = np.choose(rng.integers(3, size=n_genes), [1, progress, 1 - progress])
    is_de = draw.some_genes(settings.de_fraction)
    is_lowered = is_de & (treated[:, None] == draw.some_genes(0.5))
    chance = rng.uniform(*settings.fold_change, n_genes) ** -(course * is_lowered)
    counts = real.X[:, rng.permutation(real.n_vars)[:n_genes]].toarray().astype(int)
    cells = {
        "pseudotime": real.obs["pseudotime"],
        "condition": np.where(treated, "treated", "control"),
        "sample": donors[donor],
    }
    return Simulated(rng.binomial(counts, chance), cells, is_de)
