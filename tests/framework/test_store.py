from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import example, given, settings
from hypothesis import strategies as st

import dxeval
from dxeval.inference.record import TABLES

RELEASED = Path(__file__).with_name("stores")
TEXT = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=3, max_size=8).map("g{}".format)


@settings(max_examples=3)
@example(["estimate", "a/b", "row"])
@given(
    st.lists(
        TEXT | st.sampled_from(["estimate", "a/b", "row"]), min_size=2, max_size=3, unique_by=str.casefold
    )
)
def test_a_result_survives_the_store_whatever_its_groups_are_called(toy, tmp_path, groups):
    rows = [{"y": y * (1 + position), "arm": arm} for position, arm in enumerate(groups) for y in (1, 2, 4)]
    result = dxeval.estimate(design="toy_sample", data=rows, estimators=[toy.Mean(doubt_above=4)], by="arm")
    result.save(tmp_path / "result.nc")
    loaded = dxeval.load(tmp_path / "result.nc")
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(result, table))
    xr.testing.assert_identical(loaded.tree, result.tree)
    assert repr(loaded) == repr(result)


def test_xarray_reads_the_tree_that_the_result_holds(examples, tmp_path):
    result = dxeval.run(examples / "coronary.yaml")
    result.save(tmp_path / "result.nc")
    with xr.open_datatree(tmp_path / "result.nc") as opened:
        xr.testing.assert_equal(opened, result.tree)
        posterior = opened[f"{result.analyses[0].name}/lr_test/posterior"]
        assert posterior["sensitivity"].dims == ("chain", "draw", "test")


@pytest.mark.parametrize(
    "attributes",
    [{"_FillValue": 2}, {"missing_value": 2}, {"scale_factor": 2}, {"units": "days"}, {"coordinates": "y"}],
    ids=str,
)
def test_no_attribute_of_the_data_changes_it_on_loading(toy, tmp_path, attributes):
    result = dxeval.estimate(design="toy_sample", data=[{"y": y} for y in (1, 2, 4)], estimators=["toy_mean"])
    data = result.analyses[0].data[0]
    data["visit"] = ("visits", [1, 2, 3], attributes)
    data["attended"] = ("visits", [True, False, True])
    result.save(tmp_path / "result.nc")
    loaded = dxeval.load(tmp_path / "result.nc").analyses[0].data[0]
    xr.testing.assert_identical(loaded, data)
    assert loaded["attended"].dtype == bool


def test_further_estimands_come_from_a_stored_fit(examples, tmp_path):
    arguments = {"design": "meta_analysis", "data": examples / "data/infarction_markers.csv", "by": "marker"}
    wanted = [{"type": "ppv", "prevalence": [0.1, 0.3]}, "youden"]
    dxeval.estimate(**arguments, estimators=["bivariate"], estimands=["sensitivity"]).save(tmp_path / "a.nc")
    refitted = dxeval.estimate(**arguments, estimators=["bivariate"], estimands=wanted).estimates
    pd.testing.assert_frame_equal(dxeval.load(tmp_path / "a.nc").derive(wanted), refitted)
    with pytest.raises(dxeval.InputError, match="does not follow"):
        dxeval.load(tmp_path / "a.nc").derive(["auc_of_nothing"])


@pytest.mark.parametrize("store", sorted(RELEASED.glob("*/results.nc")), ids=lambda path: path.parent.name)
def test_a_store_of_each_format_opens_whole(store):
    loaded = dxeval.load(store)
    for file in store.parent.glob("*.csv"):
        expected, found = pd.read_csv(file), getattr(loaded, file.stem)
        assert [name for name in found if name != "caution" or name in expected] == list(expected)
        for name in expected.select_dtypes("number").dropna(axis=1, how="all"):
            np.testing.assert_allclose(found[name].astype(float), expected[name], rtol=1e-9)
    assert loaded.figures()
    assert "could not add" not in loaded._repr_html_()


def test_a_store_of_a_later_format_is_refused(spec):
    dxeval.estimate(design="toy_sample", data="y.csv", estimators=["toy_mean"]).save("later.nc")
    with h5py.File("later.nc", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(dxeval.InputError, match="A newer dxeval"):
        dxeval.load("later.nc")
