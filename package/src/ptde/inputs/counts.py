"""Decide what a matrix holds. Refuse values that give no counts, and say where counts are."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any, get_args

import numpy as np
from anndata import AnnData
from scipy import sparse

from ptde._compiled.workers import Workers
from ptde.errors import InputError, Wording, argument, phrase, setting, unknown_name
from ptde.inputs.dataset import Dataset, as_dataset, as_numbers
from ptde.matrix.inquiry import Records, find_scale
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale, Values
from ptde.matrix.slab import Decoding
from ptde.matrix.sources import first_lines, open_matrix
from ptde.matrix.survey import Survey

_BASES: dict[object, str] = {math.e: "log1p", 2: "log2", 10: "log10"}
_BLOCK_VALUES = 1 << 20
_LINES_JUDGED = 1000  # of another matrix, which may be on disk


@contextmanager
def open_dataset(
    dataset: Dataset, workers: Workers, values: Values = "auto", needs_counts: bool = True
) -> Iterator[tuple[Matrix, Survey, Scale]]:
    """Without `needs_counts`, whole numbers are not examined, and give no `as_counts`."""
    if not isinstance(values, str) or values not in get_args(Values):
        raise unknown_name("kind of `values` named", values, get_args(Values))
    with open_matrix(dataset.matrix, workers) as (matrix, found):
        if found.first_bad_gene is not None:
            raise InputError(
                f"The matrix holds NaN or infinite values, first in gene "
                f"{str(dataset.genes[found.first_bad_gene])!r}."
            )
        if needs_counts or not found.is_counts or values != "auto":
            yield matrix, found, find_scale(matrix, found, workers, values, _records(dataset))
        else:
            yield matrix, found, Scale("counts", Decoding(drop_zeros=found.stores_zeros))


def counts_decoding(dataset: Dataset, scale: Scale) -> Decoding:
    """`scale.as_counts`, or the error that says why there is none."""
    if scale.as_counts is not None:
        return scale.as_counts
    if scale.name == "unknown":
        advice = phrase(" Or state what they are, as with ", setting("values", "log1p"), ".")
    elif scale.name in ("signed", "too large"):
        advice = phrase()
    else:
        advice = phrase(" If they are not what they seem, state ", argument("values"), ".")
    raise InputError(
        f"Cannot adjust for sequencing depth, because the matrix {scale.obstacle}. ",
        where_counts_are(dataset.adata, dataset.source),
        advice,
        " With ",
        setting("depth", None),
        " any values are tested as they are, and a drift in depth counts as a change.",
    )


def _records(dataset: Dataset) -> Records:
    if dataset.adata is None:
        return Records()
    obs, noted = dataset.obs, dataset.adata.uns.get("log1p")
    log = raw_totals = None
    if isinstance(noted, Mapping) and dataset.source in ("X", "raw"):  # scanpy's
        base = noted.get("base")
        log = "log1p" if base is None else _BASES.get(base) if isinstance(base, Real) else None
    if "nCount_SCT" in obs and "nCount_RNA" in obs and obs["nCount_RNA"].dtype.kind in "iuf":
        raw_totals = as_numbers(obs["nCount_RNA"], "nCount_RNA")  # Seurat's
    return Records(log, raw_totals)


def require_counts(
    matrix: sparse.csr_matrix | sparse.csc_matrix, purpose: str, adata: AnnData | None = None
) -> None:
    """Refuse normalised, scaled or missing values."""
    for start in range(0, len(matrix.data), _BLOCK_VALUES):
        values = matrix.data[start : start + _BLOCK_VALUES]
        wrong = values[~np.isfinite(values) | (values < 0) | (values != np.rint(values))]
        if len(wrong):
            raise InputError(
                f"{purpose} needs raw counts, but the matrix holds {wrong[0]:g}. ",
                where_counts_are(adata, only_raw=True),
            )


def where_counts_are(
    adata: AnnData | None, refused: str | None = None, only_raw: bool = False
) -> Wording:
    """Name the AnnData's matrices that would do. `refused` is a `Dataset.source` to pass over."""
    advice: list[str | Wording] = []
    for source, (choice, matrix) in ({} if adata is None else _matrices(adata)).items():
        kind = None if matrix is None or source == refused else _usable_kind(matrix)
        if kind in ("counts", "large counts") or (kind and not only_raw):
            advice += [", or " if advice else "Use ", choice, f" ({kind})"]
    if advice:
        return phrase(*advice, ".")
    if adata is None:
        return phrase("Pass raw counts, or an AnnData and the ", argument("layer"), " with them.")
    return phrase("No other ", argument("layer"), " holds counts, so load the raw counts.")


def _matrices(adata: AnnData) -> dict[str, tuple[Wording, Any]]:
    """Each with the way to choose it."""
    layers = {name: adata.layers[name] for name in adata.layers if name is not None}
    return {
        **{f"layer: {name}": (setting("layer", name), layer) for name, layer in layers.items()},
        "X": (Wording("X", "X"), adata.X),
        "raw": (Wording("`use_raw=True`", "--use-raw"), getattr(adata.raw, "X", None)),
    }


def _usable_kind(source: Any) -> str | None:
    try:
        with open_dataset(as_dataset(first_lines(source, _LINES_JUDGED)), Workers()) as (*_, scale):
            return None if scale.as_counts is None else scale.name
    except InputError:  # a damaged layer is no way out, and not the error at hand
        return None
