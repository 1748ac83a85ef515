"""Each of the paper's claims beside what this run measured, with a verdict where the two compare.

They concern the R package, so they are judged on `pseudotimede-fast` in the scenario named `paper`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from benchmark.plan.plan import PAPER_FOCUS_CELLS, PAPER_SCENARIO, Plan
from benchmark.scoring.collection import Result, answers, found_on_shared_genes, groups
from benchmark.scoring.ranking import both_sides

FAST, FIX, PERMUTE = "pseudotimede-fast", "pseudotimede-fix", "pseudotimede-permute"
SPEED_UPS = {"tradeseq": 298, FIX: 348, "tdeseq": 4408, PERMUTE: 24013}
SPARSE = 0.8  # share of zeros above which the paper calls a gene sparse
_PAPER_GENES = 2000
_CASE_STUDY_CELLS = 35_096
_LEAST_REPLICATES = 3
_TIME_SLACK = 2  # a ratio of times holds within this factor
_SHARE_SLACK = 0.1
_POWER_SLACK = 0.05
_HARMLESS_NULL_RATE = 0.075
_OTHER_MACHINE = "another machine"


class Claim(NamedTuple):
    claim: str
    measured: str
    holds: bool
    differs: list[str]  # how the measurement is unlike the paper's; with any, there is no verdict


@dataclass(frozen=True)
class Evidence:
    """The finished runs of the paper's scenario."""

    rows: pd.DataFrame  # of the summary
    pairs: pd.DataFrame  # the matched table, with both sides
    data_differ: list[str]
    tdeseq_is_default: bool
    inferred: bool
    alpha: float

    def differs(self, rows: pd.DataFrame, accuracy: bool = False) -> list[str]:
        """How the runs in `rows` are unlike those of the paper's main figure."""
        ran = self.rows.merge(rows[["method", "n_cells"]])
        found = {
            "another number of cells": (rows["n_cells"] != PAPER_FOCUS_CELLS).any(),
            "TDEseq's linear model, not its default": not self.tdeseq_is_default
            and (rows["method"] == "tdeseq").any(),
            "too few replicates": accuracy and (ran["replicates_ok"] < _LEAST_REPLICATES).any(),
        }
        return self.data_differ + [text for text, is_so in found.items() if is_so]


def check(
    plan: Plan, summary: pd.DataFrame, matched: pd.DataFrame, results: list[Result]
) -> pd.DataFrame:
    """A row for each claim that this run has something to say on."""
    claims: list[Claim] = []
    alpha = plan.config.alpha
    if scenario := plan.scenarios.get(PAPER_SCENARIO):
        own = (
            scenario.simulator != "fitted" or scenario.settings or scenario.n_genes != _PAPER_GENES
        )
        tdeseq = plan.methods.get("tdeseq")
        evidence = Evidence(
            summary[(summary["scenario"] == PAPER_SCENARIO) & (summary["status"] == "ok")],
            both_sides(matched[matched["scenario"] == PAPER_SCENARIO]),
            data_differ=["other simulation settings"] if own else [],
            tdeseq_is_default=bool(tdeseq and tdeseq.params.get("model") == "lmm"),
            inferred=scenario.pseudotime != "given",
            alpha=alpha,
        )
        claims += simulation_claims(evidence)
        claims += _sparse_misses([r for r in results if r.case.scenario == PAPER_SCENARIO], alpha)
        study = [r for r in results if r.case == plan.case_study and r.case.size is None]
        claims += case_study_claims(study, alpha)
    return table(claims)


def table(claims: list[Claim]) -> pd.DataFrame:
    rows = [
        (claim, measured, "not comparable" if differs else ("does not hold", "holds")[bool(holds)])
        for claim, measured, holds, differs in claims
    ]
    verdicts = pd.DataFrame(rows, columns=["claim", "measured", "verdict"])
    return verdicts.assign(differs=["; ".join(claim.differs) for claim in claims])


def simulation_claims(evidence: Evidence) -> Iterator[Claim]:
    if (evidence.rows["method"] == FAST).any():
        for claims in (_speed, _tdeseq_limit, _calibration, _accuracy, _double_dipping):
            yield from claims(evidence)


def nearest_to(rows: pd.DataFrame, n_cells: int) -> pd.DataFrame:
    """Each method's row at `n_cells`, or else at the nearest size that it ran."""
    distance = (rows["n_cells"] - n_cells).abs()
    return rows.loc[distance.groupby(rows["method"], sort=False).idxmin()]


def _mark(*extrapolated: bool) -> str:
    return " (extrapolated)" if any(extrapolated) else ""


def _speed(evidence: Evidence) -> Iterator[Claim]:
    rows = evidence.rows
    fast = rows[rows["method"] == FAST].set_index("n_cells")
    nearest = nearest_to(rows[rows["n_cells"].isin(fast.index)], PAPER_FOCUS_CELLS)
    for method, own in nearest.groupby("method", sort=False):
        row = own.iloc[0]
        ours = fast.loc[row.n_cells]
        where = f"at {row.n_cells:,} cells{_mark(row.extrapolated, ours.extrapolated)}"
        if method == FAST:
            text = "PseudotimeDE-fast takes 124.29 s of CPU time at 10,000 cells"
            yield Claim(text, f"{row.cpu_seconds:.3g} s {where}", False, [_OTHER_MACHINE])
        elif claimed := SPEED_UPS.get(str(method)):
            ratio = row.cpu_seconds / ours.cpu_seconds
            yield Claim(
                f"It is {claimed:,} times as fast as {method} at 10,000 cells",
                f"{ratio:,.0f} times in CPU time {where}",
                ratio * _TIME_SLACK >= claimed,
                evidence.differs(own),
            )


