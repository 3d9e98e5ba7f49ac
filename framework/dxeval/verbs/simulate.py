"""Each replicate's estimates under a scenario, and their performance."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from dxeval.core.covariates import unpack_covariates
from dxeval.core.interfaces import Design, Estimand, Estimator, needs_of
from dxeval.core.structuring import structure_fields
from dxeval.errors import InputError, Problems
from dxeval.inference.analysis import Analysis, Run, stacked_runs
from dxeval.inference.performance import estimand_performance, hypothesis_performance, lost_replicates
from dxeval.inference.rows import Rows
from dxeval.inference.tabulation import estimate_rows, no_estimate
from dxeval.running import workers
from dxeval.running.blocks import Block, Outcome, join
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
    level
        Of intervals. Tests reject at 1 − level.
    """

    design: Design
    scenario: Any
    estimators: tuple[Estimator, ...] = ()
    estimands: tuple[Estimand, ...] | None = None
    replicates: int = field(validator=between(1, 1_000_000))
    vary: Mapping[str, tuple[Any, ...]] = field(factory=dict)
    level: float = field(default=0.95, validator=confidence_level)


def prepare(arguments: Mapping[str, Any], folder: Path) -> common.Job:
    problems = Problems()
    given = structure_fields(arguments, Simulate, problems)
    cells = check_simulation(given, given.get("vary", {}), problems)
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
        runs, error = simulate_cells(request, cells, setting)
        analysis = Analysis(
            name=setting.name,
            verb="simulate",
            request=common.request_of(given),
            components=given,
            seed=setting.seed,
            runs=runs,
            error=error,
        )
        return evolve(
            analysis, general_cautions=list(lost_replicates(analysis.performance, request.replicates))
        )

    return common.Job(job)


def check_simulation(
    given: dict[str, Any], vary: Mapping[str, Sequence[Any]], problems: Problems
) -> list[Cell]:
    """Check the parts against each other, settle the estimators and estimands, and give the cells."""
    if "design" not in given:
        return []
    design = given["design"]
    cells = cross(design, given["scenario"], vary, problems) if "scenario" in given else []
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
    return cells


def _check_columns(estimator: Estimator, design: Design, sample: Any) -> None:
    drawn = unpack_covariates(sample)
    if missing := [name for name in estimator.covariate_names(design) if name not in drawn]:
        has = f"It gives {', '.join(drawn)}." if drawn else "It gives no covariates."
        raise InputError(f"The scenario does not simulate {', '.join(missing)}. {has}")


def simulate_cells(request: Simulate, cells: Sequence[Cell], setting: Setting) -> tuple[list[Run], str]:
    """A run for each estimator, and what went wrong with the simulation as a whole."""
    layout = [_blocks(request, cell.scenario, setting.seed) for cell in cells]
    finished = workers.compute([block for blocks in layout for block in blocks], setting)
    by_estimator: list[list[Run]] = [[] for _ in request.estimators]
    errors = []
    for cell, blocks in zip(cells, layout, strict=True):
        own, finished = finished[: len(blocks)], finished[len(blocks) :]
        truths = _truths(request, cell.scenario)
        for estimator, runs, outcomes in zip(
            request.estimators, by_estimator, zip(*own, strict=True), strict=True
        ):
            runs.append(_run(estimator, cell, outcomes, truths, request))
            errors.append(_error(estimator, outcomes, runs[-1]))
    return [stacked_runs(runs) for runs in by_estimator], " ".join(dict.fromkeys(filter(None, errors)))


def _truths(request: Simulate, scenario: Any) -> dict[str, Rows]:
    if not request.estimands:
        return {}
    truth = request.design.truth(scenario, needs_of(request.estimands))
    return estimate_rows(truth, request.estimands, request.level)


def _blocks(request: Simulate, scenario: Any, seed: int) -> list[Block]:
    size = request.design.block_size(scenario)
    return [
        Block(
            design=request.design,
            scenario=scenario,
            estimators=request.estimators,
            estimands=request.estimands or (),
            level=request.level,
            seed=seed,
            number=number,
            replicates=min(size, request.replicates - number * size),
        )
        for number in range(math.ceil(request.replicates / size))
    ]


def _run(
    estimator: Estimator,
    cell: Cell,
    outcomes: Sequence[Outcome],
    truths: Mapping[str, Rows],
    request: Simulate,
) -> Run:
    estimates, tests = join(outcomes, "estimates"), join(outcomes, "tests")
    if not estimates and not tests:
        # Every replicate failed before it had rows, and must still be counted.
        failure = np.concatenate([outcome.failure for outcome in outcomes])
        estimates = dict.fromkeys(common.titles(request.estimands or ()) or ["fit"], no_estimate(failure))
    performance = {title: estimand_performance(rows, truths.get(title)) for title, rows in estimates.items()}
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


def _error(estimator: Estimator, outcomes: Sequence[Outcome], run: Run) -> str:
    if any(outcome.failure[0] == workers.WORKER_DIED for outcome in outcomes):
        return "A worker process died twice on the same block, whose replicates count as failed."
    if all((outcome.failure != "").all() for outcome in outcomes):
        reason, _ = Counter(outcomes[0].failure).most_common(1)[0]
        where = "".join(f", at {name} = {value}" for name, value in run.key.items())
        return f"Every replicate of {estimator.title} failed{where}. {reason}"
    return ""
