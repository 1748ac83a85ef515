import pandas as pd
import pytest

from benchmark.plan.runs import Case
from benchmark.scoring import claims
from benchmark.scoring.collection import Result
from benchmark.scoring.ranking import both_sides

FAST = claims.FAST


def verdicts(peer="tradeseq", seconds=3000, n_cells=10_000, replicates=3, power=0.9, **evidence):
    """PseudotimeDE-fast takes 10 s and has a power of 0.9. The peer's figures are given."""
    rows = pd.DataFrame(
        {"method": [FAST, peer], "cpu_seconds": [10, seconds], "power": [0.9, power]}
    )
    rows = rows.assign(scenario="paper", n_cells=n_cells, replicates_ok=replicates, n_null=1600)
    rows = rows.assign(ks_pvalue=[0.5, 1e-9], null_rate=0.09, fdr=0.04, fdr_low=0.02)
    rows = rows.assign(extrapolated=False, genes_scored=2000, wall_seconds=1)
    defaults = {"data_differ": [], "tdeseq_is_default": False, "inferred": True, "alpha": 0.05}
    pairs = both_sides(rows.assign(against=[peer, FAST]))
    found = claims.simulation_claims(claims.Evidence(rows, pairs, **defaults | evidence))
    return claims.table(list(found)).set_index("claim")["verdict"]


@pytest.mark.parametrize(
    ("run", "words", "verdict"),
    [
        ({}, "124.29 s", "not comparable"),
        ({}, "298 times", "holds"),
        ({"seconds": 300}, "298 times", "does not hold"),
        ({"n_cells": 1000}, "298 times", "not comparable"),
        ({"data_differ": ["other settings"]}, "298 times", "not comparable"),
        ({"peer": "tdeseq"}, "4,408 times", "not comparable"),
        ({"peer": "tdeseq", "tdeseq_is_default": True}, "4,408 times", "does not hold"),
        ({}, "comparable with", "holds"),
        ({"power": 0.99}, "comparable with", "does not hold"),
        ({"replicates": 1}, "comparable with", "not comparable"),
        ({}, "tradeseq are not uniform", "holds"),
        ({}, "little harm", "does not hold"),
    ],
)
def test_a_verdict_needs_a_comparable_measurement(run, words, verdict):
    assert verdicts(**run).filter(like=words).tolist() == [verdict]


def test_a_given_time_says_nothing_of_double_dipping():
    assert verdicts(inferred=False).filter(like="little harm").empty


@pytest.mark.parametrize(("n_cells", "verdict"), [(35_096, "holds"), (799, "not comparable")])
def test_only_the_papers_tissue_confirms_its_overlap(n_cells, verdict):
    def run(method, n_found, seconds):
        genes = pd.DataFrame({"pvalue": [0.0] * n_found + [1.0] * (100 - n_found), "zero_share": 0})
        row = {"cpu_seconds": seconds, "extrapolated": False}
        return Result(method, "peer", Case("tissue"), n_cells, row, {}, genes, None)

    study = [run(FAST, 63, 1), run(claims.FIX, 90, 20), run("tradeseq", 100, 20)]
    table = claims.table(list(claims.case_study_claims(study, 0.05)))
    assert table["verdict"][:3].tolist() == [verdict] * 3
    assert table["measured"][2].startswith("27% of 100 genes")
