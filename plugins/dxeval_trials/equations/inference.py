"""From estimating equations to a Fit: point values, the sandwich, the bootstrap and the test."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Literal

import numpy as np
from attrs import Factory, evolve, frozen
from scipy.special import stdtr

from dxeval import Array, Covariance, Draws, Fit, Hypothesis, Parameter
from dxeval.stats import Resampling
from dxeval_trials.equations.gestimation import MEANS
from dxeval_trials.equations.rows import Tabulation
from dxeval_trials.equations.stack import Stack, Walk, sandwich, solve_all
from dxeval_trials.estimands import LABELS, answers, contrasts

Scale = Literal["identity", "logit"]

_DIFFERENCE = dict(zip(MEANS, (-1.0, 1.0), strict=True))
_FLAT = "The outcomes behind this do not vary, so its uncertainty cannot be estimated."
_RATES: dict[str, Scale] = {"prevalence": "logit", "discordance_rate": "logit", "complier_share": "identity"}
#: Relative to the largest outcome, what is zero to rounding.
_ROUNDING = 1e-10


@frozen(eq=False)
class Listed:
    """A parameter made of the coefficients of some blocks, with a label for each along `dim`."""

    dim: str
    labels: Mapping[str, Sequence[str]]
    why_missing: str
    rescale: Callable[[str, Array], Array] = lambda block, values: values


@frozen(eq=False)
class Equations:
    """Some replicates that share their rows, and the equations to solve for them."""

    sample: Tabulation
    walk: Walk
    listed: Mapping[str, Listed] = Factory(dict)

    @cached_property
    def solved(self) -> Stack:
        return solve_all(self.walk, self.sample.rows)

    @cached_property
    def blocks(self) -> list[str]:
        rates = [rate for rate in _RATES if rate in self.solved.coefficients]
        return [*MEANS, *rates, *(block for part in self.listed.values() for block in part.labels)]

    @cached_property
    def rounding(self) -> Array:
        rows = self.sample.rows
        return _ROUNDING * np.abs(rows.outcome * (rows.count > 0)).max(axis=1)

    def _coefficients(self, stack: Stack) -> Array:
        parts = [
            np.where(stack.unidentified.get(b, False), np.nan, stack.coefficients[b]) for b in self.blocks
        ]
        return np.where((stack.failure == "")[:, None], np.concatenate(parts, axis=1), np.nan)

    def _named(self, coefficients: Array, rounding: Array) -> dict[str, Array]:
        ends = np.cumsum([self.solved.coefficients[block].shape[1] for block in self.blocks])
        parts = dict(zip(self.blocks, np.split(coefficients, ends[:-1], axis=-1), strict=True))
        values = contrasts(np.concatenate([parts[block] for block in MEANS], axis=-1), rounding)
        values |= {rate: parts[rate][..., 0] for rate in _RATES if rate in parts}
        for name, part in self.listed.items():
            values[name] = np.concatenate([part.rescale(b, parts[b]) for b in part.labels], axis=-1)
        return values

    @cached_property
    def estimated(self) -> dict[str, dict[str, Array]]:
        """Point values, roots of their covariance with the replicate first, and each replicate's state."""
        rows = evolve(self.sample.rows, variance=self.sample.rows.variance + self.sample.unseen)
        covariance, df = sandwich(self.walk, rows, self.solved, self.blocks, _DIFFERENCE)
        coefficients, named = self._coefficients(self.solved), partial(self._named, rounding=self.rounding)
        roots = Covariance.of(named, coefficients, covariance).values
        values, roots = named(coefficients), dict(roots)
        flat = {}
        zero: dict[str, Array | float] = {
            "strategy_mean": self.rounding[:, None],
            "difference": self.rounding,
            "ratio": _ROUNDING,
        }
        for name, rounding in zero.items():
            # Without variation, as when all have one outcome, an interval of no width would claim certainty.
            flat[name] = (np.linalg.norm(roots[name], axis=0) <= rounding) & ~np.isnan(values[name])
            values[name] = np.where(np.abs(values[name]) <= rounding, 0, values[name])
            roots[name] = np.where(flat[name], np.nan, roots[name])
        return {
            "values": values,
            "flat": flat,
            "roots": {name: np.moveaxis(root, 0, -1) for name, root in roots.items()},
            "state": {
                "df": df,
                "failure": self.solved.failure,
                "error": np.linalg.norm(roots["difference"], axis=0),
            },
        }

    def bootstrap(self, resamples: int, method: Resampling, rng: np.random.Generator) -> dict[str, Array]:
        """Each parameter in each resample, shaped (replicate, resample, ...)."""
        point = self._coefficients(self.solved)
        draws = np.full((len(point), resamples, point.shape[1]), np.nan)
        for member in np.flatnonzero(self.solved.failure == "").tolist():
            batches = self.sample.resampled(member, resamples, method, rng)
            draws[member] = np.concatenate(
                [self._coefficients(solve_all(self.walk, r, rng)) for r in batches]
            )
        return self._named(np.where(np.isnan(point)[:, None], np.nan, draws), self.rounding[:, None])


def _joined(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def wald_test(statistic: Array, df: Array | float) -> Hypothesis:
    note = np.where(np.isnan(statistic), "The difference has no sampling variation to test against.", "")
    return Hypothesis(statistic, 2 * stdtr(df, -np.abs(statistic)), df, note=note)


def infer(
    systems: Sequence[Equations],
    resamples: int | None,
    method: Resampling,
    rng: np.random.Generator,
) -> Fit:
    """Solve the systems, whose replicates follow one another. `resamples` asks for a bootstrap."""
    found = [system.estimated for system in systems]
    values, roots, flat, state = (
        _joined([part[key] for part in found]) for key in ("values", "roots", "flat", "state")
    )
    listed = systems[0].listed
    parameters = {
        name: evolve(answer, note=np.where(flat[name], _FLAT, answer.note))
        for name, answer in answers(values).items()
    }
    parameters |= {
        rate: Parameter(values[rate], scale=scale) for rate, scale in _RATES.items() if rate in values
    }
    for name, part in listed.items():
        note = np.where(np.isnan(values[name]), part.why_missing, "")
        parameters[name] = Parameter(values[name], (part.dim,), note=note)

    def bootstrap() -> Draws:
        draws = _joined([system.bootstrap(resamples or 0, method, rng) for system in systems])
        draws |= {name: np.where(flat[name][:, None], np.nan, draws[name]) for name in flat}
        return Draws({name: np.swapaxes(value, 0, 1) for name, value in draws.items()}, kind="bootstrap")

    test = wald_test(values["difference"] / state["error"], state["df"])
    covariance = Covariance({name: np.moveaxis(root, -1, 0) for name, root in roots.items()}, state["df"])
    return Fit(
        parameters,
        bootstrap if resamples else covariance,
        labels=LABELS | {p.dim: [x for labels in p.labels.values() for x in labels] for p in listed.values()},
        hypotheses={"no_difference": test},
        failure=state["failure"],
    )
