"""Tests of covariates, and of whether the levels vary alike between studies."""

import numpy as np
from scipy.special import chdtrc, fdtrc

from dxeval import Array, Hypothesis, solve
from dxeval_meta.mixed.fitting import Fitted
from dxeval_meta.mixed.freedom import freedom_of
from dxeval_meta.mixed.layout import Layout
from dxeval_meta.mixed.likelihood import climb, maximise

LEAST_P = 0.001
#: The statistic for equal variances is multiplied by 1 − this / K, for the K studies of the smallest group.
_VARIANCE_COST = 2.5
_LAPLACE = "Likelihood ratio by Laplace's approximation, corrected for the number of studies."
_BOTH = "Twice the smaller of the p-values for the two rates."
_OF_LOGITS = "It tests logits, so for a difference or a ratio quote that one's own p-value."
_NULL_UNSETTLED = "The fit without it did not converge."


def tested_effects(layout: Layout) -> dict[str, Array]:
    """The coefficients that each test sets to zero: a term, with the interactions that contain it.

    A term on both sensitivity and specificity, or accuracy and threshold, is tested on both, then on each.
    """
    tested: dict[str, Array] = {}
    first, second, *_ = names = list(layout.settings.regressions)
    for term in {frozenset(factors): factors for factors in layout.terms if factors}.values():
        containing = np.array([set(term) <= set(factors) for factors in layout.terms])
        on = {name: containing & (layout.model.outcome == j) for j, name in enumerate(names)}
        if on[first].any() and on[second].any():
            on = {f"{first} and {second}": on[first] | on[second]} | on
        tested |= {f"{':'.join(term)} on {name}": dropped for name, dropped in on.items() if dropped.any()}
    return tested


def _as_hypothesis(layout: Layout, tests: list[tuple[Array, Array, Array]], obstacles: Array) -> Hypothesis:
    """From each effect's statistic, p-value and note, and why each mean coefficient has no estimate."""
    tested = np.array(list(tested_effects(layout).values()))
    statistic, p_value, note = (np.stack(part, axis=1) for part in zip(*tests, strict=True))
    problem = np.stack(
        [obstacles[:, dropped[layout.model.is_mean]].max(axis=1) for dropped in tested], axis=1
    )
    statistic, p_value = np.where(problem == "", [statistic, p_value], np.nan)
    df = np.broadcast_to(tested.sum(axis=1, dtype=float), statistic.shape)
    return Hypothesis(statistic, p_value, df, dims=("effect",), note=np.where(problem == "", note, problem))


def likelihood_tests(
    layout: Layout, fitted: Fitted, obstacles: Array, nodes: int | None, df: Array | None
) -> Hypothesis:
    """Without `df`, plain likelihood ratios.

    With it, one coefficient is tested by its own interval, and a network's by F. Others keep the likelihood
    ratio, times the degrees of freedom over the studies.
    """
    return _as_hypothesis(
        layout,
        [
            _f_test(fitted, dropped, df)
            if df is not None and (dropped.sum() == 1 or layout.model.nested)
            else _likelihood_ratio(fitted, dropped, nodes, corrected=df is not None)
            for dropped in tested_effects(layout).values()
        ],
        obstacles,
    )


def _f_test(fitted: Fitted, dropped: Array, df: Array) -> tuple[Array, Array, Array]:
    """A term on both rates gets twice the smaller of their p-values. A joint F rejected too often."""
    covariance, outcomes = fitted.covariance(True), np.unique(fitted.model.outcome[dropped])
    squares, p_values = [], []
    for own in dropped & (fitted.model.outcome == outcomes[:, None]):
        found = fitted.coefficients[:, own]
        squares.append((found * solve(covariance[:, own][..., own], found)).sum(axis=1))
        p_values.append(fdtrc(own.sum(), df.clip(max=1e9), squares[-1] / own.sum()))
    if len(outcomes) > 1:
        return (
            np.full(len(df), np.nan),
            (2 * np.min(p_values, axis=0)).clip(max=1),
            np.full(len(df), _BOTH, object),
        )
    notes = [
        f"Wald's statistic, against F on {dropped.sum()} and {each:.3g} degrees of freedom. {_OF_LOGITS}"
        for each in df
    ]
    return squares[0], p_values[0], np.array(notes, dtype=object)


def _likelihood_ratio(
    fitted: Fitted, dropped: Array, nodes: int | None, corrected: bool
) -> tuple[Array, Array, Array]:
    null, freedom = maximise(fitted.model.keeping(~dropped), nodes), fitted.freedom
    statistic = np.where(
        null.converged, 2 * (fitted.maximum.log_likelihood - null.log_likelihood).clip(0), np.nan
    )
    shrink, notes = np.ones(len(statistic)), np.full(len(statistic), "Likelihood ratio.", dtype=object)
    for r in np.flatnonzero(np.isfinite(freedom.studies) & corrected):
        shrink[r] = freedom.df[r] / freedom.studies[r]
        notes[r] += f" p is from the statistic times {freedom.df[r]:.0f}/{freedom.studies[r]:.0f}."
    return (
        statistic,
        chdtrc(dropped.sum(), statistic * shrink),
        np.where(null.converged, notes, _NULL_UNSETTLED),
    )


def posterior_tests(layout: Layout, draws: Array, obstacles: Array) -> Hypothesis:
    """One coefficient's p is twice its smaller tail. For several, it is the mass further out than zero is."""
    tests = []
    for dropped in tested_effects(layout).values():
        own = draws[..., dropped].swapaxes(0, 1)
        mean = own.mean(axis=1, keepdims=True)
        precision = np.linalg.inv((own - mean).mT @ (own - mean) / len(draws))
        distances, of_zero = (((x - mean) @ precision * (x - mean)).sum(axis=2) for x in (own, 0))
        below = (own < 0).mean(axis=(1, 2))
        p = 2 * np.minimum(below, 1 - below) if dropped.sum() == 1 else (distances > of_zero).mean(axis=1)
        note = np.where(
            p < LEAST_P, f"From the posterior, in which p is under {LEAST_P}.", "From the posterior."
        )
        tests.append((of_zero[:, 0], p.clip(LEAST_P), note.astype(object)))
    return _as_hypothesis(layout, tests, obstacles)


def equal_variances(fitted: Fitted, apart: Layout) -> Hypothesis:
    """The likelihood ratio of a covariance for each group of tests, against one for all, by Laplace's method.

    `apart` is the model with those groups, which the fitted one is a case of.
    """
    common, model = fitted.model, apart.model
    entries = [*zip(common.outcome, common.factor, strict=True)]
    means = np.flatnonzero(common.is_mean)
    source = [
        *means,
        *map(entries.index, zip(model.outcome[len(means) :], model.factor[len(means) :], strict=True)),
    ]
    model = model.counting(common.trials > 0).keeping(common.design.any(axis=1, keepdims=True)[..., source])
    null = climb(common, fitted.maximum.coefficients, 1)
    start = null.coefficients[:, source]
    free = climb(model, start + np.copysign(0.1, start) * model.is_diagonal, 1)
    df = (model.design.any(axis=1).sum(axis=1) - common.design.any(axis=1).sum(axis=1)).astype(float)
    statistic = np.where(df > 0, 2 * (free.log_likelihood - null.log_likelihood).clip(0), np.nan)
    studies = freedom_of(apart, model).studies
    p_value = chdtrc(df, statistic * (1 - _VARIANCE_COST / studies).clip(0))
    return Hypothesis(statistic, p_value, df, note=_LAPLACE)
