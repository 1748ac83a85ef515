"""The commands from arguments to files, checked against the library's own answer."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import get_args

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import ptde
from ptde.cli import main
from ptde.cli.options import VALUES
from ptde.inputs.types import Values
from ptde.io import writers
from ptde.matrix import sources

ODD_NAMES = ["NA", "1e5", "SEPT2", "=A1", "007", "$x_$"]


@pytest.fixture(scope="module")
def adata():
    rng = np.random.default_rng(0)
    time, size = rng.random(300), rng.uniform(0.5, 2, 300)
    means = np.outer(size, np.ones(260))
    means[:, :6] *= np.exp(3 * time)[:, None]
    obs = pd.DataFrame(
        {
            "time": time,
            "other": np.where(rng.random(300) < 0.2, np.nan, time**2),
            "size": size,
            "fate": rng.random(300),
            "plate": np.arange(300) % 20,
            "arm": np.where(np.arange(300) % 2, "drug", "none"),
            "left": np.where(np.arange(300) % 3 == 1, np.nan, time),
            "right": np.where(np.arange(300) % 3 == 2, np.nan, time),
            "day": pd.Categorical(np.array(["d0", "d2", "d10"])[(3 * time).astype(int)]),
        },
        index=[f"{i:03}" for i in range(300)],
    )
    var = pd.DataFrame(index=[*ODD_NAMES, *(f"g{i}" for i in range(254))])
    data = AnnData(sparse.csr_matrix(rng.poisson(means).astype(np.float32)), obs, var)
    data.layers["reversed"] = data.X[::-1]
    data.obsm["both"] = obs[["time", "other"]]
    return data


@pytest.fixture(autouse=True)
def folder(adata, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata.write_h5ad("cells.h5ad")
    adata.obs[::-1].to_csv("cells.csv", sep=";", decimal=",")
    return tmp_path


def read(path):
    table = pd.read_csv(path, sep="\t", dtype={"gene": str}, keep_default_na=False, na_values="")
    return table.assign(gene=table["gene"].str.removeprefix("'"))


def assert_writes(arguments, expected, command="test"):
    assert main([command, *arguments.split(), "-o", "out.tsv"]) == 0
    pd.testing.assert_frame_equal(read("out.tsv"), read(io.StringIO(expected.to_csv(sep="\t"))))


@pytest.mark.parametrize(
    ("arguments", "pseudotime", "options"),
    [
        ("time", "time", {}),
        ("time --depth none --min-cells 200", "time", {"depth": None, "min_cells": 200}),
        ("time --depth size --covariate fate", "time", {"depth": "size", "covariates": "fate"}),
        ("time --layer reversed -j 1", "time", {"layer": "reversed"}),
        ("time --genes 007 NA --genes 1e5", "time", {"genes": ["007", "NA", "1e5"]}),
        ("time --samples plate", "time", {"samples": "plate"}),
        ("time --min-fold-change 2", "time", {"min_fold_change": 2}),
        ("time --measured-time --values counts", "time", {"inferred": False, "values": "counts"}),
        ("time other", ["time", "other"], {}),
        ("both", ["time", "other"], {}),
        ("time --weights fate --min-weight 0.3", "time", {"weights": "fate", "min_weight": 0.3}),
        ("other --cell-table cells.csv", "other", {}),
    ],
)
def test_options_reach_the_test(adata, arguments, pseudotime, options):
    expected = ptde.association_test(adata, pseudotime, **options)
    assert_writes(f"cells.h5ad --pseudotime {arguments}", expected)


def test_the_kinds_of_values_are_the_librarys():
    assert get_args(Values) == VALUES


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("--samples plate --reference none", {"samples": "plate", "reference": "none"}),
        ("--samples plate --cell-table cells.csv", {"samples": "plate"}),
        ("--samples none --amount plate", {"samples": None, "covariates": "plate"}),
    ],
)
def test_conditions(adata, capsys, arguments, options):
    if "--amount" in arguments:
        adata = adata.copy()
        adata.obs["plate"] = adata.obs["plate"].astype(float)
    expected = ptde.condition_test(adata, "time", "arm", **options)
    assert_writes(
        f"cells.h5ad --pseudotime time --condition arm {arguments}", expected, "conditions"
    )
    replicates = "the samples in 'plate'" if options["samples"] else "cells"
    assert f"The replicates are {replicates}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("groups", "reference"),
    [(["WT", "null"], None), (["01", "02", "03"], None), (["2", "10", "None"], "None")],
)
def test_conditions_from_a_sample_sheet(adata, groups, reference):
    sheet = pd.DataFrame({"plate": range(21), "group": np.resize(groups, 21)})
    sheet[::-1].to_csv("sheet.csv", index=False)
    labels = pd.Categorical(sheet["group"][adata.obs["plate"]], groups)
    labels = pd.Series(labels, adata.obs_names, name="group")
    expected = ptde.condition_test(adata, "time", labels, samples="plate", reference=reference)
    arguments = "--sample-sheet sheet.csv --samples plate --condition group"
    arguments += f" --reference {reference}" if reference else ""
    assert_writes(f"cells.h5ad --pseudotime time {arguments}", expected, "conditions")


def test_a_sheet_of_libraries_names_their_donors(adata):
    sheet = pd.DataFrame({"library": range(20), "donor": np.arange(20) // 2})
    sheet.to_csv("sheet.csv", index=False)
    expected = ptde.association_test(adata, "time", samples=adata.obs["plate"] // 2)
    arguments = "--cell-table cells.csv --sample-sheet sheet.csv --sheet-key plate --samples donor"
    assert_writes(f"cells.h5ad --pseudotime time {arguments}", expected)


def test_conditions_must_be_told_the_samples(capsys):
    arguments = "conditions cells.h5ad --pseudotime time --condition arm -o out.tsv"
    with pytest.raises(SystemExit):
        main(arguments.split())
    assert main([*arguments.split(), "--samples", "arm"]) == 2
    assert "--samples none describes these individuals alone" in capsys.readouterr().err


def test_lineages_with_plots(adata, folder, capsys):
    options = {"samples": "plate", "genes": ["$x_$"], "pairwise": True}
    expected = ptde.lineage_test(adata, ["left", "right"], **options)
    arguments = "--samples plate --genes $x_$ --pairwise --plots p"
    assert_writes(f"cells.h5ad --pseudotime left right {arguments}", expected, "lineages")
    err = capsys.readouterr().err
    assert "left versus right: 0 of 1 tested genes differ" in err
    assert "blank" not in err
    assert {path.stem for path in (folder / "p").iterdir()} == {"qq", "genes", "samples"}


def test_modules(adata):
    arguments = "test cells.h5ad --pseudotime time -o out.tsv --modules m.tsv --n-modules 1"
    assert main(arguments.split()) == 0
    assert set(read("m.tsv")["gene"]) == set(read("out.tsv").query("qvalue < 0.05")["gene"])


@pytest.mark.parametrize("table", ["", "--cell-table cells.csv"])
def test_labels_as_batches_and_times(adata, table):
    days = adata.obs["day"].cat.reorder_categories(["d0", "d2", "d10"], ordered=True)
    expected = ptde.association_test(adata, days, covariates=adata.obs["plate"].astype("category"))
    arguments = f"cells.h5ad --pseudotime day --time-order d0 d2 d10 --batch plate {table}"
    assert_writes(arguments, expected)


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("name", ["cells.zarr", "cells.h5ad", "rows.csv", "columns.tsv.gz"])
def test_formats_give_one_result(adata, monkeypatch, name):
    monkeypatch.setattr(sources, "LOADED_WHOLE", 0)
    if name == "cells.zarr":
        adata.write_zarr(name)
    adata.to_df().to_csv("rows.csv")
    adata.to_df().T.to_csv("columns.tsv.gz", sep="\t")
    expected = ptde.association_test(adata, "time")
    assert_writes(f"{name} --cell-table cells.csv --pseudotime time", expected)


@pytest.mark.parametrize("layout", [sparse.csc_matrix, sparse.csr_matrix.toarray])
def test_a_layer_of_a_compressed_file(adata, layout):
    stored = AnnData(adata.X, adata.obs, adata.var, layers={"other": layout(adata.X[::-1])})
    stored.write_h5ad("packed.h5ad", compression="gzip")
    expected = ptde.association_test(stored, "time", layer="other")
    assert_writes("packed.h5ad --pseudotime time --layer other", expected)


def test_zstd_needs_only_hdf5plugin_to_be_installed(adata):
    hdf5plugin = pytest.importorskip("hdf5plugin", reason="it writes the file")
    adata.write_h5ad("zstd.h5ad", compression=hdf5plugin.FILTERS["zstd"])
    arguments = ["test", "zstd.h5ad", "--pseudotime", "time", "-o", "out.tsv"]

    def run(before):  # in a new process, as this one has registered the filter
        program = f"import sys, ptde.cli; {before}; sys.exit(ptde.cli.main())"
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    without = run("sys.modules['hdf5plugin'] = None")
    assert without.returncode == 2
    assert "pip install hdf5plugin" in without.stderr
    assert run("pass").returncode == 0
    expected = ptde.association_test(adata, "time")["pvalue"]
    np.testing.assert_allclose(read("out.tsv")["pvalue"], expected)


@pytest.mark.parametrize("keys", ["both", "day --time-order d0 d2 d10"])
def test_too_many_trends_for_a_worksheet_are_refused_before_the_test(monkeypatch, capsys, keys):
    arguments = f"test cells.h5ad --pseudotime {keys} --genes g1 g2 --trends t.xlsx -o"
    assert main([*arguments.split(), "fits.tsv"]) == 0
    n_rows = len(pd.read_excel("t.xlsx"))
    monkeypatch.setattr(writers, "_SHEET_ROWS", n_rows)
    assert main([*arguments.split(), "refused.tsv"]) == 2
    assert f"t.xlsx would have {n_rows} rows" in capsys.readouterr().err
    assert not os.path.exists("refused.tsv")


def test_an_output_that_fails_costs_no_result(folder, monkeypatch, capsys):
    def refuse_qq(draft, target):
        if target.name == "qq.png":
            raise OSError(errno.ENOSPC, "No space left")
        os.replace(draft, target)

    monkeypatch.setattr(writers, "_SHEET_ROWS", 100)
    monkeypatch.setattr(Path, "replace", refuse_qq)
    extras = "--trends t.tsv --modules m.tsv --plots p"
    assert main(f"test cells.h5ad --pseudotime time -o out.xlsx {extras}".split()) == 2
    (spare,) = folder.glob("out*")
    err = capsys.readouterr().err
    assert f"saved as {spare.name} instead" in err
    assert "qq.png: No space left" in err
    assert len(read(spare)) == read("t.tsv")["gene"].nunique() == 260
    assert set(ODD_NAMES) <= set(read("m.tsv")["gene"])
    assert {path.stem for path in (folder / "p").iterdir()} == {"genes", "heatmap", "depth"}


def test_the_command_spares_slow_imports():
    program = "import sys, ptde.cli; ptde.cli.main(); print(*sys.modules)"
    arguments = ["test", "cells.h5ad", "--pseudotime", "time", "-o", "out.tsv"]
    run = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert len(read("out.tsv")) == 260
    assert not {"sklearn", "matplotlib"} & set(run.stdout.split())


def test_genes_file_and_unlisted_cells(adata, folder):
    (folder / "genes.txt").write_bytes(b'\xef\xbb\xbfNA\r\n\r\n"=A1"\r\n')
    adata.obs[50:].to_csv("some.csv")
    times = adata.obs["time"].where(np.arange(300) >= 50)
    expected = ptde.association_test(adata, times, genes=["NA", "=A1"], covariates="fate")
    table = "--cell-table some.csv --skip-unlisted --covariate fate"
    assert_writes(f"cells.h5ad --pseudotime time --genes-file genes.txt {table}", expected)


@pytest.mark.filterwarnings("ignore:Variable names")
def test_trends_plots_and_summary(adata, folder, capsys):
    repeated = adata.copy()
    repeated.var_names = ["1e5", *adata.var_names[1:]]
    repeated.write_h5ad("cells.h5ad")
    arguments = "test cells.h5ad --pseudotime both -o - --trends t.tsv --plots p --plot-format svg"
    assert main(arguments.split()) == 0
    out, err = capsys.readouterr()
    result = read(io.StringIO(out))
    assert list(result["gene"][:6]) == ["1e5", *ODD_NAMES[1:]]
    found = (result.query("lineage == 'time'")["qvalue"] < 0.05).sum()
    assert f"time: {found} of 260 tested genes change" in err
    assert err.count("left out") == 1
    assert "Adjusted for depth (counts of all genes)." in err
    assert "blank" not in err
    expected = ptde.trends(adata, "both")["expression"]
    np.testing.assert_allclose(read("t.tsv")["expression"], expected)
    assert len(list((folder / "p").glob("*.svg"))) == 7


def test_no_discovery_replaces_earlier_plots(folder, capsys):
    (folder / "heatmap.png").write_text("earlier")
    arguments = "test cells.h5ad --pseudotime time --min-cells 999 -o out.tsv --plots . -q"
    assert main(arguments.split()) == 0
    assert "heatmap.png is blank. No gene has q < 0.05." in capsys.readouterr().err
    assert (folder / "heatmap.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lost.h5ad --pseudotime time", "does not exist"),
        ("cut.h5ad --pseudotime time", "Cannot read cut.h5ad"),
        (". --pseudotime time", "neither a Zarr store nor a 10x folder"),
        ("cells.csv --pseudotime time", "Give --cell-table"),
        ("cells.h5ad --pseudotime tme", "Nearest names: 'time'"),
        ("cells.h5ad --pseudotime tme --cell-table cells.csv", "Nearest names: 'time'"),
        ("cells.h5ad --pseudotime cells.csv", "Use --cell-table cells.csv"),
        ("cells.h5ad --pseudotime day", "--time-order"),
        ("cells.h5ad --pseudotime day --time-order d0 d2", "lacks 'd10'"),
        ("cells.h5ad --pseudotime time --genes Sept2", "Nearest names: 'SEPT2'"),
        ("cells.h5ad --pseudotime time --sample-sheet cells.csv", "needs --samples or --sheet-key"),
        ("cells.h5ad --pseudotime time --use-raw", "no .raw"),
        ("cells.h5ad --pseudotime time --min-cells 0", "--min-cells"),
        ("cells.h5ad --pseudotime time --n-modules 3", "needs --modules"),
        ("cells.h5ad --pseudotime time -o cells.h5ad", "end it in .tsv"),
        ("cells.h5ad --pseudotime time --cell-table cells.csv -o cells.csv", "change the input"),
        ("cells.h5ad --pseudotime time --trends ./out.tsv", "Two outputs"),
        ("cells.h5ad --pseudotime time --plots out.tsv", "Cannot write"),
    ],
)
def test_bad_input_changes_nothing(folder, capsys, arguments, message):
    (folder / "out.tsv").write_text("earlier")
    (folder / "cut.h5ad").write_bytes((folder / "cells.h5ad").read_bytes()[:5000])
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["test", "-o", "out.tsv", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.skipif(os.name == "nt", reason="there os.kill ends the process outright")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_while_writing_keeps_the_old_result(folder, monkeypatch, capsys, stop):
    def write_half(table, path, **options):
        path.write_text("half")
        os.kill(os.getpid(), stop)

    (folder / "out.tsv").write_text("earlier")
    monkeypatch.setattr(pd.DataFrame, "to_csv", write_half)
    # A shell starts background jobs with SIGINT ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    status = main(["test", "cells.h5ad", "--pseudotime", "time", "-o", "out.tsv", "-q"])
    signal.signal(signal.SIGINT, earlier)
    assert status == 130
    assert capsys.readouterr().err.endswith("ptde: interrupted\n")
    assert (folder / "out.tsv").read_text() == "earlier"
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [("--help", "numpy"), ("cells.h5ad --pseudotime time -o out.tsv", "matplotlib")],
)
def test_command_imports_only_what_it_needs(arguments, heavy):
    command = [sys.executable, "-X", "importtime", "-m", "ptde", "test", *arguments.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "ptde.cli" in imported
    assert imported.isdisjoint({heavy, "scanpy", "sklearn"})


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("layout", ["tocsr", "tocsc", "toarray"])
@pytest.mark.parametrize("name", ["bad.zarr", "bad.h5ad"])
def test_a_damaged_chunk_of_a_streamed_matrix(adata, folder, monkeypatch, capsys, name, layout):
    monkeypatch.setattr(sources, "LOADED_WHOLE", 0)
    data = AnnData(getattr(adata.X, layout)(), adata.obs, adata.var)
    values = "X" if layout == "toarray" else "X/data"
    if name == "bad.zarr":
        data.write_zarr(name)
        chunk = max((folder / name / values).rglob("*0"), key=lambda p: (p.is_file(), p))
        chunk.write_bytes(b"damaged" * 20)
    else:
        data.write_h5ad(name, compression="gzip")
        with h5py.File(name, "r+") as file:
            file[values].id.write_direct_chunk((0,) * file[values].ndim, b"damaged" * 20)
    assert main(["test", name, "--pseudotime", "time", "-o", "out.tsv"]) == 2
    assert f"Cannot read {name}" in capsys.readouterr().err
    assert not (folder / "out.tsv").exists()
