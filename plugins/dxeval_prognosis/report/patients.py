"""What the report says of patient rows, whichever estimators were run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxeval import Analysis, Array, Chart, Listing, Section, counted, listed, series_style
from dxeval.reporting import (
    GUIDE,
    Findings,
    asked_rows,
    capitalised,
    format_intervals,
    format_label,
    heading,
    legend_below,
    p_phrase,
    panels,
    panels_size,
    roc_frame,
    short,
    stated,
    wrapped,
)
from dxeval_prognosis.report import figures, wording
from dxeval_prognosis.timing import timed
from dxeval_prognosis.weighting.sample import Sample

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 6
_MOST_TESTS = 3
_HEADLINE = ("auc", "observed_expected_ratio", "calibration_slope")
_ASSUMPTIONS = (
    "Patients are independent, and markers were measured at the start of follow-up.",
    "A column or a threshold that was chosen or fitted on these patients looks better here than it is.",
)


def sections(analysis: Analysis) -> list[Section]:
    """One before the estimators' own, and one after."""
    fits = [each for each in Findings.of(analysis) if "roc" in each.fit.details]
    if not fits or (aucs := wording.auc_rows(analysis))["estimate"].isna().all():
        return []
    design = timed(analysis.design)
    ending = f" Accuracy is {design.definition}."
    answer, remark = _answer(aucs.dropna(subset="estimate"), fits)
    opening = Section(
        answer=answer,
        remark=f"{remark} {_added_value(analysis)}".strip(),
        figures=[*_roc_charts(fits, aucs, ending), _auc_chart(aucs, ending)],
        tables=[_counts(analysis)],
        assumptions=_ASSUMPTIONS,
        methods=(
            f"Prognostic accuracy was described by time-dependent ROC curves ({wording.HEAGERTY}). "
            f"{design.definition_sentence} Ties in a marker counted one half, and each marker's direction "
            "was taken as declared."
        ),
        references=[wording.HEAGERTY],
    )
    intervals = (
        "Standard errors come from influence functions, which allow for markers measured on the same "
        f"patients. {fits[0].confidence} intervals for proportions and AUCs were built on the logit scale, "
        "with t quantiles to allow for few events."
    )
    return [opening, Section(methods=intervals, closing=True)]


def _answer(aucs: pd.DataFrame, fits: Sequence[Findings]) -> tuple[str, str]:
    """At the best-informed horizon: by the first estimator with no model, then by the first with one."""
    titles: dict[bool, str] = {}
    for each in fits:
        if (aucs["estimator"] == each.title).any():
            titles.setdefault(each.estimator.modelled, each.title)
    if not titles:
        return "", ""
    analysis, sample = fits[0].analysis, Sample(fits[0].data, timed(fits[0].analysis.design))
    known = np.isin(sample.design.times, aucs[aucs["estimator"] == titles[min(titles)]]["time"])
    best = np.argmax(np.where(known, sample.fewest[0, 0], -1))
    horizon = sample.design.times[best]
    said, lone = list[str](), ""
    asked_for = {estimand.name for estimand in analysis.estimands}
    for modelled, title in sorted(titles.items()):
        asked = asked_rows(analysis, title, _HEADLINE if "auc" in asked_for else ())
        if "time" in asked and (asked["estimand"] != "auc").any():
            rows = asked[asked["time"] == horizon].drop(columns="time")
            # The clauses name markers only to tell them apart.
            if not said and rows["marker"].nunique() == 1:
                lone = f" for {format_label(rows['marker'].iloc[0])}"
            clauses = stated(analysis, rows, "marker")
            said.append(f"by the Cox model, {clauses}" if modelled else clauses)
        elif len(rows := aucs[(aucs["estimator"] == title) & (aucs["time"] == horizon)]):
            said.append(f"{'by the Cox model, ' if modelled else ''}the AUC is {wording.auc_phrase(rows)}")
    counts = (
        f"{counted(sample.cases[0, 0, best], 'case')} and {counted(sample.controls[0, 0, best], 'control')}"
    )
    opening = (
        f"At {wording.moment(horizon)}, with {counts} among "
        f"{counted(sample.data.sizes['patient'], 'patient')},{lone} {said[0]}."
    )
    doubt = (
        ", but see the cautions" if any(each.severity == "serious" for each in analysis.all_cautions) else ""
    )
    return opening, f"{capitalised(said[1])}{doubt}." if said[1:] else ""


def _added_value(analysis: Analysis) -> str:
    """The first few tests of nested models. Those within groups are left to their table."""
    if "nested" not in analysis.tests or len(analysis.groups) > 1:
        return ""
    tests = analysis.tests.query("hypothesis == 'added_value'").dropna(subset="p_value")
    tests = tests.drop_duplicates("nested")
    said = [f"{p_phrase(p)} for {name}" for name, p in zip(tests["nested"], tests["p_value"], strict=True)]
    return f"The test of added value gives {listed(said, _MOST_TESTS)}." if said else ""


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
            rows.append(
                ({"Group": format_label(group)} if group else {})
                | {"Horizon": wording.moment(time), **counts}
            )
    return Listing(
        "Patients who are cases, controls or neither at each horizon.", pd.DataFrame(rows), name="cases"
    )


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
    legend_below(figure, {heading(name): style for name, style in styles.items()})


def _roc_charts(fits: Sequence[Findings], aucs: pd.DataFrame, ending: str) -> list[Chart]:
    """Several markers share a panel for each estimator and horizon. A lone marker's estimators share one."""
    alone = aucs["name"].nunique() == 1
    area = dict(
        zip(aucs[["estimator", "name", "time"]].itertuples(False, None), format_intervals(aucs), strict=True)
    )
    curves: dict[str, dict[str, tuple[Array, str]]] = {}
    for each in fits:
        for marker, by_time in zip(each.fit.labels["marker"], each.fit.details["roc"], strict=False):
            name = wording.marker_name(marker, each.group)
            for time, curve in zip(each.fit.details["roc_times"], by_time, strict=True):
                title = f"At {wording.moment(time)}" + ("" if alone else f", {each.called}")
                own = curves.setdefault(title, {})
                if len(own) < figures.MOST_SERIES:
                    own[each.called if alone else name] = curve, area.get((each.title, name, time), "")
    shown = dict(list(curves.items())[:_MOST_PANELS])
    drawn = aucs["name"].nunique() if alone else len({name for own in shown.values() for name in own})
    caption = f"Time-dependent ROC curves, with each one's AUC.{ending}"
    if len(fits[0].fit.details["roc_times"]) < aucs["time"].nunique():
        caption += " Not every horizon is drawn."
    caption += wording.selection(drawn, aucs["name"].nunique())
    return (
        [Chart("roc", caption, partial(_draw_roc, shown), panels_size(len(shown), square=True))]
        if shown
        else []
    )


def _draw_roc(curves: Mapping[str, Mapping[str, tuple[Array, str]]], figure: Figure) -> None:
    names = list(dict.fromkeys(name for own in curves.values() for name in own))
    for axes, (title, own) in zip(panels(figure, len(curves)), curves.items(), strict=True):
        roc_frame(axes, wrapped(title, 40))
        lines = [
            axes.plot(*curve, **{**series_style(names.index(name)), "marker": ""})[0]
            for name, (curve, _) in own.items()
        ]
        labels = [f"{short(name, 22)}: {area}" for name, (_, area) in own.items()]
        axes.legend(lines, labels, loc="lower right", fontsize=6.5, handlelength=2.2).set_in_layout(False)
