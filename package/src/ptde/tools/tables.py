"""Lay results out as tables."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde.inputs.study import Study
from ptde.result import Trends
from ptde.stats.status import STATUSES

Columns = dict[str, np.ndarray | pd.Categorical]
_STATUS = pd.CategoricalDtype(STATUSES)


def benjamini_hochberg(pvalues: Floats) -> Floats:
    """Q-values over the p-values that are not NaN."""
    from scipy.stats import false_discovery_control  # slow to import

    is_tested, qvalues = ~np.isnan(pvalues), np.full(len(pvalues), np.nan)
    qvalues[is_tested] = false_discovery_control(pvalues[is_tested])
    return qvalues


def gene_table(study: Study, log_pvalues: Floats, columns: Columns) -> pd.DataFrame:
    """A row for each gene asked for: its p-value and q-value, and then a test's own `columns`.

    The arrays may hold several sets of those genes in turn.
    """
    pvalues, names = np.exp(log_pvalues), study.gene_names
    return pd.DataFrame(
        {
            "pvalue": pvalues,
            "log10_pvalue": log_pvalues / math.log(10),
            "qvalue": benjamini_hochberg(pvalues),
            **columns,
            "status": pd.Categorical.from_codes(columns["status"], dtype=_STATUS),
        },
        index=names[np.arange(len(pvalues)) % len(names)] if len(pvalues) > len(names) else names,
    )


def join_lineages(study: Study, tables: Sequence[pd.DataFrame], *times: str) -> pd.DataFrame:
    """One table from each lineage's. `times` names the columns that hold a pseudotime."""
    by_name = {lineage.name: table for lineage, table in zip(study.lineages, tables, strict=True)}
    joined = stack(by_name, "lineage" if study.has_lineage_column else None, place=0)
    names = [lineage.time_names for lineage in study.lineages]
    for column in times if any(names) else ():
        joined[column] = _name_times([table[column].to_numpy() for table in tables], names)
    return joined


def _name_times(
    times: Sequence[Floats], names: Sequence[Mapping[float, str] | None]
) -> pd.Categorical:
    """Join the lineages' times, each as the name of the nearest time point."""
    labels: list[str | None] = []
    categories: list[str] = []
    for own, known in zip(times, names, strict=True):
        known = dict(sorted((known or {t: f"{t:g}" for t in own[~np.isnan(own)]}).items()))
        points, texts = np.array(list(known)), list(known.values())
        nearest = np.searchsorted((points[1:] + points[:-1]) / 2, own)
        labels += np.array([*texts, None])[np.where(np.isnan(own), -1, nearest)].tolist()
        categories += texts
    return pd.Categorical(labels, list(dict.fromkeys(categories)), ordered=True)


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
