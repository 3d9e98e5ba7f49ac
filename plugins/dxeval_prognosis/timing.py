"""What both designs share: the horizons, and who counts as a case or a control at each."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import numpy as np
from attrs import field, frozen

from dxeval import (
    Analysis,
    Array,
    Caution,
    Design,
    InputError,
    Parameter,
    Vocabulary,
    join_notes,
    listed,
    validators,
)
from dxeval.reporting import format_label
from dxeval_prognosis.survival import Survival, finite

#: The points of an ROC curve: the share of the cohort that is called positive.
CURVE_POSITIVITY = np.arange(1, 100) / 100
CURVE = ("curve_sensitivity", "curve_specificity")
MEASURES = ("auc", "sensitivity", "specificity", "prevalence")
#: What predicted risks give, with the dimensions that each has after marker and time.
OF_RISKS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(
        ("brier", "scaled_brier", "observed_expected_ratio", "calibration_intercept", "calibration_slope"), ()
    ),
    **dict.fromkeys(("net_benefit", "decision_curve", "treat_all"), ("risk_threshold",)),
    "observed_risk": ("step",),
}
MOST_MARKERS, MOST_HORIZONS = 100, 10_000
_WORDS = {
    "proportional_hazards": "a constant hazard ratio",
    "added_value": "no added value",
    "observed_expected_ratio": "observed over expected",
    "agrees_with_ipcw": "the model's AUC equals the nonparametric one",
}


@frozen(kw_only=True)
class OverTime(Design):
    """A design whose accuracy depends on time.

    Parameters
    ----------
    horizons
        The times at which accuracy is wanted, in the unit of the data or the survival curve.
    time_unit
        That unit, in the plural, such as "years". Reports then use it.
    definition
        Cumulative cases have the event by the horizon, and incident cases at it. Dynamic controls are free
        of it at the horizon, and static controls at `static_time`. Predictive values need the default.
    static_time
        The time that static controls outlast. No horizon may be later.
    target_auc
        AUCs for which to find `required_hazard_ratio`, from a scenario or a published marker.
    """

    horizons: tuple[float, ...] = field(validator=[validators.not_negative, finite])
    time_unit: str | None = None
    definition: Literal["cumulative/dynamic", "incident/dynamic", "incident/static", "cumulative/static"] = (
        "cumulative/dynamic"
    )
    static_time: float | None = field(default=None, validator=[validators.positive, finite])
    target_auc: tuple[float, ...] = field(default=(), validator=validators.inside(0.5, 1))

    def __attrs_post_init__(self) -> None:
        if not 1 <= len(self.times) <= MOST_HORIZONS:
            raise InputError(f"Give from 1 to {MOST_HORIZONS:,} horizons.")
        if len(np.unique(self.times)) < len(self.times):
            raise InputError("horizons lists a time twice.")
        if np.size(self.target_auc) > 100:
            raise InputError("Give at most 100 values of target_auc.")
        if self.definition.endswith("static") != (self.static_time is not None):
            raise InputError("static_time and a definition with static controls must be given together.")
        if self.static_time is not None and self.times.max() > self.static_time:
            raise InputError("No horizon may be after static_time, or a patient could be case and control.")

    @property
    def times(self) -> Array:
        return np.array(self.horizons, dtype=float, ndmin=1)

    @property
    def control_times(self) -> Array:
        return self.times if self.static_time is None else np.full_like(self.times, self.static_time)

    @property
    def incident(self) -> bool:
        return self.definition.startswith("incident")

    @property
    def measures(self) -> tuple[str, ...]:
        """Prevalence gives predictive values only if every patient is either a case or a control."""
        return MEASURES if self.definition == "cumulative/dynamic" and not self.event_free else MEASURES[:-1]

    def refuse_other_definitions(self) -> None:
        if self.definition != "cumulative/dynamic":
            raise InputError("With competing risks, the definition must be cumulative/dynamic.")

    @property
    def event_free(self) -> bool:
        """Whether a patient with a competing event is neither a case nor a control."""
        return False

    def moment(self, *times: float) -> str:
        """As "5 years", or "time 5" if the unit is not known."""
        numbers = listed(map(clock, times), 5)
        if not self.time_unit:
            return f"time {numbers}"
        return f"{numbers} {self.time_unit.removesuffix('s') if times == (1,) else self.time_unit}"

    def vocabulary(self, analysis: Analysis) -> Vocabulary:
        moments = {f"time {format_label(time)}": self.moment(time) for time in self.times.tolist()}
        axis = {"time axis": f"Time ({self.time_unit})" if self.time_unit else "Time"}
        return Vocabulary(_WORDS | axis | (moments if self.time_unit else {}))

    @property
    def definition_sentence(self) -> str:
        cases = "at" if self.incident else "by"
        controls = "then" if self.static_time is None else f"at {self.moment(self.static_time)}"
        return (
            f"Accuracy is {self.definition}: cases have the event {cases} the horizon, "
            f"and controls are still free of it {controls}."
        )

    def parameters(self, values: dict[str, Array], note: Array, cut_note: Array) -> dict[str, Parameter]:
        """Label the measures and curves. Notes are object arrays that end in (marker, time).

        `cut_note` is added to whatever depends on the threshold.
        """
        if self.definition != "cumulative/dynamic":
            note = sentences(f"{self.definition.capitalize()}.", note)
        parameters = {}
        for name in (*self.measures, *CURVE):
            if name in values:
                dims = ("marker", "time", "positivity") if name in CURVE else ("marker", "time")
                said = sentences(note, cut_note) if name in ("sensitivity", "specificity") else note
                said = said[..., None] if name in CURVE else said
                parameters[name] = Parameter(
                    values[name], dims, "logit", said, listed=False, compared=name != "prevalence"
                )
        return parameters

    def labels(self, markers: Collection[str]) -> dict[str, Array]:
        return {
            "marker": np.array(list(markers), dtype=object),
            "time": self.times,
            "positivity": CURVE_POSITIVITY,
        }


def wants_curve(needs: Collection[str]) -> bool:
    return any(name in needs for name in CURVE)


def sentences(first: Array | str, second: Array | str) -> Array:
    """Two notes joined, as an array of the shape that they broadcast to."""
    return np.asarray(join_notes(np.asarray(first, dtype=object), np.asarray(second, dtype=object)))


def evenly(items: Sequence[float] | Array, most: int) -> list[float]:
    """At most so many of the items, spread from the lowest to the highest."""
    if not len(ordered := np.sort(items)):
        return []
    return ordered[np.unique(np.linspace(0, len(ordered) - 1, most).round().astype(int))].tolist()


def timed(design: Design) -> OverTime:
    assert isinstance(design, OverTime)
    return design


def clock(time: float) -> str:
    return f"{time:,.8g}"


def extrapolation(design: OverTime, curves: Iterable[Survival]) -> list[Caution]:
    limit = min(curve.known_until for curve in curves)
    if not len(late := design.times[design.control_times > limit]):
        return []
    text = f"Survival is given only up to {design.moment(limit)}. Values at later times are extrapolated."
    return [Caution("extrapolated", text, rows={"time": late.tolist()})]
