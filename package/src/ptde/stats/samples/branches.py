"""What a difference between two branches looks like: how sure, how large, and from when."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.grid import Grid
from ptde.stats.combine import cauchy
from ptde.stats.samples.differences import Differences

_END = 0.8  # the rank from which a bin belongs to the end
_PARTED = 0.25  # of the clearest difference


class Parting(NamedTuple):
    log_pvalue: Floats
    log_pvalue_end: Floats
    log_ratio: Floats
    log_ratio_end: Floats
    sign: Floats  # of the clearest difference
    first_bin: Longs  # of the unbroken stretch that leads up to that


def parting(differences: Differences, grid: Grid) -> Parting:
    basis, curves = differences.basis, differences.curves()
    is_end = grid.centres >= min(_END, grid.centres[-1])
    to_end = np.tensordot(basis[is_end].mean(axis=0), curves.estimator[:, 0], 1)
    # Branches mostly start together and drift apart, so that course has a test of its own.
    widening = np.linalg.lstsq(basis, grid.centres)[0]
    along = differences.log_pvalue_along(np.einsum("cig,i->cg", differences.root, widening))
    tests = [along, *(differences.log_pvalue(0, last) for last in (1, 3, basis.shape[1]))]

    values, (place, _) = curves.values[:, 0], curves.clearest()
    clearest = values[place, np.arange(len(place))]
    bins = np.arange(len(values))[:, None]
    is_close = (values * np.sign(clearest) < _PARTED * np.abs(clearest)) & (bins < place)
    return Parting(
        cauchy(tests, np.ones(len(tests))),
        differences.log_pvalue_along(to_end),
        differences.curves(1).values[0, 0],
        values[is_end].mean(axis=0),
        np.sign(clearest),
        np.where(is_close, bins + 1, 0).max(axis=0),
    )
