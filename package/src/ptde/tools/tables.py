"""Lay an analysis out as tables, and store the result in an AnnData."""

import math
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.stats import false_discovery_control

from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.stats.curves import SHAPES
from ptde.stats.status import OK, STATUSES
from ptde.tools.analysis import Analysis, LineageResult

FORMAT_VERSION = 1
_SHAPE_LEVEL = 0.05  # a gene with a larger p-value has no shape to speak of


def benjamini_hochberg(pvalues: Floats) -> Floats:
    """Q-values over the p-values that are not NaN."""
    tested, qvalues = ~np.isnan(pvalues), np.full(len(pvalues), np.nan)
    qvalues[tested] = false_discovery_control(pvalues[tested])
    return qvalues


def result_table(analysis: Analysis) -> pd.DataFrame:
    tables = [_lineage_table(analysis.genes, lineage) for lineage in analysis.lineages]
    return _stack(analysis, tables, place=0)


def _lineage_table(genes: pd.Index, lineage: LineageResult) -> pd.DataFrame:
    test, curves = lineage.tau_star, lineage.curves
    assert test is not None
    pvalues, is_tested = np.exp(test.log_pvalue), test.status == OK
    shapes = np.where(is_tested, np.where(pvalues < _SHAPE_LEVEL, curves.shape, 0), -1)
    return pd.DataFrame(
        {
            "tau_star": test.tau_star,
            "pvalue": pvalues,
            "log10_pvalue": test.log_pvalue / math.log(10),
            "qvalue": benjamini_hochberg(pvalues),
            "effect": test.effect,
            "log2_fold_change": np.where(is_tested, curves.log2_fold_change, np.nan),
            "peak": np.where(is_tested, curves.peak, np.nan),
            "shape": pd.Categorical.from_codes(shapes, SHAPES),
            "n_cells": lineage.n_cells,
            "n_detected": test.n_detected,
            "status": pd.Categorical.from_codes(test.status, STATUSES),
        },
        index=genes,
    )


def trend_table(analysis: Analysis) -> pd.DataFrame:
    tables = [
        pd.DataFrame(
            {
                "gene": analysis.genes.repeat(len(lineage.times)),
                "pseudotime": np.tile(lineage.times, len(analysis.genes)),
                "expression": lineage.curves.expression.ravel(),
            }
        )
        for lineage in analysis.lineages
    ]
    return _stack(analysis, tables, place=1).reset_index(drop=True)


def _stack(analysis: Analysis, tables: list[pd.DataFrame], place: int) -> pd.DataFrame:
    if not analysis.has_lineage_column:
        return tables[0]
    stacked = pd.concat(tables)
    codes = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    names = [lineage.name for lineage in analysis.lineages]
    stacked.insert(place, "lineage", pd.Categorical.from_codes(codes, names))
    return stacked


def check_key(adata: AnnData | None, key: Any) -> None:
    if adata is None:
        raise InputError("`key_added` needs an AnnData to store the result in.")
    if not isinstance(key, str) or key in ("", ".", "..") or "/" in key:
        raise InputError(f"`key_added` must be a name without '/', not {key!r}.")
    earlier = adata.uns.get(key)
    if earlier is not None and not (isinstance(earlier, dict) and "ptde_format" in earlier):
        raise InputError(f"uns[{key!r}] holds something else. Choose another `key_added`.")


def store(adata: AnnData, key: str, result: pd.DataFrame) -> None:
    """Everything goes under one key of uns, so that a rerun replaces all of it."""
    table = result.copy()
    table.attrs = {}
    adata.uns[key] = {
        "ptde_format": FORMAT_VERSION,
        "params": dict(result.attrs["ptde"]),
        "result": table,
    }
