"""Point out samples or batches that were not given, and whose effects would pass for findings."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import special

from ptde.errors import InputError, argument, setting
from ptde.inputs.lineages import Lineage
from ptde.inputs.study import Study
from ptde.inputs.variables import Variable
from ptde.notices import notify

_BATCH_NAME = re.compile(
    r"batch|sample|donor|patient|subject|individual|replicate|library|orig.?ident"
    r"|(?<![a-z])(lane|plate|run|mouse|animal|embryo|channel)(?![a-z])"
)
_CELLS_PER_BATCH = 5  # on average; a column with more levels is some measurement
_LEAST_EXPLAINED = 0.02  # of the variance of pseudotime's ranks, beyond chance
_DETERMINED = 0.75  # the same share, from which a test stops
_MOST_CELLS = 5000  # which are enough to see that
_CHANCE = 1e-4  # that a column unrelated to pseudotime is mentioned


def refuse_unused_samples(study: Study, courses: Sequence[Lineage], what: str) -> None:
    """Stop if `samples` was left out, and a column named like them nearly determines `what`.

    The times of `courses` hold that: a pseudotime, or which of two fates a cell has.
    """
    if study.arguments.samples is not ...:
        return
    for name, codes in _unused_columns(study, study.covariates):
        for course in courses:
            some = slice(None, None, len(course.cells) // _MOST_CELLS + 1)
            explained = _explained(codes[course.cells[some]], course.times[some])
            if explained > _DETERMINED:
                raise InputError(
                    f"The column {name!r} looks like samples, and explains {explained:.0%} of "
                    f"{what} in {course.name!r}, so differences between individuals would pass for "
                    "findings. Give each cell's individual, such as its donor or mouse, as ",
                    argument("samples"),
                    ". ",
                    setting("samples", None),
                    " goes on with cells as the replicates, and describes these individuals alone.",
                )


def _unused_columns(
    study: Study, covariates: Sequence[Variable]
) -> Iterator[tuple[object, np.ndarray]]:
    """The names and codes of the columns that are named like a batch, and not adjusted for."""
    for name, column in study.dataset.obs.items():
        if not _BATCH_NAME.search(str(name).lower()):
            continue
        codes = pd.factorize(column)[0] + 1  # a missing label is a level too
        if not any(c.name == name or (c.is_categorical and _splits(c, codes)) for c in covariates):
            yield name, codes


def notify_of_unused_batches(study: Study, covariates: Sequence[Variable]) -> None:
    """One notice for each column of obs that is named like a batch and follows pseudotime."""
    for name, codes in _unused_columns(study, covariates):
        explained = max(_explained(codes[each.cells], each.times) for each in study.lineages)
        if explained >= _LEAST_EXPLAINED:
            notify(
                f"The column {name!r} looks like a batch or sample, and explains {explained:.0%} "
                "of pseudotime. Unless it is given as a covariate, genes that differ between its "
                "groups may be found to change along pseudotime."
            )


def _splits(covariate: Variable, codes: np.ndarray) -> bool:
    """Whether each of the covariate's groups lies within one of the column's."""
    is_known = covariate.values >= 0
    return not Variable("", codes[is_known]).varies_within(covariate.values[is_known]).any()


def _explained(codes: np.ndarray, times: np.ndarray) -> float:
    """By Kruskal and Wallis's statistic; 0 if that is within chance."""
    sizes = np.bincount(codes)
    freedom = np.count_nonzero(sizes) - 1
    if not 0 < freedom < len(codes) / _CELLS_PER_BATCH:
        return 0.0
    ranks = pd.Series(times).rank().to_numpy()
    ranks = (ranks - ranks.mean()) / (ranks.std() or 1.0)
    statistic = (np.bincount(codes, ranks) ** 2 / np.maximum(sizes, 1)).sum()
    if special.chdtrc(freedom, statistic) > _CHANCE:
        return 0.0
    return float((statistic - freedom) / (len(codes) - freedom))
