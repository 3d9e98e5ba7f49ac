"""A trial's answer, the comparison of its estimators, and its flow of patients."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dxeval import Analysis, Chart, Listing, Section, counted, listed
from dxeval.reporting import (
    Citation,
    Findings,
    ForestPanel,
    flow_diagram,
    forest,
    format_column,
    format_label,
    heading,
    p_phrase,
    without_comparisons,
)
from dxeval_trials.designs import DiscordantTrial
from dxeval_trials.equations.rows import is_binary
from dxeval_trials.estimator import TrialEstimator
from dxeval_trials.report import survival
from dxeval_trials.report.flow import columns_of, compliance, flow_of
from dxeval_trials.trial import Trial

LU = Citation(
    "Lu B, Gatsonis C",
    2013,
    "Efficiency of study designs in diagnostic randomized clinical trials. Statistics in Medicine "
    "32(9):1451–1466.",
)
_MOST_OTHERS = 3


def sections(analysis: Analysis) -> list[Section]:
    """The last comes after the estimators' own."""
    columns, design = columns_of(analysis.data), analysis.design
    assert isinstance(design, Trial)
    binary, fits = is_binary(columns["outcome"]), Findings.of(analysis, TrialEstimator)
    ours = [each for each in analysis.estimators.values() if isinstance(each, TrialEstimator)]
    pooled = " All groups are shown together." if len(analysis.groups) > 1 else ""
    flow = flow_diagram("flow", f"The flow of patients.{pooled}", flow_of(columns))
    complied = _compliance_by_group(analysis) if pooled else compliance(columns)
    discordant = isinstance(analysis.design, DiscordantTrial)
    trial = (
        "trial that randomised patients with discordant results" if discordant else "two-arm randomised trial"
    )
    answer, remark = _answer(design, fits, binary) if ours else ("", "")
    opening = Section(
        answer=answer,
        remark=remark,
        figures=[*(_comparison(analysis, binary) if fits and not pooled else []), flow],
        tables=[Listing("Compliance by arm, stage and disease", complied, name="compliance")]
        if len(complied)
        else [],
        assumptions=list(_assumptions(design, ours)),
        methods=f"Two testing strategies were compared in a {trial} ({LU}).",
        references=[LU],
    )
    censoring = [survival.section(design, columns, ours, pooled)] if design.horizon else []
    return [
        opening,
        *censoring,
        Section(methods=_inference(ours, analysis.level) if ours else "", closing=True),
    ]


def _answer(design: Trial, fits: Sequence[Findings], binary: bool) -> tuple[str, str]:
    """The first estimator's answer, and then every other's, which may point the other way."""
    if not (fits := [each for each in fits if not np.isnan(each.interval("difference")[0])]):
        return "The effect of the testing strategies could not be estimated.", ""
    first, analysis = fits[0], fits[0].analysis
    outcome = f"{'risk of' if binary else 'mean'} {format_label(design.outcome)}"
    if design.horizon and binary:
        outcome += f" by {design.moment}"
    elif design.horizon:
        outcome = f"mean time free of {format_label(design.outcome)}, up to {design.moment},"
    changes = format_column([each.interval("difference") for each in fits], "points" if binary else "plain")
    if design.time_unit and not binary:
        changes = [f"{change} {design.time_unit}" for change in changes]
    how = [each.estimator.question + (f" ({each.called})" if each.estimator.label else "") for each in fits]
    p_value = next(iter(first.fit.hypotheses.values())).p_value[0]
    tally = analysis.tallies[0]
    sample = counted(tally["patients"], "patient")
    if binary:
        sample += f" with {counted(tally['events'], 'event')}{' by the horizon' if design.horizon else ''}"
    answer = (
        f"In {sample}, {format_label('test 1')} instead of "
        f"{format_label('test 0')} changes the {outcome} by {changes[0]} "
        f"{how[0]}{'' if np.isnan(p_value) else f', {p_phrase(p_value)}'}."
    )
    others = [f"{change} {words}" for change, words in zip(changes[1:], how[1:], strict=True)]
    return answer, f"The change is {listed(others)}." if 0 < len(others) <= _MOST_OTHERS else ""


def _comparison(analysis: Analysis, binary: bool) -> list[Chart]:
    rows = without_comparisons(analysis.derive(["difference", "ratio"]))
    if rows["estimate"].isna().all():
        return []
    labels = rows["estimator"].map(heading)
    differences, ratios = (
        rows.assign(label=labels, series=labels)[rows["estimand"] == name] for name in ("difference", "ratio")
    )
    shown = [ForestPanel(differences, heading("difference"), 0, unit="points" if binary else "plain")]
    asked = {estimand.name for estimand in analysis.estimands}
    wanted = binary or ("ratio" in asked and "difference" not in asked)
    if wanted and ratios["estimate"].notna().any():
        shown.append(ForestPanel(ratios, heading("ratio"), 1, log=True))
    caption = f"Each estimator's answer, with its {100 * analysis.level:g}% confidence interval."
    return [forest("estimators", caption, shown)]


def _compliance_by_group(analysis: Analysis) -> pd.DataFrame:
    tables = {
        g: compliance(columns_of([data])) for g, data in zip(analysis.groups, analysis.data, strict=True)
    }
    return pd.concat(tables, names=["Group"]).reset_index(level=0).reset_index(drop=True)


def _assumptions(design: Trial, estimators: Sequence[TrialEstimator]) -> Iterator[str]:
    if not design.horizon:
        yield (
            "Outcomes are not censored: each is a complete measurement, or an event over a follow-up that "
            "every patient finished."
        )
    yield "Patients were randomised one by one, and one patient's care does not affect another's outcome."
    if design.both_tests:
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
