"""Kept answers stand in for the very same run, and for no other."""

import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import ROOMY, TINY, make_case, need_r, task_for, write_adapter

from benchmark import kept
from benchmark.data import inference, simulation
from benchmark.keeping import keep, packed, recall
from benchmark.plan import config
from benchmark.plan.plan import Plan
from benchmark.plan.plugins import REPOSITORY, SCRIPTS
from benchmark.plan.tasks import Inference, Limits
from benchmark.runner.shard import execute
from benchmark.scoring import merging
from benchmark.storage import read_json, read_table

# In another order than it was asked for, which a kept answer must not confuse.
BY_MEAN = "return (1 / (1 + data.to_df().mean()))[::-1]"


def kept_task(case, adapter, folder, limits=ROOMY):
    """A task whose answer is kept beside its adapter, in `folder`."""
    task = task_for(case, adapter)
    kept.store(folder, packed(execute(task, limits)))
    return task


def is_kept(task, limits=ROOMY, **changes):
    return recall(task.adapter.parent, replace(task, **changes), limits) is not None


@pytest.fixture(scope="module")
def python_task(case, tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    return kept_task(case, write_adapter(folder, BY_MEAN), folder)


@pytest.fixture(scope="module")
def r_task(case, tmp_path_factory):
    need_r()
    folder = tmp_path_factory.mktemp("r")
    (folder / "m.R").write_text("run <- function(counts, cells, job) 1 / (1 + rowMeans(counts))")
    return kept_task(case, str(folder / "m.R"), folder)


def test_a_kept_answer_is_used_whatever_is_installed(python_task):
    fresh = execute(python_task, ROOMY)
    for versions in ({"package": None}, {"package": "99"}):
        record = recall(python_task.adapter.parent, replace(python_task, versions=versions), ROOMY)
        assert record["kept"] and "kept" not in fresh
        assert record["versions"] == fresh["versions"]
        ours, theirs = (merging.pvalues([r]).sort_index() for r in (record, fresh))
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize(
    "change", [{"params": {"k": 1}}, {"threads": 2}, {"seed": 7}, {"gene_sample": 9}]
)
def test_other_settings_are_another_run(python_task, change):
    assert not is_kept(python_task, **change)


def test_another_environment_or_pseudotime_is_another_run(python_task, case, tmp_path):
    other = shutil.copytree(case, tmp_path / "case")
    assert is_kept(python_task, case=other)
    inference.assign(other, Inference("principal-curve"))
    assert not is_kept(python_task, case=other)
    environment = replace(python_task.environment, variables={"MODE": "rough"})
    assert not is_kept(python_task, environment=environment)


def test_a_changed_adapter_is_another_run_but_a_comment_is_not(python_task, tmp_path):
    write_adapter(tmp_path, f"# Why.\n\n{BY_MEAN}")
    assert is_kept(python_task, adapter=tmp_path / "method.py")
    write_adapter(tmp_path, f"{BY_MEAN} / 2")
    assert not is_kept(python_task, adapter=tmp_path / "method.py")


def test_a_changed_simulator_is_another_run(tmp_path):
    text = (SCRIPTS / "simulators" / "dispersion.py").read_text()
    assert "dispersion: float = 0.3" in text
    (tmp_path / "before.py").write_text(text)
    (tmp_path / "after.py").write_text(text.replace("float = 0.3", "float = 0.31"))
    before, after = (
        make_case(tmp_path / name, str(tmp_path / f"{name}.py"), 50, 20)
        for name in ("before", "after")
    )
    task = kept_task(before, write_adapter(tmp_path, BY_MEAN), tmp_path)
    assert is_kept(task) and not is_kept(task, case=after)


@pytest.mark.parametrize(
    ("name", "file", "stands"),
    [
        ("python_task", "size_factors.py", False),
        ("python_task", "python_worker.py", False),
        ("python_task", "bridge.R", True),
        ("r_task", "size_factors.py", False),
        ("r_task", "bridge.R", False),
        ("r_task", "r_input.py", False),
        ("r_task", "r_worker.py", False),
        ("r_task", "method_input.py", False),
        ("r_task", "python_worker.py", True),
    ],
)
def test_a_change_to_its_size_factors_or_bridge_is_another_run(
    name, file, stands, request, tmp_path
):
    task = request.getfixturevalue(name)
    copy = shutil.copytree(SCRIPTS, tmp_path / "scripts")
    with (copy / "benchmark" / "runner" / file).open("a") as source:
        source.write("changed = 1\n")
    program = (
        "import pickle, sys, benchmark.keeping as keeping;"
        "print(keeping.recall(*pickle.load(sys.stdin.buffer)) is not None)"
    )
    arguments = pickle.dumps((task.adapter.parent, task, ROOMY))
    printed = subprocess.check_output([sys.executable, "-c", program], input=arguments, cwd=copy)
    assert printed.decode().strip() == str(stands)


def test_a_passed_limit_is_kept_until_the_limit_is_raised(case, tmp_path):
    task = kept_task(case, write_adapter(tmp_path, "time.sleep(60)"), tmp_path, Limits(0.3, 8000))
    assert recall(tmp_path, task, Limits(0.3, 9000))["status"] == "timeout"
    assert not is_kept(task, Limits(0.4, 8000))


def test_a_config_of_the_last_release_finds_the_kept_answers(monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    settings = config.read(REPOSITORY / "config" / "config.yaml")
    assert Plan(settings | {"kept": "results/reference/kept.zip"}).kept == Plan(settings).kept


def test_runs_accumulate_and_resume_on_another_machine(project, tmp_path, monkeypatch):
    library = project.folder / "library" / "peer-1.0.dist-info"
    library.mkdir(parents=True)
    (library / "METADATA").write_text("Name: peer\nVersion: 1.0\n")
    (folder := project.folder / "kept").mkdir()
    peer = {"name": "peer", "env": {"PYTHONPATH": str(library.parent)}}
    peer["adapter"] = write_adapter(project.folder, BY_MEAN, "peer", "#| requires: [peer]")
    own = {"name": "own", "adapter": write_adapter(project.folder, f"{BY_MEAN} / 2", "own")}
    scenario = TINY | {"pseudotime": "principal-curve", "replicates": 2}
    project.configure(scenarios=[scenario], methods=[peer], kept="kept")
    monkeypatch.chdir(project.folder)
    plan = Plan(config.read(project.folder / "config.yaml"))

    project.snakemake(plan.records(plan.runs[0])[0])  # and there it is interrupted
    kept.store(folder, {"fingerprint": "outdated"})
    assert keep(plan, folder, prune=True).startswith("1 of the peers' 2")
    first = {path: path.read_bytes() for path in folder.iterdir()}
    assert len(first) == 3  # the answer, its pseudotime, and the outdated one

    shutil.rmtree(project.results)
    project.score()
    assert project.table("runs.tsv")["kept"].tolist() == [True, False]
    assert project.table("cases.tsv")["kept_from"].notna().tolist() == [True, False]
    assert len(list(project.results.glob("runs/**/*.json"))) == 1  # a kept answer needs no job
    keep(plan, folder, prune=True)
    assert len(list(folder.iterdir())) == 4
    assert [path.read_bytes() == first[path] for path in first if path.exists()] == [True, True]

    shutil.rmtree(project.results)
    shutil.rmtree(library)
    project.configure(scenarios=[scenario | {"replicates": 3}], methods=[own, peer], kept="kept")
    project.snakemake()
    summary = project.table("summary.tsv")
    assert summary[["status", "replicates"]].to_numpy().tolist() == [["ok", 3], ["ok", 2]]
    assert project.table("versus.tsv")["replicates"].tolist() == [2]
    machine = project.table("runs.tsv")["hardware"][0]
    for name in ("summary", "runs", "matched", "versus", "ranking", "methods", "qq", "curves"):
        table = project.table(f"{name}.tsv").set_index("method")["kept_from"]
        assert table.dropna().to_dict() == {"peer": machine}, name
    assert f"kept from a run on {machine}: peer." in (project.results / "report.html").read_text()

    project.snakemake("results/test/tables/summary.tsv", "--config", "kept=")
    assert project.table("summary.tsv")["status"].tolist() == ["ok", "not_installed"]


@pytest.mark.parametrize(
    ("method", "scenario"),
    [
        ("nbgam", "batch"),
        *[(name, "paper") for name in ("pseudotimede-fast", "pseudotimede-fix", "tradeseq")],
        *[(name, "paper") for name in ("tdeseq", "glmgampoi")],
    ],
)
def test_the_committed_answers_match_here_and_equal_fresh_ones(
    method, scenario, tmp_path, monkeypatch
):
    monkeypatch.chdir(REPOSITORY)
    plan = Plan(config.read(REPOSITORY / "config" / "config.yaml"))
    run = next(r for r in plan.runs if (r.method.name, r.case.scenario) == (method, scenario))
    case, entry = run.case, plan.scenarios[scenario]
    size, seed = (case.size, entry.n_genes), plan.seed(case.id, "counts")
    simulation.simulate(tmp_path, plan.simulators[scenario].path, entry.settings, *size, seed)
    if plan.has_given_time(case):
        inference.assign(tmp_path)
    else:
        inference.assign(tmp_path, replace(plan.inference(case), r_python=None))
        assert read_json(tmp_path / "pseudotime.json")["pseudotime"] == "slingshot"
    task = replace(plan.task(run), case=tmp_path)
    earlier = merging.pvalues([recall(plan.kept, task, ROOMY)])["pvalue"]

    need_r(*task.requires)
    # A fit for each gene is slow, and gives the same on a sample of them.
    sample = 30 if method in ("nbgam", "pseudotimede-fix", "tradeseq") else None
    fresh = merging.pvalues([execute(replace(task, gene_sample=sample), ROOMY)])["pvalue"]
    assert len(fresh) == (sample or len(read_table(tmp_path / "genes.tsv")))
    np.testing.assert_allclose(fresh, earlier[fresh.index], rtol=0.01, atol=1e-5)
