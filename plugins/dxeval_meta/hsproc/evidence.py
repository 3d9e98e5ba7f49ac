"""Whether the studies can support the model, and what a reader must be told about them."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dxeval import Array, Caution, FitError, counted
from dxeval.mcmc import HalfNormal, Normal, Posterior
from dxeval.reporting import format_label
from dxeval_meta.hsproc import summaries
from dxeval_meta.hsproc.markers import Markers
from dxeval_meta.hsproc.priors import Priors
from dxeval_meta.settings import Settings

_FEWEST = 3
_ENOUGH = 5
#: Priors that move a rate's median by more than this decide the answer, and not only its precision.
_LARGE_SHIFT = 0.05
#: Two shapes clearly differ if the one that seems smaller is the larger with less than this probability.
_SHAPES_DIFFER = 0.01
#: What the default priors are compared with, when they may be driving the answer.
MODERATE = Priors(
    theta=Normal(sd=5.0),
    mu_alpha=Normal(sd=5.0),
    logit_prevalence=Normal(sd=5.0),
    sigma_theta=HalfNormal(sd=2.0),
    sigma_alpha=HalfNormal(sd=2.0),
    sigma_prevalence=HalfNormal(sd=2.0),
)


def require_enough(counts: Array, settings: Settings, markers: Markers, priors: Priors) -> None:
    """Raise FitError if counts (TP, FP, FN, TN by row) cannot be fitted."""
    for arm in _arms(counts, settings, markers):
        if not arm.studies:
            raise FitError(
                f"No study{arm.of_marker} has {arm.patients} patients, so there is no accuracy to estimate."
            )
    if priors == Priors() and (few := _too_few(counts, settings, markers, _FEWEST)):
        raise FitError(
            f"HSPROC needs at least {_FEWEST} studies, and one more for each covariate term, but {few}. "
            "With fewer, its vague default priors would decide the answer. To go on, choose priors that you "
            "can defend, such as `priors: {sigma_alpha: {type: half_normal, sd: 1}, sigma_theta: {type: "
            "half_normal, sd: 1}, sigma_prevalence: {type: half_normal, sd: 1}}`."
        )


def weakness(counts: Array, settings: Settings, markers: Markers) -> str:
    """Why the priors may drive the answer, or ""."""
    if few := _too_few(counts, settings, markers, _ENOUGH):
        return few
    cells = ("true positives", "false positives", "false negatives", "true negatives")
    groups = {f" at the level {label}": settings.members[0, n] for n, label in enumerate(settings.levels)}
    for cell, row in zip(cells, counts, strict=True):
        for of_marker, own in _rows_by_marker(markers).items():
            if (having := int(np.count_nonzero(row[own]))) < _FEWEST:
                have = counted(having, f"study{of_marker} has", f"studies{of_marker} have")
                return f"only {have} {cell}" if having else f"no study{of_marker} has {cell}"
        for where, members in groups.items():
            if members.any() and not row[members].any():
                return f"no study{where} has {cell}"
    return ""


def rival_of(priors: Priors) -> Priors:
    return MODERATE if priors == Priors() else Priors()


def influence(
    reason: str, own: Posterior, rival: Posterior, priors: Priors, settings: Settings, level: float
) -> Caution:
    """How far the priors drive the answer: the summary point under them, and under `rival_of` them."""
    which = (
        "moderate priors (half-normal with scale 2 on the SDs, normal with SD 5 on the means)"
        if priors == Priors()
        else "the vague default priors"
    )
    ours, theirs = _points(own, settings, level), _points(rival, settings, level)
    worst = np.argmax(sum(np.abs(ours[rate] - theirs[rate]).sum(axis=0) for rate in ours))
    changes = "; ".join(
        f"{rate} would be {_interval(*theirs[rate][:, worst])} in place of {_interval(*ours[rate][:, worst])}"
        for rate in ours
    )
    where = f"at the level {settings.levels[worst]}, which changes most, " if settings.levels else ""
    doubt = " That second fit did not converge, so its figures are rough." if rival.unconverged else ""
    text = f"The priors matter, because {reason}. With {which}, {where}{changes}.{doubt}"
    shift = max(np.abs(ours[rate][0] - theirs[rate][0]).max() for rate in ours)
    return Caution("priors_matter", text, "serious" if shift > _LARGE_SHIFT else "moderate")


def coded_backwards(posterior: Posterior, settings: Settings) -> Iterator[Caution]:
    """Where the test does worse than chance. Unless that is nearly sure, it may only be useless."""
    _, alpha, _ = summaries.mean_effects(posterior, settings)
    for label, chance in zip(settings.levels or [""], (alpha < 0).mean(axis=0), strict=True):
        if chance > 0.5:
            where, rows = (f" at the level {label}", {"level": [label]}) if label else ("", {})
            text = (
                f"The mean accuracy is negative{where}, with probability {format_chance(chance)}: the test "
                "seems to be coded backwards. Check whether positive and negative results are swapped."
            )
            yield Caution("coded_backwards", text, "serious" if chance > 0.95 else "moderate", rows)


def assumed_equal(posterior: Posterior, settings: Settings) -> Iterator[Caution]:
    """Rates that the formulas keep from differing between levels. It is serious if the studies' own do."""
    if not settings.levels or len(settings.regressions["threshold"].names) > 1:
        return
    accuracy_varies = len(settings.regressions["accuracy"].names) > 1
    rates = ["specificity"] if accuracy_varies else ["sensitivity", "specificity"]
    same = "specificity is" if accuracy_varies else "sensitivity and specificity are"
    text = f"No covariate acts on the threshold, so {same} assumed to be the same at every level."
    # Each study's θ, and α if that has no covariate either, in units of their SDs between studies.
    effects = posterior.values["effects"][:, : len(rates)]
    sds = np.stack([posterior.values["sigma_theta"], posterior.values["sigma_alpha"]], axis=1)
    deviates = (effects / sds[:, : len(rates)]).mean(axis=0)
    differ = any(_stands_out(deviates, members) for members in settings.members[0])
    text += " The studies suggest otherwise, so try `covariates`." if differ else ""
    yield Caution("assumed_equal", text, "serious" if differ else "moderate", {"estimand": rates})


