"""Draw every figure from the tables."""

import textwrap
from collections.abc import Callable
from math import ceil
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure, FigureBase
from matplotlib.transforms import Bbox

from benchmark.report import accuracy, calibration, case_study, examples, runtime, scoreboard
from benchmark.report.style import GREY, STYLE, Tables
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
_NOTE_POINTS, _NOTE_LETTERS_AN_INCH = 6.5, 19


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
            box = _add_footnote(figure, _origins(name, data))
            # Without a date, the same tables give the same files.
            for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
                with replacing(figures / f"{name}.{suffix}") as draft:
                    figure.savefig(draft, dpi=120, bbox_inches=box, metadata=metadata)
                figure.set_layout_engine("none")  # laying out is the slow part, and is done


def _origins(name: str, tables: Tables) -> list[str]:
    if name in ("panel-a", "panel-e"):  # they show no method's answers
        return []
    role = "case_study" if name == "panel-f" else "focus"
    return tables.origins(tables.case(role)["scenario"] if name in PANELS else None)


def _add_footnote(figure: Figure, sentences: list[str]) -> Bbox:
    """Write below the figure, and give the box in inches that holds both."""
    width, height = figure.get_size_inches()
    lines = [
        line
        for text in sentences
        for line in textwrap.wrap(text, int(width * _NOTE_LETTERS_AN_INCH))
    ]
    note = "\n".join(lines)
    figure.text(
        0.01, 0, note, size=_NOTE_POINTS, color=GREY, va="top", parse_math=False, in_layout=False
    )
    return Bbox([[0, -1.3 * len(lines) * _NOTE_POINTS / 72], [width, height]])
