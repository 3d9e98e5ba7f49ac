"""Markers that are Cox models, fitted to the same patients who judge them.

If those with a competing event are controls, the model is Fine and Gray's (1999), so that it ranks patients
by the cumulative incidence, which is what is judged.

Each patient is scored by the model without them, to first order. The model's own uncertainty adds to the
variance: it is how much each estimate moves as the coefficients move over their sampling distribution.
"""

from collections.abc import Callable, Mapping
from itertools import permutations

import numpy as np
import xarray as xr
from attrs import evolve, frozen
from scipy.special import chdtrc

from dxeval import Array, Context, Covariance, Fit, Hypothesis, newton, note_where
from dxeval.stats import product_limit, sums_before, sums_from, ties
from dxeval_prognosis.timing import timed

_NO_MAXIMUM = (
    "A Cox model has no finite estimate: its terms separate the events. Use fewer, or merge categories."
)
_MOVED = ("auc", "sensitivity", "specificity", "concordance")
#: In standard deviations of a combination of the terms.
_LARGEST_ERROR = 30


@frozen(eq=False)
class CoxModel:
    """`terms` (term, patient) are uncorrelated with SD 1. `root` is of the coefficients' covariance."""

    terms: Array
    held_out: Array
    root: Array
    log_likelihood: float
    has_maximum: bool

    @classmethod
    def of(cls, matrix: Array, time: Array, cause: Array) -> CoxModel:
        """With Breslow's ties. `cause` is 1 for the event, and 0 for censoring.

        After a competing event (2) at T, a patient stays at risk with the weight G(t−)/G(T−), where G is the
        curve of censoring.
        """
        centred = matrix - matrix.mean(axis=1, keepdims=True)
        _, sizes, rows = np.linalg.svd(
            centred / centred.std(axis=1, keepdims=True).clip(1e-300), full_matrices=False
        )
        terms = rows[sizes > 1e-8 * max(sizes[0], 1)] * np.sqrt(len(time))
        order = np.lexsort((cause == 0, time))
        x, event, ((start,), (stop,)) = terms[:, order], cause[order] == 1, ties(time[order][None])
        uncensored = product_limit(cause[order] == 0)[:-1]
        staying = (cause[order] == 2) / uncensored

        def over_risk_sets(values: Array) -> Array:
            return sums_from(values)[:, start] + uncensored * sums_before(values * staying)[:, start]

        def while_at_risk(values: Array) -> Array:
            return sums_before(values)[:, stop] + staying * sums_from(values * uncensored)[:, stop]

        def at(coefficients: Array) -> tuple[float, Array, Array]:
            """The log likelihood, each patient's score, and the information."""
            predictor = coefficients @ x
            risk = np.exp(predictor - predictor.max())
            at_risk, *sums = over_risk_sets(np.vstack([risk, risk * x]))
            jump, mean = event / at_risk, np.reshape(sums, x.shape) / at_risk
            exposure, weighted = while_at_risk(jump[None])[0], while_at_risk(jump * mean)
            scores = event * (x - mean) - risk * (x * exposure - weighted)
            information = (x * risk * exposure) @ x.T - (mean * event) @ mean.T
            return (predictor - predictor.max() - np.log(at_risk))[event].sum(), scores, information

        def evaluate(coefficients: Array, _: Array) -> tuple[Array, Array, Array]:
            height, scores, information = at(coefficients[0])
            return np.array([height]), scores.sum(axis=1)[None], information[None]

        found = newton(evaluate, np.zeros((1, len(x))), 1e-10)
        height, scores, information = at(found.coefficients[0])
        curvatures, directions = np.linalg.eigh(np.nan_to_num(information))
        has_maximum = bool(found.converged[0] and len(x) and curvatures[0] > _LARGEST_ERROR**-2)
        root, held_out = directions / np.sqrt(curvatures.clip(_LARGEST_ERROR**-2)), np.empty(len(time))
        held_out[order] = (x * (found.coefficients.T - root @ root.T @ scores)).sum(axis=0)
        return cls(terms, np.nan_to_num(held_out), root, height, has_maximum)


