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


def split_evenly(offsets: Longs, most_entries: int, n_threads: int = 1) -> list[tuple[int, int]]:
    """Ranges of lines with about equal numbers of entries, as many for each thread."""
    total = int(offsets[-1] - offsets[0])
    n_ranges = max(-(-total // (most_entries * n_threads)), 1) * n_threads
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
        for others in totals[1:]:
            for total, other in zip(totals[0], others, strict=True):
                combine(total, other, out=total)
        return totals[0]
