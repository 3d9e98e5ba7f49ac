"""Draws against exact posteriors, and what happens when chains fall short."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from dxeval import FitError, mcmc

# With floats throughout, they share one compiled program.
POSITIVE = [
    (mcmc.Uniform(lower=0.5, upper=3.0), stats.uniform(0.5, 2.5)),
    (mcmc.HalfNormal(sd=2), stats.halfnorm(0, 2)),
    (mcmc.HalfCauchy(scale=0.5), stats.halfcauchy(0, 0.5)),
    (mcmc.Exponential(rate=3.0), stats.expon(0, 1 / 3)),
    (mcmc.Gamma(shape=3.0, rate=4.0), stats.gamma(3, scale=0.25)),
    (mcmc.LogNormal(median=2, sd=0.7), stats.lognorm(0.7, scale=2)),
]


def assert_follows(draws, exact):
    """0.03 is about four standard errors of a median's probability, with 4,000 effective draws."""
    shares = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    assert exact.cdf(np.quantile(draws, shares)) == pytest.approx(shares, abs=0.03)


def standard_normal(x, _):
    return -(x**2).sum() / 2


def test_conjugate_posteriors(sample):
    def keep(position, data):
        rate, _ = data["rate_prior"].constrain(position["rate"])
        return {"share": jax.nn.sigmoid(position["logit"]), "rate": rate, "means": position["means"]}

    def log_density(position, data):
        rate, rate_prior = data["rate_prior"].constrain(position["rate"])
        share, means = jax.nn.sigmoid(position["logit"]), position["means"]
        # A flat prior's Jacobian adds one success and one failure.
        binomial = (data["successes"] + 1) * jnp.log(share) + (data["failures"] + 1) * jnp.log1p(-share)
        poisson = data["events"] * jnp.log(rate) - 4 * rate + rate_prior
        # XLA cannot make one function of the gradient of this indexing.
        normal = -((data["y"] - means[data["group"]]) ** 2).sum() / 2
        return binomial + poisson + normal + data["mean_prior"].log_density(means).sum()

    data = {
        "successes": 9,
        "failures": 2,
        "events": 7,
        "y": np.array([1, 2, 9.0]),
        "group": np.array([0, 0, 1]),
    }
    data |= {
        "rate_prior": mcmc.Gamma(shape=2, rate=1).kernel(),
        "mean_prior": mcmc.Normal(mean=3, sd=0.5).kernel(),
    }
    start = {"logit": 0, "rate": 0, "means": np.zeros(2)}
    posterior = sample(log_density, mcmc.Effort(draws=5000), keep=keep, data=data, start=start)

    assert_follows(posterior.values["share"], stats.beta(10, 3))
    assert_follows(posterior.values["rate"], stats.gamma(9, scale=1 / 5))
    assert_follows(posterior.values["means"][:, 0], stats.norm(15 / 6, 6**-0.5))
    assert_follows(posterior.values["means"][:, 1], stats.norm(21 / 5, 5**-0.5))
    assert posterior.diagnostics.names == ["means[0]", "means[1]", "rate", "share"]
    assert (posterior.attempts, posterior.unconverged, posterior.draws.chains) == (1, "", 4)


def test_a_correlated_normal_with_a_matrix_product(sample):
    covariance = np.array([[4, 1, 0], [1, 1, 0.02], [0, 0.02, 0.01]])

    def log_density(x, precision):
        return -jnp.trace(precision @ jnp.outer(x, x)) / 2

    effort = mcmc.Effort(draws=5000)
    draws = sample(log_density, effort, data=np.linalg.inv(covariance), start=np.zeros(3)).values["x"]
    assert np.cov(draws.T / [[2], [1], [0.1]]) == pytest.approx(
        covariance / np.outer(*[[2, 1, 0.1]] * 2), abs=0.06
    )


@pytest.mark.parametrize(("prior", "exact"), POSITIVE, ids=[prior.name for prior, _ in POSITIVE])
def test_a_prior_alone_is_its_own_posterior(sample, prior, exact):
    posterior = sample(
        lambda free, kernel: kernel.constrain(free)[1],
        mcmc.Effort(draws=5000),
        keep=lambda free, kernel: {"x": kernel.constrain(free)[0]},
        data=prior.kernel(),
    )
    assert_follows(posterior.values["x"], exact)


@pytest.mark.parametrize(("prior", "exact"), [*POSITIVE, (mcmc.Normal(mean=1, sd=2), stats.norm(1, 2))])
def test_log_densities_in_numpy(prior, exact):
    x = np.array([1, 0.1, 0.7, 2.9, 5])
    found, expected = prior.kernel().log_density(x), exact.logpdf(x)
    assert found - found[0] == pytest.approx(expected - expected[0])


def test_threads_change_no_number(sample):
    first, second = (sample(standard_normal, threaded=threaded).values["x"] for threaded in (True, False))
    assert np.array_equal(first, second)


def test_a_run_that_falls_short_is_rerun_and_thinned_to_as_many_draws(sample):
    said = []
    posterior = sample(standard_normal, mcmc.Effort(chains=3, draws=333, target_acceptance=0.02), said.append)
    assert posterior.attempts == 2 and not posterior.unconverged
    assert said[-1] == "sampling more carefully (attempt 2)"
    assert posterior.effort.thinning == 13 and posterior.values["x"].shape == (999,)


def test_chains_in_two_modes_are_marked_unless_that_is_not_monitored(sample):
    def two_modes(x, _):
        return -((jnp.abs(x[0]) - 30) ** 2 + x[1] ** 2) / 2

    given = {"effort": mcmc.Effort(chains=8), "start": np.zeros(2), "scatter": 30}
    assert sample(two_modes, **given).unconverged.startswith("Not converged after 3 attempts: R-hat is")
    other = sample(two_modes, **given, monitor=lambda draws: {"second": draws["x"][:, 1]})
    assert not other.unconverged and list(other.details["hyperparameter"]) == ["second"]


def test_chains_start_again_until_the_density_is_finite(sample):
    def log_density(x, lowest):
        return jnp.where(x > lowest, -((x - lowest - 6) ** 2) / 2, -jnp.inf)

    assert_follows(sample(log_density, mcmc.Effort(draws=5000), data=1.0).values["x"], stats.norm(7))
    with pytest.raises(FitError, match="not finite at 50 starting points"):
        sample(log_density, data=3.0)
    assert sample(log_density, data=3.0, start=9.0).values["x"].mean() == pytest.approx(9, abs=0.1)


def test_thinning_keeps_the_chains_apart(sample):
    posterior = sample(standard_normal)
    by_chain = posterior.values["x"].reshape(4, -1)
    assert np.array_equal(posterior.thinned(1300).values["x"].reshape(4, -1), by_chain[:, ::3])


@pytest.mark.parametrize(
    ("spoil", "divergent", "words"),
    [
        (lambda x: x + np.repeat([0, 0, 0, 0.5], 1000)[:, None], 0, "R-hat"),
        (lambda x: x[::20].repeat(20, axis=0), 0, "bulk ESS"),
        (lambda x: x * np.nan, 0, "R-hat"),
        (lambda x: x, 0.006, "diverged"),
    ],
)
def test_diagnostics_notice_bad_chains(spoil, divergent, words):
    draws = np.random.default_rng(1).normal(size=(4000, 2))
    assert not mcmc.Diagnostics.of({"x": draws}, 4, 0.005).shortfalls()
    assert words in " ".join(mcmc.Diagnostics.of({"x": spoil(draws)}, 4, divergent).shortfalls())
