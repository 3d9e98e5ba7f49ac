import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import binomtest

import dxeval
from dxeval import InputError

BOTH = ["ipcw", "hr_to_roc"]


def notes_of(result):
    (analysis,) = result.analyses
    return " ".join([*analysis.notes, *(note for run in analysis.runs for note in run.fit.notes)])


def test_cirrhosis_against_r(pbc, estimate, values):
    result = estimate(pbc, ["bili", "log(bili)", {"column": "albumin", "risk": "low"}], [1826.25], BOTH)
    assert_allclose(
        values(result, "auc", estimator="ipcw"), [0.862284435975095] * 2 + [0.763183531240422], rtol=1e-10
    )
    assert_allclose(values(result, "auc", "se", estimator="ipcw"), [0.02148999] * 2 + [0.02842478], rtol=1e-3)
    assert_allclose(
        values(result, "auc", estimator="hr_to_roc"), [0.668571173, 0.805540323, 0.706421369], rtol=1e-8
    )
    notes = result.cautions.caution.sum() + notes_of(result)
    assert "disagree on bili" in result.cautions.query("kind == 'model_disagrees'").caution.sum()
    assert "disagrees" in values(result, "auc", "note", estimator="hr_to_roc")[0]
    assert "The hazard ratio of albumin seems to change" in notes
    assert "No competing event" in notes


@given(st.integers(0, 1000))
def test_ipcw_against_its_definition(patients, estimate, values, seed):
    rows, horizon = patients(60, seed), 1.0
    time, event, marker = rows["time"].values, rows["event"].values == 1, rows["a"].values

    def uncensored_before(t):
        steps = [
            1 - np.sum((time == u) & ~event) / np.sum((time > u) | ((time == u) & ~event))
            for u in set(time[~event])
            if u < t
        ]
        return np.prod(steps)

    cases, controls = event & (time <= horizon), time > horizon
    weights = 1 / np.array([uncensored_before(t) for t in time[cases]])
    wins = (np.sign(marker[cases, None] - marker[controls]) + 1) / 2
    result = estimate(
        rows, [{"column": "a", "threshold": 0.3}], [horizon], estimands=["auc", "sensitivity", "specificity"]
    )
    expected = [
        *np.average([wins.mean(axis=1), marker[cases] > 0.3], axis=1, weights=weights),
        np.mean(marker[controls] <= 0.3),
    ]
    assert_allclose(result.estimates["estimate"], expected, atol=1e-12)


@given(st.integers(0, 1000), st.sampled_from(["exp(a)", "a * 1e-9", "a ** 3 + 100", "expit(a)"]))
def test_ipcw_is_unchanged_by_increasing_transforms(patients, estimate, values, seed, transform):
    result = estimate(patients(80, seed), ["a", {"expression": transform}], [1])
    for column in ("estimate", "se"):
        plain, transformed = values(result, "auc", column)
        assert transformed == pytest.approx(plain, abs=1e-12)


@pytest.mark.parametrize(
    ("estimator", "design"),
    [
        ("ipcw", {}),
        ("ipcw", {"definition": "cumulative/static", "static_time": 2}),
        ("hr_to_roc", {}),
        ({"type": "hr_to_roc", "ties": "efron"}, {"definition": "incident/static", "static_time": 2}),
    ],
)
def test_standard_errors_and_comparisons_match_the_jackknife(patients, estimator, design):
    from dxeval_prognosis import IPCW, Cohort, HRToROC

    rows, estimands = (
        patients(400),
        ["auc", "sensitivity", "specificity", *([] if design else ["prevalence"])],
    )
    design = Cohort(markers=("a", "b"), horizons=(1,), **design)
    (analysis,) = dxeval.estimate(
        design=design, data=rows, estimators=[estimator], estimands=estimands
    ).analyses
    (data,), (fitter,) = analysis.data, analysis.estimators.values()
    assert isinstance(fitter, IPCW | HRToROC)
    kept = np.array([np.delete(np.arange(400), i) for i in range(400)])
    batch = data.drop_dims("patient").assign(
        follow_up=(("replicate", "patient"), data["follow_up"].values[0, kept]),
        event=(("replicate", "patient"), data["event"].values[0, kept]),
        score=(("replicate", "marker", "patient"), data["score"].values[0][:, kept].swapaxes(0, 1)),
    )
    fit = fitter.fit(batch, dxeval.Context(design=design, rng=np.random.default_rng(0)))
    for name in estimands:
        a, b = fit.parameters[name].value[:, :, 0].T
        found = analysis.estimates.query("estimand == @name and contrast != 'ratio'")["se"].to_numpy()
        compared = 2 if name == "prevalence" else 3
        assert_allclose(
            found[:compared],
            (np.std([a, b, a - b], axis=1) * np.sqrt(399))[:compared],
            rtol=0.04,
            err_msg=name,
        )


