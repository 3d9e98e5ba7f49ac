"""The smallest study that reaches a target power or interval width, by simulation."""

import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from attrs import astuple, evolve, field, frozen, has

from dxeval.arrays import Array
from dxeval.core.cautions import Caution
from dxeval.core.fit import Fit
from dxeval.core.interfaces import Design, Estimator, ParameterEstimand
from dxeval.core.structuring import options, structure, structure_fields
from dxeval.core.targets import Target
from dxeval.errors import InputError, Problems
from dxeval.inference.analysis import Analysis
from dxeval.inference.rows import Rows
from dxeval.inference.runs import Run
from dxeval.reporting.numbers import format_number
from dxeval.running.blocks import Experiment
from dxeval.running.doubt import Distribution, Doubt
from dxeval.running.outcomes import Outcome
from dxeval.running.seeding import stream
from dxeval.running.setting import Setting
from dxeval.running.workers import outcomes_of
from dxeval.stats.binomial import wilson
from dxeval.validators import between, confidence_level, positive
from dxeval.verbs import aims, common
from dxeval.verbs.scenarios import Cell, changed, labels_of
from dxeval.verbs.search import Found, Z, smallest_size
from dxeval.verbs.simulate import check_simulation

_COLUMNS = ("estimate", "se", "lower", "upper", "note")


@frozen(kw_only=True)
class Plan:
    """The smallest study that reaches a target power or interval width.

    Parameters
    ----------
    scenario
        The design's true values. Its size is where the search starts.
    size
        The scenario's field that holds the size.
    limits
        The smallest and the largest size to consider. By default, 3 and 1,000,000 in most designs.
    replicates
        Studies drawn at each size near the answer.
    vary
        For fields of the scenario, the values to cross. Each combination gets its own size.
    uncertain
        For fields of the scenario, a distribution from which each study draws its own true value.
    """

    design: Design
    scenario: Any
    estimators: tuple[Estimator, ...] = ()
    target: Target
    size: str = "n"
    limits: tuple[int, int] | None = field(default=None, validator=positive)
    replicates: int = field(default=1000, validator=between(50, 1_000_000))
    vary: Mapping[str, tuple[Any, ...]] = field(factory=dict)
    uncertain: Mapping[str, Distribution] = field(factory=dict)
    level: float = field(default=0.95, validator=confidence_level)


def prepare(arguments: Mapping[str, Any], folder: Path) -> common.Job:
    problems = Problems()
    given = structure_fields(arguments, Plan, problems)
    simulated = given | {"estimands": given["target"].estimands if "target" in given else ()}
    cells, notes = check_simulation(simulated, arguments, problems)
    problems.raise_any()
    given |= {"estimators": simulated["estimators"], "scenario": cells[0].scenario}
    request = Plan(**given)
    with problems.at("size"):
        _start(request)
    with problems.at("limits"):
        if request.limits and request.limits[0] >= request.limits[1]:
            raise InputError("Give the smallest size, and then a larger one.")
    problems.raise_any()
    experiment = Experiment(
        design=request.design,
        doubt=Doubt(request.uncertain),
        estimators=request.estimators,
        estimands=request.target.estimands,
        level=request.level,
        versus=request.target.versus,
    )
    searches = [_Search(request, experiment, cell) for cell in cells]
    with problems.at("target"):
        for estimator in request.estimators:
            # Only a fit shows which hypotheses and rows there are.
            searches[0].achieved(searches[0].outcome(estimator, _start(request), 2, Setting(name="", seed=0)))
        if all(search.out_of_reach for search in searches):
            raise InputError(searches[0].out_of_reach)
    problems.raise_any()

    def job(setting: Setting) -> Analysis:
        runs = [search.run(estimator, setting) for estimator in request.estimators for search in searches]
        sizes = [(run.estimator, run.estimates["sample_size"].values) for run in runs]
        found = {title for title, size in sizes if np.isfinite(size["estimate"]).all()}
        missed = {title: size["note"].item() for title, size in sizes if title not in found}
        settled = given | {"replicates": request.replicates}
        return Analysis(
            name=setting.name,
            verb="plan",
            request=common.request_of(settled),
            components=settled,
            seed=setting.seed,
            runs=runs,
            notes=notes,
            error=" ".join(f"No size was found for {title}. {why}" for title, why in missed.items()),
        )

    labels = {"estimator": common.titles(request.estimators), **labels_of(cells)}
    return common.Job(job, [ParameterEstimand(name="sample_size")], labels)


def _start(request: Plan) -> int:
    if request.size in request.vary:
        raise InputError(f"The plan finds {request.size}, so `vary` cannot set it.")
    value = request.scenario
    for name in request.size.split("."):
        if not has(type(value)) or name not in options(type(value)):
            raise InputError(
                f"The scenario has no field {request.size!r}. Say with `size` which one is the size."
            )
        value = getattr(value, name)
    return structure(value, int)


