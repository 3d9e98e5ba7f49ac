"""The words and figures of a simulation, whatever was simulated."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxeval.core.targets import GOAL, NON_INFERIORITY
from dxeval.inference.analysis import Analysis
from dxeval.inference.claims import CO_PRIMARY
from dxeval.inference.frames import dimensions
from dxeval.report.listings import format_rate, simulated_decimals
from dxeval.report.scenarios import own_truths, scenario_table
from dxeval.reporting.citations import Citation
from dxeval.reporting.findings import without_comparisons
from dxeval.reporting.frames import GUIDE, legend_below, panels, wrapped
from dxeval.reporting.numbers import fixed, format_label
from dxeval.reporting.sections import Chart, Section
from dxeval.reporting.style import series_style
from dxeval.reporting.words import heading, in_words, place
from dxeval.text import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS, _MOST_SERIES = 6, 8
_AXES = {"rejection_rate": "Rejected (%)", "coverage": "Coverage (%)", "bias": "Bias"}
_CAPTIONS = {
    "rejection_rate": "How often each test rejects: its size if the hypothesis is true, or else its power.",
    "coverage": "How often the intervals hold the true value.",
    "bias": "The mean estimate less the true value.",
}
MORRIS = Citation(
    "Morris TP, White IR, Crowther MJ",
    2019,
    "Using simulation studies to evaluate statistical methods. Statistics in Medicine 38:2074–2102.",
)


def simulation_section(analysis: Analysis) -> Section:
    rows = analysis.performance
    if not len(rows):
        return Section()
    plain = rows[rows.get("output", pd.Series("", rows.index)) == ""].dropna(subset="value")
    replicates = analysis.request["replicates"]
    nominal = {"rejection_rate": 100 * (1 - analysis.level), "coverage": 100 * analysis.level, "bias": 0}
    charts = [_chart(plain[plain.measure == m], m, nominal[m]) for m in _AXES if (plain.measure == m).any()]
    cells = math.prod(map(len, analysis.request.get("vary", {}).values()))
    design = in_words(analysis.request["design"]["type"])
    estimators = listed(f"“{format_label(each)}”" for each in rows.estimator.unique())
    return Section(
        answer=_answer(plain, replicates, cells),
        figures=charts,
        diagnostics=[scenario_table(analysis)],
        assumptions=["The figures hold for the simulated scenarios, and need not hold for others."],
        methods=(
            f"{replicates:,} studies of the design “{design}” were drawn"
            f"{f' for each of {cells} scenarios' if cells > 1 else ''}, and analysed by "
            f"{estimators}.{own_truths(analysis)} Intervals were {nominal['coverage']:.4g}% and tests "
            f"{nominal['rejection_rate']:.4g}%. Performance measures and their Monte Carlo standard errors "
            "follow Morris and others (2019)."
        ),
        references=[MORRIS],
    )


def _span(values: pd.Series, decimals: int | None = None) -> str:
    low, high = (
        format_rate(v) if decimals is None else fixed(v, decimals) for v in (values.min(), values.max())
    )
    return low if low == high else f"{low} to {high}"


def _answer(rows: pd.DataFrame, replicates: int, cells: int) -> str:
    rows = without_comparisons(rows)
    sentences = []
    for estimator, own in rows.groupby("estimator", sort=False):
        found = []
        for measure in ("coverage", "rejection_rate"):
            if not len(measured := own[own.measure == measure]):
                continue
            claims = measured[measured.target.isin([GOAL, NON_INFERIORITY])]
            first = own[own.target == (claims if len(claims) else measured).target.iloc[0]]
            if len(claims) and (together := first.estimand == CO_PRIMARY).any():
                first = first[together]
            target, values = in_words(first.target.iloc[0]), first.value[first.measure == measure]
            if measure == "coverage":
                bias = _span(first.value[first.measure == "bias"], simulated_decimals(rows))
                found.append(f"had a bias of {bias} and coverage of {_span(values)} for the {target}")
            elif len(claims):
                shown = "met every goal" if first.target.iloc[0] == GOAL else "showed non-inferiority"
                found.append(f"{shown} in {_span(values)}")
            else:
                found.append(f"rejected “{target}” in {_span(values)}")
        if found:
            sentences.append(f"“{format_label(estimator)}” {', and '.join(found)}")
    opening = f"In {replicates:,} simulated studies{f' for each of {cells} scenarios' if cells > 1 else ''}"
    rest = f"; the tables have {len(sentences) - 4} more" if len(sentences) > 4 else ""
    return f"{opening}, {'; '.join(sentences[:4])}{rest}." if sentences else ""


def _chart(rows: pd.DataFrame, measure: str, nominal: float) -> Chart:
    if "contrast" in rows and (rows.contrast == "").any():
        rows = rows[rows.contrast == ""]
    varied = [name for name in rows if name.startswith("scenario.")]
    numeric = [name for name in varied if rows[name].dtype.kind in "if"]
    across = max(numeric or varied, key=lambda name: rows[name].nunique(), default="estimator")
    within = [name for name in ("estimand", *dimensions(rows)) if name in rows and name not in varied]
    others = [name for name in ("estimator", *varied) if name != across and rows[name].nunique() > 1]
    records = [row for _, row in rows.iterrows()]
    titles = [", ".join(filter(None, [heading(row.target), place(row, within)])) for row in records]
    rows = rows.assign(panel=titles, series=[place(row, others) for row in records])
    # Each target gets a panel before any gets a second.
    firsts = rows.drop_duplicates("panel")
    chosen = firsts.panel.iloc[np.argsort(firsts.groupby("target").cumcount().to_numpy(), kind="stable")]
    shown = rows[rows.panel.isin(chosen[:_MOST_PANELS])]
    shown = shown[shown.series.isin(shown.series.unique()[:_MOST_SERIES])]
    caption = (
        f"{_CAPTIONS[measure]} Bars are 95% Monte Carlo intervals, and the grey line is the nominal value."
    )
    height = 2.3 * math.ceil(shown.panel.nunique() / 2) + 0.4
    return Chart(
        measure,
        caption + (" The tables have the rest." if len(shown) < len(rows) else ""),
        partial(_draw, shown, across, measure, nominal),
        (6.5, height),
    )


def _draw(rows: pd.DataFrame, across: str, measure: str, nominal: float, figure: Figure) -> None:
    titles, series = list(rows.panel.unique()), list(rows.series.unique())
    for axes, title in zip(panels(figure, len(titles)), titles, strict=True):
        axes.axhline(nominal, **GUIDE)
        at = _positions(axes, rows[across])
        for name, part in rows[rows.panel == title].groupby("series", sort=False):
            style, factor = series_style(series.index(name)), 1 if measure == "bias" else 100
            x = part[across].map(at)
            if rows[across].dtype.kind not in "if":
                style["linestyle"] = "none"
                x += 0.08 * (series.index(name) - (len(series) - 1) / 2)
            part = part.assign(x=x).sort_values("x")
            axes.errorbar(part.x, factor * part.value, factor * 1.96 * part.mcse, label=name, **style)
        axes.set(title=wrapped(title, 42), xlabel=heading(across), ylabel=_AXES[measure])
    if len(series) > 1:
        legend_below(figure)


def _positions(axes: Axes, values: pd.Series) -> dict[object, float]:
    """Where each value lies on the horizontal axis, which this labels."""
    distinct = list(values.unique())
    if values.dtype.kind not in "if":
        names = [wrapped(format_label(value), 14) for value in distinct]
        axes.set_xticks(range(len(distinct)), names, rotation=90 if len(distinct) > 3 else 0)
        axes.set_xlim(-0.5, len(distinct) - 0.5)
        return {value: float(position) for position, value in enumerate(distinct)}
    if min(distinct) > 0 and max(distinct) / min(distinct) >= 20:
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.xaxis.set_major_formatter(lambda value, _: format_label(float(value)))
    return dict(zip(distinct, np.asarray(distinct, dtype=float), strict=True))
