"""Changes to a review that must leave the maximum-likelihood answers alone, or move them as known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

each_model = pytest.mark.parametrize("model", ["bivariate", "trivariate"])
fewer_examples = settings(max_examples=settings().max_examples // 6)

ESTIMANDS = ["sensitivity", "specificity", "lr_positive", "lr_negative", "diagnostic_odds_ratio", "youden"]
# The likelihood is integrated and maximised numerically.
NUMERICAL = {"rtol": 1e-3, "atol": 1e-4}


@st.composite
def reviews(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    studies = draw(st.integers(7, 14))
    means = [[draw(st.floats(0.5, 2))], [draw(st.floats(0.5, 2))]]
    sensitivity, specificity = expit(rng.normal(means, draw(st.floats(0.4, 1)), (2, studies)))
    diseased, healthy = rng.integers(10, 60, studies), rng.integers(20, 90, studies)
    tp, tn = rng.binomial(diseased, sensitivity), rng.binomial(healthy, specificity)
    counts = {"TP": tp, "FP": healthy - tn, "FN": diseased - tp, "TN": tn}
    covariates = {"assay": np.resize(["new", "old"], studies), "age": rng.uniform(40, 70, studies)}
    return pd.DataFrame({"study": [f"Study {k}" for k in range(studies)], **counts, **covariates})


@pytest.fixture(scope="module")
def pooled(answers):
    def fit(model, review, **options):
        design = {"type": "meta_analysis", "independent": True}
        return answers(design, review, {"type": model, "inference": "wald", **options}, [*ESTIMANDS, "auc"])

    return fit


@each_model
@fewer_examples
@given(reviews(), st.integers(0, 2**32))
def test_the_order_and_names_of_studies_do_not_matter(pooled, model, review, seed):
    shuffled = review.sample(frac=1, random_state=np.random.default_rng(seed))
    renamed = shuffled.assign(study=review["study"].to_numpy())
    pooled(model, renamed).assert_same(pooled(model, review), **NUMERICAL)


@each_model
@fewer_examples
@given(reviews())
def test_swapping_the_diseased_and_the_healthy_swaps_sensitivity_and_specificity(pooled, model, review):
    found = pooled(model, review)
    swapped = pooled(model, review.rename(columns={"TP": "TN", "TN": "TP", "FP": "FN", "FN": "FP"}))
    swapped = swapped.renamed({"sensitivity": "specificity", "specificity": "sensitivity"})
    same = ("sensitivity", "specificity", "diagnostic_odds_ratio", "youden", "auc", "funnel_asymmetry")
    swapped.only(*same).assert_same(found.only(*same), **NUMERICAL)
    inverse = swapped.only("lr_negative").through(np.reciprocal).renamed({"lr_negative": "lr_positive"})
    inverse.assert_same(found.only("lr_positive"), **NUMERICAL)
    if model == "trivariate":
        opposite = swapped.only("logit_prevalence").through(np.negative)
        opposite.assert_same(found.only("logit_prevalence"), **NUMERICAL)


@each_model
@fewer_examples
@given(reviews())
def test_reversing_the_results_gives_the_complementary_rates(pooled, model, review):
    found = pooled(model, review)
    reverse = pooled(model, review.rename(columns={"TP": "FN", "FN": "TP", "FP": "TN", "TN": "FP"}))
    rates = ("sensitivity", "specificity", "auc")
    reverse.only(*rates).through(lambda rate: 1 - rate).assert_same(found.only(*rates), **NUMERICAL)
    reverse = reverse.renamed({"lr_positive": "lr_negative", "lr_negative": "lr_positive"})
    same = ("lr_positive", "lr_negative", "variance_sensitivity", "variance_specificity")
    reverse.only(*same).assert_same(found.only(*same), **NUMERICAL)


@each_model
@fewer_examples
@given(reviews())
def test_every_study_twice_gives_the_same_estimates_with_half_the_variance(pooled, model, review):
    once = pooled(model, review).only(*ESTIMANDS)
    twice = pooled(model, pd.concat([review, review])).only(*ESTIMANDS)
    twice.changed(se=lambda se: se * np.sqrt(2)).assert_same(once, ["estimate", "se"], **NUMERICAL)


@each_model
@fewer_examples
@given(reviews())
def test_the_names_of_a_covariates_levels_do_not_matter(pooled, model, review):
    # The other level now sorts first, and so becomes the reference.
    renamed = pooled(model, review.replace({"assay": {"new": "recent"}}), covariates="assay")
    found = pooled(model, review, covariates="assay")
    same = (*ESTIMANDS, "covariate", "funnel_asymmetry")
    renamed.renamed({"recent": "new"}).only(*same).assert_same(found.only(*same), **NUMERICAL)


@each_model
@fewer_examples
@given(reviews(), st.sampled_from([1e-4, -1, 365.25]), st.floats(-2000, 2000))
def test_a_covariates_unit_and_origin_do_not_matter(pooled, model, review, unit, origin):
    found = pooled(model, review, covariates="age", at={"age": [50]})
    age = origin + unit * 50
    converted = review.assign(age=origin + unit * review["age"])
    converted = pooled(model, converted, covariates="age", at={"age": [age]})
    same = (*ESTIMANDS, "covariate", "funnel_asymmetry")
    converted.only(*same).assert_same(found.only(*same), **NUMERICAL)


def review_of(tp, fp, fn, tn):
    return pd.DataFrame({"TP": tp, "FP": fp, "FN": fn, "TN": tn})


def test_a_variance_next_to_zero_gives_no_auc_whichever_arm_has_it(pooled):
    cells = (
        [12, 21, 9, 34, 16, 25, 18],
        [20, 30, 16, 13, 7, 10, 45],
        [6, 16, 7, 18, 12, 10, 10],
        [44, 31, 58, 23, 14, 18, 17],
    )
    for order in (cells, cells[::-1]):
        assert pooled("bivariate", review_of(*order)).only("auc").table["status"].item() == "undefined"


@pytest.mark.xfail(strict=True, reason="Near a correlation of 1, the order moves an SE by up to 0.6%.")
def test_the_order_of_studies_does_not_matter_when_a_correlation_is_nearly_one(pooled):
    review = review_of(
        [9, 6, 11, 29, 11, 5, 22],
        [9, 38, 6, 6, 10, 29, 20],
        [6, 4, 5, 19, 6, 5, 16],
        [42, 23, 17, 24, 45, 24, 69],
    )
    orders = review, review.iloc[::-1], review.iloc[[2, 4, 3, 6, 5, 0, 1]]
    errors = [pooled("trivariate", rows).only("variance_prevalence").table["se"].item() for rows in orders]
    np.testing.assert_allclose(errors, errors[0], **NUMERICAL)
