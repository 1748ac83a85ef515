"""The whole workflow, through Snakemake."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from zipfile import ZipFile

import pytest
from support import TINY, is_gone, wait_until, write_adapter

from benchmark.plan.plugins import REPOSITORY, SCRIPTS

UNIFORM = "return pd.Series(np.random.random(data.n_vars), data.var_names)"
# It cheats, as no honest method does.
ORACLE = """
    truth = pd.read_table(f"results/test/data/tiny/{data.n_obs}-1/truth.tsv", index_col="gene")
    return 1.0 - truth["is_de"]
"""


def method(project, name, body, header="", **entry):
    write_adapter(project.folder, body, name, header)
    return {"name": name, "adapter": f"{name}.py", **entry}


def rerun_methods(project):
    """Run again, and give the data and records that were written, by folder."""
    before = project.stamps()
    project.score()
    return {os.path.dirname(path) for path, _ in project.stamps().items() - before.items()}


def test_good_and_failed_methods_reach_the_report(project):
    absent = "#| requires: [not-a-package]\n#| install: https://example.org/install"
    methods = [
        method(project, "oracle", ORACLE),
        method(project, "uniform", UNIFORM, "#| subset: exact", gene_sample=20),
        method(project, "broken", "raise ValueError('<script>{x}')"),
        method(project, "absent", UNIFORM, absent),
        method(
            project,
            "ranker",
            ORACLE.replace('1.0 - truth["is_de"]', 'truth.assign(score=truth["is_de"])'),
        ),
        {"name": "brought", "results": "brought.csv"},
    ]
    (project.folder / "brought.csv").write_text("case,gene,pvalue\ntiny/100-1,gene1,0\n")
    project.configure(scenarios=[TINY], methods=methods)
    project.snakemake()

    summary = project.table("summary.tsv").set_index("method")
    assert summary.loc["ranker", ["fdr", "power_at_fdr"]].fillna(-1).tolist() == [-1, 1]
    assert summary.loc["brought", ["discoveries", "genes_scored"]].tolist() == [1, 40]
    summary = summary[:4]
    assert summary["status"].tolist() == ["ok", "ok", "error", "not_installed"]
    assert summary.loc["oracle", ["fdr", "power"]].tolist() == [0, 1]
    assert summary.loc["uniform", "power"] == 0
    assert summary.loc["uniform", "ks_pvalue"] > 0.01
    assert summary["extrapolated"].tolist() == [False, True, False, False]
    costs = summary[["cpu_seconds", "wall_seconds", "peak_mb"]]
    assert costs.notna().all(axis=1).tolist() == [True, True, False, False]
    assert set(project.table("matched.tsv").query("against == 'uniform'")["genes_scored"]) == {20}
    assert project.table("ranking.tsv")["power"].tolist()[:3] == [1, 3, 1]

    for name in ["scoreboard", "overview", *(f"panel-{letter}" for letter in "bcdef")]:
        assert (project.results / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (project.results / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    page = (project.results / "report.html").read_text()
    assert "#claims" not in page and not (project.results / "tables" / "examples.tsv").exists()
    assert 'href="https://example.org/install"' in page
    assert "&lt;script&gt;{x}" in page
    assert set(re.findall(r'src="(.{5})', page)) == {"data:"}

    project.snakemake("--report", "report.zip")
    packed = {os.path.basename(name) for name in ZipFile(project.folder / "report.zip").namelist()}
    assert {"scoreboard.png", "summary.tsv"} <= packed


def test_a_simulator_a_grid_and_a_metric_are_one_file_or_line_each(project):
    for name in ("simulator", "metric"):
        shutil.copy(SCRIPTS / "templates" / f"{name}.py", project.folder / f"my_{name}.py")
    scenario = TINY | {
        "n_genes": 250,
        "simulator": "my_simulator.py",
        "settings": {"fold_change": 9},
    }
    body = 'assert job.threads == 2\nreturn pd.Series(job.params["p"], data.var_names)'
    grid = method(project, "flat", body, params={"p": {"grid": [0, 1]}}, threads=64)
    project.configure(scenarios=[scenario], methods=[grid], metrics=["my_metric.py"], controls=True)
    project.score()
    summary = project.table("summary.tsv").set_index("method")
    assert summary["power"].to_dict() == {"flat-p-0": 1, "flat-p-1": 0, "random": 0, "oracle": 1}
    assert summary["fdr_held"].tolist() == [False, True, True, True]
    assert summary.loc["oracle", "my_metric"] == 1 > 0.5 > summary.loc["random", "my_metric"]


def test_a_run_in_which_nothing_finishes_still_has_a_report(project):
    project.configure(scenarios=[TINY], methods=[method(project, "broken", "1 / 0")])
    project.snakemake()
    assert "ZeroDivisionError" in (project.results / "report.html").read_text()


def test_only_what_changed_runs_again(project):
    first = method(project, "first", UNIFORM)
    project.configure(scenarios=[TINY], methods=[first])
    project.score()
    assert "Nothing to be done" in project.score()

    methods = [method(project, "second", UNIFORM), first]
    larger = [TINY | {"n_cells": [50, 100]}]
    project.configure(
        scenarios=larger, methods=methods, time_limit_seconds=77, memory_limit_mb=1999
    )
    assert rerun_methods(project) == {
        "data/tiny/50-1",
        "runs/first/tiny/50-1",
        "runs/second/tiny/50-1",
        "runs/second/tiny/100-1",
    }
    assert len(project.table("summary.tsv")) == 4

    method(project, "first", "return pd.Series(0.5, data.var_names)")
    assert rerun_methods(project) == {"runs/first/tiny/50-1", "runs/first/tiny/100-1"}


def test_failed_and_newly_installed_methods_run_again(project):
    library = project.folder / "library"
    methods = [
        method(project, "steady", UNIFORM),
        method(project, "flaky", f"os.path.exists('mended') or os.abort()\n{UNIFORM}"),
        method(project, "late", UNIFORM, "#| requires: [late]", env={"PYTHONPATH": str(library)}),
    ]
    project.configure(scenarios=[TINY], methods=methods)
    project.score()
    assert project.table("summary.tsv")["status"].tolist() == ["ok", "crashed", "not_installed"]

    (project.folder / "mended").touch()
    (library / "late-1.0.dist-info").mkdir(parents=True)
    (library / "late-1.0.dist-info" / "METADATA").write_text("Name: late\nVersion: 1.0\n")
    command = [sys.executable, SCRIPTS / "forget_failures.py", "config.yaml"]
    subprocess.run(command, cwd=project.folder, check=True)
    assert rerun_methods(project) == {"runs/flaky/tiny/100-1", "runs/late/tiny/100-1"}
    assert set(project.table("summary.tsv")["status"]) == {"ok"}


def test_a_killed_run_resumes_and_a_second_run_is_refused(project):
    stall = f"""
        if not os.path.lexists("pid"):
            os.symlink(str(os.getpid()), "pid")
            time.sleep(600)
        {UNIFORM}
    """
    methods = [method(project, "quick", UNIFORM), method(project, "stalled", stall)]
    project.configure(scenarios=[TINY], methods=methods)
    pid, record = project.folder / "pid", "runs/quick/tiny/100-1/shard-1-of-1.json"
    project.snakemake(f"results/test/{record}")
    command = project.command("results/test/tables/summary.tsv")
    with subprocess.Popen(command, cwd=project.folder, start_new_session=True) as running:
        try:
            wait_until(pid.is_symlink)
            assert "Another run is writing" in project.snakemake(ok=False)
        finally:
            os.killpg(running.pid, signal.SIGKILL)
    wait_until(lambda: is_gone(int(os.readlink(pid))), 10)

    assert [
        json.loads(path.read_text())["status"] for path in project.results.glob("runs/**/*.json")
    ] == ["ok"]
    assert rerun_methods(project) == {"runs/stalled/tiny/100-1"}
    assert project.table("summary.tsv")["status"].tolist() == ["ok", "ok"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"scenarios": [TINY], "methods": ["ptdee"]}, "There is no method 'ptdee'"),
        ({"datasets": [{"name": "d", "path": "d.h5ad"}], "methods": ["ptde"]}, "no file d.h5ad"),
    ],
)
def test_a_mistake_stops_the_workflow_before_any_work(project, config, words):
    project.configure(**config)
    output = project.snakemake(ok=False)
    assert words in output
    assert "Traceback" not in output
    assert not project.stamps()


def test_the_papers_grid_dry_runs_without_its_data(project):
    shutil.copy(REPOSITORY / "config" / "paper.yaml", project.folder / "config.yaml")
    assert re.search(r"run_method +\d{4}", project.snakemake("--dry-run", "--quiet", "rules"))
