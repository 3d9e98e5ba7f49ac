"""The parts of `dxeval.stats` that the trial estimators are built on."""

import numpy as np
import pytest
from scipy.special import logit

from dxeval import stats

GROUPS = np.array([[1.0, 1, 1, 1], [0, 0, 1, 1]])


def test_regressions_on_two_groups_give_their_means():
    response, weight = np.array([0.0, 1, 0, 1]), np.array([[3.0, 1, 2, 6], [1, 1, 5, 0]])
    found = stats.logistic_regression(GROUPS, response, weight)
    assert found.converged.all()
    assert found.coefficients[0].cumsum() == pytest.approx(logit([0.25, 0.75]), abs=1e-6)
    assert found.coefficients[1].sum() < -stats.CERTAIN_LOG_ODDS
    counts = stats.poisson_regression(GROUPS, 8 * response[None], weight[:1])
    assert np.exp(counts.coefficients[0].cumsum()) == pytest.approx([2, 6])


def test_the_sweep_drops_a_term_that_earlier_ones_determine():
    matrix = np.vstack([GROUPS, GROUPS[0] - GROUPS[1]])
    moments = stats.gram(matrix, np.ones((1, 4)), matrix)
    inverse, dropped = stats.sweep_inverse(moments)
    assert list(dropped[0]) == [False, False, True]
    assert moments @ inverse @ moments == pytest.approx(moments)
    assert stats.null_space(moments, inverse, dropped)[0, :, 2] == pytest.approx([-1, 1, 1])


def test_a_damped_step_climbs_out_of_a_saddle_and_is_short():
    information, gradient = np.diag([4.0, -1, 0])[None], np.array([[1.0, 1, 50]])
    assert stats.solve(stats.damped(information, gradient), gradient)[0] == pytest.approx([0.25, 1, 2])


@pytest.mark.parametrize("method", ["dirichlet", "multinomial"])
def test_a_row_of_patients_weighs_as_they_do_together(method):
    rng = np.random.default_rng(1)
    singly = stats.bootstrap_weights(10, 20_000, method, rng)[:, :3].sum(axis=1)
    together = stats.bootstrap_weights(np.array([3.0, 7]), 20_000, method, rng)[:, 0]
    expected = (3, 3 if method == "dirichlet" else 2.1)
    for weights in (singly, together):
        assert (weights.mean(), weights.var()) == pytest.approx(expected, rel=0.05)
