"""Each reader's ROC curve with their mean, and each reader's change between modalities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dxeval import Array, series_style
from dxeval.reporting import (
    Findings,
    format_intervals,
    format_label,
    label_in,
    legend_below,
    panels,
    roc_frame,
    short,
)
from dxeval.stats import Ranking
from dxeval_markers.roc.patients import roc_weights

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS, _MOST_NAMED = 6, 8
_RATES = np.linspace(0, 1, 201)


def curves(found: Findings) -> Array:
    """Sensitivity (arm, reader, rate). Ratings are never pooled, as readers' scales differ."""
    score = found.data["score"].values[0]
    ill = np.broadcast_to(found.data["disease"].values, score.shape).reshape(-1, score.shape[-1])
    heights = roc_weights(ill, 1 - ill).heights(Ranking.of(score.reshape(ill.shape)), _RATES)
    return heights.reshape(*score.shape[:2], -1)


def arms_drawn(fits: Sequence[Findings]) -> list[tuple[Findings, int]]:
    """A panel for each group's modalities. An algorithm is drawn in each."""
    return [(found, int(arm)) for found in fits for arm in np.flatnonzero(~found.data["algorithm"].values)][
        :MOST_PANELS
    ]


def draw_curves(fits: Sequence[Findings], figure: Figure) -> None:
    drawn, heights = arms_drawn(fits), {found.group: curves(found) for found in fits[:MOST_PANELS]}
    for axes, (found, arm) in zip(panels(figure, len(drawn)), drawn, strict=True):
        names, own, rates = found.fit.labels["modality"], heights[found.group], np.r_[0, _RATES]
        roc_frame(
            axes,
            short(", ".join(filter(None, (label_in("modality", names[arm]), format_label(found.group))))),
        )
        for reader in own[arm]:
            axes.plot(rates, np.r_[0, reader], color="0.65", linewidth=0.7)
        areas = format_intervals(found.rows("auc"))
        means = {arm: "Mean"} | (
            {0: short(format_label(names[0]), 20)} if found.data["algorithm"].values[0] else {}
        )
        lines = [
            axes.plot(rates, np.r_[0, own[at].mean(axis=0)], **{**series_style(number), "marker": ""})[0]
            for number, at in enumerate(means)
        ]
        labels = [f"{name}: {areas[at]}" for at, name in means.items()]
        axes.legend(lines, labels, loc="lower right", fontsize=7, title="AUC", title_fontsize=7)


def draw_changes(fits: Sequence[Findings], figure: Figure) -> None:
    for axes, found in zip(panels(figure, len(fits), sharey=True), fits, strict=True):
        people, labels = ~found.data["algorithm"].values, found.fit.labels
        aucs = np.asarray(found.fit.parameters["reader_auc"].value)[0, people]
        named = len(labels["reader"]) <= _MOST_NAMED
        for number, (reader, own) in enumerate(zip(labels["reader"], aucs.T, strict=True)):
            style = (
                {**series_style(number), "label": short(format_label(reader))} if named else {"color": "0.65"}
            )
            axes.plot(own, **style | {"linewidth": 0.9})
        axes.plot(aucs.mean(axis=1), color="black", linewidth=2.5, label="Mean")
        axes.set_xticks(
            range(len(aucs)),
            [short(label_in("modality", name), 18) for name in np.array(labels["modality"])[people]],
        )
        axes.set(title=format_label(found.group), ylabel="AUC", xlim=(-0.3, len(aucs) - 0.7))
    legend_below(figure)
