"""A text table whose rows are found by name: what a cell table and a sample sheet share."""

import logging
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ptde.errors import InputError, some_of, unknown_name
from ptde.io.delimited import DelimitedFile
from ptde.io.header import heads_names, misaligned, no_header
from ptde.io.numbers import decimal_mark, is_missing, is_missing_label, is_number, to_numbers

logger = logging.getLogger("ptde")
_SAMPLE_ROWS = 1000
_PADDED = re.compile(r"0\d+")


class KeyedTable(ABC):
    """The columns of a table that are among `keys`, or may name its rows or their batches."""

    noun: str  # what a row describes
    name_headings: str  # a pattern for what people call the column of names
    how_to_choose: str  # among several columns that could hold the names

    def __init__(
        self, path: Path, keys: Collection[str], name_column: str | None, *, must_exist: bool
    ) -> None:
        """Without a `name_column`, the names are in whichever column matches the data."""
        self.path = path
        self._file = DelimitedFile(path, {*keys, name_column} if name_column else keys)
        self.columns = columns = self._file.columns
        sample = list(islice(self._file.rows(), _SAMPLE_ROWS))
        sampled = list(zip(*(row.fields for row in sample), strict=True))
        self._refuse_split_decimals(sampled)
        self._refuse_shifted_header(sampled)
        # The column that stands for each key that the table has.
        self.headings = {key: name for key in keys if (name := _heading(key, columns)) is not None}
        self._value_columns = {key: self._position(name) for key, name in self.headings.items()}
        self._decimal = decimal_mark(
            text for at in self._value_columns.values() for text in sampled[at]
        )
        keys = {*keys, *self.headings.values()}
        if name_column is not None and not must_exist:
            name_column = _heading(name_column, columns)
        if name_column is not None:
            self._name_columns = [self._position(name_column)]
        else:
            others = [at for at, name in enumerate(columns) if name not in keys]
            self._name_columns = [at for at in others if _may_be_names(sampled[at])] or others[:1]
        if not self._name_columns:
            raise InputError(f"{path} has no column of {self.noun} names, only {some_of(columns)}.")
        self._label_columns = {
            name: at
            for at, name in enumerate(columns)
            if name and name not in keys
            if self._may_be_batches(sampled[at]) and not _are_fractions(set(sampled[at]))
        }

        self._lines: list[int] = []
        kept = (*self._name_columns, *self._value_columns.values(), *self._label_columns.values())
        self._text: dict[int, list[str]] = {at: [] for at in kept}
        repetitive = set(self._label_columns.values())  # one copy of each label saves memory
        for line, fields in self._file.rows():
            self._lines.append(line)
            for at, column in self._text.items():
                text = fields[at].strip()
                column.append(sys.intern(text) if at in repetitive else text)

    @abstractmethod
    def _may_be_batches(self, texts: Sequence[str]) -> bool:
        """Whether to read a column that no key names, judging by its first rows."""

    @abstractmethod
    def _on_unlisted(self, message: str) -> None:
        """Stop or go on when the data has names that the table lacks, as `message` says."""

    def join(
        self, names: pd.Index, *, labels: Collection[str] = (), either: Collection[str] = ()
    ) -> pd.DataFrame:
        """The values for `names`, in their order.

        Keys among `labels` stay text, and those among `either` may be labels or amounts. After the
        keys come the other columns that could be batches, so that a test can say when it should
        have been adjusted for one.
        """
        rows = self._rows_of(names)
        listed = np.flatnonzero(rows >= 0)
        frame = pd.DataFrame(index=listed)
        for key in self._value_columns:
            frame[key] = self._values(key, rows[listed], key in labels, key in either)
        for name, at in self._label_columns.items():
            frame[name] = _as_labels([self._text[at][row] for row in rows[listed].tolist()])
        return frame.reindex(np.arange(len(names))).set_axis(names)

    def lacks(self, key: str) -> InputError:
        """The error for a column that the table does not have."""
        if self._file.header.holds_values():
            return no_header(self.path, self._file.header)
        error = unknown_name(f"column in {self.path} named", key, self.columns)
        line = self._file.header.line
        return InputError(error.wording, f" Line {line} was read as the header.")

    def _position(self, key: str) -> int:
        if key not in self.columns:
            raise self.lacks(key)
        if self.columns.count(key) > 1:
            raise InputError(f"{self.path} has several columns named {key!r}.")
        return self.columns.index(key)

    def _refuse_split_decimals(self, sampled: list[tuple[str, ...]]) -> None:
        """`A,0,25` under `cell,time` has the shape of R's header without row names."""
        if not (self._file.header.is_short and self._file.separator == ","):
            return
        whole = [all(text.lstrip("-").isdigit() for text in column) for column in sampled[1:]]
        points = any("." in text and is_number(text) for column in sampled for text in column)
        if not points and (True, True) in pairwise(whole):
            raise InputError(
                f"{self.path} has one field more in its rows than in its header. If it has "
                "decimal commas, put them in quotes or use another separator; if not, give "
                "the first column a name."
            )

    def _refuse_shifted_header(self, sampled: list[tuple[str, ...]]) -> None:
        """`cell,time` over `A,0.25,7` has the shape of R's header, but lacks its last name."""
        if self.columns[0] or len(self.columns) < 2:
            return
        name, column = self.columns[1], sampled[1]
        is_numeric = 2 * sum(map(is_number, column)) > len(column)
        if heads_names(name, self.name_headings) and is_numeric and not _may_be_names(column):
            evidence = f"{name!r} would stand over {some_of(column, 2)}"
            raise misaligned(self.path, self._file.header.line, evidence)

    def _matches(self, names: Sequence[str]) -> dict[int, int]:
        known = set(names)
        return {at: len(known.intersection(self._text[at])) for at in self._name_columns}

    def _own_names(self, wanted: pd.Index) -> pd.Index:
        """The column that holds most of the `wanted` names."""
        matches = self._matches(wanted.tolist())
        most = max(matches.values())
        best = [at for at, count in matches.items() if count == most]
        names = self._text[best[0]]
        if most == 0:
            raise InputError(
                f"No column of {self.path} holds the data's {self.noun} names. The data has "
                f"{some_of(wanted, 3)}; the table has {some_of(names, 3)}."
            )
        if any(self._text[at] != names for at in best[1:]):
            raise InputError(
                f"Columns {some_of([self.columns[at] for at in best])} of {self.path} could "
                f"each be the {self.noun} names. {self.how_to_choose}"
            )
        return pd.Index(names, dtype=object)

    def _rows_of(self, wanted: pd.Index) -> np.ndarray:
        """Each name's row in the table, or -1."""
        if wanted.has_duplicates:
            raise InputError(
                f"The data repeats the {self.noun} names "
                f"{some_of(wanted[wanted.duplicated()].unique())}, so {self.path} cannot be "
                "joined to it."
            )
        names = self._own_names(wanted)
        place_of_row = wanted.get_indexer(names)
        used = np.flatnonzero(place_of_row >= 0)
        repeated = names[used][pd.Index(place_of_row[used]).duplicated()].unique()
        if len(repeated):
            raise InputError(f"{self.path} has more than one row for {some_of(repeated)}.")
        rows = np.full(len(wanted), -1)
        rows[place_of_row[used]] = used

        unlisted, strangers = wanted[rows < 0], names[place_of_row < 0]
        if len(unlisted):
            message = (
                f"{self.path} has no row for {len(unlisted):,} of the data's {len(wanted):,} "
                f"{self.noun}s: {some_of(unlisted)}."
            )
            if len(strangers):
                message += f" It has names that the data lacks: {some_of(strangers)}."
            self._on_unlisted(message)
        elif len(strangers):
            logger.info("Ignored rows that name no %s: %s.", self.noun, some_of(strangers))
        return rows

    def _values(self, key: str, rows: np.ndarray, as_labels: bool, may_label: bool) -> Any:
        column = self._text[self._value_columns[key]]
        texts = [plain_label(column[row]) for row in rows.tolist()]
        present = {text for text in set(texts) if not is_missing(text)}
        # A column of numbers with a few stray words is a mistake, not a set of categories.
        is_text = 2 * sum(map(is_number, present)) < len(present)
        may_be_amount = bool(present) and not any(map(_PADDED.fullmatch, present))
        if as_labels or is_text or (may_label and not may_be_amount):
            labels = _as_labels(texts)
            self._refuse_look_alikes(key, labels.categories)
            return labels
        numbers = to_numbers(
            texts,
            self._file.separator,
            lambda at: f"{self.path}, line {self._lines[rows[at]]}, column {key!r}",
            "Write NA for a missing value; for labels, see --batch, --reference and --time-order.",
            self._decimal,
        )
        # Text has no dtype. Whole numbers may be labels, which the test asks about for integers.
        return pd.array(numbers, "Int64") if may_label and _are_whole(numbers) else numbers

    def _refuse_look_alikes(self, key: str, labels: Collection[str]) -> None:
        """A slip in typing a label would make a group of its own."""
        seen: dict[str, str] = {}
        for label in sorted(labels):
            twin = seen.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
            if twin != label:
                raise InputError(
                    f"{self.path}, column {key!r}: {twin!r} and {label!r} look like one label. "
                    "Spell them the same, or more differently."
                )


