"""The words and the figure of a sample-size search."""

from functools import partial
from typing import TYPE_CHECKING, Any

from dxeval.inference.analysis import Analysis
from dxeval.reporting.frames import GUIDE, legend_below
from dxeval.reporting.sections import Chart, Section
from dxeval.reporting.style import series_style
from dxeval.reporting.words import heading

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def planning_section(analysis: Analysis) -> Section:
    target, size = analysis.request["target"], analysis.request.get("size", "n")
    estimand = target.get("estimand", {})
    where = {k: v for k, v in estimand.items() if k not in ("type", "label")} | target.get("at", {})
    subject = (estimand.get("type") or f"“{target['hypothesis']}”").replace("_", " ")
    subject += f" ({', '.join(f'{key}: {value}' for key, value in where.items())})" if where else ""
    interval = f"the {100 * analysis.level:.4g}% interval of {subject}"
    if "width" in target:
        measure, goal = "Median interval width", target["width"]
        aim = f"a median width of {goal:g} for {interval}"
    else:
        measure, goal = "Power", target["power"]
        test = f"to reject {subject} at {100 * (1 - analysis.level):.4g}%"
        aim = f"{100 * goal:.4g}% power " + (
            f"for {interval} to {_side(analysis)} {target['excludes']:g}" if estimand else test
        )
    found = [
        _finding(row, size) for row in analysis.estimates.query("estimand == 'sample_size'").itertuples()
    ]
    caption = f"{measure} at each size tried, with 95% Monte Carlo intervals. The grey line is the target."
    return Section(
        answer=f"The target is {aim}. {' '.join(found)}",
        figures=[Chart("curve", caption, partial(_draw, analysis, size, measure, goal), (6.5, 3.6))],
        assumptions=[
            "The size holds for the stated scenario. Its Monte Carlo interval reflects the simulation alone, "
            "and not doubt about the scenario.",
            "A simulated study that gave no result counts against the target.",
        ],
        methods=(
            f"The smallest {size} that gives {aim} was found by simulation. The size was doubled or halved, "
            "with up to 200 studies at each, until the target was bracketed. Then "
            f"{analysis.request['replicates']:,} studies were drawn at each of several sizes around it. A "
            "probit curve in the square root of the size was fitted to the share of studies that met the "
            "target, and solved, with a delta-method interval."
        ),
    )


def _side(analysis: Analysis) -> str:
    sides = {run.fit.details["side"][0] for run in analysis.runs if run.fit and "side" in run.fit.details}
    return f"lie wholly {sides.pop()}" if len(sides) == 1 else "exclude"


def _finding(row: Any, size: str) -> str:
    if row.status != "ok":
        return f"No size was found for {row.estimator}. {row.note}"
    if row.note:
        return f"With {row.estimator}, {size} = {row.estimate:,.0f} is enough. {row.note}"
    interval = f"Monte Carlo interval {row.lower:,.0f} to {row.upper:,.0f}"
    return f"With {row.estimator}, that takes {size} = {row.estimate:,.0f} ({interval})."


def _draw(analysis: Analysis, size: str, measure: str, goal: float, figure: Figure) -> None:
    axes = figure.subplots()
    axes.axhline(goal, **GUIDE)
    for position, (estimator, rows) in enumerate(analysis.estimates.groupby("estimator", sort=False)):
        curve, style = rows[rows.estimand != "sample_size"], series_style(position)
        bars = [curve.estimate - curve.lower, curve.upper - curve.estimate]
        axes.errorbar(curve["size"], curve.estimate, bars, label=estimator, **style)
        axes.plot(
            rows.estimate[rows.estimand == "sample_size"], [goal], "*", color=style["color"], markersize=12
        )
    axes.set(xlabel=f"{heading(size)} (the star marks the size needed)", ylabel=measure)
    legend_below(figure)
