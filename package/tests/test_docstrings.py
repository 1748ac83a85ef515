"""Run the examples in the public functions' docstrings."""

import doctest

import matplotlib.pyplot as plt
import pytest

import ptde

PUBLIC = [getattr(ptde, name) for name in ptde.__all__]
PUBLIC += [getattr(ptde.pl, name) for name in ptde.pl.__all__]
FUNCTIONS = [each for each in PUBLIC if hasattr(each, "__globals__")]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_examples(function):
    (examples,) = doctest.DocTestFinder().find(function, globs=dict(function.__globals__))
    failed, attempted = doctest.DocTestRunner().run(examples)
    plt.close("all")
    assert attempted > 0 and failed == 0
