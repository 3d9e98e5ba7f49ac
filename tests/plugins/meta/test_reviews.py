"""What a review reads and prints, whichever model is fitted. The studies are made up."""

import numpy as np
import pandas as pd
import pytest

import dxeval
from dxeval import InputError
from dxeval.report.assembly import assemble
from dxeval.report.figures import draw
from dxeval.tables import Source, read_table
from dxeval_meta import MetaAnalysis
from dxeval_meta.reading.judgements import domain_named

CELLS = ["TP", "FP", "FN", "TN"]
COUNTS = [[45, 12, 5, 138], [30, 25, 10, 136], [72, 9, 8, 111], [18, 20, 9, 153]]
COUNTS += [[55, 31, 3, 161], [40, 6, 14, 140], [64, 18, 6, 92], [27, 14, 2, 157]]
SHEET = pd.DataFrame(COUNTS, columns=CELLS).assign(study=[f"S{n}" for n in range(8)])
WORDS = ["low", "high", "unclear", "low", "", "high", "low", "low"]
# Six of the studies also gave MRI, to all their patients but one.
MISSED = np.array([9, 2, 14, 1, 6, 3])
MRI = SHEET[:6].assign(TP=SHEET.TP[:6] - MISSED, FN=SHEET.FN[:6] + MISSED, TN=SHEET.TN[:6] - 1)
BOTH = pd.concat([SHEET.assign(test="CT"), MRI.assign(test="MRI")], ignore_index=True)
PER_THOUSAND = ["sensitivity", "specificity", {"type": "per_thousand", "prevalence": 0.2}]


def table_of(source, **options):
    design = MetaAnalysis(**options)
    return design.select(design.arrange(read_table(source, design)))


def read(source, **options):
    return MetaAnalysis(**options).read(table_of(source, **options))


def cautions(source, kind):
    return [each.text for each in read(source).attrs["cautions"] if each.kind == kind]


def part(result, name):
    section = assemble(result.analyses[0])
    return next(
        each
        for each in (*section.tables, *section.figures, *section.diagnostics)
        if getattr(each, "name", "") == name
    )


@pytest.mark.parametrize(
    ("header", "domain"),
    [
        ("rob_PS", "bias_patient_selection"),
        ("ac_IT.cat", "applicability_index_test"),
        ("Risk of Bias: Flow & Timing", "bias_flow_and_timing"),
        ("RoBIndexTest", "bias_index_test"),
        ("D3 Reference standard (applicability concerns)", "applicability_reference_standard"),
        ("QUADAS-C risk of bias, patient selection", "comparison_patient_selection"),
        ("Could the selection of patients have introduced bias?", "bias_patient_selection"),
        (
            "Could the reference standard, its conduct, or its interpretation have introduced bias?",
            "bias_reference_standard",
        ),
        (
            "Are there concerns that the target condition as defined by the reference standard does not "
            "match the question?",
            "applicability_reference_standard",
        ),
        ("Could the patient flow have introduced bias in the comparison?", "comparison_flow_and_timing"),
        *((name, "") for name in ("bias", "risk of bias", "selection bias", "index test", "ac_FT")),
        ("index test bias notes", ""),
    ],
)
def test_a_domain_is_found_by_its_name(header, domain):
    assert domain_named(header) == domain


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("bias_index_test", WORDS),
        ("bias_index_test", ["Low risk", "HIGH", "U", "low", None, "high risk of bias", "L", "low"]),
        ("Index test: risk of bias", WORDS),
        ("rob_IT", [1, 2, 3, 1, None, 2, 1, 1]),
    ],
)
def test_judgements_are_words_under_the_standard_name(pool, header, cells):
    data = SHEET.assign(**{header: cells})
    assert read(data)["bias_index_test"].values.tolist() == WORDS
    kept = pool(data, where="bias_index_test == 'low'").analyses[0].data[0]
    assert kept["study_label"].values.tolist() == ["S0", "S3", "S6", "S7"]


def test_codes_serve_as_groups_and_covariates(pool):
    data = SHEET.assign(rob_PS=[1, 2] * 4)
    assert pool(data, by="bias_patient_selection").analyses[0].groups == ("low", "high")
    assert {"low", "high"} <= set(pool(data, covariates="bias_patient_selection").estimates["level"])
    assert pool(data, where="rob_PS == 1").analyses[0].data[0].sizes["study"] == 4


