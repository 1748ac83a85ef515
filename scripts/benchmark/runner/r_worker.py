"""Run an R adapter through rpy2. Names and parameters cross as R values, never as R code."""

import json
import sys
from pathlib import Path
from typing import Any

from rpy2 import robjects

from benchmark.runner.measure import Order, work

_VECTORS = {
    bool: robjects.BoolVector,
    int: robjects.FloatVector,
    float: robjects.FloatVector,
    str: robjects.StrVector,
}


def to_r(value: Any) -> Any:
    if value is None:
        return robjects.NULL
    if isinstance(value, dict):
        return robjects.ListVector({key: to_r(item) for key, item in value.items()})
    items = value if isinstance(value, list) else [value]
    kinds = {_VECTORS.get(type(item)) for item in items}
    if len(kinds) == 1 and (vector := kinds.pop()):
        return vector(items)
    return robjects.baseenv["list"](*map(to_r, items))


class RMethod:
    def __init__(self, task: Order, folder: Path) -> None:
        description = json.loads((folder / "input.json").read_text(encoding="utf-8"))
        bridge = robjects.r(Path(__file__).with_name("bridge.R").read_text(encoding="utf-8"))
        self.steps = bridge(to_r(task | description), str(folder))

    def load(self, max_cells: int | None) -> None:
        self.steps.rx2("load")(max_cells or float("inf"))

    def prepare(self) -> None:
        self.steps.rx2("prepare")()

    def select(self, n_genes: int) -> None:
        self.steps.rx2("select")(n_genes)

    def run(self) -> None:
        self.steps.rx2("run")()

    def answer(self) -> dict[str, list[Any]]:
        table = self.steps.rx2("answer")()
        return {str(name): list(table.rx2(name)) for name in table.names}


if __name__ == "__main__":
    work(RMethod, Path(sys.argv[1]))
