"""The paper's findings, each beside what this run measured and what differs in the set-up.

They concern the R package, so they are measured on `pseudotimede-fast`, in the scenario named
`paper` and in any variant of it, such as `paper-scdesign3`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmark.plan.design import PAPER_FOCUS_CELLS, PAPER_SCENARIO, Design
from benchmark.scoring.results import Result, found_on_shared_genes, groups, kept_from
from benchmark.scoring.scores import interval, margin, over_replicates

FAST, FIX, PERMUTE = "pseudotimede-fast", "pseudotimede-fix", "pseudotimede-permute"
TRADESEQ, TDESEQ = "tradeseq", "tdeseq"
SPARSE = 0.8  # share of zeros above which the paper calls a gene sparse
COLUMNS = ["part", "claim", "paper", "scenario", "measured", "differs", "kept_from"]
_NAMES = {
    FAST: "PseudotimeDE-fast",
    TRADESEQ: "tradeSeq",
    FIX: "PseudotimeDE-fix",
    TDESEQ: "TDEseq",
    PERMUTE: "PseudotimeDE-permute",
}
_SPEED_UPS = {TRADESEQ: "298", FIX: "348", TDESEQ: "4,408", PERMUTE: "over 24,013"}
_TDESEQ_GAVE_UP_AT = 50_000

Replicates = list[Result]


class Claim(NamedTuple):
    claim: str
    paper: str
    measured: str
    runs: list[Result]  # that were measured; with none, this run does not test the claim
    n_cells: int | None = None  # the paper's, if its figure is for one size


def table(design: Design, results: list[Result]) -> pd.DataFrame:
    """Empty unless PseudotimeDE-fast ran in the paper's scenario."""
    ran = [r for r in results if r.method in design.methods and r.row["status"] != "not_installed"]
    parts = []
    for runs in groups(ran, lambda result: result.case.scenario):
        name = runs[0].case.scenario
        if name.partition("-")[0] == PAPER_SCENARIO and _nearest(runs, FAST):
            parts.append(("Simulation", name, _simulation(design, runs)))
    if parts:
        study = [r for r in ran if r.case == design.case_study and r.case.size is None]
        name = design.case_study.scenario if study else ""
        parts.append(("Case study", name, _case_study(study, design.config.alpha)))
    rows = [
        (part, claim, paper, name, measured or "not run", _differs(runs, n_cells), kept_from(runs))
        for part, name, claims in parts
        for claim, paper, measured, runs, n_cells in claims
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _simulation(design: Design, runs: list[Result]) -> Iterator[Claim]:
    fast = _nearest(runs, FAST)
    yield Claim(
        "Set-up",
        "scDesign3 fitted to dentate gyrus; 2,000 genes, 20% of them DE; 10 CPUs",
        _set_up(design, fast),
        [],
    )
    seconds = _geometric_mean([run.row["cpu_seconds"] for run in fast])
    yield Claim(f"CPU seconds of {_NAMES[FAST]}", "124.29", seconds, fast, PAPER_FOCUS_CELLS)
    # The paper does not say which of TDEseq's models it ran, so each that ran here is shown.
    models = {
        name: f"TDEseq's {'mixed' if method.params['model'] == 'lmm' else 'linear'} model"
        for name, method in design.methods.items()
        if method.adapter.path.stem == TDESEQ and "model" in method.params
    }
    arms = {name: {name: label} for name, label in _NAMES.items()}
    arms[TDESEQ] = models or arms[TDESEQ]
    for method, paper in _SPEED_UPS.items():
        for arm, label in arms[method].items():
            yield _speed_up(f"Times as fast as {label}", paper, runs, arm)
    for arm, label in arms[TDESEQ].items():
        large = [run for run in runs if run.method == arm and run.n_cells >= _TDESEQ_GAVE_UP_AT]
        yield _long_run(f"Time of {label} at 50,000 cells", large[:1])
    for method in _NAMES:
        paper = "yes" if method in (FAST, PERMUTE) else "no"
        for arm, label in arms[method].items():
            claim = f"Null p-values of {label} pass a KS test at 0.05"
            yield _calibration(claim, paper, _nearest(runs, arm, scored=True))
    for method in _NAMES:
        for arm, label in arms[method].items():
            yield _accuracy(f"FDR and power of {label}", _nearest(runs, arm, scored=True))
    yield _double_dipping([] if design.has_given_time(fast[0].case) else runs)
    yield _sparse_misses(runs, design.config.alpha)


def _set_up(design: Design, fast: Replicates) -> str:
    scenario = design.scenarios[fast[0].case.scenario]
    settings = "".join(f", {key} = {value}" for key, value in scenario.settings.items())
    simulator = Path(scenario.simulator).stem
    name = {"fitted": "Our simulator", "scdesign3": "scDesign3"}.get(simulator, simulator)
    source = scenario.reference or "its built-in profile of pancreas"
    threads = fast[0].row["threads"]
    return f"{name} fitted to {source}{settings}; {scenario.n_genes:,} genes; {threads} CPU"


def _nearest(runs: list[Result], method: str, scored: bool = False) -> Replicates:
    """A method's finished runs at the paper's size, or else at the nearest that it has."""
    own = [run for run in runs if run.method == method and run.row["status"] == "ok"]
    sizes = groups((run for run in own if run.genes is not None or not scored), lambda r: r.n_cells)
    return min(sizes, key=lambda size: abs(size[0].n_cells - PAPER_FOCUS_CELLS), default=[])


def _pairs(runs: list[Result], method: str) -> list[tuple[Result, Result]]:
    """PseudotimeDE-fast's run beside `method`'s, on each matrix that both finished."""
    fast = {run.case: run for run in runs if run.method == FAST and run.row["status"] == "ok"}
    others = _nearest([run for run in runs if run.case in fast], method)
    return [(fast[other.case], other) for other in others]


def _speed_up(claim: str, paper: str, runs: list[Result], method: str) -> Claim:
    pairs = _pairs(runs, method)
    ratios = [other.row["cpu_seconds"] / fast.row["cpu_seconds"] for fast, other in pairs]
    used = [run for pair in pairs for run in pair]
    return Claim(claim, paper, _geometric_mean(ratios), used, PAPER_FOCUS_CELLS)


def _long_run(claim: str, runs: list[Result]) -> Claim:
    outcomes = [
        f"{run.row['cpu_seconds'] / 3600:.2g} CPU hours"
        if run.row["status"] == "ok"
        else f"not finished: {run.row['message']}"
        for run in runs
    ]
    return Claim(claim, "not finished in 48 hours", "".join(outcomes), runs, _TDESEQ_GAVE_UP_AT)


def _calibration(claim: str, paper: str, runs: Replicates) -> Claim:
    measured = ""
    if runs and (pvalues := _scores(runs)["ks_pvalue"].dropna()).size:
        passed, listed = (pvalues > 0.05).sum(), ", ".join(f"{p:.2g}" for p in pvalues)
        measured = f"in {passed} of {len(pvalues)} replicates (p = {listed})"
    return Claim(claim, paper, measured, runs, PAPER_FOCUS_CELLS)


def _accuracy(claim: str, runs: Replicates) -> Claim:
    form = (
        "FDR {fdr:.3f} ({fdr_low:.3f} to {fdr_high:.3f}), "
        "power {power:.3f} ({power_low:.3f} to {power_high:.3f})"
    )
    measured = form.format(**over_replicates(_scores(runs))) if runs else ""
    return Claim(claim, "alike in all five methods", measured, runs, PAPER_FOCUS_CELLS)


def _double_dipping(runs: list[Result]) -> Claim:
    fast = [run for run in runs if run.method == FAST and run.genes is not None]
    rates = []
    for size in groups(fast, lambda run: run.n_cells):
        scores = _scores(size)
        rate = _share(scores["null_rate"], scores["n_null"].sum())
        rates.append(f"{rate} at {size[0].n_cells:,} cells")
    claim = f"Null genes with p < 0.05 by {_NAMES[FAST]}, on a pseudotime inferred from all genes"
    return Claim(claim, "no figure; double dipping is called mild", "; ".join(rates), fast)


def _sparse_misses(runs: list[Result], alpha: float) -> Claim:
    pairs, zeros = _pairs(runs, PERMUTE), []
    for fast, permute in pairs:
        if fast.genes is not None and permute.genes is not None:
            found = found_on_shared_genes([fast, permute], alpha)
            zeros += list(fast.genes.loc[found.index[found[PERMUTE] & ~found[FAST]], "zero_share"])
    measured = "there is no such gene" if pairs else ""
    if zeros:
        measured = f"{len(zeros)} genes, zero in {min(zeros):.0%} to {max(zeros):.0%} of cells"
    claim = f"Genes that {_NAMES[PERMUTE]} finds and {_NAMES[FAST]} misses"
    return Claim(claim, "very sparse", measured, [run for pair in pairs for run in pair])


def _case_study(study: list[Result], alpha: float) -> Iterator[Claim]:
    trio = {r.method: r for r in study if r.method in (FAST, FIX, TRADESEQ) and r.genes is not None}
    papers = {
        "Set-up": "lung fibroblasts, 35,096 cells x 12,834 genes",
        f"Times as fast as the faster of {_NAMES[FIX]} and tradeSeq": "over 16",
        "Share of the genes found that all three methods find": "63%",
        f"Share that {_NAMES[FIX]} and tradeSeq find, and {_NAMES[FAST]} misses": "27%",
        "Share of those that are zero in over 80% of cells": "66.1%",
    }
    runs = list(trio.values()) if len(trio) == 3 else []
    figures = _overlap(trio, alpha) if runs else [""] * len(papers)
    for (claim, paper), measured in zip(papers.items(), figures, strict=True):
        yield Claim(claim, paper, measured, runs)


def _overlap(trio: dict[str, Result], alpha: float) -> list[str]:
    fast = trio[FAST]
    assert fast.genes is not None
    found = found_on_shared_genes(list(trio.values()), alpha)
    size = f"{fast.case.scenario}, {fast.n_cells:,} cells x {len(found):,} genes"
    slower = min(trio[name].row["cpu_seconds"] for name in (FIX, TRADESEQ))
    found = found[found.any(axis=1)]
    missed = found[FIX] & found[TRADESEQ] & ~found[FAST]
    sparse = fast.genes.loc[found.index[missed], "zero_share"] > SPARSE
    shares = [
        f"{_share(pd.Series([genes.mean()]), len(genes))} of {len(genes):,} genes"
        if len(genes)
        else "there is no such gene"
        for genes in (found.all(axis=1), missed, sparse)
    ]
    return [size, _geometric_mean([slower / fast.row["cpu_seconds"]]), *shares]


def _scores(runs: Replicates) -> pd.DataFrame:
    return pd.DataFrame(run.scores() for run in runs)


def _share(shares: pd.Series, trials: int) -> str:
    low, high = interval(shares, trials)
    return f"{shares.mean():.1%} ({low:.1%} to {high:.1%})"


def _geometric_mean(values: list[float]) -> str:
    """With its 95% interval, if there are replicates."""
    if not values:
        return ""
    logs = pd.Series(np.log(values))
    mean, low, high = (
        f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        for value in np.exp(logs.mean() + margin(logs) * np.array([0, -1, 1]))
    )
    return f"{mean} ({low} to {high})" if len(values) > 1 else mean


def _differs(runs: list[Result], n_cells: int | None) -> str:
    """How these runs are unlike the paper's, beyond the set-up that a scenario's runs all share."""
    notes = [f"{run.n_cells:,} cells" for run in runs if n_cells not in (None, run.n_cells)]
    notes += [f"a sample of {r.row['genes_run']:,} genes" for r in runs if r.row["extrapolated"]]
    if len({run.case for run in runs}) == 1 and runs[0].case.size:
        notes.append("one replicate")
    if any(len({r.row["hardware"] for r in case}) > 1 for case in groups(runs, lambda r: r.case)):
        notes.append("run on different machines")
    return "; ".join(dict.fromkeys(notes))
