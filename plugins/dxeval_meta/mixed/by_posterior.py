"""A mixed model's Fit from its posterior, for few studies or a likelihood with no maximum."""

from functools import cache, partial
from typing import Any

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit

from dxeval import Array, Covariance, Draws, Fit, Interval, IntervalRule, Parameter, Question, note_where
from dxeval_meta.mixed.appraisal import posterior_cautions
from dxeval_meta.mixed.covariate_tests import posterior_tests
from dxeval_meta.mixed.existence import Obstacles, without_patients
from dxeval_meta.mixed.fitting import fit_layout
from dxeval_meta.mixed.funnel import deeks_test
from dxeval_meta.mixed.influence import cooks_distances
from dxeval_meta.mixed.layout import Layout
from dxeval_meta.mixed.posterior import posterior_of
from dxeval_meta.mixed.summaries import from_draws, moments
from dxeval_meta.mixed.task import Task

#: For real data with one level, for each further check of it, and for a simulated review.
_DRAWS, _CHECK_DRAWS, _SIMULATED_DRAWS = 16_384, 4096, 512
#: What the prior's between-study SDs are multiplied by, to show how far they matter.
STRETCHES = (0.5, 2.0)
_LEAST_EFFECTIVE_SHARE = 1 / 16
_IMPRECISE = (
    "The posterior was sampled too roughly for its limits to be trusted. Fit fewer covariates or levels."
)