@frozen
class _Search:
    """For the size that one cell of `vary` needs."""

    request: Plan
    experiment: Experiment
    cell: Cell

    @cached_property
    def claims(self) -> list[aims.Claim | None]:
        return [aims.claim_of(aim, self.experiment, self.cell.scenario) for aim in self.request.target.aims]

    @cached_property
    def out_of_reach(self) -> str:
        claims = [claim for claim in self.claims if claim]
        return aims.out_of_reach(self.request.target, claims, self.experiment, self.cell.scenario)

    def sized(self, size: int) -> Any:
        return changed(self.request.design, self.cell.scenario, {self.request.size: size})

    def outcome(self, estimator: Estimator, size: int, replicates: int, setting: Setting) -> Outcome:
        alone = evolve(self.experiment, estimators=(estimator,))
        return outcomes_of(alone, [self.sized(size)], replicates, setting)[0][0]

    def achieved(self, outcome: Outcome) -> Array:
        each = zip(self.request.target.aims, self.claims, strict=True)
        return np.all([aims.achieved(aim, claim, outcome, self.request.level) for aim, claim in each], axis=0)

    def run(self, estimator: Estimator, setting: Setting) -> Run:
        request, target = self.request, self.request.target
        curve: dict[int, tuple[float, ...]] = {}

        def meets_target(size: int, replicates: int) -> Array:
            outcome = self.outcome(estimator, size, replicates, setting)
            met = self.achieved(outcome)
            curve[size] = _power(met) if target.power else _median(aims.widths(target, outcome))
            return met

        limits = request.limits or request.design.size_limits(request.size)
        if self.out_of_reach:
            found = Found(note=self.out_of_reach)
        else:
            found = smallest_size(
                meets_target, target.power or 0.5, _start(request), limits, request.replicates
            )
        if math.isnan(found.size) and limits[1] in curve:
            best = curve[limits[1]][0]
            there = f"power is {best:.0%}" if target.power else f"median width is {format_number(best)}"
            found = evolve(found, note=f"{found.note} There the {there}.")
        rows = {"sample_size": Rows.flatten({}, dict(zip(_COLUMNS, astuple(found), strict=True)), 1)}
        if sizes := sorted(curve):
            values = dict(zip(_COLUMNS, (*np.array([curve[each] for each in sizes]).T, ""), strict=True))
            rows["power" if target.power else "median_width"] = Rows.flatten(
                {"size": np.array(sizes)}, values, 1
            )
        fit = self._sides()
        if math.isfinite(found.size):
            details = self._expected(int(found.size), setting) | self._textbook()
            fit = evolve(fit, details=fit.details.including(details))
        return Run(estimator=estimator.title, key=self.cell.key, fit=fit, estimates=rows)

    def _expected(self, size: int, setting: Setting) -> dict[str, Array]:
        """The mean of what the design counts, in simulated studies of this size."""
        design, scenario, rng = self.request.design, self.sized(size), stream(setting.seed)
        block, tallies = min(design.block_size(scenario), 1000), list[Mapping[str, Array]]()
        for _ in range(min(math.ceil(1000 / block), 20)):
            sources = self.experiment.doubt.populations(scenario, block, rng)
            tallies += map(design.tally, self.experiment.drawn(sources, rng))
        names = list(tallies[0])
        means = [np.concatenate([np.ravel(tally[name]) for tally in tallies]).mean() for name in names]
        return {"tallied": np.array(names, dtype=object), "expected": np.array(means)} if names else {}

    def _textbook(self) -> dict[str, Array]:
        request = self.request
        found = request.design.textbook_size(self.cell.scenario, request.target, request.level)
        if not found or request.size != "n":
            return {}
        return {"formula": np.array([found[0]], dtype=object), "by_formula": np.ceil([found[1]])}

    def _sides(self) -> Fit:
        """Says on which side of an excluded value the intervals would lie. It may not be the one meant."""
        notes, cautions, sides = [], [], []
        for aim, claim in zip(self.request.target.aims, self.claims, strict=True):
            sides.append(claim.side if claim else "")
            if claim and claim.compared and "versus" not in aim.at:
                notes.append(
                    f"The comparison is of {claim.compared}. To turn it round, give the target `at: "
                    f"{{versus: ...}}`."
                )
            if aim.excludes is None or not (claim and aim.estimand):
                continue
            text = (
                f"In this scenario {claim.title} is about {format_number(claim.true, 2)}, so the study would "
                f"show that it is {claim.side} {claim.bound:g}."
            )
            # A rate is seldom planned to fall short of a goal, but a difference is often negative.
            if not claim.above and aim.estimand.scale == "logit" and "contrast" not in aim.at:
                cautions.append(Caution("side", f"{text} No size can show that it is higher.", "serious"))
            else:
                notes.append(text)
        return Fit({}, notes=notes, cautions=cautions, details={"side": np.array(sides, dtype=object)})


def _power(rejected: Array) -> tuple[float, ...]:
    """With its standard error and Wilson's interval."""
    power, count = rejected.mean(), len(rejected)
    lower, upper = wilson(np.asarray(rejected.sum()), np.asarray(count), 0.95)
    return power, rejected.std() / np.sqrt(count), float(lower), float(upper)


def _median(widths: Array) -> tuple[float, ...]:
    """With the interval that order statistics give."""
    step = Z / 2 / np.sqrt(len(widths))
    lower, median, upper = np.quantile(widths, [0.5 - step, 0.5, 0.5 + step], method="nearest")
    return median, (upper - lower) / (2 * Z) if np.isfinite(upper) else np.nan, lower, upper
