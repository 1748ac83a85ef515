"""Find the programs: genes that vary together among cells of one time and one batch."""

import numpy as np

from ptde._compiled.intrinsics import LANES
from ptde._compiled.jit import Floats
from ptde.design.timeline import Timeline, net_of_time
from ptde.matrix.products import in_memory, times_cell_vectors, times_gene_vectors
from ptde.matrix.sums import Sums
from ptde.stats.shared.table import CountTable

# The search runs on a sample of the cells. Only the last step, which sets the loadings'
# precision, needs them all.
_SAMPLE_SHARE, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 0.1, 1000, 20_000
_SEARCH_STEPS = 3
_FEWEST_COUNTS = 20.0  # a rarer gene's few cells would pass for a program
_GENES_PER_PROGRAM = 25  # with fewer, a fit across the genes would absorb their own changes


def find_loadings(
    sums: Sums, timeline: Timeline, table: CountTable, exposure: Floats, gene_hashes: np.ndarray
) -> Floats:
    """Genes x programs: the change in a gene's log mean for one standard deviation of each.

    These are principal components of the Pearson residuals, as far as they rise above the noise.
    """
    n, is_used = len(exposure), table.totals >= _FEWEST_COUNTS * table.dispersion.clip(1)
    scales = np.where(is_used, 1.0 / np.sqrt(np.maximum(table.totals * table.dispersion, 1.0)), 0.0)
    scales = scales[:, None]

    def step(part: Sums, line: Timeline, chosen: np.ndarray | slice, axes: Floats) -> Floats:
        """Each gene's sum of products with the cells' scores on the axes."""
        weights = exposure[chosen]
        scores = times_gene_vectors(part, scales * axes)
        scores /= weights[:, None]
        scores = net_of_time(scores, weights, table.groups[chosen], line)
        variances, turn = np.linalg.eigh((scores.T * weights) @ scores / weights.sum())
        is_real = variances > 1e-9 * variances[-1]
        turn *= is_real / np.sqrt(np.where(is_real, variances, 1.0))
        return times_cell_vectors(part, scores) @ turn

    size = min(n, int(np.clip(_SAMPLE_SHARE * n, _SMALLEST_SAMPLE, _LARGEST_SAMPLE)))
    chosen = np.flatnonzero(timeline.hashes <= np.partition(timeline.hashes, size - 1)[size - 1])
    sample, line = in_memory(sums, chosen), timeline._replace(bins=timeline.bins[chosen])
    axes = (gene_hashes[:, None] >> np.arange(LANES, dtype=np.uint64) & np.uint64(1)) - 0.5
    for _ in range(_SEARCH_STEPS):
        axes = scales * step(sample, line, chosen, axes)
    products = step(sums, timeline, slice(None), axes)

    strengths, turn = np.linalg.eigh((scales * products).T @ (scales * products))
    n_used = np.count_nonzero(is_used)
    n_programs = np.count_nonzero(strengths > (np.sqrt(n) + np.sqrt(n_used)) ** 2)
    n_programs = min(n_programs, n_used // _GENES_PER_PROGRAM)
    return products @ turn[:, ::-1][:, :n_programs] / np.maximum(table.totals, 1.0)[:, None]
