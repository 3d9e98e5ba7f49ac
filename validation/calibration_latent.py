"""Simulation-based calibration of the latent class model (Talts and others 2018).

Each study is simulated from parameters drawn from the priors, within the label constraint, and then fitted
with those priors. If the sampler is right, the true value's rank among the posterior draws is uniform.
"""

import numpy as np
from calibration import main, share_below

from dxeval import Context
from dxeval.mcmc import Beta
from dxeval_paired import LatentClass, LatentPriors, LatentScenario, PairedTests


def by_test(*shapes: tuple[float, float]) -> dict[str, Beta]:
    return {test: Beta(a=a, b=b) for test, (a, b) in zip("abcd", shapes, strict=False)}


#: Patients in each population, the priors of sensitivity and of specificity, and the dependent pairs.
SETTINGS = {
    "2 dependent tests, 150 patients": ((150,), by_test((4, 12), (20, 5)), by_test((70, 4), (4, 2)), True),
    # These priors are vague and lopsided, so that the label constraint matters.
    "2 tests, 2 populations of 40": ((40, 40), by_test((2, 1), (1, 1)), by_test((1, 1), (3, 1)), False),
    "4 tests, 2 dependent, 200 patients": ((200,), by_test(*[(6, 2)] * 4), by_test(*[(9, 1)] * 4), True),
}


def ranks(replicate: int, setting: int) -> tuple[dict[str, float], bool]:
    """The share of draws below each true value of the first test, pair or population; and if it converged."""
    sizes, sensitivity, specificity, has_pair = list(SETTINGS.values())[setting]
    priors = LatentPriors(sensitivity=sensitivity, specificity=specificity)
    dependent, rng = (("a", "b"),) if has_pair else (), np.random.default_rng([setting, replicate])
    while True:
        rates = {
            name: {test: rng.beta(*prior.shapes) for test, prior in getattr(priors, name).items()}
            for name in ("sensitivity", "specificity")
        }
        if sum(sum(each.values()) for each in rates.values()) > len(sensitivity):
            break
    scenario = LatentScenario(
        n=sizes,
        prevalence=tuple(rng.uniform(size=len(sizes))),
        dependent=dependent,
        dependence=tuple(rng.beta(*priors.dependence.shapes, 2)) if has_pair else None,
        **rates,
    )
    design = PairedTests(disease=None)
    fit = LatentClass(priors=priors, dependent=dependent).fit(
        design.simulate(scenario, 1, rng), Context(design=design, rng=rng, detailed=False)
    )
    true = design.truth(scenario, ()).parameters
    return {
        name: share_below(draws.reshape(len(draws), -1)[:, 0], true[name].value.flat[0], rng)
        for name, draws in fit.spread.values.items()
    }, not fit.unconverged[0]


if __name__ == "__main__":
    raise SystemExit(main("calibration_latent", list(SETTINGS), ranks, 100))
