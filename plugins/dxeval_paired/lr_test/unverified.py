"""How far the answer rests on what is assumed of the patients who were not verified."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxeval import Chart, Listing, Section, series_style
from dxeval.reporting import Sweep, format_label, format_percent, legend_below, panels
from dxeval_paired.lr_test.findings import PairedFindings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The sweep's rows are every test's sensitivity, and then every test's specificity.
_RATES = ("Sensitivity", "Specificity")
_TABULATED = (0.25, 0.5, 1, 2, 4)
_ASSUMPTION = (
    "the unverified patients' odds of disease",
    "times those of verified ones with the same results",
)


def section(found: PairedFindings, suffix: str) -> Section | None:
    if not (sweep := Sweep.of(found.fit, "unverified", ratio=True)):
        return None
    tipping = sweep.on_claims(*_ASSUMPTION) or _on_accuracy(found, sweep)
    caption = (
        f"{found.lead}Accuracy if the unverified patients differ from the verified who have the same "
        f"results, with {found.confidence} intervals. Points mark what was assumed. {tipping}"
    )
    return Section(
        tipping=tipping,
        figures=[Chart(f"unverified{suffix}", caption, partial(_draw, found, sweep), (6.5, 2.9))],
        tables=[_table(found, sweep)],
    )


def _on_accuracy(found: PairedFindings, sweep: Sweep) -> str:
    if len(found.names) > 1:
        return sweep.turning("The global test's conclusion", sweep.tested[:, 0], *_ASSUMPTION)
    estimate, (lower, upper) = sweep.limits[0], sweep.limits[1:, sweep.used]
    room = np.minimum(estimate - lower, upper - estimate).min(axis=1) + 1e-12
    return sweep.turning("The conclusion that both rates lie in their intervals", room, *_ASSUMPTION)


def _table(found: PairedFindings, sweep: Sweep) -> Listing:
    shown, tests = np.isin(sweep.values, _TABULATED) | sweep.used, len(found.names)
    least, most = found.fit.details["assuming_nothing"]
    tables = []
    for position, test in enumerate(found.labels):
        columns: dict[str, str | list[str]] = {
            "Test": test,
            "Odds ratio": [*map(format_label, sweep.values[shown].tolist()), "Any"],
        }
        for rate, row in zip(_RATES, (position, tests + position), strict=True):
            anything = f"{format_percent(least[row])} to {format_percent(most[row])}"
            columns[rate] = [*map(format_percent, sweep.limits[0, shown, row]), anything]
        tables.append(pd.DataFrame(columns))
    caption = f"{found.lead}Accuracy by the odds of disease in the unverified over that in the verified"
    footnote = (
        "“Any” gives the bounds that assume nothing about the unverified. They let the odds ratio differ "
        "between patterns of results, and do not allow for sampling error."
    )
    return Listing(caption, pd.concat(tables, ignore_index=True), [footnote], name="unverified")


def _draw(found: PairedFindings, sweep: Sweep, figure: Figure) -> None:
    for number, (axes, rate) in enumerate(zip(panels(figure, 2), _RATES, strict=True)):
        for position, test in enumerate(found.labels):
            sweep.plot(axes, number * len(found.names) + position, 100, label=test, **series_style(position))
        axes.set(xlabel="Odds of disease, unverified over verified", ylabel=f"{rate} (%)")
    if len(found.names) > 1:
        legend_below(figure)