@pytest.mark.parametrize(("header", "good", "bad"), [("bias_index_test", "low", "lwo"), ("rob_IT", 1, 4)])
def test_an_unknown_judgement_is_refused_with_its_cell(header, good, bad):
    data = SHEET.assign(**{header: [good, good, bad, *[good] * 5]})
    with pytest.raises(InputError, match=f"row 3.*{header}.*'{bad}' is not low, high or unclear"):
        read(data)
    assert "bias_index_test" not in read(data, coding={header: {}})


def test_other_columns_are_left_alone():
    data = read(SHEET.assign(bias=["low", "moderate"] * 4, bias_index_test=[1, 2] * 4))
    assert not [name for name in data if "bias" in name]
    assert "Not read as QUADAS judgements: 'bias_index_test'." in data.attrs["notes"][0]


def test_any_column_can_be_named_as_a_domain(tmp_path):
    SHEET.assign(D2=WORDS).to_csv(path := tmp_path / "review.csv", index=False)
    data = read(Source(path=str(path), columns={"bias_index_test": "D2"}))
    assert data["bias_index_test"].values.tolist() == WORDS


def test_stored_judgements_count_each_study_once(pool, tmp_path):
    data = BOTH.assign(bias_index_test=[*WORDS, "high", *WORDS[1:6]], rob_PS=[1] * 8 + [None] * 6)
    design = {"colour_by": "bias_patient_selection"}
    pool(data, design=design, covariates="test").save(tmp_path / "results.nc")
    result = dxeval.load(tmp_path / "results.nc")
    table = part(result, "quality").rows
    assert table["Bias: index test"].tolist()[:5] == ["High\nCT low, MRI high", "High", "Unclear", "Low", ""]
    widths = [bar.get_width() for bar in draw(part(result, "quality_bars")).axes[0].patches]
    assert np.array(widths) * 8 / 100 == pytest.approx([8, 3, 0, 1, 0, 3, 0, 1])
    signs = [text.get_text() for text in draw(part(result, "quality_lights")).axes[0].texts]
    assert [signs.count(sign) for sign in "+?−"] == [11, 1, 3]
    panels = draw(part(result, "quality_roc")).axes
    assert [[len(each.get_offsets()) for each in panel.collections] for panel in panels] == [[8], [6]]


def test_a_long_review_is_drawn_in_parts(pool):
    data = pd.concat([SHEET] * 6).assign(study=range(48), bias_index_test="low")
    figures = assemble(pool(data, design={"independent": True}).analyses[0]).figures
    assert [each.caption[-12:] for each in figures if each.name == "quality_lights"] == [
        "part 1 of 2.",
        "part 2 of 2.",
    ]


def test_the_colouring_domain_must_have_been_judged():
    with pytest.raises(InputError, match="no column has those judgements"):
        read(SHEET, colour_by="bias_index_test")


RM5 = """<COCHRANE_REVIEW><STUDY ID="S1" NAME="One"/><STUDY ID="S2" NAME="Two"/>
<QUALITY_ITEM ID="Q1">
<NAME>Could the conduct or interpretation of the index test have introduced bias?</NAME>
<QUALITY_ITEM_DATA_ENTRY_GROUP ID="G1"><NAME>CT</NAME></QUALITY_ITEM_DATA_ENTRY_GROUP>
<QUALITY_ITEM_DATA_ENTRY_GROUP ID="G2"><NAME>MRI</NAME></QUALITY_ITEM_DATA_ENTRY_GROUP>
<QUALITY_ITEM_DATA><QUALITY_ITEM_DATA_ENTRY GROUP_ID="G1" RESULT="YES" STUDY_ID="S1"/>
<QUALITY_ITEM_DATA_ENTRY GROUP_ID="G2" RESULT="NO" STUDY_ID="S1"/></QUALITY_ITEM_DATA></QUALITY_ITEM>
<QUALITY_ITEM ID="Q2"><NAME>Blinded?</NAME><QUALITY_ITEM_DATA>
<QUALITY_ITEM_DATA_ENTRY RESULT="UNKNOWN" STUDY_ID="S1"/></QUALITY_ITEM_DATA></QUALITY_ITEM>
<COVARIATE ID="C1"><NAME>Setting</NAME><CATEGORY ID="K1"><NAME>Clinic</NAME></CATEGORY>
<COVARIATE_DATA_ENTRY STUDY_ID="S1" CATEGORY_ID="K1"/></COVARIATE>
<COVARIATE ID="C2"><NAME>Slices</NAME>
<COVARIATE_DATA_ENTRY STUDY_ID="S2" TEST_ID="T1" VALUE="64"/></COVARIATE>
<TEST ID="T1"><NAME>CT</NAME><TEST_DATA_ENTRY STUDY_ID="S1" TP="9" FP="2" FN="1" TN="8"/>
<TEST_DATA_ENTRY STUDY_ID="S2" TP="7" FP="3" FN="2" TN="9"/></TEST>
<TEST ID="T2"><NAME>MRI</NAME><TEST_DATA_ENTRY STUDY_ID="S1" TP="8" FP="1" FN="2" TN="9"/></TEST>
</COCHRANE_REVIEW>"""


