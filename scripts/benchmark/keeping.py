"""Add what a config has finished so far to a folder of kept answers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmark import kept
from benchmark.plan.plan import Plan
from benchmark.runner import recall
from benchmark.storage import read_json, read_table


def keep(plan: Plan, folder: Path, prune: bool = False) -> str:
    """`prune` also deletes the answers that the config does not ask for, once it has them all."""
    # ptde's own runs are left out: its version does not follow its source.
    peers = [run for run in plan.runs if not run.method.is_ours]
    paths = [path for run in peers for path in plan.records(run)]
    records = [read_json(path) for path in paths if path.exists()]
    answers = [recall.packed(record) for record in records if recall.is_result(record)]
    times = [time for run in peers for time in _inferred(plan.data_folder(run.case))]
    wanted = {record["fingerprint"]: record for record in (*answers, *times)}
    for record in wanted.values():
        if not record.get("kept"):
            kept.store(folder, record)
    if prune and len(answers) == len(paths):
        for fingerprint, path in kept.contents(folder).items():
            if fingerprint not in wanted:
                path.unlink()
    return f"{len(answers)} of the peers' {len(paths)} answers are kept in {folder}."


def _inferred(case: Path) -> Iterator[dict[str, Any]]:
    if (path := case / "pseudotime.json").exists() and "fingerprint" in (facts := read_json(path)):
        yield facts | {"times": read_table(case / "pseudotime.tsv")["pseudotime"].tolist()}
