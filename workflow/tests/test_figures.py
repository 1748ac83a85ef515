import pandas as pd
from matplotlib.figure import Figure

from benchmark.figures import case_study
from benchmark.figures.style import Tables


def test_genes_are_counted_in_whole_numbers(tmp_path, monkeypatch):
    overlap = {"found_by": "a", "among": "a", "n_genes": 2, "sparse_share": 0.5, "genes_shared": 9}
    rows = {"overlap": overlap, "methods": {"method": "a"}, "cases": {"case_study": True}}
    for name, row in rows.items():
        pd.DataFrame([row]).to_csv(tmp_path / f"{name}.tsv", sep="\t", index=False)
    monkeypatch.setattr(case_study, "describe", lambda case: "")
    figure = Figure()
    case_study.draw_overlap(figure, Tables(tmp_path, 0.05))
    assert list(figure.axes[0].get_yticks()[:3]) == [0, 1, 2]
