"""Keep the steps that follow a test from repeating its notices."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_notices() -> Iterator[None]:
    """The test has already said which cells it left out."""
    logger = logging.getLogger("ptde")

    def keep(record: logging.LogRecord) -> bool:
        return record.module not in ("lineages", "depth_source")

    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)
