"""Each sample's own curve, for plots."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde._compiled.workers import Workers, thread_count
from ptde.design.contrast import build_contrast
from ptde.inputs.dataset import Dataset
from ptde.inputs.lineages import cells_of
from ptde.inputs.types import PerCell
from ptde.inputs.variables import find_variable
from ptde.notices import collect_notices
from ptde.stats.samples.table import smoother
from ptde.tools.arguments import check_arguments
from ptde.tools.comparison import open_counts

_FEWEST_CELLS = 3.0  # near a time, for a sample to be drawn there


class SampleCurves(NamedTuple):
    times: Floats
    expression: Floats  # samples x times x genes, at the mean depth; NaN where cells are lacking


def sample_curves(
    dataset: Dataset,
    tracks: Sequence[Floats],
    samples: PerCell,
    genes: np.ndarray,
    options: Mapping[str, Any],
) -> list[SampleCurves]:
    """For each track, which is a time for each of its cells and NaN for the others."""
    workers = Workers(thread_count(options.get("n_jobs")), options.get("progress", False))
    with collect_notices(quiet=True):
        arguments = check_arguments(
            dataset,
            list(tracks),
            genes=None,
            depth=options.get("depth", "auto"),
            covariates=None,
            weights=None,
            min_weight=0.5,
            min_cells=1,
            workers=workers,
        )
    donors, curves = find_variable(dataset, samples, "samples", arguments.cells, True), []
    opening = open_counts(dataset, arguments, options.get("values", "auto"), workers)
    with collect_notices(quiet=True), opening as (counts, lineages):
        mean_depth = counts.depth[cells_of(lineages)].mean()
        for track in lineages:
            contrast = build_contrast(track.cells, track.times, None, donors.among(track.cells), [])
            table, kernel = counts.table(contrast)[0], smoother(contrast.grid.centres)
            # The table's depths have a scale of their own, and tracks must share one.
            depth = counts.depth[track.cells].sum() / mean_depth
            depths = table.depths * (depth / table.depths.sum())
            means = (kernel @ table.genes(genes).sums) / (kernel @ depths)
            is_covered = (table.sizes > 0) & (kernel @ table.sizes >= _FEWEST_CELLS)
            curves.append(SampleCurves(contrast.grid.times, np.where(is_covered, means, np.nan)))
    return curves
