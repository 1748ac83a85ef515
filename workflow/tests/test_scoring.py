from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from benchmark.plan import config, plugins
from benchmark.plan.runs import Case
from benchmark.scoring import comparison, merging, ranking, tuning
from benchmark.scoring import scores as scoring
from benchmark.scoring.results import Result

IS_DE = np.arange(2000) < 400
SCORER = scoring.Scorer(0.05, plugins.shipped("metric"))


def score(pvalues, is_de=IS_DE, **columns):
    return SCORER(pd.DataFrame({"pvalue": pvalues, "is_de": is_de, **columns}))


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
    student = stats.ttest_1samp([0.3, 0.4, 0.5], 0).confidence_interval()
    assert scoring.interval(pd.Series([0.3, 0.4, 0.5]), 100) == pytest.approx(student)


def record(n_genes, probe_genes=0, status="ok", subsamples=0):
    """Of a method that takes 7 s to prepare, 5 s a call and 2 s a gene."""
    seconds = {
        "subsamples": subsamples,
        "prepare": 7,
        "probe": 5 + 2 * probe_genes if probe_genes else 0,
        "run": 5 + 2 * n_genes,
    }
    costs = {stage: {"cpu": value, "wall": value} for stage, value in seconds.items()}
    costs["probe"]["genes"] = probe_genes
    facts = {"message": "", "threads": 1, "hardware": "", "peak_mb": n_genes}
    return facts | {"status": status, "genes": range(n_genes), "costs": costs}


def test_extrapolation_does_not_multiply_fixed_costs():
    row = merging.describe([record(20, 2, subsamples=30)], 1000)
    assert row["extrapolated"]
    assert row["cpu_seconds"] == pytest.approx(30 + 7 + 5 + 2 * 1000)


def test_cpu_time_sums_over_shards_and_wall_time_is_the_slowest():
    row = merging.describe([record(6), record(4)], 10)
    assert (row["cpu_seconds"], row["wall_seconds"]) == (7 + 17 + 13, 7 + 17)
    assert row["wall_basis"] == "slowest of 2 shards"


@pytest.mark.parametrize("statuses", [("ok", "timeout"), ("all_na", "all_na")])
def test_a_failure_has_no_time(statuses):
    row = merging.describe([record(5, status=status) for status in statuses], 10)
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
            "power_at_fdr": [0.5, 0.8, np.nan],
            "cpu_seconds": [2, 1, np.nan],
            "peak_mb": [9, 1, np.nan],
            **place,
        }
    )
    pair = {"method": ["whole", "sampled"], "against": ["sampled", "whole"]}
    matched = pd.DataFrame(pair | place | {"fdr": [0.04, 0.01], "power_at_fdr": [0.9, 0.8]})
    ranks = ranking.rank(summary, matched, 0.05).set_index("method")[ranking.CRITERIA].fillna(0)
    assert ranks.T.to_dict("list") == {"whole": [1, 1, 1, 2, 1], "sampled": [1, 1, 2, 1, 0]}


def test_power_at_equal_fdr_ignores_what_the_pvalues_claim():
    # In order: 19 DE genes, a null one (FDR 1/20), a DE one, 5 null ones, and a last DE one.
    is_de = np.repeat([True, False, True, False, True], [19, 1, 1, 5, 1])
    order = np.arange(1, 28) / 28
    bold, shy = score(order / 1000, is_de), score(0.5 + order / 2, is_de)
    assert (bold["power"], shy["power"]) == (1, 0)
    assert bold["power_at_fdr"] == shy["power_at_fdr"] == 20 / 21
    assert score(np.zeros(27), is_de)["power_at_fdr"] < 0.25  # a guess


def test_auprc_is_scikit_learns_average_precision():
    pvalues = (np.random.default_rng(0).random(2000) ** (1 + 4 * IS_DE)).round(2)
    assert score(pvalues)["auprc"] == pytest.approx(average_precision_score(IS_DE, -pvalues))


