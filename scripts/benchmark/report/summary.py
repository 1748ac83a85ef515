"""The few sentences that open the report: how the first method of each task fared."""

from collections.abc import Iterator

import pandas as pd

from benchmark.report.style import PLACE, Tables


def sentences(tables: Tables) -> Iterator[str]:
    firsts = tables.measured.drop_duplicates(PLACE)
    best = tables["versus"][tables["versus"]["is_best_peer"].astype(bool)]
    for method, own in firsts.groupby("method", sort=False):
        if len(scored := own.dropna(subset="fdr")):
            failed = scored[scored["fdr_held"].ne(True)]
            yield (
                f"{method}'s FDR is shown to be above {tables.alpha:g} in {len(failed)} of "
                f"{len(scored)} scenarios and sizes{_listed(failed, '{fdr:.2f}')}."
            )
        if len(leads := best[best["baseline"] == method]):
            ahead, behind = (leads[leads["outcome"] == word] for word in ("ahead", "behind"))
            by = "{lead:+.2f} against {method}"
            yield (
                f"In power at equal true FDR, {method} is ahead of the best peer in {len(ahead)} "
                f"of {len(leads)}{_listed(ahead, by)}, and behind in {len(behind)}"
                f"{_listed(behind, by)}. In any others, the interval includes no difference."
            )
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
