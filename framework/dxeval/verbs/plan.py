"""The smallest study that reaches a target power or interval width, by simulation."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, field, frozen, has

from dxeval.arrays import Array
from dxeval.core.cautions import Caution
from dxeval.core.fit import Fit
from dxeval.core.interfaces import Contrast, Design, Estimand, Estimator, ParameterEstimand
from dxeval.core.structuring import options, structure, structure_fields
from dxeval.errors import InputError, Problems, suggestion
from dxeval.inference.analysis import Analysis, Run
from dxeval.inference.claims import GOAL, NON_INFERIORITY
from dxeval.inference.performance import rejections
from dxeval.inference.rows import Rows
from dxeval.reporting.numbers import format_number
from dxeval.running.seeding import stream
from dxeval.running.setting import Setting
from dxeval.stats.binomial import wilson
from dxeval.validators import between, confidence_level, inside, positive
from dxeval.verbs import common
from dxeval.verbs.scenarios import Cell, changed
from dxeval.verbs.search import smallest_size
from dxeval.verbs.simulate import Simulate, check_simulation, simulate_cells

# Monte Carlo intervals are at 95%, whatever the level of the planned analysis.
_Z = 1.959964


@frozen(kw_only=True)
class Target:
    """What the study must achieve: `power` for a hypothesis or an estimand, or `width` for an estimand.

    Parameters
    ----------
    power
        The chance of rejecting `hypothesis`, or that the interval of `estimand` leaves out a value.
    width
        The median width of the interval of `estimand`.
    excludes
        The value that the interval must exclude.
    goal, margin
        Instead of `excludes`: the one-sided test that `estimand` would have with this option.
    at
        Picks one row where there are several: `{test: ct}`, or `{test: ct, versus: mri, contrast: ratio}`.
    """

    power: float | None = field(default=None, validator=inside(0, 1))
    width: float | None = field(default=None, validator=positive)
    hypothesis: str | None = None
    estimand: Estimand | None = None
    excludes: float | None = None
    goal: float | None = None
    margin: float | Mapping[Contrast, float] | None = None
    at: Mapping[str, str | float] = field(factory=dict)

    def __attrs_post_init__(self) -> None:
        keys = ("power", "width", "hypothesis", "estimand", "excludes")
        given = {name for name in keys if getattr(self, name) is not None}
        given |= set(self.claimed.claims if self.claimed and "width" not in given else ())
        powered = [{"power", "estimand", last} for last in ("excludes", "goal", "margin")]
        if given not in ({"power", "hypothesis"}, *powered, {"width", "estimand"}) or self.hypothesis in (
            GOAL,
            NON_INFERIORITY,
        ):
            raise InputError(
                "Give `power` and `hypothesis`; or `power`, `estimand` and one of `goal`, `margin` and "
                "`excludes`; or `width` and `estimand`."
            )
        if self.estimand and self.estimand.scale == "logit" and self.width:
            grid = {name: np.asarray(values) for name, values in self.estimand.grid().items()}
            least, most = self.estimand.limits(str(self.at.get("output", "")), **grid)
            if self.width >= np.max(most - least):
                raise InputError(
                    f"No interval of {self.estimand.title} is so wide. For 10 points, write 0.1."
                )

    @property
    def claimed(self) -> Estimand | None:
        """The estimand, with any goal or margin."""
        claims: dict[str, Any] = {
            name: getattr(self, name) for name in ("goal", "margin") if getattr(self, name) is not None
        }
        return self.estimand and evolve(self.estimand, **claims)

    @property
    def tested(self) -> str | None:
        """The hypothesis whose power is wanted."""
        claims = self.claimed.claims if self.claimed and self.power else []
        return {"goal": GOAL, "margin": NON_INFERIORITY}[claims[0]] if claims else self.hypothesis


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
    """

    design: Design
    scenario: Any
    estimators: tuple[Estimator, ...] = ()
    target: Target
    size: str = "n"
    limits: tuple[int, int] | None = field(default=None, validator=positive)
    replicates: int = field(default=1000, validator=between(50, 1_000_000))
    level: float = field(default=0.95, validator=confidence_level)


