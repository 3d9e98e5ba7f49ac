import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

import dxeval
from dxeval.core.structuring import structure
from dxeval.stats import Censoring, FollowUp, Ranking, concordance
from dxeval_prognosis import Cohort, CohortScenario

NUMBERS = ["estimate", "se"]
CURVE = {"type": "median", "of": "reference", "at": 0, "time": 4}
SCENARIO = {"hazard_ratio": 2, "marker": {"type": "normal", "sd": 1}, "survival": CURVE}
COMPETING = SCENARIO | {"competing": {"rate": 0.15, "hazard_ratio": 1.6}}
CAUSES = {"cause": 1, "competing": [2]}
RISKS = ["brier", "calibration_intercept", "calibration_slope", "net_benefit"]


def fitted(data, estimands=("auc", "prevalence"), estimator="ipcw", **design):
    design = {"type": "cohort", "markers": ["marker"], "horizons": [3]} | design
    return dxeval.estimate(design=design, data=data, estimators=[estimator], estimands=list(estimands))


def drawn(n, **changes):
    scenario = structure(COMPETING | {"dropout_rate": 0.15} | changes, CohortScenario)
    time, event, columns = scenario.draw(Cohort(horizons=(3,)), (1, n), np.random.default_rng(1))
    return pd.DataFrame(
        {"time": time[0], "event": event[0]} | {name: own[0] for name, own in columns.items()}
    )


def test_the_references(shared):
    references = pd.read_csv(shared / "reference" / "cohort_validation.csv")
    competing = {"time": "months", "event": "outcome", "cause": "progression", "competing": ["death"]}
    designs = {
        "mgus2": competing | {"markers": ["mspike", "age"], "horizons": [60.5, 120.5, 240.5]},
        "gbsg_risks": {
            "markers": ["risk_basic", "risk_pgr"],
            "horizons": [1826.25],
            "risk_thresholds": [0.4, 0.5],
        },
    }
    for name, rows in references.groupby("data"):
        estimands = rows["quantity"].str.replace(r"_at_.*", "", regex=True)
        found = fitted(
            shared / "data" / "cohort" / f"{name}.csv", estimands.unique(), **designs[name]
        ).estimates
        for row, estimand in zip(rows.itertuples(), estimands, strict=True):
            own = found.query("contrast == '' and estimand == @estimand and time == @row.time")
            own = own if pd.isna(row.marker) else own[own["marker"] == row.marker]
            own = own[own["risk_threshold"] == float(row.quantity[-3:])] if estimand == "net_benefit" else own
            assert own["estimate"].iloc[0] == pytest.approx(
                row.estimate, abs=1e-4 if estimand == "concordance" else 1e-6
            ), row
            assert np.isnan(row.se) or own["se"].iloc[0] == pytest.approx(row.se, rel=0.02), row


def test_with_no_censoring_predicted_risks_are_judged_as_for_a_diagnosis():
    data = drawn(400, dropout_rate=0, risk={"slope": 0.8})
    found = fitted(data, RISKS, markers=["risk"], **CAUSES).estimates
    binary = data.assign(disease=(data["event"] == 1) & (data["time"] <= 3))[["risk", "disease"]]
    design = {"type": "markers", "markers": ["risk"], "sampling": "cohort"}
    expected = dxeval.estimate(
        design=design, data=binary, estimators=["calibration"], estimands=RISKS
    ).estimates
    assert list(found["estimate"]) == pytest.approx(list(expected["estimate"]))
    assert list(found["se"]) == pytest.approx(list(expected["se"]), rel=0.1)


@pytest.mark.parametrize("estimator", ["ipcw", "hr_to_roc"])
def test_with_no_competing_event_nothing_changes(estimator):
    data = drawn(300, competing=None)
    late = pd.concat([data, pd.DataFrame({"time": [np.nan], "event": [2], "marker": [0]})])
    found, expected = fitted(late, estimator=estimator, **CAUSES), fitted(data, estimator=estimator)
    assert found.estimates[NUMBERS].to_numpy() == pytest.approx(expected.estimates[NUMBERS].to_numpy())


