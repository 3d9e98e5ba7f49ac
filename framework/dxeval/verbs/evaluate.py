"""The true values that a scenario implies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import field, frozen

from dxeval.core.interfaces import Design, Estimand, needs_of
from dxeval.core.structuring import structure_fields
from dxeval.errors import Problems
from dxeval.inference.analysis import Analysis
from dxeval.inference.runs import Run
from dxeval.inference.tabulation import estimate_rows
from dxeval.running.setting import Setting
from dxeval.verbs import common
from dxeval.verbs.scenarios import cross, labels_of


@frozen(kw_only=True)
class Evaluate:
    """The true values that a scenario implies.

    Parameters
    ----------
    scenario
        The design's true values.
    estimands
        By default, the design's.
    vary
        For fields of the scenario, the values to cross. `a.b` reaches a nested field.
    """

    design: Design
    scenario: Any
    estimands: tuple[Estimand, ...] | None = None
    vary: Mapping[str, tuple[Any, ...]] = field(factory=dict)


def prepare(arguments: Mapping[str, Any], folder: Path) -> common.Job:
    problems = Problems()
    given = structure_fields(arguments, Evaluate, problems)
    if "design" not in given or "scenario" not in given:
        problems.raise_any()
    design, asked = given["design"], given.get("estimands")
    cells = cross(design, given["scenario"], given.get("vary", {}), problems)
    needs = needs_of(common.default_estimands(design) if asked is None else asked)
    truths = []
    with problems.at("scenario"):
        truths = [design.truth(cell.scenario, needs) for cell in cells]
    estimands = common.choose_estimands(asked, design, [truth.parameters for truth in truths], problems)
    problems.raise_any()
    given |= {"estimands": estimands, "scenario": cells[0].scenario}

    def job(setting: Setting) -> Analysis:
        runs = [
            Run(estimator="truth", key=cell.key, fit=truth, estimates=estimate_rows(truth, estimands, 0.95))
            for cell, truth in zip(cells, truths, strict=True)
        ]
        request = common.request_of(given)
        return Analysis(
            name=setting.name,
            verb="evaluate",
            request=request,
            components=given,
            seed=setting.seed,
            runs=runs,
        )

    return common.Job(job, estimands, labels_of(cells))
