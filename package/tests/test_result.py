"""The record that a result carries."""

import json
import logging

import anndata
import pytest
from truth import trajectory

import ptde
from ptde.result import Result


@pytest.fixture
def adata():
    adata = trajectory(200, 220, batches=2)
    adata.obs["early"] = adata.obs["time"].where(adata.obs["time"].rank() <= 150)
    return adata


def test_notices_are_kept_even_when_they_are_not_logged(adata, caplog):
    with caplog.at_level(logging.ERROR, "ptde"):
        result = ptde.association_test(adata, "early")
    assert not caplog.records
    assert any("left out 50 of 200" in notice for notice in result.attrs["ptde"]["notices"])


def test_fitting_again_does_not_repeat_the_notices(adata, caplog):
    result = ptde.association_test(adata, "early")
    assert caplog.text.count("left out") == 1
    ptde.modules(adata, "early", adata.var_names[:5], result=result)
    assert caplog.text.count("left out") == 1


def test_the_record_is_the_same_in_attrs_and_in_a_file(adata, tmp_path):
    table = ptde.association_test(adata, "early", depth=None, covariates="batch", key_added="de")
    adata.write_h5ad(tmp_path / "cells.h5ad")
    stored = anndata.read_h5ad(tmp_path / "cells.h5ad").uns["de"]
    again = Result.read(stored).frame()
    assert json.dumps(again.attrs, sort_keys=True) == json.dumps(table.attrs, sort_keys=True)
    arguments = again.attrs["ptde"]["arguments"]
    assert (arguments["depth"], arguments["covariates"]) == ("none", "batch")
    with pytest.raises(ptde.InputError, match="newer ptde"):
        Result.read(stored | {"ptde_format": 2})
