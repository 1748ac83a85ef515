import shutil
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from support import ROOMY, SIMULATOR_OF, TINY, make_case, need_r, run_adapter, task_for

import ptde
from benchmark.data import cases, inference, scenarios, simulation, slingshot
from benchmark.data.reference import sample
from benchmark.plan import adapters, plugins
from benchmark.plan.plugins import SCRIPTS
from benchmark.plan.tasks import Inference
from benchmark.runner import method_input
from benchmark.runner.shard import execute
from benchmark.runner.size_factors import size_factors
from benchmark.scoring import merging
from benchmark.storage import read_table

R_METHODS = sorted(path.stem for path in (SCRIPTS / "methods").glob("*.R"))
RSCRIPT = shutil.which("Rscript", path=Path(sys.executable).parent) or "Rscript"


@pytest.mark.parametrize("method", R_METHODS)
def test_an_adapter_equals_a_direct_call_of_its_package(method, case, tmp_path):
    adapter = adapters.find(method)
    need_r(*adapter.requires)
    settings = {"gene_sample": 4, "subsamples": 20} if adapter.subsamples else {"gene_sample": 20}
    if adapter.task != "association":
        case = make_case(tmp_path / "case", SIMULATOR_OF[adapter.task], 400, 100)
    task = task_for(case, method, **({} if adapter.subset == "never" else settings))
    if task.subsamples:
        inference.subsample(case, task.subsamples, Inference("principal-curve"))
    record = execute(task, ROOMY)
    assert (record["status"], record["message"]) == ("ok", "")

    data, subsamples = method_input.read(case, task.subsamples)
    data.to_df().astype(int).to_csv(tmp_path / "counts.csv")
    depths = size_factors(data.X, data.obs["pseudotime"].to_numpy())
    data.obs.assign(size=depths).to_csv(tmp_path / "obs.csv")
    pd.DataFrame(subsamples).to_csv(tmp_path / "subsamples.csv", index=False, na_rep="NA")
    (tmp_path / "genes.txt").write_text("\n".join(record["genes"]) + "\n")
    script = Path(__file__).with_name("direct_calls.R")
    subprocess.run([RSCRIPT, script, method, tmp_path, str(task.seed)], check=True)
    direct = pd.read_csv(tmp_path / "pvalues.txt", header=None)[0]

    assert direct.notna().mean() > 0.9
    ours = merging.pvalues([record]).loc[record["genes"], "pvalue"]
    np.testing.assert_allclose(ours, direct, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("method", ["tradeseq", "pseudotimede-fix", "tdeseq", "edger"])
def test_five_time_points_and_a_covariate_are_tested(method, tmp_path):
    need_r(*adapters.find(method).requires)
    case = make_case(tmp_path, "fitted", 300, 100, time_points=5, batches=2)
    record = run_adapter(case, method, gene_sample=10)
    assert (record["status"], record["message"]) == ("ok", "")
    assert not np.isnan(record["answer"]["pvalue"]).any()


def test_shards_use_the_offset_of_all_genes(case):
    need_r("mgcv")
    task = task_for(case, "nbgam", gene_sample=8)
    whole = merging.pvalues([execute(task, ROOMY)])
    shards = merging.pvalues([execute(task, ROOMY, i, 2) for i in (1, 2)])
    pd.testing.assert_frame_equal(shards.loc[whole.index], whole, check_exact=True)


def test_the_template_runs(case):
    need_r()
    record = run_adapter(case, str(SCRIPTS / "templates" / "method.R"), gene_sample=8)
    assert (record["status"], len(record["answer"]["pvalue"])) == ("ok", 8)


def test_an_r_error_comes_with_its_message(case, tmp_path):
    need_r()
    (tmp_path / "bad.R").write_text('run <- function(counts, cells, job) stop("no luck")')
    record = run_adapter(case, str(tmp_path / "bad.R"))
    assert record["status"] == "error"
    assert "no luck" in record["message"]


def test_names_values_and_parameters_reach_r_unchanged(tmp_path):
    need_r()
    genes = ["NA", "1e5", '"); quit()', "β-globin", "=A1", "a\tb"]
    values = np.arange(1, 25, dtype=np.float32).reshape(4, 6) / 4
    obs = pd.DataFrame({"pseudotime": [0.1, 0.2, 0.3, 0.4], "my batch": list("aabb")}, list("1234"))
    data = anndata.AnnData(sparse.csr_matrix(values), obs, pd.DataFrame(index=genes))
    cases.write(tmp_path, data, None, ["my batch"], 0)
    inference.assign(tmp_path)
    (tmp_path / "echo.R").write_text("""
        prepare <- function(counts, cells, job) counts[, "3"]
        run <- function(counts, cells, job) {
          stopifnot(identical(job$params$text, "it's `q()`"), identical(job$params$both, c(1, 2.5)))
          stopifnot(is.factor(cells[[job$covariates]]), all(job$shared == counts[, "3"]))
          data.frame(gene = rownames(counts), pvalue = counts[, "3"] / 10)
        }
    """)
    params = {"text": "it's `q()`", "both": [1, 2.5]}
    record = run_adapter(tmp_path, str(tmp_path / "echo.R"), params=params)
    assert (record["status"], record["message"]) == ("ok", "")
    assert record["answer"]["gene"] == genes
    np.testing.assert_allclose(record["answer"]["pvalue"], values[2] / 10)


def test_without_r_a_method_is_not_installed(case, monkeypatch):
    monkeypatch.setenv("PTDE_R_PYTHON", str(case / "absent"))
    record = run_adapter(case, "nbgam")
    assert (record["status"], record["message"]) == ("not_installed", "needs R, mgcv")


def test_slingshot_recovers_a_trajectory():
    need_r("slingshot")
    data, _ = scenarios.simulate(n_cells=300, n_genes=2000, seed=0)
    with slingshot.session() as infer:
        time = infer(data.X, seed=0)
    assert abs(stats.spearmanr(time, data.obs["pseudotime"]).statistic) > 0.9


def test_scdesign3_draws_the_references_genes_with_and_without_their_trends(tmp_path):
    need_r("scDesign3")
    reference = make_case(tmp_path / "reference", "fitted", 400, 12, de_fraction=1)
    simulator, model = plugins.locate("simulator", "scdesign3"), tmp_path / "model"
    settings = {"de_fraction": 0.3}
    simulation.fit(model, simulator, settings, 10, 1, reference)
    simulation.simulate(tmp_path, simulator, settings, 4000, 10, 2, reference, model)
    inference.assign(tmp_path)
    data, real = cases.read(tmp_path), sample(cases.read(reference), n_genes=10, seed=1)
    np.testing.assert_allclose(data.X.mean(axis=0), real.counts.mean(axis=0), rtol=0.2)
    pvalues = ptde.association_test(data, "pseudotime", depth=None)["pvalue"].to_numpy()
    is_de = read_table(tmp_path / "truth.tsv")["is_de"].to_numpy()
    assert is_de.sum() == 3
    assert pvalues[is_de].max() < 1e-6 < 1e-3 < pvalues[~is_de].min()


def test_a_missing_simulator_stops_the_workflow_before_any_work(project, monkeypatch):
    monkeypatch.setenv("PTDE_R_PYTHON", str(project.folder / "absent"))
    project.configure(scenarios=[TINY | {"simulator": "scdesign3"}], methods=["ptde"])
    assert "needs R with scDesign3" in project.snakemake(ok=False)
    assert not project.stamps()


def test_each_r_warning_is_shown_once(case, tmp_path, capfd):
    need_r()
    body = 'apply(counts, 1, function(y) { warning("shaky fit"); 0.5 })'
    (tmp_path / "warns.R").write_text(f"run <- function(counts, cells, job) {body}")
    assert run_adapter(case, str(tmp_path / "warns.R"))["status"] == "ok"
    log = capfd.readouterr().err
    assert log.count("Warning: shaky fit") == 1
    assert "There were" not in log
