"""Keep the runs that a config has finished, and recall them in place of running them again."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmark import fingerprints, kept
from benchmark.plan import resources
from benchmark.plan.design import Design
from benchmark.plan.tasks import Limits, Task
from benchmark.runner.shard import order_for
from benchmark.storage import read_json, read_table, write_json

Record = dict[str, Any]
_DIGITS = 5  # of a kept p-value
_LIMIT_PASSED = {"timeout": "seconds", "out_of_memory": "megabytes"}
_RESULTS = ("ok", "all_na", *_LIMIT_PASSED)  # an error or a crash is a fault to mend


def recall_all(design: Design, records: Path, paths: Path) -> None:
    """One step for all the kept answers. Snakemake reads `paths`, and makes no job for them."""
    found = {}
    for run in design.peer_runs:
        task, limits = design.task(run), resources.limits(run, None)
        for shard, path in enumerate(design.records(run), 1):
            if record := recall(design.kept, task, limits, shard, run.n_shards):
                found[str(path)] = record
    write_json(found, records)
    write_json(list(found), paths)


def recall(
    folder: Path | None, task: Task, limits: Limits, shard: int = 1, n_shards: int = 1
) -> Record | None:
    order = order_for(task, shard, n_shards)
    if not (record := kept.look_up(folder, fingerprints.of_run(task, order))):
        return None
    # A run that passed its limit says nothing of a higher one.
    if limit := _LIMIT_PASSED.get(record["status"]):
        return (
            record | {"genes": order["genes"]}
            if getattr(limits, limit) <= record["limits"][limit]
            else None
        )
    return record | {"genes": order["genes"], "answer": {"gene": order["genes"]} | record["answer"]}


def keep(design: Design, folder: Path, prune: bool = False) -> str:
    """`prune` also deletes the answers that the config does not ask for, once it has them all."""
    recalled = read_json(design.recalled) if design.recalled.exists() else {}
    paths = [path for run in design.peer_runs for path in design.records(run)]
    made = [read_json(path) for path in paths if str(path) not in recalled and path.exists()]
    answers = [packed(r) for r in (*recalled.values(), *made) if r["status"] in _RESULTS]
    cases = dict.fromkeys(run.case for run in design.peer_runs)
    times = [time for case in cases for time in _inferred(design.data_folder(case))]
    wanted = {record["fingerprint"]: record for record in (*answers, *times)}
    earlier = kept.contents(folder)
    for fingerprint, record in wanted.items():
        if not record.get("kept") or fingerprint not in earlier:
            kept.store(folder, record)
    if prune and len(answers) == len(paths):
        for fingerprint in earlier.keys() - wanted.keys():
            earlier[fingerprint].unlink()
    return f"{len(answers)} of the peers' {len(paths)} answers are kept in {folder}."


def packed(record: Record) -> Record:
    """Without its genes, which the fingerprint fixes, and with rounded p-values."""
    small = {name: value for name, value in record.items() if name != "genes"}
    if answer := record.get("answer"):
        place = {gene: index for index, gene in enumerate(answer["gene"])}
        small["answer"] = {
            name: [float(f"{values[place[gene]]:.{_DIGITS}g}") for gene in record["genes"]]
            for name, values in answer.items()
            if name != "gene"
        }
    return small


def _inferred(case: Path) -> Iterator[Record]:
    if (path := case / "pseudotime.json").exists() and "fingerprint" in (facts := read_json(path)):
        yield facts | {"times": read_table(case / "pseudotime.tsv")["pseudotime"].tolist()}
