"""Keep arrays in temporary files, which vanish with the process however it ends."""

import shutil
import tempfile
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np

from ptde.errors import InputError

KEPT_IN_MEMORY = 2**25  # bytes; less than this never reaches the disk


@dataclass(frozen=True)
class StoredArray:
    file: IO[bytes]
    lock: threading.Lock
    place: int
    dtype: np.dtype

    def read(self, start: int, stop: int) -> np.ndarray:
        with self.lock:
            self.file.seek(self.place + start * self.dtype.itemsize)
            return np.frombuffer(self.file.read((stop - start) * self.dtype.itemsize), self.dtype)


class ScratchFile:
    """One for each of `n_files` threads, as writes to a shared file would wait for each other."""

    def __init__(self, cleanup: ExitStack, n_files: int) -> None:
        spooled = tempfile.SpooledTemporaryFile(KEPT_IN_MEMORY // n_files)  # noqa: SIM115
        self._file, self._lock = cleanup.enter_context(spooled), threading.Lock()

    def store(self, array: np.ndarray) -> StoredArray:
        """All arrays are stored before any is read."""
        place = self._file.tell()
        self._file.write(array.data)
        return StoredArray(self._file, self._lock, place, array.dtype)


def check_room(needed: float) -> None:
    folder = tempfile.gettempdir()
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"This matrix needs {needed / 1e9:.1f} GB more temporary space, and {folder} has "
            f"{free / 1e9:.1f} GB free. Set TMPDIR to a folder with more room."
        )
