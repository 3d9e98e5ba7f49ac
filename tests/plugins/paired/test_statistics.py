"""The global statistics and the adjustments, against closed forms and a general optimiser."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import xlogy

from dxeval.stats import adjust_p
from dxeval_paired import PairedScenario, PairedTests
from dxeval_paired.counts import Counts, patterns
from dxeval_paired.lr_test.hypotheses import hypotheses
from dxeval_paired.lr_test.score import likelihood_ratio_statistic, score_statistic

STATISTICS = ["score", "wald", "log_wald", "likelihood_ratio"]
COUNT = st.one_of(st.integers(0, 2), st.integers(0, 60))


def tables(tests, replicates=1, elements=COUNT):
    return arrays(int, (replicates, 3, 2**tests), elements=elements, fill=st.nothing())


def overall(counts, statistic):
    return hypotheses(counts, statistic, "moderated", "holm", None)["global"]


@given(tables(2))
def test_two_tests_have_a_closed_form(as_counts, table):
    s, r, _ = table[0, :, 1:3]
    n, v = table[0, :, 1:3].sum(axis=0), s + r
    m, risk = n.mean(), s.sum() / max(v.sum(), 1)
    expected = ((n - m) ** 2).sum() / m if m else 0
    if 0 < risk < 1:
        expected += ((s - v * risk)[v > 0] ** 2 / (m * v[v > 0] / n[v > 0] * risk * (1 - risk))).sum()
    assert score_statistic(as_counts(table))[0] == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_full_verification_gives_two_mcnemar_statistics(as_counts):
    counts = as_counts([[4, 3, 12, 40], [90, 15, 6, 5], [0, 0, 0, 0]])
    assert score_statistic(counts)[0] == pytest.approx((12 - 3) ** 2 / 15 + (15 - 6) ** 2 / 21)


@pytest.mark.parametrize("seed", range(8))
def test_the_restricted_maximum_is_the_one_an_optimiser_finds(as_counts, seed):
    table = np.random.default_rng(seed).poisson([[1], [2], [3]], (3, 8))
    table[:, seed % 6 + 1] = 0
    (s, r, u), results = table[:, 1:-1], patterns(3)[1:-1]
    n = s + r + u

    def loss(x):
        return -(xlogy(s, x[:6]) + xlogy(r, x[6:]) + xlogy(u, x[:6] + x[6:])).sum() + x.sum()

    null = np.kron(np.eye(2), np.diff(results, axis=1).T)
    constraint = {"type": "eq", "fun": lambda x: null @ x}
    best = minimize(loss, np.ones(12), bounds=[(1e-10, None)] * 12, constraints=constraint, tol=1e-12)
    weight = n / np.maximum(s + r, 1)
    free = (xlogy(s, s * weight) + xlogy(r, r * weight) + xlogy(u, n) - n).sum()
    assert likelihood_ratio_statistic(as_counts(table))[0] == pytest.approx(2 * (free + best.fun), abs=1e-4)


@pytest.mark.parametrize(("tests", "n"), [(3, 5), (3, 10**9), (5, 40), (8, 30)])
@pytest.mark.parametrize("verification", [0.3, 1.0])
def test_the_restricted_fit_converges_in_extreme_tables(tests, n, verification):
    scenario = PairedScenario(
        n=n,
        prevalence=0.3,
        sensitivity=tuple(np.linspace(0.5, 1, tests)),
        specificity=(0.8,) * tests,
        verification=(verification,),
    )
    data = PairedTests().simulate(scenario, 3000 // tests**2, np.random.default_rng(1))
    assert np.isfinite(score_statistic(Counts.of(data))).all()


@pytest.mark.parametrize("statistic", STATISTICS)
@given(table=tables(3), order=st.permutations(range(3)))
def test_the_order_of_tests_does_not_matter(as_counts, statistic, table, order):
    reordered = table.reshape(3, 2, 2, 2).transpose(0, *np.add(order, 1)).reshape(3, 8)
    first, second = (overall(as_counts(each), statistic).statistic for each in (table, reordered))
    assert_allclose(first, second, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("statistic", STATISTICS)
@given(table=tables(3, replicates=3))
def test_a_batch_equals_a_loop_even_with_a_degenerate_replicate(as_counts, statistic, table):
    with_empty = np.concatenate([np.zeros((1, 3, 8)), table])
    batch = hypotheses(as_counts(with_empty), statistic, "moderated", "holm", None)
    for position, one in enumerate(table, 1):
        for name, alone in hypotheses(as_counts(one), statistic, "moderated", "holm", None).items():
            assert_allclose(batch[name].statistic[position], alone.statistic[0], rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ([[0, 3, 5, 20], [0, 9, 7, 2], [50, 1, 1, 1]], "Nobody was verified"),
        ([[2, 3, 5, 20], [40, 9, 0, 0], [50, 1, 1, 1]], "infinite"),
        ([[2, 0, 0, 20], [40, 0, 0, 3], [50, 0, 0, 1]], "singular"),
    ],
)
@pytest.mark.parametrize("statistic", ["wald", "log_wald"])
def test_an_undefined_wald_statistic_says_why_and_lets_no_follow_up_through(
    as_counts, statistic, table, reason
):
    found = hypotheses(as_counts(table), statistic, "moderated", "holm", None)
    assert np.isnan(found["global"].p_value[0])
    assert reason in found["global"].note[0]
    assert found["equal_lr_positive"].p_adjusted[0, 0] == 1
    assert np.isfinite(overall(as_counts(table), "score").p_value[0])


@given(tables(3))
def test_no_follow_up_is_more_significant_than_the_global_test(as_counts, table):
    found = hypotheses(as_counts(table), "score", "moderated", "hochberg", None)
    for name in ("equal_lr_positive", "equal_lr_negative"):
        assert not (found[name].p_adjusted < found["global"].p_value).any()
        assert not (found[name].p_adjusted < found[name].p_value).any()


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("bonferroni", [0.16, 0.04, np.nan, 0.12, 1]),
        ("holm", [0.09, 0.04, np.nan, 0.09, 0.5]),
        ("hochberg", [0.08, 0.04, np.nan, 0.08, 0.5]),
    ],
)
def test_adjustments(method, expected):
    assert_allclose(adjust_p(np.array([[0.04, 0.01, np.nan, 0.03, 0.5]]), method)[0], expected)
