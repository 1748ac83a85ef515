"""Compare expression between the branches of a trajectory."""

from contextlib import suppress
from functools import partial
from itertools import combinations
from types import EllipsisType
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde.design.clock import Clock
from ptde.design.contrast import Contrast
from ptde.design.fork import fork_clock, fork_contrast, last_cells
from ptde.errors import InputError, ReadError, argument
from ptde.inputs.batches import refuse_unused_samples
from ptde.inputs.lineages import Lineage
from ptde.inputs.study import Study
from ptde.inputs.types import Arguments, Data, Genes, PerCell, PerCellColumns, Values
from ptde.notices import collect_notices, notify
from ptde.result import Result
from ptde.stats.combine import Combination, correlated_null
from ptde.stats.status import NOT_COMPARED
from ptde.tools.comparison import (
    LOG_2,
    Compared,
    clock_record,
    compare,
    compare_fitted,
    not_compared,
    on_matched_times,
    with_depth,
)
from ptde.tools.reader import Reader
from ptde.tools.running import record, run_test
from ptde.tools.tables import Columns, gene_table

MOST_LINEAGES = 20  # every pair takes a pass over its cells
_CUT = 0.05  # of a branch; with more of it past the other's end, the last window is not its end


class _Pair(NamedTuple):
    """Each array has a value for every gene asked for."""

    log_pvalue: Floats
    log_pvalue_end: Floats
    columns: Columns  # with lineages as their numbers


