import pandas as pd
import pytest

from dxeval import InputError
from dxeval.tables import read_table

HEADER = "study,TP,FP,FN,TN\n"
ROWS = "A,10,5,2,40\nB,20,7,3,60\nC,15,1,9,30\n"
SUMS = "45,13,14,130\n"


@pytest.mark.parametrize(
    "content",
    [
        *(
            f"{HEADER}{ROWS}{label},{SUMS}"
            for label in ["Total", "", "Gesamt", "Total (95% CI)", "Total CT", "Pooled"]
        ),
        f"{HEADER}Total,{SUMS}{ROWS}",
        f"{HEADER}{ROWS}TOTAL:,47,15,17,150",
        f"{HEADER}{ROWS}Total,45,,,130",
        "TP,FP,FN,TN\n10,5,2,40\n20,7,3,60\n15,1,9,30\n" + SUMS,
        "no,study,TP,FP,FN,TN\n1,A,10,5,2,40\n2,B,20,7,3,60\n3,C,15,1,9,30\nTotal,," + SUMS,
        "id,TP,FP,FN,TN\n1,10,5,2,40\n2,20,7,3,60\n3,15,1,9,30\nTotal," + SUMS,
    ],
)
def test_a_totals_row_is_left_out(read, content):
    table = read(content)
    assert list(table.counts("TP")) == [10, 20, 15]
    assert table.account() == "4 rows read, 3 used, 1 left out (totals row)."


@pytest.mark.parametrize(
    "rows",
    [
        "CT,A,10,5,2,40\nCT,B,20,7,3,60\nCT,Subtotal,30,12,5,100\nMRI,C,15,1,9,30\nMRI,Subtotal,15,1,9,30\n,Total,"
        + SUMS,
        "CT,A,10,5,2,40\nMRI,C,15,1,9,30\nCT,B,20,7,3,60\n"
        + ",Total CT,30,12,5,100\n,Total MRI,15,1,9,30\n,All studies,"
        + SUMS,
        "CT,A,10,5,2,40\nCT,B,20,7,3,60\nCT,,30,12,5,100\nMRI,C,15,1,9,30\n,," + SUMS,
    ],
)
def test_subtotals_are_left_out(read, rows):
    assert sorted(read("test," + HEADER + rows).text("study")) == ["A", "B", "C"]


@pytest.mark.parametrize(
    "name", ["Total 2019", "TOTAL trial", "Totaro", "Total (2019)", "Sum et al.", "All 2004", ""]
)
@pytest.mark.parametrize("counts", ["12,3,4,50", "120,30,40,500"])
def test_a_real_study_is_kept(read, name, counts):
    assert read(f"{HEADER}{ROWS}{name},{counts}").account() == "4 rows read, 4 used."


def test_a_covariate_may_have_the_value_total(read):
    assert len(read("psa," + HEADER + "free,A,10,5,2,40\nfree,B,20,7,3,60\ntotal,C,50,10,9,90")) == 3


@pytest.mark.parametrize("row", [f"Kaikki,{SUMS}", "Total,12,3,4,50", "Mean,15,4,5,43", ",45,13,14,131"])
def test_a_row_whose_label_and_arithmetic_disagree_is_asked_about(read, row):
    with pytest.raises(InputError, match=r"line 5: .*totals: false"):
        read(HEADER + ROWS + row)
    assert len(read(HEADER + ROWS + row, totals=False)) == 4


def test_totals_of_one_column_of_counts(read, named):
    design, rows = named("test", "disease", "n", count="n"), "test,disease,n\n1,1,10\n1,0,5\n0,,15\n"
    assert len(read(rows, design)) == 3
    for total in ("Total,,30", ",,30"):
        assert read(rows + total, design).account() == "4 rows read, 3 used, 1 left out (totals row)."


def test_totals_under_patients_and_in_frames(read, named, review):
    table = read("id,time\n1,5\n2,7\nTotal,12\nMean,6", named("time"))
    assert list(table.values("id")) == [1, 2]
    assert len(read("marker,hr\np16,0.6\nCombined,0.5", named("marker", "hr"))) == 2
    frame = pd.DataFrame([[10, 5, 2, 40], [20, 7, 3, 60]], columns=["TP", "FP", "FN", "TN"])
    frame.loc["Total"] = frame.sum()
    assert len(read_table(frame, review)) == 2


