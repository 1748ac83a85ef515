"""The description of a study, which every public function builds from its arguments.

Building it reads no value of the matrix, so a mistyped argument fails before any slow work.
"""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from types import EllipsisType

import numpy as np
import pandas as pd

from ptde._compiled.workers import Workers, thread_count
from ptde.errors import InputError, argument
from ptde.inputs.dataset import Dataset, as_dataset, select_genes
from ptde.inputs.formula import Formula, find_formula
from ptde.inputs.limits import check_size
from ptde.inputs.lineages import Lineage, cells_of, find_lineages, select_lineages
from ptde.inputs.types import Arguments
from ptde.inputs.variables import (
    DepthSource,
    Variable,
    find_condition,
    find_covariates,
    find_depth,
    find_samples,
)


@dataclass(frozen=True)
class Study:
    """Variables have a value for every row of the matrix, which is valid in the lineages' cells."""

    arguments: Arguments
    dataset: Dataset  # the matrix, and the names of its cells and genes
    genes: np.ndarray  # the columns asked for
    lineages: list[Lineage]
    has_lineage_column: bool  # the lineages were given as a collection, even if of one
    covariates: list[Variable]
    samples: Variable | None
    condition: Variable | None  # the groups that are compared, or an amount
    formula: Formula | None  # in place of a condition
    depth: DepthSource | None  # None if depth is ignored
    workers: Workers
    has_empty_cells: bool = False  # set by `settle_depth`, which leaves them out of the lineages

    @property
    def gene_names(self) -> pd.Index:
        return self.dataset.genes[self.genes].rename("gene")

    @property
    def factors(self) -> list[Variable]:
        """The variables whose values are compared."""
        if self.formula is not None:
            return self.formula.factors
        return [] if self.condition is None else [self.condition]

    @property
    def has_given_depth(self) -> bool:
        """Otherwise it is read from the matrix, and so moves with the genes that change."""
        return self.depth is not None and self.depth.values is not None


def describe_study(given: Arguments, dataset: Dataset | None = None) -> Study:
    """`dataset` stands in for `given.data` where the caller has already chosen the matrix."""
    dataset = dataset or as_dataset(given.data, given.layer, given.use_raw)
    workers = Workers(thread_count(given.n_jobs), given.progress)
    _check_thresholds(given.min_cells, given.min_fold_change)
    check_size(dataset.matrix.shape, workers.count)
    genes = select_genes(dataset, given.genes)
    lineages: list[Lineage] = []
    several = False
    if not isinstance(given.pseudotime, EllipsisType):
        found, several = find_lineages(dataset, given.pseudotime, given.weights, given.min_weight)
        lineages = select_lineages(found, given.lineage)
    if len(lineages) > 1:
        lineage_cells = sum(len(lineage.cells) for lineage in lineages)
        check_size(dataset.matrix.shape, workers.count, len(lineages), lineage_cells)
    cells = cells_of(lineages) if lineages else np.arange(len(dataset.cells))
    named = None if isinstance(given.samples, EllipsisType) else given.samples
    samples, formula = find_samples(dataset, named, cells), None
    if given.design is not None:
        formula = find_formula(dataset, given.design, given.contrast, cells, samples)
    return Study(
        arguments=given,
        dataset=dataset,
        genes=genes,
        lineages=lineages,
        has_lineage_column=several,
        covariates=find_covariates(dataset, given.covariates, cells, samples),
        samples=samples,
        condition=find_condition(dataset, given.condition, given.reference, cells, samples),
        formula=formula,
        depth=find_depth(dataset, given.depth, cells),
        workers=workers,
    )


def _check_thresholds(min_cells: object, min_fold_change: object) -> None:
    if not isinstance(min_cells, Integral) or min_cells < 1:
        raise InputError(
            argument("min_cells"), f" must be a positive whole number, not {min_cells!r}."
        )
    if not (isinstance(min_fold_change, Real) and 1 <= float(min_fold_change) < math.inf):
        raise InputError(
            argument("min_fold_change"),
            f" must be a ratio of 1 or more, such as 1.5, not {min_fold_change!r}.",
        )
