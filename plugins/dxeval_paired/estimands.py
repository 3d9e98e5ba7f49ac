"""The measures of agreement between two tests."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from dxeval import Array, Estimand, Parameter, note_where
from dxeval.counting import Share, kappa
from dxeval_paired.counts import Counts

AGREEMENTS = ("positive_agreement", "negative_agreement", "overall_agreement", "kappa")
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


def cross_tables(counts: Counts, first: Sequence[int] | Array, second: Sequence[int] | Array) -> Array:
    """Both positive, only the first, only the second and neither, each shaped (replicate, pair)."""
    one, other = counts.results[:, first], counts.results[:, second]
    return np.stack([counts.patients @ (a * b) for a in (one, 1 - one) for b in (other, 1 - other)])


def agreement_shares(table: Array) -> dict[str, Share]:
    a, b, c, d = table
    counted = [(a, a + c), (d, b + d), (a + d, a + b + c + d)]
    return {name: Share.independent(*own) for name, own in zip(AGREEMENTS, counted, strict=False)}


def agreement_parameters(table: Array) -> dict[str, Parameter]:
    values = {name: share.value for name, share in agreement_shares(table).items()} | {
        "kappa": kappa(table)[0]
    }
    return {
        name: Parameter(
            value,
            ("pair",),
            "logit",
            note_where(np.isnan(value), _UNDEFINED[name]),
            listed=False,
            limits=(-1.0 if name == "kappa" else 0.0, 1.0),
        )
        for name, value in values.items()
    }