def test_intervals_cover():
    result = dxeval.simulate(
        design={"type": "cohort", "horizons": [2]},
        scenario={
            "n": 200,
            "hazard_ratio": 2,
            "marker": {"type": "normal", "sd": 1},
            "survival": {"type": "median", "of": "cohort", "time": 3},
            "dropout_rate": 0.2,
        },
        estimators=BOTH,
        estimands=["auc", "sensitivity", "specificity", "ppv", "npv"],
        replicates=1500,
        seed=1,
    )
    coverage = result.performance.query("measure == 'coverage'")["value"]
    assert len(coverage) == 10
    assert coverage.between(0.93, 0.97).all()
    size = result.performance.query("measure == 'rejection_rate' and target != 'no_association'")["value"]
    assert len(size) == 2
    assert size.between(0.025, 0.065).all()


@pytest.mark.parametrize(
    ("ratio", "marker"), [(4, {"type": "normal", "sd": 1}), (2, {"type": "binary", "positivity": 0.1})]
)
def test_intervals_cover_with_a_dozen_cases(ratio, marker):
    survival = {"type": "landmark", "of": "cohort", "time": 2, "survival": 0.92}
    result = dxeval.simulate(
        design={"type": "cohort", "horizons": [2]},
        scenario={"n": 150, "hazard_ratio": ratio, "marker": marker, "survival": survival, "follow_up": 3},
        estimators=BOTH,
        estimands=["auc", "youden"],
        replicates=2000,
        seed=1,
    )
    assert result.performance.query("measure == 'coverage'")["value"].min() > 0.92


def separated(cases, controls):
    """Nobody is censored before time 50, and the marker `x` puts every case above every control."""
    time = np.r_[1 : cases + 1, np.full(controls, 60)]
    return pd.DataFrame({"time": time, "event": 1 * (time < 50), "x": -np.arange(cases + controls)})


@pytest.mark.parametrize("cases", [1, 6])
def test_estimates_of_0_or_1_get_exact_intervals(estimate, values, tmp_path, cases):
    markers = [{"column": "x", "threshold": 0.5 - cases, "risk": r, "label": r} for r in ("high", "low")]
    estimands = ["auc", "sensitivity", "specificity", "ppv", "npv", "roc_curve"]
    result = estimate(separated(cases, 20), markers, [50], estimands=estimands)
    for estimand, size in {"auc": cases, "sensitivity": cases, "specificity": 20}.items():
        found = np.transpose([values(result, estimand, column) for column in ("lower", "upper")])
        assert_allclose(found, [binomtest(k, size).proportion_ci() for k in (size, 0)], atol=1e-9)
    for estimand in ("ppv", "npv"):
        assert 0 < values(result, estimand, "lower")[0] < values(result, estimand, "upper")[0] == 1
    assert result.estimates.query("estimand == 'roc_curve'")[["lower", "upper"]].notna().all(axis=None)
    result.save(tmp_path / "result.nc")
    (loaded,) = dxeval.load(tmp_path / "result.nc").analyses
    assert_allclose(values(loaded.derive(["auc"]), "auc", "lower"), values(result, "auc", "lower"))


def test_unequally_weighted_cases_count_for_fewer(estimate, values):
    rows = separated(2, 4)
    rows = pd.concat([rows, pd.DataFrame({"time": [1.5] * 5, "event": 0, "x": -9})])
    # Half of those at risk are censored between the two cases, whose weights are therefore 1 and 2.
    assert values(estimate(rows, ["x"], [50]), "auc", "lower") == pytest.approx(0.025 ** (5 / 9))


def test_two_perfect_markers_are_not_known_to_be_equal(estimate, values):
    result = estimate(separated(6, 20), ["x", "exp(x)"], [50])
    assert values(result, "auc", "upper", contrast="difference") > 0.1


