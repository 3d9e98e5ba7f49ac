"""Files that are easy to misread. Each gives the right answer, or a refusal whose remedy does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import dxeval
from dxeval import InputError

HERE = Path(__file__).parent
RATES = ["sensitivity", "specificity"]
BILIRUBIN = {"type": "cohort", "markers": ["bili"], "horizons": [1826]}
MONTHS = {"type": "cohort", "time": "months", "event": "died", "horizons": [12]}
PAPER = {"type": "published_hazard_ratio", "survival": {"type": "median", "of": "cohort", "time": 4}}


def run(data, design, estimator, estimands, **more):
    data = HERE / data if isinstance(data, str) else data
    return dxeval.estimate(
        design=design, data=data, estimators=[estimator], estimands=estimands, seed=1, **more
    )


def review(data, estimator="bivariate", estimands=RATES, **more):
    return run(data, "meta_analysis", estimator, estimands, **more)


def auc(data, design):
    return run(data, design, "ipcw", ["auc"]).estimates.estimate.item()


def own(result, column="estimate"):
    return dxeval.reporting.without_comparisons(result.estimates)[column].tolist()


@pytest.mark.parametrize(
    ("file", "where", "expected"),
    [
        ("group_sizes.csv", None, [0.755, 0.897]),
        ("r_row_names.txt", None, [0.755, 0.897]),
        ("spaces_and_tabs.txt", None, [0.755, 0.897]),
        ("side_by_side.csv", {"test": 1}, [0.755, 0.897]),
        ("side_by_side.csv", {"test": 2}, [0.828, 0.847]),
        ("overall_rows.csv", {"subgroup": "Overall"}, [0.715]),
    ],
)
def test_a_sheet_gives_its_maximum_likelihood(file, where, expected):
    by_likelihood = {"type": "bivariate", "inference": "wald"}
    assert own(review(file, by_likelihood, where=where))[: len(expected)] == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("blank_count.csv", "row 7, column 'TP': A count is missing. Find it"),
        ("side_by_side.csv", "side by side"),
        ("study_column.csv", "columns: {study: Paper}"),
        ("uncalculated_formulas.xlsx", "rows 2, 5 and 9.*never calculated. Open the workbook"),
    ],
)
def test_a_sheet_in_doubt_is_refused(file, message):
    with pytest.raises(InputError, match=message):
        review(file)


def test_codes_of_a_category_are_no_slope():
    kits = {"type": "bivariate", "covariates": "kit.cat"}
    assert own(review("coded_category.csv", kits, ["sensitivity"])) == pytest.approx(
        [0.7, 0.93, 0.7], abs=5e-3
    )
    plain = pd.read_csv(HERE / "coded_category.csv").rename(columns={"kit.cat": "kit"})
    with pytest.raises(InputError, match=r"C\(kit\)"):
        review(plain, kits | {"covariates": "kit"})


@pytest.fixture
def markers(examples):
    return pd.read_csv(examples / "data" / "infarction_markers.csv")


def test_a_code_is_seen_within_a_group(markers):
    markers["age"] = np.where(markers.index == 3, 999, 55 + markers.index % 13)
    with pytest.raises(InputError, match="'999' looks like a code"):
        review(markers, {"type": "bivariate", "covariates": "age", "at": {"age": [60]}}, by="marker")


def test_lists_among_numbers_are_named(markers):
    copeptin = markers[:13].assign(cutoff=["3, 6", "7, 7", *map(str, range(10, 21))])
    with pytest.raises(InputError, match="'3, 6' and '7, 7'"):
        review(copeptin, {"type": "bivariate", "covariates": "cutoff"})


def test_fixed_outcomes_predict_nothing_and_are_tested(markers):
    fixed = {"type": "bivariate", "fixed": RATES}
    result = review(markers[:13], fixed, ["predicted_specificity"])
    assert own(result, "status") == ["undefined"]
    assert list(result.cautions.query("severity == 'serious'").kind) == ["not_homogeneous"] * 2
    alike = pd.DataFrame({"TP": [40, 42, 39, 41, 38], "FP": [9, 11, 10, 12, 8], "FN": 10, "TN": 90})
    assert "not_homogeneous" not in set(review(alike, fixed).cautions.kind)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["bivariate", "trivariate", {"type": "hsproc", "draws": 1000}])
def test_a_group_of_one_study_has_its_exact_interval(markers, estimator, tmp_path):
    result = review(markers[:14], estimator, by="marker")
    study, alone = (
        markers.iloc[13],
        result.estimates.query("group == 'troponin' and estimand == 'sensitivity'"),
    )
    exact = binomtest(study.TP, study.TP + study.FN).proportion_ci()
    assert alone[["lower", "upper"]].iloc[0].tolist() == pytest.approx(list(exact))
    assert result.ok and "one_study" in set(result.cautions.kind)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "could not" not in page and "troponin: There is one study" in page.replace("Troponin", "troponin")


def test_a_study_is_found_by_the_label_that_is_printed(markers):
    sheet = markers[:13].rename(columns={"study": "author"}).assign(year=2010)
    without = review(sheet, where="study != 'Keller 2010'")
    assert own(without) == pytest.approx(own(review(sheet[sheet.author != "Keller"])))


def test_an_ordered_category_sets_the_direction_of_a_contrast(markers):
    markers["marker"] = pd.Categorical(markers.marker, ["troponin", "copeptin"], ordered=True)
    for options in ({"by": "marker"}, {"estimator": {"type": "bivariate", "covariates": "marker"}}):
        assert set(review(markers, **options).estimates.query("contrast != ''").versus) == {"copeptin"}


def test_categories_that_differ_in_case_are_one(markers):
    mixed = markers.assign(
        marker=np.where(markers.index % 3 == 1, markers.marker.str.upper(), markers.marker)
    )
    assert own(review(mixed, by="marker")) == own(review(markers, by="marker"))


def test_every_column_at_fault_is_named_in_one_round(markers):
    sheet = markers[:13].astype(object)
    sheet.loc[2, "TP"], sheet.loc[[4, 6], "TN"] = "12 (3)", -1
    with pytest.raises(InputError, match=r"(?s)row 3, column 'TP'.*rows 5 and 7, column 'TN'"):
        review(sheet)


@pytest.mark.parametrize(
    ("file", "design", "message"),
    [
        ("code_near_range.csv", BILIRUBIN, "coding: {time: {9999: null}}"),
        ("doubled_patients.csv", BILIRUBIN, "column 'MRN': An earlier row"),
        ("legend_in_header.csv", BILIRUBIN | {"event": "Estado (0=muerto, 1=vivo)"}, "has a legend"),
        ("text_marker.csv", MONTHS | {"markers": ["group"]}, "group == 'high'"),
    ],
)
def test_a_cohort_in_doubt_is_refused(file, design, message):
    with pytest.raises(InputError, match=message):
        auc(file, design)


def test_cohorts_give_their_auc(examples):
    assert auc("comment_lines.txt", MONTHS | {"markers": ["age"]}) == pytest.approx(0.72)
    assert auc("text_marker.csv", MONTHS | {"markers": ["group == 'high'"]}) == pytest.approx(0.7)
    needed = pd.read_csv(HERE / "not_an_identifier.csv")[["time", "event", "bili"]]
    assert auc("not_an_identifier.csv", BILIRUBIN) == auc(needed, BILIRUBIN)
    edema = BILIRUBIN | {"markers": ["edema"]}
    assert auc("value_labels.dta", edema) == pytest.approx(auc(examples / "data" / "pbc.csv", edema))


def test_limits_are_found_under_any_header():
    result = run("hazard_ratio_limits.csv", PAPER | {"horizons": [3]}, "hr_to_roc", ["auc"])
    found = result.estimates[["estimate", "lower", "upper"]].iloc[0].tolist()
    assert found == pytest.approx([0.696, 0.565, 0.792], abs=5e-4)


def test_a_french_header_holds_the_interval():
    row = {"marker": "A", "HR": 2, "IC 95%": "1.25 to 3.2", "positivity": 0.3}
    assert np.isfinite(own(run([row], PAPER | {"horizons": [1]}, "hr_to_roc", ["auc"]), "lower")).all()


def test_one_marker_may_lack_an_interval():
    result = run("one_interval_missing.csv", PAPER | {"horizons": [1]}, "hr_to_roc", ["auc"])
    assert np.isnan(own(result, "lower")).tolist() == [False, True]


def test_a_lopsided_interval_is_pointed_out_once():
    row = {"marker": "age", "HR (age > 65)": 2, "95% CI": "1.5 to 3.4", "positivity": 0.3}
    assert str(run([row], PAPER | {"horizons": [1]}, "hr_to_roc", ["auc"])).count("lopsided") == 1


def test_a_protective_hazard_ratio_is_passed_on_as_it_is(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text("""
        analyses:
          paper:
            estimate:
              design: {type: published_hazard_ratio, horizons: [1], survival: &curve {type: median, of: cohort, time: 4}}
              data: [{marker: A, hazard_ratio: 0.5, positivity: 0.3}]
              estimators: [hr_to_roc]
              estimands: [hazard_ratio, auc]
          truth:
            evaluate:
              design: {type: cohort, horizons: [1]}
              scenario:
                hazard_ratio: {from: paper.hazard_ratio, marker: A}
                marker: {type: binary, positivity: 0.3}
                survival: *curve
              estimands: [auc]
    """)  # noqa: E501
    reversed_auc, plain_auc = dxeval.run(spec).estimates.query("estimand == 'auc'").estimate
    assert plain_auc == pytest.approx(1 - reversed_auc)


def test_prevalence_is_not_compared_between_markers(examples):
    design = BILIRUBIN | {"markers": ["bili", "age"]}
    rows = run(examples / "data" / "pbc.csv", design, "ipcw", ["prevalence", "auc"]).estimates
    assert set(rows.query("contrast != ''").estimand) == {"auc"}


def test_a_measurement_needs_a_cut_off():
    with pytest.raises(InputError, match="Give its cut-off"):
        run("measured_test.csv", {"type": "paired_tests", "tests": ["level"]}, "lr_test", RATES)
    result = run("measured_test.csv", {"type": "paired_tests", "tests": ["level > 0.5"]}, "lr_test", RATES)
    assert own(result) == pytest.approx([3 / 4, 4 / 5])


def test_a_category_that_predicts_verification_stops_the_analysis():
    design = {"type": "paired_tests", "tests": ["t"], "disease": "biopsy"}
    with pytest.raises(InputError, match="'risk' predicts verification"):
        run("verification_by_risk.csv", design, "lr_test", RATES)
    result = run("verification_by_risk.csv", design | {"strata": ["risk"]}, "lr_test", RATES)
    assert own(result)[0] == pytest.approx(0.808, abs=5e-4)


def test_a_plan_states_its_side():
    result = dxeval.plan(
        design="paired_tests",
        scenario={"n": 300, "prevalence": 0.2, "sensitivity": [0.75], "specificity": [0.9]},
        estimators=["lr_test"],
        target={"power": 0.8, "estimand": "sensitivity", "excludes": 0.9},
        replicates=100,
        seed=1,
    )
    assert "below 0.9" in result.cautions.caution.sum()


def test_a_repeated_key_is_an_error_beside_a_merge(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text("""
        analyses:
          a:
            estimate: &a {design: meta_analysis, data: group_sizes.csv, estimators: [bivariate]}
          b:
            estimate:
              <<: *a
              where: TP > 50
              where: FP > 50
    """)
    with pytest.raises(InputError, match="line 9: The key 'where' is given twice"):
        dxeval.run(spec)


@pytest.mark.parametrize("label", ["Subtotal CT", "CT total", "Pooled CT"])
def test_a_stale_subtotal_is_no_study(markers, label):
    sheet = markers[:13].drop(columns="marker")
    stale = sheet[:5].sum(numeric_only=True).to_frame().T.assign(study=label)
    with pytest.raises(InputError, match="is not the sum of other rows"):
        review(pd.concat([sheet[:6], stale, sheet[6:]], ignore_index=True))


@pytest.fixture
def pbc(examples):
    return pd.read_csv(examples / "data" / "pbc.csv")[["time", "event", "bili", "edema"]]


def test_a_legend_in_a_variable_label_is_asked_about(pbc, tmp_path):
    pbc.to_stata(
        file := tmp_path / "cohort.dta", variable_labels={"event": "1=censored, 0=died"}, write_index=False
    )
    with pytest.raises(InputError, match="has a legend, '1=censored"):
        auc(file, BILIRUBIN)


@pytest.mark.parametrize("header", ["Relapse-free", "结局（0=死亡，1=存活）"])
def test_an_event_that_may_be_backwards_is_asked_about(pbc, header):
    with pytest.raises(InputError, match="coding"):
        auc(pbc.rename(columns={"event": header}), BILIRUBIN | {"event": header.partition("（")[0]})


@pytest.mark.parametrize("header", ["Grade (4=unknown)", "Grade (4 = inconnu)", "Grade (1=low, 4=not done)"])
def test_a_code_that_a_legend_explains_is_no_grade(pbc, header):
    grade = np.where(pbc.index % 20, 1 + 2 * pbc.edema, 4)
    design, table = BILIRUBIN | {"markers": ["Grade"]}, pbc.assign(**{header: grade})
    with pytest.raises(InputError, match="4: null"):
        auc(table, design)
    assert auc(table, design | {"coding": {"Grade": {4: None}}}) == auc(table[grade < 4], design)


def test_some_doubled_patients_are_found_by_any_column(pbc):
    table = pbc.assign(months=pbc.time / 30, chart=[f"C{n}" for n in pbc.index])
    assert auc(table, BILIRUBIN) == auc(pbc, BILIRUBIN)
    with pytest.raises(InputError, match="column 'chart': An earlier row"):
        auc(pd.concat([table, table[:15]], ignore_index=True), BILIRUBIN)


def test_two_kinds_of_dash_are_told_apart():
    rows = [("+", "+", 40), ("+", "–", 10), ("-", "+", 5), ("-", "–", 45), ("-", "-", 100)]
    table, design = (
        pd.DataFrame(rows, columns=["t", "disease", "n"]),
        {"type": "paired_tests", "tests": ["t"], "count": "n"},
    )
    with pytest.raises(InputError, match="coding"):
        run(table, design, "lr_test", RATES)
    coded = design | {"coding": {"disease": {"+": 1, "–": 0, "-": None}}}
    assert own(run(table, coded, "lr_test", RATES))[0] == pytest.approx(40 / 55)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"HR (per SD decrease)": 1.5, "per": "SD"}, "for a rise"),
        ({"HR (per 10 units)": 1.5, "per": 1, "sd": 12}, "another step"),
        ({"HR (per SD)": 1.5, "per": 1, "sd": 12}, "another step"),
        ({"marker": "eGFR (per 10 mL/min)", "HR": 0.8, "per": 1, "sd": 20}, "another step"),
        ({"HR": 1.5, "per": "SD", "Model": "Cox, age + sex"}, "adjusted"),
        ({"marker": "eGFR (per 10 mL/min decrease)", "HR": 1.2, "per": 10, "sd": 20}, "runs backwards"),
        ({"marker": "LVI (absent vs present)", "HR": 0.48, "positivity": 0.32}, "runs backwards"),
        ({"HR": 1.8, "Positive (%)": 70, "Comparison": "ER- vs ER+"}, "reciprocal"),
        ({"HR": 1.8, "positivity": 0.7, "Reference group": "Positive"}, "reciprocal"),
        ({"HR*": 1.5, "per": "SD"}, "footnote"),
        ({"HR": 1.5, "positivity": 0.3, "Comparison": "negative vs positive"}, "reciprocal"),
    ],
)
def test_a_qualified_hazard_ratio_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        run([{"marker": "A"} | row], PAPER | {"horizons": [1]}, "hr_to_roc", ["auc"])


def test_an_estimator_left_with_discordant_patients_says_so(examples):
    design, data = (
        {"type": "discordant_trial", "outcome": "relapse"},
        examples / "data" / "simulated_discordant.csv",
    )
    result = run(data, design, {"type": "itt", "where": "result_test0 != result_test1"}, ["difference"])
    assert "only_discordant" in set(result.cautions.kind)


def test_a_study_named_only_on_its_first_row_is_noticed_under_where():
    sheet = pd.read_csv(HERE / "study_column.csv").rename(columns={"Paper": "study"})
    sheet["study"] = sheet.study.where(sheet.cutoff == 10)
    with pytest.raises(InputError, match="The name is missing"):
        review(sheet, where="cutoff > 10")


def test_an_event_column_that_is_backwards_is_noticed_in_any_language(pbc, tmp_path):
    backwards = pbc.assign(event=1 - pbc.event)
    for table, expected in ((pbc, False), (backwards, True)):
        assert ("event_backwards" in set(run(table, BILIRUBIN, "ipcw", ["auc"]).cautions.kind)) == expected
    backwards.to_stata(file := tmp_path / "cohort.dta", variable_labels={"event": "Alive at last visit"})
    with pytest.raises(InputError, match="may mean censored"):
        auc(file, BILIRUBIN)


@pytest.mark.parametrize("code", [99, -1])
def test_a_heap_at_a_code_is_asked_about(pbc, code):
    with pytest.raises(InputError, match=f"{code}: null"):
        auc(pbc.assign(bili=np.where(pbc.index % 10, 2 * pbc.bili, code)), BILIRUBIN)


def test_a_date_of_the_reference_standard_shows_who_was_verified():
    patients = pd.read_csv(HERE / "verification_by_risk.csv")[["t", "biopsy"]]
    dates = np.where(patients.biopsy.notna(), [f"2020-03-{1 + n % 28:02}" for n in patients.index], "")
    design = {"type": "paired_tests", "tests": ["t"], "disease": "biopsy"}
    with pytest.raises(InputError, match="'date' may say who was verified"):
        run(patients.fillna(0).assign(date=dates), design, "lr_test", RATES)


def test_a_study_is_not_pooled_with_its_own_subgroups():
    sheet = pd.read_csv(HERE / "overall_rows.csv")
    sheet["study"] += " (" + sheet.pop("subgroup").replace("Overall", "any") + ")"
    with pytest.raises(InputError, match=r"rows 2 and 6.*sum of the neighbouring rows"):
        review(sheet)


def test_labelled_codes_can_serve_as_a_marker(pbc, tmp_path):
    graded = pbc.assign(grade=(1 + 2 * pbc.edema).astype("int8"))
    graded.to_stata(
        file := tmp_path / "cohort.dta", value_labels={"grade": {1: "Well", 2: "Fair", 3: "Poor"}}
    )
    design = BILIRUBIN | {"markers": ["grade"]}
    with pytest.raises(InputError, match=r"coding: {grade: {}}"):
        auc(file, design)
    assert auc(file, design | {"coding": {"grade": {}}}) == auc(graded, design)


def test_a_label_on_a_far_code_is_asked_about_in_any_language(pbc, tmp_path):
    graded = pbc.assign(grade=np.where(pbc.index % 20, 1 + 2 * pbc.edema, 9).astype("int8"))
    labels = {1: "gut", 2: "mittel", 3: "schlecht", 9: "unbekannt"}
    graded.to_stata(file := tmp_path / "cohort.dta", value_labels={"grade": labels})
    design = BILIRUBIN | {"markers": ["grade == 'schlecht'"]}
    with pytest.raises(InputError, match="9: null"):
        auc(file, design)
    known = auc(graded[graded.grade < 9], BILIRUBIN | {"markers": ["grade == 3"]})
    assert auc(file, design | {"coding": {"grade": {9: None}}}) == known


def test_a_step_in_the_wrong_units_is_pointed_out():
    rows = [{"marker": name, "HR": 1.3, "per": 1, "sd": sd} for name, sd in (("raw", 12), ("logged", 1.5))]
    result = run(rows, PAPER | {"horizons": [1]}, "hr_to_roc", ["auc"])
    assert [bool(text) for text in own(result, "caution")] == [True, False]


@pytest.mark.parametrize("labels", [{8: "No consta"}, {1: "Bien", 2: "Regular", 3: "Mal", 8: "No consta"}])
def test_a_labelled_code_beyond_a_scale_is_asked_about(pbc, tmp_path, labels):
    graded = pbc.assign(grade=np.where(pbc.index % 20, 1 + 2 * pbc.edema, 8).astype("int8"))
    graded.to_stata(file := tmp_path / "cohort.dta", value_labels={"grade": labels})
    design = BILIRUBIN | {"markers": ["grade >= 2"]}
    with pytest.raises(InputError, match="8: null"):
        auc(file, design)
    assert auc(file, design | {"coding": {"grade": {8: None}}}) == auc(graded[graded.grade < 8], design)


def test_labelled_codes_are_ranked_only_once_the_user_has_seen_their_labels(pbc, tmp_path):
    graded = pbc.assign(grade=np.where(pbc.index % 20, 1 + 2 * pbc.edema, 4).astype("int8"))
    labels = {1: "gut", 2: "mittel", 3: "schlecht", 4: "unbekannt"}
    graded.to_stata(file := tmp_path / "cohort.dta", value_labels={"grade": labels})
    design = BILIRUBIN | {"markers": ["grade >= 2"]}
    with pytest.raises(InputError, match=r"4 is 'unbekannt'.*{grade: {4: null}}"):
        auc(file, design)
    assert auc(file, design | {"coding": {"grade": {4: None}}}) == auc(graded[graded.grade < 4], design)
    assert auc(file, design | {"coding": {"grade": {}}}) == auc(graded, design)
    chosen = run(file, BILIRUBIN, "ipcw", ["auc"], where="grade in [1, 2]")
    assert own(chosen) == [auc(graded[graded.grade < 3], BILIRUBIN)]


def test_a_column_that_describes_the_controls_stays_out_of_the_output(markers):
    assert "volunteers" not in str(review(markers[:13].assign(Controls="volunteers")))
