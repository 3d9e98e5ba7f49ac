"""The words and the figure of a sample-size search."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from dxeval.inference.analysis import Analysis
from dxeval.report.scenarios import scenario_table
from dxeval.reporting.frames import GUIDE, legend_below
from dxeval.reporting.numbers import format_intervals, format_label
from dxeval.reporting.sections import Chart, Listing, Section
from dxeval.reporting.style import series_style
from dxeval.reporting.words import capitalised, in_words, place
from dxeval.text import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def planning_section(analysis: Analysis) -> Section:
    target, size = analysis.request["target"], analysis.request.get("size", "n")
    estimand = target.get("estimand", {})
    where = {f"at_{k}": v[0] for k, v in estimand.items() if isinstance(v, list) and len(v) == 1}
    where |= target.get("at", {})
    subject = in_words(estimand["type"]) if estimand else f"“{in_words(target['hypothesis'])}”"
    if "versus" in where:
        subject = f"the {where.pop('contrast', 'comparison')} in {subject}"
    versus = f" against {format_label(where.pop('versus'))}" if "versus" in where else ""
    subject += f" ({place(where, where)}{versus})" if where else ""
    interval = f"the {100 * analysis.level:.4g}% interval of {subject}"
    if "width" in target:
        measure, goal = "Median interval width", target["width"]
        aim = f"a median width of {goal:g} for {interval}"
    else:
        measure, goal = "Power", target["power"]
        test = f"to reject {subject} at {100 * (1 - analysis.level):.4g}%"
        aim = f"{100 * goal:.4g}% power " + (
            f"for {interval} to {_side(analysis)} {target['excludes']:g}" if "excludes" in target else test
        )
    if claimed := {
        key: value
        for key, value in (estimand | target).items()
        if key in ("goal", "margin") and "power" in target
    }:
        ((kind, bound),) = claimed.items()
        bound = (
            ", ".join(f"a {name} of {value:g}" for name, value in bound.items())
            if isinstance(bound, dict)
            else f"{bound:g}"
        )
        aim = (
            f"{100 * goal:.4g}% power to show that {subject} meets a {kind} of {bound}, one-sided at "
            f"{50 * (1 - analysis.level):.4g}%"
        )
    sizes = analysis.estimates.query("estimand == 'sample_size'")
    found = [_finding(row, _counted(size), len(sizes) > 1) for row in sizes.itertuples()]
    caption = f"{measure} at each size tried, with 95% Monte Carlo intervals. The grey line is the target."
    return Section(
        answer=f"For {aim}, {'; '.join(found)}.",
        remark=" ".join(dict.fromkeys(filter(None, sizes["note"]))),
        tables=[_sizes(analysis, sizes, size), scenario_table(analysis, without=[size])],
        diagnostics=[_tried(analysis, size, measure)],
        figures=[Chart("curve", caption, partial(_draw, analysis, size, measure, goal), (6.5, 3.6))],
        assumptions=[
            "The size holds for the stated scenario. Its Monte Carlo interval reflects the simulation alone, "
            "and not doubt about the scenario.",
            "A simulated study that gave no result counts against the target.",
        ],
        methods=(
            f"The smallest number of {_counted(size)} that gives {aim} was found by simulation. The size "
            "was doubled or halved, with up to 200 studies at each, until the target was bracketed. Then "
            f"{analysis.request['replicates']:,} studies were drawn at each of several sizes around it. A "
            "probit curve in the square root of the size was fitted to the share of studies that met the "
            "target, and solved, with a delta-method interval. Each study was analysed by "
            f"{listed(f'“{format_label(each)}”' for each in sizes['estimator'])}."
        ),
    )


def _side(analysis: Analysis) -> str:
    sides = {run.fit.details["side"][0] for run in analysis.runs if run.fit and "side" in run.fit.details}
    return f"lie wholly {sides.pop()}" if len(sides) == 1 else "exclude"


def _counted(size: str) -> str:
    return "patients" if size == "n" else in_words(size)


def _finding(row: Any, counted: str, several: bool) -> str:
    whose = f" ({format_label(row.estimator)})" if several else ""
    if row.status != "ok":
        return f"no size was found{whose}"
    return f"{row.estimate:,.0f} {counted} are {'enough' if row.note else 'needed'}{whose}"


def _sizes(analysis: Analysis, sizes: pd.DataFrame, size: str) -> Listing:
    needed = f"{capitalised(_counted(size))} needed (95% Monte Carlo interval)"
    rows = []
    for run, row in zip(analysis.runs, sizes.itertuples(), strict=True):
        details: Mapping[str, Any] = run.fit.details if run.fit else {}
        expected = zip(details.get("tallied", ()), details.get("expected", ()), strict=True)
        limits = f" ({row.lower:,.0f} to {row.upper:,.0f})" if row.lower == row.lower else ""
        rows.append(
            {"Method": capitalised(format_label(run.estimator))}
            | {needed: f"{row.estimate:,.0f}{limits}" if row.status == "ok" else "none found"}
            | {f"Expected {name}": f"{count:,.0f}" for name, count in expected if name != _counted(size)}
        )
    return Listing("The size of the study", pd.DataFrame(rows).fillna(""), name="size")


def _tried(analysis: Analysis, size: str, measure: str) -> Listing:
    rows = analysis.estimates.query("estimand != 'sample_size'")
    columns = {"Method": list(map(format_label, rows["estimator"]))} if len(analysis.runs) > 1 else {}
    columns[capitalised(_counted(size))] = [f"{each:,.0f}" for each in rows["size"]]
    columns[f"{measure} (95% Monte Carlo interval)"] = format_intervals(
        rows, "share" if measure == "Power" else "plain"
    )
    return Listing("The sizes that were tried", pd.DataFrame(columns), name="sizes_tried")


def _draw(analysis: Analysis, size: str, measure: str, goal: float, figure: Figure) -> None:
    axes = figure.subplots()
    axes.axhline(goal, **GUIDE)
    for position, (estimator, rows) in enumerate(analysis.estimates.groupby("estimator", sort=False)):
        curve, style = rows[rows.estimand != "sample_size"], series_style(position)
        bars = [curve.estimate - curve.lower, curve.upper - curve.estimate]
        axes.errorbar(curve["size"], curve.estimate, bars, label=format_label(estimator), **style)
        axes.plot(
            rows.estimate[rows.estimand == "sample_size"], [goal], "*", color=style["color"], markersize=12
        )
    axes.set(xlabel=f"{capitalised(_counted(size))} (the star marks the size needed)", ylabel=measure)
    legend_below(figure)
