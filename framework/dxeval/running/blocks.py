"""One block of replicates: the unit of simulating, of parallel work and of resuming."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from attrs import evolve, frozen
from threadpoolctl import ThreadpoolController

from dxeval.arrays import join_notes
from dxeval.core.fit import Fit
from dxeval.core.interfaces import Context, Design, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.core.structuring import describe
from dxeval.inference.rows import Rows
from dxeval.inference.tabulation import estimate_rows, tests_of
from dxeval.running.batches import joined_data, joined_truths
from dxeval.running.doubt import Doubt, Population
from dxeval.running.outcomes import Outcome
from dxeval.running.seeding import stream


@frozen(kw_only=True)
class Experiment:
    """What is drawn and fitted, whatever the scenario. With no estimators, it gives each study's truth."""

    design: Design
    doubt: Doubt
    estimators: Sequence[Estimator]
    estimands: Sequence[Estimand]
    level: float
    versus: str | None

    def blocks(self, scenario: Any, replicates: int, seed: int) -> list[Block]:
        size = self.design.block_size(scenario)
        return [
            Block(self, scenario, seed, number, min(size, replicates - done))
            for number, done in enumerate(range(0, replicates, size))
        ]

    def drawn(self, sources: Sequence[Population], rng: np.random.Generator) -> Iterator[xr.Dataset]:
        """The populations' studies, in as few batches as will hold them."""
        return joined_data([self.design.simulate(*each, rng) for each in sources])

    def true_values(self, sources: Sequence[Population]) -> Outcome:
        """With a replicate for each of the populations' studies."""
        needs, outcomes = needs_of(self.estimands), []
        for truth in joined_truths([self.design.truth(each.scenario, needs) for each in sources]):
            studies = max((len(np.asarray(each.value)) for each in truth.parameters.values()), default=1)
            rows = estimate_rows(truth, self.estimands, self.level, self.versus)
            outcomes.append(Outcome(np.full(studies, "", dtype=object), rows, {}))
        return Outcome.of(outcomes)

    def stated_values(self, scenario: Any) -> Mapping[str, Rows]:
        """The true values of the scenario as it stands, with no doubt."""
        return self.true_values([Population(scenario, 1)]).estimates if self.estimands else {}

    def fit(self, estimator: Estimator, data: xr.Dataset, rng: np.random.Generator) -> Fit:
        needs = needs_of(self.estimands)
        context = Context(
            design=self.design, rng=rng, needs=needs, level=self.level, detailed=False, versus=self.versus
        )
        return fit_or_fail(estimator, data, context)

    def outcome(self, estimator: Estimator, data: xr.Dataset, rng: np.random.Generator) -> Outcome:
        """A fit that did not converge counts as failed."""
        fit = self.fit(estimator, data, rng)
        reasons = np.asarray(join_notes(fit.failure, fit.unconverged), dtype=object)
        failure = np.broadcast_to(reasons, data.sizes["replicate"])
        asked = (evolve(fit, failure=failure), self.estimands, self.level, self.versus)
        return Outcome(failure, estimate_rows(*asked), tests_of(*asked))


@frozen
class Block:
    """The replicates of an experiment that share a random stream."""

    experiment: Experiment
    scenario: Any
    seed: int
    number: int
    replicates: int

    def compute(self) -> list[Outcome]:
        """Draw the block's data, and give it to every estimator."""
        experiment, values = self.experiment, describe(self.scenario)
        rng = stream(self.seed, values, self.number)
        with one_thread():
            # A short last block is drawn whole, so that more replicates extend fewer.
            size = experiment.design.block_size(self.scenario)
            sources = experiment.doubt.populations(self.scenario, size, rng)
            if not experiment.estimators:
                return [experiment.true_values(sources).first(self.replicates)]
            batches, outcomes = list(_first(self.replicates, experiment.drawn(sources, rng))), []
            for estimator in experiment.estimators:
                own = stream(self.seed, values, estimator.title, self.number)
                outcomes.append(Outcome.of([experiment.outcome(estimator, data, own) for data in batches]))
            return outcomes

    def lost(self, reason: str) -> list[Outcome]:
        nothing = Outcome(np.full(self.replicates, reason, dtype=object), {}, {})
        return [nothing] * (len(self.experiment.estimators) or 1)


def _first(replicates: int, batches: Iterable[xr.Dataset]) -> Iterator[xr.Dataset]:
    for data in batches:
        if replicates > 0:
            yield data.isel(replicate=slice(replicates)) if data.sizes["replicate"] > replicates else data
        replicates -= data.sizes["replicate"]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> Any:
    """BLAS sums in another order on more threads, and numbers must not depend on where they are computed."""
    return _thread_pools().limit(limits=1, user_api="blas")
