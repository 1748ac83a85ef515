"""The most DE genes that any cut-off finds while the true FDR stays within alpha."""

import pandas as pd

from benchmark.scoring.curves import power_at

LABEL = "Power at equal FDR"


def score(genes: pd.DataFrame, alpha: float) -> float:
    return power_at(genes, [alpha])[0]
