"""A method at its best setting for each scenario, chosen without the replicate that is scored."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmark.plan.checks import TUNED
from benchmark.plan.entries import MethodEntry
from benchmark.scoring.results import POWER, Result, groups


def with_tuned(results: list[Result], entries: list[MethodEntry]) -> list[Result]:
    """`results`, with each tuned one after the method's own."""
    method_of = {entry.name: entry.setting_of or entry.name for entry in entries}
    tuned = defaultdict(list)
    for tried in groups(results, lambda r: (method_of.get(r.method, r.method), r.case.place)):
        for own, best in _leave_one_out(tried):
            row = best.row | {"setting": best.method}
            name = TUNED.format(own.method)
            tuned[own.method, own.case].append(replace(best, method=name, role=own.role, row=row))
    return [each for result in results for each in (result, *tuned[result.method, result.case])]


def _leave_one_out(tried: list[Result]) -> Iterator[tuple[Result, Result]]:
    """For each replicate, the method's own result and that of the setting best on the others."""
    scored = [result for result in tried if np.isfinite(result.scores().get(POWER, np.nan))]
    own, *others = groups(scored, lambda result: result.method) or [[]]
    # A setting that failed on some replicate is not one that a user could have relied on.
    cases = [result.case for result in own]
    arms = [own, *(arm for arm in others if [result.case for result in arm] == cases)]
    if len(arms) > 1 and len(own) > 1 and own[0].role != "setting":
        powers = np.array([[result.scores()[POWER] for result in arm] for arm in arms])
        for replicate, result in enumerate(own):
            best = np.delete(powers, replicate, axis=1).sum(axis=1).argmax()
            yield result, arms[best][replicate]
