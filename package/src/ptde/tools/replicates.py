"""Change along pseudotime that recurs among samples: `association_test` with `samples`."""

from dataclasses import dataclass

import numpy as np

from ptde.design.contrast import Contrast, build_contrast
from ptde.errors import InputError, argument
from ptde.inputs.dataset import Dataset
from ptde.inputs.lineages import Lineage
from ptde.inputs.types import PerCell, PerCellColumns
from ptde.inputs.variables import Variable, find_variable, find_variables
from ptde.stats.joint import TestOutputs
from ptde.stats.status import EXPLAINED, OK
from ptde.tools.arguments import Arguments
from ptde.tools.binning import Counts

# Samples within which this share of time's variance lies are compared within themselves. In a time
# course, nothing would be left to compare.
_SPANNING = 0.5


@dataclass(frozen=True)
class Replicates:
    arguments: Arguments
    contrasts: list[Contrast]  # one for each lineage
    covariates: list[Variable]
    batches: list[Variable]  # what the test among cells, and the curves, are net of

    def confirm(self, lineage: int, counts: Counts, among_cells: TestOutputs) -> TestOutputs:
        """Take the larger of the p-values among cells and among samples.

        Samples cannot reveal an artefact that all of them share, such as a gene program that has
        leaked into pseudotime, and the test among cells corrects for those.
        """
        found = counts.compare(self.contrasts[lineage], self.arguments.min_cells)
        among_samples = found.column(found.differences.log_pvalue_of_shape(0))
        log_pvalue = np.maximum(among_cells.log_pvalue, among_samples[self.arguments.genes])
        is_lost = np.isnan(log_pvalue) & (among_cells.status == OK)
        status = np.where(is_lost, EXPLAINED, among_cells.status)
        return among_cells._replace(status=status, log_pvalue=log_pvalue)


def find_replicates(
    dataset: Dataset, arguments: Arguments, samples: PerCell, covariates: PerCellColumns | None
) -> Replicates:
    donors = find_variable(dataset, samples, "samples", arguments.cells, as_labels=True)
    others = find_variables(dataset, covariates, "covariate", arguments.cells)
    contrasts = [_contrast(lineage, donors, others) for lineage in arguments.lineages]
    is_spanning = min(map(_share_within_samples, contrasts)) >= _SPANNING
    factors = [donors] if is_spanning else [each for each in others if each.levels is not None]
    return Replicates(arguments, contrasts, others, factors)


def _contrast(lineage: Lineage, samples: Variable, covariates: list[Variable]) -> Contrast:
    samples = samples.among(lineage.cells)
    if samples.values.max() == 0:
        raise InputError(
            f"Lineage {lineage.name!r} has cells of only one sample. Leave out ",
            argument("samples"),
            " to take cells as the replicates.",
        )
    others = [covariate.among(lineage.cells) for covariate in covariates]
    return build_contrast(lineage.cells, lineage.times, None, samples, others)


def _share_within_samples(contrast: Contrast) -> float:
    ranks, units = contrast.grid.ranks, contrast.units
    means = np.bincount(units, ranks) / np.bincount(units)
    return float(np.var(ranks - means[units]) / np.var(ranks))
