"""The words and the figure of a sample-size search."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from dxeval.inference.analysis import Analysis
from dxeval.inference.runs import Run
from dxeval.report.scenarios import own_truths, scenario_table
from dxeval.reporting.citations import Citation
from dxeval.reporting.frames import GUIDE, legend_below
from dxeval.reporting.numbers import format_intervals, format_label
from dxeval.reporting.sections import Chart, Listing, Section
from dxeval.reporting.style import series_style
from dxeval.reporting.words import capitalised, heading, in_words, place
from dxeval.text import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SAID, _MOST_DRAWN = 4, 8
O_HAGAN = Citation(
    "O'Hagan A, Stevens JW, Campbell MJ",
    2005,
    "Assurance in clinical trial design. Pharmaceutical Statistics 4:187–201.",
)


def planning_section(analysis: Analysis) -> Section:
    request = analysis.request
    target, size, uncertain = request["target"], request.get("size", "n"), "uncertain" in request
    aim, counted = _target(analysis), _counted(size)
    power = "Assurance" if uncertain else "Power"
    measure, goal = (
        (power, target["power"]) if "power" in target else ("Median interval width", target["width"])
    )
    sizes = analysis.estimates.query("estimand == 'sample_size'")
    rows = list(zip(analysis.runs, sizes.itertuples(), strict=True))
    found = [_finding(row, counted, _name(analysis, run)) for run, row in rows]
    if len(found) > _MOST_SAID:
        span = f"from {sizes.estimate.min():,.0f} to {sizes.estimate.max():,.0f}"
        found = [f"{span} {counted} are needed, as the table shows"]
    caption = f"{measure} at each size tried, with 95% Monte Carlo intervals. The grey line is the target."
    return Section(
        answer=f"For {aim}, {'; '.join(found)}.",
        remark=" ".join(dict.fromkeys(filter(None, sizes["note"]))),
        tables=[_sizes(analysis, rows, counted), scenario_table(analysis, without=[size])],
        diagnostics=[_tried(analysis, counted, measure)],
        figures=[Chart("curve", caption, partial(_draw, analysis, counted, measure, goal), (6.5, 3.6))],
        assumptions=[
            "The size allows for the stated doubt about the scenario. Its Monte Carlo interval reflects the "
            "simulation alone."
            if uncertain
            else "The size holds for the stated scenario. Its Monte Carlo interval reflects the simulation "
            "alone, and not doubt about the scenario.",
            "A simulated study that gave no result counts against the target.",
        ],
        methods=(
            f"The smallest number of {counted} that gives {aim} was found by "
            f"simulation.{own_truths(analysis)} The size was doubled or halved, with up to 200 studies at "
            f"each, until the target was bracketed. Then {request['replicates']:,} studies were drawn at "
            "each of several sizes around it, or more if the curve was flat. A probit curve in the square "
            "root of the size was fitted to the share of studies that met the target, and solved, with a "
            "delta-method interval. Each study was analysed by "
            f"{listed(f'“{format_label(each)}”' for each in sizes['estimator'].unique())}."
        ),
        references=[O_HAGAN] if uncertain and "power" in target else [],
    )


def _target(analysis: Analysis) -> str:
    """As "80% power to show that ..."."""
    target = analysis.request["target"]
    if "power" not in target:
        return f"a median width of {target['width']:g} for {_interval(target, analysis.level)}"
    chance = "assurance (power, averaged over the doubt)" if "uncertain" in analysis.request else "power"
    aims = [_aim(each, position, analysis) for position, each in enumerate(target.get("all", [target]))]
    return f"{100 * target['power']:.4g}% {chance} {', and also '.join(aims)}"


def _aim(aim: Mapping[str, Any], position: int, analysis: Analysis) -> str:
    level = analysis.level
    if "width" in aim:
        return f"for {_interval(aim, level)} to be no wider than {aim['width']:g}"
    if "excludes" in aim:
        sides = {_details(run)["side"][position] for run in analysis.runs if "side" in _details(run)}
        side = f"lie wholly {sides.pop()}" if len(sides) == 1 and all(sides) else "exclude"
        return f"for {_interval(aim, level)} to {side} {aim['excludes']:g}"
    if "hypothesis" in aim:
        return f"to reject {_subject(aim)} at {100 * (1 - level):.4g}%"
    ((kind, bound),) = ((k, v) for k, v in {**aim["estimand"], **aim}.items() if k in ("goal", "margin"))
    if isinstance(bound, dict):
        shown = ", ".join(f"a {name} of {value:g}" for name, value in bound.items())
    else:
        shown = f"{bound:g}"
    return f"to show that {_subject(aim)} meets a {kind} of {shown}, one-sided at {50 * (1 - level):.4g}%"


def _interval(aim: Mapping[str, Any], level: float) -> str:
    return f"the {100 * level:.4g}% interval of {_subject(aim)}"


def _subject(aim: Mapping[str, Any]) -> str:
    estimand = aim.get("estimand", {})
    where = {f"at_{k}": v[0] for k, v in estimand.items() if isinstance(v, list) and len(v) == 1}
    where |= aim.get("at", {})
    subject = in_words(estimand["type"]) if estimand else f"“{in_words(aim['hypothesis'])}”"
    if "versus" in where:
        subject = f"the {where.pop('contrast', 'comparison')} in {subject}"
    versus = f" against {format_label(where.pop('versus'))}" if "versus" in where else ""
    return f"{subject} ({place(where, where)}{versus})" if where else subject


def _details(run: Run) -> Mapping[str, Any]:
    return run.fit.details if run.fit else {}


def _counted(size: str) -> str:
    return "patients" if size == "n" else in_words(size)


def _name(analysis: Analysis, run: Run) -> str:
    """What tells this search from the others."""
    several = len({each.estimator for each in analysis.runs}) > 1
    return ", ".join(filter(None, [format_label(run.estimator) if several else "", place(run.key, run.key)]))


def _finding(row: Any, counted: str, name: str) -> str:
    whose = f" ({name})" if name else ""
    if row.status != "ok":
        return f"no size was found{whose}"
    return f"{row.estimate:,.0f} {counted} are {'enough' if row.note else 'needed'}{whose}"


def _naming(run: Run) -> dict[str, str]:
    varied = {heading(name): format_label(value) for name, value in run.key.items()}
    return {"Method": capitalised(format_label(run.estimator))} | varied


def _sizes(analysis: Analysis, found: list[tuple[Run, Any]], counted: str) -> Listing:
    needed = f"{capitalised(counted)} needed (95% Monte Carlo interval)"
    rows, footnotes = [], []
    for run, row in found:
        details = _details(run)
        expected = zip(details.get("tallied", ()), details.get("expected", ()), strict=True)
        limits = f" ({row.lower:,.0f} to {row.upper:,.0f})" if row.lower == row.lower else ""
        rows.append(
            _naming(run)
            | {needed: f"{row.estimate:,.0f}{limits}" if row.status == "ok" else "none found"}
            | {f"Expected {name}": f"{count:,.0f}" for name, count in expected if name != counted}
        )
        if "formula" in details:
            rows[-1][f"By {details['formula'][0]}"] = f"{details['by_formula'][0]:,.0f}"
            doubt = " It takes each uncertain value at its median." if "uncertain" in analysis.request else ""
            footnotes = [
                "The formula is for comparison. It is a normal approximation that takes the number with the "
                f"disease as known.{doubt}"
            ]
    return Listing("The size of the study", pd.DataFrame(rows).fillna(""), footnotes, name="size")


def _curves(analysis: Analysis) -> list[tuple[Run, pd.DataFrame]]:
    """Each search's power or width by size, if it tried any."""
    return [
        (
            run,
            pd.DataFrame({"size": rows.keys["size"]} | {name: each[0] for name, each in rows.values.items()}),
        )
        for run in analysis.runs
        for title, rows in run.estimates.items()
        if title != "sample_size"
    ]


