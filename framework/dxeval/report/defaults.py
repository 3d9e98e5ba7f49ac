"""The words and figures that any analysis gets, where no plugin supplies better."""

from __future__ import annotations

import textwrap
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxeval.inference.analysis import Analysis, dimensions
from dxeval.report.listings import heading, interval_name, label
from dxeval.reporting.numbers import format_estimate
from dxeval.reporting.sections import Chart, Section
from dxeval.reporting.style import series_style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS, _MOST_ROWS = 6, 20


def default_section(analysis: Analysis) -> Section:
    rows = analysis.estimates
    if not len(rows):
        return Section(methods=_methods(analysis))
    plain = rows[
        np.isfinite(rows.estimate) & (rows.get("contrast", "") == "") & (rows.get("output", "") == "")
    ]
    if not len(plain):
        return Section(methods=_methods(analysis))
    panels = [part.head(_MOST_ROWS) for _, part in plain.groupby("estimand", sort=False)][:_MOST_PANELS]
    intervals = f", each with its {interval_name(analysis)}" if plain.lower.notna().any() else ""
    chart = Chart(
        "estimates",
        f"The values{intervals}."
        + (" The table has the rest." if sum(map(len, panels)) < len(plain) else ""),
        partial(_draw, panels),
        (6.5, sum(0.65 + 0.22 * len(panel) for panel in panels)),
    )
    return Section(answer=_answer(plain, analysis), figures=[chart], methods=_methods(analysis))


def place(row: pd.Series, names: list[str]) -> str:
    """Where a value applies, in words."""
    known = [(name, text) for name in names if (text := label(row[name]))]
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
    return f"{'; '.join(parts)}.{brackets}"


def _methods(analysis: Analysis) -> str:
    design = analysis.request["design"]["type"]
    if analysis.verb == "evaluate":
        return f"The values were computed from the stated scenario of the design {design}. No data was used."
    estimators = " and ".join(dict.fromkeys(run.estimator for run in analysis.runs))
    return f"Data of the design {design} were analysed with {estimators}." if estimators else ""


def _draw(panels: list[pd.DataFrame], figure: Figure) -> None:
    heights = [1 + len(panel) for panel in panels]
    for axes, panel in zip(
        figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0], panels, strict=True
    ):
        names = [place(row, ["estimator", *dimensions(panel)]) for _, row in panel.iterrows()]
        at, colour = np.arange(len(panel)), series_style(0)["color"]
        axes.hlines(at, panel.lower, panel.upper, color=colour)
        axes.plot(panel.estimate, at, "o", color=colour)
        axes.set_yticks(at, [textwrap.shorten(name, 45, placeholder="…") for name in names])
        axes.set(xlabel=heading(panel.estimand.iloc[0]), ylim=(len(panel) - 0.5, -0.5))
