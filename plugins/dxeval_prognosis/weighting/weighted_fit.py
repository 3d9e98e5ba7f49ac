"""The fit that weights on patient rows give, whichever estimator made them."""

from collections.abc import Callable, Iterator

import numpy as np
from attrs import evolve

from dxeval import Array, Caution, Covariance, Fit, Parameter, note_where
from dxeval.stats import Ranking, RocWeights, influence_roots, roc_points, roc_roots, sums_before
from dxeval_prognosis.timing import CURVE, MEASURES, sentences
from dxeval_prognosis.weighting.sample import FEW, Sample

_MOST_POINTS = 500
_MOST_CURVES = 6

Weigh = Callable[[int, float, float], RocWeights]
"""From a marker's position, the horizon and the controls' horizon to the patients' weights."""

NO_CONTROLS = "No controls: nobody is followed past this time. Choose an earlier one."
_READING_CURVES = (
    "A curve's intervals are for calling a fixed share of patients positive, and not for a fixed cut-off. "
    "For a cut-off's intervals, give it as the marker's `threshold` and ask for sensitivity and specificity. "
    "A point that no cut-off gives, as when it splits tied values, has no threshold."
)


def _at_horizon(sample: Sample, weigh: Weigh, horizon: tuple[float, float], curve: bool) -> dict[str, Array]:
    """Each measure's value, followed along the first axis by its roots: (1 + k, replicate, marker, ...)."""
    thresholds = np.array(sample.data["threshold"].values, ndmin=2).T[..., None]
    replicates, size = sample.patients.time.shape
    values = np.empty((replicates, len(sample.markers) * len(MEASURES)))
    influences = np.empty((*values.shape, size))
    markers = enumerate(zip(sample.patients.markers, sample.rankings, strict=True))
    estimates = (
        estimate
        for position, (marker, ranking) in markers
        for estimate in weigh(position, *horizon).measures(ranking, marker > thresholds[position])
    )
    for column, estimate in enumerate(estimates):
        values[:, column], influences[:, column] = estimate
    joint = np.concatenate([values[None], influence_roots(influences)])
    found = {name: joint[..., start :: len(MEASURES)] for start, name in enumerate(MEASURES)}
    found = _with_unseen(found, sample, horizon)
    if not curve:
        return found
    curves = []
    for position, ranking in enumerate(sample.rankings):
        weights, positivity = weigh(position, *horizon), sample.curve_points[0][position]
        points = roc_points(weights, ranking, positivity)
        spread = roc_roots(weights, ranking, positivity, points, found["prevalence"][1:, :, position])
        curves.append(np.concatenate([points[None], spread]))
    return found | dict(zip(CURVE, np.stack(curves, axis=3).swapaxes(0, 1), strict=True))


def _with_unseen(found: dict[str, Array], sample: Sample, horizon: tuple[float, float]) -> dict[str, Array]:
    """Add Agresti and Coull's (1998) variance to a sensitivity, specificity or AUC of exactly 0 or 1.

    It has none of its own, which would make comparisons, Youden's index or a binary marker's AUC look too
    precise. An AUC of 0 or 1 is that of a binary marker whose sensitivity and specificity are both so.
    """
    own = np.eye(len(sample.markers))[:, None]
    counts = sample.patients.cases(horizon[0]), sample.controls_at(horizon[1])
    added = {name: np.zeros((2, len(own), *value.shape[1:])) for name, value in found.items()}
    for side, (name, members) in enumerate(zip(("sensitivity", "specificity"), counts, strict=True)):
        size = members.sum(axis=-1, keepdims=True) + 4
        root, edge = own * np.sqrt(2 * (size - 2) / size**3), np.isin(found[name][0], (0, 1))
        added[name][side] = root * edge
        added["auc"][side] = root * (edge & sample.binary | np.isin(found["auc"][0], (0, 1))) / 2
    return {name: np.concatenate([value, *added[name]]) for name, value in found.items()}


