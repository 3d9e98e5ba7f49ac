"""True values for simulating markers: a sample from them, and the whole population."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from attrs import field, frozen
from scipy.special import expit, logit, ndtr, ndtri

from dxeval import Array, InputError, validators

ByMarker = Mapping[str, float] | tuple[float, ...]
_STEP = 0.001


def named_values(given: ByMarker, stem: str) -> dict[str, float]:
    """A list's values are numbered from 1."""
    if isinstance(given, Mapping):
        return dict(given)
    return {f"{stem}_{number}": value for number, value in enumerate(np.ravel(given).tolist(), 1)}


@frozen(kw_only=True)
class Line:
    """
    Parameters
    ----------
    intercept, slope
        Of a straight line in log odds.
    """

    intercept: float = 0.0
    slope: float = 1.0


@frozen(kw_only=True)
class MarkerScenario:
    """Controls are standard normal. Cases are normal, with the mean that gives each marker its AUC.

    Parameters
    ----------
    n
        Patients.
    prevalence
        The share of patients with the disease.
    sampling
        With `case_control`, exactly that share has it. By default, as the design says.
    auc
        One for each marker: a list, or a mapping from the markers' names.
    spread
        The SD among cases: one for all markers, or one for each.
    silent
        The share of cases who are like controls, likewise.
    correlation
        Of any two markers, within each group.
    ratings
        Cuts that turn each marker into ratings from 1.
    samples, sample_correlation
        How many samples each patient gives, and their correlation.
    verification
        The log odds of being verified, as a line in the first marker.
    calibration
        Turns each marker into a predicted risk. The true log odds are this line in the predicted ones.
    covariate_effect, covariate_gap
        A standard normal `covariate` adds so much a unit to every marker, and is so much higher in cases.
        The true values are then those adjusted for it.
    """

    n: int = field(validator=validators.between(4, 5_000_000))
    prevalence: float = field(validator=validators.inside(0, 1))
    sampling: Literal["cohort", "case_control"] | None = None
    auc: ByMarker = field(validator=validators.inside(0, 1))
    spread: tuple[float, ...] = field(default=(1.0,), validator=validators.inside(0.01, 20))
    silent: tuple[float, ...] = field(default=(0.0,), validator=validators.between(0, 0.99))
    correlation: float = field(default=0.0, validator=validators.between(0, 1))
    ratings: tuple[float, ...] = ()
    samples: int = field(default=1, validator=validators.between(1, 100))
    sample_correlation: float = field(default=0.0, validator=validators.between(0, 1))
    verification: Line | None = None
    calibration: Line | None = None
    covariate_effect: float = 0.0
    covariate_gap: float = 0.0

    def __attrs_post_init__(self) -> None:
        if not self.names or {np.size(self.spread), np.size(self.silent)} - {1, len(self.names)}:
            raise InputError("Give an `auc` for each marker, and `spread` and `silent` once or for each.")
        if not np.isfinite(self.means).all():
            raise InputError("With a share e of silent cases, the AUC must lie between e/2 and 1 − e/2.")
        plain = (
            set(self.spread) == {1}
            and not any(self.silent)
            and not self.ratings
            and not self.covariate_effect
        )
        if self.calibration and not (plain and self.calibration.slope > 0 and (self.means > 0).all()):
            raise InputError(
                "`calibration` needs a positive slope, AUCs above 0.5, and no spread, silent cases, ratings "
                "or covariate."
            )
        if self.ratings and self.covariate_effect:
            raise InputError("A scenario has `ratings` or a covariate, not both.")

    @property
    def names(self) -> list[str]:
        return list(named_values(self.auc, "marker"))

    @property
    def aucs(self) -> Array:
        return np.array(list(named_values(self.auc, "marker").values()))

    @property
    def means(self) -> Array:
        silent = np.asarray(self.silent)
        return ndtri((self.aucs - silent / 2) / (1 - silent)) * np.hypot(1, self.spread)

    def draw(
        self, replicates: int, fixed_cases: bool, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """The markers (replicate, marker, row), and the disease and the covariate (replicate, row)."""
        n, markers = self.n, len(self.names)
        if fixed_cases:
            ill = np.broadcast_to(np.arange(n) < round(n * self.prevalence), (replicates, n))
        else:
            ill = rng.random((replicates, n)) < self.prevalence

        def correlated(size: int) -> Array:
            shared, own = (
                rng.standard_normal((replicates, 1, size)),
                rng.standard_normal((replicates, markers, size)),
            )
            return np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own

        noise, ill = correlated(n * self.samples), ill.repeat(self.samples, axis=1)
        if self.sample_correlation:
            of_patient = correlated(n).repeat(self.samples, axis=-1)
            noise = (
                np.sqrt(self.sample_correlation) * of_patient + np.sqrt(1 - self.sample_correlation) * noise
            )
        showing = ill[:, None] & (rng.random(ill.shape)[:, None] >= np.asarray(self.silent)[:, None])
        latent = np.where(showing, self.means[:, None] + np.asarray(self.spread)[:, None] * noise, noise)
        covariate = rng.standard_normal(ill.shape) + self.covariate_gap * ill
        disease = ill.astype(float)
        if line := self.verification:
            disease[rng.random(ill.shape) > expit(line.intercept + line.slope * latent[:, 0])] = np.nan
        return self._shown(latent + self.covariate_effect * covariate[:, None]), disease, covariate

    def population(self) -> tuple[Array, Array, Array]:
        """The markers on a fine grid, and the share of cases and of controls at each step: (marker, step)."""
        reach = 8 * max(*self.spread, 1) + np.abs(self.means).max()
        edges = np.union1d(np.arange(-reach // _STEP, reach // _STEP).round() * _STEP, self.ratings)
        controls = np.diff(ndtr(edges)) * np.ones((len(self.names), 1))
        showing = np.diff(ndtr((edges - self.means[:, None]) / np.asarray(self.spread)[:, None]))
        silent, middles = np.asarray(self.silent)[:, None], (edges[1:] + edges[:-1]) / 2
        return (
            self._shown(np.broadcast_to(middles, controls.shape)),
            silent * controls + (1 - silent) * showing,
            controls,
        )

    def _shown(self, latent: Array) -> Array:
        if line := self.calibration:
            means = self.means[:, None]
            return expit(
                (logit(self.prevalence) + means * (latent - means / 2) - line.intercept) / line.slope
            )
        return 1.0 + np.searchsorted(np.sort(self.ratings), latent) if self.ratings else latent
