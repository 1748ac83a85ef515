"""FDR and power of the default test on each kind of values, for docs/values.md.

    python package/benchmarks/values.py CELLS FIRST_SEED N_SEEDS [KIND ...]
    python package/benchmarks/values.py plates FIRST_SEED N_SEEDS DATA [R_METHOD ...]

Depth doubles along pseudotime, a fifth of 1,000 genes change, and 70% of those rise. It needs
scanpy, and for the kinds that begin with "sctransform" an Rscript that has that package.
The second form is that of plates.py: read counts and TPM with outliers, against other methods.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import plates
import scanpy as sc
from anndata import AnnData
from scipy import sparse

import ptde

GENES = 1000
SCTRANSFORM = """
files <- commandArgs(TRUE); genes <- as.integer(files[3])
x <- matrix(as.numeric(readBin(files[1], "integer", file.size(files[1]) / 4)), genes)
dimnames(x) <- list(paste0("g", seq_len(genes)), paste0("c", seq_len(ncol(x))))
set.seed(1)
fit <- suppressWarnings(sctransform::vst(Matrix::Matrix(x, sparse = TRUE), n_genes = 300,
  n_cells = 2000, min_cells = 1, return_corrected_umi = TRUE, verbosity = 0))
writeBin(as.integer(as.matrix(fit$umi_corrected)), files[2])
"""


def simulate(n_cells: int, rng: np.random.Generator) -> AnnData:
    time, changes = rng.random(n_cells), np.arange(GENES) % 5 == 0
    slopes = changes * rng.uniform(0.3, 1.5, GENES) * rng.choice([1, -1], GENES, p=[0.7, 0.3])
    depth = rng.lognormal(0, 0.35, n_cells) * 2 ** (time - 0.5)
    means = depth[:, None] * rng.lognormal(-0.7, 1.3, GENES) * np.exp(np.outer(time - 0.5, slopes))
    counts = rng.negative_binomial(4, 4 / (4 + means)).astype(np.float32)
    obs = pd.DataFrame({"time": time, "total_counts": counts.sum(axis=1)}).rename(index=str)
    return AnnData(counts, obs=obs, var=pd.DataFrame({"changes": changes}).rename(index=str))


def kinds(raw: AnnData, rng: np.random.Generator) -> dict[str, Callable[[], AnnData]]:
    x = raw.X

    def holding(values: np.ndarray) -> AnnData:
        return AnnData(values.astype(np.float32), obs=raw.obs, var=raw.var)

    def after(values: np.ndarray, *steps: Callable[[AnnData], object]) -> AnnData:
        adata = holding(values)
        for step in steps:
            step(adata)
        return adata

    def per(total: float, values: np.ndarray) -> np.ndarray:
        return total * values / values.sum(axis=1, keepdims=True)

    @cache
    def reads() -> np.ndarray:
        return np.rint(rng.gamma(1.5 * x, 25)).astype(np.float32)

    @cache
    def corrected() -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "counts"), Path(folder, "corrected")
            x.astype(np.int32).tofile(source)
            subprocess.run(["Rscript", "-e", SCTRANSFORM, source, target, str(GENES)], check=True)
            return np.fromfile(target, np.int32).reshape(x.shape)

    def ambient() -> np.ndarray:
        return np.maximum(x - 0.05 * np.outer(x.sum(axis=1), x.sum(axis=0) / x.sum()), 0)

    def tpm() -> np.ndarray:
        return per(1e6, reads() / rng.lognormal(0, 0.6, GENES))

    def with_odd_entries() -> np.ndarray:
        values = x - 0.5 * ((x > 0) & (rng.random(x.shape) < 5e-4))
        values[0, :2] = 1e-8, -1e-8
        return values

    normalise, logs = sc.pp.normalize_total, (sc.pp.normalize_total, sc.pp.log1p)
    return {
        "counts": lambda: holding(x),
        "counts, 100 genes": lambda: holding(x)[:, :100].copy(),
        "odd entries": lambda: holding(with_odd_entries()),
        "downsampled": lambda: after(
            x, lambda a: sc.pp.downsample_counts(a, int(np.quantile(x.sum(axis=1), 0.1)))
        ),
        "normalize_total": lambda: after(x, normalise),
        "log1p": lambda: after(x, sc.pp.log1p),
        "normalize_total, log1p": lambda: after(x, *logs),
        "log2": lambda: holding(np.log2(1 + per(1e4, x))),
        "logs, 2 decimals": lambda: holding(np.log1p(per(1e4, x)).round(2)),
        "logs, 1 decimal": lambda: holding(np.log1p(per(1e4, x)).round(1)),
        "logs, 100 genes": lambda: after(x, *logs)[:, :100].copy(),
        "ambient subtracted": lambda: holding(ambient()),
        "ambient subtracted, logs": lambda: after(ambient(), *logs),
        "shared between genes": lambda: holding(x * rng.beta(8, 2, x.shape)),
        "reads": lambda: holding(reads()),
        "reads, logs": lambda: after(reads(), *logs),
        "TPM": lambda: holding(tpm()),
        "log2 TPM": lambda: holding(np.log2(1 + tpm())),
        "rounded CPM": lambda: holding(np.rint(per(1e6, x))),
        "rounded, per 10,000": lambda: holding(np.rint(per(1e4, x))),
        "rounded, per 3,000": lambda: holding(np.rint(per(3e3, x))),
        "rounded, per 1,000": lambda: holding(np.rint(per(1e3, x))),
        "scale": lambda: after(x, *logs, sc.pp.scale),
        "scale, not centred": lambda: after(x, *logs, lambda a: sc.pp.scale(a, zero_center=False)),
        "regress_out": lambda: after(x, *logs, lambda a: sc.pp.regress_out(a, "total_counts")),
        "Pearson residuals": lambda: after(x, sc.experimental.pp.normalize_pearson_residuals),
        "knn_smooth, k = 16": lambda: holding(ptde.knn_smooth(x, 16)),
        "sctransform": lambda: holding(corrected()),
        "sctransform, log1p": lambda: holding(np.log1p(corrected())),
    }


def main(n_cells: int, first_seed: int, n_seeds: int, wanted: list[str]) -> None:
    rows = []
    for seed in range(first_seed, first_seed + n_seeds):
        rng = np.random.default_rng(seed)
        for kind, make in kinds(simulate(n_cells, rng), rng).items():
            if wanted and kind not in wanted:
                continue
            adata = make()
            adata.X = sparse.csr_matrix(adata.X)
            try:
                result = ptde.association_test(adata, "time", n_jobs=1)
            except ptde.InputError:
                rows.append((kind, "refused", np.nan, np.nan))
                continue
            found, changes = result["qvalue"].to_numpy() < 0.05, adata.var["changes"].to_numpy()
            fdr = (found & ~changes).sum() / max(found.sum(), 1)
            rows.append((kind, result.attrs["ptde"]["scale"], fdr, found[changes].mean()))
    table = pd.DataFrame(rows, columns=["kind", "read as", "FDR", "power"])
    print(table.groupby(["kind", "read as"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    seeds = int(sys.argv[2]), int(sys.argv[3])
    if sys.argv[1] == "plates":
        plates.main(*seeds, Path(sys.argv[4]), sys.argv[5:])
    else:
        main(int(sys.argv[1]), *seeds, sys.argv[4:])
