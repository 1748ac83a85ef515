"""Judge whether a method's answer can be scored."""

from collections import Counter
from math import isnan
from typing import Any

COLUMNS = ["pvalue", "qvalue", "score"]  # what is read from a method's result, best first
_ROUNDING = 1e-5  # mgcv's numerical integration leaves p-values as low as -2e-7


def without_rounding(answer: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """The answer, with p-values that miss [0, 1] only by numerical error moved onto its ends."""
    if "pvalue" not in answer:
        return answer
    pvalues = [
        min(max(p, 0.0), 1.0) if -_ROUNDING < p < 1 + _ROUNDING else p for p in answer["pvalue"]
    ]
    return answer | {"pvalue": pvalues}


def judge(answer: dict[str, list[Any]], genes: list[str]) -> tuple[str, str]:
    """A status (ok, invalid or all_na), and all that is wrong."""
    returned, asked = Counter(answer["gene"]), set(genes)
    columns = {name: answer[name] for name in COLUMNS if name in answer}
    if not columns:
        return "invalid", "the result has no pvalue, qvalue or score column"
    if any(len(values) != len(answer["gene"]) for values in columns.values()):
        return "invalid", "the result's columns differ in length"
    faults = {
        "missing genes (return NA for a gene that cannot be tested)": [
            gene for gene in genes if gene not in returned
        ],
        "repeated genes": [gene for gene, count in returned.items() if count > 1],
        "genes that were not asked for": [gene for gene in returned if gene not in asked],
    }
    for name in sorted(columns.keys() - {"score"}):
        faults[f"{name} outside [0, 1]"] = [
            f"{gene} = {value:g}"
            for gene, value in zip(answer["gene"], columns[name], strict=True)
            if value < 0 or value > 1
        ]
    if found := [f"{fault}: {_some_of(where)}" for fault, where in faults.items() if where]:
        return "invalid", "; ".join(found)
    if all(isnan(value) for values in columns.values() for value in values):
        return "all_na", "every p-value is missing"
    return "ok", ""


def _some_of(names: list[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" ({len(names):,} in all)" if names[5:] else "")
