"""A population of studies that each report a marker's accuracy at some thresholds."""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import field, frozen
from scipy.special import expit, gammaincc, gammaincinv, ndtr, zeta

from dxeval import Array, Fit, InputError, Parameter, pack_covariates, validators
from dxeval.stats import bisect
from dxeval_meta.scenarios.population import CORRELATION, GROUPS, Population, review_of


def _above_gamma(z: Array, sd: Array) -> Array:
    # The variance of a gamma's logarithm is ζ(2, shape).
    shape = np.exp(bisect(lambda log_shape: zeta(2, np.exp(log_shape)) < sd**2, -5, 20))
    return gammaincc(shape, gammaincinv(shape, 0.5) * np.exp(-z * sd))


#: The chance that a result is above a point z SDs under the median. Only a gamma's depends on the SD.
_ABOVE: dict[str, Callable[[Array, Array], Array]] = {
    "log_logistic": lambda z, _: expit(z * np.pi / 3**0.5),
    "log_normal": lambda z, _: ndtr(z),
    "gamma": _above_gamma,
    "weibull": lambda z, _: 0.5 ** np.exp(-z * np.pi / 6**0.5),
    "normal": lambda z, _: ndtr(z),
}


@frozen(kw_only=True)
class ThresholdScenario(Population):
    """Studies of a marker that is higher with the disease. Pairs are for the healthy, then the diseased.

    Parameters
    ----------
    distribution
        Of the marker in each group. All but `normal` are skewed, and their SDs are those of the logarithm.
    median, sd
        In the median study.
    thresholds
        Those from which each study picks its own at random.
    several
        How many of the studies report from three to eight thresholds. The rest report one. By default, half.
    location_sd, location_correlation
        Between studies, of the groups' medians, on the scale of `sd`.
    scale_sd, scale_correlation
        Between studies, of the logarithms of the groups' SDs.
    group_effect
        Gives the studies a covariate `group`, A and B in turn, and moves B's two medians, on the scale of
        `sd`.
    """

    name: ClassVar[str] = "thresholds"

    distribution: Literal["log_logistic", "log_normal", "gamma", "weibull", "normal"] = "log_logistic"
    median: tuple[float, float]
    sd: tuple[float, float] = field(validator=validators.positive)
    thresholds: tuple[float, ...]
    several: int | None = None
    location_sd: tuple[float, float] = field(default=(0.3, 0.3), validator=validators.not_negative)
    location_correlation: float = field(default=0.5, validator=CORRELATION)
    scale_sd: float = field(default=0.2, validator=validators.not_negative)
    scale_correlation: float = field(default=0.5, validator=CORRELATION)

    def __attrs_post_init__(self) -> None:
        if len(set(self.thresholds)) < 3:
            raise InputError("Give at least three thresholds.")
        if self.distribution != "normal" and min(*self.median, *self.thresholds) <= 0:
            raise InputError("The medians and thresholds must be over 0, unless the distribution is normal.")
        if not 0 <= (self.several or 0) <= self.studies:
            raise InputError("`several` must be from 0 to the number of studies.")

    def _positive(self, threshold: Array, shift: Array, stretch: Array | float = 1.0) -> Array:
        """The share above each threshold (...), with the two groups on a last axis."""
        scaled = np.asarray if self.distribution == "normal" else np.log
        distance = scaled(self.median) + shift - scaled(threshold)[..., None]
        sd = np.array(self.sd) * stretch
        return _ABOVE[self.distribution](distance / sd, sd)

    def truth(self) -> Fit:
        shifts = np.array([(0, 0), self.group_effect] if self.group_effect else [(0, 0)])[:, None]
        at, dims = np.unique(self.thresholds).astype(float), ("level",) if self.group_effect else ()
        shares, fine = self._positive(at, shifts), np.linspace(at[0], at[-1], 20_001)
        best = fine[np.diff(self._positive(fine, shifts))[..., 0].argmax(axis=-1)]
        values = {"sensitivity": shares[..., 1], "specificity": 1 - shares[..., 0]}
        parameters = {
            "prevalence": Parameter(np.array([self.prevalence])),
            "best_threshold": Parameter(best[None] if dims else best, dims),
        }
        for name, rates in values.items():
            parameters[name] = Parameter(rates[None] if dims else rates, (*dims, "threshold"))
            parameters[f"curve_{name}"] = Parameter(
                parameters[name].value, (*dims, "curve_threshold"), listed=False
            )
        labels = {"threshold": at, "curve_threshold": at} | ({"level": np.array(GROUPS)} if dims else {})
        return Fit(parameters, labels=labels, compare="level" if dims else "")

    def draw(self, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        def effects(correlation: float) -> Array:
            return rng.multivariate_normal(
                [0, 0], [[1, correlation], [correlation, 1]], (replicates, self.studies)
            )

        choices, number = np.unique(self.thresholds).astype(float), np.arange(self.studies)
        several = (self.studies + 1) // 2 if self.several is None else self.several
        counts = np.where(number < several, 3 + number % 6, 1).clip(max=len(choices))
        shift = self.location_sd * effects(self.location_correlation) + number[:, None] % 2 * np.array(
            self.group_effect or (0, 0)
        )
        stretch = np.exp(self.scale_sd * effects(self.scale_correlation))
        patients = np.stack(self.patients(np.full(shift.shape[:2], self.prevalence), rng)[::-1], axis=-1)

        # Each patient falls between two of all the thresholds, of which a study reports only some.
        above = self._positive(choices, shift[:, :, None], stretch[:, :, None]).swapaxes(2, 3)
        between = rng.multinomial(patients, -np.diff(above, prepend=1, append=0).clip(max=0))
        positives = (patients[..., None] - between.cumsum(axis=-1))[..., :-1].swapaxes(2, 3)
        reported = rng.permuted(
            np.tile(np.arange(len(choices)) < counts[:, None], (replicates, 1, 1)), axis=-1
        )
        study = number.repeat(counts)
        (fp, tp), (healthy, diseased) = (
            np.moveaxis(each, -1, 0)
            for each in (positives[reported].reshape(replicates, -1, 2), patients[:, study])
        )
        columns = {"threshold": np.broadcast_to(choices, reported.shape)[reported].reshape(replicates, -1)}
        if self.group_effect:
            columns["group"] = np.tile(np.array(GROUPS, dtype=object)[study % 2], (replicates, 1))
        cells = np.array([tp, fp, diseased - tp, healthy - fp], dtype=float)
        return review_of(cells, study, {}).assign(pack_covariates(columns, "study"))
