"""What a user should know about a run that is no error, such as cells that were left out."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_log = logging.getLogger("ptde")
_collector: ContextVar[tuple[list[str], bool]] = ContextVar("collector")


def notify(message: str) -> None:
    """Log a warning, and add it to the notices of the result that is being computed."""
    notices, is_quiet = _collector.get(([], False))
    notices.append(message)
    if not is_quiet:
        _log.warning("%s", message)


@contextmanager
def collect_notices(quiet: bool = False) -> Iterator[list[str]]:
    """The notices given inside this block. With `quiet`, they are not logged."""
    notices: list[str] = []
    token = _collector.set((notices, quiet))
    try:
        yield notices
    finally:
        _collector.reset(token)
