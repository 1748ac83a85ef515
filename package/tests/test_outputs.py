"""Written tables: whole or not at all, never over an input, and with names that stay text."""

import csv
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ptde import InputError
from ptde.io import writers
from ptde.io.outputs import check_outputs, check_table_name, replacing, save_table, write_table

ORDINARY = ["NA", "1e5", "SEPT2", "007", "HLA-A", "-1", "-", "'a", 'a,"b"\tc', "<r>a&</r>", "é"]
FORMULAS = ["=A1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "'=A1", '=HYPERLINK("a","b")']


def results(genes):
    pvalues = np.resize([np.nan, 1e-300, 1 / 3], len(genes))
    return pd.DataFrame({"gene": genes, "pvalue": pvalues, "change": -2.5, "n_cells": 7})


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t"))


@pytest.mark.parametrize("more", [[], ["a\nb"], ["a\rb", "a\r\nb"], ["a;=A1"]])
@pytest.mark.parametrize(("name", "separator"), [("out.tsv", "\t"), ("new/out.csv.gz", ",")])
def test_written_table_keeps_names_and_digits(tmp_path, name, separator, more):
    frame = results(ORDINARY + more)
    write_table(frame, tmp_path / name)
    written = pd.read_csv(tmp_path / name, sep=separator, keep_default_na=False, na_values="")
    pd.testing.assert_frame_equal(written, frame, rtol=1e-15, atol=0)


def test_ordinary_names_are_written_as_pandas_writes_them(tmp_path):
    write_table(results(ORDINARY), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == results(ORDINARY).to_csv(index=False).encode()


def test_formulas_get_an_apostrophe_that_can_be_removed(tmp_path):
    frame = results(FORMULAS + ORDINARY)
    frame["=B1"] = pd.Categorical(frame["gene"])
    write_table(frame, tmp_path / "out.tsv")
    header, *rows = read_rows(tmp_path / "out.tsv")
    expected = [f"'{name}" for name in FORMULAS] + ORDINARY
    assert [row[0] for row in rows] == [row[-1] for row in rows] == expected
    assert header[-1] == "'=B1"
    assert {row[2] for row in rows} == {"-2.5"}
    assert list(frame["gene"]) == FORMULAS + ORDINARY


def test_no_formula_appears_when_a_spreadsheet_splits_at_another_separator(tmp_path):
    write_table(results(["a;=A1"]), tmp_path / "out.csv")
    rows = csv.reader((tmp_path / "out.csv").read_text().splitlines(), delimiter=";")
    assert [len(row) for row in rows] == [1, 1]


def test_a_workbook_holds_names_as_text_and_numbers_as_numbers(tmp_path):
    frame = results([*ORDINARY, *FORMULAS, "a\nb"]).assign(limit=-np.inf)
    write_table(frame, tmp_path / "out.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [cell.value for cell in header] == list(frame)
    assert [(row[0].value, row[0].data_type) for row in rows] == [(g, "s") for g in frame["gene"]]
    assert [cell.value for cell in rows[0][1:]] == [None, -2.5, 7, "-inf"]
    assert [rows[1][1].value, rows[2][1].value] == pytest.approx([1e-300, 1 / 3], rel=1e-15, abs=0)
    assert [path.name for path in tmp_path.iterdir()] == ["out.xlsx"]


def test_a_workbook_is_never_cut_short(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="too long"):
        write_table(results(["a" * 40_000]), tmp_path / "out.xlsx")
    monkeypatch.setattr(writers, "_SHEET_ROWS", 3)
    with pytest.raises(InputError, match="3 rows, and a worksheet holds 2"):
        write_table(results(["a", "b", "c"]), tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(InputError, match="end it in"):
        check_table_name(tmp_path / "out.xlsx.gz")


def test_outputs_never_reach_an_input(tmp_path):
    source = tmp_path / "cells.csv"
    source.touch()
    (tmp_path / "soft.csv").symlink_to(source)
    os.link(source, tmp_path / "hard.csv")
    (tmp_path / "store").mkdir()
    for name in ("cells.csv", "soft.csv", "hard.csv", "store/../cells.csv", "store/new/out.tsv"):
        with pytest.raises(InputError, match="would change the input"):
            check_outputs([tmp_path / name], [source, tmp_path / "store"])


def test_a_denied_folder_is_tried_once(tmp_path, monkeypatch):
    """On Windows, `tempfile` takes a denial for a clash of names, and goes on trying."""
    tried = []

    def deny(path, *_, **__):
        tried.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", deny)
    with pytest.raises(InputError, match=r"out\.tsv: Access is denied"):
        check_outputs([tmp_path / "out.tsv"], [])
    assert len(tried) == 1


@pytest.mark.skipif(os.name != "nt", reason="only Windows cannot replace an open file")
def test_an_open_file_is_refused_at_once_and_costs_no_table_later(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with path.open():
        with pytest.raises(InputError, match="open in another program"):
            check_outputs([path], [])
        with pytest.raises(InputError, match=r"open in another program.*saved as"):
            save_table(results(["a"]), path)
    assert path.read_text() == "old"
    assert [read_rows(spare)[1][0] for spare in tmp_path.glob("*.tsv")] == ["a"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_a_private_file_is_never_readable_as_a_draft(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(0o600)
    with replacing(path) as draft:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o777 == 0o600
    assert path.stat().st_mode & 0o777 == 0o600


def test_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
