"""What either way of fitting a mixed model is given, and the parts of a Fit that they build alike."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval import Array, Context, Parameter
from dxeval_meta.mixed.covariate_tests import tested_effects
from dxeval_meta.mixed.influence import leave_one_out, most_influential, omitted_labels
from dxeval_meta.mixed.layout import Layout
from dxeval_meta.mixed.summaries import Wanted
from dxeval_meta.studies import fpr_grid

CURVE = ("curve_sensitivity", "curve_specificity")
REMAINING = ("remaining_sensitivity", "remaining_specificity")
_DRAWS_FOR_INFLUENCE = 1024


@frozen(eq=False)
class Task:
    """
    Parameters
    ----------
    specificities
        Where the curves' heights are wanted.
    """

    layout: Layout
    data: xr.Dataset
    context: Context
    nodes: int | None = None
    specificities: Sequence[float] = ()

    def take(self, replicates: Array) -> Task:
        return evolve(self, layout=self.layout.take(replicates), data=self.data.isel(replicate=replicates))

    def needs(self, *names: str) -> bool:
        return any(name in self.context.needs for name in names)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """Each level with the one that `versus` names, or else every pair."""
        levels, versus = self.layout.settings.levels, self.context.versus
        if versus not in levels:
            return list(combinations(range(len(levels)), 2))
        return [(position, levels.index(versus)) for position, level in enumerate(levels) if level != versus]

    def named(self, pairs: Sequence[tuple[int, int]]) -> list[str]:
        return [" vs ".join(self.layout.settings.levels[side] for side in pair) for pair in pairs]

    @cached_property
    def wanted(self) -> Wanted:
        detailed = self.context.detailed
        fpr = fpr_grid(self.data, detailed) if detailed or self.needs(*CURVE) else None
        return Wanted(fpr, self.needs("auc"), self.specificities, self.pairs)

    @property
    def labels(self) -> dict[str, Any]:
        layout, labels = self.layout, self.layout.settings.labels
        if self.wanted.fpr is not None:
            labels["fpr"] = self.wanted.fpr
        if any(layout.terms):
            regressions = layout.settings.regressions.items()
            labels["term"] = [f"{name}: {column}" for name, each in regressions for column in each.names]
            labels["effect"] = list(tested_effects(layout))
        if self.specificities:
            labels["at_specificity"] = list(self.specificities)
            labels |= {"pair": self.named(self.pairs)} if self.pairs else {}
        if self.needs(*REMAINING):
            labels["omitted"] = omitted_labels(layout, self.data)
        return labels

    def further(self, draws: int = 0) -> tuple[dict[str, Parameter], dict[str, Array]]:
        """The curve's grid, and the refits without each study, with their roots or as many `draws`."""
        parameters, spread, settings = {}, {}, self.layout.settings
        if self.wanted.fpr is not None:
            specificity = np.tile(1 - self.wanted.fpr, (len(self.layout.rows), 1))
            parameters["curve_specificity"] = Parameter(specificity, ("fpr",), "logit", listed=False)
        if self.needs(*REMAINING):
            studies = np.arange(len(self.layout.model.members))
            rates, own, reasons = leave_one_out(self.layout, studies, self.nodes, draws)
            for j, name in enumerate(REMAINING):
                value, note = (settings.squeeze(each[..., j], 1) for each in (rates, reasons))
                parameters[name] = Parameter(value, (*settings.dims, "omitted"), "logit", note, listed=False)
                spread[name] = settings.squeeze(own[..., j], 2)
        return parameters, spread

    def influence(self, distances: Array, maximum: Array | None) -> dict[str, Any]:
        """For `Fit.details`. The refits, from the `maximum` or else by the posterior, wait until wanted."""
        details = {"cooks_distance": distances, "study": partial(omitted_labels, self.layout, self.data)}
        if distances.shape[1] < 3:
            return details
        omitted, draws = most_influential(distances[0]), _DRAWS_FOR_INFLUENCE if maximum is None else 0

        def refitted() -> Array:
            rates, _, _ = leave_one_out(self.layout, omitted, self.nodes, draws, maximum)
            return rates[0]

        return details | {"without_influential": refitted}
