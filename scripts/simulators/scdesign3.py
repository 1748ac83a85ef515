"""The paper's own simulator: the R package scDesign3, fitted to the scenario's `reference`."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmark.data import r_call
from benchmark.draw import Draw, Simulated, require

R_PACKAGES = ["scDesign3"]
_CALLS = Path(__file__).with_suffix(".R")


@dataclass(frozen=True)
class Settings:
    de_fraction: float = 0.2

    def __post_init__(self) -> None:
        require({"de_fraction must be from 0 to 1": 0 <= self.de_fraction <= 1})


def fit(draw: Draw, settings: Settings) -> None:
    from benchmark.data.reference import sample

    real = sample(draw.real_cells(), n_genes=draw.n_genes, seed=draw.seed)
    n_expressed = real.counts.shape[1]
    require({f"n_genes must be at most the {n_expressed} expressed": n_expressed == draw.n_genes})
    with TemporaryDirectory() as folder:
        counts = Path(folder, "counts")
        real.counts.toarray().astype(np.int32).tofile(counts)
        r_call.call(
            _CALLS, "fit", counts=counts, time=real.time.tolist(), seed=draw.seed, model=draw.model
        )


def simulate(draw: Draw, settings: Settings) -> Simulated:
    n_de = round(settings.de_fraction * draw.n_genes)
    with TemporaryDirectory() as name:
        size = {"n_cells": draw.n_cells, "n_de": n_de}
        r_call.call(_CALLS, "draw", model=draw.model, seed=draw.seed, folder=name, **size)
        counts, is_de = (np.fromfile(Path(name, file), np.int32) for file in ("counts", "is_de"))
        time = np.fromfile(Path(name, "time"))
    return Simulated(counts.reshape(draw.n_cells, -1), {"pseudotime": time}, is_de)
