"""The few lines that end a run."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ptde.errors import some_of
from ptde.result import Parameters, Result
from ptde.tools.view import FDR, strongest

_MOST_PARTS = 8
_FINDINGS = {"association": "change", "condition": "differ", "lineage": "differ"}


def summarise(result: Result) -> str:
    test = result.parameters
    assert test is not None
    lines, parts = list(_design(test)), _parts(result.table, test)
    for place, (label, rows) in enumerate(parts[:_MOST_PARTS]):
        lines += [*_findings(label, rows, test), *_corrections(test, place)]
    if len(parts) > _MOST_PARTS:
        lines.append(f"The table has {len(parts) - _MOST_PARTS:,} more lineages, pairs or groups.")
    return "\n".join(lines)


def _design(test: Parameters) -> Iterator[str]:
    adjusted = [] if test.arguments.get("depth") == "none" else [f"depth ({test.depth})"]
    kinds = zip(test.covariates, test.covariate_kinds, strict=True)
    adjusted += [f"{name} ({kind})" for name, kind in kinds]
    yield f"Adjusted for {', '.join(adjusted) or 'nothing'}."
    if "samples" in test.arguments:
        yield f"The replicates are the samples in {test.arguments['samples']!r}."
    elif test.test != "association":
        yield "The replicates are cells, so the result holds for these individuals alone."
    if "reference" in test.details:
        yield f"Fold changes are relative to {test.details['reference']!r}."
    elif "coefficients" in test.details:
        yield f"Tested {some_of(np.asarray(test.details['coefficients']).tolist())}."
    elif test.test == "condition":
        yield f"Fold changes are for one unit more of {test.details['condition']!r}."


def _parts(table: pd.DataFrame, test: Parameters) -> list[tuple[str, pd.DataFrame]]:
    """The rows of each lineage, pair or group, with its label."""
    keys = ["lineage"] if "lineage" in table else []
    if test.test == "lineage":
        keys = ["lineage", "versus"] if test.arguments["pairwise"] else []
    elif "group" in table:
        keys.append("group")
    if not keys:
        return [("", table)]
    groups = table.groupby(keys, sort=False, observed=True)
    link = " versus " if test.test == "lineage" else ", "
    return [(f"{link.join(names)}: ", rows) for names, rows in groups]


def _findings(label: str, rows: pd.DataFrame, test: Parameters) -> Iterator[str]:
    tested, found = rows["status"] == "ok", rows[rows["qvalue"] < FDR]
    yield (
        f"{label}{len(found):,} of {tested.sum():,} tested genes {_FINDINGS[test.test]} at "
        f"q < {FDR}, in {rows['n_cells'].max():,} cells."
    )
    if len(found):
        if test.test == "condition":
            level, shape = (rows[["qvalue_level", "qvalue_shape"]] < FDR).sum()
            yield f"  Tested apart: {level:,} in level, {shape:,} in shape"
        elif test.test == "lineage":
            yield f"  Higher: {_counts(found['higher'], ' in ')}"
        else:
            yield f"  Shapes: {_counts(found['shape'])}"
        names = (
            name if name.isprintable() else repr(name) for name in rows.index[strongest(rows, 5)]
        )
        yield f"  Largest changes: {', '.join(names)}"
    if not tested.all():
        yield f"  Not tested: {_counts(rows['status'][~tested])}"


def _corrections(test: Parameters, place: int) -> Iterator[str]:
    """What the default test met in the lineage at this place. NaN means that it did not look."""
    if test.test != "association":
        return
    drift, leak = (np.asarray(test.details[key])[place] for key in ("depth_drift", "leak"))
    if np.isfinite(drift):
        yield f"  Depth changes {drift:.1f}-fold along pseudotime."
    if leak >= 0.005:
        yield f"  Pseudotime absorbed up to {leak:.0%} of a gene program's variance; corrected."
    elif np.isfinite(leak):
        yield "  No gene program was found to have leaked into pseudotime."
    if n_removed := np.asarray(test.details["n_removed"])[place]:
        yield f"  Allowing for an inferred time removed {n_removed:,} discoveries."


def _counts(labels: pd.Series, link: str = " ") -> str:
    counts = labels.value_counts()
    return ", ".join(f"{count:,}{link}{label}" for label, count in counts.items() if count)
