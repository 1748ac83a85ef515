"""Numbers from the text of a table, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde.errors import InputError

_NO_LABEL = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>"})
_NO_NUMBER = _NO_LABEL | {"null"}  # among labels, that is a genotype
_NUMBER = re.compile(r"\s*[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf(inity)?)\s*", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*")
_GROUPED = re.compile(r"\s*[+-]?[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?\s*")
_FRACTION = re.compile(r"([.,])\d+\s*$")


def is_missing(text: str) -> bool:
    return text.strip().lower() in _NO_NUMBER


def is_missing_label(text: str) -> bool:
    return text.strip().lower() in _NO_LABEL


def is_number(text: str) -> bool:
    """Whether `text` is meant as a number, even one that `to_numbers` finds ambiguous."""
    return bool(_NUMBER.fullmatch(text) or _GROUPED.fullmatch(text))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that numbers such as 0,25 or 3.5 prove to be the decimal one, if they agree."""
    sure = [text for text in texts if is_number(text) and not _MAYBE_THOUSANDS.fullmatch(text)]
    ends = filter(None, map(_FRACTION.search, sure))
    marks = {end[1] for end in ends if end.string.count(end[1]) == 1}
    return marks.pop() if len(marks) == 1 else None


def to_numbers(
    texts: Sequence[str],
    separator: str,
    place: Callable[[int], str],
    advice: str = "",
    decimal: str | None = None,
) -> NDArray[np.float64]:
    """Parse `texts`, with NaN for the missing ones. `place` says where a position is.

    `decimal` is the mark that the rest of the table is known to use.
    """
    # A matrix repeats few distinct texts, so each is parsed once.
    codes, distinct = pd.factorize(np.array(texts, dtype=object))
    plain = _ungrouped(list(distinct), decimal)

    def refuse(position: int, problem: str) -> InputError:
        text = distinct[position]
        return InputError(f"{place(texts.index(text))}: {text!r} {problem}")

    values = np.empty(len(plain))
    for position, text in enumerate(plain):
        try:
            # Python would read the label 1_2 as twelve.
            values[position] = float(text.replace(",", ".").replace("_", "?"))
        except ValueError:
            if not is_missing(text):
                raise refuse(position, f"is not a number. {advice}".strip()) from None
            values[position] = np.nan

    with_comma = [at for at, text in enumerate(plain) if "," in text]
    with_point = [at for at, text in enumerate(plain) if "." in text]
    if with_comma and with_point:
        raise refuse(
            with_comma[0],
            f"has a comma but {distinct[with_point[0]]!r} has a point. Use one decimal mark, and "
            "no thousands separators.",
        )
    # Spreadsheets pair semicolons with decimal commas; the other mark may group thousands.
    decimal = decimal or ("," if separator == ";" else ".")
    unexpected = with_point if decimal == "," else with_comma
    if unexpected and all(_MAYBE_THOUSANDS.fullmatch(plain[at]) for at in unexpected):
        raise refuse(
            unexpected[0],
            "could hold a decimal mark or a thousands separator. Save the table with commas "
            "between fields, decimal points and no thousands separators.",
        )
    return values[codes]


def _ungrouped(texts: list[str], decimal: str | None) -> list[str]:
    """Drop a thousands separator that is sure to be one, by 1,234.5 or by the decimal mark."""
    grouped = [found for found in map(_GROUPED.fullmatch, texts) if found]
    marks = {found[1] for found in grouped if not _NUMBER.fullmatch(found[0])}
    if decimal and not marks and not any(decimal in text for text in texts):
        marks = {found[1] for found in grouped}
    if len(marks) != 1:
        return texts
    (mark,) = marks
    bare = {found[0]: found[0].replace(mark, "") for found in grouped if found[1] == mark}
    return [bare.get(text, text) for text in texts]
