"""A table as delimited text or as a workbook. In both, a name stays text in a spreadsheet."""

import csv
import math
import re
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from ptde.errors import InputError

# A lone sign and a signed number are harmless. Apostrophes count, so that adding one can be undone.
_FORMULA = re.compile(r"'*\s*(?![+-][0-9.]*\Z)[=+@-]")
# The csv module leaves a carriage return bare, and a spreadsheet may split at any separator.
_NEEDS_QUOTES = re.compile(r"\r|[,;\t]\s*[=+@-]")
_SHEET_ROWS = 1_048_576
_CELL_CHARACTERS = 32_767


def write_text(table: pd.DataFrame, target: Path | BinaryIO, separator: str) -> None:
    table, texts = table.copy(deep=False), list(map(str, table.columns))
    for column in table.select_dtypes(exclude=["number", "bool"]):
        names = [name for name in table[column].unique() if isinstance(name, str)]
        texts += names
        if any(map(_FORMULA.match, names)):
            table[column] = table[column].astype(object).map(_inert)
    quoting = csv.QUOTE_NONNUMERIC if any(map(_NEEDS_QUOTES.search, texts)) else csv.QUOTE_MINIMAL
    # Python's floats print as NumPy's do, and faster.
    table = table.astype(dict.fromkeys(table.select_dtypes("float64"), object))
    header = list(map(_inert, table.columns))
    table.to_csv(target, sep=separator, index=False, header=header, quoting=quoting)


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def check_sheet_rows(path: Path, n_rows: int) -> None:
    if n_rows >= _SHEET_ROWS:
        raise InputError(
            f"{path.name} would have {n_rows:,} rows, and a worksheet holds "
            f"{_SHEET_ROWS - 1:,}. Write a .tsv or .csv file, or choose fewer genes."
        )


def write_workbook(table: pd.DataFrame, path: Path) -> None:
    from xlsxwriter.exceptions import FileCreateError

    check_sheet_rows(path, len(table))
    try:
        _write_sheet(table, path)
    except FileCreateError as error:  # XlsxWriter's wrapping of a system error, such as a full disk
        raise error.args[0] from None


def _write_sheet(table: pd.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    rows = table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)
    options = {"constant_memory": True, "tmpdir": path.parent}
    with path.open("wb") as file, Workbook(file, options) as workbook:
        sheet = workbook.add_worksheet()
        as_text = workbook.add_format({"num_format": "@"})  # so that it survives an edit, too
        sheet.freeze_panes(1, 1)
        sheet.set_column(0, table.shape[1] - 1, 16)
        for row, values in enumerate(chain([table.columns], rows)):
            for column, value in enumerate(values):
                if isinstance(value, int | float) and math.isfinite(value):
                    sheet.write(row, column, value)
                elif value is not None:
                    _write_name(sheet, row, column, str(value), as_text)


def _write_name(sheet: Any, row: int, column: int, name: str, style: Any) -> None:
    if len(name) > _CELL_CHARACTERS:
        raise InputError(f"{name[:20]!r}... is too long for a worksheet. Write a .tsv file.")
    if name.startswith("<r>"):  # XlsxWriter would take this for markup of its own
        sheet.write_rich_string(row, column, name[0], name[1], name[2:], style)
    else:
        sheet.write_string(row, column, name, style)
