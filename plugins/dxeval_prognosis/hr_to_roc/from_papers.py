"""The fit that published hazard ratios give."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import xarray as xr
from attrs import evolve
from scipy.special import expit, logit, ndtri

from dxeval import Array, Caution, Draws, Fit, FitError, Parameter, format_number, note_where
from dxeval_prognosis.conversion import HazardModel, crossings, required_hazard_ratio
from dxeval_prognosis.published import PublishedHazardRatio, rows_of
from dxeval_prognosis.timing import extrapolation, sentences, wants_curve

Row = Mapping[str, float]

# With this many even steps, the 90%, 95% and 99% limits each fall exactly on one. Markers take the steps
# in different orders, those of a Korobov lattice, which makes them independent.
_STEPS = 2801
_LATTICE = 905
MOST_CURVES = 60
_LARGEST_PER_SD = 8
_NARROW = ("sensitivity", "specificity", "ppv", "npv", "prevalence")
MEASURE_NAMES = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}


def _scores(source: int) -> Array:
    """Evenly spaced normal quantiles, in an order of its own for each source of error."""
    steps = np.arange(_STEPS) * pow(_LATTICE, source, _STEPS) % _STEPS
    return ndtri(steps.clip(0.5, _STEPS - 1.5) / (_STEPS - 1))


def _sampling_errors(row: Row, marker: str, design: PublishedHazardRatio) -> list[list[HazardModel]]:
    """The model one standard error down and up: in survival, and then in the marker's spread."""
    model, n, positivity = design.model(row, marker), row["n"], row["positivity"]
    if np.isnan(positivity):
        spread = [evolve(model, log_hr=model.log_hr * np.exp(z / np.sqrt(2 * n))) for z in (-1, 1)]
    else:
        step = 1 / np.sqrt(n * positivity * (1 - positivity))
        spread = [
            design.model({**row, "positivity": expit(logit(positivity) + z * step)}, marker) for z in (-1, 1)
        ]
        n *= 1 - positivity if model.survival.of == "reference" else 1
    return [[evolve(model, error=z / np.sqrt(n)) for z in (-1, 1)], spread]


@np.errstate(all="ignore")
def _widened(
    drawn: dict[str, Array],
    errors: list[list[HazardModel]],
    sources: Sequence[int],
    design: PublishedHazardRatio,
    curve: bool,
) -> dict[str, Array]:
    """With further errors added to the draws' logits, by the delta method."""
    drawn = dict(drawn)
    for models, source in zip(errors, sources, strict=True):
        down, up = (model.accuracy(design, design.times[None], curve=curve) for model in models)
        for name in up:
            slope = np.nan_to_num(logit(up[name]) - logit(down[name]), posinf=0, neginf=0) / 2
            drawn[name] = expit(logit(drawn[name].clip(0, 1)) + np.multiply.outer(_scores(source), slope))
    return drawn


def _drawn(
    model: HazardModel, row: Row, position: int, design: PublishedHazardRatio, curve: bool
) -> dict[str, Array]:
    """The measures at evenly spaced quantiles of a hazard ratio. Each half has its own printed limit."""
    limit = ndtri((1 + design.interval_level) / 2)
    usual = np.append(ndtri([0.95, 0.975, 0.995]), limit)
    knots = np.union1d(np.linspace(-3.6, 3.6, 37), [usual, -usual])
    centre, lower, upper = np.log([row["hazard_ratio"], row["lower"], row["upper"]])
    printed = centre + knots / limit * np.where(knots < 0, centre - lower, upper - centre)
    as_printed = np.nan_to_num(printed) * row["steps_in_sd"]
    log_hr = as_printed * _sign(row)
    at_knots = model.accuracy(design, design.times, log_hr[:, None], curve) | {
        "hazard_ratio": np.exp(as_printed)
    }
    places = np.interp(_scores(position), knots, np.arange(len(knots)))
    # Linear interpolation between the knots, as a matrix. Without an interval, every draw is missing.
    blend = np.maximum(1 - np.abs(places[:, None] - np.arange(len(knots))), 0) + 0 * printed
    return {name: np.tensordot(blend, values, 1)[:, None] for name, values in at_knots.items()}


