import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from truth import tau_star_by_definition, tau_star_by_table

import ptde

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
tied = st.integers(-2, 3).map(float)
any_value = st.one_of(tied, st.just(0.0), st.floats(allow_nan=False, allow_infinity=False))


def vectors(smallest, largest):
    return st.integers(smallest, largest).flatmap(
        lambda n: st.tuples(
            *[st.one_of(*(st.lists(v, min_size=n, max_size=n) for v in (tied, any_value)))] * 2
        )
    )


def statistics(matrix, x):
    return ptde.association_test(matrix, x, depth=None, min_cells=1).tau_star.fillna(0).to_numpy()


@seeded
@given(vectors(4, 9))
def test_two_vectors_match_the_definition(xy):
    assert ptde.tau_star(*xy) == pytest.approx(tau_star_by_definition(*xy), abs=1e-14)


@seeded
@given(vectors(10, 11), st.sampled_from([np.array, sparse.csr_array, sparse.csc_array]))
def test_a_matrix_matches_the_definition(xy, layout):
    x, y = np.array(xy)
    x[:4] = [-9, -9, 9, 9]  # so that pseudotime varies
    assert statistics(layout(y[:, None]), x) == pytest.approx(
        tau_star_by_definition(x, y), abs=1e-14
    )


@seeded
@given(vectors(4, 8))
def test_the_table_reference_matches_the_definition(xy):
    assert tau_star_by_table(*xy) == pytest.approx(tau_star_by_definition(*xy), abs=1e-14)


@pytest.mark.parametrize("n_times", [3, 40, None])
def test_many_levels_and_signs_match_the_table(n_times):
    rng = np.random.default_rng(0)
    n = 330
    x = rng.permutation(n) if n_times is None else rng.integers(n_times, size=n)
    trend, detected = x / x.max(), rng.random(n) < 0.6
    genes = np.column_stack(
        [
            rng.poisson(0.3 + trend),
            rng.poisson(10 + 30 * trend),
            rng.poisson(3 + trend) * 100_000 % 1_000_003,
            rng.normal(trend),
            rng.normal(trend).round(1) * detected,
            (1 + rng.integers(60, size=n) * 2.0**-52) * detected,  # equal in all but the last bits
        ]
    )
    expected = [tau_star_by_table(x, y) for y in genes.T]
    assert statistics(genes, x) == pytest.approx(expected, abs=1e-14)
    assert statistics(genes[:, :3], x) == pytest.approx(expected[:3], abs=1e-14)


@pytest.mark.parametrize(
    "sizes", [[1] * 600 + [2], [2] * 150 + [1] * 300 + [200], [31, 32, 33, 1, 2, 90, 7] * 3]
)
def test_mixed_sizes_of_tied_groups_match_the_table(sizes):
    rng = np.random.default_rng(0)
    x = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    genes = rng.poisson(np.outer(1 + x / x.max(), [0.05, 1, 12]))
    assert statistics(genes, x) == pytest.approx(
        [tau_star_by_table(x, y) for y in genes.T], abs=1e-14
    )


def test_no_overflow_at_250_000_cells():
    rng = np.random.default_rng(1)
    n = 250_000
    x = rng.integers(12, size=n)
    y = rng.poisson(0.2 + x / 20)
    assert statistics(sparse.csr_array(y[:, None]), x) == pytest.approx(
        tau_star_by_table(x, y), abs=1e-13
    )
    # Untied: the gene is constant within runs of time, so t* follows from its level counts alone.
    rising = np.sort(y)
    assert ptde.tau_star(np.arange(n), rising) == pytest.approx(
        tau_star_by_table(rising, rising), abs=1e-13
    )
    assert ptde.tau_star(np.arange(n), -np.arange(n)) == pytest.approx(2 / 3, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("lps_100genes", "pseudotime"),
        ("pancreas_100genes", "pseudotime"),
        ("paul15_3004genes", "pseudotime_lineage1"),
    ],
)
def test_real_data_match_r_and_the_limit_law(real_data, name, key):
    expected = pd.read_csv(real_data / "expected" / f"{name}.tsv", sep="\t", index_col=0)
    adata = anndata.read_h5ad(real_data / f"{name}.h5ad")
    result = ptde.association_test(adata, key, depth=None, min_cells=1).loc[expected.index]
    np.testing.assert_allclose(result.tau_star.fillna(0), expected.tau_star_r, rtol=0, atol=1e-12)
    common = result.n_detected >= 200
    assert common.sum() > 50
    np.testing.assert_allclose(
        result.log10_pvalue[common], expected.log10_pvalue_limit[common], rtol=0.05, atol=0.03
    )


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2, 3], [1, 2, 3], "at least 4"),
        ([1, 2, 3, 4], [1, 2, 3], "same length"),
        ([1, 2, 3, np.nan], [1, 2, 3, 4], "`x` holds NaN"),
        ([1, 2, 3, 4], list("abcd"), "`y` must be a vector of numbers"),
    ],
)
def test_bad_vectors(x, y, message):
    with pytest.raises(ptde.InputError, match=message):
        ptde.tau_star(x, y)