def lineage_test(
    data: Data,
    pseudotime: PerCellColumns,
    *,
    weights: PerCellColumns | None = None,
    samples: PerCell | EllipsisType | None = ...,
    covariates: PerCellColumns | None = None,
    pairwise: bool = False,
    match_times: bool = True,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    genes: Genes | None = None,
    depth: PerCell | None = "auto",
    min_weight: float = 0.5,
    min_cells: int = 5,
    min_fold_change: float = 1.0,
    key_added: str | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Test each gene for a difference between lineages.

    Two lineages are compared in the cells that belong to just one of them, at the times that
    most changing genes agree to be the same.

    Parameters
    ----------
    data
        As in `association_test`.
    pseudotime, weights, min_weight
        Two or more lineages: a pseudotime for each, or one pseudotime and weights for each.
    samples
        Each cell's individual, such as its donor. A difference must then recur among them. None
        makes cells the replicates, whatever obs holds.
    covariates
        Properties of samples or of cells: floats as amounts, anything else as groups.
    pairwise
        Give a row for each gene and pair of lineages, in place of one for each gene.
    match_times
        False compares the lineages at equal pseudotimes, as they were given.
    min_fold_change
        Test whether the ratio exceeds this at some time, in place of whether there is any.
    layer, use_raw, values, genes, depth, min_cells, key_added, n_jobs, progress
        As in `association_test`.

    Returns
    -------
    pandas.DataFrame
        `pvalue` and `qvalue` are for any difference. The other columns describe the pair in
        `lineage` and `versus`, which in an overall row is the pair that differs most clearly.
        docs/comparisons.md describes them.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> rng = np.random.default_rng(0)
    >>> time, is_red = rng.random(600), rng.random(600) < 0.5
    >>> means = np.ones((600, 300))
    >>> means[is_red & (time > 0.5), 0] = 4
    >>> fates = {"red": is_red | (time < 0.3), "white": ~is_red | (time < 0.3)}
    >>> result = ptde.lineage_test(rng.poisson(means), time, weights=fates)
    >>> int(result["pvalue"].idxmin()), result["higher"][0]
    (0, 'red')
    """
    pairwise, match_times = bool(pairwise), bool(match_times)  # for the record
    return run_test(_compare_lineages, Arguments.of(locals())).frame()


def _compare_lineages(study: Study, reader: Reader) -> Result:
    if not 2 <= (count := len(study.lineages)) <= MOST_LINEAGES:
        raise InputError(
            f"The test compares 2 to {MOST_LINEAGES} lineages, not {count}. Give a ",
            argument("pseudotime"),
            " for each, or ",
            argument("weights"),
            " for each.",
        )
    study, designs = with_depth(study, reader, _designs)
    compared, clocks, faults = {}, [], {}
    for numbers, design in designs.items():
        try:
            if isinstance(design, InputError):
                raise design
            clock, compared[numbers] = _compare_pair(study, reader, *design, numbers)
            clocks.append((clock, 1 - clock.anchor))
        except ReadError:
            raise
        except InputError as error:
            faults[numbers] = error
    if not compared:
        raise next(iter(faults.values()))
    for numbers, fault in faults.items():
        names = " versus ".join(study.lineages[each].name for each in numbers)
        notify(f"{names!r} is not compared. {fault}")
        compared[numbers] = _blank(study, next(iter(compared.values())), numbers)
    pairs = [compared[numbers] for numbers in designs]
    shown = pairs if study.arguments.pairwise or len(pairs) == 1 else [_overall(pairs)]
    n_cells = [len(lineage.cells) for lineage in study.lineages]
    details = {"clock": clock_record(clocks)}
    parameters = record("lineage", study, reader.open().scale.name, n_cells, details)
    return Result(pd.concat([_table(study, pair) for pair in shown]), parameters)


def _designs(study: Study) -> dict[tuple[int, int], tuple[Clock, Contrast] | InputError]:
    """For each pair of lineages, its design or why it has none. Some pair must have one."""
    designs: dict[tuple[int, int], tuple[Clock, Contrast] | InputError] = {}
    fates = []
    for first, second in combinations(range(len(study.lineages)), 2):
        try:
            clock = fork_clock(study, study.lineages[first], study.lineages[second])
            designs[first, second] = clock, fork_contrast(study, clock)
            fates.append(Lineage(clock.name, clock.cells, clock.groups.astype(float)))
        except InputError as error:
            designs[first, second] = error
    refuse_unused_samples(study, fates, "fate")
    if not fates:
        raise cast(InputError, designs[0, 1])
    return designs


def _compare_pair(
    study: Study, reader: Reader, guess: Clock, contrast: Contrast, numbers: tuple[int, int]
) -> tuple[Clock, _Pair]:
    lineages = [study.lineages[each] for each in numbers]
    arrange = partial(fork_contrast, study)
    clock, fitter = on_matched_times(study, reader, lineages, guess, contrast, arrange)
    found, bins = compare_fitted(study, fitter, clock.name), fitter.contrast.bins
    by_window = found.differences.by_window()
    parted = found.differences.parting(by_window, bins)
    log_pvalue, score = found.beyond_least_change(parted.log_pvalue, by_window)
    end, log_pvalue_end = found.column(by_window.values[-1, 0]), found.column(parted.log_pvalue_end)
    if (ends := _compare_ends(study, reader, lineages, clock, fitter.contrast)) is not None:
        end = ends.column(ends.differences.overall.estimates(1).values[0, 0])
        log_pvalue_end = ends.column(ends.differences.log_pvalue(0, 1))
    higher = np.where(parted.sign > 0, 0, 1)
    window_times = np.array([clock.as_given(side, bins.window_times()) for side in (0, 1)])
    columns: Columns = {
        "score": score,
        "lineage": np.full(len(score), numbers[0]),
        "versus": np.full(len(score), numbers[1]),
        "higher": found.column(np.take(numbers, higher), -1),
        "log2_fold_change": found.column(found.differences.levels(by_window)[0]) / LOG_2,
        "log2_fold_change_end": end / LOG_2,
        "pvalue_end": np.exp(log_pvalue_end),
        "parting_time": found.column(window_times[higher, parted.first_window]),
    }
    return clock, _Pair(log_pvalue, log_pvalue_end, columns | found.status_columns(log_pvalue))


def _compare_ends(
    study: Study, reader: Reader, lineages: list[Lineage], clock: Clock, contrast: Contrast
) -> Compared | None:
    """Each fate's last cells, if one branch goes on past the times that were compared."""
    is_beyond = clock.times > clock.times[clock.places_of(contrast.cells)].max()
    beyond = np.bincount(clock.groups, is_beyond) / np.bincount(clock.groups)
    if beyond.max() <= _CUT:
        return None
    notify(
        f"{clock.name!r}: the last {beyond.max():.0%} of {clock.group_names[beyond.argmax()]!r} "
        "lie past the other's end. Only the columns about the end compare those cells."
    )
    with collect_notices(quiet=True), suppress(InputError):  # they may have no replicates
        return compare(study, reader, fork_contrast(study, last_cells(clock)), lineages)
    return None


def _blank(study: Study, template: _Pair, numbers: tuple[int, int]) -> _Pair:
    columns = not_compared(study, template.columns, NOT_COMPARED)
    for name, number in zip(("lineage", "versus", "higher"), (*numbers, -1), strict=True):
        columns[name] = np.full(len(study.genes), number)
    missing = np.full(len(study.genes), np.nan)
    return _Pair(missing, missing, columns)


def _overall(pairs: list[_Pair]) -> _Pair:
    """The pairs' p-values joined, with the columns of the pair that differs most clearly."""
    logs, logs_at_end, columns = zip(*pairs, strict=True)
    stacked = {name: np.stack([each[name] for each in columns]) for name in columns[0]}
    # A gene that no pair tests shows the pair that came nearest to it.
    clearest = np.where(np.isnan(logs), 1 / (1 + stacked["n_detected"]), logs).argmin(axis=0)
    chosen = {name: values[clearest, np.arange(len(clearest))] for name, values in stacked.items()}
    # Pairs that share a lineage have scores that correlate at a half, and squares at a quarter.
    combine = Combination(correlated_null(len(pairs), 0.25), np.ones(len(pairs)))
    at_end = combine(logs_at_end)
    return _Pair(combine(logs), at_end, chosen | {"pvalue_end": np.exp(at_end)})


def _table(study: Study, pair: _Pair) -> pd.DataFrame:
    names = [lineage.name for lineage in study.lineages]
    named = {
        column: pd.Categorical.from_codes(pair.columns[column], names)
        for column in ("lineage", "versus", "higher")
    }
    return gene_table(study, pair.log_pvalue, pair.columns | named)