def test_the_risk_is_aalen_and_johansens_even_with_tied_times():
    data = drawn(300).assign(time=lambda rows: np.ceil(rows["time"] * 2) / 2)
    risk, free = 0, 1
    for time in np.unique(data["time"][data["time"] <= 3]):
        now, at_risk = data["event"][data["time"] == time], (data["time"] >= time).sum()
        risk, free = risk + free * (now == 1).sum() / at_risk, free * (1 - (now > 0).sum() / at_risk)
    assert fitted(data, **CAUSES).estimates["estimate"][1] == pytest.approx(risk)


@pytest.mark.parametrize("weighted", [True, False])
def test_concordance_is_the_sum_over_every_pair(weighted):
    data = drawn(150).round({"time": 0, "marker": 1})
    patients = FollowUp.of(
        *(data[name].to_numpy()[None] for name in ("time", "event")), data["marker"].to_numpy()[None, None], 3
    )
    censoring, (time,), (marker,) = Censoring(patients), patients.time, patients.markers[0]
    weight = censoring.known(3)[0] if weighted else np.ones(150)
    later = (time > time[:, None]) | (time == time[:, None]) & ~patients.event[0]
    pairs = (patients.cases(3)[0] * weight)[:, None] * np.where(
        later, weight[:, None], patients.competing[0] * weight
    )
    agree = (np.sign(marker[:, None] - marker) + 1) / 2
    (share,), (influence,) = concordance(censoring, Ranking.of(patients.markers[0]), 3, weighted)
    assert share == pytest.approx((pairs * agree).sum() / pairs.sum())
    if not weighted:
        errors = pairs * (agree - share) / pairs.sum()
        assert influence == pytest.approx(errors.sum(axis=0) + errors.sum(axis=1))


@pytest.mark.parametrize(
    ("estimator", "options"), [("ipcw", {}), ("hr_to_roc", {}), ("hr_to_roc", {"controls": "event_free"})]
)
def test_standard_errors_are_the_jackknifes(estimator, options):
    data = drawn(250, risk={})
    estimands = [
        "auc",
        "specificity",
        *(["concordance", "scaled_brier", "observed_expected_ratio"] if estimator == "ipcw" else []),
    ]
    analysis = fitted(
        data, estimands, estimator, markers=[{"column": "risk", "threshold": 0.3}], **CAUSES, **options
    ).analyses[0]
    whole = analysis.data[0]
    kept = np.array([np.delete(np.arange(250), row) for row in range(250)])
    without = whole.drop_dims(["replicate", "patient"]).assign(
        {name: (("replicate", "patient"), whole[name].values[0, kept]) for name in ("follow_up", "event")}
        | {"score": (("replicate", "marker", "patient"), whole["score"].values[0, 0, kept][:, None])}
    )
    context = dxeval.Context(design=analysis.design, rng=None, needs=estimands, detailed=False)
    refits = analysis.estimators[estimator].fit(without, context).parameters
    expected = [np.std(refits[name].value) * 249**0.5 for name in estimands]
    assert list(analysis.estimates["se"]) == pytest.approx(expected, rel=0.05)


def test_a_scenarios_cumulative_incidence_is_the_integral():
    def risk(z):
        own, other = np.log(2) / 4 * 2**z, 0.15 * 1.6**z
        return own / (own + other) * -np.expm1(-3 * (own + other)) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    found = dxeval.evaluate(
        design={"type": "cohort", "horizons": [3]}, scenario=COMPETING, estimands=["prevalence"]
    )
    assert found.estimates["estimate"][0] == pytest.approx(quad(risk, -9, 9)[0], abs=1e-5)


