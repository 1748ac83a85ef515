"""Random untidy designs in which no gene differs. Each must be refused with its cause, or be quiet.

    python package/benchmarks/null_designs.py [--first SEED] [--count N] [--verbose]

The exit status is 1 if over 9% of the designs that run have a discovery, if over 1% have more than
ten, or if a design with two real replicates in each group is refused.
"""

import argparse
import logging
import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import expit

import ptde

N_GENES, TRUNK = 300, 0.3
REAL_REPLICATE = 20  # cells, at times that another such sample and the other group reach too
Rng = np.random.Generator


class Design(NamedTuple):
    cells: pd.DataFrame  # with the true time in "stage", and the observed one in "time"
    is_fork: bool
    features: list[str]


def draw_design(rng: Rng) -> Design:
    chances = {
        "fork": 0.35,
        "partial coverage": 0.35,
        "stages": 0.1,
        "shifted": 0.4,
        "strays": 0.35,
        "unequal": 0.5,
        "noisy": 0.5,
        "paired": 0.35,
    }
    has = {name: rng.random() < chance for name, chance in chances.items()}
    has["unequal"] &= has["fork"]
    per_group = rng.integers(2, 13, 2) if rng.random() < 0.6 else rng.integers(2, 4, 2)
    if has["paired"]:
        per_group[1] = per_group[0]
    group = np.repeat([0, 1], per_group)
    number = np.concatenate([np.arange(count) for count in per_group])
    if rng.random() < 0.5:
        sizes = np.exp(rng.uniform(0, np.log(3000), len(group)))
    else:
        sizes = np.exp(rng.uniform(np.log(20), np.log(1000)) + rng.normal(0, 0.7, len(group)))
    unit = np.arange(len(group)).repeat(np.rint(sizes.clip(1, 3000)).astype(int))

    low, width = np.zeros(len(group)), np.ones(len(group))
    if has["stages"]:
        low, width = number / per_group[group], 1 / per_group[group]
    elif has["partial coverage"]:
        width = np.where(rng.random(len(group)) < 0.5, rng.uniform(0.25, 0.8, len(group)), 1)
        low = rng.random(len(group)) * (1 - width)
    tilt = rng.uniform(0.5, 2.5) * has["shifted"]
    shape = 1 + has["shifted"] * rng.random()
    side = group[unit]
    stage = low[unit] + width[unit] * rng.beta(shape + tilt * side, shape + tilt * (1 - side))
    if has["unequal"]:
        stage *= np.where(side, rng.uniform(0.4, 0.9), 1)
    time = stage + has["noisy"] * rng.uniform(0.02, 0.1) * rng.normal(size=len(unit))
    if has["strays"]:  # a few cells far out in time, and a few with the other group's label
        far, mislabelled = rng.integers(len(unit), size=(2, min(len(unit) // 100 + 1, 12)))
        time[far] = 1 + rng.exponential(0.5, len(far))
        side[mislabelled[:3]] ^= 1
    sample = number[unit] if has["paired"] else unit
    cells = pd.DataFrame({"stage": stage, "time": time, "group": side, "unit": unit})
    cells["sample"] = sample
    if has["fork"]:
        trunk = cells.sample(len(cells) // 4, random_state=rng).assign(group=-1)
        trunk["stage"] = trunk["time"] = -rng.random(len(trunk)) * TRUNK / (1 - TRUNK)
        cells = pd.concat([cells, trunk], ignore_index=True)
        cells[["stage", "time"]] = TRUNK + (1 - TRUNK) * cells[["stage", "time"]]
    return Design(cells, has["fork"], [name for name, is_so in has.items() if is_so])


def draw_counts(rng: Rng, cells: pd.DataFrame) -> AnnData:
    """Two fifths of the genes switch along time. Samples have their own levels and slopes."""
    stage = cells["stage"].to_numpy(np.float32)[:, None]
    switching = np.flatnonzero(rng.random(N_GENES) < 0.4)
    spread = rng.uniform(0.05, 0.25) * rng.lognormal(0, 0.3, N_GENES)
    own = rng.normal(size=(2, cells["unit"].max() + 1, N_GENES)) * spread
    shared = rng.normal(size=(cells["sample"].max() + 1, N_GENES)) * spread / 2
    levels = (own[0] + rng.normal(0, 1.1, N_GENES)).astype(np.float32)
    logs = levels[cells["unit"]] + own[1].astype(np.float32)[cells["unit"]] * (stage - 0.5)
    logs += shared.astype(np.float32)[cells["sample"]] + rng.normal(0, 0.35, (len(cells), 1))
    steps = expit((stage - rng.uniform(0.15, 0.85, len(switching))) / 0.08) - 0.5
    logs[:, switching] += rng.normal(0, 1.5, len(switching)) * steps
    counts = rng.poisson(np.exp(logs) * rng.standard_gamma(4, logs.shape, np.float32) / 4)
    return AnnData(counts.astype(np.float32), cells.rename(index=str))


def has_real_replicates(cells: pd.DataFrame) -> bool:
    """Whether some stretch of time holds `REAL_REPLICATE` cells of two samples in each group.

    The stretch must lie within the middle 90% of each of those samples' times.
    """
    own = cells[cells["group"] >= 0]
    samples = [(key[0], np.sort(t)) for key, t in own.groupby(["group", "sample"])["time"]]
    samples = [(g, t, np.quantile(t, [0.05, 0.95])) for g, t in samples if len(t) >= REAL_REPLICATE]
    for start in (ends[0] for _, _, ends in samples):
        for end in (ends[1] for _, _, ends in samples):
            groups = [
                group
                for group, times, ends in samples
                if ends[0] <= start
                and end <= ends[1]
                and np.diff(np.searchsorted(times, [start, end]))[0] >= REAL_REPLICATE
            ]
            if min(groups.count(0), groups.count(1)) >= 2:
                return True
    return False


def analyse(design: Design, data: AnnData) -> pd.DataFrame:
    group = data.obs["group"]
    if design.is_fork:
        weights = {"A": group != 1, "B": group != 0}
        return ptde.lineage_test(data, "time", weights=weights, samples="sample", n_jobs=1)
    return ptde.condition_test(data, "time", "group", samples="sample", n_jobs=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--verbose", action="store_true", help="name the designs with discoveries")
    args = parser.parse_args()
    logging.getLogger("ptde").setLevel(logging.ERROR)
    found, causes, wrongly_refused = [], Counter[str](), 0
    for seed in range(args.first, args.first + args.count):
        rng = np.random.default_rng(seed)
        design = draw_design(rng)
        try:
            table = analyse(design, draw_counts(rng, design.cells))
        except ptde.InputError as error:
            wrongly_refused += has_real_replicates(design.cells)
            causes[" ".join(word for word in str(error).split()[:6] if word.isalpha())] += 1
            continue
        found.append(np.count_nonzero(table["qvalue"] < 0.05))
        if args.verbose and found[-1]:
            print(f"seed {seed}: {found[-1]} discoveries; {', '.join(design.features)}", flush=True)
    some, many = np.mean(np.array(found) > 0), np.mean(np.array(found) > 10)
    print(f"{len(found)} ran: {some:.1%} have a discovery, and {many:.1%} have more than ten.")
    print(f"{causes.total()} were refused, {wrongly_refused} of them with real replicates:")
    for cause, count in causes.most_common():
        print(f"  {count} {cause} ...")
    return int(some > 0.09 or many > 0.01 or wrongly_refused > 0)


if __name__ == "__main__":
    sys.exit(main())
