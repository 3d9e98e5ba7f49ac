"""What the report says of tests that were compared in the same studies."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxeval import Chart, Listing, Section, series_style
from dxeval.reporting import (
    GUIDE,
    format_column,
    format_label,
    format_percent,
    heading,
    in_words,
    legend_below,
    roc_frame,
    wrapped,
)
from dxeval_meta.mixed.evidence import LEAST_DIRECT
from dxeval_meta.mixed.layout import ACCURACY
from dxeval_meta.mixed.ranks import Ranking
from dxeval_meta.mixed.report.series import MixedSeries
from dxeval_meta.report.plots import draw_studies
from dxeval_meta.studies import observed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LINKS = (
    "Direct: some study has both tests. Linked: only through other tests. Unlinked: not at all, so the "
    "comparison is confounded by whatever else differs between their studies.",
    f"A pair with at least {LEAST_DIRECT} direct studies is refitted to those alone. They are part of all "
    "the evidence, so the two results are not independent.",
)
_RANKS = (
    "The shares express confidence in the order, and are not probabilities. A test can rank first and yet "
    "be less sensitive than others."
)


def network_section(tests: Sequence[MixedSeries]) -> Section:
    """The series are the tests of one fit."""
    first = tests[0]
    if "shared" not in first.fit.details:
        return Section(tables=_ranks(tests))
    whose, figures = f" ({first.called}{first.group and f', {first.group}'})", []
    if (np.triu(first.fit.details["shared"], 1) > 0).any():
        caption = f"Each study's own results{whose}. A line joins the tests of one study."
        figures.append(Chart("linked_roc", caption, partial(_draw_linked, tests), (6.5, 4.4)))
    if len(tests) > 2:
        caption = (
            f"The network of tests{whose}. Each has its number of studies, and a line is thicker the more "
            "studies have both its tests."
        )
        figures.append(Chart("network", caption, partial(_draw_network, tests), (6.5, 4.4)))
    return Section(figures=figures, tables=[_evidence(tests, whose), *_ranks(tests)])


def _evidence(tests: Sequence[MixedSeries], whose: str) -> Listing:
    first, details, rows = tests[0], tests[0].fit.details, []
    differences = first.differences(ACCURACY).set_index(["estimand", "level", "versus"])
    for (a, b), direct in zip(details["pairs"], details["direct"], strict=True):
        shared, names = int(details["shared"][a, b]), (tests[a].level, tests[b].level)
        link = "Direct" if shared else "Linked" if details["linked"][a, b] else "Unlinked"
        naming = {
            "Comparison": " − ".join(map(format_label, names)),
            "Link": link,
            "Studies with both": str(shared),
        }
        overall = differences.reindex([(rate, *names) for rate in ACCURACY])[["estimate", "lower", "upper"]]
        for evidence, rates in {"All": overall.to_numpy(), "Direct only": direct}.items():
            if evidence == "All" or np.isfinite(rates).any():
                rows.append(
                    naming
                    | {"Evidence": evidence}
                    | dict(zip(map(heading, ACCURACY), format_column(rates, "points"), strict=True))
                )
                naming = naming | {"Link": "", "Studies with both": ""}
    caption = f"Differences between tests from all the evidence, and from direct studies{whose}."
    return Listing(caption, pd.DataFrame(rows), _LINKS, "evidence")


def _ranks(tests: Sequence[MixedSeries]) -> list[Listing]:
    tables = []
    for ranking in (each for each in tests[0].analysis.estimands if isinstance(each, Ranking)):
        if not ranking.follows_from(tests[0].fit.parameters):
            continue
        mean_rank, share_best = ranking.needs()
        ranked = [(each.value(mean_rank), each.value(share_best), each) for each in tests]
        rows = [
            {"Test": format_label(each.level), "Studies": str(each.studies.sum())}
            | {heading(rate): format_percent(*each.interval(rate)) for rate in ACCURACY}
            | ({} if np.isnan(rank) else {"Mean rank": f"{rank:.2f}", "Best in": f"{best:.0%}"})
            for rank, best, each in sorted(ranked, key=lambda row: np.nan_to_num(row[0], nan=np.inf))
        ]
        caption = (
            f"The tests in order of {in_words(ranking.by)}, with the share of draws in which each is best."
        )
        tables.append(Listing(caption, pd.DataFrame(rows).fillna("–"), [_RANKS], "ranking"))
    return tables


def _draw_linked(tests: Sequence[MixedSeries], figure: Figure) -> None:
    from matplotlib.collections import LineCollection

    axes, data, points = figure.subplots(), tests[0].data, defaultdict(list)
    roc_frame(axes)
    sensitivity, specificity = (observed(data, rate)[0] for rate in ACCURACY)
    for row in np.flatnonzero(np.any([each.studies for each in tests], axis=0)):
        points[data["study_label"].values[row]].append((1 - specificity[row], sensitivity[row]))
    axes.add_collection(LineCollection([sorted(own) for own in points.values()], **GUIDE))
    draw_studies(axes, tests)
    looks = (
        series_style(number) | {"linestyle": "none", "markerfacecolor": "none"}
        for number in range(len(tests))
    )
    legend_below(figure, {each.label: look for each, look in zip(tests, looks, strict=True)})


def _draw_network(tests: Sequence[MixedSeries], figure: Figure) -> None:
    axes, shared = figure.subplots(), tests[0].fit.details["shared"]
    angles = 2 * np.pi * np.arange(len(tests)) / len(tests)
    places, studies, most = (
        np.column_stack([np.sin(angles), np.cos(angles)]),
        np.diag(shared),
        np.triu(shared, 1).max(),
    )
    for a, b in (pair for pair in combinations(range(len(tests)), 2) if shared[pair]):
        axes.plot(*places[[a, b]].T, color="0.55", linewidth=0.5 + 5 * shared[a, b] / most, zorder=1)
    axes.scatter(
        places[:, 0],
        places[:, 1],
        s=60 + 600 * studies / studies.max(),
        color=series_style(0)["color"],
        zorder=2,
    )
    for each, (x, y), count in zip(tests, places, studies, strict=True):
        side = "center" if abs(x) < 0.1 else "left" if x > 0 else "right"
        axes.text(
            1.17 * x, 1.2 * y, wrapped(f"{format_label(each.level)} ({count:.0f})", 22), ha=side, va="center"
        )
    axes.set(xlim=(-2, 2), ylim=(-1.4, 1.4), aspect="equal")
    axes.set_axis_off()
