"""The AUC that a published hazard ratio would imply if its marker were skewed, and not normal."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from dxeval import Array, Chart, Listing, Section, series_style
from dxeval.reporting import legend_below, panels, panels_size, short
from dxeval_prognosis.hazards import implied
from dxeval_prognosis.hazards.conversion import HazardModel
from dxeval_prognosis.hazards.distributions import Discrete, reweighted
from dxeval_prognosis.published import PublishedHazardRatio
from dxeval_prognosis.survival import SurvivalPoints

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The SDs of a log-normal marker's logarithm. Over 200 quantiles, its skewness is 0, 1, 2, 3 and 4.
_LOG_SDS = (0.001, 0.338, 0.626, 0.872, 1.081)
_SCORES = ndtri((np.arange(200) + 0.5) / 200)
_SHARES = np.full(len(_SCORES), 1 / len(_SCORES))
_STRENGTHS = np.geomspace(0.5, 5, 14)
_KINDS = ("Risk follows the marker itself", "Risk follows its logarithm")
_MOST_MARKERS = 4


def _marker(log_sd: float) -> Array:
    values = np.exp(log_sd * _SCORES)
    return (values - values.mean()) / values.std()


def _cohort_curve(model: HazardModel, until: float) -> SurvivalPoints:
    """Every shape keeps the whole cohort's survival."""
    times = np.linspace(0, until, 13)[1:]
    slopes = np.full_like(times, model.log_hr)
    log_hazard, _ = implied.cohort_log_hazard(model.marker, slopes, model.baseline(slopes, times))
    survival = np.minimum.accumulate(np.exp(-np.exp(log_hazard)).clip(1e-9, 1 - 1e-9))
    return SurvivalPoints(of="cohort", times=tuple(times), survival=tuple(survival))


def _true_slope(marker: Array, scores: Array, log_hr: float, curve: SurvivalPoints) -> float:
    """The slope on `scores` at which a Cox model that is linear in `marker` finds `log_hr`; or NaN.

    There the Cox score, summed over the events up to the curve's end, is 0 on average.
    """
    risks = (1 - curve.survival[-1]) * (np.arange(8) + 0.5) / 8
    slopes, levels = np.meshgrid(log_hr * _STRENGTHS, np.log(-np.log1p(-risks)), indexing="ij")
    baseline = implied.baseline_of_cohort(Discrete(scores, _SHARES), slopes.ravel(), levels.ravel())
    predictor = slopes.reshape(-1, 1) * scores
    at_risk = implied.log_survival(predictor, baseline[:, None])
    cases, expected = (reweighted(at_risk, tilt)[0] @ marker for tilt in (predictor, log_hr * marker[None]))
    score = np.maximum.accumulate((cases - expected).reshape(slopes.shape).sum(axis=1))
    return float(np.interp(0, score, log_hr * _STRENGTHS, left=np.nan, right=np.nan))


def skewed_aucs(model: HazardModel, protective: bool, design: PublishedHazardRatio, horizon: float) -> Array:
    """Shaped (kind, skewness). The paper's marker has its long tail on the right, whichever end is risky."""
    curve = _cohort_curve(model, max(horizon, design.static_time or 0))

    def auc(values: Array, log_hr: float) -> float:
        if np.isnan(log_hr):
            return np.nan
        shaped = HazardModel(Discrete(values, _SHARES), log_hr, curve, 0.0, 0.5)
        return shaped.accuracy(design, np.array(horizon))["auc"].item()

    markers = [-_marker(each)[::-1] if protective else _marker(each) for each in _LOG_SDS]
    scores = _marker(_LOG_SDS[0])
    return np.array(
        [
            [auc(marker, model.log_hr) for marker in markers],
            [auc(scores, _true_slope(marker, scores, model.log_hr, curve)) for marker in markers],
        ]
    )


def section(
    models: dict[str, tuple[HazardModel, bool]],
    design: PublishedHazardRatio,
    horizon: float,
    aucs: pd.DataFrame,
) -> Section:
    """For continuous markers by name, each with whether it is protective. `aucs` has their rows."""
    found = {name: skewed_aucs(*each, design, horizon) for name, each in list(models.items())[:_MOST_MARKERS]}
    skewness = np.array([np.mean(_marker(each) ** 3) for each in _LOG_SDS]).round()
    rows = aucs.set_index("name")
    name = next(iter(found))
    tipping = _tipping(name, found[name], skewness, rows.loc[name])
    table = pd.DataFrame(
        {"Marker": marker, "Shape": kind}
        | {f"Skewness {s:g}": "" if np.isnan(a) else f"{a:.3f}" for s, a in zip(skewness, row, strict=True)}
        for marker, values in found.items()
        for kind, row in zip(_KINDS, values, strict=True)
    )
    title = f"The AUC at {design.moment(horizon)} if the marker is skewed to the right"
    how = (
        "Each is a log-normal marker whose Cox model, linear in the marker, gives the published hazard "
        "ratio for one SD. Skewness 0 is the normal marker."
    )
    caption = f"{title}. {how} Any band is the normal marker's interval."
    return Section(
        tipping=tipping,
        figures=[Chart("skewness", caption, partial(_draw, found, skewness, rows), panels_size(len(found)))],
        tables=[Listing(title, table, [how], name="skewness")],
    )


def _tipping(name: str, aucs: Array, skewness: Array, normal: pd.Series) -> str:
    span = f"from {np.nanmin(aucs):.2f} to {np.nanmax(aucs):.2f}"
    outside = ((aucs < normal["lower"]) | (aucs > normal["upper"])).any(axis=0)
    leaves = (
        f", and would leave its interval by a skewness of {skewness[outside][0]:g}" if outside.any() else ""
    )
    return f"If {name} is skewed and not normal, its AUC could be {span}{leaves}."


def _draw(found: dict[str, Array], skewness: Array, rows: pd.DataFrame, figure: Figure) -> None:
    for axes, (name, aucs) in zip(panels(figure, len(found)), found.items(), strict=True):
        if not np.isnan(rows.loc[name, "lower"]):
            axes.axhspan(
                rows.loc[name, "lower"], rows.loc[name, "upper"], color="0.93", zorder=-1, linewidth=0
            )
        for position, kind in enumerate(_KINDS):
            axes.plot(skewness, aucs[position], label=kind, **series_style(position))
        axes.set(title=short(name, 40), xlabel="Skewness of the marker", ylabel="AUC", xticks=skewness)
    legend_below(figure)
