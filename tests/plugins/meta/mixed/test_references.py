import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.optimize import minimize
from scipy.special import comb

import dxeval
from dxeval_meta import Bivariate, MetaAnalysis, Trivariate

LOGITS = ["logit_sensitivity", "logit_specificity"]
INDEPENDENT = {"independent": True}


@pytest.fixture(scope="module")
def review(shared):
    """The rows that a reference table calls, for example, `schuetz_cad[test=CT;indirect=0]`."""

    def load(name):
        stem, _, subset = name.rstrip("]").partition("[")
        frame = pd.read_csv(shared / "data" / "meta" / f"{stem}.csv")
        for column, value in (part.split("=") for part in subset.split(";") if "=" in part):
            frame = frame[frame[column].astype(str).str.removesuffix(".0") == value]
        return frame.dropna() if subset == "complete rows" else frame

    return load


def parameters(result):
    return result.parameters.set_index("estimand")


def log_likelihood(result):
    return result.analyses[0].runs[0].fit.details["log_likelihood"].item()


def laplace_maximum(analysis):
    """With one node, the quadrature is the approximation that lme4 maximises."""
    model = analysis.estimators["bivariate"].layout(analysis.data[0]).model

    def loss(coefficients):
        height, scores, _ = model.contributions(coefficients[None], nodes=1)
        return -height[0], -scores[0].sum(axis=0)

    constant = np.log(comb(model.trials, model.successes)).sum()
    return constant - minimize(loss, np.ones(len(model.outcome)), jac=True).fun


def test_bivariate_references(shared, review, pool):
    for row in pd.read_csv(shared / "reference" / "bivariate.csv").itertuples():
        result = pool(review(row.dataset), design=INDEPENDENT, inference="wald")
        found = parameters(result)
        means = [row.logit_sens, row.se_logit_sens, row.logit_spec, row.se_logit_spec]
        assert found.loc[LOGITS, ["estimate", "se"]].to_numpy().ravel() == pytest.approx(means, abs=0.002), (
            row
        )
        spread = found.loc[["variance_sensitivity", "variance_specificity", "correlation"], "estimate"]
        assert list(spread) == pytest.approx([row.var_sens, row.var_spec, row.corr], abs=0.005), row
        assert log_likelihood(result) == pytest.approx(row.logLik, abs=0.002), row


def test_wald_matches_stata_on_telomerase(review, pool):
    result = pool(review("telomerase"), inference="wald")
    limits = result.estimates[["estimate", "lower", "upper"]].to_numpy().ravel()
    assert limits == pytest.approx(
        [0.7671593, 0.6982469, 0.8242942, 0.9121937, 0.7497701, 0.972987], abs=2e-4
    )
    found = parameters(result)
    hsroc = found.loc[found.index.str.startswith("hsroc"), "estimate"]
    assert list(hsroc) == pytest.approx([3.594303, 0.6624347, 1.44815, 0, 0.7786393], abs=0.002)
    assert found.loc["correlation", "estimate"] == -1
    assert "boundary" in found.loc["correlation", "note"]
    assert set(found["status"]) == {"ok"}


def test_i_squared_references(shared, review, pool):
    rows = pd.read_csv(shared / "reference" / "few_studies" / "heterogeneity.csv").set_index("dataset")
    rows = rows[[(shared / "data" / "meta" / f"{name}.csv").exists() for name in rows.index]]
    assert len(rows) > 10
    for name, row in rows.iterrows():
        found = parameters(
            pool(review(name).dropna(subset=["TP", "TN"]), design=INDEPENDENT, inference="wald")
        )
        shares = found.loc[["i_squared_sensitivity", "i_squared_specificity", "i_squared"], "estimate"]
        assert list(shares) == pytest.approx(list(row.filter(like="i2")), abs=0.002), name


def test_meta_regression_references(shared, review, pool):
    for name, rows in pd.read_csv(shared / "reference" / "meta_regression_lme4.csv").groupby("dataset"):
        data, covariate = name.split("~")
        # In these references, a study's two tests share its random effects.
        result = pool(review(data), covariates=covariate, paired=True, difference="constant")
        found = parameters(result).loc[LOGITS, ["estimate", "se"]].to_numpy()
        assert found == pytest.approx(rows[["estimate", "se"]].to_numpy(), abs=0.02)
        assert laplace_maximum(result.analyses[0]) == pytest.approx(rows["logLik"].iloc[0], abs=0.002)