def by_posterior(task: Task) -> Fit:
    layout, context = task.layout, task.context
    # AIC has no say here, so the last and fullest structure stands.
    layout = evolve(layout, structures=layout.structures[-1:], masks=layout.masks[-1:])
    task, model = evolve(task, layout=layout), layout.model
    # Each level's curve is stored for every draw.
    count = max(_DRAWS // layout.rows.shape[1], _CHECK_DRAWS) if context.detailed else _SIMULATED_DRAWS
    posterior = posterior_of(layout, count)
    obstacles = Obstacles.of(layout, without_patients(model, layout.outcomes))
    parameters, draws = from_draws(layout, posterior.draws, obstacles, task.wanted)
    further, further_draws = task.further(count)

    typical, hypotheses = np.median(posterior.draws, axis=0), {}
    if any(layout.terms):
        hypotheses["covariate"] = posterior_tests(layout, posterior.draws, obstacles.of_coefficients)
    hypotheses["funnel_asymmetry"] = deeks_test(model, typical, corrected=True)
    draws |= further_draws
    if group := task.data.attrs.get("group"):
        # Groups are compared draw by draw, so each needs an order of its own.
        order = np.random.default_rng(list(group.encode())).permutation(count)
        draws = {name: values[order] for name, values in draws.items()}
    fit = Fit(
        parameters | further,
        Draws(draws),
        task.labels,
        hypotheses,
        layout.settings.compare,
        obstacles.failure,
        unconverged=note_where(posterior.effective_size < _LEAST_EFFECTIVE_SHARE * count, _IMPRECISE),
    )
    if not context.detailed or obstacles.failure[0]:
        return fit

    distances = cooks_distances(model, model.contributions(typical, 5)[1], np.cov(posterior.draws[:, 0].T))
    maximum = cache(partial(_maximum, task))
    details: dict[str, Any] = {
        "between_studies": lambda: _median_covariance(moments(layout, posterior.draws)[1]),
        "effective_size": posterior.effective_size,
        "other_priors": partial(_under_other_priors, layout, context.level),
        "maximum_logits": lambda: maximum()[0],
        "maximum_roots": lambda: maximum()[1],
    }
    return evolve(
        fit,
        notes=list(dict.fromkeys(filter(None, obstacles.of_outcomes[0]))),
        cautions=posterior_cautions(layout),
        details=details | task.influence(distances, maximum=None),
    )


def _median_covariance(draws: Array) -> Array:
    """With the median SDs and the median correlations."""
    sds = np.sqrt(np.einsum("...jj->...j", draws)).clip(1e-100)
    correlations, sds = np.median(draws / sds[..., None] / sds[..., None, :], axis=0), np.median(sds, axis=0)
    return correlations * sds[..., None] * sds[..., None, :]


def _under_other_priors(layout: Layout, level: float) -> Array:
    """The median and limits of each rate, shaped (stretch, level, outcome, 3)."""
    logits = [moments(layout, posterior_of(layout, _CHECK_DRAWS, each).draws)[0][:, 0] for each in STRETCHES]
    return expit(np.moveaxis(np.quantile(logits, [0.5, (1 - level) / 2, (1 + level) / 2], axis=1), 0, -1))


def _maximum(task: Task) -> tuple[Array, Array]:
    """The mean logits (replicate, level, outcome) at the maximum, or NaN, and their roots."""
    layout, fitted = task.layout, fit_layout(task.layout, task.nodes)
    found = Obstacles.of(layout, fitted.obstacles).of_levels == ""
    spread = Covariance.of(
        lambda at: {"": moments(layout, at)[0]}, fitted.coefficients, fitted.covariance(False)
    )
    logits = moments(layout, fitted.coefficients)[0]
    return np.where(found & fitted.maximum.converged[0], logits, np.nan), spread.values[""]


def wald_fit(fit: Fit) -> Fit | None:
    """The summary points by maximum likelihood, which a posterior's details hold. None if there are none."""
    logits, roots = fit.details["maximum_logits"], fit.details["maximum_roots"]
    if np.isnan(logits).all():
        return None
    parameters, spread = {}, {}
    for j, name in enumerate(("sensitivity", "specificity", "prevalence")[: logits.shape[-1]]):
        dims = fit.parameters[name].dims
        rate, root = (each[..., j] if dims else each[..., 0, j] for each in (expit(logits), roots))
        note = note_where(np.isnan(rate), "The likelihood has no maximum.")
        parameters[name], spread[name] = Parameter(rate, dims, "logit", note), root * rate * (1 - rate)
    return Fit(parameters, Covariance(spread), fit.labels, compare=fit.compare)


def merged(fit: Fit, replicates: Array, posterior: Fit) -> Fit:
    """A simulation's batch, in which some replicates have the posterior and the rest maximum likelihood."""

    def replaced(own: Any, new: Any, shape: tuple[int, ...]) -> Array:
        return _replaced(own, new, replicates, shape)

    batch, hypotheses = np.shape(fit.failure), {}
    for name, test in fit.hypotheses.items():
        parts = ("statistic", "p_value", "df", "note")
        own: dict[str, Any] = {
            part: replaced(getattr(test, part), getattr(posterior.hypotheses[name], part), test.p_value.shape)
            for part in parts
        }
        hypotheses[name] = evolve(test, **own)
    return evolve(
        fit,
        parameters={
            name: evolve(
                each, note=replaced(each.note, posterior.parameters[name].note, np.asarray(each.value).shape)
            )
            for name, each in fit.parameters.items()
        },
        hypotheses=hypotheses,
        failure=replaced(fit.failure, posterior.failure, batch),
        unconverged=replaced(fit.unconverged, posterior.unconverged, batch),
        intervals=_PartlyPosterior(replicates=replicates, posterior=posterior),
    )


def _replaced(own: Any, new: Any, replicates: Array, shape: tuple[int, ...]) -> Array:
    whole = np.array(
        np.broadcast_to(own, shape), dtype=float if np.asarray(own).dtype.kind == "f" else object
    )
    whole[replicates] = new
    return whole


@frozen(kw_only=True, eq=False)
class _PartlyPosterior(IntervalRule):
    name = "partly_posterior"
    replicates: Array
    posterior: Fit

    def interval(self, question: Question, usual: Interval) -> Interval:
        other, shape = question.usual_for(self.posterior), usual.estimate.shape
        parts = ("estimate", "se", "lower", "upper", "note")
        own: dict[str, Any] = {
            part: _replaced(getattr(usual, part), getattr(other, part), self.replicates, shape)
            for part in parts
        }
        return Interval(**own)
