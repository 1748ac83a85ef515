"""Find the programs: genes that vary together among cells of one time and one batch."""

import numpy as np

from ptde._compiled.intrinsics import LANES
from ptde._compiled.jit import Floats
from ptde.design.timeline import NetOfTime, Timeline
from ptde.matrix.products import Products, SampleProducts
from ptde.matrix.sums import Sums
from ptde.stats.shared.table import CountTable

_SAMPLE_SHARE, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 0.1, 1000, 20_000
_SEARCH_STEPS = 3


class Programs:
    """The leading principal components of the Pearson residuals, by subspace iteration.

    It starts on a sample of the cells. Each `refine` is a step over all of them.
    """

    def __init__(
        self,
        sums: Sums,
        timeline: Timeline,
        table: CountTable,
        exposure: Floats,
        gene_hashes: np.ndarray,
    ) -> None:
        self._sums, self._timeline, self._table, self._exposure = sums, timeline, table, exposure
        self._scales = 1.0 / np.sqrt(np.maximum(table.totals * table.dispersion, 1.0))[:, None]

        n, hashes = len(exposure), timeline.hashes
        size = min(n, int(np.clip(_SAMPLE_SHARE * n, _SMALLEST_SAMPLE, _LARGEST_SAMPLE)))
        chosen = np.flatnonzero(hashes <= np.partition(hashes, size - 1)[size - 1])
        sample = SampleProducts(sums, chosen)
        net = NetOfTime(
            timeline._replace(bins=timeline.bins[chosen]), exposure[chosen], table.groups[chosen]
        )
        bits = gene_hashes[:, None] >> np.arange(LANES, dtype=np.uint64) & np.uint64(1)
        self._axes = bits - 0.5  # a random start that depends on the genes' names alone
        for _ in range(_SEARCH_STEPS):
            self._step(sample, exposure[chosen], net)

    def refine(self) -> None:
        net = NetOfTime(self._timeline, self._exposure, self._table.groups)
        self._step(Products(self._sums), self._exposure, net)

    def loadings(self) -> Floats:
        """Genes x programs: the change in a gene's log mean for one standard deviation of each."""
        strengths, turn = np.linalg.eigh(self._axes.T @ self._axes)
        # Components count if they pass the Marchenko-Pastur edge, the most that noise gives.
        genes_per_cell = np.count_nonzero(self._table.totals) / self._n_cells
        count = np.count_nonzero(strengths > len(self._exposure) * (1 + genes_per_cell**0.5) ** 2)
        totals = np.maximum(self._table.totals, 1.0)
        return (turn[:, ::-1][:, :count].T @ self._products.T / totals).T

    def _step(self, products: Products | SampleProducts, weights: Floats, net: NetOfTime) -> None:
        scores = products.by_cell(self._scales * self._axes)
        scores /= weights[:, None]
        scores = net(scores)
        variances, turn = np.linalg.eigh((scores.T * weights) @ scores / weights.sum())
        is_real = variances > 1e-9 * variances[-1]
        turn *= is_real / np.sqrt(np.where(is_real, variances, 1.0))
        # Each gene's sum of products with the cells' standardised scores, as if over all cells.
        share = weights.sum() / self._exposure.sum()
        self._products = products.by_gene(scores) @ (turn / share)
        self._axes, self._n_cells = self._scales * self._products, len(weights)
