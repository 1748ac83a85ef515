"""Tests for a pseudotime that is inferred from the very genes being tested.

Both take `infer`, the user's own pipeline from an AnnData to one pseudotime for each cell.
"""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from tqdm import tqdm

from ptde.errors import InputError
from ptde.inputs.counts import require_counts
from ptde.inputs.dataset import Dataset, cell_times
from ptde.inputs.study import Study, describe_study
from ptde.inputs.types import Arguments, Data, PerCell, PerCellColumns, Values
from ptde.matrix.columns import copy_columns
from ptde.matrix.sources import in_memory
from ptde.tools.association import association_result
from ptde.tools.reader import Reader
from ptde.tools.synthetic_null import SyntheticNull, contrast_pvalues
from ptde.tools.tables import benjamini_hochberg

Infer = Callable[[AnnData], PerCell]

FEWEST_DRAWS = 20


def cross_fit_test(
    data: Data,
    infer: Infer,
    *,
    n_folds: int = 5,
    seed: int = 0,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    depth: PerCell | None = "auto",
    covariates: PerCellColumns | None = None,
    min_cells: int = 5,
    n_jobs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Test each fold of genes against a pseudotime inferred from the other folds.

    A gene's own noise then cannot shape the pseudotime that it is tested against. Genes that are
    correlated with it still can: see `synthetic_null_test`.

    Parameters
    ----------
    data
        An AnnData, a DataFrame or a cells x genes matrix.
    infer
        Takes an AnnData and returns a value for each cell, NaN to leave one out. It gets its own
        copy of the other folds' values as X, with obs and the genes' names, and nothing else.
    n_folds, seed
        How many folds, and the seed of the random split.
    layer, use_raw, values, depth, covariates, min_cells, n_jobs, progress
        As in `association_test`.

    Returns
    -------
    The table of `association_test` with a `fold` column, and q-values over all folds.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> counts = np.random.default_rng(0).poisson(2.0, (300, 100))  # no gene changes
    >>> def infer(cells):
    ...     return np.linalg.svd(cells.X - cells.X.mean(axis=0), full_matrices=False)[0][:, 0]
    >>> int((ptde.cross_fit_test(counts, infer)["qvalue"] < 0.05).sum())
    0
    """
    return _cross_fit(_study_in_memory(Arguments.of(locals()), infer), infer, n_folds, seed)


def _cross_fit(study: Study, infer: Infer, n_folds: int, seed: int) -> pd.DataFrame:
    dataset, n_genes = study.dataset, len(study.genes)
    if not (isinstance(n_folds, Integral) and 2 <= n_folds <= n_genes):
        raise InputError(f"`n_folds` must be a whole number from 2 to {n_genes}, not {n_folds!r}.")
    folds = np.random.default_rng(seed).permutation(n_genes) % n_folds
    results, first = [], None
    with Reader(study) as reader:
        for fold in tqdm(range(n_folds), "Folds", disable=not study.workers.progress):
            others = folds != fold
            time = _infer_time(
                infer, dataset, copy_columns(dataset.matrix, others), dataset.genes[others]
            )
            ranks = pd.Series(time).rank()
            first = ranks if first is None else first
            # An unrooted curve may come out reversed, and would swap "up" and "down" in one fold.
            if ranks.corr(first) < 0:
                time = np.nanmin(time) + np.nanmax(time) - time
            of_fold = replace(study.arguments, pseudotime=time, genes=~others, is_held_out=True)
            results.append(association_result(of_fold, reader))
    tables = [each.table for each in results]
    result = pd.concat(tables).iloc[folds.argsort(kind="stable").argsort()].assign(fold=folds)
    result["qvalue"] = benjamini_hochberg(result["pvalue"].to_numpy())
    remedy = {"remedy": "cross-fitting", "n_folds": int(n_folds), "seed": int(seed)}
    result.attrs["ptde"] = results[0].frame().attrs["ptde"] | remedy
    return result


def synthetic_null_test(
    data: Data,
    infer: Infer,
    *,
    n_draws: int = FEWEST_DRAWS,
    n_folds: int = 5,
    seed: int = 0,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    depth: PerCell | None = "auto",
    covariates: PerCellColumns | None = None,
    min_cells: int = 5,
    n_jobs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Cross-fit, but find genes only if the trajectory beats data sets that have none.

    As in ClusterDE, the synthetic data keep each gene's distribution and the genes' correlation,
    and go through the same inference and test. The verdict is on the trajectory as a whole,
    because correlation mimics any single gene's trend too well to tell the two apart.

    Parameters
    ----------
    data
        An AnnData, a DataFrame or a cells x genes matrix of raw counts.
    infer
        Takes an AnnData and returns a value for each cell, NaN to leave one out. It gets its own
        copy of real or synthetic counts as X, with obs and the genes' names, and nothing else.
    n_draws
        How many synthetic data sets. No q-value can be under 1 / (n_draws + 1).
    n_folds, seed, layer, use_raw, values, depth, covariates, min_cells, n_jobs, progress
        As in `cross_fit_test`.

    Returns
    -------
    The table of `cross_fit_test`, with `trajectory_pvalue`, which is also the floor of `qvalue`,
    and `contrast_pvalue`, which sets each gene against its own synthetic copies.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> counts = np.random.default_rng(0).poisson(2.0, (100, 60))  # there is no trajectory
    >>> def infer(cells):
    ...     return np.linalg.svd(cells.X - cells.X.mean(axis=0), full_matrices=False)[0][:, 0]
    >>> int((ptde.synthetic_null_test(counts, infer)["qvalue"] < 0.05).sum())
    0
    """
    study = _study_in_memory(Arguments.of(locals()), infer)
    dataset, arguments = study.dataset, study.arguments
    if not (isinstance(n_draws, Integral) and n_draws >= FEWEST_DRAWS):
        raise InputError(
            f"`n_draws` must be a whole number of {FEWEST_DRAWS} or more, not {n_draws!r}: "
            "with fewer, no q-value can be under 0.05."
        )
    counts = sparse.csr_matrix(dataset.matrix)
    require_counts(counts, "The synthetic null", dataset.adata)
    result = _cross_fit(study, infer, n_folds, seed)
    cells = np.arange(len(dataset.cells))
    null = SyntheticNull(counts, [each.for_strata(cells) for each in study.covariates], seed)

    def analyse(matrix: sparse.csr_matrix) -> tuple[float, np.ndarray]:
        """The trajectory's score and each gene's -log10 p, with pseudotime from all genes."""
        as_given = matrix.copy() if sparse.issparse(dataset.matrix) else matrix.toarray()
        time = _infer_time(infer, dataset, as_given, dataset.genes)
        data = _annotate(dataset, matrix, dataset.genes)
        on_matrix = replace(arguments, data=data, pseudotime=time, layer=None, use_raw=False)
        table = association_result(on_matrix).table
        return null.trajectory_score(matrix, time), -table["log10_pvalue"].fillna(0).to_numpy()

    score, evidence = analyse(counts)
    streams = tqdm(np.random.default_rng(seed).spawn(n_draws), "Draws", disable=not progress)
    drawn = [analyse(null.draw(rng)) for rng in streams]
    null_scores, null_evidence = map(np.array, zip(*drawn, strict=True))

    trajectory_pvalue = (1 + (null_scores >= score).sum()) / (1 + n_draws)
    tested = result["pvalue"].notna().to_numpy()
    result["qvalue"] = result["qvalue"].clip(lower=trajectory_pvalue)
    result["trajectory_pvalue"] = trajectory_pvalue
    result["contrast_pvalue"] = np.nan
    result.loc[tested, "contrast_pvalue"] = contrast_pvalues(
        evidence[tested], null_evidence[:, tested]
    )
    result.attrs["ptde"] |= {"remedy": "synthetic null", "n_draws": int(n_draws)}
    return result


def _study_in_memory(arguments: Arguments, infer: Infer) -> Study:
    """Mistyped keys fail here, before the first slow inference."""
    if not callable(infer):
        raise InputError(
            "`infer` must be a function from an AnnData to a pseudotime, as it is run several "
            "times. To test a pseudotime that you already have, use `association_test`."
        )
    study = describe_study(arguments)
    matrix = in_memory(study.dataset.matrix)
    matrix = sparse.csr_matrix(matrix) if sparse.issparse(matrix) else matrix
    return replace(study, dataset=replace(study.dataset, matrix=matrix))


def _annotate(dataset: Dataset, matrix: Any, genes: pd.Index) -> AnnData:
    """Only obs goes along: embeddings, graphs and other layers would leak the real genes."""
    return AnnData(matrix, obs=dataset.obs.copy(), var=pd.DataFrame(index=genes.astype(str)))


def _infer_time(infer: Infer, dataset: Dataset, matrix: Any, genes: pd.Index) -> np.ndarray:
    time = infer(_annotate(dataset, matrix, genes))
    if isinstance(time, str) or np.ndim(time) != 1:
        raise InputError(
            f"`infer` must return one pseudotime for each cell, not a {type(time).__name__}"
            + (f" of shape {time.shape}." if hasattr(time, "shape") else ".")
        )
    named = Dataset(dataset.matrix, dataset.cells.astype(str), dataset.genes)
    return cell_times(named, time)[0]
