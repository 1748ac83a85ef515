"""Put the cells that belong to just one of two lineages on a common clock."""

from functools import partial

import numpy as np
from scipy import special

from ptde._compiled.jit import Floats, Longs
from ptde.design.bins import in_shared_time
from ptde.design.clock import Clock, on_unit_scale
from ptde.design.contrast import Contrast, build_contrast, without_strays
from ptde.design.replication import is_replicated, unreplicated
from ptde.errors import InputError, argument, some_of
from ptde.inputs.lineages import FEWEST_CELLS, Lineage
from ptde.inputs.study import Study
from ptde.inputs.variables import Variable

# The quantiles at which the trunk and a branch end. The last few cells are often strays.
_TRUNK_END, _BRANCH_END = 0.9, 0.95
# Branches start out as equally long unless the gap between their ends is less likely than this.
_CHANCE_GAP = 1e-3
_LAST_SHARE = 0.2  # of a branch's cells, as in a window


def fork_clock(study: Study, first: Lineage, second: Lineage) -> Clock:
    """The first guess at the match, for which alone the cells of both lineages serve.

    The first lineage is group 0, and the longer is the anchor.
    """
    _, in_first, in_second = np.intersect1d(first.cells, second.cells, True, True)
    branches = [np.delete(first.times, in_first), np.delete(second.times, in_second)]
    cells = np.append(np.delete(first.cells, in_first), np.delete(second.cells, in_second))
    sides, names = np.repeat([0, 1], list(map(len, branches))), (first.name, second.name)
    _check_sizes(sides, names, "that the other lacks")
    own, longer, unstretched = np.concatenate(branches), 0, None
    if study.arguments.match_times:
        start, branches[1] = _at_our_pace(
            branches[1], first.times[in_first], second.times[in_second]
        )
        start = max(start, min(np.quantile(each, 0.01, method="nearest") for each in branches))
        ends = [np.quantile(each, _BRANCH_END, method="lower") for each in branches]
        longer = int(np.argmax(ends))
        if min(ends) > start and _ends_differ(branches[longer], branches[1 - longer]):
            unstretched = np.concatenate(branches)
            times, stretch = branches[1 - longer], (max(ends) - start) / (min(ends) - start)
            stretched = max(ends) + (times - min(ends)) * stretch
            branches[1 - longer] = np.where(times > start, stretched, times)
    scaled = partial(on_unit_scale, of=np.concatenate(branches))
    both = scaled(np.concatenate(branches)), None if unstretched is None else scaled(unstretched)
    clock = Clock(" versus ".join(names), cells, sides, names, longer, own, *both)
    return without_strays(clock, study.samples)


def fork_contrast(study: Study, clock: Clock) -> Contrast:
    """Of the first lineage over the second. A shorter branch is kept whole."""
    if clock.unstretched is not None:
        end = clock.times[clock.groups == clock.anchor].max()
        clock = clock._replace(times=np.minimum(clock.times, end))
    shared = clock.only(in_shared_time(clock.times, clock.groups))
    _check_sizes(shared.groups, clock.group_names, "at times that the other reaches")
    samples = None
    if study.samples is not None:
        samples = study.samples.among(shared.cells)
        is_fine = is_replicated(shared.times, shared.groups, samples.values, 2)
        if not is_fine.all():
            side = int(is_fine.argmin())
            raise unreplicated(clock.group_names[side], samples, shared.groups == side)
    tested = Variable("lineage", 1 - shared.groups, clock.group_names[::-1])
    lineage = Lineage(clock.name, shared.cells, shared.times)
    return build_contrast(lineage, [tested], samples, study.covariates, shared.groups)


def last_cells(clock: Clock) -> Clock:
    """Each branch's last cells, as if they were at one time."""
    is_late = np.zeros(len(clock.cells), bool)
    for is_in in (clock.groups == 0, clock.groups == 1):
        own = np.sort(clock.own[is_in])
        count = max(round(_LAST_SHARE * len(own)), FEWEST_CELLS)
        is_late |= is_in & (clock.own >= own[-count:][0])
    return clock._replace(times=np.ones(len(is_late))).only(is_late)


def _check_sizes(sides: Longs, names: tuple[str, ...], which: str) -> None:
    sizes = np.bincount(sides, minlength=2)
    if sizes.min() < FEWEST_CELLS:
        raise InputError(
            f"Cannot compare {some_of(names)}: {names[sizes.argmin()]!r} has {sizes.min()} cells "
            f"{which}, and needs {FEWEST_CELLS}. If every cell has a time in every lineage, give ",
            argument("weights"),
            " or raise ",
            argument("min_weight"),
            ".",
        )


def _at_our_pace(theirs: Floats, trunk: Floats, their_trunk: Floats) -> tuple[float, Floats]:
    """The end of the trunk on our clock, and their branch's times at the pace of our trunk."""
    if len(trunk) == 0:
        return -np.inf, theirs
    (start, their_start), (end, their_end) = np.quantile(
        [trunk, their_trunk], [1 - _TRUNK_END, _TRUNK_END], axis=1
    )
    if np.array_equal(trunk, their_trunk):
        return end, theirs
    pace = (
        (end - start) / (their_end - their_start) if end > start and their_end > their_start else 1
    )
    return end, end + (theirs - their_end) * pace


def _ends_differ(longer: Floats, shorter: Floats) -> bool:
    """By how the latest cells of both are shared between them."""
    both = np.append(longer, shorter)
    last = np.quantile(both, _BRANCH_END, method="lower")
    late, of_shorter = np.count_nonzero(both >= last), np.count_nonzero(shorter >= last)
    is_unlikely = special.bdtr(of_shorter, late, len(shorter) / len(both)) < _CHANCE_GAP
    # A small branch has too few cells for that, but its end may lie far before the other's.
    before = np.mean(longer <= np.quantile(shorter, _BRANCH_END, method="lower"))
    rank = int(_BRANCH_END * (len(shorter) - 1))
    return bool(is_unlikely or special.bdtrc(rank, len(shorter), before) < _CHANCE_GAP**2)
