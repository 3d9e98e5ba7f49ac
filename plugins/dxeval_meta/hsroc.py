"""The HSROC model of Rutter and Gatsonis (2001), as Harbord and others (2007) get it from the bivariate."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from dxeval import Array

_NEGLIGIBLE = 1e-4


def shape(variance_sensitivity: Array, variance_specificity: Array) -> Array:
    """β, the log of the ratio of the SDs. With a variance next to zero there is no curve: it is NaN."""
    defined = np.minimum(variance_sensitivity, variance_specificity) > _NEGLIGIBLE
    return np.log(variance_specificity / np.where(defined, variance_sensitivity, np.nan)) / 2


def location(logit_sensitivity: Array, logit_specificity: Array, beta: Array) -> tuple[Array, Array]:
    """Λ and Θ, the mean accuracy and the mean threshold."""
    diseased, healthy = np.exp(beta / 2) * logit_sensitivity, np.exp(-beta / 2) * logit_specificity
    return diseased + healthy, (diseased - healthy) / 2


def variances(
    variance_sensitivity: Array, variance_specificity: Array, correlation: Array
) -> tuple[Array, Array]:
    """The between-study variances of accuracy and of threshold."""
    product = np.sqrt(variance_sensitivity * variance_specificity)
    return 2 * product * (1 + correlation), product * (1 - correlation) / 2


def logit_sensitivity_at(
    fpr: Array, logit_sensitivity: Array, logit_specificity: Array, beta: Array
) -> Array:
    """The summary curve: in logits, a line of slope exp(-β) through the summary point."""
    return logit_sensitivity + np.exp(-beta) * (logit(fpr) + logit_specificity)


def sensitivity_at(fpr: Array, logit_sensitivity: Array, logit_specificity: Array, beta: Array) -> Array:
    return expit(logit_sensitivity_at(fpr, logit_sensitivity, logit_specificity, beta))


def area(curve: Callable[[Array], Array], points: int = 501) -> Array:
    """The area under any ROC curve. Over logit FPR the integrand is smooth, so equal steps suffice."""
    logits, step = np.linspace(-25, 25, points, retstep=True)
    return curve(expit(logits)) @ (expit(logits) * expit(-logits) * step)


def summary_area(logit_sensitivity: Array, logit_specificity: Array, beta: Array) -> Array:
    """A steep curve has the same area with its axes swapped, and is smooth that way."""
    pair = np.array([logit_sensitivity, logit_specificity])
    up, across = np.where(beta < 0, pair[::-1], pair)[..., None]
    return area(lambda rate: sensitivity_at(rate, up, across, np.abs(beta)[..., None]), points=81)