def test_an_unpaired_comparison_matches_lme4(review, pool):
    found = parameters(pool(review("schuetz_cad"), covariates="test")).loc[LOGITS]
    assert list(found["estimate"]) == pytest.approx([3.4827, 2.0935, 1.9291, 0.8605], abs=0.005)
    assert list(found["se"]) == pytest.approx([0.1570, 0.2639, 0.1207, 0.2572], abs=0.005)


def test_a_paired_comparison_matches_the_cochrane_example(review, pool):
    found = parameters(
        pool(review("schuetz_cad"), covariates="test", paired=True, difference="constant")
    ).loc[LOGITS]
    assert list(found["estimate"]) == pytest.approx([3.479028, 2.176863, 1.917175, 0.876455], abs=0.002)
    assert list(found["se"]) == pytest.approx([0.155264, 0.246518, 0.11801, 0.212102], abs=0.002)


def test_trivariate_references(shared, review, pool):
    for row in pd.read_csv(shared / "reference" / "trivariate_lme4.csv").itertuples():
        found = parameters(pool(review(row.dataset), design=INDEPENDENT, type="trivariate"))
        found = found.loc[["logit_prevalence", *LOGITS]]
        assert list(found["estimate"]) == pytest.approx(
            [row.logit_prev, row.logit_sens, row.logit_spec], abs=0.02
        )
        assert list(found["se"]) == pytest.approx([row.se_prev, row.se_sens, row.se_spec], abs=0.02)


def test_trivariate_on_the_thesis_data(markers, pool):
    found = pool(
        markers, ["prevalence", "sensitivity", "specificity"], by="marker", type="trivariate"
    ).estimates
    lme4 = [0.1996, 0.7072, 0.6485, 0.1999, 0.7130, 0.9595]
    assert list(found["estimate"][:6]) == pytest.approx(lme4, abs=0.001)


def test_aic_chooses_a_partly_reduced_structure_for_both_markers(markers, pool):
    for run in pool(markers, by="marker", type="trivariate", covariance="aic").analyses[0].runs:
        assert any("sensitivity–specificity only" in note for note in run.fit.notes)


def test_the_review_spec(shared):
    result = dxeval.run(shared / "specs" / "review.yaml")
    assert list(result.estimates["estimate"][:2]) == pytest.approx([0.9723, 0.8735], abs=1e-4)
    test = result.tests.query("hypothesis == 'covariate'").iloc[0]
    assert (test["statistic"], test["df"]) == pytest.approx((12.16, 2), abs=0.005)
    assert test["p_value"] == pytest.approx(np.exp(-test["statistic"] * 34 / 37 / 2))


@pytest.fixture(scope="module")
def reviews(shared):
    files = sorted((shared / "data" / "meta").glob("*.csv"))
    tables = [pd.read_csv(file)[["TP", "FP", "FN", "TN"]] for file in files if file.stem != "feno_thresholds"]
    return [table.dropna(how="all").fillna(0) for table in tables]


def test_every_review_fits(reviews, pool):
    for table in reviews:
        for kind in ("bivariate", "trivariate"):
            found = pool(table, type=kind).estimates
            assert set(found["status"]) == {"ok"}
            assert found[["lower", "upper"]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("estimator", "subsets"), [(Bivariate(inference="wald"), 500), (Trivariate(inference="wald"), 100)]
)
@pytest.mark.parametrize("studies", [3, 5, 10])
def test_random_subsets_fit_or_have_no_maximum(reviews, estimator, subsets, studies):
    rng = np.random.default_rng(studies)
    enough = [table.to_numpy(float) for table in reviews if len(table) >= studies]
    counts = np.array([rng.permutation(enough[n % len(enough)])[:studies] for n in range(subsets)])
    data = xr.Dataset(
        {c: (("replicate", "study"), counts[..., j]) for j, c in enumerate(["tp", "fp", "fn", "tn"])}
    )
    fit = estimator.fit(data, dxeval.Context(design=MetaAnalysis(), rng=rng, detailed=False))
    assert set(fit.unconverged) == {""}
    for name, cells in {"sensitivity": [0, 2], "specificity": [3, 1]}.items():
        arm = counts[..., cells]
        finite = (arm > 0).all(axis=2).any(axis=1) & (arm.any(axis=2).sum(axis=1) > 1)
        assert (np.isfinite(fit.parameters[name].value) == finite).all()
        assert (np.linalg.norm(fit.spread.values[name], axis=0)[finite] > 0).all()
        assert (fit.parameters[name].note[~finite] != "").all()
