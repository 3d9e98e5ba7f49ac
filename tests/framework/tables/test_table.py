import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from ruamel.yaml import YAML

from dxeval import Expression, InputError, repeated_patients
from dxeval.core.structuring import structure
from dxeval.tables import read_table

nan = np.nan


@pytest.fixture
def column(read, named):
    def column(*cells, separator=",", beside="1", coding=None, **options):
        rows = [f'"{cell}"{separator}{beside}{separator}7' for cell in cells]
        design = named("x", coding={"x": coding} if coding else {})
        return read("\n".join([separator.join("xyz"), *rows]), design, **options)

    return column


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234", "2"], {}, [1.234, 2]),
        (["1,234.5", "2,000", "0.5"], {}, [1234.5, 2000, 0.5]),
        (["1.234,5", "2.000"], {"separator": ";"}, [1234.5, 2000]),
        (["0,5", "1,234"], {"separator": ";"}, [0.5, 1.234]),
        (["1.234", "685"], {"separator": ";", "beside": '"10,7"'}, [1234, 685]),
        (["1,234", "685"], {"beside": "10.7"}, [1234, 685]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1 234", "1\u202f234,5", "1'234.5", "1,234,567"], {}, [1234, 1234.5, 1234.5, 1234567]),
        (["−2", "+3", "1E-3", ".5", " 4\xa0"], {}, [-2, 3, 0.001, 0.5, 4]),
        (["23.8%", "5 %"], {}, [0.238, 0.05]),
        (["", "NA", "n/a", "#N/A", ".", "-", "NR", "Not reported", "1"], {}, [nan] * 8 + [1]),
    ],
)
def test_numbers(column, cells, options, expected):
    assert_array_equal(column(*cells, **options).numbers("x"), expected)


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["1,234", "685"], {}),
        (["1.234", "685"], {"separator": ";"}),
        (["1,234", "685"], {"separator": "\t"}),
        (["1,234", "0.63"], {}),
        (["1,234", "0.5", "0,5"], {"separator": ";"}),
    ],
)
def test_an_ambiguous_number_is_refused(column, cells, options):
    with pytest.raises(InputError, match=r"row 2, column 'x'.*could be 1.234 or 1234.*decimal"):
        column(*cells, **options).numbers("x")


def test_a_list_in_another_column_does_not_make_a_point_a_thousands_separator(column):
    assert_array_equal(column("1.234", beside='"1,2"').numbers("x"), [1.234])


@pytest.mark.parametrize(
    "cell", ["<5", "12 (3)", "1_000", "12 3", "1,23,4", "0x10", "#DIV/0!", "ND", "none", "inf", "1e999"]
)
def test_what_is_not_a_number_is_refused(column, cell):
    with pytest.raises(InputError, match=r"data.csv, row 3, column 'x': .* is not a (finite )?number"):
        column("1", cell).numbers("x")


def test_percentages_are_not_mixed_with_plain_numbers(column):
    with pytest.raises(InputError, match="'85' has no % sign"):
        column("90%", "85").numbers("x")


def test_counts(column):
    assert_array_equal(column("1,183", "685", "12.0").counts("x"), [1183, 685, 12])
    assert_array_equal(column("12.000", "131.000").counts("x"), [12, 131])
    for cells, words in [(["-1"], "not a count"), (["2.5"], "not a count"), (["1.000", "685"], "could be")]:
        with pytest.raises(InputError, match=words):
            column(*cells).counts("x")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "0", "1.0", ""], [1, 0, 1, nan]),
        (["Yes", "NO", "NA"], [1, 0, nan]),
        (["Positive", "neg", "TRUE", "false"], [1, 0, 1, 0]),
        (["+", "-", "-"], [1, 0, 0]),
        (["+", "–", "–"], [1, 0, 0]),
        (["1", "0", "-"], [1, 0, nan]),
    ],
)
def test_binary(column, cells, expected):
    assert_array_equal(column(*cells).binary("x"), expected)


@pytest.mark.parametrize(
    "cells", [["1", "2"], ["LDCT", "CXR"], ["1", "-"], ["+", "0", "-"], ["yes", "None"], ["1", "-1"]]
)
def test_other_codings_are_never_guessed(column, cells):
    assert not column(*cells).looks_binary("x")
    with pytest.raises(InputError, match="coding"):
        column(*cells).binary("x")


def test_a_declared_coding(column, named):
    assert_array_equal(column("LDCT", "cxr", "", coding={"LDCT": 1, "CXR": 0}).binary("x"), [1, 0, nan])
    assert_array_equal(column("1", "2", "9", coding={"1": 1, "2": 0, "9": None}).binary("x"), [1, 0, nan])
    table = read_table(pd.DataFrame({"X": [1.0, 2.0]}), named("x", coding={"x": {"1": 0, "2": 1}}))
    assert_array_equal(table.binary("x"), [0, 1])
    assert_array_equal(table.numbers("x"), [0, 1])
    with pytest.raises(InputError, match="'0' is not in this column's `coding`"):
        column("1", "2", "0", coding={"1": 0, "2": 1}).binary("x")
    with pytest.raises(InputError, match=r"`coding`.*no column 'arms'.*Did you mean 'arm'"):
        read_table([{"arm": 1}], named("arm", coding={"arms": {"1": 1}}))