def prepare(arguments: Mapping[str, Any], folder: Path) -> common.Job:
    problems = Problems()
    given = structure_fields(arguments, Plan, problems)
    estimand = given["target"].claimed if "target" in given else None
    simulated = given | {"estimands": (estimand,) if estimand else ()}
    cells = check_simulation(simulated, {}, problems)
    problems.raise_any()
    given["estimators"] = simulated["estimators"]
    request = Plan(**given | {"scenario": cells[0].scenario})
    with problems.at("size"):
        _start(request)
    with problems.at("limits"):
        if request.limits and request.limits[0] >= request.limits[1]:
            raise InputError("Give the smallest size, and then a larger one.")
    problems.raise_any()
    with problems.at("target"):
        _try_out(request)
    problems.raise_any()

    def job(setting: Setting) -> Analysis:
        runs = [_search(request, estimator, setting) for estimator in request.estimators]
        missed = [
            run.estimator for run in runs if np.isnan(run.estimates["sample_size"].values["estimate"]).all()
        ]
        settled = given | {"scenario": request.scenario, "replicates": request.replicates}
        return Analysis(
            name=setting.name,
            verb="plan",
            request=common.request_of(settled),
            components=settled,
            seed=setting.seed,
            runs=runs,
            error=f"No size was found for {' or '.join(missed)}." if missed else "",
        )

    return common.Job(
        job, [ParameterEstimand(name="sample_size")], {"estimator": common.titles(request.estimators)}
    )


def _start(request: Plan) -> int:
    value = request.scenario
    for name in request.size.split("."):
        if not has(type(value)) or name not in options(type(value)):
            raise InputError(
                f"The scenario has no field {request.size!r}. Say with `size` which one is the size."
            )
        value = getattr(value, name)
    return structure(value, int)


def _try_out(request: Plan) -> None:
    """Only a fit shows which hypotheses and rows there are."""
    target = request.target
    for estimator in request.estimators:
        _outcome(_simulated(request, estimator, _start(request), 2, Setting(name="", seed=0)), request, 2)
    if target.estimand and target.excludes is not None and "contrast" not in target.at:
        ranges = {"identity": (-np.inf, np.inf), "log": (0, np.inf)}
        scale, grid = target.estimand.scale, {k: np.array(v) for k, v in target.estimand.grid().items()}
        low, high = ranges.get(scale) or target.estimand.limits(str(target.at.get("output", "")), **grid)
        if not np.min(low) < target.excludes < np.max(high):
            raise InputError(f"{target.estimand.title} can never be {target.excludes:g}. Write 70% as 0.7.")


def _simulated(request: Plan, estimator: Estimator, size: int, replicates: int, setting: Setting) -> Run:
    scenario = changed(request.design, request.scenario, {request.size: size})
    simulation = Simulate(
        design=request.design,
        scenario=scenario,
        estimators=(estimator,),
        estimands=(request.target.claimed,) if request.target.claimed else (),
        replicates=replicates,
        level=request.level,
    )
    (run,), error = simulate_cells(simulation, [Cell({}, scenario)], setting)
    if not error:
        _target_row(run, request.target)
    return run


def _search(request: Plan, estimator: Estimator, setting: Setting) -> Run:
    target, tried = request.target, {}

    def meets_target(size: int, replicates: int) -> Array:
        tried[size] = outcome = _outcome(
            _simulated(request, estimator, size, replicates, setting), request, replicates
        )
        return outcome if target.width is None else outcome <= target.width

    limits = request.limits or request.design.size_limits(request.size)
    found = smallest_size(meets_target, target.power or 0.5, _start(request), limits, request.replicates)
    factor = np.exp(_Z * found.se / found.size)
    size = (found.size, found.se, np.floor(found.size / factor), np.ceil(found.size * factor), found.note)
    sizes = np.array(sorted(tried))
    curve = np.array([(_power if target.width is None else _median)(tried[size]) for size in sorted(tried)]).T
    columns = ("estimate", "se", "lower", "upper", "note")
    rows = {
        "sample_size": Rows.flatten({}, dict(zip(columns, size, strict=True)), 1),
        "power" if target.width is None else "median_width": Rows.flatten(
            {"size": sizes}, dict(zip(columns, (*curve, ""), strict=True)), 1
        ),
    }
    fit = Fit({}) if target.excludes is None else _side(request, estimator, max(tried), setting)
    if np.isfinite(found.size):
        fit = evolve(fit, details=fit.details.including(_expected(request, int(found.size), setting)))
    return Run(estimator=estimator.title, fit=fit, estimates=rows)


