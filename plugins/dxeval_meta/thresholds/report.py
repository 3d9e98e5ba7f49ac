"""What the report says about the model of several thresholds."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np

from dxeval import Analysis, Chart, Section, listed
from dxeval.reporting import Citation, doubt, format_estimate, format_percent, formula_in_words
from dxeval_meta.report.series import AtThreshold, chosen_prevalences, counted_in
from dxeval_meta.thresholds.best import BestThreshold
from dxeval_meta.thresholds.curve import accuracy
from dxeval_meta.thresholds.figures import draw_accuracy, draw_curves, draw_shape, values_of

_JONES = Citation(
    "Jones HE, Gatsonis CA, Trikalinos TA, Welton NJ, Ades AE",
    2019,
    "Quantifying how diagnostic test accuracy depends on threshold in a meta-analysis. Statistics in "
    "Medicine 38:4789–4803.",
)
_SCALES = {"log": "The marker's logarithm", "box_cox": "The marker's Box–Cox transform", "none": "The marker"}
_BENT = "each group's logit was bent by a sinh–arcsinh transform, with a penalised power for each tail"
_SHAPES = {
    "logistic": [],
    "flexible": [f"In a construction of our own, {_BENT}."],
    "widened": [
        "In a construction of our own, each was widened to take in that of a second fit, by Laplace's "
        f"approximation, in which {_BENT}."
    ],
}
_ASSUMPTIONS = (
    "The curves are those of the median study. One setting can differ from them as widely as the studies' "
    "own lines do.",
    "Unless the shape is flexible, the estimates take the transformed marker to be logistic in each group "
    "of each study.",
    "The thresholds that a study reports are taken not to depend on its results.",
)


def section(analysis: Analysis, kind: type) -> Section | None:
    """The first such model gives the answer and the figures."""
    if not (points := AtThreshold.of(analysis, kind)):
        return None
    models = [list(own) for _, own in groupby(points, key=lambda each: each.title)]
    curves = list({(each.group, each.level): each for each in models[0]}.values())
    first, prevalence = curves[0], next(iter(chosen_prevalences(analysis)), None)
    doubtful = doubt(each.run for each in curves)
    predictive = (
        f" On the right, predictive values at a prevalence of {prevalence:g}; along any shaded stretch they "
        "do not trade off."
        if prevalence
        else ""
    )
    figures = [
        Chart(
            "thresholds",
            f"Sensitivity and specificity against the threshold, with {first.confidence} bands for the "
            f"summary. A thin line joins one study's results.{doubtful}",
            partial(draw_accuracy, curves),
            (6.5, 3.6),
        ),
        Chart(
            "threshold_curves",
            "The summary ROC curve over the reported thresholds, with each study's "
            f"own.{predictive}{doubtful}",
            partial(draw_curves, curves, prevalence),
            (6.5, 3.6 if prevalence else 4.4),
        ),
    ]
    caption = (
        "A check of the model's shape: each study's line is straight if the marker is logistic. If many bend "
        "alike, `shape: flexible` gives the better estimates."
    )
    return Section(
        answer=_answer(models[0]),
        remark=_best(first) if len(curves) == 1 else "",
        figures=figures,
        diagnostics=[Chart("threshold_shape", caption, partial(draw_shape, curves), (6.5, 3.2))],
        assumptions=_ASSUMPTIONS,
        methods=" ".join(dict.fromkeys(sentence for own in models for sentence in _methods(own[0]))),
        references=[_JONES],
    )


def _answer(points: Sequence[AtThreshold]) -> str:
    """At up to three of the points."""
    first, clauses = points[0], []
    for each in (
        points if len(points) <= 3 else [own for own in points if own.threshold == first.threshold][:3]
    ):
        sensitivity, specificity = (
            format_percent(*each.interval(rate)) for rate in ("sensitivity", "specificity")
        )
        clauses.append(
            f"{sensitivity} and {specificity} {f'for {each.level} ' if each.level else ''}at "
            f"{each.threshold:g}"
        )
    rule = first.fit.details["rule"][0]
    return (
        f"From {counted_in(first)}, with a result {rule} the threshold as positive, sensitivity and "
        f"specificity are {'; '.join(clauses)}."
    )


def _best(first: AtThreshold) -> str:
    if not (
        estimand := next((each for each in first.analysis.estimands if isinstance(each, BestThreshold)), None)
    ):
        return ""
    best = first.interval(estimand)
    rates = accuracy(best[0], values_of(first))
    weighted = (
        "equal weight on the two"
        if estimand.weight == 0.5
        else f"a weight of {estimand.weight:g} on sensitivity"
    )
    end = ", at an end of those reported" if np.isnan(best[1]) else ""
    return (
        f"With {weighted}, the best threshold is {format_estimate(*best)}{end}, where they are "
        f"{listed(format_percent(float(rate)) for rate in rates)}."
    )


def _methods(first: AtThreshold) -> list[str]:
    estimator, details = first.estimator, first.fit.details
    varying = (
        "locations and log scales were"
        if "sd_log_scale_healthy" in first.fit.parameters
        else "locations were"
    )
    quantiles = (
        "normal quantiles"
        if estimator.inference == "wald"
        else f"t quantiles on {details['df'][0]} degrees of freedom, by an empirical rule of our own"
    )
    formula = estimator.formulas["location"]
    return [
        f"We fitted the multinomial model ({_JONES}) to "
        f"{'every reported threshold' if details['used'].all() else 'the studies with several thresholds'}, "
        "by maximum likelihood with adaptive Gauss–Hermite quadrature.",
        f"{_SCALES[estimator.transform]} was logistic in each group, and the two groups' {varying} jointly "
        "normal between studies.",
        *([f"The locations were regressed on {formula_in_words(formula)}."] if formula else []),
        f"Intervals used the delta method and {quantiles}.",
        *_SHAPES[estimator.shape],
    ]
