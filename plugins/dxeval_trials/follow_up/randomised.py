"""A discordant trial that followed up only the patients whom it randomised.

The others get the same care under either strategy, so the difference among all who are tested is that among
the discordant patients times the discordance rate. The two estimates are uncorrelated.
"""

import numpy as np
import xarray as xr
from attrs import evolve

from dxeval import Array, Covariance, Draws, Fit, Parameter, counted
from dxeval.stats import Resampling, bootstrap_weights
from dxeval_trials.equations.inference import wald_test
from dxeval_trials.follow_up.horizon import missing_in

_UNDEFINED = ("strategy_mean", "ratio", "prevalence")
_REASON = "Undefined: the patients whose results agreed were not followed up."
#: Fewer outcomes than this, from a smaller share of the concordant patients, cannot stand in for the rest.
_FEW, _SMALL_SHARE = 20, 0.1


def discordant_in(data: xr.Dataset) -> Array:
    return data["result_test0"].values != data["result_test1"].values


def only_randomised_followed(data: xr.Dataset) -> bool:
    """Whether none of the others has an outcome, or only a stray few."""
    if "result_test0" not in data:
        return False
    agreed, followed = (~discordant_in(data)).sum(axis=1), _others_followed(data)
    return bool(agreed.any() and ((followed < _FEW) & (followed <= _SMALL_SHARE * agreed)).all())


def _others_followed(data: xr.Dataset) -> Array:
    return (~discordant_in(data) & ~missing_in(data)).sum(axis=1)


def explanation(counts: Array, data: xr.Dataset) -> str:
    """`counts` are of the patients whose results differed, and of those whose results agreed."""
    who = f"Only the {counted(counts[0], 'patient')} with discordant results were"
    opening = f"{who} followed up."
    if strays := _others_followed(data)[0]:
        opening = (
            f"{who} used. Outcomes are known for just {strays} of those whose results agreed, which is too "
            "few to stand in for the rest."
        )
    return (
        f"{opening} The difference "
        f"is for all {counts.sum():,} who were tested: that among the discordant patients, times their share "
        f"({counts[0] / counts.sum():.1%})."
    )


def for_all_tested(
    fit: Fit, counts: Array, resamples: int | None, method: Resampling, rng: np.random.Generator
) -> Fit:
    """From a fit of the discordant patients. `counts` has a row, as in `explanation`, for each replicate."""
    rate, among = counts[:, 0] / counts.sum(axis=1), np.asarray(fit.parameters["difference"].value)
    undefined = [name for name in _UNDEFINED if name in fit.parameters]
    parameters = dict(fit.parameters)
    for name in undefined:
        value = np.full_like(parameters[name].value, np.nan)
        parameters[name] = evolve(parameters[name], value=value, note=_REASON)
    parameters["difference"] = evolve(parameters["difference"], value=rate * among)
    parameters["discordance_rate"] = Parameter(rate, scale="logit")
    rate_error = np.sqrt(rate * (1 - rate) / counts.sum(axis=1))

    def uncertainty() -> Covariance | Draws:
        assert fit.spread is not None
        values = dict(fit.spread.values)
        if resamples:
            drawn = np.stack([bootstrap_weights(1.0 * each, resamples, method, rng) for each in counts], 1)
            values["discordance_rate"] = drawn[..., 0] / drawn.sum(axis=2)
            values["difference"] = values["difference"] * values["discordance_rate"]
        else:
            values = {name: np.concatenate([root, 0 * root[:1]]) for name, root in values.items()}
            values["discordance_rate"][:-1], values["discordance_rate"][-1] = 0, rate_error
            values["difference"] = rate * values["difference"] + among * values["discordance_rate"]
        return evolve(fit.spread, values=values | {name: values[name] * np.nan for name in undefined})

    test = fit.hypotheses["no_difference"]
    statistic = test.statistic / np.hypot(1, test.statistic * rate_error / rate)
    hypotheses = {"no_difference": wald_test(statistic, test.df)}
    return evolve(fit, parameters=parameters, uncertainty=uncertainty, hypotheses=hypotheses)
