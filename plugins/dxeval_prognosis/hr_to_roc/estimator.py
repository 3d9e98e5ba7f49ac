"""The estimator `hr_to_roc`."""

from collections.abc import Collection
from typing import Literal

import xarray as xr
from attrs import evolve, frozen

from dxeval import Analysis, Context, Design, Estimator, Fit, InputError, Section
from dxeval_prognosis.hr_to_roc.from_papers import convert
from dxeval_prognosis.hr_to_roc.from_patients import fit_cox
from dxeval_prognosis.published import PublishedHazardRatio
from dxeval_prognosis.timing import CURVE, timed, wants_curve
from dxeval_prognosis.weighting.sample import Sample
from dxeval_prognosis.weighting.weighted_fit import with_marker_values

MOST_INTERVALS = 2000


@frozen(kw_only=True)
class HRToROC(Estimator):
    """The accuracy that a hazard ratio implies under proportional hazards (Yue 2017, chapter 2).

    On patient rows it fits a Cox model to each marker first, and checks that model.

    Parameters
    ----------
    ties
        How the Cox model treats tied event times. Use `efron` if times are coarse, such as whole years.
    """

    name = "hr_to_roc"
    called = "proportional hazards"
    designs = ("published_hazard_ratio", "cohort")
    modelled = True

    ties: Literal["breslow", "efron"] = "breslow"

    def supplies(self, design: Design) -> Collection[str]:
        names = [*timed(design).measures, *CURVE, "hazard_ratio"]
        if isinstance(design, PublishedHazardRatio):
            names += ["crossing_time", *(["required_hazard_ratio"] if design.target_auc else [])]
        return names

    def check(self, data: xr.Dataset, design: Design) -> None:
        if any(str(name).startswith("terms_") for name in data.variables):
            raise InputError("A marker that is a `model` needs the estimator ipcw.")
        size = data.sizes["marker"] * len(timed(design).times)
        if "lower" in data and data["lower"].notnull().any() and size > MOST_INTERVALS:
            raise InputError(f"With intervals, markers × horizons may be at most {MOST_INTERVALS:,}.")

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        design = timed(context.design)
        if isinstance(design, PublishedHazardRatio):
            return convert(data, design, context.needs)
        sample = Sample(data, design, is_real=context.detailed)
        fit = fit_cox(sample, self.ties == "efron", wants_curve(context.needs))
        return with_marker_values(fit, sample) if context.detailed else fit

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        """A fit from a store of format 1 lacks what the report draws."""
        if "roc" in fit.details or isinstance(context.design, PublishedHazardRatio):
            return fit
        return evolve(fit, details=self.fit(data, context).details)

    @staticmethod
    def section(analysis: Analysis) -> Section | list[Section] | None:
        from dxeval_prognosis.hr_to_roc import paper_report, patient_report

        report = paper_report if isinstance(analysis.design, PublishedHazardRatio) else patient_report
        return report.section(analysis, HRToROC)