@np.errstate(all="ignore")
def with_models(data: xr.Dataset, context: Context, fit_scores: Callable[[xr.Dataset, Context], Fit]) -> Fit:
    """The fit of the markers, once any models among them have been fitted."""
    scores, time, event = data["score"].values, data["follow_up"].values, data["event"].values
    positions = [position for position in range(scores.shape[1]) if f"terms_{position}" in data]
    if not positions:
        return fit_scores(data, context)
    if timed(context.design).event_free:
        event = np.where(event == 1, 1, 0)
    models = {
        position: [
            CoxModel.of(*each)
            for each in zip(
                data[f"terms_{position}"].values if position in positions else scores[:, position, None],
                time,
                event,
                strict=True,
            )
        ]
        for position in range(scores.shape[1])
    }

    def scored(shift: int | None = None, step: float = 0) -> xr.Dataset:
        """With each model's coefficients moved along the direction `shift` of their covariance."""
        own, cuts = scores.copy(), np.tile(data["threshold"].values, (len(scores), 1))
        for position in positions:
            for r, model in enumerate(models[position]):
                count = len(model.terms)
                moves = shift is not None and shift < count
                own[r, position] = model.held_out + (
                    step * count**0.5 * model.root[:, shift] @ model.terms if moves else 0
                )
            cuts[:, position] = np.median(own[:, position], axis=-1)
        return data.assign(score=data["score"].copy(data=own), threshold=(("replicate", "marker"), cuts))

    fit, most = (
        fit_scores(scored(), context),
        max(len(model.terms) for at in positions for model in models[at]),
    )
    quick = evolve(context, detailed=False, needs=set(_MOVED) & set(context.needs))
    moved = [fit_scores(scored(shift, step), quick).parameters for shift in range(most) for step in (1, -1)]
    assert fit.spread
    roots, terms = (
        dict(fit.spread.values),
        np.array([[len(model.terms) for model in models[at]] for at in models]).T,
    )
    for name in fit.parameters.keys() & _MOVED if moved else ():
        used = (np.arange(most).repeat(2)[:, None, None] < terms)[..., None]
        values, count = np.array([each[name].value for each in moved]), 2 * terms.clip(1)[..., None]
        gaps = used * (values - (used * values).sum(axis=0) / count) / np.sqrt(count)
        # Each model errs on its own, so each gets roots of its own.
        own = [gaps * (np.arange(len(models)) == at)[:, None] for at in positions]
        roots[name] = np.concatenate([roots[name], *own])
    unfitted = np.any([[not model.has_maximum for model in models[at]] for at in positions], axis=0)
    tests, names = _nested_tests(models, list(data["marker_label"].values))
    return evolve(
        fit,
        uncertainty=Covariance(roots),
        failure=np.where(unfitted, note_where(unfitted, _NO_MAXIMUM), fit.failure),
        hypotheses=tests,
        labels={**fit.labels, **({"nested": names} if names else {})},
    )


def _nested_tests(
    models: Mapping[int, list[CoxModel]], titles: list[str]
) -> tuple[dict[str, Hypothesis], list[str]]:
    """The likelihood ratio of each model against each marker or model whose terms it holds."""
    names, statistics, dfs = [], [], []
    for larger, smaller in permutations(models, 2):
        more, fewer = models[larger][0].terms, models[smaller][0].terms
        if len(more) > len(fewer) and np.allclose(fewer @ more.T @ more / more.shape[1], fewer, atol=1e-6):
            names.append(f"{titles[larger]} against {titles[smaller]}")
            pairs = list(zip(models[larger], models[smaller], strict=True))
            statistics.append([2 * max(a.log_likelihood - b.log_likelihood, 0) for a, b in pairs])
            dfs.append([len(a.terms) - len(b.terms) for a, b in pairs])
    if not names:
        return {}, []
    statistic, df = np.transpose(statistics), np.array(dfs, dtype=float).T
    return {
        "added_value": Hypothesis(
            statistic, chdtrc(df, statistic), df, dims=("nested",), note="Likelihood ratio."
        )
    }, names