def _expected(request: Plan, size: int, setting: Setting) -> dict[str, Array]:
    """The mean of what the design counts, in simulated studies of this size."""
    design = request.design
    scenario = changed(design, request.scenario, {request.size: size})
    block = design.block_size(scenario)
    tallies = [
        design.tally(design.simulate(scenario, block, stream(setting.seed, number)))
        for number in range(min(math.ceil(1000 / block), 20))
    ]
    means = [np.mean([tally[name] for tally in tallies]) for name in tallies[0]]
    return {"tallied": np.array(list(tallies[0]), dtype=object), "expected": np.array(means)} if means else {}


def _side(request: Plan, estimator: Estimator, size: int, setting: Setting) -> Fit:
    """Says on which side of the excluded value the intervals lie. It may not be the side that was meant."""
    target, run = request.target, _simulated(request, estimator, size, min(200, request.replicates), setting)
    if not run.has_values or target.estimand is None or target.excludes is None:
        return Fit({})
    rows, row = _target_row(run, target)
    typical = np.nanmedian(rows.values["estimate"][:, row])
    side = "below" if typical < target.excludes else "above"
    text = (
        f"In this scenario {target.estimand.title} is about {format_number(typical, 2)}, so the study would "
        f"show that it is {side} {target.excludes:g}."
    )
    # A rate is seldom planned to fall short of a goal, but a difference is often meant to be negative.
    unusual = side == "below" and target.estimand.scale == "logit" and "contrast" not in target.at
    caution = Caution("side", f"{text} No size can show that it is higher.", "serious")
    return Fit(
        {},
        notes=[] if unusual else [text],
        cautions=[caution] if unusual else [],
        details={"side": np.array([side], dtype=object)},
    )


def _target_row(run: Run, target: Target) -> tuple[Rows, int]:
    name = target.tested or (target.estimand.title if target.estimand else "")
    named = run.tests if target.tested else run.estimates
    if name not in named:
        raise InputError(f"{run.estimator} gives no {name!r}. {suggestion(name, named)}")
    rows = named[name]
    if "" in rows.keys.get("alternative", ()):
        raise InputError("A margin needs two tests or markers to compare. For a fixed value, give a `goal`.")
    if len(found := rows.matching(target.at)) != 1:
        keys = ", ".join(rows.varying(found) or rows.keys)
        raise InputError(f"The target fits {len(found)} rows. Pick one with `at`, by {keys}.")
    return rows, found[0]


def _outcome(run: Run, request: Plan, replicates: int) -> Array:
    """For each replicate, whether it rejects; or the width of its interval, infinite if it has none."""
    target = request.target
    if not run.has_values:
        return np.full(replicates, False if target.width is None else np.inf)
    rows, row = _target_row(run, target)
    if target.tested:
        return rejections(rows, request.level)[:, row]
    lower, upper = rows.values["lower"][:, row], rows.values["upper"][:, row]
    if target.width is None:
        return (lower > target.excludes) | (upper < target.excludes)
    return np.where(np.isfinite(lower) & np.isfinite(upper), upper - lower, np.inf)


def _power(rejected: Array) -> tuple[float, ...]:
    """With its standard error and Wilson's interval."""
    power, count = rejected.mean(), len(rejected)
    lower, upper = wilson(np.asarray(rejected.sum()), np.asarray(count), 0.95)
    return power, rejected.std() / np.sqrt(count), float(lower), float(upper)


def _median(widths: Array) -> tuple[float, ...]:
    """With the interval that order statistics give."""
    step = _Z / 2 / np.sqrt(len(widths))
    lower, median, upper = np.quantile(widths, [0.5 - step, 0.5, 0.5 + step], method="nearest")
    return median, (upper - lower) / (2 * _Z) if np.isfinite(upper) else np.nan, lower, upper
