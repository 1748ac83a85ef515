"""Write results whole or not at all, and never over an input."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from ptde.errors import InputError
from ptde.io.writers import write_text, write_workbook

STANDARD_OUTPUT = Path("-")
_SEPARATOR_OF = {".tsv": "\t", ".txt": "\t", ".csv": ","}


def format_suffix(path: Path) -> str:
    """The suffix that names a file's format, under any compression."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_table_name(path: Path) -> None:
    if not (path == STANDARD_OUTPUT or is_workbook(path) or format_suffix(path) in _SEPARATOR_OF):
        raise InputError(
            f"Cannot write a table to {path}: end it in .tsv, .csv or .txt (and .gz), or in .xlsx."
        )


def is_workbook(path: Path) -> bool:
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
        with _writing(path), _draft_folder(next(place for place in existing if place != target)):
            if target.exists():
                _check_not_held(path, target)


def _check_not_held(path: Path, target: Path) -> None:
    """Windows cannot replace a file that is open. Renaming it to itself fails in the same way."""
    try:
        target.replace(target)
    except PermissionError as error:
        raise InputError(
            f"Cannot replace {path}: it is open in another program, such as Excel, or is "
            "protected. Close it, or choose another name."
        ) from error


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """Not from `tempfile`, which on Windows tries a denied folder two billion times, and makes
    files that only their owner can read, even once they are moved to a shared folder.
    """
    folder = parent / f".ptde-{secrets.token_hex(8)}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft of the same name, which takes the place of `path` once it is complete."""
    target = path.resolve()
    with _writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with _draft_folder(target.parent) as folder:
            draft = folder / path.name
            if target.exists():  # a private file's draft is private from the start
                draft.touch()
                shutil.copymode(target, draft)
            yield draft
            if target.exists():
                _check_not_held(path, target)
            draft.replace(target)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write in the format that `path` names, such that no name runs as a formula."""
    if path == STANDARD_OUTPUT:
        write_text(table, sys.stdout.buffer, "\t")
        sys.stdout.flush()
        return
    with replacing(path) as draft:
        if is_workbook(path):
            write_workbook(table, draft)
        else:
            write_text(table, draft, _SEPARATOR_OF[format_suffix(path)])


def save_table(table: pd.DataFrame, path: Path) -> None:
    """`write_table`, except that a table which `path` cannot take is kept as text beside it."""
    try:
        write_table(table, path)
    except InputError as error:
        spare = path.with_name(f"{path.stem}-{secrets.token_hex(4)}.tsv")
        try:
            write_table(table, spare)
        except InputError:
            raise error from None
        raise InputError(f"{error} The table is saved as {spare} instead.") from error
