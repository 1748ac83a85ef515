"""A text table of per-cell values, joined to the data by cell name."""

import logging
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from ptde.errors import InputError
from ptde.io.keyed_table import KeyedTable

logger = logging.getLogger("ptde")
_MOST_BATCHES = 100


class CellTable(KeyedTable):
    noun = "cell"
    name_headings = "cell|barcode"
    how_to_choose = "Choose one with --cell-column."

    def __init__(
        self,
        path: Path,
        keys: Collection[str],
        name_column: str | None = None,
        skip_unlisted: bool = False,
    ) -> None:
        super().__init__(path, keys, name_column, must_exist=True)
        self._skip_unlisted = skip_unlisted

    def lists(self, name: str) -> bool:
        """Whether `name` may be one of the table's cells."""
        return bool(name) and name in self._all_names

    @cached_property
    def _all_names(self) -> set[str]:
        return {name for at in self._name_columns for name in self._text[at]}

    def count_listed(self, names: Sequence[str]) -> int:
        """How many of `names` the table has as cells."""
        return max(self._matches(names).values())

    def _may_be_batches(self, texts: Sequence[str]) -> bool:
        return len(set(texts)) <= min(_MOST_BATCHES, len(texts) / 2)

    def _on_unlisted(self, message: str) -> None:
        if not self._skip_unlisted:
            raise InputError(f"{message} To leave those cells out, add --skip-unlisted.")
        logger.info("%s Cells without a row are left out.", message)
