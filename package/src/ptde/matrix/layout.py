"""A cells x genes matrix as slabs: views of it where it is in memory, else read in turn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from ptde._compiled.jit import Longs
from ptde._compiled.workers import Workers
from ptde.matrix.slab import Slab

SLAB_ENTRIES = 2**22  # short enough for Ctrl-C, progress and even shares among threads
Totals = tuple[np.ndarray, ...]


def _count_ranges(n_entries: int, most_entries: int, n_threads: int) -> int:
    return max(-(-n_entries // (most_entries * n_threads)), 1) * n_threads


def split_evenly(offsets: Longs, most_entries: int, n_threads: int = 1) -> list[tuple[int, int]]:
    """Ranges of lines with about equal numbers of entries, as many for each thread."""
    total = int(offsets[-1] - offsets[0])
    n_ranges = _count_ranges(total, most_entries, n_threads)
    cuts = np.searchsorted(offsets, offsets[0] + np.arange(1, n_ranges) * (total / n_ranges))
    return list(pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1})))


@dataclass(frozen=True)
class Matrix:
    """Either one slab in memory, or tiles that each load their part of a range of genes."""

    shape: tuple[int, int]
    slab: Slab | None = None
    tiles: Sequence[Callable[[int, int], Slab]] = ()

    @classmethod
    def viewing(cls, slab: Slab) -> "Matrix":
        lines, length = len(slab.offsets) - 1, slab.line_length
        return cls((lines, length) if slab.lines_are_cells else (length, lines), slab)

    @property
    def rows(self) -> Slab | None:
        """All cells, if they are stored as lines."""
        return self.slab if self.slab is not None and self.slab.lines_are_cells else None

    @property
    def bytes_in_memory(self) -> int:
        return 0 if self.slab is None else self.slab.indices.nbytes + self.slab.values.nbytes

    def columns(self, first: int, last: int) -> Iterator[Slab]:
        """Slabs of these genes that hold each entry once. Only for a matrix without `rows`."""
        return (
            load(first, last) for load in (self.tiles if self.slab is None else [self.slab.lines])
        )

    def parts(self, n_threads: int) -> Sequence[Callable[[], Slab]]:
        """Slabs that hold each entry once, in the order in which they are stored."""
        if self.slab is None:
            return [partial(load, 0, self.shape[1]) for load in self.tiles]
        ranges = split_evenly(self.slab.offsets, SLAB_ENTRIES, n_threads)
        return [partial(self.slab.lines, *lines) for lines in ranges]

    def sum_over_slabs(
        self,
        label: str,
        workers: Workers,
        new_totals: Callable[[], Totals],
        add: Callable[[Slab, Totals], None],
        combine: np.ufunc = np.add,
    ) -> Totals:
        """One pass. Callers' sums must be exact, so that they cannot depend on the threads."""
        parts = self.parts(workers.count)
        totals = workers.run(label, parts, new_totals, lambda load, mine: add(load(), mine))
        return _combined(totals, combine)

    def sum_over_cells(
        self,
        label: str,
        workers: Workers,
        cells: np.ndarray,
        new_totals: Callable[[], Totals],
        add: Callable[[Slab, Longs, Totals], None],
    ) -> Totals:
        """The same, but `add` is also given the lines to visit: these cells, in this order, or
        else all of the slab's genes."""
        if (slab := self.rows) is None:
            return self.sum_over_slabs(
                label,
                workers,
                new_totals,
                lambda part, mine: add(part, np.arange(len(part.offsets) - 1), mine),
            )
        rows = cells.astype(np.int64, copy=False)
        n_entries = int(slab.offsets[-1]) * len(rows) // self.shape[0]
        parts = np.array_split(rows, _count_ranges(n_entries, SLAB_ENTRIES, workers.count))
        totals = workers.run(label, parts, new_totals, lambda lines, mine: add(slab, lines, mine))
        return _combined(totals, np.add)


def _combined(totals: list[Totals], combine: np.ufunc) -> Totals:
    for others in totals[1:]:
        for total, other in zip(totals[0], others, strict=True):
            combine(total, other, out=total)
    return totals[0]
