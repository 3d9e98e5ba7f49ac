"""Forest plots of each test's accuracy, and of the ratios between tests."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dxeval import Chart
from dxeval.reporting import ForestPanel, forest
from dxeval_paired.lr_test.appraisal import SHOWN
from dxeval_paired.lr_test.findings import PairedFindings

_AXES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "lr_positive": "LR+ (higher is better)",
    "lr_negative": "LR− (lower is better)",
}
_RATIO_AXES = {
    "relative_lr_positive": "Ratio of LR+\n(above 1 favours the first)",
    "relative_lr_negative": "Ratio of LR−\n(below 1 favours the first)",
}


def charts(found: PairedFindings, suffix: str) -> Iterator[Chart]:
    panels = [_accuracy(found, name) for name in SHOWN]
    corrected = ", corrected for verification," if found.partial else ","
    caption = (
        f"{found.lead}Accuracy of each test{corrected} with {found.confidence} intervals.{_arrows(panels)}"
    )
    yield forest(f"accuracy{suffix}", caption, panels, across=2)
    if len(found.names) == 1:
        return
    panels = [
        ForestPanel(found.rows(name).rename(columns={"pair": "label"}), axis, null=1, log=True)
        for name, axis in _RATIO_AXES.items()
    ]
    if any(panel.rows["estimate"].notna().any() for panel in panels):
        caption = (
            f"{found.lead}Each pair's ratio of likelihood ratios, with {found.confidence} intervals that "
            f"are not adjusted for the number of pairs.{_arrows(panels)}"
        )
        yield forest(f"ratios{suffix}", caption, panels, across=2)


def _accuracy(found: PairedFindings, name: str) -> ForestPanel:
    rows = found.rows(name).assign(label=found.labels, series="Corrected")
    if not found.identified:
        least, most = (found.version(end)[name].to_numpy() for end in ("least", "most"))
        rows = rows.assign(
            estimate=np.nan, lower=least, upper=most, series="Bounds (no estimate is possible)"
        )
    if found.partial:
        naive = {
            "label": found.labels,
            "estimate": found.version("uncorrected")[name],
            "series": "Verified patients only",
        }
        rows = pd.concat([rows, pd.DataFrame(naive)], ignore_index=True)
    if name.startswith("lr_"):
        return ForestPanel(rows, _AXES[name], null=1, log=True)
    lowest = np.nanmin([*rows["estimate"], *rows["lower"], 0.55])
    return ForestPanel(rows, _AXES[name], limits=(max(lowest - 0.05, 0), 1.01), unit="share")


def _arrows(panels: Sequence[ForestPanel]) -> str:
    off_scale = (
        each.log and ((each.rows["lower"] == 0) | np.isinf(each.rows["upper"])).any() for each in panels
    )
    return " An arrow marks a limit of 0 or infinity." if any(off_scale) else ""
