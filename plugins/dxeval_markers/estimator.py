"""What every estimator of markers shares: what it refuses, its cautions, and the curves for its report."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import xarray as xr
from attrs import evolve, frozen
from scipy.special import ndtri

from dxeval import Array, Caution, Context, Design, Estimator, Fit, FitError, counted
from dxeval_markers.design import Markers, as_markers
from dxeval_markers.roc.patients import Patients
from dxeval_markers.roc.summaries import BAND, CURVE, HEIGHTS, effective_size

if TYPE_CHECKING:
    from dxeval import Analysis, Section
    from dxeval.reporting import Findings
    from dxeval_markers.words import Sentence

_FEW, _FEW_IN_PART = 10, 5
_REFUSALS = {
    "unverified": "Some patients have no result of the reference standard, and leaving them out may bias "
    "the answer. Use the estimator verification_corrected, or leave them out with `where`.",
    "models": "A model that is judged on the patients it was fitted to looks better than it is. Use the "
    "estimator cross_validated.",
    "clusters": "This estimator does not allow for clusters.",
    "gaps": "This estimator needs every marker of every patient. Take out `incomplete: keep`.",
}


@frozen(kw_only=True)
class MarkerEstimator(Estimator):
    designs = ("markers",)
    gives_way = True
    #: Which of "unverified", "models", "clusters" and "gaps" it allows for.
    takes: ClassVar[tuple[str, ...]] = ()
    #: For the report: what it assumes.
    assumes: ClassVar[str] = ""

    def check(self, data: xr.Dataset, design: Design) -> None:
        has = {
            "unverified": np.isnan(data["disease"].values).any(),
            "models": any(marker.model for marker in as_markers(design).measured),
            "clusters": "cluster" in data,
            "gaps": np.isnan(data["score"].values).any(),
        }
        if has["unverified"] and has["models"]:
            raise FitError(
                "A `model` needs every patient to be verified. No estimator here corrects a fitted model."
            )
        for trait, reason in _REFUSALS.items():
            if has[trait] and trait not in self.takes:
                raise FitError(reason)

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        self.check(data, context.design)
        with np.errstate(all="ignore"):
            return self.fit_checked(data, as_markers(context.design), context)

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        raise NotImplementedError

    def methods(self, found: Findings) -> Iterator[Sentence]:
        """For the report: what it did."""
        raise NotImplementedError

    def qualifier(self, data: xr.Dataset) -> str:
        """For the report: the words that end its answer."""
        return ""

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        """The details `drawn` and `band`, if the fit lacks them, are made only for a report or a store."""
        design = as_markers(context.design)
        cautions = [*fit.cautions, *_cautions(fit, Patients.of(data), design, context.level)]
        fit = evolve(fit, notes=[*fit.notes, *self._unused(design)])
        if "auc" not in fit.parameters or "band" in fit.details:
            return evolve(fit, cautions=cautions)

        @cache
        def dense() -> Fit:
            banded = evolve(design, specificities=tuple(BAND), sensitivities=(), partial=None)
            return self.fit(data, evolve(context, design=banded, needs=CURVE)).checked(1)

        def drawn() -> Array:
            found = dense().parameters
            rates = [np.asarray(found[name].value)[0] for name in CURVE]
            cuts = np.asarray(found["threshold"].value)[0] if "threshold" in found else np.nan * rates[0]
            return np.stack([cuts, *rates])

        def band() -> Array:
            return np.stack(dense().intervals.limits(dense(), HEIGHTS[0], (1 - context.level) / 2))[:, 0]

        return evolve(fit, cautions=cautions, details=fit.details.including({"drawn": drawn, "band": band}))

    def _unused(self, design: Markers) -> Iterator[str]:
        supplied = self.supplies(design)
        if design.bands and "interval_lr" not in supplied:
            yield f"The estimator {self.name} makes no use of `bands`."
        if any(each.cut is not None for each in design.measured) and (
            "sensitivity" not in supplied or "cutoff" in supplied
        ):
            yield f"The estimator {self.name} makes no use of a given threshold."

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_markers.report.section import section

        return section(analysis, MarkerEstimator)


def wanted(names: Collection[str], context: Context) -> list[str]:
    """Real data gets all that the design declares, so that a stored fit can be asked for it."""
    return [
        name for name in names if context.detailed or name in context.needs or _serves(name, context.needs)
    ]


def resampled(names: Collection[str], context: Context) -> list[str]:
    """Those that are wanted, and the points of the curve only if they are asked for."""
    return [*wanted(names, context), *(CURVE if CURVE[0] in context.needs else ())]


def _serves(name: str, needs: Collection[str]) -> bool:
    return name == "auc" or (name == "partial_auc" and bool({"partial_area", "mcclish_area"} & set(needs)))


def of_curves(design: Markers) -> list[str]:
    """What any estimator of a whole ROC curve supplies."""
    areas = ("partial_area", "mcclish_area") if design.partial else ()
    return [*design.summaries, *areas, *CURVE]


def _cautions(fit: Fit, patients: Patients, design: Markers, level: float) -> Iterator[Caution]:
    cases, controls = patients.sizes
    for count, whom in ((cases.min(), "with"), (controls.min(), "without")):
        if count < _FEW:
            yield Caution(
                "few_patients", f"These results rest on {counted(count, 'patient')} {whom} the disease."
            )
    if (
        "partial_auc" in fit.parameters
        and (size := effective_size("partial_auc", cases, controls, design).min()) < _FEW_IN_PART
    ):
        text = (
            f"That part of the curve rests on about {size:.1f} patients, so the partial AUC's interval may "
            "be too narrow."
        )
        yield Caution("narrow_part", text, rows={"estimand": ["partial_auc"]})
    if "auc" not in fit.parameters or not fit.spread:
        return
    aucs, errors = (
        np.asarray(fit.parameters["auc"].value)[0],
        np.linalg.norm(fit.spread.values["auc"], axis=0)[0],
    )
    for marker, auc, error in zip(design.named(patients.names), aucs, errors, strict=True):
        if auc < 0.5 - 1e-12 and not marker.model:
            text = (
                f"The AUC of {marker.title} is below one half: {marker.risk} values go with less disease. "
                "Its direction was not changed. If you expected the other one, declare it with the "
                "marker's `risk`."
            )
            sure = auc + ndtri((1 + level) / 2) * error < 0.5
            yield Caution(
                "coded_backwards", text, "serious" if sure else "moderate", {"marker": [marker.title]}
            )
