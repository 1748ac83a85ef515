"""The common clock of the groups or lineages that are compared, and the contrast made on it."""

from typing import NamedTuple, Self

import numpy as np

from ptde._compiled.jit import Floats, Longs

_ENDS = (0.01, 0.99)  # quantiles, so that no few cells set the scale
_MARGIN = 0.05
_MOST_TIME_POINTS = 20  # so few distinct times were measured, and mean the same in every group
REPORTED = (0.05, 0.25, 0.5, 0.75, 0.95)  # the quantiles of a group's times whose match is recorded


class Clock(NamedTuple):
    """Arrays have a value for each cell. Every group but the anchor may be moved."""

    name: str  # of the lineage, or of the pair
    cells: np.ndarray  # rows of the matrix
    groups: Longs
    group_names: tuple[str, ...]
    anchor: int
    own: Floats  # the times as they were given
    times: Floats  # on the common clock, which runs from about 0 to about 1
    # If a clearly shorter branch was stretched to the anchor's length, the times before that.
    unstretched: Floats | None = None

    def only(self, kept: np.ndarray) -> Self:
        return type(self)._make(
            each[kept] if isinstance(each, np.ndarray) else each for each in self
        )

    def places_of(self, cells: np.ndarray) -> np.ndarray:
        """Where these rows of the matrix are in the clock's arrays."""
        places = np.empty(self.cells.max() + 1, np.intp)
        places[self.cells] = np.arange(len(self.cells))
        return places[cells]

    @property
    def has_time_points(self) -> bool:
        some = self.own[:: len(self.own) // 1000 + 1]  # these mostly tell
        return len(np.unique(some)) <= _MOST_TIME_POINTS and (
            len(np.unique(self.own)) <= _MOST_TIME_POINTS
        )

    def moved(self, coefficients: Floats) -> Self:
        """Each group's times plus its polynomial in them. `coefficients` is groups x terms."""
        terms = polynomials(bounded(self.times), coefficients.shape[1])
        shifts = np.einsum("ck,ck->c", terms, coefficients[self.groups])
        return self._replace(times=self.times + shifts)

    def as_given(self, group: int, times: Floats) -> Floats:
        """Times of the common clock, on the group's own."""
        is_in = self.groups == group
        return np.interp(times, np.sort(self.times[is_in]), np.sort(self.own[is_in]))

    def match_of(self, group: int) -> tuple[Floats, Floats]:
        """Some of a group's own times, and the anchor's own times that they are matched with."""
        is_in = self.groups == group
        own, times = np.quantile([self.own[is_in], self.times[is_in]], REPORTED, axis=1).T
        return own, self.as_given(self.anchor, times)


def bounded(times: Floats) -> Floats:
    """So that a cell far out in time counts as one at the end."""
    return times.clip(-_MARGIN, 1 + _MARGIN)


def polynomials(times: Floats, n_terms: int) -> Floats:
    """Legendre's, along a new last axis."""
    return np.asarray(np.polynomial.legendre.legvander(2 * times - 1, n_terms - 1), np.float64)


def on_unit_scale(times: Floats, of: Floats) -> Floats:
    low, high = np.quantile(of, _ENDS, method="nearest")
    return (times - low) / (high - low or 1.0)
