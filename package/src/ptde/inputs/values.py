"""Open a dataset's matrix, with the decision on what its values are."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

from ptde._compiled.workers import Workers
from ptde.errors import InputError, unknown_name
from ptde.inputs.counts import where_counts_are
from ptde.inputs.dataset import Dataset
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale, Values, find_scale
from ptde.matrix.slab import Decoding
from ptde.matrix.sources import open_matrix
from ptde.matrix.survey import Survey


@contextmanager
def open_dataset(
    dataset: Dataset, workers: Workers, values: Values = "auto"
) -> Iterator[tuple[Matrix, Survey, Scale]]:
    if not isinstance(values, str) or values not in get_args(Values):
        raise unknown_name("kind of `values` named", values, get_args(Values))
    with open_matrix(dataset.matrix, workers) as (matrix, found):
        if found.first_bad_gene is not None:
            raise InputError(
                f"The matrix holds NaN or infinite values, first in gene "
                f"{str(dataset.genes[found.first_bad_gene])!r}."
            )
        yield matrix, found, find_scale(matrix, found, workers, values)


def counts_decoding(dataset: Dataset, scale: Scale) -> Decoding:
    """`scale.as_counts`, or the error that says why there is none."""
    if scale.as_counts is None:
        raise InputError(
            f"Cannot adjust for sequencing depth, because the matrix {scale.obstacle}. "
            f"{where_counts_are(dataset.adata)} With `depth` set to None, any values are tested "
            "as they are, and changes in depth count as changes in expression."
        )
    return scale.as_counts
