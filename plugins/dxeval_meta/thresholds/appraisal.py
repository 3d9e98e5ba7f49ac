"""Reasons to doubt a fit of the model of several thresholds."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit

from dxeval import Array, Caution, Fit, listed
from dxeval.reporting import format_label
from dxeval_meta.thresholds.curve import CURVE, RATES
from dxeval_meta.thresholds.limits import FLEXIBLE
from dxeval_meta.thresholds.rows import ThresholdRows

_OTHER_UNIT = 10
#: In standard errors, between a rate and the flexible model's.
_FAR_APART = 2


def cautions_of(fit: Fit, rows: ThresholdRows) -> Iterator[Caution]:
    if (np.sum([fit.parameters[name].value for name in CURVE], axis=0).mean(axis=-1) < 1).any():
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


@np.errstate(all="ignore")
def wrong_shape(fit: Fit) -> Iterator[Caution]:
    """Names the thresholds at which a rate is far from the flexible model's."""
    assert fit.spread
    at: Array = np.asarray(fit.labels["threshold"])
    apart = np.zeros(len(at), dtype=bool)
    for name in RATES:
        own, flexible = (np.asarray(fit.parameters[each].value) for each in (name, FLEXIBLE[name]))
        se = np.linalg.norm(fit.spread.values[name], axis=0)
        distance = np.abs(logit(flexible) - logit(own)) * own * (1 - own)
        apart |= (distance > _FAR_APART * se).reshape(-1, len(at)).any(axis=0)
    if apart.any():
        text = (
            f"At {listed([f'{each:g}' for each in at[apart]], 6)}, the estimates depend on the marker's "
            "being logistic, and a more flexible curve gives quite different ones. The intervals take in "
            "both. For that curve's estimates, give the estimator `shape: flexible`."
        )
        yield Caution("wrong_shape", text, "serious", {"threshold": at[apart].tolist()})


def other_units(rows: ThresholdRows, labels: Array) -> Iterator[Caution]:
    """Points out a study whose thresholds are all ten times the usual one, or a tenth of it."""
    by_study = np.split(np.abs(rows.threshold), rows.firsts[1:])
    usual = np.median([np.median(own) for own in by_study])
    odd = [
        label
        for label, own in zip(labels[rows.order[rows.firsts]], by_study, strict=True)
        if usual > 0
        and own.max() > 0
        and (own.min() >= _OTHER_UNIT * usual or _OTHER_UNIT * own.max() <= usual)
    ]
    if odd:
        text = (
            f"The thresholds of {listed(odd, 8)} are ten times or more from the usual "
            f"{format_label(float(usual))}. Check that all studies use one unit."
        )
        yield Caution("other_unit", text, "serious")
