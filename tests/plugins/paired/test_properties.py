"""Changes to a paired study that must leave the answers of `lr_test` alone, or move them as known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.parametrize("statistic", ["score", "likelihood_ratio", "wald", "log_wald"])
fewer_examples = settings(max_examples=settings().max_examples // 6)

RATES = ("sensitivity", "specificity", "ppv", "npv")
RATIOS = ("lr_positive", "lr_negative")
FOLLOW_UPS = ("equal_lr_positive", "equal_lr_negative")
# Everything but the limits and standard errors, which come from draws.
EXACT = ("estimate", "statistic", "df", "p_value", "p_adjusted")
# Two runs of 10,000 draws have limits that differ with an SD of 1% of the width, or more in a long tail.
MONTE_CARLO = {"columns": ["lower", "upper"], "of_width": 0.1}
# The likelihood is maximised numerically under the null.
NUMERICAL = {"rtol": 1e-5, "atol": 1e-6}


@st.composite
def studies(draw, sites=("north",)):
    """Counts for two or three tests. Some are zero, but somebody is verified in each pattern of results."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    tests = ["a", "b", "c"][: draw(st.integers(2, 3))]
    most, share_unverified = draw(st.sampled_from([20, 5, 40])), draw(st.sampled_from([1, 0, 0.3]))
    rows = []
    for site, results in product(sites, product([0, 1], repeat=len(tests))):
        diseased, healthy, unverified = rng.integers(0, most, 3)
        healthy = max(healthy, 1 - diseased)
        counts = [(1, diseased), (0, healthy), (np.nan, int(share_unverified * unverified))]
        rows += [(*results, site, disease, count) for disease, count in counts]
    study = pd.DataFrame(rows, columns=[*tests, "site", "disease", "count"])
    return study if len(sites) > 1 else study.drop(columns="site")


def names_of_tests(study):
    return [name for name in study if name not in ("site", "disease", "count")]


def flipped(study, columns):
    return study.assign(**{name: 1 - study[name] for name in columns})


@pytest.fixture(scope="module")
def compared(answers):
    def fit(statistic, study, limits=True):
        """The draws are the same whatever the statistic, so only the score test's fit has them all."""
        options = {"statistic": statistic} | ({} if limits and statistic == "score" else {"draws": 100})
        design = {"type": "paired_tests", "tests": names_of_tests(study), "independent": True}
        design |= {"count": "count"} if "count" in study else {}
        design |= {"strata": ["site"]} if "site" in study else {}
        return answers(design, study, {"type": "lr_test", **options}, [*RATES, *RATIOS])

    return fit


def assert_same_but_for_draws(statistic, first, second):
    first.assert_same(second, EXACT, **NUMERICAL)
    if statistic == "score":
        first.assert_same(second, **MONTE_CARLO)


@fewer_examples
@given(studies(), st.integers(0, 2**32))
def test_patients_in_any_order_give_the_same_answers_as_their_counts(compared, statistic, study, seed):
    patients = study.loc[study.index.repeat(study["count"])].drop(columns="count")
    shuffled = patients.sample(frac=1, random_state=np.random.default_rng(seed))
    compared(statistic, shuffled, limits=False).assert_same(compared(statistic, study, limits=False))


@fewer_examples
@given(studies())
def test_doubled_counts_give_the_same_estimates_and_twice_the_statistic(compared, statistic, study):
    once, twice = (compared(statistic, pd.concat([study] * times), limits=False) for times in (1, 2))
    twice.assert_same(once, ["estimate", "df"])
    halved = twice.only("global").changed(statistic=lambda value: value / 2)
    halved.assert_same(once.only("global"), ["statistic"], **NUMERICAL)


@fewer_examples
@given(studies())
def test_listing_the_tests_backwards_reverses_their_comparisons(compared, statistic, study):
    found, backwards = compared(statistic, study), compared(statistic, study.iloc[:, ::-1])
    assert_same_but_for_draws(statistic, backwards.only(*RATES, "global"), found.only(*RATES, "global"))
    pairs = {f"{first} vs {second}": f"{second} vs {first}" for first, second in product("abc", repeat=2)}
    backwards = backwards.renamed(pairs)
    negated = backwards.only(*FOLLOW_UPS).changed(statistic=np.negative)
    negated.assert_same(found.only(*FOLLOW_UPS), **NUMERICAL)
    inverse = backwards.only("relative_lr_positive").through(np.reciprocal)
    inverse.assert_same(found.only("relative_lr_positive"), EXACT)


@fewer_examples
@given(studies())
def test_reversing_the_results_swaps_the_likelihood_ratios(compared, statistic, study):
    found, reverse = compared(statistic, study), compared(statistic, flipped(study, names_of_tests(study)))
    rates = ("sensitivity", "specificity")
    assert_same_but_for_draws(
        statistic, reverse.only(*rates).through(lambda rate: 1 - rate), found.only(*rates)
    )
    reverse = reverse.renamed(dict([RATIOS, RATIOS[::-1], FOLLOW_UPS, FOLLOW_UPS[::-1]]))
    same = (*RATIOS, *FOLLOW_UPS, "global")
    reverse.only(*same).assert_same(found.only(*same), EXACT, **NUMERICAL)


@fewer_examples
@given(studies())
def test_swapping_the_diseased_and_the_healthy_swaps_sensitivity_and_specificity(compared, statistic, study):
    found = compared(statistic, study)
    swapped = compared(statistic, flipped(study, ["disease", *names_of_tests(study)]))
    opposites = {"sensitivity": "specificity", "specificity": "sensitivity", "ppv": "npv", "npv": "ppv"}
    swapped = swapped.renamed(opposites | dict([FOLLOW_UPS, FOLLOW_UPS[::-1]]))
    assert_same_but_for_draws(statistic, swapped.only(*RATES), found.only(*RATES))
    difference = {"contrast": "difference"}
    assert_same_but_for_draws(statistic, swapped.only(*RATES, **difference), found.only(*RATES, **difference))
    # LR+ becomes 1 / LR−, and a Wald test of the ratios themselves depends on which way up they are.
    if statistic != "wald":
        tests = ("global", *FOLLOW_UPS)
        swapped.only(*tests).assert_same(found.only(*tests), ["p_value", "p_adjusted"], **NUMERICAL)


@fewer_examples
@given(studies(sites=("north", "south")))
def test_the_names_of_tests_and_strata_do_not_matter(compared, statistic, study):
    renamed = study.replace({"site": {"north": "west"}}).rename(columns={"a": "z"})
    renamed = compared(statistic, renamed).renamed({"z": "a", "z vs b": "a vs b", "z vs c": "a vs c"})
    found = compared(statistic, study)
    renamed.assert_same(found, EXACT, **NUMERICAL)
    assert_same_but_for_draws(statistic, renamed.only(*RATES), found.only(*RATES))
