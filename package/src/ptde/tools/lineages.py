"""Compare expression between the branches of a trajectory."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde.design.fork import ForkDesign, fork_design
from ptde.errors import InputError, argument
from ptde.inputs.study import Study
from ptde.inputs.types import Arguments, Data, Genes, PerCell, PerCellColumns, Values
from ptde.result import Result
from ptde.stats.combine import cauchy
from ptde.tools.comparison import LOG_2, compare, with_depth
from ptde.tools.reader import Reader
from ptde.tools.running import record, run_test
from ptde.tools.tables import Columns, gene_table

MOST_LINEAGES = 20  # every pair takes a pass over its cells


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
    samples: PerCell | None = None,
    covariates: PerCellColumns | None = None,
    pairwise: bool = False,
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

    Two lineages are compared in the cells that belong to just one of them, after stretching
    their branches to the same length.

    Parameters
    ----------
    data
        As in `association_test`.
    pseudotime, weights, min_weight
        Two or more lineages: a pseudotime for each, or one pseudotime and weights for each.
    samples
        Each cell's biological sample. A difference must then recur among samples. None makes
        cells the replicates.
    covariates
        Numbers as amounts, anything else as groups. With `samples`, properties of the samples.
    pairwise
        Give a row for each gene and pair of lineages, in place of one for each gene.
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
    pairwise = bool(pairwise)  # for the record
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
    pairs = [
        _compare_pair(study, reader, design, numbers)
        for design, numbers in zip(designs, combinations(range(count), 2), strict=True)
    ]
    shown = pairs if study.arguments.pairwise or len(pairs) == 1 else [_overall(pairs)]
    n_cells = [len(lineage.cells) for lineage in study.lineages]
    parameters = record("lineage", study, reader.open().scale.name, n_cells, {})
    return Result(pd.concat([_table(study, pair) for pair in shown]), parameters)


def _designs(study: Study) -> list[ForkDesign]:
    return [fork_design(study, *pair) for pair in combinations(study.lineages, 2)]


def _compare_pair(
    study: Study, reader: Reader, design: ForkDesign, numbers: tuple[int, int]
) -> _Pair:
    found = compare(study, reader, design.contrast, [study.lineages[each] for each in numbers])
    by_window = found.differences.by_window()
    parted = found.differences.parting(by_window, design.contrast.bins)
    log_pvalue, score = found.beyond_least_change(parted.log_pvalue, by_window)
    higher, log_pvalue_end = np.where(parted.sign > 0, 0, 1), found.column(parted.log_pvalue_end)
    columns: Columns = {
        "score": score,
        "lineage": np.full(len(score), numbers[0]),
        "versus": np.full(len(score), numbers[1]),
        "higher": found.column(np.take(numbers, higher), -1),
        "log2_fold_change": found.column(found.differences.levels()[0]) / LOG_2,
        "log2_fold_change_end": found.column(by_window.values[-1, 0]) / LOG_2,
        "pvalue_end": np.exp(log_pvalue_end),
        "parting_time": found.column(design.window_times[higher, parted.first_window]),
    }
    return _Pair(log_pvalue, log_pvalue_end, columns | found.status_columns(log_pvalue))


def _overall(pairs: list[_Pair]) -> _Pair:
    """The pairs' p-values joined, with the columns of the pair that differs most clearly."""
    logs, logs_at_end, columns = zip(*pairs, strict=True)
    stacked = {name: np.stack([each[name] for each in columns]) for name in columns[0]}
    # A gene that no pair tests shows the pair that came nearest to it.
    clearest = np.where(np.isnan(logs), 1 / (1 + stacked["n_detected"]), logs).argmin(axis=0)
    chosen = {name: values[clearest, np.arange(len(clearest))] for name, values in stacked.items()}
    weights = np.ones(len(pairs))
    at_end = cauchy(logs_at_end, weights)
    return _Pair(cauchy(logs, weights), at_end, chosen | {"pvalue_end": np.exp(at_end)})


def _table(study: Study, pair: _Pair) -> pd.DataFrame:
    names = [lineage.name for lineage in study.lineages]
    named = {
        column: pd.Categorical.from_codes(pair.columns[column], names)
        for column in ("lineage", "versus", "higher")
    }
    return gene_table(study, pair.log_pvalue, pair.columns | named)
