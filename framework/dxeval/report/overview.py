"""One view of an analysis's groups and variants: a sentence, and a forest plot or a curve."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from attrs import evolve

from dxeval.inference.analysis import Analysis
from dxeval.inference.variants import varied
from dxeval.report.grids import Grid, tallies_of
from dxeval.report.listings import interval_name
from dxeval.reporting.answers import (
    asked_rows,
    between_groups,
    estimand_titled,
    measures,
    sample_of,
    stated,
    unit_of,
)
from dxeval.reporting.findings import without_comparisons
from dxeval.reporting.forests import ForestPanel, forest
from dxeval.reporting.frames import legend_below, panels, panels_size, wrapped
from dxeval.reporting.numbers import format_column, format_label
from dxeval.reporting.options import report_options
from dxeval.reporting.sections import Chart
from dxeval.reporting.style import series_style
from dxeval.reporting.words import capitalised, heading, in_words, place
from dxeval.text import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS, _MOST_ROWS = 3, 60


def groups_answer(analysis: Analysis) -> str:
    """Of the main analysis, by its first estimator that gave anything."""
    titles = dict.fromkeys(run.estimator for run in analysis.runs)
    for title in titles:
        rows = leading(analysis, title)
        if clauses := stated(analysis, rows, "group"):
            fitted, groups = without_comparisons(rows)["group"].unique(), len(analysis.runs) // len(titles)
            clauses += f", by {format_label(title)}" if len(titles) > 1 else ""
            if len(fitted) == 1:
                return (
                    f"In {format_label(fitted[0])}, the only one of {groups} groups with an estimate, "
                    f"{clauses}."
                )
            if len(fitted) < groups:
                return f"In the {len(fitted)} of {groups} groups that have an estimate, {clauses}."
            sample = sample_of(analysis)
            return f"In {groups} groups{sample and f' with {sample} in all'}, {clauses}."
    return ""


def leading(analysis: Analysis, estimator: str) -> pd.DataFrame:
    """The rows that answer the question. Only groups stay compared."""
    rows = asked_rows(analysis, estimator)
    if "contrast" not in rows:
        return rows
    return rows[(rows["contrast"] == "") | (rows.index >= len(analysis.estimates) - between_groups(analysis))]


def range_across(analysis: Analysis, what: str) -> str:
    """How far the first measures move across the variants; or without any, across the estimators."""
    titles = list(dict.fromkeys(run.estimator for run in analysis.runs))
    apart, parts = (
        varied(analysis) or ["estimator"],
        [without_comparisons(leading(analysis, title)) for title in titles],
    )
    parts = [part for part in (parts[:3] if varied(analysis) else [pd.concat(parts)]) if len(part)]
    clauses = []
    for rows in parts:
        moving = [(name, own) for name, own in measures(rows, apart) if len(own) > 1]
        # Of several tests, the one that moves most speaks for each estimand.
        widest = sorted(moving, key=lambda each: np.ptp(each[1]["estimate"]))[::-1]
        moving = [
            next(each for each in widest if each[1]["estimand"].iloc[0] == title)
            for title in dict.fromkeys(own["estimand"].iloc[0] for _, own in moving)
        ]
        whose = (
            f" by {format_label(rows['estimator'].iloc[0])}" if varied(analysis) and len(titles) > 1 else ""
        )
        for name, own in moving[: 1 if whose else 2]:
            ends = own.sort_values("estimate").iloc[[0, -1]][["estimate", "lower", "upper"]].to_numpy()
            low, high = format_column(ends, unit_of(analysis, own["estimand"].iloc[0]), limits=False)
            clauses.append(
                f"{name} stays at {low}{whose}" if low == high else f"{name} runs from {low} to {high}{whose}"
            )
    return f"Across the {len(parts[0].drop_duplicates(apart))} {what}, {listed(clauses)}." if clauses else ""


def methods(analysis: Analysis) -> Iterator[str]:
    if "p_adjusted" in analysis.estimates:
        yield "Where a measure has several comparisons, Holm's adjusted p-value stands beside the plain one."
    if by := analysis.request.get("by"):
        factors = listed(map(format_label, [by] if isinstance(by, str) else by))
        yield f"Groups by {factors} were fitted separately, and compared as independent samples."
        if len(set(analysis.groups)) > 2:
            yield (
                "Their heterogeneity was tested by a form of Cochran's Q that is our own: the least sum "
                "of the squared normal scores that the groups' intervals give to one common value."
            )
    if varied(analysis):
        names = dict.fromkeys(place(run.variant, run.variant) for run in analysis.runs)
        main, *others = (f"“{name}”" for name in names)
        yield f"The main analysis is {main}" + (f"; it was repeated as {listed(others)}." if others else ".")


def overview_chart(analysis: Analysis, grid: Grid) -> list[Chart]:
    values = grid.values[np.isfinite(grid.values["estimate"])]
    asked = {
        title for each in analysis.estimators for title in asked_rows(analysis, each).get("estimand", ())
    }
    values = values[values["estimand"].isin(asked)] if values["estimand"].isin(asked).any() else values
    names = list(values["measure"].unique())
    names = names[: 2 if len(names) > _MOST_PANELS else None]
    if not names:
        return []
    grid = evolve(grid, rows=values[values["measure"].isin(names)])
    numeric = [
        path for path in varied(analysis) if values[path].dtype.kind in "if" and values[path].nunique() > 2
    ]
    if numeric:
        caption = f"The estimates as {in_words(numeric[0])} varies, with the {interval_name(analysis)}."
        return [
            Chart(
                "overview",
                caption,
                partial(_draw_curves, analysis, grid, numeric[0]),
                panels_size(len(names)),
            )
        ]
    return [_forest(analysis, grid)]


def _forest(analysis: Analysis, grid: Grid) -> Chart:
    rows = grid.rows.assign(label=[place(row, grid.dims) for row in grid.rows.to_dict("records")])
    firsts = rows.drop_duplicates("label")
    rest = " The table has the rest." if len(firsts) > _MOST_ROWS else ""
    firsts = firsts.head(_MOST_ROWS)
    unit_name = "analysis" if varied(analysis) else "group"
    counts = pd.DataFrame(tallies_of(firsts, analysis))
    columns = {unit_name.capitalize(): list(firsts["label"])} | {
        wrapped(capitalised(str(name)), 13): ["" if n != n else f"{n:,.0f}" for n in own]
        for name, own in counts.items()
    }
    # Long labels need the room that the counts would take.
    fits = firsts["label"].str.len().max() <= 28
    shown = []
    for name, own in rows.groupby("measure", sort=False):
        estimand = estimand_titled(analysis, own["estimand"].iloc[0])
        log = bool(estimand and estimand.scale == "log")
        null = 1 if log else 0 if estimand and estimand.compares else None
        aligned = own.drop_duplicates("label").set_index("label").reindex(firsts["label"]).reset_index()
        unit = unit_of(analysis, own["estimand"].iloc[0])
        shown.append(ForestPanel(aligned, wrapped(str(name), 26), null, log, unit=unit))
    caption = f"The estimates in each {unit_name}, with the {interval_name(analysis)}."
    return forest("overview", caption + rest, shown, len(shown), columns if fits else None)


def _draw_curves(analysis: Analysis, grid: Grid, path: str, figure: Figure) -> None:
    others = [dim for dim in grid.dims if dim != path]
    rows = grid.rows.assign(series=[place(row, others) for row in grid.rows.to_dict("records")])
    series, by_measure = (
        list(rows["series"].unique()),
        rows.sort_values(path, kind="stable").groupby("measure", sort=False),
    )
    for axes, (name, own) in zip(panels(figure, len(by_measure)), by_measure, strict=True):
        in_percent = unit_of(analysis, own["estimand"].iloc[0]) != "plain" and report_options().in_percent
        for label, line in own.groupby("series", sort=False):
            style = series_style(series.index(label))
            estimate, lower, upper = (100 if in_percent else 1) * line[
                ["estimate", "lower", "upper"]
            ].to_numpy().T
            axes.fill_between(line[path], lower, upper, color=style["color"], alpha=0.15, linewidth=0)
            axes.plot(line[path], estimate, label=label, **style)
        axes.set(xlabel=heading(path), ylabel=wrapped(f"{name} (%)" if in_percent else str(name)))
    legend_below(figure)