def weighted_fit(
    sample: Sample, weigh: Weigh, undefined: Array, caveat: Array, sizes: tuple[Array, Array], curve: bool
) -> Fit:
    """`undefined` gives the reason, for each replicate, marker and time, if there is no estimate.

    `sizes` count the patients that sensitivity and specificity rest on, and give their degrees of freedom.
    """
    design = sample.design
    by_horizon = [_at_horizon(sample, weigh, horizon, curve) for horizon in sample.horizons]
    found = {
        name: np.stack([each[name] for each in by_horizon], axis=3)
        for name in by_horizon[0]
        if name in design.measures + CURVE
    }
    missing = np.broadcast_to(undefined != "", found["auc"].shape[1:])
    for value in found.values():
        value[:, missing] = np.nan
    reversed_order = note_where(found["auc"][0] < 0.5 - 1e-12, "The AUC is below one half.")
    note = np.where(missing, undefined, sentences(caveat, reversed_order))
    values = {name: value[0].clip(0, 1) for name, value in found.items()}
    parameters = design.parameters(values, note, sample.data["threshold_note"].values[:, None])
    for name, size in {"sensitivity": sizes[0], "specificity": sizes[1], "auc": np.minimum(*sizes)}.items():
        parameters[name] = evolve(parameters[name], df=size - 1.0)
        if (along := f"curve_{name}") in parameters:
            size = size[..., None]
            parameters[along] = evolve(parameters[along], df=np.maximum(size - 1.0, 1), effective_size=size)
    return Fit(
        parameters,
        Covariance({name: value[1:] for name, value in found.items()}),
        design.labels(sample.markers),
        compare="marker",
        details=_curve_details(sample, weigh),
        cautions=[*_backwards(sample, found["auc"][0, 0]), *_too_few(sample)],
    )


def _backwards(sample: Sample, aucs: Array) -> Iterator[Caution]:
    # A model has no declared direction to be wrong.
    backwards = (aucs < 0.5 - 1e-12) & ~sample.fitted[:, None]
    for marker, below in zip(sample.markers, backwards, strict=True):
        if below.any():
            text = (
                f"The AUC of {marker} is below one half at one or more horizons: the values declared risky "
                "go with fewer events. Its direction was not changed. If you expected the other one, declare "
                "it with the marker's `risk`."
            )
            yield Caution(
                "coded_backwards",
                text,
                rows={"marker": [marker], "time": sample.design.times[below].tolist()},
            )


def _too_few(sample: Sample) -> Iterator[Caution]:
    followed = sample.controls[0, 0] > 0
    few = followed & (sample.fewest[0, 0] < FEW)
    if times := sample.design.times[few].tolist():
        text = (
            f"There are fewer than {FEW} cases or controls at {sample.design.moment(*times)}, so "
            "estimates there are rough."
        )
        yield Caution("few_events", text, rows={"time": times})
    if times := sample.design.times[~followed].tolist():
        text = (
            f"There are no controls at {sample.design.moment(*times)}, so there is no estimate. Choose "
            "an earlier time."
        )
        yield Caution("no_controls", text, rows={"time": times})


def _curve_details(sample: Sample, weigh: Weigh) -> dict[str, Callable[[], Array]]:
    """The first markers' ROC curves: (marker, horizon, false or true positive rate, point)."""

    @np.errstate(all="ignore")
    def corners() -> Array:
        found = [
            [_corners(weigh(position, *horizon), ranking) for horizon in sample.drawn_horizons]
            for position, ranking in enumerate(sample.rankings[:_MOST_CURVES])
        ]
        return np.array(found)

    return {"roc": corners, "roc_times": lambda: np.array([time for time, _ in sample.drawn_horizons])}


def _corners(weights: RocWeights, ranking: Ranking) -> list[Array]:
    order = ranking.order[0]
    spaced = order[np.linspace(0, len(order) - 1, _MOST_POINTS).round().astype(int)]
    below = np.append(ranking.lower[0, spaced], len(order))
    return [1 - sums_before(each[:, order])[0, below] for each in (weights.controls, weights.cases)]


def with_marker_values(fit: Fit, sample: Sample) -> Fit:
    """For real data: beside each point of a curve, the `threshold` that gives it, if any does."""
    if CURVE[0] not in fit.parameters:
        return fit
    cuts = np.where(
        sample.fitted[:, None], np.nan, sample.curve_points[1] * sample.data["sign"].values[:, None]
    )
    values = Parameter(cuts[None], ("marker", "positivity"), listed=False, names_rows=True)
    return evolve(
        fit, parameters={**fit.parameters, "threshold": values}, notes=[*fit.notes, _READING_CURVES]
    )
