"""Which statistics each kind of test asks the engine for, in one lineage."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ptde.design.adjustment import Adjustment
from ptde.design.levelling import kept_shares, smooth_drift
from ptde.design.order import in_time_order
from ptde.engine import Request, Statistic
from ptde.inputs.lineages import Lineage
from ptde.inputs.study import Study
from ptde.stats.curves import Curves
from ptde.stats.joint import joint_test, tau_star_alone
from ptde.stats.shared import fit_null_model
from ptde.stats.taustar import TauStar
from ptde.stats.thinning import Thinning
from ptde.stats.trend import TrendTest
from ptde.tools.depth import depth_by_row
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
    study: Study, reader: Reader, lineage: Lineage, adjustment: Adjustment, min_cells: int | None
) -> Plan:
    """The default test, with a settled depth. What the genes share is fitted now, on all."""
    order, timeline = adjustment.arrange()
    sums, depth = reader.sums(order.cells), depth_by_row(reader, [lineage])[order.cells]
    hashes, is_given = reader.gene_hashes, study.has_given_depth
    seeks_leak = study.arguments.inferred and not adjustment.has_few_times
    null = fit_null_model(sums, timeline, depth, hashes, is_given=is_given, inferred=seeks_leak)
    order, drift = order._replace(exposure=null.exposure), smooth_drift(timeline, null.exposure)

    def request() -> Request:
        statistics: dict[str, Statistic] = {"curves": Curves(order)}
        if min_cells is not None:
            thinning = None
            if reader.open().scale.is_molecules and study.samples is None:  # t* compares cells
                kept = kept_shares(timeline, null.exposure, drift)
                thinning = Thinning(timeline, kept, null.shifts, hashes)
            trend = TrendTest(timeline, null, min_cells)
            statistics["test"] = partial(joint_test, trend, thinning, TauStar(order))
        return Request(order, statistics)

    leak = null.leak if seeks_leak else np.nan
    return Plan(request, float(np.exp(np.ptp(drift))), leak)
