"""How far the answer rests on noncompliers having the prognosis of compliers."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from dxeval import Array, Chart, Listing, Section, format_number, series_style
from dxeval.reporting import GUIDE, Findings, Sweep, format_intervals, heading, panels
from dxeval_trials.equations.regressors import factorial
from dxeval_trials.equations.rows import WeightedRows, is_binary
from dxeval_trials.equations.shifts import noncompliers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OPTIONS = {"treatment": "noncomplier_shift", "test": "test_noncomplier_shift"}
_STEPS = np.linspace(-1, 1, 5)


@frozen(eq=False)
class _Stage:
    """`yardstick` is the shift that the measured covariates alone would make; NaN without any."""

    name: str
    sweep: Sweep
    yardstick: float
    is_risk: bool

    @property
    def rows(self) -> pd.DataFrame:
        return self.sweep.estimates

    def tipping(self) -> str:
        outcome = "risk" if self.is_risk else "outcome"
        shift = (
            f"the {'ratio' if self.sweep.ratio else 'shift'} in {outcome} of those who left their {self.name}"
        )
        lower, upper = (self.sweep.column(self.rows, limit) for limit in ("lower", "upper"))
        here = self.sweep.values == self.sweep.used
        if lower[here] > 0 or upper[here] < 0:
            conclusion, evidence = (
                "The conclusion that the strategies differ",
                lower if lower[here] > 0 else -upper,
            )
        else:
            conclusion, evidence = "The conclusion that no difference is shown", np.minimum(-lower, upper)
        return self.sweep.on_claims(shift) or self.sweep.turning(conclusion, evidence, shift)

    def notes(self) -> Iterator[str]:
        estimate = self.sweep.column(self.rows, "estimate")
        slope = (estimate[-1] - estimate[0]) / np.ptp(self.sweep.values)
        if not self.sweep.ratio and abs(slope) > 1e-9:
            zero = self.sweep.values[0] - estimate[0] / slope
            yield f"For the {self.name}, the estimate itself is 0 at a shift of {format_number(zero)}."
        if not np.isnan(self.yardstick):
            yield (
                f"As a yardstick, the measured covariates alone set those who left their {self.name} apart "
                f"by a {'ratio' if self.sweep.ratio else 'shift'} of {format_number(self.yardstick)}."
            )


def section(found: Findings, suffix: str) -> Section | None:
    """None if everyone complied."""
    rows, covariates = found.estimator.patients(found.data, found.analysis.design)
    stages = [
        _stage(found, name, rows, covariates, left)
        for name, left in noncompliers(rows.columns).items()
        if rows.count[0] @ left > 0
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
    return Section(
        tipping=sentences[0],
        figures=[Chart(f"noncompliers{suffix}", caption, partial(_draw, stages), (6.5, 2.9))],
        tables=[_table(stages, lead)],
    )


def _stage(found: Findings, name: str, rows: WeightedRows, covariates: Array, left: Array) -> _Stage:
    weights, outcome = rows.count[0] * rows.observed, rows.outcome[0]
    mean = weights @ outcome / weights.sum()
    is_risk, ratio = is_binary(found.data["outcome"].values), found.estimator.link == "log"
    if ratio:
        values = 4.0**_STEPS
    else:
        variance = weights @ ((outcome - mean) ** 2 + rows.variance[0]) / weights.sum()
        # Enough to double or abolish a risk, or to move a mean by one standard deviation.
        values = float(f"{min(mean, 1 - mean) if is_risk else np.sqrt(variance):.1g}") * _STEPS
    quick = evolve(found.estimator, intervals="sandwich", resamples=1000, resampling="dirichlet")
    estimators = {value: evolve(quick, **{_OPTIONS[name]: value}) for value in values.tolist()}
    used = found.estimator.shifts.by_stage.get(name, float(ratio))
    gap = _gap(rows, covariates, left) if len(covariates) else np.nan
    sweep = Sweep.of(found, estimators, used, ["difference"], ratio)
    return _Stage(name, sweep, 1 + gap / mean if ratio else gap, is_risk)


def _gap(rows: WeightedRows, covariates: Array, left: Array) -> float:
    """Between noncompliers and compliers of the same history, in the outcome that covariates predict."""
    root = np.sqrt(rows.count[0] * rows.observed)

    def slopes(terms: Array, response: Array) -> Array:
        return np.linalg.lstsq((terms * root).T, response * root)[0]

    arm = "received_test" if "received_test" in rows.columns else "assigned_treatment"
    history = rows.matrix(factorial("disease", arm, "received_treatment"))
    predicted = slopes(np.vstack([covariates, history]), rows.outcome[0])[: len(covariates)] @ covariates
    return float(slopes(np.vstack([left, rows.matrix(factorial("disease"))]), predicted)[0])


def _table(stages: list[_Stage], lead: str) -> Listing:
    tables = [
        pd.DataFrame(
            {
                "Those who left their": stage.name,
                "Ratio" if stage.sweep.ratio else "Shift": [
                    f"{value:g}".replace("-", "−") for value in stage.rows["assumed"]
                ],
                heading("difference"): format_intervals(stage.rows, "points" if stage.is_risk else "plain"),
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
        stage.sweep.plot(axes, stage.rows, 100 if stage.is_risk else 1, **series_style(0))
        if not np.isnan(stage.yardstick):
            axes.axvline(stage.yardstick, color="0.3", linestyle=":", linewidth=0.9)
            axes.set_title("Dotted: what the covariates alone make", fontsize="small", fontweight="normal")
        kind = "Ratio" if stage.sweep.ratio else "Shift"
        axes.set_xlabel(f"{kind} for those who left their {stage.name}")
    figure.axes[0].set_ylabel(heading("difference") + (" (points)" if stages[0].is_risk else ""))
