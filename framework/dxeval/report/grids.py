"""Estimates as a journal lays them out: places down, measures across, and comparisons under their values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from dxeval.inference.analysis import Analysis
from dxeval.inference.frames import dimensions
from dxeval.inference.subgroups import HETEROGENEITY
from dxeval.inference.variants import varied
from dxeval.report.listings import interval_name, marked
from dxeval.reporting.answers import between_groups, p_of, unit_of
from dxeval.reporting.numbers import format_column, format_intervals, format_label, format_p, p_phrase
from dxeval.reporting.sections import Listing
from dxeval.reporting.words import capitalised, heading, label_in, place

_MOST_ACROSS, _MOST_COMPARISONS, _MOST_ROWS = 4, 6, 5000
_SIGNS = {"difference": "−", "ratio": "/"}
_CHANGE = (
    "Under each estimate is its change from the main analysis. The variants share patients, so a change "
    "has no interval. The main analysis is the first, and the rest of the report describes it."
)


@frozen(eq=False)
class Grid:
    """Rows of estimates that share their dimensions. Each has a `measure`, and a label in each of `dims`."""

    rows: pd.DataFrame
    dims: Sequence[str]
    #: The test or marker, if there is just one.
    subject: str = ""

    @property
    def values(self) -> pd.DataFrame:
        return self.rows[self.rows["contrast"] == ""]

    def labels(self, dim: str) -> list[str]:
        """A comparison has both its sides' labels."""
        shown = []
        for value, along, kind, versus in self.rows[[dim, "along", "contrast", "versus"]].to_numpy():
            text = label_in(dim, value)
            if kind == HETEROGENEITY and along == dim:
                text = "Heterogeneity"
            elif kind and along == dim:
                text = f"{_bracketed(text)} {_SIGNS[kind]} {_bracketed(label_in(dim, versus))}"
            shown.append(capitalised(text) if dim == "estimator" else text)
        return shown


def _bracketed(label: str) -> str:
    """One side of a comparison, such as the model "age + psa"."""
    return f"({label})" if " + " in label else label


def grids(analysis: Analysis) -> list[Grid]:
    """One for each set of dimensions that some estimands have."""
    if not len(rows := _rows(analysis)):
        return []
    fixed = [name for name in (*varied(analysis), "group") if name in rows]
    fixed += [name for name in rows if name.startswith("scenario.")]
    dims = [name for name in dimensions(rows) if name not in (*fixed, "along", "output")]
    used = pd.DataFrame({dim: rows[dim].map(format_label) != "" for dim in dims}, rows.index)
    has = used.groupby(rows["estimand"], sort=False).any()
    compared = {run.fit.compare for run in analysis.runs if run.fit}
    # A short dimension that few estimands have names measures, as does a prevalence that the user chose.
    folded = [
        dim
        for dim in dims
        if dim not in compared
        and rows[dim].nunique() <= 6
        and (dim.startswith("at_") or has[dim].mean() <= 0.5)
    ]
    rows = rows.assign(measure=[_measure(row, folded) for row in rows.to_dict("records")])
    shapes = {
        title: tuple(dim for dim in dims if own[dim] and dim not in folded) for title, own in has.iterrows()
    }
    shapes = shapes or dict.fromkeys(rows["estimand"], ())
    return [
        _widened(rows[rows["estimand"].map(shapes).map(shape.__eq__)], fixed, shape, compared)
        for shape in dict.fromkeys(shapes.values())
    ]


def _rows(analysis: Analysis) -> pd.DataFrame:
    """The estimates that a page shows, and the tests of heterogeneity. `along` is what a row compares."""
    if not len(rows := analysis.estimates):
        return rows
    rows = rows.assign(**{name: rows.get(name, "") for name in ("contrast", "versus", "output")})
    within = {run.estimator: run.fit.compare for run in analysis.runs if run.fit and run.fit.compare}
    rows["along"] = np.where(
        np.arange(len(rows)) < len(rows) - between_groups(analysis), rows["estimator"].map(within), "group"
    )
    if len(tests := analysis.tests) and "group" in rows and rows["group"].nunique() > 2:
        spread = tests[tests["hypothesis"] == HETEROGENEITY].assign(contrast=HETEROGENEITY, along="group")
        rows = pd.concat([rows, spread[spread.columns.intersection(rows.columns)]], ignore_index=True)
        rows = rows.assign(**{str(n): c.fillna("") for n, c in rows.items() if c.dtype.kind not in "iuf"})
    # The ratio of two AUCs, or the like, adds nothing to their difference.
    differ = rows["estimand"][rows["contrast"] == "difference"].unique()
    needless = rows["estimand"].isin([title for title in differ if unit_of(analysis, title) == "plain"])
    return rows[(rows["output"] == "") & ~(needless & (rows["contrast"] == "ratio"))].head(_MOST_ROWS)


