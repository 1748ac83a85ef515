"""What a method's order of the genes would find at any cut-off, whatever its p-values claim."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def cut_offs(genes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The true FDR and the power at each distinct p-value. Tied genes are found together."""
    order = genes["pvalue" if genes["pvalue"].notna().any() else "qvalue"].to_numpy(float)
    is_de, known = genes["is_de"].to_numpy(bool), ~np.isnan(order)
    _, level, sizes = np.unique(order[known], return_inverse=True, return_counts=True)
    true = np.bincount(level, is_de[known], len(sizes)).cumsum()
    found = sizes.cumsum()
    return (found - true) / found, true / max(is_de.sum(), 1)


def power_at(genes: pd.DataFrame, fdrs: ArrayLike) -> np.ndarray:
    """For each limit on the true FDR, the highest power within it. NaN if no gene is DE."""
    fdr, power = cut_offs(genes)
    best = np.max(power * (fdr <= np.asarray(fdrs)[:, None]), axis=1, initial=0)
    return best if genes["is_de"].any() else best * np.nan
