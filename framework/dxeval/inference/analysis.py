"""One finished analysis: its fits and rows, and the tidy tables made from them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, wraps
from typing import Any

import pandas as pd
import xarray as xr
from attrs import evolve, field, frozen

from dxeval.core.cautions import SEVERITIES, Caution
from dxeval.core.interfaces import Design, Estimand, Estimator, Vocabulary
from dxeval.core.structuring import structure
from dxeval.errors import InputError, suggestion
from dxeval.inference import frames
from dxeval.inference.rows import Rows
from dxeval.inference.runs import Run, compare_groups
from dxeval.inference.tabulation import estimate_rows, only, parameter_rows, value_rows


def _table(make: Callable[[Analysis], pd.DataFrame]) -> Any:
    """A property that is made once, and handed out as a copy, so that editing it changes no result."""

    @wraps(make)
    def copy(analysis: Analysis) -> pd.DataFrame:
        if make.__name__ not in analysis._tables:
            analysis._tables[make.__name__] = make(analysis)
        return analysis._tables[make.__name__].copy(deep=False)

    return property(copy)


@frozen(eq=False, kw_only=True, repr=False)
class Analysis:
    """What one verb gave. Report hooks receive it, fresh or loaded from a store.

    Parameters
    ----------
    request
        The verb's arguments, as a spec would hold them.
    components
        The same as objects. Those that a loaded analysis lacks are rebuilt from `request` when wanted.
    data
        The data as read, for each of `groups`. Under `vary`, each variant has its own groups.
    comparisons
        For each estimator, the rows and tests that compare its groups.
    general_cautions
        Those about the data or the analysis as a whole. Each fit has its own.
    inputs
        The SHA-256 of each file that was read.
    error
        Why the analysis as a whole failed, or is incomplete.
    """

    name: str
    verb: str
    request: Mapping[str, Any]
    seed: int
    components: Mapping[str, Any] = field(factory=dict)
    groups: Sequence[str] = ("",)
    data: Sequence[xr.Dataset] = ()
    runs: Sequence[Run] = ()
    comparisons: Sequence[Run] = ()
    notes: Sequence[str] = ()
    general_cautions: Sequence[Caution] = ()
    inputs: Mapping[str, str] = field(factory=dict)
    error: str = ""
    _tables: dict[str, pd.DataFrame] = field(factory=dict, init=False)

    def _component(self, key: str, kind: Any) -> Any:
        return self.components[key] if key in self.components else structure(self.request.get(key, ()), kind)

    @cached_property
    def design(self) -> Design:
        return self._component("design", Design)

    @cached_property
    def scenario(self) -> Any:
        """The scenario; under `vary`, that of the first cell."""
        return self._component("scenario", self.design.scenario_type) if "scenario" in self.request else None

    def _installed(self, key: str, kind: type) -> list[Any]:
        """A store may hold components of plugins that are not installed."""
        if key in self.components:
            return self.components[key]
        found: list[Any] = []
        for written in self.request.get(key, ()):
            with suppress(InputError):
                found.append(structure(written, kind))
        return found

    @cached_property
    def estimators(self) -> dict[str, Estimator]:
        return {each.title: each for each in self._installed("estimators", Estimator)}

    @cached_property
    def estimands(self) -> tuple[Estimand, ...]:
        return tuple(self._installed("estimands", Estimand))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        with suppress(InputError):
            return self.design.vocabulary(self) if self.request else Vocabulary()
        return Vocabulary()

    @cached_property
    def tallies(self) -> list[dict[str, float]]:
        """What the design counts in each of `data`."""
        with suppress(InputError):
            words = self.vocabulary.tallies
            return [
                {words.get(name, name): count.item() for name, count in self.design.tally(each).items()}
                for each in self.data
            ]
        return [{} for _ in self.data]

    @property
    def level(self) -> float:
        return self.request.get("level", 0.95)

    @property
    def versus(self) -> str | None:
        return self.request.get("versus")

    @property
    def ok(self) -> bool:
        """Whether everything was fitted, and converged."""
        return not self.error and not any(run.failure or run.unconverged for run in self.runs)

    @_table
    def estimates(self) -> pd.DataFrame:
        runs = [run for run in self.runs if run.fit] + list(self.comparisons)
        return self._frame("estimand", [(run, run.estimates) for run in runs])

    @_table
    def parameters(self) -> pd.DataFrame:
        fitted = [(run, parameter_rows(run.fit, self.level)) for run in self.runs if run.fit]
        return self._frame("estimand", fitted)

    @_table
    def tests(self) -> pd.DataFrame:
        runs = [run for run in self.runs if run.fit] + list(self.comparisons)
        return self._frame("hypothesis", [(run, run.tests) for run in runs])

    @_table
    def performance(self) -> pd.DataFrame:
        return self._frame("target", [(run, run.performance) for run in self.runs])

    @cached_property
    def all_cautions(self) -> list[Caution]:
        """The most severe first. The `rows` of a fit's own name its estimator and its group."""
        own = [
            evolve(caution, rows={**{name: [value] for name, value in run.names.items()}, **caution.rows})
            for run in self.runs
            for caution in (run.fit.cautions if run.fit else ())
        ]
        labelled = [each for each in self.estimands if each.label]
        found = [_under_labels(caution, labelled) for caution in (*self.general_cautions, *own)]
        return sorted(found, key=lambda caution: SEVERITIES.index(caution.severity))

    @_table
    def cautions(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"analysis": self.name, "severity": each.severity, "kind": each.kind, "caution": each.text}
            | {
                "rows": "; ".join(
                    f"{name}: {', '.join(map(str, values))}" for name, values in each.rows.items()
                )
            }
            for each in self.all_cautions
        ).reindex(columns=["analysis", "severity", "kind", "caution", "rows"])

    @_table
    def replicates(self) -> pd.DataFrame:
        """Each simulated replicate's estimates and tests."""
        simulated = [run for run in self.runs if run.performance]
        return self._frame(
            "target", [(run, part) for run in simulated for part in (run.estimates, run.tests)]
        )

    def derive(
        self, estimands: Sequence[Any], compare: bool = True, level: float | None = None
    ) -> pd.DataFrame:
        """Further estimands from the fits, with no refit, in the form of `estimates`.

        `level` is that of their intervals; by default, the analysis's.
        """
        if level is not None:
            if not 0.25 < structure(level, float) < 1:
                raise InputError(f"level must be above 0.25 and below 1, not {level:g}.")
            return evolve(self, request={**self.request, "level": level}).derive(estimands, compare)
        wanted = structure(estimands, tuple[Estimand, ...])
        fitted = [(run, run.fit) for run in self.runs if run.fit]
        check_derivable(wanted, self.runs)
        if not compare:
            return self._frame(
                "estimand", [(run, value_rows(fit, wanted, self.level)) for run, fit in fitted]
            )
        parts = [
            (run, estimate_rows(fit, wanted, self.level, self.versus, tested=True)) for run, fit in fitted
        ]
        compared = compare_groups([run for run, _ in fitted], wanted, self.level, self.versus)
        return self._frame("estimand", parts + [(run, run.estimates) for run in compared])

    def _frame(self, heading: str, parts: Iterable[tuple[Run, Mapping[str, Rows]]]) -> pd.DataFrame:
        tables = []
        for run, named in parts:
            for title, rows in named.items():
                naming = {"analysis": self.name, "estimator": run.estimator, heading: title, **run.key}
                columns = frames.columns_of(rows, naming)
                tables.append(columns if heading == "target" else frames.with_status(columns, run, self.runs))
        return frames.frame_of(tables, self.all_cautions)


def _under_labels(caution: Caution, estimands: Sequence[Estimand]) -> Caution:
    """A caution knows an estimand by its name, and the tables know it by its label."""
    named = caution.rows.get("estimand", ())
    titles = [each.title for each in estimands if each.name in named and each.title not in named]
    return evolve(caution, rows={**caution.rows, "estimand": [*named, *titles]}) if titles else caution


def check_derivable(estimands: Sequence[Estimand], runs: Iterable[Run]) -> None:
    fits = [run.fit for run in runs if run.fit]
    for estimand in estimands:
        if not any(only(fit.failure) or estimand.follows_from(fit.parameters) for fit in fits):
            hint = suggestion(estimand.name, (name for fit in fits for name in fit.parameters))
            raise InputError(f"{estimand.name!r} does not follow from these fits. {hint}")
