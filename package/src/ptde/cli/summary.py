"""The few lines that end a run."""

from itertools import islice

import pandas as pd

from ptde.pl.results import FDR, strongest
from ptde.tools.analysis import Analysis

_MOST_LINEAGES = 8


def describe_adjustment(analysis: Analysis) -> str:
    parts = [] if analysis.depth == "none" else [f"depth ({analysis.depth})"]
    parts += [f"{name} ({kind})" for name, kind in analysis.covariates.items()]
    return f"Adjusted for {', '.join(parts) or 'nothing'}."


def summarise(result: pd.DataFrame) -> str:
    if "lineage" not in result:
        return _summarise_lineage(result)
    groups = result.groupby("lineage", sort=False, observed=True)
    parts = [f"{name}: {_summarise_lineage(rows)}" for name, rows in islice(groups, _MOST_LINEAGES)]
    if groups.ngroups > _MOST_LINEAGES:
        parts.append(f"The table has {groups.ngroups - _MOST_LINEAGES:,} more lineages.")
    return "\n".join(parts)


def _summarise_lineage(result: pd.DataFrame) -> str:
    tested = result["status"] == "ok"
    found = result[result["qvalue"] < FDR]
    lines = [
        f"{len(found):,} of {tested.sum():,} tested genes change at q < {FDR}, "
        f"in {result['n_cells'].max():,} cells."
    ]
    if len(found):
        lines.append(f"  Shapes: {_counts(found['shape'])}")
        lines.append(f"  Strongest: {', '.join(result.index[strongest(result, 5)])}")
    if not tested.all():
        lines.append(f"  Not tested: {_counts(result['status'][~tested])}")
    return "\n".join(lines)


def _counts(labels: pd.Series) -> str:
    return ", ".join(
        f"{count:,} {label}" for label, count in labels.value_counts().items() if count
    )
