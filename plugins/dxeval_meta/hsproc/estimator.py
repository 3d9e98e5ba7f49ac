"""The HSPROC estimator: its options, and the steps from a review to a Fit."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import Analysis, Array, Caution, Context, Design, Draws, Fit, InputError, Parameter, Section
from dxeval.mcmc import BayesianEstimator, Density, Posterior, require_jax
from dxeval_meta.cautions import CASE_CONTROL, ignored_pairing
from dxeval_meta.hsproc import evidence, summaries
from dxeval_meta.hsproc.priors import Priors
from dxeval_meta.hsproc.review import EFFECTS, INTERCEPTS, POSITIVE, SLOPES, arrange
from dxeval_meta.hsproc.summaries import PREDICTED, RATES, SHRUNKEN
from dxeval_meta.lone_study import is_lone, lone_fit
from dxeval_meta.settings import (
    At,
    Settings,
    check_studies,
    covariate_names,
    joined_formula,
    settings_of,
)
from dxeval_meta.studies import CELLS, fpr_grid

_MOST_TERMS = 30
#: Limits chains × draws × `_width`, and so memory to a few gigabytes.
_MOST_VALUES = 50_000_000


@frozen(kw_only=True)
class HSPROC(BayesianEstimator):
    """The Bayesian hierarchical summary predictive ROC model (Yue 2017), whose PROC curve is monotone.

    Parameters
    ----------
    covariates
        A formula, or a list of columns, for both accuracy and threshold.
    accuracy
        A formula for the accuracy α, in place of `covariates`.
    threshold
        A formula for the threshold θ, in place of `covariates`.
    prevalence
        A formula for logit prevalence.
    at
        The covariates' values at which estimands are reported. By default, each category and each mean.
    priors
        By parameter, such as `{sigma_alpha: {type: half_normal, sd: 1}}`. By default the means are normal
        with SD 100, the SDs uniform from 0 to 100, and β exponential with median 1.
    draws
        Kept from each chain. By default 5,000; fewer for large reviews, and 1,000 in simulations.
    """

    name: ClassVar[str] = "hsproc"
    called = "HSPROC"
    designs: ClassVar[tuple[str, ...]] = ("meta_analysis",)
    proc_style: ClassVar[str] = "direct"

    covariates: tuple[str, ...] = ()
    accuracy: str | None = None
    threshold: str | None = None
    prevalence: str | None = None
    at: At = field(factory=dict)
    priors: Priors = field(factory=Priors)

    @property
    def formulas(self) -> dict[str, str | None]:
        return {
            "threshold": self.threshold or joined_formula(self.covariates),
            "accuracy": self.accuracy or joined_formula(self.covariates),
            "prevalence": self.prevalence,
        }

    def supplies(self, design: Design) -> Collection[str]:
        slopes = [slope for slope, formula in zip(SLOPES, self.formulas.values(), strict=True) if formula]
        curve = ("curve_sensitivity", "curve_specificity", "auc")
        return (*RATES[:3], *curve, *POSITIVE, *INTERCEPTS, *slopes, *PREDICTED, *SHRUNKEN)

    def covariate_names(self, design: Design) -> Collection[str]:
        return covariate_names(self.formulas)

    def check(self, data: xr.Dataset, design: Design) -> None:
        if is_lone(data):
            return
        settings = settings_of(data, self.formulas, self.at)
        check_studies(data, design, settings)
        terms = sum(len(regression.names) - 1 for regression in settings.regressions.values())
        if terms > _MOST_TERMS:
            raise InputError(f"The formulas have {terms} terms in all, and HSPROC takes up to {_MOST_TERMS}.")
        most = _MOST_VALUES // _width(data, settings)
        if self.chains * (self.draws or 0) > most:
            raise InputError(f"For this review, chains × draws must be at most {most:,}, to fit in memory.")
        evidence.require_enough(_counts(data), settings, self.priors)
        require_jax()

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        return lone_fit(data, RATES[:3]) if is_lone(data) else super().fit(data, context)

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_meta.hsproc.report import section

        return section(analysis, HSPROC)

    def fit_one(self, data: xr.Dataset, context: Context) -> Fit:
        data = _as_batch(data)
        settings = settings_of(data, self.formulas, self.at)
        evidence.require_enough(_counts(data), settings, self.priors)
        sampling, predicting, comparing = context.rng.spawn(3)
        posterior = self._posterior(data, settings, self.priors, evolve(context, rng=sampling))
        if not context.detailed and "curve_sensitivity" in context.needs:
            # A whole block of replicates is held at once, and each has a hundred points.
            posterior = posterior.thinned(1000)

        fpr = fpr_grid(data, context.detailed)
        wanted = {*context.needs, *(("curve_sensitivity", *PREDICTED) if context.detailed else ())}
        found = [
            *summaries.hyperparameters(posterior),
            *summaries.by_level(posterior, settings, wanted, fpr, predicting),
            *summaries.by_study(posterior, wanted),
        ]
        listed = (*POSITIVE, *INTERCEPTS, *SLOPES)
        parameters = {name: Parameter(dims=dims, listed=name in listed) for name, _, dims in found}
        parameters["curve_specificity"] = Parameter(1 - fpr, ("fpr",), listed=False)
        labels: dict[str, Any] = settings.labels | {"fpr": fpr, "study": data.variables["study_label"].values}
        labels |= {f"{effect}_term": each.names[1:] for effect, each in settings.regressions.items()}
        used = {dim for parameter in parameters.values() for dim in parameter.dims}
        fit = Fit(
            parameters,
            Draws({name: draws for name, draws, _ in found}, chains=self.chains),
            labels={dim: values for dim, values in labels.items() if dim in used},
            compare=settings.compare,
            unconverged=posterior.unconverged,
        )
        if not context.detailed:
            return fit
        return evolve(
            fit,
            notes=settings.notes,
            cautions=self._cautions(data, settings, posterior, evolve(context, rng=comparing)),
            details=summaries.study_intervals(posterior, context.level)
            | settings.details
            | posterior.details,
        )

    def _posterior(self, data: xr.Dataset, settings: Settings, priors: Priors, context: Context) -> Posterior:
        require_jax()
        from dxeval_meta.hsproc import coordinates

        matrices = [settings.regressions[effect].matrix[0] for effect in EFFECTS]
        review, arrangement = arrange(_counts(data), matrices, priors)

        def hyperparameters(kept: Mapping[str, Array]) -> dict[str, Array]:
            columns = np.hstack([kept["positive"], *arrangement.coefficients(kept["coefficients"]).values()])
            return dict(zip(_hyperparameter_names(settings), columns.T, strict=True))

        variances = np.ones(review.hyperparameters + review.successes.size)
        # The log of an SD is known better the more studies there are.
        variances[1 : len(POSITIVE)] = 2 / review.successes.shape[1]
        density = Density(
            log_density=coordinates.log_density,
            keep=coordinates.keep,
            data=review,
            start=np.zeros_like(variances),
            variances=variances,
            monitor=hyperparameters,
            pure=True,
        )
        affordable = int(np.clip(160_000 // _width(data, settings) // 250 * 250, 1000, 5000))
        posterior = self.sample(density, context, affordable if context.detailed else 1000)
        return evolve(posterior, values=arrangement.restored(posterior.values))

    def _cautions(
        self, data: xr.Dataset, settings: Settings, posterior: Posterior, context: Context
    ) -> list[Caution]:
        cautions = [
            *evidence.coded_backwards(posterior, settings),
            *evidence.assumed_equal(posterior, settings),
        ]
        if reason := evidence.weakness(_counts(data), settings):
            rival = self._posterior(data, settings, evidence.rival_of(self.priors), context)
            cautions.append(
                evidence.influence(reason, posterior, rival, self.priors, settings, context.level)
            )
        return [*cautions, *ignored_pairing(data, context.design), CASE_CONTROL]


def _as_batch(data: xr.Dataset) -> xr.Dataset:
    """One review with its replicate axis back, as the helpers that all three models share expect."""
    varying = [name for name, each in data.variables.items() if name in CELLS or "column" in each.attrs]
    return data.assign({name: data.variables[name].set_dims(("replicate", "study")) for name in varying})


def _counts(data: xr.Dataset) -> Array:
    return np.array([data.variables[cell].values[0] for cell in CELLS])


def _width(data: xr.Dataset, settings: Settings) -> int:
    """Roughly what one draw costs in memory, in studies. A level's curve is as large as 20 of them."""
    return max(data.sizes["study"], 20 * len(settings.levels), 20)


def _hyperparameter_names(settings: Settings) -> list[str]:
    names = list(POSITIVE)
    for effect, intercept, slope in zip(EFFECTS, INTERCEPTS, SLOPES, strict=True):
        names += [intercept, *(f"{slope}: {term}" for term in settings.regressions[effect].names[1:])]
    return names
