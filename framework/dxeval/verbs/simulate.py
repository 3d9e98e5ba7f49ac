"""Each replicate's estimates under a scenario, and their performance."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from dxeval.core.covariates import unpack_covariates
from dxeval.core.interfaces import Design, Estimand, Estimator
from dxeval.core.structuring import PENDING, structure_fields
from dxeval.errors import InputError, Problems
from dxeval.inference.analysis import Analysis
from dxeval.inference.performance import (
    estimand_performance,
    hypothesis_performance,
    lost_replicates,
    true_for,
)
from dxeval.inference.rows import Rows
from dxeval.inference.runs import Run, stacked_runs
from dxeval.inference.tabulation import no_estimate
from dxeval.running import workers
from dxeval.running.blocks import Experiment
from dxeval.running.doubt import Distribution, Doubt
from dxeval.running.outcomes import Outcome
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


def prepare(arguments: Mapping[str, Any], folder: Path) -> common.Job:
    problems = Problems()
    given = structure_fields(arguments, Simulate, problems)
    cells, notes = check_simulation(given, arguments, problems)
    problems.raise_any()
    given["scenario"] = cells[0].scenario
    request = Simulate(**given)
    experiment = Experiment(
        design=request.design,
        doubt=Doubt(request.uncertain),
        estimators=request.estimators,
        estimands=request.estimands or (),
        level=request.level,
        versus=request.versus,
    )
    if request.versus is not None:
        with problems.at("versus"):
            sample = request.design.simulate(request.scenario, 1, stream(0))
            fits = [experiment.fit(each, sample, stream(0)) for each in request.estimators]
            common.check_versus(request.versus, fits)
    with problems.at("scenario"):
        each = sum(map(len, experiment.stated_values(request.scenario).values())) or 1
        with problems.at("replicates"):
            if (count := len(cells) * request.replicates * len(request.estimators) * each) > MOST_ESTIMATES:
                raise InputError(
                    f"This would hold {count:,} estimates in memory, and the limit is {MOST_ESTIMATES:,}. "
                    "Ask for fewer estimands, or split it into several analyses."
                )
    problems.raise_any()

    def job(setting: Setting) -> Analysis:
        runs, error = _simulated(experiment, cells, request.replicates, setting)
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
        shares = [Doubt(uncertain).impossible_share(cell.scenario) for cell in cells if uncertain]
        if share := max(shares, default=0):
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


def _simulated(
    experiment: Experiment, cells: Sequence[Cell], replicates: int, setting: Setting
) -> tuple[list[Run], str]:
    """A run for each estimator, and what went wrong with the simulation as a whole."""
    scenarios = [cell.scenario for cell in cells]
    if experiment.doubt and experiment.estimands:
        drawn = workers.outcomes_of(evolve(experiment, estimators=()), scenarios, replicates, setting)
        truths = [each.estimates for (each,) in drawn]
    else:
        truths = [experiment.stated_values(scenario) for scenario in scenarios]
    by_cell, runs, errors = workers.outcomes_of(experiment, scenarios, replicates, setting), [], []
    for estimator, outcomes in zip(experiment.estimators, zip(*by_cell, strict=True), strict=True):
        each = list(zip(cells, outcomes, truths, strict=True))
        runs.append(stacked_runs([_run(estimator, *own, experiment) for own in each]))
        errors += [_error(estimator, outcome, cell) for cell, outcome, _ in each]
    return runs, " ".join(dict.fromkeys(filter(None, errors)))


def _run(
    estimator: Estimator, cell: Cell, outcome: Outcome, truths: Mapping[str, Rows], experiment: Experiment
) -> Run:
    estimates, tests = dict(outcome.estimates), outcome.tests
    if not estimates and not tests:
        # Every replicate failed before it had rows, and must still be counted.
        titles = common.titles(experiment.estimands) or ["fit"]
        estimates = dict.fromkeys(titles, no_estimate(outcome.failure))
    performance = {}
    for title, rows in estimates.items():
        truth = true_for(rows, truths.get(title))
        performance[title] = estimand_performance(rows, truth)
        if experiment.doubt:
            own = np.broadcast_to(truth, rows.values["estimate"].shape)
            estimates[title] = Rows(rows.keys, {**rows.values, "truth": own})
    for name, rows in tests.items():
        measured = hypothesis_performance(rows, experiment.level)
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
