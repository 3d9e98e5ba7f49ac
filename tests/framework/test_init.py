import copy

import attrs
import numpy as np
import pandas as pd
import polars
import pyarrow
import pyreadstat
import pytest

import dxeval
from dxeval.core.registry import registry

REVIEW = {
    "study": list("ABCDE"),
    "TP": [30, 41, 12, 55, 20],
    "FP": [9, 4, 7, 20, 3],
    "FN": [5, 9, 1, 6, 4],
    "TN": [80, 60, 90, 150, 44],
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def patients(**columns):
    rng = np.random.default_rng(1)
    disease = rng.random(80) < 0.4
    made = {name: make(disease, rng) for name, make in columns.items()}
    return pd.DataFrame({"ID": [f"p{number}" for number in range(80)], **made})


def words(no, yes, right=1.0):
    return lambda disease, rng: np.where(disease == (rng.random(len(disease)) < right), yes, no)


def level(disease, rng):
    return rng.normal(5 - disease).round(2)


def filled(spec, *answers):
    text = spec.read_text("utf-8")
    for answer in answers:
        assert "FILL_IN" in text
        text = text.replace("FILL_IN", answer, 1)
    spec.write_text(text, "utf-8")
    return dxeval.run(spec)


@pytest.mark.parametrize(
    ("name", "design", "estimator", "answers"),
    [
        ("copeptin", "meta_analysis", "bivariate", []),
        ("simulated_network", "meta_analysis", "network", []),
        ("simulated_thresholds", "meta_analysis", "thresholds", []),
        ("simulated_discordant", "discordant_trial", "itt", []),
        ("simulated_two_arm", "two_arm_trial", "itt", ["quality_of_life"]),
        ("simulated_survival", "two_arm_trial", "itt", ["5"]),
        ("simulated_readers", "reader_study", "obuchowski_rockette", ["high"]),
        ("gbsg_risks", "cohort", "ipcw", ["1000", "high", "high"]),
        ("head_and_neck_markers", "published_hazard_ratio", "hr_to_roc", ["5", "5", "0.6"]),
        ("coronary_stenosis", "paired_tests", "lr_test", ["angiography", "dobutamine_echo, stress_echo, ct"]),
    ],
)
def test_each_design_is_told_from_its_columns(cli, examples, tmp_path, name, design, estimator, answers):
    said = cli("init", examples / "data" / f"{name}.csv")
    assert said.status == 0 and f"the design {design}" in said.out
    assert ("Next: dxeval run" in said.out) == (not answers)
    result = filled(tmp_path / f"{name}.yaml", *answers)
    assert result.ok and estimator in set(result.estimates.estimator)


def test_one_row_of_counts_is_a_two_by_two_table(cli, tmp_path):
    pd.DataFrame(REVIEW).head(1).to_excel("my table.xlsx", index=False)
    assert 'dxeval run "my table.yaml"' in cli("init", "my table.xlsx").out
    assert dxeval.run("my table.yaml").estimates.estimate[0] == pytest.approx(30 / 35)


def test_neither_a_direction_nor_a_coding_is_guessed(cli, tmp_path):
    rows = patients(**{"Disease": words("Benign", "Malignant"), "Hb: g/dL # lab": level})
    rows.to_csv("clinic.csv", index=False)
    cli("init", "clinic.csv")
    refused = cli("check", "clinic.yaml")
    lines = (tmp_path / "clinic.yaml").read_text("utf-8").splitlines()
    blank = [f"line {number}:" for number, line in enumerate(lines, 1) if "FILL_IN" in line]
    assert refused.status == 2 and len(blank) == 2 and all(each in refused.err for each in blank)
    assert filled(tmp_path / "clinic.yaml", "low", "0", "1").estimates.estimate[0] > 0.65


def test_results_in_words_are_tests_and_other_columns_are_not(cli):
    patients(
        reference=words("no", "yes"), CT=words("neg", "pos", 0.8), smoker=words(0, 1, 0.5), age=level
    ).to_csv("a.csv", index=False)
    said = cli("init", "a.csv").out
    assert "'pos' as 1" in said and "A test's result" in said
    assert set(dxeval.run("a.yaml").estimates.test) == {"CT", ""}


def test_a_spec_is_never_overwritten(cli, tmp_path):
    pd.DataFrame(REVIEW).to_csv("review.csv", index=False)
    (tmp_path / "review.yaml").write_text("mine")
    assert cli("init", "review.csv").status == 2 and (tmp_path / "review.yaml").read_text() == "mine"


def test_a_chosen_design_asks_for_the_columns_that_it_cannot_find(cli, tmp_path):
    pd.DataFrame(REVIEW).set_axis(["study", "VP", "FP", "FN", "VN"], axis=1).to_csv("review.csv", index=False)
    assert "fit no design" in cli("init", "review.csv").err
    cli("init", "review.csv", "--design", "meta_analysis")
    assert filled(tmp_path / "review.yaml", "VP", "VN").ok


def test_a_third_partys_design_is_found_by_its_columns(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(registry(), "claims", copy.deepcopy(registry().claims))

    @attrs.frozen(kw_only=True)
    class Recall(dxeval.Design):
        """Women who were screened."""

        name = "recall"
        fixed_columns = (dxeval.Column("recalled"), dxeval.Column("cancer"), dxeval.Column("round"))
        interval: float

    dxeval.register(Recall)
    patients(recalled=words(0, 1, 0.8), cancer=words(0, 1), round=level).to_csv("screen.csv", index=False)
    assert "the design recall" in cli("init", "screen.csv").out
    assert "interval: FILL_IN" in (tmp_path / "screen.yaml").read_text("utf-8")


def test_a_longitudinal_redcap_export_is_named():
    baseline = patients(test=words(0, 1, 0.8)).assign(redcap_event_name="baseline_arm_1")
    later = patients(disease=words(0, 1)).assign(redcap_event_name="biopsy_arm_1")
    with pytest.raises(
        dxeval.InputError, match=r"longitudinal REDCap export.*baseline_arm_1 and biopsy_arm_1"
    ):
        dxeval.estimate(design={"type": "paired_tests", "tests": ["test"]}, data=pd.concat([baseline, later]))


def as_sav(frame):
    codes = frame.assign(study=range(1, 6))
    pyreadstat.write_sav(
        codes, "review.sav", variable_value_labels={"study": dict(enumerate(frame.study, 1))}
    )
    return "review.sav"


def as_xport(frame):
    pyreadstat.write_xport(frame, "review.dat")
    return "review.dat"


@pytest.mark.parametrize(
    "saved",
    [
        as_sav,
        as_xport,
        polars.from_pandas,
        lambda frame: polars.from_pandas(frame).lazy(),
        pyarrow.table,
        lambda frame: frame.to_dict("list"),
        lambda frame: dict(frame.items()),
    ],
    ids=["spss", "sas", "polars", "lazy", "pyarrow", "lists", "series"],
)
def test_other_kinds_of_table_give_the_same_answer(saved):
    plain, other = (
        dxeval.estimate(design="meta_analysis", data=each, where="study != 'B'", seed=1)
        for each in (pd.DataFrame(REVIEW), saved(pd.DataFrame(REVIEW)))
    )
    assert other.estimates.equals(plain.estimates)


def test_a_polars_enum_keeps_its_order():
    grade = polars.Series(
        ["low", "mid", "high", "high", "low", "mid"], dtype=polars.Enum(["low", "mid", "high"])
    )
    rows = polars.DataFrame({"grade": grade, "disease": [0, 0, 1, 1, 0, 1]})
    result = dxeval.estimate(design={"type": "markers", "markers": ["grade"]}, data=rows, estimands=["auc"])
    assert result.estimates.estimate.item() == pytest.approx(8.5 / 9)


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(dxeval.InputError, match="TP has 5, FP has 4"):
        dxeval.estimate(design="meta_analysis", data=REVIEW | {"FP": [1, 2, 3, 4]})


@pytest.mark.parametrize(("design", "rows"), [("meta_analysis", 5), ("two_by_two", 1)])
def test_derive_at_another_level_equals_a_fit_at_that_level(design, rows):
    arguments = {
        "design": design,
        "data": pd.DataFrame(REVIEW).head(rows),
        "estimands": ["lr_positive"],
        "seed": 1,
    }
    derived = dxeval.estimate(**arguments).derive(["lr_positive"], level=0.8)
    assert derived.equals(dxeval.estimate(**arguments, level=0.8).estimates)


def test_a_cross_table_asks_for_its_counts_and_no_column_serves_twice(cli, tmp_path):
    (tmp_path / "cross.csv").write_text(",Disease,No disease,Total\nPositive,80,15,95\nNegative,20,135,155\n")
    assert "two_by_two" in cli("init", "cross.csv").out
    assert filled(tmp_path / "cross.yaml", "80", "15", "20", "135").estimates.estimate[0] == 0.8
    twice = {"TP": "Disease", "FN": "Disease", "FP": "No disease", "TN": "No disease"}
    with pytest.raises(dxeval.InputError, match="given twice"):
        dxeval.estimate(design="two_by_two", data={"path": "cross.csv", "columns": twice})


def test_readers_side_by_side_keep_their_modalities_apart(cli, tmp_path):
    ratings = {f"Reader {n} {kind}": level for n in (1, 2, 3) for kind in ("Film", "Digital")}
    patients(Biopsy=words("Benign", "Malignant"), **ratings).to_csv("wide.csv", index=False)
    cli("init", "wide.csv")
    result = filled(tmp_path / "wide.yaml", "Biopsy", "low", "0", "1")
    assert set(result.estimates.modality) == {"Film", "Digital"}
