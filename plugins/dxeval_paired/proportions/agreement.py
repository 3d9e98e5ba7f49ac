"""The estimator `agreement` and its estimands, for tests with no reference standard."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import (
    Array,
    Context,
    Covariance,
    Design,
    Estimand,
    Estimator,
    Fit,
    FitError,
    Parameter,
    note_where,
)
from dxeval.counting import CountLimits, Method, Share, kappa
from dxeval_paired.counts import Counts

if TYPE_CHECKING:
    from dxeval import Analysis, Section

NAMES = ("positive_agreement", "negative_agreement", "overall_agreement", "kappa")
_UNDEFINED = {
    "positive_agreement": "The comparator is never positive.",
    "negative_agreement": "The comparator is never negative.",
    "overall_agreement": "There is no patient.",
    "kappa": "Every result is the same.",
}


@frozen(kw_only=True)
class _Agreement(Estimand):
    scale = "logit"
    favourable = "higher"
    is_share = True
    gives_way = True


@frozen(kw_only=True)
class PositiveAgreement(_Agreement):
    """The share of the comparator's positives that the other test calls positive. It is not a sensitivity."""

    name = "positive_agreement"


@frozen(kw_only=True)
class NegativeAgreement(_Agreement):
    """The share of the comparator's negatives that the other test calls negative. It is not a specificity."""

    name = "negative_agreement"


@frozen(kw_only=True)
class OverallAgreement(_Agreement):
    """The share of patients in whom two tests agree."""

    name = "overall_agreement"


@frozen(kw_only=True)
class Kappa(_Agreement):
    """Cohen's κ: how far two tests agree beyond chance."""

    name = "kappa"
    is_share = False

    def limits(self, output: str, **grid: Array) -> tuple[float, float]:
        return -1, 1


@frozen(kw_only=True)
class Agreement(Estimator):
    """How each test agrees with a comparator: the one that `versus` names, or else the last.

    Parameters
    ----------
    limits
        Of each proportion.
    """

    name = "agreement"
    called = "observed agreement"
    gives_way = True
    designs = ("paired_tests",)

    limits: Method = "mid_p"

    def supplies(self, design: Design) -> Collection[str]:
        return NAMES

    def check(self, data: xr.Dataset, design: Design) -> None:
        if data.sizes["test"] < 2:
            raise FitError("Agreement needs at least two tests.")
        if "cell_count" in data:
            raise FitError("Agreement takes neither clusters nor indeterminate results.")

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        self.check(data, context.design)
        tests = data["test_label"].values.tolist()
        comparator = tests.index(context.versus) if context.versus in tests else len(tests) - 1
        others = [position for position in range(len(tests)) if position != comparator]
        table = cross_tables(Counts.of(data), others, [comparator] * len(others))
        shares, values = _shares(table), agreement_values(table)
        errors = {
            name: np.sqrt(values[name] * (1 - values[name]) / share.total) for name, share in shares.items()
        }
        errors["kappa"] = kappa(table)[1]
        return Fit(
            {name: agreement_parameter(name, value) for name, value in values.items()},
            # No estimand combines these, so each needs only its own variance.
            Covariance({name: error[None] for name, error in errors.items()}),
            labels={
                "pair": [f"{tests[other]} vs {tests[comparator]}" for other in others],
                "comparator": [tests[comparator]],
            },
            details={"table": table} | {name: share.stacked() for name, share in shares.items()},
            intervals=CountLimits(limits=self.limits),
        )

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_paired.proportions.report import agreement_section

        return agreement_section(analysis, Agreement)


def cross_tables(counts: Counts, first: Sequence[int] | Array, second: Sequence[int] | Array) -> Array:
    """Both positive, only the first, only the second and neither, each shaped (replicate, pair)."""
    one, other = counts.results[:, first], counts.results[:, second]
    return np.stack([counts.patients @ (a * b) for a in (one, 1 - one) for b in (other, 1 - other)])


def _shares(table: Array) -> dict[str, Share]:
    a, b, c, d = table
    counted = [(a, a + c), (d, b + d), (a + d, a + b + c + d)]
    return {name: Share.independent(*own) for name, own in zip(NAMES, counted, strict=False)}


def agreement_values(table: Array) -> Mapping[str, Array]:
    return {name: share.value for name, share in _shares(table).items()} | {"kappa": kappa(table)[0]}


def agreement_parameter(name: str, value: Array) -> Parameter:
    note, limits = note_where(np.isnan(value), _UNDEFINED[name]), (-1.0 if name == "kappa" else 0.0, 1.0)
    return Parameter(value, ("pair",), "logit", note, listed=False, limits=limits)
