"""What every mixed model's estimator shares: its options, and the choice between likelihood and posterior."""

from collections.abc import Collection, Sequence
from typing import ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import Analysis, Context, Convention, Design, Estimator, Fit, Section, validators
from dxeval_meta.lone_study import is_lone, lone_fit
from dxeval_meta.mixed.appraisal import common_cautions
from dxeval_meta.mixed.by_likelihood import by_likelihood
from dxeval_meta.mixed.by_posterior import by_posterior, merged, wald_fit
from dxeval_meta.mixed.existence import without_patients
from dxeval_meta.mixed.fitting import Fitted, fit_layout
from dxeval_meta.mixed.freedom import freedom_of
from dxeval_meta.mixed.layout import ACCURACY, PAIRS, Layout, Pairing, Structure, layout_of
from dxeval_meta.mixed.summaries import HSROC, I_SQUARED
from dxeval_meta.mixed.task import CURVE, REMAINING, Task
from dxeval_meta.settings import At, check_studies, covariate_names, settings_of

_TOO_NARROW = "Normal quantiles, as in Stata and lme4, give intervals that are too narrow with few studies."
_OVERCONFIDENT = (
    "This is the maximum-likelihood fit, as in Stata and lme4. It treats the between-study variances as "
    "known, and with three to five studies its 95% intervals cover 82% to 88% of the time."
)


@frozen(kw_only=True)
class MixedModel(Estimator):
    """Exact binomial outcomes with normal random effects on their logits.

    Parameters
    ----------
    covariates
        A formula, or a list of columns, for both sensitivity and specificity.
    at
        For each covariate, the values at which estimands are reported. By default these are all levels of a
        category, and the mean of a numeric term.
    inference
        `small_sample` is maximum likelihood with t intervals and corrected tests; or the posterior, below
        eight studies or where there is no maximum. `bayes` is always the posterior. `wald` is maximum
        likelihood with normal intervals and uncorrected tests, as in Stata.
    nodes
        Quadrature nodes in each dimension, for maximum likelihood. By default they are increased until it
        settles.
    """

    designs: ClassVar[tuple[str, ...]] = ("meta_analysis",)
    proc_style: ClassVar[str] = "indirect"
    outcomes: ClassVar[tuple[str, ...]] = ACCURACY

    covariates: tuple[str, ...] = ()
    at: At = field(factory=dict)
    inference: Literal["small_sample", "bayes", "wald"] = "small_sample"
    nodes: int | None = field(default=None, validator=validators.between(5, 51))

    @property
    def random(self) -> tuple[str, ...]:
        """The outcomes that vary between studies."""
        return self.outcomes

    @property
    def pairing(self) -> Pairing | None:
        """None if every row is taken as a study."""
        return None

    def formulas(self) -> dict[str, str | None]:
        """For each regression, its formula if it has one."""
        raise NotImplementedError

    def structures(self) -> list[Structure]:
        """The covariance structures to fit: one, or all of them for AIC to choose from."""
        return [("sensitivity_specificity",)]

    def layout(self, data: xr.Dataset) -> Layout:
        return layout_of(data, settings_of(data, self.formulas(), self.at), self.structures())

    def heights(self, data: xr.Dataset, context: Context) -> Sequence[float]:
        """The specificities at which the curves' heights are given."""
        return ()

    def supplies(self, design: Design) -> Collection[str]:
        return {
            *(prefix + name for name in self.outcomes for prefix in ("", "logit_")),
            *(f"variance_{name}" for name in self.random),
            *(PAIRS[pair][2] for structure in self.structures() for pair in structure),
            *(f"predicted_{name}" for name in ACCURACY),
            *(["coefficient"] if any(self.formulas().values()) else []),
            *(*HSROC, *I_SQUARED, *CURVE, *REMAINING, "auc"),
        }

    def covariate_names(self, design: Design) -> Collection[str]:
        return covariate_names(self.formulas())

    def check(self, data: xr.Dataset, design: Design) -> None:
        if not is_lone(data):
            check_studies(data, design, self.layout(data).settings)

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        if is_lone(data):
            return lone_fit(data, self.outcomes)
        task = Task(self.layout(data), data, context, self.nodes, self.heights(data, context))
        fit, fitted = self._inferred(task)
        fit = self.extended(fit, task, fitted)
        if not context.detailed or np.any(fit.failure):
            return fit
        return evolve(
            fit,
            notes=[*task.layout.settings.notes, *fit.notes],
            cautions=[*common_cautions(task.layout, data, context), *fit.cautions],
            details=fit.details.including(task.layout.settings.details),
        )

    def extended(self, fit: Fit, task: Task, fitted: Fitted | None) -> Fit:
        """With what only this model gives. `fitted` is None if the fit is a posterior."""
        return fit

    def _inferred(self, task: Task) -> tuple[Fit, Fitted | None]:
        layout, model = task.layout, task.layout.model
        chooses = self.inference == "small_sample" and not model.is_paired
        sampled = (self.inference == "bayes") | (chooses & freedom_of(layout, model).is_scant)
        if sampled.all():
            return by_posterior(task), None
        fitted = fit_layout(layout, self.nodes)
        unbounded = (fitted.obstacles != without_patients(model, layout.outcomes)).any(axis=1)
        sampled |= chooses & (unbounded | ~fitted.maximum.converged)
        if sampled.all():
            return by_posterior(task), None
        fit = by_likelihood(task, fitted, corrected=self.inference != "wald")
        if len(others := np.flatnonzero(sampled)):
            fit = merged(fit, others, by_posterior(task.take(others)))
        return fit, fitted

    def convention(self, fit: Fit) -> Convention | None:
        if "maximum_logits" in fit.details:
            wald, name = wald_fit(fit), "maximum-likelihood fit with Wald intervals"
            return Convention(wald, name, _OVERCONFIDENT) if wald else None
        if self.inference == "wald" or "members" not in fit.details:
            return None
        return Convention(fit.with_normal_quantiles(), "Wald intervals", _TOO_NARROW)

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_meta.mixed.report.section import section

        return section(analysis, MixedModel)
