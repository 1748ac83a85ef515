"""The FDR and power in docs/comparisons.md. speed.py times the same simulations.

Usage: python package/benchmarks/comparisons.py
"""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import ptde

N_GENES, SEEDS = 2000, range(500, 505)
IS_CHANGED = np.arange(N_GENES) % 5 == 0
Rng = np.random.Generator


def waves(time: np.ndarray) -> np.ndarray:
    return np.cos(np.pi * np.outer(time, np.arange(4))) * [1, 1.4, 0.9, 0.7]


def changes(rng: Rng, time: np.ndarray, with_levels: bool) -> np.ndarray:
    """Cells x genes, in natural logarithms: slopes, bumps and, if asked for, as many levels."""
    kind, centre = rng.integers(2 + 2 * with_levels, size=N_GENES), rng.uniform(0.3, 0.7, N_GENES)
    slope = 1.5 * (time[:, None] - 0.5)
    bump = 1.5 * np.exp(-(((time[:, None] - centre) / 0.17) ** 2)) - 0.45
    size = IS_CHANGED * rng.uniform(0.5, 1.3, N_GENES) * rng.choice([-1, 1], N_GENES)
    return size * np.select([kind == 0, kind == 1], [slope, bump], 1.0)


def own_curves(rng: Rng, time: np.ndarray, sample: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """How samples differ without a cause. `scale` has a factor for each."""
    spread = np.outer([0.2, 0.1, 0.1, 0.1], rng.lognormal(0, 0.4, N_GENES))
    logs = np.empty((len(time), N_GENES))
    for number, factor in enumerate(scale):
        logs[sample == number] = waves(time[sample == number]) @ rng.normal(0, factor * spread)
    return logs


def draw(rng: Rng, logs: np.ndarray, **obs: np.ndarray) -> AnnData:
    depth = rng.lognormal(0.5 * obs["time"], 0.4)[:, None]
    means = depth * np.exp(rng.normal(-1, 1.3, N_GENES) + logs)
    counts = sparse.csr_matrix(rng.negative_binomial(4, 4 / (4 + means)), dtype=np.float32)
    return AnnData(counts, pd.DataFrame(obs).rename(index=str))


def trend(rng: Rng, time: np.ndarray) -> np.ndarray:
    return waves(time) @ (rng.normal(0, 0.4, (4, N_GENES)) * (rng.random(N_GENES) < 0.4))


def samples_of(rng: Rng, count: int, cells: int) -> np.ndarray:
    return np.arange(count).repeat(rng.integers(cells // 2, cells * 3 // 2, count))


def study(rng: Rng, first: int, second: int, cells: int, twist: str = "") -> AnnData:
    """The second group lies later. `twist` is "paired" or "outlier"."""
    sample = samples_of(rng, first + second, cells)
    group, donor = sample >= first, sample % first
    time = rng.beta(1 + 0.6 * group, 1.4 - 0.4 * group)
    scale = np.r_[4 if twist == "outlier" else 1, np.ones(first + second - 1)]
    logs = trend(rng, time) + own_curves(rng, time, sample, scale)
    if twist == "paired":
        logs += own_curves(rng, time, donor, np.full(first, 2))
    logs += group[:, None] * changes(rng, time, True)
    return draw(rng, logs, time=time, sample=sample, group=group, donor=donor.astype(str))


def replicated(rng: Rng, count: int, is_course: bool) -> AnnData:
    sample = samples_of(rng, count, 300)
    time = sample // 3 / (count // 3 - 1) if is_course else rng.random(len(sample))
    logs = own_curves(rng, time, sample, np.ones(count)) + changes(rng, time, False)
    return draw(rng, logs, time=time, sample=sample)


def fork(rng: Rng, cells: int) -> AnnData:
    """The trunk ends at 0.35, and the second branch is half as long again as the first."""
    time, is_first = rng.random(cells), rng.random(cells) < 0.5
    along = np.maximum(time - 0.35, 0) / 0.65
    state = rng.integers(2**32)
    parted = changes(np.random.default_rng(state), along, False)
    parted -= changes(np.random.default_rng(state), np.zeros(1), False)
    first = np.where(is_first | (along == 0), time, np.nan)
    second = np.where(~is_first | (along == 0), time + 0.325 * along, np.nan)
    logs = trend(rng, time) + is_first[:, None] * parted
    return draw(rng, logs, time=time, first=first, second=second)


Test = Callable[..., pd.DataFrame]
CONDITIONS = partial(ptde.condition_test, pseudotime="time", condition="group", samples="sample")
DEFAULT = partial(ptde.association_test, pseudotime="time", samples=None)
ALONG_TIME = partial(DEFAULT, samples="sample")
LINEAGES = partial(ptde.lineage_test, pseudotime=["first", "second"])
CASES: dict[str, tuple[Callable[[Rng], AnnData], Test]] = {
    "2 v 2, 1,000 cells each": (lambda r: study(r, 2, 2, 1000), CONDITIONS),
    "4 v 4, 500": (lambda r: study(r, 4, 4, 500), CONDITIONS),
    "4 v 4, 100": (lambda r: study(r, 4, 4, 100), CONDITIONS),
    "10 v 10, 500": (lambda r: study(r, 10, 10, 500), CONDITIONS),
    "3 v 12, 300": (lambda r: study(r, 3, 12, 300), CONDITIONS),
    "4 pairs": (lambda r: study(r, 4, 4, 500, "paired"), partial(CONDITIONS, covariates="donor")),
    "4 v 4, one outlying": (lambda r: study(r, 4, 4, 500, "outlier"), CONDITIONS),
    "8 donors along time": (lambda r: replicated(r, 8, False), ALONG_TIME),
    "4 times x 3 samples": (lambda r: replicated(r, 12, True), ALONG_TIME),
    "fork, 2,000 cells": (lambda r: fork(r, 2000), LINEAGES),
}


def fdr_and_power(table: pd.DataFrame) -> tuple[float, float]:
    found = table["qvalue"].to_numpy() < 0.05
    return (found & ~IS_CHANGED).sum() / max(found.sum(), 1), found[IS_CHANGED].mean()


def accuracy() -> None:
    print("FDR and power as given, and then with cells as the replicates")
    for name, (simulate, test) in CASES.items():
        scores = [
            [*fdr_and_power(test(data)), *fdr_and_power(test(data, samples=None))]
            for data in (simulate(np.random.default_rng(seed)) for seed in SEEDS)
        ]
        print(f"{name:28}", np.mean(scores, axis=0).round(3), flush=True)


if __name__ == "__main__":
    logging.getLogger("ptde").setLevel(logging.ERROR)
    accuracy()
