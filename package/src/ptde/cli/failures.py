"""Let each output fail on its own, so that no finished result is lost to another's failure."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ptde.errors import InputError

logger = logging.getLogger("ptde")


class Failures:
    def __init__(self) -> None:
        self._errors: list[Exception] = []

    @contextmanager
    def postponed(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError, MemoryError) as error:
            self._errors.append(error)

    def raise_any(self) -> None:
        """The first ends the command. The others are only reported."""
        for error in self._errors[1:]:
            said = error.wording.command if isinstance(error, InputError) else repr(error)
            logger.error("ptde: error: %s", said)
        if self._errors:
            raise self._errors[0]
