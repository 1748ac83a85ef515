"""Turn off each patch of the default test in turn, and print what is lost without it.

    python package/benchmarks/ablation.py [--scenarios FILE] [--cells FILE KEY] [--only TEXT ...]

A patch is a constant or a step that corrects the plain method. docs/ablation.md has the result.
"""

import argparse
import logging
import pkgutil
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import anndata
import numba
import numpy as np
import pandas as pd
from numba.extending import is_jitted
from scipy import sparse

import ptde

SCRIPTS = Path(__file__).parents[2] / "scripts"
sys.path.insert(0, str(SCRIPTS))  # the simulators import from there

from benchmark.data.pseudotime import infer  # noqa: E402
from benchmark.draw import Draw, Simulated  # noqa: E402

Scenario = Callable[[int], Simulated]  # from a seed
NEVER = (1e9, 2e9)  # the ends of a ramp that nothing reaches
ALWAYS = (-2.0, -1.0)
ALONE = "depth=None"  # a scenario whose name starts so is tested by t* alone

# What each patch is, and the names under `ptde` with the values that turn it off.
PATCHES: dict[str, dict[str, Any]] = {
    "Depth: abundant genes weigh less": {"stats.depth._SATURATING_MEAN": 1e12},
    "Depth: floor": {"stats.shared.fit._LEAST_DEPTH": 0.0},
    "Composition: damping of rare genes": {"stats.composition._UNDAMPED_COUNTS": 1e-9},
    "Robust fit: Student's start": {"stats.across_genes._STUDENT_STEPS": 0},
    "Robust fit: bisquare": {"stats.across_genes._OUTLYING": 1e9},
    "Programs: further refinements": {"stats.shared.fit._MOST_REFINEMENTS": 1},
    "Leak: early exit": {"stats.shared.leak._HINT": 0.0},
    "Leak: rising limit": {"stats.shared.leak._LEAK_PER_RATIO": 0.0},
    "Leak: taper": {"stats.shared.leak._TAPER": 1e-9},
    "Leak: change outside programs": {"stats.shared.leak._OUTSIDE_SHARES": ALWAYS},
    "Leak: typical gene's change": {"stats.shared.leak._TYPICAL_CHANGES": NEVER},
    "Leak: best-measured genes": {"stats.shared.leak._BEST_GENES": 1.0},
    "Leak: the noise edges": {"stats.shared.leak._noise_edge": lambda *_: 0.0},
    "Leak: largest shift": {"stats.shared.leak.LARGEST_SHIFT": 30.0},
    "Corrections: only if counts predict time": {"stats.shared.fit._PREDICTED_SHARES": ALWAYS},
    "Overfit: leading direction": {"stats.shared.overfit._LEADING_MEDIAN": 1e9},
    "Overfit: other directions": {"stats.shared.overfit._OTHER_MEDIAN": 1e9},
    "Overfit: only if the median shows it": {
        "stats.shared.overfit._LEADING_MEDIAN": 0.0,
        "stats.shared.overfit._OTHER_MEDIAN": 0.0,
    },
    "Overfit: groups of genes": {"stats.shared.overfit._GROUPS": 1},
    "Trend: inflation": {"stats.trend.genes._inflation": lambda leak: 1.0},
    "Trend: weights of cells": {"stats.trend.tables._POWER_STEP": 0.0},
    "Trend: floor in those weights": {"stats.trend.tables._LEAST_EXPOSURE": 0.0},
    "Trend: Poisson's unit": {"stats.trend.genes._poisson_dispersion": lambda dispersions: 1.0},
    "Trend: pooled variance, rare genes": {"stats.trend.genes._KURTOSIS_VARIANCE": 0.0},
    "Trend: pooled variance, covariates": {"stats.trend.genes._FEATURE_VARIANCE": 0.0},
    "Trend: sample of term moments": {"stats.trend.tables._MOST_POINTS": 10**9},
    "Bumps": {"stats.trend.tables._FEWEST_BINS_FOR_BUMPS": 10**9},
    "Bumps: none in few bins": {"stats.trend.tables._FEWEST_BINS_FOR_BUMPS": 0},
    "Parts: learnt weights": {"stats.trend.weights._PRIOR_GENES": 1e9},
    "Parts: clear genes left out": {"stats.trend.weights._BEYOND_DOUBT": 1e3},
    "Parts: prior weight": {"stats.trend.weights._PRIOR_GENES": 0.0},
    "Combination: caps": {"stats.trend.genes._BUMPS_CAP": 1.0, "stats.joint._TAU_STAR_CAP": 1.0},
    "Combination: weight of t\\*": {"stats.joint._TAU_STAR_SHARES": (0.5, 0.5)},
    "Thinning: only a clear drift": {
        "design.levelling._FIRST_EVIDENCE": 0.0,
        "design.levelling._LATER_EVIDENCE": 0.0,
    },
    "Thinning: stricter for later terms": {"design.levelling._LATER_EVIDENCE": 2.0},
    "Thinning: each stratum's slope": {"design.levelling._own_slopes": lambda *_: 0.0},
    "Thinning: matched quantiles": {"design.levelling._beyond_drift": lambda *_: 0.0},
    "Thinning: shallowest cells spared": {"design.levelling._SPARED": 0.0},
    "Thinning: floor under shifts": {"stats.thinning._LEAST_OWN_SHARE": 0.0},
    "Strata: smaller if confounded": {"design.strata._SMALLEST_STRATUM": 64},
    "Strata: floor under spread": {"design.strata._LEAST_SPREAD": 1e-9},
    "Strata: time points pooled": {"design.strata._holds_times_evenly": lambda *_: False},
}


