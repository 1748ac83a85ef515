"""Compiled code on disk: one file for each entry, so that processes share no index.

The cache is only ever a saving. What cannot be read or written is compiled again.
"""

import hashlib
import logging
import os
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def load(entry: Path) -> bytes | None:
    """None if the entry is missing or damaged. Damaged machine code could crash, or miscount."""
    try:
        stored = (_root() / entry).read_bytes()
    except OSError:
        return None
    checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return payload if hashlib.sha256(payload).digest() == checksum else None


def save(entry: Path, payload: bytes) -> None:
    """Write and then rename, so that other processes see the whole entry or none."""
    path = _root() / entry
    partial = path.with_name(f"{os.getpid()}-{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(hashlib.sha256(payload).digest() + payload)
        partial.replace(path)
    except OSError as error:
        _say_once(
            f"The compiled code cannot be kept in {_root()} ({error.strerror}), so the next run "
            "will compile again. Set NUMBA_CACHE_DIR to a folder that you can write to."
        )
    finally:
        with suppress(OSError):
            partial.unlink()


def is_writable() -> bool:
    with suppress(OSError):
        _root().mkdir(parents=True, exist_ok=True)
    return os.access(_root(), os.W_OK)


def remove_partials(pid: int) -> None:
    """What a process was writing when it was killed."""
    with suppress(OSError):
        for partial in _root().glob(f"*/{pid}-*.partial"):
            partial.unlink()


def announce_compiling() -> None:
    _say_once(
        "Compiling ptde for this machine. This takes about 10 seconds the first time (20 on one "
        "core), and a few for each feature that you have not used yet."
    )


def _root() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache, "ptde")


@cache
def _say_once(message: str) -> None:
    logging.getLogger("ptde").warning(message)
