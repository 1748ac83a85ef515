"""Draw every figure from the tables."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from benchmark.figures import accuracy, calibration, case_study, examples, runtime
from benchmark.figures.style import STYLE, Tables
from benchmark.storage import replacing

Panel = Callable[[Any, Tables], None]  # draws on a figure or a part of one
PANELS: dict[str, Panel] = {
    "a": examples.draw,
    "b": runtime.draw,
    "c": calibration.draw,
    "d": accuracy.draw,
    "e": case_study.draw_trajectory,
    "f": case_study.draw_overlap,
}
_PANEL_INCHES = (7.0, 4.8)


def draw(folder: str, alpha: float, fidelity: list[str]) -> None:
    tables, target = Tables(Path(folder, "tables"), alpha), Path(folder, "figures")
    with matplotlib.rc_context(STYLE):
        width, height = _PANEL_INCHES
        overview = Figure(figsize=(2 * width, 3 * height), layout="constrained")
        parts = overview.subfigures(3, 2, squeeze=False, wspace=0.04, hspace=0.03).flat
        for (letter, panel), part in zip(PANELS.items(), parts, strict=True):
            panel(part, tables)
            part.text(0.005, 0.995, letter, size=16, weight="bold", va="top")
            alone = Figure(figsize=_PANEL_INCHES, layout="constrained")
            panel(alone, tables)
            _save(alone, target, f"panel-{letter}")
        _save(overview, target, "overview")
        _save(accuracy.by_size(tables), target, "accuracy")
        _save(accuracy.by_sparsity(tables), target, "sparsity")
        for name in fidelity:
            from benchmark.fidelity import figure  # brings in the simulator

            _save(figure(tables[f"fidelity-{name}"]), target, f"fidelity-{name}")


def _save(figure: Figure, folder: Path, name: str) -> None:
    # Without a date, the same tables give the same files.
    for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        with replacing(folder / f"{name}.{suffix}") as draft:
            figure.savefig(draft, dpi=130, metadata=metadata)