def _tried(analysis: Analysis, counted: str, measure: str) -> Listing:
    tables = [
        pd.DataFrame(
            (_naming(run) if len(analysis.runs) > 1 else {})
            | {
                capitalised(counted): [f"{each:,.0f}" for each in curve["size"]],
                f"{measure} (95% Monte Carlo interval)": format_intervals(
                    curve, "share" if "power" in run.estimates else "plain"
                ),
            }
        )
        for run, curve in _curves(analysis)
    ]
    return Listing("The sizes that were tried", pd.concat(tables, ignore_index=True), name="sizes_tried")


def _draw(analysis: Analysis, counted: str, measure: str, goal: float, figure: Figure) -> None:
    axes = figure.subplots()
    axes.axhline(goal, **GUIDE)
    for position, (run, curve) in enumerate(_curves(analysis)[:_MOST_DRAWN]):
        style, label = series_style(position), _name(analysis, run) or format_label(run.estimator)
        bars = [curve.estimate - curve.lower, curve.upper - curve.estimate]
        axes.errorbar(curve["size"], curve.estimate, bars, label=label, **style)
        needed = run.estimates["sample_size"].values["estimate"][0]
        axes.plot(needed, [goal], "*", color=style["color"], markersize=12)
    axes.set(xlabel=f"{capitalised(counted)} (the star marks the size needed)", ylabel=measure)
    legend_below(figure)
