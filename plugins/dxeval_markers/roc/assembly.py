"""Gathers a fit's parameters, roots and details. In details, the replicate is the second axis."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import Factory, define, evolve

from dxeval import Array, Covariance, Fit, FitError, Hypothesis, IntervalRule, Parameter

if TYPE_CHECKING:
    from dxeval_markers.design import Markers

_POINTS = ("marker", "point")
_DIMS = {
    "sensitivity_at_specificity": ("marker", "at_specificity"),
    "specificity_at_sensitivity": ("marker", "at_sensitivity"),
    **dict.fromkeys(("curve_sensitivity", "curve_specificity", "threshold"), _POINTS),
    **dict.fromkeys(("interval_lr", "has_band"), ("marker", "band")),
    **dict.fromkeys(("cases_treated", "controls_treated"), ("marker", "risk_threshold")),
    **dict.fromkeys(("observed_risk", "predicted_risk"), ("marker", "step")),
    "harm": ("risk_threshold",),
    "prevalence": (),
}
_COORDINATES = ("threshold", "has_band", "predicted_risk")
_UNBOUNDED = (
    "cutoff",
    "calibration_intercept",
    "calibration_slope",
    "brier",
    "binormal_a",
    "apparent_youden",
    "harm",
)
_LISTED = ("partial_area", "mcclish_area", "binormal_a", "binormal_b", "apparent_youden")


@define
class Assembly:
    design: Markers
    markers: Sequence[str]
    parameters: dict[str, Parameter] = Factory(dict)
    roots: dict[str, Array] = Factory(dict)
    details: dict[str, Any] = Factory(dict)
    hypotheses: dict[str, Hypothesis] = Factory(dict)
    labels: dict[str, Any] = Factory(dict)

    def add(
        self, name: str, value: Array, root: Array | None = None, size: Array | None = None, **more: Any
    ) -> None:
        """With a `size`, its limits are the score limits for so many patients."""
        scale = (
            "identity" if name in _UNBOUNDED else "log" if name in ("interval_lr", "binormal_b") else "logit"
        )
        options: dict[str, Any] = {
            "scale": scale,
            "listed": name in _LISTED,
            "names_rows": name in _COORDINATES,
        }
        self.parameters[name] = Parameter(value, _DIMS.get(name, ("marker",)), **options | more)
        if root is not None:
            self.roots[name] = root
        if size is not None:
            self.details[f"{name}_size"] = np.broadcast_to(size, value.shape)[None]

    def thresholds(self, cuts: Array) -> Array:
        """In the markers' own units, from cuts (marker, point) on the scale of the scores."""
        signs = np.array([marker.sign for marker in self.design.named(self.markers)])
        # Adding 0 turns −0 into 0.
        return signs[:, None] * cuts + 0.0

    def add_cuts(self, cuts: Array, replicates: int) -> None:
        self.add("threshold", np.broadcast_to(self.thresholds(cuts), (replicates, *cuts.shape)))

    def include(self, other: Fit) -> None:
        self.parameters |= other.parameters
        self.roots |= other.spread.values if other.spread else {}
        self.details |= other.details
        self.hypotheses |= other.hypotheses
        self.labels |= other.labels

    def fit(self, rule: IntervalRule | None = None, compared: bool = True, **more: Any) -> Fit:
        design = self.design
        if "partial_auc" in self.parameters and design.partial:
            self._add_other_areas(design.partial.width)
        known = {
            "marker": list(self.markers),
            "at_specificity": design.specificities,
            "at_sensitivity": design.sensitivities,
            "risk_threshold": design.risk_thresholds,
        } | self.labels
        sizes = {
            dim: size
            for parameter in self.parameters.values()
            for dim, size in zip(parameter.dims, np.asarray(parameter.value).shape[1:], strict=True)
        }
        return Fit(
            self.parameters,
            Covariance(self.roots) if self.roots else None,
            self.labels | {dim: known.get(dim, np.arange(1, size + 1)) for dim, size in sizes.items()},
            self.hypotheses,
            compare="marker" if compared and len(self.markers) > 1 else "",
            details=self.details,
            intervals=rule,
            **more,
        )

    def _add_other_areas(self, width: float) -> None:
        """The raw area and McClish's (1989), which are straight lines in the mean height."""
        mean = np.asarray(self.parameters["partial_auc"].value)
        for name, start, slope in (
            ("partial_area", 0, width),
            ("mcclish_area", 0.5 - width / 2 / (2 - width), 1 / (2 - width)),
        ):
            root = slope * self.roots["partial_auc"] if "partial_auc" in self.roots else None
            self.add(name, start + slope * mean, root, compared=False)
            self.details[f"{name}_line"] = np.array([start, slope])[:, None, None] * np.ones(mean.shape)


def each_replicate(fit_one: Callable[[int], Fit], replicates: int) -> Fit:
    """One batch, from a fit of each replicate alone. One that raises FitError fails alone."""
    if replicates == 1:
        return fit_one(0)
    fits, failures = [], np.full(replicates, "", dtype=object)
    for replicate in range(replicates):
        try:
            fits.append(fit_one(replicate))
        except FitError as error:
            failures[replicate] = str(error)
    if not fits:
        raise FitError(failures[0])
    # A failed replicate's values are ignored, so any will do.
    fits = [fits[position] for position in (np.cumsum(failures == "") - 1).clip(0)]
    first, spreads = fits[0], [fit.spread.values for fit in fits if fit.spread]

    return evolve(
        first,
        parameters={
            name: _joined([fit.parameters[name] for fit in fits], "value", "df", "effective_size")
            for name in first.parameters
        },
        hypotheses={
            name: _joined([fit.hypotheses[name] for fit in fits], "p_value", "statistic", "df")
            for name in first.hypotheses
        },
        uncertainty=Covariance(
            {name: np.concatenate([own[name] for own in spreads], axis=1) for name in spreads[0]}
        ),
        details={name: np.concatenate([fit.details[name] for fit in fits], axis=1) for name in first.details},
        failure=failures,
    )


def _joined(parts: Sequence[Any], *fields: str) -> Any:
    """One parameter or hypothesis from each replicate's. The first field has their whole shape."""
    shape = np.shape(getattr(parts[0], fields[0]))

    def column(field: str, dtype: type) -> Array:
        return np.concatenate([np.broadcast_to(np.asarray(getattr(p, field), dtype), shape) for p in parts])

    numbers = {field: column(field, float) for field in fields if getattr(parts[0], field) is not None}
    return evolve(parts[0], note=column("note", object), **numbers)
