"""What every simulated review has."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import Array, Fit, Parameter, pack_covariates, validators
from dxeval_meta import hsroc
from dxeval_meta.studies import CELLS, FPR_GRID

PROBABILITY = validators.inside(0, 1)
CORRELATION = validators.between(-1, 1)
GROUPS = ("A", "B")


@frozen(kw_only=True)
class Population:
    """What every simulated review has.

    Parameters
    ----------
    studies
        The number of studies in a review.
    n
        Patients in each study, or the least and the most, between which sizes are log-uniform.
    prevalence
        The median study's prevalence.
    group_effect
        Gives the studies a covariate `group`, A and B in turn, and adds these two numbers to B's means: logit
        sensitivity and logit specificity, or for HSPROC accuracy and threshold. [0, 0] is a true null.
    """

    studies: int = field(default=10, validator=validators.between(1, 10_000))
    n: int | tuple[int, int] = field(default=(50, 500), validator=validators.between(1, 10**9))
    prevalence: float = field(default=0.3, validator=PROBABILITY)
    group_effect: tuple[float, float] | None = None

    def rates(self, effects: Array, deviates: Array) -> tuple[Array, Array, Array]:
        """Sensitivity, specificity and prevalence, from effects (..., 2) and standard normals (..., 3)."""
        raise NotImplementedError

    def curve(self, effects: Array, fpr: Array) -> Array:
        """The summary curve's sensitivity, shaped (group, fpr), from effects (group, 2)."""
        raise NotImplementedError

    def constants(self) -> dict[str, float]:
        """The model's own parameters, under the names that its estimator gives them."""
        raise NotImplementedError

    def truth(self) -> Fit:
        effects = np.array([(0, 0), self.group_effect] if self.group_effect else [(0, 0)], dtype=float)
        sensitivity, specificity, _ = self.rates(effects, np.zeros((len(effects), 3)))
        by_group = {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "curve_sensitivity": self.curve(effects, FPR_GRID),
            "auc": hsroc.area(lambda fpr: self.curve(effects, fpr)),
        }
        return truth_of(by_group, self.constants() | {"prevalence": self.prevalence})

    def draw(self, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        shape = (replicates, self.studies)
        group = np.arange(self.studies) % 2
        effects = group[:, None] * np.array(self.group_effect or (0, 0))
        sensitivity, specificity, prevalence = self.rates(effects, rng.standard_normal((*shape, 3)))
        cells = drawn_cells(*self.patients(prevalence, rng), sensitivity, specificity, rng)
        groups = {"group": np.array(GROUPS, dtype=object)[group]} if self.group_effect else {}
        return review_of(cells, np.arange(self.studies), groups)

    def patients(self, prevalence: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The diseased and the healthy in each study."""
        log_sizes = rng.uniform(np.log(np.min(self.n)), np.log(np.max(self.n)), prevalence.shape)
        patients = np.exp(log_sizes).round().astype(int)
        diseased = rng.binomial(patients, prevalence)
        return diseased, patients - diseased


def drawn_cells(
    diseased: Array, healthy: Array, sensitivity: Array, specificity: Array, rng: np.random.Generator
) -> Array:
    tp, tn = rng.binomial(diseased, sensitivity), rng.binomial(healthy, specificity)
    return np.array([tp, healthy - tn, diseased - tp, tn], dtype=float)


def review_of(cells: Array, studies: Array, covariates: Mapping[str, Array]) -> xr.Dataset:
    """From counts (cell, replicate, row), and each row's study number and covariates."""
    labels = np.array([f"Study {number + 1}" for number in studies], dtype=object)
    repeated = {name: np.tile(values, (cells.shape[1], 1)) for name, values in covariates.items()}
    return xr.Dataset(
        {name: xr.Variable(("replicate", "study"), each) for name, each in zip(CELLS, cells, strict=True)}
        | {"study_label": xr.Variable("study", labels)}
        | pack_covariates(repeated, "study")
    )


def truth_of(
    by_group: Mapping[str, Array], constants: Mapping[str, float], levels: Sequence[str] = GROUPS
) -> Fit:
    """A batch of one, from values with a leading axis of one or two groups, and values common to all."""
    grouped = len(by_group["sensitivity"]) > 1
    parameters = {name: Parameter(np.array([value], dtype=float)) for name, value in constants.items()}
    for name, values in by_group.items():
        dims = (("level",) if grouped else ()) + ("fpr",) * (values.ndim - 1)
        parameters[name] = Parameter(values[None] if grouped else values, dims, listed=values.ndim == 1)
    parameters["curve_specificity"] = Parameter(1 - FPR_GRID[None], ("fpr",), listed=False)
    labels: dict[str, Array] = {"fpr": FPR_GRID} | ({"level": np.array(levels)} if grouped else {})
    return Fit(parameters, labels=labels, compare="level" if grouped else "")