def test_a_remedy_keeps_the_spelling_of_a_header_of_digits(read, named):
    with pytest.raises(InputError, match=r'coding: {"007": {ND: null}}'):
        read("x,007\n1,ND\n", named("x")).numbers("007")


def test_text_is_kept_as_written(column):
    cells = ["007", "Na", "None", "NR", " a \n b", "e\u0301\u200b", "\x1bx", "NA", "-"]
    assert list(column(*cells).text("x")) == ["007", "Na", "None", "NR", "a b", "é", "x", "", ""]
    assert list(column("0.90", "NR").text("x")) == ["0.90", ""]
    assert list(column("1", "1.0", "1.10", "1.1").text("x")) == ["1", "1", "1.10", "1.1"]
    assert list(column("+", "-").text("x")) == ["+", "-"]


def test_values_are_numbers_or_text(column):
    assert_array_equal(column("1", "2.5", "NR").values("x"), [1, 2.5, nan])
    assert list(column("1", "2", "2a").values("x")) == ["1", "2", "2a"]
    with pytest.raises(InputError, match="'4o' is not a number"):
        column(*range(30, 45), "4o").values("x")
    for failure in ("#DIV/0!", "-Inf"):
        with pytest.raises(InputError, match="is not a number"):
            column("1", "2", failure).values("x")


def test_matches(column):
    assert list(column("1", "1.0", "2").matches("x", 1)) == [True, True, False]
    assert list(column("CT", "MRI", "US").matches("X", ["ct", "US"])) == [True, False, True]
    assert list(column("Yes", "No").matches("x", True)) == [True, False]
    with pytest.raises(InputError, match="Did you mean 'MRI'"):
        column("CT", "MRI").matches("x", "MR")
    assert list(column("CT", "ct", "US").matches("x", "CT")) == [True, True, False]


def test_only_rows_in_use_are_refused_and_the_rest_are_accounted_for(column):
    table = column("1", "oops", "3", "4").keep(np.array([True, False, True, True]), "another test")
    assert_array_equal(table.numbers("x"), [1, 3, 4])
    assert list(table.lines) == [2, 4, 5]
    assert table.account() == "4 rows read, 3 used, 1 left out (another test)."
    with pytest.raises(InputError, match=r"^data.csv, row 5, column 'x': Too large.$"):
        table.subset(np.array([False, True, True])).refuse(np.array([False, True]), "x", "Too large.")


def test_a_long_list_of_faults_is_cut_short(column):
    with pytest.raises(
        InputError, match="rows 2, 3, 4, 5, 6 and 95 more, column 'x': Each of 'a' and 'b' is"
    ) as caught:
        column(*["a", "b"] * 50).numbers("x")
    assert len(caught.value.problems) == 1


def test_data_frames_of_any_type(named):
    frame = pd.DataFrame(
        {
            "x": pd.array([1, None], dtype="Int64"),
            "flag": pd.array([True, None], dtype="boolean"),
            "short": np.array([10.7, 1], dtype=np.float32),
            "kind": pd.Categorical(["a", None]),
            "mixed": [1.234, "2"],
            "when": pd.to_datetime(["2020-01-02", None]),
            "lists": [[1], [2]],
        },
        index=pd.Index(["A", "B"], name="study"),
    )
    table = read_table(frame, named("x"))
    assert_array_equal(table.numbers("x"), [1, nan])
    assert_array_equal(table.binary("flag"), [1, nan])
    assert_array_equal(table.numbers("short"), [10.7, 1])
    assert_array_equal(table.numbers("mixed"), [1.234, 2])
    texts = [list(table.text(name)) for name in ("study", "x", "kind", "when", "lists")]
    assert texts == [["A", "B"], ["1", ""], ["a", ""], ["2020-01-02", ""], ["[1]", "[2]"]]
    assert (table.source, table.sha256) == ("", "")


def test_the_users_frame_is_never_changed(named):
    frame = pd.DataFrame({"x": [1.0, 0.0]})
    table = read_table(frame, named("x"))
    table.numbers("x")[:] = table.binary("x")[:] = 5
    assert list(frame["x"]) == list(table.numbers("x")) == [1, 0]


@pytest.mark.parametrize("data", [None, 3, [1, 2], {"x": [1]}, [], pd.DataFrame({"x": []})])
def test_what_is_not_a_table_is_refused(named, data):
    with pytest.raises(InputError, match=r"data must be|no rows"):
        read_table(data, named("x"))


def test_years_saved_as_floats_are_labelled_as_years(read, named):
    table = read("x,y\n1997.0,1.0\n,1.5\n2003.0,2.0\n", named("x", "y"))
    assert table.text("x").tolist() == ["1997", "", "2003"]
    assert table.text("y").tolist() == ["1.0", "1.5", "2.0"]


