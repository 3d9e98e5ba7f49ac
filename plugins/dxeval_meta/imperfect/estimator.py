"""The estimator: its options, and the steps from a review to a Fit."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    Analysis,
    Array,
    Context,
    Design,
    Draws,
    Fit,
    FitError,
    InputError,
    Parameter,
    Section,
    listed,
    unpack_covariates,
    validators,
)
from dxeval.mcmc import BayesianEstimator, Density, Effort, require_jax, sample
from dxeval_meta.agreement import DEPENDENCES, PARAMETERS, REFERENCE_RATES, SDS, STUDY_RATES
from dxeval_meta.hsproc.summaries import PREDICTED, interval
from dxeval_meta.imperfect import cautions, summaries
from dxeval_meta.imperfect.inputs import approximate, both_results, model_of
from dxeval_meta.imperfect.priors import ReferencePriors
from dxeval_meta.lone_study import is_lone, lone_fit
from dxeval_meta.studies import CELLS, refuse_repeats

_NO_PRIORS = (
    "Give priors for the reference standard's sensitivity and specificity: the counts cannot tell how good "
    "it is. For example, `priors: {reference_sensitivity: {type: beta, between: [0.6, 0.9]}, "
    "reference_specificity: {type: beta, between: [0.95, 0.995]}}`, where each range is one that you are 95% "
    "sure of. A rate that is known to be perfect may be given as 1."
)
_MOST_REFERENCES = 20
_MOST_DRAWS = 1_000_000
#: From each chain: for real data, and for a simulated review.
_DRAWS, _FEWER_DRAWS = 5000, 1500
_POINT = STUDY_RATES[:2]


@frozen(kw_only=True)
class ImperfectReference(BayesianEstimator):
    """A Bayesian latent class model, for a review whose reference standard makes errors.

    Parameters
    ----------
    priors
        By parameter. `reference_sensitivity` and `reference_specificity` must be given, each as
        `{type: beta, between: [0.6, 0.9]}`, `{type: beta, a: 14, b: 6}` or 1, or as those by reference.
    reference
        The column that names each study's reference standard, if they differ.
    reference_varies
        Whether a reference's accuracy differs between the studies that use it.
    dependence
        `positive` lets the two tests tend to err in the same patients. With `none` they err independently.
    draws
        Kept from each chain. By default 5,000, and 1,500 in simulations.
    """

    name: ClassVar[str] = "imperfect_reference"
    called = "imperfect-reference model"
    designs: ClassVar[tuple[str, ...]] = ("meta_analysis",)
    proc_style: ClassVar[str] = ""
    corrects_reference: ClassVar[bool] = True

    priors: ReferencePriors = field(factory=ReferencePriors)
    reference: str | None = None
    reference_varies: bool = True
    dependence: Literal["positive", "none"] = "positive"
    target_acceptance: float = field(default=0.8, validator=validators.inside(0, 1))

    def __attrs_post_init__(self) -> None:
        given = [getattr(self.priors, rate) for rate in REFERENCE_RATES]
        if not all(given):
            raise InputError(_NO_PRIORS)
        if not self.reference and any(isinstance(each, Mapping) for each in given):
            raise InputError(
                "The priors name several references. Say which column names them, in `reference`."
            )
        if self.chains * (self.draws or 0) > _MOST_DRAWS:
            raise InputError(f"chains × draws must be at most {_MOST_DRAWS:,}, to fit in memory.")

    def supplies(self, design: Design) -> Collection[str]:
        return (*self._parameters, *PREDICTED)

    @property
    def _parameters(self) -> list[str]:
        """A rate that is fixed at 1 cannot vary, and leaves no errors to be dependent."""
        absent = set()
        for rate, sd, dependence in zip(REFERENCE_RATES, SDS[3:], DEPENDENCES, strict=True):
            fixed = self.priors.is_fixed(rate)
            if fixed or not self.reference_varies:
                absent.add(sd)
            if fixed or self.dependence == "none":
                absent.add(dependence)
        return [name for name in PARAMETERS if name not in absent]

    def covariate_names(self, design: Design) -> Collection[str]:
        return [self.reference] if self.reference else []

    def check(self, data: xr.Dataset, design: Design) -> None:
        if is_lone(data):
            return
        if not getattr(design, "independent", False):
            refuse_repeats(data, {})
        self._review(data.isel(replicate=0))
        require_jax()

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        if not is_lone(data):
            return super().fit(data, context)
        fit = lone_fit(data, STUDY_RATES[:3])
        return evolve(fit, cautions=[*fit.cautions, cautions.UNCORRECTED])

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_meta.imperfect.report import section

        return section(analysis, ImperfectReference)

    def fit_one(self, data: xr.Dataset, context: Context) -> Fit:
        counts, _, references = self._review(data)
        sampling, predicting, perfect, independent = (
            evolve(context, rng=rng) for rng in context.rng.spawn(4)
        )
        density = self._density(data, partial(summaries.monitored, references=references, priors=self.priors))
        posterior = self.sample(density, sampling, _DRAWS if context.detailed else _FEWER_DRAWS)
        draws = self._named(posterior.values)
        if context.detailed or set(PREDICTED) & set(context.needs):
            draws |= summaries.new_study(draws, predicting.rng)
        fit = Fit(
            {
                name: Parameter(
                    dims=("reference",) * (values.ndim - 1), listed=name not in (*STUDY_RATES[:3], *PREDICTED)
                )
                for name, values in draws.items()
            },
            Draws(draws, chains=self.chains),
            labels={"reference": references} if self.reference else {},
            unconverged=posterior.unconverged,
        )
        if not context.detailed:
            return fit
        flawless = evolve(self.priors, reference_sensitivity=1, reference_specificity=1)
        refits = {
            "perfect_reference": partial(evolve(self, priors=flawless)._refit, data, perfect, thinning=2)
        }
        if draws.keys() & DEPENDENCES:
            refits["no_dependence"] = partial(
                evolve(self, dependence="none")._refit, data, independent, thinning=3
            )
        return evolve(
            fit,
            cautions=[
                *cautions.on_priors(self.priors, references, draws),
                *cautions.on_studies(data, counts),
                *([] if self.reference else cautions.unused_column(context.table)),
                *cautions.always(data, context.design),
            ],
            details={
                "members": np.ones((1, counts.shape[1]), bool),
                "only_level": np.array([""], dtype=object),
                **posterior.details,
                **refits,
            },
        )

    def _review(self, data: xr.Dataset) -> tuple[Array, Array, list[str]]:
        """The counts (cell, study), which reference each study used (reference, study), and their names."""
        counts = np.array([data.variables[cell].values for cell in CELLS])
        if both_results(counts).sum() < 2:
            raise FitError(
                "This model needs at least two studies that have both positive and negative results of the "
                "reference standard. For a single study, use `latent_class` with the design `paired_tests`."
            )
        own = np.full(counts.shape[1], "")
        if self.reference:
            if (values := unpack_covariates(data).get(self.reference)) is None:
                raise InputError(f"The data has no column {self.reference!r}.")
            own = np.array([each if isinstance(each, str) else f"{each:.10g}" for each in values])
            if (blank := np.isin(own, ["", "nan"])).any():
                raise InputError(
                    f"{self.reference} names no reference standard for "
                    f"{listed(data.variables['study_label'].values[blank], 5)}. Fill it in, or leave the "
                    "study out by `where`."
                )
        references = np.unique(own).tolist()
        if len(references) > _MOST_REFERENCES:
            raise InputError(
                f"{self.reference} names {len(references)} reference standards ({listed(references, 3)}), "
                f"and the model takes up to {_MOST_REFERENCES}. Give the same name to those that are alike."
            )
        self.priors.check(references)
        return counts, own == np.array(references)[:, None], references

    def _named(self, kept: Mapping[str, Array]) -> dict[str, Array]:
        return summaries.named(kept, self._parameters, several=bool(self.reference))

    def _density(
        self, data: xr.Dataset, monitor: Callable[[dict[str, Array]], Mapping[str, Array]]
    ) -> Density:
        require_jax()
        from dxeval_meta.imperfect import density

        model = model_of(*self._review(data), self.priors, self.reference_varies, self.dependence != "none")
        return Density(
            log_density=density.log_density,
            keep=density.keep,
            data=(model, approximate(model)),
            start=density.start(model),
            # From further off, a study may start with its diseased and healthy exchanged, and stay so.
            scatter=0.5,
            reach=2 if model.uncertain.any() else 1,
            monitor=lambda kept: monitor(self._named(kept)),
            pure=True,
        )

    def _refit(self, data: xr.Dataset, context: Context, thinning: int) -> Array:
        """For sensitivity and specificity: the median, the two limits, and 1 if their chains converged."""
        density = self._density(data, lambda draws: {rate: draws[rate] for rate in _POINT})
        effort = Effort(draws=400, warmup=500, target_acceptance=self.target_acceptance, thinning=thinning)
        posterior = sample(density, effort, context.rng, progress=context.progress)
        draws, converged = self._named(posterior.values), not posterior.unconverged
        return np.array([[*interval(draws[rate], context.level), converged] for rate in _POINT])
