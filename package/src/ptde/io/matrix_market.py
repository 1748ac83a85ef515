"""A Matrix Market file, checked on its way to SciPy's reader.

That reader crashes on a zero byte or an unfinished last line, and ignores what follows the part of
a value that it can parse: it takes 2,5 for 2, and in a file marked as integer also 2.5 and 2e+05.
"""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scipy import sparse
from scipy.io import mmread

_CHUNK_BYTES = 1 << 20
_IN_NUMBERS = b"0123456789+-.eE \t\r\n"


def read_matrix_market(path: Path) -> sparse.coo_matrix:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        stream = io.BufferedReader(_Stream(_checked(file)), _CHUNK_BYTES)
        return sparse.coo_matrix(mmread(stream, spmatrix=False))


def _checked(file: io.BufferedIOBase) -> Iterator[bytes]:
    yield file.readline().replace(b" integer ", b" real ")
    while (line := file.readline()).lstrip().startswith(b"%") or line.isspace():
        pass
    chunk = line
    while chunk:
        if strays := chunk.translate(None, _IN_NUMBERS):
            raise ValueError(f"it has {strays[:10].decode('latin-1')!r} among its numbers.")
        yield chunk
        chunk = file.read(_CHUNK_BYTES)
    yield b"\n"


class _Stream(io.RawIOBase):
    """Presents chunks of bytes as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or next(self._chunks, b"")
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