def test_a_code_for_not_done_is_not_steered_to_zero(read, named):
    with pytest.raises(InputError, match="null, for missing or not done"):
        read("x,y\n1,1\n0,1\n9,1\n", named("x", "y")).binary("x")


@pytest.mark.parametrize(("values", "code"), [((0, 1), 9), ((40, 75, 120), 999), ((1.5, 8), -99)])
def test_a_code_for_missing_is_not_read_as_a_number(read, named, values, code):
    text = "x\n" + "\n".join(map(str, [*values * 12, code]))
    with pytest.raises(InputError, match="like a code for missing"):
        read(text, named("x")).numbers("x")
    declared = read(text, named("x", coding={"x": {str(code): None}}))
    np.testing.assert_array_equal(declared.numbers("x"), [*values * 12, np.nan])
    assert declared.looks_binary("x") == (values == (0, 1))
    assert read(text, named("x", coding={"x": {}})).numbers("x")[-1] == code


@pytest.mark.parametrize(
    "values", [[*range(30, 99), 99], [0, 1, 2, 3, 4] * 5 + [9], [-1, 1] * 15, [1, 2, 99]]
)
def test_a_real_value_is_not_taken_for_a_code(read, named, values):
    assert read("x\n" + "\n".join(map(str, values)), named("x")).numbers("x").tolist() == values


@pytest.mark.parametrize(
    "header",
    [
        "Event (1 = censored)",
        "Estado (0=muerto, 1=vivo)",
        "Tod 0: ja",
        "死亡=0",
        "event (0=yes)",
        "x (1-alive)",
    ],
)
def test_a_header_with_a_legend_needs_a_coding_that_can_be_pasted(read, named, header):
    text = f'"{header}"\n0\n1\n'
    with pytest.raises(InputError, match="has a legend") as caught:
        read(text, named(header)).binary(header)
    offered = [YAML(typ="safe").load(code) for code in re.findall("`(coding.*?)`", str(caught.value))]
    designs = [structure({"names": [header], **each}, type(named())) for each in offered]
    assert [read(text, design).binary(header).tolist() for design in designs] == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    "header", ["Event (1 = yes, 0 = no)", "level >= 1", "T1:T2", "CA 19-9", "cut = 0.5", "IL-1-beta"]
)
def test_other_headers_need_none(read, named, header):
    assert read(f'"{header}"\n0\n1\n', named(header)).binary(header).tolist() == [0, 1]


def test_categories_that_differ_in_case_alone_are_one(read, named):
    table = read("x\ned\nED\nward\nED\n", named("x"))
    assert table.categories("x").tolist() == ["ED", "ED", "ward", "ED"]
    assert "read 'ed' as 'ED'" in table.decisions()[-1]
    assert read("x\nAa\naa\n", named("x", coding={"x": {}})).categories("x").tolist() == ["Aa", "aa"]


def test_a_patient_who_is_there_twice(read, named):
    text = "Subject,x\n" + "".join(f"P{number},{number % 2}\n" for number in range(12))
    assert repeated_patients(read(text + ",1\n,1\n", named("x")), independent=False) == []
    twice = read(text + "P3,0\n", named("x"))
    with pytest.raises(InputError, match=r"row 14.*independent: true"):
        repeated_patients(twice, independent=False)
    assert "1 of 13 rows repeat an earlier Subject" in repeated_patients(twice, independent=True)[0]


@pytest.mark.parametrize("codes", [(888, 999), (-88, -99), (998, 999), (-99, 999), (-9,), (999,) * 40])
def test_codes_do_not_hide_each_other(read, named, codes):
    text = "x\n" + "\n".join(map(str, [*range(1, 31), *codes]))
    for coding in ({}, {"x": {str(codes[0]): None}})[: len(set(codes))]:
        with pytest.raises(InputError, match="like a code for missing"):
            read(text, named("x", coding=coding)).numbers("x")


def test_a_value_coded_null_is_missing_however_it_is_read(read, named):
    coding = {"x": {"999": None, "ND": None}, "y": {"unknown": None}}
    table = read("x,y\n3,male\n999,Unknown\nnd,female\n", named("x", "y", coding=coding))
    for numbers in (table.counts, table.numbers, table.values):
        assert_array_equal(numbers("x"), [3, np.nan, np.nan])
    assert table.text("x").tolist() == ["3", "", ""]
    assert_array_equal(table.evaluate(Expression("y == 'male'")), [1, np.nan, 0])


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("x != 'wards'", "Did you mean 'ward'"),
        ("y < 60", "as 0.6"),
    ],
)
def test_a_condition_that_must_be_a_slip_is_refused(read, named, condition, message):
    text = "x,y\nED,55%\nward,70%\ned,40%\n"
    with pytest.raises(InputError, match=message):
        read(text, named("x")).evaluate(Expression(condition))
    assert read(text, named("x")).evaluate(Expression("x == 'Ed' and y < 0.5")).tolist() == [0, 0, 1]
    assert read(text, named("x", coding={"x": {}})).evaluate(Expression("x == 'ED'")).tolist() == [1, 0, 0]
