"""Two conditions, with donors as the replicates.

Each donor has its own size and depth, and for every gene its own level and shape. Treated cells lie
later along the trajectory, which is no difference in expression. Of the DE genes, half differ
between the conditions in level and half in shape.
"""

from dataclasses import dataclass

import numpy as np

from benchmark.draw import Draw, Simulated, require

TASK = "conditions"


@dataclass(frozen=True)
class Settings:
    de_fraction: float = 0.2
    donors: tuple[int, int] = (4, 4)  # control and treated
    donor_effect: float = 0.2  # a typical gene's standard deviation of log level among donors

    def __post_init__(self) -> None:
        require({"donors must be at least 2 in each condition": min(self.donors) >= 2})


def simulate(draw: Draw, settings: Settings) -> Simulated:
    rng, n_genes, n_donors = draw.rng, draw.n_genes, sum(settings.donors)
    sizes = rng.uniform(1, 5, n_donors)
    donor = np.sort(rng.choice(n_donors, draw.n_cells, p=sizes / sizes.sum()))
    treated = donor >= settings.donors[0]
    time = np.where(treated, rng.beta(1.6, 1, draw.n_cells), rng.beta(1, 1.4, draw.n_cells))
    column = time[:, None]
    basis = np.cos(np.pi * column * np.arange(4)) * [1, *[2**0.5] * 3]

    common = rng.normal([-1, 0, 0, 0], [1.3, 0.4, 0.4, 0.4], (n_genes, 4))
    common[~draw.some_genes(0.4), 1:] = 0
    variability = settings.donor_effect * rng.lognormal(0, 0.4, (n_genes, 1)) / [1, 2, 3, 4]
    log_mean = np.vstack(
        [basis[donor == d] @ rng.normal(common, variability).T for d in range(n_donors)]
    )

    is_de = draw.some_genes(settings.de_fraction)
    bump = np.exp(-((column - rng.uniform(0.3, 0.7, n_genes)) ** 2) / 0.03) - 0.3
    change = np.choose(rng.integers(4, size=n_genes), [1, 1, 1.5 * (column - 0.5), 1.5 * bump])
    log_mean += treated[:, None] * change * is_de * draw.signs() * rng.uniform(0.5, 1.3, n_genes)

    depth = draw.depths() * rng.lognormal(0, 0.3, (n_donors, 1))[donor] * np.exp(column / 2)
    cells = {
        "pseudotime": time,
        "condition": np.where(treated, "treated", "control"),
        "sample": np.array([f"donor{d + 1}" for d in donor]),
    }
    return Simulated(draw.counts(depth * np.exp(log_mean), 0.25), cells, is_de)
