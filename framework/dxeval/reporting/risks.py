"""The two figures of predicted risks."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dxeval.arrays import Array
from dxeval.reporting.frames import GUIDE
from dxeval.reporting.style import series_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def in_tenths(risk: Array, outcome: Array, weight: Array) -> Array:
    """The mean predicted and observed risk (2, 10) in up to ten groups of at least 20, and then NaN."""
    groups = np.array_split(np.argsort(risk), int(np.clip(len(risk) // 20, 1, 10)))
    with np.errstate(all="ignore"):
        means = [(risk[own].mean(), weight[own] @ outcome[own] / weight[own].sum()) for own in groups]
    return np.pad(np.transpose(means), [(0, 0), (0, 10 - len(groups))], constant_values=np.nan)


def plot_calibration(axes: Axes, rows: pd.DataFrame, tenths: Array, title: str) -> None:
    """From one marker's rows of `calibration_curve`, and its points from `in_tenths`."""
    color = series_style(0)["color"]
    axes.plot([0, 1], [0, 1], **GUIDE)
    if "predicted_risk" in rows:
        axes.fill_between(
            rows["predicted_risk"], rows["lower"], rows["upper"], color=color, alpha=0.15, linewidth=0
        )
        axes.plot(rows["predicted_risk"], rows["estimate"], color=color)
    axes.plot(*tenths, "o", color="0.2", markersize=3)
    axes.set(title=title, xlabel="Predicted risk", ylabel="Observed risk", box_aspect=1)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))


def plot_decision_curves(
    axes: Axes, thresholds: Array, prevalence: float, treated: Mapping[str, Array], title: str
) -> None:
    """`treated` has, for each marker, the shares of cases and of the others at or above each threshold."""
    harm = (1 - prevalence) * thresholds / (1 - thresholds)
    axes.plot(thresholds, prevalence - harm, color="0.5", linewidth=1, label="Treat all")
    axes.plot(thresholds, 0 * thresholds, color="0.5", linewidth=1, linestyle=":", label="Treat none")
    for number, (name, (cases, others)) in enumerate(treated.items()):
        look: dict[str, Any] = series_style(number) | {"marker": "", "label": name}
        axes.plot(thresholds, prevalence * cases - others * harm, **look)
    axes.set(
        title=title,
        xlabel="Risk threshold",
        ylabel="Net benefit",
        ylim=(-0.15 * prevalence, 1.1 * prevalence),
    )
