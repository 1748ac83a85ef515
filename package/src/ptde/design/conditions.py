"""The design of a comparison between conditions, and the designs that cannot be tested."""

import numpy as np

from ptde.design.bins import MOST_GROUPS, bin_means, in_shared_time, quantile_bins
from ptde.design.clock import Clock
from ptde.design.contrast import Contrast, build_contrast, crossed, without_strays
from ptde.design.replication import is_replicated, unreplicated
from ptde.errors import InputError, argument, some_of
from ptde.inputs.lineages import FEWEST_CELLS, Lineage
from ptde.inputs.study import Study
from ptde.inputs.variables import Variable


def condition_clock(study: Study, lineage: Lineage) -> Clock:
    """The clock is the rank of time, so that no increasing transform of time changes a result."""
    groups = _groups(study, lineage)
    assert groups.levels is not None
    where = f"{groups.name!r} in lineage {lineage.name!r}"
    if len(groups.levels) == 1:
        raise InputError(f"{where} has only one value, so there is nothing to compare.")
    if len(groups.levels) > MOST_GROUPS and not study.arguments.pairwise:
        raise InputError(
            f"{where} has {len(groups.levels):,} groups; the limit is {MOST_GROUPS}. With ",
            argument("pairwise"),
            ", any number are compared with the reference.",
        )
    ranks = quantile_bins(lineage.times, 1)[1]
    # The largest group is the anchor, so that no p-value depends on which is the reference.
    sizes = np.bincount(groups.values)
    largest = (sizes - np.bincount(groups.values, ranks) / (sizes + 1)).argmax()
    anchor = 0 if study.arguments.pairwise else int(largest)
    clock = Clock(
        lineage.name, lineage.cells, groups.values, groups.levels, anchor, lineage.times, ranks
    )
    return without_strays(clock, study.samples)


def _groups(study: Study, lineage: Lineage) -> Variable:
    """For the lineage's cells. An amount is cut into groups, which serve only to match times."""
    factors = [factor.among(lineage.cells) for factor in study.factors]
    for factor, own in zip(study.factors, factors, strict=True):
        needed = (factor.levels or ())[: 1 if study.arguments.pairwise else None]
        if absent := [level for level in needed if level not in (own.levels or ())]:
            raise InputError(
                f"Lineage {lineage.name!r} has no cells of {some_of(absent)}. Test it on its own."
            )
    if len(factors) == 1 and factors[0].is_categorical:
        return factors[0]
    codes = crossed(len(lineage.cells), factors)
    parts = []
    for factor in factors:
        means = bin_means(codes, factor.values)
        levels = factor.levels
        parts.append([f"{mean:.4g}" if levels is None else levels[round(mean)] for mean in means])
    names = tuple(map(", ".join, zip(*parts, strict=True)))
    return Variable(":".join(factor.name for factor in factors), codes, names)


def condition_contrast(study: Study, clock: Clock) -> Contrast:
    """With `pairwise`, it leaves out the groups that cannot be compared."""
    are_labels = all(factor.is_categorical for factor in study.factors)
    n_groups, is_pairwise = len(clock.group_names), study.arguments.pairwise
    if is_pairwise:
        is_shared = in_shared_time(clock.times, np.minimum(clock.groups, 1))
    else:  # an interaction needs all of its groups
        is_interaction = are_labels and len(study.factors) > 1
        is_shared = in_shared_time(clock.times, clock.groups, n_groups if is_interaction else 2)
    shared, faults = clock.only(is_shared), {}
    sizes = np.bincount(shared.groups, minlength=n_groups)
    for group in np.flatnonzero(sizes < FEWEST_CELLS if are_labels else sizes.sum() < FEWEST_CELLS):
        faults[int(group)] = InputError(
            f"The groups in lineage {clock.name!r} share no stretch of pseudotime with "
            f"{FEWEST_CELLS} cells of {clock.group_names[group]!r}, so a difference between them "
            "cannot be told from a change along time."
        )
    if study.samples is not None and are_labels and sizes.any():
        samples = study.samples.among(shared.cells)
        is_fine = is_replicated(shared.times, shared.groups, samples.values, n_groups)
        for group in np.flatnonzero(~is_fine & (sizes >= FEWEST_CELLS)):
            name = clock.group_names[group]
            faults[int(group)] = unreplicated(name, samples, shared.groups == group)
    if faults and (not is_pairwise or 0 in faults or len(faults) == n_groups - 1):
        raise faults.get(0, next(iter(faults.values())))
    if faults:
        shared = shared.only(~np.isin(shared.groups, list(faults)))

    tested, adjusted = study.factors, study.covariates
    if study.formula is not None:
        tested, adjusted = study.formula.tested, [*adjusted, *study.formula.adjusted]
    contrast = build_contrast(
        Lineage(clock.name, shared.cells, shared.times),
        [] if is_pairwise else [variable.among(shared.cells) for variable in tested],
        None if study.samples is None else study.samples.among(shared.cells),
        adjusted,
        shared.groups,
    )
    bins = contrast.bins._replace(times=bin_means(contrast.bins.of_cell, shared.own))
    if study.formula is None and are_labels:  # a fold change needs the reference's cells
        reached = np.bincount(bins.of_cell[shared.groups == 0], minlength=len(bins.times)) > 0
        bins = bins._replace(is_reported=reached)
    return contrast._replace(bins=bins)
