import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, polygamma
from scipy.stats import gamma, multinomial

import dxeval
from dxeval_meta import ThresholdScenario
from dxeval_meta.thresholds.curve import Transform
from dxeval_meta.thresholds.fitting import Model
from dxeval_meta.thresholds.link import bent
from dxeval_meta.thresholds.rows import rows_of

LIMITS = ["estimate", "lower", "upper"]
WANTED = ["sensitivity", "specificity", "best_threshold"]


def fitted(data, estimands=WANTED, by=None, **options):
    estimators = [{"type": "thresholds", "at": [30], "random_scale": False, "shape": "logistic"} | options]
    return dxeval.estimate(
        design="meta_analysis", data=data, estimators=estimators, estimands=estimands, by=by
    )


def limits(result):
    return result.estimates[LIMITS].to_numpy()


def changed(data, row, **cells):
    data = data.astype(dict.fromkeys(cells, object))
    data.loc[row, list(cells)] = list(cells.values())
    return data


@pytest.fixture(scope="module")
def review(examples):
    return pd.read_csv(examples / "data" / "simulated_thresholds.csv")


@pytest.fixture(scope="module")
def usual(review):
    return fitted(review)


@pytest.mark.parametrize(
    ("name", "label", "options", "tolerance"),
    [
        ("meta/feno", "transform=log", {}, 0.002),
        ("meta/feno", "transform=box_cox", {"transform": "box_cox"}, 0.002),
        ("meta/feno", "scale=fixed", {"random_scale": False}, 0.002),
        ("reviews/hba1c", "transform=log", {}, 0.01),
        ("reviews/hba1c", "transform=box_cox", {"transform": "box_cox"}, 0.01),
    ],
)
def test_the_references(shared, name, label, options, tolerance):
    rows = pd.read_csv(shared / "reference" / "reviews" / "thresholds_ml.csv")
    rows = rows[rows["data"].str.startswith(name.partition("/")[2]) & (rows["options"] == label)]
    expected = rows[rows["nodes"] == rows["nodes"].max()].set_index("quantity")
    feno = "feno" in name
    options = {
        "random_scale": True,
        "at": [25, 40, 50] if feno else [5.7, 6, 6.5],
        "threshold": "cutoff" if feno else "threshold",
    } | options
    predictive = [{"type": rate, "prevalence": 0.3 if feno else 0.1} for rate in ("ppv", "npv")]
    result = fitted(shared / "data" / f"{name}_thresholds.csv", [*WANTED, *predictive], **options)
    for rate in ("sensitivity", "specificity", "ppv", "npv"):
        found, own = (
            result.estimates.query("estimand == @rate"),
            expected[expected.index.str.match(rf"{rate} \d")],
        )
        assert list(logit(found["estimate"])) == pytest.approx(list(own["working_estimate"]), abs=tolerance)
        assert list(logit(found["upper"]) - logit(found["lower"])) == pytest.approx(
            list(logit(own["upper"]) - logit(own["lower"])), rel=0.02
        )
    best = result.estimates.query("estimand == 'best_threshold'")[LIMITS].to_numpy()[0]
    assert best == pytest.approx(list(expected.loc["best_threshold", ["value", "lower", "upper"]]), rel=0.002)
    assert (
        any("Schneider 2013 has 154 and 155" in note for note in result.analyses[0].runs[0].fit.notes) == feno
    )


@pytest.fixture(scope="module")
def model(usual):
    rows = rows_of(usual.analyses[0].data[0].isel(replicate=0), "threshold", "above", None)
    return Model(rows, Transform(30.0, 1.0, True), np.ones((len(rows.counts), 1)), True, True, True)


