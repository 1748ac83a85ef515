"""What a user should know about a run that is no error, such as cells that were left out."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_log = logging.getLogger("ptde")
_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())
_is_quiet = ContextVar("is_quiet", default=False)


def notify(message: str) -> None:
    """Log a warning, and add it to the notices of the result that is being computed."""
    if not _is_quiet.get():
        _log.warning("%s", message)
    for notices in _collectors.get():
        notices.append(message)


@contextmanager
def collect_notices(quiet: bool = False) -> Iterator[list[str]]:
    """The notices given inside this block. With `quiet`, they are not logged."""
    notices: list[str] = []
    collectors = _collectors.set((*_collectors.get(), notices))
    is_quiet = _is_quiet.set(quiet or _is_quiet.get())
    try:
        yield notices
    finally:
        _is_quiet.reset(is_quiet)
        _collectors.reset(collectors)
