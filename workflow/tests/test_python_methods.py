"""The Python peers' adapters, against their definitions."""

from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats
from support import make_case, run_adapter

from benchmark.checking import check
from benchmark.plan import adapters
from benchmark.runner import method_input
from benchmark.runner.size_factors import size_factors
from benchmark.scoring import merging
from benchmark.storage import read_table


@pytest.fixture(scope="module")
def logs_and_time(case):
    data, _ = method_input.read(case)
    time = data.obs["pseudotime"].to_numpy()
    return np.log1p(data.X.toarray() / size_factors(data.X, time)[:, None]), time


def test_pearson_is_fishers_test_of_scipys_correlation(case, logs_and_time):
    logs, time = logs_and_time
    seen = logs.any(axis=0)
    correlation = stats.pearsonr(logs[:, seen], time[:, None]).statistic
    expected = 2 * stats.norm.sf(np.abs(np.arctanh(correlation)) * np.sqrt(len(time) - 3))
    ours = merging.pvalues([run_adapter(case, "pearson")])["pvalue"]
    np.testing.assert_allclose(ours[seen], expected, rtol=1e-6)


def test_morans_i_is_among_the_nearest_cells_in_time(case, logs_and_time):
    logs, time = logs_and_time
    seen = logs.any(axis=0)
    nearest = np.abs(time[:, None] - time).argsort(axis=1)[:, 1:26]
    z = stats.zscore(logs[:, seen])
    ours = merging.pvalues([run_adapter(case, "morans-i")])["score"]
    np.testing.assert_allclose(ours[seen], (z * z[nearest].mean(axis=1)).mean(axis=0), atol=1e-6)


def test_pydeseq2_finds_the_genes_that_differ_between_donors_conditions(tmp_path):
    case = make_case(tmp_path, "donors", 1500, 150)
    found = merging.pvalues([run_adapter(case, "pydeseq2-pseudobulk")])["pvalue"].to_numpy() < 0.01
    is_de = read_table(case / "truth.tsv")["is_de"].to_numpy()
    assert found[is_de].mean() > 0.3 > 0.15 > found[~is_de].mean()


@pytest.mark.parametrize("method", ["haystack", "scfates"])
def test_an_optional_peer_passes_the_check(method):
    if missing := [name for name in adapters.find(method).requires if not find_spec(name)]:
        pytest.skip(f"not installed: {', '.join(missing)}")
    assert check({"name": method, "adapter": method}).startswith("OK")
