"""The estimator `latent_class`."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    Array,
    Context,
    Design,
    Fit,
    FitError,
    InputError,
    OneAtATime,
    counted,
    listed,
    validators,
)
from dxeval_paired.counts import STATUSES
from dxeval_paired.latent import appraisal
from dxeval_paired.latent.deviance import goodness_of_fit
from dxeval_paired.latent.identifiability import priors_needed, residual_df, unidentified
from dxeval_paired.latent.likelihood import LatentPosterior, Likelihood
from dxeval_paired.latent.model import DEPENDENCES, RATES, LatentModel
from dxeval_paired.latent.priors import LEAST_WEIGHT, MILD_DEPENDENCE, LatentPriors
from dxeval_paired.latent.sampler import sample

if TYPE_CHECKING:
    from dxeval import Analysis, Section

MOST_POPULATIONS = 20
#: Of chains × draws, so that they fit in memory.
_MOST_DRAWS = 1_000_000
_EM_STARTS = 16


@frozen(kw_only=True)
class LatentClass(OneAtATime):
    """Accuracy with no reference standard, from a Bayesian model of two classes that nobody observed.

    Parameters
    ----------
    priors
        What is known from elsewhere. Two tests in one population need at least two informative priors.
    dependent
        Pairs of tests that may err together, such as `[[stool, serology]]`. Other tests are independent.
    chains
        The number of Markov chains. By default 64; 16 for large tables and in simulations.
    draws
        Kept from each chain.
    """

    name = "latent_class"
    called = "latent class model"
    gives_way = True
    designs = ("paired_tests",)

    priors: LatentPriors = field(factory=LatentPriors)
    dependent: tuple[tuple[str, str], ...] = ()
    chains: int | None = field(default=None, validator=validators.between(4, 1024))
    draws: int = field(default=400, validator=validators.between(10, _MOST_DRAWS // 4))

    def __attrs_post_init__(self) -> None:
        if (self.chains or 64) * self.draws > _MOST_DRAWS:
            raise InputError(f"chains × draws must be at most {_MOST_DRAWS:,}, to fit in memory.")
        if not self.dependent and self.priors.dependence != MILD_DEPENDENCE:
            raise InputError("There is a prior of dependence, but no pair. Name one: `dependent: [[a, b]]`.")

    def supplies(self, design: Design) -> Collection[str]:
        return (*RATES, *(DEPENDENCES if self.dependent else ()))

    def model(self, data: xr.Dataset, design: Design) -> LatentModel:
        strata: tuple[str, ...] = getattr(design, "strata", ())
        prefix = f"{strata[0]} = " if len(strata) == 1 else ""
        populations = [label.removeprefix(prefix) for label in data["stratum_label"].values.tolist()]
        return LatentModel.of(data["test_label"].values.tolist(), populations, self.dependent)

    def check(self, data: xr.Dataset, design: Design) -> None:
        has_reference = "cell_count" in data or data["diseased"].values.any() or data["healthy"].values.any()
        if has_reference and getattr(design, "disease", None):
            raise FitError(
                "latent_class is for a study with no reference standard. If yours is imperfect, list it "
                "among the `tests`, and set `disease: null`."
            )
        if getattr(design, "case_control", False):
            raise FitError("latent_class needs patients who were not chosen by their results or status.")
        if data.sizes["test"] < 2:
            raise FitError("latent_class needs at least two tests.")
        if data.sizes["stratum"] > MOST_POPULATIONS:
            raise FitError(
                f"`strata` gives {data.sizes['stratum']} populations, and latent_class takes up to "
                f"{MOST_POPULATIONS}. Merge those whose prevalences should be alike."
            )
        model = self.model(data, design)
        known = self.priors.informative(model)
        if needed := priors_needed(model, known):
            raise FitError(_not_identified(model, known, needed))

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        self.check(data, context.design)
        return super().fit(data, context)

    def fit_one(self, data: xr.Dataset, context: Context) -> Fit:
        model = self.model(data, context.design)
        counts = np.sum([data[status].values for status in STATUSES], axis=0)
        for population, own in zip(model.populations, counts, strict=True):
            if not own.any():
                raise FitError(f"There is no patient{population and f' in {population}'}.")
        likelihood = Likelihood.of(model, counts)
        chains = self.chains or (64 if context.detailed and len(likelihood.counts) <= 128 else 16)
        density = LatentPosterior.of(likelihood, self.priors.shapes(model))
        posterior = sample(density, chains, self.draws, context.rng)
        values = np.column_stack(list(posterior.values.values())).T
        fit = Fit(
            {name: model.parameter(name) for name in model.dims},
            posterior.draws,
            labels=model.labels,
            compare="test",
            unconverged=posterior.unconverged,
        )
        expected = None
        if df := residual_df(model):
            best, deviance = likelihood.maximum(values[:, :: max(1, values.shape[1] // _EM_STARTS)])
            expected = counts.sum(axis=1, keepdims=True) * model.chances(best)[..., 0]
            check = goodness_of_fit(model, counts, best, deviance, df, context.rng)
            fit = evolve(fit, hypotheses={"goodness_of_fit": check})
        if not context.detailed:
            return fit
        fit = evolve(fit, details=posterior.details | appraisal.agreement(counts, expected))
        return evolve(fit, cautions=list(appraisal.cautions_of(fit, model, self.priors, counts, values)))

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_paired.latent.report import section

        return section(analysis, LatentClass)


def _not_identified(model: LatentModel, known: Array, needed: int) -> str:
    open_rates = [appraisal.called(row) for row in unidentified(model, known) if row[0] in RATES]
    study = f"{counted(len(model.tests), 'test')} in {counted(len(model.populations), 'population')}"
    pairs = f", with {counted(len(model.pairs), 'dependent pair')}," if model.pairs else ""
    others = (
        "another test" if model.pairs else "another test, or a population of another prevalence (`strata`)"
    )
    return (
        f"The model of {study}{pairs} is not identified: very different accuracies fit any data equally "
        f"well. It needs {counted(needed, 'more informative prior')}, from among {listed(open_rates)}. "
        "Write one as `priors: {specificity: {TEST: {type: beta, between: [0.9, 0.99]}}}`. A beta prior "
        f"counts if a + b is at least {LEAST_WEIGHT}. It may help instead to add {others}."
    )