def test_with_no_random_effects_the_likelihood_is_multinomial(review, model):
    point = np.r_[-0.5, 1, -0.3, 0.1, 0.4, np.zeros(14)]
    expected = 0
    for _, rows in review.groupby("study"):
        g = ((rows["threshold"].to_numpy() / 30) ** 0.4 - 1) / 0.4 / model.unit
        for group, (positive, negative) in enumerate([("FP", "TN"), ("TP", "FN")]):
            size = rows[[positive, negative]].sum(axis=1).iloc[0]
            chances = -np.diff(np.r_[1, expit((point[group] - g) / np.exp(point[2 + group])), 0])
            expected += multinomial(size, chances).logpmf(-np.diff(np.r_[size, rows[positive], 0]))
    assert model.slopes(point[None], 3)[0] == pytest.approx(expected)


@pytest.mark.parametrize("nodes", [1, 2])
def test_the_gradient_is_exact_even_for_a_crude_rule(model, nodes):
    point = model.start() + np.linspace(0.05, 0.2, 19)
    steps = 1e-5 * np.eye(19)
    heights, gradients = model.slopes(point + np.vstack([np.zeros(19), steps, -steps]), nodes)
    assert gradients[0] == pytest.approx((heights[1:20] - heights[20:]) / 2e-5, abs=1e-4)


def test_the_unit_the_direction_and_the_order_of_rows_do_not_matter(review, usual):
    inverted = review.assign(threshold=3e-9 / review["threshold"]).sample(frac=1, random_state=1)
    found = limits(fitted(inverted, positive="below", at=[1e-10]))
    assert found[:2] == pytest.approx(limits(usual)[:2], abs=1e-4)
    assert 3e-9 / found[2, [0, 2, 1]] == pytest.approx(limits(usual)[2], rel=1e-3)


def test_a_score_with_no_transform_is_the_logarithm_of_a_marker(review, usual):
    found = limits(
        fitted(review.assign(threshold=np.log(review["threshold"] / 30)), transform="none", at=[0])
    )
    assert found[:2] == pytest.approx(limits(usual)[:2], abs=1e-4)
    assert 30 * np.exp(found[2]) == pytest.approx(limits(usual)[2], rel=1e-3)


def test_mixed_rules_are_put_on_one(review, usual):
    strict = review["study"].str.endswith(("1", "2"))
    mixed = review.assign(rule=np.where(strict, ">", ">="), threshold=review["threshold"] - strict)
    assert limits(fitted(mixed, step=1)) == pytest.approx(limits(usual))
    with pytest.raises(dxeval.InputError, match="`step`"):
        fitted(mixed)


def test_the_best_threshold_tops_the_curve_for_any_weight(usual):
    rows = usual.analyses[0].derive(["roc_curve", {"type": "best_threshold", "weight": 0.65}])
    curve = rows[:-1].pivot(index="curve_threshold", columns="output", values="estimate")
    top = (0.65 * curve["sensitivity"] + 0.35 * curve["specificity"]).idxmax()
    assert rows["estimate"].iloc[-1] == pytest.approx(top, rel=0.015)
    end = usual.analyses[0].derive([{"type": "best_threshold", "weight": 0.99}]).iloc[0]
    assert end["estimate"] == pytest.approx(15) and np.isnan(end["lower"]) and "at an end" in end["note"]


def test_a_threshold_outside_the_data_is_marked(review):
    notes = fitted(review, ["sensitivity"], at=[30, 200]).estimates["note"]
    assert list(notes.str.contains("extrapolation")) == [False, True]


def test_a_covariate_finds_a_shift_of_the_marker(review):
    doubled = review.assign(study=review["study"] + " again", threshold=2 * review["threshold"], kit="B")
    found = fitted(
        pd.concat([review.assign(kit="A"), doubled]), ["best_threshold"], covariates="kit"
    ).estimates
    assert found["estimate"][1] / found["estimate"][0] == pytest.approx(2, rel=1e-3)


def test_few_studies_share_one_spread(review):
    result = fitted(review[review["study"].str.contains(r" (?:1|2|13|14)$")], random_scale=True)
    assert "the same in all" in result.analyses[0].runs[0].fit.notes[0]
    assert "sd_log_scale_healthy" not in set(result.parameters["estimand"])


