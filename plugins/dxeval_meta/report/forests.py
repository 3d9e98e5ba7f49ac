"""Each study's own results: the coupled forest plots, and a table."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dxeval import Analysis, Chart, Listing, unpack_covariates
from dxeval.reporting import (
    ForestPanel,
    by_first_estimator,
    forest,
    format_intervals,
    format_label,
    heading,
    in_words,
    report_options,
)
from dxeval.stats import clopper_pearson
from dxeval_meta.report.series import Series, joined
from dxeval_meta.studies import CELLS, binomial, observed, sizes

_ROWS_A_PAGE = 55
_MOST_SUBGROUPS = 6
#: Nobody reads more than ten pages of forest plot.
_MOST_DRAWN = 10 * _ROWS_A_PAGE
_ACCURACY, _PREDICTIVE = ("sensitivity", "specificity"), ("ppv", "npv")
_LIMITS = ["estimate", "lower", "upper"]


def forest_charts(analysis: Analysis, series: Sequence[Series]) -> list[Chart]:
    """For each group, in parts that fit a printed page. The first model gives the pooled row."""
    charts = _charts("forest", _ACCURACY, analysis, by_first_estimator(series))
    if direct := [each for each in series if each.estimator.proc_style == "direct"]:
        own = by_first_estimator(direct)
        charts += _charts("forest_predictive", _PREDICTIVE, analysis, own)
    return charts


def _charts(name: str, rates: tuple[str, str], analysis: Analysis, series: Sequence[Series]) -> list[Chart]:
    charts: list[Chart] = []
    for group, level, data, members in subgroups(analysis):
        if members.sum() > _MOST_DRAWN:
            continue
        studies = _sorted(_studies(data, rates, analysis.level)[members], data, members)
        pooled = summary_of(series, group, members)
        parts = np.array_split(np.arange(len(studies)), ceil(len(studies) / _ROWS_A_PAGE))
        for number, rows in enumerate(parts, start=1):
            summary = pooled if number == len(parts) else None
            whose = f" for {joined(group, level)}" if group or level else ""
            part = f", part {number} of {len(parts)}" if len(parts) > 1 else ""
            caption = (
                f"Each study's {' and '.join(map(in_words, rates))}{whose}{part}, with exact "
                f"{analysis.level * 100:g}% intervals."
            )
            caption += " Each is at its own prevalence." if rates == _PREDICTIVE else ""
            caption += f" The diamond is the summary ({summary.called})." if summary else ""
            charts.append(_page(name, caption, studies.iloc[rows], rates, summary))
    return charts


def summary_of(series: Sequence[Series], group: str, members: np.ndarray) -> Series | None:
    """The first that pools just these studies."""
    own = (each for each in series if each.group == group and not each.shares_studies)
    return next((each for each in own if np.array_equal(each.studies, members)), None)


def subgroups(analysis: Analysis) -> Iterator[tuple[str, str, xr.Dataset, np.ndarray]]:
    """Each group's studies, split further by a covariate of a few categories, or by their tests."""
    for group, data in zip(analysis.groups, analysis.data, strict=True):
        texts = [values[0] for values in unpack_covariates(data).values() if values.dtype.kind in "OUT"]
        labels = data["study_label"].values
        # However many tests there are, a study's rows must be told apart.
        tests = [v for v in texts if len(set(zip(labels, v, strict=True))) > len(set(labels))]
        few = [v for v in texts if len(set(v)) <= _MOST_SUBGROUPS]
        levels = [*tests, *few, np.full(len(labels), "")][0]
        for level in sorted(set(levels)):
            yield group, level, data, levels == level


