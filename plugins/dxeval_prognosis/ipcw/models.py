"""Markers that are Cox models, fitted to the same patients who judge them.

If those with a competing event are controls, the model is Fine and Gray's (1999), so that it ranks patients
by the cumulative incidence, which is what is judged.

Each tenth of the patients is scored by the model without them, to first order. A score is a rank among all
the patients under that model: the tenths' predictors are on different scales, and pooling them would put
each case just below the controls who are like it.

Each patient also helps to score the other tenths, which adds to the variance. If J is the slope of an
estimate's influences in the p coefficients, the optimism is tr J and the added variance is tr J². So that
variance is taken as the optimism squared over p. It fades for a strong model, and doubles a useless one's.
"""

from collections.abc import Callable
from itertools import permutations
from operator import attrgetter

import numpy as np
import xarray as xr
from attrs import evolve, frozen
from scipy.special import chdtrc

from dxeval import Array, Context, Covariance, Fit, Hypothesis, newton, note_where
from dxeval.stats import Ranking, product_limit, sums_before, sums_from, ties
from dxeval_prognosis.timing import CURVE, timed

_NO_MAXIMUM = (
    "A Cox model has no finite estimate: its terms separate the events. Use fewer, or merge categories."
)
_JUDGED = ("auc", "sensitivity", "specificity", "concordance", *CURVE)
#: In standard deviations of a combination of the terms.
_LARGEST_ERROR = 30
_FOLDS = 10


@frozen(eq=False)
class CoxModel:
    """`terms` (term, patient) are uncorrelated with SD 1. `fitted` and `held_out` are scores."""

    terms: Array
    fitted: Array
    held_out: Array
    log_likelihood: float
    has_maximum: bool

    @classmethod
    def of(cls, matrix: Array, time: Array, cause: Array) -> CoxModel:
        """With Breslow's ties. `cause` is 1 for the event, and 0 for censoring.

        After a competing event (2) at T, a patient stays at risk with the weight G(t−)/G(T−), where G is the
        curve of censoring.
        """
        centred = matrix - matrix.mean(axis=1, keepdims=True)
        standard = centred / centred.std(axis=1, keepdims=True).clip(1e-300)
        axes, sizes, _ = np.linalg.svd(standard, full_matrices=False)
        kept = sizes > 1e-8 * max(sizes[0], 1)
        terms = (axes[:, kept] / sizes[kept]).T @ standard * np.sqrt(len(time))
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
        covariance = directions / curvatures.clip(_LARGEST_ERROR**-2) @ directions.T
        coefficients, fold = found.coefficients[0], _folds(matrix, time, cause)
        pulls = (scores @ (fold[order, None] == np.arange(_FOLDS))).T @ covariance
        ranking = Ranking.of(_predictors(coefficients - pulls * _FOLDS / (_FOLDS - 1), terms))
        held_out = (ranking.lower + ranking.not_higher)[fold, np.arange(len(fold))]
        return cls(terms, _predictors(coefficients, terms), held_out, height, has_maximum)


def _predictors(coefficients: Array, terms: Array) -> Array:
    """Rounded, so that patients who are alike stay tied."""
    return np.nan_to_num(coefficients @ terms).round(9)


def _folds(matrix: Array, time: Array, cause: Array) -> Array:
    """Each patient's fold. Folds have like shares of events, and do not depend on the order of the rows."""
    order = np.random.default_rng(0).permutation(np.lexsort((*matrix, cause, time)))
    return order[cause[order].argsort(kind="stable")].argsort() % _FOLDS


def _middle(scores: Array) -> Array:
    """Each replicate's median; if no score exceeds that, the next value down."""
    below_top = np.where(scores < scores.max(axis=-1, keepdims=True), scores, -np.inf)
    return np.minimum(np.median(scores, axis=-1), below_top.max(axis=-1))


@np.errstate(all="ignore")
def with_models(data: xr.Dataset, context: Context, fit_scores: Callable[[xr.Dataset, Context], Fit]) -> Fit:
    """The fit of the markers, once any models among them have been fitted."""
    scores, time, event = data["score"].values, data["follow_up"].values, data["event"].values
    markers = scores.shape[1]
    positions = [position for position in range(markers) if f"terms_{position}" in data]
    if not positions:
        return fit_scores(data, context)
    if timed(context.design).event_free:
        event = np.where(event == 1, 1, 0)
    terms = [data[f"terms_{at}"].values if at in positions else scores[:, [at]] for at in range(markers)]
    models = [[CoxModel.of(*each) for each in zip(own, time, event, strict=True)] for own in terms]

    def scored(score: Callable[[CoxModel], Array]) -> xr.Dataset:
        own, cuts = scores.copy(), np.tile(data["threshold"].values, (len(scores), 1))
        for position in positions:
            own[:, position] = [score(model) for model in models[position]]
            cuts[:, position] = _middle(own[:, position])
        return data.assign(score=data["score"].copy(data=own), threshold=(("replicate", "marker"), cuts))

    fit = fit_scores(scored(attrgetter("held_out")), context)
    quick = evolve(context, detailed=False, needs=set(_JUDGED) & set(context.needs))
    apparent = fit_scores(scored(attrgetter("fitted")), quick).parameters
    sizes = np.array([[len(model.terms) for model in own] for own in models]).T.clip(1)
    # Each model errs on its own, so each gets a root of its own.
    weights = np.eye(markers)[positions, None] / np.sqrt(sizes)
    assert fit.spread
    roots = dict(fit.spread.values)
    for name in fit.parameters.keys() & _JUDGED:
        optimism = np.asarray(apparent[name].value) - np.asarray(fit.parameters[name].value)
        roots[name] = np.concatenate([roots[name], np.einsum("krm,rm...->krm...", weights, optimism)])
    unfitted = np.any([[not model.has_maximum for model in models[at]] for at in positions], axis=0)
    tests, names = _nested_tests(models, list(data["marker_label"].values))
    return evolve(
        fit,
        uncertainty=Covariance(roots),
        failure=np.where(unfitted, note_where(unfitted, _NO_MAXIMUM), fit.failure),
        hypotheses=tests,
        labels={**fit.labels, **({"nested": names} if names else {})},
    )


def _nested_tests(models: list[list[CoxModel]], titles: list[str]) -> tuple[dict[str, Hypothesis], list[str]]:
    """The likelihood ratio of each model against each marker or model whose terms it holds."""
    names, statistics, dfs = [], [], []
    for larger, smaller in permutations(range(len(models)), 2):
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
