"""Compare expression along pseudotime between conditions."""

from collections import ChainMap
from functools import partial
from types import EllipsisType
from typing import NamedTuple

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde.design.clock import Clock
from ptde.design.conditions import condition_clock, condition_contrast
from ptde.design.contrast import Contrast
from ptde.errors import InputError, argument, some_of
from ptde.inputs.lineages import FEWEST_CELLS, Lineage
from ptde.inputs.study import Study
from ptde.inputs.types import Arguments, Contrasted, Data, Genes, PerCell, PerCellColumns, Values
from ptde.notices import notify
from ptde.result import Plain, Result
from ptde.stats.combine import Combination, correlated_null
from ptde.stats.samples.differences import Fitter
from ptde.stats.samples.scores import Estimates
from ptde.stats.status import NOT_COMPARED, TOO_FEW_CELLS
from ptde.tools.comparison import (
    LOG_2,
    Compared,
    clock_record,
    compare_fitted,
    lacks_replicates,
    not_compared,
    notify_of_rival,
    on_matched_times,
    with_depth,
)
from ptde.tools.reader import Reader
from ptde.tools.running import record, run_test
from ptde.tools.tables import Columns, benjamini_hochberg, gene_table, join_lineages

_BATCH_ROWS = 2**13  # so that the arrays stay in the cache
_NOTABLE_LOSS = 0.1  # of the cells; a few always lie beyond the other groups' first or last


class _Rows(NamedTuple):
    log_pvalues: Floats
    columns: Columns


