"""One block of replicates: the unit of simulating, of parallel work and of resuming."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from attrs import evolve, frozen
from threadpoolctl import ThreadpoolController

from dxeval.arrays import Array, join_notes
from dxeval.core.interfaces import Context, Design, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.core.structuring import describe
from dxeval.inference.rows import Rows
from dxeval.inference.tabulation import estimate_rows, hypothesis_rows
from dxeval.running.seeding import stream


@frozen(eq=False)
class Outcome:
    """What one estimator gave for a block. If every replicate failed, there may be no rows."""

    failure: Array
    estimates: Mapping[str, Rows]
    tests: Mapping[str, Rows]


@frozen(kw_only=True)
class Block:
    design: Design
    scenario: Any
    estimators: Sequence[Estimator]
    estimands: Sequence[Estimand]
    level: float
    seed: int
    number: int
    replicates: int

    def compute(self) -> list[Outcome]:
        """Draw the block's data, and give it to every estimator."""
        values = describe(self.scenario)
        with one_thread():
            # A short last block is drawn whole, so that more replicates extend fewer.
            size = self.design.block_size(self.scenario)
            data = self.design.simulate(self.scenario, size, stream(self.seed, values, self.number))
            if self.replicates < size:
                data = data.isel(replicate=slice(self.replicates))
            outcomes = []
            for estimator in self.estimators:
                context = Context(
                    design=self.design,
                    rng=stream(self.seed, values, estimator.title, self.number),
                    needs=needs_of(self.estimands),
                    level=self.level,
                    detailed=False,
                )
                fit = fit_or_fail(estimator, data, context)
                failure = np.broadcast_to(
                    np.asarray(join_notes(fit.failure, fit.unconverged), dtype=object), self.replicates
                )
                fit = evolve(fit, failure=failure)
                outcomes.append(
                    Outcome(failure, estimate_rows(fit, self.estimands, self.level), hypothesis_rows(fit))
                )
        return outcomes

    def lost(self, reason: str) -> list[Outcome]:
        return [Outcome(np.full(self.replicates, reason, dtype=object), {}, {})] * len(self.estimators)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> Any:
    """BLAS sums in another order on more threads, and numbers must not depend on where they are computed."""
    return _thread_pools().limit(limits=1, user_api="blas")


def join(outcomes: Sequence[Outcome], part: str) -> dict[str, Rows]:
    """The "estimates" or "tests" of one estimator's blocks, as one batch."""
    models = {title: rows for outcome in outcomes for title, rows in getattr(outcome, part).items()}
    joined = {}
    for title, model in models.items():
        pieces = [_matched(getattr(outcome, part).get(title), model, outcome.failure) for outcome in outcomes]
        values = {name: np.concatenate([piece[name] for piece in pieces]) for name in model.values}
        joined[title] = Rows(model.keys, values)
    return joined


def _matched(rows: Rows | None, model: Rows, failure: Array) -> Mapping[str, Array]:
    """A block's values in the model's rows. A row that the block lacks is a failure, not an omission."""
    if rows and rows.values.keys() == model.values.keys() and rows.identities() == model.identities():
        return rows.values
    shape = (len(failure), len(model))
    values = {name: np.full(shape, np.nan) for name in model.values}
    values["note"] = np.broadcast_to(failure[:, None], shape).copy()
    positions = {identity: row for row, identity in enumerate(model.identities())}
    for row, identity in enumerate(rows.identities() if rows else ()):
        for name in values.keys() & rows.values.keys() if rows and identity in positions else ():
            values[name][:, positions[identity]] = rows.values[name][:, row]  # type: ignore[union-attr]
    return values
