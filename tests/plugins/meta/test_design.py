import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dxeval import InputError, estimate, plan
from dxeval.tables import Source, read_table
from dxeval.testing import check_design
from dxeval_meta import MetaAnalysis
from dxeval_meta.reading.rebuilding import consistent_counts

HEADER = "study,TP,FP,FN,TN\n"
RM5 = """<?xml version="1.0" encoding="ISO-8859-1"?>{}
<COCHRANE_REVIEW><STUDY ID="STD-1" NAME="Étude 1"/><TESTS>
<TEST><NAME>CT</NAME><TEST_DATA>
<TEST_DATA_ENTRY STUDY_ID="STD-1" TP="9" FP="2" FN="1" TN="8"/></TEST_DATA></TEST>
</TESTS></COCHRANE_REVIEW>"""


def read(source):
    design = MetaAnalysis()
    return design.read(design.select(read_table(source, design)))


def counts(data):
    return np.column_stack([data[cell][0] for cell in ("tp", "fp", "fn", "tn")]).tolist()


@pytest.fixture
def saved(tmp_path):
    def save(text, name="review.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return save


@pytest.mark.parametrize("cell", ["-1", "2.5", "", "few"])
def test_a_bad_count_is_refused_with_its_place(saved, cell):
    with pytest.raises(InputError, match=r"(?i)review.csv, row 3, column 'fn'"):
        read(saved(f"{HEADER}A,9,2,1,8\nB,9,2,{cell},8\n"))


def test_a_missing_column_is_named(saved):
    with pytest.raises(InputError, match="no column FN"):
        read(saved("study,TP,FP,TN\nA,9,2,8\n"))


def test_a_lone_count_is_completed_from_its_group_size(saved):
    data = read(saved("study,TP,sens,spec,cases,controls\nA,21,0.84,0.90,25,60\n"))
    assert [data[cell].item() for cell in ("tp", "fp", "fn", "tn")] == [21, 6, 4, 54]


def test_columns_can_be_named(saved):
    data = read(
        Source(path=str(saved("paper,a,FP,FN,TN\nA,9,2,1,8\n")), columns={"study": "paper", "tp": "a"})
    )
    assert counts(data) == [[9, 2, 1, 8]]
    assert list(data["study_label"].values) == ["A"]


def test_one_arm_is_kept_and_a_row_without_patients_is_counted(saved, pool):
    rows = "A,9,2,1,8\nB,,2,,47\nC,,,,\nD,0,0,0,0\nE,7,3,4,20\nF,15,1,2,30\n"
    analysis = pool(saved(HEADER + rows)).analyses[0]
    assert counts(analysis.data[0])[1] == [0, 2, 0, 47]
    assert analysis.notes[0].startswith("6 rows read, 4 used")
    assert "left out (no patients)" in analysis.notes[0]


def test_a_label_is_author_and_year(saved):
    data = read(
        saved("author,year,TP,FP,FN,TN\nA,2001,9,2,1,8\nA,2002,9,2,1,8\nB 2003,2003,1,2,3,4\nC,,1,2,3,4\n")
    )
    assert list(data["study_label"].values) == ["A 2001", "A 2002", "B 2003", "C"]
    unnamed = read(saved("TP,FP,FN,TN\n9,2,1,8\n1,2,3,4\n"))
    assert list(unnamed["study_label"].values) == ["Row 2", "Row 3"]


def test_a_repeated_study_is_refused_unless_independent(examples, pool):
    both = examples / "data" / "infarction_markers.csv"
    with pytest.raises(InputError, match=r"rows 2, .*column 'study'.*more than one row for 'Balmelli/APACE'"):
        pool(both)
    assert (
        "treated as independent"
        in pool(both, design={"independent": True}).analyses[0].runs[0].fit.cautions[0].text
    )


def test_a_study_may_appear_once_for_each_level(markers, pool):
    assert (
        "pairing is not modelled"
        in pool(markers, covariates="marker").analyses[0].runs[0].fit.cautions[0].text
    )
    with pytest.raises(InputError, match="more than one row for"):
        pool(pd.concat([markers, markers[:1]]), covariates="marker")
    with pytest.raises(InputError, match="more than one row for"):
        pool(markers.assign(dose=range(24)), covariates="dose")


@pytest.mark.parametrize("rates", [("0.84", "0.9"), ("84", "90"), ("84.0%", "90.0%")])
def test_a_table_is_rebuilt_from_rates_and_group_sizes(saved, rates):
    data = read(saved("study,sens,spec,cases,controls\nA,{0},{1},25,60\nB,{0},{0},50,25\n".format(*rates)))
    assert counts(data) == [[21, 6, 4, 54], [42, 4, 8, 21]]
    assert "rebuilt" in data.attrs["notes"][0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0.84,0.90,500,60", "More than one count"),
        ("0.85,0.90,10,60", "No whole number"),
        ("0.84,0.90,,60", "group size is needed"),
        (",0.90,25,60", "is missing"),
        ("120,0.90,25,60", "from 0 to 1"),
    ],
)
def test_a_table_that_cannot_be_rebuilt_is_refused(saved, row, message):
    with pytest.raises(InputError, match=message):
        read(saved(f"study,sensitivity,specificity,diseased,healthy\nA,{row}\n"))


def test_counts_are_preferred_to_rates(saved):
    text = "study,TP,FP,FN,TN,sens,spec,cases,controls\nA,9,2,1,8,0.5,0.5,10,10\nB,,,,,0.84,0.90,25,60\n"
    assert counts(read(saved(text))) == [[9, 2, 1, 8], [21, 6, 4, 54]]


