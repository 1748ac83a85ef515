"""Decide what a matrix's values are, and how to read them as counts.

The adjusted tests need values whose mean is the cell's depth times the gene's share, with
independent noise in each cell. Counts have that, and so has any scaling of them by cell, once its
logarithm is undone. docs/values.md gives each kind's treatment and the evidence for it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde._compiled.workers import Workers
from ptde.matrix import lattice, processing
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale, Values
from ptde.matrix.scans import detected_by_cell, fractions_by_gene, smallest_values
from ptde.matrix.slab import AS_COUNTS, Decoding
from ptde.matrix.subsample import FEWEST_CELLS, take_subsample
from ptde.matrix.survey import ROUNDING, Survey

_LOG_FACTORS = {"linear": 0.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}
_NAMES = {"linear": "linear", "log1p": "log1p", "log2": "log2(1 + x)", "log10": "log10(1 + x)"}
_LARGEST_LOG = 14.0  # the natural log of a million, the largest total in common use
_LARGEST_STATED_LOG = 20.0  # as far as `expm1` is exact
_EQUAL_TOTALS = 0.01  # their relative spread, after rounding and the loss of some rare genes
_WRONG_BASE = 4  # times the spread of totals that another base gives
_NEAR_LATTICE = 0.4  # in `lattice.closeness`; values unrelated to counts have 0
_STEPS = 256  # into which fixed point divides a molecule; with fewer, errors would follow depth
_RESIDUE = 1e-3  # of a step. Less is what a subtraction left of a zero; more may be a stray read
_SAFELY_ROUNDED = 3  # what a molecule must be worth, or rounding it leaves a trend with depth
_FEWEST_DETECTED = 100  # genes in a cell, so that no one gene sways a size factor made from them
_ODD_SHARE = 0.05  # of a gene's values; rounding more than that could bend its trend


class Records(NamedTuple):
    """What other tools noted beside the matrix. It may be stale, so the values come first."""

    log: str | None = None  # as in `Values`
    raw_totals: Floats | None = None  # given only if some matrix was corrected for depth


def find_scale(
    matrix: Matrix,
    found: Survey,
    workers: Workers,
    values: Values = "auto",
    records: Records = Records(),  # noqa: B008 (it is immutable)
) -> Scale:
    """A stated kind of `values` is believed, unless the values are negative or too large for it."""
    with np.errstate(all="ignore"):  # a wrong base overflows, and then merely fails to fit
        return _Inquiry(matrix, found, workers, values, records).decide()


class _Inquiry:
    def __init__(
        self, matrix: Matrix, found: Survey, workers: Workers, values: Values, records: Records
    ) -> None:
        self.matrix, self.found, self.workers, self.records = matrix, found, workers, records
        self.stated = None if values == "auto" else values
        self.as_stored = Decoding(drop_zeros=found.stores_zeros)
        if values in _LOG_FACTORS:
            forms = [str(values)]
        else:
            forms = list(_LOG_FACTORS) if found.has_fractions and not self.stated else ["linear"]
        factors = np.array([_LOG_FACTORS[form] for form in forms])
        # Only the search for neighbours needs the whole subsample.
        self.subsample = take_subsample(matrix, found, factors, workers)
        self.cells, self.values = (
            self.subsample.cells[:FEWEST_CELLS],
            self.subsample.values[:FEWEST_CELLS],
        )
        self.totals = dict(zip(forms, self.subsample.totals[:FEWEST_CELLS].T, strict=True))

    def decide(self) -> Scale:
        lowest, highest = self.values.min(initial=0), self.values.max(initial=0)
        if self.found.has_negatives or lowest < -ROUNDING * highest:
            return Scale("signed", self.as_stored)
        if not self.values.any():
            decoding = self.as_stored if self.found.is_counts else self._decoding(0.0, 1.0)
            return Scale("counts", self.as_stored, 0.0, decoding, 1.0, True, True)
        if not self.found.has_fractions and "linear" in self.totals:
            return self._of_whole_numbers("linear")
        stored = lattice.sorted_non_zeros(self.values)
        top = lattice.top(stored)
        by_form = {
            form: lattice.linear(stored, _LOG_FACTORS[form])
            for form in self.totals
            if top * _LOG_FACTORS[form] <= (_LARGEST_STATED_LOG if self.stated else _LARGEST_LOG)
        }
        if not by_form:
            return Scale("too large", self.as_stored)
        for form, values in by_form.items():
            if lattice.is_whole(values) and (form != "linear" or self._has_few_fractions()):
                return self._of_whole_numbers(form)
        misfits = {form: lattice.misfit(values) for form, values in by_form.items()}
        best = min(misfits, key=misfits.__getitem__)
        if misfits[best] < np.inf:
            values = self._linear(best)
            # A lattice that is the same in all cells is that of counts with some fractional genes.
            if not self._is_on_count_scale(best, values):
                return self._of_scaled_counts(best, values, lattice.smallest(by_form[best]))
        return self._of_fractions({form: self._linear(form) for form in by_form})

    def _linear(self, form: str) -> Floats:
        return lattice.linear(self.values, _LOG_FACTORS[form])

    def _has_few_fractions(self) -> bool:
        fractions = fractions_by_gene(self.matrix, self.workers)
        return bool((fractions <= np.maximum(_ODD_SHARE * self.found.detected, 3)).all())

    def _is_on_count_scale(self, form: str, values: Floats) -> bool:
        if self.stated in ("counts", "linear"):
            return self.stated == "counts"
        if not lattice.spread(self.totals[form]) >= _EQUAL_TOTALS:
            return False
        ones = lattice.single_molecules(values)
        return bool(0.5 < np.median(ones) < 1.02) and lattice.spread(ones) < 0.1

    def _decoding(self, log_factor: float, per_unit: Floats | float) -> Decoding:
        return Decoding(AS_COUNTS, True, log_factor, np.full(self.matrix.shape[0], per_unit))

    def _of_whole_numbers(self, form: str) -> Scale:
        factor = _LOG_FACTORS[form]
        if self.found.is_counts and not factor:
            counts, decoding = self.values, self.as_stored
        else:
            counts = np.rint(self._linear(form)).clip(0, None)
            decoding = self._decoding(factor, 1.0)
        name = f"{_NAMES[form]} of counts" if factor else "counts"
        scale = Scale(name, self.as_stored, factor, decoding)
        return self._checked(form, scale, counts, self.totals[form])

    def _of_scaled_counts(self, form: str, values: Floats, ones: Floats) -> Scale:
        factor, floor = _LOG_FACTORS[form], float(np.median(ones)) / lattice.DEEPEST_CELL
        floor = math.log1p(floor) / factor if factor else floor
        units = lattice.linear(smallest_values(self.matrix, floor, self.workers), factor)
        scale = Scale(
            f"normalised counts, {_NAMES[form]}",
            self.as_stored,
            factor,
            self._decoding(factor, 1 / units),
            float(np.median(units[np.isfinite(units)])),
        )
        own = units[self.cells]
        return self._checked(form, scale, np.rint(values / own[:, None]), self.totals[form] / own)

    def _checked(self, form: str, scale: Scale, counts: Floats, totals: Floats) -> Scale:
        """Whole numbers need not be raw counts."""
        raw_totals, has_fixed_totals = self.records.raw_totals, processing.are_fixed(totals)
        is_levelled = processing.is_levelled(counts) or (
            raw_totals is not None and processing.ignores_depth(counts, raw_totals[self.cells])
        )
        if not self.stated:
            if processing.is_binary(counts):
                return Scale("binary", self.as_stored)
            if (is_levelled or has_fixed_totals) and lattice.molecule(counts) < _SAFELY_ROUNDED:
                name = "downsampled" if has_fixed_totals else "corrected"
                return Scale(name, self.as_stored, scale.log_factor)
            if processing.is_pooled(self._all_counts(scale)):
                return Scale("smoothed", self.as_stored, scale.log_factor)
        if self.stated in ("counts", "linear") and scale.name == "counts":
            is_raw = self.stated == "counts"
        else:
            is_raw = not (is_levelled or has_fixed_totals)
        if is_raw and lattice.are_molecules(counts):
            return replace(scale, is_molecules=True, keeps_depth=True)
        if not is_raw:
            values = lattice.linear(self.values, scale.log_factor)
            return self._in_fixed_point(form, values, _NAMES[form], False)
        return replace(
            scale,
            name=scale.name.replace("counts", "large counts"),
            keeps_depth=True,
            one_count=max(lattice.molecule(counts), 1.0),
            is_amplified=lattice.is_amplified(counts),
        )

    def _all_counts(self, scale: Scale) -> Floats:
        if scale.as_counts is None or scale.as_counts.mode != AS_COUNTS:
            return self.subsample.values
        per_unit = scale.as_counts.per_unit[self.subsample.cells, None]
        return np.rint(lattice.linear(self.subsample.values, scale.log_factor) * per_unit)

    def _of_fractions(self, linear: dict[str, Floats]) -> Scale:
        spreads = {form: lattice.spread(self.totals[form]) for form in linear}
        # Coarsely rounded logs can gather by chance in a base that blows the totals up.
        widest = _WRONG_BASE * min(spreads.get("log1p", np.inf), spreads.get("log2", np.inf))
        closeness = {
            form: 0.0 if form != "linear" and spreads[form] > widest else lattice.closeness(values)
            for form, values in linear.items()
        }
        nearest = max(closeness, key=closeness.__getitem__)
        is_near = closeness[nearest] > _NEAR_LATTICE
        evenest = min(spreads, key=spreads.__getitem__)
        if spreads[evenest] < _EQUAL_TOTALS:
            form = evenest
        elif is_near or len(linear) == 1:
            form = nearest
        else:
            form = self.records.log if self.records.log in linear else "unknown"
        if not self.stated and not is_near:
            for name, has_sign in (
                ("scaled", processing.has_unit_variance),
                ("square roots", processing.are_roots),
                ("imputed", processing.has_no_zeros),
                ("smoothed", processing.shares_noise),
            ):
                if has_sign(self.subsample.values):
                    factor = _LOG_FACTORS.get(form, 0.0) if name in ("imputed", "smoothed") else 0.0
                    return Scale(name, self.as_stored, factor)
        if form == "unknown":
            return Scale(form, self.as_stored)
        is_counts = self._is_on_count_scale(form, linear[form])
        name = "fractional counts" if is_counts else _NAMES[form]
        if is_counts and form != "linear":
            name = f"{_NAMES[form]} of {name}"
        return self._in_fixed_point(form, linear[form], name, is_counts)

    def _size_factors(self, form: str) -> Floats | float:
        """A size factor for each cell that brings normalised values nearer to the scale of counts.

        Normalising magnifies a shallow cell's noise, which would then follow a drift in depth.
        The number of genes detected survives it. A size factor leaves genes' shares intact.
        """
        detected = detected_by_cell(self.matrix, self.workers)
        own, totals = detected[self.cells] / detected.mean(), self.totals[form]
        follows = np.mean((own - own.mean()) * totals / totals.mean()) > 0.5 * own.var()
        return (
            1.0 if follows or np.median(detected) < _FEWEST_DETECTED else detected / detected.mean()
        )

    def _in_fixed_point(self, form: str, values: Floats, name: str, keeps_depth: bool) -> Scale:
        """Whole steps of one size in all cells. A power of two keeps whole numbers exact."""
        molecule = lattice.molecule(values)
        step = float(np.exp2(np.clip(np.ceil(np.log2(molecule / _STEPS)), -1000, 1000)))
        factor, one_count = _LOG_FACTORS[form], max(molecule / step, 1.0)
        keeps_depth |= self.stated == "counts"
        decoding = self._decoding(factor, (1.0 if keeps_depth else self._size_factors(form)) / step)
        decoding = decoding._replace(least=_RESIDUE)
        scale = Scale(name, self.as_stored, factor, decoding, step, False, keeps_depth, one_count)
        return replace(scale, is_amplified=lattice.is_amplified(values))
