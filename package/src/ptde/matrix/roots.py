"""The fourth roots on which amplified values are tested. docs/values.md says why."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ptde._compiled.jit import at, inner, kernel
from ptde.matrix.blocks import Block, count_in, new_entry, position_in

Outputs = TypeVar("Outputs")

POWER = 0.25
_STEPS = 32  # in the root of 1. Roots are whole numbers too, so that their sums are exact


@inner
def root(count: float) -> float:
    return np.rint(_STEPS * math.sqrt(math.sqrt(count)))


def on_roots(statistic: Callable[[Block], Outputs], block: Block) -> Outputs:
    """It overwrites the block's counts."""
    _take_roots(block)
    return statistic(block)


@kernel
def _take_roots(block: Block) -> None:
    for gene in range(len(block.genes)):
        for k in range(block.starts[gene], block.ends[gene]):
            entry = block.entries[at(k)]
            block.entries[at(k)] = new_entry(position_in(entry), root(np.float64(count_in(entry))))
