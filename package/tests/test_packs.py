"""The elementary functions of packs, against NumPy's."""

import numpy as np

from ptde._compiled.jit import kernel
from ptde._compiled.packs import WIDTH, exp, log, rows_of, sin


@kernel
def evaluate(x, positive, found):
    for row in range(len(x)):
        rows_of(found[0])[row] = exp(rows_of(x)[row])
        rows_of(found[1])[row] = log(rows_of(positive)[row])
        rows_of(found[2])[row] = sin(rows_of(x)[row])


def test_digits_are_as_stated():
    x = np.random.default_rng(0).uniform(-700, 700, (1000, WIDTH))
    found = np.empty((3, *x.shape))
    evaluate(x, np.exp(x), found)
    np.testing.assert_allclose(found[0], np.exp(x), rtol=1e-10)
    np.testing.assert_allclose(found[1], x, rtol=0, atol=1e-10)
    np.testing.assert_allclose(found[2], np.sin(x), rtol=0, atol=1e-8)
