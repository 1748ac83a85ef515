"""The report: one HTML file that holds its figures and needs no network."""

from base64 import b64encode
from pathlib import Path

import jinja2
import pandas as pd

from benchmark.config import REPOSITORY
from benchmark.storage import read_table, replacing

_TABLES = ("summary", "runs", "ranking", "claims", "cases", "methods")


def write(folder: str, alpha: float, fidelity: list[str]) -> None:
    results = Path(folder)
    tables = {name: read_table(results / "tables" / f"{name}.tsv") for name in _TABLES}
    keys = ["method", "scenario", "n_cells"]
    ranks = tables["ranking"].astype({"n_cells": int}).set_index(keys).add_prefix("rank_")
    summary = tables["summary"].join(ranks, on=keys)
    baseline = summary[summary["method"] == summary["method"].iloc[0]].set_index(keys[1:])
    summary = summary.join(
        baseline[["cpu_seconds", "extrapolated"]].add_prefix("baseline_"), on=keys[1:]
    )

    def image(name: str) -> str:
        content = (results / "figures" / f"{name}.png").read_bytes()
        return f"data:image/png;base64,{b64encode(content).decode()}"

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(REPOSITORY / "workflow" / "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    environment.tests["known"] = pd.notna
    page = environment.get_template("report.html.j2").render(
        tables | {"summary": summary},
        name=results.name,
        alpha=alpha,
        fidelity=fidelity,
        image=image,
    )
    with replacing(results / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")


def _number(value: float, form: str = "") -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    return format(value, form or (",.0f" if value >= 100 else ".3g"))