def test_a_first_marker_among_others_keeps_its_exact_values():
    given = {"design": {"type": "cohort", "horizons": [3]}, "estimands": ["auc", "sensitivity", "roc_curve"]}
    alone, among = (
        dxeval.evaluate(**given, scenario=SCENARIO | more).estimates for more in ({}, {"others": {"b": 0.5}})
    )
    assert list(among.query("marker == 'marker' and contrast == ''")["estimate"]) == pytest.approx(
        list(alone["estimate"]), abs=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("controls", ["all", "event_free"])
def test_a_large_cohort_finds_the_scenarios_truth(controls, tmp_path):
    more = {"others": {"b": 0.6}, "risk": {"intercept": 0.3, "slope": 0.7}}
    design = {"type": "cohort", "horizons": [3], "controls": controls}
    estimands = ["auc", "concordance", *([*RISKS, "observed_expected_ratio"] if controls == "all" else [])]
    truth = dxeval.evaluate(design=design, scenario=COMPETING | more, estimands=estimands)
    data = drawn(60_000, **more)
    found = fitted(data, estimands, markers=["marker", "b", "risk"], controls=controls, **CAUSES).estimates
    known = found["estimate"].notna()
    assert ((found["estimate"] - truth.estimates["estimate"]).abs() < 3.5 * found["se"] + 1e-9)[known].all()
    cox = fitted(data, ["auc"], "hr_to_roc", controls=controls, **CAUSES).estimates.iloc[0]
    assert cox["estimate"] == pytest.approx(truth.estimates["estimate"][0], abs=3.5 * cox["se"])
    truth.report(tmp_path / "report.html")
    assert "could not" not in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_ten_useless_predictors_give_an_auc_of_one_half():
    others = {f"x{number}": 0 for number in range(10)}
    performance = dxeval.simulate(
        design={"type": "cohort", "horizons": [3], "markers": [{"model": " + ".join(others)}]},
        scenario=SCENARIO | {"n": 100, "others": others, "dropout_rate": 0.1},
        estimands=["auc"],
        replicates=100,
        seed=1,
    ).performance.set_index("measure")["value"]
    assert performance["mean"] == pytest.approx(0.5, abs=0.03)
    assert performance["model_se"] > 0.9 * performance["empirical_se"]


@pytest.mark.parametrize("model", ["a", "a + b"])
def test_a_model_of_categories_keeps_its_patients_tied(model):
    rng = np.random.default_rng(1)
    a, b = 1 * (rng.random((2, 2000)) < [[0.6], [0.4]])
    data = pd.DataFrame({"a": a, "b": b, "time": rng.exponential(7 / np.exp(a + b / 2)), "event": 1})
    markers = [{"model": model, "label": "fitted"}, {"expression": model.replace("b", "b / 2")}]
    rows = fitted(data, ["auc", "sensitivity", "concordance"], markers=markers).estimates.query(
        "contrast == ''"
    )
    assert rows[NUMBERS].to_numpy()[::2] == pytest.approx(rows[NUMBERS].to_numpy()[1::2])


def test_a_model_does_not_depend_on_the_order_of_the_rows():
    data = drawn(120, competing=None, others={"x": 0}).round({"time": 0})
    first, second = (
        fitted(rows, ["auc", "roc_curve"], markers=[{"model": "marker + x"}]).estimates[NUMBERS].to_numpy()
        for rows in (data, data.sort_values("x"))
    )
    assert first == pytest.approx(second)


def test_added_value_is_the_likelihood_ratio_of_two_cox_models(examples):
    data, markers = examples / "data" / "pbc.csv", ["age", {"model": "age + log(bili)", "label": "both"}]
    test = fitted(data, ["auc"], markers=markers, horizons=[1826]).tests.iloc[0]
    assert (test["nested"], test["df"]) == ("both against age", 1)
    # From R's survival: 2 × the gain in log likelihood, with Breslow's ties.
    assert test["statistic"] == pytest.approx(161.3517, abs=1e-4)


def test_with_competing_events_a_model_is_fine_and_grays(examples, page_of):
    design = {"time": "months", "event": "outcome", "cause": "progression", "competing": ["death"]}
    design |= {"markers": [{"model": "age"}, {"model": "age + mspike"}], "horizons": [240]}
    result = fitted(examples / "data" / "mgus2.csv", ["auc"], **design)
    # The old progress faster, but mostly die first.
    assert result.estimates["estimate"][0] > 0.55
    # From R's survival: finegray, then coxph with Breslow's ties.
    assert result.tests["statistic"][0] == pytest.approx(33.300, abs=0.01)
    page = page_of(result)
    assert "subdistribution" in page.methods and "likelihood ratio" in page.methods
    assert "added value gives p < 0.0001 for age + mspike against age" in page.remark


def test_a_useless_model_is_not_told_to_declare_its_direction():
    result = fitted(drawn(100).assign(x=np.arange(100) % 2), ["auc"], markers=[{"model": "x"}], **CAUSES)
    assert result.estimates["estimate"][0] < 0.5
    assert "coded_backwards" not in set(result.cautions["kind"])


def test_concordance_says_that_it_keeps_competing_events(page_of):
    result = fitted(drawn(200), ["concordance"], controls="event_free", **CAUSES)
    assert "still compares" in result.estimates["note"][0] and "still compares" in page_of(result).methods


def test_the_headline_gives_calibration_and_names_its_marker(page_of):
    data = drawn(300, risk={})
    answer = page_of(fitted(data, ["auc", "calibration_slope"], markers=["risk"], **CAUSES)).answer
    assert "for risk AUC is" in answer and "calibration slope" in answer
    markers = [{"column": "risk", "horizon": time, "label": f"risk{time}"} for time in (1, 3)]
    assert "for risk3" in page_of(fitted(data, ["brier"], markers=markers, horizons=[1, 3], **CAUSES)).answer


def test_a_subdistributions_curve_is_not_called_survival(convert, page_of):
    page = page_of(convert([{"hazard_ratio": 2, "positivity": 0.2}], competing_risks="subdistribution"))
    assert "one minus the cumulative incidence in the whole cohort is" in page.methods


@pytest.mark.parametrize("estimator", ["ipcw", "hr_to_roc"])
def test_only_points_that_a_cut_off_gives_have_a_threshold(estimator):
    data = drawn(237, competing=None).round({"marker": 1})
    result = fitted(data, ["roc_curve"], estimator)
    points = result.estimates.dropna(subset="threshold")
    cuts = points["threshold"].unique()
    assert 5 < len(cuts) == points["positivity"].nunique() < 50
    markers = [{"column": "marker", "threshold": cut, "label": f"at {cut}"} for cut in cuts]
    at_cuts = fitted(data, ["sensitivity", "specificity"], estimator, markers=markers).estimates
    assert sorted(at_cuts.query("contrast == ''")["estimate"]) == pytest.approx(sorted(points["estimate"]))
    assert "not for a fixed cut-off" in " ".join(str(result).split())


def test_a_curves_threshold_gives_its_point():
    data = drawn(200, competing=None)
    low = data.assign(marker=-data["marker"])
    point = fitted(low, ["roc_curve"], markers=[{"column": "marker", "risk": "low"}]).estimates.query(
        "positivity == 0.3"
    )
    cut = {"column": "marker", "risk": "low", "threshold": point["threshold"].iloc[0]}
    at_cut = fitted(low, ["sensitivity", "specificity"], markers=[cut]).estimates
    assert list(at_cut["estimate"]) == pytest.approx(list(point["estimate"]))


@pytest.fixture(scope="module")
def dated():
    data = drawn(80, competing=None).assign(time=lambda rows: np.ceil(rows["time"] * 365.25))
    start = pd.Timestamp("1965-01-01") + pd.to_timedelta(np.arange(80) * 5, "D")
    return data.assign(start=start, end=start + pd.to_timedelta(data["time"], "D"))


@pytest.mark.parametrize("form", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "duration"])
def test_dates_and_durations_give_the_times(dated, form):
    data, time = dated, {"start": "start", "end": "end"}
    if form == "duration":
        data, time = dated.assign(time=dated["end"] - dated["start"]), "time"
    elif form:
        data = dated.assign(**{name: dated[name].dt.strftime(form) for name in time})
    found, expected = fitted(data, time=time, time_unit="years"), fitted(dated, horizons=[3 * 365.25])
    assert found.estimates[NUMBERS].to_numpy() == pytest.approx(expected.estimates[NUMBERS].to_numpy())


