"""The estimator `best_cutoff`."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen
from scipy.special import ndtri

from dxeval import Array, Context, Design, Fit, FitError, InputError, validators
from dxeval.counting import Share
from dxeval.stats import sums_from
from dxeval_markers.design import Markers, as_markers
from dxeval_markers.empirical.estimator import Empirical
from dxeval_markers.estimator import MarkerEstimator
from dxeval_markers.roc.assembly import Assembly, each_replicate
from dxeval_markers.roc.patients import Patients
from dxeval_markers.roc.rule import CUTOFF_SCORES, MarkerLimits
from dxeval_markers.words import Sentence

if TYPE_CHECKING:
    from dxeval.reporting import Findings

#: Resamples choose among the thresholds within so many standard errors of the best, and at most so many.
_PLAUSIBLE, _MOST_CHOICES = 5, 400
_TIE = 1e-12


class Choice(NamedTuple):
    """`ladder` has the cut-off's limits at each normal score. Accuracy is sensitivity, then specificity."""

    cutoff: float
    ladder: Array
    apparent: Array
    corrected: Array
    tied: bool


@frozen(kw_only=True)
class BestCutoff(MarkerEstimator):
    """The cut-off with the best Youden's index or cost, and its accuracy corrected for optimism.

    Parameters
    ----------
    cost, prevalence
        A missed case costs as much as `cost` false alarms, at this prevalence. Give both or neither.
    resamples
        Those in which the cut-off is chosen again. Simulations use at most 200.
    """

    name = "best_cutoff"
    called = "chosen cut-off"
    takes = ("gaps",)
    assumes = (
        "A chosen cut-off still needs checking in new patients. The correction removes most of its optimism, "
        "not all."
    )

    cost: float | None = field(default=None, validator=validators.positive)
    prevalence: float | None = field(default=None, validator=validators.inside(0, 1))
    resamples: int = field(default=2000, validator=validators.between(50, 100_000))

    def __attrs_post_init__(self) -> None:
        if (self.cost is None) != (self.prevalence is None):
            raise InputError("Give `cost` and `prevalence` together.")

    @property
    def weight(self) -> float:
        """Of the false positive rate, beside sensitivity."""
        return (1 - self.prevalence) / (self.prevalence * self.cost) if self.cost and self.prevalence else 1

    def supplies(self, design: Design) -> Collection[str]:
        cohort = ["prevalence"] if as_markers(design).sampling == "cohort" else []
        return ["cutoff", "sensitivity", "specificity", "apparent_youden", *cohort]

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        patients = Patients.of(data)
        return each_replicate(lambda at: self._fit_one(patients, at, design, context), len(patients.score))

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        """Its report draws the empirical curve, on which the cut-off was chosen."""
        fit = super().appraise(fit, data, context)
        empirical = Empirical()
        curve = empirical.appraise(
            empirical.fit(data, evolve(context, needs=(), detailed=False)), data, context
        )
        cautions = [*fit.cautions, *(each for each in curve.cautions if each.kind == "coded_backwards")]
        return evolve(
            fit, cautions=cautions, details=fit.details.including({"drawn": lambda: curve.details["drawn"]})
        )

    def qualifier(self, data: xr.Dataset) -> str:
        return ", corrected for optimism"

    def methods(self, found: Findings) -> Iterator[Sentence]:
        aim = "the highest Youden's index"
        if self.cost:
            aim = (
                f"the least cost, with a missed case worth {self.cost:g} false alarms at a prevalence of "
                f"{self.prevalence:g}"
            )
        yield (
            f"The cut-off with {aim} was taken, halfway between two observed values. Its accuracy was "
            f"corrected by the mean optimism in {self.resamples:,} bootstrap resamples, and given "
            "Wilson's limits. The cut-off's own interval, a construction of our own, spans every "
            "threshold that is not significantly worse.",
            [],
        )

    def _fit_one(self, patients: Patients, at: int, design: Markers, context: Context) -> Fit:
        resamples = self.resamples if context.detailed else min(self.resamples, 200)
        scores = np.sort(np.append(CUTOFF_SCORES, ndtri((1 + context.level) / 2)))
        named, sizes = design.named(patients.names), np.stack(patients.sizes)[:, [at]]
        choices = [
            choose(score[ill], score[well], self.weight, scores, resamples, context.rng)
            for score, ill, well in zip(
                patients.score[at], patients.cases[at], patients.controls[at], strict=True
            )
        ]
        signs = np.array([marker.sign for marker in named])
        cutoffs, ends = (
            signs * [each.cutoff for each in choices],
            np.stack([each.ladder for each in choices], axis=1),
        )
        rules = [
            _note(marker.rule(cut, inclusive=False), each)
            for marker, cut, each in zip(named, cutoffs, choices, strict=True)
        ]
        found = Assembly(design, patients.names)
        found.add("cutoff", cutoffs[None], compared=False, note=np.array([rules], dtype=object))
        ends = np.sort(signs[:, None] * ends, axis=0)
        found.details["cutoff_ladder"] = np.stack([np.broadcast_to(scores, ends[0].shape), *ends])[:, None]
        found.add("apparent_youden", np.array([[each.apparent.sum() - 1 for each in choices]]))
        corrected = np.stack([each.corrected for each in choices], axis=1)[:, None]
        rates = {"sensitivity": (corrected[0], sizes[0]), "specificity": (corrected[1], sizes[1])}
        if design.sampling == "cohort":
            rates["prevalence"] = (
                patients.disease[[at]].mean(axis=1),
                np.array([float(patients.disease.shape[1])]),
            )
        for unit, (name, (rate, size)) in zip(np.eye(3), rates.items(), strict=False):
            found.add(
                name, rate, np.multiply.outer(unit, np.sqrt(rate * (1 - rate) / size)), effective_size=size
            )
            found.details[name] = Share.independent(rate * size, size).stacked()
        notes = [
            "Accuracy at a cut-off chosen from the data is flattered, so these figures are corrected for "
            "that optimism."
        ]
        if self.prevalence and design.sampling == "cohort":
            notes.append(
                f"The prevalence of {self.prevalence:g} only chose the cut-off. Predictive values are at "
                "the sample's, unless you give them one of their own."
            )
        return found.fit(MarkerLimits(counts="wilson"), compared=False, notes=notes)