def test_the_studies_with_several_thresholds_alone(review):
    several = review[review.duplicated("study", keep=False)]
    assert limits(fitted(review, evidence="several")) == pytest.approx(limits(fitted(several)))


def test_another_unit_is_pointed_out(review):
    cautions = fitted(changed(review, len(review) - 1, threshold=30_000)).cautions.set_index("kind")
    assert "Study 14" in cautions.loc["other_unit", "caution"]


@pytest.fixture(scope="module")
def weibull():
    """A large review of a marker that is far from log-logistic, and the true specificity at 40 and 150."""
    options = {"median": (60, 190), "sd": (0.75, 0.9), "thresholds": (40, 60, 100, 150, 200), "several": 10}
    alike = {"location_sd": (0.05, 0.05), "scale_sd": 0}
    scenario = ThresholdScenario(**options, **alike, distribution="weibull", n=2000)
    data = scenario.draw(1, np.random.default_rng(1))
    rows = pd.DataFrame({cell: data[cell].values[0] for cell in ("tp", "fp", "fn", "tn")}).assign(
        study=data["study_label"].values, threshold=dxeval.unpack_covariates(data)["threshold"][0]
    )
    return rows, scenario.truth().parameters["specificity"].value[0, [0, 3]]


def test_the_default_covers_a_marker_of_another_shape(weibull, tmp_path):
    rows, truth = weibull
    wanted = ["specificity", "lr_positive", "best_threshold"]
    estimators = [{"type": "thresholds", "at": [40, 150], "random_scale": False}]
    default = dxeval.estimate(design="meta_analysis", data=rows, estimators=estimators, estimands=wanted)
    widened = limits(default)
    logistic, flexible = (
        limits(fitted(rows, wanted, at=[40, 150], shape=each)) for each in ("logistic", "flexible")
    )
    assert not ((logistic[:2, 1] < truth) & (truth < logistic[:2, 2])).any()
    assert flexible[:2, 0] == pytest.approx(truth, abs=0.01)
    assert ((widened[:2, 1] < truth) & (truth < widened[:2, 2])).all()
    assert widened[:, 0] == pytest.approx(logistic[:, 0])
    assert widened[:, 1] == pytest.approx(np.minimum(logistic, flexible)[:, 1], rel=0.005)
    assert widened[:, 2] == pytest.approx(np.maximum(logistic, flexible)[:, 2], rel=0.005)
    assert "wrong_shape" in set(default.cautions["kind"])
    default.save(tmp_path / "results.nc")
    assert dxeval.load(tmp_path / "results.nc").analyses[0].derive(wanted)[
        LIMITS
    ].to_numpy() == pytest.approx(widened)


@pytest.mark.parametrize("how", [{"by": "kit"}, {"covariates": "kit"}])
def test_comparisons_are_widened_too(weibull, how):
    rows, _ = weibull
    both = pd.concat(
        [
            rows.assign(kit="A"),
            rows.assign(study=rows["study"] + "B", threshold=rows["threshold"] / 1.5, kit="B"),
        ]
    )
    logistic, widened = (
        fitted(both, ["specificity"], at=[100], shape=shape, **how)
        .estimates.query("contrast == 'difference'")
        .iloc[0]
        for shape in ("logistic", "widened")
    )
    assert widened["lower"] <= logistic["lower"] and widened["upper"] >= logistic["upper"]
    assert widened["upper"] - widened["lower"] > 1.1 * (logistic["upper"] - logistic["lower"])


def test_a_logistic_marker_gets_no_caution_on_its_shape(review):
    assert "wrong_shape" not in set(fitted(review, at=[], shape="widened").cautions["kind"])


def test_the_flexible_logit_has_its_derivatives():
    t, tails, step = np.linspace(-9, 9, 7), np.array([0.5, -0.3]), 1e-20j
    found, moved = bent(t, tails), bent(t + step, tails)
    assert found.slope == pytest.approx((moved.value / step).real)
    assert found.bend == pytest.approx((moved.slope / step).real)
    assert bent(t, np.zeros(2)).value == pytest.approx(t)


