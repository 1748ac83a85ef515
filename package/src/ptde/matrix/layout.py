"""A cells x genes matrix as slabs: views of it where it is in memory, else read in turn."""

from collections.abc import Callable, Sequence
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
    shape: tuple[int, int]
    lines_are_cells: bool
    offsets: Longs
    load: Callable[[int, int], Slab]  # the lines from the first up to the last
    bytes_in_memory: int = 0
    tiles: Sequence[Callable[[], Slab]] = ()  # a cheaper way through it, in parts of lines

    @classmethod
    def viewing(cls, slab: Slab) -> "Matrix":
        lines, length = len(slab.offsets) - 1, slab.line_length
        shape = (lines, length) if slab.lines_are_cells else (length, lines)
        size = slab.indices.nbytes + slab.values.nbytes
        return cls(shape, slab.lines_are_cells, slab.offsets, slab.lines, size)

    def parts(self, n_threads: int) -> Sequence[Callable[[], Slab]]:
        """Slabs that hold each entry once."""
        return self.tiles or [
            partial(self.load, *lines)
            for lines in split_evenly(self.offsets, SLAB_ENTRIES, n_threads)
        ]

    def sum_over_slabs(
        self,
        label: str,
        workers: Workers,
        new_totals: Callable[[], Totals],
        add: Callable[[Slab, Totals], None],
        combine: np.ufunc = np.add,
    ) -> Totals:
        """One pass. Callers sum only numbers that floats hold exactly, so the split cannot show."""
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
        if not self.lines_are_cells:
            return self.sum_over_slabs(
                label,
                workers,
                new_totals,
                lambda slab, mine: add(slab, np.arange(len(slab.offsets) - 1), mine),
            )
        slab, rows = self.load(0, self.shape[0]), cells.astype(np.int64, copy=False)
        n_entries = int(self.offsets[-1]) * len(rows) // self.shape[0]
        parts = np.array_split(rows, _count_ranges(n_entries, SLAB_ENTRIES, workers.count))
        totals = workers.run(label, parts, new_totals, lambda lines, mine: add(slab, lines, mine))
        return _combined(totals, np.add)


def _combined(totals: list[Totals], combine: np.ufunc) -> Totals:
    for others in totals[1:]:
        for total, other in zip(totals[0], others, strict=True):
            combine(total, other, out=total)
    return totals[0]
