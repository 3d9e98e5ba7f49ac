"""Lifts a fit of one data set to a batch, for estimators that do not vectorise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval.arrays import Array
from dxeval.core.fit import Covariance, Fit, Uncertainty
from dxeval.core.interfaces import Context, Estimator
from dxeval.errors import FitError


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


def _stack(values: Sequence[Any], like: Any, axis: int = 0) -> Array:
    return np.stack([np.broadcast_to(value, np.shape(like)) for value in values], axis=axis)


def _batch(given: Sequence[Fit]) -> Fit:
    failure = np.array([fit.failure for fit in given], dtype=object)
    model = next((fit for fit in given if not fit.failure), None)
    if model is None:
        return Fit({}, failure=failure)
    # A failed replicate's values are ignored, so any of the right shape will do.
    fits = [model if fit.failure else fit for fit in given]

    def stacked(parts: Sequence[Any], *names: str) -> Any:
        shape = np.empty([len(model.labels[dim]) for dim in parts[0].dims])
        present = [name for name in names if getattr(parts[0], name) is not None]
        return evolve(
            parts[0], **{name: _stack([getattr(p, name) for p in parts], shape) for name in present}
        )

    return evolve(
        model,
        parameters={
            name: stacked([fit.parameters[name] for fit in fits], "value", "note", "df", "effective_size")
            for name in model.parameters
        },
        hypotheses={
            name: stacked(
                [fit.hypotheses[name] for fit in fits], "statistic", "df", "p_value", "p_adjusted", "note"
            )
            for name in model.hypotheses
        },
        uncertainty=lambda: _batch_uncertainty([fit.spread for fit in fits]),
        failure=failure,
        unconverged=np.array([fit.unconverged for fit in given], dtype=object),
    )


def _batch_uncertainty(spreads: Sequence[Any]) -> Uncertainty | None:
    model = spreads[0]
    if model is None:
        return None
    values = {name: _stack([s.values[name] for s in spreads], like, 1) for name, like in model.values.items()}
    if isinstance(model, Covariance) and model.df is not None:
        return Covariance(values, np.array([spread.df for spread in spreads]))
    return evolve(model, values=values)
