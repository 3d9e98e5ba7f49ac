"""What the report says of a posterior: what to lead with, and how far the prior matters."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from dxeval import Listing, listed
from dxeval.reporting import format_column, format_percent, heading
from dxeval.stats import clopper_pearson
from dxeval_meta.mixed.by_posterior import STRETCHES
from dxeval_meta.mixed.layout import ACCURACY
from dxeval_meta.mixed.report.series import MixedSeries
from dxeval_meta.report.series import listing
from dxeval_meta.studies import binomial


def lead(series: Sequence[MixedSeries]) -> str:
    """What the data say by themselves, where the posterior's median would mostly repeat the prior."""
    if len(series) > 1 or not (first := series[0]).is_posterior:
        return ""
    counts = {
        name: [each[0, first.studies].sum() for each in binomial(first.data, name)] for name in ACCURACY
    }
    if first.data.sizes["study"] == 1:
        limits = {name: clopper_pearson(y, n, first.analysis.level) for name, (y, n) in counts.items()}
        own = [
            f"{name} {format_percent(right / patients, *map(float, limits[name]))}"
            for name, (right, patients) in counts.items()
            if patients
        ]
        return (
            f"The one study found {listed(own)}, with exact intervals. What follows is an extrapolation to "
            "other settings."
        )
    flawless = [
        f"Every study has a {name} of 100%, so the summary is at least "
        f"{format_column([first.interval(name)[[1, 1, 2]]], 'share', limits=False)[0]}."
        for name, (right, patients) in counts.items()
        if right == patients > 0
    ]
    return " ".join(flawless)


def prior_check(every: Sequence[MixedSeries]) -> list[Listing]:
    rows = []
    for each in (each for each in every if each.is_posterior):
        used = np.array([each.interval(name) for name in ACCURACY])
        priors = {"As used": used}
        for stretch, found in zip(STRETCHES, each.fit.details["other_priors"], strict=True):
            # A rate that no patients inform would only repeat the prior.
            priors[f"SDs × {stretch:g}"] = np.where(np.isnan(used), np.nan, found[each.position, :2])
        for prior, rates in priors.items():
            cells = {heading(name): format_percent(*rate) for name, rate in zip(ACCURACY, rates, strict=True)}
            rows.append((each, each.label, {"Prior": prior} | cells))
    if not rows:
        return []
    caption = (
        "How far the prior matters: the summary if studies are expected to differ half or twice as much."
    )
    unbounded = any(np.isnan(each.fit.details["maximum_logits"]).any() for each, _, _ in rows)
    footnotes = ["The likelihood has no maximum for some rate, so there is no conventional estimate of it."]
    return [evolve(listing(caption, rows, "priors"), footnotes=footnotes if unbounded else ())]
