"""Reading patients' rows, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dxeval
from dxeval import InputError

CELLS = {"11": (30, 6, 4), "10": (8, 9, 12), "01": (3, 14, 15), "00": (2, 30, 120)}


def estimate(data, **design):
    design = {"type": "paired_tests", "tests": ["a", "b"], **design}
    return dxeval.estimate(design=design, data=data, estimators=[{"type": "lr_test", "draws": 100}], seed=1)


def one_row_each(rows):
    return rows.loc[rows.index.repeat(rows["n"])].drop(columns="n").reset_index(drop=True)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.estimates, second.estimates)
    pd.testing.assert_frame_equal(first.tests, second.tests)


def data_notes(result):
    return " ".join(result.analyses[0].notes)


@pytest.fixture
def patients(counted):
    return one_row_each(counted(CELLS))


@settings(max_examples=10)
@given(
    st.fixed_dictionaries(
        dict.fromkeys(CELLS, st.tuples(st.integers(0, 9), st.integers(1, 9), st.integers(0, 9)))
    ),
    st.integers(0, 100),
)
def test_patient_rows_in_any_order_equal_counted_rows(counted, cells, seed):
    rows = counted(cells)
    assert_same(estimate(rows, count="n"), estimate(one_row_each(rows).sample(frac=1, random_state=seed)))


@pytest.mark.parametrize(("column", "design"), [("Verified", {}), ("biopsied", {"verified": "biopsied"})])
def test_a_verified_column_overrides_a_disease_coded_zero(patients, column, design):
    coded = patients.assign(**{column: patients["disease"].notna()}).fillna({"disease": 0})
    assert_same(estimate(coded, **design), estimate(patients))


@pytest.mark.parametrize(
    ("verified", "disease", "message"),
    [(1, np.nan, "needs a result"), (0, 1, "yet not verified"), (np.nan, 0, "Say whether")],
)
def test_contradictions_about_verification_are_refused(patients, verified, disease, message):
    patients["verified"] = patients["disease"].notna().astype(float)
    patients.loc[3, ["verified", "disease"]] = verified, disease
    with pytest.raises(InputError, match=message):
        estimate(patients)


def test_the_output_says_what_verification_depends_on(patients):
    patients["site"] = np.resize(["north", "south"], len(patients))
    assert "102 of 253 patients were verified" in data_notes(estimate(patients))
    assert "depend only on a, b, site," in data_notes(estimate(patients, strata="site"))
    assert "All 102 patients were verified" in data_notes(estimate(patients.dropna()))


def test_a_missing_result_is_refused_or_left_out_with_its_patients_counted(counted):
    rows = counted(CELLS)
    with_gap = pd.concat([rows, pd.DataFrame([{"a": 1, "disease": 1, "n": 7}])], ignore_index=True)
    with pytest.raises(InputError, match=r"column 'b'.*incomplete: leave_out"):
        estimate(with_gap, count="n")
    result = estimate(with_gap, count="n", incomplete="leave_out")
    assert_same(result, estimate(rows, count="n"))
    assert "7 patients" in " ".join(result.analyses[0].notes)


def test_an_unlisted_test_that_decided_verification_stops_the_analysis(coronary, rows_of):
    coronary["design"]["tests"] = ["dobutamine_echo", "stress_echo"]
    with pytest.raises(InputError, match=r"'ct' predicts verification.*`strata`.*`ignore`"):
        dxeval.estimate(**coronary)
    for option, expected in {"strata": 0.890, "ignore": 0.838}.items():
        result = dxeval.estimate(**coronary | {"design": coronary["design"] | {option: ["ct"]}})
        assert rows_of(result.estimates, "sensitivity")["estimate"].iloc[0] == pytest.approx(
            expected, abs=5e-4
        )


def test_a_test_whose_effects_on_verification_cancel_is_found(counted):
    agreeing, disagreeing = (5, 5, 90), (45, 45, 10)
    rows = counted({"11": agreeing, "00": agreeing, "10": disagreeing, "01": disagreeing})
    with pytest.raises(InputError, match="'b' predicts verification"):
        estimate(rows, tests="a", count="n")


@pytest.mark.parametrize("words", [("normal", "abnormal"), (1, 2)])
def test_an_unlisted_test_is_found_in_any_coding(coronary, words):
    coronary["design"]["tests"] = ["dobutamine_echo", "stress_echo"]
    coronary["data"]["ct"] = np.take(words, coronary["data"]["ct"])
    with pytest.raises(InputError, match="'ct' predicts verification"):
        dxeval.estimate(**coronary)


def test_unverified_patients_coded_as_healthy_are_noticed(patients):
    coded = patients.assign(biopsied=patients["disease"].notna()).fillna({"disease": 0})
    with pytest.raises(InputError, match="verified: biopsied"):
        estimate(coded)
    complete = patients.dropna()
    assert_same(estimate(complete.assign(diagnosis=complete["disease"])), estimate(complete))


def test_a_column_that_may_predict_verification_gets_a_note(counted):
    rows = counted({"11": (35, 30, 35), "10": (20, 19, 61), "01": (2, 18, 80), "00": (2, 18, 80)})
    assert "'b' predicts verification" in " ".join(estimate(rows, tests="a", count="n").cautions.caution)


def test_harmless_columns_stop_nothing(patients):
    rng = np.random.default_rng(1)
    extra = patients.assign(
        smoker=rng.integers(0, 2, len(patients)),
        age=rng.integers(30, 80, len(patients)),
        n=np.arange(len(patients)),
        had_biopsy=patients["disease"].notna(),
        complication=patients["disease"] * 0,
    )
    assert_same(estimate(extra), estimate(patients))


@pytest.mark.parametrize("column", ["n", "women"])
def test_counted_rows_are_never_taken_for_patients(counted, column):
    with pytest.raises(InputError, match=f"count: {column}"):
        estimate(counted(CELLS).rename(columns={"n": column}))


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"tests": []}, "needs `tests`"),
        ({"tests": ["a", "a"]}, "named twice"),
        ({"tests": ["a", "A"]}, "named twice"),
        ({"tests": list("abcdefghi")}, "At most 8"),
        ({"strata": ["age"]}, "253 strata"),
        ({"count": "gaps"}, "number of patients is missing"),
    ],
)
def test_refusals(patients, design, message):
    with pytest.raises(InputError, match=message):
        estimate(patients.assign(age=np.arange(len(patients)), gaps=patients["disease"]), **design)


def test_a_file_with_nobody_verified_is_refused(patients):
    with pytest.raises(InputError, match="No patient was verified"):
        estimate(patients.assign(verified=0, disease=0))


TABULATED = {"11": (157, 23, 17), "10": (23, 21, 33), "01": (5, 50, 40), "00": (0, 132, 299)}


def estimate_two(rows):
    design = {"type": "paired_tests", "tests": ["a", "b"]}
    return dxeval.estimate(design=design, data=rows, estimators=["lr_test"], seed=1)


def test_counts_by_site_are_not_taken_for_patients(counted):
    rows = counted(TABULATED).query("n > 0").rename(columns={"n": "Anzahl"})
    with pytest.raises(dxeval.InputError, match="count: Anzahl"):
        estimate_two(pd.concat([rows.assign(site="A"), rows.assign(site="B").iloc[1:]]))


def test_counts_in_a_few_rows_are_known_by_their_name(counted):
    rows = counted(TABULATED).iloc[[0, 4, 6, 10]].rename(columns={"n": "No. of patients"})
    with pytest.raises(dxeval.InputError, match="looks like numbers of patients"):
        estimate_two(rows)


def test_a_column_of_ticks_may_say_who_was_verified(counted):
    rows = counted(TABULATED)
    rows = rows.loc[rows.index.repeat(rows.pop("n"))]
    rows["biopsied"] = np.where(rows["disease"].notna(), "yes", "")
    with pytest.raises(dxeval.InputError, match="verified: biopsied"):
        estimate_two(rows.fillna({"disease": 0}))
