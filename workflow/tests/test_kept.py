"""Kept answers stand in for the very same run, and for no other."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from pydantic_core import to_json
from support import ROOMY, TINY, make_case, need_r, task_for, write_adapter

from benchmark import kept
from benchmark.data import inference, simulation
from benchmark.keeping import keep
from benchmark.plan import config
from benchmark.plan.plan import Plan
from benchmark.plan.plugins import REPOSITORY, SCRIPTS
from benchmark.plan.tasks import Inference, Limits
from benchmark.runner import recall
from benchmark.runner.shard import execute
from benchmark.scoring import merging
from benchmark.storage import read_json, read_table

# In another order than it was asked for, which a kept answer must not confuse.
BY_MEAN = "return (1 / (1 + data.to_df().mean()))[::-1]"
ABSENT = {"package": None}


def kept_task(case, adapter, folder, limits=ROOMY, **entry):
    """A task whose answer is kept, and whose method is no longer installed."""
    task = task_for(case, adapter, **entry)
    kept.store(folder, recall.packed(execute(task, limits)))
    return replace(task, kept=folder, versions=ABSENT)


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


def test_a_kept_answer_is_used_whatever_is_installed(python_task, case):
    fresh = execute(task_for(case, str(python_task.adapter)), ROOMY)
    for versions in (ABSENT, {"package": "99"}):
        record = execute(replace(python_task, versions=versions), ROOMY)
        assert record["kept"] and "kept" not in fresh
        assert record["versions"] == fresh["versions"]
        ours, theirs = (merging.pvalues([r]).sort_index() for r in (record, fresh))
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize(
    "change", [{"params": {"k": 1}}, {"threads": 2}, {"seed": 7}, {"gene_sample": 9}]
)
def test_other_settings_are_another_run(python_task, change):
    assert execute(replace(python_task, **change), ROOMY)["status"] == "not_installed"


def test_another_environment_or_pseudotime_is_another_run(python_task, case, tmp_path):
    environment = replace(python_task.environment, variables={"MODE": "rough"})
    other = shutil.copytree(case, tmp_path / "case")
    assert execute(replace(python_task, case=other), ROOMY)["kept"]
    inference.assign(other, Inference("principal-curve"))
    for change in ({"environment": environment}, {"case": other}):
        assert execute(replace(python_task, **change), ROOMY)["status"] == "not_installed"


def test_a_changed_adapter_is_another_run_but_a_comment_is_not(python_task, tmp_path):
    for body, status in [(f"# Why.\n\n{BY_MEAN}", "ok"), (f"{BY_MEAN} / 2", "not_installed")]:
        write_adapter(tmp_path, body)
        task = replace(python_task, adapter=tmp_path / "method.py")
        assert execute(task, ROOMY)["status"] == status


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
    assert execute(task, ROOMY)["status"] == "ok"
    assert execute(replace(task, case=after), ROOMY)["status"] == "not_installed"


@pytest.mark.parametrize(
    ("task", "file", "status"),
    [
        ("python_task", "size_factors.py", "not_installed"),
        ("python_task", "python_worker.py", "not_installed"),
        ("python_task", "bridge.R", "ok"),
        ("r_task", "size_factors.py", "not_installed"),
        ("r_task", "bridge.R", "not_installed"),
        ("r_task", "r_input.py", "not_installed"),
        ("r_task", "r_worker.py", "not_installed"),
        ("r_task", "method_input.py", "not_installed"),
        ("r_task", "python_worker.py", "ok"),
    ],
)
def test_a_change_to_its_size_factors_or_bridge_is_another_run(
    task, file, status, request, tmp_path
):
    copy = shutil.copytree(SCRIPTS, tmp_path / "scripts")
    with (copy / "benchmark" / "runner" / file).open("a") as source:
        source.write("changed = 1\n")
    arguments = {"task": request.getfixturevalue(task), "limits": ROOMY}
    arguments |= {"shard": 1, "n-shards": 1, "threads": 1}
    words = [word for name, v in arguments.items() for word in (f"--{name}", to_json(v))]
    command = [sys.executable, copy / "step.py", "runner.shard.run", *words]
    subprocess.run([*command, "--record", tmp_path / "record.json"], check=True)
    assert read_json(tmp_path / "record.json")["status"] == status


def test_a_passed_limit_is_kept_until_the_limit_is_raised(case, tmp_path):
    task = kept_task(case, write_adapter(tmp_path, "time.sleep(60)"), tmp_path, Limits(0.3, 8000))
    assert execute(task, Limits(0.3, 9000))["status"] == "timeout"
    assert execute(task, Limits(0.4, 8000))["status"] == "not_installed"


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
    earlier = merging.pvalues([execute(replace(task, versions=ABSENT), ROOMY)])["pvalue"]

    need_r(*task.requires)
    # A fit for each gene is slow, and gives the same on a sample of them.
    sample = 30 if method in ("nbgam", "pseudotimede-fix", "tradeseq") else None
    fresh = merging.pvalues([execute(replace(task, kept=None, gene_sample=sample), ROOMY)])[
        "pvalue"
    ]
    assert len(fresh) == (sample or len(read_table(tmp_path / "genes.tsv")))
    np.testing.assert_allclose(fresh, earlier[fresh.index], rtol=0.01, atol=1e-5)
