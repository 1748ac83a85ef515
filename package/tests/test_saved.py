"""An AnnData that was saved and opened again: lazily, or with CellRank's fates."""

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray
from truth import trajectory

import ptde
from ptde.cli import main
from ptde.matrix import sources

pytestmark = pytest.mark.filterwarnings("ignore:.*zarr")
CALLS = {
    "test": lambda data: ptde.association_test(data, "time", covariates="mouse"),
    "columns": lambda data: ptde.association_test(data, data.obs["day"], depth=None),
    "mask": lambda data: ptde.association_test(data, "time", genes=data.var["is_chosen"]),
    "obsm": lambda data: ptde.association_test(data, "both"),
    "trends": lambda data: ptde.trends(data, "day", genes=data.var_names[:2]),
    "conditions": lambda data: ptde.condition_test(data, "time", "arm", samples="mouse"),
    "lineages": lambda data: ptde.lineage_test(data, "time", weights="lineages_fwd"),
}


@pytest.fixture(scope="module")
def adata():
    data = trajectory(400, 260, n_changing=20)
    time, place = data.obs["time"].to_numpy(), np.arange(400)
    days = pd.qcut(time, 3, labels=["d0", "d2", "d10"])
    data.obs = pd.DataFrame({"time": time, "day": days}, data.obs_names)
    data.obs["mouse"] = pd.Categorical([f"m{i}" for i in place % 8])
    data.obs["arm"] = pd.Categorical(np.where(place % 8 < 4, "control", "drug"))
    is_beta = place // 8 % 2 == 0
    ends = pd.Categorical(np.where(is_beta, "Beta", "Alpha"), ["Beta", "Alpha"])
    data.obs["term_states_fwd"] = pd.Series(ends, data.obs_names).where(days == "d10")
    data.obsm["lineages_fwd"] = np.column_stack([is_beta, ~is_beta]).astype(float)
    data.obsm["both"] = pd.DataFrame({"a": time, "b": -time}, data.obs_names)
    data.var["is_chosen"] = np.arange(260) < 9
    return data


@pytest.fixture(scope="module", params=["h5ad", "zarr", "obs alone"])
def lazy(request, adata, tmp_path_factory):
    data = adata.copy()
    ptde.association_test(data, "time", key_added="stored")
    if request.param == "obs alone":  # the same class of table, which needs no dask
        data.obs = xarray.Dataset.from_dataframe(adata.obs.rename_axis("cell"))
        assert not isinstance(data.obs, pd.DataFrame)
        return data
    pytest.importorskip("dask", reason="read_lazy needs dask")
    path = tmp_path_factory.mktemp("lazy") / f"cells.{request.param}"
    getattr(data, f"write_{request.param}")(path)
    return anndata.experimental.read_lazy(path)


@pytest.mark.parametrize("call", CALLS)
def test_a_lazy_anndata_gives_the_same_table(adata, lazy, call):
    pd.testing.assert_frame_equal(CALLS[call](lazy), CALLS[call](adata))


@pytest.mark.parametrize("layout", ["tocsr", "tocsc", "toarray"])
def test_a_large_lazy_matrix_is_streamed(adata, tmp_path, monkeypatch, layout):
    pytest.importorskip("dask", reason="read_lazy needs dask")
    monkeypatch.setattr(sources, "LOADED_WHOLE", 0)
    anndata.AnnData(getattr(adata.X, layout)(), adata.obs, adata.var).write_h5ad(
        tmp_path / "a.h5ad"
    )
    data = anndata.experimental.read_lazy(tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(CALLS["test"](data), CALLS["test"](adata))


def test_a_lazy_anndatas_stored_result_is_grouped_and_drawn(adata, lazy):
    expected = ptde.modules(adata, "time", result=ptde.association_test(adata, "time"))
    pd.testing.assert_frame_equal(ptde.modules(lazy, "time", result=lazy.uns["stored"]), expected)
    plt.switch_backend("agg")
    axes = ptde.pl.genes(lazy, "time", result=lazy.uns["stored"], n_genes=1, color="mouse")
    best = lazy.uns["stored"]["result"]["score"].to_numpy()
    assert adata.var_names[np.nanargmax(best)] in np.ravel(axes)[0].get_title()
    plt.close("all")


def test_a_subset_that_cannot_store_a_result_is_refused_before_the_test(adata, lazy, tmp_path):
    adata.write_h5ad(tmp_path / "cells.h5ad")
    for data in (lazy, anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")):
        with pytest.raises(ptde.InputError, match="to_memory"):
            ptde.association_test(data[:300], "time", key_added="again")


@pytest.mark.parametrize(
    "saved",
    [lambda fates: fates, lambda fates: 0.9 * fates + 0.05, lambda fates: fates[:, ::-1]],
    ids=["in order", "no cell is certain", "shuffled"],
)
def test_saved_fates_get_their_names_back(adata, tmp_path, saved):
    data = adata.copy()
    data.obsm["lineages_fwd"] = saved(adata.obsm["lineages_fwd"])
    data.write_h5ad(tmp_path / "cells.h5ad")
    options = ["--pseudotime", "time", "--weights", "lineages_fwd", "-o", str(tmp_path / "o.csv")]
    assert main(["test", str(tmp_path / "cells.h5ad"), *options]) == 0
    beta = pd.read_csv(tmp_path / "o.csv").query("lineage == 'Beta'")
    expected = ptde.association_test(adata, "time", weights=adata.obsm["lineages_fwd"][:, 0])
    np.testing.assert_allclose(beta["pvalue"], expected["pvalue"])


def test_fates_stay_numbered_if_the_states_do_not_fit_them(adata):
    data = adata.copy()
    data.obs["term_states_fwd"] = data.obs["term_states_fwd"].cat.add_categories("Delta")
    table = ptde.association_test(data, "time", weights="lineages_fwd")
    assert list(table["lineage"].unique()) == ["weights1", "weights2"]
