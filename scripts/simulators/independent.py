"""Independent null genes in any number, to measure calibration far into the tail."""

from dataclasses import dataclass

import numpy as np

from benchmark.draw import Draw, Simulated


@dataclass(frozen=True)
class Settings:
    means: tuple[float, float] = (1, 8)  # the lowest and highest of the genes' mean counts
    ties: tuple[float, ...] = ()  # shares of the cells at each time point; the rest are untied


def simulate(draw: Draw, settings: Settings) -> Simulated:
    time = np.arange(draw.n_cells, dtype=float)
    ends = np.cumsum([0, *settings.ties]) * draw.n_cells
    for start, end in zip(ends[:-1].round(), ends[1:].round(), strict=True):
        time[int(start) : int(end)] = start
    means = draw.rng.uniform(*settings.means, draw.n_genes)
    counts = np.array([draw.counts(means, 0.5) for _ in time], np.int32)
    return Simulated(counts, {"pseudotime": time}, np.zeros(draw.n_genes, bool))
