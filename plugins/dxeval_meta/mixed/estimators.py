"""The estimators `bivariate` and `trivariate`."""

from collections.abc import Collection
from typing import Any, ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    Analysis,
    Context,
    Convention,
    Covariance,
    Design,
    Estimator,
    Fit,
    InputError,
    Parameter,
    Section,
    validators,
)
from dxeval_meta.lone_study import is_lone, lone_fit
from dxeval_meta.mixed.appraisal import cautions_of, details_of, notes_of
from dxeval_meta.mixed.covariate_tests import effects, likelihood_ratio_tests
from dxeval_meta.mixed.fitting import fit_layout
from dxeval_meta.mixed.funnel import deeks_test
from dxeval_meta.mixed.influence import leave_one_out, study_labels
from dxeval_meta.mixed.layout import (
    PAIRS,
    Layout,
    Pair,
    Structure,
    every_structure,
    layout_of,
)
from dxeval_meta.mixed.summaries import ACCURACY, HSROC, summarise
from dxeval_meta.settings import (
    At,
    check_studies,
    covariate_names,
    joined_formula,
    settings_of,
)
from dxeval_meta.studies import fpr_grid

_CURVE = ("curve_sensitivity", "curve_specificity")
_REMAINING = ("remaining_sensitivity", "remaining_specificity")
_UNSETTLED = (
    "The maximum likelihood could not be pinned down, which happens when nearly every study is at 0% or "
    "100%. Try `fixed`, or hsproc with informative priors."
)


@frozen(kw_only=True)
class MixedModel(Estimator):
    """Exact binomial outcomes with normal random effects on their logits, by maximum likelihood.

    Parameters
    ----------
    covariates
        A formula, or a list of columns, for both sensitivity and specificity.
    sensitivity
        A formula for sensitivity alone, added to `covariates`.
    specificity
        A formula for specificity alone, added to `covariates`.
    at
        For each covariate, the values at which estimands are reported. By default these are all levels of a
        category, and the mean of a numeric term.
    separate_covariances
        Give each level of the categorical covariates its own between-study covariance.
    inference
        `small_sample` uses t intervals and corrected tests, which hold their level with few studies. `wald`
        uses normal intervals and uncorrected tests, as Stata does.
    nodes
        Quadrature nodes in each dimension. By default they are increased until the likelihood settles.
    """

    designs: ClassVar[tuple[str, ...]] = ("meta_analysis",)
    proc_style: ClassVar[str] = "indirect"

    covariates: tuple[str, ...] = ()
    sensitivity: str | None = None
    specificity: str | None = None
    at: At = field(factory=dict)
    separate_covariances: bool = False
    inference: Literal["small_sample", "wald"] = "small_sample"
    nodes: int | None = field(default=None, validator=validators.between(5, 51))
    covariance: Any = "unstructured"
    fixed: tuple[Any, ...] = ()

    @property
    def is_paired(self) -> bool:
        return False

    def formulas(self) -> dict[str, str | None]:
        """For each outcome, its formula if it has one."""
        return {name: joined_formula([*self.covariates, getattr(self, name)]) for name in ACCURACY}

    def structures(self) -> list[Structure]:
        """The covariance structures to fit: one, or all of them for AIC to choose from."""
        random = [name for name in self.formulas() if name not in self.fixed]
        pairs = [pair for pair in PAIRS if set(pair.split("_")) <= set(random)]
        if self.covariance == "aic":
            return every_structure(pairs)
        named: dict[str, Any] = {
            "unstructured": pairs,
            "partial": ["sensitivity_specificity"],
            "independent": [],
        }
        wanted = named[self.covariance] if isinstance(self.covariance, str) else self.covariance
        return [tuple(pair for pair in pairs if pair in wanted)]

    def layout(self, data: xr.Dataset) -> Layout:
        settings = settings_of(data, self.formulas(), self.at)
        if self.separate_covariances and (not settings.levels or (settings.study_levels < 0).any()):
            raise InputError(
                "separate_covariances needs categorical covariates, and every study at a reported level."
            )
        return layout_of(
            data, settings, self.structures(), self.fixed, self.separate_covariances, self.is_paired
        )

    def supplies(self, design: Design) -> Collection[str]:
        outcomes = self.formulas()
        return {
            *(prefix + name for name in outcomes for prefix in ("", "logit_")),
            *(f"variance_{name}" for name in outcomes if name not in self.fixed),
            *(PAIRS[pair][2] for structure in self.structures() for pair in structure),
            *(f"predicted_{name}" for name in ACCURACY),
            *(["coefficient"] if any(outcomes.values()) else []),
            *(*HSROC, *_CURVE, *_REMAINING, "auc"),
        }

    def covariate_names(self, design: Design) -> Collection[str]:
        return covariate_names(self.formulas())

    def check(self, data: xr.Dataset, design: Design) -> None:
        if not is_lone(data):
            check_studies(data, design, self.layout(data).settings)

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        if is_lone(data):
            return lone_fit(data, tuple(self.formulas()))
        layout, corrected = self.layout(data), self.inference == "small_sample"
        fitted, labels = fit_layout(layout, self.nodes), layout.settings.labels
        fpr = None
        if context.detailed or any(name in context.needs for name in _CURVE):
            labels["fpr"] = fpr = fpr_grid(data, context.detailed)
        parameters, roots = summarise(layout, fitted, fpr, context.needs)

        hypotheses = {}
        if any(layout.terms):
            regressions = layout.settings.regressions.items()
            labels["term"] = [f"{name}: {column}" for name, each in regressions for column in each.names]
            labels["effect"] = list(effects(layout))
            hypotheses["covariate"] = likelihood_ratio_tests(layout, fitted, self.nodes, corrected)
        hypotheses["funnel_asymmetry"] = deeks_test(layout, fitted, corrected)

        if any(name in context.needs for name in _REMAINING):
            labels["omitted"] = study_labels(layout, data)
            rates, spread, reasons = leave_one_out(layout, np.arange(len(labels["omitted"])), self.nodes)
            squeeze, dims = layout.settings.squeeze, (*layout.settings.dims, "omitted")
            for j, name in enumerate(_REMAINING):
                note = squeeze(reasons[..., j], 1)
                parameters[name] = Parameter(squeeze(rates[..., j], 1), dims, "logit", note, listed=False)
                roots[name] = squeeze(spread[..., j], 2)

        df = fitted.interval_df(context.level)
        if corrected and fpr is not None:
            # The curve's slope is a ratio of two estimated SDs, and its band is too narrow on the full df.
            curve = parameters["curve_sensitivity"]
            halved = ((df + 1) / 2).reshape(-1, *[1] * len(curve.dims))
            parameters["curve_sensitivity"] = evolve(curve, df=halved)
        failure = np.where(
            fitted.usable[:, :2].any(axis=1), "", fitted.obstacles[:, 0] + " " + fitted.obstacles[:, 1]
        )
        fit = Fit(
            parameters,
            Covariance(roots, df if corrected else None),
            labels,
            hypotheses,
            layout.settings.compare,
            failure,
            unconverged=np.where(fitted.maximum.converged, "", _UNSETTLED),
        )
        if not context.detailed or failure[0]:
            return fit
        return evolve(
            fit,
            notes=notes_of(layout, fitted),
            cautions=cautions_of(layout, fitted, data, context),
            details=details_of(layout, fitted, data, self.nodes) | {"df": df},
        )

    def convention(self, fit: Fit) -> Convention | None:
        if self.inference == "wald" or "members" not in fit.details:
            return None
        reason = (
            "Normal quantiles, as in Stata and lme4, give intervals that are too narrow with few studies."
        )
        return Convention(fit.with_normal_quantiles(), "Wald intervals", reason)

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_meta.mixed.report import section

        return section(analysis, MixedModel)


