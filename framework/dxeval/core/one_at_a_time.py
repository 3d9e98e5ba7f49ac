"""Lifts a fit of one data set to a batch, for estimators that do not vectorise."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval.arrays import Array, lengthened
from dxeval.core.fit import Covariance, Fit, Uncertainty
from dxeval.core.interfaces import Context, Estimator
from dxeval.errors import FitError

_OF_PARAMETERS = ("value", "df", "effective_size")
_OF_HYPOTHESES = ("statistic", "df", "p_value", "p_adjusted")
_ABSENT = "This data set has no such label."


@frozen(kw_only=True)
class OneAtATime(Estimator):
    """An estimator that implements `fit_one` in place of `fit`."""

    def fit_one(self, data: xr.Dataset, context: Context) -> Fit:
        """Fit one data set, or raise FitError. Neither the data nor the Fit has a replicate axis."""
        raise NotImplementedError

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        fits = []
        for replicate, rng in enumerate(context.rng.spawn(data.sizes["replicate"])):
            try:
                fits.append(self.fit_one(data.isel(replicate=replicate), evolve(context, rng=rng)))
            except FitError as error:
                fits.append(Fit({}, failure=str(error)))
        return _batch(fits)


def _stack(values: Sequence[Any], like: Any) -> Array:
    return np.stack([np.broadcast_to(value, np.shape(like)) for value in values])


def _batch(given: Sequence[Fit]) -> Fit:
    failure = np.array([fit.failure for fit in given], dtype=object)
    model = next((fit for fit in given if not fit.failure), None)
    if model is None:
        return Fit({}, failure=failure)
    # A failed replicate's values are ignored, so any of the right shape will do.
    fits = [model if fit.failure else fit for fit in given]
    labels = {
        dim: list(dict.fromkeys(each for fit in fits for each in fit.labels[dim])) for dim in model.labels
    }
    if any(list(fit.labels[dim]) != list(model.labels[dim]) for fit in fits for dim in labels):
        fits = [_relabelled(fit, labels) for fit in fits]
        model = next(fit for fit, own in zip(fits, given, strict=True) if not own.failure)

    def stacked(parts: Sequence[Any], *names: str) -> Any:
        shape = np.empty([len(model.labels[dim]) for dim in parts[0].dims])
        present = [name for name in names if getattr(parts[0], name) is not None]
        return evolve(
            parts[0], **{name: _stack([getattr(p, name) for p in parts], shape) for name in present}
        )

    return evolve(
        model,
        parameters={
            name: stacked([fit.parameters[name] for fit in fits], "note", *_OF_PARAMETERS)
            for name in model.parameters
        },
        hypotheses={
            name: stacked([fit.hypotheses[name] for fit in fits], "note", *_OF_HYPOTHESES)
            for name in model.hypotheses
        },
        uncertainty=lambda: _batch_uncertainty([fit.spread for fit in fits]),
        failure=failure,
        unconverged=np.array([fit.unconverged for fit in given], dtype=object),
    )


def _relabelled(fit: Fit, labels: Mapping[str, list[Any]]) -> Fit:
    """With its values under these labels, and NaN under those that it lacks."""
    places = {dim: [labels[dim].index(label) for label in fit.labels[dim]] for dim in labels}

    def placed(values: Any, dims: tuple[str, ...], blank: Any = np.nan, lead: tuple[int, ...] = ()) -> Array:
        whole = np.full(
            [*lead, *(len(labels[dim]) for dim in dims)], blank, object if blank == _ABSENT else float
        )
        index: Any = (..., *np.ix_(*(places[dim] for dim in dims)))
        whole[index] = values
        return whole

    def moved(part: Any, names: Sequence[str]) -> Any:
        numbers = {
            name: placed(values, part.dims) for name in names if (values := getattr(part, name)) is not None
        }
        return evolve(part, note=placed(part.note, part.dims, _ABSENT), **numbers)

    def uncertainty() -> Uncertainty | None:
        if not (spread := fit.spread):
            return None
        values = spread.values.items()
        return evolve(
            spread, values={name: placed(v, fit.parameters[name].dims, lead=(len(v),)) for name, v in values}
        )

    return evolve(
        fit,
        parameters={name: moved(part, _OF_PARAMETERS) for name, part in fit.parameters.items()},
        hypotheses={name: moved(part, _OF_HYPOTHESES) for name, part in fit.hypotheses.items()},
        uncertainty=uncertainty,
        labels=labels,
    )


def _batch_uncertainty(spreads: Sequence[Any]) -> Uncertainty | None:
    model = spreads[0]
    if model is None:
        return None
    # Data sets may differ in their number of roots, or of resamples that succeeded.
    most = max((len(each) for spread in spreads for each in spread.values.values()), default=0)
    blank = 0 if isinstance(model, Covariance) else np.nan
    values = {
        name: np.stack([lengthened(spread.values[name], most, blank) for spread in spreads], axis=1)
        for name in model.values
    }
    if isinstance(model, Covariance) and model.df is not None:
        return Covariance(values, np.array([spread.df for spread in spreads]))
    return evolve(model, values=values)
