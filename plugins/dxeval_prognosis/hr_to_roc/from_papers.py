"""The fit that published hazard ratios give."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import xarray as xr
from attrs import evolve
from scipy.special import expit, logit, ndtri

from dxeval import Array, Caution, Draws, Fit, FitError, Parameter, format_number, note_where
from dxeval_prognosis.hazards.conversion import HazardModel, crossings, required_hazard_ratio
from dxeval_prognosis.published import PublishedHazardRatio, rows_of
from dxeval_prognosis.timing import extrapolation, sentences, wants_curve

Row = Mapping[str, float]
#: A model, and a factor for its log hazard ratio.
Moved = tuple[HazardModel, float]

#: Draws are the cells of a square with this side. A prime one makes its Latin squares orthogonal.
_SIDE = 53
#: The generator of a Korobov lattice, which spreads pairs evenly.
_LATTICE = 1073
MOST_CURVES = 60
_LARGEST_PER_SD = 8
MEASURE_NAMES = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}


def _even_scores(count: int) -> Array:
    """Evenly spaced normal quantiles. The two around a 90%, 95% or 99% limit are moved onto it."""
    shares = np.arange(count).clip(0.5, count - 1.5) / (count - 1)
    for limit in (0.005, 0.025, 0.05, 0.95, 0.975, 0.995):
        shares[np.abs(shares - limit) < 1 / (count - 1)] = limit
    return ndtri(shares)


def _scores(position: int, shared_curve: bool) -> Array:
    """A marker's normal scores (3, draw) for the errors of its hazard ratio, of survival and of its spread.

    Every marker has the same triples, so that its limits do not depend on the other markers. Each takes them
    in the order of its own Latin square, which makes markers independent. A row of the square has one error
    of survival, so markers that share a curve keep to the same rows.
    """
    count, (laps, turn) = _SIDE**2, divmod(position, _SIDE)
    row, column = np.divmod(np.arange(count), _SIDE)
    column = (column + turn * row + laps * row**2) % _SIDE
    if not shared_curve:
        row = (row + turn * column**3 + laps * column**2) % _SIDE
    step = column * _SIDE + row * _LATTICE % _SIDE
    ratio, spread = _even_scores(count)[np.array([step, step * _LATTICE % count])]
    survival = ndtri((row + 0.5) / _SIDE)
    return np.array([ratio, survival / survival.std(), spread])


def _events(row: Row, level: float) -> float:
    """About how many events the published interval implies. The study cannot have had fewer patients.

    Each event adds about the marker's variance to the information on the log hazard ratio.
    """
    variance = 1 if np.isnan(row["positivity"]) else row["positivity"] * (1 - row["positivity"])
    se = np.log(row["upper"] / row["lower"]) / (2 * ndtri((1 + level) / 2)) * row["steps_in_sd"]
    return 1 / (variance * se**2)


def _sampling_errors(row: Row, marker: str, design: PublishedHazardRatio) -> list[list[Moved]]:
    """One standard error down and up: in survival, and then in the marker's spread."""
    model, events = design.model(row, marker), _events(row, design.interval_level)
    n, positivity = events if np.isnan(row["n"]) else row["n"], row["positivity"]
    # Too few events for the curve mean that patients were censored, and the curve rests on the others.
    latest = np.minimum(design.control_times.max(), model.survival.known_until)
    risk = -np.expm1(-np.exp(model.survival.log_hazard(latest)))
    followed = events / risk if events < n * risk else n
    if np.isnan(positivity):
        spread = [(model, float(np.exp(z / np.sqrt(2 * n)))) for z in (-1, 1)]
    else:
        step = _sign(row) / np.sqrt(n * positivity * (1 - positivity))
        shares = expit(logit(positivity) + np.array([-step, step]))
        spread = [(design.model({**row, "positivity": share}, marker), 1.0) for share in shares]
        followed *= 1 - positivity if model.survival.of == "reference" else 1
    return [[(evolve(model, error=z / np.sqrt(followed)), 1.0) for z in (-1, 1)], spread]


def _log_ratios(row: Row, scores: Array) -> Array:
    """As printed, at some normal scores over that of the interval. Each half has its own printed limit."""
    centre, lower, upper = np.log([row["hazard_ratio"], row["lower"], row["upper"]])
    return row["steps_in_sd"] * (centre + scores * np.where(scores < 0, centre - lower, upper - centre))


def _between(knots: Array, scores: Array, values: Array) -> Array:
    """Linear interpolation along the first axis, with an axis for the replicate after it."""
    places = np.interp(scores, knots, np.arange(len(knots)))
    below = places.astype(int).clip(max=len(knots) - 2)
    beyond = (places - below).reshape(-1, *[1] * (values.ndim - 1))
    return (values[below] * (1 - beyond) + values[below + 1] * beyond)[:, None]


@np.errstate(all="ignore")
def _drawn(
    row: Row, marker: str, position: int, design: PublishedHazardRatio, curve: bool
) -> dict[str, Array]:
    """The measures over the errors of the hazard ratio, of survival and of the spread.

    The last two are added to the logits by the delta method. Their slopes move with the hazard ratio, since
    neither can give a marker accuracy where that is 1.
    """
    limit = ndtri((1 + design.interval_level) / 2)
    usual = np.append(ndtri([0.95, 0.975, 0.995]), limit)
    knots, few = np.union1d(np.linspace(-3.6, 3.6, 37), [usual, -usual]), limit * np.arange(-2, 3)
    # Draws run in the risky direction, so that they do not depend on the paper's reference group.
    scores, *others = _scores(position, shared_curve=bool(design.survival))
    scores = _sign(row) * scores

    def accuracy(model: HazardModel, factor: float, at: Array) -> dict[str, Array]:
        log_hr = factor * _sign(row) * np.nan_to_num(_log_ratios(row, at / limit))
        return model.accuracy(design, design.times, log_hr[:, None], curve)

    at_knots = accuracy(design.model(row, marker), 1, knots)
    at_knots["hazard_ratio"] = np.exp(_log_ratios(row, knots / limit))
    drawn = {name: _between(knots, scores, values) for name, values in at_knots.items()}
    if np.isnan(row["lower"]):
        return {name: values * np.nan for name, values in drawn.items()}
    # A continuous marker's AUC depends so little on either that a guess at the size would only blur it.
    exact = {"auc"} if np.isnan(row["n"]) and np.isnan(row["positivity"]) else set()
    for moved, error in zip(_sampling_errors(row, marker, design), others, strict=True):
        down, up = (accuracy(*each, few) for each in moved)
        for name in up.keys() - exact:
            slope = np.nan_to_num(logit(up[name]) - logit(down[name]), posinf=0, neginf=0) / 2
            shift = np.einsum("d,d...->d...", error, _between(few, scores, slope))
            drawn[name] = expit(logit(drawn[name].clip(0, 1)) + shift)
    return drawn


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
        parts = [
            _drawn(row, marker, position, design, curve)
            for position, (marker, row) in enumerate(rows.items())
        ]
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
            f"The study's size is not given{whose}, so intervals allow for the fewest patients that the "
            "hazard ratio's own interval permits, except those of a continuous marker's AUC. Give `n` if "
            "you can."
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
