import shutil
import subprocess
import sys
from dataclasses import replace

import anndata
import numpy as np
import pytest
from pydantic_core import to_json
from scipy import sparse, stats
from support import (
    ROOMY,
    is_gone,
    need_r,
    run_adapter,
    task_for,
    wait_until,
    write_adapter,
)

from benchmark.plan.plugins import SCRIPTS
from benchmark.runner.answers import judge, without_rounding
from benchmark.runner.shard import execute
from benchmark.runner.size_factors import size_factors
from benchmark.scoring import merging

HALF = "return pd.Series(0.5, data.var_names)"
HANG_WITH_CHILDREN = """
    detach = job.params["detach"]
    child = subprocess.Popen(["sleep", "600"], start_new_session=detach)
    with open(job.params["pids"], "w") as file:
        print(os.getpid(), child.pid, file=file)
    time.sleep(600)
"""


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("raise ValueError('no luck')", "error", "ValueError: no luck"),
        ("import ctypes; ctypes.string_at(0)", "crashed", "SIGSEGV"),
        ("sys.exit(0)", "crashed", "without an answer"),
        ("x = np.ones(10**8); time.sleep(600)", "out_of_memory", "600 MB"),
        ("return pd.Series(np.nan, data.var_names)", "all_na", "missing"),
        ("return np.zeros(data.n_vars)", "error", "not a Series"),
    ],
)
def test_a_failure_is_a_result(case, tmp_path, body, status, words):
    record = run_adapter(case, write_adapter(tmp_path, body), megabytes=600)
    assert record["status"] == status
    assert words in record["message"]


@pytest.mark.parametrize(
    ("genes", "pvalues", "words"),
    [
        ("a", [0.1], "missing genes (return NA for a gene that cannot be tested): 'b'"),
        ("aba", [0.1] * 3, "repeated genes: 'a'"),
        ("abc", [0.1] * 3, "not asked for: 'c'"),
        ("ab", [0.1, 1.5], "pvalue outside [0, 1]: 'b = 1.5'"),
    ],
)
def test_a_faulty_answer_is_explained(genes, pvalues, words):
    status, message = judge({"gene": list(genes), "pvalue": pvalues}, ["a", "b"])
    assert status == "invalid"
    assert words in message


def test_only_numerical_error_is_moved_into_range():
    answer = without_rounding({"gene": list("abcd"), "pvalue": [-2e-7, 1 + 1e-9, 0.3, -0.01]})
    assert answer["pvalue"] == [0, 1, 0.3, -0.01]


def test_a_hang_is_ended_with_all_its_children(case, tmp_path):
    pids = tmp_path / "pids"
    params = {"pids": str(pids), "detach": True}
    record = run_adapter(
        case, write_adapter(tmp_path, HANG_WITH_CHILDREN), seconds=8, params=params
    )
    assert record["status"] == "timeout"
    wait_until(lambda: all(is_gone(int(pid)) for pid in pids.read_text().split()), 10)


def test_killing_the_runner_ends_the_method(case, tmp_path):
    pids, output = tmp_path / "pids", tmp_path / "record.json"
    params = {"pids": str(pids), "detach": False}
    task = task_for(case, write_adapter(tmp_path, HANG_WITH_CHILDREN), params=params)
    command = [sys.executable, SCRIPTS / "step.py", "runner.shard.run", "--task", to_json(task)]
    command += ["--shard", "1", "--n-shards", "1", "--threads", "1"]
    command += ["--limits", to_json(ROOMY), "--record", output]
    with subprocess.Popen(command) as runner:
        wait_until(lambda: pids.exists() and pids.read_text())
        runner.kill()
    wait_until(lambda: all(is_gone(int(pid)) for pid in pids.read_text().split()), 10)
    assert not output.exists()


def test_costs_include_children_but_not_the_warm_up(case, tmp_path):
    body = f"""
        if not hasattr(run, "warm"):
            run.warm = True
            while time.process_time() < 4: pass
        else:
            work = "import time; x = b'1' * 400 * 2**20\\nwhile time.process_time() < 1: pass"
            subprocess.run([sys.executable, "-c", work])
        {HALF}
    """
    record = run_adapter(case, write_adapter(tmp_path, body))
    assert 0.95 < record["costs"]["run"]["cpu"] < 2
    assert record["peak_mb"] > 400


@pytest.mark.parametrize(("compiles", "n_calls"), [(False, 2), (True, 3)])
def test_a_run_that_compiles_is_timed_again(case, tmp_path, compiles, n_calls):
    body = f"""
        import numba
        run.calls = getattr(run, "calls", 0) + 1
        if run.calls == 2 and {compiles}:
            numba.njit(lambda: 1)()
        return pd.Series(run.calls / 10, data.var_names)
    """
    record = run_adapter(case, write_adapter(tmp_path, body))
    assert set(record["answer"]["pvalue"]) == {n_calls / 10}


