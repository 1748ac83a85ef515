"""Read a table from `association_test`: its best rows, one lineage, and p-values as text."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde.errors import unknown_name

FDR = 0.05


def strongest(result: pd.DataFrame, count: int) -> NDArray[np.intp]:
    """Positions of up to `count` rows with q below FDR, smallest p-value first."""
    found = np.flatnonzero(result["qvalue"] < FDR)
    return found[np.argsort(result["log10_pvalue"].to_numpy()[found], kind="stable")[:count]]


def rows_of_lineage(result: pd.DataFrame, lineage: str) -> pd.DataFrame:
    if "lineage" not in result:
        return result
    names = result["lineage"].astype(str)
    if not (names == lineage).any():
        raise unknown_name("lineage in the table named", lineage, names.unique())
    return result[names == lineage]


def caption(row: pd.Series) -> str:
    """The statistic and p-value. The logarithm serves where the p-value underflows to 0."""
    if not math.isfinite(row["log10_pvalue"]):
        return str(row.get("status", "not tested"))
    if row["log10_pvalue"] >= -3:
        pvalue = f"{10 ** row['log10_pvalue']:.2g}"
    else:
        exponent = math.floor(row["log10_pvalue"] - math.log10(0.95))
        pvalue = f"{10 ** (row['log10_pvalue'] - exponent):.0f}e{exponent}"
    return f"τ* = {row['tau_star']:.2g}, p = {pvalue}"
