"""Tests of a Cox model, and what they tell a reader."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import frozen
from scipy.special import chdtrc, logit, stdtr

from dxeval import Array, Caution, Hypothesis, note_where
from dxeval.reporting import p_phrase
from dxeval_prognosis.hr_to_roc.cox import Cox
from dxeval_prognosis.timing import sentences
from dxeval_prognosis.weighting.sample import FEW, Sample

_ALPHA = 0.05
# In a large cohort any difference in AUC is significant. One this small is not worth a warning.
_NEGLIGIBLE = 0.01


@frozen(eq=False)
class Checks:
    """`row_notes` broadcast to (replicate, marker, time). `cautions` describe the first replicate."""

    hypotheses: dict[str, Hypothesis]
    row_notes: Array
    cautions: list[Caution]

    @classmethod
    def of(cls, sample: Sample, models: Sequence[Cox], unfitted: Array) -> Self:
        statistics = {
            "no_association": np.stack([model.likelihood_ratio for model in models], axis=-1),
            "proportional_hazards": np.stack([model.proportionality() for model in models], axis=-1),
        }
        hypotheses = {
            name: Hypothesis(statistic, chdtrc(1, statistic), 1, dims=("marker",), note=unfitted)
            for name, statistic in statistics.items()
        }
        p_values = hypotheses["proportional_hazards"].p_value
        row_notes = note_where(p_values[..., None] < _ALPHA, "Hazards may not be proportional.")
        said = [
            Caution(
                "not_proportional",
                f"The hazard ratio of {marker} seems to change over time ({p_phrase(p)}), "
                "so the accuracy that it implies is in doubt.",
                "serious",
                {"marker": [marker]},
            )
            for marker, p in zip(sample.markers, p_values[0], strict=True)
            if p < _ALPHA
        ]
        if sample.design.incident:
            return cls(hypotheses, row_notes, said)
        test, observed, implied = _agreement(sample, models)
        assert test.p_adjusted is not None
        gaps = np.where(test.p_adjusted < _ALPHA, np.abs(observed - implied), 0)
        for position, marker in enumerate(sample.markers):
            worst = (0, position, gaps[0, position].argmax())
            if gaps[worst] > _NEGLIGIBLE:
                text = (
                    f"The Cox model and the nonparametric estimate disagree on {marker}: at "
                    f"{sample.design.moment(sample.design.times[worst[2]])} the AUC is {implied[worst]:.2f} "
                    f"against {observed[worst]:.2f} (adjusted {p_phrase(test.p_adjusted[worst])}). Prefer "
                    "the nonparametric one, or transform the marker."
                )
                said.append(Caution("model_disagrees", text, "serious", {"marker": [marker]}))
        disagrees = note_where(gaps > _NEGLIGIBLE, "The model disagrees with the nonparametric AUC.")
        return cls(hypotheses | {"agrees_with_ipcw": test}, sentences(row_notes, disagrees), said)


def _agreement(sample: Sample, models: Sequence[Cox]) -> tuple[Hypothesis, Array, Array]:
    """A Wald test that the nonparametric AUC and the model's have one limit; and those two AUCs."""
    censoring = sample.censoring
    observed, implied, se = np.empty((3, len(sample.cases), len(models), len(sample.horizons)))
    for time, horizon in enumerate(sample.horizons):
        weights = censoring.weights(*horizon)
        for position, (model, ranking) in enumerate(zip(models, sample.rankings, strict=True)):
            both = weights.auc(ranking), model.weights(*horizon, incident=False).auc(ranking)
            first, second = (influence / (auc * (1 - auc))[:, None] for auc, influence in both)
            observed[:, position, time], implied[:, position, time] = (auc for auc, _ in both)
            se[:, position, time] = np.linalg.norm(first - second, axis=-1)
    few, df = sample.fewest < FEW, sample.fewest - 1
    statistic = np.where(few, np.nan, (logit(observed) - logit(implied)) / se)
    p_value = 2 * stdtr(df, -np.abs(statistic))
    adjusted = np.minimum(p_value * np.isfinite(p_value).sum(axis=-1, keepdims=True), 1)
    note = note_where(few, f"Fewer than {FEW} cases or controls.")
    test = Hypothesis(statistic, p_value, np.where(few, np.nan, df), adjusted, ("marker", "time"), note)
    return test, observed, implied


@np.errstate(all="ignore")
def hazard_ratio_by_period(model: Cox, binary: bool) -> Array:
    """For periods with equally many events: the time, the 95% interval around it, and the overall ratio."""
    events = np.flatnonzero(model.sets.event[0])
    periods = np.array_split(events, min(int(np.clip(len(events) // 15, 2, 8)), len(events)))
    information = np.array([model.moments.variance[0, period].sum() for period in periods])
    residual = np.array([model.schoenfeld_residuals[0, period].sum() for period in periods])
    own, margin = model.log_hr[0] + residual / information, 1.96 / np.sqrt(information)
    logs = np.array([own - margin, own, own + margin, np.full_like(own, model.log_hr[0])])
    step = np.ptp(model.marker) if binary else 1
    times = [np.median(model.patients.time[0, period]) for period in periods]
    return np.vstack([times, np.exp((step * logs).clip(-7, 7))])
