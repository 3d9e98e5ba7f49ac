import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import ttest_rel

import dxeval
from dxeval.testing import check_estimator
from dxeval_meta import NetworkScenario
from dxeval_meta.mixed.nested import integrate_nested
from dxeval_meta.mixed.quadrature import integrate

LIMITS = ["estimate", "lower", "upper"]
RATES = ["sensitivity", "specificity"]
SCENARIO = {
    "sensitivity": {"A": 0.7, "B": 0.85, "C": 0.8},
    "specificity": {"A": 0.9, "B": 0.92, "C": 0.75},
    "pattern": [["A", "B"], ["B", "C"], ["A"]],
}


def network(data, estimands=RATES, versus=None, **options):
    estimators = [{"type": "network", **options}]
    return dxeval.estimate(
        design="meta_analysis", data=data, estimators=estimators, estimands=estimands, versus=versus
    )


def drawn(**changes):
    data = NetworkScenario(**SCENARIO | {"studies": 15} | changes).draw(1, np.random.default_rng(1))
    columns = {cell: data[cell].values[0] for cell in ("tp", "fp", "fn", "tn")}
    return pd.DataFrame(
        {"study": data["study_label"].values, "test": dxeval.unpack_covariates(data)["test"][0], **columns}
    )


def test_the_nested_sum_is_the_sum_over_every_node():
    successes, trials = np.array([[[9.0, 40], [4, 0]]]), np.array([[[9.0, 52], [7, 0]]])
    effects = np.array(
        [
            [
                [[0.8, 0, 0.5, 0, 1.5], [-0.4, 0.6, 0.2, 0.7, 2]],
                [[0.8, 0, 0.3, 0, 0.4], [-0.4, 0.6, 0.1, 0.5, 1]],
            ]
        ]
    )
    places = [[4, 5, 0, 1, 6], [4, 5, 2, 3, 6]]
    whole = np.zeros((1, 4, 7))
    whole[0, :2, places[0]], whole[0, 2:, places[1]] = effects[0, 0].T, effects[0, 1].T
    height, gradient, information = integrate(
        successes.reshape(1, 4), trials.reshape(1, 4), whole, np.ones((4, 7), bool), 4
    )
    entries = np.ravel([7 * row + np.array(places[row // 2]) for row in range(4)])
    expected = height, gradient[:, entries], information[:, entries[:, None], entries]
    for found, each in zip(
        integrate_nested(successes, trials, effects, np.ones((2, 5), bool), 4), expected, strict=True
    ):
        assert found == pytest.approx(each, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "options", "versus"),
    [
        ("meta/schuetz_cad", {}, "CT"),
        ("meta/schuetz_cad", {"evidence": "direct"}, "CT"),
        ("meta/bladder_markers", {"test": "marker"}, None),
        ("reviews/hpv_cytology", {}, "HC2"),
        ("reviews/hpv_triage", {}, "HC2"),
    ],
)
def test_the_references(shared, name, options, versus):
    rows = pd.read_csv(shared / "reference" / "reviews" / "network_ml.csv")
    rows = rows[
        (rows["data"] == name.partition("/")[2]) & (rows["options"].notna() == ("evidence" in options))
    ]
    expected = rows[rows["nodes"] == rows["nodes"].max()].set_index("quantity")
    versus = versus or expected.index[0].partition(" ")[2]
    result = network(shared / "data" / f"{name}.csv", [*RATES, "ranking", "superiority"], versus, **options)
    found = result.estimates
    for row in found[found["estimand"].isin(RATES)].itertuples():
        if row.contrast:
            reference = expected.loc[
                f"{row.estimand} {row.level} {'over' if row.contrast == 'ratio' else 'minus'} {versus}"
            ]
            reach = np.log if row.contrast == "ratio" else np.asarray
            assert reach(row.upper) - reach(row.lower) == pytest.approx(
                reach(reference.upper) - reach(reference.lower), rel=0.02
            )
        else:
            reference = expected.loc[f"{row.estimand} {row.level}"]
            assert logit(row.estimate) == pytest.approx(reference.working_estimate, abs=0.002)
            assert row.se / (row.estimate * (1 - row.estimate)) == pytest.approx(
                reference.working_se, rel=0.02
            )
    parameters = result.parameters.set_index("estimand")["estimate"]
    for part, rate in [(part, rate) for part in ("study", "test") for rate in RATES]:
        assert parameters[f"{part}_sd_{rate}"] == pytest.approx(
            expected.loc[f"sd_{part} {rate}", "value"], abs=0.02
        )
    for quantity, value in expected.loc[expected.index.str.contains("youden|better"), "value"].items():
        kind, _, rest = quantity.partition(" ")
        if kind == "probability_better_on_both":
            own = found[found["pair"] == rest.replace(" than ", " vs ")]
        else:
            own = found[
                (found["level"] == rest.removeprefix("youden "))
                & (found["output"] == kind.removeprefix("probability_"))
            ]
        assert own["estimate"].item() == pytest.approx(value, abs=0.02 if kind == "mean_rank" else 0.005), (
            quantity
        )


def test_wide_files_give_the_results_of_long_ones(shared):
    wide, long = (
        network(shared / "data" / "reviews" / f"hpv_cytology{layout}.csv").estimates
        for layout in ("_wide", "")
    )
    assert wide[LIMITS].to_numpy() == pytest.approx(long[LIMITS].to_numpy(), abs=1e-4)


def test_a_difference_that_varies_is_not_taken_for_a_real_one(shared):
    row = (
        dxeval.run(shared / "cases" / "varying_difference.yaml")
        .estimates.query("contrast == 'difference'")
        .iloc[0]
    )
    assert row["lower"] < 0 < row["upper"] and row["p_value"] > 0.1


def test_large_studies_get_about_the_paired_t_test():
    two = {rate: {test: SCENARIO[rate][test] for test in "AB"} for rate in RATES}
    data = drawn(**two, pattern=(), studies=30, n=200_000)
    logits = np.log(data["tp"] / data["fn"]).groupby(data["test"])
    exact = ttest_rel(logits.get_group("A"), logits.get_group("B")).confidence_interval()
    found = network(data, ["logit_sensitivity"]).estimates.iloc[-1]
    assert (found["lower"], found["upper"]) == pytest.approx(tuple(exact), abs=0.005)


def test_paired_is_the_same_model(pool):
    found, expected = pool(drawn(), covariates="test", paired=True).estimates, network(drawn()).estimates
    assert found[LIMITS].to_numpy() == pytest.approx(expected[LIMITS].to_numpy())


def test_each_p_value_agrees_with_its_interval():
    row = network(drawn(), versus="B").estimates.query("contrast == 'difference'").iloc[1]
    given = {
        "design": "meta_analysis",
        "data": drawn(),
        "estimators": ["network"],
        "estimands": RATES,
        "versus": "B",
    }
    again = dxeval.estimate(**given, level=1 - row["p_value"]).estimates.loc[row.name]
    assert min(abs(again["lower"]), abs(again["upper"])) == pytest.approx(0, abs=1e-9)


def test_the_direct_result_beside_a_pair_is_a_fit_to_its_studies():
    data = drawn()
    details = network(data, versus="B").analyses[0].runs[0].fit.details
    alone = network(data[data["test"] != "C"], versus="B", evidence="direct").estimates
    assert details["direct"][0] == pytest.approx(alone.query("contrast == 'difference'")[LIMITS].to_numpy())
    assert details["shared"].tolist() == [[10, 5, 0], [5, 10, 5], [0, 5, 5]]


def test_tests_that_no_study_links_are_pointed_out():
    cautions = network(drawn(pattern=[["A", "B"], ["C"]])).cautions
    assert "A vs C and B vs C" in cautions.set_index("kind").loc["unlinked", "caution"]
    assert "unlinked" not in set(network(drawn()).cautions["kind"])


@pytest.mark.parametrize(("kept", "covariates"), [("ABC", ["test"]), ("A", [])])
def test_with_no_study_of_two_tests_it_is_the_bivariate_model(pool, kept, covariates):
    data = drawn(pattern=[["A"], ["B"], ["C"]]).query(f"test in {list(kept)}")
    result = network(data)
    assert result.estimates[LIMITS].to_numpy() == pytest.approx(
        pool(data, covariates=covariates).estimates[LIMITS].to_numpy()
    )
    assert "this is the bivariate model" in result.analyses[0].runs[0].fit.notes[0]


def test_a_test_with_no_miss_is_still_compared_and_ranked():
    data = drawn()
    data.loc[data["test"] == "C", "fn"] = 0
    result = network(data, [*RATES, {"type": "ranking", "by": "sensitivity"}])
    found, cases = (
        result.estimates.query("contrast == '' and level == 'C'"),
        data.query("test == 'C'")["tp"].sum(),
    )
    assert set(result.estimates["status"]) == {"ok"}
    assert 0.9 < found["lower"].iloc[0] < 0.025 ** (1 / cases) < found["estimate"].iloc[0] < 1
    assert found.query("output == 'best'")["estimate"].item() > 0.95
    assert "no_maximum" in set(result.cautions["kind"])


def test_a_tests_row_does_not_carry_the_whole_reviews_counts(tmp_path):
    vary = {"where": [None, "study != 'Study 1'"]}
    result = dxeval.estimate(
        design="meta_analysis", data=drawn(), estimators=["network"], estimands=RATES, vary=vary
    )
    result.report(tmp_path / "report.html")
    assert "Patients with disease" not in (tmp_path / "report.html").read_text("utf-8")


def test_numbered_tests_are_categories():
    data = drawn()
    numbered = network(data.assign(test=data["test"].map({"A": 1, "B": 2, "C": 3})), versus=2).estimates
    assert numbered[LIMITS].to_numpy() == pytest.approx(
        network(data, versus="B").estimates[LIMITS].to_numpy()
    )


def test_unequal_variances_are_found():
    equal, unequal = (network(drawn(studies=45, test_sd=sd)) for sd in (0.3, {"A": 1.5, "B": 0.1, "C": 0.1}))
    assert equal.tests.query("hypothesis == 'equal_variances'")["p_value"].item() > 0.05
    assert unequal.tests.query("hypothesis == 'equal_variances'")["p_value"].item() < 0.001
    assert "unequal_variances" in set(unequal.cautions["kind"])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: pd.concat([data, data[:1].assign(tp=1)]), {}, "more than one row"),
        (lambda data: data.drop_duplicates("study"), {"evidence": "direct"}, "no direct evidence"),
        (lambda data: data, {"difference": "constant", "separate_covariances": True}, "vary alike"),
        (lambda data: data, {"nodes": 21}, "at most 15"),
        (lambda data: data.drop(columns="test"), {}, "test"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(dxeval.InputError, match=message):
        network(change(drawn()), **options)


def test_the_report_from_a_store(tmp_path):
    result = network(drawn(), [*RATES, {"type": "ranking", "by": "specificity"}], "B")
    result.save(tmp_path / "results.nc")
    loaded = dxeval.load(tmp_path / "results.nc")
    pd.testing.assert_frame_equal(loaded.analyses[0].derive(RATES), result.analyses[0].derive(RATES))
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in (
        "From 15 studies",
        "Direct only",
        "The network of tests",
        "A line joins",
        "in order of specificity",
    ):
        assert words in page


@pytest.mark.slow
def test_conformance():
    scenario = SCENARIO | {"type": "network", "studies": 12}
    assert check_estimator(
        "network",
        "meta_analysis",
        scenario,
        estimands=RATES,
        large={"studies": 45, "study_sd": 0.2, "n": [2000, 4000]},
        data=drawn(),
        examples=1,
    )
