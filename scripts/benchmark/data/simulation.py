"""The simulation step: call a simulator's file, check what it returns, and store it as a case."""

from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

from benchmark.data import cases
from benchmark.draw import Draw, require
from benchmark.plan.entries import TASK_COLUMNS
from benchmark.plan.simulators import Simulator
from benchmark.storage import replacing


def fit(
    model: Path,
    simulator: Path,
    settings: dict[str, Any],
    n_genes: int,
    seed: int,
    reference: Path | None = None,
) -> None:
    """The slow part of a simulator that has one, which all of a scenario's matrices share."""
    cells = cases.read(reference) if reference else None
    with replacing(model) as draft:
        draw = Draw(cells.n_obs if cells is not None else 0, n_genes, seed, cells, draft)
        Simulator(simulator, settings).fit(draw)


def simulate(
    case: Path,
    simulator: Path,
    settings: dict[str, Any],
    n_cells: int,
    n_genes: int,
    seed: int,
    reference: Path | None = None,
    model: Path | None = None,
) -> None:
    source = Simulator(simulator, settings)
    cells = cases.read(reference) if reference else None
    drawn = source.simulate(Draw(n_cells, n_genes, seed, cells, model))
    counts = cases.tidy(drawn.counts)
    obs = pd.DataFrame({name: np.asarray(column) for name, column in drawn.cells.items()})
    needed = ["pseudotime", *TASK_COLUMNS[source.task], *drawn.covariates]
    require(
        {
            f"the simulator must draw {n_cells} cells x {n_genes} genes, not {counts.shape}": (
                counts.shape == (n_cells, n_genes)
            ),
            "its counts must be finite and not negative": bool(
                np.isfinite(counts.data).all() and (counts.data > 0).all()
            ),
            f"its cells must have {needed}, with a value for each cell": set(needed) <= set(obs)
            and len(obs[needed].dropna()) == n_cells,
            "its is_de must have a value for each gene": np.shape(drawn.is_de) == (n_genes,),
        }
    )
    var = pd.DataFrame(index=_names("gene", n_genes))
    data = anndata.AnnData(counts, obs=obs.set_axis(_names("cell", n_cells)), var=var)
    cases.write(case, data, drawn.is_de, drawn.covariates, seed, source.task)


def _names(prefix: str, n: int) -> pd.Index:
    return pd.Index([f"{prefix}{i}" for i in range(1, n + 1)], dtype=object)
