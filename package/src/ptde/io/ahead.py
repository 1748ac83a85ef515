"""Read an .h5ad file's matrix while the command is still importing. This imports only h5py."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import h5py
import numpy as np

_MOST_BYTES = 600 * 10**6  # a larger matrix will be streamed
_PIECE_BYTES = 2**25  # short enough for Ctrl-C


class _Reading(threading.Thread):
    def __init__(self, path: Path, matrix: str) -> None:
        super().__init__()
        self.path, self.matrix, self.is_wanted = path, matrix, True
        self.arrays: dict[tuple[str, str], np.ndarray] = {}

    def run(self) -> None:
        # Whatever is wrong with the file will be met again, and explained, when it is opened.
        with suppress(Exception), h5py.File(self.path, "r") as file:
            arrays = arrays_of(file[self.matrix])
            for stored in arrays if sum(each.nbytes for each in arrays) <= _MOST_BYTES else ():
                self._read(stored)

    def _read(self, stored: h5py.Dataset) -> None:
        array = np.empty(stored.shape, stored.dtype)
        chunk = stored.chunks[0] if stored.chunks else 1  # whole ones, to unpack each only once
        step = chunk * (_PIECE_BYTES // (chunk * array[:1].nbytes) + 1)
        for first in range(0, len(array), step):
            if not self.is_wanted:
                return
            stored.read_direct(array, np.s_[first : first + step], np.s_[first : first + step])
        self.arrays[stored.file.filename, stored.name] = array


_reading: ContextVar[_Reading | None] = ContextVar("reading", default=None)


def arrays_of(matrix: Any) -> list[Any]:
    """The large arrays of a stored matrix, sparse or dense."""
    return [matrix["data"], matrix["indices"]] if hasattr(matrix, "keys") else [matrix]


@contextmanager
def reading_ahead(path: Path, layer: str | None, use_raw: bool) -> Iterator[None]:
    reading = _Reading(path, "raw/X" if use_raw else "X" if layer is None else f"layers/{layer}")
    if path.suffix.lower() != ".h5ad" or not path.is_file():
        yield
        return
    token = _reading.set(reading)
    reading.start()
    try:
        yield
    finally:
        reading.is_wanted = False
        reading.join()
        _reading.reset(token)


def contents(stored: Any) -> np.ndarray:
    """`stored[...]`, which may have been read already."""
    if (reading := _reading.get()) is not None and isinstance(stored, h5py.Dataset):
        reading.join()
        if (array := reading.arrays.pop((stored.file.filename, stored.name), None)) is not None:
            return array
    return stored[...]
