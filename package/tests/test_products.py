"""The products behind the search for gene programs, against dense algebra."""

import numpy as np
import pytest
from scipy import sparse

from ptde._compiled.intrinsics import LANES
from ptde.inputs.study import describe_study
from ptde.inputs.types import Arguments
from ptde.matrix.products import Products, SampleProducts
from ptde.tools.reader import Reader

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(RNG.lognormal(-1, 1, 70), (3000, 70)).astype(np.float32)
CELLS, CHOSEN = RNG.permutation(3000)[:2800], RNG.permutation(2800)[:2100]
OF_GENES, OF_CELLS = RNG.normal(size=(70, LANES)), RNG.normal(size=(2800, LANES))


def multiply(matrix, n_threads, chosen):
    with Reader(describe_study(Arguments(matrix, values="counts", n_jobs=n_threads))) as reader:
        sums = reader.sums(CELLS)
        products = Products(sums) if chosen is None else SampleProducts(sums, chosen)
        own = OF_CELLS if chosen is None else OF_CELLS[chosen]
        return products.by_cell(OF_GENES), products.by_gene(own)


@pytest.mark.parametrize(("chosen", "tolerance"), [(None, 1e-3), (CHOSEN, 1e-5)])
def test_products_are_right_and_repeat_to_the_bit(chosen, tolerance):
    rows = slice(None) if chosen is None else chosen
    dense = COUNTS[CELLS[rows]].astype(float)
    found = multiply(sparse.csr_matrix(COUNTS), 1, chosen)
    for own, truth in zip(found, (dense @ OF_GENES, dense.T @ OF_CELLS[rows]), strict=True):
        assert np.abs(own - truth).max() < tolerance * np.abs(truth).max()
    for matrix in (sparse.csc_matrix(COUNTS), COUNTS.astype(int), np.asfortranarray(COUNTS)):
        for own, other in zip(found, multiply(matrix, 3, chosen), strict=True):
            np.testing.assert_array_equal(own, other)
