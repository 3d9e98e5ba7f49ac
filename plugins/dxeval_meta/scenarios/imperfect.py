"""A population of studies whose counts are against a reference standard that makes errors."""

from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import Fit, InputError, Parameter, validators
from dxeval_meta.agreement import DEPENDENCES, PARAMETERS, SDS, STUDY_RATES, cell_chances, study_rates
from dxeval_meta.scenarios.population import CORRELATION, PROBABILITY, Population, review_of

_SHARE = validators.between(0, 1)


@frozen(kw_only=True)
class ImperfectReferenceScenario(Population):
    """Studies that compare a test with a reference standard that makes errors.

    Parameters
    ----------
    sensitivity, specificity
        The median study's, against the true disease.
    reference_sensitivity, reference_specificity
        Those of its reference standard.
    sd_sensitivity, sd_specificity, sd_prevalence, sd_reference_sensitivity, sd_reference_specificity
        Between-study SDs of the five logits.
    correlation
        Between the logits of sensitivity and specificity.
    dependence_diseased, dependence_healthy
        The two tests' covariance in each group, as a share of the largest possible.
    """

    name: ClassVar[str] = "imperfect_reference"

    sensitivity: float = field(validator=PROBABILITY)
    specificity: float = field(validator=PROBABILITY)
    reference_sensitivity: float = field(validator=_SHARE)
    reference_specificity: float = field(validator=_SHARE)
    sd_sensitivity: float = field(default=0.5, validator=validators.not_negative)
    sd_specificity: float = field(default=0.5, validator=validators.not_negative)
    sd_prevalence: float = field(default=0.8, validator=validators.not_negative)
    sd_reference_sensitivity: float = field(default=0.0, validator=validators.not_negative)
    sd_reference_specificity: float = field(default=0.0, validator=validators.not_negative)
    correlation: float = field(default=0.0, validator=CORRELATION)
    dependence_diseased: float = field(default=0.0, validator=_SHARE)
    dependence_healthy: float = field(default=0.0, validator=_SHARE)

    def __attrs_post_init__(self) -> None:
        if self.group_effect:
            raise InputError("An imperfect_reference scenario takes no group_effect.")
        if self.reference_sensitivity + self.reference_specificity <= 1:
            raise InputError("The reference's sensitivity and specificity must sum to more than 1.")

    def truth(self) -> Fit:
        return Fit({name: Parameter(np.array([getattr(self, name)], dtype=float)) for name in PARAMETERS})

    def draw(self, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        summary, sd, dependence = (
            np.array([getattr(self, name) for name in names])[:, None, None]
            for names in (STUDY_RATES, SDS, DEPENDENCES)
        )
        rates = study_rates(summary, sd, self.correlation, rng.standard_normal((5, replicates, self.studies)))
        patients = np.add(*self.patients(rates[2], rng))
        cells = rng.multinomial(patients, np.stack(cell_chances(rates, dependence), axis=-1))
        return review_of(np.moveaxis(cells, -1, 0).astype(float), np.arange(self.studies), {})
