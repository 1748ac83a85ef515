"""A text table with one row for each sample, whose values go to all the sample's cells."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from ptde.errors import InputError, some_of
from ptde.io.keyed_table import KeyedTable, plain_label


class SampleSheet(KeyedTable):
    noun = "sample"
    name_headings = "sample|library"

    def __init__(self, path: Path, keys: Collection[str], sample_key: str) -> None:
        """`sample_key` is the per-cell value that says which row describes a cell."""
        self.sample_key = sample_key
        self.how_to_choose = f"Name the right one {sample_key!r}."
        others = [key for key in keys if key != sample_key]
        super().__init__(path, others, sample_key, must_exist=False)
        if not self.headings:
            raise InputError(
                f"No option names a column of {path}. Line {self._file.header.line} was read as "
                f"its header: {some_of(self.columns, 10)}."
            )
        for at in self._name_columns:
            self._text[at] = list(map(plain_label, self._text[at]))

    def join_cells(
        self, samples: pd.Series, *, labels: Collection[str] = (), either: Collection[str] = ()
    ) -> pd.DataFrame:
        """A row for each cell. A cell that has no sample gets missing values."""
        codes, distinct = pd.factorize(samples)
        # One missing value turns a column of whole numbers into floats.
        is_float = pd.Index(list(distinct)).dtype.kind == "f"
        names = [str(name).removesuffix(".0") if is_float else str(name) for name in distinct]
        rows = self.join(pd.Index(map(plain_label, names)), labels=labels, either=either)
        return rows.reset_index(drop=True).reindex(codes).set_axis(samples.index)

    def _may_be_batches(self, texts: Sequence[str]) -> bool:
        return len(set(texts)) < len(texts)

    def _on_unlisted(self, message: str) -> None:
        raise InputError(f"{message} Give each value of {self.sample_key!r} a row.")
