"""For the functions that need counts: refuse other values, and say where counts are."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from ptde._compiled.workers import Workers
from ptde.errors import InputError, Wording, argument, phrase, setting
from ptde.matrix.inquiry import find_scale
from ptde.matrix.sources import first_lines, open_matrix

_BLOCK_VALUES = 1 << 20
_LINES_JUDGED = 1000  # of another matrix, which may be on disk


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
    if np.dtype(source.dtype).kind not in "biuf":
        return None
    workers = Workers(1)
    try:
        with open_matrix(first_lines(source, _LINES_JUDGED), workers) as (matrix, found):
            if found.first_bad_gene is not None:
                return None
            scale = find_scale(matrix, found, workers)
    except InputError:  # a damaged layer is no way out, and not the error at hand
        return None
    return None if scale.as_counts is None else scale.name
