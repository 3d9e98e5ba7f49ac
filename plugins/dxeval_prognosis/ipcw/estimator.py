"""The estimator `ipcw`."""

from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval import (
    Analysis,
    Array,
    Context,
    Convention,
    Design,
    Estimand,
    Estimator,
    Fit,
    InputError,
    Parameter,
    Section,
    note_where,
)
from dxeval_prognosis.cohort import Cohort
from dxeval_prognosis.ipcw.models import with_models
from dxeval_prognosis.ipcw.risks import with_concordance, with_risks
from dxeval_prognosis.timing import CURVE, OF_RISKS, sentences, timed, wants_curve
from dxeval_prognosis.weighting.sample import FEW, Sample
from dxeval_prognosis.weighting.weighted_fit import NO_CONTROLS, weighted_fit, with_marker_values

_HOPELESS = (
    "No horizon has both cases and controls. A horizon must be no earlier than the first event, and before "
    "the longest follow-up, in the unit of the data's times."
)


@frozen(kw_only=True)
class IPCW(Estimator):
    """Nonparametric accuracy, by inverse probability of censoring weights (Uno et al. 2007).

    It assumes only that censoring is independent of the event time and of the markers.

    Parameters
    ----------
    concordance
        Uno's, which is weighted for censoring, or Harrell's, which is not.
    """

    name = "ipcw"
    called = "nonparametric"
    designs = ("cohort",)
    modelled = False

    concordance: Literal["uno", "harrell"] = "uno"

    def supplies(self, design: Design) -> Collection[str]:
        if timed(design).incident:
            raise InputError("ipcw needs cumulative cases. For incident cases, use hr_to_roc.")
        risks = OF_RISKS if isinstance(design, Cohort) and design.takes_risks else ()
        return [*timed(design).measures, *CURVE, "concordance", *risks]

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        return with_models(data, context, self._fit_scores)

    @np.errstate(all="ignore")
    def _fit_scores(self, data: xr.Dataset, context: Context) -> Fit:
        design = context.design
        assert isinstance(design, Cohort)
        sample = Sample(data, design, until=design.control_times.max(), is_real=context.detailed)
        fit = _fit(sample, wants_curve(context.needs))
        if "concordance" in context.needs:
            fit = with_concordance(fit, sample, weighted=self.concordance == "uno")
        if design.takes_risks and any(name in context.needs for name in OF_RISKS):
            fit = with_risks(fit, sample, np.array(design.risk_thresholds), context)
        return with_marker_values(fit, sample) if context.detailed else fit

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        """A fit from a store of format 1 lacks what the report draws."""
        return fit if "roc" in fit.details else evolve(fit, details=self.fit(data, context).details)

    def convention(self, fit: Fit) -> Convention:
        reason = (
            "Normal quantiles, as in timeROC, cover too seldom with few events. These keep the logit scale."
        )
        return Convention(fit.with_normal_quantiles(), "Wald intervals", reason)

    @staticmethod
    def section(analysis: Analysis) -> Section:
        from dxeval_prognosis.ipcw.report import section

        return section(analysis, IPCW)


@frozen(kw_only=True)
class Concordance(Estimand):
    """The chance that a case by the horizon, and not a patient who lasts longer, has the riskier marker."""

    name = "concordance"
    scale = "logit"
    favourable = "higher"
    gives_way = True


def _fit(sample: Sample, curve: bool) -> Fit:
    censoring = sample.censoring
    no_cases = note_where(sample.cases == 0, "No cases: no event by this time.")
    fit = weighted_fit(
        sample,
        lambda _, *horizon: censoring.weights(*horizon),
        undefined=sentences(no_cases, note_where(sample.controls == 0, NO_CONTROLS)),
        caveat=sentences(
            note_where(sample.fewest < FEW, f"Fewer than {FEW} cases or controls: this is rough."),
            note_where(sample.fewest == 1, "With only one, most intervals cannot be found."),
        ),
        sizes=(sample.cases, sample.controls),
        curve=curve,
    )
    times, hopeless = sample.design.times, (sample.fewest == 0).all(axis=(1, 2))
    return evolve(
        fit,
        parameters=_with_effective_sizes(fit.parameters, censoring.effective_cases(times), sample.controls),
        failure=note_where(hopeless, _HOPELESS),
    )


def _with_effective_sizes(
    parameters: Mapping[str, Parameter], cases: Array, controls: Array
) -> dict[str, Parameter]:
    """An AUC of 1 needs success in as many independent pairs as there are cases or controls, if fewer."""
    sizes = {"sensitivity": cases, "specificity": controls, "auc": np.minimum(cases, controls)}
    sizes |= {"curve_sensitivity": cases[..., None], "curve_specificity": controls[..., None]}
    return {name: evolve(parameter, effective_size=sizes.get(name)) for name, parameter in parameters.items()}
