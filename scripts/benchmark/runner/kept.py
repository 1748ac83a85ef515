"""An archive of finished runs, so that a method can be compared with peers that are not installed.

A kept run stands in only for a run with the same adapter, settings, counts and pseudotime.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZIP_LZMA, ZipFile, ZipInfo

from benchmark.plan.environment import Versions
from benchmark.plan.tasks import Task
from benchmark.storage import replacing

_DIGITS = 5  # of a kept p-value


def fingerprint(task: Task, shard: int, n_shards: int) -> str:
    settings = [task.params, task.seed, task.subsamples, task.gene_sample, shard, n_shards]
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    # case.json holds a checksum of the counts and the cells' columns.
    files = [task.case / name for name in ("case.json", "genes.tsv", "pseudotime.tsv")]
    for file in (task.adapter, *files):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:32]


def look_up(archive: Path, key: str, installed: Versions) -> dict[str, Any] | None:
    """The kept record, unless the method is installed here in another version."""
    with ZipFile(archive) as records:
        if f"{key}.json" not in records.namelist():
            return None
        record = json.loads(records.read(f"{key}.json"))
    if all(installed.values()) and installed != record["versions"]:
        return None
    return record | {"kept": True}


def write(records: Iterable[dict[str, Any]], archive: Path) -> None:
    finished = {record["fingerprint"]: record for record in records if record["status"] == "ok"}
    with replacing(archive) as draft, ZipFile(draft, "w") as members:
        for key, record in sorted(finished.items()):
            answer = {
                name: values if name == "gene" else [float(f"{p:.{_DIGITS}g}") for p in values]
                for name, values in record["answer"].items()
            }
            text = json.dumps(record | {"answer": answer, "kept": True})
            members.writestr(ZipInfo(f"{key}.json"), text, ZIP_LZMA)  # undated: it repeats exactly
