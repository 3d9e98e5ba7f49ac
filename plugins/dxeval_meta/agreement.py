"""How an index test and an imperfect reference standard agree, when the disease itself is not seen."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from dxeval import Array, Estimator
from dxeval.stats import dependent_cells

REFERENCE_RATES = ("reference_sensitivity", "reference_specificity")
#: A study's five rates, in the order that every array has them.
STUDY_RATES = ("sensitivity", "specificity", "prevalence", *REFERENCE_RATES)
#: The SD of each one's logit between studies.
SDS = tuple(f"sd_{rate}" for rate in STUDY_RATES)
DEPENDENCES = ("dependence_diseased", "dependence_healthy")
PARAMETERS = (*STUDY_RATES, *SDS, "correlation", *DEPENDENCES)


def corrects_reference(estimator: Estimator) -> bool:
    """Whether it allows for the reference's errors, as it says by a class variable of this name."""
    return getattr(estimator, "corrects_reference", False)


def study_rates(summary: Array, sd: Array, correlation: Array | float, deviates: Array) -> Array:
    """Rates on the first axis, from independent standard normals. The first two logits are correlated."""
    first, second, *others = deviates
    second = correlation * first + np.sqrt(1 - correlation**2) * second
    return expit(logit(summary) + sd * np.array([first, second, *others]))


def cell_chances(rates: Any, dependence: Any, xp: Any = np) -> list[Any]:
    """The chances of TP, FP, FN and TN against the reference, from `STUDY_RATES` and `DEPENDENCES`."""
    sensitivity, specificity, prevalence, reference_sensitivity, reference_specificity = rates
    diseased = dependent_cells(sensitivity, reference_sensitivity, dependence[0], xp)
    # In the healthy a correct result is negative, so their cells come in the opposite order.
    healthy = dependent_cells(specificity, reference_specificity, dependence[1], xp)[::-1]
    return [prevalence * ill + (1 - prevalence) * well for ill, well in zip(diseased, healthy, strict=True)]