def test_revman_gives_covariates_and_quality(tmp_path):
    (path := tmp_path / "review.rm5").write_text(RM5)
    table = table_of(path)
    assert {name: table.text(name).tolist() for name in table.names[6:]} == {
        "Setting": ["Clinic", "", "Clinic"],
        "Slices": ["", "64", ""],
        "bias_index_test": ["low", "", "high"],
        "Blinded?": ["unclear", "", "unclear"],
    }
    path.write_text(RM5.replace('"YES"', '"UNKNOWN"').replace('"NO"', '"UNKNOWN"'))
    assert table_of(path).names[6:] == ("Setting", "Slices")


def test_findings_agree_with_the_estimates(pool):
    result = pool(SHEET, PER_THOUSAND)
    table = part(result, "summary_of_findings").rows.set_index("Result")
    assert table["Studies (participants)"].iloc[0] == "8 (1,631)\n408 with disease"
    assert "Certainty (GRADE)" not in table
    for row in result.estimates.query("estimand == 'per_thousand'").itertuples():
        cell = table.at[row.output.replace("_", " ").capitalize(), "Per 1,000 at prevalence 20%"]
        assert cell == f"{row.estimate:.0f} ({row.lower:.0f} to {row.upper:.0f})"


@pytest.mark.parametrize(
    "how", [{"by": "test"}, {"estimators": [{"type": "bivariate", "covariates": "test"}]}]
)
def test_differences_follow_versus_and_count_each_study_once(how):
    result = dxeval.estimate(design="meta_analysis", data=BOTH, estimands=PER_THOUSAND, versus="CT", **how)
    table = part(result, "summary_of_differences").rows
    assert set(table["Test or subgroup"]) == {"MRI minus CT"}
    assert table["Studies (participants)"][0] == "8 (1,631)\n408 with disease\n6 studies of both"
    found = result.estimates.query("estimand == 'sensitivity' and contrast == 'difference'")
    missed = -200 * found[["estimate", "upper", "lower"]].to_numpy()[0]
    assert table["Per 1,000 at prevalence 20%"][1] == "{:z.0f} ({:z.0f} to {:z.0f})".format(*missed).replace(
        "-", "−"
    )


def test_a_groups_only_study_is_among_the_findings(pool):
    table = part(pool(SHEET.assign(site=["A"] * 7 + ["B"]), by="site"), "summary_of_findings").rows
    assert table["Studies (participants)"][4] == "1 (200)\n29 with disease"
    assert table["Accuracy"][4].startswith("93.1%")


def test_ratings_are_the_users_own(pool):
    overall = {"sensitivity": {"rating": "low", "because": "imprecision"}}
    listing = part(pool(SHEET, design={"certainty": overall}), "summary_of_findings")
    assert listing.rows["Certainty (GRADE)"].tolist() == ["Low [1]\n⊕⊕◯◯", "", "Not rated", ""]
    assert listing.footnotes[0] == "[1] imprecision"

    tests = {"MRI": {"specificity": "high"}, "MRI vs CT": {"sensitivity": "very low"}, "PET": overall}
    result = pool(BOTH, design={"certainty": overall | {"tests": tests}}, covariates="test")
    listing = part(result, "summary_of_findings")
    assert listing.rows["Certainty (GRADE)"].tolist()[::2] == [*["Not rated"] * 3, "High\n⊕⊕⊕⊕"]
    assert "as a whole" in listing.footnotes[0]
    assert part(result, "summary_of_differences").rows["Certainty (GRADE)"][0] == "Very low\n⊕◯◯◯"
    assert "rates 'PET'" in assemble(result.analyses[0]).cautions[0]
    with pytest.raises(InputError, match="'medium' is not a choice"):
        pool(SHEET, design={"certainty": {"sensitivity": "medium"}})


