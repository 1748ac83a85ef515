"""`--sdm conda`, with real environments. Building them takes minutes, so `make test-conda` asks."""

import json
import os

import pytest
from support import TINY, write_adapter

from benchmark.plan.plugins import REPOSITORY

OWN = "channels: [conda-forge]\ndependencies: [python=3.13, anndata, psutil, toolz]\n"


@pytest.fixture
def own_method(project):
    (project.folder / "own.yaml").write_text(OWN)
    body = "import toolz\nreturn pd.Series(0.5, data.var_names)"
    write_adapter(project.folder, body, "own", "#| requires: [toolz]")
    return {"name": "own", "adapter": "own.py", "conda": "own.yaml"}


def test_an_environment_is_not_silently_ignored(project, own_method):
    project.configure(scenarios=[TINY], methods=[own_method])
    assert "--sdm conda" in project.snakemake(ok=False)


@pytest.mark.skipif("PTDE_TEST_CONDA" not in os.environ, reason="slow: run `make test-conda`")
def test_each_method_runs_in_its_environment_and_records_its_versions(project, own_method):
    for name in ("envs", "package"):  # the post-deploy script installs from these
        (project.folder / name).symlink_to(REPOSITORY / name)
    methods = ["ptde-unadjusted", {"name": "nbgam", "gene_sample": 8}, own_method]
    project.configure(scenarios=[TINY], methods=methods)
    command = ["--sdm", "conda", "--conda-prefix", REPOSITORY / ".snakemake" / "conda"]
    project.snakemake(*command)
    assert project.table("summary.tsv")["status"].tolist() == ["ok"] * 3
    versions = {
        path.parts[-4]: json.loads(path.read_text())["versions"]
        for path in project.results.glob("runs/**/*.json")
    }
    assert versions["ptde-unadjusted"]["Python"].startswith("3.12.")
    assert versions["own"]["Python"].startswith("3.13.")
    assert f"r-base={versions['nbgam']['R']}" in (REPOSITORY / "envs" / "r.yaml").read_text()
    assert "Nothing to be done" in project.snakemake(*command)
