import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmark import merging, ranking, scoring

IS_DE = np.arange(2000) < 400
NO_EXTRA = {"cpu": 0, "wall": 0}


def score(pvalues, is_de=IS_DE, **columns):
    return scoring.score(pd.DataFrame({"pvalue": pvalues, "is_de": is_de, **columns}), 0.05)


def test_an_oracle_finds_everything_and_nothing_else():
    result = score(np.where(IS_DE, 0.0, 1.0))
    assert (result["power"], result["fdr"], result["discoveries"]) == (1, 0, 400)
    assert result["ks_pvalue"] < 1e-100


def test_uniform_pvalues_are_calibrated_and_powerless():
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(score(rng.random(2000)) for _ in range(200))
    summary = scoring.over_replicates(scores)
    assert summary["power"] < 0.001
    assert summary["null_rate"] == pytest.approx(0.05, abs=0.002)
    assert summary["fdr_low"] < 0.8 * 0.05 < summary["fdr_high"] < 0.12
    assert stats.kstest(scores["ks_pvalue"], "uniform").pvalue > 0.01


def test_a_missing_pvalue_is_a_gene_not_found():
    result = score([1e-9, np.nan, 1e-9, 0.9], [True, True, False, False])
    assert (result["power"], result["fdr"], result["missing_share"]) == (0.5, 0.5, 0.25)


def test_a_methods_own_qvalues_decide():
    assert score([1e-9, 0.9], [True, False], qvalue=[0.5, 0.01])["fdr"] == 1


def test_without_truth_there_is_no_accuracy():
    result = score([1e-9, 0.9], [np.nan, np.nan])
    assert result["discoveries"] == 1
    assert np.isnan([result["fdr"], result["power"], result["ks_pvalue"]]).all()


def test_the_interval_is_wilsons_unless_replicates_disagree():
    wilson = stats.binomtest(30, 100).proportion_ci(method="wilson")
    assert scoring.interval(pd.Series([0.3, 0.3]), 100) == pytest.approx(wilson, abs=1e-4)
    assert scoring.interval(pd.Series([0.2, 0.4]), 100) == pytest.approx((0.104, 0.496))


def record(n_genes, probe_genes=0, status="ok"):
    """Of a method that takes 7 s to prepare, 5 s a call and 2 s a gene."""
    seconds = {
        "prepare": 7,
        "probe": 5 + 2 * probe_genes if probe_genes else 0,
        "run": 5 + 2 * n_genes,
    }
    costs = {stage: {"cpu": value, "wall": value} for stage, value in seconds.items()}
    costs["probe"]["genes"] = probe_genes
    facts = {"message": "", "threads": 1, "hardware": "", "peak_mb": n_genes}
    return facts | {"status": status, "genes": range(n_genes), "costs": costs}


def test_extrapolation_does_not_multiply_fixed_costs():
    row = merging.describe([record(20, 2)], 1000, {"cpu": 30, "wall": 30})
    assert row["extrapolated"]
    assert row["cpu_seconds"] == pytest.approx(30 + 7 + 5 + 2 * 1000)


def test_cpu_time_sums_over_shards_and_wall_time_is_the_slowest():
    row = merging.describe([record(6), record(4)], 10, NO_EXTRA)
    assert (row["cpu_seconds"], row["wall_seconds"]) == (7 + 17 + 13, 7 + 17)
    assert row["wall_basis"] == "slowest of 2 shards"


@pytest.mark.parametrize("statuses", [("ok", "timeout"), ("all_na", "all_na")])
def test_a_failure_has_no_time(statuses):
    row = merging.describe([record(5, status=status) for status in statuses], 10, NO_EXTRA)
    assert row["status"] == statuses[1]
    assert "cpu_seconds" not in row


def test_ranks_compare_accuracy_on_shared_genes():
    place = {"scenario": "s", "n_cells": 100, "ks_distance": 0.1}
    summary = pd.DataFrame(
        {
            "method": ["whole", "sampled", "failed"],
            "status": ["ok", "ok", "timeout"],
            "extrapolated": [False, True, False],
            "fdr": [0.04, 0.01, np.nan],
            "power": [0.5, 0.8, np.nan],
            "cpu_seconds": [2, 1, np.nan],
            "peak_mb": [9, 1, np.nan],
            **place,
        }
    )
    pair = {"method": ["whole", "sampled"], "against": ["sampled", "whole"]}
    matched = pd.DataFrame(pair | place | {"fdr": [0.04, 0.01], "power": [0.9, 0.8]})
    ranks = ranking.rank(summary, matched, 0.05).set_index("method")[ranking.CRITERIA].fillna(0)
    assert ranks.T.to_dict("list") == {"whole": [1, 1, 1, 2, 1], "sampled": [1, 1, 2, 1, 0]}
