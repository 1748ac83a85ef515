"""Compare this source with another copy of it: results, time of warm calls, and peak memory.

    python package/benchmarks/against_release.py OTHER/package/src DATA

DATA is the folder of real data sets that the tests read from PTDE_TEST_DATA. Each copy runs in a
process of its own, and the two take turns, so that a slow spell of the machine hits both alike.
The exit status is 1 if any result differs.
"""

import argparse
import logging
import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import anndata
import numpy as np
import pandas as pd

OWN_SOURCE = Path(__file__).resolve().parents[1] / "src"
TOLERANCE = 1e-9  # relative, and absolute for values under 1
SIMULATED = "simulated"


class Case(NamedTuple):
    data: str
    function: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]


def case(data: str, function: str, *arguments: Any, **options: Any) -> Case:
    return Case(data, function, arguments, options)


def first_component(cells: anndata.AnnData) -> np.ndarray:
    logs = np.log1p(cells.X.toarray().astype(float))
    return np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)[0][:, 0]


ISLETS = ["pseudotime_lineage1", "pseudotime_lineage2", "pseudotime_lineage3"]
FATES, WEIGHTS = ISLETS[:2], ["weight_lineage1", "weight_lineage2"]
DONORS = ["pseudotime_1_2", "pseudotime_1_3"]
pancreas = partial(case, "pancreas_15958genes")
paul = partial(case, "paul15_3004genes")
marrow = partial(case, "bonemarrow_8donors")
tal1 = partial(case, "tal1_chimera_4samples")
monocytes = partial(case, "monocytes_interferon")
mixtures = partial(case, "cell_mixtures_4plates")
simulated = partial(case, SIMULATED)
TEST, CONDITIONS, LINEAGES = "association_test", "condition_test", "lineage_test"
CASES = {
    "pancreas": pancreas(TEST, ISLETS),
    "pancreas, covariates": pancreas(TEST, ISLETS[0], covariates=["phase", "total_counts"]),
    "pancreas, the paper's test": pancreas(TEST, ISLETS[0], depth=None),
    "pancreas, lineages": pancreas(LINEAGES, ISLETS),
    "pancreas, pairs": pancreas(LINEAGES, ISLETS, pairwise=True, genes=["Sst", "Hhex", "Ghrl"]),
    "pancreas, depth": pancreas("depth_score"),
    "Paul, batches": paul(TEST, FATES, weights=WEIGHTS, covariates="batch", min_fold_change=1.5),
    "Paul, given depth": paul(TEST, "pseudotime_monocle", depth="size_factor", inferred=False),
    "Paul, lineages": paul(LINEAGES, FATES, weights=WEIGHTS, covariates="seq_batch"),
    "Paul, lineages in samples": paul(LINEAGES, FATES, weights=WEIGHTS, samples="batch"),
    "Paul, trends": paul("trends", FATES, weights=WEIGHTS, covariates="batch"),
    "Paul, modules": paul("modules", FATES, ["Mpo", "Elane", "Klf1", "Car1"], weights=WEIGHTS),
    "Paul, plot": paul("pl.genes", FATES, ["Mpo", "Klf1"], weights=WEIGHTS),
    "marrow, samples": marrow(TEST, DONORS, samples="sample"),
    "marrow, sex": marrow(CONDITIONS, DONORS[0], "condition", samples="sample"),
    "marrow, sex in cells": marrow(CONDITIONS, DONORS[:1], "condition", samples=None),
    "marrow, age": marrow(CONDITIONS, DONORS[0], "age", samples="sample", covariates="condition"),
    "marrow, plot": marrow("pl.samples", DONORS[0], [True] * 3 + [False] * 117, samples="sample"),
    "Tal1": tal1(CONDITIONS, "dpt_neural_crest", "condition", samples="sample"),
    "Tal1, cells": tal1(CONDITIONS, "dpt_neural_crest", "tomato", samples=None, depth=None),
    "Tal1, plot": tal1("pl.genes", "dpt_neural_crest", "Xist", groups="condition"),
    "monocytes": monocytes(CONDITIONS, "axis", "condition", samples="sample", covariates="donor"),
    "mixtures": mixtures(TEST, "to_H2228", covariates="plate"),
    "mixtures, lineages": mixtures(LINEAGES, ["to_H2228", "to_HCC827"], samples="plate"),
    "read counts": case("lps_100genes", TEST, "pseudotime"),
    "FPKM": case("fpkm/myoblasts", TEST, "hours"),
    "cross-fitting": case("pancreas_100genes", "cross_fit_test", first_component),
    "50,000 cells": simulated(TEST, "time"),
    "50,000 cells, CSC": simulated(TEST, "time", layer="csc"),
    "50,000 cells, CSC lineages": simulated(LINEAGES, ["left", "right"], layer="csc"),
    "50,000 cells, log lineages": simulated(LINEAGES, ["left", "right"], layer="logs", depth=None),
    "50,000 cells, samples": simulated(TEST, "time", samples="donor"),
    "50,000 cells, conditions": simulated(CONDITIONS, "time", "arm", samples="donor"),
    "50,000 cells, lineages": simulated(LINEAGES, ["left", "right"]),
}


