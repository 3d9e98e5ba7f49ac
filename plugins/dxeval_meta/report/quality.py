"""What the report shows of the studies' QUADAS judgements."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from math import ceil

import numpy as np
import pandas as pd

from dxeval import Analysis, Chart, Listing, Section, counted, listed
from dxeval.reporting import Citation, panels_size
from dxeval_meta.participants import study_numbers
from dxeval_meta.quadas import DOMAINS, JUDGEMENTS
from dxeval_meta.report.forests import subgroups, summary_of
from dxeval_meta.report.quality_figures import RocPanel, draw_bars, draw_lights, draw_roc
from dxeval_meta.report.series import Series, joined
from dxeval_meta.studies import rows_are_independent

_STUDIES_A_PAGE = 40
_PANELS_A_PAGE = 6
_SOURCES = {
    "QUADAS-2": Citation(
        "Whiting PF, Rutjes AWS, Westwood ME, Mallett S, Deeks JJ, Reitsma JB, Leeflang MMG, Sterne JAC, "
        "Bossuyt PMM",
        2011,
        "QUADAS-2: a revised tool for the quality assessment of diagnostic accuracy studies. Annals of "
        "Internal Medicine 155:529–536.",
    ),
    "QUADAS-C": Citation(
        "Yang B, Mallett S, Takwoingi Y, Davenport CF, Hyde CJ, Whiting PF, Deeks JJ, Leeflang MMG",
        2021,
        "QUADAS-C: a tool for assessing risk of bias in comparative diagnostic accuracy studies. Annals of "
        "Internal Medicine 174:1592–1599.",
    ),
}


def quality_section(analysis: Analysis, series: Sequence[Series]) -> Section:
    rows = _rows(analysis)
    if not (domains := [name for name in DOMAINS if name in rows and rows[name].any()]):
        return Section()
    by_study = rows.groupby("study")
    worst = by_study[domains].agg(_worst).set_axis(by_study["label"].first())
    mixed = worst.index[(by_study[domains].agg(lambda words: len(set(words) - {""})) > 1).any(axis=1)]
    on_mixed = f"Where a study's tests were judged differently, the worst counts: {listed(mixed, 10)}."
    notes = [on_mixed] if len(mixed) else []
    tools = defaultdict(list)
    for name in domains:
        tools["QUADAS-C" if DOMAINS[name].concern == "comparison" else "QUADAS-2"].append(name)
    bars = Chart(
        "quality_bars",
        " ".join([f"{listed(tools)} judgements of {counted(len(worst), 'study', 'studies')}.", *notes]),
        partial(draw_bars, worst),
        (6.5, 0.7 + 0.25 * len(domains) + 0.3 * len({DOMAINS[name].concern for name in domains})),
    )
    cited = [f"{tool} ({_SOURCES[tool]})" for tool in tools]
    return Section(
        figures=[*_lights(worst, listed(tools), notes), bars, *_rocs(analysis, series, worst)],
        diagnostics=[_table(rows, own, tool) for tool, own in tools.items()],
        methods=f"The studies' quality was judged with {listed(cited)}.",
        references=[_SOURCES[tool] for tool in tools],
        closing=True,
    )


def _rows(analysis: Analysis) -> pd.DataFrame:
    """Every group's rows, with their `study` as a number, its `label`, their `test` and their judgements."""
    parts = {
        group: pd.DataFrame(
            {"label": data["study_label"].values, "test": ""}
            | {name: data[name].values for name in DOMAINS if name in data}
        )
        for group, data in zip(analysis.groups, analysis.data, strict=True)
    }
    for group, level, _, members in subgroups(analysis):
        parts[group].loc[members, "test"] = joined(group, level)
    study = study_numbers(analysis.data, rows_are_independent(analysis.design))
    return pd.concat(parts.values(), ignore_index=True).assign(study=study)


def _worst(words: pd.Series) -> str:
    return max(words, key=("", *JUDGEMENTS).index)


def _lights(worst: pd.DataFrame, tools: str, notes: Sequence[str]) -> list[Chart]:
    parts = np.array_split(np.arange(len(worst)), ceil(len(worst) / _STUDIES_A_PAGE))
    notes = [*notes, *(["An empty place was not judged."] if (worst == "").any(axis=None) else [])]
    return [
        Chart(
            "quality_lights",
            " ".join([f"Each study's {tools} judgements{_part(number, len(parts))}.", *notes]),
            partial(draw_lights, worst.iloc[studies]),
            (6.5, 1.5 + 0.19 * len(studies)),
        )
        for number, studies in enumerate(parts, start=1)
    ]


def _part(number: int, parts: int) -> str:
    return f", part {number} of {parts}" if parts > 1 else ""


def _rocs(analysis: Analysis, series: Sequence[Series], worst: pd.DataFrame) -> list[Chart]:
    """A panel for each test or group."""
    usual = [name for name in worst if DOMAINS[name].concern == "bias"] or list(worst)
    domain = getattr(analysis.design, "colour_by", None) or str((worst[usual] == "high").sum().idxmax())
    # A judgement of the whole study may be written in only one of its rows. That of an index test is its own.
    holds_for_study = domain in worst and worst.index.is_unique and DOMAINS[domain].topic != "index test"
    panels = []
    for group, level, data, members in subgroups(analysis):
        own = data.isel(study=members)
        words = own[domain].values
        if holds_for_study:
            words = np.where(words == "", worst.loc[own["study_label"].values, domain], words)
        panels.append(RocPanel(joined(group, level), own, words, summary_of(series, group, members)))
    parts = [panels[start : start + _PANELS_A_PAGE] for start in range(0, len(panels), _PANELS_A_PAGE)]
    return [
        Chart(
            "quality_roc",
            f"The studies in ROC space{_part(number, len(parts))}, sized by sample and marked by one "
            f"judgement: {DOMAINS[domain].title.lower()}.",
            partial(draw_roc, part, DOMAINS[domain].title, across := 3 if len(part) > 4 else 2),
            panels_size(len(part), across, square=True),
        )
        for number, part in enumerate(parts, start=1)
    ]


def _table(rows: pd.DataFrame, domains: Sequence[str], tool: str) -> Listing:
    def cell(own: pd.DataFrame, domain: str) -> str:
        judged = own[own[domain] != ""]
        each = (f"{test} {word}".strip() for test, word in zip(judged["test"], judged[domain], strict=True))
        return _worst(own[domain]).capitalize() + (
            f"\n{', '.join(each)}" if judged[domain].nunique() > 1 else ""
        )

    table = pd.DataFrame(
        {"Study": own["label"].iloc[0]}
        | {
            f"{DOMAINS[name].concern.capitalize()}: {DOMAINS[name].topic}": cell(own, name)
            for name in domains
        }
        for _, own in rows.groupby("study")
    )
    return Listing(f"Each study's {tool} judgements.", table, name="quality")
