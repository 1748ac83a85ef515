"""DE genes follow four programs that time only partly explains. Two more have no tie to time."""

from dataclasses import dataclass

import numpy as np

from benchmark.draw import Draw, Simulated, require


@dataclass(frozen=True)
class Settings:
    de_fraction: float = 0.2
    explained: float = 0.25  # time's share of each program's variance

    def __post_init__(self) -> None:
        require({"explained must be above 0, and at most 1": 0 < self.explained <= 1})


def simulate(draw: Draw, settings: Settings) -> Simulated:
    rng = draw.rng
    time, is_de = rng.random(draw.n_cells), draw.some_genes(settings.de_fraction)
    programs = []
    for course in (time, np.sin(np.pi * time), time > 0.6, np.exp(-50 * (time - 0.3) ** 2)):
        timed = (course - course.mean()) / course.std() * settings.explained**0.5
        programs.append(rng.normal(timed, (1 - settings.explained) ** 0.5))
    followed = np.transpose(programs)[:, rng.integers(len(programs), size=draw.n_genes)]
    log_mean = followed * is_de * draw.signs() * rng.uniform(0.15, 0.6, draw.n_genes)
    for _ in range(2):
        log_mean += np.outer(rng.normal(size=draw.n_cells), rng.normal(0, 0.15, draw.n_genes))
    mean = draw.depths() * rng.lognormal(-1.2, 1.3, draw.n_genes) * np.exp(log_mean)
    return Simulated(draw.counts(mean, 0.125), {"pseudotime": time}, is_de)
