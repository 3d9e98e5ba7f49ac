"""The latent class model's maths, against answers that are found another way."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import chdtrc, expit

from dxeval_paired import LatentScenario
from dxeval_paired.latent.deviance import goodness_of_fit
from dxeval_paired.latent.identifiability import priors_needed, residual_df
from dxeval_paired.latent.likelihood import LatentPosterior, Likelihood
from dxeval_paired.latent.model import LatentModel
from dxeval_paired.latent.sampler import sample


def model_of(tests, populations=1, pairs=()):
    return LatentModel.of(list("abcdefgh"[:tests]), list(map(str, range(populations))), pairs)


def test_the_scenario_matches_patients_drawn_one_by_one():
    """With chance ω, a dependent pair's results come from one uniform variate."""
    rng, n = np.random.default_rng(1), 200_000
    right, dependence = np.array([[0.8, 0.6, 0.7], [0.75, 0.95, 0.9]]), np.array([0.5, 0.2])
    healthy, luck = (rng.random(n) > 0.3).astype(int), rng.random((n, 3))
    luck[:, 0] = np.where(rng.random(n) < dependence[healthy], luck[:, 2], luck[:, 0])
    positive = (luck < right[healthy]) != healthy[:, None]
    scenario = LatentScenario(
        n=10**9,
        prevalence=0.3,
        sensitivity=tuple(right[0]),
        specificity=tuple(right[1]),
        dependent=(("c", "a"),),
        dependence=tuple(dependence),
    )
    shares = scenario.counts(list("abc"), 1, rng)[0, 0] / 1e9
    assert shares == pytest.approx(np.bincount(positive @ [4, 2, 1]) / n, abs=0.003)


@pytest.mark.parametrize("seed", range(4))
def test_the_gradient_and_the_mirror(seed):
    rng, model = np.random.default_rng(seed), model_of(5, 2, ["ca", "be"])
    size = len(model.rows)
    likelihood = Likelihood.of(model, rng.poisson(1.5, (2, 32)))
    density, point = (
        LatentPosterior.of(likelihood, rng.uniform(1, 9, (2, size, 1))),
        rng.normal(size=(size, 1)),
    )
    height, gradient = density(point, True)
    slopes = approx_fprime(point[:, 0], lambda moved: density(moved[:, None], True)[0][0])
    assert gradient[:, 0] == pytest.approx(slopes, abs=1e-4)
    assert density(model.mirrored(point), True)[0] == pytest.approx(height)


def test_lopsided_priors_keep_their_meaning_where_the_constraint_binds():
    """Against draws from the priors, kept if they meet the constraint, and weighted by their likelihood."""
    rng, model, counts = np.random.default_rng(2), model_of(2, 1, ["ab"]), np.array([[3, 4, 1, 2]])
    shapes = np.array([[2, 2, 4, 3, 2, 1, 3], [5, 3, 2, 2, 2, 3, 1]], dtype=float)[..., None]
    proposed = rng.beta(*shapes, (7, 300_000))
    proposed = proposed[:, proposed[1:5].sum(axis=0) > 2]
    weights = np.exp(counts[0] @ np.log(model.chances(proposed)[0]))
    posterior = sample(LatentPosterior.of(Likelihood.of(model, counts), shapes), 32, 600, rng)
    means = np.column_stack(list(posterior.values.values())).mean(axis=0)
    assert means == pytest.approx(proposed @ weights / weights.sum(), abs=0.008)


@pytest.mark.parametrize("dependence", [0.0, 0.4])
def test_em_finds_the_maximum_with_a_dependent_pair(dependence):
    rng, model = np.random.default_rng(3), model_of(4, 1, ["ab"])
    values = np.array([[0.4, 0.8, 0.7, 0.9, 0.75, 0.85, 0.9, 0.8, 0.9, dependence, dependence]]).T
    counts = rng.multinomial(2000, model.chances(values)[0, :, 0])

    def deviance(logits):
        return 2 * counts @ np.log(counts / 2000 / model.chances(expit(logits)[:, None])[0, :, 0])

    found = Likelihood.of(model, counts[None]).maximum(values.clip(0.1))[1]
    assert found == pytest.approx(minimize(deviance, np.linspace(0.5, 1.5, 11)).fun, abs=0.01)


@pytest.mark.parametrize(
    ("tests", "populations", "pairs", "needed", "df"),
    [
        (2, 1, [], 2, 0),
        (2, 2, [], 0, 0),
        (2, 3, [], 0, 2),
        (3, 1, [], 0, 0),
        (5, 1, [], 0, 20),
        (8, 20, [], 0, 20 * 255 - 36),
        (2, 1, ["ab"], 3, 0),
        (2, 6, ["ab"], 2, 8),
        (3, 1, ["ab"], 2, 0),
        (3, 2, ["ab"], 0, 4),
        (4, 1, ["ab"], 0, 4),
        (4, 1, ["ab", "cd"], 2, 4),
    ],
)
def test_identifiability(tests, populations, pairs, needed, df):
    model = model_of(tests, populations, pairs)
    assert priors_needed(model, np.zeros(len(model.rows), dtype=bool)) == needed
    assert residual_df(model) == df


def checked(model, counts):
    best, deviance = Likelihood.of(model, counts).maximum(np.linspace(0.6, 0.9, len(model.rows))[:, None])
    check = goodness_of_fit(model, counts, best, deviance, residual_df(model), np.random.default_rng(1))
    return check.p_value, chdtrc(check.df, deviance)


def test_a_large_table_is_checked_as_by_chi_square():
    scenario = LatentScenario(n=50_000, prevalence=0.4, sensitivity=(0.8,) * 4, specificity=(0.85,) * 4)
    ours, usual = checked(model_of(4), scenario.counts(list("abcd"), 1, np.random.default_rng(1))[0])
    assert ours == pytest.approx(usual, abs=0.04)


def test_dependence_is_found_in_a_table_too_sparse_for_chi_square():
    rates = {"sensitivity": (0.8,) * 8, "specificity": (0.9,) * 8}
    scenario = LatentScenario(n=300, prevalence=0.3, dependent=(("a", "b"),), dependence=0.7, **rates)
    ours, usual = checked(model_of(8), scenario.counts(list("abcdefgh"), 1, np.random.default_rng(1))[0])
    assert ours < 0.01 and usual > 0.05
