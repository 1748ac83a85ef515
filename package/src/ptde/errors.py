"""The error raised for bad input, and the wording that such errors share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Wording:
    """Text as a Python user reads it, which `str` gives, and as a user of the command does."""

    python: str
    command: str

    def __str__(self) -> str:
        return self.python


def argument(name: str, flag: str | None = None) -> Wording:
    """`min_cells` in Python, and --min-cells in the command unless it has another `flag`."""
    return Wording(f"`{name}`", flag or "--" + name.replace("_", "-"))


def setting(name: str, value: str | None) -> Wording:
    """An argument with its value: `depth=None` in Python, and --depth none in the command."""
    shown = "none" if value is None else value
    return Wording(f"`{name}={value!r}`", f"{argument(name).command} {shown}")


def phrase(*parts: str | Wording) -> Wording:
    """Join plain text and wordings, with nothing between them."""
    command = (part.command if isinstance(part, Wording) else str(part) for part in parts)
    return Wording("".join(map(str, parts)), "".join(command))


class InputError(ValueError):
    """The input cannot be tested as given; the message says why and what to change."""

    def __init__(self, *parts: str | Wording) -> None:
        self.wording = phrase(*parts)
        super().__init__(self.wording.python)


class ReadError(InputError):
    """A file or a stored matrix is damaged, or is not of the kind expected."""


@contextmanager
def reading(what: object, kind: str | None = None) -> Iterator[None]:
    """Report whatever a library raises while it reads `what` as a `ReadError`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise ReadError(
            f"{what} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from error
    # Damaged files raise a different class in each codec and storage library.
    except Exception as error:
        raise ReadError(f"Cannot read {what}{f' as {kind}' if kind else ''}: {error}") from error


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