def unpaired(markers: Markers) -> Iterator[Caution]:
    pairs = zip(markers.pairs, markers.studies_with_both, strict=True)
    if apart := [pair for pair, studies in pairs if not studies]:
        text = (
            f"No study gave both {', nor both '.join(apart)}. Such markers are compared between studies, "
            "whose patients and methods may differ too, and their correlations rest on the prior."
        )
        yield Caution("indirect_comparison", text)


def large_categories(counts: Array, categories: Array) -> dict[str, Array]:
    """The rows of each category that has enough studies for a shape of its own, if two or more have."""
    tp, fp, fn, tn = counts
    rows = {format_label(each): categories == each for each in np.unique(categories)}
    large = {
        name: own for name, own in rows.items() if np.count_nonzero(((tp + fn) * (fp + tn))[own]) >= _FEWEST
    }
    return large if len(large) > 1 else {}


def unlike_shapes(column: str, shapes: Mapping[str, Array]) -> str:
    """From draws of each category's own β, a sentence on two that clearly differ, or ""."""
    pairs = list(combinations(sorted(shapes, key=lambda name: np.median(shapes[name])), 2))
    for low, high in pairs:
        chance = np.searchsorted(np.sort(shapes[high]), shapes[low]).mean() / len(shapes[high])
        if chance < _SHAPES_DIFFER / len(pairs):
            return (
                f"As a covariate, {column} gives all its categories one shape β, which the studies "
                f"contradict: fitted apart, β is {np.median(shapes[high]):.2g} for {high} and "
                f"{np.median(shapes[low]):.2g} for {low}."
            )
    return ""


def _stands_out(deviates: Array, members: Array) -> bool:
    """Whether the members' mean is over two standard errors from that of the other studies."""
    if members.all() or not members.any():
        return False
    gap = deviates[:, members].mean(axis=1) - deviates[:, ~members].mean(axis=1)
    return np.abs(gap).max() > 2 * np.sqrt(1 / members.sum() + 1 / (~members).sum())


def format_chance(chance: float) -> str:
    """A posterior probability. Draws cannot show that it is 0 or 1."""
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def _interval(median: float, lower: float, upper: float) -> str:
    return f"{median:.3f} ({lower:.3f} to {upper:.3f})"


def _points(posterior: Posterior, settings: Settings, level: float) -> Mapping[str, Array]:
    theta, alpha, logit_prevalence = summaries.mean_effects(posterior, settings)
    rates = summaries.rates(theta, alpha, logit_prevalence, posterior.values["beta"])
    return {rate: summaries.interval(rates[rate], level) for rate in summaries.SUMMARY}


class _Arm(NamedTuple):
    """A marker's studies that have such patients, and the covariate terms that they must support."""

    patients: str
    of_marker: str
    studies: int
    terms: int
    in_every_study: bool


def _rows_by_marker(markers: Markers) -> dict[str, Array]:
    return {name and f" of {name}": markers.marker == n for n, name in enumerate(markers.names or [""])}


def _arms(counts: Array, settings: Settings, markers: Markers) -> Iterator[_Arm]:
    terms = {effect: len(each.names) - markers.count for effect, each in settings.regressions.items()}
    for of_marker, own in _rows_by_marker(markers).items():
        tp, fp, fn, tn = counts[:, own]
        for patients, sizes, needed in [
            ("diseased", tp + fn, max(terms["accuracy"], terms["prevalence"])),
            ("healthy", fp + tn, terms["threshold"]),
        ]:
            yield _Arm(patients, of_marker, int(np.count_nonzero(sizes)), needed, sizes.all())


def _too_few(counts: Array, settings: Settings, markers: Markers, needed: int) -> str:
    for arm in _arms(counts, settings, markers):
        if arm.studies - arm.terms < needed:
            return (
                ("there is only 1 study" if arm.studies == 1 else f"there are only {arm.studies} studies")
                + arm.of_marker
                + ("" if arm.in_every_study else f" with {arm.patients} patients")
                + (f" for {counted(arm.terms, 'covariate term')}" if arm.terms else "")
            )
    return ""