def condition_test(
    data: Data,
    pseudotime: PerCellColumns,
    condition: PerCell | None = None,
    *,
    samples: PerCell | EllipsisType | None = ...,
    covariates: PerCellColumns | None = None,
    reference: str | float | None = None,
    pairwise: bool = False,
    design: str | None = None,
    contrast: Contrasted | None = None,
    match_times: bool = True,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    genes: Genes | None = None,
    depth: PerCell | None = "auto",
    weights: PerCellColumns | None = None,
    min_weight: float = 0.5,
    min_cells: int = 5,
    min_fold_change: float = 1.0,
    key_added: str | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Test each gene for a difference between conditions, at matched pseudotimes.

    Parameters
    ----------
    data, pseudotime
        As in `association_test`. Several lineages are tested one by one.
    condition
        An obs key or a vector: two or more groups, or an amount such as age. Floats with more
        than two values are an amount, unless `reference` is given.
    samples
        Each cell's individual, such as its donor. It must be given. Where individuals have cells
        in several groups, those are compared within them. None makes cells the replicates, so that
        any difference between individuals counts as one between conditions.
    covariates
        Properties of samples or of cells: floats as amounts, anything else as groups.
    reference
        The group that fold changes are relative to. By default it is the first category, or the
        first in sorted order.
    pairwise
        Compare each group with the reference, in a row for each gene and `group`.
    design, contrast
        In place of `condition`: a formula of columns of obs, such as "~ response * treatment", and
        what to test in it. That is a term (by default the last), a coefficient, a column with two
        of its groups as in ["treatment", "drug", "vehicle"], or a weight for each coefficient.
    match_times
        Move a group's times to where most changing genes agree. False keeps them as given.
    min_fold_change
        Test whether the ratio exceeds this at some time, in place of whether there is any. For an
        amount, it is the ratio for one unit more.
    layer, use_raw, values, genes, depth, weights, min_weight, min_cells
        As in `association_test`.
    key_added, n_jobs, progress
        As in `association_test`.

    Returns
    -------
    pandas.DataFrame
        One row for each gene and lineage. `pvalue` and `qvalue` are for any difference, and
        docs/comparisons.md describes the other columns.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> rng = np.random.default_rng(0)
    >>> donor, time = np.repeat(np.arange(6), 100), rng.random(600)
    >>> means = np.ones((600, 300))
    >>> means[donor >= 3, 0] = 4
    >>> result = ptde.condition_test(rng.poisson(means), time, donor >= 3, samples=donor)
    >>> int(result["pvalue"].idxmin()), round(float(result["log2_fold_change"][0]))
    (0, 2)
    """
    if isinstance(samples, EllipsisType):
        raise InputError(
            "Give each cell's individual, such as its donor or mouse, as `samples`. "
            "`samples=None` takes cells as the replicates, and then any difference between "
            "individuals counts as one between conditions."
        )
    if (condition is None) == (design is None):
        raise InputError("Give either a ", argument("condition"), " or a ", argument("design"), ".")
    if design is None and contrast is not None:
        raise InputError(argument("contrast"), " needs a ", argument("design"), ".")
    if design is not None and (pairwise or reference is not None):
        raise InputError(
            "With a ", argument("design"), ", name the groups in ", argument("contrast"), "."
        )
    pairwise, match_times = bool(pairwise), bool(match_times)  # for the record
    return run_test(_compare_conditions, Arguments.of(locals())).frame()


def _compare_conditions(study: Study, reader: Reader) -> Result:
    if study.arguments.pairwise and not study.factors[0].is_categorical:
        raise InputError(
            f"{study.factors[0].name!r} is an amount. To compare its values as groups, name a ",
            argument("reference"),
            ".",
        )
    study, designs = with_depth(study, reader, _designs)
    tables, contrasts, moved = [], [], []
    for lineage, (given, contrast) in zip(study.lineages, designs, strict=True):
        clock, fitter = on_matched_times(
            study, reader, [lineage], given, contrast, partial(condition_contrast, study)
        )
        contrasts.append(fitter.contrast)
        moved += [(clock, group) for group in np.unique(clock.groups[clock.times != given.times])]
        _notify_of_loss(lineage, fitter.contrast)
        if study.arguments.pairwise:
            tables.append(_table(study, *_against_reference(study, clock, fitter)))
        else:
            found = compare_fitted(study, fitter, lineage.name)
            tables.append(_table(study, *_rows(found, fitter.contrast, _contrast_names(study))))
    details = _details(study, contrasts) | {"clock": clock_record(moved)}
    n_cells = [len(contrast.cells) for contrast in contrasts]
    parameters = record("condition", study, reader.open().scale.name, n_cells, details)
    return Result(join_lineages(study, tables, "peak"), parameters)


def _designs(study: Study) -> list[tuple[Clock, Contrast]]:
    clocks = [condition_clock(study, lineage) for lineage in study.lineages]
    return [(clock, condition_contrast(study, clock)) for clock in clocks]


def _contrast_names(study: Study) -> list[str]:
    if study.formula is not None:
        return [variable.name for variable in study.formula.tested]
    return list(study.factors[0].levels or ())[1:]


def _details(study: Study, contrasts: list[Contrast]) -> dict[str, Plain]:
    details: dict[str, Plain] = {"condition": ":".join(each.name for each in study.factors)}
    if study.condition is None:
        details |= {"condition_kind": "formula", "coefficients": _contrast_names(study)}
        details["factors"] = [each.name for each in study.factors]
    else:
        details["condition_kind"] = study.condition.kind
        if (levels := study.condition.levels) is not None:
            details |= {"groups": list(levels), "reference": levels[0]}
    if (samples := study.samples) is not None:
        counts = [np.bincount(samples.values[contrast.cells]) for contrast in contrasts]
        details["n_samples"] = [int(np.count_nonzero(each)) for each in counts]
    return details


def _notify_of_loss(lineage: Lineage, contrast: Contrast) -> None:
    if (lost := len(lineage.cells) - len(contrast.cells)) > _NOTABLE_LOSS * len(lineage.cells):
        notify(
            f"Lineage {lineage.name!r}: left out {lost:,} of {len(lineage.cells):,} cells, at "
            "times that only one condition reaches."
        )


def _against_reference(study: Study, clock: Clock, fitter: Fitter) -> _Rows:
    """The rows of every group in turn, whether or not it could be compared."""
    contrast, names = fitter.contrast, _contrast_names(study)
    sizes = np.bincount(contrast.groups[contrast.units], minlength=len(clock.group_names))
    of_groups = fitter.against_reference(study.workers)
    rivals: dict[int, float] = {}

    def compared(groups: list[int]) -> dict[str, _Rows]:
        units, pair = contrast.against_reference(groups[0])
        if lacks_replicates(fitter, pair, units):
            return {}
        found = of_groups(groups)
        rivals.update(zip(groups, found.rivals, strict=True))
        rows = _rows(Compared.of(study, fitter, found, list(sizes[0] + sizes[groups])), pair, [])
        split = {name: np.reshape(each, (len(groups), -1)) for name, each in rows.columns.items()}
        return {
            clock.group_names[group]: _Rows(logs, {name: split[name][place] for name in split})
            for place, (group, logs) in enumerate(
                zip(groups, rows.log_pvalues.reshape(len(groups), -1), strict=True)
            )
        }

    calls = [partial(compared, groups) for groups in _batches(contrast, len(fitter.genes))]
    by_name = dict(ChainMap(*study.workers.call("Comparing", calls)))
    if not by_name:
        raise InputError("No group has samples that are replicates of each other.")
    for group in sorted(rivals):
        notify_of_rival(clock.group_names[group], rivals[group])
    if lacking := [name for name in names if name not in by_name]:
        notify(
            f"Lineage {clock.name!r}: did not compare {some_of(lacking)}. A group needs "
            f"{FEWEST_CELLS} cells at times that the reference reaches"
            + (", and two samples there." if contrast.has_replicates else ".")
        )
    template = next(iter(by_name.values())).columns
    own_sizes = dict(zip(clock.group_names, np.bincount(clock.groups), strict=False))
    for name in lacking:
        status = TOO_FEW_CELLS if own_sizes.get(name, 0) < FEWEST_CELLS else NOT_COMPARED
        blank = not_compared(study, template, status)
        by_name[name] = _Rows(np.full(len(study.genes), np.nan), blank)
    log_pvalues, parts = zip(*(by_name[name] for name in names), strict=True)
    codes = np.arange(len(names)).repeat(len(study.genes))
    columns: Columns = {"group": pd.Categorical.from_codes(codes, names)}
    columns |= {name: np.concatenate([part[name] for part in parts]) for name in template}
    return _Rows(np.concatenate(log_pvalues), columns)


def _batches(contrast: Contrast, n_genes: int) -> list[list[int]]:
    """Groups that are fitted at once. They have one design, and no samples' variances to learn."""
    groups = np.unique(contrast.groups)[1:].tolist()
    is_plain = len(contrast.groups) == len(groups) + 1 and not contrast.has_replicates
    is_plain = is_plain and not (contrast.blocks.any() or contrast.covariates.size)
    size = max(_BATCH_ROWS // n_genes, 1) if is_plain else 1
    return [groups[start : start + size] for start in range(0, len(groups), size)]


def _rows(found: Compared, contrast: Contrast, names: list[str]) -> _Rows:
    """`names` are those of the contrasts. Sizes are for one unit more of an amount."""
    differences = found.differences
    level, shape = differences.log_pvalue(0, 1), differences.log_pvalue_of_shape(1)
    scaled, spans = differences.by_window(), contrast.spans[:, None]
    by_window = Estimates(scaled.values / spans, scaled.errors / spans)
    joined = Combination(correlated_null(2, 0.0), (1, 1))([level, shape])
    log_pvalues, score = found.beyond_least_change(joined, by_window)
    changes, peak = differences.levels(scaled) / (spans * LOG_2), by_window.clearest()
    largest = np.abs(changes).argmax(axis=0), peak[2]
    columns: Columns = {
        "score": score,
        "log2_fold_change": found.column(changes[largest]),
        "peak": found.column(contrast.bins.window_times()[peak[0]]),
        "log2_fold_change_peak": found.column(by_window.values[peak] / LOG_2),
        "pvalue_level": np.exp(found.column(level)),
        "pvalue_shape": np.exp(found.column(shape)),
    }
    if len(names) > 1:
        for name, of_group in zip(names, changes, strict=True):
            columns[f"log2_fold_change[{name}]"] = found.column(of_group)
    return _Rows(log_pvalues, columns | found.status_columns(log_pvalues))


def _table(study: Study, log_pvalues: Floats, columns: Columns) -> pd.DataFrame:
    """Q-values are over all rows, as most groups of a screen change nothing."""
    laid_out: Columns = {}
    for name, values in columns.items():
        laid_out[name] = values
        if name.startswith("pvalue_"):
            laid_out[f"q{name[1:]}"] = benjamini_hochberg(np.asarray(values))
    table = gene_table(study, log_pvalues, laid_out)
    if "group" in table:
        table.insert(0, "group", table.pop("group"))
    return table