def test_dates_show_the_range_of_follow_up(dated):
    summary = str(fitted(dated, time={"start": "start", "end": "end"}))
    assert f"to {dated['time'].max():,.0f}." in " ".join(summary.split())


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        (["03/04/2019", "05/06/2019"], "cannot be told apart"),
        (["13/04/2019", "soon"], "not a date"),
        (["13/04/2019", "01/01/2017"], "before start"),
        (["13/04/2019", "31/12/2199"], "in the future"),
    ],
)
def test_doubtful_dates_are_refused(ends, message):
    data = pd.DataFrame({"start": "01/02/2018", "end": ends, "event": [1, 0], "marker": [0.2, 0.4]})
    with pytest.raises(dxeval.InputError, match=message):
        fitted(data, time={"start": "start", "end": "end"})


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({}, "If some are competing events"),
        ({"cause": 1}, "Only one value may be left"),
        ({"competing": [2]}, "with `cause`"),
        ({"cause": 1, "competing": [1]}, "cannot also be"),
        (CAUSES | {"definition": "cumulative/static", "static_time": 4}, "must be cumulative/dynamic"),
        (CAUSES | {"horizons": [2, 3], "estimands": ["brier"]}, "one horizon"),
        (CAUSES | {"markers": [{"model": "marker"}], "estimator": "hr_to_roc"}, "needs the estimator ipcw"),
    ],
)
def test_refusals(design, message):
    with pytest.raises(dxeval.InputError, match=message):
        fitted(drawn(60), **design)


