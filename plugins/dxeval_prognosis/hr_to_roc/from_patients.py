"""The fit that a Cox model of patient rows gives."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from dxeval import Array, Covariance, Fit, Parameter, note_where
from dxeval.stats import influence_roots
from dxeval_prognosis.hr_to_roc.checks import Checks, hazard_ratio_by_period
from dxeval_prognosis.hr_to_roc.competing import CauseSpecific
from dxeval_prognosis.hr_to_roc.cox import Cox, RiskSets
from dxeval_prognosis.timing import sentences
from dxeval_prognosis.weighting.sample import Sample
from dxeval_prognosis.weighting.weighted_fit import NO_CONTROLS, weighted_fit

_NO_HAZARD_RATIO = (
    "The Cox model has no finite hazard ratio: the marker separates the events, or has extreme values."
)
_NO_RIVAL = "The Cox model of the competing event has no finite hazard ratio."
_PER_UNIT = "For a rise of one unit."
_BEYOND_FLOATS = "One unit is too large a step for this marker. Rescale it to see its hazard ratio."
# Beyond this, the hazard ratio's variance would overflow.
_LARGEST_LOG_RATIO = 300


@np.errstate(all="ignore")
def fit_cox(sample: Sample, efron: bool, curve: bool) -> Fit:
    design, sets = sample.design, RiskSets.of(sample.patients, efron)
    models = [Cox.fit(sample.patients, sets, marker) for marker in sample.patients.markers]
    log_hr = np.stack([model.log_hr for model in models], axis=-1)
    unfitted = note_where(np.isnan(log_hr), _NO_HAZARD_RATIO)
    if sample.patients.competing is not None:
        causes = [CauseSpecific.beside(model, design.event_free) for model in models]
        rival_unfitted = np.isnan(np.stack([model.rival.log_hr for model in causes], axis=-1))
        models, unfitted = [*causes], sentences(unfitted, note_where(rival_unfitted, _NO_RIVAL))
    beyond = note_where(sample.controls == 0, NO_CONTROLS)
    early = note_where(sample.cases == 0, "No event by this time, so this is the model's limit at time 0.")
    checks = Checks.of(sample, models, unfitted)
    events = sample.patients.of_interest.sum(axis=-1)[:, None, None]
    fit = weighted_fit(
        sample,
        lambda position, *horizon: models[position].weights(*horizon, design.incident),
        undefined=sentences(unfitted[..., None], beyond),
        caveat=sentences(early, checks.row_notes),
        sizes=(events, np.full_like(events, sample.data.sizes["patient"])),
        curve=curve,
    )
    assert isinstance(fit.uncertainty, Covariance)
    ratio, root = _hazard_ratios(models, sample.data["sign"].values)
    unit = np.where(np.isnan(ratio), _BEYOND_FLOATS, _PER_UNIT).astype(object)
    unit = sentences(unit, "" if sample.patients.competing is None else "It is cause-specific.")
    unit = np.where(np.isnan(log_hr), unfitted, unit)
    drawn = {
        "binary": sample.binary[0],
        "hazard_ratio_by_period": lambda: np.array(
            [*map(hazard_ratio_by_period, models, sample.binary[0], strict=True)]
        ),
    }
    return evolve(
        fit,
        parameters={**fit.parameters, "hazard_ratio": Parameter(ratio, ("marker",), "log", unit)},
        uncertainty=Covariance({**fit.uncertainty.values, "hazard_ratio": root}),
        hypotheses=checks.hypotheses,
        failure=note_where(np.isnan(log_hr).all(axis=-1), _NO_HAZARD_RATIO),
        cautions=[*fit.cautions, *checks.cautions],
        details=fit.details.including(drawn),
    )


def _hazard_ratios(models: Sequence[Cox], signs: Array) -> tuple[Array, Array]:
    """Per unit of each marker as the user gave it, with the usual standard errors and robust correlations."""
    per_unit = signs / np.stack([model.sd for model in models], axis=-1)
    log_ratio = per_unit * np.stack([model.log_hr for model in models], axis=-1)
    ratio = np.exp(np.where(np.abs(log_ratio) < _LARGEST_LOG_RATIO, log_ratio, np.nan))
    root = influence_roots(np.stack([model.influence for model in models], axis=1))
    se = np.stack([model.information**-0.5 for model in models], axis=-1)
    return ratio, root / np.linalg.norm(root, axis=0) * se * per_unit * ratio
