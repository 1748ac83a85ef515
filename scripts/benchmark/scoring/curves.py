"""What a method's order of the genes would find at any cut-off, whatever its p-values claim."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_TIE_BREAKS = 200  # random orders of the tied genes, over which power is averaged


def order(genes: pd.DataFrame) -> pd.Series:
    """Lowest for the likeliest gene: its p-value, or else its q-value, or else minus its score."""
    for name, sign in (("pvalue", 1), ("qvalue", 1), ("score", -1)):
        if name in genes and genes[name].notna().any():
            return sign * genes[name]
    return genes["pvalue"]


def cut_offs(genes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The true FDR and the power at each distinct p-value. Tied genes are found together."""
    sizes, n_de = _ties(genes)
    true, found = n_de.cumsum(), sizes.cumsum()
    return (found - true) / found, true / max(genes["is_de"].sum(), 1)


def power_at(genes: pd.DataFrame, fdrs: ArrayLike) -> np.ndarray:
    """For each limit on the true FDR, the highest power within it. NaN if no gene is DE.

    It is the expectation over the orders of tied genes, so that many p-values of zero with one
    null gene too many among them do not count as no power at all.
    """
    sizes, n_de = _ties(genes)
    starts, rng = sizes.cumsum() - sizes, np.random.default_rng(0)
    is_de = np.arange(sizes.sum()) < np.repeat(starts + n_de, sizes)
    mixed = (n_de > 0) & (n_de < sizes)
    orders = np.tile(is_de, (_TIE_BREAKS if mixed.any() else 1, 1))
    for start, size in zip(starts[mixed], sizes[mixed], strict=True):
        tied = orders[:, start : start + size]
        rng.permuted(tied, axis=1, out=tied)
    true, found = orders.cumsum(axis=1), np.arange(1, len(is_de) + 1)
    fdr = (found - true) / found
    best = [true.max(axis=1, where=fdr <= limit, initial=0).mean() for limit in np.asarray(fdrs)]
    return np.array(best) / (genes["is_de"].sum() or np.nan)


def _ties(genes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct place in the order, its genes and its DE genes."""
    values = order(genes).to_numpy(float)
    known = ~np.isnan(values)
    _, level, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    return sizes, np.bincount(level[genes["is_de"].to_numpy(bool)[known]], minlength=len(sizes))
