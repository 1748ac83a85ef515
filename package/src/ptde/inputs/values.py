"""Open a dataset's matrix, with the decision on what its values are."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import get_args

from ptde._compiled.workers import Workers
from ptde.errors import InputError, argument, phrase, setting, unknown_name
from ptde.inputs.counts import where_counts_are
from ptde.inputs.dataset import Dataset, as_numbers
from ptde.matrix.inquiry import Records, find_scale
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale, Values
from ptde.matrix.slab import Decoding
from ptde.matrix.sources import open_matrix
from ptde.matrix.survey import Survey

_BASES: dict[object, str] = {math.e: "log1p", 2: "log2", 10: "log10"}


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
    obs, noted = dataset.adata.obs, dataset.adata.uns.get("log1p")
    log = raw_totals = None
    if isinstance(noted, Mapping) and dataset.source in ("X", "raw"):  # scanpy's
        base = noted.get("base")
        log = "log1p" if base is None else _BASES.get(base) if isinstance(base, Real) else None
    if "nCount_SCT" in obs and "nCount_RNA" in obs and obs["nCount_RNA"].dtype.kind in "iuf":
        raw_totals = as_numbers(obs["nCount_RNA"], "nCount_RNA")  # Seurat's
    return Records(log, raw_totals)