def _note(rule: str, choice: Choice) -> str:
    if np.isinf(choice.cutoff):
        return (
            f"No cut-off does better than calling {'nobody' if choice.cutoff > 0 else 'everyone'} positive."
        )
    return rule + (" It is the most sensitive of several that are equally good." if choice.tied else "")


def choose(
    cases: Array, controls: Array, weight: float, scores: Array, resamples: int, rng: np.random.Generator
) -> Choice:
    """Choice i calls positive the values from the i-th distinct one up. The last calls none."""
    if min(len(cases), len(controls)) < 2:
        raise FitError("A cut-off needs at least two patients with the disease, and two without.")
    values, place = np.unique(np.concatenate([cases, controls]), return_inverse=True)
    sizes = np.array([len(cases), len(controls)])[:, None]
    counts = np.stack([np.bincount(own, minlength=len(values)) for own in np.split(place, [len(cases)])])
    rates = sums_from(counts) / sizes
    merit = rates[0] - weight * rates[1]
    equals = np.flatnonzero(merit >= merit.max() - _TIE)
    best, bounds = equals[0], np.r_[-np.inf, values, np.inf]
    between = np.abs(rates - rates[:, [best]])
    error = np.sqrt(np.array([1, weight**2]) @ (between * (1 - between) / sizes))
    distance = np.where(merit >= merit[best] - _TIE, 0, (merit[best] - merit) / error)
    lowest = np.searchsorted(-np.minimum.accumulate(distance), -scores)
    highest = len(distance) - 1 - np.searchsorted(-np.minimum.accumulate(distance[::-1]), -scores)
    near = np.flatnonzero(
        merit >= merit[best] - _PLAUSIBLE * np.sqrt(0.25 / len(cases) + 0.25 * weight**2 / len(controls))
    )
    near = near[:: 1 + len(near) // _MOST_CHOICES]
    starts = np.unique(np.r_[0, best, near].clip(max=len(values) - 1))
    optimism = _optimism(
        np.add.reduceat(counts, starts, axis=1), values, starts, rates, weight, resamples, rng
    )
    apparent = np.array([rates[0, best], 1 - rates[1, best]])
    return Choice(
        cutoff=(bounds[best] + bounds[best + 1]) / 2,
        ladder=np.stack([bounds[lowest], bounds[highest + 1]]),
        apparent=apparent,
        corrected=(apparent - optimism * [1, -1]).clip(0, 1),
        tied=len(equals) > 1,
    )


def _optimism(
    counts: Array,
    values: Array,
    starts: Array,
    rates: Array,
    weight: float,
    resamples: int,
    rng: np.random.Generator,
) -> Array:
    """How far a resample's true and false positive rates exceed the data's, at its own cut-off."""
    sizes = counts.sum(axis=1)
    drawn = np.stack(
        [rng.multinomial(size, own / size, resamples) for own, size in zip(counts, sizes, strict=True)]
    )
    own_rates = np.stack([sums_from(own) for own in drawn]) / sizes[:, None, None]
    merit = own_rates[0] - weight * own_rates[1]
    best = np.argmax(merit >= merit.max(axis=1, keepdims=True) - _TIE, axis=1)
    # The resample lacks some values. Its cut-off lies halfway to the next that it has.
    present = np.column_stack([drawn.any(axis=0), np.ones(resamples, bool)]) & (
        np.arange(len(starts) + 1) >= best[:, None]
    )
    below, above = np.r_[-np.inf, values][np.r_[starts, len(values)]], np.r_[values[starts], np.inf]
    chosen = np.searchsorted(values, (below[best] + above[present.argmax(axis=1)]) / 2)
    return (own_rates[:, np.arange(resamples), best] - rates[:, chosen]).mean(axis=1)
