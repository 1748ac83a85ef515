"""What a simulator is asked for, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from benchmark.errors import BenchmarkError

if TYPE_CHECKING:
    from anndata import AnnData
    from scipy.sparse import csr_matrix


@dataclass(frozen=True)
class Draw:
    n_cells: int
    n_genes: int
    seed: int
    reference: "AnnData | None" = None  # the data set that the scenario names
    model: Path | None = None  # what the simulator's fit() wrote, if it has one

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def some_genes(self, share: float) -> np.ndarray:
        """True for a random `share` of the genes."""
        return self.rng.permutation(self.n_genes) < round(share * self.n_genes)

    def signs(self) -> np.ndarray:
        """Up or down, for each gene."""
        return self.rng.choice([-1.0, 1.0], self.n_genes)

    def depths(self) -> np.ndarray:
        """A column of depths around 1, as spread as those of droplet data."""
        return self.rng.lognormal(0, 0.35, (self.n_cells, 1))

    def counts(self, mean: np.ndarray, dispersion: float | np.ndarray) -> np.ndarray:
        """Negative binomial, with a variance of mean + dispersion * mean**2."""
        return self.rng.negative_binomial(1 / dispersion, 1 / (1 + dispersion * mean))

    def real_cells(self) -> "AnnData":
        """`n_cells` of the reference's cells, none twice."""
        if self.reference is None or self.reference.n_obs < self.n_cells:
            raise BenchmarkError(
                f"This simulator needs a `reference` with at least {self.n_cells:,} cells."
            )
        return self.reference[np.sort(self.rng.permutation(self.reference.n_obs)[: self.n_cells])]


@dataclass(frozen=True)
class Simulated:
    counts: "np.ndarray | csr_matrix"  # cells x genes
    cells: Mapping[str, ArrayLike]  # pseudotime, the task's columns and the covariates
    is_de: ArrayLike  # for each gene: true, false, or NaN to leave it unscored
    covariates: Sequence[str] = ()


def require(rules: Mapping[str, bool]) -> None:
    """Refuse settings, naming each rule that they break."""
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise BenchmarkError("; ".join(broken))
