"""The sampler's density against the model in section 1.4.1 of Yue (2017), written anew with SciPy."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from dxeval.mcmc.program import jax_settings
from dxeval_meta.hsproc import Exponential, Gamma, HalfCauchy, HalfNormal, LogNormal, Normal, Priors, Uniform
from dxeval_meta.hsproc.coordinates import constrain, log_density
from dxeval_meta.hsproc.review import arrange

# TP, FP, FN, TN. With zero cells, a study with no cases and one with no controls.
COUNTS = np.array([[8, 10, 1, 37], [5, 36, 0, 65], [0, 14, 0, 22], [224, 0, 107, 911], [9, 0, 3, 0]], float).T
AGE, BLINDED = np.array([50, 61, 47, 70, 58.0]), np.array([0, 1, 1, 0, 1.0])
MATRICES = [np.c_[np.ones(5), BLINDED], np.c_[np.ones(5), AGE, BLINDED], np.c_[np.ones(5), AGE]]
PLAIN = [np.ones((5, 1))] * 3
VAGUE = {
    "positive": [stats.expon(scale=1 / np.log(2)), *[stats.uniform(0, 100)] * 3],
    "means": [stats.norm(0, 100)] * 3,
}
CASES = {
    "as printed": (PLAIN, Priors(), VAGUE),
    "bounded shape": (
        PLAIN,
        Priors(
            beta=Uniform(lower=0.2, upper=5),
            sigma_theta=Exponential(rate=2),
            sigma_alpha=Uniform(lower=0.1, upper=3),
        ),
        VAGUE
        | {
            "positive": [
                stats.uniform(0.2, 4.8),
                stats.expon(0, 0.5),
                stats.uniform(0.1, 2.9),
                stats.uniform(0, 100),
            ]
        },
    ),
    "covariates": (
        MATRICES,
        Priors(
            theta=Normal(mean=-1, sd=2),
            mu_alpha=Normal(mean=2, sd=3),
            logit_prevalence=Normal(mean=-2, sd=1),
            gamma=Normal(mean=0.01, sd=0.5),
            beta=LogNormal(median=2, sd=0.7),
            sigma_theta=HalfNormal(sd=2),
            sigma_alpha=HalfCauchy(scale=0.5),
            sigma_prevalence=Gamma(shape=3, rate=4),
        ),
        {
            "positive": [
                stats.lognorm(0.7, scale=2),
                stats.halfnorm(0, 2),
                stats.halfcauchy(0, 0.5),
                stats.gamma(3, scale=0.25),
            ],
            "means": [stats.norm(-1, 2), stats.norm(2, 3), stats.norm(-2, 1)],
            "gamma": stats.norm(0.01, 0.5),
        },
    ),
}


@partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
@partial(jax.vmap, in_axes=(0, None))
def evaluate(position, review):
    values, _ = constrain(position, review)
    return log_density(position, review), jax.numpy.concatenate(
        [part.ravel() for part in jax.tree.leaves(values[:3])]
    )


def printed(positive, coefficients, effects, matrices, priors):
    beta, *sds = positive
    theta, alpha, logit_prevalence = effects
    tpr, fpr, p = expit(theta + alpha) ** (1 / beta), expit(theta) ** (1 / beta), expit(logit_prevalence)
    cells = np.c_[tpr * p, fpr * (1 - p), (1 - tpr) * p, (1 - fpr) * (1 - p)]
    total = sum(stats.multinomial.logpmf(n, n.sum(), q) for n, q in zip(COUNTS.T, cells, strict=True))
    for effect, matrix, each, sd, prior in zip(
        effects, matrices, coefficients, sds, priors["means"], strict=True
    ):
        total += stats.norm.logpdf(effect, matrix @ each, sd).sum() + prior.logpdf(matrix.mean(axis=0) @ each)
        total += sum(priors["gamma"].logpdf(slope) for slope in each[1:])
    return total + sum(prior.logpdf(x) for prior, x in zip(priors["positive"], positive, strict=True))


@pytest.mark.parametrize("case", CASES)
def test_density_is_the_printed_model_plus_the_jacobian(case):
    matrices, priors, distributions = CASES[case]
    review, arrangement = arrange(COUNTS, matrices, priors)
    count, padded = review.hyperparameters, review.successes.shape[1]
    real = np.r_[:count, (count + padded * np.arange(3)[:, None] + arrangement.places).ravel()]
    steps = 1e-5 * np.eye(count + 3 * padded)[real]
    gaps = []
    for position in np.random.default_rng(1).normal(0, 0.7, (6, count + 3 * padded)):
        with jax_settings():
            density, values = map(
                np.asarray, evaluate(position + np.r_[0 * steps[:1], steps, -steps], review)
            )
        jacobian = np.subtract(*np.split(values[1:, real], 2)) / 2e-5
        point = values[0, real]
        coefficients = [each[0] for each in arrangement.coefficients(point[None, 4:count]).values()]
        expected = printed(point[:4], coefficients, point[count:].reshape(3, -1), matrices, distributions)
        # The padding is standard normal, and independent of the rest.
        expected += np.linalg.slogdet(jacobian).logabsdet - (np.delete(position, real) ** 2).sum() / 2
        gaps.append(density[0] - expected)
    assert np.ptp(gaps) < 1e-6
