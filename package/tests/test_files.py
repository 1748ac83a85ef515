"""The command's readers, on files as R, spreadsheets and Cell Ranger save them."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from scipy.io import mmwrite

from ptde import InputError
from ptde.cli.load import open_data
from ptde.cli.options import build_parser
from ptde.io import text_matrix
from ptde.io.cell_table import CellTable
from ptde.io.matrices import open_file
from ptde.matrix import sources

CELLS = ["AAC-1", "007", "NA", "1e5"]
GENES = ["NA", "1e5", "SEPT2", "=A1", "007"]
TIMES = [0.25, 1234.5, np.nan, np.inf]
COUNTS = np.array([[0, 1, 2, 0, 9], [3, 0, 0, 0, 1], [0, 0, 4, 5, 0], [6, 7, 0, 0, 2]])
CLEAN = "cell,time\nAAC-1,0.25\n007,1234.5\nNA,NA\n1e5,Inf\n"


def save(folder, text, name="cells.csv"):
    content = text if isinstance(text, bytes) else text.encode()
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder / name


def join(folder, text, cells=CELLS, keys=("time",), name_column=None, skip=False, **options):
    return CellTable(save(folder, text), keys, name_column, skip).join(pd.Index(cells), **options)


@pytest.fixture
def table(tmp_path):
    return CellTable(save(tmp_path, CLEAN), ["time"])


def assert_holds_counts(adata):
    assert list(adata.obs_names) == CELLS
    assert list(adata.var_names) == GENES
    np.testing.assert_array_equal(sparse.csr_matrix(adata.X[:]).toarray(), COUNTS)


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'cell,time\nAAC-1,"0,25"\n007,"1234,5"\nNA,\n1e5,inf\n',
    "byte-order mark": "\ufefftime,cell\n0.25,AAC-1\n1234.5,007\n#N/A,NA\nInf,1e5\n",
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,\n \n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "other order, more rows": "cell,time\n1e5,Inf\nx,?\nNA,NaN\n007,1.2345E+03\nAAC-1,.25\n",
    "write.csv": '"","time"\n"AAC-1",0.25\n"007",1234.5\n"NA",NA\n"1e5",Inf\n',
    "write.csv2": '"";"time"\n"AAC-1";0,25\n"007";1234,5\n"NA";NA\n"1e5";Inf\n',
    "write.table": '"time"\n"AAC-1" 0.25\n"007" 1234.5\n"NA" NA\n"1e5" Inf\n',
    "write.table, dec": '"time"\n"AAC-1" 0,25\n"007" 1234,5\n"NA" NA\n"1e5" Inf\n',
    "write.table, sep": "time\nAAC-1,0.25\n007,1234.5\nNA,NA\n1e5,Inf\n",
    "title": "My results\n\n" + CLEAN,
    "title with the key and a separator": "time,of run 3,first try\n" + CLEAN,
    "title that is the key": "time,\n" + CLEAN,
    "title that fits": "time, run 3\n" + CLEAN.replace(",", ",7,").replace(",7,time", ",x,time"),
    "title with spaces": "The time of run 3\n" + CLEAN.replace(",", " "),
    "title over R's header": 'Run 3\n"time"\n"AAC-1" 0.25\n"007" 1234.5\n"NA" NA\n"1e5" Inf\n',
    "notes in fields": "Run,3\nVersion,1.2\n,\n" + CLEAN,
    "comments": "# made on\tMonday; by\thand\n" * 80 + CLEAN + "# the end\n",
    "header as a comment": "# " + CLEAN.replace(",", " "),
    "key behind a hash": "#time,cell\n0.25,AAC-1\n1234.5,007\nNA,NA\nInf,1e5\n",
    "separator line": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "header ends in a separator": CLEAN.replace("time", "time,"),
    "write.table, trailing separator": "time,\nAAC-1,0.25,\n007,1234.5,\nNA,NA,\n1e5,Inf,\n",
    "other case": "Run 3\n" + CLEAN.replace("time", "TIME"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": "cell;time\nAAC-1;0,25\n007;1.234,5\nNA;\n1e5;Inf\n",
    "thousands spaces": CLEAN.replace("1234.5", "1\xa0234.5"),
    "row numbers": ",cell,time\n1,AAC-1,0.25\n2,007,1234.5\n3,NA,NA\n4,1e5,Inf\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_table_forms_give_the_same_times(tmp_path, form):
    np.testing.assert_array_equal(join(tmp_path, SAME_TABLE[form])["time"], TIMES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("cell,time\n", "no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("time,x,\nAAC-1,0.5,1\n007,1.5,2\n", "header on line 1 does not line up"),
        ("cell,time\nAAC-1,0.5,1\n007,1.5,2\n", "does not line up.*'cell' would stand over '0.5'"),
        (",cell,time,x\nAAC-1,0.5,1,\n007,1.5,2,\n", "does not line up"),
        ("time\nAAC-1,0.5,1\n007,1.5,2\n", "header on line 1"),
        ("Run 3\ncell,time\n", "no rows"),
        (CLEAN.replace("1234.5", "#DIV/0!"), "line 3, column 'time': '#DIV/0!' is not a number"),
        (CLEAN.replace("0.25", "0\uff0e25"), "line 2, column 'time'.* is not a number"),
        (CLEAN.replace("1234.5", '"1234,5"'), "one decimal mark"),
        (CLEAN.replace("1234.5", '"1,234"').replace("0.25", "7"), "decimal mark or a thousands"),
        ("cell;time\nAAC-1;1.234\n007;987\nNA;1\n1e5;2\n", "decimal mark or a thousands"),
        (CLEAN.replace(".", ","), "line 2: found 3 fields"),
        ("cell,time\nAAC-1,0,25\n007,1,5\nNA,2,5\n1e5,3,5\n", "decimal commas"),
        (CLEAN.removesuffix(",Inf\n"), "line 5: found 1 fields"),
        (CLEAN + "007,3\n", "more than one row for '007'"),
        (CLEAN.replace("007", "7"), "no row for 1 of the data's 4 cells: '007'.*lacks: '7'"),
        ("cell,time\na,1\nb,2\n", "The data has 'AAC-1'.*the table has 'a'"),
        ("cell,time,x\nAAC-1,0.5,1,\n007,1.5,2,\n", "line 2: found 4 fields"),
        (CLEAN.replace("1234.5", '"1.234,5"'), "one decimal mark"),
        ("cell;time\nAAC-1;1.234\n007;2,5\nNA;1\n1e5;2\n", "one decimal mark"),
        ("cell,time\nAAC-1,day\n007,Day\nNA,a\n1e5,b\n", "'Day' and 'day' look like one"),
        ("cell,time,time\nNA,1,2\n", "several columns named 'time'"),
    ],
)
def test_unclear_tables_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        join(tmp_path, text)


def test_unlisted_cells_are_left_out_only_on_request(tmp_path):
    joined = join(tmp_path, "cell,time\n007,2\nAAC-1,1\n", skip=True)
    np.testing.assert_array_equal(joined["time"], [1, 2, np.nan, np.nan])


def test_row_numbers_are_not_taken_for_numbered_cells(tmp_path):
    text, cells = ",cell,time\n1,3,0.3\n2,1,0.1\n3,2,0.2\n", ["1", "2", "3"]
    with pytest.raises(InputError, match="--cell-column"):
        join(tmp_path, text, cells)
    assert list(join(tmp_path, text, cells, name_column="cell")["time"]) == [0.1, 0.2, 0.3]


def test_accents_match_however_they_are_stored(tmp_path):
    text = "cell,donor\nAAC-1,Zo\u00e9\n007,Zoe\u0301\nNA,Ann\n1e5,Ann\n"
    assert list(join(tmp_path, text, keys=["donor"])["donor"].cat.codes) == [1, 1, 0, 0]


@pytest.mark.parametrize(
    "labels", [["WT", "null"], ["NULL", "het"], ["None", "drug"], ["01", "02", "10"], ["01", "1"]]
)
def test_labels_are_kept_as_they_are_spelt(tmp_path, labels):
    column = np.resize(labels, 3).tolist()
    text = pd.Series([*column, "NA"], CELLS, name="group").to_csv()
    joined = join(tmp_path, text, keys=["group"], either=["group"])["group"]
    assert list(joined[:3]) == column
    assert joined.isna().iloc[3]


def test_among_times_null_is_missing_and_01_is_one(tmp_path):
    text = "cell,time\nAAC-1,01\n007,02\nNA,NULL\n1e5,10\n"
    np.testing.assert_array_equal(join(tmp_path, text)["time"], [1, 2, np.nan, 10])


def test_labels_are_not_merged_as_numbers(tmp_path):
    text = "cell,plate,run\nAAC-1,1_2,1.1\n007,12,1.10\nNA,1_2,NA\n1e5,2_1,1.1\n"
    joined = join(tmp_path, text, keys=["plate", "run"], labels=["run"])
    assert list(joined["plate"]) == ["1_2", "12", "1_2", "2_1"]
    assert list(joined["run"].cat.codes) == [0, 1, -1, 0]


@pytest.mark.parametrize("cells_in_rows", [True, False])
@pytest.mark.parametrize(
    ("name", "style"),
    [
        ("m.csv", {}),
        ("m.TSV.gz", {"sep": "\t", "index_label": "name"}),
        ("m.csv", {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}),
        ("m.txt", {"sep": " ", "index_label": False, "quoting": 2}),
    ],
)
def test_text_matrix(tmp_path, monkeypatch, table, cells_in_rows, name, style):
    monkeypatch.setattr(text_matrix, "_BLOCK_VALUES", 8)
    frame = pd.DataFrame(COUNTS, index=CELLS, columns=GENES, dtype=float)
    text = (frame if cells_in_rows else frame.T).to_csv(**style)
    path = save(tmp_path, text.replace("\r", ";\r"), name)  # a spreadsheet's empty last column
    # Three of the five gene names are cell names too.
    with pytest.raises(InputError, match="--cells-in"), open_file(path, table=table):
        pass
    with open_file(path, table=table, cells_in="rows" if cells_in_rows else "columns") as adata:
        assert_holds_counts(adata)


@pytest.mark.parametrize("above", ["", "Counts\n\n", "Counts,,\n,,\n", "# a,b,c\n", "sep=,\n"])
@pytest.mark.parametrize("text", [",a,b\nAAC-1,1,2\n007,3,4\n", ",AAC-1,007\na,1,3\nb,2,4\n"])
def test_orientation_comes_from_cell_names(tmp_path, table, above, text):
    with open_file(save(tmp_path, above + text, "m.csv"), table=table) as adata:
        assert adata.to_df().to_dict() == {"a": {"AAC-1": 1, "007": 3}, "b": {"AAC-1": 2, "007": 4}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",AAC-1,007\na,1,\n", "line 2, column '007': '' is not a finite number"),
        (",type,umis,a\n007,beta,900,1\n", "'beta' is not a number.*--cell-table"),
        (",AAC-1,007\na,x,1\n", "'x' is not a number"),
        ("AAC-1,007\n1,2\n", "no gene names"),
        ("007,AAC-1,\na,1,2\nb,3,4\n", "header on line 1 does not line up"),
        ("cell,a\nAAC-1,1,2\n007,3,4\n", "does not line up.*'cell' would stand over values"),
        ("a,0,0,2\nb,1,0,3\n", "no header: line 1 holds values"),
        ("other,0,0,2\nAAC-1,1,0,3\n007,1,1,1\n", "no header: line 1 holds values"),
        ("x,y\nother,0,0,2,0\nAAC-1,1,0,3,0\n", "no line above it names the 5 columns"),
        (",AAC.1,X007\na,1,2\n", "check.names"),
        (",AAC-1,007\na,1,2\nb,3,4\nTotal,4,6\n", "'Total'.*sum of the other genes"),
    ],
)
def test_unclear_matrices_name_the_cause(tmp_path, table, text, message):
    path = save(tmp_path, text, "m.csv")
    with pytest.raises(InputError, match=message), open_file(path, table=table):
        pass


@pytest.mark.parametrize(
    "text",
    [
        "id,symbol,AAC-1,007,note\na,Ins1,1,3,\nb,Gcg,2,4,checked\n",
        "AAC-1,gene,007\n1,a,3\n2,b,4\n",
        "007,,AAC-1\n3,a,1\n4,b,2\n",
        "a,cell,b\n1,AAC-1,2\n3,007,4\n",
    ],
)
def test_names_and_notes_in_other_columns(tmp_path, table, text):
    with open_file(save(tmp_path, text, "m.csv"), table=table) as adata:
        assert adata.to_df().to_dict() == {"a": {"AAC-1": 1, "007": 3}, "b": {"AAC-1": 2, "007": 4}}


def test_one_number_settles_the_thousands_separator_of_its_column(tmp_path):
    text = 'cell,time\nAAC-1,"1,234"\n007,"1,234,567"\nNA,1.234\n1e5,-5\n'
    assert list(join(tmp_path, text)["time"]) == [1234, 1234567, 1.234, -5]


def test_other_columns_settle_the_decimal_mark(tmp_path):
    text = "cell\ttime\tumis\nAAC-1\t0,25\t4.296\n007\t1,5\t987\n"
    joined = join(tmp_path, text, CELLS[:2], keys=["time", "umis"])
    assert joined.to_dict("list") == {"time": [0.25, 1.5], "umis": [4296, 987]}


def test_a_key_in_another_case_does_not_override_obs(tmp_path):
    obs = pd.DataFrame({"size": [1.0, 2, 3, 4]}, index=CELLS)
    AnnData(COUNTS, obs).write_h5ad(tmp_path / "m.h5ad")
    cells = save(tmp_path, "cell,TIME,SIZE\nAAC-1,5,0\n007,6,0\nNA,7,0\n1e5,8,0\n")
    options = ["--cell-table", str(cells), "--pseudotime", "time", "--depth", "size", "-o", "-"]
    with open_data(build_parser().parse_args(["test", str(tmp_path / "m.h5ad"), *options])) as data:
        assert data.obs.to_dict("list") == {"size": [1, 2, 3, 4], "time": [5, 6, 7, 8]}


@pytest.mark.parametrize(("option", "kind"), [("--covariate", "i"), ("--amount", "f")])
def test_whole_numbers_from_a_table_are_amounts_only_on_request(tmp_path, option, kind):
    matrix = save(tmp_path, ",a,b\nAAC-1,1,2\n007,3,4\nx,5,6\n", "m.csv")
    cells = save(tmp_path, "cell,time,run\nAAC-1,0.5,1\n007,0.7,2\n")
    options = ["--cell-table", str(cells), "--skip-unlisted", "--pseudotime", "time", "-o", "-"]
    args = build_parser().parse_args(["test", str(matrix), *options, option, "run"])
    with open_data(args) as data:
        assert data.obs["run"].dtype.kind == kind
        assert data.obs["run"].dropna().to_dict() == {"AAC-1": 1, "007": 2}


def test_numbered_genes_under_a_title(tmp_path, table):
    path = save(tmp_path, "Counts,,\n,7157,672\nAAC-1,1,2\n007,3,4\n", "m.csv")
    with open_file(path, table=table) as adata:
        assert adata.to_df()["672"].to_dict() == {"AAC-1": 2, "007": 4}


def test_a_quoted_line_break_stays_in_its_name(tmp_path, table):
    path = save(tmp_path, ',AAC-1,007\n"a\nb",1,2\n"c\rd",3,4\n', "m.csv")
    with open_file(path, table=table) as adata:
        assert adata.to_df().loc["007"].to_dict() == {"a\nb": 2, "c\rd": 4}


def test_a_table_without_a_header_says_so(tmp_path):
    path = save(tmp_path, CLEAN.removeprefix("cell,time\n"))
    assert "no header: line 1 holds values" in str(CellTable(path, ["time"]).lacks("time"))


def test_columns_that_could_be_batches_come_along(tmp_path):
    text = "cell,time,run,x\n1e5,4,b,0.1\nAAC-1,1,a,0.1\n007,2,a,0.2\nNA,3,b,0.2\n"
    assert join(tmp_path, text).to_dict("list") == {"time": [1, 2, 3, 4], "run": list("aabb")}


@pytest.mark.parametrize("name", ["cells.rds", "cells.h5Seurat"])
def test_r_objects_point_to_the_recipes(tmp_path, name):
    with pytest.raises(InputError, match=r"docs/recipes\.md"), open_file(tmp_path / name):
        pass


def test_a_new_store_under_an_old_zarr_says_to_upgrade(tmp_path, monkeypatch):
    save(tmp_path, '{"zarr_format": 3, "node_type": "group"}', "zarr.json")
    monkeypatch.setattr("zarr.__version__", "2.18.7")
    with pytest.raises(InputError, match=r"format 3.*Upgrade"), open_file(tmp_path):
        pass


WITH_ANTIBODY = np.column_stack([COUNTS, [50, 60, 70, 80]])
KINDS = ["Gene Expression"] * 5 + ["Antibody Capture"]


@pytest.mark.parametrize(("prefix", "version"), [("", 2), ("", 3), ("GSM1_", 3)])
def test_10x_folder(tmp_path, table, prefix, version):
    ending = ".gz" if version == 3 else ""
    mmwrite(tmp_path / "m.mtx", sparse.coo_matrix((WITH_ANTIBODY if version == 3 else COUNTS).T))
    save(tmp_path, (tmp_path / "m.mtx").read_bytes(), f"{prefix}matrix.mtx{ending}")
    save(tmp_path, "\n".join(CELLS), f"{prefix}barcodes.tsv{ending}")
    if version == 3:
        rows = [f"id\t{gene}\t{kind}" for gene, kind in zip([*GENES, "CD4"], KINDS, strict=True)]
        save(tmp_path, "\n".join(rows), f"{prefix}features.tsv.gz")
    else:
        save(tmp_path, "\n".join(f"id\t{gene}" for gene in GENES), "genes.tsv")
    for path in (tmp_path, tmp_path / f"{prefix}matrix.mtx{ending}"):
        with open_file(path, table=table) as adata:
            assert_holds_counts(adata)


def folder_with(folder, entries):
    save(folder, "%%MatrixMarket matrix coordinate integer general\n%é\n" + entries, "matrix.mtx")
    save(folder, "AAC-1\n007\n", "barcodes.tsv")
    save(folder, "id\ta\n", "features.tsv")
    return folder


def test_10x_values_are_not_cut_to_their_whole_part(tmp_path, table):
    with open_file(folder_with(tmp_path, "1 2 2\n1 1 2.5\n1 2 1e+05 "), table=table) as adata:
        assert list(adata.to_df()["a"]) == [2.5, 100_000]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("1 2 2\n1 1 2\0\0\n1 2 1\n", "among its numbers"),
        ("1 2 2\n1 1 2,5\n1 2 1\n", "',' among its numbers"),
        ("1 2 2\n1 1 2\n", "Truncated"),
        ("1 2 2\n1 1 2\n1 3 1\n", "out of bounds"),
        ("1 99999999999 1\n1 1 2\n", "barcodes.tsv has 2"),
        ("1 2 99999999999\n1 1 2\n", "99,999,999,999 entries"),
    ],
)
def test_a_damaged_10x_folder_is_refused(tmp_path, table, entries, message):
    path = folder_with(tmp_path, entries)
    with pytest.raises(InputError, match=message), open_file(path, table=table):
        pass


@pytest.mark.parametrize("offsets", [[0, 9**9, 0], [0, 1, -5], [0, 1, 1], [0, 3, 2]])
def test_damaged_offsets_of_a_10x_h5_are_refused(tmp_path, table, offsets):
    arrays = {"data": [1, 2], "indices": [0, 0], "indptr": offsets, "shape": [1, 2]}
    with h5py.File(tmp_path / "m.h5", "w") as file:
        for key, values in {**arrays, "barcodes": [b"a", b"b"], "gene_names": [b"c"]}.items():
            file[f"mm10/{key}"] = values
    with pytest.raises(InputError, match="indptr"), open_file(tmp_path / "m.h5", table=table):
        pass


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("version", [2, 3])
def test_10x_h5_as_scanpy_reads_it(tmp_path, table, version):
    matrix = sparse.csc_matrix((WITH_ANTIBODY if version == 3 else COUNTS).T)
    names = {"gene_names": GENES, "genes": GENES}
    if version == 3:
        names = {f"features/{key}": [*GENES, "CD4"] for key in ("name", "id", "genome")}
        names["features/feature_type"] = KINDS
    with h5py.File(tmp_path / "m.h5", "w") as file:
        group = file.create_group("matrix" if version == 3 else "mm10")
        for key in ("data", "indices", "indptr", "shape"):
            group[key] = getattr(matrix, key)
        for key, values in {**names, "barcodes": CELLS}.items():
            group[key] = np.array(values, dtype="S")
    with open_file(tmp_path / "m.h5", table=table) as adata:
        assert_holds_counts(adata)
    assert_holds_counts(pytest.importorskip("scanpy").read_10x_h5(tmp_path / "m.h5"))


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.array])
def test_store_yields_only_what_is_asked_for(tmp_path, monkeypatch, suffix, layout):
    whole = AnnData(layout(COUNTS), pd.DataFrame(index=CELLS), pd.DataFrame(index=GENES))
    whole.raw = whole
    whole.layers["counts"] = layout(COUNTS)
    whole.X = layout(COUNTS * 2)
    whole.obsm = {"fates": np.eye(4), "X_pca": np.eye(4)}
    whole.layers["doubled"] = whole.X
    whole.uns = {"log1p": {"base": 2}, "neighbors": {"k": 15}}
    path = tmp_path / f"cells.{suffix}"
    getattr(whole, f"write_{suffix}")(path)

    with open_file(path, ["fates"], use_raw=True) as adata:
        assert_holds_counts(adata)
        assert list(adata.obsm) == ["fates"]
    monkeypatch.setattr(sources, "LOADED_WHOLE", 0)
    with open_file(path, layer="counts") as adata:
        assert_holds_counts(adata)
        assert adata.uns == {"log1p": {"base": 2}}
        assert "counts" not in adata.layers
        assert not isinstance(adata.layers["doubled"], np.ndarray | sparse.spmatrix)
        assert sparse.csr_matrix(adata.layers["doubled"][:]).sum() == 2 * COUNTS.sum()
        assert not isinstance(adata.X, np.ndarray | sparse.spmatrix | sparse.sparray)
    with pytest.raises(InputError, match="Nearest names: 'counts'"), open_file(path, layer="cts"):
        pass
