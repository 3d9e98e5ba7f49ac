"""Which of a review's tests is best, and how sure that is."""

from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np
from attrs import evolve, frozen
from scipy.special import chdtri, expit, ndtr, ndtri

from dxeval import Array, Covariance, Estimand, Fit, Parameter, covariance_root, note_where
from dxeval.stats import even_points
from dxeval_meta.mixed.layout import ACCURACY
from dxeval_meta.mixed.task import Task

Criterion = Literal["youden", "sensitivity", "specificity", "diagnostic_odds_ratio"]
NAMES = ("superiority", *(f"{part}_{by}" for by in get_args(Criterion) for part in ("mean_rank", "best")))
_DRAWS, _SIMULATED_DRAWS = 32_768, 512
_UNRANKED = "A test with no estimate of a rate is not ranked."


@frozen(kw_only=True)
class Ranking(Estimand):
    """Each test's mean rank, where 1 is the best, and the share of draws in which it is best.

    Parameters
    ----------
    by
        What the tests are ranked by.
    """

    name = "ranking"
    gives_way = True
    by: Criterion = "youden"

    def needs(self) -> tuple[str, ...]:
        return f"mean_rank_{self.by}", f"best_{self.by}"

    def compute(self, **given: Array) -> Mapping[str, Array]:
        return {"mean_rank": given[f"mean_rank_{self.by}"], "best": given[f"best_{self.by}"]}


@frozen(kw_only=True)
class Superiority(Estimand):
    """For each pair of tests, the share of draws in which the first is better on both rates."""

    name = "superiority"
    gives_way = True
    is_share = True


def with_ranks(fit: Fit, task: Task) -> Fit:
    """With those of `NAMES` that the estimands need."""
    logits = _logits(fit, _DRAWS if task.context.detailed else _SIMULATED_DRAWS)
    rates, parameters = expit(logits), {}
    scores = {"youden": rates.sum(axis=0), "diagnostic_odds_ratio": logits.sum(axis=0)}
    for by, score in (scores | dict(zip(ACCURACY, logits, strict=True))).items():
        if task.needs(f"best_{by}"):
            ranks = 1 + np.stack([(score > own[:, None]).sum(axis=1) for own in score.swapaxes(0, 1)], axis=1)
            for name, values in {f"mean_rank_{by}": ranks, f"best_{by}": ranks == 1}.items():
                parameters[name] = _share(values, np.isnan(score[..., 0]), "level")
    if not task.needs("superiority"):
        return evolve(fit, parameters={**fit.parameters, **parameters})
    pairs = [ordered for a, b in task.pairs for ordered in ((a, b), (b, a))]
    first, second = np.transpose(pairs)
    wins = np.stack([(logits[:, :, a] > logits[:, :, b]).all(axis=0) for a, b in pairs], axis=1)
    unknown = np.isnan(logits[..., 0]).any(axis=0)
    parameters["superiority"] = _share(wins, unknown[:, first] | unknown[:, second], "pair")
    return evolve(
        fit, parameters={**fit.parameters, **parameters}, labels={**fit.labels, "pair": task.named(pairs)}
    )


def _share(values: Array, unknown: Array, dim: str) -> Parameter:
    mean = np.where(unknown, np.nan, values.mean(axis=-1))
    return Parameter(mean, (dim,), note=note_where(unknown, _UNRANKED), listed=False, compared=False)


def _logits(fit: Fit, draws: int) -> Array:
    """Shaped (outcome, replicate, level, draw): the posterior's, or from a multivariate t."""
    assert fit.spread
    names, levels = [f"logit_{name}" for name in ACCURACY], len(fit.labels["level"])

    def stacked(values: Mapping[str, Array | None], lead: int) -> Array:
        parts = [np.asarray(values[name]) for name in names]
        return np.stack(
            [
                np.broadcast_to(own.reshape(*own.shape[:lead], -1), (*own.shape[:lead], levels))
                for own in parts
            ]
        )

    spread = np.moveaxis(stacked(fit.spread.values, 2), 1, -1)
    if not isinstance(fit.spread, Covariance):
        return spread
    centre = stacked({name: fit.parameters[name].value for name in names}, 1)
    roots = np.nan_to_num(spread).swapaxes(0, 1).reshape(centre.shape[1], 2 * levels, -1)
    first, *others = ndtri(even_points(draws, 2 * levels + 1))
    errors = np.moveaxis(covariance_root(roots @ roots.mT), 0, -1) @ others
    if fit.spread.df is not None:
        grid = np.linspace(-5, 5, 201)
        for own, df in zip(
            errors, fit.details.get("comparison_df", fit.spread.df).clip(max=1e6), strict=True
        ):
            own *= np.exp(np.interp(first, grid, np.log(df / chdtri(df, ndtr(grid))) / 2))
    return centre[..., None] + errors.reshape(-1, 2, levels, draws).swapaxes(0, 1)
