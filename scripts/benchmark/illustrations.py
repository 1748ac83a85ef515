"""Tables for the figures that show data rather than scores, so that figures read tables only."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import ptde
from benchmark import fidelity, method_input, pseudotime, reference
from benchmark.storage import read_table, write_table

_MOST_EMBEDDED_CELLS = 20_000


def examples(folder: str, tables: str) -> None:
    """Panel a: three genes that change, in different shapes if possible, and one that does not."""
    data, _ = method_input.read(Path(folder))
    # A panel of few genes cannot give a depth, and these four are only to be looked at.
    depth = np.asarray(data.X.sum(axis=1)).ravel()
    result = ptde.association_test(data, "pseudotime", depth=depth, n_jobs=1)
    is_de = read_table(Path(folder, "truth.tsv"))["is_de"].to_numpy(float)
    result = result.assign(is_de=is_de).dropna(subset="pvalue").sort_values("log10_pvalue")
    changing = result[result["is_de"] != 0].head(200)
    changing = changing.iloc[np.argsort(changing["shape"].duplicated().to_numpy(), kind="stable")][
        :3
    ]
    flat = result[(result["is_de"] != 1) & (result["pvalue"] > 0.05)].nlargest(1, "n_detected")
    chosen = pd.concat([changing, flat.drop(changing.index, errors="ignore")])

    cells = pd.DataFrame({"pseudotime": data.obs["pseudotime"].to_numpy(), "depth": depth})
    cells[[f"counts_{i}" for i in range(len(chosen))]] = data[:, chosen.index].X.toarray()
    write_table(chosen.reset_index(), Path(tables, "examples.tsv"))
    write_table(cells, Path(tables, "example_cells.tsv.gz"))


def embedding(folder: str, tables: str, seed: int) -> None:
    """Panel e: the data set's own embedding, or else its first two principal components."""
    data = anndata.read_h5ad(Path(folder, "counts.h5ad"))
    own = "embedding" in data.obsm
    points = data.obsm["embedding"] if own else pseudotime.embed(data.X, seed=seed)
    table = read_table(Path(folder, "pseudotime.tsv"))[["pseudotime"]].assign(
        x=points[:, 0], y=points[:, 1], space="Embedding" if own else "PC"
    )
    if "cell_type" in data.obs:
        table["cell_type"] = data.obs["cell_type"].to_numpy()
    table = table.sample(min(len(table), _MOST_EMBEDDED_CELLS), random_state=seed)
    write_table(table, Path(tables, "embedding.tsv.gz"))


def simulator_fidelity(folder: str, output: str, seed: int) -> None:
    data, _ = method_input.read(Path(folder))
    write_table(fidelity.compare(reference.sample(data), seed=seed), Path(output))
