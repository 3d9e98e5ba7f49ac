"""From a hazard ratio, a marker's distribution and a survival curve to accuracy over time, and back."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from attrs import frozen

from dxeval import Array, Parameter, note_where
from dxeval_prognosis.hazards import implied
from dxeval_prognosis.hazards.distributions import Distribution
from dxeval_prognosis.survival import Survival
from dxeval_prognosis.timing import CURVE_POSITIVITY, OverTime, sentences

# Stands in for the infinite log hazard of a curve that has reached zero.
_EXTINCT = 300
# Per SD of the marker. No study reports a hazard ratio near e⁸.
_LARGEST_LOG_HR = 8
_COMPARED = ("auc", "sensitivity", "specificity")


@frozen(eq=False)
class HazardModel:
    """One marker under proportional hazards. The methods' arrays broadcast.

    Parameters
    ----------
    reference
        The marker's value in the reference group, if the curve is that group's.
    positivity
        The share of the cohort above the marker's threshold.
    error
        Moves survival by this many of the standard errors that it would have from one patient.
    """

    marker: Distribution
    log_hr: float
    survival: Survival
    reference: float
    positivity: float
    error: float = 0.0

    def baseline(self, log_hr: Array, time: Array) -> Array:
        log_hazard = np.minimum(self.survival.log_hazard(time), _EXTINCT)
        if self.error:
            hazard = np.exp(log_hazard.clip(-20, 3))
            log_hazard = log_hazard + np.clip(self.error * np.sqrt(np.expm1(hazard)) / hazard, -1, 1)
        if self.survival.of == "reference":
            return log_hazard - log_hr * self.reference
        return implied.baseline_of_cohort(self.marker, log_hr, log_hazard)

    def accuracy(
        self, design: OverTime, time: Array, log_hr: Array | None = None, curve: bool = False
    ) -> dict[str, Array]:
        """The design's measures, by default at the model's own hazard ratio."""
        slopes, times = np.broadcast_arrays(self.log_hr if log_hr is None else log_hr, time)
        shape, slopes = slopes.shape, slopes.ravel()
        static = None
        if design.static_time is not None:
            distinct, which = np.unique(slopes, return_inverse=True)
            static = self.baseline(distinct, np.full_like(distinct, design.static_time))[which]
        positivity = np.append(self.positivity, CURVE_POSITIVITY if curve else ())
        baseline = self.baseline(slopes, times.ravel())
        found = implied.accuracy(self.marker, slopes, baseline, positivity, design.incident, static)
        for name in ("sensitivity", "specificity"):
            found[name], found[f"curve_{name}"] = found[name][:, 0], found[name][:, 1:]
        names = [*design.measures, *(name for name in found if curve and name.startswith("curve"))]
        return {name: found[name].reshape(shape + found[name].shape[1:]) for name in names}

    def time_note(self, design: OverTime) -> Array:
        limit, times = self.survival.known_until, design.control_times
        beyond = note_where(times > limit, f"Extrapolated: survival is given only up to time {limit:g}.")
        extinct = self.survival.log_hazard(times) == np.inf
        return sentences(beyond, note_where(extinct, "Nobody survives to this time, so this is a limit."))

    def required_log_hr(self, design: OverTime) -> tuple[Array, Array]:
        """The smallest log hazard ratio for each horizon and target AUC; and each horizon's best AUC."""
        from scipy.optimize.elementwise import find_root

        steps = np.linspace(0, 1, 17) ** 2 * _LARGEST_LOG_HR / self.marker.spread
        times, targets = design.times[:, None], np.array(design.target_auc)
        aucs = self.accuracy(design, times, steps)["auc"]
        reached = aucs[:, None, :] >= targets[:, None]
        first = reached.argmax(axis=-1).clip(1)

        def shortfall(log_hr: Array, time: Array, target: Array) -> Array:
            return self.accuracy(design, time, log_hr)["auc"] - target

        bracket = steps[first - 1], steps[first]
        root = find_root(shortfall, bracket, args=(times, targets), tolerances={"xatol": 1e-12})
        return np.where(reached.any(axis=-1), root.x, np.nan), aucs.max(axis=-1)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Patients' markers and event times."""
        values = self.marker.draw(shape, rng)
        # Each patient has the event when the baseline reaches this level.
        level = np.log(rng.standard_exponential(shape)) - self.log_hr * values
        if self.survival.of == "reference":
            return values, self.survival.quantile(level + self.log_hr * self.reference)
        ordered = np.sort(level, axis=None)
        knots = np.union1d(
            ordered[np.linspace(0, level.size - 1, 400).astype(int)],
            np.linspace(ordered[0], ordered[-1], 200),
        )
        log_hazard, _ = implied.cohort_log_hazard(self.marker, np.full_like(knots, self.log_hr), knots)
        return values, self.survival.quantile(np.interp(level, knots, log_hazard))


def required_hazard_ratio(models: Sequence[HazardModel], design: OverTime, units: Sequence[str]) -> Parameter:
    """The answer to the inverse question. `units` holds a note on each marker's unit."""
    log_hr, best = map(np.array, zip(*(model.required_log_hr(design) for model in models), strict=True))
    ceiling = np.array(
        [
            f"Out of reach: this marker's AUC stays under {auc:.3f}."
            for auc in np.ceil(best.ravel() * 1000) / 1000
        ]
    )
    note = np.where(np.isnan(log_hr), ceiling.reshape(best.shape)[..., None], np.array(units)[:, None, None])
    note = sentences(note, np.array([model.time_note(design) for model in models])[..., None])
    return Parameter(np.exp(log_hr)[None], ("marker", "time", "target_auc"), "log", note)


def dense_times(design: OverTime, points: int = 200) -> Array:
    """Times from 0 to the last horizon, close enough together to draw a curve at any scale."""
    last = design.times.max()
    if last == 0:
        return np.zeros(1)
    first = design.times[design.times > 0].min() / 100
    return np.union1d(
        design.times[:: 1 + len(design.times) // points],
        [np.linspace(0, last, points), np.geomspace(first, last, points)],
    )


def crossings(models: Sequence[HazardModel], design: OverTime) -> list[tuple[int, int, str, float]]:
    """Where two markers change places, up to the last horizon: their positions, the measure and the time."""

    def measured(model: HazardModel, times: Array) -> Array:
        found = model.accuracy(design, times)
        return np.array([found[measure] for measure in _COMPARED])

    times = dense_times(design, 24)
    curves = [measured(model, times) for model in models]
    brackets = []
    for first, second in combinations(range(len(models)), 2):
        for measure, gap in enumerate(curves[first] - curves[second]):
            apart = np.flatnonzero(np.abs(gap) > 1e-9)
            for i in np.flatnonzero(gap[apart[:-1]] * gap[apart[1:]] < 0):
                brackets.append((first, second, measure, times[apart[i]], times[apart[i + 1]]))
    if not brackets:
        return []
    from scipy.optimize.elementwise import find_root

    def gaps(time: Array, first: Array, second: Array, measure: Array) -> Array:
        total = np.zeros_like(time)
        for position in np.union1d(first, second).astype(int):
            sign = 1 * (first == position) - (second == position)
            own = np.flatnonzero(sign)
            values = measured(models[position], time[own])
            total[own] += sign[own] * values[measure[own].astype(int), np.arange(len(own))]
        return total

    *which, early, late = np.transpose(brackets)
    roots = find_root(gaps, (early, late), args=tuple(which), tolerances={"xrtol": 1e-7}).x
    return [(a, b, _COMPARED[m], time) for (a, b, m, *_), time in zip(brackets, roots.tolist(), strict=True)]
