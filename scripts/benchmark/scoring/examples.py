"""The table behind panel a: genes for the paper's t*, as ptde computes it."""

from pathlib import Path

import numpy as np
import pandas as pd

import ptde
from benchmark.runner import method_input
from benchmark.storage import read_table, write_table

_STRONGEST = 200


def write(case: Path, genes: Path, cells: Path) -> None:
    """Three genes that change, in different shapes if possible, and one that does not."""
    data, _ = method_input.read(case)
    result = pd.DataFrame(
        ptde.association_test(data, "pseudotime", depth=None, samples=None, n_jobs=1)
    )
    is_de = read_table(case / "truth.tsv")["is_de"].to_numpy(float)
    result = result.assign(is_de=is_de).dropna(subset="pvalue").sort_values("log10_pvalue")
    changing = result[result["is_de"] != 0].head(_STRONGEST)
    changing = changing.iloc[np.argsort(changing["shape"].duplicated().to_numpy(), kind="stable")]
    flat = result[(result["is_de"] != 1) & (result["pvalue"] > 0.1)].nlargest(1, "n_detected")
    chosen = pd.concat([changing[:3], flat.drop(changing.index[:3], errors="ignore")])

    depth = np.asarray(data.X.sum(axis=1)).ravel()
    table = pd.DataFrame({"pseudotime": data.obs["pseudotime"].to_numpy(), "depth": depth})
    table[[f"counts_{i}" for i in range(len(chosen))]] = data[:, chosen.index].X.toarray()
    write_table(chosen.rename_axis("gene").reset_index(), genes)
    write_table(table, cells)
