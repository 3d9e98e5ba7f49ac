"""The words and figures that any analysis gets, where no plugin supplies better."""

import numpy as np
import pandas as pd

from dxeval.inference.analysis import Analysis, dimensions
from dxeval.report.listings import interval_name
from dxeval.reporting.findings import without_comparisons
from dxeval.reporting.forests import ForestPanel, forest
from dxeval.reporting.numbers import format_estimate, format_label
from dxeval.reporting.sections import Section
from dxeval.reporting.words import heading

_MOST_PANELS, _MOST_ROWS = 6, 20


def default_section(analysis: Analysis) -> Section:
    rows = analysis.estimates
    plain = (
        without_comparisons(rows[np.isfinite(rows.estimate) & (rows.get("output", "") == "")])
        if len(rows)
        else rows
    )
    if not len(plain):
        return Section(methods=_methods(analysis))
    panels = [part.head(_MOST_ROWS) for _, part in plain.groupby("estimand", sort=False)][:_MOST_PANELS]
    intervals = f", each with its {interval_name(analysis)}" if plain.lower.notna().any() else ""
    rest = " The table has the rest." if sum(map(len, panels)) < len(plain) else ""
    chart = forest("estimates", f"The values{intervals}.{rest}", [_panel(rows, analysis) for rows in panels])
    return Section(answer=_answer(plain, analysis), figures=[chart], methods=_methods(analysis))


def place(row: pd.Series, names: list[str]) -> str:
    """Where a value applies, in words."""
    known = [(name, text) for name in names if (text := format_label(row[name]))]
    return ", ".join(
        text if isinstance(row[name], str) else f"{heading(name).lower()} {text}" for name, text in known
    )


def _answer(plain: pd.DataFrame, analysis: Analysis) -> str:
    first = plain[plain.estimator == plain.estimator.iloc[0]].drop_duplicates("estimand").head(3)
    parts = []
    for _, row in first.iterrows():
        where = place(row, dimensions(plain))
        value = format_estimate(row.estimate, row.lower, row.upper)
        parts.append(f"{heading(row.estimand)}{f' ({where})' if where else ''} is {value}")
    brackets = f" Brackets hold the {interval_name(analysis)}." if first.lower.notna().any() else ""
    whose = f"By {first.estimator.iloc[0]}: " if len(analysis.request.get("estimators", ())) > 1 else ""
    return f"{whose}{'; '.join(parts)}.{brackets}"


def _methods(analysis: Analysis) -> str:
    design = analysis.request["design"]["type"]
    if analysis.verb == "evaluate":
        return f"The values were computed from the stated scenario of the design {design}. No data was used."
    estimators = " and ".join(dict.fromkeys(run.estimator for run in analysis.runs))
    return f"Data of the design {design} were analysed with {estimators}." if estimators else ""


def _panel(rows: pd.DataFrame, analysis: Analysis) -> ForestPanel:
    labels = [place(row, ["estimator", *dimensions(rows)]) for _, row in rows.iterrows()]
    title = rows.estimand.iloc[0]
    ratio = any(each.title == title and each.scale == "log" for each in analysis.estimands)
    return ForestPanel(rows.assign(label=labels), heading(title), log=ratio and (rows.estimate > 0).all())
