"""Tell a table's header from the titles and comments above it, and from its rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ptde.errors import InputError, some_of
from ptde.io.numbers import is_missing, is_number

_BODY_RUN = 5  # this many rows of numbers in succession are the table's body, not notes above it
_FIELDS_JUDGED = 50  # enough of a wide row to tell names from numbers


class Row(NamedTuple):
    line: int
    fields: list[str]


class Header(NamedTuple):
    line: int
    columns: list[str]  # one for each field of a row; "" if unnamed
    is_short: bool  # it leaves out the row names' column, as R's write.table does

    def holds_values(self) -> bool:
        """Whether this is rather a row. Genes may be numbered, but not by fractions or alike."""
        names = [name for name in self.columns[1:] if name]
        if not names or not all(map(_is_value, names)):
            return False
        whole = sum(name.isdigit() for name in names)
        return 2 * whole <= len(names) or 4 * len(set(names)) <= 3 * len(names)


def heads_names(heading: str, nouns: str) -> bool:
    """Whether a heading such as `cell_id` says that its column holds names of `nouns`."""
    return bool(re.fullmatch(rf"({nouns})([ ._]?(id|name|barcode|symbol))?s?", heading, re.I))


def is_comment(row: Row) -> bool:
    return row.fields[0].startswith("#")


def find_header(path: Path, top: Sequence[Row], expected: Collection[str]) -> Header:
    """The header among the first rows of a file, which may name the `expected` columns."""
    if not top:
        raise InputError(f"{path} is empty.")
    # From the end, so that the body wins a tie with the lines above it.
    widths = Counter(len(row.fields) for row in reversed(top) if not is_comment(row))
    width = max(widths, key=widths.__getitem__, default=0)
    body = [row.fields for row in top if len(row.fields) == width]
    folded = {name.casefold() for name in expected}
    numbered = (row for row in top if len(row.fields) == width and any(map(is_number, row.fields)))
    numbers_from = next((row.line for row in numbered), 0)

    def fitness(row: Row) -> tuple[int, ...]:
        names = _names(row, expected, width)
        unnamed = [at for at, name in enumerate(names[:width]) if at and not name]
        has_words = not _holds_numbers(row)
        has_key = any(name.casefold() in folded for name in names)
        return (
            has_key,
            len(_without_blank_end(names)) <= width <= len(names) + 1,
            2 * sum(_is_filled(body, at) for at in unnamed) < width,  # unlike a padded title
            has_words,
            has_words and not is_comment(row),
            row.line if has_key and row.line < numbers_from else 0,  # a title may name a key too
        )

    is_data = [len(row.fields) == width and _holds_numbers(row) for row in top]
    start = next(at for at in range(len(top) + 1) if all(is_data[at : at + _BODY_RUN]))
    header = max(top[: start + 1], key=fitness)  # the first, among equals
    below = [row.fields for row in top if row.line > header.line and len(row.fields) == width]
    return _aligned(path, header.line, _names(header, expected, width), below)


def _aligned(path: Path, line: int, names: list[str], body: list[list[str]]) -> Header:
    """Put each name over its column. Widths that differ in other ways are reported row by row."""
    if not body:
        return Header(line, names, False)
    width = len(body[0])
    # Rows that all end in a separator are one field wider too, but that field is empty.
    last = len(_without_blank_end(names))
    if len(names) == width - 1 and names[0] and any(fields[last].strip() for fields in body):
        names, is_short = ["", *names], True
    else:
        names, is_short = names[: max(width, last)], False
    if len(names) == width and names[0] and not names[-1] and _is_filled(body, width - 1):
        raise misaligned(path, line, "the last column has values but no name")
    return Header(line, names, is_short)


def misaligned(path: Path, line: int, evidence: str) -> InputError:
    return InputError(
        f"{path}: the header on line {line} does not line up with the columns, as {evidence}. "
        "Give every column a name, that of the row names too."
    )


def no_header(path: Path, header: Header) -> InputError:
    return InputError(
        f"{path} has no header: line {header.line} holds values ({some_of(header.columns, 3)}), "
        f"and no line above it names the {len(header.columns):,} columns. Add one that does."
    )


def _names(row: Row, expected: Collection[str], width: int) -> list[str]:
    first, *others = (name.strip() for name in row.fields)
    # numpy.savetxt and many command-line tools write the header as a comment.
    if first == "#" and len(others) == width and others[-1]:
        return others
    if first not in expected and (first.startswith("# ") or first[1:] in expected):
        first = first.removeprefix("#").strip()
    return [first, *others]


def _without_blank_end(names: list[str]) -> list[str]:
    return names[: max((at + 1 for at, name in enumerate(names) if name), default=0)]


def _is_filled(body: list[list[str]], column: int) -> bool:
    return 2 * sum(bool(fields[column].strip()) for fields in body) >= len(body)


def _holds_numbers(row: Row) -> bool:
    values = [text for text in row.fields[1:_FIELDS_JUDGED] if text.strip()]
    return 2 * sum(map(_is_value, values)) > len(values)


def _is_value(text: str) -> bool:
    return is_number(text) or is_missing(text)
