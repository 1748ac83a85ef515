import anndata
import pytest

from benchmark.data import fidelity, reference


@pytest.fixture(scope="module")
def pancreas(real_data):
    adata = anndata.read_h5ad(real_data / "pancreas_15958genes.h5ad")
    return reference.sample(adata, "pseudotime_lineage1")


@pytest.fixture(scope="module")
def pairs(pancreas):
    return fidelity.compare(pancreas)


@pytest.mark.parametrize(
    ("measure", "bias"),
    [
        ("mean", 0.05),
        ("variance", 0.05),
        ("zero_share", 0.005),
        ("depth", 0.05),
        ("correlation", 0.02),
    ],
)
def test_a_draw_matches_the_pancreas(pairs, measure, bias):
    agreement = fidelity.agreement(pairs).loc[measure]
    assert agreement["pearson"] > 0.97
    assert agreement["slope"] == pytest.approx(1, abs=0.05)
    assert abs(agreement["bias"]) < bias


def test_the_copula_gives_the_correlation_that_time_and_depth_do_not(pancreas, pairs):
    def residual(pairs):
        return fidelity.agreement(pairs).loc["residual_correlation", "pearson"]

    assert residual(pairs) > residual(fidelity.compare(pancreas, correlated=False)) + 0.15


def test_the_figure_shows_every_pair(pairs):
    axes = fidelity.figure(pairs).axes
    assert sum(len(ax.collections[0].get_offsets()) for ax in axes) == len(pairs)