def _measure(row: Mapping[Any, Any], folded: Sequence[str]) -> str:
    return ", ".join(filter(None, [heading(row["estimand"]), place(row, folded)]))


def _widened(rows: pd.DataFrame, fixed: Sequence[str], shape: Sequence[str], compared: set[str]) -> Grid:
    """With dimensions moved across for as long as there is room, and comparisons under what they compare."""
    several = ["estimator"] if rows["estimator"].nunique() > 1 else []
    lone = [dim for dim in shape if rows[dim].nunique() == 1 and isinstance(rows[dim].iloc[0], str)]
    subject = place(rows.iloc[0], [dim for dim in lone if rows[dim].iloc[0] != dim])
    shape = [dim for dim in shape if dim not in lone]
    dims = [*several, *fixed, *shape]
    for dim in (dim for dim in (*shape, *several) if dim not in compared):
        others_remain = len(dims) > 1 or rows[dim].nunique() == 1
        if others_remain and rows["measure"].nunique() * rows[dim].nunique() <= _MOST_ACROSS:
            names = [
                ", ".join(filter(None, [row["measure"], place(row, [dim])]))
                for row in rows.to_dict("records")
            ]
            rows = rows.assign(measure=names)
            dims.remove(dim)
    inner = next((dim for dim in dims if dim in compared), "group")
    dims.sort(key=inner.__eq__)
    if outer := [dim for dim in dims if dim != inner]:
        keys = [rows[dim].astype(str).fillna("") for dim in outer]
        keys += [(rows["along"] == "group") & (rows["contrast"] != "")] if inner != "group" else []
        rows = rows.iloc[np.argsort(rows.groupby(keys, sort=False).ngroup().to_numpy(), kind="stable")]
    return Grid(rows, dims, subject)


def tables(analysis: Analysis, shown: Sequence[Grid]) -> tuple[list[Listing], list[Listing]]:
    """The estimates, and those comparisons that are too many to go with them."""
    caption = "True values" if analysis.verb == "evaluate" else "Estimates"
    estimates, comparisons = list[Listing](), list[Listing]()
    for grid in shown:
        compared = grid.rows["contrast"].isin(list(_SIGNS))
        if len(grid.rows[compared].drop_duplicates([*grid.dims, "versus", "contrast"])) > _MOST_COMPARISONS:
            comparisons += _listings("Comparisons", evolve(grid, rows=grid.rows[compared]), analysis)
            grid = evolve(grid, rows=grid.rows[~compared])
        estimates += _listings(caption, grid, analysis, counted=not estimates)
    return estimates, comparisons


