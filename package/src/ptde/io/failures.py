"""Turn a reader's failure into a message that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ptde.errors import InputError


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report whatever a library raises on `path` as bad input."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from error
    # Damaged files raise a different class in each codec and storage library.
    except Exception as error:
        raise InputError(f"Cannot read {path} as {kind}: {error}") from error
