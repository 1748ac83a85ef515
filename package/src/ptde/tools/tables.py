"""Lay an analysis out as tables."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde.result import Trends
from ptde.stats.curves import SHAPES
from ptde.stats.curves.least_change import log_pvalue_of_range
from ptde.stats.status import OK, STATUSES
from ptde.tools.analysis import Analysis, LineageResult

_SHAPE_LEVEL = 0.05  # a gene with a larger p-value has no shape to speak of
_SHAPE, _STATUS = pd.CategoricalDtype(SHAPES), pd.CategoricalDtype(STATUSES)


def benjamini_hochberg(pvalues: Floats) -> Floats:
    """Q-values over the p-values that are not NaN."""
    from scipy.stats import false_discovery_control  # slow to import

    is_tested, qvalues = ~np.isnan(pvalues), np.full(len(pvalues), np.nan)
    qvalues[is_tested] = false_discovery_control(pvalues[is_tested])
    return qvalues


def result_table(analysis: Analysis, min_fold_change: float = 1.0) -> pd.DataFrame:
    tables = {
        lineage.name: _lineage_table(analysis.genes, lineage, min_fold_change)
        for lineage in analysis.lineages
    }
    table = stack(tables, "lineage" if analysis.has_lineage_column else None, place=0)
    names = [lineage.time_names for lineage in analysis.lineages]
    for column in ("peak", "onset") if any(names) else ():
        table[column] = name_times([each[column].to_numpy() for each in tables.values()], names)
    return table


def name_times(
    times: Sequence[Floats], names: Sequence[Mapping[float, str] | None]
) -> Floats | pd.Categorical:
    """Join the lineages' times. Where time points have names, each becomes the nearest one's."""
    if not any(names):
        return np.concatenate(times)
    labels: list[str | None] = []
    categories: list[str] = []
    for own, known in zip(times, names, strict=True):
        known = dict(sorted((known or {t: f"{t:g}" for t in own[~np.isnan(own)]}).items()))
        points, texts = np.array(list(known)), list(known.values())
        nearest = np.searchsorted((points[1:] + points[:-1]) / 2, own)
        labels += np.array([*texts, None])[np.where(np.isnan(own), -1, nearest)].tolist()
        categories += texts
    return pd.Categorical(labels, list(dict.fromkeys(categories)), ordered=True)


def _lineage_table(genes: pd.Index, lineage: LineageResult, min_fold_change: float) -> pd.DataFrame:
    test, curves = lineage.test, lineage.curves
    assert test is not None
    log_pvalues = log_pvalue_of_range(test.log_pvalue, curves, min_fold_change)
    pvalues, is_tested = np.exp(log_pvalues), test.status == OK
    changes = (test.log_pvalue < math.log(_SHAPE_LEVEL)) & is_tested
    shapes = np.where(is_tested, np.where(changes, curves.shape, SHAPES.index("flat")), -1)
    return pd.DataFrame(
        {
            "tau_star": test.tau_star,
            "pvalue": pvalues,
            "log10_pvalue": log_pvalues / math.log(10),
            "qvalue": benjamini_hochberg(pvalues),
            "effect": test.effect,
            "log2_fold_change": np.where(is_tested, curves.log2_fold_change, np.nan),
            "log2_range": np.where(is_tested, curves.log2_range, np.nan),
            "score": np.where(is_tested, curves.score, np.nan),
            "onset": np.where(shapes > 0, curves.onset, np.nan),
            "peak": np.where(is_tested, curves.peak, np.nan),
            "shape": pd.Categorical.from_codes(shapes, dtype=_SHAPE),
            "n_cells": np.full(len(genes), lineage.n_cells),
            "n_detected": test.n_detected,
            "status": pd.Categorical.from_codes(test.status, dtype=_STATUS),
            "trend_pvalue": np.exp(test.trend_log_pvalue),
            "tau_star_pvalue": np.exp(test.tau_star_log_pvalue),
        },
        index=genes,
    )


def trends_of(analysis: Analysis) -> dict[str, Trends]:
    return {lineage.name: lineage.trends for lineage in analysis.lineages}


def trend_table(analysis: Analysis) -> pd.DataFrame:
    return tidy_trends(trends_of(analysis), "lineage" if analysis.has_lineage_column else None)


def tidy_trends(trends: Mapping[str, Trends], label: str | None) -> pd.DataFrame:
    """Tidy, with the keys of `trends` in a column named `label`, if that is given."""
    tables = {
        name: pd.DataFrame(
            {
                "gene": curves.genes.repeat(len(curves.times)),
                "pseudotime": np.tile(curves.times, len(curves.genes)),
                "expression": curves.expression().ravel(),
                **dict(zip(("lower", "upper"), map(np.ravel, curves.band()), strict=True)),
            }
        )
        for name, curves in trends.items()
    }
    return stack(tables, label, place=1).reset_index(drop=True)


def stack(tables: Mapping[str, pd.DataFrame], label: str | None, place: int) -> pd.DataFrame:
    if label is None:
        return next(iter(tables.values()))
    stacked = pd.concat(tables.values())
    codes = np.repeat(np.arange(len(tables)), [len(table) for table in tables.values()])
    stacked.insert(place, label, pd.Categorical.from_codes(codes, list(tables)))
    return stacked
