"""Numbers from the text of a table, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde.errors import InputError

_MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>", "null"})
_NUMBER = re.compile(r"\s*[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf(inity)?)\s*", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*")
_GROUPED = re.compile(r"\s*[+-]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?\s*")


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def is_number(text: str) -> bool:
    """Whether `text` is meant as a number, even one that `to_numbers` finds ambiguous."""
    return bool(_NUMBER.fullmatch(text) or _GROUPED.fullmatch(text))


def to_numbers(
    texts: Sequence[str], separator: str, place: Callable[[int], str], advice: str = ""
) -> NDArray[np.float64]:
    """Parse `texts`, with NaN for the missing ones. `place` says where a position is."""
    # A matrix repeats few distinct texts, so each is parsed once.
    codes, distinct = pd.factorize(np.array(texts, dtype=object))

    def refuse(text: str, problem: str) -> InputError:
        return InputError(f"{place(texts.index(text))}: {text!r} {problem}")

    with_comma = [text for text in distinct if "," in text and is_number(text)]
    with_point = [text for text in distinct if "." in text]
    values = np.empty(len(distinct))
    for position, text in enumerate(distinct):
        try:
            # Python would read the label 1_2 as twelve.
            values[position] = float(text.replace(",", ".").replace("_", "?"))
        except ValueError:
            if _GROUPED.fullmatch(text):
                raise refuse(text, "has thousands separators. Save without them.") from None
            if not is_missing(text):
                raise refuse(text, f"is not a number. {advice}".strip()) from None
            values[position] = np.nan

    if with_comma and with_point:
        raise refuse(
            with_comma[0],
            f"has a comma but {with_point[0]!r} has a point. Use one decimal mark, and no "
            "thousands separators.",
        )
    # Spreadsheets pair semicolons with decimal commas; the other mark may group thousands.
    unexpected = with_point if separator == ";" else with_comma
    if unexpected and all(map(_MAYBE_THOUSANDS.fullmatch, unexpected)):
        raise refuse(
            unexpected[0],
            "could hold a decimal mark or a thousands separator. Save the table with commas "
            "between fields, decimal points and no thousands separators.",
        )
    return values[codes]
