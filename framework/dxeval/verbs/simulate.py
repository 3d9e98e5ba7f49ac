"""Each replicate's estimates under a scenario, and their performance."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from dxeval.core.covariates import unpack_covariates
from dxeval.core.interfaces import Design, Estimand, Estimator, needs_of
from dxeval.core.structuring import PENDING, structure_fields
from dxeval.errors import InputError, Problems
from dxeval.inference.analysis import Analysis, Run, stacked_runs
from dxeval.inference.performance import (
    estimand_performance,
    hypothesis_performance,
    lost_replicates,
    true_for,
)
from dxeval.inference.rows import Rows
from dxeval.inference.tabulation import estimate_rows, no_estimate
from dxeval.running import workers
from dxeval.running.blocks import Block, Outcome
from dxeval.running.doubt import Distribution, Doubt
from dxeval.running.seeding import stream
from dxeval.running.setting import Setting
from dxeval.validators import between, confidence_level
from dxeval.verbs import common
from dxeval.verbs.scenarios import Cell, cross

MOST_ESTIMATES = 25_000_000


@frozen(kw_only=True)
class Simulate:
    """Each replicate's estimates under a scenario, and their performance.

    Parameters
    ----------
    scenario
        The design's true values.
    estimators, estimands
        By default, the design's. With none, only hypothesis tests are simulated.
    replicates
        Data sets for each scenario.
    vary
        For fields of the scenario, the values to cross. `a.b` reaches a nested field.
    uncertain
        For fields of the scenario, a distribution from which each study draws its own true value.
    versus
        The one test or marker that the others are compared with. By default, every pair is.
    level
        Of intervals. Tests reject at 1 − level.
    """

    design: Design
    scenario: Any
    estimators: tuple[Estimator, ...] = ()
    estimands: tuple[Estimand, ...] | None = None
    replicates: int = field(validator=between(1, 1_000_000))
    vary: Mapping[str, tuple[Any, ...]] = field(factory=dict)
    uncertain: Mapping[str, Distribution] = field(factory=dict)
    versus: str | None = None
    level: float = field(default=0.95, validator=confidence_level)

    @cached_property
    def doubt(self) -> Doubt | None:
        return Doubt.of(self.uncertain) if self.uncertain else None


def prepare(arguments: Mapping[str, Any], folder: Path) -> common.Job:
    problems = Problems()
    given = structure_fields(arguments, Simulate, problems)
    cells, notes = check_simulation(given, arguments, problems)
    problems.raise_any()
    given["scenario"] = cells[0].scenario
    request = Simulate(**given)
    with problems.at("scenario"):
        each = sum(map(len, _truths(request, request.scenario).values())) or 1
        with problems.at("replicates"):
            if (count := len(cells) * request.replicates * len(request.estimators) * each) > MOST_ESTIMATES:
                raise InputError(
                    f"This would hold {count:,} estimates in memory, and the limit is {MOST_ESTIMATES:,}. "
                    "Ask for fewer estimands, or split it into several analyses."
                )
    problems.raise_any()

    def job(setting: Setting) -> Analysis:
        runs, error = _simulated(request, cells, setting)
        analysis = Analysis(
            name=setting.name,
            verb="simulate",
            request=common.request_of(given),
            components=given,
            seed=setting.seed,
            runs=runs,
            notes=notes,
            error=error,
        )
        return evolve(
            analysis, general_cautions=list(lost_replicates(analysis.performance, request.replicates))
        )

    return common.Job(job)


def check_simulation(
    given: dict[str, Any], arguments: Mapping[str, Any], problems: Problems
) -> tuple[list[Cell], list[str]]:
    """Check the parts against each other, and settle the estimators and estimands. Gives cells and notes."""
    if "design" not in given:
        return [], []
    design, uncertain = given["design"], given.get("uncertain", {})
    medians: dict[str, Any] = {path: each.quantile(np.array(0.5)).item() for path, each in uncertain.items()}
    if "uncertain" not in given and isinstance(arguments.get("uncertain"), Mapping):
        # What is wrong with them has been said, and the rest of the scenario can still be checked.
        medians = dict.fromkeys(map(str, arguments["uncertain"]), PENDING)
    found = Problems()
    cells = (
        cross(design, given["scenario"], given.get("vary", {}), found, medians) if "scenario" in given else []
    )
    problems += [each for each in found if each.message != PENDING.message or not problems]
    notes = []
    with problems.at("uncertain"):
        if (
            uncertain
            and cells
            and (share := max(Doubt.of(uncertain).impossible_share(c.scenario) for c in cells))
        ):
            notes.append(
                f"About {share:.1%} of the uncertain values are impossible here, and were drawn again."
            )
    if cells and not problems and "estimators" not in given:
        with problems.at("estimators"):
            choices = [common.default_estimators(design, cell.scenario) for cell in cells]
            if any(choice != choices[0] for choice in choices):
                raise InputError("These scenarios have different default estimators. Name the one to use.")
            given["estimators"] = choices[0]
    estimators = given.get("estimators", ())
    supplied = common.supplied_by(estimators, design, problems) if "estimators" in given else []
    given["estimands"] = common.choose_estimands(given.get("estimands"), design, supplied, problems)
    if cells and supplied:
        with problems.at("scenario"):
            sample = design.simulate(cells[0].scenario, 1, stream(0))
            for position, estimator in enumerate(estimators):
                with problems.at("estimators", position):
                    _check_columns(estimator, design, sample)
    return cells, notes


def _check_columns(estimator: Estimator, design: Design, sample: Any) -> None:
    drawn = unpack_covariates(sample)
    if missing := [name for name in estimator.covariate_names(design) if name not in drawn]:
        has = f"It gives {', '.join(drawn)}." if drawn else "It gives no covariates."
        raise InputError(f"The scenario does not simulate {', '.join(missing)}. {has}")


def outcomes_of(request: Simulate, cells: Sequence[Cell], setting: Setting) -> list[list[Outcome]]:
    """For each cell, what each estimator gave; or with no estimators, the true values."""
    layout = [_blocks(request, cell.scenario, setting.seed) for cell in cells]
    finished = iter(workers.compute([block for blocks in layout for block in blocks], setting))
    return [list(map(Outcome.of, zip(*islice(finished, len(blocks)), strict=True))) for blocks in layout]


def _simulated(request: Simulate, cells: Sequence[Cell], setting: Setting) -> tuple[list[Run], str]:
    """A run for each estimator, and what went wrong with the simulation as a whole."""
    if request.doubt and request.estimands:
        truths = [each.estimates for (each,) in outcomes_of(evolve(request, estimators=()), cells, setting)]
    else:
        truths = [_truths(request, cell.scenario) for cell in cells]
    by_estimator: list[list[Run]] = [[] for _ in request.estimators]
    errors = []
    for cell, true, outcomes in zip(cells, truths, outcomes_of(request, cells, setting), strict=True):
        for estimator, runs, outcome in zip(request.estimators, by_estimator, outcomes, strict=True):
            runs.append(_run(estimator, cell, outcome, true, request))
            errors.append(_error(estimator, outcome, cell))
    return [stacked_runs(runs) for runs in by_estimator], " ".join(dict.fromkeys(filter(None, errors)))


def _truths(request: Simulate, scenario: Any) -> Mapping[str, Rows]:
    if not request.estimands:
        return {}
    truth = request.design.truth(scenario, needs_of(request.estimands))
    return estimate_rows(truth, request.estimands, request.level, request.versus)


def _blocks(request: Simulate, scenario: Any, seed: int) -> list[Block]:
    size = request.design.block_size(scenario)
    return [
        Block(
            design=request.design,
            scenario=scenario,
            doubt=request.doubt,
            estimators=request.estimators,
            estimands=request.estimands or (),
            level=request.level,
            versus=request.versus,
            seed=seed,
            number=number,
            replicates=min(size, request.replicates - number * size),
        )
        for number in range(math.ceil(request.replicates / size))
    ]


def _run(
    estimator: Estimator, cell: Cell, outcome: Outcome, truths: Mapping[str, Rows], request: Simulate
) -> Run:
    estimates, tests = dict(outcome.estimates), outcome.tests
    if not estimates and not tests:
        # Every replicate failed before it had rows, and must still be counted.
        titles = common.titles(request.estimands or ()) or ["fit"]
        estimates = dict.fromkeys(titles, no_estimate(outcome.failure))
    performance = {}
    for title, rows in estimates.items():
        truth = true_for(rows, truths.get(title))
        performance[title] = estimand_performance(rows, truth)
        if request.doubt:
            own = np.broadcast_to(truth, rows.values["estimate"].shape)
            estimates[title] = Rows(rows.keys, {**rows.values, "truth": own})
    for name, rows in tests.items():
        measured = hypothesis_performance(rows, request.level)
        performance[name] = Rows.stack([performance[name], measured]) if name in performance else measured
    return Run(
        estimator=estimator.title,
        key=cell.key,
        estimates=_without_notes(estimates),
        tests=_without_notes(tests),
        performance=performance,
    )


def _without_notes(named: Mapping[str, Rows]) -> dict[str, Rows]:
    """The reasons have been counted, and would be most of the store."""
    return {
        title: Rows(rows.keys, {name: values for name, values in rows.values.items() if name != "note"})
        for title, rows in named.items()
    }


def _error(estimator: Estimator, outcome: Outcome, cell: Cell) -> str:
    if (outcome.failure == workers.WORKER_DIED).any():
        return "A worker process died twice on the same block, whose replicates count as failed."
    if (outcome.failure != "").all():
        reason, _ = Counter(outcome.failure).most_common(1)[0]
        where = "".join(f", at {name} = {value}" for name, value in cell.key.items())
        return f"Every replicate of {estimator.title} failed{where}. {reason}"
    return ""