def use_source(source: Path) -> None:
    sys.path.insert(0, str(source))
    logging.getLogger("ptde").setLevel(logging.ERROR)


@cache
def load(folder: Path, name: str) -> anndata.AnnData:
    if name != SIMULATED:
        return anndata.read_h5ad(folder / f"{name}.h5ad")
    from workloads import (
        counts,
        log_normalised,
    )  # it imports ptde, which `use_source` has chosen by now

    data = counts(50_000, 1000)
    data.layers.update(csc=data.X.tocsc(), logs=log_normalised(data.X))
    obs, number = data.obs, np.arange(data.n_obs)
    obs["donor"], obs["arm"] = pd.Categorical(number % 8), pd.Categorical(number % 2)
    for side, key in enumerate(["left", "right"]):
        obs[key] = obs["time"].where((obs["time"] < 0.3) | (number // 8 % 2 == side))
    return data


def prepared(folder: Path, name: str) -> Callable[[], Any]:
    import ptde

    data, function, arguments, options = CASES[name]
    owner = ptde.pl if function.startswith("pl.") else ptde
    call = getattr(owner, function.removeprefix("pl."))
    return partial(call, load(folder, data), *arguments, n_jobs=1, **options)


def outcome(folder: Path, name: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table and its record. A plot's table holds the points of its lines."""
    found = prepared(folder, name)()
    if isinstance(found, pd.DataFrame | pd.Series):
        return pd.DataFrame(found), found.attrs.get("ptde", {})
    points = [line.get_xydata() for ax in np.ravel(found) for line in ax.lines]
    return pd.DataFrame(np.vstack(points), columns=["x", "y"]), {}


def seconds(folder: Path, name: str) -> float:
    call, start = prepared(folder, name), time.process_time()
    call()
    return time.process_time() - start


def peak_bytes(folder: Path, name: str) -> int:
    from clocks import extra_bytes

    return extra_bytes(prepared(folder, name))


def column_difference(ours: pd.Series, theirs: pd.Series) -> float:
    if ours.dtype != theirs.dtype or not ours.isna().equals(theirs.isna()):
        return np.inf
    if ours.dtype.kind != "f":
        return 0.0 if ours.equals(theirs) else np.inf
    return float(((ours - theirs).abs() / theirs.abs().clip(lower=1)).fillna(0).max())


def largest_difference(ours: pd.DataFrame, theirs: pd.DataFrame) -> tuple[float, str]:
    """With the column that has it."""
    if not (ours.index.equals(theirs.index) and ours.columns.equals(theirs.columns)):
        return np.inf, "the rows or columns"
    return max((column_difference(ours[name], theirs[name]), name) for name in ours)


def changed_keys(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    """Of the other copy's record, which this one may add to."""

    def is_kept(own: Any, other: Any) -> bool:
        if isinstance(other, dict):
            return not changed_keys(own, other)
        if np.size(other) and np.asarray(other).dtype.kind == "f":
            return own is not None and np.allclose(own, other, TOLERANCE, 0, equal_nan=True)
        return bool(own == other)

    return [key for key in theirs if key != "version" and not is_kept(ours.get(key), theirs[key])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="the other copy's package/src")
    parser.add_argument("data", type=Path, help="the folder of real data sets")
    parser.add_argument("--rounds", type=int, default=7, help="timed calls of each; 0 for none")
    parser.add_argument("--only", default="", help="a pattern in a case's name or function")
    args = parser.parse_args()
    if not (args.source / "ptde").is_dir():
        parser.error(f"{args.source} has no folder ptde.")
    context = multiprocessing.get_context("spawn")
    copies = [
        ProcessPoolExecutor(1, context, use_source, (source,))
        for source in (OWN_SOURCE, args.source.resolve())
    ]

    def in_both(measure: Callable[[Path, str], Any], name: str) -> list[Any]:
        return [copy.submit(measure, args.data, name).result() for copy in copies]

    print("| Case | Largest difference | CPU ms | Over the other's | Peak MB | Over the other's |")
    print("|---|---|---|---|---|---|")
    all_agree = True
    for name in (name for name in CASES if re.search(args.only, f"{name} {CASES[name].function}")):
        (ours, our_record), (theirs, their_record) = in_both(outcome, name)
        difference, column = largest_difference(ours, theirs)
        faults = [column] * (difference > TOLERANCE) + changed_keys(our_record, their_record)
        all_agree &= not faults
        row = [name, f"{difference:.1g}" + (f", DIFFERS in {', '.join(faults)}" if faults else "")]
        if args.rounds and not CASES[name].function.startswith("pl."):
            own, other = np.min([in_both(seconds, name) for _ in range(args.rounds)], axis=0)
            row += [f"{1000 * own:.0f}", f"{own / other:.2f}"]
            own, other = in_both(peak_bytes, name)
            row += [f"{own / 1e6:.1f}", f"{own / other:.2f}"]
        print(f"| {' | '.join(row)} |", flush=True)
    for copy in copies:
        copy.shutdown()
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