def simulated(
    simulator: str, n_cells: int, n_genes: int = 2000, reference: Any = None, **settings: Any
) -> Scenario:
    module = runpy.run_path(str(SCRIPTS / "simulators" / f"{simulator}.py"))
    chosen = module["Settings"](**settings)
    return lambda seed: module["simulate"](Draw(n_cells, n_genes, seed, reference), chosen)


def altered(scenario: Scenario, alter: Callable[..., Simulated], **settings: Any) -> Scenario:
    return lambda seed: alter(scenario(seed), np.random.default_rng([seed, 1]), **settings)


def inferred(data: Simulated, rng: np.random.Generator) -> Simulated:
    time = infer(sparse.csr_matrix(data.counts), seed=int(rng.integers(2**31)))
    return replace(data, cells={"pseudotime": time})


def thinned(data: Simulated, rng: np.random.Generator, chance: Callable[..., Any]) -> Simulated:
    """Keep each molecule with `chance(cells, rng)`: for each cell, or for each cell and gene."""
    counts, cells = sparse.csr_matrix(data.counts).toarray(), pd.DataFrame(data.cells)
    kept = rng.binomial(counts.astype(int), np.reshape(chance(cells, rng), (len(cells), -1)))
    return replace(data, counts=kept)


def with_covariate(
    data: Simulated, rng: np.random.Generator, noise: float, batches: int = 0, effect: float = 0.0
) -> Simulated:
    """Time plus noise, cut into `batches` if any. Up to `effect` of a gene's counts go with it."""
    time = np.asarray(data.cells["pseudotime"])
    covariate = pd.Series(time / time.max() + rng.normal(0, noise, len(time))).rank(pct=True)
    if effect:
        slopes = rng.uniform(-effect, effect, data.counts.shape[1])
        chances = 1 - np.maximum(slopes, 0) + np.outer(covariate, slopes)
        data = thinned(data, rng, lambda *_: chances)
    if batches:
        covariate = pd.qcut(covariate, batches, labels=False).astype(str)
    return replace(data, cells={"pseudotime": time, "x": covariate}, covariates=["x"])


