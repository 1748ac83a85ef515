"""A result's row as text."""

import math

import pandas as pd


def caption(row: pd.Series) -> str:
    """The trend's range and the p-value, whose logarithm serves where it underflows to 0."""
    if not math.isfinite(row["log10_pvalue"]):
        return str(row.get("status", "not tested"))
    if row["log10_pvalue"] >= -3:
        pvalue = f"{10 ** row['log10_pvalue']:.2g}"
    else:
        exponent = math.floor(row["log10_pvalue"] - math.log10(0.95))
        pvalue = f"{10 ** (row['log10_pvalue'] - exponent):.0f}e{exponent}"
    fold = 2 ** row.get("log2_range", math.nan)
    size = f"{float(f'{fold:.2g}'):,.10g}-fold, " if math.isfinite(fold) else ""
    return f"{size}p = {pvalue}"