def test_each_risk_is_judged_at_its_own_horizon_and_the_report_has_its_figures(tmp_path):
    data = drawn(300, risk={}).assign(early=lambda rows: rows["risk"] / 2)
    markers = [{"column": "early", "horizon": 1}, {"column": "risk", "horizon": 3}, "marker"]
    result = fitted(data, ["calibration_slope"], markers=markers, horizons=[1, 3], **CAUSES)
    values = result.estimates.query("contrast == ''").dropna(subset="estimate")
    assert list(zip(values["marker"], values["time"], strict=True)) == [("early", 1), ("risk", 3)]
    result.save(tmp_path / "results.nc")
    dxeval.load(tmp_path / "results.nc").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Observed against predicted risk" in page and "Aalen–Johansen" in page and "could not" not in page


def test_a_published_hazard_ratio_must_say_its_kind():
    def convert(header, **options):
        design = {
            "type": "published_hazard_ratio",
            "horizons": [3],
            "survival": CURVE | {"at": None},
        } | options
        return dxeval.estimate(design=design, data=[{"marker": "A", header: 2, "positivity": 0.3}]).estimates

    assert list(convert("SHR", competing_risks="subdistribution")["estimate"]) == list(
        convert("HR")["estimate"]
    )
    with pytest.raises(dxeval.InputError, match="look like subdistribution"):
        convert("SHR")
    with pytest.raises(dxeval.InputError, match="does not fix who has the event"):
        convert("HR", competing_risks="cause_specific")


def test_a_tied_markers_curve_keeps_every_point_and_names_each_common_value(examples):
    design = {
        "type": "cohort",
        "time": "months",
        "event": "outcome",
        "cause": "progression",
        "competing": ["death"],
    }
    rows = pd.read_csv(examples / "data" / "mgus2.csv")
    found = dxeval.estimate(
        design=design | {"markers": ["mspike"], "horizons": [120]}, data=rows, estimands=["roc_curve"]
    ).estimates
    common = rows["mspike"].value_counts(normalize=True).loc[lambda share: share > 0.02].index
    assert found["positivity"].nunique() == 99 and set(common) <= set(found["threshold"])