def _listings(caption: str, grid: Grid, analysis: Analysis, counted: bool = False) -> Iterator[Listing]:
    rows = grid.rows
    places = list(zip(*map(grid.labels, grid.dims), strict=True)) or [()] * len(rows)
    distinct = list(dict.fromkeys(places))
    notes = rows["note"].where(rows["status"] != "failed", "")
    everywhere = notes.nunique() == 1
    marks = {note: _mark(number) for number, note in enumerate(dict.fromkeys(filter(None, notes)))}
    texts = _cells(grid, analysis) + ("" if everywhere else notes.map(marks).fillna(""))
    cells: dict[str, dict[tuple[str, ...], str]] = {}
    for measure, where, text in zip(rows["measure"], places, texts, strict=True):
        cells.setdefault(measure, {})[where] = text
    counts = _counts(grid, places, analysis) if counted else {}
    title = f"{caption} for {grid.subject}" if grid.subject else caption
    title += f" ({interval_name(analysis)})" if rows["lower"].notna().any() else ""

    def listing(columns: Sequence[tuple[str, Sequence[str]]]) -> Listing:
        shown = "".join(cell for _, column in columns for cell in column)
        footnotes = [
            note if everywhere else f"{mark} {note}".strip()
            for note, mark in marks.items()
            if everywhere or mark in shown
        ]
        footnotes += [_CHANGE] if varied(analysis) and len(grid.values) else []
        footnotes += ["estimates.csv has the rest."] if len(rows) >= _MOST_ROWS else []
        frame = pd.DataFrame(
            zip(*(column for _, column in columns), strict=True), columns=[name for name, _ in columns]
        )
        return Listing(title, frame, footnotes, name=caption.lower())

    if len(distinct) <= _MOST_ACROSS and len(cells) > max(len(distinct), 2 if grid.dims else 0):
        down = counts | cells
        names = [", ".join(filter(None, where)) or "Value" for where in distinct]
        columns = [[own.get(where, "") for own in down.values()] for where in distinct]
        yield listing([("Quantity", list(down)), *zip(names, columns, strict=True)])
        return
    naming = [(heading(dim), [where[at] for where in distinct]) for at, dim in enumerate(grid.dims)]
    room = max(_MOST_ACROSS - max(len(naming) + len(counts) - 1, 0) // 2, 2)
    for part in np.array_split(list(cells), math.ceil(len(cells) / room)):
        across, counts = counts | {measure: cells[measure] for measure in part.tolist()}, {}
        yield listing(
            [*naming, *((name, [own.get(where, "") for where in distinct]) for name, own in across.items())]
        )


def _mark(number: int) -> str:
    return f" [{ascii_lowercase[number] if number < len(ascii_lowercase) else number + 1}]"


def _cells(grid: Grid, analysis: Analysis) -> pd.Series:
    """Each row's text. A second line has its counts, its p-value or its change from the main analysis."""
    texts = pd.Series("", grid.rows.index, dtype=object)
    for (_, kind), rows in grid.rows.groupby(["estimand", "contrast"], sort=False):
        if kind == HETEROGENEITY:
            texts[rows.index] = ["" if p != p else p_phrase(p) for p in rows["p_value"]]
            continue
        unit = unit_of(analysis, rows["estimand"].iloc[0], str(kind))
        changes = _changes(rows, grid, analysis) if varied(analysis) and not kind else [""] * len(rows)
        texts[rows.index] = [
            "\n".join(filter(None, [marked(text, row["status"]), _second_line(row), change]))
            for text, row, change in zip(
                format_intervals(rows, unit), rows.to_dict("records"), changes, strict=True
            )
        ]
    return texts


def _second_line(row: Mapping[Any, Any]) -> str:
    if row.get("denominator", math.nan) > 0:
        return f"{row['numerator']:,.0f}/{row['denominator']:,.0f}"
    if math.isnan(row.get("p_value", math.nan)):
        return ""
    adjusted = row.get("p_adjusted", math.nan)
    return p_of(row) + ("" if math.isnan(adjusted) else f", Holm {format_p(adjusted)}")


def _changes(rows: pd.DataFrame, grid: Grid, analysis: Analysis) -> list[str]:
    alike = [
        rows[name].astype(str).fillna("") for name in ("measure", *grid.dims) if name not in varied(analysis)
    ]
    is_main = np.all([rows[path] == label for path, label in analysis.runs[0].variant.items()], axis=0)
    gaps = rows["estimate"] - rows["estimate"].where(is_main).groupby(alike).transform("first")
    unit = unit_of(analysis, rows["estimand"].iloc[0], "difference")
    widths = (rows["upper"] - rows["lower"]).to_numpy()
    # Given the estimates' widths, the changes get the estimates' precision.
    shown = format_column(
        [(gap, -width / 2, width / 2) for gap, width in zip(gaps, widths, strict=True)], unit, limits=False
    )
    return [
        "" if main or not math.isfinite(gap) else f"change {'+' if gap > 0 else ''}{text}"
        for main, gap, text in zip(is_main, gaps, shown, strict=True)
    ]


def tallies_of(rows: pd.DataFrame, analysis: Analysis) -> list[Mapping[str, float]]:
    """For each row, what the design counts in its variant and group. A comparison has none."""
    compared = {run.fit.compare for run in analysis.runs if run.fit} & set(rows)
    if compared and any(analysis.tallies) and not analysis.design.tests_share_tally:
        return [{}] * len(rows)
    known = {
        (*data.attrs.get("variant", {}).values(), group): tally
        for group, data, tally in zip(analysis.groups, analysis.data, analysis.tallies, strict=False)
    }
    keys = rows.assign(group=rows.get("group", ""))[[*varied(analysis), "group"]].itertuples(False, None)
    return [{} if kind else known.get(key, {}) for key, kind in zip(keys, rows["contrast"], strict=True)]


def _counts(grid: Grid, places: Sequence[tuple[str, ...]], analysis: Analysis) -> dict[str, dict[Any, str]]:
    counts: dict[str, dict[Any, str]] = {}
    if len(analysis.data) > 1:
        for where, tally in zip(places, tallies_of(grid.rows, analysis), strict=True):
            for name, count in tally.items():
                counts.setdefault(capitalised(name), {})[where] = f"{count:,.0f}"
    return counts