def test_a_method_gets_its_threads_and_no_truth(case, tmp_path):
    body = f"""
        assert list(data.obs) == ["pseudotime", "batch"] and job.covariates == ["batch"]
        assert not (list(data.var) or data.uns or data.obsm)
        assert os.environ["NUMBA_NUM_THREADS"] == os.environ["OMP_NUM_THREADS"] == "3"
        assert (job.threads, os.environ["OWN"]) == (3, "a b")
        {HALF}
    """
    record = run_adapter(case, write_adapter(tmp_path, body), threads=3, env={"OWN": "a b"})
    assert (record["status"], record["message"]) == ("ok", "")


def test_spearman_is_scipys_and_the_same_in_shards_and_samples(case):
    task = task_for(case, "spearman")
    whole = merging.pvalues([execute(task, ROOMY)])["pvalue"]
    data = anndata.read_h5ad(case / "counts.h5ad")
    direct = [stats.spearmanr(data.obs["pseudotime"], gene).pvalue for gene in data.X.T.toarray()]
    np.testing.assert_allclose(whole[data.var_names], direct, rtol=1e-8)

    sample = merging.pvalues([execute(replace(task, gene_sample=30), ROOMY, i, 2) for i in (1, 2)])
    assert len(sample) == 30
    np.testing.assert_allclose(sample["pvalue"], whole[sample.index], rtol=1e-12)


def check_method(adapter):
    command = [sys.executable, SCRIPTS / "check_method.py", adapter]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_check_command_passes_the_python_template():
    done = check_method(SCRIPTS / "templates" / "method.py")
    assert (done.returncode, done.stdout[:3]) == (0, "OK:"), done.stderr


def test_the_check_command_says_what_is_wrong(tmp_path):
    done = check_method(write_adapter(tmp_path, "return pd.Series(2.0, data.var_names[1:])"))
    assert done.returncode == 1
    assert "missing genes" in done.stderr
    assert "outside [0, 1]" in done.stderr


CORRELATION = """
    from scipy import stats
    time = data.obs["pseudotime"]
    p = pd.Series([stats.spearmanr(time, y).pvalue for y in data.X.T.toarray()], data.var_names)
    return {}
"""


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("1 - p", "FAILED: DE genes get larger p-values"),
        ("(p * len(p)).clip(upper=1)", "FAILED: the header says `subset: exact`"),
        ("p ** np.random.uniform(0.001, 0.002, len(p))", "It finds 0 of"),  # weak and random
    ],
)
def test_the_check_command_tells_wrong_from_weak(tmp_path, answer, words):
    adapter = write_adapter(tmp_path, CORRELATION.format(answer), header="#| subset: exact")
    done = check_method(adapter)
    assert words in done.stdout + done.stderr
    assert done.returncode == words.startswith("FAILED")


@pytest.mark.parametrize("name", ["method.py", "method.R"])
def test_the_templates_adjust_for_covariates(case, tmp_path, name):
    if name.endswith(".R"):
        need_r()
    folder = shutil.copytree(case, tmp_path / "case")
    data = anndata.read_h5ad(folder / "counts.h5ad")
    is_late = data.obs["pseudotime"] > data.obs["pseudotime"].median()
    data.obs["batch"] = np.where(is_late, "late", "early")
    means = np.where(np.outer(is_late, np.arange(data.n_vars) % 2), 20, 5)
    data.X = sparse.csr_matrix(np.random.default_rng(0).poisson(means), dtype=np.float32)
    data.write_h5ad(folder / "counts.h5ad")
    record = run_adapter(folder, str(SCRIPTS / "templates" / name), gene_sample=40)
    assert np.mean(np.array(record["answer"]["pvalue"]) > 0.01) >= 0.9


def test_size_factors_do_not_follow_the_genes_that_change():
    rng = np.random.default_rng(0)
    time, depth = rng.random(2000), rng.lognormal(0, 0.3, 2000)
    depth *= 2**time
    rising = np.arange(500) < 50
    counts = sparse.csr_matrix(
        rng.poisson(depth[:, None] * 20 ** np.outer(time, rising)), dtype="f"
    )

    def bias(estimate):
        return np.polyfit(time, np.log(estimate / depth), 1)[0]

    assert bias(counts.sum(axis=1).A1) > 0.8
    assert abs(bias(size_factors(counts, time))) < 0.15
