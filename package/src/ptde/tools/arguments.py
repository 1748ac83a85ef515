"""Check the arguments that all tests share, before any work on the matrix."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from ptde._compiled.workers import Workers
from ptde.errors import InputError, argument
from ptde.inputs.covariates import find_covariates
from ptde.inputs.dataset import Dataset, select_genes
from ptde.inputs.limits import check_size
from ptde.inputs.lineages import Lineage, cells_of, find_lineages
from ptde.inputs.types import Genes, PerCell, PerCellColumns
from ptde.inputs.variables import Variable
from ptde.tools.depth_source import DepthSource, read_depth


@dataclass(frozen=True)
class Arguments:
    genes: np.ndarray  # the columns asked for
    lineages: list[Lineage]
    has_lineage_column: bool  # they were given as a collection, even if of one
    cells: np.ndarray  # the rows that some lineage uses
    covariates: list[Variable]
    depth: DepthSource | None  # None if depth is to be ignored
    min_cells: int


def check_arguments(
    dataset: Dataset,
    pseudotime: PerCellColumns,
    *,
    genes: Genes | None,
    depth: PerCell | None,
    covariates: PerCellColumns | None,
    weights: PerCellColumns | None,
    min_weight: float,
    min_cells: int,
    workers: Workers,
) -> Arguments:
    if not isinstance(min_cells, Integral) or min_cells < 1:
        raise InputError(
            argument("min_cells"), f" must be a positive whole number, not {min_cells!r}."
        )
    check_size(dataset.matrix.shape, workers.count)
    wanted = select_genes(dataset, genes)
    lineages, several = find_lineages(dataset, pseudotime, weights, min_weight)
    lineage_cells = sum(len(lineage.cells) for lineage in lineages)
    if len(lineages) > 1:
        check_size(dataset.matrix.shape, workers.count, len(lineages), lineage_cells)
    used = cells_of(lineages)
    others = find_covariates(dataset, covariates, used)
    source = read_depth(dataset, depth, used)
    return Arguments(wanted, lineages, several, used, others, source, int(min_cells))