def _sign(row: Row) -> int:
    """A model has the risky direction, and hazard ratios are reported in the paper's."""
    return -1 if row["hazard_ratio"] < 1 else 1


def _by_marker(parts: Sequence[Mapping[str, Array]], axis: int) -> dict[str, Array]:
    return {name: np.stack([part[name] for part in parts], axis) for name in parts[0]}


def convert(data: xr.Dataset, design: PublishedHazardRatio, needs: Collection[str]) -> Fit:
    rows, curve = rows_of(data), wants_curve(needs)
    has_interval = any(not np.isnan(row["lower"]) for row in rows.values())
    if curve and has_interval and len(rows) * len(design.times) > MOST_CURVES:
        raise FitError(f"For curves with intervals, markers × horizons may be at most {MOST_CURVES}.")
    models = [design.model(row, marker) for marker, row in rows.items()]
    times = design.times[None]
    found = _by_marker([model.accuracy(design, times, curve=curve) for model in models], axis=1)
    signs = np.array([_sign(row) for row in rows.values()])
    adjusted = note_where(data["adjusted"].values[0] == 1, "From an adjusted hazard ratio.")
    coding = sentences(
        note_where(signs < 0, "Coding reversed: lacking this marker, or a low value, counts as positive."),
        adjusted,
    )
    note = sentences(coding[:, None], np.array([model.time_note(design) for model in models]))
    parameters = design.parameters(
        found, note, np.array([[_cut(row)] for row in rows.values()], dtype=object)
    )
    units = sentences(note_where(np.isnan(data["positivity"].values[0]), "Per SD."), adjusted)
    ratios = np.exp([signs * [model.log_hr for model in models]])
    parameters["hazard_ratio"] = Parameter(ratios, ("marker",), "log", units)
    labels = design.labels(rows)
    cautions = [*_cautions(rows), *extrapolation(design, [model.survival for model in models])]
    if "prevalence" in found and (gap := np.ptp(found["prevalence"][0], axis=0).max()) > 0.03:
        text = (
            f"The markers' own curves imply risks for the whole cohort that differ by up to {100 * gap:.0f} "
            "percentage points, so differences and crossings may come from the curves, not the markers."
        )
        cautions.append(Caution("different_cohorts", text))
    unsized = [marker for marker, row in rows.items() if np.isnan(row["n"]) and not np.isnan(row["lower"])]
    if unsized and (narrow := [name for name in _NARROW if name in needs]):
        text = (
            "Without the study's size, intervals for anything but the AUC are too narrow: in simulation "
            "they covered as little as 72%. Give the design `n`."
        )
        cautions.append(Caution("no_study_size", text, rows={"marker": unsized, "estimand": narrow}))
    if design.target_auc:
        required = required_hazard_ratio(models, design, units.tolist())
        parameters["required_hazard_ratio"] = evolve(
            required, value=np.asarray(required.value) ** signs[:, None, None]
        )
        labels["target_auc"] = np.array(design.target_auc)
    crossed = _crossing_times(models, list(rows), design) if len(models) > 1 else {}
    if crossed or "crossing_time" in needs:
        crossed = crossed or {"none": (np.nan, "No two markers change places up to the last horizon.")}
        labels["crossing"] = np.array(list(crossed), dtype=object)
        when, said = zip(*crossed.values(), strict=True)
        parameters["crossing_time"] = Parameter(np.array([when]), ("crossing",), note=np.array(said, object))

    def draws() -> Draws:
        parts = []
        for position, (model, (marker, row)) in enumerate(zip(models, rows.items(), strict=True)):
            parts.append(_drawn(model, row, position, design, curve))
            if not np.isnan(row["n"]):
                # Markers that share a curve share its error.
                sources = (2 * len(rows) + (0 if design.survival else position), len(rows) + position)
                parts[-1] = _widened(parts[-1], _sampling_errors(row, marker, design), sources, design, curve)
        return Draws(_by_marker(parts, axis=2), kind="bootstrap")

    return Fit(
        parameters,
        draws if has_interval else None,
        labels,
        compare="marker",
        notes=_notes(rows, design),
        cautions=cautions,
    )


