"""The compiled trend test against the equations of docs/method.md."""

import anndata
import numpy as np
import pandas as pd
import pytest
from plain_trend import trend_pvalues
from truth import counts, first_component, trajectory

import ptde
from ptde.stats.trend import TrendTest


def assert_agree(adata, result, least=1e-3, **options):
    genes = np.flatnonzero(result.trend_pvalue > 1e-200)[:150]
    y, time = adata.to_df().to_numpy(float), adata.obs.time.to_numpy(float)
    expected = trend_pvalues(y, time, adata.obs_names, genes, **options)
    assert len(genes) == 150 and expected.min() < least and expected.max() > 0.9
    found = result.trend_pvalue.iloc[genes]
    np.testing.assert_allclose(np.log(found), np.log(expected), rtol=1e-4, atol=1e-4)


@pytest.fixture
def fitted(monkeypatch):
    """What the package hands to its trend test, for the steps that the page gives in words."""
    seen, original = {}, TrendTest.__init__

    def record(self, timeline, null, min_cells):
        seen.update(timeline=timeline, null=null)
        original(self, timeline, null, min_cells)

    monkeypatch.setattr(TrendTest, "__init__", record)
    return seen


def by_row(adata, timeline, values):
    """From the package's order of cells to the matrix's."""
    hashes = pd.util.hash_array(adata.obs_names.to_numpy(object))
    return values[pd.Index(timeline.hashes).get_indexer(hashes)]


@pytest.mark.parametrize(
    ("n_cells", "options"),
    [
        (50, {"fold": 30}),
        (800, {}),
        (800, {"batches": 3}),
        (400, {"time_points": 5}),
        (400, {"time_points": 4, "batches": 2}),
    ],
)
def test_from_the_counts_alone(n_cells, options):
    adata = trajectory(n_cells, drift=3, n_changing=60, **options)
    batch = adata.obs.get("batch")
    result = ptde.association_test(adata, "time", covariates=batch, inferred=False)
    assert_agree(adata, result, strata=None if batch is None else batch.cat.codes.to_numpy())


def test_rare_genes_brief_changes_and_a_given_depth():
    rng = np.random.default_rng(0)
    time, depth = np.maximum(rng.random(700), 0.2), rng.lognormal(0, 0.8, 700)
    folds = np.where(abs(time - 0.6) < 0.02, np.resize([8, 0.05, 1, 1, 1], (400, 1)), 1).T
    adata = anndata.AnnData(counts(rng, np.outer(depth, rng.lognormal(-2, 2, 400)) * folds))
    adata.obs["time"] = time
    result = ptde.association_test(adata, "time", depth=depth, inferred=False)
    assert (result.n_detected[:150].between(5, 10)).sum() > 5
    assert_agree(adata, result, given_depth=depth)


def test_a_continuous_covariate(fitted):
    adata = trajectory(800, drift=2, n_changing=60)
    covariate = adata.obs.time.to_numpy() + np.random.default_rng(0).normal(0, 0.6, 800)
    result = ptde.association_test(adata, "time", covariates=covariate, inferred=False)
    strata = by_row(adata, fitted["timeline"], fitted["timeline"].strata)
    assert_agree(adata, result, strata=strata, covariate=covariate)


def test_shifts_and_inflation(fitted):
    rng = np.random.default_rng(0)
    time = rng.random(3000)
    logs = np.outer(time + rng.normal(size=3000), rng.normal(0, 0.3, 400))
    logs += np.outer(time, 2 * (np.arange(400) < 30))
    adata = anndata.AnnData(counts(rng, np.exp(logs + rng.normal(0, 1, 400))))
    adata.obs["time"] = time
    result, null = ptde.association_test(adata, "time"), fitted["null"]
    assert null.leak > 0.05
    exposure = by_row(adata, fitted["timeline"], null.exposure)
    assert_agree(adata, result, leaky=(exposure, null.scores, null.shifts, null.leak))


def test_overfit():
    rng = np.random.default_rng(0)
    time = rng.random(1500)
    logs = np.outer(time, 1.0 * (np.arange(200) < 6)) + rng.normal(0.5, 0.7, 200)
    adata = anndata.AnnData(counts(rng, np.exp(logs)))
    adata.obs["time"] = first_component(adata.X)
    result = ptde.association_test(adata, "time")
    assert result.attrs["ptde"]["leak"] == [0] and result.attrs["ptde"]["n_removed"][0] > 10
    assert_agree(adata, result, fits_overfit=True, least=0.05)


def test_real_cells(real_data):
    adata = anndata.read_h5ad(real_data / "paul15_3004genes.h5ad")
    adata.obs["time"] = adata.obs.pseudotime_lineage2
    adata = adata[adata.obs.time.notna()].copy()
    assert_agree(adata, ptde.association_test(adata, "time", inferred=False))
