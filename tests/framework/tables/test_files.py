import hashlib
import io
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest
from attrs import frozen
from numpy.testing import assert_array_equal

from dxeval import InputError
from dxeval.tables import limits, read_table

ROWS = [["study", "TP", "FP", "FN", "TN"], ["A", 10, 5, 2, 40], ["B", 20, 7, 3, 60]]


def workbook(edit=lambda book: None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("saved", "clean"),
    [
        ("copeptin_european.csv", "copeptin"),
        ("copeptin_unicode_text.txt", "copeptin"),
        ("copeptin_titled.csv", "copeptin"),
        ("copeptin_second_sheet.xlsx", "copeptin"),
        ("copeptin_total_row.csv", "copeptin"),
        ("metadta.csv", "iqcode"),
        ("meta4diag_catheter.txt", "catheter"),
        ("stata_telomerase.dta", "telomerase"),
        ("revman_schuetz.csv", "schuetz_cad"),
    ],
)
def test_real_files_give_the_clean_counts(shared, review, saved, clean):
    table, expected = (
        read_table(shared / "data/as-saved" / saved, review),
        pd.read_csv(shared / f"data/meta/{clean}.csv"),
    )
    for name in ("TP", "FP", "FN", "TN"):
        assert_array_equal(table.counts(name), expected[name])


def test_real_words_give_the_clean_flags(shared, examples, named):
    expected = pd.read_csv(examples / "data/coronary_stenosis.csv")
    table = read_table(shared / "data/as-saved/coronary_words.csv", named(*expected, count="patients"))
    for name in expected.columns[:-1]:
        assert_array_equal(table.binary(name), expected[name])


def test_the_name_and_hash_are_the_files(read, save):
    table = read(content := save(ROWS, "csv"))
    assert (table.source, table.sha256) == ("data.csv", hashlib.sha256(content).hexdigest())


@pytest.mark.parametrize(("kind", "name"), [("csv", "export.xls"), ("xlsx", "export.csv")])
def test_a_wrong_suffix_does_no_harm(read, save, kind, name):
    assert list(read(save(ROWS, kind), name=name).counts("TN")) == [40, 60]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-le"])
def test_a_named_encoding(read, save, encoding):
    content = save([ROWS[0], ["Опыт", 1, 2, 3, 4]], "csv", encoding=encoding)
    assert read(content, encoding=encoding).text("study") == ["Опыт"]


def test_the_sheet_with_the_columns_is_read(read):
    def hide(book):
        book["Old"].sheet_state = "hidden"

    content = workbook(
        hide, Notes=[["study", "TP"], ["A", "true positives"]], Blank=ROWS[:1], Old=ROWS[:2], Data=ROWS
    )
    assert len(read(content)) == 2


def test_two_sheets_that_could_be_meant_are_asked_about(read):
    content = workbook(CT=ROWS, MRI=[row[1:] for row in ROWS[:2]])
    with pytest.raises(InputError, match=r"'CT', 'MRI'.*sheet:"):
        read(content)
    assert len(read(content, sheet="mri")) == 1
    with pytest.raises(InputError, match="Did you mean 'MRI'"):
        read(content, sheet="MR")


def test_merged_cells_and_errors_in_a_sheet(read):
    def edit(book):
        book["Data"].merge_cells("A2:A3")
        book["Data"]["B3"], book["Data"]["C3"] = "#DIV/0!", "#N/A"

    table = read(workbook(edit, Notes=[], Data=ROWS), name="data.xlsx")
    assert list(table.text("study")) == ["A", "A"]
    assert list(table.text("FP")) == ["5", ""]
    with pytest.raises(InputError, match=r"data.xlsx, sheet 'Data', row 3, column 'TP': '#DIV/0!'"):
        table.counts("TP")


def test_statas_value_labels_are_read(read, named):
    file = io.BytesIO()
    pd.DataFrame({"x": [1, 2]}).to_stata(file, value_labels={"x": {1: "yes", 2: "no"}})
    assert list(read(file.getvalue(), named("x"), name="data.dta").binary("x")) == [1, 0]


def test_a_designs_own_format(read, review):
    @frozen(kw_only=True)
    class WithJson(type(review)):
        formats = {".json": lambda content: pd.read_json(io.BytesIO(content))}  # noqa: RUF012

    assert read('[{"tp": 1, "fp": 2, "fn": 3, "tn": 4}]', WithJson(), name="data.JSON").counts("TN") == [4]
    with pytest.raises(InputError, match=r"cannot be read as a .json file"):
        read("[{", WithJson(), name="data.json")


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"%PDF-1.7", {}, "This kind of file"),
        (b"\x00\x01\x02", {}, "cannot be read as text"),
        (b"PK\x03\x04", {}, "cannot be read as a workbook"),
        (b"TP", {"encoding": "klingon"}, "no encoding"),
        (b"TP", {"sheet": "Data"}, "not a workbook"),
    ],
)
def test_unreadable_files(read, content, options, words):
    with pytest.raises(InputError, match=words):
        read(content, **options)


def test_a_wrong_path(tmp_path, review):
    (tmp_path / "studies.csv").touch()
    for name, words in [("studys.csv", "Did you mean 'studies.csv'"), ("", "not a file"), ("a\0/b", "file")]:
        with pytest.raises(InputError, match=words):
            read_table(tmp_path / name, review)


def test_a_file_past_the_limit_is_refused_unread(tmp_path, review):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(InputError, match="limit of 250 MB"):
        read_table(tmp_path / "huge.csv", review)


@pytest.mark.parametrize("unit", ["rows", "columns", "cells"])
def test_a_table_past_the_limits_is_refused(read, unit):
    rows, columns = {"rows": (5_000_001, 4), "columns": (1, 20_001), "cells": (10_000, 10_000)}[unit]
    with pytest.raises(InputError, match=f"limit of .* {unit}"):
        read("TP,FP,FN,TN" + "," * (columns - 4) + "\n1" * rows)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(read, save, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 100_000)
    with zipfile.ZipFile(file := io.BytesIO(save(ROWS, "xlsx")), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 100_000)
    with pytest.raises(InputError, match="Unpacked"):
        read(file.getvalue())


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is enforced on Linux")
def test_a_workbook_is_read_under_a_memory_cap(read, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_MEMORY", 100_000_000)
    content = workbook(lambda book: book["Data"].cell(100_000, 100, 1), Data=ROWS)
    with pytest.raises(InputError, match=r"limit of 0.1 GB"):
        read(content)


@pytest.mark.parametrize("cell", ["XFD1048576", "Z1000000"])
def test_a_cell_far_from_the_table_does_not_exhaust_memory(read, cell):
    def stray(book):
        book["Data"][cell] = 1

    with pytest.raises(InputError, match="limit of 2 GB"):
        read(workbook(stray, Data=ROWS))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Иванов 2010", "Петрова 2012", "Смирнов 2015"]),
        ("gbk", ["王小明 2010", "张伟 2012", "李娜 2015"]),
        ("cp1252", ["Müller 2010", "Gonçalves 2012", "Ångström 2015"]),
        ("cp1252", ["Öz", "Éa", "Conceição"]),
    ],
)
def test_an_undeclared_encoding_is_found(read, encoding, names):
    text = "study,TP,FP,FN,TN\n" + "".join(f"{name},{n + 5},2,3,4\n" for n, name in enumerate(names))
    assert list(read(text.encode(encoding)).text("study")) == names
    assert list(read(text.encode("utf-8-sig"), encoding="utf-8-sig").text("study")) == names
