"""Comparisons on untidy designs: clocks, replication, labels, covariates, screens and formulas."""

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ptde
from ptde.cli import main

GENES, CHANGED = 300, 30
IS_CHANGED = np.arange(GENES) < CHANGED
SIGNS = IS_CHANGED * (-1.0) ** np.arange(GENES)


def cells(time, effect=0.0, unit=None, **obs):
    """Half of the genes switch along time in all cells. `effect` is that of the changed genes."""
    rng = np.random.default_rng(1)
    heights = rng.normal(0, 1.5, GENES) * (rng.random(GENES) < 0.5)
    logs = heights * expit((time[:, None] - rng.uniform(0.1, 0.9, GENES)) / 0.1)
    logs += rng.normal(0, 1, GENES) + rng.normal(0, 0.3, (len(time), 1))
    logs += effect if np.ndim(effect) == 2 else np.outer(effect, SIGNS)
    if unit is not None:
        logs += rng.normal(0, 0.15, (unit.max() + 1, GENES))[unit]
        obs.setdefault("sample", unit.astype(str))
    counts = rng.poisson(np.exp(logs) * rng.gamma(5, 0.2, logs.shape)).astype(np.float32)
    return anndata.AnnData(counts, pd.DataFrame({"time": time, **obs}).rename(index=str))


def uniform(count, seed=0):
    return np.random.default_rng(seed).random(count)


def false_and_true(result):
    found = result["qvalue"].to_numpy() < 0.05
    return found[CHANGED:].sum(), found[:CHANGED].sum()


def assert_right(result):
    false, true = false_and_true(result)
    assert false <= 5
    assert true >= 24


def notices(result):
    return " ".join(result.attrs["ptde"]["notices"])


def compare(data, condition="group", **options):
    return ptde.condition_test(data, "time", condition, **{"samples": "sample", **options})


def branches(length=1.0):
    """Lineage "b" has this share of the length of "a", on the same clock."""
    is_b = np.arange(2000) % 2 == 1
    time = uniform(2000) * np.where(is_b, length, 1)
    own = {"a": ~is_b | (time < 0.25), "b": is_b | (time < 0.25)}
    times = {name: np.where(is_own, time, np.nan) for name, is_own in own.items()}
    return cells(time, 3 * is_b * (time - 0.25).clip(0), **times)


def test_no_few_cells_decide_the_match():
    data = branches()
    expected = ptde.lineage_test(data, ["a", "b"])
    data.obs.loc[data.obs["b"].nlargest(5).index, "b"] *= 3
    result = ptde.lineage_test(data, ["a", "b"])
    assert_right(result)
    assert np.corrcoef(result["log10_pvalue"], expected["log10_pvalue"])[0, 1] > 0.99


@pytest.mark.parametrize("pace", [1, 1.5])
def test_a_shorter_branch_is_matched_with_the_times_that_it_reaches(pace):
    data = branches(0.65)
    data.obs["b"] = np.maximum(data.obs["b"], 0.25 + (data.obs["b"] - 0.25) * pace)
    result = ptde.lineage_test(data, ["a", "b"])
    assert_right(result)
    match = result.attrs["ptde"]["clock"]
    own, matched = np.array(match["times"][0]), np.array(match["anchor_times"][0])
    true = 0.25 + (own - 0.25) / pace
    np.testing.assert_allclose(matched, true, atol=0.03)
    assert "past the other's end" in notices(result)
    # The ends are compared as they are, so genes that switch after 0.65 differ there.
    assert (result["pvalue_end"][CHANGED:] < 1e-4).sum() > 10
    as_given = ptde.lineage_test(data, ["a", "b"], match_times=False)
    assert (false_and_true(as_given)[0] > 20) == (pace != 1)


