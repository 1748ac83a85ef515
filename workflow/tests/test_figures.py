import pandas as pd
from matplotlib.figure import Figure

from benchmark.report import case_study, runtime
from benchmark.report.style import Tables


def tables(folder, **rows):
    for name, row in rows.items():
        pd.DataFrame([row]).to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    return Tables(folder, 0.05)


def test_genes_are_counted_in_whole_numbers(tmp_path, monkeypatch):
    overlap = {"found_by": "a", "among": "a", "n_genes": 2, "sparse_share": 0.5, "genes_shared": 9}
    rows = {
        "overlap": overlap,
        "methods": {"method": "a", "task": "t"},
        "cases": {"case_study": True},
    }
    monkeypatch.setattr(case_study, "describe", lambda case: "")
    figure = Figure()
    case_study.draw_overlap(figure, tables(tmp_path, **rows))
    assert list(figure.axes[0].get_yticks()[:3]) == [0, 1, 2]


def test_the_time_axis_has_numbers_when_times_are_close(tmp_path):
    key = {"method": "a", "scenario": "s", "n_cells": 300, "role": "peer", "extrapolated": False}
    summary = key | {"cpu_seconds": 0.031, "wall_seconds": 0.033, "wall_basis": "one process"}
    summary["status"] = "ok"
    case = {"scenario": "s", "n_genes": 9, "focus": True}
    figure = Figure()
    runtime.draw(figure, tables(tmp_path, summary=summary, cases=case, methods=key | {"task": "t"}))
    low, high = figure.axes[0].get_ylim()
    assert sum(low <= tick <= high for tick in figure.axes[0].get_yticks()) >= 2
