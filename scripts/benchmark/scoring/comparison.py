"""Methods against each other, always on the genes and replicates that both of them ran."""

from collections import defaultdict
from itertools import permutations
from typing import Any

import pandas as pd

from benchmark.scoring.results import KEY, POWER, Result, Rows, groups, replicates
from benchmark.scoring.scores import margin, over_replicates


def matched(results: list[Result]) -> Rows:
    """Each method's scores on what it shares with each other method."""
    pairs = defaultdict(list)
    for group in groups(results, lambda result: result.case):
        for ours, theirs in permutations(group, 2):
            if scores := ours.scores(theirs):
                pairs[*ours.key.values(), theirs.method].append(scores)
    for names, shared in pairs.items():
        row = dict(zip([*KEY, "against"], names, strict=True))
        yield row | over_replicates(pd.DataFrame(shared))


def versus(results: list[Result]) -> Rows:
    """Power at equal true FDR: the first method's lead over each other, on shared replicates.

    The best peer is the one over which the lead is least, leaving out the first method's own arms.
    """
    for place in groups(results, lambda result: result.case.place):
        baseline, *others = replicates(place)
        rows, peers = [], []
        firsts = {result.case: result for result in baseline}
        for other in others:
            pairs = [(firsts[result.case], result) for result in other if result.case in firsts]
            ours = pd.DataFrame([first.scores(second) for first, second in pairs])
            theirs = pd.DataFrame([second.scores(first) for first, second in pairs])
            if POWER in ours and ours[POWER].notna().all():
                lead = ours[POWER] - theirs[POWER]
                scores = {
                    "role": other[0].role,
                    "baseline": baseline[0].method,
                    "genes_scored": ours["genes_scored"].mean(),
                    "replicates": len(pairs),
                    POWER: theirs[POWER].mean(),
                    "baseline_power": ours[POWER].mean(),
                    "baseline_fdr": sum(first.scores()["fdr"] for first, _ in pairs) / len(pairs),
                    "lead": lead.mean(),
                    "lead_error": lead.sem(),
                    **_interval(lead),
                }
                rows.append(other[0].key | scores)
                if other[0].family != baseline[0].family:
                    peers.append(rows[-1])
        best = min(peers, key=lambda row: row["lead"], default=None)
        yield from (row | {"is_best_peer": row is best} for row in rows)


def _interval(lead: pd.Series) -> dict[str, Any]:
    """Student's paired interval. A lead is called one only if this excludes zero."""
    half = margin(lead) if len(lead) > 1 else float("nan")
    low, high = lead.mean() - half, lead.mean() + half
    outcome = "ahead" if low > 0 else "behind" if high < 0 else "not shown"
    return {"lead_low": low, "lead_high": high, "outcome": outcome}
