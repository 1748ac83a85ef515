"""The few sentences that open the report: how the first method of each task fared."""

from collections.abc import Iterator

import pandas as pd

from benchmark.report.style import PLACE, Tables


def sentences(tables: Tables) -> Iterator[str]:
    firsts = tables.measured.drop_duplicates(PLACE)
    best = tables["versus"][tables["versus"]["is_best_peer"].astype(bool)]
    for method, own in firsts.groupby("method", sort=False):
        parts = []
        if len(scored := own.dropna(subset="fdr")):
            failed = scored[scored["fdr_held"].ne(True)]
            parts.append(
                f"Its FDR is clearly above {tables.alpha:g} in {len(failed) or 'none'} of "
                f"{len(scored)} scenarios and sizes{_listed(failed, '{fdr:.2f}')}."
            )
        if len(leads := best[best["baseline"] == method]):
            ahead, behind = (leads[leads["outcome"] == word] for word in ("ahead", "behind"))
            by = "{lead:+.2f} against {method}"
            parts.append(
                f"In power at equal true FDR it is clearly ahead of the best peer in "
                f"{len(ahead) or 'none'} of {len(leads)}{_listed(ahead, by)}, and clearly behind "
                f"in {len(behind) or 'none'}{_listed(behind, by)}."
            )
        if parts:
            yield " ".join([f"{method}:", *parts])
    yield from _speed(tables)


def _listed(rows: pd.DataFrame, figure: str) -> str:
    form = "{scenario} at {n_cells:,} cells, " + figure
    return f" ({'; '.join(form.format(**row) for _, row in rows.iterrows())})" if len(rows) else ""


def _speed(tables: Tables) -> Iterator[str]:
    case, rows = tables.case("focus"), tables.in_focus(tables.measured)
    rows = rows[rows["n_cells"] == case["n_cells"]].dropna(subset="cpu_seconds")
    if len(rows):
        times = [
            f"{row.method} {'about ' * row.extrapolated}{float(f'{row.cpu_seconds:.2g}'):,g}"
            for row in rows.sort_values("cpu_seconds").itertuples()
        ]
        size = f"{case['n_cells']:,} cells x {case['n_genes']:,} genes"
        yield f"CPU seconds for {size}: {', '.join(times)}."
