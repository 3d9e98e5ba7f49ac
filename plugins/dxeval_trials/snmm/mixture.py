"""Disease not ascertained (Yue 2017, section 3.6): a mixture of the healthy and the diseased.

Each patient becomes two rows, weighted by the chance of each state given all that was seen of them.
"""

from collections.abc import Mapping

import numpy as np
from attrs import evolve, field, frozen
from scipy.special import expit, log_expit, logit, ndtri

from dxeval import Array, InputError, validators
from dxeval.stats import damped, gram, newton, solve
from dxeval_trials.equations.dual import EVERYONE, Dual
from dxeval_trials.equations.models import Models
from dxeval_trials.equations.regressors import CONSTANT, Regressors, factorial
from dxeval_trials.equations.rows import WeightedRows, is_binary
from dxeval_trials.equations.stack import Stack

_EM_STEPS = 4
#: A log odds ratio beyond this is on its way to infinity.
_EDGE = 12.0
#: The mixture's logistic models, with the column that says what was assigned and the one that must match it.
Compliance = Mapping[str, tuple[Regressors, str, str]]


@frozen(kw_only=True)
class Uncertain:
    """A sensitivity or specificity that another study estimated.

    Parameters
    ----------
    estimate
        Its estimate.
    lower
        The lower limit of its 95% interval.
    upper
        The upper limit.
    """

    estimate: float = field(validator=validators.inside(0, 1))
    lower: float = field(validator=validators.inside(0, 1))
    upper: float = field(validator=validators.between(0, 1))

    def __attrs_post_init__(self) -> None:
        if not self.lower <= self.estimate <= self.upper:
            raise InputError("The estimate must lie between lower and upper.")

    @property
    def logit_variance(self) -> float:
        if self.upper == 1:
            return ((logit(self.estimate) - logit(self.lower)) / ndtri(0.975)) ** 2
        return ((logit(self.upper) - logit(self.lower)) / (2 * ndtri(0.975))) ** 2


