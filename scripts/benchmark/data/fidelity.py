"""How closely the simulator reproduces a reference: a table and a figure.

Run as a module on any .h5ad of counts: see docs/simulation.md.
"""

import argparse
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse, stats

from benchmark.data import cases
from benchmark.data.reference import Sample, sample
from benchmark.storage import read_table, replacing, write_table
from ptde.simulation import draw, spline_basis

N_CORRELATED_GENES = 100
TITLES = {
    "mean": "Gene mean",
    "variance": "Gene variance",
    "zero_share": "Share of zeros",
    "depth": "Counts per cell, sorted",
    "correlation": "Gene correlation",
    "residual_correlation": "Correlation given time, depth",
}
_ON_LOG_SCALE = ("mean", "variance", "depth")


def compare(real: Sample, *, seed: int = 0, correlated: bool = True) -> pd.DataFrame:
    """Fit the model, draw cells at the real times and depths, and pair each measure.

    Columns: measure, reference, simulated.
    """
    model = real.fit().model
    if not correlated:
        model = model.without_correlation()
    simulated = draw(model, spline_basis(real.time), real.depth, seed=seed)
    top = np.argsort(-np.asarray(real.counts.sum(axis=0)).ravel())[:N_CORRELATED_GENES]
    seen, drawn = (_measures(counts, real, top) for counts in (real.counts, simulated))
    return pd.concat(
        pd.DataFrame({"measure": name, "reference": seen[name], "simulated": drawn[name]})
        for name in TITLES
    )


def _measures(counts: sparse.csr_matrix, cells: Sample, top: np.ndarray) -> dict[str, np.ndarray]:
    values = counts.toarray().astype(float)
    logged = np.log1p(values[:, top])
    known = np.column_stack([spline_basis(cells.time), np.log(cells.depth)])
    residuals = logged - known @ np.linalg.lstsq(known, logged, rcond=None)[0]
    pairs = np.triu_indices(len(top), 1)
    return {
        "mean": values.mean(axis=0),
        "variance": values.var(axis=0),
        "zero_share": (values == 0).mean(axis=0),
        "depth": np.sort(values.sum(axis=1)),
        "correlation": np.corrcoef(logged.T)[pairs],
        "residual_correlation": np.corrcoef(residuals.T)[pairs],
    }


def agreement(pairs: pd.DataFrame) -> pd.DataFrame:
    """For each measure, the line of simulated on reference and their mean difference.

    Means, variances and depths are compared as log2 values.
    """
    rows = {}
    for name in TITLES:
        values = pairs.loc[pairs["measure"] == name, ["reference", "simulated"]].to_numpy()
        seen, drawn = (np.log2(values + 1e-3) if name in _ON_LOG_SCALE else values).T
        line = stats.linregress(seen, drawn)
        rows[name] = {"pearson": line.rvalue, "slope": line.slope, "bias": (drawn - seen).mean()}
    return pd.DataFrame(rows).T.rename_axis("measure")


def figure(pairs: pd.DataFrame) -> Figure:
    """One panel a measure, simulated against reference, with the line of equality."""
    result = Figure(figsize=(10, 6.6), layout="constrained")
    scores = agreement(pairs)
    for ax, (name, title) in zip(result.subplots(2, 3).flat, TITLES.items(), strict=True):
        values = pairs[pairs["measure"] == name]
        ax.scatter(values["reference"], values["simulated"], s=5, alpha=0.4, lw=0, rasterized=True)
        ends = [values["reference"].min(), values["reference"].max()]
        ax.plot(ends, ends, color="black", lw=0.8)
        scale = "log" if name in _ON_LOG_SCALE and ends[1] > 30 * ends[0] else "linear"
        ax.set(title=title, xlabel="reference", ylabel="simulated", xscale=scale, yscale=scale)
        note = "r = {pearson:.3f}\nslope {slope:.2f}".format(**scores.loc[name])
        ax.text(0.04, 0.96, note, transform=ax.transAxes, va="top")
        ax.spines[["top", "right"]].set_visible(False)
    return result


def write(case: Path, seed: int, table: Path) -> None:
    write_table(compare(sample(cases.read(case)), seed=seed), table)


def plot(table: Path, png: Path, pdf: Path) -> None:
    drawn = figure(read_table(table))
    for path, metadata in ((png, {}), (pdf, {"CreationDate": None})):
        with replacing(path) as draft:
            drawn.savefig(draft, dpi=110, metadata=metadata)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the simulator with a reference.")
    parser.add_argument("data", type=Path, help="an .h5ad file with raw counts in X")
    parser.add_argument("--pseudotime", required=True, help="its obs column")
    parser.add_argument("--figure", type=Path, required=True, help="a .png or .pdf to write")
    arguments = parser.parse_args()
    pairs = compare(sample(anndata.read_h5ad(arguments.data), arguments.pseudotime))
    figure(pairs).savefig(arguments.figure, dpi=110)
    print(agreement(pairs).round(3).to_string())


if __name__ == "__main__":
    main()
