"""Rank methods within each scenario and size: one plus the number of methods that do better.

Accuracy is compared pair by pair, on the genes that both methods tested, and power at equal
true FDR.
"""

import pandas as pd

_PLACE = ["scenario", "n_cells"]
CRITERIA = ["calibration", "fdr", "power", "time", "memory"]


def rank(summary: pd.DataFrame, matched: pd.DataFrame, alpha: float) -> pd.DataFrame:
    finished = summary[summary["status"] == "ok"].set_index(["method", *_PLACE])
    rivals = pd.MultiIndex.from_frame(matched[["against", *_PLACE]]).isin(finished.index)
    pairs = both_sides(matched)[rivals]
    beaten = pairs[["method", *_PLACE]].assign(
        calibration=pairs["their_ks_distance"] < pairs["ks_distance"],
        fdr=pairs["their_fdr"].clip(lower=alpha) < pairs["fdr"],  # all controlled FDRs tie
        power=pairs["their_power_at_fdr"] > pairs["power_at_fdr"],
    )
    ranks = 1 + beaten.groupby(["method", *_PLACE]).sum().reindex(finished.index, fill_value=0)
    ranks = ranks.where(finished[["ks_distance", "fdr", "power_at_fdr"]].notna().to_numpy())
    ranks["time"] = finished.groupby(_PLACE)["cpu_seconds"].rank(method="min")
    # The peak on a sample of genes says too little about the peak on all of them.
    peaks = finished["peak_mb"].where(~finished["extrapolated"].astype(bool))
    ranks["memory"] = peaks.groupby(_PLACE).rank(method="min")
    return ranks[CRITERIA].astype("Int64").reset_index()


def both_sides(matched: pd.DataFrame) -> pd.DataFrame:
    """Each row of the matched table, with the other method's scores as `their_` columns."""
    keys = ["method", "against", *_PLACE]
    theirs = matched.set_index(["against", "method", *_PLACE]).rename_axis(keys)
    return matched.join(theirs.add_prefix("their_"), on=keys)
