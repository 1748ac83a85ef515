"""Each of the paper's claims beside what this run measured.

They concern the R package, so they are judged on `pseudotimede-fast` in the first scenario.
"""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from benchmark.collection import Result, found_on_shared_genes
from benchmark.plan import PAPER_FOCUS_CELLS, Plan
from benchmark.ranking import both_sides

FAST, FIX, PERMUTE = "pseudotimede-fast", "pseudotimede-fix", "pseudotimede-permute"
SPEED_UPS = {"tradeseq": 298, FIX: 348, "tdeseq": 4408, PERMUTE: 24013}
SPARSE = 0.8  # share of zeros above which the paper calls a gene sparse
_PAPER_SECONDS = 124.29
_TIME_LIMIT_HOURS = 48
_TIME_SLACK = 2  # hardware differs, so a time or a ratio holds within this factor
_SHARE_SLACK = 0.1
_POWER_SLACK = 0.05


class Claim(NamedTuple):
    claim: str
    measured: str = ""
    holds: bool | None = None


def check(
    plan: Plan, summary: pd.DataFrame, matched: pd.DataFrame, results: list[Result]
) -> pd.DataFrame:
    alpha, scenario = plan.config["alpha"], plan.focus.scenario
    rows = summary[summary["scenario"] == scenario]
    finished = rows[rows["status"] == "ok"]
    study = [r for r in results if r.case == plan.case_study and r.case.size is None]
    claims = [
        *_speed(finished),
        _tdeseq_limit(rows),
        _calibration(finished),
        _accuracy(both_sides(matched[matched["scenario"] == scenario]), alpha),
        _sparse_misses([r for r in results if r.case.scenario == scenario], alpha),
        _double_dipping(finished, not plan.has_given_time(plan.focus)),
        *_case_study(study, alpha),
    ]
    table = pd.DataFrame(claims)
    verdicts = {True: "holds", False: "does not hold", None: "not measured"}
    return table[["claim", "measured"]].assign(verdict=[verdicts[claim.holds] for claim in claims])


def nearest_to(rows: pd.DataFrame, n_cells: int) -> pd.DataFrame:
    """Each method's row at `n_cells`, or else at the nearest size that it ran."""
    distance = (rows["n_cells"] - n_cells).abs()
    return rows.loc[distance.groupby(rows["method"], sort=False).idxmin()]


def _mark(*extrapolated: bool) -> str:
    return " (extrapolated)" if any(extrapolated) else ""


def _speed(finished: pd.DataFrame) -> Iterator[Claim]:
    fast = finished[finished["method"] == FAST].set_index("n_cells")
    text = f"PseudotimeDE-fast takes {_PAPER_SECONDS} s of CPU time at 10,000 cells"
    if PAPER_FOCUS_CELLS in fast.index:
        row = fast.loc[PAPER_FOCUS_CELLS]
        holds = bool(row.cpu_seconds <= _TIME_SLACK * _PAPER_SECONDS)
        yield Claim(text, f"{row.cpu_seconds:.3g} s{_mark(row.extrapolated)}", holds)
    else:
        yield Claim(text)
    others = nearest_to(finished[finished["n_cells"].isin(fast.index)], PAPER_FOCUS_CELLS)
    for method, claimed in SPEED_UPS.items():
        claim = Claim(f"It is {claimed:,} times as fast as {method} at 10,000 cells")
        for other in others[others["method"] == method].itertuples():
            ours = fast.loc[other.n_cells]
            ratio = other.cpu_seconds / ours.cpu_seconds
            mark = _mark(other.extrapolated, ours.extrapolated)
            claim = claim._replace(
                measured=f"{ratio:,.0f} times in CPU time at {other.n_cells:,} cells{mark}",
                holds=bool(ratio * _TIME_SLACK >= claimed)
                if other.n_cells == PAPER_FOCUS_CELLS
                else None,
            )
        yield claim


def _tdeseq_limit(rows: pd.DataFrame) -> Claim:
    text = f"TDEseq does not finish 50,000 cells in {_TIME_LIMIT_HOURS} h"
    large = rows[(rows["method"] == "tdeseq") & (rows["n_cells"] >= 50_000)]
    for row in large.itertuples():
        if row.status != "ok":
            return Claim(text, f"{row.status} at {row.n_cells:,} cells: {row.message}")
        hours = row.wall_seconds / 3600
        measured = f"{hours:.2g} h at {row.n_cells:,} cells{_mark(row.extrapolated)}"
        return Claim(text, measured, bool(hours * _TIME_SLACK >= _TIME_LIMIT_HOURS))
    return Claim(text)


