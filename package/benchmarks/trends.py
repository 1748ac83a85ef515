"""The figures of docs/trends.md: trends against mgcv, `min_fold_change`, and modules.

Usage: python package/benchmarks/trends.py [--seeds 1 2] [--no-mgcv]. mgcv takes a minute a seed.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

import ptde

N_CELLS, LEVELS, DISPERSION = 1500, (0.1, 1, 10), 1 / 3
Rng = np.random.Generator


def bump(t: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((t - centre) / width) ** 2)


# Logarithms of the mean.
CURVES: dict[str, Callable[[np.ndarray, Rng], np.ndarray]] = {
    "flat": lambda t, r: 0 * t,
    "line": lambda t, r: r.uniform(0.5, 2.5) * r.choice([-1, 1]) * t,
    "switch": lambda t, r: r.uniform(1, 3) * expit((t - r.uniform(0.25, 0.75)) / 0.015),
    "sigmoid": lambda t, r: r.uniform(1, 3) * expit((t - r.uniform(0.25, 0.75)) / 0.08),
    "peak": lambda t, r: r.uniform(1, 2.5) * bump(t, r.uniform(0.25, 0.75), 0.13),
    "pulse": lambda t, r: r.uniform(1, 3) * bump(t, r.uniform(0.2, 0.8), 0.04),
    "wave": lambda t, r: r.uniform(0.3, 1) * np.sin(4 * np.pi * t + r.uniform(0, 6)),
}
TIMES: dict[str, Callable[[Rng], np.ndarray]] = {
    "even": lambda r: r.random(N_CELLS),
    "scarce start": lambda r: np.r_[r.uniform(0, 0.6, 120), r.uniform(0.6, 1, N_CELLS - 120)],
    "two clumps": lambda r: np.r_[r.beta(1.5, 30, 900), r.random(150), r.beta(40, 6, 450)],
}


def draw(rng: Rng, logs: list[np.ndarray], levels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Counts, the cells' depths, and the means at depth 1."""
    means, depth = np.exp(logs).T, rng.lognormal(0, 0.45, N_CELLS)
    means, depth = means * levels / means.mean(axis=0), depth / depth.mean()
    noise = rng.gamma(1 / DISPERSION, DISPERSION, means.shape)
    return rng.poisson(means * depth[:, None] * noise), depth, means


def mgcv(times: np.ndarray, depth: np.ndarray, counts: np.ndarray, k: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        cells, fitted = Path(folder, "cells.csv"), Path(folder, "fitted.csv")
        table = pd.DataFrame({"time": times, "depth": depth}).join(pd.DataFrame(counts))
        table.to_csv(cells, index=False)
        script = Path(__file__).with_name("trends_mgcv.R")
        subprocess.run(["Rscript", script, cells, fitted, str(k)], check=True)
        return pd.read_csv(fitted).to_numpy()


def accuracy(seed: int, design: str, with_mgcv: bool) -> pd.DataFrame:
    """For each gene, the root mean square error of its logarithm in the cells, and the coverage."""
    rng = np.random.default_rng(seed)
    times = TIMES[design](rng)
    genes = pd.MultiIndex.from_product([CURVES, LEVELS, range(3)]).to_frame(
        False, ["curve", "level", "n"]
    )
    counts, depth, means = draw(
        rng, [CURVES[c](times, rng) for c in genes.curve], genes.level.to_numpy()
    )
    trends = ptde.trends(counts, times, depth=depth, inferred=False).groupby("gene")

    def errors(column: str) -> np.ndarray:
        fitted = [np.interp(times, own.pseudotime, np.log(own[column])) for _, own in trends]
        return np.transpose(fitted) - np.log(means)

    genes["ptde"] = np.sqrt(np.mean(errors("expression") ** 2, axis=0))
    covers = (errors("lower") < 0) & (errors("upper") > 0)
    spans = np.gradient(np.sort(times))
    genes["cells covered"] = covers.mean(axis=0)
    genes["time covered"] = np.average(covers[times.argsort()], axis=0, weights=spans)
    for k in (10, 20) if with_mgcv else ():
        wrong = np.log(mgcv(times, depth, counts, k) / means)
        genes[f"mgcv, k = {k}"] = np.sqrt(np.mean(wrong**2, axis=0))
    return genes.drop(columns="n").assign(design=design)


def least_change(seed: int, design: str) -> dict[str, object]:
    """Half of 3,000 genes are flat, and the rest span from 1 to 2.5 times."""
    rng = np.random.default_rng(seed)
    times, folds = TIMES[design](rng), np.r_[np.ones(1500), rng.uniform(1, 2.5, 1500)]
    shapes = [CURVES[name](times, rng) for name in rng.choice(list(CURVES)[1:], 3000)]
    logs = [
        rng.choice([-1, 1]) * np.log(f) * s / np.ptp(s) for f, s in zip(folds, shapes, strict=True)
    ]
    counts = draw(rng, logs, rng.lognormal(0, 1.3, 3000))[0]
    row: dict[str, object] = {"design": design}
    for least in (1, 1.5):
        found = ptde.association_test(counts, times, min_fold_change=least)["qvalue"] < 0.05
        row[f"under 1.5, at {least}"] = np.mean(folds[found] < 1.5)
        row[f"power over 2, at {least}"] = found[folds > 2].mean()
    return row


def modules(seed: int, design: str, n_genes: int = 1000) -> dict[str, object]:
    """Five modules among as many flat genes. Their genes differ in level, height and timing."""
    rng = np.random.default_rng(seed)
    times, truth = TIMES[design](rng), rng.choice(5, n_genes, p=[0.3, 0.1, 0.15, 0.2, 0.25])
    courses = [
        lambda t: expit((0.2 - t) / 0.06),
        *(lambda t, centre=centre: bump(t, centre, 0.1) for centre in (0.3, 0.5, 0.7)),
        lambda t: expit((t - 0.8) / 0.06),
    ]
    logs = [rng.uniform(1, 2.5) * courses[m](times + rng.normal(0, 0.02)) for m in truth]
    counts = draw(rng, logs + [0 * times] * n_genes, rng.lognormal(-0.3, 1, 2 * n_genes))[0]
    result = ptde.association_test(counts, times)
    start = time.process_time()
    found = ptde.modules(counts, times, result=result)["module"]
    seconds, planted = time.process_time() - start, found[found.index < n_genes]
    row = {"design": design, "genes": len(found), "modules": found.max(), "seconds": seconds}
    return row | {"ARI": adjusted_rand_score(truth[planted.index], planted)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4])
    parser.add_argument("--no-mgcv", action="store_true")
    args = parser.parse_args()
    cases = [(seed, design) for seed in args.seeds for design in TIMES]
    genes = pd.concat(accuracy(*case, not args.no_mgcv) for case in cases)
    for by in ("design", "curve", "level"):
        means = genes.groupby(by).mean(numeric_only=True)
        ratios = means.filter(like="mgcv").rdiv(means["ptde"], axis=0).add_prefix("error over ")
        print(ratios.join(means.filter(like="covered")).round(2).to_string())
    changes = pd.DataFrame(least_change(*case) for case in cases)
    print(changes.groupby("design").mean().round(3).to_string())
    groups = [*(modules(*case) for case in cases), modules(args.seeds[0], "even", 10_000)]
    print(pd.DataFrame(groups).round(2).to_string())


if __name__ == "__main__":
    main()