def test_the_scenarios_gamma_has_its_median_and_sd():
    marker = gamma(4, scale=5)
    sd = polygamma(1, 4) ** 0.5
    scenario = ThresholdScenario(
        distribution="gamma", median=(marker.median(),) * 2, sd=(sd, sd), thresholds=(5, 20, 50)
    )
    assert scenario.truth().parameters["sensitivity"].value[0] == pytest.approx(marker.sf([5, 20, 50]))


def flipped(data, studies):
    return data.assign(
        threshold=data["threshold"].where(~data["study"].isin(studies), 900 / data["threshold"])
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda data: changed(data, 1, TP=data["TP"][0] + 1, FN=data["FN"][0] - 1),
            {},
            "Study 1, the positives go the wrong way",
        ),
        (lambda data: data, {"positive": "below"}, "Set `positive: above`"),
        (lambda data: flipped(data, ["Study 2"]), {}, "In Study 2, a result below"),
        (lambda data: changed(data, 1, TN=data["TN"][1] + 30), {}, "must count the same patients"),
        (lambda data: changed(data, 1, threshold=data["threshold"][0]), {}, "twice"),
        (lambda data: changed(data, 1, threshold=None), {}, "one number as its threshold"),
        (lambda data: changed(data, 0, threshold=0), {}, "transform: none"),
        (lambda data: data.drop_duplicates("study"), {}, "`bivariate` with the threshold"),
        (lambda data: data.groupby("study").head(2), {"transform": "box_cox"}, "three or more"),
        (lambda data: data.assign(rule="<"), {}, "each rule must be > or ≥"),
        (
            lambda data: data.assign(kit=["a", *"b" * (len(data) - 1)]),
            {"covariates": "kit"},
            "same in all of a study's rows",
        ),
    ],
)
def test_refusals(review, change, options, message):
    with pytest.raises(dxeval.InputError, match=message):
        fitted(change(review), **options)


@pytest.mark.parametrize(
    "options", [{}, {"covariates": "threshold"}, {"covariates": "C(threshold)"}, {"covariates": "C(Grenze)"}]
)
def test_other_models_point_here(review, pool, options):
    with pytest.raises(dxeval.InputError, match=r"thresholds`|type: thresholds"):
        pool(review.assign(Grenze=review["threshold"]), **options)


def test_the_report_of_two_groups_from_a_store(review, tmp_path):
    result = fitted(
        review.assign(half=review["study"].str[-1].astype(int) % 2),
        [*WANTED, {"type": "ppv", "prevalence": 0.2}],
        by="half",
        shape="widened",
    )
    result.save(tmp_path / "results.nc")
    loaded = dxeval.load(tmp_path / "results.nc")
    pd.testing.assert_frame_equal(loaded.analyses[0].derive(WANTED), result.analyses[0].derive(WANTED))
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "above 30" in page and "against the threshold" in page and "could not" not in page


@pytest.mark.parametrize("distribution", ["log_logistic", "log_normal", "gamma", "weibull", "normal"])
def test_a_huge_study_shows_the_scenarios_truth(distribution):
    options = {
        "median": (20, 30),
        "sd": (6, 8) if distribution == "normal" else (0.4, 0.5),
        "thresholds": (18, 25, 33),
    }
    scenario = ThresholdScenario(
        **options, distribution=distribution, studies=1, n=10**7, location_sd=(0, 0), scale_sd=0
    )
    data, truth = scenario.draw(1, np.random.default_rng(1)), scenario.truth().parameters
    assert (data["tp"] / (data["tp"] + data["fn"])).values == pytest.approx(
        truth["sensitivity"].value, abs=0.001
    )
    assert (data["tn"] / (data["tn"] + data["fp"])).values == pytest.approx(
        truth["specificity"].value, abs=0.001
    )
