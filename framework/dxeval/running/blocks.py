"""One block of replicates: the unit of simulating, of parallel work and of resuming."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from attrs import evolve, frozen
from threadpoolctl import ThreadpoolController

from dxeval.arrays import Array, join_notes
from dxeval.core.interfaces import Context, Design, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.core.structuring import describe
from dxeval.inference.rows import Rows
from dxeval.inference.tabulation import estimate_rows, tests_of
from dxeval.running.batches import joined_data, joined_truths
from dxeval.running.doubt import Doubt, Population, populations
from dxeval.running.seeding import stream


@frozen(eq=False)
class Outcome:
    """What one estimator gave for a block. If every replicate failed, there may be no rows."""

    failure: Array
    estimates: Mapping[str, Rows]
    tests: Mapping[str, Rows]

    @classmethod
    def of(cls, parts: Sequence[Outcome]) -> Outcome:
        """Several batches as one."""
        if len(parts) == 1:
            return parts[0]
        failure = np.concatenate([each.failure for each in parts])
        return cls(failure, _joined(parts, "estimates"), _joined(parts, "tests"))

    def first(self, replicates: int) -> Outcome:
        estimates, tests = (
            {
                title: Rows(rows.keys, {n: v[:replicates] for n, v in rows.values.items()})
                for title, rows in named.items()
            }
            for named in (self.estimates, self.tests)
        )
        return Outcome(self.failure[:replicates], estimates, tests)


@frozen(kw_only=True)
class Block:
    """With no estimators, its one outcome is each replicate's true values."""

    design: Design
    scenario: Any
    doubt: Doubt | None = None
    estimators: Sequence[Estimator]
    estimands: Sequence[Estimand]
    level: float
    versus: str | None = None
    seed: int
    number: int
    replicates: int

    def compute(self) -> list[Outcome]:
        """Draw the block's data, and give it to every estimator."""
        values = describe(self.scenario)
        rng = stream(self.seed, values, self.number)
        with one_thread():
            # A short last block is drawn whole, so that more replicates extend fewer.
            size = self.design.block_size(self.scenario)
            sources = populations(self.scenario, self.doubt, size, rng)
            if not self.estimators:
                return [true_values(self.design, sources, self.estimands, self.versus).first(self.replicates)]
            drawn = joined_data([self.design.simulate(*each, rng) for each in sources])
            batches = list(_first(self.replicates, drawn))
            return [
                self._fitted(each, batches, stream(self.seed, values, each.title, self.number))
                for each in self.estimators
            ]

    def _fitted(
        self, estimator: Estimator, batches: Sequence[xr.Dataset], rng: np.random.Generator
    ) -> Outcome:
        needs = needs_of(self.estimands)
        context = Context(
            design=self.design, rng=rng, needs=needs, level=self.level, detailed=False, versus=self.versus
        )
        outcomes = []
        for data in batches:
            fit = fit_or_fail(estimator, data, context)
            reasons = np.asarray(join_notes(fit.failure, fit.unconverged), dtype=object)
            failure = np.broadcast_to(reasons, data.sizes["replicate"])
            asked = (evolve(fit, failure=failure), self.estimands, self.level, self.versus)
            outcomes.append(Outcome(failure, estimate_rows(*asked), tests_of(*asked)))
        return Outcome.of(outcomes)

    def lost(self, reason: str) -> list[Outcome]:
        return [Outcome(np.full(self.replicates, reason, dtype=object), {}, {})] * (len(self.estimators) or 1)


def _first(replicates: int, batches: Iterable[xr.Dataset]) -> Iterator[xr.Dataset]:
    for data in batches:
        if replicates > 0:
            yield data.isel(replicate=slice(replicates)) if data.sizes["replicate"] > replicates else data
        replicates -= data.sizes["replicate"]


def true_values(
    design: Design, sources: Sequence[Population], estimands: Sequence[Estimand], versus: str | None
) -> Outcome:
    """With a replicate for each of the populations' studies."""
    outcomes = []
    for truth in joined_truths([design.truth(each.scenario, needs_of(estimands)) for each in sources]):
        studies = len(np.asarray(next(iter(truth.parameters.values())).value))
        outcomes.append(
            Outcome(np.full(studies, "", dtype=object), estimate_rows(truth, estimands, 0.95, versus), {})
        )
    return Outcome.of(outcomes)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> Any:
    """BLAS sums in another order on more threads, and numbers must not depend on where they are computed."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _joined(outcomes: Sequence[Outcome], part: str) -> dict[str, Rows]:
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
