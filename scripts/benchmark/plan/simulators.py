"""A simulator's file: its task, and its settings checked against their types."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from benchmark.draw import Draw, Simulated
from benchmark.errors import BenchmarkError, unknown_name
from benchmark.plan import plugins
from benchmark.plan.entries import TASK_COLUMNS


@dataclass(frozen=True)
class _NoSettings:
    pass


class Simulator:
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path, self._module = path, plugins.load(path, "simulate")
        self.task: str = getattr(self._module, "TASK", "association")
        if self.task not in TASK_COLUMNS:
            raise unknown_name("task", self.task, TASK_COLUMNS)
        self.r_packages: list[str] = getattr(self._module, "R_PACKAGES", [])
        self.has_fit = hasattr(self._module, "fit")
        kind: Any = getattr(self._module, "Settings", _NoSettings)
        known = [field.name for field in fields(kind)]
        for name in settings:
            if name not in known:
                raise unknown_name("setting", name, known)
        try:
            self.settings = TypeAdapter(kind).validate_python(settings)
        except ValidationError as error:
            faults = [" ".join(map(str, [*e["loc"], e["msg"]])) for e in error.errors()]
            raise BenchmarkError("; ".join(faults)) from None

    def fit(self, draw: Draw) -> None:
        self._module.fit(draw, self.settings)

    def simulate(self, draw: Draw) -> Simulated:
        return self._module.simulate(draw, self.settings)
