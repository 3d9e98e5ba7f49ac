"""The sampler's density against the model, written again with SciPy."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import stats
from scipy.special import logit

from dxeval.mcmc import Beta, Exponential
from dxeval.stats import dependent_cells
from dxeval_meta import ImperfectReferenceScenario
from dxeval_meta.imperfect import ReferencePriors, density
from dxeval_meta.imperfect.inputs import approximate, model_of

#: The third study has only patients who are positive by the reference.
COUNTS = np.array([[20, 3, 6, 80], [5, 0, 0, 30], [14, 0, 5, 0], [60, 22, 9, 140]]).T
USED = np.array([[1, 0, 1, 0], [0, 1, 0, 1]])
PRIORS = ReferencePriors(
    reference_sensitivity={"a": Beta(a=3, b=2), "b": Beta(a=9, b=4)},
    reference_specificity=Beta(a=4, b=1.5),
    prevalence=Beta(a=2, b=5),
    sd_prevalence=Exponential(rate=2),
)


def table(s, c, p, s2, c2, omega):
    ill = s * s2 + omega[0] * (min(s, s2) - s * s2)
    well = c * c2 + omega[1] * (min(c, c2) - c * c2)
    diseased = np.array([ill, s - ill, s2 - ill, 1 - s - s2 + ill])
    return p * diseased + (1 - p) * np.array([1 - c - c2 + well, c2 - well, c - well, well])


def log_posterior(values, model):
    """As a density of the summary rates, dependences, correlation, SDs and each study's logits."""
    summary, reference, omega, (rho,), sd, logits = np.split(values, [3, 7, 9, 10, 15])
    reference, logits = reference.reshape(2, 2), logits.reshape(5, -1)
    total = stats.beta.logpdf(summary, [1, 1, 2], [1, 1, 5]).sum()
    total += stats.beta.logpdf(reference, [[3, 9], [4, 4]], [[2, 4], [1.5, 1.5]]).sum()
    total += stats.beta.logpdf(omega, 1, 3).sum() + stats.beta.logpdf((rho + 1) / 2, 2, 2)
    total += stats.halfnorm.logpdf(sd[[0, 1, 3, 4]], scale=[1, 1, 0.5, 0.5]).sum()
    total += stats.expon.logpdf(sd[2], scale=0.5)
    covariance = np.diag(sd**2)
    covariance[0, 1] = covariance[1, 0] = rho * sd[0] * sd[1]
    for counts, used, own in zip(model.counts.T, model.used.T, logits.T, strict=True):
        total += stats.multivariate_normal.logpdf(
            own, logit([*summary, *reference[:, used.argmax()]]), covariance
        )
        cells = table(*stats.logistic.cdf(own), omega)
        if counts[1] + counts[3]:
            total += stats.multinomial.logpmf(counts, counts.sum(), cells)
        else:
            total += stats.binom.logpmf(counts[0], counts.sum(), cells[0] / (cells[0] + cells[2]))
    return total


def test_the_density_is_the_posterior_with_its_jacobian(monkeypatch):
    monkeypatch.setattr("dxeval_meta.imperfect.inputs.padded_size", int)
    model = model_of(COUNTS, USED, ["a", "b"], PRIORS, varies=True, dependent=True)
    inputs, rng, gaps = (model, approximate(model)), np.random.default_rng(1), []
    with jax.enable_x64(True):
        start, unravel = ravel_pytree(density.start(model))

        @jax.jit
        def at(vector):
            point, _ = density.constrain(unravel(vector), inputs)
            logits = [jax.scipy.special.logit(rate) for rate in point.rates]
            return ravel_pytree(point._replace(rates=logits))[0], density.log_density(unravel(vector), inputs)

        for _ in range(6):
            vector = np.asarray(start) + rng.normal(size=len(start))
            values, ours = map(np.asarray, at(vector))
            steps = 1e-6 * np.eye(len(start))
            jacobian = [
                (np.asarray(at(vector + step)[0]) - np.asarray(at(vector - step)[0])) / 2e-6 for step in steps
            ]
            gaps.append(ours - log_posterior(values, model) - np.linalg.slogdet(jacobian).logabsdet)
        reversed_reference = np.asarray(at(np.full(len(start), -3.0))[0])[3:7].reshape(2, 2)
    assert np.ptp(gaps) < 1e-5
    assert (reversed_reference.sum(axis=0) > 1).all()


def test_the_scenario_draws_from_the_same_table():
    rates = {"sensitivity": 0.7, "specificity": 0.9, "prevalence": 0.4}
    rates |= {"reference_sensitivity": 0.8, "reference_specificity": 0.85}
    constant = {f"sd_{rate}": 0 for rate in rates}
    scenario = ImperfectReferenceScenario(
        studies=2, n=10**8, dependence_diseased=0.5, dependence_healthy=0.2, **rates, **constant
    )
    data = scenario.draw(1, np.random.default_rng(1))
    shares = [data[cell].values[0, 1] / 10**8 for cell in ("tp", "fp", "fn", "tn")]
    assert shares == pytest.approx(table(*rates.values(), (0.5, 0.2)), abs=2e-4)


@pytest.mark.parametrize("dependence", [0, 0.3, 1])
def test_dependent_cells_keep_their_margins(dependence):
    both, first, second, neither = dependent_cells(0.9, 0.6, dependence)
    assert (both + first, both + second, second + neither) == pytest.approx((0.9, 0.6, 0.1))
    assert both - 0.54 == pytest.approx(dependence * 0.06)


@pytest.mark.parametrize("limits", [(0.49, 0.87), (0.99, 0.9999), (0.001, 0.999)])
def test_a_beta_prior_meets_its_limits(limits):
    assert stats.beta.cdf(limits, *Beta(between=limits).shapes) == pytest.approx([0.025, 0.975])
