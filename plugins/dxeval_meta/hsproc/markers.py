"""Which marker, and which study, each row of a review is about."""

from itertools import combinations
from typing import Self

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval import Array, Design
from dxeval_meta.settings import Regression, Settings
from dxeval_meta.studies import distinct_labels, rows_are_independent


@frozen(eq=False)
class Markers:
    """
    Parameters
    ----------
    marker, study
        Each row's, numbered from 0.
    names
        The markers' labels. Empty if there is only one.
    """

    marker: Array
    study: Array
    names: tuple[str, ...] = ()

    @classmethod
    def single(cls, rows: int) -> Self:
        return cls(np.zeros(rows, dtype=int), np.arange(rows))

    @classmethod
    def at_levels(cls, data: xr.Dataset, design: Design, settings: Settings) -> Self:
        """A marker for each level. Rows are from one study if they share its label."""
        _, study = np.unique(data.variables["study_label"].values, return_inverse=True)
        apart = rows_are_independent(design)
        return cls(settings.study_levels[0], np.arange(len(study)) if apart else study, settings.levels)

    @property
    def count(self) -> int:
        return len(self.names) or 1

    @property
    def pairs(self) -> list[str]:
        return [f"{first} and {second}" for first, second in combinations(self.names, 2)]

    @property
    def present(self) -> Array:
        """Whether each study gave each marker, shaped (marker, study)."""
        return self.tabulated(np.ones((1, len(self.study))))[:, 0] > 0

    @property
    def studies_with_both(self) -> Array:
        """How many there are, for each of the `pairs`."""
        return np.array([(first & second).sum() for first, second in combinations(self.present, 2)])

    @property
    def notes(self) -> list[str]:
        text = "A study's patients count once towards prevalence, from its largest table."
        return [text] if self.studies_with_both.any() else []

    def details(self, data: xr.Dataset) -> dict[str, Array]:
        """For `Fit.details`."""
        if not self.names:
            return {}
        return {
            "pairs": np.array(self.pairs, dtype=object),
            "studies_with_both": self.studies_with_both,
            "row_label": np.array(self.row_labels(data), dtype=object),
        }

    def row_labels(self, data: xr.Dataset) -> list[str]:
        """A label of its own for each row: its study, with its marker if there are several."""
        if not self.names:
            return distinct_labels(data)
        labels = zip(data.variables["study_label"].values, self.marker, strict=True)
        return [f"{study}, {self.names[marker]}" for study, marker in labels]

    def tabulated(self, values: Array) -> Array:
        """From (..., row) to (marker, ..., study), with zeros where a study lacks a marker."""
        table = np.zeros((self.count, *values.shape[:-1], self.study.max() + 1))
        table[self.marker, ..., self.study] = np.moveaxis(values, -1, 0)
        return table


def with_own_means(settings: Settings) -> Settings:
    """With a mean threshold and accuracy for each level, in place of an intercept and contrasts."""
    own = Regression(settings.levels, settings.members.swapaxes(1, 2), np.eye(len(settings.levels))[None])
    return evolve(settings, regressions={**settings.regressions, "threshold": own, "accuracy": own})
