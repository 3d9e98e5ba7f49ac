"""The estimator `thresholds`."""

from collections.abc import Collection, Iterator
from typing import ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    Analysis,
    Array,
    Caution,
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
from dxeval_meta.thresholds.best import EFFECTS, RANGE, TRANSFORM, ThresholdLimits
from dxeval_meta.thresholds.curve import Transform
from dxeval_meta.thresholds.fitting import Model, maximise
from dxeval_meta.thresholds.rows import ThresholdRows, other_units, refuse, rows_of
from dxeval_meta.thresholds.summaries import CURVE, RATES, commonest, summarised

_MOST_FEATURED, _LEAST_FOR_RANDOM_SCALE, _MOST_ROWS = 6, 6, 5000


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
        return (*RATES, *CURVE, *EFFECTS, *(f"sd_{name}" for name in EFFECTS), *TRANSFORM, *RANGE)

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
        return evolve(super().fit(data, context), intervals=ThresholdLimits())

    def fit_one(self, data: xr.Dataset, context: Context) -> Fit:
        rows, settings, used = self._arranged(data, FitError)
        studies, several = len(rows.counts), int((rows.counts > 1).sum())
        random_scale = self.random_scale and several > 2 and studies >= _LEAST_FOR_RANDOM_SCALE
        transform = Transform(
            float(np.median(rows.threshold)),
            1.0 if self.positive == "above" else -1.0,
            self.transform != "none",
        )
        model = Model(
            rows,
            transform,
            settings.regressions["location"].matrix[0],
            random_scale,
            self.transform == "box_cox",
        )
        maximum = maximise(model, self.nodes)
        df = max(1, min(studies - 1 - model.columns, several))
        fit = summarised(model, maximum, settings, self.at, df if self.inference == "small_sample" else None)
        if not context.detailed:
            return fit

        notes = [*rows.notes, *settings.notes]
        if self.random_scale and not random_scale:
            notes.append("With so few studies, the marker's spread is taken to be the same in all of them.")
        if not used.all():
            notes.append("Only the studies with several thresholds are used.")
        labels = data.variables["study_label"].values[used]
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
            fit, notes=notes, cautions=[*other_units(rows, labels), *_cautions(fit, rows)], details=details
        )

    def convention(self, fit: Fit) -> Convention | None:
        reason = "Normal quantiles give intervals that cover about 90% of the time."
        return (
            None
            if self.inference == "wald"
            else Convention(fit.with_normal_quantiles(), "Wald intervals", reason)
        )

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_meta.thresholds.report import section

        return section(analysis, Thresholds)


def _in_data(values: Array, rows: ThresholdRows, used: Array) -> Array:
    """Marks (level, sorted row), put back in the data's order."""
    marks = np.zeros((len(values), len(used)), dtype=bool)
    marks[:, np.flatnonzero(used)[rows.order]] = values
    return marks


def _cautions(fit: Fit, rows: ThresholdRows) -> Iterator[Caution]:
    healthy, diseased = (np.asarray(fit.parameters[name].value) for name in EFFECTS[:2])
    if (diseased < healthy).any():
        text = (
            "The test does worse than chance. Check that the groups, and `positive`, are the right way round."
        )
        yield Caution("coded_backwards", text, "serious")
    if single := int((rows.counts == 1).sum()):
        text = (
            f"One threshold is all that {single} of {len(rows.counts)} studies report. Any that chose its "
            "best one makes accuracy look too high. To check, refit with `evidence: several`."
        )
        yield Caution("chosen_thresholds", text, "moderate" if 2 * single > len(rows.counts) else "minor")
