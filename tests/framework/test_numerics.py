import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dxeval import covariance_root, newton, solve
from dxeval.stats import bisect


@given(st.integers(0, 1000), st.integers(1, 4))
def test_roots_rebuild_a_covariance_of_any_rank_and_scale(seed, rank):
    factor = np.random.default_rng(seed).normal(size=(3, 4, rank)) * np.array([1e-8, 1, 1e6, 0])[:, None]
    covariance = factor @ factor.swapaxes(1, 2)
    roots = covariance_root(covariance)
    assert np.einsum("kbi,kbj->bij", roots, roots) == pytest.approx(covariance, rel=1e-6, abs=0)


def test_a_singular_system_does_not_stop_the_others():
    found = solve(np.array([[[2.0, 0], [0, 4]], [[1, 1], [1, 1]]]), np.array([[2.0, 2], [2, 2]]))
    assert found == pytest.approx(np.array([[1, 0.5], [1, 1]]))


def test_newton_finds_each_poisson_rate_from_afar_and_reports_the_one_that_it_cannot():
    counts = np.array([[3.0], [5000], [np.nan]])

    def likelihood(log_rate, members):
        rate = np.exp(log_rate)
        return (counts[members] * log_rate - rate)[:, 0], counts[members] - rate, rate[..., None]

    found = newton(likelihood, np.zeros((3, 1)))
    assert list(found.converged) == [True, True, False]
    assert np.exp(found.coefficients[:2, 0]) == pytest.approx([3, 5000])


@pytest.mark.parametrize("count", [1, 5, 100])
def test_bisecting_several_trials_at_once_finds_the_same_points(count):
    cubes = np.linspace(0.5, 7, count)
    found = bisect(lambda x: x**3 > cubes, np.zeros(count), 2, stacks=True)
    assert found == pytest.approx(np.cbrt(cubes), rel=1e-13)
