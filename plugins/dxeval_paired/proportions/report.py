"""What the report says of fully verified tests."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dxeval import Analysis, Chart, Listing, Section, series_style
from dxeval.counting import WITH_INDETERMINATE, Share, after_test
from dxeval.reporting import (
    GUIDE,
    Citation,
    Findings,
    ForestPanel,
    asked_rows,
    by_first_estimator,
    forest,
    format_intervals,
    format_label,
    heading,
    legend_below,
    panels,
    panels_size,
    sample_of,
    stated,
    wrapped,
)
from dxeval.stats import Limits
from dxeval_paired.words import LIMITS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 9
ZOU = Citation(
    "Zou GY, Donner A",
    2008,
    "Construction of confidence limits about effect measures: a general approach. Statistics in Medicine "
    "27:1693–1702.",
)
MIETTINEN = Citation(
    "Miettinen O, Nurminen M", 1985, "Comparative analysis of two rates. Statistics in Medicine 4:213–226."
)
TANGO = Citation(
    "Tango T",
    1998,
    "Equivalence test and confidence interval for the difference in proportions for the paired-sample "
    "design. Statistics in Medicine 17:891–908.",
)
NAM = Citation(
    "Nam J, Blackwelder WC",
    2002,
    "Analysis of the ratio of marginal probabilities in a matched-pair setting. Statistics in Medicine "
    "21:689–699.",
)
KOSINSKI = Citation(
    "Kosinski AS",
    2013,
    "A weighted generalized score statistic for comparison of predictive values of diagnostic tests. "
    "Statistics in Medicine 32:964–977.",
)


def section(analysis: Analysis, kind: type) -> Section | None:
    if not (every := Findings.of(analysis, kind)):
        return None
    groups = by_first_estimator(every)
    first, said = groups[0], list(_methods(groups[0]))
    clauses = stated(analysis, asked_rows(analysis, first.title, ("sensitivity", "specificity")), "test")
    unread = [each for each in groups if each.fit.parameters.keys() >= set(WITH_INDETERMINATE)]
    among = " among the results that could be read," if unread else ""
    return Section(
        answer=f"In {sample_of(analysis)},{among} {clauses}." if clauses else "",
        figures=[*([_forest(first)] if first.fit.compare and len(groups) == 1 else []), *_post_test(groups)],
        tables=[_indeterminate(unread)] if unread else [],
        assumptions=list(_assumptions(first)),
        methods=" ".join(sentence for sentence, _ in said),
        references=[source for _, sources in said for source in sources],
    )


def _names(found: Findings) -> list[str]:
    """Each test's, with its group."""
    tests = found.fit.labels.get("test", [""])
    return [", ".join(format_label(part) for part in (test, found.group) if part) for test in tests]


def _forest(found: Findings) -> Chart:
    shown = [
        ForestPanel(found.rows(name).assign(label=_names(found)), heading(name), unit="share")
        for name in ("sensitivity", "specificity")
    ]
    return forest(
        "accuracy", f"The accuracy of each test, with {found.confidence} intervals.", shown, across=2
    )


def _post_test(groups: Sequence[Findings]) -> list[Chart]:
    curves = []
    for found in groups:
        ratios = [
            found.rows(name)[["estimate", "lower", "upper"]].to_numpy()
            for name in ("lr_positive", "lr_negative")
        ]
        prevalence = found.interval("prevalence")[0] if "prevalence" in found.fit.parameters else None
        curves += [(name, own, prevalence) for name, *own in zip(_names(found), *ratios, strict=True)]
    curves = [curve for curve in curves if not np.isnan(curve[1]).all()][:_MOST_PANELS]
    marked = (
        " The dotted line is the prevalence in this study." if curves and curves[0][2] is not None else ""
    )
    caption = (
        f"The probability of disease after each result, for any probability before it, with "
        f"{groups[0].confidence} intervals.{marked}"
    )
    across = 3 if len(curves) > 4 or len(curves) == 3 else 2
    size = panels_size(len(curves), across, square=True) if curves else None
    return [Chart("post_test", caption, partial(_draw_post_test, curves, across), size)] if size else []