def test_intervals_cover_when_most_estimates_are_at_an_edge():
    result = dxeval.simulate(
        design={"type": "cohort", "horizons": [2]},
        scenario={
            "n": 30,
            "hazard_ratio": 50,
            "marker": {"type": "normal", "sd": 1},
            "survival": {"type": "median", "of": "cohort", "time": 2},
            "dropout_rate": 0.1,
        },
        estimators=["ipcw"],
        estimands=["auc", "sensitivity", "specificity", "ppv", "npv", "lr_positive", "lr_negative"],
        replicates=1000,
        seed=1,
    )
    coverage = result.performance.query("measure == 'coverage'")
    assert coverage["n_used"].tolist() == [1000] * 7
    assert coverage["value"].min() > 0.94


def test_a_hazard_ratio_beyond_floats_is_explained(pbc, estimate, values):
    result = estimate(pbc, ["bili", {"expression": "bili / 100000"}], [1000], ["hr_to_roc"])
    assert np.isnan(values(result.parameters, "hazard_ratio")).tolist() == [False, True]
    usual, extreme = values(result.parameters, "hazard_ratio", "note")
    assert "one unit" in usual
    assert "Rescale" in extreme
    assert values(result, "auc")[1] == pytest.approx(values(result, "auc")[0])


def test_the_difference_of_two_equally_good_markers_covers_zero():
    scenario = {
        "n": 120,
        "hazard_ratio": 2.2,
        "marker": {"type": "normal", "sd": 1},
        "survival": {"type": "median", "of": "cohort", "time": 1.4},
        "dropout_rate": 0.2,
        "others": {"x": 0.93, "y": 0.93},
    }
    result = dxeval.simulate(
        design={"type": "cohort", "horizons": [1]}, scenario=scenario, replicates=400, seed=1
    )
    rows = result.analyses[0].replicates.query(
        "contrast == 'difference' and marker != 'marker' and versus != 'marker'"
    )
    assert len(rows) == 400
    assert 0.92 < rows.eval("lower < 0 < upper").mean() < 0.99


def test_curves_have_standard_errors_of_the_right_size():
    result = dxeval.simulate(
        design={"type": "cohort", "horizons": [2]},
        scenario={
            "n": 150,
            "hazard_ratio": 2,
            "marker": {"type": "normal", "sd": 1},
            "survival": {"type": "median", "of": "cohort", "time": 3},
            "dropout_rate": 0.1,
        },
        estimators=BOTH,
        estimands=["roc_curve", "proc_curve"],
        replicates=400,
        seed=1,
    )
    rows = result.performance.query("positivity in (0.25, 0.5, 0.75)")
    model, empirical = (
        rows.query("measure == @name")["value"].to_numpy() for name in ("model_se", "empirical_se")
    )
    assert len(model) == 24
    assert_allclose(model, empirical, rtol=0.15)


@pytest.mark.parametrize(("n", "hazard_ratio", "survival"), [(150, 3, 0.92), (100, 5, 0.6), (500, 2, 0.84)])
def test_intervals_cover_at_the_ends_of_a_curve(n, hazard_ratio, survival):
    result = dxeval.simulate(
        design={"type": "cohort", "horizons": [2]},
        scenario={
            "n": n,
            "hazard_ratio": hazard_ratio,
            "marker": {"type": "normal", "sd": 1},
            "survival": {"type": "landmark", "of": "cohort", "time": 2, "survival": survival},
            "dropout_rate": 0.1,
        },
        estimators=BOTH,
        estimands=["roc_curve"],
        replicates=400,
        seed=1,
    )
    ends = result.performance.query("measure == 'coverage' and positivity in (0.01, 0.1, 0.95, 0.97, 0.99)")
    assert len(ends) == 20
    assert ends["value"].min() > 0.92


def test_the_direction_is_not_taken_from_the_data(pbc, estimate, values):
    result = estimate(pbc, ["albumin"], [1826.25], BOTH)
    assert values(result, "auc") == pytest.approx([1 - 0.763183531, 1 - 0.706421369])
    assert all("below one half" in note for note in values(result, "auc", "note"))


