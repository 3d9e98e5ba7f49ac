"""The estimator `lr_test`."""

from collections.abc import Collection
from typing import TYPE_CHECKING, ClassVar

from attrs import evolve, field, frozen

from dxeval import Array, Context, Design, Draws, Estimator, Fit, FitError, Hypothesis, validators
from dxeval.reporting import Sweep
from dxeval.stats import Adjustment
from dxeval_paired.accuracy import accuracy, available, describe, labels_of
from dxeval_paired.counts import MAX_TESTS, Counts
from dxeval_paired.lr_test.bounds import explain
from dxeval_paired.lr_test.hypotheses import FollowUp, Statistic, hypotheses
from dxeval_paired.lr_test.posterior import posterior

if TYPE_CHECKING:
    import xarray as xr

    from dxeval import Analysis, Section

_ODDS_RATIOS = [2 ** (step / 2) for step in range(-6, 7)]
_SAME_NULL = (
    "The global test is of equal sensitivities and equal specificities, which for informative tests is the "
    "same as equal likelihood ratios."
)


@frozen(kw_only=True)
class LRTest(Estimator):
    """Accuracy corrected for partial verification, and tests that the likelihood ratios are equal.

    Parameters
    ----------
    statistic
        Of the global test. "score" and "likelihood_ratio" test for equal sensitivities and specificities,
        which for informative tests is the same null. "wald" compares the likelihood ratios themselves and
        "log_wald" their logs; both reject too often in sparse tables.
    follow_up
        The z statistic of the pairwise tests. "moderated" compares log likelihood ratios after adding the
        prior counts. Left out, it is "moderated", unless `statistic` is a Wald test, which it then matches.
    adjustment
        For the number of pairwise tests: an LR+ and an LR− for each pair.
    draws
        Posterior draws behind each interval. Simulations use at most 1,000.
    unverified_odds_ratio
        The odds of disease among the unverified over that among the verified who have the same results.
        1 takes verification to depend on nothing else; 0.5 says that those let go were less often diseased.
    """

    name: ClassVar[str] = "lr_test"
    called = "maximum likelihood"
    designs: ClassVar[tuple[str, ...]] = ("paired_tests",)

    statistic: Statistic = "score"
    follow_up: FollowUp | None = None
    adjustment: Adjustment = "holm"
    draws: int = field(default=10_000, validator=validators.between(100, 200_000))
    unverified_odds_ratio: float = field(default=1.0, validator=validators.between(0.001, 1000))

    @property
    def pairwise_statistic(self) -> FollowUp:
        if self.follow_up:
            return self.follow_up
        return self.statistic if self.statistic == "wald" or self.statistic == "log_wald" else "moderated"

    def supplies(self, design: Design) -> Collection[str]:
        names = available(len(getattr(design, "tests", ())) or MAX_TESTS)
        sampled = ("prevalence", "ppv", "npv") if getattr(design, "case_control", False) else ()
        return [name for name in names if name not in sampled]

    def check(self, data: xr.Dataset, design: Design) -> None:
        if getattr(design, "disease", "") is None:
            raise FitError("Without a reference standard there is no accuracy. Use the estimator agreement.")
        if "cell_count" in data:
            raise FitError("Clusters and indeterminate results need the estimator proportions.")

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        counts = Counts.of(data, self.unverified_odds_ratio)
        tests = data.variables["test_label"].values.tolist()
        supplied = [name for name in available(len(tests)) if name in self.supplies(context.design)]
        names = [name for name in supplied if context.detailed or name in context.needs]
        values = accuracy(counts, names) if names else {}
        notes = explain(counts, values, with_bounds=context.detailed) if names else {}
        # A simulation holds a whole block's draws at once, and more would not change its coverage.
        draws = self.draws if context.detailed else min(self.draws, 1_000)
        equal = data.variables["truly_equal"].values > 0 if "truly_equal" in data else None
        compared = len(tests) > 1
        return Fit(
            {name: describe(name, value, notes[name]) for name, value in values.items()},
            uncertainty=lambda: Draws(posterior(counts, names, draws, context.rng)),
            labels=labels_of(tests),
            hypotheses=self.tests_of(counts, equal),
            compare="test" if compared else "",
            notes=[_SAME_NULL] if compared and self.statistic in ("score", "likelihood_ratio") else [],
        )

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        from dxeval_paired.lr_test.appraisal import appraised

        counts = Counts.of(data, self.unverified_odds_ratio)
        fit = appraised(fit, data, counts, context.level, self.tests_of, self.statistic.endswith("wald"))
        if not counts.unverified.any() or counts.blind.any():
            return fit
        others = {each: evolve(self, unverified_odds_ratio=each) for each in _ODDS_RATIOS}
        rates = ("sensitivity", "specificity")
        swept = Sweep.details("unverified", fit, data, context, self.unverified_odds_ratio, others, rates)
        return evolve(fit, details=fit.details.including(swept))

    def tests_of(self, counts: Counts, equal: Array | None = None) -> dict[str, Hypothesis]:
        """None, for a single test."""
        return (
            hypotheses(counts.as_if_random(), self.statistic, self.pairwise_statistic, self.adjustment, equal)
            if counts.tests > 1
            else {}
        )

    @staticmethod
    def section(analysis: Analysis) -> list[Section]:
        from dxeval_paired.lr_test.report import section

        return section(analysis)
