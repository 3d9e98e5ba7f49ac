import numpy as np
import pytest
from scipy.stats import gamma, norm

from dxeval.stats import even_points, importance_sample


def test_even_points_fill_the_cube():
    points = even_points(4096, 6)
    assert points.mean(axis=1) == pytest.approx(0.5, abs=0.001)
    assert np.corrcoef(points) == pytest.approx(np.eye(6), abs=0.01)


def test_a_narrow_skewed_density_far_from_the_start():
    def evaluate(at):
        return 3 * at[0] - np.exp(at[0]) + norm.logpdf(at[1], at[0] - 4, 0.05), at.T

    sample = importance_sample(evaluate, 2, 8192)
    draws = sample.resampled(4096, sample.values.T)
    assert sample.effective_size > 4096
    levels = [0.025, 0.5, 0.975]
    assert np.quantile(draws[:, 0], levels) == pytest.approx(np.log(gamma(3).ppf(levels)), abs=0.01)
    assert np.std(draws[:, 1] - draws[:, 0]) == pytest.approx(0.05, rel=0.02)
