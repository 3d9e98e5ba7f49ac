"""Stacked estimating equations.

An analysis is a function that walks through its equations in order. The first walk solves each block in turn.
A later one, given the solution, records each block's residuals with their derivatives, for the sandwich.
Every block is Σ count × matrix × residual = 0.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import Factory, define, frozen

from dxeval import Array
from dxeval.stats import CERTAIN_LOG_ODDS, gram, logistic_regression, null_space, sweep_inverse
from dxeval_trials.equations.dual import Dual
from dxeval_trials.equations.regressors import CONSTANT, Regressors
from dxeval_trials.equations.rows import WeightedRows, mean_or_zero
from dxeval_trials.equations.solvers import cell_proportions

_OUTCOME = "outcome"


@frozen(eq=False)
class _Predictor:
    block: str
    matrix: Array


@define(eq=False)
class Stack:
    """One walk through the equations, for a batch.

    Parameters
    ----------
    coefficients
        Each block's, shaped (batch, terms), in the order of solving.
    choices
        What the first walk decided from all the rows.
    unidentified
        For some blocks, which coefficients the data do not determine.
    external
        For blocks estimated outside the trial, the variance of each coefficient.
    imputed
        When disease is imputed: the mixture's blocks. `rows` then holds each patient in both states.
    rng
        Set for bootstrap resamples, which also redraw what is external.
    """

    rows: WeightedRows
    solving: bool = True
    coefficients: dict[str, Array] = Factory(dict)
    choices: dict[str, Any] = Factory(dict)
    rng: np.random.Generator | None = None
    failure: Array = Factory(lambda self: np.full(len(self.rows.count), "", object), takes_self=True)
    unidentified: dict[str, Array] = Factory(dict)
    external: dict[str, Array] = Factory(dict)
    imputed: tuple[str, ...] = ()
    equations: list[tuple[str, Array, Dual]] = Factory(list)

    def fail(self, members: Array, reason: str) -> None:
        """Give the members that have not failed already this reason."""
        if members.any():
            self.failure[members & (self.failure == "")] = reason

    def choose(self, name: str, choice: Callable[[], Any]) -> Any:
        if self.solving:
            self.choices[name] = choice()
        return self.choices[name]

    def outcome(self) -> Dual:
        return Dual(self.rows.outcome, {} if self.solving else {_OUTCOME: 1.0})

    def predictor(self, block: str, matrix: Array) -> Dual:
        slopes: dict[Any, float] = {} if self.solving else {_Predictor(block, matrix): 1.0}
        return Dual(self.coefficients[block] @ matrix, slopes)

    def equate(self, block: str, matrix: Array, residual: Callable[[], Dual]) -> None:
        if not self.solving:
            self.equations.append((block, matrix, residual()))

    def log_odds(
        self,
        block: str,
        terms: Regressors,
        response: Array,
        weight: Dual,
        ridge: float = 0.0,
        certain: float = CERTAIN_LOG_ODDS,
    ) -> Dual:
        """A logistic regression. `ridge` applies unless the model is saturated."""
        matrix = self.rows.matrix(terms)
        if self.solving:
            weights = self.rows.count * weight.value
            if terms.to_cells is not None:
                self.coefficients[block] = cell_proportions(matrix, terms.to_cells, response, weights)
            else:
                found = logistic_regression(matrix, response, weights, ridge)
                self.coefficients[block] = found.coefficients
                self.fail(~found.converged, f"The logistic regression for {block} did not converge.")
        fitted = self.predictor(block, matrix)
        self.equate(block, matrix, lambda: weight * (response - fitted.expit(certain)))
        return fitted

    def mean(self, block: str, values: Dual | Array, weight: Dual) -> Dual:
        """A weighted mean. It is 0 if there is nobody to average."""
        matrix = self.rows.matrix(CONSTANT)
        if self.solving:
            weights = self.rows.count * weight.value
            summed = (weights * (values.value if isinstance(values, Dual) else values)).sum(axis=1)
            self.coefficients[block] = mean_or_zero(summed, weights.sum(axis=1))[:, None]
        fitted = self.predictor(block, matrix)
        self.equate(block, matrix, lambda: weight * (values - fitted))
        return fitted

    def least_squares(self, block: str, matrix: Array, weight: Dual) -> None:
        """A linear regression of the outcome."""
        if self.solving:
            weights = self.rows.count * weight.value
            inverse, self.unidentified[block] = sweep_inverse(gram(matrix, weights, matrix))
            self.coefficients[block] = np.matvec(inverse, (weights * self.rows.outcome) @ matrix.T)
        self.equate(block, matrix, lambda: weight * (self.outcome() - self.predictor(block, matrix)))

    @property
    def places(self) -> dict[str, slice]:
        ends = np.cumsum([values.shape[1] for values in self.coefficients.values()])
        return {
            block: slice(end - values.shape[1], end)
            for (block, values), end in zip(self.coefficients.items(), ends, strict=True)
        }

    @property
    def size(self) -> int:
        return sum(values.shape[1] for values in self.coefficients.values())

    def _zeros(self, *shape: int) -> Array:
        return np.zeros((len(self.rows.count), self.size, *shape))

    def scores(self) -> Array:
        """The left sides of the equations, shaped (batch, coefficients)."""
        total, places = self._zeros(), self.places
        for block, matrix, residual in self.equations:
            total[:, places[block]] += (self.rows.count * residual.value) @ matrix.T
        return total

    def jacobian(self) -> Array:
        total, places = self._zeros(self.size), self.places
        for block, matrix, residual in self.equations:
            for predictor, slope in residual.slopes.items():
                if isinstance(predictor, _Predictor):
                    part = gram(matrix, self.rows.count * slope, predictor.matrix)
                    total[:, places[block], places[predictor.block]] += part
        if self.imputed:
            # The posterior log odds of disease move with the difference between the states' mixture scores.
            change = self._zeros(len(self.rows) // 2)
            for block, matrix, residual in self.equations:
                healthy, diseased = np.split(matrix * residual.value[:, None], 2, axis=2)
                change[:, places[block]] += diseased - healthy
            healthy, diseased = np.split(self.rows.count, 2, axis=1)
            spread = healthy * diseased / np.maximum(healthy + diseased, np.finfo(float).tiny)
            end = max(places[block].stop for block in self.imputed)
            total[:, :, :end] += change @ (change[:, :end] * spread[:, None]).mT
        return total

    def _projected(self, directions: Array, parts: Sequence[tuple[str, Array, Array | float]]) -> Array:
        places = self.places
        index = np.concatenate([np.r_[places[block]] for block, _, _ in parts])
        scores, start = np.empty((len(directions), len(index), len(self.rows))), 0
        for _, matrix, factor in parts:
            np.multiply(matrix, np.atleast_2d(factor)[:, None], out=scores[:, start : start + len(matrix)])
            start += len(matrix)
        return directions[:, :, index] @ scores

    def influence(self, directions: Array) -> tuple[Array, Array, Array]:
        """Each row's count, its patients' `directions @ scores`, and that one's slope against the outcome."""
        own = [equation for equation in self.equations if equation[0] not in self.external]
        value = self._projected(directions, [(b, matrix, residual.value) for b, matrix, residual in own])
        slopes = [(b, matrix, r.slopes[_OUTCOME]) for b, matrix, r in own if _OUTCOME in r.slopes]
        slope = self._projected(directions, slopes)
        if not self.imputed:
            return self.rows.count, value, slope
        count = np.add(*np.split(self.rows.count, 2, axis=1))
        posterior = (self.rows.count / np.tile(np.maximum(count, np.finfo(float).tiny), 2))[:, None]
        value, slope = (np.add(*np.split(posterior * part, 2, axis=2)) for part in (value, slope))
        return count, value, slope


