"""A sheet with one row for each sample, as people save it."""

import numpy as np
import pandas as pd
import pytest

from ptde import InputError
from ptde.io.sample_sheet import SampleSheet

CLEAN = "sample,genotype\n1,WT\n2,null\n3,WT\n"


def join(folder, text, samples=(3, 2, 2, 1)):
    (folder / "sheet.csv").write_bytes(text.encode())
    sheet = SampleSheet(folder / "sheet.csv", ["time", "genotype", "sample"], "sample")
    return sheet.join_cells(pd.Series(samples), either=["genotype"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMice of March;\r\n;\r\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("sample", "Mouse ID"),
        CLEAN.replace("sample,genotype", "Sample,Genotype") + "4,het\n",
        '"","sample","genotype"\n"1",2,"null"\n"2",3,"WT"\n"3",1,"WT"\n',
    ],
)
def test_each_cell_gets_the_row_of_its_sample(tmp_path, text):
    assert list(join(tmp_path, text)["genotype"]) == ["WT", "null", "null", "WT"]


@pytest.mark.parametrize(
    "samples", [[2.0, np.nan], pd.Categorical(["2", None], ["unused", "2"])], ids=["floats", "text"]
)
def test_a_cell_without_a_sample_has_no_value(tmp_path, samples):
    genotypes = join(tmp_path, CLEAN, samples)["genotype"]
    assert genotypes.dropna().to_dict() == {0: "null"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2,", "02,"), "no row for 1 of the data's 3 samples: '2'.*lacks: '02'"),
        (CLEAN + "2,WT\n", "more than one row for '2'"),
        (CLEAN.replace("3,WT", "3,Null"), "'Null' and 'null' look like one label"),
        (CLEAN.removeprefix("sample,genotype\n"), "Line 1 was read as its header: '1', 'WT'"),
        ("a,b,genotype\n1,3,WT\n2,1,null\n3,2,WT\n", "Name the right one 'sample'"),
    ],
)
def test_unclear_sheets_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        join(tmp_path, text)
