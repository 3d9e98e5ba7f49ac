"""The priors of the latent class model."""

from collections.abc import Mapping

import numpy as np
from attrs import frozen

from dxeval import Array, InputError, suggestion
from dxeval.mcmc import Beta
from dxeval_paired.latent.model import DEPENDENCES, LatentModel

#: A prior is informative if a + b, its weight in patients, is at least this.
LEAST_WEIGHT = 5
UNIFORM, MILD_DEPENDENCE = Beta(a=1, b=1), Beta(a=1, b=3)


@frozen(kw_only=True)
class LatentPriors:
    """Beta priors. A rate that has none is uniform.

    Parameters
    ----------
    sensitivity, specificity
        By the test's name: `{stool: {type: beta, between: [0.05, 0.45]}}`.
    prevalence
        One for all the populations, or by their names.
    dependence
        Of each dependent pair, in the diseased and in the healthy.
    """

    sensitivity: Mapping[str, Beta] | None = None
    specificity: Mapping[str, Beta] | None = None
    prevalence: Mapping[str, Beta] | Beta = UNIFORM
    dependence: Beta = MILD_DEPENDENCE

    def by_row(self, model: LatentModel) -> list[Beta]:
        """For each of the model's rows."""
        given = {
            "prevalence": self.prevalence,
            "sensitivity": self.sensitivity or {},
            "specificity": self.specificity or {},
        } | dict.fromkeys(DEPENDENCES, self.dependence)
        for name, prior in given.items():
            kind, known = ("population", model.populations) if name == "prevalence" else ("test", model.tests)
            for label in prior if isinstance(prior, Mapping) else ():
                if label not in known:
                    hint = suggestion(label, known) if any(known) else "Populations are named by `strata`."
                    raise InputError(f"The prior of {name} names {label!r}, which is no {kind} here. {hint}")
        return [
            prior.get(label or model.populations[0], UNIFORM)
            if isinstance(prior := given[name], Mapping)
            else prior
            for name, label in model.rows
        ]

    def shapes(self, model: LatentModel) -> Array:
        """(a or b, row, 1)"""
        return np.array([prior.shapes for prior in self.by_row(model)], dtype=float).T[..., None]

    def informative(self, model: LatentModel) -> Array:
        return self.shapes(model).sum(axis=(0, 2)) >= LEAST_WEIGHT
