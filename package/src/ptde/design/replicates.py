"""The design of a test for change along time that recurs among samples."""

from collections.abc import Sequence

import numpy as np

from ptde.design.bins import bin_means
from ptde.design.contrast import Contrast, build_contrast
from ptde.design.replication import WITHOUT_REPLICATES, of_whole_samples
from ptde.errors import InputError
from ptde.inputs.lineages import Lineage, cells_of
from ptde.inputs.study import Study
from ptde.inputs.variables import Variable

# Where this share of time's variance lies within samples, cells are compared within their sample.
# In a time course, that would leave nothing to compare.
_SPANNING = 0.5


def trend_contrast(study: Study, lineage: Lineage) -> Contrast:
    assert study.samples is not None
    samples = study.samples.among(lineage.cells)
    if samples.values.max() == 0:
        raise InputError(
            f"Lineage {lineage.name!r} has cells of only one sample. ", WITHOUT_REPLICATES
        )
    return build_contrast(lineage, None, samples, study.covariates)


def covariates_among_cells(study: Study, contrasts: Sequence[Contrast]) -> list[Variable]:
    """What the test among cells, and the curves, are adjusted for."""
    if study.samples is None:
        return study.covariates
    cells = cells_of(study.lineages)
    is_spanned = min(map(_share_within_samples, contrasts)) >= _SPANNING
    adjusted = [study.samples] if is_spanned else []
    for covariate in study.covariates:
        varies = of_whole_samples(covariate.among(cells), study.samples.values[cells]) is None
        if varies or (covariate.is_categorical and not is_spanned):
            adjusted.append(covariate)
    return adjusted


def _share_within_samples(contrast: Contrast) -> float:
    ranks, units = contrast.bins.ranks, contrast.units
    return float(np.var(ranks - bin_means(units, ranks)[units]) / np.var(ranks))
