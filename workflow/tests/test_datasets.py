import hashlib
import subprocess
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import anndata
import numpy as np
import pandas as pd
import pytest

import ptde
from benchmark.data import datasets, inference, scenarios
from benchmark.errors import BenchmarkError
from benchmark.plan import config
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
