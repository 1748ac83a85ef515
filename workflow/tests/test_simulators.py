"""Each simulator's truth, checked by plain statistics that share no code with it."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from support import make_case

from benchmark.data import cases, datasets, inference
from benchmark.errors import BenchmarkError
from benchmark.plan import plugins
from benchmark.plan.entries import Selection
from benchmark.storage import read_table, write_table


def draw(folder, *arguments, **settings):
    data = cases.read(make_case(folder, *arguments, **settings))
    return data.X.toarray(), data.obs, read_table(folder / "truth.tsv")["is_de"].to_numpy(float)


@pytest.fixture(scope="module")
def pbmc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pbmc")
    datasets.load(plugins.locate("loader", "pbmc"), [], folder / "loaded.h5ad")
    datasets.prepare(folder / "loaded.h5ad", folder, Selection([], {}, 0), 0)
    write_table(pd.DataFrame({"pseudotime": np.arange(700)}), folder / "given.tsv")
    inference.assign(folder)
    return folder


def varies(counts, groups):
    """For each gene, whether its level differs among the groups at p < 0.01."""
    return stats.f_oneway(*(counts[groups == group] for group in set(groups))).pvalue < 0.01


def fifths(obs):
    return pd.qcut(obs["pseudotime"], 5, labels=False).to_numpy()


def test_planting_thins_only_the_de_genes_of_real_cells(pbmc, tmp_path):
    counts, obs, is_de = draw(tmp_path, "planted", 700, 600, pbmc)
    real = {gene.tobytes() for gene in anndata.read_h5ad(pbmc / "counts.h5ad").X.T.toarray()}
    assert [gene.tobytes() not in real for gene in counts.T] == list(is_de)
    found = varies(counts, fifths(obs))
    assert found[is_de == 0].mean() < 0.03 and found[is_de == 1].mean() > 0.4


@pytest.mark.parametrize("drift", [3, 1 / 3])
def test_planted_depth_drifts_either_way(pbmc, tmp_path, drift):
    counts, obs, _ = draw(tmp_path, "planted", 700, 600, pbmc, de_fraction=0, depth_drift=drift)
    slope = np.polyfit(obs["pseudotime"], np.log(counts.sum(axis=1)), 1)[0]
    assert slope == pytest.approx(np.log(drift), abs=0.15)


@pytest.mark.parametrize(
    ("shape", "words"), [((701, 10), "at least 701 cells"), ((700, 2000), "n_genes must be")]
)
def test_planting_invents_no_cells_or_genes(pbmc, tmp_path, shape, words):
    with pytest.raises(BenchmarkError, match=words):
        draw(tmp_path, "planted", *shape, pbmc)


def test_real_genes_beside_flat_ones_have_no_truth(pbmc, tmp_path):
    _, _, is_de = draw(tmp_path, "flat", 700, 50, pbmc, real_genes=30)
    assert (np.isnan(is_de).sum(), np.nansum(is_de)) == (30, 0)


@pytest.mark.parametrize(
    ("simulator", "drift", "scale", "least", "most"),
    [
        ("dispersion", 2, np.asarray, 0, 0.1),
        ("heavy-tails", 2, np.log1p, 0.3, 1),
        ("programs", 1, np.log1p, 0.3, 1),
    ],
)
def test_only_de_genes_change_beyond_depth(tmp_path, simulator, drift, scale, least, most):
    counts, obs, is_de = draw(tmp_path, simulator, 2000, 300)
    even = np.random.default_rng(0).binomial(counts.astype(int), drift ** -obs[["pseudotime"]])
    found = varies(scale(even), fifths(obs))
    assert found[is_de == 0].mean() < 0.05
    assert least <= found[is_de == 1].mean() <= most


def test_dispersion_rises_in_de_genes(tmp_path):
    counts, obs, is_de = draw(tmp_path, "dispersion", 2000, 300)
    early, late = (stats.variation(counts[fifths(obs) == fifth]) for fifth in (0, 4))
    assert np.median((late / early)[is_de == 1]) > 1.1 > np.median((late / early)[is_de == 0])


def test_lineages_differ_only_after_the_fork_and_in_de_genes(tmp_path):
    counts, obs, is_de = draw(tmp_path, "fork", 3000, 300, depth_ratio=1)
    in_trunk = (obs["weight1"] * obs["weight2"] > 0).to_numpy()
    assert (in_trunk == (obs["pseudotime"] <= 0.4)).all()
    found = varies(counts[~in_trunk], obs["weight1"].to_numpy()[~in_trunk])
    assert found[is_de == 0].mean() < 0.05 and found[is_de == 1].mean() > 0.6


def test_conditions_differ_at_matched_times_only_in_de_genes(tmp_path):
    counts, obs, is_de = draw(tmp_path, "donors", 12_000, 200, donors=[10, 10])
    middle = obs["pseudotime"].between(0.45, 0.55).to_numpy()
    sums = pd.DataFrame(counts[middle]).groupby(obs["sample"].to_numpy()[middle]).sum()
    shares = np.log((sums + 0.5).div(sums.loc[:, is_de == 0].sum(axis=1), axis=0))
    condition = obs.groupby("sample", observed=True)["condition"].first()[sums.index]
    found = varies(shares.to_numpy(), condition.to_numpy())
    assert found[is_de == 0].mean() < 0.05 and found[is_de == 1].mean() > 0.35


def test_time_points_take_their_shares_of_the_cells(tmp_path):
    _, obs, _ = draw(tmp_path, "independent", 100, 10, ties=[0.8, 0.15])
    assert obs["pseudotime"].value_counts().tolist() == [80, 15, 1, 1, 1, 1, 1]


def test_a_simulator_that_breaks_its_contract_is_told_how(tmp_path):
    (tmp_path / "bad.py").write_text(
        "from benchmark.draw import Simulated\n"
        "def simulate(draw, settings):\n"
        "    return Simulated(draw.rng.normal(size=(3, 3)), {'t': [1, 2, 3]}, [True])\n"
    )
    with pytest.raises(BenchmarkError, match=r"30 cells x 10 genes.*negative.*pseudotime.*is_de"):
        draw(tmp_path, str(tmp_path / "bad.py"), 30, 10)


def test_names_that_look_like_formulas_are_quoted_and_come_back(tmp_path):
    names = ["=A1", "'=A1", "-x", "it's", "NA"]
    write_table(pd.DataFrame({"gene": names}), tmp_path / "genes.tsv")
    assert (tmp_path / "genes.tsv").read_text().split()[1:4] == ["'=A1", "''=A1", "'-x"]
    assert read_table(tmp_path / "genes.tsv")["gene"].tolist() == names


def as_reference(folder, means, **columns):
    obs = pd.DataFrame(columns).rename(index=str)
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(means))
    cases.write(folder, anndata.AnnData(counts, obs), None, [], 0)
    inference.assign(folder)
    return folder


def test_planting_in_donors_lowers_de_genes_in_whole_donors(tmp_path):
    donors = np.repeat(list("abcdef"), 100)
    real = as_reference(
        tmp_path / "real", np.full((600, 200), 20), sample=donors, pseudotime=range(600)
    )
    counts, obs, is_de = draw(tmp_path, "planted-donors", 600, 200, real)
    assert obs.groupby("condition", observed=True)["sample"].nunique().tolist() == [3, 3]
    found = varies(counts, obs["condition"].to_numpy())
    assert found[is_de == 0].mean() < 0.04 and found[is_de == 1].all()


def test_the_mixtures_truth_comes_from_wells_that_no_method_sees(tmp_path):
    first, second = np.repeat([[9, 0, 3, 7, 1], [0, 9, 3, 1, 7]], 30, axis=1)
    fold = np.repeat([1, 4, 1 / 4], [80, 10, 10])
    means = 5 * (9 - first[:, None] + np.outer(first, fold))
    wells = {"H2228": first, "HCC827": second, "pseudotime": 3 + np.maximum(first, second)}
    counts, obs, is_de = draw(
        tmp_path, "mixtures", 90, 100, as_reference(tmp_path / "real", means, **wells)
    )
    assert obs["pseudotime"].max() == 10 and is_de.sum() == 20
    branches = [counts[obs[name] == 0].mean(axis=0) for name in ("weight1", "weight2")]
    assert list(np.abs(np.log(branches[0] / branches[1])) > 0.3) == list(is_de)


@pytest.mark.parametrize("is_real", [False, True])
def test_reads_change_only_in_de_genes_and_have_outliers(pbmc, tmp_path, is_real):
    counts, obs, is_de = draw(tmp_path, "reads", 700, 300, pbmc if is_real else None)
    found = varies(np.log1p(counts), fifths(obs))
    assert found[is_de == 0].mean() < 0.04 and found[is_de == 1].mean() > 0.25
    common = counts[:, (counts > 0).mean(axis=0) > 0.5]
    assert np.median(common.max(axis=0) / common.mean(axis=0)) > 30


@pytest.mark.parametrize(
    ("drift", "detected"), [("depth_drift", (1.4, 3)), ("read_drift", (1, 1.1))]
)
def test_only_a_drift_in_capture_changes_detection(tmp_path, drift, detected):
    counts, obs, _ = draw(tmp_path, "reads", 1500, 300, de_fraction=0, outliers=0, **{drift: 3})
    slopes = np.polyfit(obs["pseudotime"], np.log([counts.sum(1), (counts > 0).sum(1)]).T, 1)[0]
    assert slopes[0] == pytest.approx(np.log(3), abs=0.15)
    assert 0.95 * detected[0] < np.exp(slopes[1]) < detected[1]