def _crossing_times(
    models: Sequence[HazardModel], markers: Sequence[str], design: PublishedHazardRatio
) -> dict[str, tuple[float, str]]:
    """Each crossing's time and note, by its description."""
    crossed: dict[str, tuple[float, str]] = {}
    for first, second, measure, time in crossings(models, design):
        label = f"{MEASURE_NAMES[measure]} of {markers[first]} and {markers[second]}"
        while label in crossed:
            label += ", again"
        known = min(models[first].survival.known_until, models[second].survival.known_until)
        crossed[label] = (
            time,
            f"Extrapolated: survival is given only up to time {known:g}." if time > known else "",
        )
    return crossed


def _cut(row: Row) -> str:
    if not np.isnan(row["positivity"]):
        return ""
    where = "the mean" if np.isnan(row["threshold"]) else f"{row['threshold']:g}"
    return f"Positive {'below' if row['hazard_ratio'] < 1 else 'above'} {where}."


def _notes(rows: Mapping[str, Row], design: PublishedHazardRatio) -> list[str]:
    notes = [design.definition_sentence]
    without_interval = [marker for marker, row in rows.items() if np.isnan(row["lower"])]
    for marker, row in rows.items():
        if row["hazard_ratio"] < 1:
            risky, unit = ("a low value", " per SD") if np.isnan(row["positivity"]) else ("its absence", "")
            notes.append(
                f"{marker} is protective, so its coding was reversed: {risky} counts as a positive result, "
                f"with a hazard ratio of {format_number(row['hazard_ratio'] ** -row['steps_in_sd'])}{unit}."
            )
    if unsized := [
        marker for marker, row in rows.items() if np.isnan(row["n"]) and marker not in without_interval
    ]:
        whose = "" if len(unsized) + len(without_interval) == len(rows) else f" for {', '.join(unsized)}"
        notes.append(
            f"Intervals reflect only the hazard ratio's{whose}. Survival and the marker's spread are taken "
            "as known, unless the study's size is given as `n`."
        )
    if len(rows) - len(without_interval) > 1:
        notes.append("Comparisons treat the hazard ratios as independent, since papers give no covariance.")
    if len(without_interval) == len(rows):
        notes.append("No hazard ratio came with an interval, so these values show no uncertainty.")
    elif without_interval:
        notes.append(f"No interval was given for {', '.join(without_interval)}, so none is shown.")
    return notes


def _cautions(rows: Mapping[str, Row]) -> Iterator[Caution]:
    for marker, row in rows.items():
        if row["adjusted"]:
            text = f"The hazard ratio of {marker} is adjusted, so it does not describe that marker alone."
            yield Caution("adjusted", text, rows={"marker": [marker]})
        per_sd = np.exp(abs(np.log(row["hazard_ratio"])) * row["steps_in_sd"])
        if row["steps_in_sd"] != 1 and per_sd > _LARGEST_PER_SD:
            text = (
                f"With this `per` and `sd`, the hazard ratio of {marker} is {format_number(per_sd)} for one "
                "SD, which hardly any marker reaches. Check that both are in the units of the paper's "
                "model. For a ratio per doubling, `sd` is that of the logarithm to base 2."
            )
            yield Caution("implausible_step", text, "serious", {"marker": [marker]})
        below, above = np.abs(np.log([row["lower"], row["upper"]]) - np.log(row["hazard_ratio"]))
        if abs(below - above) > 0.02 + 0.2 * (below + above):
            text = f"The interval of {marker} is lopsided on the log scale. Check it against the paper."
            yield Caution("lopsided", text, rows={"marker": [marker]})
