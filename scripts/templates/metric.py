"""A template: copy it anywhere, and put your metric in score(). See docs/adding-scenarios.md."""

import pandas as pd

LABEL = "DE among the top 50"


def score(genes: pd.DataFrame, alpha: float) -> float:
    """`genes` has a row for each gene of one run: pvalue, qvalue, is_de and zero_share."""
    return genes.nsmallest(50, "pvalue")["is_de"].mean()
