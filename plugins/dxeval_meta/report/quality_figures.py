"""Figures of QUADAS judgements. Signs, shapes and lightness tell them apart without colour."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from attrs import frozen

from dxeval import Array
from dxeval.reporting import label_points, legend_below, panels, report_options, roc_frame, short, wrapped
from dxeval_meta.quadas import CONCERNS, DOMAINS
from dxeval_meta.report.series import Series
from dxeval_meta.studies import observed, sizes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@frozen
class _Look:
    label: str
    colour: str
    ink: str
    sign: str
    marker: str

    @property
    def style(self) -> dict[str, Any]:
        edge = {"markeredgecolor": "0.15", "markeredgewidth": 0.5}
        return {"linestyle": "none", "marker": self.marker, "color": self.colour, "markersize": 8, **edge}


_LOOKS = {
    "low": _Look("Low", "#4DBB8F", "black", "+", "o"),
    "unclear": _Look("Unclear", "#F7EC6E", "black", "?", "D"),
    "high": _Look("High", "#A62C00", "white", "−", "s"),
    "": _Look("Not judged", "white", "black", "", "v"),
}


@frozen(eq=False)
class RocPanel:
    """The studies of one test or group, with a judgement for each."""

    title: str
    data: xr.Dataset
    judgements: Array
    summary: Series | None


def _by_concern(domains: Collection[Any]) -> dict[str, list[str]]:
    named = {title: [d for d in domains if DOMAINS[d].concern == each] for each, title in CONCERNS.items()}
    return {title: own for title, own in named.items() if own}


def _topics(domains: Sequence[str]) -> list[str]:
    return [DOMAINS[name].topic.capitalize() for name in domains]


def draw_lights(studies: pd.DataFrame, figure: Figure) -> None:
    """`studies` has a row for each study, under its label, and a column for each domain."""
    concerns = _by_concern(studies.columns)
    widths = [max(len(own), 2) for own in concerns.values()]
    grid = figure.subplots(1, len(concerns), sharey=True, squeeze=False, width_ratios=widths)[0]
    for axes, (title, domains) in zip(grid, concerns.items(), strict=True):
        for word, look in _LOOKS.items():
            rows, columns = np.nonzero(studies[domains].to_numpy() == word)
            if word:
                axes.plot(columns, rows, **look.style | {"marker": "o", "markersize": 11})
                for x, y in zip(columns, rows, strict=True):
                    sign = {"color": look.ink, "fontsize": 8, "weight": "bold", "in_layout": False}
                    axes.text(x, y, look.sign, ha="center", va="center_baseline", **sign)
        axes.set_title(wrapped(title, 16), weight="bold", fontsize=8.5)
        axes.set(xlim=(-0.5, len(domains) - 0.5), ylim=(len(studies) - 0.4, -0.6))
        topics = ["\n".join(topic.rsplit(" ", 1)) for topic in _topics(domains)]
        axes.set_xticks(range(len(domains)), topics, fontsize=7.5, rotation=90, multialignment="left")
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        axes.grid(axis="y", color="0.9", linewidth=0.5)
    grid[0].set_yticks(range(len(studies)), [short(label) for label in studies.index], fontsize=8)
    key = {
        f"{look.sign}  {look.label}": look.style | {"marker": "o"} for look in _LOOKS.values() if look.sign
    }
    legend_below(figure, key)


def draw_bars(studies: pd.DataFrame, figure: Figure) -> None:
    """Each bar is all the studies, and each part of it has its count."""
    concerns = _by_concern(studies.columns)
    heights = [len(own) for own in concerns.values()]
    grid = figure.subplots(len(concerns), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, domains) in zip(grid, concerns.items(), strict=True):
        left = np.zeros(len(domains))
        for word, look in _LOOKS.items():
            counts = (studies[domains] == word).sum().to_numpy()
            shares = 100 * counts / len(studies)
            bars = axes.barh(
                _topics(domains), shares, 0.75, left, color=look.colour, edgecolor="0.15", linewidth=0.5
            )
            texts = [str(count) if share >= 2 else "" for count, share in zip(counts, shares, strict=True)]
            axes.bar_label(bars, texts, label_type="center", color=look.ink, fontsize=7.5)
            left = left + shares
        axes.set_title(title, loc="left", weight="bold", fontsize=8.5)
        axes.set(xlim=(0, 100.2), ylim=(len(domains) - 0.5, -0.5))
        axes.tick_params(axis="y", length=0)
    grid[-1].set_xlabel("Share of studies (%)")
    shown = [look for word, look in _LOOKS.items() if word or (studies == "").any(axis=None)]
    legend_below(figure, {look.label: look.style | {"marker": "s"} for look in shown})


def draw_roc(parts: Sequence[RocPanel], title: str, across: int, figure: Figure) -> None:
    largest, key = max(sizes(part.data).max() for part in parts), {}
    for axes, part in zip(panels(figure, len(parts), across), parts, strict=True):
        roc_frame(axes, short(part.title))
        x, y = 1 - observed(part.data, "specificity")[0], observed(part.data, "sensitivity")[0]
        areas = 14 + (160 if len(parts) == 1 else 70) * sizes(part.data)[0] / largest
        for word, look in _LOOKS.items():
            if (own := part.judgements == word).any():
                edge: dict[str, Any] = {"edgecolors": "0.15", "linewidths": 0.5, "alpha": 0.85}
                axes.scatter(x[own], y[own], areas[own], look.colour, marker=look.marker, **edge)
        if part.summary:
            star: dict[str, Any] = {"marker": "*", "color": "black", "markersize": 11, "linestyle": "none"}
            sensitivity, specificity = (part.summary.interval(r)[0] for r in ("sensitivity", "specificity"))
            axes.plot(1 - specificity, sensitivity, markeredgecolor="white", markeredgewidth=0.5, **star)
            key["Summary point"] = star
        if report_options().label_studies:
            label_points(axes, x, y, part.data["study_label"].values)
    figure.suptitle(title, fontsize=9, weight="bold")
    words = {word for part in parts for word in part.judgements}
    legend_below(figure, {look.label: look.style for word, look in _LOOKS.items() if word in words} | key)
