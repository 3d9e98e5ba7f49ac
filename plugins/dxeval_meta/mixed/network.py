"""The estimator `network`."""

from typing import ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval import Array, Context, Design, Fit, unpack_covariates
from dxeval.reporting import format_label
from dxeval_meta.mixed.bivariate import Bivariate, OnLogits
from dxeval_meta.mixed.layout import ACCURACY, Layout, Pairing
from dxeval_meta.settings import joined_formula, misfit
from dxeval_meta.studies import repeated_labels


@frozen(kw_only=True)
class Network(OnLogits):
    """Any number of tests, in any pattern of studies (after Nyaga, Aerts and Arbyn 2018).

    Parameters
    ----------
    test
        The column that names each row's test.
    evidence
        `direct` keeps only the studies that have at least two of the tests.
    difference
        Whether the difference between tests varies from study to study, or is `constant`.
    inference
        `small_sample` uses t intervals on the studies that inform each value or comparison. `wald` uses
        normal ones.
    """

    name: ClassVar[str] = "network"
    called = "network model"
    gives_way = True

    test: str = "test"
    evidence: Literal["all", "direct"] = "all"
    difference: Pairing = "varying"
    inference: Literal["small_sample", "wald"] = "small_sample"

    @property
    def pairing(self) -> Pairing:
        return self.difference

    def formulas(self) -> dict[str, str | None]:
        test = self.test if self.test.isidentifier() else f"`{self.test}`"
        return {name: joined_formula([test, *self.covariates, getattr(self, name)]) for name in ACCURACY}

    def layout(self, data: xr.Dataset) -> Layout:
        if len(np.unique(unpack_covariates(data)[self.test])) > 1:
            return super().layout(data)
        options = ("covariates", "sensitivity", "specificity", "at")
        return Bivariate(**{name: getattr(self, name) for name in options}).layout(data)

    def check(self, data: xr.Dataset, design: Design) -> None:
        if not (kept := self._kept(data)).any():
            raise misfit(data)("No study has two of these tests, so there is no direct evidence.")
        super().check(self._with_named_tests(data), design)
        if not kept.all():
            super().check(self._with_named_tests(data).isel(study=kept), design)

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        data, kept = self._with_named_tests(data), self._kept(data)
        fit = super().fit(data if kept.all() else data.isel(study=kept), context)
        if "members" not in fit.details:
            return fit
        members = np.zeros((len(fit.details["members"]), len(kept)), dtype=bool)
        members[:, kept] = fit.details["members"]
        notes = [] if kept.all() else ["Only the studies that have at least two of the tests are used."]
        if not repeated_labels(data):
            notes.append(
                "No study has two tests, so this is the bivariate model"
                + (", with the test as a covariate." if fit.compare else ".")
            )
        return evolve(
            fit, notes=[*notes, *fit.notes], details=fit.details.including({"members": members, "used": kept})
        )

    def _kept(self, data: xr.Dataset) -> Array:
        return (self.evidence == "all") | np.isin(data.variables["study_label"].values, repeated_labels(data))

    def _with_named_tests(self, data: xr.Dataset) -> xr.Dataset:
        """Tests that are numbered are still categories."""
        for name, variable in data.variables.items():
            if variable.attrs.get("column") == self.test and variable.dtype != object:
                names = np.frompyfunc(format_label, 1, 1)(variable.values)
                return data.assign({name: variable.copy(data=names)})
        return data
