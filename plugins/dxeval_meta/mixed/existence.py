"""When an outcome's likelihood has no finite maximum, and which levels the data cannot inform."""

import numpy as np
from attrs import evolve, frozen

from dxeval import Array, first_reason, join_notes, note_where
from dxeval_meta.mixed.layout import Layout
from dxeval_meta.mixed.model import Model

_UNBOUNDED = "so the likelihood has no finite maximum."


@frozen(eq=False)
class Obstacles:
    """Why there is no estimate, or "". After the replicate come (outcome), (level, outcome) and (term)."""

    of_outcomes: Array
    of_levels: Array
    of_coefficients: Array

    @classmethod
    def of(cls, layout: Layout, of_outcomes: Array) -> Obstacles:
        model = layout.model
        of_levels, of_terms = (
            np.where(of_outcomes[:, None] == "", _gaps(layout, weights), of_outcomes[:, None])
            for weights in (layout.rows, layout.uncentred.mT)
        )
        return cls(of_outcomes, of_levels, np.where(model.rests_on[model.is_mean], of_terms, "").max(axis=-1))

    @property
    def failure(self) -> Array:
        """Why a replicate has neither a sensitivity nor a specificity."""
        first, second = self.of_outcomes[:, :2].T
        return np.where((first != "") & (second != ""), join_notes(first, second), "")


def without_patients(model: Model, outcomes: tuple[str, ...]) -> Array:
    """For each replicate and outcome, why no method can estimate it, or ""."""
    notes = np.array([f"No study has patients who inform {name}." for name in outcomes], dtype=object)
    return _spreading(model, np.where(model.trials.any(axis=1), "", notes))


def _spreading(model: Model, found: Array) -> Array:
    """An outcome that has no coefficient left shares the other's obstacle."""
    alive = ~((found != "") @ model.rests_on.T)
    return np.where((found == "") & ~(alive @ model.rests_on), found.max(axis=1, keepdims=True), found)


def obstacles(model: Model, outcomes: tuple[str, ...]) -> Array:
    """For each replicate and outcome, why maximum likelihood cannot estimate it, or ""."""
    found = np.stack([_obstacle(model, j, name) for j, name in enumerate(outcomes)], axis=1)
    return _spreading(model, np.where(model.trials.any(axis=1), found, without_patients(model, outcomes)))


def _obstacle(model: Model, j: int, name: str) -> Array:
    y, n = model.successes[..., j], model.trials[..., j]
    matrix = model.design[..., model.regressors(j)]
    groups = model.design[..., model.is_diagonal & (model.outcome == j)] != 0
    seen, inside = n > 0, (y > 0) & (y < n)
    apart = "Fit each test apart with `by`" if model.is_paired else "Leave out `inference: wald`"
    advice = f"{apart}, to get the posterior."
    reasons = {
        f"Every study has a {name} of 100%, {_UNBOUNDED} {advice}": (y == n).all(axis=1),
        f"Every study has a {name} of 0%, {_UNBOUNDED} {advice}": (y == 0).all(axis=1),
        f"Too few studies inform {name} to estimate its variance. {advice}": (
            groups.any(axis=(1, 2)) & (seen.sum(axis=1) <= matrix.shape[-1])
            | ((groups & seen[..., None]).sum(axis=1) < 2).any(axis=1)
        ),
        f"The covariates single out studies whose {name} is all 100% or all 0%, {_UNBOUNDED} {advice}": (
            _separated(matrix, y, n)
        ),
        f"Each study's {name} is 0% or 100%, {_UNBOUNDED} {advice}": (
            ~(groups & inside[..., None]).any(axis=1)
        ).any(axis=1),
    }
    return first_reason(reasons)


def _separated(matrix: Array, y: Array, n: Array) -> Array:
    """Whether the coefficients can move in some direction that makes a study's fit better, and none worse."""
    separated = np.zeros(len(y), dtype=bool)
    if (columns := matrix.shape[-1]) == 1:
        return separated
    inside, side = (y > 0) & (y < n), (y == n).astype(float) - (y == 0)
    for r in np.flatnonzero(np.linalg.matrix_rank(matrix * inside[..., None]) < columns):
        from scipy.optimize import linprog

        outward, held = matrix[r] * side[r, :, None], matrix[r] * inside[r, :, None]
        zeros = np.zeros(len(held))
        separated[r] = linprog(-outward.sum(axis=0), -outward, zeros, held, zeros, bounds=(-1, 1)).fun < -1e-7
    return separated


def off_the_edge(layout: Layout) -> Model:
    """A test at 100% in all its studies has no finite mean, so half a patient among them is counted wrong.

    At 0%, half a patient is counted right. Left out, the best test would vanish from every comparison.
    """
    model, of_test = layout.model, np.eye(layout.tests.max() + 1)[layout.tests]
    right, patients = of_test.T @ model.successes, of_test.T @ model.trials
    pull = (right == 0).astype(float) - (right == patients)
    for j in np.flatnonzero(pull.any(axis=(0, 1))).tolist():
        has_own_mean = _spans(model.design[..., model.regressors(j)], of_test.T)
        pull[..., j] *= has_own_mean | (np.ptp(pull[..., j], axis=1, keepdims=True) == 0)
    return evolve(
        model, successes=model.successes + model.trials * (pull / 2 / patients.clip(1))[:, layout.tests]
    )


def _gaps(layout: Layout, weights: Array) -> Array:
    """Why the patients say nothing of each weighted sum of coefficients, or "".

    `weights` is shaped (replicate, sum, p), and the result (replicate, sum, outcome).
    """
    model = layout.model
    notes = np.full((*weights.shape[:2], model.outcomes), "", dtype=object)
    for j, name in enumerate(layout.outcomes):
        if (own := model.regressors(j)).sum() > 1:
            known = _spans((model.design[..., own] * (model.trials[..., j, None] > 0)).mT, weights[..., own])
            notes[..., j] = note_where(~known, f"No study at this level has patients who inform {name}.")
    return notes


def _spans(columns: Array, vectors: Array) -> Array:
    """Whether each of the vectors (..., vector, n) is a sum of the columns (replicate, n, column)."""
    return np.abs(vectors @ columns @ np.linalg.pinv(columns, rtol=1e-9) - vectors).max(axis=-1) < 1e-6
