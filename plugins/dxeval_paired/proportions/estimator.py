"""The estimator `proportions`."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import xarray as xr
from attrs import evolve, frozen

from dxeval import (
    BinomialLimits,
    Context,
    Convention,
    Design,
    Estimator,
    Fit,
    FitError,
)
from dxeval.counting import (
    WITH_INDETERMINATE,
    Method,
    Share,
    counted_fit,
)
from dxeval_paired.counts import cells_of

if TYPE_CHECKING:
    from dxeval import Analysis, Section

#: They depend on how many patients with the disease were sampled.
_OF_A_COHORT = ("ppv", "npv", "accuracy", "prevalence")


@frozen(kw_only=True)
class Proportions(Estimator):
    """Accuracy from counts, when every patient had the reference standard. Nothing in it is random.

    Parameters
    ----------
    limits
        Of each proportion. Likelihood ratios and comparisons of groups are built from these.
    """

    name = "proportions"
    called = "observed proportions"
    gives_way = True
    designs = ("two_by_two", "paired_tests")

    limits: Method = "mid_p"

    def supplies(self, design: Design) -> Collection[str]:
        cohort = () if getattr(design, "case_control", False) else _OF_A_COHORT
        return ("sensitivity", "specificity", *cohort, *WITH_INDETERMINATE)

    def check(self, data: xr.Dataset, design: Design) -> None:
        if getattr(design, "disease", "") is None:
            raise FitError(
                "Without a reference standard, accuracy cannot be counted. Use the estimator agreement, or "
                "latent_class."
            )
        if "unverified" in data and data["unverified"].values.any():
            raise FitError(
                "Some patients were not verified, and leaving them out would bias the answer. "
                "Use the estimator lr_test, which corrects for that."
            )

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        self.check(data, context.design)
        cells, tests = cells_of(data), data["test_label"].values.tolist() if "test_label" in data else []
        wanted = {*context.needs, "ppv", "npv"}
        if context.detailed:
            wanted |= {*_OF_A_COHORT, *(WITH_INDETERMINATE if cells.total(~cells.readable).any() else ())}
        names = wanted.intersection(self.supplies(context.design))
        return counted_fit(cells, names, tests, versus=context.versus, limits=self.limits)

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        from dxeval_paired.proportions.appraisal import cautions_of

        return evolve(fit, cautions=list(cautions_of(fit, data, context)))

    def convention(self, fit: Fit) -> Convention | None:
        if Share(*fit.details["sensitivity"]).clustered:
            return None
        reason = (
            "Clopper–Pearson's limits for proportions are wider than they need be. Wald's, for ratios and "
            "differences, cover too seldom in small samples."
        )
        return Convention(
            evolve(fit, intervals=BinomialLimits(throughout=True)), "exact and Wald intervals", reason
        )

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_paired.proportions.report import section

        return section(analysis, Proportions)
