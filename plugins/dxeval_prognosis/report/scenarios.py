"""The section for `evaluate`."""

from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve

import dxeval
from dxeval import Analysis, Array, Chart, Run, Section, listed
from dxeval.reporting import YUE, format_estimate, format_percent, panels_size
from dxeval_prognosis.hazards.conversion import dense_times
from dxeval_prognosis.markers import BinaryMarker
from dxeval_prognosis.report import figures, wording
from dxeval_prognosis.report.figures import BY_RISK, BY_TIME, MOST_PANELS, MOST_SERIES, Course, Panel
from dxeval_prognosis.timing import evenly, timed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def sections(analysis: Analysis) -> list[Section]:
    if all(run.fit is None or run.failure for run in analysis.runs):
        return []
    design, scenario = timed(analysis.design), analysis.scenario
    varied = analysis.request.get("vary", {})
    first = " In the first scenario," if varied else ""
    net = ", were there no competing event" if scenario.competing else ""
    section = Section(
        answer=_answer(analysis),
        remark="" if varied else wording.requirement(analysis),
        figures=_charts(analysis),
        assumptions=[wording.PROPORTIONAL, "These are a scenario's true values, with no sampling error."],
        methods=(
            "Time-dependent accuracy (Heagerty and Zheng 2005) was computed from the hazard ratio under "
            f"proportional hazards (Yue 2017). {design.definition_sentence}{first or ' Here'} the hazard "
            f"ratio is {scenario.hazard_ratio:.4g}; the marker is {scenario.marker}; and "
            f"{wording.whose(scenario.survival)}{net}."
        ),
        references=[YUE, wording.HEAGERTY],
    )
    return [section]


def _values(run: Run) -> dict[str, Array]:
    assert run.fit
    return {name: p.value[0, 0] for name, p in run.fit.parameters.items() if p.value is not None}


def _answer(analysis: Analysis) -> str:
    design, scenario = timed(analysis.design), analysis.scenario
    times = design.times
    ends = list(dict.fromkeys([times.argmin(), times.argmax()]))
    if len(analysis.runs) > 1:
        aucs = np.array([_values(run)["auc"] for run in analysis.runs])
        spans = [
            f"from {format_estimate(aucs[:, i].min())} to {format_estimate(aucs[:, i].max())} at "
            f"{design.moment(times[i])}"
            for i in ends
        ]
        return f"Across {len(aucs):,} scenarios, the AUC runs {', and '.join(spans)}."
    values = _values(analysis.runs[0])
    if isinstance(scenario.marker, BinaryMarker):
        parts = [
            f"a sensitivity of {format_percent(values['sensitivity'][i])} and a specificity of "
            f"{format_percent(values['specificity'][i])} at {design.moment(times[i])}"
            for i in ends
        ]
        return (
            f"A hazard ratio of {scenario.hazard_ratio:.3g}, with {100 * scenario.marker.positivity:.3g}% "
            f"of patients positive, gives {'; and '.join(parts)}."
        )
    parts = [f"{format_estimate(values['auc'][i])} at {design.moment(times[i])}" for i in ends]
    return f"A hazard ratio of {scenario.hazard_ratio:.3g} per unit gives an AUC of {listed(parts)}."


def _shown(varied: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """As much of `vary` as a figure holds. The first field gives the lines, and the others the panels."""
    shown, room = {}, MOST_PANELS
    for position, (path, values) in enumerate(varied.items()):
        count = min(len(values), room if position else MOST_SERIES)
        shown[path] = [values[i] for i in np.linspace(0, len(values) - 1, count).round().astype(int)]
        room //= count if position else 1
    return shown


def _label(path: str, value: Any) -> str:
    name = path.replace("marker.", "").replace("_", " ").replace(".", " ")
    if isinstance(value, dict):
        return ", ".join(_label(key, item) for key, item in value.items() if key not in ("type", "of", "at"))
    return f"{name} {value:.3g}" if isinstance(value, int | float) else f"{name} {value}"


def _charts(analysis: Analysis) -> list[Chart]:
    """Of the scenario's first marker."""
    design, scenario = timed(analysis.design), evolve(analysis.scenario, others={}, risk=None)
    varied = analysis.request.get("vary", {})
    varied = {
        path: values for path, values in varied.items() if path.partition(".")[0] not in ("others", "risk")
    }
    shown = _shown(varied)
    choices = [[_label(path, value) for value in values] for path, values in shown.items()] or [[""]]
    lines, titles = choices[0], ["; ".join(parts) for parts in product(*choices[1:])]
    selection = (
        ""
        if all(len(shown[path]) == len(varied[path]) for path in varied)
        else " Some scenarios are not drawn."
    )
    horizons = evenly(design.horizons, MOST_PANELS // len(titles))

    @cache
    def courses(curve: bool) -> list[list[Course]]:
        """By panel and line."""
        times = np.array(horizons) if curve else dense_times(design, 20 if scenario.competing else 200)
        runs = (
            dxeval.evaluate(
                design=evolve(design, horizons=tuple(times), target_auc=()),
                scenario=scenario,
                vary=shown,
                estimands=["roc_curve" if curve else "auc"],
            )
            .analyses[0]
            .runs
        )
        return [
            [
                Course(line, times, design.times, _values(run))
                for line, run in zip(lines, runs[i :: len(titles)], strict=True)
            ]
            for i in range(len(titles))
        ]

    def panels(axis: str) -> list[Panel]:
        return [Panel(title, axis, drawn) for title, drawn in zip(titles, courses(False), strict=True)]

    def draw_roc(figure: Figure) -> None:
        by_panel = zip(titles, courses(True), strict=True)
        figures.roc_curves(figure, [(title, t, drawn) for title, drawn in by_panel for t in horizons])

    size = panels_size(len(titles))
    marks = f"Points mark {design.moment(*evenly(design.horizons, 5))}."
    ending = f" Accuracy is {design.definition}.{selection}"
    auc = Chart(
        "auc",
        f"The AUC over time. {marks}{ending}",
        lambda figure: figures.measure_over_time(figure, panels(BY_TIME), youden=False),
        size,
    )
    if not isinstance(analysis.scenario.marker, BinaryMarker):
        roc_size = panels_size(len(titles) * len(horizons))
        return [Chart("roc", f"Time-dependent ROC curves.{ending}", draw_roc, roc_size), auc]
    axis = BY_RISK if "prevalence" in design.measures else BY_TIME
    isochrones = list(shown)[:1] == ["hazard_ratio"] and axis == BY_RISK
    return [
        Chart(
            "rates",
            f"True and false positive rates as events accrue. {marks}"
            f"{' Dotted lines join equal times.' if isochrones else ''}{ending}",
            lambda figure: figures.rates(figure, panels(axis), isochrones),
            size,
        ),
        Chart(
            "youden",
            f"Youden's index, which is 2 × AUC − 1 for a binary marker. {marks}{ending}",
            lambda figure: figures.measure_over_time(figure, panels(axis), youden=True),
            size,
        ),
    ]