def _studies(data: xr.Dataset, rates: Sequence[str], level: float) -> pd.DataFrame:
    """The columns are (part, name): the `text` beside each study, and each rate's estimate and limits."""
    known = data.attrs.get("columns", {})
    text: dict[str, Any] = {"Study": data["study_label"].values}
    text |= {heading(name): known[name] for name in report_options().forest.columns if name in known}
    # What tells a study's rows apart, such as their thresholds.
    for name, (values,) in unpack_covariates(data).items():
        if values.dtype.kind == "f" and pd.Series(values).groupby(text["Study"]).nunique().max() > 1:
            text[heading(name)] = list(map(format_label, values.tolist()))
    text |= {cell.upper(): [f"{count:.0f}" for count in data[cell].values[0]] for cell in CELLS}
    parts = {"text": pd.DataFrame(text)}
    for rate in rates:
        successes, trials = binomial(data, rate)
        values = observed(data, rate)[0], *clopper_pearson(successes[0], trials[0], level)
        parts[rate] = pd.DataFrame(dict(zip(_LIMITS, values, strict=True)))
    return pd.concat(parts, axis=1)


def _sorted(studies: pd.DataFrame, data: xr.Dataset, members: np.ndarray) -> pd.DataFrame:
    """Rates and sizes go from the highest down, and anything else upwards."""
    by, known = report_options().forest.sort, data.attrs.get("columns", {})
    if by in _ACCURACY or by == "size":
        keys = pd.Series(-(sizes(data) if by == "size" else observed(data, str(by)))[0])
    elif by == "study" or by in known:
        texts = pd.Series(known.get(by, data["study_label"].values))
        numbers = pd.to_numeric(texts, errors="coerce")
        keys = numbers if (numbers.notna() | (texts == "")).all() else texts.str.casefold()
    else:
        return studies
    return studies.loc[keys[members].sort_values(kind="stable").index]


def _page(
    name: str, caption: str, studies: pd.DataFrame, rates: Sequence[str], summary: Series | None
) -> Chart:
    columns = {str(title): list(cells) for title, cells in studies["text"].items()}
    if summary:
        columns = {title: [*cells, "Summary" if title == "Study" else ""] for title, cells in columns.items()}
    shown = []
    for rate in rates:
        values = [*studies[rate].to_numpy(), *([summary.interval(rate)] if summary else [])]
        rows = pd.DataFrame(values, columns=_LIMITS)
        rows = rows.assign(label=rows.index.astype(str), pooled=rows.index >= len(studies))
        # Beside several further columns there is no room for these, and the table of studies has them.
        if len(report_options().forest.columns) < 2:
            columns[heading(rate)] = [_compact(text) for text in format_intervals(rows, "share")]
        shown.append(ForestPanel(rows, heading(rate), limits=(-0.04, 1.04), unit="share"))
    return forest(name, caption, shown, across=2, columns=columns)


def _compact(interval: str) -> str:
    """The axis has the unit."""
    # A dash before "greater than" would look like an arrow.
    return (
        interval.replace("%", "").replace(" to >", ", >").replace(" to ", "–").replace("not available", "–")
    )


def studies_table(analysis: Analysis, predictive: bool) -> Listing:
    rates, parts = (*_ACCURACY, *(_PREDICTIVE if predictive else ())), []
    for group, data in zip(analysis.groups, analysis.data, strict=True):
        studies = _studies(data, rates, analysis.level)
        levels = {heading(name): values[0] for name, values in unpack_covariates(data).items()}
        part = pd.DataFrame(studies["text"]).assign(
            **{name: list(map(format_label, values.tolist())) for name, values in levels.items()},
            **{heading(rate): format_intervals(studies[rate], "share") for rate in rates},
        )
        parts.append(part.assign(Group=format_label(group))[["Group", *part]] if group else part)
    caption = f"Each study's own results, with exact {analysis.level * 100:g}% intervals."
    undrawn = any(members.sum() > _MOST_DRAWN for *_, members in subgroups(analysis))
    footnotes = [f"A group of over {_MOST_DRAWN} studies gets no forest plot."] if undrawn else []
    return Listing(caption, pd.concat(parts, ignore_index=True), footnotes, name="studies")
