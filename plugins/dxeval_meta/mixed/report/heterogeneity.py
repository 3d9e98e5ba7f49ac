"""How much the studies differ, in words and in a table."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from dxeval import Listing, listed
from dxeval.reporting import capitalised, format_column
from dxeval_meta.mixed.layout import ACCURACY
from dxeval_meta.mixed.report.series import MixedSeries
from dxeval_meta.mixed.summaries import I_SQUARED
from dxeval_meta.report.series import joined, listing

_FOOTNOTES = (
    "I² is the share of the variation that is between studies, and not chance (Zhou and Dendukuri 2014). "
    "It grows with the studies' size, so judge by the predictions.",
    "The joint I² is zero whenever the correlation is ±1, however much the studies differ.",
)


def _spread(each: MixedSeries, prefix: str = "") -> list[str]:
    """The two SDs and their correlation: in all, or of the part that a network's `prefix` names."""
    sds = [
        each.value(f"{prefix}sd_{name}") if prefix else np.sqrt(each.value(f"variance_{name}"))
        for name in ACCURACY
    ]
    return [
        "–" if np.isnan(value) else f"{value:.2f}".replace("-", "−")
        for value in (*sds, each.value(f"{prefix}correlation"))
    ]


def _shares(each: MixedSeries) -> list[str]:
    return ["–" if np.isnan(share := each.value(name)) else f"{share:.0%}" for name in I_SQUARED]


def heterogeneity_in_words(series: Sequence[MixedSeries]) -> str:
    """Of one model's first level. With more, their predictions and I² are left to the tables."""
    first = series[0]
    *sds, correlation = _spread(first)
    if "–" in sds or len(first.fit.details["study"]) == 1:
        return ""
    whose = f" of {first.label}" if first.fit.parameters["variance_sensitivity"].dims else ""
    spread = f"logits of sensitivity and specificity have SDs of {listed(sds)}"
    spread += "" if correlation == "–" else f" and a correlation of {correlation}"
    if len(series) > 1:
        return f"Between studies{whose}, the {spread}."
    limits = [first.interval(f"predicted_{name}")[1:] for name in ACCURACY]
    ranges = [
        " to ".join(format_column([(end, *ends) for end in ends], "share", limits=False)) for ends in limits
    ]
    *each, joint = _shares(first)
    shares = "" if "–" in each else f"; I² is {listed(each)}"
    shares += "" if joint == "–" or abs(first.value("correlation")) == 1 else f", and jointly {joint}"
    return (
        f"In a new study, sensitivity could be from {ranges[0]} and specificity from {ranges[1]} "
        f"({first.confidence} prediction intervals). Between studies, the {spread}{shares}."
    )


def heterogeneity_table(every: Sequence[MixedSeries]) -> list[Listing]:
    """One study says nothing of it."""
    if not (every := [each for each in every if len(each.fit.details["study"]) > 1]):
        return []
    rows, names = [], ["SD, logit sensitivity", "SD, logit specificity", "Correlation"]
    for each in every:
        cells = dict(zip(names, _spread(each), strict=True))
        cells |= zip(["I², sensitivity", "I², specificity", "I², joint"], _shares(each), strict=True)
        rows.append((each, each.label, cells))
    parts = [
        f"{capitalised(joined(each.called, each.group))}: a study's tests share SDs of "
        f"{listed(_spread(each, 'study_')[:2])}, and each has its own of "
        f"{listed(_spread(each, 'test_')[:2])}."
        for each in every
        if each.is_nested and not each.position and not each.estimator.separate_covariances
    ]
    table = listing("How much the studies differ.", rows, "heterogeneity")
    return [evolve(table, footnotes=[*parts, *_FOOTNOTES])]
