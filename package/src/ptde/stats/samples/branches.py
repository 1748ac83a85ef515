"""What a difference between two branches looks like: how sure, how large, and from when."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.bins import TimeBins
from ptde.stats.combine import cauchy
from ptde.stats.samples.differences import Differences
from ptde.stats.samples.scores import Estimates, Scores

_PARTED = 0.25  # the share of the clearest log ratio from which branches count as apart


class Parting(NamedTuple):
    log_pvalue: Floats
    log_pvalue_end: Floats
    sign: Floats  # of the clearest difference
    first_window: Longs  # of the unbroken stretch that leads up to that


def parting(differences: Differences, by_window: Estimates, bins: TimeBins) -> Parting:
    basis, local = differences.basis, differences.local
    assert local is not None
    n_windows, _, n_genes = by_window.values.shape
    at_end = Scores(*(field[..., -n_genes:] for field in local)).log_pvalue(slice(None))
    # Branches mostly start together and drift apart, so that course has a test of its own.
    widening = differences.overall.log_pvalue_towards(np.linalg.pinv(basis) @ bins.centres)
    tests = [widening, *(differences.log_pvalue(0, last) for last in (1, 3, basis.shape[1]))]

    place = by_window.clearest()
    clearest, windows = by_window.values[place], np.arange(n_windows)[:, None]
    is_close = by_window.values[:, 0] * np.sign(clearest) < _PARTED * np.abs(clearest)
    first = np.where(is_close & (windows < place[0]), windows + 1, 0).max(axis=0)
    return Parting(cauchy(tests, np.ones(len(tests))), at_end, np.sign(clearest), first)
