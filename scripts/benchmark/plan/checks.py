"""The mistakes in a config that its schema cannot see."""

from collections import Counter
from collections.abc import Iterable

from benchmark.errors import BenchmarkError, unknown_name
from benchmark.plan.config import kept_folder
from benchmark.plan.entries import BySize, Config
from benchmark.plan.plugins import local_path
from benchmark.plan.runs import Method

CONTROLS = ("random", "oracle")
TUNED = "{}-tuned"  # the name of a method at its best setting


def check(config: Config, methods: Iterable[Method]) -> None:
    datasets = [entry.name for entry in config.datasets]
    sources = [entry.name for entry in config.scenarios] + datasets
    controls = CONTROLS if config.controls else ()
    tuned = {TUNED.format(entry.setting_of) for entry in config.methods if entry.setting_of}
    for names in (sources, [*controls, *tuned, *(entry.name for entry in config.methods)]):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise BenchmarkError(f"The config uses the name {repeated[0]!r} twice.")
    for scenario in config.scenarios:
        _check_names("size", scenario.replicates, [scenario.name])
        if scenario.reference:
            _check_names("data set", [scenario.reference], datasets)
        if scenario.smooth and scenario.pseudotime == "given":
            raise BenchmarkError(f"Scenario {scenario.name!r} smooths, but infers no pseudotime.")
    for dataset in config.datasets:
        if [dataset.path, dataset.url, dataset.loader].count(None) != 2:
            raise BenchmarkError(f"Data set {dataset.name!r} needs a path or a url or a loader.")
    if config.kept and not (kept_folder(config.kept).is_dir() or local_path(config.kept).exists()):
        raise BenchmarkError(f"There is no folder of kept answers {config.kept!r}.")
    for entry in config.methods:
        if entry.results and not local_path(entry.results).is_file():
            raise BenchmarkError(f"{entry.name}: there is no table of results {entry.results!r}.")
    for method in methods:
        _check_method(method, sources)


def _check_names(what: str, names: list[str] | BySize | None, known: list[str]) -> None:
    for name in names if isinstance(names, list | dict) else ():
        if name not in known and not (isinstance(names, dict) and name.isdigit()):
            raise unknown_name(what, name, known)


def _check_method(method: Method, sources: list[str]) -> None:
    entry, adapter, name = method.entry, method.adapter, method.name
    for names in (entry.only, entry.replicates, entry.gene_sample, entry.shards):
        _check_names("scenario or data set", names, sources)
    if adapter.params is not None:
        _check_names(f"{name} parameter", list(entry.params), list(adapter.params))
    if entry.shards and adapter.subset != "exact":
        raise BenchmarkError(f"{name} cannot run in shards: its adapter lacks 'subset: exact'.")
    if entry.gene_sample and adapter.subset == "never":
        raise BenchmarkError(f"{name} needs all genes, so it cannot take a gene_sample.")
    if entry.conda and entry.python:
        raise BenchmarkError(f"{name} can have a `conda` environment or a `python`, not both.")
    if entry.conda and not local_path(entry.conda).is_file():
        raise BenchmarkError(f"{name}: there is no environment file {entry.conda!r}.")
