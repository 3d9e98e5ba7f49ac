"""Reasons to doubt a fit of the model of several thresholds."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve
from scipy.special import chdtrc, logit

from dxeval import Array, Caution, Fit, listed
from dxeval.reporting import p_phrase
from dxeval_meta.settings import Regression
from dxeval_meta.thresholds.best import EFFECTS
from dxeval_meta.thresholds.curve import accuracy
from dxeval_meta.thresholds.fitting import Maximum, Model, with_power
from dxeval_meta.thresholds.rows import ThresholdRows
from dxeval_meta.thresholds.summaries import RATES


def cautions_of(fit: Fit, rows: ThresholdRows) -> Iterator[Caution]:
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


def wrong_shape(fit: Fit, model: Model, maximum: Maximum, regression: Regression) -> Iterator[Caution]:
    """Where the data reject the log scale, and a better one moves a rate by over a standard error."""
    assert fit.spread
    statistic, wider, *points = with_power(model, regression.matrix[0], maximum)
    _, means, power = wider.in_units_of_g(np.array(points), regression.rows[0])
    at: Array = np.asarray(fit.labels["threshold"])
    rates = accuracy(
        evolve(model.transform, power=power[:, None, None])(at), np.moveaxis(means, -1, 0)[..., None]
    )
    moved = np.zeros(len(at), dtype=bool)
    for name, (before, after) in zip(RATES, rates, strict=True):
        se = np.linalg.norm(fit.spread.values[name], axis=0) / (before * (1 - before))
        moved |= (np.abs(logit(after) - logit(before)) > se).any(axis=0)
    if (p := chdtrc(1, statistic)) < 0.05 and moved.any():
        text = (
            f"The data reject the log scale ({p_phrase(p)}), and that matters at "
            f"{listed([f'{each:g}' for each in at[moved]], 6)}, where the intervals may miss. Give the "
            "estimator `transform: box_cox`."
        )
        yield Caution("wrong_shape", text, "serious", {"threshold": at[moved].tolist()})
