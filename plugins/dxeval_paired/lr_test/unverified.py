"""How far the answer rests on what is assumed of the patients who were not verified."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from attrs import evolve

from dxeval import Chart, Listing, Section, series_style
from dxeval.reporting import (
    Sweep,
    format_label,
    format_percent,
    heading,
    legend_below,
    panels,
)
from dxeval_paired.accuracy import bounds
from dxeval_paired.lr_test.findings import PairedFindings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RATES = ("sensitivity", "specificity")
_ODDS_RATIOS = 2 ** np.linspace(-3, 3, 13)
_TABULATED = (0.25, 0.5, 1, 2, 4)
_ASSUMPTION = "the odds ratio of disease, unverified against verified,"


def section(found: PairedFindings, suffix: str) -> Section:
    estimators = {each: evolve(found.estimator, unverified_odds_ratio=each) for each in _ODDS_RATIOS.tolist()}
    sweep = Sweep.of(found, estimators, found.estimator.unverified_odds_ratio, _RATES, ratio=True)
    tipping = sweep.on_claims(_ASSUMPTION) or _on_difference(found, sweep) or _on_interval(found, sweep)
    caption = (
        f"{found.lead}Accuracy if the unverified patients differ from the verified who have the same "
        f"results, with {found.confidence} intervals. Points mark what was assumed. {tipping}"
    )
    return Section(
        tipping=tipping,
        figures=[Chart(f"unverified{suffix}", caption, partial(_draw, found, sweep), (6.5, 2.9))],
        tables=[_table(found, sweep)],
    )


def _rows(sweep: Sweep, rate: str, test: str) -> pd.DataFrame:
    rows = sweep.estimates
    return rows[(rows["estimand"] == rate) & (rows["test"] == test)]


def _on_difference(found: PairedFindings, sweep: Sweep) -> str:
    if len(found.names) < 2:
        return ""
    evidence = sweep.evidence(sweep.tests[sweep.tests["hypothesis"] == "global"], 1 - sweep.level)
    return sweep.turning("The global test's conclusion", evidence, _ASSUMPTION)


def _on_interval(found: PairedFindings, sweep: Sweep) -> str:
    """With nothing to test, the conclusion is that the two rates lie within their intervals."""
    room = []
    for rate in _RATES:
        _, lower, upper = found.interval(rate)
        estimate = sweep.column(_rows(sweep, rate, found.names[0]), "estimate")
        room += [estimate - lower + 1e-12, upper - estimate + 1e-12]
    conclusion = "The conclusion that sensitivity and specificity lie in these intervals"
    return sweep.turning(conclusion, np.min(room, axis=0), _ASSUMPTION)


def _table(found: PairedFindings, sweep: Sweep) -> Listing:
    limits, tables = bounds(found.counts, assume_nothing=True), []
    shown = sorted({*_TABULATED, sweep.used})
    for position, test in enumerate(found.names):
        columns = {"Test": format_label(test), "Odds ratio": [*map(format_label, shown), "Any"]}
        for rate in _RATES:
            rows = _rows(sweep, rate, test)
            least, most = (format_percent(end[0, position]) for end in limits[rate])
            estimates = rows["estimate"][rows["assumed"].isin(shown)]
            columns[heading(rate)] = [*map(format_percent, estimates), f"{least} to {most}"]
        tables.append(pd.DataFrame(columns))
    caption = f"{found.lead}Accuracy by the odds of disease in the unverified over that in the verified"
    footnote = (
        "“Any” gives the bounds that assume nothing about the unverified. They let the odds ratio differ "
        "between patterns of results, and do not allow for sampling error."
    )
    return Listing(caption, pd.concat(tables, ignore_index=True), [footnote], name="unverified")


def _draw(found: PairedFindings, sweep: Sweep, figure: Figure) -> None:
    for axes, rate in zip(panels(figure, 2), _RATES, strict=True):
        for position, test in enumerate(found.names):
            sweep.plot(
                axes, _rows(sweep, rate, test), 100, label=format_label(test), **series_style(position)
            )
        axes.set(xlabel="Odds of disease, unverified over verified", ylabel=f"{heading(rate)} (%)")
    if len(found.names) > 1:
        legend_below(figure)
