"""FDR and power of the default test, above all where time was inferred from the genes under test.

    python package/benchmarks/inferred_time.py [--scenarios FILE] [--data FOLDER] [--cache FOLDER]

To measure another release on the same data, put its source on PYTHONPATH and keep the cache.
docs/double-dipping.md has the result.
"""

import argparse
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import anndata
import joblib
import numpy as np
from ablation import Scenario, Simulated, altered, inferred, scenarios_in, simulated
from scipy import sparse

import ptde

PANCREAS = ["Dll1", "Epb42", "Notum", "Nkd1", "Nptx2", "Neurog3", "Ins2"]
LINEAGES = [
    ("pancreas_15958genes", "pseudotime_lineage1", PANCREAS),
    ("pancreas_15958genes", "pseudotime_lineage2", ["Neurog3", "Gcg"]),
    ("pancreas_15958genes", "pseudotime_lineage3", ["Neurog3", "Sst"]),
    ("paul15_3004genes", "pseudotime_lineage1", ["Mpo", "Prtn3", "Ctsg", "Elane"]),
    ("paul15_3004genes", "pseudotime_lineage2", ["Gypa", "Car1", "Car2", "Klf1"]),
]


def by_diffusion(data: Simulated, rng: np.random.Generator) -> Simulated:
    """scanpy's diffusion pseudotime, from one end of the first diffusion component."""
    import scanpy as sc  # slow to import

    cells = anndata.AnnData(sparse.csr_matrix(data.counts, dtype=np.float32, copy=True))
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.pca(cells, n_comps=20, svd_solver="covariance_eigh" if cells.n_vars < 1000 else None)
    sc.pp.neighbors(cells, method="gauss", transformer="sklearn")  # nothing to compile
    sc.tl.diffmap(cells)
    cells.uns["iroot"] = cells.obsm["X_diffmap"][:, 1].argmin()
    sc.tl.dpt(cells)
    return replace(data, cells={"pseudotime": cells.obs["dpt_pseudotime"].to_numpy()})


def built_in_scenarios() -> dict[str, Scenario]:
    fitted = partial(simulated, "fitted")
    counts = {
        "600 genes": fitted(5000, 600),
        "300 genes": fitted(5000, 300),
        "100 genes": fitted(5000, 100),
        "faint, 1,000 cells": fitted(1000, effect=0.35),
        "faint, 8,000 cells": fitted(8000, effect=0.35),
        "half as strong": fitted(4000, 1000, effect=0.55),
        "strong, 1,000 cells": fitted(1000),
        "no trajectory": fitted(1000, trajectory=False),
        "noise, 300 genes": simulated("independent", 3000, 300),
    }
    return {
        f"{name}, {way}": altered(scenario, infer)
        for way, infer in (("curve", inferred), ("DPT", by_diffusion))
        for name, scenario in counts.items()
    }


def kept(cache: Path | None, name: str, scenario: Scenario, seed: int) -> Simulated:
    """Drawing a data set and inferring its time take far longer than the test."""
    file = None if cache is None else cache / f"{name}, seed {seed}.joblib"
    if file is not None and file.exists():
        return joblib.load(file)
    data = scenario(seed)
    data = replace(data, counts=sparse.csr_matrix(data.counts, dtype="float32"))
    if file is not None:
        joblib.dump(data, file)
    return data


def measures(data: Simulated, **options: bool) -> list[float]:
    """FDR, power, and the number of false discoveries."""
    result = ptde.association_test(data.counts, np.asarray(data.cells["pseudotime"]), **options)
    is_found, is_de = result["qvalue"].to_numpy() < 0.05, np.asarray(data.is_de, bool)
    n_false, power = is_found[~is_de].sum(), is_found[is_de].mean() if is_de.any() else np.nan
    return [n_false / max(is_found.sum(), 1), power, n_false]


def print_row(name: str, draw: Callable[[int], Simulated], seeds: list[int]) -> None:
    runs = [measures(data) + measures(data, inferred=False) for data in map(draw, seeds)]
    print(f"| {name} |", *(f"{mean:.3f} |" for mean in np.mean(runs, axis=0)), flush=True)


def print_real_lineages(folder: Path) -> None:
    print(
        "\n| Lineage | Found | With `inferred=False` | Markers that are missed |\n|---|---|---|---|"
    )
    for file, key, markers in LINEAGES:
        data = anndata.read_h5ad(folder / f"{file}.h5ad")
        default, measured = (
            ptde.association_test(data, key, inferred=each)["qvalue"] < 0.05
            for each in (True, False)
        )
        missed = ", ".join(gene for gene in markers if not default[gene]) or "None"
        print(f"| {file}, {key} | {default.sum()} | {measured.sum()} | {missed} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scenarios", metavar="FILE", help="more of them, as for ablation.py")
    parser.add_argument("--data", type=Path, help="the folder with the pancreas and Paul data")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep what is drawn")
    parser.add_argument("--where", nargs="*", default=[""], help="scenarios that hold a text")
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(200, 210)))
    args = parser.parse_args()
    logging.getLogger("ptde").setLevel(logging.ERROR)

    scenarios = built_in_scenarios() | (scenarios_in(args.scenarios) if args.scenarios else {})
    print("| Data | FDR | Power | False | With `inferred=False`: FDR | Power | False |")
    print("|---|---|---|---|---|---|---|")
    for name, scenario in scenarios.items():
        if any(text in name for text in args.where):
            print_row(name, partial(kept, args.cache, name, scenario), args.seeds)
    if args.data:
        print_real_lineages(args.data)


if __name__ == "__main__":
    main()
