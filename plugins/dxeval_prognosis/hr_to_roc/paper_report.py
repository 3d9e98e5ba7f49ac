"""The section for published hazard ratios."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxeval import Analysis, Chart, Section
from dxeval.reporting import YUE, Findings, panels_size
from dxeval_prognosis.hazards.conversion import HazardModel, dense_times
from dxeval_prognosis.hazards.distributions import Discrete
from dxeval_prognosis.hr_to_roc import skewness
from dxeval_prognosis.published import PublishedHazardRatio, rows_of
from dxeval_prognosis.report import figures, wording
from dxeval_prognosis.report.figures import BY_RISK, BY_TIME, MOST_SERIES, Course, Panel
from dxeval_prognosis.timing import evenly, timed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def section(analysis: Analysis, kind: type) -> list[Section]:
    if not Findings.of(analysis, kind):
        return []
    design = analysis.design
    assert isinstance(design, PublishedHazardRatio)
    printed, names, models, curves = [], {}, {}, {}
    for group, data in zip(analysis.groups, analysis.data, strict=True):
        for marker, row in rows_of(data).items():
            name = wording.marker_name(marker, group)
            names[name] = f"{name} (reversed)" if row["hazard_ratio"] < 1 else name
            models[names[name]], curves[marker] = design.model(row, marker), design.curve(marker)
            printed.append(row)
    aucs = wording.auc_rows(analysis)
    aucs["name"] = aucs["name"].map(names)
    aucs = aucs[aucs["estimator"] == aucs["estimator"].iloc[0]]
    known = design.times[design.times <= min(model.survival.known_until for model in models.values())]
    horizon = known.max() if known.any() else design.times[design.times > 0].min(initial=design.times.max())
    subdistribution = design.competing_risks == "subdistribution"
    if design.survival:
        survival = [wording.whose(design.survival, subdistribution)]
    else:
        survival = [
            f"for {marker}, {wording.whose(curve, subdistribution)}" for marker, curve in curves.items()
        ]
    continuous = any(not isinstance(model.marker, Discrete) for model in models.values())
    assumptions = [f"{wording.PROPORTIONAL} A published summary does not allow a check of this."]
    assumptions += [f"{text[0].upper()}{text[1:]}." for text in survival]
    if continuous:
        assumptions.append("Continuous markers are normally distributed, on the scale of their hazard ratio.")
    if not any(row["adjusted"] for row in printed):
        assumptions.append("The hazard ratios are unadjusted.")
    methods = (
        "Published hazard ratios were converted to time-dependent accuracy (Heagerty and Zheng 2005) "
        f"under proportional hazards (Yue 2017). {design.definition_sentence} "
        f"It was assumed that {'; '.join(survival)}."
    )
    if any(row["hazard_ratio"] < 1 for row in printed):
        methods += " Protective markers were recoded so that a positive result means higher risk."
    if aucs["lower"].notna().any():
        methods += (
            " Intervals come from converting evenly spaced quantiles of each log hazard ratio, whose "
            "distribution was matched to its published limits. They allow for the sampling error of survival "
            "and of the marker's spread."
        )
        if any(np.isnan(row["n"]) and not np.isnan(row["lower"]) for row in printed):
            methods += " A study of unknown size was taken to be the smallest that could give its interval."
    unit = " per SD" if np.isnan(printed[0]["positivity"]) else ""
    main = Section(
        answer=(
            f"At {design.moment(horizon)}, the AUC that the published hazard ratio implies is "
            f"{wording.auc_phrase(aucs[aucs['time'] == horizon])}."
        ),
        remark=wording.requirement(analysis, unit)
        or (_crossing_sentence(analysis) if len(models) > 1 else ""),
        figures=_charts(design, models, aucs, continuous),
        assumptions=assumptions,
        methods=methods,
        references=[YUE, wording.HEAGERTY],
    )
    shaped = {
        name: (model, row["hazard_ratio"] < 1)
        for (name, model), row in zip(models.items(), printed, strict=True)
        if not isinstance(model.marker, Discrete) and model.log_hr > 0
    }
    if not shaped or not horizon:
        return [main]
    return [main, skewness.section(shaped, design, horizon, aucs[aucs["time"] == horizon])]


def _crossing_sentence(analysis: Analysis) -> str:
    if len(analysis.groups) > 1:
        return ""
    rows = analysis.parameters
    rows = rows[rows["estimand"] == "crossing_time"]
    crossed = [(row.crossing, row.estimate) for row in rows.itertuples() if row.crossing.startswith("AUC")]
    design = timed(analysis.design)
    if not crossed:
        return f"The markers' order by AUC does not change up to {design.moment(design.times.max())}."
    label, time = min(crossed, key=lambda crossing: crossing[1])
    pair, when = label.removeprefix("AUC of "), design.moment(float(f"{time:.3g}"))
    return f"Which is better depends on the horizon: the AUCs of {pair} cross at {when}."


def _charts(
    design: PublishedHazardRatio, models: dict[str, HazardModel], aucs: pd.DataFrame, continuous: bool
) -> list[Chart]:
    shown = dict(list(models.items())[:MOST_SERIES])
    horizons, limit = evenly(design.horizons, 2), min(model.survival.known_until for model in shown.values())
    axes = [BY_RISK, BY_TIME] if "prevalence" in design.measures else [BY_TIME]

    @cache
    def courses(curve: bool) -> list[Course]:
        times = np.array(horizons) if curve else dense_times(design)
        return [
            Course(marker, times, design.times, model.accuracy(design, times, curve=curve))
            for marker, model in shown.items()
        ]

    def panels() -> list[Panel]:
        return [Panel("", axis, courses(False)) for axis in axes]

    def draw_auc(figure: Figure) -> None:
        (drawn,) = figures.measure_over_time(figure, panels()[-1:], youden=False)
        if limit < design.times.max():
            drawn.axvspan(limit, design.times.max(), color="0.93", zorder=-1, linewidth=0)

    ending = f" Accuracy is {design.definition}.{wording.selection(len(shown), len(models))}"
    shaded = " Shaded times are extrapolated." if limit < design.times.max() else ""
    size = panels_size(len(axes))
    charts = [
        Chart(
            "auc",
            f"The AUC over time. Points mark the horizons.{shaded}{ending}",
            draw_auc,
            panels_size(1),
        ),
        Chart(
            "rates",
            f"True and false positive rates.{ending}",
            lambda figure: figures.rates(figure, panels(), isochrones=False),
            size,
        ),
        Chart(
            "youden",
            f"Youden's index: sensitivity + specificity − 1.{ending}",
            lambda figure: figures.measure_over_time(figure, panels(), youden=True),
            size,
        ),
    ]
    if continuous:
        charts.append(
            Chart(
                "roc",
                f"Time-dependent ROC curves.{ending}",
                lambda figure: figures.roc_curves(figure, [("", t, courses(True)) for t in horizons]),
                panels_size(len(horizons)),
            )
        )
    if aucs["lower"].notna().any() or len(shown) < len(models):
        caption = "Each marker's AUC, with its interval if the hazard ratio has one."
        charts.insert(
            0 if len(shown) < len(models) else 1, figures.auc_forest("auc_intervals", caption, aucs)
        )
    return charts
