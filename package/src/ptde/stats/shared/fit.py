"""From all genes' counts to the exposure and the shifts that a flat gene follows."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.timeline import Timeline
from ptde.matrix.sums import Sums
from ptde.stats.shared.capture import fit_capture
from ptde.stats.shared.flat import FlatFit
from ptde.stats.shared.leak import may_leak, predicted_share, update_leak
from ptde.stats.shared.overfit import Overfit, fit_overfit
from ptde.stats.shared.programs import Programs
from ptde.stats.shared.table import CountTable, Singles

_LEAST_DEPTH = 0.01  # of the mean; a cell with less is taken to have this
# The more leaks, the more an error in the loadings shows. Past this share they are refined again.
_STRONG_LEAK, _MOST_REFINEMENTS = 0.15, 3
# An inferred time is a function of the counts. The corrections set in as the share of time that
# the counts predict passes these.
_PREDICTED_SHARES = (0.3, 0.4)


class NullModel(NamedTuple):
    """A flat gene's mean is rate[stratum] * exposure[cell] * shifts[gene, bin]."""

    exposure: Floats  # each cell's size factor, with a mean of one
    shifts: Singles | None  # genes x bins; None stands for ones
    capture_shifts: Singles | None  # their part from capture alone
    leak_shifts: Singles | None  # and that from leak alone
    is_corrected: bool  # whether leak or overfit has any part in them
    tau_star_inflation: Floats  # for each gene, from overfit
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
    is_held_out: bool,
) -> NullModel:
    """A given depth stands as it is. Leak and overfit are sought only if time was `inferred`.

    Genes that were held out of the inference cannot have been overfitted.
    """
    depth = np.maximum(depth / depth.mean(), _LEAST_DEPTH)
    table = CountTable(sums, timeline, depth)
    fit = FlatFit(table, timeline, has_composition=not is_given)
    fit.update_composition()
    if sums.decoding.takes_roots:
        fit_capture(fit, sums)
    leak, overfit = 0.0, Overfit(None, np.ones(sums.n_genes))
    if inferred and table.totals.any():
        exposure = depth * fit.composition[timeline.bins]
        programs = Programs(sums, timeline, table, exposure, gene_hashes)
        if has_hint := may_leak(fit, programs.loadings(), len(depth)):
            programs.refine()
        predicted = predicted_share(fit, programs.loadings(), len(depth))
        if strength := float(np.interp(predicted, _PREDICTED_SHARES, (0.0, 1.0))):
            leak = _fit_leak(fit, programs, len(depth), strength) if has_hint else 0.0
            if not is_held_out:
                overfit = fit_overfit(fit, len(depth), leak, strength)
    leak_shifts = fit.shifts
    if overfit.shifts is not None:
        fit.shifts = overfit.shifts if leak_shifts is None else overfit.shifts * leak_shifts
    exposure = depth * fit.composition[timeline.bins]
    return NullModel(
        exposure / exposure.mean(),
        _by_gene(fit.all_shifts()),
        _by_gene(fit.capture),
        _by_gene(leak_shifts),
        fit.shifts is not None,
        overfit.tau_star_inflation,
        leak,
        table.dispersion,
        fit.scores(),
    )


def _by_gene(shifts: Singles | None) -> Singles | None:
    return None if shifts is None else shifts.T


def _fit_leak(fit: FlatFit, programs: Programs, n_cells: int, strength: float) -> float:
    leak = update_leak(fit, programs.loadings(), n_cells, strength)
    for _ in range(_MOST_REFINEMENTS - 1):
        if leak > _STRONG_LEAK:
            programs.refine()
            leak = update_leak(fit, programs.loadings(), n_cells, strength)
    fit.update_composition()
    return leak
