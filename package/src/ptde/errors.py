"""The error raised for bad input, and the wording that such errors share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """The input cannot be tested as given; the message says why and what to change."""


def some_of(names: Sequence[object], limit: int = 5) -> str:
    """List the first few names, and count the rest."""
    shown = ", ".join(repr(str(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def unknown_name(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a mistyped name, with the nearest real ones."""
    by_lower_case = {str(option).lower(): str(option) for option in known}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=5, cutoff=0.5)
    if nearest:
        hint = f"Nearest names: {some_of([by_lower_case[option] for option in nearest])}."
    else:
        hint = f"Available: {some_of(list(by_lower_case.values()), 10) or 'none'}."
    return InputError(f"There is no {what} {str(name)!r}. {hint}")
