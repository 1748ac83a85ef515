"""What a matrix's values were found to be. inquiry.py decides it."""

from dataclasses import dataclass
from typing import Literal

from ptde.matrix.slab import Decoding

Values = Literal["auto", "counts", "linear", "log1p", "log2", "log10"]

# What each kind that gives no counts is called, and what the matrix is said to do.
_OBSTACLES = {
    "signed": "has negative values, as after scaling, regression or batch correction",
    "scaled": "has genes that were scaled to a variance of 1",
    "square roots": "holds square roots of counts",
    "imputed": "has fractional values and almost no zeros, as after imputation",
    "smoothed": "has cells that share their noise, as after smoothing over neighbours",
    "corrected": "has whole numbers from which depth was removed, as by SCTransform or by "
    "rounding normalised values",
    "downsampled": "has the same total in most cells, as after downsampling, which in scanpy "
    "leaves patterns that follow the original depth",
    "too large": "has values too large to be the logarithms that they were said to be",
    "binary": "holds only 0 and 1",
    "unknown": "has fractional values that may be logarithms, and nothing shows of which base",
}


@dataclass(frozen=True)
class Scale:
    name: str
    as_stored: Decoding
    log_factor: float = 0.0  # stored = log1p(linear) / log_factor, unless this is 0
    as_counts: Decoding | None = None  # to positive whole numbers, whose mean follows depth
    unit: float = 1.0  # the linear value of 1 in `as_counts`, in the median cell
    is_molecules: bool = False  # whether binomial thinning of `as_counts` mimics a lower depth
    keeps_depth: bool = False  # whether `as_counts` is known to grow with the cell's raw total
    one_count: float = 1.0  # about what a single molecule adds to `as_counts`
    is_amplified: bool = False  # whether what a molecule adds varies widely within a cell

    @property
    def obstacle(self) -> str:
        """Why `as_counts` is None."""
        return _OBSTACLES[self.name]
