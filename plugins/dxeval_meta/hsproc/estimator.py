"""The HSPROC estimator: its options, and the steps from a review to a Fit."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    Analysis,
    Array,
    Caution,
    Context,
    Design,
    Draws,
    Fit,
    FitError,
    InputError,
    Parameter,
    Section,
    in_yaml,
)
from dxeval.mcmc import BayesianEstimator, Density, Posterior, require_jax
from dxeval_meta.cautions import CASE_CONTROL, ignored_pairing
from dxeval_meta.hsproc import evidence, summaries
from dxeval_meta.hsproc.markers import Markers, with_own_means
from dxeval_meta.hsproc.priors import Priors
from dxeval_meta.hsproc.review import CORRELATIONS, EFFECTS, INTERCEPTS, POSITIVE, SLOPES, arrange
from dxeval_meta.hsproc.summaries import PREDICTED, SHRUNKEN, SUMMARY
from dxeval_meta.lone_study import is_lone, lone_fit
from dxeval_meta.settings import (
    At,
    Settings,
    check_studies,
    covariate_names,
    joined_formula,
    settings_of,
)
from dxeval_meta.studies import CELLS, as_batch, fpr_grid

_MOST_TERMS = 30
_MOST_MARKERS = 4
#: Limits chains × draws × `_width`, and so memory to a few gigabytes.
_MOST_VALUES = 50_000_000


@frozen(kw_only=True)
class HSPROC(BayesianEstimator):
    """The Bayesian hierarchical summary predictive ROC model (Yue 2017), whose PROC curve is monotone.

    Parameters
    ----------
    test
        The column that names each row's marker. Each marker has its own curve, and a study may give several.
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
    common_shape
        Lets the categories of a covariate share one shape β, even where their studies contradict that.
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

    test: str | None = None
    covariates: tuple[str, ...] = ()
    accuracy: str | None = None
    threshold: str | None = None
    prevalence: str | None = None
    at: At = field(factory=dict)
    common_shape: bool = False
    priors: Priors = field(factory=Priors)

    def __attrs_post_init__(self) -> None:
        if self.test and (any(self.formulas.values()) or self.at or self.common_shape):
            raise InputError(
                "With `test`, HSPROC takes no covariates, `at` or `common_shape`. Choose markers with "
                "`where`. To adjust for covariates, leave `test` out and fit each marker alone with `by`."
            )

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
        correlations = CORRELATIONS if self.test else ()
        return (*SUMMARY, *curve, *POSITIVE, *INTERCEPTS, *slopes, *correlations, *PREDICTED, *SHRUNKEN)

    def covariate_names(self, design: Design) -> Collection[str]:
        return [self.test] if self.test else covariate_names(self.formulas)

    def check(self, data: xr.Dataset, design: Design) -> None:
        if is_lone(data):
            return
        settings, markers = self._layout(data, design)
        check_studies(data, design, settings)
        if markers.count > _MOST_MARKERS:
            raise InputError(
                f"{self.test} names {markers.count} markers, and HSPROC takes up to {_MOST_MARKERS}. "
                "Choose some with `where`, or fit each alone with `by`."
            )
        terms = sum(len(regression.names) - 1 for regression in settings.regressions.values())
        if terms > _MOST_TERMS:
            raise InputError(f"The formulas have {terms} terms in all, and HSPROC takes up to {_MOST_TERMS}.")
        most = _MOST_VALUES // _width(data, settings)
        if self.chains * (self.draws or 0) > most:
            raise InputError(f"For this review, chains × draws must be at most {most:,}, to fit in memory.")
        evidence.require_enough(_counts(data), settings, markers, self.priors)
        require_jax()

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        return lone_fit(data, SUMMARY) if is_lone(data) else super().fit(data, context)

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_meta.hsproc.report import section

        return section(analysis, HSPROC)

    def fit_one(self, data: xr.Dataset, context: Context) -> Fit:
        data = as_batch(data)
        settings, markers = self._layout(data, context.design)
        evidence.require_enough(_counts(data), settings, markers, self.priors)
        sampling, predicting, comparing, separating = context.rng.spawn(4)
        shared = self._shared_shape(data, settings, evolve(context, rng=separating))
        posterior = self._posterior(data, settings, markers, evolve(context, rng=sampling))
        if not context.detailed and "curve_sensitivity" in context.needs:
            # A whole block of replicates is held at once, and each has a hundred points.
            posterior = posterior.thinned(1000)

        fpr = fpr_grid(data, context.detailed)
        wanted = {*context.needs, *(("curve_sensitivity", *PREDICTED) if context.detailed else ())}
        found = [
            *summaries.hyperparameters(posterior.values, markers),
            *summaries.by_level(posterior, settings, wanted, fpr, predicting),
            *summaries.by_study(posterior, markers, wanted),
        ]
        listed = (*POSITIVE, *INTERCEPTS, *SLOPES, *CORRELATIONS)
        # Θ, μ_α and the SDs scale with β, so that two markers' cannot be compared.
        parameters = {
            name: Parameter(dims=dims, listed=name in listed, compared=name not in listed[1:])
            for name, _, dims in found
        }
        parameters["curve_specificity"] = Parameter(1 - fpr, ("fpr",), listed=False)
        labels: dict[str, Any] = _labels(settings, markers) | {"fpr": fpr, "study": markers.row_labels(data)}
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
            notes=[*settings.notes, *markers.notes],
            cautions=[
                *self._cautions(data, settings, markers, posterior, evolve(context, rng=comparing)),
                *shared,
            ],
            details=summaries.study_intervals(posterior, markers, context.level)
            | settings.details
            | markers.details(data)
            | posterior.details,
        )

    def _layout(self, data: xr.Dataset, design: Design) -> tuple[Settings, Markers]:
        category = {"threshold": f"C(`{self.test}`)", "accuracy": f"C(`{self.test}`)"} if self.test else {}
        settings = settings_of(data, self.formulas | category, self.at)
        if self.test and settings.levels:
            return with_own_means(settings), Markers.at_levels(data, design, settings)
        return settings, Markers.single(data.sizes["study"])

    def _posterior(
        self, data: xr.Dataset, settings: Settings, markers: Markers, context: Context
    ) -> Posterior:
        require_jax()
        from dxeval_meta.hsproc import coordinates

        studies = markers.study.max() + 1
        matrices = [
            np.ones((studies, 1)) if self.test else settings.regressions[effect].matrix[0]
            for effect in EFFECTS
        ]
        review, arrangement = arrange(_counts(data), matrices, self.priors, markers)
        labels = _labels(settings, markers)

        def monitor(kept: Mapping[str, Array]) -> dict[str, Array]:
            return dict(
                _columns(summaries.hyperparameters(arrangement.hyperparameters(kept), markers), labels)
            )

        density = Density(
            log_density=coordinates.log_density,
            keep=coordinates.keep,
            data=review,
            start=np.zeros(review.hyperparameters + review.successes.size),
            variances=coordinates.variances(review),
            monitor=monitor,
            pure=True,
        )
        affordable = int(np.clip(160_000 // _width(data, settings) // 250 * 250, 1000, 5000))
        posterior = self.sample(density, context, affordable if context.detailed else 1000)
        return evolve(posterior, values=arrangement.restored(posterior.values))

    def _shared_shape(self, data: xr.Dataset, settings: Settings, context: Context) -> list[Caution]:
        """Fit each category of real data alone, and refuse to give one shape to those that clearly differ."""
        if self.test or not context.detailed:
            return []
        alone, brief = HSPROC(priors=self.priors), evolve(context, detailed=False)

        def shape(rows: Array) -> Array:
            own = data.isel(study=rows)
            return alone._posterior(own, *alone._layout(own, context.design), brief).values["beta"].ravel()

        cautions = []
        on_curve = covariate_names(self.formulas | {"prevalence": None})
        for column in (name for name in on_curve if name in settings.categories):
            groups = evidence.large_categories(_counts(data), settings.categories[column][0])
            if text := evidence.unlike_shapes(column, {name: shape(rows) for name, rows in groups.items()}):
                remedy = f"To give each its own, write `test: {in_yaml(column)}` in place of the covariates."
                if not self.common_shape:
                    raise FitError(f"{text} {remedy} To share one all the same, add `common_shape: true`.")
                cautions.append(Caution("common_shape", f"{text} {remedy}", "serious"))
        return cautions

    def _cautions(
        self, data: xr.Dataset, settings: Settings, markers: Markers, posterior: Posterior, context: Context
    ) -> list[Caution]:
        cautions = [
            *evidence.coded_backwards(posterior, settings),
            *evidence.assumed_equal(posterior, settings),
        ]
        if reason := evidence.weakness(_counts(data), settings, markers):
            other = evolve(self, priors=evidence.rival_of(self.priors))
            rival = other._posterior(data, settings, markers, context)
            cautions.append(
                evidence.influence(reason, posterior, rival, self.priors, settings, context.level)
            )
        modelled = markers.studies_with_both.any()
        pairing = [] if modelled else ignored_pairing(data, context.design)
        return [*cautions, *pairing, *evidence.unpaired(markers), CASE_CONTROL]


def _counts(data: xr.Dataset) -> Array:
    return np.array([data.variables[cell].values[0] for cell in CELLS])


def _width(data: xr.Dataset, settings: Settings) -> int:
    """Roughly what one draw costs in memory, in studies. A level's curve is as large as 20 of them."""
    return max(data.sizes["study"], 20 * len(settings.levels), 20)


def _labels(settings: Settings, markers: Markers) -> dict[str, Any]:
    terms = {f"{effect}_term": each.names[1:] for effect, each in settings.regressions.items()}
    return settings.labels | terms | {"markers": markers.pairs}


def _columns(parameters: summaries.Named, labels: Mapping[str, Any]) -> Iterator[tuple[str, Array]]:
    """Each scalar's name and draws."""
    for name, draws, dims in parameters:
        if dims:
            yield from zip((f"{name}: {label}" for label in labels[dims[0]]), draws.T, strict=True)
        else:
            yield name, draws
