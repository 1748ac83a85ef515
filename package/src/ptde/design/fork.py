"""Put the cells that belong to just one of two lineages on a common clock."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.bins import in_shared_time
from ptde.design.contrast import Contrast, build_contrast
from ptde.errors import InputError, argument, some_of
from ptde.inputs.lineages import FEWEST_CELLS, Lineage
from ptde.inputs.study import Study
from ptde.inputs.variables import Variable

_TRUNK_END = 0.9  # the quantile of the shared cells' times; the last few are often strays
# Lineages are taken to be equally long unless the gap between their ends is less likely than this.
# Stretching by a chance gap would shift every steep gene.
_CHANCE_GAP = 1e-3


class ForkDesign(NamedTuple):
    contrast: Contrast  # of the first lineage over the second
    window_times: Floats  # 2 x windows, on each lineage's own clock


def fork_design(study: Study, first: Lineage, second: Lineage) -> ForkDesign:
    """Cells of both lineages say nothing about a difference, and serve only to align the clocks."""
    _, in_first, in_second = np.intersect1d(first.cells, second.cells, True, True)
    ours, theirs = np.delete(first.times, in_first), np.delete(second.times, in_second)
    cells = np.append(np.delete(first.cells, in_first), np.delete(second.cells, in_second))
    sides, names = np.repeat([0, 1], [len(ours), len(theirs)]), (first.name, second.name)
    _check_sizes(sides, names, "that the other lacks")
    moved = _on_our_clock(ours, theirs, first.times[in_first], second.times[in_second])
    times, own_times = np.append(ours, moved), np.append(ours, theirs)
    is_shared = in_shared_time(times, sides)
    cells, sides, times, own_times = (each[is_shared] for each in (cells, sides, times, own_times))
    _check_sizes(sides, names, "at times that the other reaches")
    samples, others = None, list(study.covariates)
    if study.samples is not None:
        samples = study.samples.among(cells)
        is_present = np.zeros((samples.values.max() + 1, 2), bool)
        is_present[samples.values, sides] = True
        if is_present.sum(axis=0).min() < 2:
            raise InputError(
                f"Lineage {names[is_present.sum(axis=0).argmin()]!r} has its own cells in only "
                "one sample. Leave out ",
                argument("samples"),
                " to take cells as the replicates.",
            )
        if np.count_nonzero(is_present.all(axis=1)) > 1:
            others.append(study.samples)  # so lineages are compared within samples
    tested = Variable("lineage", 1 - sides, names[::-1])
    contrast = build_contrast(Lineage(first.name, cells, times), tested, samples, others)
    middles = contrast.bins.window_times()
    clocks = [(np.sort(times[sides == side]), np.sort(own_times[sides == side])) for side in (0, 1)]
    return ForkDesign(contrast, np.array([np.interp(middles, *clock) for clock in clocks]))


def _check_sizes(sides: Longs, names: tuple[str, str], which: str) -> None:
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


def _on_our_clock(ours: Floats, theirs: Floats, trunk: Floats, their_trunk: Floats) -> Floats:
    """The times of their branch, stretched from the end of the trunk so that it ends with ours."""
    anchor, moved = -np.inf, theirs
    if len(trunk):
        anchor, their_anchor = np.quantile([trunk, their_trunk], _TRUNK_END, axis=1)
        if not np.array_equal(trunk, their_trunk):
            pace = trunk.std() / their_trunk.std() if trunk.std() * their_trunk.std() else 1.0
            moved = anchor + (theirs - their_anchor) * pace
    anchor = max(anchor, min(ours.min(), moved.min()))
    if _ends_differ(ours, moved) and min(ours.max(), moved.max()) > anchor:
        stretch = (ours.max() - anchor) / (moved.max() - anchor)
        moved = np.where(moved > anchor, ours.max() - (moved.max() - moved) * stretch, moved)
    return moved


def _ends_differ(one: Floats, other: Floats) -> bool:
    longer, shorter = (one, other) if one.max() > other.max() else (other, one)
    share = len(longer) / (len(longer) + len(shorter))
    return bool(share ** np.count_nonzero(longer > shorter.max()) < _CHANCE_GAP)
