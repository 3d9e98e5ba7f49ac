"""How far the answer rests on noncompliers having the prognosis of compliers."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from attrs import frozen

from dxeval import Chart, Listing, Section, format_number, series_style
from dxeval.reporting import GUIDE, Findings, Sweep, format_column, heading, panels
from dxeval_trials.equations.rows import is_binary
from dxeval_trials.snmm.sweeps import OPTIONS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@frozen(eq=False)
class _Stage:
    """`yardstick` is the shift that the measured covariates alone would make; NaN without any."""

    name: str
    sweep: Sweep
    yardstick: float
    is_risk: bool

    @property
    def in_points(self) -> bool:
        return self.is_risk and not self.sweep.ratio

    def shown(self, shift: float) -> str:
        return f"{format_number(100 * shift)} points" if self.in_points else format_number(shift)

    def tipping(self) -> str:
        whose = f"the {'risk' if self.is_risk else 'mean outcome'} of those who left their {self.name}"
        words: tuple[str, str, float] = (f"{whose}, less that of similar compliers,", "", 1)
        if self.sweep.ratio:
            words = (whose, "times that of similar compliers", 1)
        elif self.in_points:
            words = (words[0], "points", 100)
        _, lower, upper = self.sweep.limits[..., 0]
        here = self.sweep.used
        if lower[here] > 0 or upper[here] < 0:
            conclusion, evidence = (
                "The conclusion that the strategies differ",
                lower if lower[here] > 0 else -upper,
            )
        else:
            conclusion, evidence = "The conclusion that no difference is shown", np.minimum(-lower, upper)
        return self.sweep.on_claims(*words) or self.sweep.turning(conclusion, evidence, *words)

    def notes(self) -> Iterator[str]:
        estimate = self.sweep.limits[0, :, 0]
        slope = (estimate[-1] - estimate[0]) / (np.ptp(self.sweep.values) or 1)
        if not self.sweep.ratio and abs(slope) > 1e-9:
            zero = self.sweep.values[0] - estimate[0] / slope
            if abs(zero) < 1 or not self.is_risk:
                yield f"For the {self.name}, the estimate itself is 0 at a shift of {self.shown(zero)}."
        if not np.isnan(self.yardstick):
            yield (
                f"As a yardstick, the measured covariates alone set those who left their {self.name} apart "
                f"by a {'ratio' if self.sweep.ratio else 'shift'} of {self.shown(self.yardstick)}."
            )


def section(found: Findings, suffix: str) -> Section | None:
    """None if everyone complied, or disease was imputed."""
    is_risk, ratio = is_binary(found.data["outcome"].values), found.estimator.link == "log"
    stages = [
        _Stage(name, sweep, found.fit.details.get(f"{name}_yardstick", [np.nan])[0], is_risk)
        for name in OPTIONS
        if (sweep := Sweep.of(found.fit, name, ratio))
    ]
    if not stages:
        return None
    sentences = [stage.tipping() for stage in stages]
    lead = f"{found.group}: " if found.group else ""
    caption = (
        f"{lead}The difference if noncompliers would have fared otherwise than compliers under the same "
        f"treatment, with {found.confidence} sandwich intervals. Points mark what was assumed. "
        f"{' '.join(sentences)}"
    )
    tipping = sentences[0]
    if tipping and len(found.analysis.estimators) > 1:
        tipping = f"By {found.called}, {tipping[0].lower()}{tipping[1:]}"
    return Section(
        tipping=tipping,
        figures=[Chart(f"noncompliers{suffix}", caption, partial(_draw, stages), (6.5, 2.9))],
        tables=[_table(stages, lead)],
    )


def _kind(stage: _Stage) -> str:
    return "Ratio" if stage.sweep.ratio else "Shift (points)" if stage.in_points else "Shift"


def _tick(stage: _Stage, value: float, _position: object = None) -> str:
    return f"{round(100 * value, 8) if stage.in_points else value:g}".replace("-", "−")


def _table(stages: list[_Stage], lead: str) -> Listing:
    tables = [
        pd.DataFrame(
            {
                "Those who left their": stage.name,
                _kind(stage): [_tick(stage, value) for value in stage.sweep.values],
                heading("difference"): format_column(
                    list(stage.sweep.limits[..., 0].T), "points" if stage.is_risk else "plain"
                ),
            }
        )
        for stage in stages
    ]
    notes = [note for stage in stages for note in stage.notes()]
    caption = f"{lead}The difference, by how far the noncompliers' prognosis is from the compliers'"
    return Listing(caption, pd.concat(tables, ignore_index=True), notes, name="noncompliers")


def _draw(stages: list[_Stage], figure: Figure) -> None:
    for axes, stage in zip(panels(figure, len(stages), sharey=True), stages, strict=True):
        axes.axhline(0, **GUIDE)
        stage.sweep.plot(axes, 0, 100 if stage.is_risk else 1, **series_style(0))
        if not np.isnan(stage.yardstick):
            axes.axvline(stage.yardstick, color="0.3", linestyle=":", linewidth=0.9)
            axes.set_title("Dotted: what the covariates alone make", fontsize="small", fontweight="normal")
        if stage.in_points:
            axes.xaxis.set_major_formatter(partial(_tick, stage))
        axes.set_xlabel(f"{_kind(stage)} for those who left their {stage.name}")
    figure.axes[0].set_ylabel(heading("difference") + (" (points)" if stages[0].is_risk else ""))
