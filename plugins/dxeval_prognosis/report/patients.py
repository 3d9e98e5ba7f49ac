"""What the report says of patient rows, whichever estimators were run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from dxeval import Analysis, Array, Chart, Listing, Section, series_style
from dxeval.reporting import GUIDE, Findings, legend_below, panels, panels_size, roc_frame, wrapped
from dxeval_prognosis.report import figures, wording
from dxeval_prognosis.sample import Sample
from dxeval_prognosis.timing import clock, timed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 6
_ASSUMPTIONS = (
    "Patients are independent, and markers were measured at the start of follow-up.",
    "A marker or threshold that was chosen or fitted on these patients looks better here than it is.",
)


def sections(analysis: Analysis) -> list[Section]:
    """One before the estimators' own, and one after."""
    fits = [each for each in Findings.of(analysis) if "roc" in each.fit.details]
    if not fits or (aucs := wording.auc_rows(analysis))["estimate"].isna().all():
        return []
    design = timed(analysis.design)
    ending = f" Accuracy is {design.definition}."
    opening = Section(
        answer=_answer(aucs.dropna(subset="estimate"), fits),
        figures=[_auc_chart(aucs, ending), *_roc_charts(fits, ending)],
        tables=[_counts(analysis)],
        assumptions=_ASSUMPTIONS,
        methods=(
            f"Prognostic accuracy was described by time-dependent ROC curves ({wording.HEAGERTY}). "
            f"{design.definition_sentence} Ties in a marker counted one half, and each marker's direction "
            "was set in advance."
        ),
        references=[wording.HEAGERTY],
    )
    intervals = (
        "Standard errors come from influence functions, which allow for markers measured on the same "
        f"patients. {fits[0].confidence} intervals for proportions and AUCs were built on the logit scale, "
        "with t quantiles to allow for few events."
    )
    return [opening, Section(methods=intervals, closing=True)]


def _answer(aucs: pd.DataFrame, fits: Sequence[Findings]) -> str:
    """The first estimator that needs no model, then the first that has one."""
    titles: dict[bool, str] = {}
    for each in fits:
        if (aucs["estimator"] == each.title).any():
            titles.setdefault(each.estimator.modelled, each.title)
    if not titles:
        return ""
    horizon = aucs[aucs["estimator"] == titles[min(titles)]]["time"].max()
    sentences = []
    for modelled, title in sorted(titles.items()):
        if len(rows := aucs[(aucs["estimator"] == title) & (aucs["time"] == horizon)]):
            opening = "the Cox model implies an AUC of" if modelled else "the nonparametric AUC is"
            sentences.append(f"{opening} {wording.auc_phrase(rows)}")
    return f"At time {clock(horizon)}, {'; '.join(sentences)}."


def _counts(analysis: Analysis) -> Listing:
    rows = []
    for group, data in zip(analysis.groups, analysis.data, strict=True):
        sample = Sample(data, timed(analysis.design))
        for time, cases, controls in zip(
            sample.design.times, sample.cases[0, 0], sample.controls[0, 0], strict=True
        ):
            counts = {
                "Cases": cases,
                "Controls": controls,
                "Neither": data.sizes["patient"] - cases - controls,
            }
            rows.append(({"Group": group} if group else {}) | {"Horizon": clock(time), **counts})
    return Listing("Patients who are cases, controls or neither at each horizon.", pd.DataFrame(rows))


def _auc_chart(aucs: pd.DataFrame, ending: str) -> Chart:
    markers = aucs["name"].nunique()
    if aucs["time"].nunique() <= 3 or markers > _MOST_PANELS:
        return figures.auc_forest("auc", f"The AUC of each marker, with its interval.{ending}", aucs)
    caption = f"The AUC over time, with pointwise intervals.{ending}"
    return Chart("auc", caption, partial(_draw_auc, aucs), panels_size(markers))


def _draw_auc(rows: pd.DataFrame, figure: Figure) -> None:
    styles = {name: {**series_style(i), "markersize": 3} for i, name in enumerate(rows["estimator"].unique())}
    markers = rows.sort_values("time", kind="stable").groupby("name", sort=False)
    for axes, (name, own) in zip(panels(figure, len(markers), sharey=True), markers, strict=True):
        for estimator, shown in own.groupby("estimator", sort=False):
            style = styles[estimator]
            axes.fill_between(
                shown["time"], shown["lower"], shown["upper"], color=style["color"], alpha=0.15, lw=0
            )
            axes.plot(shown["time"], shown["estimate"], **style, markevery=max(len(shown) // 12, 1))
        axes.axhline(0.5, **GUIDE)
        axes.set(title=wrapped(name), ylabel="AUC")
        figures.time_axis(axes, own["time"].to_numpy())
    legend_below(figure, styles)


def _roc_charts(fits: Sequence[Findings], ending: str) -> list[Chart]:
    curves: dict[tuple[str, float], dict[str, Array]] = {}
    for each in fits:
        for marker, by_time in zip(each.fit.labels["marker"], each.fit.details["roc"], strict=False):
            for time, curve in zip(each.fit.details["roc_times"], by_time, strict=True):
                curves.setdefault((wording.marker_name(marker, each.group), time), {})[each.title] = curve
    shown = dict(list(curves.items())[:_MOST_PANELS])
    markers = sum(data.sizes["marker"] for data in fits[0].analysis.data)
    caption = (
        f"Time-dependent ROC curves.{ending}{wording.selection(len({name for name, _ in shown}), markers)}"
    )
    titles = list(dict.fromkeys(each.title for each in fits))
    return (
        [Chart("roc", caption, partial(_draw_roc, shown, titles), panels_size(len(shown)))] if shown else []
    )


def _draw_roc(
    curves: Mapping[tuple[str, float], Mapping[str, Array]], titles: list[str], figure: Figure
) -> None:
    for axes, ((name, time), own) in zip(panels(figure, len(curves)), curves.items(), strict=True):
        roc_frame(axes, f"{wrapped(name, 30)}, t = {clock(time)}")
        for title, curve in own.items():
            axes.plot(*curve, label=title, **{**series_style(titles.index(title)), "marker": ""})
    legend_below(figure)