def _tdeseq_limit(evidence: Evidence) -> Iterator[Claim]:
    for row in evidence.rows.query("method == 'tdeseq' and n_cells >= 50_000")[:1].itertuples():
        measured = f"{row.wall_seconds / 3600:.2g} h at {row.n_cells:,} cells"
        text = "TDEseq does not finish 50,000 cells in 48 h"
        yield Claim(text, measured + _mark(row.extrapolated), False, [_OTHER_MACHINE])


def _calibration(evidence: Evidence) -> Iterator[Claim]:
    rows = evidence.rows[evidence.rows["method"].isin([FAST, *SPEED_UPS])]
    rows = nearest_to(rows.dropna(subset="ks_pvalue"), PAPER_FOCUS_CELLS)
    for method, own in rows.groupby("method", sort=False):
        row, claimed = own.iloc[0], method in (FAST, PERMUTE)
        yield Claim(
            f"Null p-values of {method} are {'' if claimed else 'not '}uniform (KS test at 0.05)",
            f"KS p = {row.ks_pvalue:.2g} on {row.n_null:,.0f} genes at {row.n_cells:,} cells",
            (row.ks_pvalue > 0.05) == claimed,
            # The test's power grows with the genes, so a sample of them would flatter a method.
            evidence.differs(own, accuracy=True) + ["a sample of genes"] * bool(row.extrapolated),
        )


def _accuracy(evidence: Evidence) -> Iterator[Claim]:
    pairs = evidence.pairs
    rows = pairs[(pairs["against"] == FAST) & pairs["method"].isin(SPEED_UPS)]
    rows = nearest_to(rows.dropna(subset="power"), PAPER_FOCUS_CELLS)
    for method, own in rows.groupby("method", sort=False):
        row = own.iloc[0]
        yield Claim(
            f"Its FDR and power are comparable with those of {method}",
            f"FDR {row.their_fdr:.2f} and power {row.their_power:.2f}, against {row.fdr:.2f} and "
            f"{row.power:.2f}, on {row.genes_scored:,.0f} genes at {row.n_cells:,} cells",
            row.their_fdr_low <= max(row.fdr, evidence.alpha)
            and row.their_power >= row.power - _POWER_SLACK,
            evidence.differs(own, accuracy=True),
        )


def _double_dipping(evidence: Evidence) -> Iterator[Claim]:
    rows = evidence.rows[evidence.rows["method"] == FAST].dropna(subset="null_rate")
    if evidence.inferred and len(rows):
        rates = (f"{row.null_rate:.1%} at {row.n_cells:,} cells" for row in rows.itertuples())
        nearest = nearest_to(rows, PAPER_FOCUS_CELLS)
        yield Claim(
            "With a strong signal, inferring pseudotime from the tested genes does little harm",
            f"null genes with p < 0.05: {', '.join(rates)}",
            nearest["null_rate"].iloc[0] <= _HARMLESS_NULL_RATE,
            evidence.differs(nearest, accuracy=True),
        )


def _sparse_misses(results: list[Result], alpha: float) -> Iterator[Claim]:
    shares, sampled = [], False
    for pair in groups((r for r in results if r.method in (FAST, PERMUTE)), lambda r: r.case):
        if (found := found_on_shared_genes(pair, alpha)).shape[1] == 2:
            missed = found.index[found[PERMUTE] & ~found[FAST]]
            shares += next(answers(pair))[1].loc[missed, "zero_share"].tolist()
            sampled |= any(result.row["extrapolated"] for result in pair)
    if shares:
        median = pd.Series(shares).median()
        yield Claim(
            "The genes that it misses and PseudotimeDE-permute finds are very sparse",
            f"{len(shares)} such genes, zero in a median {median:.0%} of cells",
            median > SPARSE,
            ["a sample of genes"] * sampled,
        )


def case_study_claims(study: list[Result], alpha: float) -> Iterator[Claim]:
    trio = {r.method: r for r in study if r.method in (FAST, FIX, "tradeseq")}
    found = found_on_shared_genes(list(trio.values()), alpha)
    if found.shape[1] < 3 or (genes := trio[FAST].genes) is None:
        return
    place = f"on {study[0].case.scenario}"
    differs = ["another data set"] * (study[0].n_cells != _CASE_STUDY_CELLS)
    fast, *others = (trio[name].row["cpu_seconds"] for name in (FAST, FIX, "tradeseq"))
    ratio, mark = min(others) / fast, _mark(*(r.row["extrapolated"] for r in trio.values()))
    yield Claim(
        "On the fibroblasts it takes under 3 h where the other two take over 48 h (16 times)",
        f"{ratio:,.0f} times or more {place}{mark}",
        ratio * _TIME_SLACK >= 16,
        differs,
    )
    found = found[found.any(axis=1)]
    others_alone = found[FIX] & found["tradeseq"] & ~found[FAST]
    sparse = genes.loc[found.index[others_alone], "zero_share"] > SPARSE
    for text, members, claimed in (
        ("are shared by it, PseudotimeDE-fix and tradeSeq", found.all(axis=1), 0.63),
        ("are found by both of the others alone", others_alone, 0.27),
        ("by those two alone are zero in over 80% of cells", sparse, 0.66),
    ):
        if len(members):
            yield Claim(
                f"{claimed:.0%} of the genes found {text}",
                f"{members.mean():.0%} of {len(members):,} genes {place}",
                abs(members.mean() - claimed) <= _SHARE_SLACK,
                differs,
            )
