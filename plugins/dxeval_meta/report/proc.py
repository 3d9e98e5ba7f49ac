"""Predictive ROC figures: the models side by side, and the true curves of a scenario."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dxeval import Analysis, Array, Chart, Section, series_style
from dxeval.reporting import doubt, format_label, in_words, label_in, legend_below, panels, roc_frame, short
from dxeval_meta.report.plots import proc_frame
from dxeval_meta.report.series import Series, joined

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NOT_MONOTONE = "Not monotone"
_MOST_CURVES = 12
_KINDS = {"direct": "", "indirect": " (indirect)", "point": " (summary point)"}


def backward_steps(ppv: Array, npv: Array) -> Array:
    """For each step towards a higher false positive rate, whether PPV rises or NPV falls."""
    return (np.diff(ppv) > 1e-9) | (np.diff(npv) < -1e-9)


def curves(frame: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """Each curve in a table of estimates: where it belongs, and its outputs in order of FPR."""
    if "output" not in frame:
        return
    keys = [name for name in by if name in frame]
    for values, rows in frame.groupby(["estimand", *keys], sort=False, dropna=False):
        outputs = {str(name): part["estimate"].to_numpy() for name, part in rows.groupby("output")}
        if outputs and all(np.isfinite(output).any() for output in outputs.values()):
            place = dict(zip(keys, values[1:], strict=True))
            yield {key: value for key, value in place.items() if format_label(value)}, outputs


def comparison_section(series: Sequence[Series], prevalence: float) -> Section:
    """Every model's curve or point at one prevalence, as in Figure 1.3 of Yue (2017)."""
    analysis, styles = series[0].analysis, {each.estimator.proc_style for each in series}
    marks = []
    for each in series:
        style = each.estimator.proc_style
        # A model that is shown as a point lends its curve only if no other has an indirect one.
        if style != "point" or "indirect" not in styles:
            rows = each.rows({"type": "proc_curve", "prevalence": prevalence})
            kind = "direct" if style == "direct" else "indirect"
            within = rows[each.spans(rows["fpr"].to_numpy())] if "fpr" in rows else rows
            marks += [(each, kind, curve) for _, curve in curves(within, ())]
        if style == "point":
            point = {
                name: each.interval({"type": name, "prevalence": prevalence})[:1] for name in ("ppv", "npv")
            }
            marks += [(each, "point", point)] if np.isfinite(point["ppv"] + point["npv"]).all() else []

    caption = (
        f"Predictive values at a prevalence of {prevalence:g}, as the threshold moves over the "
        "observed false positive rates. An indirect curve is the HSROC curve in these coordinates."
    )
    if any(backward_steps(**curve).any() for *_, curve in marks):
        caption += (
            " Along a shaded stretch, PPV and NPV do not trade off, which no well-behaved marker allows."
        )
    groups = len({each.group for each, _, _ in marks})
    size = (6.5, 4.3 if groups == 1 else 0.4 + 3.1 * ceil(groups / 2))
    chart = Chart("proc_comparison", caption + doubt(analysis.runs), partial(_draw_comparison, marks), size)
    return Section(figures=[chart] if marks else [], closing="direct" not in styles)


def _draw_comparison(marks: list[tuple[Series, str, dict]], figure: Figure) -> None:
    groups = list(dict.fromkeys(each.group for each, _, _ in marks))
    drawn = dict(zip(groups, panels(figure, len(groups)), strict=True))
    for group, axes in drawn.items():
        proc_frame(axes, short(group, 40))
    numbers: dict[str, int] = {}
    for each, kind, curve in marks:
        label = joined(short(each.called), short(each.level)) + _KINDS[kind]
        look: dict[str, Any] = series_style(numbers.setdefault(label, len(numbers))) | {"label": label}
        if kind == "point":
            look |= {"linestyle": "none", "markersize": 8, "markeredgecolor": "black"}
            drawn[each.group].plot(1 - curve["npv"], curve["ppv"], **look)
        else:
            draw_proc(drawn[each.group], curve, look)
    legend_below(figure)


def _line(style: dict[str, Any]) -> dict[str, Any]:
    return style | {"marker": ""}


def draw_proc(axes: Axes, curve: dict[str, Array], style: dict[str, Any]) -> None:
    x, y, backward = 1 - curve["npv"], curve["ppv"], backward_steps(**curve)
    if backward.any():
        hidden = np.where(np.append(backward, False) | np.append(False, backward), 0, np.nan)
        axes.plot(
            x + hidden, y, color="0.8", linewidth=7, solid_capstyle="butt", zorder=1, label=_NOT_MONOTONE
        )
    axes.plot(x, y, **_line(style))


def truth_section(analysis: Analysis) -> Section:
    """A scenario's ROC and PROC curves, as in Figures 1.1 and 1.2 of Yue (2017)."""
    asked = next((each for each in analysis.estimands if each.name == "proc_curve"), "proc_curve")
    frame = analysis.derive(["roc_curve", asked])
    varied = [name for name in frame if name.startswith("scenario.")] + ["level", "at_prevalence"]
    lines = list(curves(frame, varied))
    predictive = [(place, curve) for place, curve in lines if "ppv" in curve]
    backward = [_label(place) for place, curve in predictive if backward_steps(**curve).any()]
    if not predictive:
        return Section()
    if not backward:
        answer = "PPV and NPV trade off at every threshold: the PROC curve is monotone."
    else:
        where = f" for {'; '.join(backward[:_MOST_CURVES])}" if backward[0] else ""
        answer = f"The PROC curve is not monotone{where}: over some thresholds, PPV and NPV do not trade off."
    caption = "The true ROC curve (left) and PROC curve (right), as the threshold moves."
    if len(predictive) > _MOST_CURVES:
        caption += f" The first {_MOST_CURVES} of {len(predictive)} are shown."
    operating = [(place, curve) for place, curve in lines if "ppv" not in curve]
    draw = partial(_draw_truth, operating, predictive[:_MOST_CURVES])
    return Section(answer=answer, figures=[Chart("curves", caption, draw, (6.5, 3.9))])


def _label(place: dict[str, Any]) -> str:
    return ", ".join(f"{in_words(name)} = {label_in(name, value)}" for name, value in place.items())


def _draw_truth(operating: list, predictive: list, figure: Figure) -> None:
    roc, proc = figure.subplots(1, 2)
    roc_frame(roc)
    proc_frame(proc)
    for number, (place, curve) in enumerate(predictive):
        draw_proc(proc, curve, series_style(number) | {"label": _label(place)})
    for place, curve in operating:
        matches = [number for number, (other, _) in enumerate(predictive) if place.items() <= other.items()]
        if matches:
            roc.plot(1 - curve["specificity"], curve["sensitivity"], **_line(series_style(matches[0])))
    legend_below(figure)
