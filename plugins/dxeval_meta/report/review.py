"""What the report says of every review: its findings, predictions, and the studies with their quality."""

from typing import Any

import numpy as np
from attrs import evolve

from dxeval import Analysis, Listing, Section
from dxeval.reporting import Findings, format_percent, heading, without_comparisons
from dxeval_meta.agreement import corrects_reference
from dxeval_meta.cautions import CASE_CONTROL
from dxeval_meta.estimands import PerThousand
from dxeval_meta.participants import largest_tables
from dxeval_meta.report.findings import findings_section
from dxeval_meta.report.forests import forest_charts, studies_table
from dxeval_meta.report.proc import comparison_section, truth_section
from dxeval_meta.report.quality import quality_section
from dxeval_meta.report.series import AtThreshold, Series, chosen_prevalences, listing
from dxeval_meta.studies import RATES, rows_are_independent

_PREDICTIVE = {"ppv", "npv", "proc_curve"}
_OF_POINTS = (
    "The summary point is that of the median study. One setting can differ from it as widely as the "
    "prediction for a new study shows.",
    "A summary point suits studies that share a threshold. Where thresholds differ, read a summary curve.",
)
_TAKEN_AS_RIGHT = (
    "The studies are taken to be independent, and the reference standard to be right. Bias within studies "
    "is not corrected."
)
_CORRECTED = (
    "The studies are taken to be independent. Only the imperfect-reference model allows for errors of the "
    "reference standard, and no other bias within studies is corrected."
)
_UNCORRECTED = " The studies' own results are against their reference standard, uncorrected."


def sections(analysis: Analysis) -> list[Section]:
    if analysis.verb != "estimate":
        return [truth_section(analysis)] if analysis.verb == "evaluate" and analysis.runs else []
    found, series = [], Series.of(analysis)
    parameters = {name for each in Findings.of(analysis) for name in each.fit.parameters}
    if {"sensitivity", "specificity"} <= parameters:
        chosen = chosen_prevalences(analysis)
        found.append(_findings(analysis, [*series, *AtThreshold.of(analysis)], chosen))
        found.append(Section(tables=_predictions(series)))
        curved = [each for each in series if each.estimator.proc_style]
        styles = {each.estimator.proc_style for each in curved}
        predictive = any(estimand.name in _PREDICTIVE for estimand in analysis.estimands)
        # A model of the PROC curve itself draws its own, so this figure is for the others.
        if styles - {"direct"} and (predictive or "direct" in styles):
            found.append(comparison_section(curved, _figure_prevalence(analysis, chosen, parameters)))
    cautioned = any(caution.kind == CASE_CONTROL.kind for caution in analysis.all_cautions)
    corrected = any(map(corrects_reference, analysis.estimators.values()))
    assumptions = [*(_OF_POINTS if series else ()), _CORRECTED if corrected else _TAKEN_AS_RIGHT]
    of_studies = [
        Section(
            figures=forest_charts(analysis, series),
            diagnostics=[
                studies_table(analysis, any(each.estimator.proc_style == "direct" for each in series))
            ],
            assumptions=assumptions if cautioned else [*assumptions, CASE_CONTROL.text],
            closing=True,
        ),
        quality_section(analysis, series),
    ]
    return [*found, *(map(_said_to_be_uncorrected, of_studies) if corrected else of_studies)]


def _said_to_be_uncorrected(section: Section) -> Section:
    """The studies' results stand beside a corrected summary, which need not lie among them."""

    def marked(part: Any) -> Any:
        shows_results = part.name.startswith(("forest", "quality_roc", "studies"))
        return evolve(part, caption=part.caption + _UNCORRECTED) if shows_results else part

    return evolve(
        section,
        figures=list(map(marked, section.figures)),
        diagnostics=list(map(marked, section.diagnostics)),
    )


def _findings(analysis: Analysis, series: list[Series], chosen: list[float]) -> Section:
    """At the prevalences of `per_thousand`, or else of any estimand, or else of the studies."""
    own = [value for each in analysis.estimands if isinstance(each, PerThousand) for value in each.prevalence]
    prevalences = list(dict.fromkeys(own)) or chosen or _observed_prevalences(analysis, [0.25, 0.5, 0.75])
    by = ", by their reference standard" if any(corrects_reference(each.estimator) for each in series) else ""
    notes = [] if chosen else [f"The prevalences are the quartiles of those in the studies{by}."]
    return findings_section(analysis, series, prevalences, notes)


def _predictions(series: list[Series]) -> list[Listing]:
    rows = []
    for each in series:
        rates = [rate for rate in RATES if f"predicted_{rate}" in each.fit.parameters]
        cells = {heading(rate): format_percent(*each.interval(f"predicted_{rate}")) for rate in rates}
        rows.append((each, each.label, cells))
    if not rows:
        return []
    caption = f"The true rates in a new study, with {series[0].confidence} prediction intervals."
    return [listing(caption, rows, "predictions")]


def _observed_prevalences(analysis: Analysis, quantiles: list[float]) -> list[float]:
    diseased, healthy = largest_tables(analysis.data, rows_are_independent(analysis.design))
    rates = diseased / (diseased + healthy)
    return list(
        dict.fromkeys(float(f"{rate:.2g}") for rate in np.quantile(rates, quantiles).clip(0.001, 0.99))
    )


def _figure_prevalence(analysis: Analysis, chosen: list[float], parameters: set[str]) -> float:
    """The user's, or else the models' estimate, or else the median study's."""
    if chosen:
        return chosen[0]
    if "prevalence" in parameters:
        estimate = without_comparisons(analysis.derive(["prevalence"]))["estimate"].mean()
        if 0 < estimate < 0.99:
            return float(f"{estimate:.2g}")
    return _observed_prevalences(analysis, [0.5])[0]
