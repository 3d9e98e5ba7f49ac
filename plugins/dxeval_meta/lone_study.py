"""A group of `by` that has one study, where there is nothing to pool."""

import numpy as np
import xarray as xr

from dxeval import BinomialLimits, Caution, Covariance, Fit, Parameter, note_where
from dxeval_meta.studies import binomial, observed

_CAUTION = Caution(
    "one_study",
    "There is one study, so no model was fitted. These are its own results, with exact binomial intervals "
    "for its rates. Neither they nor any comparison with them allow for how studies differ.",
)


def is_lone(data: xr.Dataset) -> bool:
    return "group" in data.attrs and data.sizes["study"] == 1


def lone_fit(data: xr.Dataset, rates: tuple[str, ...]) -> Fit:
    parameters, roots = {}, {}
    for rate, unit in zip(rates, np.eye(len(rates)), strict=True):
        value, trials = observed(data, rate)[:, 0], binomial(data, rate)[1][:, 0]
        note = note_where(trials == 0, f"The study has no patients who inform {rate}.")
        parameters[rate] = Parameter(value, scale="logit", note=note, listed=False, effective_size=trials)
        roots[rate] = np.outer(unit, np.sqrt(value * (1 - value) / trials.clip(1)))
    return Fit(parameters, Covariance(roots), cautions=[_CAUTION], intervals=BinomialLimits(throughout=True))
