"""How often the latent class model's test of fit, and the usual χ² test, reject a model that is right."""

import numpy as np
from recording import percent, record
from scipy.special import chdtrc

from dxeval_paired import LatentScenario
from dxeval_paired.latent.deviance import goodness_of_fit
from dxeval_paired.latent.identifiability import residual_df
from dxeval_paired.latent.likelihood import Likelihood
from dxeval_paired.latent.model import LatentModel

SENSITIVITY, SPECIFICITY = (0.8, 0.75, 0.85, 0.7, 0.9, 0.65), (0.9, 0.88, 0.92, 0.95, 0.85, 0.97)
#: Studies, tests, patients in each population, prevalences, and the dependence of the first two tests.
SETTINGS = {
    "4 tests, 2 dependent, 600 patients": (1500, 4, 600, (0.3,), 0.4),
    "3 tests, 2 wrongly named dependent, 2 populations of 300": (500, 3, 300, (0.2, 0.55), 0.0),
    "6 tests, 150 patients": (300, 6, 150, (0.35,), None),
}


def row(setting: str, rng: np.random.Generator) -> dict[str, object]:
    studies, count, n, prevalence, dependence = SETTINGS[setting]
    tests, dependent = list("abcdef"[:count]), () if dependence is None else (("a", "b"),)
    scenario = LatentScenario(
        n=n,
        prevalence=prevalence,
        sensitivity=SENSITIVITY[:count],
        specificity=SPECIFICITY[:count],
        dependent=dependent,
        dependence=dependence,
    )
    model, tables = (
        LatentModel.of(tests, list(scenario.populations), dependent),
        scenario.counts(tests, studies, rng),
    )
    starts, df = np.linspace(0.6, 0.9, len(model.rows))[:, None].repeat(studies, axis=1), residual_df(model)
    best, deviances = Likelihood.of(model, np.moveaxis(tables, 0, -1)).climb(starts, 1e-7)
    p_values = [
        goodness_of_fit(model, table, point[:, None], deviance, df, rng).p_value
        for table, point, deviance in zip(tables, best.T, deviances, strict=True)
    ]
    size, usual = (percent(np.mean(np.array(each) < 0.05)) for each in (p_values, chdtrc(df, deviances)))
    return {"setting": setting, "replicates": studies, "size": size, "size_of_chi_square": usual}


if __name__ == "__main__":
    record("latent_fit", [row(setting, np.random.default_rng(seed)) for seed, setting in enumerate(SETTINGS)])
