"""Test one toy gene, so that t*'s kernels are compiled. `_compiled.aside` runs this module."""

import numpy as np

from ptde.design.order import in_time_order
from ptde.matrix.blocks import Block
from ptde.stats.taustar import TauStar

_cells, _none = np.arange(8), np.zeros(1, np.int64)
_undetected = Block(_none, _none, _none, entries=_none, values=np.empty(0))
TauStar(in_time_order(_cells, _cells.astype(np.float64)))(_undetected)
