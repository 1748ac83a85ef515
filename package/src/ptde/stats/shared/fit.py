"""From all genes' counts to the exposure and the shifts that a flat gene follows."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.timeline import Timeline
from ptde.matrix.sums import Sums
from ptde.stats.shared.capture import fit_capture
from ptde.stats.shared.flat import FlatFit
from ptde.stats.shared.leak import may_leak, update_leak
from ptde.stats.shared.programs import Programs
from ptde.stats.shared.table import CountTable

_LEAST_DEPTH = 0.01  # of the mean; a cell with less is taken to have this
# The more leaks, the more an error in the loadings shows. Past this share they are refined again.
_STRONG_LEAK, _MOST_REFINEMENTS = 0.15, 3


class NullModel(NamedTuple):
    """A flat gene's mean is rate[stratum] * exposure[cell] * shifts[gene, bin]."""

    exposure: Floats  # each cell's size factor, with a mean of one
    shifts: Floats | None  # genes x bins; None stands for ones
    leak: float  # the largest share of a program's variance that was taken for leak
    dispersion: Floats  # each gene's variance over its mean, in a cell of mean depth
    scores: Floats  # genes x terms: each gene's departure from this model, as rough z-scores


def fit_null_model(
    sums: Sums,
    timeline: Timeline,
    depth: Floats,
    gene_hashes: np.ndarray,
    *,
    is_given: bool,
    inferred: bool,
) -> NullModel:
    """A given depth stands as it is. Leak is looked for only if time was `inferred`."""
    depth = np.maximum(depth / depth.mean(), _LEAST_DEPTH)
    table = CountTable(sums, timeline, depth)
    fit = FlatFit(table, timeline, has_composition=not is_given)
    fit.update_composition()
    if sums.decoding.takes_roots:
        fit_capture(fit, sums)
    leak = 0.0
    if inferred:
        exposure = depth * fit.composition[timeline.bins]
        programs = Programs(sums, timeline, table, exposure, gene_hashes)
        if may_leak(fit, programs.loadings(), len(depth)):
            for step in range(_MOST_REFINEMENTS):
                if step == 0 or leak > _STRONG_LEAK:
                    programs.refine()
                    leak = update_leak(fit, programs.loadings(), len(depth))
            fit.update_composition()
    exposure = depth * fit.composition[timeline.bins]
    shifts = fit.all_shifts()
    shifts = None if shifts is None else np.ascontiguousarray(shifts.T, np.float64)
    return NullModel(exposure / exposure.mean(), shifts, leak, table.dispersion, fit.scores())
