"""The design of a comparison between conditions, and the designs that cannot be tested."""

import numpy as np

from ptde.design.bins import in_shared_time, quantile_bins
from ptde.design.contrast import MOST_GROUPS, Contrast, build_contrast, mixed_samples
from ptde.errors import InputError, argument, setting, some_of
from ptde.inputs.lineages import FEWEST_CELLS, Lineage
from ptde.inputs.study import Study
from ptde.inputs.variables import Variable
from ptde.notices import notify

_NOTABLE_LOSS = 0.1  # of the cells; a few always lie beyond the other groups' first or last


def condition_contrast(study: Study, lineage: Lineage) -> Contrast:
    condition, samples = study.condition, study.samples
    assert condition is not None
    own = condition.among(lineage.cells)
    if absent := [level for level in condition.levels or () if level not in (own.levels or ())]:
        raise InputError(
            f"Lineage {lineage.name!r} has no cells of {some_of(absent)}. Test it on its own."
        )
    lineage = lineage.only(_in_shared_time(lineage, own))
    condition = condition.among(lineage.cells)
    if samples is not None:
        samples = samples.among(lineage.cells)
        _check_replicates(condition, samples)
    return build_contrast(lineage, condition, samples, study.covariates)


def _in_shared_time(lineage: Lineage, condition: Variable) -> np.ndarray:
    where = f"{condition.name!r} in lineage {lineage.name!r}"
    levels, groups = condition.levels, condition.values
    if levels is None:
        groups = quantile_bins(condition.values, MOST_GROUPS)[0]
    if groups.max() == 0:
        raise InputError(f"{where} has only one value, so there is nothing to compare.")
    if groups.max() >= MOST_GROUPS:
        raise InputError(f"{where} has {groups.max() + 1:,} groups; the limit is {MOST_GROUPS}.")
    is_shared = in_shared_time(lineage.times, groups)
    sizes = np.bincount(groups[is_shared], minlength=groups.max() + 1)
    apart = [levels[code] for code in np.flatnonzero(sizes < FEWEST_CELLS)] if levels else []
    if apart or sizes.sum() < FEWEST_CELLS:
        raise InputError(
            f"The values of {where} share no stretch of pseudotime"
            + (f" with {FEWEST_CELLS} cells of {some_of(apart)}" if apart else "")
            + ", so a difference between them cannot be told from a change along time."
        )
    if is_shared.mean() < 1 - _NOTABLE_LOSS:
        notify(
            f"Lineage {lineage.name!r}: left out {np.count_nonzero(~is_shared):,} of "
            f"{len(is_shared):,} cells, at times that only one condition reaches."
        )
    return is_shared


def _check_replicates(condition: Variable, samples: Variable) -> None:
    if mixed := mixed_samples(samples, condition, samples.values):
        raise InputError(
            f"{condition.name!r} varies within {some_of(mixed)} of {samples.name!r}. For a paired "
            "design, give each donor and condition its own label in ",
            argument("samples"),
            ", and the donor in ",
            argument("covariates", "--batch"),
            ".",
        )
    if condition.levels is None:
        return
    groups = np.empty(samples.values.max() + 1, np.int64)
    groups[samples.values] = condition.values
    if lone := [condition.levels[code] for code in np.flatnonzero(np.bincount(groups) < 2)]:
        raise InputError(
            f"There is only one sample in {some_of(lone)}, so the condition cannot be told from "
            "the individual. Each group needs two or more. ",
            setting("samples", None),
            " takes cells as the replicates, and then the result holds for these samples alone.",
        )