def spreading(cells: pd.DataFrame, rng: np.random.Generator) -> Any:
    """Chances under which the spread of depth grows with time."""
    return 0.1 ** (0.5 + cells.pseudotime * (rng.random(len(cells)) - 0.5))


def staged(data: Simulated, rng: np.random.Generator) -> Simulated:
    """Four batches that hardly overlap in time, each gene being expressed in only one."""
    data = with_covariate(data, rng, noise=0.05, batches=4)
    own = rng.integers(4, size=data.counts.shape[1]).astype(str)
    return replace(data, counts=data.counts * (np.asarray(data.cells["x"])[:, None] == own))


def unfiltered(data: Simulated, rng: np.random.Generator) -> Simulated:
    """With 5,000 more flat genes, each in a handful of cells."""
    totals = np.asarray(data.counts.sum(axis=1)).ravel()
    rare = rng.poisson(np.outer(totals / totals.mean(), rng.uniform(0.001, 0.01, 5000)))
    is_de = np.append(data.is_de, np.zeros(5000))
    return replace(data, counts=np.hstack([data.counts, rare]), is_de=is_de)


def as_reads(data: Simulated, rng: np.random.Generator) -> Simulated:
    counts = sparse.csr_matrix(data.counts, dtype=float)
    counts.data = np.ceil(rng.gamma(counts.data, 300))
    return replace(data, counts=counts)


def built_in_scenarios() -> dict[str, Scenario]:
    fitted, null = partial(simulated, "fitted"), partial(simulated, "independent", n_genes=10_000)
    weak = partial(fitted, fold_change=[1.5, 4])
    flat = fitted(1000, trajectory=False)(0)
    planted = partial(simulated, "planted", 1000, 1000, anndata.AnnData(flat.counts))

    def among_common_genes(scenario: Scenario) -> Scenario:
        """Rare genes alone would give no depth."""

        def add(data: Simulated, rng: np.random.Generator) -> Simulated:
            common = rng.poisson(3.0, (len(data.counts), 200))
            is_de = np.append(data.is_de, np.zeros(200))
            return replace(data, counts=np.hstack([data.counts, common]), is_de=is_de)

        return altered(scenario, add)

    rare = among_common_genes(null(500, means=(0.01, 0.04)))
    return {
        "weak": weak(1000),
        "80 cells": fitted(80),
        "weak, 8,000 cells": fitted(8000, 1000, fold_change=[1.2, 2], depth_drift=2),
        "steep drift": weak(1000, depth_drift=20),
        "batches": weak(1000, batches=4, batch_confounding=0.7, depth_drift=2),
        "time points": weak(1000, time_points=5, batches=2),
        "narrow peaks": planted(fold_change=(4, 12), peak_width=0.03),
        "very narrow peaks": planted(fold_change=(6, 20), peak_width=0.01),
        "most genes fall": planted(de_fraction=0.45, fold_change=(4, 12), peak_width=0.2),
        "dispersion": simulated("dispersion", 1000, 1000),
        "heavy tails": simulated("heavy-tails", 2000, 1000),
        "programs": simulated("programs", 2000),
        "reads": altered(weak(1000, depth_drift=2), as_reads),
        "inferred": altered(fitted(1000), inferred),
        "inferred, 8,000 cells": altered(fitted(8000), inferred),
        "inferred, faint": altered(fitted(1000, effect=0.35), inferred),
        "inferred, faint, 8,000 cells": altered(fitted(8000, effect=0.35), inferred),
        "inferred, 300 genes": altered(fitted(3000, 300), inferred),
        "100 genes": fitted(3000, 100, fold_change=[1.2, 2]),
        "covariate": altered(weak(1000), with_covariate, noise=0.25, effect=0.9),
        "covariate, time points": altered(
            weak(1000, time_points=4), with_covariate, noise=1.5, effect=0.9
        ),
        "drift in one batch": altered(
            weak(1000, batches=4),
            thinned,
            chance=lambda cells, _: np.where(cells.batch == "batch1", 0.2**cells.pseudotime, 1),
        ),
        "drift in 30 batches": altered(
            weak(1500, batches=30),
            thinned,
            chance=lambda cells, _: 0.2 ** (cells.pseudotime * (cells.batch.cat.codes % 2)),
        ),
        "drift in spread": altered(weak(2000), thinned, chance=spreading),
        "nearly empty stretch": altered(
            weak(1000), thinned, chance=lambda cells, _: np.where(cells.pseudotime > 0.85, 0.003, 1)
        ),
        "nearly empty cells": altered(
            weak(1000), thinned, chance=lambda _, rng: np.where(rng.random(1000) < 0.1, 0.003, 1)
        ),
        "spread and empty cells": altered(
            altered(weak(2000, 1000), thinned, chance=spreading),
            thinned,
            chance=lambda _, rng: np.where(rng.random(2000) < 0.002, 0.01, 1),
        ),
        "inferred, half as strong": altered(fitted(4000, 1000, effect=0.55), inferred),
        "close covariate": altered(weak(3000, 1000), with_covariate, noise=0.1, effect=1),
        f"{ALONE}, close covariate": altered(weak(3000, 500), with_covariate, noise=0.1, effect=1),
        f"{ALONE}, time points": weak(600, 1000, time_points=3, batches=2),
        "null, 40 cells": null(40),
        "null, one stage each": among_common_genes(altered(null(300, means=(0.03, 1)), staged)),
        "null, rare": rare,
        "null, rare, tied": among_common_genes(null(500, means=(0.01, 0.05), ties=(0.9,))),
        "null, rare, time points": among_common_genes(
            null(500, means=(0.01, 0.05), ties=(0.8, 0.15, 0.04, 0.01))
        ),
        "null, rare, two times": among_common_genes(
            null(500, means=(0.01, 0.05), ties=(0.95, 0.05))
        ),
        "null, rare, batches": altered(rare, with_covariate, noise=0.25, batches=4),
        "null, rare, covariate": altered(rare, with_covariate, noise=0.25),
    }


