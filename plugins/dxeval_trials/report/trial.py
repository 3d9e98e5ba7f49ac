"""A trial's answer, the comparison of its estimators, and its flow of patients."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from dxeval import Analysis, Chart, Listing, Section, format_estimate
from dxeval.reporting import Citation, Findings, ForestPanel, forest, p_phrase, without_comparisons
from dxeval_trials.designs import DiscordantTrial
from dxeval_trials.equations.rows import is_binary
from dxeval_trials.estimator import TrialEstimator
from dxeval_trials.report.diagram import draw_flow
from dxeval_trials.report.flow import columns_of, compliance

LU = Citation(
    "Lu B, Gatsonis C",
    2013,
    "Efficiency of study designs in diagnostic randomized clinical trials. Statistics in Medicine "
    "32(9):1451–1466.",
)
_MOST_SENTENCES = 4


def sections(analysis: Analysis) -> list[Section]:
    """One before the estimators' own, and one after."""
    columns = columns_of(analysis.data)
    binary, fits = is_binary(columns["outcome"]), Findings.of(analysis, TrialEstimator)
    ours = [each for each in analysis.estimators.values() if isinstance(each, TrialEstimator)]
    pooled = " All groups are shown together." if len(analysis.groups) > 1 else ""
    flow = Chart("flow", f"The flow of patients.{pooled}", partial(draw_flow, columns=columns), (6.5, 4.0))
    complied = _compliance_by_group(analysis) if pooled else compliance(columns)
    discordant = isinstance(analysis.design, DiscordantTrial)
    trial = (
        "trial that randomised patients with discordant results" if discordant else "two-arm randomised trial"
    )
    opening = Section(
        answer=_answer(fits, binary) if ours else "",
        figures=[*(_comparison(analysis, binary) if fits else []), flow],
        tables=[Listing("Compliance by arm, stage and disease", complied)] if len(complied) else [],
        assumptions=list(_assumptions(ours, discordant)),
        methods=f"Two testing strategies were compared in a {trial} ({LU}).",
        references=[LU],
    )
    return [opening, Section(methods=_inference(ours, analysis.level) if ours else "", closing=True)]


def _answer(fits: Sequence[Findings], binary: bool) -> str:
    """The first estimator's answer in each group. With no groups, also that of intention to treat."""
    if not (fits := [each for each in fits if not np.isnan(each.interval("difference")[0])]):
        return "The effect of the testing strategies could not be estimated."
    itt = [each.title for each in fits if each.estimator.name == "itt" and not each.group]
    shown = [each for each in fits if each.title in (fits[0].title, *itt[:1])]
    sentences = [_sentence(each, binary) for each in shown[:_MOST_SENTENCES]]
    if len(shown) > _MOST_SENTENCES:
        sentences.append("The table gives the other groups.")
    return " ".join([*sentences, f"Brackets hold {fits[0].confidence} confidence intervals."])


def _sentence(found: Findings, binary: bool) -> str:
    outcome, difference = getattr(found.analysis.design, "outcome", "outcome"), found.interval("difference")
    text = f"{found.estimator.question} test 1 instead of test 0 changes the "
    if binary:
        text += f"risk of {outcome} by {format_estimate(*100 * difference)} percentage points"
        if not np.isnan((ratio := found.interval("ratio"))[0]):
            text += f", a risk ratio of {format_estimate(*ratio)}"
    else:
        text += f"mean {outcome} by {format_estimate(*difference)}"
    if not np.isnan(p_value := next(iter(found.fit.hypotheses.values())).p_value[0]):
        text += f"; {p_phrase(p_value)}"
    return f"{found.group}: {text}." if found.group else f"{text}."


def _comparison(analysis: Analysis, binary: bool) -> list[Chart]:
    rows = without_comparisons(analysis.derive(["difference", "ratio"]))
    if rows["estimate"].isna().all():
        return []
    labels = rows["estimator"] + ", " + rows["group"] if "group" in rows else rows["estimator"]
    differences, ratios = (
        rows.assign(label=labels, series=rows["estimator"])[rows["estimand"] == name]
        for name in ("difference", "ratio")
    )
    shown = [
        ForestPanel(
            differences, f"{'Risk difference' if binary else 'Difference in means'}, test 1 − test 0", 0
        )
    ]
    asked = {estimand.name for estimand in analysis.estimands}
    if binary or ("ratio" in asked and "difference" not in asked):
        shown.append(
            ForestPanel(ratios, f"{'Risk ratio' if binary else 'Ratio of means'}, test 1 / test 0", 1)
        )
    caption = f"Each estimator's answer, with its {100 * analysis.level:g}% confidence interval."
    return [forest("estimators", caption, shown)]


def _compliance_by_group(analysis: Analysis) -> pd.DataFrame:
    tables = {
        g: compliance(columns_of([data])) for g, data in zip(analysis.groups, analysis.data, strict=True)
    }
    return pd.concat(tables, names=["Group"]).reset_index(level=0).reset_index(drop=True)


def _assumptions(estimators: Sequence[TrialEstimator], discordant: bool) -> Iterator[str]:
    yield (
        "Outcomes are not censored: each is a complete measurement, or an event over a follow-up that every "
        "patient finished."
    )
    yield "Patients were randomised one by one, and one patient's care does not affect another's outcome."
    if discordant:
        yield "Everyone had both tests, so any direct effect of testing is not measured."
    if any(estimator.missing_outcomes == "weight" for estimator in estimators):
        yield "Whether an outcome is missing does not depend on its value, given what was recorded."


def _inference(estimators: Sequence[TrialEstimator], level: float) -> str:
    kinds, used = {estimator.intervals for estimator in estimators}, "Wald tests"
    if "sandwich" in kinds:
        used += " and the other intervals" if "bootstrap" in kinds else " and confidence intervals"
    return (
        f"{used} used the sandwich variance of the stacked estimating equations, with a t distribution. "
        f"The confidence level was {100 * level:g}%."
    )
