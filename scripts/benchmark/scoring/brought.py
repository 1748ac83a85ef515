"""A finished table of results that a user brings, in place of a method that the workflow runs."""

import numpy as np
import pandas as pd

from benchmark.errors import BenchmarkError, unknown_name
from benchmark.plan.design import Design
from benchmark.plan.entries import MethodEntry
from benchmark.plan.plugins import local_path
from benchmark.plan.runs import Case
from benchmark.runner.answers import COLUMNS, judge
from benchmark.storage import read_table


def read(entry: MethodEntry, design: Design) -> dict[Case, pd.DataFrame]:
    """For each case in the table, its values by gene. A gene that is left out is not found."""
    try:
        table = _values(str(entry.results))
        cases = {case.id: case for case in design.tested_cases}
        found = {}
        for name, rows in table.groupby("case", sort=False):
            if name not in cases:
                raise unknown_name("case", name, cases)
            genes = read_table(design.data_folder(cases[name]) / "genes.tsv")["gene"]
            found[cases[name]] = _answer(rows.drop(columns="case"), genes, name)
    except ValueError as error:
        raise BenchmarkError(f"In {entry.results}, the results of {entry.name}: {error}") from None
    return found


def _values(path: str) -> pd.DataFrame:
    file = local_path(path)
    separator = "," if ".csv" in file.suffixes else "\t"
    text = pd.read_csv(file, sep=separator, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    for name in ("case", "gene"):
        if name not in text:
            raise unknown_name("column", name, text.columns)
    if (text := text[(text != "").any(axis=1)]).empty:
        raise BenchmarkError("it has no rows.")
    numbers = text.filter(COLUMNS).replace(["", "NA"], "nan").astype(float)
    return text[["case", "gene"]].join(numbers)


def _answer(rows: pd.DataFrame, genes: pd.Series, case: str) -> pd.DataFrame:
    status, message = judge(rows.to_dict("list"), genes[genes.isin(rows["gene"])].tolist())
    if status != "ok":
        raise BenchmarkError(f"for {case}, {message}.")
    return rows.set_index("gene").assign(pvalue=lambda table: table.get("pvalue", np.nan))