@given(st.integers(1, 3000), st.floats(0, 1), st.integers(2, 4))
def test_the_true_count_is_always_among_the_consistent_ones(patients, share, decimals):
    count = round(patients * share)
    least, most = consistent_counts(np.round(count / patients, decimals), 0.5 * 10.0**-decimals, patients)
    assert least <= count <= most
    assert least == most or patients >= 10**decimals


def test_revman(saved):
    data = read(saved(RM5.format(""), "review.rm5", "latin-1"))
    assert counts(data) == [[9, 2, 1, 8]]
    assert data["study_label"].item() == "Étude 1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RM5.format('<!DOCTYPE r [<!ENTITY a "b">]>'), "entities"),
        ("<COCHRANE_REVIEW>", "not a RevMan 5 file"),
        ("<COCHRANE_REVIEW/>", "no test accuracy data"),
    ],
)
def test_a_bad_revman_file_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text, "review.rm5", "latin-1"))


@pytest.mark.parametrize(
    ("name", "clean"),
    [
        ("copeptin_european.csv", "copeptin"),
        ("copeptin_unicode_text.txt", "copeptin"),
        ("copeptin_titled.csv", "copeptin"),
        ("copeptin_second_sheet.xlsx", "copeptin"),
        ("copeptin_total_row.csv", "copeptin"),
        ("metadta.csv", "iqcode"),
        ("meta4diag_catheter.txt", "catheter"),
        ("stata_telomerase.dta", "telomerase"),
    ],
)
def test_a_file_as_saved_gives_the_clean_result(shared, pool, name, clean):
    design = {"independent": clean == "catheter"}
    result = pool(shared / "data" / "as-saved" / name, design=design)
    expected = pool(shared / "data" / "meta" / f"{clean}.csv", design=design)
    assert result.estimates[["estimate", "se"]].to_numpy() == pytest.approx(
        expected.estimates[["estimate", "se"]].to_numpy()
    )
    analysis = result.analyses[0]
    if name in ("copeptin_european.csv", "copeptin_unicode_text.txt"):
        assert "Chénevier-Gobeaux" in analysis.data[0]["study_label"].values
    assert ("total" in analysis.notes[0]) == ("total" in name)


def test_other_tools_files(shared, pool):
    folder = shared / "data" / "as-saved"
    assert read(folder / "metadisc.xlsx")["study_label"].values.tolist() == [
        f"study {n}" for n in range(1, 24)
    ]
    revman, exported = (
        pool(folder / f"revman_schuetz.{suffix}", by="test").analyses[0] for suffix in ("rm5", "csv")
    )
    for analysis in revman, exported:
        assert dict(zip(analysis.groups, (d.sizes["study"] for d in analysis.data), strict=True)) == {
            "CT": 89,
            "MRI": 19,
        }
    assert revman.estimates["estimate"].to_numpy() == pytest.approx(exported.estimates["estimate"].to_numpy())


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario", [{"sensitivity": 0.8, "specificity": 0.9}, {"type": "hsproc", "theta": -1, "mu_alpha": 2}]
)
def test_conformance(troponin, scenario):
    assert check_design("meta_analysis", scenario, data=troponin)


@pytest.mark.parametrize("listed", [{"Sensitivity (95% CI)": "80 (66 to 90)"}, {"diseased": 50}])
def test_counts_that_contradict_their_own_row(listed):
    def notes(fp, fn):
        counts = {"A": (25, 10), "B": (fp, fn), "C": (25, 10)}
        rows = [{"study": k, "TP": 40, "FP": v[0], "FN": v[1], "TN": 100} | listed for k, v in counts.items()]
        return estimate(design="meta_analysis", data=rows, estimators=["bivariate"]).cautions.query(
            "kind == 'contradicted_counts'"
        )

    assert notes(25, 20).caution.item().endswith("that are listed, for: B.")
    assert notes(25, 10).empty
    with pytest.raises(InputError, match="FP and FN are swapped"):
        notes(10, 25)


@pytest.mark.parametrize(
    ("name", "message"), [(None, "repeat its name"), ("adams", "rows 1 and 2.*more than one row")]
)
def test_a_second_row_of_a_study_is_not_another_study(name, message):
    rows = [{"study": each, "TP": 40, "FP": 9, "FN": 7, "TN": 90} for each in ("Adams", name, "Brown")]
    with pytest.raises(InputError, match=message):
        estimate(design="meta_analysis", data=rows, estimators=["bivariate"])


def test_groups_are_compared_at_one_value_of_a_covariate(markers):
    request = {"design": "meta_analysis", "data": markers.assign(age=np.arange(24)), "by": "marker"}
    with pytest.raises(InputError, match="give `at` a value for age"):
        estimate(**request, estimators=[{"type": "bivariate", "covariates": "age"}])
    assert estimate(**request, estimators=[{"type": "bivariate", "covariates": "age", "at": {"age": 12}}]).ok


def test_a_planned_width_lies_within_the_range_of_its_estimand():
    def planned(width):
        counts = {"type": "per_thousand", "prevalence": 0.2}
        return plan(
            design="meta_analysis",
            scenario={"sensitivity": 0.8, "specificity": 0.9, "studies": 10},
            size="studies",
            estimators=["bivariate"],
            target={"width": width, "estimand": counts, "at": {"output": "true_positives"}},
            replicates=50,
            seed=1,
        )

    assert planned(30).ok
    with pytest.raises(InputError, match="so wide"):
        planned(250)
