import hashlib
import os
import shutil
import subprocess
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import anndata
import numpy as np
import pandas as pd
import pytest
from support import need_r

import ptde
from benchmark.data import datasets, inference, r_call, scenarios
from benchmark.errors import BenchmarkError
from benchmark.plan import config, plugins
from benchmark.plan.downloads import Download
from benchmark.runner import method_input
from benchmark.storage import read_table


@pytest.fixture
def server(tmp_path):
    """The address at which tmp_path is served, on loopback."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as http:
        Thread(target=http.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def test_a_download_is_kept_only_with_the_right_checksum(server, tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    source.write_bytes(b"counts")
    with pytest.raises(BenchmarkError, match=hashlib.sha256(b"counts").hexdigest()):
        datasets.download(f"{server}/source", "sha256:" + "0" * 64, target)
    with pytest.raises(BenchmarkError, match="404"):
        datasets.download(f"{server}/absent", "sha256:" + "0" * 64, target)
    assert not target.exists()
    blob = subprocess.check_output(["git", "hash-object", source], text=True).strip()
    datasets.download(f"{server}/source", f"git-blob:{blob}", target)
    assert target.read_bytes() == b"counts"
    with pytest.raises(BenchmarkError, match="6, not 7"):
        datasets.download(f"{server}/source", "bytes:7", target)


@pytest.mark.parametrize(
    ("loader", "prepared"),
    [
        ("pancreas", "pancreas_15958genes"),
        ("paul", "paul15_3004genes"),
        ("bone-marrow", "bonemarrow_8donors"),
        ("mixtures", "cell_mixtures_4plates"),
    ],
)
def test_a_loader_gives_the_published_cells(loader, prepared, real_data, server, tmp_path, project):
    if not (sources := os.environ.get("PTDE_TEST_SOURCES")):
        pytest.skip("PTDE_TEST_SOURCES does not name a folder with the loaders' source files")
    for url, checksum in plugins.load(plugins.locate("loader", loader), "load").DOWNLOADS.items():
        shutil.copy(Download(url, checksum).address(sources), tmp_path)
    project.configure(datasets=[{"name": "d", "loader": loader}], methods=["ptde"], mirror=server)
    project.snakemake("results/test/loaded/d.h5ad")
    ours = anndata.read_h5ad(project.results / "loaded" / "d.h5ad")
    theirs = anndata.read_h5ad(real_data / f"{prepared}.h5ad")
    assert (ours.X != theirs.X).nnz == 0
    assert ours.var_names.equals(theirs.var_names)
    theirs.obs["pseudotime"] = theirs.obs.filter(like="to_H").max(axis=1).astype("Int64")
    pd.testing.assert_frame_equal(ours.obs.astype(str), theirs.obs[ours.obs.columns].astype(str))
    for name, points in ours.obsm.items():
        np.testing.assert_array_equal(points, theirs.obsm[name])


def test_a_loaders_files_come_from_the_mirror(server, tmp_path, project):
    (tmp_path / "counts.txt").write_text("1 2\n3 4\n")
    (project.folder / "own.py").write_text(
        "import anndata, numpy\n"
        f"DOWNLOADS = {{'{server}/gone/counts.txt': 'bytes:8'}}\n"
        "def load(file): return anndata.AnnData(numpy.loadtxt(file))\n"
    )
    project.configure(datasets=[{"name": "d", "loader": "own.py"}], methods=["ptde"], mirror=server)
    project.snakemake("results/test/loaded/d.h5ad")
    assert anndata.read_h5ad(project.results / "loaded" / "d.h5ad").X.tolist() == [[1, 2], [3, 4]]


def test_the_fibroblasts_lineage_is_read_from_a_seurat_object(tmp_path):
    """The real file is too large for a test, so Seurat itself saves a small one of its kind."""
    need_r("SeuratObject")
    r_call.call(Path(__file__).with_name("small_seurat.R"), "write", path=tmp_path / "o.rds")
    subprocess.run(["gzip", tmp_path / "o.rds"], check=True)  # a second time, as GEO does
    data = plugins.load(plugins.locate("loader", "fibroblasts"), "load").load(tmp_path / "o.rds.gz")
    assert data.to_df().T.to_dict("list") == {"a": [1, 2], "b": [3, 4], "d": [7, 8]}
    assert data.obs["cell_type"].tolist() == ["Alveolar", "Alveolar", "Fibrotic"]
    assert data.obsm["X_umap"].tolist() == [[1, 5], [2, 6], [4, 8]]
    data.write_h5ad(tmp_path / "saved.h5ad")


def prepare(folder, **entry):
    obs = pd.DataFrame({"t": [3, np.nan, 1, 2, np.inf], "kind": list("aaaba")}, list("vwxyz"))
    var = pd.DataFrame({"de": [1, 0, 0], "word": list("abc")}, ["NA", "rare", "NA"])
    counts = np.array([[1, 0, 2], [3, 4, 5], [6, 7, 8], [9, 9, 9], [9, 9, 9]])
    with pytest.warns(UserWarning, match="not unique"):
        anndata.AnnData(None, obs, var, layers={"raw": counts}).write_h5ad(folder / "in.h5ad")
        entry = {"name": "d", "pseudotime": "t", "layer": "raw"} | entry
        (entry,) = config.validated(
            {"name": "x", "methods": ["ptde"], "datasets": [entry]}
        ).datasets
        datasets.prepare(folder / "in.h5ad", folder, entry, 0)


def test_preparation_keeps_the_lineage_and_its_genes(tmp_path):
    prepare(tmp_path, keep={"kind": ["a"]}, min_cells=2, truth="de")
    inference.assign(tmp_path)
    data, _ = method_input.read(tmp_path)
    assert data.to_df().to_dict("index") == {"v": {"NA": 1, "NA-1": 2}, "x": {"NA": 6, "NA-1": 8}}
    assert data.obs.to_dict("list") == {"pseudotime": [3, 1]}
    assert read_table(tmp_path / "truth.tsv")["is_de"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"pseudotime": "tt"}, "'tt'"),
        ({"keep": {"kind": ["c"]}}, "kind value 'c'"),
        ({"truth": "word"}, "true or false"),
        ({"embedding": "X_umap"}, "X_umap"),
        ({"min_cells": 9}, "Nothing is left"),
    ],
)
def test_a_mistake_in_an_entry_is_named(tmp_path, entry, words):
    with pytest.raises(BenchmarkError, match=words):
        prepare(tmp_path, **entry)


def test_a_users_own_simulation_is_fetched_scored_and_used_as_a_reference(
    server, tmp_path, project
):
    data, truth = scenarios.simulate(n_cells=200, n_genes=60, seed=0)
    data.var["planted"] = truth["is_de"]
    data.write_h5ad(tmp_path / "own.h5ad")
    checksum = "sha256:" + hashlib.sha256((tmp_path / "own.h5ad").read_bytes()).hexdigest()
    own = {"url": f"{server}/own.h5ad", "checksum": checksum, "pseudotime": "pseudotime"}
    project.configure(
        datasets=[{"name": "own", "truth": "planted", **own}],
        scenarios=[{"name": "refit", "reference": "own", "n_cells": [300], "n_genes": 60}],
        methods=["ptde-unadjusted"],
    )
    project.score()
    summary = project.table("summary.tsv").set_index("scenario")
    assert summary["n_cells"].to_dict() == {"refit": 300, "own": 200}
    assert (summary["power"] > 0.3).all()


def test_the_workflow_runs_the_compiled_test_on_real_data(real_data, project):
    path = real_data / "paul15_3004genes.h5ad"
    paul = {"name": "paul", "path": str(path), "pseudotime": "pseudotime_lineage1"}
    project.configure(datasets=[paul | {"covariates": ["batch"]}], methods=["ptde"])
    project.snakemake()
    adata = anndata.read_h5ad(path)
    direct = ptde.association_test(adata, "pseudotime_lineage1", covariates="batch")
    ours = project.table("pvalues.tsv.gz").set_index("gene")
    np.testing.assert_allclose(ours.loc[direct.index, "pvalue"], direct["pvalue"], rtol=1e-9)
    assert "paul" in (project.results / "report.html").read_text()
