"""The estimator `thresholds`."""

from collections.abc import Collection
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    Analysis,
    Array,
    Context,
    Convention,
    Design,
    Fit,
    FitError,
    InputError,
    OneAtATime,
    Section,
    unpack_covariates,
    validators,
)
from dxeval_meta.settings import At, Settings, covariate_names, joined_formula, misfit, settings_of
from dxeval_meta.studies import as_batch, repeated_labels
from dxeval_meta.thresholds.appraisal import cautions_of, other_units, wrong_shape
from dxeval_meta.thresholds.curve import CURVE, EFFECTS, RANGE, RATES, TAILS, TRANSFORM, Transform
from dxeval_meta.thresholds.fitting import RULES, Model, maximise
from dxeval_meta.thresholds.limits import ThresholdLimits, holding
from dxeval_meta.thresholds.rows import ThresholdRows, refuse, rows_of
from dxeval_meta.thresholds.summaries import commonest, summarised

_MOST_FEATURED, _MOST_ROWS = 6, 5000


@frozen(kw_only=True)
class Thresholds(OneAtATime):
    """Accuracy at any threshold, from studies that each report one or several (Jones and others 2019).

    Parameters
    ----------
    threshold
        The column of thresholds.
    at
        The thresholds at which estimands are given. By default, up to 20 of those in the data.
    positive
        Whether a result `above` the threshold is positive, or one `below` it.
    transform
        The scale on which the marker is logistic: `log`, `box_cox`, or `none` for a score.
    shape
        `logistic` trusts the marker to be so. `flexible` lets each group's curve bend in each tail. `widened`
        has the estimates of the first, and intervals that take in those of both.
    random_scale
        Let the marker's spread differ between studies, as its location does.
    step
        The distance between two values of a score. It is needed if a column `rule` has both > and ≥.
    evidence
        `several` keeps only the studies with more than one threshold, which are less likely to have picked
        their best.
    covariates
        A formula, or a list of columns, for the two groups' locations.
    covariates_at
        The covariates' values at which estimands are given. By default, each category and each mean.
    inference
        `small_sample` uses t intervals, and `wald` normal ones.
    nodes
        Quadrature nodes in each dimension. By default they are increased until the estimates settle.
    """

    name: ClassVar[str] = "thresholds"
    called = "model of several thresholds"
    designs: ClassVar[tuple[str, ...]] = ("meta_analysis",)
    gives_way = True

    threshold: str = "threshold"
    at: tuple[float, ...] = ()
    positive: Literal["above", "below"] = "above"
    transform: Literal["log", "box_cox", "none"] = "log"
    shape: Literal["widened", "logistic", "flexible"] = "widened"
    random_scale: bool = True
    step: float | None = field(default=None, validator=validators.between(0, np.inf))
    evidence: Literal["all", "several"] = "all"
    covariates: tuple[str, ...] = ()
    covariates_at: At = field(factory=dict)
    inference: Literal["small_sample", "wald"] = "small_sample"
    nodes: int | None = field(default=None, validator=validators.between(5, 15))

    def __attrs_post_init__(self) -> None:
        if self.transform != "none" and min(self.at, default=1) <= 0:
            raise InputError("`at` must be over 0, unless the estimator has `transform: none`.")

    @property
    def formulas(self) -> dict[str, str | None]:
        return {"location": joined_formula(self.covariates)}

    def supplies(self, design: Design) -> Collection[str]:
        return (*RATES, *CURVE, *EFFECTS, *(f"sd_{name}" for name in EFFECTS), *TAILS, *TRANSFORM, *RANGE)

    def covariate_names(self, design: Design) -> Collection[str]:
        return [self.threshold, *covariate_names(self.formulas)]

    def check(self, data: xr.Dataset, design: Design) -> None:
        if getattr(design, "independent", False):
            raise InputError(
                "This model links a study's rows by its name, so the design cannot be `independent`."
            )
        self._arranged(data.isel(replicate=0), misfit(data))

    def _arranged(self, data: xr.Dataset, beyond: type[Exception]) -> tuple[ThresholdRows, Settings, Array]:
        """The rows in use; the covariates of their studies; and which of the data's rows those are."""
        if data.sizes["study"] > _MOST_ROWS:
            raise InputError(f"This model takes up to {_MOST_ROWS:,} rows.")
        used = (self.evidence == "all") | np.isin(data.variables["study_label"].values, repeated_labels(data))
        data = data.isel(study=used) if used.any() and not used.all() else data
        rows = rows_of(data, self.threshold, self.positive, self.step)
        if self.transform != "none" and (rows.threshold <= 0).any():
            message = "A threshold of 0 or less has no logarithm. Give the estimator `transform: none`."
            refuse(data, rows.order[rows.threshold <= 0], message, self.threshold)
        if (rows.counts > 1).sum() < 2:
            raise beyond(
                "Fewer than two studies report several thresholds, so this model cannot be fitted. Keep "
                "one row a study, and use `bivariate` with the threshold as a covariate."
            )
        if self.transform == "box_cox" and (rows.counts > 2).sum() < 2:
            raise beyond(
                "`box_cox` needs at least two studies with three or more thresholds. Use `transform: log`."
            )
        for group, inner in zip(
            ("healthy", "diseased"), np.diff(rows.positives) * (np.diff(rows.study) == 0), strict=True
        ):
            if not inner.any():
                raise beyond(
                    f"No study has a {group} patient between two of its thresholds, so their spread is "
                    "unknown."
                )
        studies = data.isel(study=rows.order[rows.firsts])
        for name, values in unpack_covariates(data).items() if self.covariates else ():
            changes = (values[rows.order][1:] != values[rows.order][:-1]) & (np.diff(rows.study) == 0)
            if name in covariate_names(self.formulas) and changes.any():
                message = (
                    "A covariate must be the same in all of a study's rows. Fit different tests apart, "
                    "with `by`."
                )
                refuse(data, rows.order[1:][changes], message, name)
        return rows, settings_of(as_batch(studies), self.formulas, self.covariates_at), used

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        return evolve(super().fit(data, context), intervals=ThresholdLimits(widened=self.shape == "widened"))

    def fit_one(self, data: xr.Dataset, context: Context) -> Fit:
        rows, settings, used = self._arranged(data, FitError)
        studies, several = len(rows.counts), int((rows.counts > 1).sum())
        random_scale, matrix = self.random_scale and several > 2, settings.regressions["location"].matrix[0]
        sign = 1.0 if self.positive == "above" else -1.0
        transform = Transform(float(np.median(rows.threshold)), sign, self.transform != "none")
        df = max(1, min(studies - 1 - matrix.shape[1], several))
        summary = partial(
            summarised, settings=settings, asked=self.at, df=None if self.inference == "wald" else df
        )

        model_of = partial(Model, rows, transform, matrix, random_scale, self.transform == "box_cox")
        model = model_of(flexible=self.shape == "flexible")
        maximum = maximise(model, model.start(), [self.nodes] if self.nodes else RULES)
        fit = summary(model, maximum)
        if self.shape == "widened":
            flexible = model_of(flexible=True)
            start = np.insert(maximum.coefficients, model.fixed, np.zeros(len(TAILS)))
            fit = holding(fit, summary(flexible, maximise(flexible, start, rules=())))
        if not context.detailed:
            return fit

        notes = [*rows.notes, *settings.notes]
        if self.random_scale and not random_scale:
            notes.append("With so few studies, the marker's spread is taken to be the same in all of them.")
        if not used.all():
            notes.append("Only the studies with several thresholds are used.")
        labels = data.variables["study_label"].values[used]
        misshapen = wrong_shape(fit) if self.shape == "widened" else ()
        details = {
            "rows": np.vstack([rows.study, rows.threshold, rows.positives, rows.patients]),
            "level_rows": _in_data(settings.members[0][:, rows.study], rows, used),
            "level_studies": settings.members[0],
            "used": used,
            "featured": np.array(self.at[:_MOST_FEATURED] or commonest(rows), dtype=float),
            "rule": np.array([rows.rule], dtype=object),
            "log_likelihood": np.array([maximum.log_likelihood]),
            "nodes": np.array([maximum.nodes]),
            "df": np.array([df]),
        }
        return evolve(
            fit,
            notes=notes,
            cautions=[*other_units(rows, labels), *cautions_of(fit, rows), *misshapen],
            details=details,
        )

    def convention(self, fit: Fit) -> Convention | None:
        reasons = (
            ["Normal quantiles give intervals that cover about 90% of the time."]
            if self.inference != "wald"
            else []
        )
        if self.shape == "widened":
            reasons.append("Intervals that trust the marker to be logistic can miss badly in the tails.")
        plain = evolve(fit.with_normal_quantiles(), intervals=ThresholdLimits())
        return Convention(plain, "Wald intervals", " ".join(reasons)) if reasons else None

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_meta.thresholds.report import section

        return section(analysis, Thresholds)


def _in_data(values: Array, rows: ThresholdRows, used: Array) -> Array:
    """Marks (level, sorted row), put back in the data's order."""
    marks = np.zeros((len(values), len(used)), dtype=bool)
    marks[:, np.flatnonzero(used)[rows.order]] = values
    return marks
