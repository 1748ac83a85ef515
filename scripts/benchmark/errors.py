"""The error for a mistake in a config, a plug-in file or a data set."""

from collections.abc import Iterable
from difflib import get_close_matches


class BenchmarkError(ValueError):
    """Its message is shown in place of a traceback."""


def unknown_name(what: str, name: object, known: Iterable[object]) -> BenchmarkError:
    names = [str(option) for option in known]
    shown = get_close_matches(str(name), names, cutoff=0.5) or names[:20]
    return BenchmarkError(f"There is no {what} {str(name)!r}. There are: {shown}.")
