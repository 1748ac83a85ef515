"""Write results whole or not at all, and never over an input."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import pandas as pd

from ptde.errors import InputError
from ptde.io.writers import write_text, write_workbook

STANDARD_OUTPUT = Path("-")
_SEPARATOR_OF = {".tsv": "\t", ".txt": "\t", ".csv": ","}


def format_suffix(path: Path) -> str:
    """The suffix that names a file's format, under any compression."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_table_name(path: Path) -> None:
    if not (path == STANDARD_OUTPUT or _is_workbook(path) or format_suffix(path) in _SEPARATOR_OF):
        raise InputError(
            f"Cannot write a table to {path}: end it in .tsv, .csv or .txt (and .gz), or in .xlsx."
        )


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    seen = set()
    for path in outputs:
        target = path.resolve()
        if target in seen:
            raise InputError(f"Two outputs would both be written to {path}.")
        seen.add(target)
        if path == STANDARD_OUTPUT:
            continue
        existing = [place for place in (target, *target.parents) if place.exists()]
        for source in inputs:
            if any(place.samefile(source) for place in existing):
                raise InputError(f"Writing {path} would change the input {source}.")
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"Cannot write {path}: it is read-only, or is not a file.")
        try:
            TemporaryFile(dir=next(place for place in existing if place != target)).close()
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft of the same name, which takes the place of `path` once it is complete."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".ptde-") as folder:
            draft = Path(folder, path.name)
            yield draft
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write in the format that `path` names, such that no name runs as a formula."""
    if path == STANDARD_OUTPUT:
        write_text(table, sys.stdout.buffer, "\t")
        sys.stdout.flush()
        return
    with replacing(path) as draft:
        if _is_workbook(path):
            write_workbook(table, draft)
        else:
            write_text(table, draft, _SEPARATOR_OF[format_suffix(path)])
