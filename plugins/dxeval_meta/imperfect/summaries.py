"""What follows from the draws: the parameters by name, and a new study."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.special import expit, logit

from dxeval import Array
from dxeval_meta.agreement import PARAMETERS, REFERENCE_RATES, SDS, STUDY_RATES, study_rates
from dxeval_meta.hsproc.summaries import PREDICTED
from dxeval_meta.imperfect.priors import ReferencePriors


def named(kept: Mapping[str, Array], wanted: Collection[str], several: bool) -> dict[str, Array]:
    """Each parameter's draws. With `several` references, their rates are shaped (draw, reference)."""
    reference = kept["reference"] if several else kept["reference"][..., 0]
    draws = [
        *kept["summary"].T,
        *reference.swapaxes(0, 1),
        *kept["sd"].T,
        kept["correlation"],
        *kept["dependence"].T,
    ]
    pairs = zip(PARAMETERS, draws, strict=True)
    return {name: values for name, values in pairs if name in wanted}


def monitored(
    draws: Mapping[str, Array], references: Sequence[str], priors: ReferencePriors
) -> dict[str, Array]:
    """The draws of each number that must converge. A rate that is fixed at 1 has no R-hat."""
    found = {name: values for name, values in draws.items() if name not in REFERENCE_RATES}
    for rate, reference, values in by_reference(draws, references):
        if priors.of_reference(rate, reference):
            found[f"{rate}: {reference}" if reference else rate] = values
    return found


def by_reference(draws: Mapping[str, Array], references: Sequence[str]) -> list[tuple[str, str, Array]]:
    """The name of each reference's rate, that of the reference, and the draws."""
    return [
        (rate, reference, draws[rate].reshape(-1, len(references))[:, position])
        for position, reference in enumerate(references)
        for rate in REFERENCE_RATES
    ]


def new_study(draws: Mapping[str, Array], rng: np.random.Generator) -> dict[str, Array]:
    """The true rates of a study like those in the review."""
    summary, sd = ([draws[name] for name in names[:3]] for names in (STUDY_RATES, SDS))
    rates = study_rates(
        np.array(summary), np.array(sd), draws["correlation"], rng.standard_normal(np.shape(sd))
    )
    sensitivity, specificity, prevalence = rates
    with np.errstate(divide="ignore"):
        ppv = expit(logit(prevalence) + np.log(sensitivity) - np.log1p(-specificity))
        npv = expit(np.log(specificity) - np.log1p(-sensitivity) - logit(prevalence))
    return dict(zip(PREDICTED, [*rates, ppv, npv], strict=True))