Walk = Callable[[Stack], None]


def solve_all(walk: Walk, rows: WeightedRows, rng: np.random.Generator | None = None) -> Stack:
    stack = Stack(rows, rng=rng)
    with np.errstate(all="ignore"):
        walk(stack)
    return stack


def _recorded(walk: Walk, rows: WeightedRows, solved: Stack) -> Iterator[Stack]:
    for piece in rows.pieces():
        stack = Stack(piece, False, solved.coefficients, solved.choices)
        walk(stack)
        yield stack


@np.errstate(all="ignore")
def sandwich(
    walk: Walk, rows: WeightedRows, solved: Stack, blocks: Sequence[str], contrast: Mapping[str, float]
) -> tuple[Array, Array]:
    """The covariance of the coefficients of `blocks`, and degrees of freedom for a contrast among them.

    The degrees of freedom are half the effective number of patients, (Σ c²)² / Σ c⁴, where c is the
    contrast's slope against a patient's outcome. The half makes up for the sandwich's bias in small cells.
    """
    jacobian, pieces, places = np.zeros((len(rows.count), solved.size, solved.size)), 0, solved.places
    for last in _recorded(walk, rows, solved):
        jacobian, pieces = jacobian + last.jacobian(), pieces + 1
    jacobian = np.nan_to_num(jacobian, posinf=0, neginf=0)
    for block in solved.external:
        jacobian[:, places[block]] = np.eye(jacobian.shape[1])[places[block]]
    inverse, dropped = sweep_inverse(jacobian)
    _check_mixture(solved, null_space(jacobian, inverse, dropped), contrast)

    wanted = np.concatenate([np.r_[places[block]] for block in blocks])
    directions = inverse[:, wanted]
    compared = sum(sign * (wanted == places[block].start) for block, sign in contrast.items())
    covariance = np.zeros((len(inverse), len(wanted), len(wanted)))
    squares = fourths = np.zeros(len(inverse))
    for stack in [last] if pieces == 1 else _recorded(walk, rows, solved):
        count, value, slope = stack.influence(directions)
        covariance += (value * count[:, None]) @ value.mT
        if stack.rows.variance.any() and not stack.imputed:
            covariance += (slope * (count * stack.rows.variance)[:, None]) @ slope.mT
        leverage = np.square(np.asarray(compared) @ slope)
        squares, fourths = squares + np.vecdot(count, leverage), fourths + np.vecdot(count, leverage**2)
    for block, variance in solved.external.items():
        covariance += (directions[:, :, places[block]] * variance) @ directions[:, :, places[block]].mT
    return covariance, np.fmax(squares**2 / fourths / 2, 1)


def _check_mixture(solved: Stack, null: Array, contrast: Mapping[str, float]) -> None:
    """Fail where the likelihood is flat in a direction that moves the contrast."""
    places = solved.places
    moved: Any = sum(sign * null[:, places[block].start] for block, sign in contrast.items())
    for block in solved.imputed:
        scale = np.abs(solved.rows.outcome).max(axis=1, keepdims=True)
        solved.fail(
            (np.abs(moved[:, places[block]]) > 1e-4 * scale).any(axis=1),
            "The data cannot tell the diseased from the healthy: the mixture is not identified.",
        )
