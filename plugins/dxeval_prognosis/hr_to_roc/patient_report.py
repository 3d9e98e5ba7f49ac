"""What the report says about the Cox model."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxeval import Analysis, Array, Chart, Section, series_style
from dxeval.reporting import (
    GUIDE,
    YUE,
    Citation,
    Findings,
    by_first_estimator,
    format_label,
    p_phrase,
    panels,
    panels_size,
    wrapped,
)
from dxeval_prognosis.report import wording
from dxeval_prognosis.report.figures import BY_TIME

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 6
_COMPETING = "The competing events had a Cox model of their own, and the two gave each cumulative incidence. "
COX = Citation(
    "Cox DR",
    1972,
    "Regression models and life-tables. Journal of the Royal Statistical Society B 34:187–220.",
)
GRAMBSCH = Citation(
    "Grambsch PM, Therneau TM",
    1994,
    "Proportional hazards tests and diagnostics based on weighted residuals. Biometrika 81:515–526.",
)


def section(analysis: Analysis, kind: type) -> Section | None:
    if not (every := Findings.of(analysis, kind)):
        return None
    groups = by_first_estimator(every)
    return Section(
        diagnostics=_diagnostics(groups),
        assumptions=[
            "For the Cox model, censoring is independent of the event, given the marker.",
            wording.PROPORTIONAL,
        ],
        methods=(
            f"A Cox (1972) model was fitted to each marker, with {groups[0].estimator.ties.capitalize()}'s "
            f"handling of ties, and converted to accuracy over the observed marker values ({YUE}). "
            f"{_COMPETING if getattr(analysis.design, 'competing', ()) else ''}"
            "Proportional hazards were checked by the score test of Grambsch and Therneau (1994)."
        ),
        references=[COX, YUE, GRAMBSCH],
    )


def _diagnostics(groups: Sequence[Findings]) -> list[str | Chart]:
    tests = pd.concat([each.tests("proportional_hazards") for each in groups]).dropna(subset="p_value")
    if tests.empty:
        return []
    worst = tests.iloc[tests["p_value"].argmin()]
    verdict = "There is evidence" if worst["p_value"] < 0.05 else "There is no clear evidence"
    markers = [
        (wording.marker_name(marker, each.group), binary, periods)
        for each in groups
        for marker, binary, periods in zip(
            each.fit.labels["marker"],
            each.fit.details["binary"],
            each.fit.details["hazard_ratio_by_period"],
            strict=True,
        )
    ]
    shown = markers[:_MOST_PANELS]
    return [
        f"{verdict} against proportional hazards. The strongest is for {wording.row_name(worst)} "
        f"(χ² = {worst['statistic']:.2f}, {p_phrase(worst['p_value'])}). A marker can pass this "
        "test and still be on the wrong scale, which comparing its AUC with the nonparametric one looks for.",
        Chart(
            "proportional_hazards",
            "The hazard ratio in successive periods with equally many events, with 95% intervals, from "
            "Schoenfeld residuals, in the direction declared risky. Under proportional hazards the points "
            "scatter around the line." + wording.selection(len(shown), len(markers)),
            partial(_draw_periods, shown),
            panels_size(len(shown)),
        ),
    ]


def _draw_periods(markers: Sequence[tuple[str, bool, Array]], figure: Figure) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    color = series_style(0)["color"]
    for axes, (name, binary, periods) in zip(panels(figure, len(markers)), markers, strict=True):
        time, lower, ratio, upper, overall = periods
        axes.set(
            title=wrapped(name),
            xlabel=format_label(BY_TIME),
            ylabel="Hazard ratio" if binary else "Hazard ratio per SD",
        )
        if np.isnan(overall[0]):
            axes.text(0.5, 0.5, "No finite hazard ratio", ha="center", transform=axes.transAxes)
            continue
        axes.vlines(time, lower, upper, color=color, linewidth=1.2)
        axes.plot(time, ratio, "o", color=color, markersize=4)
        axes.axhline(overall[0], color="0.2", linewidth=1, linestyle="--")
        axes.axhline(1, **GUIDE)
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if np.ptp(np.log(periods[1:])) < 5 else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
