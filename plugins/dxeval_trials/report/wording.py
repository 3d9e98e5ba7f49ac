"""Sentences on the options that every trial estimator has."""

from collections.abc import Iterator

from dxeval.reporting import format_label
from dxeval_trials.estimator import TrialEstimator


def labelled(estimator: TrialEstimator) -> str:
    return f" ({format_label(estimator.label)})" if estimator.label else ""


def shared_methods(estimator: TrialEstimator) -> Iterator[str]:
    if estimator.where:
        yield f"It used only the patients who met the condition {estimator.where}."
    if estimator.missing_outcomes == "weight":
        yield "Any missing outcomes were handled by inverse probability weighting."
    if estimator.intervals == "bootstrap":
        weights = "Dirichlet" if estimator.resampling == "dirichlet" else "multinomial"
        resamples = f"{estimator.resamples:,} bootstrap resamples with {weights} weights"
        yield f"Its intervals are percentiles of {resamples}."
