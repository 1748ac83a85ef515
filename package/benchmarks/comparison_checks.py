"""Checks of the comparisons beyond comparisons.py. Put another copy's package/src first on
PYTHONPATH to measure that.

    python package/benchmarks/comparison_checks.py power [SCENARIOS.py]
    python package/benchmarks/comparison_checks.py real DATA
    python package/benchmarks/comparison_checks.py screen

SCENARIOS.py defines `study(seed)`: an AnnData with "t", "condition" and "donor" in obs, and "de" in
var. DATA is the folder of real data sets. against_release.py times the other comparisons.
"""

import logging
import runpy
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import ptde

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
SEEDS = range(700, 705)
LINEAGES = [f"pseudotime_lineage{number}" for number in (1, 2, 3)]
Scored = tuple[pd.DataFrame, np.ndarray]  # a result, and which genes truly differ


def workflow_fork(seed: int) -> Scored:
    sys.path.append(str(SCRIPTS))
    from benchmark.draw import Draw

    fork = runpy.run_path(str(SCRIPTS / "simulators" / "fork.py"))
    drawn = fork["simulate"](Draw(1500, 1000, seed), fork["Settings"]())
    weights = {name: drawn.cells[name] for name in ("weight1", "weight2")}
    return ptde.lineage_test(drawn.counts, drawn.cells["pseudotime"], weights=weights), drawn.is_de


def power(scenarios: str | None = None) -> None:
    def study(seed: int) -> Scored:
        data = runpy.run_path(str(scenarios))["study"](seed)
        return ptde.condition_test(data, "t", "condition", samples="donor"), data.var["de"].values

    for case in (workflow_fork, study) if scenarios else (workflow_fork,):
        scores = []
        for table, is_true in map(case, SEEDS):
            found = table["qvalue"].to_numpy() < 0.05
            scores.append([(found & ~is_true).sum() / max(found.sum(), 1), found[is_true].mean()])
        print("{}: FDR {:.3f}, power {:.3f}".format(case.__name__, *np.mean(scores, 0)), flush=True)


def real(folder: str) -> None:
    def read(name: str) -> anndata.AnnData:
        return anndata.read_h5ad(Path(folder, f"{name}.h5ad"))

    def show(name: str, table: pd.DataFrame, markers: str = "") -> None:
        qvalues = table["qvalue"]
        shown = ", ".join(f"{gene} {qvalues[gene]:.0e}" for gene in markers.split())
        print(f"{name}: {(qvalues < 0.05).sum():,} discoveries. {shown}", flush=True)

    pancreas = read("pancreas_15958genes")
    show("Pancreas", ptde.lineage_test(pancreas, LINEAGES), "Sst Hhex Ghrl Ins1 Ins2 Gcg")
    times = pancreas.obs[LINEAGES[0]].to_numpy(copy=True)
    is_first = np.random.default_rng(0).random(len(times)) < 0.5
    for name in ("Random fates", "Random fates, one cell moved"):
        show(name, ptde.lineage_test(pancreas, times, weights={"a": is_first, "b": ~is_first}))
        times[np.nanargmax(times)] *= 1.5
    is_early = times < np.nanquantile(times, 0.7)
    fates = {"a": is_first, "b": ~is_first & is_early}
    show("Random fates, one cut short", ptde.lineage_test(pancreas, times, weights=fates))
    weights = ["weight_lineage1", "weight_lineage2"]
    table = ptde.lineage_test(read("paul15_3004genes"), LINEAGES[:2], weights=weights)
    show("Paul", table, "Mpo Elane Prtn3 Ctsg Klf1 Car1 Car2 Ermap")
    by_sample = partial(ptde.condition_test, samples="sample")
    show("Tal1", by_sample(read("tal1_chimera_4samples"), "dpt_neural_crest", "condition"), "Xist")
    table = by_sample(read("monocytes_interferon"), "axis", "condition", covariates="donor")
    show("Monocytes", table, "ISG15 IFIT1 IFIT3 MX1 CXCL10")

    marrow = read("bonemarrow_8donors")
    donors = marrow.obs["sample"]
    splits = [
        by_sample(marrow, "pseudotime_1_2", donors.isin(half))
        for half in combinations(donors.cat.categories[1:], 4)
    ]
    size = (pd.concat(splits)["pvalue"].dropna() < 0.05).mean()
    count = sum((table["qvalue"] < 0.05).any() for table in splits)
    print(f"Donors: {size:.1%} of p-values are under 0.05; {count} of 35 splits have a discovery.")


def screen(n_cells: str = "100000", n_genes: str = "1000") -> None:
    """200 guides against the reference, and all of them pooled against it."""
    from workloads import counts

    data, rng = counts(int(n_cells), int(n_genes)), np.random.default_rng(0)
    guide = np.where(rng.random(data.n_obs) < 0.1, 0, rng.integers(1, 201, data.n_obs))

    def seconds(call: Callable[[], object]) -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    for name, samples in [("cells", None), ("3 samples", rng.integers(3, size=data.n_obs))]:
        test = partial(ptde.condition_test, data, "time", samples=samples, n_jobs=1)
        calls = [partial(test, guide > 0), partial(test, guide, reference=0, pairwise=True)]
        one, many = np.min(
            [list(map(seconds, calls)) for _ in range(2 + (samples is None))], axis=0
        )
        print(
            f"With {name}: {many:.2f} s, which is {many / one:.1f} times {one:.2f} s.", flush=True
        )


if __name__ == "__main__":
    logging.getLogger("ptde").setLevel(logging.ERROR)
    checks: dict[str, Callable[..., None]] = {"power": power, "real": real, "screen": screen}
    if len(sys.argv) < 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    checks[sys.argv[1]](*sys.argv[2:])