def _draw_post_test(curves: Sequence[tuple[str, Any, float | None]], across: int, figure: Figure) -> None:
    before = (1 - np.cos(np.linspace(0.001, np.pi - 0.001, 121))) / 2
    for axes, (name, ratios, prevalence) in zip(panels(figure, len(curves), across), curves, strict=True):
        axes.plot([0, 100], [0, 100], **GUIDE)
        for position, (result, ratio) in enumerate(zip(("positive", "negative"), ratios, strict=True)):
            style, after = (
                {**series_style(position), "marker": ""},
                after_test(before, Limits(*ratio)).times(100),
            )
            axes.fill_between(
                100 * before, after.lower, after.upper, color=style["color"], alpha=0.15, linewidth=0
            )
            axes.plot(100 * before, after.estimate, label=f"After a {result} result", **style)
        if prevalence is not None:
            axes.axvline(100 * prevalence, color="0.3", linestyle=":", linewidth=0.9)
        axes.set(title=wrapped(name), xlabel="Pre-test probability (%)", ylabel="Post-test probability (%)")
        axes.set(xlim=(-2, 102), ylim=(-2, 102), box_aspect=1)
    legend_below(figure)


def _indeterminate(groups: Sequence[Findings]) -> Listing:
    columns: dict[str, list[str]] = {"Quantity": list(map(heading, WITH_INDETERMINATE))}
    for found in groups:
        for position, name in enumerate(_names(found)):
            rows = pd.concat([found.rows(each).iloc[[position]] for each in WITH_INDETERMINATE])
            shares = [
                Share(*found.fit.details[each].reshape(4, -1)[:, position]) for each in WITH_INDETERMINATE
            ]
            columns[name or "Value"] = [
                f"{text}\n{share.hits:,.0f}/{share.total:,.0f}"
                for text, share in zip(format_intervals(rows, "share"), shares, strict=True)
            ]
    footnote = (
        "The worst case counts every indeterminate result as wrong, and the best case as right. No clinic "
        "could follow either. The yield is the share of results that could be read."
    )
    caption = f"With the indeterminate results counted ({groups[0].confidence} interval)"
    return Listing(caption, pd.DataFrame(columns), [footnote], name="indeterminate")


def _is_clustered(found: Findings) -> bool:
    return "cell_cluster" in found.data


def _assumptions(found: Findings) -> Iterator[str]:
    yield "The reference standard is never wrong, and no patient was left out of the data for lacking it."
    if _is_clustered(found):
        yield "Patients are independent. Each lesion counts once, so a patient with many weighs more."
    else:
        yield "Each patient counts once, and patients are independent."
    if "prevalence" in found.fit.parameters:
        yield (
            "The study's own predictive values and accuracy hold at its prevalence. They mean nothing if "
            "patients were chosen by their disease status."
        )
    if any("prevalence" in each.grid() for each in found.analysis.estimands):
        yield (
            "A prevalence from elsewhere is taken as known, and sensitivity and specificity as holding there."
        )


def _methods(found: Findings) -> Iterator[tuple[str, list[Citation]]]:
    """Each sentence, with its sources."""
    analysis, asked = found.analysis, {each.name for each in found.analysis.estimands}
    limits = LIMITS[found.estimator.limits]
    if _is_clustered(found):
        limits = (
            "Wilson's limits for the effective number of lesions, with t quantiles. The design effect, a "
            "construction of our own, leans towards perfect correlation when few patients inform it"
        )
    yield f"Proportions are given with {found.confidence} intervals from {limits}.", []
    combined = "Likelihood ratios, and measures made from them or from two groups, combine those limits"
    yield (
        f"{combined} by the method of variance estimates recovery (MOVER; {ZOU}). No count was altered.",
        [ZOU],
    )
    if "yield" in found.fit.parameters:
        both = ", and two tests were compared where both could be read" if found.fit.compare else ""
        yield f"Indeterminate results were left out{both}.", []
    if "diagnostic_odds_ratio" in asked:
        yield f"The diagnostic odds ratio has score limits ({MIETTINEN}).", [MIETTINEN]
    if found.fit.compare:
        widened = ", divided by the root of the design effect" if _is_clustered(found) else ""
        text = (
            f"Paired differences and ratios of sensitivity, specificity and accuracy invert score statistics "
            f"({TANGO}; {NAM}){widened}. At equality they are McNemar's test, with no continuity correction."
        )
        yield text, [TANGO, NAM]
        if _is_clustered(found):
            yield "Other paired comparisons use MOVER, and take the tests to be uncorrelated.", []
        else:
            yield "Other paired comparisons use MOVER, with a smoothed correlation of our own.", []
            if asked & {"ppv", "npv"} and "ppv" in found.fit.parameters:
                yield (
                    "The study's predictive values were tested by a weighted generalised score "
                    f"({KOSINSKI}).",
                    [KOSINSKI],
                )
    if any(each.goal is not None for each in analysis.estimands) and not _is_clustered(found):
        yield "A goal for a proportion was tested by the exact binomial tail.", []
