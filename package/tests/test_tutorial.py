"""Run the tutorial as it is printed, and check what it says."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from ptde.cli import main

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_tutorial(tmp_path, monkeypatch):
    pytest.importorskip("scanpy")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {}
    for block in blocks("python"):
        exec(block, names)
    plt.close("all")

    assert names["found"]["log10_pvalue"].is_monotonic_increasing
    is_wave = names["found"].index.str.startswith("wave")
    assert is_wave.sum() >= 115
    assert is_wave.mean() >= 0.9
    assert (names["unadjusted"].filter(like="flat", axis=0)["qvalue"] < 0.05).mean() > 0.9
    rows = [label.get_text() for label in names["heatmap"].get_yticklabels()]
    waves = [int(name[4:]) for name in rows if name.startswith("wave")]
    assert np.corrcoef(waves, np.arange(len(waves)))[0, 1] > 0.95

    (command,) = blocks("sh")
    assert main(shlex.split(command)[1:]) == 0
    tables = [pd.read_csv(name, sep="\t") for name in ("genes.tsv", "again.tsv")]
    pd.testing.assert_frame_equal(*tables)
