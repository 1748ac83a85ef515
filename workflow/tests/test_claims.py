import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmark.plan import plugins
from benchmark.plan.plan import Plan
from benchmark.plan.runs import Case
from benchmark.scoring import claims
from benchmark.scoring.claims import FAST, FIX, PERMUTE
from benchmark.scoring.results import Result
from benchmark.scoring.scores import Scorer

SCORER = Scorer(0.05, plugins.shipped("metric"))
CASES = [Case("paper", 10_000, replicate) for replicate in (1, 2, 3)]


def run(method, case, seconds=1, found=20, n_genes=100, **row):
    """The first 20 genes are DE, and the first `found` get p = 0. The later, the sparser."""
    place = np.arange(n_genes)
    pvalues = np.r_[np.zeros(found), np.linspace(0.06, 1, n_genes - found)]
    genes = pd.DataFrame(
        {"pvalue": pvalues, "is_de": place < 20, "zero_share": (place + 0.5) / 100}
    )
    facts = {"status": "ok", "extrapolated": n_genes < 100, "genes_run": n_genes, "threads": 1}
    row = facts | {"cpu_seconds": seconds, "hardware": "here"} | row
    scored = genes if row["status"] == "ok" else None
    return Result(method, "peer", case, case.size or 799, row, {}, scored, SCORER)


def table(results, pseudotime="inferred"):
    mixed = {"name": "mixed", "adapter": "tdeseq", "params": {"model": "lmm"}}
    scenario = {"name": "paper", "n_cells": [10_000], "pseudotime": pseudotime}
    tissue = {"name": "tissue", "path": "tissue.h5ad"}
    methods = [FAST, FIX, PERMUTE, "tradeseq", "tdeseq", mixed]
    plan = Plan({"name": "x", "scenarios": [scenario], "datasets": [tissue], "methods": methods})
    return claims.table(plan, results).set_index("claim")


def row(found, words):
    (match,) = found.filter(like=words, axis=0).itertuples()
    return match


def test_a_ratio_of_times_is_paired_and_has_students_interval():
    fast = [run(FAST, case, seconds) for case, seconds in zip(CASES, [1, 2, 4], strict=True)]
    slow = [run("tradeseq", case, s) for case, s in zip(CASES, [20, 50, 120], strict=True)]
    logs = np.log([20, 25, 30])
    low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
    claim = row(table(fast + slow), "fast as tradeSeq")
    assert (claim.paper, claim.differs) == ("298", "")
    assert claim.measured == f"{np.exp(logs.mean()):.3g} ({low:.3g} to {high:.3g})"


def test_what_differs_from_the_paper_is_said_beside_the_figure():
    small = Case("paper", 1000)
    permute = run(PERMUTE, small, 5000, found=40, n_genes=50, hardware="old", kept_from="old")
    found = table([run(FAST, CASES[0]), run(FAST, small, found=30), permute])
    claim = row(found, "fast as PseudotimeDE-permute")
    assert (claim.measured, claim.kept_from) == ("5,000", "old")
    assert claim.differs.split("; ") == [
        "1,000 cells",
        "a sample of 50 genes",
        "one replicate",
        "run on different machines",
    ]
    assert row(found, "permute finds").measured == "10 genes, zero in 30% to 40% of cells"
    assert row(found, "fast as tradeSeq").measured == "not run"


def test_a_run_that_passed_its_limit_is_a_result():
    large = Case("paper", 50_000)
    stopped = run("mixed", large, status="out_of_memory", message="used more than 9 MB")
    found = table([run(FAST, CASES[0]), stopped, run("tdeseq", large, 1800)])
    assert row(found, "mixed model at 50,000").measured == "not finished: used more than 9 MB"
    assert row(found, "linear model at 50,000").measured == "0.5 CPU hours"


@pytest.mark.parametrize(("pseudotime", "start"), [("inferred", "25.0% ("), ("given", "not run")])
def test_only_an_inferred_time_speaks_of_double_dipping(pseudotime, start):
    found = table([run(FAST, case, found=40) for case in CASES], pseudotime)
    assert row(found, "Null genes with").measured.startswith(start)
    assert row(found, "power of PseudotimeDE-fast").measured.startswith("FDR 0.500 (")
    assert row(found, "fast pass a KS").measured.startswith("in 0 of 3 replicates")


def test_the_case_study_counts_the_overlap():
    tissue = Case("tissue")
    study = [run(FAST, tissue, 1, 63), run(FIX, tissue, 20, 90), run("tradeseq", tissue, 30, 100)]
    found = table([run(FAST, CASES[0]), *study]).query("part == 'Case study'")["measured"]
    assert found.iloc[0] == "tissue, 799 cells x 100 genes"
    assert [text.split()[0] for text in found[1:]] == ["20", "63.0%", "27.0%", "37.0%"]


def test_without_the_papers_method_there_are_no_claims():
    assert table([run("tradeseq", CASES[0])]).empty
