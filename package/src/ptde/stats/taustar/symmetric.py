"""The eigenvalues of a symmetric matrix.

A gene's matrix mostly has under five rows. Calling LAPACK then costs several times the work, and
numba takes seconds to compile the call.
"""

import math

from ptde._compiled.jit import Floats, at, inner, nonallocating

_NEGLIGIBLE = 1e-16  # a squared off-diagonal entry, relative to the squared norm


@nonallocating
def find_eigenvalues(matrix: Floats, values: Floats, links: Floats) -> None:
    """Fill `values`, rising, from the leading square of `matrix`. That and `links` are scratch."""
    size, norm = len(values), 0.0
    _make_tridiagonal(matrix, values, links)
    for a in range(size):
        norm += values[a] * values[a] + links[a]
    for first in range(size):
        for _ in range(50):  # two or three are usual
            last = first
            while links[last] > _NEGLIGIBLE * norm:
                last += 1
            if last == first:
                break
            _shrink_first_link(values, links, first, last)
        value, place = values[first], first
        while place > 0 and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value


@inner
def _make_tridiagonal(matrix: Floats, diagonal: Floats, links: Floats) -> None:
    """By Householder's reflections. `links[a]` is the square of the entry between a and a + 1."""
    links[len(diagonal) - 1] = 0.0
    for row in range(len(diagonal) - 1, 0, -1):
        squares = 0.0
        for a in range(row):
            squares += matrix[at(row), at(a)] * matrix[at(row), at(a)]
        diagonal[row], links[row - 1] = matrix[row, row], squares
        if row == 1 or squares < 1e-200:
            continue
        # The row becomes the Householder vector, and `diagonal` holds the matrix times it.
        length = math.copysign(math.sqrt(squares), matrix[row, row - 1])
        scale, along = 1.0 / (squares + length * matrix[row, row - 1]), 0.0
        matrix[row, row - 1] += length
        for a in range(row):
            image = 0.0
            for b in range(row):
                image += matrix[at(a), at(b)] * matrix[at(row), at(b)]
            diagonal[a] = scale * image
            along += scale * image * matrix[at(row), at(a)]
        for a in range(row):
            normal = matrix[at(row), at(a)]
            image = diagonal[a] - scale * along * normal
            for b in range(row):
                matrix[at(a), at(b)] -= normal * diagonal[b] + image * matrix[at(row), at(b)]
    diagonal[0] = matrix[0, 0]


@inner
def _shrink_first_link(diagonal: Floats, links: Floats, first: int, last: int) -> None:
    """One QL step with Wilkinson's shift, in Pal, Walker and Kahan's form, which needs no roots."""
    gap = 0.5 * (diagonal[first + 1] - diagonal[first])
    reach = math.copysign(math.sqrt(gap * gap + links[first]), gap)
    shift = diagonal[first] - links[first] / (gap + reach)
    cosine, sine, pivot = 1.0, 0.0, diagonal[last] - shift  # the first two are squared
    square = pivot * pivot
    for a in range(last - 1, first - 1, -1):
        link, old_cosine, old_pivot = links[at(a)], cosine, pivot
        radius = square + link
        links[at(a + 1)] = sine * radius
        cosine, sine = square / radius, link / radius
        pivot = cosine * (diagonal[at(a)] - shift) - sine * old_pivot
        diagonal[at(a + 1)] = old_pivot + diagonal[at(a)] - pivot
        square = pivot * pivot / cosine if cosine > 0 else old_cosine * link
    links[first], diagonal[first] = sine * square, shift + pivot
