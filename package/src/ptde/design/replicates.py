"""The design of a test for change along time that recurs among samples."""

from collections.abc import Sequence

import numpy as np

from ptde.design.bins import bin_means
from ptde.design.contrast import Contrast, build_contrast
from ptde.errors import InputError, argument
from ptde.inputs.lineages import Lineage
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
            f"Lineage {lineage.name!r} has cells of only one sample. Leave out ",
            argument("samples"),
            " to take cells as the replicates.",
        )
    return build_contrast(lineage, None, samples, study.covariates)


def covariates_among_cells(study: Study, contrasts: Sequence[Contrast]) -> list[Variable]:
    """What the test among cells, and the curves, are adjusted for."""
    if study.samples is None:
        return study.covariates
    if min(map(_share_within_samples, contrasts)) >= _SPANNING:
        return [study.samples]
    return [covariate for covariate in study.covariates if covariate.is_categorical]


def _share_within_samples(contrast: Contrast) -> float:
    ranks, units = contrast.bins.ranks, contrast.units
    return float(np.var(ranks - bin_means(units, ranks)[units]) / np.var(ranks))
