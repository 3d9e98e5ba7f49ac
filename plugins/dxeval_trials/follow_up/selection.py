"""The patients whom one estimator uses."""

from functools import cached_property

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import Array, Expression, FitError, InputError, unpack_covariates
from dxeval_trials.equations.rows import is_binary
from dxeval_trials.follow_up.randomised import discordant_in, only_randomised_followed


@frozen(eq=False)
class Selection:
    """Those who meet the condition `where`, and were followed up. Masks are shaped (replicate, patient)."""

    data: xr.Dataset
    where: str | None

    @cached_property
    def only_randomised(self) -> bool:
        return only_randomised_followed(self.data)

    @cached_property
    def meeting(self) -> Array:
        holds = Expression(self.where).evaluate(unpack_covariates(self.data)) if self.where else np.ones(())
        if holds.dtype.kind not in "fb" or not is_binary(holds):
            raise InputError(f"{self.where!r} is not a condition. Write one such as 'age >= 65'.")
        return np.broadcast_to(holds == 1, self.data["outcome"].shape)

    @property
    def used(self) -> Array:
        return self.meeting & discordant_in(self.data) if self.only_randomised else self.meeting

    @property
    def agreement(self) -> Array:
        """For each replicate, how many of those who meet `where` are discordant, and how many are not."""
        discordant = discordant_in(self.data)
        return np.stack([(self.meeting & each).sum(axis=1) for each in (discordant, ~discordant)], axis=1)

    def parts(self) -> list[xr.Dataset]:
        """All the replicates together, or if some patients are left out, each alone."""
        if not self.where and not self.only_randomised:
            return [self.data]
        if not self.used.any(axis=1).all():
            unmet = f"No patient meets the condition {self.where}."
            raise FitError(unmet if self.where else "No results are discordant.")
        return [self.data.isel(replicate=[member], patient=own) for member, own in enumerate(self.used)]
