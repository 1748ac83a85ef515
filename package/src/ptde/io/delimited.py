"""Rows of a delimited text file, as R, pandas and spreadsheets write them."""

import csv
import gzip
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from ptde.errors import InputError, reading

# Commas come after tabs and semicolons, beside which they may be decimal marks.
SEPARATORS = "\t;,| "
_LINES_TO_FIND_SEPARATOR = 20


class Row(NamedTuple):
    line: int
    fields: list[str]


def open_text(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")


class DelimitedFile:
    """A header and rows of the same width. Every field stays text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "a table"), open_text(path) as stream:
            self.separator = _separator(
                list(islice(filter(str.strip, stream), _LINES_TO_FIND_SEPARATOR))
            )
        top = list(islice(self._all_rows(), 2))
        if len(top) < 2:
            problem = "has a header but no rows" if top else "is empty"
            raise InputError(f"{path} {problem}.")
        header, first = top
        self.header_line = header.line
        self.columns = [name.strip() for name in header.fields]
        # R's write.table gives the row names no place in the header.
        # It never ends a row in a separator, which would give the same widths.
        self.short_header = len(first.fields) == len(self.columns) + 1 and all(
            (self.columns[0], first.fields[-1].strip())
        )
        if self.short_header:
            self.columns.insert(0, "")

    def rows(self) -> Iterator[Row]:
        """The rows below the header, without blank ones."""
        width = len(self.columns)
        for row in islice(self._all_rows(), 1, None):
            if len(row.fields) != width:
                raise InputError(
                    f"{self.path}, line {row.line}: found {len(row.fields):,} fields, but the "
                    f"header on line {self.header_line} calls for {width:,}. Look for a title "
                    "above the header, a row cut short, or a separator (such as a decimal "
                    "comma) inside a value without quotes."
                )
            yield row

    def _all_rows(self) -> Iterator[Row]:
        with reading(self.path, "a table"), open_text(self.path) as stream:
            yield from _split(stream, self.separator)


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return (Row(reader.line_num, fields) for fields in reader if any(map(str.strip, fields)))


def _separator(lines: list[str]) -> str:
    """The first separator that splits most of the lines."""
    for strict in (True, False):
        for separator in SEPARATORS:
            try:
                split = [len(row.fields) > 1 for row in _split(lines, separator, strict)]
            except csv.Error:
                continue
            if 2 * sum(split) >= len(split):
                return separator
    return ","
