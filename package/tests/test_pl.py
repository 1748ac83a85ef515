"""What each plot draws, read back from its axes."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from matplotlib.colors import to_hex
from scipy import sparse, stats

import ptde
from ptde.pl.panels import caption

PEAKS = {"$late_$": 0.85, "NA": 0.15, "_middle": 0.5}


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def adata():
    rng = np.random.default_rng(1)
    time = rng.random(600)
    size = rng.uniform(0.5, 2, 600) * (1 + time)
    means = np.outer(size, np.ones(250))
    means[:, :3] *= 0.2 + 8 * np.exp(-((np.subtract.outer(time, [*PEAKS.values()]) / 0.15) ** 2))
    obs = pd.DataFrame({"time": time, "size": size, "fate": rng.random(600)})
    obs["early"] = obs["time"].where(time < 0.6, np.inf)
    obs["day"] = pd.cut(time, 3, labels=["E9", "E10", "E11"])
    obs.index = obs.index.astype(str)
    var = pd.DataFrame(index=[*PEAKS, *(f"g{i}" for i in range(247))])
    counts = sparse.csr_matrix(rng.poisson(means).astype(np.float32))
    return AnnData(counts, obs, var, layers={"doubled": 2 * counts})


def render(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)


def labels(texts):
    return [text.get_text() for text in texts]


@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.parametrize("layout", ["tocsr", "tocsc", "toarray"])
def test_genes_shows_the_cells_and_the_trend(adata, tmp_path, layout, backed):
    data = AnnData(getattr(adata.X, layout)(), adata.obs, adata.var)
    if backed:
        data.write_h5ad(tmp_path / "cells.h5ad")
        data = read_h5ad(tmp_path / "cells.h5ad", backed="r")
    names = ["_middle", "$late_$"]
    used = adata[np.isfinite(adata.obs["early"])]
    for ax, name in zip(
        ptde.pl.genes(data, "early", names, scale_counts=False), names, strict=True
    ):
        points = np.column_stack([used.obs["time"], used.to_df()[name]])
        np.testing.assert_array_equal(ax.collections[0].get_offsets(), points)
        trend = ptde.trends(adata, "early", genes=name)
        np.testing.assert_allclose(ax.lines[0].get_xydata(), trend[["pseudotime", "expression"]])
        outline = ax.collections[1].get_paths()[0].vertices[:, 1]
        np.testing.assert_allclose(np.unique(outline), np.unique(trend[["lower", "upper"]]))
        assert ax.get_title() == name


@pytest.mark.parametrize("fitted", [False, True])
def test_counts_are_shown_at_the_depth_of_the_trend(adata, fitted):
    result = ptde.association_test(adata, "time", depth="size")
    trends = ptde.trends(adata, "time", depth="size") if fitted else None
    ax = ptde.pl.genes(adata, "time", "NA", result=result, trends=trends)
    expected = adata.to_df()["NA"] / adata.obs["size"] * adata.obs["size"].mean()
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 1], expected)
    ax = ptde.pl.genes(adata, "time", "NA", trends=trends, depth=None)
    np.testing.assert_array_equal(ax.collections[0].get_offsets()[:, 1], adata.to_df()["NA"])


def test_genes_draws_a_sample_on_given_axes(adata):
    ax = plt.subplot()
    assert ptde.pl.genes(adata, "time", "$late_$", ax=ax, max_cells=50) is ax
    assert len(ax.collections[0].get_offsets()) == 50
    render(ax)


def test_result_sets_the_matrix_and_adjustment(adata):
    options = {"layer": "doubled", "depth": None, "covariates": "fate"}
    result = ptde.association_test(adata, "time", **options)
    ax = ptde.pl.genes(adata, "time", "NA", result=result)
    trend = ptde.trends(adata, "time", genes="NA", **options)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), trend["expression"])
    assert ax.get_title() == f"NA\n{caption(result.loc['NA'])}"


@pytest.mark.parametrize("name", ["weights", "depth", "covariates"])
def test_result_cannot_be_drawn_without_its_vectors(adata, name):
    options = {name: adata.obs["fate"].to_numpy()}
    result = ptde.association_test(adata, "time", **options)
    with pytest.raises(ptde.InputError, match=f"Pass the same `{name}`"):
        ptde.pl.heatmap(adata, "time", result=result)
    ax = ptde.pl.genes(adata, "time", "NA", result=result, **options)
    trend = ptde.trends(adata, "time", genes="NA", **options)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), trend["expression"])


def test_a_recoded_series_is_not_taken_for_its_namesake(adata):
    recoded = (adata.obs["fate"] > 0.5).rename("fate")
    result = ptde.association_test(adata, "time", covariates=recoded)
    with pytest.raises(ptde.InputError, match="Pass the same `covariates`"):
        ptde.pl.genes(adata, "time", "NA", result=result)
    result = ptde.association_test(adata, "time", covariates=adata.obs["fate"])
    ax = ptde.pl.genes(adata, "time", "NA", result=result)
    trend = ptde.trends(adata, "time", genes="NA", covariates="fate")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), trend["expression"])


@pytest.mark.parametrize(
    ("log10_pvalue", "text"),
    [(np.log10(0.25), "0.25"), (np.log10(9.7e-6), "1e-5"), (-4000 + np.log10(3), "3e-4000")],
)
def test_caption_survives_underflow(log10_pvalue, text):
    row = pd.Series({"log2_range": np.log2(1234), "log10_pvalue": log10_pvalue})
    assert caption(row) == f"1,200-fold, p = {text}"


@pytest.mark.parametrize("fitted", [False, True])
def test_heatmap_orders_discoveries_by_peak(adata, fitted):
    times = ["early", "time"]
    result = ptde.association_test(adata, times)
    trends = ptde.trends(adata, times, genes=sorted(PEAKS)) if fitted else None
    ax = ptde.pl.heatmap(adata, times, result=result, trends=trends, n_genes=3, lineage="time")
    assert labels(ax.get_yticklabels()) == ["NA", "_middle", "$late_$"]
    picture = ax.images[0].get_array()
    np.testing.assert_allclose(picture.argmax(1) / picture.shape[1], [0.15, 0.5, 0.85], atol=0.07)
    render(ax)
    with pytest.raises(ptde.InputError, match="Set `lineage`"):
        ptde.pl.heatmap(adata, times, result=result)


def test_time_points_keep_their_names(adata):
    ax = ptde.pl.heatmap(adata, "day", adata.var_names)
    assert labels(ax.get_xticklabels()) == ["E9", "E10", "E11"]
    assert len(ax.get_yticklabels()) <= 80
    assert np.unique(ax.images[0].get_array(), axis=1).shape == (250, 3)


def test_qq_puts_uniform_pvalues_on_the_diagonal():
    logs = np.log10(np.arange(1, 50_001) / 50_001)
    logs[0] = -5000
    table = pd.DataFrame({"log10_pvalue": [np.nan, *logs[::-1]], "lineage": "_$a_$"})
    ax = ptde.pl.qq(table)
    expected, observed = ax.lines[0].get_data()
    assert observed[0] == 5000
    assert len(observed) <= 2000
    np.testing.assert_allclose(observed[1:], expected[1:])
    assert labels(ax.get_legend().get_texts()) == ["_$a_$"]
    render(ax)


@pytest.mark.parametrize("depth", ["auto", "size"])
def test_depth_reports_the_correlation_in_all_cells_of_the_lineage(adata, depth):
    values = ptde.depth_score(adata) if depth == "auto" else adata.obs[depth]
    used = adata.obs["fate"] >= 0.5
    correlation = stats.spearmanr(adata.obs["time"][used], values[used]).statistic
    ax = ptde.pl.depth(adata, "time", depth=depth, weights=1.0 * used, max_cells=20)
    assert ax.get_title() == f"Spearman correlation {correlation:.2f}"


@pytest.mark.parametrize("plot", [ptde.pl.genes, ptde.pl.heatmap])
def test_a_result_of_other_data_is_refused(adata, plot):
    result = ptde.association_test(adata, "time")
    with pytest.raises(ptde.InputError, match="test of 'time', not of 'fate'"):
        plot(adata, "fate", "NA", result=result)
    with pytest.raises(ptde.InputError, match="600 of 600, and this plot has 500 of 500"):
        plot(adata[:500], "time", "NA", result=result)
    with pytest.raises(ptde.InputError, match="other cells"):
        plot(adata, adata.obs["early"].to_numpy(), "NA", result=result)


def test_a_result_fits_its_pseudotime_in_any_form(adata):
    vector = adata.obs["time"].to_numpy()
    for tested, drawn in [("time", vector), (vector, "time"), (["early", "time"], "time")]:
        result = ptde.association_test(adata, tested)
        title = f"NA\n{caption(result.loc[['NA']].iloc[-1])}"
        assert ptde.pl.genes(adata, drawn, "NA", result=result).get_title() == title
    result.attrs = {}
    assert ptde.pl.genes(adata[:500], "time", "NA", result=result).get_title() == title


@pytest.mark.parametrize("reopened", [False, True])
@pytest.mark.parametrize("options", [{}, {"layer": "doubled", "covariates": ["fate", "size"]}])
def test_a_stored_result_draws_like_its_table(adata, tmp_path, reopened, options):
    data = adata.copy()
    table = ptde.association_test(data, ["early", "time"], key_added="de", **options)
    if reopened:
        data.write_h5ad(tmp_path / "cells.h5ad")
        data = read_h5ad(tmp_path / "cells.h5ad")
    stored = data.uns["de"]
    ours, expected = (ptde.pl.genes(data, "time", "NA", result=r) for r in (stored, table))
    assert ours.get_title() == expected.get_title()
    np.testing.assert_array_equal(ours.lines[0].get_xydata(), expected.lines[0].get_xydata())
    ours, expected = (ptde.pl.heatmap(data, "time", result=r) for r in (stored, table))
    assert labels(ours.get_yticklabels()) == labels(expected.get_yticklabels())
    np.testing.assert_array_equal(ours.images[0].get_array(), expected.images[0].get_array())
    np.testing.assert_allclose(
        ptde.pl.qq(stored).lines[1].get_ydata(),
        -np.sort(table.query("lineage == 'time'")["log10_pvalue"]),
    )
    assert not stored["result"].attrs
    with pytest.raises(ptde.InputError, match="other cells"):
        ptde.pl.genes(data[:500], "time", "NA", result=stored)
    with pytest.raises(ptde.InputError, match="must be a table"):
        ptde.pl.qq(stored["params"])


def test_a_result_stored_by_the_first_release_is_drawn_as_it_was_tested(adata, tmp_path, caplog):
    options = {"layer": "doubled", "depth": "size", "covariates": ["fate"]}
    params = {"version": "0.1.0", "matrix": "layer: doubled", "scale": "counts", "min_cells": 5}
    params |= {"depth": "obs: size", "covariates": ["fate"], "covariate_kinds": ["continuous"]}
    params |= {"lineages": ["time"], "n_cells": [600], "n_cells_left_out": [0], "n_strata": [4]}
    table = pd.DataFrame(
        {"tau_star": 0.1, "pvalue": [1e-4, 1e-9, 0.5], "log10_pvalue": [-4, -9, -0.3]},
        index=pd.Index(PEAKS, name="gene"),
    ).assign(qvalue=[2e-4, 3e-9, 0.5], effect=0.2, log2_fold_change=1.0, peak=0.5, shape="peak")
    data = adata.copy()
    table = table.assign(n_cells=600, n_detected=300, status="ok")
    data.uns["de"] = {"ptde_format": 1, "params": params, "result": table}
    data.write_h5ad(tmp_path / "old.h5ad")
    data = read_h5ad(tmp_path / "old.h5ad")
    axes = ptde.pl.genes(data, "time", result=data.uns["de"])
    assert [ax.get_title().split("\n")[0] for ax in axes] == ["NA", "$late_$"]
    trend = ptde.trends(adata, "time", genes="NA", **options)
    np.testing.assert_allclose(axes[0].lines[0].get_ydata(), trend["expression"])
    assert "'fate' is read from obs" in caplog.text


def test_genes_are_chosen_by_score(adata):
    result = ptde.association_test(adata, "time").loc[list(PEAKS)]
    for order in (["NA", "_middle"], ["$late_$", "NA"]):
        result["score"] = pd.Series([2.0, 1.0], order).reindex(result.index, fill_value=0.0)
        axes = ptde.pl.genes(adata, "time", result=result, n_genes=2)
        assert [ax.get_title().split("\n")[0] for ax in axes] == order


def test_a_result_that_left_out_a_small_batch_is_drawn(adata):
    data = adata.copy()
    data.obs["batch"] = np.where(np.arange(600) < 2, "tiny", "main")
    result = ptde.association_test(data, "time", covariates="batch")
    assert result["n_cells"].iloc[0] == 598
    assert "-fold, p = " in ptde.pl.genes(data, "time", "NA", result=result).get_title()


def test_groups_share_a_scale_whatever_their_depth():
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"time": rng.random(1200), "donor": np.arange(1200) % 6}).rename(index=str)
    obs["arm"] = np.where(obs["donor"] < 3, "_deep", "shallow")
    means = np.outer(np.where(obs["arm"] == "_deep", 6.0, 2.0), np.ones(250))
    means[obs["arm"] == "shallow", 1] *= 2
    data = AnnData(rng.poisson(means), obs)
    result = ptde.condition_test(data, "time", "arm", samples="donor")
    same, doubled = ptde.pl.genes(data, "time", ["0", "1"], result=result)
    for ax, expected in ((same, [4, 4]), (doubled, [4, 8])):
        np.testing.assert_allclose([ln.get_ydata().mean() for ln in ax.lines], expected, rtol=0.08)
    (legend,) = same.figure.legends
    assert labels(legend.get_texts()) == ["_deep", "shallow"]
    colours = [to_hex(line.get_color()) for line in same.lines]
    assert colours == [to_hex(line.get_color()) for line in legend.get_lines()]
    assert len(set(colours)) == 2


def test_lineages_are_overlaid_and_cells_coloured(adata):
    data = adata.copy()
    data.uns["day_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    ax = ptde.pl.genes(data, ["early", "time"], "NA", color="day")
    assert [round(line.get_xdata()[-1], 1) for line in ax.lines] == [0.6, 1.0]
    dots = ax.collections[0]
    days = pd.cut(np.asarray(dots.get_offsets())[:, 0], 3, labels=False)
    np.testing.assert_array_equal(dots.get_facecolors()[:, :3].argmax(axis=1), days)
    keys = [labels(legend.get_texts()) for legend in ax.figure.legends]
    assert keys == [["early", "time"], ["E9", "E10", "E11"]]
    render(ax)


def test_heatmap_keeps_a_given_order(adata):
    ax = ptde.pl.heatmap(adata, "time", list(PEAKS), sort=False)
    assert labels(ax.get_yticklabels()) == list(PEAKS)
    peaks = ax.images[0].get_array().argmax(axis=1) / 300
    np.testing.assert_allclose(peaks, list(PEAKS.values()), atol=0.07)


def test_heatmap_shows_modules_annotations_and_chosen_names(adata):
    modules = pd.Series(np.repeat(["b", "a"], [3, 197]), adata.var_names[:200])
    shown = {"modules": modules, "annotations": ["day", "size"], "labels": ["NA", "$late_$"]}
    ax = ptde.pl.heatmap(adata, "time", **shown)
    assert labels(ax.get_yticklabels()) == ["NA", "$late_$"]
    assert [line.get_ydata()[0] for line in ax.lines[:2]] == [197, 199]
    assert np.diff(ax.get_yticks()) > 3
    margins = {each.get_label(): each for each in ax.child_axes}
    assert labels(margins["modules"].get_yticklabels()) == ["a", "b"]
    np.testing.assert_allclose(margins["modules"].get_yticks(), [98, 198])
    strip = margins["day"].images[0].get_array()[:, [50, 150, 250]]
    assert (strip == strip[0]).all()
    (legend,) = ax.artists
    assert labels(legend.get_texts()) == ["E9", "E10", "E11"]
    assert list(map(to_hex, strip[0])) == [to_hex(ln.get_color()) for ln in legend.get_lines()]
    render(ax)
    assert legend.get_window_extent().x1 <= ax.figure.bbox.x1
    with pytest.raises(ptde.InputError, match="'g246', with no row"):
        ptde.pl.heatmap(adata, "time", modules=modules, labels="g246")


def test_saved_text_can_be_edited(adata):
    figure, pdf, svg = ptde.pl.genes(adata, "time", "NA").figure, io.BytesIO(), io.BytesIO()
    figure.savefig(pdf, format="pdf")
    figure.savefig(svg, format="svg")
    assert b"/FontFile2" in pdf.getvalue() and b"/Type3" not in pdf.getvalue()
    assert b">Pseudotime</text>" in svg.getvalue()
    assert plt.rcParams["pdf.fonttype"] == 3
