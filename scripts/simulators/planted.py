"""Trends planted in real cells.

The cells get times at random, which leaves every gene null with its real noise and correlation.
A trend, or a drift in depth, is then made by keeping each molecule with a chance that follows time.
"""

from dataclasses import dataclass

import numpy as np

from benchmark.draw import Draw, Simulated, require


@dataclass(frozen=True)
class Settings:
    de_fraction: float = 0.2
    fold_change: tuple[float, float] = (2, 6)
    peak_width: float | None = None  # with one, every trend is a peak of this standard deviation
    depth_drift: float = 1.0
    min_cells: int = 20  # genes are drawn from those detected in this many cells

    def __post_init__(self) -> None:
        lowest, highest = self.fold_change
        require(
            {
                "de_fraction must be from 0 to 1": 0 <= self.de_fraction <= 1,
                "fold_change must be [lowest, highest], both above 1": 1 < lowest <= highest,
                "peak_width must be positive": self.peak_width is None or self.peak_width > 0,
                "depth_drift must be positive (1 is no drift)": self.depth_drift > 0,
            }
        )


def simulate(draw: Draw, settings: Settings) -> Simulated:
    real = draw.real_cells().X
    expressed = np.flatnonzero(real.getnnz(axis=0) >= settings.min_cells)
    require(
        {
            f"n_genes must be at most the {len(expressed)} that reach min_cells": (
                draw.n_genes <= len(expressed)
            ),
            "the reference must hold whole counts": bool((real.data % 1 == 0).all()),
        }
    )
    counts = real[:, draw.rng.permutation(expressed)[: draw.n_genes]].tocsc()
    time, is_de = draw.rng.random(draw.n_cells), draw.some_genes(settings.de_fraction)
    depth = settings.depth_drift**time / max(settings.depth_drift, 1)
    for gene in range(draw.n_genes):
        stored = slice(*counts.indptr[gene : gene + 2])
        cells = counts.indices[stored]
        chance = depth[cells]
        if is_de[gene]:
            dip = 1 - _course(time[cells], settings.peak_width, draw.rng)
            chance = chance / draw.rng.uniform(*settings.fold_change) ** dip
        counts.data[stored] = draw.rng.binomial(counts.data[stored].astype(int), chance)
    return Simulated(counts, {"pseudotime": time}, is_de)


def _course(time: np.ndarray, peak_width: float | None, rng: np.random.Generator) -> np.ndarray:
    """From 0 to 1: a ramp, a switch or a broad peak, either way up; or else a narrow peak."""
    since = time - rng.uniform(0.15, 0.85)
    peak = np.exp(-((since / (peak_width or 0.1)) ** 2) / 2)
    if peak_width:
        return peak
    course = (time, (1 + np.tanh(10 * since)) / 2, peak)[rng.integers(3)]
    return course if rng.integers(2) else 1 - course
