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
from dxeval.inference.tabulation import estimate_rows, tests_of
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
                asked = (fit, self.estimands, self.level)
                outcomes.append(Outcome(failure, estimate_rows(*asked), tests_of(*asked)))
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
    by_block = [getattr(outcome, part) for outcome in outcomes]
    joined = {}
    for title in dict.fromkeys(title for named in by_block for title in named):
        model = _every_row([named[title] for named in by_block if title in named])
        pieces = [
            _matched(named.get(title), model, each.failure)
            for named, each in zip(by_block, outcomes, strict=True)
        ]
        values = {name: np.concatenate([piece[name] for piece in pieces]) for name in model.values}
        joined[title] = Rows(model.keys, values)
    return joined


def _every_row(blocks: Sequence[Rows]) -> Rows:
    """Each row that any block has, with the values of one replicate."""
    if all(_same_rows(blocks[0], rows) for rows in blocks):
        return blocks[0]
    stacked = Rows.stack(
        [Rows(rows.keys, {name: v[:1] for name, v in rows.values.items()}) for rows in blocks]
    )
    last = list({identity: row for row, identity in enumerate(stacked.identities())}.values())
    return Rows(
        *(
            {name: column[..., last] for name, column in each.items()}
            for each in (stacked.keys, stacked.values)
        )
    )


def _same_rows(first: Rows, second: Rows) -> bool:
    return first is second or (
        first.values.keys() == second.values.keys() and first.identities() == second.identities()
    )


def _matched(rows: Rows | None, model: Rows, failure: Array) -> Mapping[str, Array]:
    """A block's values in the model's rows. A row that the block lacks is a failure, not an omission."""
    if rows and _same_rows(rows, model):
        return rows.values
    shape = (len(failure), len(model))
    values = {name: np.full(shape, np.nan) for name in model.values}
    values["note"] = np.broadcast_to(failure[:, None], shape).copy()
    if rows:
        positions = {identity: row for row, identity in enumerate(model.identities())}
        places = [positions[identity] for identity in rows.identities()]
        for name, column in rows.values.items():
            values[name][:, places] = column
    return values
