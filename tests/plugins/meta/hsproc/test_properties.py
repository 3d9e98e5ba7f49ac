"""Changes to a review that must leave HSPROC's posterior alone, or move it as known.

The model treats the diseased and the healthy differently, so swapping them is a symmetry only of prevalence.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

pytestmark = pytest.mark.slow

fewer_examples = settings(max_examples=settings().max_examples // 12)

RATES = ("sensitivity", "specificity", "prevalence", "ppv", "npv")
# With 1,000 effective draws, two runs' 95% limits differ with an SD of 3% of the interval's width.
MONTE_CARLO = {"columns": ["estimate", "lower", "upper"], "of_width": 0.15}


@st.composite
def reviews(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    # Reviews of up to 16 studies share one compiled sampler.
    studies = draw(st.integers(10, 16))
    threshold = rng.normal(draw(st.floats(-2, -1)), 0.6, studies)
    accuracy = rng.normal(draw(st.floats(2, 3)), 0.6, studies)
    diseased, healthy = rng.integers(15, 60, studies), rng.integers(30, 90, studies)
    tp, fp = rng.binomial(diseased, expit(threshold + accuracy)), rng.binomial(healthy, expit(threshold))
    counts = {"TP": tp, "FP": fp, "FN": diseased - tp, "TN": healthy - fp}
    covariates = {"assay": np.resize(["new", "old"], studies), "age": rng.uniform(40, 70, studies)}
    return pd.DataFrame({"study": [f"Study {k}" for k in range(studies)], **counts, **covariates})


@pytest.fixture(scope="module")
def posterior(answers):
    def fit(review, estimands=RATES, **options):
        return answers("meta_analysis", review, {"type": "hsproc", "draws": 1500, **options}, list(estimands))

    return fit


@fewer_examples
@given(reviews(), st.integers(0, 2**32))
def test_the_order_and_names_of_studies_do_not_change_a_digit(posterior, review, seed):
    shuffled = review.sample(frac=1, random_state=np.random.default_rng(seed))
    names = {name: f"Trial {k}" for k, name in enumerate(shuffled["study"])}
    estimands = [*RATES, "auc", "study_sensitivity"]
    found = posterior(review, estimands).renamed(names)
    posterior(shuffled.replace({"study": names}), estimands).assert_same(found)


@fewer_examples
@given(reviews())
def test_swapping_the_diseased_and_the_healthy_gives_the_complementary_prevalence(posterior, review):
    swapped = posterior(review.rename(columns={"TP": "TN", "TN": "TP", "FP": "FN", "FN": "FP"}))
    complement = swapped.only("prevalence").through(lambda rate: 1 - rate)
    complement.assert_same(posterior(review).only("prevalence"), **MONTE_CARLO)


@fewer_examples
@given(reviews())
def test_with_a_symmetric_curve_reversing_the_results_gives_the_complementary_rates(posterior, review):
    rates = ("sensitivity", "specificity", "auc")
    priors = {"beta": {"type": "log_normal", "median": 1, "sd": 0.001}}
    reverse = review.rename(columns={"TP": "FN", "FN": "TP", "FP": "TN", "TN": "FP"})
    complement = posterior(reverse, rates, priors=priors).only(*rates).through(lambda rate: 1 - rate)
    complement.assert_same(posterior(review, rates, priors=priors).only(*rates), **MONTE_CARLO)


@fewer_examples
@given(reviews())
def test_the_names_of_a_covariates_levels_do_not_matter(posterior, review):
    # The other level now sorts first, and so becomes the reference.
    renamed = posterior(review.replace({"assay": {"new": "recent"}}), accuracy="assay")
    found = posterior(review, accuracy="assay")
    renamed.renamed({"recent": "new"}).only(*RATES).assert_same(found.only(*RATES), **MONTE_CARLO)


@fewer_examples
@given(reviews(), st.sampled_from([1e-4, -1, 365.25]), st.floats(-2000, 2000))
def test_a_covariates_unit_and_origin_do_not_matter(posterior, review, unit, origin):
    found = posterior(review, accuracy="age", at={"age": [45]})
    converted = review.assign(age=origin + unit * review["age"])
    converted = posterior(converted, accuracy="age", at={"age": [origin + unit * 45]})
    converted.only(*RATES).assert_same(found.only(*RATES), **MONTE_CARLO)