@frozen(kw_only=True)
class Bivariate(MixedModel):
    """The bivariate model of sensitivity and specificity (Chu and Cole 2006), and its HSROC curve.

    Parameters
    ----------
    covariance
        Whether the random effects are correlated, or `aic` to let AIC choose.
    fixed
        Outcomes that are taken to be the same in every study, with no random effect.
    paired
        Let the rows of a study that evaluated several tests share its random effects. That assumes the tests
        differ by the same amount in every study.
    """

    name: ClassVar[str] = "bivariate"
    called = "bivariate model"

    covariance: Literal["unstructured", "independent", "aic"] = "unstructured"
    fixed: tuple[Literal["sensitivity", "specificity"], ...] = ()
    paired: bool = False

    def __attrs_post_init__(self) -> None:
        if self.paired and self.separate_covariances:
            raise InputError(
                "Paired rows share their random effects, so they cannot have separate_covariances."
            )

    @property
    def is_paired(self) -> bool:
        return self.paired

    def check(self, data: xr.Dataset, design: Design) -> None:
        if self.paired and getattr(design, "independent", False):
            raise InputError("Rows cannot be both `paired` and, as the design says, `independent`.")
        super().check(data, design)


@frozen(kw_only=True)
class Trivariate(MixedModel):
    """The trivariate model of sensitivity, specificity and prevalence (Chu, Nie, Cole and Poole 2009).

    Parameters
    ----------
    covariance
        Which correlations are estimated: all, only that of sensitivity and specificity (`partial`), none,
        or a list of pairs. `aic` chooses among all eight structures.
    fixed
        Outcomes that are taken to be the same in every study, with no random effect.
    prevalence
        A formula for prevalence.
    """

    name: ClassVar[str] = "trivariate"
    called = "trivariate model"
    proc_style: ClassVar[str] = "point"

    covariance: Literal["unstructured", "partial", "independent", "aic"] | tuple[Pair, ...] = "unstructured"
    fixed: tuple[Literal["sensitivity", "specificity", "prevalence"], ...] = ()
    prevalence: str | None = None

    def formulas(self) -> dict[str, str | None]:
        return super().formulas() | {"prevalence": self.prevalence}
