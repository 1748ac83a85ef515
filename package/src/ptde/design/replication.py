"""Which samples are replicates of each other, by the cells that they have and not by labels."""

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.bins import bin_table
from ptde.errors import InputError, Wording, phrase, setting, some_of
from ptde.inputs.lineages import FEWEST_CELLS
from ptde.inputs.variables import Variable

_STRAY_SHARE = 0.05  # of the cells; this many may carry a label that is not their sample's
# In time order, a small sample within a large one takes turns with it twice for each of its cells.
_FEWEST_TURNS = 8

WITHOUT_REPLICATES: Wording = phrase(
    "Only more samples can show how much individuals vary. ",
    setting("samples", None),
    " describes these individuals alone, and is no evidence about others.",
)


def of_whole_samples(variable: Variable, samples: Longs) -> np.ndarray | None:
    """For each cell, its sample's commonest value; None if the variable varies within samples.

    It does so unless the cells with other values are strays: few in all, and few of each label's.
    """
    if not variable.varies_within(samples).any():
        return variable.values
    values, codes = np.unique(variable.values, return_inverse=True)
    if len(values) * (samples.max() + 1) > 100 * len(codes):  # most cells have their own value
        return None
    commonest = bin_table(samples, codes, len(values), None).argmax(axis=1)[samples]
    is_stray = codes != commonest
    is_mostly_stray = np.bincount(codes, is_stray) > np.maximum(
        np.bincount(codes) / 2, FEWEST_CELLS
    )
    return None if is_stray.mean() > _STRAY_SHARE or is_mostly_stray.any() else values[commonest]


def is_replicated(ranks: Floats, groups: Longs, samples: Longs, n_groups: int) -> np.ndarray:
    """For each group: whether enough of its cells have another sample's cell next to them in time.

    Only those show how much samples differ. A sample of one cell adds two such turns, and samples
    that follow each other in time take one turn each, which does not count.
    """
    tie_breaks = np.random.default_rng(0).random(len(ranks)) / (4 * len(ranks))
    order = np.argsort(groups + (ranks + tie_breaks) / 2)
    groups, samples = groups[order], samples[order]
    is_turn = (groups[1:] == groups[:-1]) & (samples[1:] != samples[:-1])
    turns = np.bincount(groups[1:][is_turn], minlength=n_groups)
    sizes = bin_table(groups, samples, samples.max() + 1, None)
    turns[: len(sizes)] -= np.maximum((sizes >= FEWEST_CELLS).sum(axis=1) - 1, 0)
    return turns >= _FEWEST_TURNS


def unreplicated(name: str, samples: Variable, is_in_group: np.ndarray) -> InputError:
    """The error for a group that `is_replicated` finds wanting, with what it lacks."""
    assert samples.levels is not None
    sizes = np.bincount(samples.values[is_in_group])
    present = [samples.levels[code] for code in np.argsort(-sizes)[: np.count_nonzero(sizes)]]
    if len(present) == 1:
        lack = f"There is only one sample in {name!r}"
    elif (rest := sizes.sum() - sizes.max()) < 2 * FEWEST_CELLS:
        lack = (
            f"Beside {present[0]!r}, the samples of {name!r} have only {rest} cells at the times "
            "compared, which is too few for a replicate"
        )
    else:
        lack = (
            f"No sample is a replicate of another in {name!r}: {some_of(present)} each cover a "
            "stretch of time of their own"
        )
    return InputError(
        f"{lack}. A group needs two samples at the same times, or it cannot be told from the "
        "individual. ",
        WITHOUT_REPLICATES,
    )
