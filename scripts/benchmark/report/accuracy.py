"""Panel d, the FDR-power curves, and power by sparsity."""

import numpy as np
from matplotlib.figure import Figure, FigureBase

from benchmark.report.style import (
    GREY,
    KEY,
    PALE,
    Tables,
    by_place,
    describe,
    error_bars,
    mark,
    say_empty,
)

_SCORES = {"fdr": "FDR", "power": "Power", "power_at_fdr": "Power at equal FDR"}


def draw(figure: FigureBase, tables: Tables) -> None:
    rows = tables.in_focus(tables.measured).dropna(subset=["fdr", "power_at_fdr"], how="all")
    rows = rows[rows["n_cells"] == tables.case("focus")["n_cells"]].reset_index(drop=True)
    if rows.empty:
        return say_empty(figure, "No finished run has a known truth.")
    figure.suptitle(f"Accuracy ({describe(rows.iloc[0])})")
    baseline, matched = rows["method"].iloc[0], tables.in_focus(tables["matched"])
    same_genes = rows.loc[rows["extrapolated"], ["method", "n_cells"]].join(
        matched[matched["method"] == baseline].set_index(["against", "n_cells"])[list(_SCORES)],
        on=["method", "n_cells"],
    )
    axes = figure.subplots(1, len(_SCORES), sharey=True)
    for ax, (name, label) in zip(axes, _SCORES.items(), strict=True):
        for place, method in rows["method"].items():
            own = rows.loc[[place]]
            bars = error_bars(own, name) if f"{name}_low" in own else None
            mark(ax, own[name], [place], tables.colours[method], own["extrapolated"], xerr=bars)
        crosses = ax.scatter(same_genes[name], same_genes.index + 0.25, 20, GREY, "x", lw=1)
        ax.set_xlabel(label)
        if name != "fdr":
            ax.set_xlim(min(0.9, ax.get_xlim()[0]), 1.01)
        ax.locator_params(axis="x", nbins=3, prune=None if name == "fdr" else "lower")
        ax.grid(axis="x", color=PALE)
    axes[0].axvline(tables.alpha, color="black", ls="--", lw=0.8)
    labels = [
        f"{row.method}\n{row.genes_scored:,.0f} genes \N{MULTIPLICATION SIGN} {row.replicates}"
        for row in rows.itertuples()
    ]
    axes[0].set_yticks(rows.index, labels, size=8)
    axes[0].set_ylim(len(rows) - 0.4, -0.6)
    if len(same_genes):
        figure.legend([crosses], [f"{baseline} on the same genes"], loc="outside lower right")


def curves(figure: Figure, tables: Tables) -> None:
    """A mark stands where a method's own q-values put it."""
    points, summary = tables["curves"], tables["summary"].set_index(KEY)
    points = points[points["method"].isin(tables.colours)]
    for ax, shown in by_place(figure, tables, points, "True FDR", "Power"):
        widest = shown["fdr"].max()
        for key, line in shown.groupby(KEY, sort=False):
            row, colour = summary.loc[key], tables.colours[key[0]]
            is_first = key[0] == shown["method"].iloc[0]
            ax.plot(line["fdr"], line["power"], color=colour, lw=1 + is_first, zorder=2 + is_first)
            shape = ">" if row["fdr"] > widest else "o"
            place = min(row["fdr"], widest), row["power"]
            ax.scatter(*place, s=24, c=colour, marker=shape, edgecolors="white", lw=0.5, zorder=4)
        ax.axvline(tables.alpha, color=GREY, ls="--", lw=0.8)


def by_sparsity(figure: Figure, tables: Tables) -> None:
    """For each scenario, at the smallest size, where sparse genes are hardest to find."""
    rows = tables["sparsity"]
    rows = rows[rows["n_cells"] == rows.groupby("scenario")["n_cells"].transform("min")]
    tops = np.unique(rows["zero_share_to"])
    for ax, shown in by_place(figure, tables, rows, "Share of zeros, up to", "Power"):
        for method, own in shown.groupby("method", sort=False):
            slots = tops.searchsorted(own["zero_share_to"])
            ax.plot(slots, own["power"], "o-", color=tables.colours[method], lw=1, ms=3)
        ax.set_xticks(range(len(tops)), [f"{top:.0%}" for top in tops])
        ax.set_ylim(-0.04, 1.04)
