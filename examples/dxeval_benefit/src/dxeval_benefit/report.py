"""The plugin's part of the report: a sentence and a decision curve, whichever design gave the fits."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from attrs import frozen

from dxeval import Analysis, Array, Chart, Section, format_estimate, series_style
from dxeval_benefit.net_benefit import NetBenefit

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

#: The columns that tell one curve from another, where the design has them.
_SERIES = ("estimator", "group", "test", "marker", "time", "at_prevalence")


@frozen(kw_only=True)
class _TreatAll(NetBenefit):
    """Treating everyone is a test that is always positive."""

    def compute(self, sensitivity: Array, specificity: Array, prevalence: Array, threshold: Array) -> Array:
        return super().compute(np.ones(1), np.zeros(1), prevalence, threshold)


def section(analysis: Analysis) -> Section | None:
    estimand = next((each for each in analysis.estimands if isinstance(each, NetBenefit)), None)
    if estimand is None or analysis.verb != "estimate":
        return None
    curves = _curves(analysis.estimates[analysis.estimates["estimand"] == estimand.title])
    if not curves:
        return None
    name, rows = next(iter(curves.items()))
    first = rows.iloc[0]
    benefit = format_estimate(*(100 * first[["estimate", "lower", "upper"]]))
    caption = f"Net benefit of treating those who test positive, with {100 * analysis.level:g}% intervals."
    return Section(
        answer=f"At a risk threshold of {100 * first['at_threshold']:g}%, treating those who test positive "
        f"is worth {benefit} true positives in 100 patients, against treating no one ({name}).",
        figures=[Chart("decision_curve", caption, partial(_draw, analysis, estimand))],
        assumptions=["The test itself does no harm."],
        methods="Net benefit weighted each false positive by the odds of the risk threshold.",
        references=[
            "Vickers AJ, Elkin EB (2006). Decision curve analysis: a novel method for evaluating prediction "
            "models. Medical Decision Making 26, 565–574."
        ],
    )


def _curves(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The usable rows of each curve, by its name in the legend. Comparisons are left out."""
    rows = rows[rows["status"] == "ok"]
    if "contrast" in rows:
        rows = rows[rows["contrast"] == ""]
    if rows.empty:
        return {}
    columns = [name for name in _SERIES if name in rows and rows[name].notna().any()]
    return {
        ", ".join(filter(None, map(_label, columns, key, strict=True))): curve
        for key, curve in rows.groupby(columns, sort=False, dropna=False)
    }


def _label(column: str, value: str | float) -> str:
    return value if isinstance(value, str) else f"{column.removeprefix('at_')} {value:g}"


def _draw(analysis: Analysis, estimand: NetBenefit, figure: Figure) -> None:
    thresholds = tuple(np.linspace(0.01, max(0.5, *estimand.threshold), 50).tolist())
    curves, treat_all = (
        _curves(analysis.derive([kind(threshold=thresholds, prevalence=estimand.prevalence)]))
        for kind in (NetBenefit, _TreatAll)
    )
    axes = figure.subplots()
    for position, (name, rows) in enumerate(curves.items()):
        style = series_style(position)
        axes.plot(
            rows["at_threshold"], rows["estimate"], ls=style["linestyle"], color=style["color"], label=name
        )
        axes.fill_between(
            rows["at_threshold"], rows["lower"], rows["upper"], color=style["color"], alpha=0.12
        )
    axes.axhline(0, color="0.4", linewidth=0.8, label="Treat no one")
    # The limits are fixed first, because treating everyone falls far below the rest.
    axes.set(xlabel="Risk threshold", ylabel="Net benefit", ylim=axes.get_ylim())
    for position, rows in enumerate(treat_all.values()):
        label = None if position else "Treat everyone"
        axes.plot(rows["at_threshold"], rows["estimate"], "--", color="0.4", linewidth=0.8, label=label)
    figure.legend(loc="outside lower center", ncols=2)
