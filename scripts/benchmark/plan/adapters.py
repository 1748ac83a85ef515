"""Find a method's adapter, and read its header."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from benchmark.errors import BenchmarkError, unknown_name
from benchmark.plan import plugins
from benchmark.plan.entries import TASK_COLUMNS

_CHOICES = {"subset": ("exact", "approximate", "never"), "task": tuple(TASK_COLUMNS)}


@dataclass(frozen=True)
class Adapter:
    """One file. The fields after `path` come from its `#|` lines; see docs/adding-methods.md."""

    path: Path
    task: str = "association"
    requires: list[str] = field(default_factory=list)
    install: str = ""
    params: dict[str, Any] | None = None
    subset: str = "never"
    subsamples: int = 0
    seconds_per_million: float = 100
    bytes_per_value: float = 40

    @property
    def language(self) -> str:
        return plugins.LANGUAGES[self.path.suffix.lower()]


def find(name_or_path: str) -> Adapter:
    """The adapter in that file, or the one of that name in scripts/methods/."""
    path = plugins.locate("method", name_or_path)
    return Adapter(path, **_header(path))


def _header(path: Path) -> dict[str, Any]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    try:
        header = (
            yaml.safe_load("\n".join(line[2:] for line in lines if line.startswith("#|"))) or {}
        )
    except yaml.YAMLError as error:
        raise BenchmarkError(f"The #| lines of {path.name} are not valid YAML: {error}") from error
    known = [item.name for item in fields(Adapter)][1:]
    for key, value in header.items():
        if key not in known:
            raise BenchmarkError(
                f"In the #| lines of {path.name}: {unknown_name('key', key, known)}"
            )
        if value not in _CHOICES.get(key, [value]):
            raise BenchmarkError(f"In {path.name}, {key} must be one of {_CHOICES[key]}.")
    if not isinstance(header.get("requires", []), list):
        raise BenchmarkError(f"In {path.name}, requires must be a list, such as [mgcv].")
    return header
