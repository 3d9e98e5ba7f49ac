"""Changes to a cohort or to published hazard ratios that must leave accuracy alone, or move it as known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

fewer_examples = settings(max_examples=settings().max_examples // 5)
either_estimator = pytest.mark.parametrize("estimator", ["ipcw", "hr_to_roc"])

ACCURACY = ("auc", "sensitivity", "specificity", "ppv", "npv")
HORIZONS = (1.0, 2.0)
units = st.sampled_from([365.25, 1e-4, 1 / 12, 1e5])


@st.composite
def cohorts(draw):
    """Two correlated markers, with ties in `a`. Times tie with each other and with the horizons."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, log_hazard_ratio = draw(st.integers(40, 150)), draw(st.sampled_from([0.8, 0, 1.5, -0.5]))
    a = rng.normal(size=n).round(1)
    onset = 0.1 + rng.exponential(2.5 * np.exp(-log_hazard_ratio * a)).round(1)
    end = rng.uniform(0.1, 7, n).round(1)
    event = (onset <= end).astype(int)
    time = np.minimum(onset, end).round(1)
    return pd.DataFrame({"time": time, "event": event, "a": a, "b": a + rng.normal(size=n)})


@st.composite
def papers(draw):
    """Hazard ratios of a binary marker and of a continuous one, each either harmful or protective."""
    log_hazard_ratios = st.floats(0.05, 2) | st.floats(-2, -0.05)
    ratio = np.exp([draw(log_hazard_ratios) for _ in range(2)])
    margin = np.exp([draw(st.floats(0.1, 1)) for _ in range(2)])
    limits = {"hazard_ratio": ratio, "lower": ratio / margin, "upper": ratio * margin}
    kinds = {"positivity": [draw(st.floats(0.05, 0.95)), None], "per": [None, 1], "sd": [None, 1]}
    return pd.DataFrame({"marker": ["a", "b"], **limits, **kinds})


@pytest.fixture(scope="module")
def followed(answers):
    def fit(estimator, cohort, estimands=ACCURACY, **options):
        design = {"type": "cohort", "markers": ["a", "b"], "horizons": HORIZONS, "independent": True}
        return answers(design | options, cohort, estimator, list(estimands))

    return fit


@pytest.fixture(scope="module")
def converted(answers):
    def fit(table, unit=1):
        design = {
            "type": "published_hazard_ratio",
            "horizons": [unit * horizon for horizon in HORIZONS],
            "survival": {"type": "median", "of": "cohort", "time": unit * 3, "shape": 1.3},
        }
        return answers(design, table, "hr_to_roc", list(ACCURACY))

    return fit


@either_estimator
@fewer_examples
@given(cohorts(), st.integers(0, 2**32))
def test_the_order_of_patients_and_the_coding_of_events_do_not_matter(followed, estimator, cohort, seed):
    shuffled = cohort.sample(frac=1, random_state=np.random.default_rng(seed))
    recoded = shuffled.assign(event=np.where(shuffled["event"], "relapse", "well"))
    found = followed(estimator, recoded, coding={"event": {"relapse": 1, "well": 0}})
    found.assert_same(followed(estimator, cohort))


@either_estimator
@fewer_examples
@given(cohorts(), units, st.sampled_from([1, 2]))
def test_only_the_order_of_times_matters(followed, estimator, cohort, unit, power):
    horizons = {horizon: unit * horizon**power for horizon in HORIZONS}
    found = followed(
        estimator, cohort.assign(time=unit * cohort["time"] ** power), horizons=[*horizons.values()]
    )
    found.assert_same(followed(estimator, cohort).renamed(horizons))


@either_estimator
@fewer_examples
@given(cohorts(), units, st.floats(-100, 100))
def test_a_markers_unit_and_origin_do_not_matter(followed, estimator, cohort, unit, origin):
    found = followed(estimator, cohort)
    rescaled = followed(estimator, cohort.assign(**{name: unit * (cohort[name] + origin) for name in "ab"}))
    rescaled.without("hazard_ratio").assert_same(found.without("hazard_ratio"))
    # Per unit of a tiny scale, the hazard ratio overflows.
    if estimator == "hr_to_roc" and unit > 0.01:
        rescaled.only("hazard_ratio").through(lambda ratio: ratio**unit).assert_same(
            found.only("hazard_ratio")
        )