@frozen(eq=False)
class Mixture:
    """The mixture's models.

    Parameters
    ----------
    accuracy, accuracy_variance
        Logits of the sensitivities of tests 0 and 1, then of their specificities; and their variances.
    normal
        The centre and spread by which a normal outcome is standardised. None for a binary outcome.
    units
        Likewise for the covariates, which are each model's last terms.
    """

    prevalence: Regressors
    compliance: Compliance
    outcome: Regressors
    accuracy: Array
    accuracy_variance: Array
    normal: tuple[float, float] | None
    units: tuple[Array, Array]

    def impute(self, stack: Stack) -> None:
        """Replace the stack's rows by the imputed ones."""
        if stack.solving:
            self._maximise(stack)
        stack.external["accuracy"] = self.accuracy_variance
        solving, stack.solving = stack.solving, False
        self._expect(stack, stack.rows)
        stack.solving, stack.imputed = solving, self.blocks
        if solving:
            stack.equations.clear()

    @property
    def blocks(self) -> tuple[str, ...]:
        return ("accuracy", "disease", *self.compliance, "outcome", *(["log_sd"] if self.normal else []))

    def labels(self) -> dict[str, list[str]]:
        """Names for the coefficients that are reported."""
        models = {block: terms for block, (terms, *_) in self.compliance.items()} | {"outcome": self.outcome}
        labels = {block: [f"{block}: {name}" for name in terms.names] for block, terms in models.items()}
        return labels | ({"log_sd": ["outcome: SD"]} if self.normal else {})

    def in_given_units(self, block: str, coefficients: Array) -> Array:
        """Undo the standardisation of the outcome and the covariates."""
        if not self.normal or block in self.compliance:
            values = np.where(np.abs(coefficients) > _EDGE, np.nan, coefficients)
        elif block == "log_sd":
            return self.normal[1] * np.exp(coefficients)
        else:
            values = self.normal[1] * coefficients
            values[..., 0] += self.normal[0]
        centre, scale = self.units
        slopes = values[..., values.shape[-1] - len(scale) :]
        slopes /= scale
        values[..., 0] -= slopes @ centre
        return values

    def _maximise(self, stack: Stack) -> None:
        """A few steps of EM find the mode's neighbourhood. Newton's method then saves hundreds more."""
        rows, batch = stack.rows, len(stack.rows.count)
        accuracy = np.tile(self.accuracy, (batch, 1))
        if stack.rng is not None:
            accuracy += np.sqrt(self.accuracy_variance) * stack.rng.standard_normal(accuracy.shape)
        step = Stack(rows.in_both_states(), coefficients={"accuracy": accuracy})
        _weigh(step, rows, self._results(step))
        for _ in range(_EM_STEPS):
            self._expect(step, rows, step.rows)
        fixed = accuracy.shape[1]
        places = step.places

        def unpacked(free: Array, members: Array) -> dict[str, Array]:
            together = np.concatenate([accuracy[members], free], axis=1)
            return {block: together[:, place] for block, place in places.items()}

        def evaluate(free: Array, members: Array) -> tuple[Array, Array, Array]:
            parts = []
            for piece in rows.members(members).pieces():
                at = Stack(piece, False, unpacked(free, members), imputed=self.blocks)
                parts.append((self._expect(at, piece), at.scores(), at.jacobian()))
            likelihood, scores, jacobian = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
            gradient = scores[:, fixed:]
            return likelihood, gradient, damped(-jacobian[:, fixed:, fixed:], gradient, flat=1e-11)

        start = np.concatenate(list(step.coefficients.values()), axis=1)[:, fixed:]
        found = newton(evaluate, start, 1e-9)
        stack.fail(~found.converged, "The mixture for disease status did not converge.")
        stack.coefficients |= unpacked(found.coefficients, np.arange(batch))

    def _expect(self, stack: Stack, rows: WeightedRows, weighted: WeightedRows | None = None) -> Array:
        """Weigh `rows` in both states, after an M step on `weighted` if solving. Gives the log likelihood."""
        stack.rows = both = weighted or rows.in_both_states()

        def bernoulli(block: str, terms: Regressors, response: Array, weight: Dual = EVERYONE) -> Array:
            # The scores must be the likelihood's own gradient, even next to 0 and 1.
            log_odds = stack.log_odds(block, terms, response, weight, certain=np.inf).value
            return weight.value * log_expit((2 * response - 1) * log_odds)

        density = self._results(stack) + bernoulli("disease", self.prevalence, both["disease"])
        for block, (terms, assigned, received) in self.compliance.items():
            density += bernoulli(block, terms, (both[assigned] == both[received]).astype(float))
        if self.normal:
            density += self._normal(stack, *self.normal)
        else:
            # A binary outcome is part of a row's identity, so every member has the same.
            density += bernoulli("outcome", self.outcome, both.outcome[0], EVERYONE * both.observed)
        return _weigh(stack, rows, density)

    def _results(self, stack: Stack) -> Array:
        """The log probability of the tests' results. Two tests are independent given disease."""
        rows = stack.rows
        if "test_result" in rows.columns:
            results = [(rows["received_test"], rows["test_result"])]
        else:
            results = [(np.full(len(rows), test), rows[f"result_test{test}"]) for test in (0, 1)]
        density = np.zeros(rows.count.shape)
        for test, result in results:
            matrix = (test + 2 * (1 - rows["disease"]) == np.c_[:4]).astype(float)
            right = (result == rows["disease"]).astype(float)
            log_odds = stack.predictor("accuracy", matrix)
            if not stack.solving:
                stack.equations.append(("accuracy", matrix, -log_odds.expit() + right))
            density += log_expit((2 * right - 1) * log_odds.value)
        return density

    def _normal(self, stack: Stack, centre: float, spread: float) -> Array:
        rows = stack.rows
        matrix, constant = rows.matrix(self.outcome), rows.matrix(CONSTANT)
        outcome = (rows.outcome - centre) / spread
        if stack.solving:
            weights = rows.count * rows.observed
            found = solve(
                gram(matrix, weights, matrix) + 1e-9 * np.eye(len(matrix)), weights * outcome @ matrix.T
            )
            variance = np.vecdot(weights, (outcome - found @ matrix) ** 2) / weights.sum(axis=1)
            stack.coefficients |= {"outcome": found, "log_sd": np.log(variance)[:, None] / 2}
        log_sd = stack.predictor("log_sd", constant)
        precision = (-log_sd).exp()
        z = (outcome - stack.predictor("outcome", matrix)) * precision
        stack.equate("outcome", matrix, lambda: z * precision * rows.observed)
        stack.equate("log_sd", constant, lambda: (z * z - 1) * rows.observed)
        return -rows.observed * (z.value**2 / 2 + log_sd.value)


def mixture_for(rows: WeightedRows, models: Models, accuracy: Array, accuracy_variance: Array) -> Mixture:
    """The mixture for either design. Each stage has its own compliance model."""
    covariates, stages = models.covariates, {"treatment": "assigned_treatment"}
    if "assigned_test" in rows.columns:
        stages = {"test": "assigned_test", "treatment": "test_result"}
    compliance = {
        f"{stage}_compliance": (factorial("disease", assigned) + covariates, assigned, f"received_{stage}")
        for stage, assigned in stages.items()
    }
    seen = rows.outcome[0, rows.observed == 1]
    normal = None if is_binary(seen) else (seen.mean(), seen.std() or 1.0)
    outcome = factorial("received_treatment", "disease") + covariates
    centre, scale = models.as_given.units(models.columns)
    units = centre[1:, 0], scale[1:, 0]
    return Mixture(CONSTANT + covariates, compliance, outcome, accuracy, accuracy_variance, normal, units)


def _weigh(stack: Stack, rows: WeightedRows, density: Array) -> Array:
    """Bayes' rule. A patient whose disease status is known keeps it."""
    healthy, diseased = np.split(density, 2, axis=1)
    healthy = np.where(rows["disease"] == 1, -np.inf, healthy)
    diseased = np.where(rows["disease"] == 0, -np.inf, diseased)
    posterior = expit(diseased - healthy)
    count = np.concatenate([rows.count * (1 - posterior), rows.count * posterior], axis=1)
    stack.rows = evolve(stack.rows, count=count)
    return np.vecdot(rows.count, np.logaddexp(healthy, diseased))