def test_a_group_that_lies_later_on_a_noisy_time_does_not_differ_for_that(tmp_path):
    rng, unit = np.random.default_rng(0), np.arange(8).repeat(400)
    time = rng.beta(2 + 2 * (unit > 3), 4 - 2 * (unit > 3))
    data = cells(time, unit > 3, unit, group=unit > 3)
    data.obs["time"] += rng.normal(0, 0.12, len(time))
    result = compare(data, key_added="kept")
    assert_right(result)
    assert "most genes agree" in notices(result)
    assert false_and_true(compare(data, match_times=False))[0] > 8
    pd.testing.assert_frame_equal(
        compare(anndata.AnnData(data.X, data.obs.assign(time=np.exp(data.obs["time"]))))[
            ["pvalue"]
        ],
        result[["pvalue"]],
    )
    data.write_h5ad(tmp_path / "cells.h5ad")
    stored = ptde.result.Result.read(anndata.read_h5ad(tmp_path / "cells.h5ad").uns["kept"])
    assert stored.parameters.details["clock"] == result.attrs["ptde"]["clock"]


def test_no_fold_change_comes_from_where_the_reference_has_no_cells():
    unit = np.arange(9).repeat(200)
    group = np.array(["control", "same", "late"])[unit // 3]
    time = uniform(1800) * np.where(group == "control", 0.4, 1)
    data = cells(time, 2.0 * (group == "late") * (time > 0.55), unit, group=group)
    result = compare(data, reference="control")
    assert_right(result)
    assert abs((result["log2_fold_change[same]"] * SIGNS)[:CHANGED].mean()) < 0.1
    assert result["peak"].max() < 0.6


@pytest.mark.parametrize(
    ("sizes", "is_staged", "message"),
    [([300, 1] * 2, False, "too few for a replicate"), ([100] * 6, True, "stretch of time")],
)
def test_labels_alone_are_no_replicates(sizes, is_staged, message):
    unit = np.arange(len(sizes)).repeat(sizes)
    time = uniform(len(unit)) + is_staged * (unit % 3)
    with pytest.raises(ptde.InputError, match=message):
        compare(cells(time, 0, unit, group=unit >= len(sizes) // 2))


def test_pairs_that_lack_one_half_are_no_replicates():
    unit = np.arange(6).repeat([200, 200, 200, 1, 1, 200])
    data = cells(uniform(len(unit)), 0, unit, group=unit % 2, pair=(unit // 2).astype(str))
    with pytest.raises(ptde.InputError, match="No sample is a replicate"):
        compare(data, covariates="pair")


@pytest.fixture(scope="module")
def libraries():
    """Two libraries from each of six donors."""
    unit = np.arange(12).repeat(100)
    own = np.random.default_rng(2).normal(0, 0.15, (6, GENES))[unit // 2]
    effect = own + np.outer(unit > 5, 1.5 * SIGNS)
    return cells(uniform(1200), effect, unit, group=unit > 5, donor=(unit // 2).astype(str))


def test_the_advice_on_libraries_leads_to_donors(libraries):
    with pytest.raises(ptde.InputError, match=r"each 'donor' is in one group.*as `samples`"):
        compare(libraries, covariates="donor")
    assert_right(compare(libraries, samples="donor"))


def test_stray_labels_are_left_out(libraries):
    obs = libraries.obs.assign(age=libraries.obs["donor"].astype(float) % 3)
    obs.loc[["0", "250"], "group"], obs.loc["900", "age"] = True, 7.0
    data = anndata.AnnData(libraries.X, obs)
    result = compare(data, samples="donor", covariates="age")
    assert_right(result)
    assert "left out 2 cells" in notices(result)
    fates = {"a": obs["group"], "b": ~obs["group"]}
    assert_right(ptde.lineage_test(data, "time", weights=fates, samples="donor"))


def test_unused_samples_that_determine_fate_or_time_stop_a_test(libraries):
    fates = {"a": libraries.obs["group"], "b": ~libraries.obs["group"]}
    course = libraries.obs["donor"].astype(int) // 2
    for test, arguments, options in [
        (ptde.lineage_test, (libraries, "time"), {"weights": fates}),
        (ptde.association_test, (libraries, course), {}),
    ]:
        with pytest.raises(ptde.InputError, match=r"looks like samples.*`samples=None` goes on"):
            test(*arguments, **options)
        assert test(*arguments, samples=None, **options).attrs["ptde"]["units"] == "cells"
        assert false_and_true(test(*arguments, samples="donor", **options))[0] <= 5


def test_a_pair_of_fates_that_cannot_be_compared_does_not_stop_the_others():
    data = branches()
    times = {"a": "a", "b": "b", "twin": "a"}
    pairs = ptde.lineage_test(data, times, pairwise=True)
    statuses = pairs.groupby(["lineage", "versus"], observed=True)["status"].first()
    assert list(statuses) == ["ok", "not_compared", "ok"]
    assert "'a versus twin' is not compared" in notices(pairs)
    assert_right(ptde.lineage_test(data, times))


def test_numbered_groups_are_asked_about_and_an_amount_has_one_unit():
    unit = np.arange(9).repeat(120)
    data = cells(uniform(len(unit)), 0.8 * (unit // 3), unit, group=unit // 3 + 1)
    with pytest.raises(ptde.InputError, match="categories or an amount"):
        compare(data)
    assert "log2_fold_change[3]" in compare(data, reference=1)
    grams, milligrams = (compare(data, data.obs["group"] * scale) for scale in (1.0, 1000.0))
    for column in ("score", "log2_fold_change", "log2_fold_change_peak"):
        np.testing.assert_allclose(grams[column], 1000 * milligrams[column], atol=1e-6)
    # Each unit multiplies by 2.2, and the whole range by 5.
    found = [
        false_and_true(compare(data, data.obs["group"] * 1.0, min_fold_change=least))[1]
        for least in (1.2, 3)
    ]
    assert found[0] > 15
    assert found[1] == 0


@pytest.mark.parametrize("share", [0.1, 0.48])
def test_two_camps_of_one_size_are_pointed_out(share):
    is_treated = np.arange(1000) % 2
    effect = np.outer(is_treated, np.arange(GENES) < share * GENES)
    result = compare(cells(uniform(1000), effect, group=is_treated), samples=None)
    assert ("no clear majority" in notices(result)) == (share > 0.4)


@pytest.mark.parametrize("is_amount", [False, True])
def test_a_covariate_may_vary_within_samples(is_amount):
    unit = np.arange(8).repeat(200)
    cycle = np.random.default_rng(3).normal(1.0 * (unit > 3), 1)
    cycle = cycle / 2 if is_amount else cycle > 1
    effect = np.outer(unit > 3, SIGNS) + np.outer(cycle, 2.0 * (np.arange(GENES) >= GENES - 40))
    data = cells(uniform(1600), effect, unit, group=unit > 3, cycle=cycle)
    assert_right(compare(data, covariates="cycle"))
    assert false_and_true(compare(data))[0] > 20
    along = ptde.association_test(data, "time", samples="sample", covariates="cycle")
    assert (along["status"] == "ok").all()


@pytest.mark.parametrize("samples", [None, "sample"])
def test_each_guide_is_compared_with_the_reference(samples):
    guide = np.r_[np.zeros(600, int), np.arange(1, 25).repeat(90), [25] * 4]
    lane = None if samples is None else np.arange(len(guide)) % 3
    data = cells(uniform(len(guide)), 1.5 * (guide == 7), lane, group=guide)
    result = compare(data, samples=samples, reference=0, pairwise=True)
    assert result["group"].value_counts().to_dict() == {str(k): GENES for k in range(1, 26)}
    hit, others = result[result["group"] == "7"], result[result["group"] != "7"]
    assert_right(hit)
    assert (hit["log2_fold_change"] * SIGNS)[:CHANGED].mean() == pytest.approx(2.16, abs=0.25)
    assert (others["qvalue"] < 0.05).sum() <= 5
    assert (result["status"][-GENES:] == "too_few_cells").all()
    assert len(ptde.pl.genes(data, "time", result=hit, n_genes=2, groups=guide == 7)) == 2
    plt.close("all")


@pytest.fixture(scope="module")
def trial():
    """The drug changes the last genes in everyone, and the first in responders alone."""
    unit = np.arange(16).repeat(100)
    is_treated, responds = unit % 2 == 1, unit > 7
    effect = np.outer(is_treated & responds, 1.5 * SIGNS) + np.outer(is_treated, SIGNS[::-1])
    effect += np.random.default_rng(4).normal(0, 0.3, (8, GENES))[unit // 2]
    labels = {"drug": np.where(is_treated, "on", "off"), "response": np.where(responds, "y", "n")}
    return cells(uniform(1600), effect, unit, sample=(unit // 2).astype(str), **labels)


def by_formula(data, design="~ response * drug", **options):
    return compare(data, None, design=design, **options)


def test_an_interaction_in_every_form_of_contrast(trial):
    result = by_formula(trial)
    assert_right(result)
    assert (result["log2_fold_change"] * SIGNS)[:CHANGED].mean() == pytest.approx(2.16, abs=0.2)
    for contrast in ("response:drug", "response[T.y]:drug[T.on]", [0, 0, 0, 1]):
        np.testing.assert_allclose(by_formula(trial, contrast=contrast)["pvalue"], result["pvalue"])
    in_others = by_formula(trial, contrast=["drug", "on", "off"])
    assert_right(in_others[::-1])
    in_responders = by_formula(trial, contrast=[0, 0, 1, 1])
    assert (in_responders["qvalue"] < 0.05).sum() == pytest.approx(2 * CHANGED, abs=10)
    assert len(ptde.pl.genes(trial, "time", "0", result=result).lines) == 4
    plt.close("all")


def test_a_formula_of_one_factor_is_that_condition(trial):
    expected = compare(trial, "drug")
    reverse = by_formula(trial, "~ drug", contrast=["drug", "off", "on"])
    np.testing.assert_allclose(reverse["pvalue"], expected["pvalue"], rtol=1e-4)
    np.testing.assert_allclose(
        -reverse["log2_fold_change"], expected["log2_fold_change"], atol=1e-5
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "~ response * drgu"}, "Nearest names: 'drug'"),
        ({"design": "~ response * (drug"}, "Cannot use the formula"),
        ({"contrast": "Intercept"}, "no difference"),
        ({"contrast": [0, 1]}, "a weight for each"),
        ({"contrast": ["drug", "on", "of"]}, "Nearest names: 'off'"),
        ({"contrast": "response"}, "does not vary within samples"),
    ],
)
def test_formulas_that_cannot_be_tested(trial, options, message):
    with pytest.raises(ptde.InputError, match=message):
        by_formula(trial, **options)


def test_the_command_states_these_designs(trial, tmp_path, capsys):
    trial.write_h5ad(tmp_path / "cells.h5ad")

    def run(command, *words):
        files = [str(tmp_path / "cells.h5ad"), "-o", str(tmp_path / "genes.tsv")]
        return main([command, *files, *words])

    shared = ["conditions", "--pseudotime", "time", "--samples", "sample"]
    assert run(*shared, "--design", "~ response * drug", "--keep-times") == 0
    written = pd.read_csv(tmp_path / "genes.tsv", sep="\t")
    np.testing.assert_allclose(
        written["pvalue"], by_formula(trial, match_times=False)["pvalue"], 1e-4
    )
    assert run(*shared, "--condition", "drug", "--pairwise") == 0
    assert set(pd.read_csv(tmp_path / "genes.tsv", sep="\t")["group"]) == {"on"}
    course = ["test", "--pseudotime", "response", "--time-order", "n", "y"]
    assert run(*course) != 0
    assert "--samples none goes on" in capsys.readouterr().err
    assert run(*course, "--samples", "none") == 0