def _calibration(finished: pd.DataFrame) -> Claim:
    text = "Only PseudotimeDE-fast and -permute have uniform null p-values (KS p > 0.05)"
    rows = finished[finished["method"].isin([FAST, *SPEED_UPS])].dropna(subset="ks_pvalue")
    rows = nearest_to(rows, PAPER_FOCUS_CELLS)
    if FAST not in rows["method"].to_numpy():
        return Claim(text)
    measured = "; ".join(
        f"{row.method} {row.ks_pvalue:.2g} ({row.n_null:,.0f} genes, {row.n_cells:,} cells)"
        for row in rows.itertuples()
    )
    agrees = (rows["ks_pvalue"] > 0.05) == rows["method"].isin([FAST, PERMUTE])
    return Claim(text, measured, bool(agrees.all()))


def _accuracy(pairs: pd.DataFrame, alpha: float) -> Claim:
    text = "Its FDR and power are comparable with the others'"
    rows = pairs[(pairs["against"] == FAST) & pairs["method"].isin(SPEED_UPS)].dropna(
        subset="power"
    )
    rows = nearest_to(rows, PAPER_FOCUS_CELLS)
    if rows.empty:
        return Claim(text)
    measured = "; ".join(
        f"FDR {row.their_fdr:.2f} and power {row.their_power:.2f} "
        f"where {row.method} has {row.fdr:.2f} and {row.power:.2f}"
        for row in rows.itertuples()
    )
    controlled = rows["their_fdr_low"] <= rows["fdr"].clip(lower=alpha)
    powerful = rows["their_power"] >= rows["power"] - _POWER_SLACK
    return Claim(text, measured, bool((controlled & powerful).all()))


def _sparse_misses(results: list[Result], alpha: float) -> Claim:
    text = "The genes that it misses and PseudotimeDE-permute finds are very sparse"
    shares: list[float] = []
    compared = 0
    for result in results:
        pair = [r for r in results if r.case == result.case and r.method in (FAST, PERMUTE)]
        if result.method == PERMUTE and result.genes is not None:
            found = found_on_shared_genes(pair, alpha)
            if FAST in found:
                compared += len(found)
                shares += result.genes.loc[
                    found.index[found[PERMUTE] & ~found[FAST]], "zero_share"
                ].tolist()
    if not shares:
        return Claim(text, f"no such gene among {compared:,}" if compared else "")
    median = pd.Series(shares).median()
    measured = f"{len(shares)} of {compared:,} genes, zero in a median {median:.0%} of cells"
    return Claim(text, measured, bool(median > SPARSE))


def _double_dipping(finished: pd.DataFrame, inferred: bool) -> Claim:
    text = "With a strong signal, inferring pseudotime from the tested genes does little harm"
    rows = finished[finished["method"] == FAST].dropna(subset="null_rate")
    if rows.empty or not inferred:
        return Claim(text)
    rates = ", ".join(f"{row.null_rate:.1%} at {row.n_cells:,} cells" for row in rows.itertuples())
    nearest = nearest_to(rows, PAPER_FOCUS_CELLS)["null_rate"].iloc[0]
    return Claim(text, f"null genes with p < 0.05: {rates}", bool(nearest <= 0.075))


def _case_study(study: list[Result], alpha: float) -> Iterator[Claim]:
    texts = (
        "On real data it takes under 3 h where the other two take over 48 h (16 times)",
        "63% of the genes found are shared by it, PseudotimeDE-fix and tradeSeq",
        "27% are found by both of the others alone",
        "66.1% of those are zero in over 80% of cells",
    )
    trio = {r.method: r for r in study if r.method in (FAST, FIX, "tradeseq")}
    found = found_on_shared_genes(list(trio.values()), alpha)
    if found.shape[1] < 3 or (genes := trio[FAST].genes) is None:
        yield from map(Claim, texts)
        return
    place = f"on {study[0].case.scenario}"
    fast, *others = (trio[name].row for name in (FAST, FIX, "tradeseq"))
    ratio = min(row["cpu_seconds"] for row in others) / fast["cpu_seconds"]
    mark = _mark(*(result.row["extrapolated"] for result in trio.values()))
    yield Claim(
        texts[0], f"{ratio:,.0f} times or more {place}{mark}", bool(ratio * _TIME_SLACK >= 16)
    )

    found = found[found.any(axis=1)]
    others_alone = found[FIX] & found["tradeseq"] & ~found[FAST]
    sparse = genes.loc[found.index[others_alone], "zero_share"] > SPARSE
    shares = ((found.all(axis=1), 0.63), (others_alone, 0.27), (sparse, 0.661))
    for text, (members, claimed) in zip(texts[1:], shares, strict=True):
        if members.empty:
            yield Claim(text, f"no such gene {place}")
        else:
            measured = f"{members.mean():.0%} of {len(members):,} genes {place}"
            yield Claim(text, measured, bool(abs(members.mean() - claimed) <= _SHARE_SLACK))