def scenarios_in(path: str) -> dict[str, Scenario]:
    def drawn(draw: Callable[[int], anndata.AnnData], seed: int) -> Simulated:
        data = draw(seed)
        return Simulated(data.X, {"pseudotime": data.obs["t"]}, data.var["de"])

    draws = runpy.run_path(path)["ASSOCIATION"]
    return {f"file: {name}": partial(drawn, draw) for name, draw in draws.items()}


def beside_real_genes(path: str, key: str, n_flat: int) -> Scenario:
    data = anndata.read_h5ad(path)
    data.obs["pseudotime"] = data.obs[key]
    data = data[data.obs[key].notna()]
    return simulated("flat", data.n_obs, data.n_vars + n_flat, data, real_genes=data.n_vars)


@contextmanager
def turned_off(values: dict[str, Any]) -> Iterator[None]:
    """numba freezes a constant into cached code, so a package whose kernels read it is compiled
    afresh, without the cache."""
    with ExitStack() as stack:
        for target, value in values.items():
            module, _, name = f"ptde.{target}".rpartition(".")
            stack.enter_context(mock.patch(f"{module}.{name}", value))
            own = filter(is_jitted, vars(pkgutil.resolve_name(module)).values())
            if any(name in function.py_func.__code__.co_names for function in own):
                _compile_afresh(module.rpartition(".")[0], stack)
        yield


def _compile_afresh(package: str, stack: ExitStack) -> None:
    fresh: dict[Any, Any] = {}
    for module in [module for name, module in sys.modules.items() if name.startswith(package)]:
        for name, old in list(vars(module).items()):
            if is_jitted(old):
                fresh.setdefault(old, numba.jit(**old.targetoptions)(old.py_func))
                stack.enter_context(mock.patch.object(module, name, fresh[old]))