def _heading(key: str, columns: list[str]) -> str | None:
    """The key itself, or else the only column that differs from it in case alone."""
    alike = [key] if key in columns else [c for c in columns if c.casefold() == key.casefold()]
    return alike[0] if len(alike) == 1 else None


def plain_label(text: str) -> str:
    """One spelling for texts that look the same."""
    return normalize("NFC", text).replace("\xa0", " ").strip()


def _as_labels(texts: list[str]) -> pd.Categorical:
    """As they are spelt, and sorted. Numbers are sorted by size, as they would be in obs."""
    labels = pd.Categorical(texts)
    labels = labels.remove_categories(list(filter(is_missing_label, labels.categories)))
    sizes = pd.to_numeric(labels.categories, errors="coerce")
    return labels.reorder_categories(labels.categories[np.argsort(sizes.to_numpy(), stable=True)])


def _are_whole(numbers: np.ndarray) -> bool:
    present = numbers[~np.isnan(numbers)]
    return bool((np.abs(present) < 2**53).all() and (present % 1 == 0).all())


def _may_be_names(sample: Sequence[str]) -> bool:
    """Names are mostly distinct, and are not fractions."""
    return 2 * len(set(sample)) > len(sample) and not _are_fractions(sample)


def _are_fractions(texts: Collection[str]) -> bool:
    return 2 * sum(is_number(text) and ("." in text or "," in text) for text in texts) >= len(texts)
