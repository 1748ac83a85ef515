"""A finished table of results, as users save it."""

import shutil

import numpy as np
import pytest
from support import TINY

from benchmark.errors import BenchmarkError
from benchmark.plan.plan import Plan
from benchmark.scoring import brought


@pytest.fixture
def read(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(case, "results/x/data/tiny/100-1")

    def table(name, text):
        (tmp_path / name).write_bytes(text.encode())
        methods = ["ptde", {"name": "mine", "results": name}]
        plan = Plan({"name": "x", "scenarios": [TINY], "methods": methods})
        (answer,) = brought.read(plan.config.methods[1], plan).values()
        return answer

    return table


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pandas.tsv", "case\tgene\tpvalue\ntiny/100-1\tgene2\t1e-05\ntiny/100-1\tgene1\t\n"),
        (
            "r.csv",
            '"","case","gene","pvalue"\n"1","tiny/100-1","gene2",1e-05\n"2","tiny/100-1","gene1",NA\n',
        ),
        (
            "excel.csv",
            "\ufeffcase,gene,pvalue\r\ntiny/100-1,gene2,1.00E-05\r\ntiny/100-1,gene1,\r\n,,\r\n",
        ),
    ],
)
def test_each_programs_file_gives_the_same_answer(read, name, text):
    answer = read(name, text)
    assert answer.index.tolist() == ["gene2", "gene1"]
    np.testing.assert_array_equal(answer["pvalue"], [1e-5, np.nan])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("case;gene;pvalue\ntiny/100-1;gene1;0", "no column 'case'"),
        ("case,gene,p\ntiny/100-1,gene1,0", "no pvalue, qvalue or score"),
        ("case,gene,pvalue\ntiny/100-2,gene1,0", "'tiny/100-2'.*'tiny/100-1'"),
        ("case,gene,pvalue\ntiny/100-1,Gcg,0", "not asked for: 'Gcg'"),
        ("case,gene,pvalue\ntiny/100-1,gene1,0\ntiny/100-1,gene1,1", "repeated genes"),
        ("case,gene,pvalue\ntiny/100-1,gene1,7", "outside"),
        ('case,gene,pvalue\ntiny/100-1,gene1,"0,5"', "'0,5'"),
        ("case,gene,pvalue\n", "no rows"),
    ],
)
def test_a_mistake_in_the_table_is_named(read, text, words):
    with pytest.raises(BenchmarkError, match=f"mine.csv.*{words}"):
        read("mine.csv", text)