@pytest.mark.parametrize(
    "content",
    [
        "Table 1. TP FP FN TN by study\n\nExported,2020-01-01\n" + HEADER + ROWS,
        "sep=,\n" + HEADER + ROWS,
        "study,Diseased,,Healthy,\n,TP,FP,FN,TN\n" + ROWS,
        HEADER + ROWS + "\n,,,,\n",
        HEADER + ROWS + "* estimated,,,,\nTP, true positive; FP, false positive\nSource: Lipinski, 2014",
        HEADER + "Early studies\n" + ROWS,
        HEADER + "A,10,5,2,40\n" + HEADER + "B,20,7,3,60\n\nC,15,1,9,30\n",
        HEADER + ROWS.replace("\n", ",\n"),
        HEADER.replace("\n", ",\n") + ROWS,
        HEADER.replace("\n", ",remark\n") + ROWS.replace("40", "40,small"),
        (HEADER + ROWS).replace(",", "  "),
        (HEADER + ROWS).replace(",", "|"),
    ],
)
def test_what_surrounds_the_data_changes_nothing(read, content):
    table = read(content)
    assert list(table.text("study")) == ["A", "B", "C"]
    assert list(table.counts("TN")) == [40, 60, 30]


def test_every_row_is_accounted_for(read):
    table = read(f"Title\n{HEADER}A,1,2,3,4\n\n{HEADER}B,5,6,7,8\nTotal,6,8,10,12\nA footnote\n\n")
    assert list(table.lines) == [3, 6]
    assert table.account() == (
        "6 rows read, 2 used, 1 left out (empty), 1 left out (totals row), 1 left out (repeated header), "
        "1 left out (a note or label with no data)."
    )


def test_rows_without_data_are_not_patients_left_out(read, named):
    table = read("id,x\n1,1\n\n2,0\n3,\nTotal,1\nSource: our clinic", named("x"))
    assert table.keep(~table.missing("x"), "x is missing").left_out == {"x is missing": 1}


def test_a_subtotal_amid_patients_is_no_patient(read, named):
    def sheet(label, subtotal):
        block = [f"{label(n)},{n % 2},{n % 3 % 2}\n" for n in range(30)]
        return "".join(["first,test,disease\n", *block[:10], subtotal, *block[10:20], subtotal, *block[20:]])

    design = named("test", "disease")
    numbered = read(sheet(str, "Subtotal,1,\n"), design)
    assert numbered.account() == "32 rows read, 30 used, 2 left out (totals row)."
    with pytest.raises(InputError, match=r"line 12: 'Subtotal' looks like a total.*totals: false"):
        read(sheet("P{}".format, "Subtotal,1,\n"), design)
    assert len(read(sheet(lambda _: "Wedge", "Subtotal,1,0\n"), design)) == 32


def test_an_unverified_patient_is_not_a_note(read, named):
    assert len(read("test,disease\n+,yes\n-,\n-,-\nnegative,", named("test", "disease"))) == 4


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEADER + ROWS + "Smith, 2001,1,2,3,4", "line 5: This row has 6 cells, but the header has 5"),
        (HEADER + ROWS + "D,1,2,3", "line 5: This row has 4 cells"),
        (
            HEADER[:-1] + ",remark\nA,1,2,3,4,\nB,1,2,3,4,\nSmith, 2001,1,2,3,4,",
            "line 4: This row has 7 cells",
        ),
        ("TP,FP,FN,TN\n1,5,6,7,8\n2,5,6,7,8", "lines 2 and 3: This row has 5 cells"),
        (HEADER + ROWS + "D;1;2;3;4", "line 5: .* all in one cell"),
        (HEADER + '"D,1,2,3,4\n' + ROWS, "line 2: A quotation mark"),
        ("D,1,2,3,4\n" + HEADER + ROWS, "line 1: This looks like data"),
        (HEADER + ROWS + "\nTable 2. MRI\n" + HEADER + ROWS, "line 6: A second table"),
        (HEADER, "no rows of data"),
        ("", "empty"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(read, content, words):
    with pytest.raises(InputError, match=f"^data.csv.*{words}"):
        read(content)


def test_dashes_under_the_header_are_data_only_beside_a_plus(read, named):
    design = named("x", "y")
    ruled = read("x,y\n-,-\n1,0\n0,1\n", design)
    assert ruled.binary("x").tolist() == [1, 0]
    assert "1 left out" in ruled.account()
    assert read("x,y\n-,-\n+,-\n", design).binary("x").tolist() == [0, 1]
