"""Which statistics each kind of test asks the engine for, in one lineage."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.adjustment import Adjustment
from ptde.design.levelling import kept_shares, smooth_drift
from ptde.design.order import in_time_order
from ptde.engine import Request, Statistic
from ptde.inputs.lineages import Lineage
from ptde.stats.curves import Curves
from ptde.stats.joint import joint_test, tau_star_alone
from ptde.stats.shared import fit_null_model
from ptde.stats.taustar import TauStar
from ptde.stats.thinning import Thinning
from ptde.stats.trend import TrendTest
from ptde.tools.reader import Reader


class Plan(NamedTuple):
    request: Callable[[], Request]  # the engine builds it while other threads index the matrix
    depth_drift: float = np.nan  # the highest depth along time over the lowest
    leak: float = np.nan  # NaN if none was looked for


def plan_rank_test(
    lineage: Lineage, adjustment: Adjustment | None, log_factor: float, min_cells: int | None
) -> Plan:
    """The paper's test, within strata if there are any. Without `min_cells`, curves alone."""

    def request() -> Request:
        if adjustment is None:
            order = in_time_order(lineage.cells, lineage.times)
        else:
            order = adjustment.arrange().order
        statistics: dict[str, Statistic] = {"curves": Curves(order, log_factor)}
        if min_cells is not None:
            statistics["test"] = partial(tau_star_alone, TauStar(order, min_cells))
        return Request(order, statistics)

    return Plan(request)


def plan_count_test(
    adjustment: Adjustment,
    reader: Reader,
    depth: Floats,
    min_cells: int | None,
    *,
    is_given: bool,
    inferred: bool,
    with_tau_star: bool,
) -> Plan:
    """The default test. What the genes share is fitted now, on all of them.

    `depth` is for every row of the matrix.
    """
    order, timeline = adjustment.arrange()
    sums, depth, hashes = reader.sums(order.cells), depth[order.cells], reader.gene_hashes
    seeks_leak = inferred and not adjustment.has_few_times
    null = fit_null_model(sums, timeline, depth, hashes, is_given=is_given, inferred=seeks_leak)
    order, drift = order._replace(exposure=null.exposure), smooth_drift(timeline, null.exposure)

    def request() -> Request:
        statistics: dict[str, Statistic] = {"curves": Curves(order)}
        if min_cells is not None:
            thinning = None
            if with_tau_star:
                kept = kept_shares(timeline, null.exposure, drift)
                thinning = Thinning(timeline, kept, null.shifts, hashes)
            trend = TrendTest(timeline, null, min_cells)
            statistics["test"] = partial(joint_test, trend, thinning, TauStar(order))
        return Request(order, statistics)

    leak = null.leak if seeks_leak else np.nan
    return Plan(request, float(np.exp(np.ptp(drift))), leak)