@fewer_examples
@given(cohorts())
def test_ipcw_uses_only_the_order_of_a_markers_values(followed, cohort):
    estimands = [*ACCURACY, "roc_curve"]
    skewed = cohort.assign(a=np.exp(cohort["a"]), b=cohort["b"] ** 3)
    first, second = (followed("ipcw", rows, estimands) for rows in (skewed, cohort))
    # A point's threshold is in the marker's own units.
    for each in (first, second):
        each.table = each.table.drop(columns="threshold", errors="ignore")
    first.assert_same(second)


@either_estimator
@fewer_examples
@given(cohorts())
def test_a_negated_marker_has_the_complementary_auc_unless_low_values_are_risky(followed, estimator, cohort):
    found, negated = followed(estimator, cohort), cohort.assign(a=-cohort["a"], b=-cohort["b"])
    followed(estimator, negated).only("auc").through(lambda auc: 1 - auc).assert_same(found.only("auc"))
    markers = [{"column": name, "risk": "low", "label": name} for name in "ab"]
    declared = followed(estimator, negated, markers=markers)
    declared.without("hazard_ratio").assert_same(found.without("hazard_ratio"))


@either_estimator
@fewer_examples
@given(cohorts())
def test_swapping_the_markers_reverses_their_comparison(followed, estimator, cohort):
    found, swapped = (
        followed(estimator, cohort),
        followed(estimator, cohort.rename(columns={"a": "b", "b": "a"})),
    )
    swapped.renamed({"a": "b", "b": "a"}).only().assert_same(found.only())
    swapped.only(contrast="difference").through(np.negative).assert_same(found.only(contrast="difference"))
    swapped.only(contrast="ratio").through(np.reciprocal).assert_same(found.only(contrast="ratio"))


@either_estimator
@fewer_examples
@given(cohorts())
def test_every_patient_twice_gives_the_same_estimates_with_half_the_variance(followed, estimator, cohort):
    once, twice = followed(estimator, cohort), followed(estimator, pd.concat([cohort, cohort]))
    twice.only(*ACCURACY).assert_same(once.only(*ACCURACY), ["estimate"])
    # A variance divides by one fewer than the patients.
    factor = np.sqrt((2 * len(cohort) - 1) / (len(cohort) - 1))
    twice.only("auc").changed(se=lambda se: se * factor).assert_same(once.only("auc"), ["se"])


@fewer_examples
@given(papers())
def test_a_published_marker_does_not_depend_on_its_name_its_place_or_the_others(converted, table):
    binary, continuous = table.iloc[[0]], table.iloc[[1]]
    together = converted(pd.concat([continuous, binary.assign(marker="copy"), binary])).only(*ACCURACY)
    for marker, row in {"a": binary, "copy": binary, "b": continuous}.items():
        alone = converted(row.assign(marker=marker))
        together.where(marker=marker).assert_same(alone.only(*ACCURACY))


@fewer_examples
@given(papers(), units)
def test_the_unit_of_time_of_a_published_curve_does_not_matter(converted, table, unit):
    horizons = {horizon: unit * horizon for horizon in HORIZONS}
    found, expected = converted(table, unit), converted(table).renamed(horizons)
    is_time = expected.table["name"] == "crossing_time"
    found.assert_same(expected.changed(estimate=lambda value: np.where(is_time, unit * value, value)))


@fewer_examples
@given(papers())
def test_it_does_not_matter_which_group_a_paper_takes_as_its_reference(converted, table):
    inverse = table.assign(
        hazard_ratio=1 / table["hazard_ratio"],
        lower=1 / table["upper"],
        upper=1 / table["lower"],
        positivity=1 - table["positivity"],
    )
    converted(inverse).only(*ACCURACY).assert_same(converted(table).only(*ACCURACY))


@fewer_examples
@given(papers(), units, st.floats(0.2, 2))
def test_a_published_markers_unit_and_step_do_not_matter(converted, table, unit, step):
    rescaled = table.assign(per=table["per"] * unit * step, sd=table["sd"] * unit)
    rescaled.loc[1, ["hazard_ratio", "lower", "upper"]] **= step
    converted(rescaled).assert_same(converted(table))
