"""The report: one HTML file that holds its figures and needs no network."""

from base64 import b64encode
from pathlib import Path

import jinja2
import pandas as pd

from benchmark.plan.plugins import REPOSITORY
from benchmark.report.scoreboard import SHADES, boards
from benchmark.report.style import KEY, PLACE, Tables
from benchmark.report.summary import sentences
from benchmark.storage import replacing

_TEMPLATES = REPOSITORY / "workflow" / "report"
_SHOWN = ("runs", "versus", "cases", "methods", "metrics")


def write(tables: Path, figures: Path, alpha: float, fidelity: list[str], report: Path) -> None:
    data = Tables(tables, alpha)
    ranks = data["ranking"].astype({"n_cells": int}).set_index(KEY).add_prefix("rank_")
    summary = data["summary"].join(ranks, on=KEY)
    baselines = summary.drop_duplicates(PLACE).set_index(PLACE)[["cpu_seconds", "extrapolated"]]
    summary = summary.join(baselines.add_prefix("baseline_"), on=PLACE)

    def image(name: str) -> str:
        return f"data:image/png;base64,{b64encode((figures / f'{name}.png').read_bytes()).decode()}"

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    environment.tests["known"] = pd.notna
    page = environment.get_template("report.html.j2").render(
        {name: data[name] for name in _SHOWN},
        summary=summary,
        claims=data["claims"].fillna(""),
        headlines=list(sentences(data)),
        origins=data.origins(),
        boards=list(boards(data)),
        shades=SHADES,
        name=report.parent.name,
        alpha=alpha,
        fidelity=fidelity,
        image=image,
    )
    with replacing(report) as draft:
        draft.write_text(page, encoding="utf-8")


def _number(value: float, form: str = "") -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    return format(value, form or (",.0f" if value >= 100 else ".3g"))