def test_a_cut_and_a_threshold_give_one_nonparametric_sensitivity(pbc, estimate, values):
    markers = ["albumin < 3.5", {"column": "albumin", "risk": "low", "threshold": 3.5}]
    result = estimate(pbc, markers, [1000], estimands=["sensitivity"])
    cut, whole = values(result, "sensitivity")
    assert cut == pytest.approx(whole)
    assert values(result, "sensitivity", "note")[1] == "Positive below 3.5."


def test_other_event_codes_must_be_declared(pbc, estimate, values):
    with pytest.raises(InputError, match="coding"):
        estimate(pbc, ["bili"], [1826.25], event="status")
    result = estimate(pbc, ["bili"], [1826.25], event="status", coding={"status": {0: 0, 1: 0, 2: 1}})
    assert values(result, "auc") == pytest.approx(0.862284435975095)


def test_missing_markers_are_counted(pbc, estimate):
    assert "2 left out (protime is missing)" in notes_of(estimate(pbc, ["bili", "protime"], [1000]))


def test_a_horizon_without_cases_or_controls_says_so(pbc, estimate, values):
    result = estimate(pbc, ["bili"], [1, 1000, 9000], BOTH)
    assert np.isnan(values(result, "auc")).tolist() == [True, False, True, False, False, True]
    early, _, late = values(result, "auc", "note", estimator="ipcw")
    assert "No cases" in early
    assert "No controls" in late
    assert values(estimate(pbc, ["bili"], [9000]), "auc", "status") == ["failed"]


def test_a_marker_that_separates_the_events_leaves_the_others_alone(patients, estimate, values):
    rows = patients(100).assign(perfect=lambda rows: rows["event"])
    result = estimate(rows, ["perfect", "a"], [1], ["hr_to_roc"])
    alone = estimate(rows, ["a"], [1], ["hr_to_roc"])
    assert "no finite hazard ratio" in values(result, "auc", "note")[0]
    for column in ("estimate", "se"):
        assert values(result, "auc", column)[1] == pytest.approx(values(alone, "auc", column)[0])


def test_a_marker_may_be_written_in_words(pbc, estimate, values):
    rows = pbc.assign(**{"High bilirubin (lab)": np.where(pbc["bili"] > 2, "yes", "no")})
    assert values(estimate(rows, ["High bilirubin (lab)"], [1826.25]), "auc") == pytest.approx(
        0.794042762862521
    )


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"time": [-1, 2, 3, 4]}, {}, "0 or more"),
        ({"event": [0, 0, 0, 0]}, {}, "No patient has an event"),
        ({"event": [1, 2, 2, 1]}, {}, "coding"),
        ({"x": [3, 3, 3, 3]}, {}, "same value"),
        ({}, {"markers": ["log(x)"]}, "no finite value"),
        ({}, {"markers": []}, "markers"),
        ({}, {"markers": ["x", "x"]}, "label"),
        ({}, {"markers": ["CRP(mg/L)"]}, "column's name"),
        ({}, {"markers": [{"column": "x", "threshold": 9}]}, "one side"),
        ({}, {"definition": "incident/dynamic"}, "cumulative cases"),
    ],
)
def test_bad_rows_are_explained(estimate, columns, options, message):
    rows = pd.DataFrame({"time": [1, 2, 3, 4], "event": [1, 0, 1, 0], "x": [0, 3, 2, 1]} | columns)
    with pytest.raises(InputError, match=message):
        estimate(rows, **{"markers": ["x"], "horizons": [2]} | options)


def test_a_censoring_flag_needs_a_coding(pbc, estimate, values):
    table = pbc.assign(CNSR=1 - pbc["event"])
    with pytest.raises(dxeval.InputError, match="1 may mean censored"):
        estimate(table, ["bili"], [1000], event="CNSR")
    declared = estimate(table, ["bili"], [1000], event="CNSR", coding={"cnsr": {0: 1, 1: 0}})
    assert values(declared, "auc") == values(estimate(pbc, ["bili"], [1000]), "auc")


@pytest.mark.parametrize("column", ["event", "time"])
def test_the_censored_are_not_all_left_out(pbc, estimate, column):
    with pytest.raises(dxeval.InputError, match="nobody is censored"):
        estimate(pbc.assign(**{column: pbc[column].where(pbc["event"] == 1)}), ["bili"], [1000])
