"""The share of null genes with p below 0.001."""

import pandas as pd

LABEL = "Null p < 0.001"


def score(genes: pd.DataFrame, alpha: float) -> float:
    return (genes.loc[~genes["is_de"], "pvalue"].dropna() < 0.001).mean()
