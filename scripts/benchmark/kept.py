"""A folder of finished runs and inferred pseudotimes, one small file for each fingerprint.

No file holds more than one answer, so the folder grows run by run, and git stores each answer once.
"""

import json
import lzma
from pathlib import Path
from typing import Any

from benchmark.storage import replacing

_SUFFIX = ".json.xz"


def look_up(folder: Path | None, fingerprint: str) -> dict[str, Any] | None:
    if folder is None or not (path := folder / f"{fingerprint}{_SUFFIX}").is_file():
        return None
    return json.loads(lzma.decompress(path.read_bytes())) | {"kept": True}


def store(folder: Path, record: dict[str, Any]) -> None:
    with replacing(folder / f"{record['fingerprint']}{_SUFFIX}") as draft:
        draft.write_bytes(lzma.compress(json.dumps(record, separators=(",", ":")).encode()))


def contents(folder: Path) -> dict[str, Path]:
    """The files, by fingerprint."""
    return {path.name.removesuffix(_SUFFIX): path for path in sorted(folder.glob(f"*{_SUFFIX}"))}
