"""Draw every figure from the tables."""

from collections.abc import Callable
from math import ceil
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure, FigureBase

from benchmark.report import accuracy, calibration, case_study, examples, runtime, scoreboard
from benchmark.report.style import STYLE, Tables
from benchmark.storage import replacing

# The paper's panels draw on a figure or on a part of one.
PANELS: dict[str, Callable[[FigureBase, Tables], None]] = {
    "panel-a": examples.draw,
    "panel-b": runtime.draw,
    "panel-c": calibration.draw,
    "panel-d": accuracy.draw,
    "panel-e": case_study.draw_trajectory,
    "panel-f": case_study.draw_overlap,
}
FIGURES: dict[str, Callable[[Figure, Tables], None]] = {
    "scoreboard": scoreboard.draw,
    "accuracy": accuracy.curves,
    "calibration": calibration.by_scenario,
    "sparsity": accuracy.by_sparsity,
}
_PANEL_INCHES = (7.0, 4.8)


def draw(tables: Path, alpha: float, names: list[str], figures: Path) -> None:
    """The figures in `names`. The one named `overview` holds the panels among them."""
    data, panels = Tables(tables, alpha), [name for name in names if name in PANELS]

    def overview(figure: Figure, tables: Tables) -> None:
        down = ceil(len(panels) / 2)
        figure.set_size_inches(2 * _PANEL_INCHES[0], down * _PANEL_INCHES[1])
        parts = figure.subfigures(down, 2, squeeze=False, wspace=0.04, hspace=0.03).flat
        for name, part in zip(panels, parts, strict=False):
            PANELS[name](part, tables)
            part.text(0.005, 0.995, name[-1], size=16, weight="bold", va="top")

    with matplotlib.rc_context(STYLE):
        for name in names:
            figure = Figure(figsize=_PANEL_INCHES, layout="constrained")
            {"overview": overview, **FIGURES, **PANELS}[name](figure, data)
            # Without a date, the same tables give the same files.
            for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
                with replacing(figures / f"{name}.{suffix}") as draft:
                    figure.savefig(draft, dpi=120, metadata=metadata)
                figure.set_layout_engine("none")  # laying out is the slow part, and is done
