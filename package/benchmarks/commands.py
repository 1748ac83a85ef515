"""The sections of speed.py that time whole processes."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anndata
import clocks
import numpy as np
import pandas as pd
import workloads
from clocks import SCRIPTS, Table

import ptde

TEST = ("test", "--pseudotime", "time")
CONDITIONS = ("conditions", "--pseudotime", "time", "--samples", "sample", "--condition", "group")
LINEAGES = ("lineages", "--pseudotime", "first", "second")


def command(path: Path, *words: object, **options: Any) -> clocks.Process:
    output = path.with_name("out.tsv")
    return clocks.python("-m", "ptde", words[0], path, *words[1:], "-j2", "-o", output, **options)


def _write_case(adata: anndata.AnnData, folder: Path) -> Path:
    """With the columns of every command, and laid out as a case of the workflow."""
    sample, obs = np.arange(adata.n_obs) % 8, adata.obs
    obs["sample"], obs["group"] = pd.Categorical(sample), pd.Categorical(sample % 2)
    obs["first"], obs["second"] = obs["time"].where(sample < 4), obs["time"].where(sample >= 4)
    folder.mkdir()
    adata.write_h5ad(folder / "counts.h5ad")
    obs["time"].rename("pseudotime").to_csv(folder / "pseudotime.tsv", sep="\t")
    case = {"n_cells": adata.n_obs, "task": "association", "covariates": []}
    (folder / "case.json").write_text(json.dumps(case))
    task = {
        "case": str(folder),
        "adapter": str(SCRIPTS / "methods" / "ptde.py"),
        "genes": adata.var_names.tolist(),
        **{"subset": "never", "subsamples": 0, "probe_genes": 0},
        **{"params": {}, "covariates": [], "threads": 2, "seed": 0},
    }
    (folder / "task.json").write_text(json.dumps(task))
    return folder / "counts.h5ad"


def _in_workflow(path: Path) -> clocks.Process:
    """The process that reads a case, warms the method up, times it and writes its answer."""
    worker = ("-m", "benchmark.runner.python_worker", path.parent)
    process = clocks.python(*worker, PYTHONPATH=clocks.python_path(SCRIPTS))
    outcome = json.loads(path.with_name("outcome.json").read_text())
    if outcome["status"] != "ok":
        raise RuntimeError(outcome["message"])
    return process


def commands() -> Table:
    yield ["From .h5ad to table, on two cores", "1,000 x 2,000 at 27%", "35,096 x 12,834 at 15%"]
    runs = {
        "`ptde test`": lambda path: command(path, *TEST),
        "`ptde test --plots`": lambda path: command(path, *TEST, "--plots", path.parent),
        "`ptde conditions`, 4 against 4": lambda path: command(path, *CONDITIONS),
        "`ptde lineages`, 2 lineages": lambda path: command(path, *LINEAGES),
        "The workflow's worker for `ptde`": _in_workflow,
    }
    with TemporaryDirectory() as folder:
        paths = [
            _write_case(workloads.counts(*shape, density=density, drift=2), Path(folder, name))
            for name, shape, density in (("a", (1_000,), 0.27), ("b", (35_096, 12_834), 0.15))
        ]
        for name, run in runs.items():
            yield [name, *(f"{wall:.1f} s, {peak:.2f} GB" for wall, peak in map(run, paths))]


def files() -> Table:
    yield ["From .h5ad to table, on two cores", "Time", "Peak memory"]
    with TemporaryDirectory() as folder:
        path, cells = Path(folder, "cells.h5ad"), Path(folder, "cells.csv")
        tile = workloads.counts(20_000, 20_000, density=0.05, drift=2)
        for n_cells in (100_000, 1_000_000):
            workloads.write_repeated(tile, n_cells, path)
            wall, peak = command(path, *TEST)
            yield [f"{n_cells:,} x 20,000 at 5%", f"{wall:.0f} s", f"{peak:.2f} GB"]
        call = partial(ptde.association_test, anndata.read_h5ad(path, backed="r"), "time")
        delay = clocks.interrupt_delay(call, wall / 3)
        yield ["Ctrl-C a third of the way into that", f"{delay:.2f} s", ""]
        sample = np.random.default_rng(0).integers(200, size=n_cells)
        labels = pd.DataFrame({"sample": sample, "group": sample % 2})
        labels.rename(index="cell{}".format).to_csv(cells)
        wall, peak = command(path, *CONDITIONS, "--cell-table", cells)
        yield ["`ptde conditions` on that, with 200 samples", f"{wall:.0f} s", f"{peak:.2f} GB"]


def start_up() -> Table:
    yield ["Starting", "Time"]
    yield ["`ptde --help`", f"{clocks.python('-m', 'ptde', '--help').wall:.2f} s"]
    imports = clocks.python("-c", "import anndata, numba").wall
    yield ["Importing anndata and numba", f"{imports:.1f} s"]
    with TemporaryDirectory() as folder:
        path = Path(folder, "small.h5ad")
        workloads.counts(1_000, drift=2).write_h5ad(path)
        first = command(path, *TEST, repeats=1, NUMBA_CACHE_DIR=folder).wall
        warm = command(path, *TEST, NUMBA_CACHE_DIR=folder).wall
        yield ["Compiling, on the first run of `ptde test`", f"{first - warm:.0f} s"]
