"""Simulation-based calibration of `imperfect_reference`, as calibration.py does it for HSPROC."""

import numpy as np
from calibration import main, share_below

from dxeval import Context
from dxeval.mcmc import Beta
from dxeval_meta import ImperfectReference, ImperfectReferenceScenario, MetaAnalysis
from dxeval_meta.agreement import DEPENDENCES, SDS, STUDY_RATES
from dxeval_meta.imperfect import ReferencePriors

#: The other priors are the defaults. With these, a reference that is no better than chance is never drawn.
PRIORS = ReferencePriors(
    sensitivity=Beta(a=8, b=2),
    specificity=Beta(a=9, b=1.5),
    prevalence=Beta(a=8, b=12),
    reference_sensitivity=Beta(a=16, b=4),
    reference_specificity=Beta(a=48, b=2),
)
#: The number of studies, and the range of their sizes.
SETTINGS = {"8 studies of 30 to 200": (8, (30, 200)), "16 studies of 50 to 500": (16, (50, 500))}


def ranks(replicate: int, setting: int) -> tuple[dict[str, float], bool]:
    """The share of draws below each true value, and whether the fit converged."""
    studies, sizes = list(SETTINGS.values())[setting]
    rng = np.random.default_rng([setting, replicate])
    true = {name: rng.beta(*getattr(PRIORS, name).shapes) for name in STUDY_RATES}
    true |= {name: abs(rng.normal(0, getattr(PRIORS, name).sd)) for name in SDS}
    true |= {name: rng.beta(*PRIORS.dependence.shapes) for name in DEPENDENCES}
    true["correlation"] = 2 * rng.beta(*PRIORS.correlation.shapes) - 1
    design = MetaAnalysis()
    data = design.simulate(ImperfectReferenceScenario(studies=studies, n=sizes, **true), 1, rng)
    fit = ImperfectReference(priors=PRIORS).fit(data, Context(design=design, rng=rng, detailed=False))
    if fit.failure[0]:
        return {}, False
    shares = {name: share_below(fit.spread.values[name], value, rng) for name, value in true.items()}
    return shares, not fit.unconverged[0]


if __name__ == "__main__":
    raise SystemExit(main("calibration_reference", list(SETTINGS), ranks, 70))
