"""Rows of a delimited text file, as R, pandas and spreadsheets write them."""

import csv
import gzip
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TextIO

from ptde.errors import InputError, reading
from ptde.io.header import Row, find_header, is_comment

# Commas come after tabs and semicolons, beside which they may be decimal marks.
SEPARATORS = "\t;,| "
_TOP_LINES = 50  # these settle the separator and the header; comments do not count
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n?', re.IGNORECASE)


def open_text(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")


class DelimitedFile:
    """A header and rows of the same width. Every field stays text."""

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        """`expected` are names that the header may hold, which help to tell it from a title."""
        self.path = path
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError(f"{path} is a workbook. Save the sheet as 'CSV UTF-8'.")
        with reading(path, "a table"), open_text(path) as stream:
            lines = _top_lines(stream)
            hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
            if hint:
                lines[0] = ""
            self.separator = hint[1] if hint else _separator(lines)
            self.header = find_header(path, list(_split(lines, self.separator)), expected)
        self.columns = self.header.columns
        if not any(self.rows()):
            raise InputError(f"{path} has a header but no rows.")

    def rows(self) -> Iterator[Row]:
        """The rows below the header, without blank ones and comments."""
        width = len(self.columns)
        for row in self._all_rows():
            if row.line <= self.header.line:
                continue
            if len(row.fields) == width:
                yield row
            elif not is_comment(row):
                raise InputError(
                    f"{self.path}, line {row.line}: found {len(row.fields):,} fields, but the "
                    f"header on line {self.header.line} calls for {width:,}. Look for a name "
                    "missing from the header, a row cut short, or a separator (such as a decimal "
                    "comma) inside a value without quotes."
                )

    def _all_rows(self) -> Iterator[Row]:
        with reading(self.path, "a table"), open_text(self.path) as stream:
            yield from _split(stream, self.separator)


def _top_lines(stream: TextIO) -> list[str]:
    lines, counted = [], 0
    while counted < _TOP_LINES and (line := stream.readline()):
        lines.append(line)
        counted += _has_content(line)
    return lines


def _has_content(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("#")


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return (Row(reader.line_num, fields) for fields in reader if any(map(str.strip, fields)))


def _separator(lines: list[str]) -> str:
    """The first separator that splits most of the lines."""
    lines = list(filter(_has_content, lines))
    for strict in (True, False):
        for separator in SEPARATORS:
            try:
                split = [len(row.fields) > 1 for row in _split(lines, separator, strict)]
            except csv.Error:
                continue
            if 2 * sum(split) >= len(split):
                return separator
    return ","
