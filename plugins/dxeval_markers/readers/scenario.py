"""True values for simulating a reader study (Roe and Metz 1997; Hillis 2012)."""

import numpy as np
from attrs import astuple, field, frozen
from scipy.special import ndtr, ndtri

from dxeval import Array, InputError, validators
from dxeval_markers.readers.components import implied
from dxeval_markers.scenario import ByMarker, named_values

MOST_READINGS = 5_000_000
_variance = validators.between(0, 20)


@frozen(kw_only=True)
class Variances:
    """Of the terms of a latent rating. The last four add up to 1.

    Parameters
    ----------
    reader, modality_reader
        How readers differ: in every modality, and from one modality to another.
    case, modality_case
        How patients differ, likewise.
    reader_case, error
        How one reader sees one patient, likewise.
    """

    reader: float = field(default=0.03, validator=_variance)
    modality_reader: float = field(default=0.03, validator=_variance)
    case: float = field(default=0.3, validator=_variance)
    modality_case: float = field(default=0.3, validator=_variance)
    reader_case: float = field(default=0.2, validator=_variance)
    error: float = field(default=0.2, validator=_variance)

    def __attrs_post_init__(self) -> None:
        if abs((total := sum(astuple(self)[2:])) - 1) > 1e-6:
            raise InputError(f"case, modality_case, reader_case and error must add up to 1, not {total:g}.")


@frozen(kw_only=True)
class RoeMetz:
    """Each rating is a sum of normal terms, with the mean that gives each modality its AUC.

    Parameters
    ----------
    readers, n
        How many readers, and how many patients.
    prevalence
        Exactly this share of patients has the disease.
    auc
        One for each modality: a list, or a mapping from their names.
    variances
        By default, those of Roe and Metz for readers who vary and readings that are highly correlated.
    spread
        The cases' SD over the controls'.
    ratings
        Cuts that turn the latent rating into ratings from 1.
    standalone
        The AUC of an algorithm. It shares the patients' terms of the first modality.
    lesions
        How many each patient has. They share the patient's status and `case` term.
    """

    readers: int = field(validator=validators.between(1, 1000))
    n: int = field(validator=validators.between(4, MOST_READINGS))
    prevalence: float = field(validator=validators.inside(0, 1))
    auc: ByMarker = field(validator=validators.inside(0, 1))
    variances: Variances = Variances()
    spread: float = field(default=1.0, validator=validators.inside(0.01, 20))
    ratings: tuple[float, ...] = ()
    standalone: float | None = field(default=None, validator=validators.inside(0, 1))
    lesions: int = field(default=1, validator=validators.between(1, 100))

    def __attrs_post_init__(self) -> None:
        if not self.modalities:
            raise InputError("Give an `auc` for each modality.")
        if self.readings > MOST_READINGS:
            raise InputError(f"That is {self.readings:,} readings, and the limit is {MOST_READINGS:,}.")

    @property
    def modalities(self) -> dict[str, float]:
        return named_values(self.auc, "modality")

    @property
    def readings(self) -> int:
        return self.readers * self.n * self.lesions * len(self.modalities)

    @property
    def sizes(self) -> tuple[int, int]:
        """Cases and controls."""
        cases = min(max(round(self.n * self.prevalence), 1), self.n - 1)
        return cases, self.n - cases

    def _arms(self) -> tuple[Array, Array, Array]:
        """The cases' mean and SD and the controls' SD over all readers, with any algorithm first."""
        algorithm = [self.standalone] if self.standalone else []
        aucs = np.r_[algorithm, list(self.modalities.values())]
        tau = (self.variances.reader + self.variances.modality_reader) * (
            np.arange(len(aucs)) >= len(algorithm)
        )
        return (
            ndtri(aucs) * np.sqrt(1 + self.spread**2 + 2 * tau),
            np.sqrt(self.spread**2 + tau),
            np.sqrt(1 + tau),
        )

    def aucs(self) -> Array:
        means, cases, controls = self._arms()
        if not self.ratings:
            return ndtr(means / np.hypot(cases, controls))
        edges = np.r_[-np.inf, sorted(self.ratings), np.inf][:, None]
        below = ndtr(edges / controls)
        return (np.diff(ndtr((edges - means) / cases), axis=0) * (below[1:] + below[:-1]) / 2).sum(axis=0)

    def rates(self, cuts: Array) -> tuple[Array, Array]:
        """Sensitivity and specificity when ratings from these up are positive."""
        means, cases, controls = self._arms()
        if self.ratings:
            edges = np.r_[-np.inf, sorted(self.ratings), np.inf]
            cuts = edges[(np.ceil(cuts) - 1).clip(0, len(edges) - 1).astype(int)]
        return ndtr((means - cuts) / cases), ndtr(cuts / controls)

    def components(self) -> Array:
        """Of the latent ratings' AUCs, with one lesion a patient."""
        aucs = np.array(list(self.modalities.values()))
        return implied(aucs, np.array(astuple(self.variances)), self.spread, self.sizes)

    def draw(self, replicates: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Ratings (replicate, arm, reader, row), and the disease (row,). Any algorithm is the first arm."""
        ill = (np.arange(self.n) < self.sizes[0]).repeat(self.lesions)
        v, arms, readers, rows = self.variances, len(self.modalities), self.readers, len(ill)

        def term(variance: float, *shape: int) -> Array:
            return rng.normal(0, np.sqrt(variance), (replicates, *shape))

        means, scale = self._arms()[0][:, None, None] * ill, np.where(ill, self.spread, 1)
        patient = term(v.case, 1, 1, self.n).repeat(self.lesions, axis=-1) + term(
            v.modality_case, arms, 1, rows
        )
        reading = term(v.reader_case, 1, readers, rows) + term(v.error, arms, readers, rows)
        reader = term(v.reader, 1, readers, 2) + term(v.modality_reader, arms, readers, 2)
        latent = scale * (patient + reading) + reader[..., ill.astype(int)]
        if self.standalone:
            own = scale * (patient[:, :1] + term(v.reader_case + v.error, 1, 1, rows))
            latent = np.concatenate([own.repeat(readers, axis=2), latent], axis=1)
        latent += means
        return (1.0 + np.searchsorted(np.sort(self.ratings), latent) if self.ratings else latent), ill
