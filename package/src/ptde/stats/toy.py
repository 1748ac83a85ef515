"""The least input that makes a statistic compile its kernels, for `_compiled.aside`."""

import numpy as np

from ptde.design.order import CellOrder, in_time_order
from ptde.matrix.blocks import Block


def toy_order(is_tied: bool) -> CellOrder:
    return in_time_order(np.arange(8), np.arange(8.0) // (2 if is_tied else 1))


def undetected_gene() -> Block:
    none = np.zeros(1, np.int64)
    return Block(none, none, none, entries=none, values=np.empty(0))
