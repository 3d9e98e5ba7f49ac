"""The words and figures that any analysis gets, where no plugin supplies better."""

import numpy as np
import pandas as pd

from dxeval.inference.analysis import Analysis
from dxeval.inference.frames import dimensions
from dxeval.report.listings import interval_name
from dxeval.reporting.answers import asked_rows, sample_of, stated, unit_of
from dxeval.reporting.findings import without_comparisons
from dxeval.reporting.forests import ForestPanel, forest
from dxeval.reporting.numbers import format_label
from dxeval.reporting.sections import Section
from dxeval.reporting.words import capitalised, heading, in_words, place
from dxeval.text import listed

_MOST_PANELS, _MOST_ROWS = 6, 20


def default_section(analysis: Analysis) -> Section:
    rows = analysis.estimates
    if len(rows):
        rows = without_comparisons(rows[np.isfinite(rows.estimate) & (rows.get("output", "") == "")])
    if not len(rows):
        return Section(methods=_methods(analysis))
    panels = [part.head(_MOST_ROWS) for _, part in rows.groupby("estimand", sort=False)][:_MOST_PANELS]
    intervals = f", each with its {interval_name(analysis)}" if rows.lower.notna().any() else ""
    rest = " The table has the rest." if sum(map(len, panels)) < len(rows) else ""
    chart = forest("estimates", f"The values{intervals}.{rest}", [_panel(own, analysis) for own in panels])
    return Section(
        answer=_answer(rows.estimator.iloc[0], analysis), figures=[chart], methods=_methods(analysis)
    )


def _answer(estimator: str, analysis: Analysis) -> str:
    along = next((run.fit.compare for run in analysis.runs if run.estimator == estimator and run.fit), "")
    clauses, sample = stated(analysis, asked_rows(analysis, estimator), along), sample_of(analysis)
    whose = f" by {format_label(estimator)}" if len(analysis.request.get("estimators", ())) > 1 else ""
    return f"In {sample}, {clauses}{whose}." if sample else f"{capitalised(clauses)}{whose}."


def _methods(analysis: Analysis) -> str:
    design = in_words(analysis.request["design"]["type"])
    if analysis.verb == "evaluate":
        return (
            f"The values were computed from the stated scenario of the design “{design}”. No data was used."
        )
    estimators = listed(dict.fromkeys(format_label(run.estimator) for run in analysis.runs))
    return f"Data of the design “{design}” were analysed with {estimators}." if estimators else ""


def _panel(rows: pd.DataFrame, analysis: Analysis) -> ForestPanel:
    several = ["estimator"] if rows.estimator.nunique() > 1 else []
    labels = [place(row, [*several, *dimensions(rows)]) for _, row in rows.iterrows()]
    title = rows.estimand.iloc[0]
    ratio = any(each.title == title and each.scale == "log" for each in analysis.estimands)
    return ForestPanel(
        rows.assign(label=labels),
        heading(title),
        log=ratio and (rows.estimate > 0).all(),
        unit=unit_of(analysis, title),
    )
