"""The summary of findings, laid out as GRADE does (Schünemann and others 2020).

Results per 1,000 are multiples of sensitivity and specificity, and so are their differences. They are scaled
from the framework's own intervals, and so agree with them, however a model made those.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import get_args

import numpy as np
import pandas as pd
import xarray as xr
from attrs import frozen

from dxeval import Analysis, Array, Listing, Section, counted, listed, suggestion
from dxeval.reporting import Findings, doubt, format_column, in_words
from dxeval_meta.agreement import corrects_reference
from dxeval_meta.certainty import Certainty, Grade, Rating
from dxeval_meta.participants import participants
from dxeval_meta.report.series import Series, joined
from dxeval_meta.studies import rows_are_independent

#: For each rate, its right results and its wrong ones.
_RESULTS = {
    "sensitivity": ("True positives", "False negatives"),
    "specificity": ("True negatives", "False positives"),
}
_LIMITS = ["estimate", "lower", "upper"]
_PREVALENCES_A_PAGE = 3
_MOST_PAIRS = 10
#: Cautions that must stay with the table when it is pasted elsewhere.
_ABOUT_THE_NUMBERS = ("one_study", "few_studies", "no_maximum", "unlinked")


@frozen(eq=False)
class _Summary:
    """One summary point, with the rows of data behind it."""

    found: Findings
    level: str
    data: xr.Dataset

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.found.group, self.level)))


@frozen(eq=False)
class _Block:
    """Four rows of a table: one summary point, or the difference between two."""

    sides: Sequence[_Summary]
    rates: Mapping[str, Array]

    @property
    def is_difference(self) -> bool:
        return len(self.sides) == 2

    @property
    def names(self) -> list[str]:
        """Under which its ratings may be given."""
        return [" vs ".join(side.name for side in sides) for sides in (self.sides, self.sides[::-1])]


def findings_section(
    analysis: Analysis, series: Sequence[Series], prevalences: Sequence[float], notes: Sequence[str]
) -> Section:
    """For the first model, and any other that splits the studies or treats their reference differently."""
    certainty = getattr(analysis.design, "certainty", Certainty())
    if "variant" in analysis.data[0].attrs:
        notes = [*notes, "This is the main analysis, and not its variants."]
    tables, names = [], []
    for summaries in _models(analysis, series):
        points = [
            _Block([each], {rate: each.found.interval(rate) for rate in _RESULTS}) for each in summaries
        ]
        for blocks in filter(None, (points, list(_differences(analysis, summaries)))):
            names += [name for block in blocks for name in block.names if name]
            for some in batched(prevalences, _PREVALENCES_A_PAGE, strict=False):
                tables.append(_table(blocks, some, certainty, notes))
    cautions = [
        f"`certainty` rates {name!r}, which is not in the summary of findings. "
        + (suggestion(name, dict.fromkeys(names)) if names else "This analysis names no tests or groups.")
        for name in certainty.tests
        if name.casefold() not in map(str.casefold, names)
    ]
    return Section(tables=tables, cautions=cautions)


def _models(analysis: Analysis, series: Sequence[Series]) -> list[list[_Summary]]:
    by_title: dict[str, list[_Summary]] = {}
    for found in Findings.of(analysis):
        own = [
            _Summary(each, each.name, each.data.isel(study=each.studies))
            for each in series
            if each.run is found.run
        ]
        # A group's only study has no series.
        if not own and all(rate in found.fit.parameters for rate in _RESULTS):
            own = [] if found.fit.compare else [_Summary(found, "", found.data)]
        by_title.setdefault(found.title, []).extend(own)
    distinct: dict[tuple[str | bool, ...], list[_Summary]] = {}
    for summaries in filter(None, by_title.values()):
        corrected = corrects_reference(summaries[0].found.estimator)
        distinct.setdefault((corrected, *(each.name for each in summaries)), summaries)
    return list(distinct.values())


def _differences(analysis: Analysis, summaries: Sequence[_Summary]) -> Iterator[_Block]:
    """Between the levels of each group, and between the groups at each level."""
    if len(summaries) < 2 or "threshold" in summaries[0].found.fit.labels:
        return
    if "contrast" not in (rows := analysis.derive(list(_RESULTS))):
        return
    rows = rows[(rows["estimator"] == summaries[0].found.title) & (rows["contrast"] == "difference")]
    rows = rows.reindex(columns=["group", "level", "versus", "estimand", *_LIMITS], fill_value="")
    at = {(each.found.group, getattr(each.found, "level", "")): each for each in summaries}
    for (group, level, versus), own in rows.groupby(["group", "level", "versus"], sort=False):
        first, second = at.get((group, level)), at.get((group, versus)) or at.get((versus, level))
        if first and second:
            rates = own.set_index("estimand")[_LIMITS].reindex(list(_RESULTS))
            yield _Block([first, second], dict(zip(_RESULTS, rates.to_numpy(float), strict=True)))


def _table(
    blocks: Sequence[_Block], prevalences: Sequence[float], certainty: Certainty, notes: Sequence[str]
) -> Listing:
    """Every row names its test and its result, so that the CSV file can be filtered."""
    first, compares = blocks[0].sides[0].found, blocks[0].is_difference
    alone = len(blocks) == 1 and not compares
    ratings = {block: _ratings(block, certainty, alone) for block in blocks}
    rated = any(ratings.values())
    reasons = [each.because for own in ratings.values() for each in own.values()]
    marks = {reason: f"[{n}]" for n, reason in enumerate(dict.fromkeys(filter(None, reasons)), start=1)}
    intervals = [block.rates[rate] for block in blocks for rate in _RESULTS]
    accuracy = iter(format_column(intervals, "points" if compares else "share"))
    rows = []
    for block in blocks:
        name = " minus ".join(joined(side.found.group, side.level) for side in block.sides)
        for rate, results in _RESULTS.items():
            for result in results:
                row = {"Test or subgroup": name} if name else {}
                if result == results[0]:
                    row["Studies (participants)"] = _counts(block) if rate == "sensitivity" else ""
                    row["Difference" if compares else "Accuracy"] = f"{next(accuracy)}\n{in_words(rate)}"
                row["Result"] = result
                for each in prevalences:
                    row[f"Per 1,000 at prevalence {100 * each:g}%"] = _per_thousand(block, rate, result, each)
                if rated and result == results[0]:
                    row["Certainty (GRADE)"] = _graded(ratings[block].get(rate), marks)
                rows.append(row)
    footnotes = [f"{mark} {reason}" for reason, mark in marks.items()]
    footnotes += _on_differences(blocks) if compares else _on_certainty(certainty, rated, alone)
    if corrects_reference(first.estimator):
        footnotes.append(_on_correction(blocks))
    doubts = (each for block in blocks for side in block.sides for each in side.found.fit.cautions)
    footnotes += dict.fromkeys(each.text for each in doubts if each.kind in _ABOUT_THE_NUMBERS)
    return Listing(
        f"Summary of findings{': differences' if compares else ''} ({first.called}), with "
        f"{first.confidence} intervals.{doubt(side.found.run for block in blocks for side in block.sides)}",
        pd.DataFrame(rows).fillna(""),
        [*footnotes, *notes],
        "summary_of_differences" if compares else "summary_of_findings",
    )


def _counts(block: _Block) -> str:
    independent = rows_are_independent(block.sides[0].found.analysis.design)
    parts = [side.data for side in block.sides]
    # The values of a numeric covariate rest on the same rows.
    if block.is_difference and parts[0].identical(parts[1]):
        parts = parts[:1]
    studies, diseased, healthy = (each.item() for each in participants(parts, independent))
    both = sum(participants([part], independent)[0].item() for part in parts) - studies
    direct = f"\n{counted(both, 'study', 'studies')} of both" if len(parts) > 1 else ""
    status = (
        "positive by the reference" if corrects_reference(block.sides[0].found.estimator) else "with disease"
    )
    return f"{studies:,} ({diseased + healthy:,.0f})\n{diseased:,.0f} {status}{direct}"


def _per_thousand(block: _Block, rate: str, result: str, prevalence: float) -> str:
    patients = 1000 * (prevalence if rate == "sensitivity" else 1 - prevalence)
    shares = block.rates[rate]
    if result == _RESULTS[rate][1]:
        shares = (0 if block.is_difference else 1) - shares[[0, 2, 1]]
    if np.isnan(shares[0]):
        return "–"
    # Whole patients would hide too much of a rare disease.
    decimals = 1 if round(patients, 6) < 10 else 0
    estimate, lower, upper = (f"{n:z.{decimals}f}".replace("-", "−") for n in patients * shares)
    return estimate if np.isnan(shares).any() else f"{estimate} ({lower} to {upper})"


def _ratings(block: _Block, certainty: Certainty, alone: bool) -> dict[str, Rating]:
    """A rating of the whole review is not one of each of its tests."""
    ratings = certainty.given() if alone else {}
    for name, own in certainty.tests.items():
        ratings |= own.given() if name.casefold() in map(str.casefold, block.names) else {}
    return ratings


def _graded(rating: Rating | None, marks: Mapping[str, str]) -> str:
    """GRADE's word and symbols, with the mark of any footnote."""
    if not rating:
        return "Not rated"
    symbols = ("⊕" * (get_args(Grade).index(rating.rating) + 1)).ljust(4, "◯")
    return f"{rating.rating.capitalize()} {marks.get(rating.because, '')}".strip() + f"\n{symbols}"


def _on_certainty(certainty: Certainty, any_rated: bool, alone: bool) -> list[str]:
    if overall := {} if alone else certainty.given():
        ratings = [
            f"{own.rating} for {rate}{own.because and f' ({own.because})'}" for rate, own in overall.items()
        ]
        return [f"For the review as a whole, its authors rated the certainty as {listed(ratings)}."]
    if any_rated:
        return ["The certainty of the evidence was rated by the review's authors."]
    return ["The certainty of the evidence is not rated here. Give your ratings in the design's `certainty`."]


def _on_correction(blocks: Sequence[_Block]) -> str:
    lone = any(not isinstance(side.found, Series) for block in blocks for side in block.sides)
    but = ", except where there is only one study" if lone else ""
    return f"Results are corrected for the reference standard's errors{but}."


def _on_differences(blocks: Sequence[_Block]) -> list[str]:
    notes = ["A negative number means fewer such results with the first than with the second."]
    if len(blocks) > _MOST_PAIRS and not blocks[0].sides[0].found.analysis.versus:
        notes.append("To compare each with just one, name it in `versus`.")
    return notes