def measure(data: Simulated, depth: str | None, level: float) -> dict[str, float]:
    """Power counts the genes of unknown truth too, which are real ones on their real time."""
    covariates = [np.asarray(data.cells[name]) for name in data.covariates] or None
    time = np.asarray(data.cells["pseudotime"])
    result = ptde.association_test(data.counts, time, covariates=covariates, depth=depth)
    is_found, is_flat = result["qvalue"].to_numpy() < 0.05, np.asarray(data.is_de) == 0
    null = result["pvalue"][is_flat].dropna()
    return {
        "power": np.nan if is_flat.all() else is_found[~is_flat].mean(),
        "fdr": np.nan if is_flat.all() else is_found[is_flat].sum() / max(is_found.sum(), 1),
        "size": (null < 0.05).mean(),
        "tail": (null < level).mean() / level if is_flat.all() else np.nan,
    }


def worst(on: pd.Series, off: pd.Series, sign: int, digits: int) -> str:
    """Where turning a patch off moves a measure furthest in the direction of `sign`."""
    harm = (sign * (off - on)).dropna()
    if not (harm >= 0.5 * 10**-digits).any():
        return ""
    name = harm.idxmax()
    return f"{on[name]:.{digits}f} → {off[name]:.{digits}f} ({name})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--scenarios",
        metavar="FILE",
        help="add those of a Python file, whose ASSOCIATION maps names to functions from a seed to "
        'an AnnData with obs["t"] and var["de"]',
    )
    parser.add_argument(
        "--cells",
        nargs=2,
        action="append",
        default=[],
        metavar=("FILE", "KEY"),
        help="add real cells on their own pseudotime, with flat genes planted beside theirs",
    )
    parser.add_argument("--only", nargs="*", default=[""], help="patches whose names hold a text")
    parser.add_argument("--where", nargs="*", default=[""], help="the same for scenarios")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--level", type=float, default=0.001, help="of the last column")
    parser.add_argument("--output", help="write every run's measures to this CSV file")
    args = parser.parse_args()
    logging.getLogger("ptde").setLevel(logging.ERROR)

    scenarios = built_in_scenarios() | (scenarios_in(args.scenarios) if args.scenarios else {})
    for file, key in args.cells:
        name = f"real: {Path(file).stem.split('_')[0]}"
        scenarios[name] = beside_real_genes(file, key, 1000)
        scenarios[f"{name}, unfiltered"] = altered(beside_real_genes(file, key, 1), unfiltered)
    drawn = {}
    for name, scenario in scenarios.items():
        for seed in args.seeds if any(text in name for text in args.where) else ():
            data = scenario(seed)
            drawn[name, seed] = replace(
                data, counts=sparse.csr_matrix(data.counts, dtype="float32")
            )

    def run() -> pd.DataFrame:
        rows = {
            (name, seed): measure(data, None if name.startswith(ALONE) else "auto", args.level)
            for (name, seed), data in drawn.items()
        }
        return pd.DataFrame(rows).T.rename_axis(["scenario", "seed"])

    runs = {"": run()}
    on = runs[""].groupby("scenario").mean()
    print(f"| Patch | Power | FDR | Size at 0.05 | Size at {args.level}, over that level |")
    print("|---|---|---|---|---|")
    for patch in (patch for patch in PATCHES if any(text in patch for text in args.only)):
        with turned_off(PATCHES[patch]):
            runs[patch] = run()
        off = runs[patch].groupby("scenario").mean()
        harms = [
            worst(on["power"], off["power"], -1, 3),
            worst(on["fdr"], off["fdr"], 1, 3),
            worst(on["size"], off["size"], 1, 3),
            worst(on["tail"], off["tail"], 1, 1),
        ]
        print("|", " | ".join([patch, *harms]), "|", flush=True)
    if args.output:
        pd.concat(runs, names=["patch"]).to_csv(args.output)


if __name__ == "__main__":
    main()
