"""Whether the studies can support the model, and what a reader must be told about them."""

from collections.abc import Iterator, Mapping

import numpy as np

from dxeval import Array, Caution, FitError, counted
from dxeval.mcmc import HalfNormal, Normal, Posterior
from dxeval_meta.hsproc import summaries
from dxeval_meta.hsproc.priors import Priors
from dxeval_meta.settings import Settings

_FEWEST = 3
_ENOUGH = 5
#: Priors that move a rate's median by more than this decide the answer, and not only its precision.
_LARGE_SHIFT = 0.05
#: What the default priors are compared with, when they may be driving the answer.
MODERATE = Priors(
    theta=Normal(sd=5.0),
    mu_alpha=Normal(sd=5.0),
    logit_prevalence=Normal(sd=5.0),
    sigma_theta=HalfNormal(sd=2.0),
    sigma_alpha=HalfNormal(sd=2.0),
    sigma_prevalence=HalfNormal(sd=2.0),
)


def require_enough(counts: Array, settings: Settings, priors: Priors) -> None:
    """Raise FitError if counts (TP, FP, FN, TN by study) cannot be fitted."""
    for arm, (studies, _) in _arms(counts, settings).items():
        if not studies:
            raise FitError(f"No study has {arm} patients, so there is no accuracy to estimate.")
    if priors == Priors() and (few := _too_few(counts, settings, _FEWEST)):
        raise FitError(
            f"HSPROC needs at least {_FEWEST} studies, and one more for each covariate term, but {few}. "
            "With fewer, its vague default priors would decide the answer. To go on, choose priors that you "
            "can defend, such as `priors: {sigma_alpha: {type: half_normal, sd: 1}, sigma_theta: {type: "
            "half_normal, sd: 1}, sigma_prevalence: {type: half_normal, sd: 1}}`."
        )


def weakness(counts: Array, settings: Settings) -> str:
    """Why the priors may drive the answer, or ""."""
    if few := _too_few(counts, settings, _ENOUGH):
        return few
    cells = ("true positives", "false positives", "false negatives", "true negatives")
    groups = {f" at the level {label}": settings.members[0, n] for n, label in enumerate(settings.levels)}
    for cell, row in zip(cells, counts, strict=True):
        if (having := int(np.count_nonzero(row))) < _FEWEST:
            return (
                f"only {counted(having, 'study has', 'studies have')} {cell}"
                if having
                else f"no study has {cell}"
            )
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
    deviates = (effects / posterior.values["positive"][:, 1 : 1 + len(rates), None]).mean(axis=0)
    differ = any(_stands_out(deviates, members) for members in settings.members[0])
    text += " The studies suggest otherwise, so try `covariates`." if differ else ""
    yield Caution("assumed_equal", text, "serious" if differ else "moderate", {"estimand": rates})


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
    rates = summaries.rates(theta, alpha, logit_prevalence, posterior.values["positive"][:, :1])
    return {rate: summaries.interval(rates[rate], level) for rate in summaries.RATES[:3]}


def _arms(counts: Array, settings: Settings) -> dict[str, tuple[int, int]]:
    """For each arm, the studies that have such patients, and the covariate terms that they must support."""
    tp, fp, fn, tn = counts
    terms = {effect: len(regression.names) - 1 for effect, regression in settings.regressions.items()}
    return {
        "diseased": (int(np.count_nonzero(tp + fn)), max(terms["accuracy"], terms["prevalence"])),
        "healthy": (int(np.count_nonzero(fp + tn)), terms["threshold"]),
    }


def _too_few(counts: Array, settings: Settings, needed: int) -> str:
    for arm, (studies, terms) in _arms(counts, settings).items():
        if studies - terms < needed:
            return (
                ("there is only 1 study" if studies == 1 else f"there are only {studies} studies")
                + (f" with {arm} patients" if studies < counts.shape[1] else "")
                + (f" for {counted(terms, 'covariate term')}" if terms else "")
            )
    return ""