def test_the_best_peer_is_found_on_shared_genes_and_replicates():
    truth = pd.DataFrame({"is_de": np.arange(40) % 2 == 0})

    def runs(method, role, n_genes, missed, replicates=2):
        genes = truth.assign(pvalue=np.where(truth["is_de"] & ~truth.index.isin(missed), 0, np.nan))
        family = "ptde" if role == "ours" else method
        cases = [Case("s", 9, i + 1) for i in range(replicates)]
        return [
            Result(method, role, case, 9, {}, {}, genes[:n_genes], SCORER, family) for case in cases
        ]

    rows = comparison.versus(
        runs("first", "ours", 40, [0, 2])
        + runs("arm", "ours", 40, [])
        + runs("whole", "peer", 40, [0])
        + runs("sampled", "peer", 20, [0])
        + runs("once", "peer", 40, [0, 2], replicates=1)
    )
    table = pd.DataFrame(rows).set_index("method")
    leads = {"arm": -0.1, "whole": -0.05, "sampled": -0.1, "once": 0}
    assert table["lead"].to_dict() == pytest.approx(leads)
    assert table["replicates"].tolist() == [2, 2, 2, 1]
    assert table.index[table["is_best_peer"]].tolist() == ["sampled"]


def test_tied_genes_count_by_their_expectation_over_all_orders():
    def best(is_de):
        true = np.cumsum(is_de)
        return true[1 - true / np.arange(1, len(true) + 1) <= 0.05].max(initial=0) / true[-1]

    tied = [True] * 4 + [False] * 2
    exact = np.mean([best([True, *order]) for order in permutations(tied)])
    assert score([0] + [0.01] * 6, [True, *tied])["power_at_fdr"] == pytest.approx(exact, abs=0.04)


def test_a_score_ranks_genes_and_finds_none():
    pvalues = np.random.default_rng(0).random(2000) ** (1 + 9 * IS_DE)
    ranked, tested = score(np.nan, score=-np.log(pvalues)), score(pvalues)
    assert (ranked["power_at_fdr"], ranked["auprc"]) == (tested["power_at_fdr"], tested["auprc"])
    assert np.isnan([ranked["fdr"], ranked["power"], ranked["discoveries"]]).all()


def with_powers(method, powers, role="peer"):
    """A replicate for each power: so many of 20 DE genes come first, and the others last."""
    results = []
    for replicate, power in enumerate(powers, 1):
        pvalues = np.r_[np.arange(20) >= round(20 * power), np.full(20, 0.5)]
        genes = pd.DataFrame({"pvalue": pvalues, "is_de": np.arange(40) < 20})
        results.append(
            Result(method, role, Case("s", 9, replicate), 9, {}, {}, genes, SCORER, method)
        )
    return results


@pytest.mark.parametrize(
    ("theirs", "outcome"),
    [([0.4, 0.65, 0.6], "not shown"), ([0.2, 0.35, 0.4], "ahead"), ([0.9, 0.95, 1], "behind")],
)
def test_a_lead_needs_its_paired_interval_to_exclude_zero(theirs, outcome):
    ours = [0.5, 0.6, 0.7]
    (row,) = comparison.versus(with_powers("mine", ours) + with_powers("ptde", theirs, "ours"))
    student = stats.ttest_rel(ours, theirs).confidence_interval()
    assert (row["lead_low"], row["lead_high"]) == pytest.approx(student)
    assert (row["outcome"], row["is_best_peer"]) == (outcome, True)


def test_a_setting_is_chosen_without_the_replicate_that_it_is_scored_on():
    method = {"name": "edger", "tuning": {"params": {"df": [3, 12]}}}
    entries = config.validated({"name": "x", "methods": [method]}).methods
    assert [entry.params for entry in entries] == [{}, {"df": 3}, {"df": 12}]
    results = tuning.with_tuned(
        with_powers("edger", [0.5, 0.5, 0.5])
        + with_powers("edger-df-3", [1, 0.4, 0.4], "setting")
        + with_powers("edger-df-12", [0.6, 0.6, 0.6], "setting"),
        entries,
    )
    tuned = [result for result in results if result.method == "edger-tuned"]
    assert [result.row["setting"] for result in tuned] == ["edger-df-12", *["edger-df-3"] * 2]
    assert [result.scores()["power_at_fdr"] for result in tuned] == [0.6, 0.4, 0.4]
