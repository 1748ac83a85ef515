import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score
from truth import counts

import ptde
from ptde.inputs.types import Arguments
from ptde.tools.association import association_result
from ptde.tools.modules import module_table

# In order of time.
COURSES = [
    lambda t: expit((0.2 - t) / 0.06),
    *(lambda t, at=at: np.exp(-0.5 * ((t - at) / 0.1) ** 2) for at in (0.3, 0.5, 0.7)),
    lambda t: expit((t - 0.8) / 0.06),
]


@pytest.fixture(scope="module")
def planted():
    """Modules of unequal size, whose genes differ in level, height and a little in timing."""
    rng = np.random.default_rng(0)
    time, truth = rng.random(800), rng.permutation(np.repeat(range(6), [60, 80, 20, 40, 30, 50]))
    logs = [
        rng.normal(-0.5, 1)
        + (kind and rng.uniform(1, 2.5) * COURSES[kind - 1](time + rng.normal(0, 0.02)))
        + 0 * time
        for kind in truth
    ]
    data = pd.DataFrame(counts(rng, np.exp(logs).T)).rename(columns=str)
    return data, time, pd.Series(truth, data.columns), ptde.association_test(data, time, depth=None)


def test_planted_modules_are_found_in_order_of_time(planted):
    data, time, truth, result = planted
    table = ptde.modules(data, time, result=result)
    assert set(table.index) == set(result.query("qvalue < 0.05").index)
    assert table["module"].is_monotonic_increasing
    assert adjusted_rand_score(truth[table.index], table["module"]) > 0.9
    assert (table["module"] == truth[table.index]).mean() > 0.95
    assert table["correlation"].median() > 0.9


def test_modules_depend_on_neither_order_nor_route(planted):
    data, time, _, result = planted
    table = ptde.modules(data, time, result=result)
    trends = ptde.trends(data, time, depth=None)
    pd.testing.assert_frame_equal(ptde.modules(data, time, table.index[::-1], trends=trends), table)
    typed = association_result(Arguments(data, time, depth=None))
    pd.testing.assert_frame_equal(module_table(typed), table)


def test_the_number_of_modules_can_be_set(planted):
    data, time, _, result = planted
    for count in (1, 3, 8):
        assert ptde.modules(data, time, result=result, n_modules=count)["module"].max() == count
    assert list(ptde.modules(data, time, "0", depth=None, n_modules=4)["module"]) == [1]
    with pytest.raises(ptde.InputError, match="whole number"):
        ptde.modules(data, time, result=result, n_modules=0)


def test_each_lineage_has_its_own_modules(planted):
    data, time, *_ = planted
    times = {"forth": time, "back": -time, "none": np.roll(time, 1)}
    both = ptde.association_test(data, times, depth=None)
    both.loc[both["lineage"] == "none", "qvalue"] = 1.0
    table = ptde.modules(data, times, result=both)
    forth, back = (table["module"][table["lineage"] == name] for name in ("forth", "back"))
    assert len(forth) + len(back) == len(table)
    assert (forth + back == 6).mean() > 0.98
