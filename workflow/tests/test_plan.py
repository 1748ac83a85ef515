import re

import pytest
from support import TINY

from benchmark.errors import BenchmarkError
from benchmark.plan import config, resources
from benchmark.plan.plan import Plan
from benchmark.plan.plugins import SCRIPTS
from benchmark.plan.sources import sources

BASE = {"name": "x", "scenarios": [TINY], "methods": ["ptde"]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"time_limit_second": 5}, ["'time_limit_second'", "'time_limit_seconds'"]),
        ({"methods": ["tradeSeqq"]}, ["'tradeSeqq'", "'tradeseq'"]),
        ({"methods": ["ptde", "ptde"]}, ["'ptde' twice"]),
        ({"methods": [{"name": "nbgam", "gene_samples": 9}]}, ["'gene_samples'", "'gene_sample'"]),
        ({"methods": [{"name": "nbgam", "params": {"kk": 9}}]}, ["'kk'", "'k'"]),
        ({"methods": [{"name": "nbgam", "only": ["tine"]}]}, ["'tine'", "'tiny'"]),
        ({"methods": [{"name": "nbgam", "shards": {"tine": 2}}]}, ["'tine'", "'tiny'"]),
        ({"methods": [{"name": "m", "adapter": "absent.R"}]}, ["absent.R"]),
        ({"methods": [{"name": "deseq2", "shards": 2}]}, ["deseq2 cannot run in shards"]),
        ({"methods": [{"name": "ptde", "gene_sample": 9}]}, ["ptde needs all genes"]),
        ({"methods": [{"name": "../up", "adapter": "ptde"}]}, ["methods[0].name"]),
        ({"scenarios": [TINY | {"n_cell": [9]}]}, ["'n_cell'", "'n_cells'"]),
        ({"scenarios": [TINY | {"n_cells": 100}]}, ["scenarios[0].n_cells", "array"]),
        ({"scenarios": [TINY | {"settings": {"drift": 2}}]}, ["'drift'", "'depth_drift'"]),
        ({"scenarios": [TINY | {"settings": {"de_fraction": 2}}]}, ["'tiny'", "de_fraction"]),
        ({"scenarios": [TINY | {"reference": "absent"}]}, ["'absent'"]),
        ({"datasets": [{"name": "d", "url": "http://127.0.0.1/d"}]}, ["checksum"]),
        ({"datasets": [{"name": "d"}]}, ["a path or a url"]),
        ({"scenarios": [TINY | {"settings": {"batches": "two"}}]}, ["batches", "integer"]),
        ({"scenarios": [TINY | {"simulator": "plantd"}]}, ["'plantd'", "'planted'"]),
        ({"scenarios": [TINY | {"simulator": "fork", "pseudotime": "inferred"}]}, ["`given`"]),
        ({"scenarios": [TINY | {"simulator": "fork"}]}, ["a method for its task"]),
        ({"methods": [{"name": "nbgam", "params": {"k": {"grid": 4}}}]}, ["list of values"]),
        ({"methods": [{"name": "nbgam", "conda": "absent.yaml"}]}, ["absent.yaml"]),
        ({"methods": [{"name": "oracle", "adapter": "ptde"}], "controls": True}, ["twice"]),
        ({"metrics": ["absent.py"]}, ["absent.py"]),
        ({"kept": "absent.zip"}, ["absent.zip"]),
        ({"scenarios": []}, ["nothing to run"]),
    ],
)
def test_a_mistake_is_named(change, words):
    with pytest.raises(BenchmarkError) as error:
        Plan(BASE | change)
    assert all(word in str(error.value) for word in words), error.value


def test_numbers_in_exponent_form_are_numbers_but_names_are_not():
    plan = Plan(BASE | {"alpha": "1e-2", "scenarios": [{"name": "1e5", "n_cells": ["1e5"]}]})
    assert plan.config.alpha == 0.01
    assert list(plan.cases) == ["1e5/100000-1"]


def test_a_run_keeps_its_task_when_others_are_added():
    small = Plan(BASE)
    others = [TINY | {"name": "first"}, TINY | {"n_cells": [50, 100], "replicates": 2}]
    large = Plan(BASE | {"scenarios": others, "methods": ["spearman", "ptde"]})
    assert small.task(small.runs[0]) in [large.task(run) for run in large.runs]
    assert len({large.seed(case) for case in large.cases}) == len(large.cases) == 5


def test_settings_by_size_and_by_name():
    method = {"name": "spearman", "shards": {200: 2, 400: 4, "other": 7}, "max_cells": 400}
    scenarios = [TINY | {"n_cells": [100, 300, 400, 500]}, TINY | {"name": "other"}]
    plan = Plan(BASE | {"scenarios": scenarios, "methods": [method]})
    assert [run.n_shards for run in plan.runs] == [1, 2, 4, 7]


@pytest.mark.parametrize(
    "path", sorted(config.REPOSITORY.glob("config/*.yaml")), ids=lambda p: p.stem
)
def test_each_shipped_config_runs_all_its_methods(path, monkeypatch):
    monkeypatch.chdir(config.REPOSITORY)
    plan = Plan(config.read(path))
    assert {run.method.name for run in plan.runs} == set(plan.methods)


def test_resources_follow_the_method_the_size_and_the_attempt():
    limits = {"time_limit_seconds": 10**6, "memory_limit_mb": 200_000}
    ptde, tradeseq = Plan(BASE | limits | {"methods": ["ptde", "tradeseq"]}).runs
    for resource in ("mem_mb", "runtime"):
        asked = [
            resources.for_run(run, n_cells, 2000, attempt)[resource]
            for run, n_cells, attempt in [
                (ptde, 1000, 1),
                (ptde, 100_000, 1),
                (tradeseq, 100_000, 1),
                (tradeseq, 100_000, 2),
                (tradeseq, 100_000, 3),
            ]
        ]
        assert asked == sorted(set(asked))
    assert resources.for_run(ptde, 1000, 2000, resources.ATTEMPTS)["mem_mb"] == 200_000


def test_a_grid_gives_a_method_for_each_combination():
    params = {"nknots": {"grid": [4, 6]}, "own_offset": {"grid": [True, False]}}
    methods = Plan(BASE | {"methods": [{"name": "tradeseq", "params": params}]}).methods
    assert len(methods) == 4
    assert methods["tradeseq-nknots-4-own_offset-False"].params == {
        "nknots": 4,
        "own_offset": False,
    }


def test_a_steps_sources_follow_its_imports():
    def names(*starts):
        return {f"{path.parent.name}/{path.name}" for path in sources(*starts)}

    fitted = names("benchmark.data.simulation", SCRIPTS / "simulators" / "fitted.py")
    assert {"data/cases.py", "data/scenarios.py", "simulation/drawing.py"} <= fitted
    assert "data/pseudotime.py" in names("benchmark.data.inference")
    assert "tools/association.py" in names(SCRIPTS / "methods" / "ptde.py") - fitted
    peers = sources(
        "benchmark.runner.shard", "benchmark.runner.r_input", "benchmark.data.inference"
    )
    assert all(path.is_relative_to(SCRIPTS) for path in peers)


def test_the_benchmark_uses_only_the_packages_public_names():
    imports = re.compile(r"^\s*(?:from|import) (ptde\.[\w.]+)", re.MULTILINE)
    used = {name for path in SCRIPTS.rglob("*.py") for name in imports.findall(path.read_text())}
    assert used <= {"ptde.simulation", "ptde.pl"}
