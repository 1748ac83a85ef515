"""What a test learns from a dataset before pseudotime enters. Tests that share it learn it once."""

from contextlib import ExitStack
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.strata import hash_names
from ptde.inputs.counts import counts_decoding, open_dataset
from ptde.inputs.study import Study
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale
from ptde.matrix.slab import AS_COUNTS, Decoding
from ptde.matrix.sums import Sums
from ptde.matrix.survey import Survey
from ptde.stats.depth import cell_depth


class Opened(NamedTuple):
    matrix: Matrix
    found: Survey
    scale: Scale


class Reader(ExitStack):
    """The matrix is opened at first need, so that mistakes in other arguments show before any
    slow pass. It stays open until the `with` block ends."""

    def __init__(self, study: Study) -> None:
        super().__init__()
        self.dataset, self.workers = study.dataset, study.workers
        self._values = study.arguments.values
        self._opened: dict[bool, Opened] = {}
        self._last_depth = np.empty(0, np.intp), np.empty(0)

    def open(self, needs_counts: bool = True) -> Opened:
        if needs_counts not in self._opened:
            opening = open_dataset(self.dataset, self.workers, self._values, needs_counts)
            self._opened[needs_counts] = Opened(*self.enter_context(opening))
        return self._opened[needs_counts]

    @cached_property
    def cell_hashes(self) -> np.ndarray:
        return hash_names(self.dataset.cells, self.workers)

    @cached_property
    def gene_hashes(self) -> np.ndarray:
        return hash_names(self.dataset.genes, self.workers)

    def counts_decoding(self) -> Decoding:
        return counts_decoding(self.dataset, self.open().scale)

    def sums(self, cells: np.ndarray) -> Sums:
        """Of the counts."""
        return Sums(self.open().matrix, self.counts_decoding(), cells, self.workers)

    def sums_of_roots(self, cells: np.ndarray) -> Sums:
        decoding = self.counts_decoding()
        if decoding.mode != AS_COUNTS:
            decoding = Decoding(AS_COUNTS, per_unit=np.ones(len(self.dataset.cells)))
        return Sums(self.open().matrix, decoding._replace(takes_roots=True), cells, self.workers)

    @cached_property
    def totals(self) -> Floats:
        """Every cell's sum of counts."""
        sums = self.sums(np.arange(len(self.dataset.cells)))
        return sums.by_cell(np.ones(sums.n_genes))

    def depth(self, cells: np.ndarray) -> Floats:
        """Of these cells, from their counts."""
        if not np.array_equal(cells, self._last_depth[0]):
            self._last_depth = cells, cell_depth(self.sums(cells))
        return self._last_depth[1]
