"""Run the tutorial and the recipes as they are printed, and check what they say."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from truth import trajectory

import ptde
from ptde.cli import main

DOCS = Path(__file__).parents[2] / "docs"
PAUL_TYPES = 6 * ["Ery"] + [
    "MEP",
    "Mk",
    "GMP",
    "GMP",
    "DC",
    "Baso",
    "Baso",
    "Mo",
    "Mo",
    "Neu",
    "Neu",
]
GENE_SETS = {
    "haem": ["Alad", "Hmbs", "Urod", "Cpox", "Fech", "Alas2", "Uros", "Ppox", "Hba-a2", "Hbb-b1"],
    "absent": [f"not in the data {i}" for i in range(10)],
}


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run_commands(block):
    for line in block.replace("\\\n", "").splitlines():
        assert main(shlex.split(line)[1:]) == 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_tutorial(real_data, tmp_path, monkeypatch):
    """Tests download nothing: tradeSeq's copy of Paul's cells and two gene sets stand in."""
    scanpy, decoupler = pytest.importorskip("scanpy"), pytest.importorskip("decoupler")
    paul = anndata.read_h5ad(real_data / "paul15_3004genes.h5ad")
    clusters = [f"{number}{PAUL_TYPES[int(number) - 1]}" for number in paul.obs["cluster"]]
    obs = pd.DataFrame({"paul15_clusters": pd.Categorical(clusters)}, paul.obs_names)
    cells = anndata.AnnData(paul.X.toarray().astype(np.float32), obs, paul.var[[]])
    sets = pd.DataFrame(GENE_SETS).melt(var_name="source", value_name="target")
    monkeypatch.setattr(scanpy.datasets, "paul15", lambda: cells)
    monkeypatch.setattr(decoupler.op, "hallmark", lambda organism: sets)
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {}
    for block in blocks("tutorial.md", "python"):
        exec(block, names)
    plt.close("all")

    top = names["found"].head(30)
    assert dict(top["shape"][["Hba-a2", "Gata2"]]) == {"Hba-a2": "up", "Gata2": "down"}
    assert (names["unadjusted"]["shape"] == "up").mean() > 0.5
    assert (names["result"]["shape"] == "up").mean() < 0.25
    modules = names["modules"]["module"]
    assert (modules["Gata2"], modules["Hba-a2"]) == (1, modules.max())
    assert set(names["enriched"]["source"]) == {"haem"}
    assert list(names["enriched"].query("padj < 0.05")["module"]) == [modules.max()]
    higher = names["between"]["higher"][["Klf1", "Car1", "Mpo", "Elane"]]
    assert list(higher) == ["erythroid", "erythroid", "myeloid", "myeloid"]

    run_commands(*blocks("tutorial.md", "sh"))
    tables = [pd.read_csv(name, sep="\t") for name in ("genes.tsv", "again.tsv")]
    pd.testing.assert_frame_equal(*tables)


SEURAT = "seurat <- SeuratObject::CreateSeuratObject(counts, meta.data = cells)"
SCE = """sce <- SingleCellExperiment::SingleCellExperiment(list(counts = counts), colData = cells)
sce$model <- S4Vectors::DataFrame(x = cells$pseudotime)"""
UNNAMED = "dimnames(counts) <- list(NULL, NULL); rownames(cells) <- NULL\n"
TRADESEQ = """pseudotime <- cbind(cells$pseudotime, cells$pseudotime)
cellWeights <- cbind(cells$weight, 1 - cells$weight)"""


def run_r(*parts):
    Path("script.R").write_text("\n".join(parts))
    done = subprocess.run(["Rscript", "script.R"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Builds an object in R from simulated cells, runs a recipe on it, and returns the cells."""

    def run(package, build, recipe):
        if not shutil.which("Rscript"):
            pytest.skip("R is not installed")
        if run_r(f"cat(system.file(package = '{package}'))") == "":
            pytest.skip(f"R lacks {package}")
        adata = trajectory(200, 220, n_changing=20)
        adata.var_names = [f"gene{i + 1}" for i in range(220)]
        adata.obs_names = [f"cell{i + 1}" for i in range(200)]
        adata.obs = pd.DataFrame({"pseudotime": adata.obs["time"], "weight": np.arange(200) % 2})
        adata.to_df().T.to_csv("counts.csv")
        adata.obs.to_csv("cells.csv")
        load = "counts <- as.matrix(read.csv('counts.csv', row.names = 1))\n"
        load += "cells <- read.csv('cells.csv', row.names = 1)"
        steps = blocks("recipes.md", "r")
        run_r(load, build, steps[0], steps[recipe])
        return adata

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize(
    "recipe",
    [
        ("SeuratObject", SEURAT, 1),
        ("SingleCellExperiment", SCE, 2),
        ("SingleCellExperiment", UNNAMED + SCE, 2),
    ],
    ids=["Seurat", "SingleCellExperiment", "without names"],
)
def test_an_exported_object_gives_the_result_of_its_cells(export, recipe):
    expected = ptde.association_test(export(*recipe), "pseudotime")
    run_commands(blocks("recipes.md", "sh")[0])
    table = pd.read_csv("genes.tsv", sep="\t", index_col="gene")
    pd.testing.assert_series_equal(table["log10_pvalue"], expected["log10_pvalue"], rtol=1e-6)
    best = expected.query("qvalue < 0.05")["score"].idxmax()
    assert run_r(blocks("recipes.md", "r")[3]).splitlines()[1].split()[1] == best


@pytest.mark.parametrize("before", ["", UNNAMED], ids=["with names", "without names"])
def test_the_inputs_of_tradeseq_give_both_tests(export, before):
    adata = export("Matrix", before + TRADESEQ, 4)
    run_commands(blocks("recipes.md", "sh")[1])
    along = pd.read_csv("along.tsv", sep="\t").query("lineage == 'lineage1'")
    expected = ptde.association_test(adata, "pseudotime", weights="weight")
    np.testing.assert_allclose(along["log10_pvalue"], expected["log10_pvalue"], rtol=1e-6)
    between = pd.read_csv("between.tsv", sep="\t")
    assert 0.35 < between["pvalue"].median() < 0.65  # the lineages are halves of one
