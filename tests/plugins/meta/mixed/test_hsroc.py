import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import t

import dxeval
from dxeval_meta import Hsroc

RELATIVE = "relative_diagnostic_odds_ratio"
REVIEWS = {
    "anti_ccp~generation": ("meta", "CCP1", 0.95),
    "rheumatoid_factor~method": ("reviews", "LA", 0.9),
    "schuetz_cad~test": ("meta", "CT", 0.85),
}


@pytest.mark.parametrize("name", REVIEWS)
def test_the_references(shared, name):
    (folder, baseline, specificity), (stem, covariate) = REVIEWS[name], name.split("~")
    data = pd.read_csv(shared / "data" / folder / f"{stem}.csv")
    data = data[data[covariate].isin(["LA", "ELISA", "Nephelometry"])] if covariate == "method" else data
    tests = pd.read_csv(shared / "reference" / "few_studies" / "hsroc_tests.csv").query("dataset == @name")
    references = pd.read_csv(shared / "reference" / "few_studies" / "hsroc_regression.csv").query(
        "dataset == @name"
    )
    for model, rows in references.query("covariate_on != 'none'").groupby("covariate_on"):
        estimator = Hsroc(
            **dict.fromkeys(model.split("+"), covariate), specificities=(specificity,), inference="wald"
        )
        result = dxeval.estimate(
            design="meta_analysis",
            data=data,
            estimators=[estimator],
            estimands=["sensitivity_at_specificity", RELATIVE, f"{RELATIVE}_at_specificity"],
            versus=baseline,
        )
        assert result.analyses[0].runs[0].fit.details["log_likelihood"] == pytest.approx(
            rows["logLik"].iloc[0], abs=0.002
        )
        found = result.estimates.query("contrast == ''")
        for row in rows.dropna(subset="value").itertuples():
            kind, level = row.term.split(":")
            estimand = (
                kind.partition("_0")[0].replace("sens_", "sensitivity_").replace("_spec", "_specificity")
            )
            own = found[found["estimand"] == estimand.replace("relative_dor", RELATIVE)]
            own = own[(own["level"] == level) | (own["pair"] == f"{level} vs {baseline}")].iloc[0]
            link = logit if kind.startswith("sens") else np.log
            assert link(own[["estimate", "lower", "upper"]].to_numpy(float)) == pytest.approx(
                link([row.value, row.lower, row.upper]), abs=0.002
            ), (model, row.term)
        for row in tests.query("model == @model").itertuples():
            dropped = " and ".join(part for part in model.split("+") if part not in row.against)
            own = result.tests.set_index("effect").loc[f"{covariate} on {dropped}"]
            assert (own["statistic"], own["df"]) == pytest.approx((row.chi2, row.df), abs=0.002)


def test_with_one_shape_it_is_the_bivariate_regression(markers, pool):
    found, expected = (
        pool(markers, covariates="marker", type=kind).estimates for kind in ("hsroc", "bivariate")
    )
    columns = ["estimate", "lower", "upper"]
    assert found[columns].to_numpy() == pytest.approx(expected[columns].to_numpy(), abs=1e-4)


def test_curves_of_different_shapes_are_compared_only_at_a_specificity(markers, pool):
    estimands = [RELATIVE, f"{RELATIVE}_at_specificity", "sensitivity_at_specificity"]
    found = pool(
        markers, estimands, type="hsroc", covariates="marker", shape="marker", specificities=[0.8]
    ).estimates
    assert found["status"][0] == "undefined" and "different shapes" in found["note"][0]
    assert np.log(found["estimate"][1]) == pytest.approx(
        logit(found["estimate"][2]) - logit(found["estimate"][3])
    )


def test_the_information_is_minus_the_hessian(markers, pool):
    analysis = pool(markers, type="hsroc", accuracy="marker", shape="marker").analyses[0]
    model = analysis.estimators["hsroc"].layout(analysis.data[0]).model
    point = np.linspace(1.5, 0.3, len(model.outcome))
    steps = 1e-5 * np.eye(len(point))
    batch = model.take(np.zeros(len(point), dtype=int))
    ahead, behind = (batch.contributions(point + sign * steps, 15)[1].sum(axis=1) for sign in (1, -1))
    assert model.contributions(point[None], 15)[2][0] == pytest.approx((behind - ahead) / 2e-5, abs=0.001)


def test_studies_that_vary_in_one_rate_alone_have_no_best_shape(pool):
    rows = [[40, fp, 10, 100 - fp] for fp in range(4, 44, 4)]
    result = pool(rows, ["sensitivity_at_specificity"], type="hsroc", design={"independent": True})
    assert isinstance(result.analyses[0].runs[0].fit.spread, dxeval.Draws)
    assert result.ok and not pool(rows, type="hsroc", inference="wald", design={"independent": True}).ok


def test_the_fitted_shape_costs_accuracy_a_degree_of_freedom(markers, pool):
    result = pool(markers, [RELATIVE], type="hsroc", covariates="marker")
    ratio = result.estimates.iloc[0]
    error = ratio["se"] / ratio["estimate"]
    # As in a linear model of 24 studies with three columns, whose variance is by maximum likelihood.
    assert np.log(ratio["upper"] / ratio["estimate"]) == pytest.approx(
        error * t.ppf(0.975, 21) * np.sqrt(24 / 21)
    )
    slope = result.parameters.set_index("term").loc["accuracy: marker[troponin]"]
    assert np.exp(-slope["lower"]) == pytest.approx(ratio["upper"])
