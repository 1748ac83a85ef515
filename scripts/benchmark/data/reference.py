"""What the scenarios take from a real data set, fitted afresh or read from the built-in profile.

Run as a module, it rewrites the profile: see docs/simulation.md.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
from scipy import sparse, stats

from benchmark.errors import BenchmarkError
from ptde.simulation import CountModel, fit, spline_basis

PROFILE = Path(__file__).with_name("profile.json")
MIN_DETECTED = 0.045  # share of cells; rarer genes give too few counts to fit a trend
MIN_CELLS = 50


@dataclass(frozen=True)
class Reference:
    """Genes with spline trends over time in [0, 1], and how depth varies among cells of one age."""

    model: CountModel
    log_depth_quantiles: np.ndarray


@dataclass(frozen=True)
class Sample:
    """The cells of a lineage and a sample of its expressed genes."""

    counts: sparse.csr_matrix
    time: np.ndarray  # pseudotime's rank, scaled into (0, 1)
    depth: np.ndarray  # total over all genes, relative to the median

    def fit(self, max_factors: int = 10) -> Reference:
        basis = spline_basis(self.time)
        log_depth = np.log(self.depth)
        scatter = log_depth - basis @ np.linalg.lstsq(basis, log_depth, rcond=None)[0]
        return Reference(
            fit(self.counts, basis, self.depth, max_factors=max_factors),
            np.quantile(scatter, np.linspace(0.001, 0.999, 101)),
        )


def sample(
    adata: anndata.AnnData, pseudotime: str = "pseudotime", *, n_genes: int = 2000, seed: int = 0
) -> Sample:
    """Take the cells with a pseudotime, and up to `n_genes` of the genes expressed in them."""
    time = adata.obs[pseudotime].to_numpy(dtype=float)
    counts = sparse.csr_matrix(adata.X)
    total = np.asarray(counts.sum(axis=1), dtype=float).ravel()
    cells = np.isfinite(time) & (total > 0)
    if cells.sum() < MIN_CELLS:
        raise BenchmarkError(
            f"a reference needs {MIN_CELLS} cells with counts and a pseudotime, "
            f"but {pseudotime!r} has {cells.sum()}"
        )
    counts, time, total = counts[cells], time[cells], total[cells]
    expressed = np.flatnonzero((counts > 0).getnnz(axis=0) >= MIN_DETECTED * len(time))
    genes = np.random.default_rng(seed).permutation(expressed)[:n_genes]
    rank = (stats.rankdata(time) - 0.5) / len(time)
    return Sample(counts[:, genes], rank, total / np.median(total))


def read_profile(path: Path = PROFILE) -> Reference:
    profile = json.loads(path.read_text(encoding="utf-8"))
    model = CountModel(**{name: np.array(values) for name, values in profile["model"].items()})
    return Reference(model, np.array(profile["log_depth_quantiles"]))


def write_profile(reference: Reference, origin: str, path: Path = PROFILE) -> None:
    """Store rounded parameters only: no count, cell or gene name."""
    model = reference.model
    profile = {
        "origin": origin,
        "log_depth_quantiles": reference.log_depth_quantiles.round(3).tolist(),
        "model": {
            "coefficients": model.coefficients.round(2).tolist(),
            "dispersion": model.dispersion.round(3).tolist(),
            "loadings": model.loadings.round(2).tolist(),
        },
    }
    path.write_text(json.dumps(profile, separators=(",", ":")) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Estimate the simulator's built-in profile.")
    parser.add_argument("data", type=Path, help="an .h5ad file with raw counts in X")
    parser.add_argument("--pseudotime", required=True, help="its obs column")
    parser.add_argument("--origin", required=True, help="whose data it is, stored in the profile")
    parser.add_argument("--output", type=Path, default=PROFILE)
    arguments = parser.parse_args()
    reference = sample(anndata.read_h5ad(arguments.data), arguments.pseudotime).fit()
    write_profile(reference, arguments.origin, arguments.output)


if __name__ == "__main__":
    main()