def test_a_study_is_tallied_by_its_largest_table():
    def tally(**options):
        return [each.item() for each in MetaAnalysis(**options).tally(read(BOTH[::-1])).values()]

    assert tally() == [8, 408, 1223]
    assert tally(independent=True) == [14, (BOTH.TP + BOTH.FN).sum(), (BOTH.FP + BOTH.TN).sum()]


def wide(second_comparator):
    columns = ["study", "test1", "test2", *(f"{cell}{n}" for n in "12" for cell in CELLS)]
    rows = [["A", "CT", "US", 9, 2, 1, 8, 7, 3, 3, 7], ["A", "MRI", "US", 8, 1, 2, 9, *second_comparator]]
    return pd.DataFrame(rows, columns=columns)


def test_a_repeated_comparator_counts_once():
    table = table_of(wide([7, 3, 3, 7]))
    assert table.text("test").tolist() == ["CT", "US", "MRI"]
    assert table.account().startswith("4 rows read, 3 used, 1 left out (an exact copy")
    with pytest.raises(InputError, match="other counts for this study and the same test"):
        table_of(wide([6, 3, 4, 7]))
    assert len(table_of(wide([6, 3, 4, 7]).assign(threshold=[1, 2]))) == 4


def test_a_wide_file_gives_the_long_files_data(shared):
    def rows(name):
        table = table_of(shared / "data" / "reviews" / f"{name}.csv")
        return sorted(zip(*(table.text(column) for column in ("study", "test", *CELLS)), strict=True))

    assert rows("hpv_cytology_wide") == rows("hpv_cytology")


JOINT = pd.DataFrame(
    [
        *(["A", "Kenya", *cells, 2**n] for n, cells in enumerate(np.ndindex(2, 2, 2))),
        *(["B", "Peru", *cells, None, 3 + n] for n, cells in enumerate(np.ndindex(2, 2))),
    ],
    columns=["study", "country", "disease", "CT", "MRI", "count"],
)


def test_joint_counts_are_summed_to_their_margins():
    worded = JOINT.assign(disease=JOINT.disease.map({0: "well", 1: "ill"}))
    table = table_of(worded, coding={"disease": {"ill": 1, "well": 0}})
    assert [" ".join(row) for row in zip(*map(table.text, ("country", "test", *CELLS)), strict=True)] == [
        "Kenya CT 192 12 48 3",
        "Kenya MRI 160 10 80 5",
        "Peru CT 6 4 5 3",
    ]
    assert table.decisions()[0].startswith("12 rows of cross-classified counts were summed")


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [("MRI", None, "result is missing"), ("MRI", 1, "each combination once"), ("count", None, "write 0")],
)
def test_faulty_joint_counts_are_refused(column, cell, message):
    data = JOINT.astype({column: float})
    data.loc[0, column] = cell
    with pytest.raises(InputError, match=message):
        table_of(data)


def test_unequal_groups_are_pointed_out():
    assert not cautions(BOTH, "unequal_groups")
    (text,) = cautions(BOTH.assign(FN=BOTH.FN + 11 * (BOTH.index == 8)), "unequal_groups")
    assert "S0 (50 to 61 with disease)." in text


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("Müller 2005", "Muller, 2005", True),
        ("Smith et al. 2001", "Smith 2001", True),
        ("Andersson 2006", "Anderson 2006", True),
        ("Szarewski 2008", "Szarweski 2008", True),
        ("Smith 2001a", "Smith 2001b", False),
        ("Smith 2001", "Smith 2001a", False),
        ("Andersson 2005", "Andersson 2006", False),
        ("Zhang 2010", "Zheng 2010", False),
        ("S01", "S02", False),
    ],
)
def test_nearly_equal_names_are_pointed_out(first, second, alike):
    data = SHEET[:2].assign(study=[first, second])
    assert bool(cautions(data.assign(test=["CT", "MRI"]), "similar_labels")) == alike
    assert not cautions(data.assign(test="CT"), "similar_labels")
