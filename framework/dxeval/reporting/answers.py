"""Estimates in the words of a sentence, each measure to one precision."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dxeval.core.interfaces import Estimand
from dxeval.inference.analysis import Analysis
from dxeval.inference.frames import dimensions
from dxeval.inference.subgroups import HETEROGENEITY, held_equal
from dxeval.reporting.findings import without_comparisons
from dxeval.reporting.numbers import Unit, format_intervals, format_label, p_phrase
from dxeval.reporting.words import counts_in_words, in_words, label_in, place
from dxeval.text import listed


def estimand_titled(analysis: Analysis, title: str) -> Estimand | None:
    """None for a model's own parameter, or where the estimand's plugin is missing."""
    return next((each for each in analysis.estimands if each.title == title), None)


def between_groups(analysis: Analysis) -> int:
    """How many of the estimates compare groups. They are the last rows."""
    return sum(len(each) for run in analysis.comparisons for each in run.estimates.values())


def unit_of(analysis: Analysis, title: str, contrast: str = "") -> Unit:
    """How an estimand's values, or their comparisons, are shown."""
    estimand = estimand_titled(analysis, title)
    name = estimand.name if estimand else title
    if contrast == "ratio" or not (name in analysis.vocabulary.shares or (estimand and estimand.is_share)):
        return "plain"
    return "points" if contrast or (estimand and estimand.compares) else "share"


def sample_of(analysis: Analysis) -> str:
    """What the design counts, over all the groups, in words. Empty if that would count someone twice."""
    if not analysis.data or any(each.kind == "shared_units" for each in analysis.general_cautions):
        return ""
    return counts_in_words(pd.DataFrame(analysis.tallies).sum().to_dict())


def asked_rows(analysis: Analysis, estimator: str, preferred: Sequence[str] = ()) -> pd.DataFrame:
    """One estimator's estimates and comparisons that a sentence should give.

    If any of the `preferred` was asked for: those, the first estimand, and any with a goal or margin.
    An effect of one strategy against another stands alone. Curves are left out.
    """
    rows = analysis.estimates
    if not len(rows):
        return rows
    rows = rows[(rows["estimator"] == estimator) & (rows.get("output", "") == "") & rows["estimate"].notna()]
    given = [each for each in analysis.estimands if each.title in set(rows["estimand"])]
    # Prevalence says nothing of a test.
    about_test = [each for each in given if each.name != "prevalence"]
    chosen = [each for each in about_test if each.name in preferred]
    chosen = [*about_test[:1], *chosen, *(each for each in given if each.claims)] if chosen else about_test
    titles = [each.title for each in [each for each in given if each.compares] or chosen]
    return rows[rows["estimand"].isin(titles)] if titles else rows


def measures(rows: pd.DataFrame, apart: Iterable[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each estimand at each of its places, except those along `apart`, with its name and its rows.

    Every estimand comes once before any comes again.
    """
    dims = [name for name in dimensions(rows) if name not in apart]
    # The only test or marker, which every row has, needs no naming.
    dims = [name for name in dims if rows[name].dtype.kind in "iuf" or rows[name].nunique() > 1]
    parts = [part for _, part in rows.groupby(["estimand", *dims], sort=False, dropna=False)]
    titles = pd.Series([part["estimand"].iloc[0] for part in parts])
    for position in np.argsort(titles.groupby(titles).cumcount().to_numpy(), kind="stable"):
        first = parts[position].iloc[0]
        where = place(first, dims)
        yield in_words(first["estimand"]) + (f" ({where})" if where else ""), parts[position]


def stated(analysis: Analysis, rows: pd.DataFrame, along: str = "", most: int = 4) -> str:
    """As "sensitivity is 90.0% (70.7% to 98.3%) and specificity 92.5% (80.9% to 98.1%)".

    Along a dimension such as `test`, two values come with their p-value, and more as their range.
    """
    if not len(rows):
        return ""
    if along not in rows or without_comparisons(rows)[along].map(format_label).nunique() < 2:
        clauses = [
            f"{name}{'' if position else ' is'} {_shown(analysis, own)[0]}"
            for position, (name, own) in zip(
                range(most), measures(without_comparisons(rows), ()), strict=False
            )
        ]
        return listed(clauses)
    found = [(name, own) for name, own in measures(rows, [along]) if len(without_comparisons(own))]
    return "; ".join(f"{name} {_across(analysis, own, along)}" for name, own in found[: max(most // 2, 1)])


def _shown(analysis: Analysis, values: pd.DataFrame) -> list[str]:
    return format_intervals(values, unit_of(analysis, values["estimand"].iloc[0]))


@np.errstate(all="ignore")
def _across(analysis: Analysis, rows: pd.DataFrame, along: str) -> str:
    values = without_comparisons(rows)
    ends = values if len(values) <= 2 else values.sort_values("estimate").iloc[[0, -1]]
    shown = [
        f"{text} for {name}" if (name := label_in(along, label)) else text
        for text, label in zip(_shown(analysis, ends), ends[along], strict=True)
    ]
    first = rows.iloc[0]
    estimand = estimand_titled(analysis, first["estimand"])
    fits = [run.fit for run in analysis.runs if run.fit and run.estimator == first["estimator"]]
    held = held_equal(estimand, fits) if estimand and along == "group" else []
    where = f" at a shared {listed(held)}" if held else ""
    if len(values) > 2:
        spread = _heterogeneity(analysis, first) if along == "group" else []
        return f"runs from {shown[0]} to {shown[1]}" + "".join(
            f", heterogeneity {p_phrase(p)}{where}" for p in spread
        )
    if "p_value" not in rows or not len(tested := rows.dropna(subset="p_value")):
        return f"is {listed(shown)}"
    compared, ends = tested.iloc[0], values["estimate"].to_numpy()
    gaps = np.abs(ends - ends[::-1]) if compared["contrast"] == "difference" else ends / ends[::-1]
    if (
        not held
        and "probability_greater" not in tested.dropna(axis=1)
        and not np.isclose(gaps, abs(compared["estimate"])).any()
    ):
        where = " among those with both results"
    return f"is {listed(shown)}, {p_of(compared)}{where}"


def _heterogeneity(analysis: Analysis, row: pd.Series) -> list[float]:
    tests = analysis.tests
    if "estimand" not in tests:
        return []
    tests = tests[tests["hypothesis"] == HETEROGENEITY].dropna(subset="p_value")
    for name in ("estimator", "estimand", *dimensions(row.dropna().index)):
        tests = tests[tests[name] == row[name]] if name in tests and name != "group" else tests
    return tests["p_value"].tolist()[:1]


def p_of(row: Mapping[Any, Any] | pd.Series) -> str:
    """A comparison's p-value. If every draw lies on one side, it is only a bound."""
    phrase = p_phrase(row["p_value"])
    return phrase.replace("=", "≤") if row.get("probability_greater") in (0, 1) else phrase
