"""The estimator `binormal`, for ratings (Dorfman and Alf 1969)."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from attrs import frozen
from scipy.special import ndtr, ndtri, xlogy

from dxeval import Array, Context, Covariance, Design, Fit, FitError
from dxeval.reporting import Citation
from dxeval.stats import newton
from dxeval_markers.design import Markers, as_markers
from dxeval_markers.estimator import MarkerEstimator, of_curves
from dxeval_markers.roc.assembly import Assembly, each_replicate
from dxeval_markers.roc.patients import Patients
from dxeval_markers.roc.rule import MarkerLimits
from dxeval_markers.roc.summaries import CURVE, HEIGHTS, is_swapped, rates_of
from dxeval_markers.words import Sentence

if TYPE_CHECKING:
    from dxeval.reporting import Findings

DORFMAN = Citation(
    "Dorfman DD, Alf E",
    1969,
    "Maximum-likelihood estimation of parameters of signal-detection theory and determination of confidence "
    "intervals: rating-method data. Journal of Mathematical Psychology 6:487–496.",
)
MOST_RATINGS = 101
_CURVE = ndtr(np.linspace(3.2, -3.2, 65))
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)


@frozen(kw_only=True)
class Binormal(MarkerEstimator):
    """A smooth ROC curve through ordered ratings, from two normal distributions by maximum likelihood."""

    name = "binormal"
    called = "binormal model"
    takes = ("gaps",)
    assumes = "For the binormal model, some monotone transformation makes the ratings normal in both groups."

    def supplies(self, design: Design) -> Collection[str]:
        return [*of_curves(as_markers(design)), "latent_auc", "binormal_a", "binormal_b"]

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        patients = Patients.of(data)
        return each_replicate(lambda at: _fit_one(patients, at, design), len(patients.score))

    def qualifier(self, data: xr.Dataset) -> str:
        return ", by the binormal model"

    def methods(self, found: Findings) -> Iterator[Sentence]:
        yield (
            f"A binormal model was fitted to the ratings by maximum likelihood ({DORFMAN}), with "
            "intervals on the probit scale.",
            [DORFMAN],
        )


def _fit_one(patients: Patients, at: int, design: Markers) -> Fit:
    fits = [
        maximise(score[ill], score[well], name)
        for score, ill, well, name in zip(
            patients.score[at], patients.cases[at], patients.controls[at], patients.names, strict=True
        )
    ]
    # The markers stand where the replicates would. Their correlation is unknown, so they are not compared.
    coefficients, covariance = (np.stack(part) for part in zip(*fits, strict=True))
    roots = Covariance.of(lambda moved: _measures(moved, design), coefficients, covariance).values
    found = Assembly(design, patients.names)
    for name, value in _measures(coefficients, design).items():
        found.add(
            name, value[None], roots[name][:, None], None if name.startswith("binormal") else np.ones(1)
        )
    return found.fit(MarkerLimits(kind="probit"), compared=False)


def _measures(coefficients: Array, design: Markers) -> dict[str, Array]:
    a, b = coefficients[..., :1], np.exp(coefficients[..., 1:])
    found = {"binormal_a": a[..., 0], "binormal_b": b[..., 0], "auc": ndtr(a / np.hypot(1, b))[..., 0]}
    found |= {"latent_auc": found["auc"], CURVE[0]: ndtr(a + b * ndtri(_CURVE)), CURVE[1]: 1 - _CURVE + 0 * a}
    for name in design.summaries[1:]:
        rates, (shift, slope) = rates_of(name, design), (a / b, 1 / b) if is_swapped(name, design) else (a, b)
        if name in HEIGHTS:
            found[name] = ndtr(shift + slope * ndtri(rates))
        else:
            # The curve is steep at its start, so the nodes are crowded there.
            share = (_NODES + 1) / 2
            found[name] = ndtr(shift + slope * ndtri(rates * share**3)) @ (1.5 * share**2 * _WEIGHTS)
    return found


def maximise(cases: Array, controls: Array, name: str) -> tuple[Array, Array]:
    """a and log b, and their covariance from the observed information. The cuts are nuisances."""
    values, rating = np.unique(np.concatenate([controls, cases]), return_inverse=True)
    if len(values) > MOST_RATINGS:
        raise FitError(
            f"{name} has {len(values):,} values, and ratings may have at most {MOST_RATINGS}. Use the "
            "estimator empirical."
        )
    counts = np.stack([np.bincount(own, minlength=len(values)) for own in np.split(rating, [len(controls)])])
    below = counts.cumsum(axis=1)[:, :-1] / counts.sum(axis=1, keepdims=True)
    inside = ((below > 0) & (below < 1)).all(axis=0)
    if min(len(np.unique(own[inside])) for own in below) < 2:
        raise FitError(
            f"The ratings of {name} do not fix a binormal curve: too few of their points lie inside the ROC "
            "square. Use the estimator empirical."
        )
    cuts, of_cases = ndtri((counts + 0.5).cumsum(axis=1)[:, :-1] / (counts + 0.5).sum(axis=1, keepdims=True))
    start = np.r_[np.mean(cuts - of_cases), 0, cuts]
    found = newton(lambda moved, _: _likelihood(moved, counts), start[None], iterations=500)
    steps = 1e-5 * np.eye(len(start))
    information = (
        _likelihood(found.coefficients - steps, counts)[1]
        - _likelihood(found.coefficients + steps, counts)[1]
    ) / 2e-5
    if (
        not found.converged[0]
        or not np.isfinite(information).all()
        or np.linalg.eigvalsh(information).min() < 1e-8
    ):
        raise FitError(f"The binormal model of {name} has no maximum. Use the estimator empirical.")
    return found.coefficients[0, :2], np.linalg.inv(information)[:2, :2]


def _likelihood(coefficients: Array, counts: Array) -> tuple[Array, Array, Array]:
    """With its gradient and expected information, for rows of (a, log b, cuts)."""
    a, b, cuts = coefficients[:, :1], np.exp(coefficients[:, 1:2]), coefficients[:, 2:]
    bounds = np.stack([cuts, b * cuts - a], axis=1)
    slopes = np.zeros((*bounds.shape, coefficients.shape[1]))
    slopes[:, 1, :, 0], slopes[:, 1, :, 1] = -1, b * cuts
    slopes[:, 0, :, 2:], slopes[:, 1, :, 2:] = np.eye(cuts.shape[1]), b[..., None] * np.eye(cuts.shape[1])
    chances = np.diff(ndtr(bounds), prepend=0, append=1)
    moves = np.diff(
        slopes * np.exp(-(bounds[..., None] ** 2) / 2) / np.sqrt(2 * np.pi), axis=2, prepend=0, append=0
    )
    merit = np.where(
        (chances >= 0).all(axis=(1, 2)), xlogy(counts, chances.clip(0)).sum(axis=(1, 2)), -np.inf
    )
    reciprocal = 1 / chances.clip(1e-200)
    expected = counts.sum(axis=1, keepdims=True) * reciprocal
    information = np.einsum("rgcp,rgcq->rpq", moves * expected[..., None], moves)
    return merit, np.einsum("rgc,rgcp->rp", counts * reciprocal, moves), information
