"""One finished analysis: its fits and rows, and the tidy tables made from them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, wraps
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from attrs import evolve, field, frozen

from dxeval.arrays import Array, join_notes, note_where
from dxeval.core.cautions import SEVERITIES, Caution
from dxeval.core.fit import Fit
from dxeval.core.interfaces import Design, Estimand, Estimator, Vocabulary
from dxeval.core.structuring import structure
from dxeval.errors import InputError, suggestion
from dxeval.inference import subgroups
from dxeval.inference.rows import Rows, label_array, stack_columns
from dxeval.inference.tabulation import estimate_rows, only, parameter_rows, value_rows

#: The columns that follow the dimensions, in order.
MEASURED = (
    *("contrast", "versus", "alternative", "estimate", "se", "lower", "upper", "numerator", "denominator"),
    *("probability_greater", "statistic", "df", "p_value", "p_adjusted", "measure", "value", "mcse"),
    *("n_used", "truth", "status", "note", "caution"),
)
NAMING = ("analysis", "estimator", "hypothesis", "target", "estimand", "group")


def _table(make: Callable[[Analysis], pd.DataFrame]) -> Any:
    """A property that is made once, and handed out as a copy, so that editing it changes no result."""

    @wraps(make)
    def copy(analysis: Analysis) -> pd.DataFrame:
        if make.__name__ not in analysis._tables:
            analysis._tables[make.__name__] = make(analysis)
        return analysis._tables[make.__name__].copy(deep=False)

    return property(copy)


@frozen(eq=False, kw_only=True)
class Run:
    """One estimator on one group of real data or on a whole simulation; or the truth of one scenario.

    Parameters
    ----------
    estimator
        The estimator's title, or "truth".
    key
        Which group, and which cell of `vary`, this is.
    fit
        A batch of one. Simulations keep each replicate's rows, but no fit.
    """

    estimator: str
    key: Mapping[str, Any] = field(factory=dict)
    fit: Fit | None = None
    data: xr.Dataset | None = None
    estimates: Mapping[str, Rows] = field(factory=dict)
    tests: Mapping[str, Rows] = field(factory=dict)
    performance: Mapping[str, Rows] = field(factory=dict)

    @property
    def names(self) -> dict[str, Any]:
        """What its rows have in the tables' columns."""
        return {"estimator": self.estimator, **self.key}

    @property
    def variant(self) -> dict[str, Any]:
        return {name: value for name, value in self.key.items() if name != "group"}

    @property
    def failure(self) -> str:
        return only(self.fit.failure) if self.fit else ""

    @property
    def has_values(self) -> bool:
        """Whether anything could be fitted."""
        if self.fit:
            return not self.failure
        values = [rows.values["estimate"] for rows in self.estimates.values()]
        values += [rows.values["p_value"] for rows in self.tests.values()]
        return not all(np.isnan(each).all() for each in values)

    @property
    def unconverged(self) -> str:
        return only(self.fit.unconverged) if self.fit else ""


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
        return sorted([*self.general_cautions, *own], key=lambda caution: SEVERITIES.index(caution.severity))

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
                count = len(next(iter(rows.values.values())))
                naming = {"analysis": self.name, "estimator": run.estimator, heading: title, **run.key}
                columns = {
                    name: label_array([value]).repeat(count * len(rows)) for name, value in naming.items()
                }
                columns |= {name: np.tile(labels, count) for name, labels in rows.keys.items()}
                if "note" not in rows.values:
                    columns["replicate"] = np.arange(count).repeat(len(rows))
                columns |= {name: values.ravel() for name, values in rows.values.items()}
                tables.append(columns | (self._status(run, columns) if heading != "target" else {}))
        if not tables:
            return pd.DataFrame()
        stacked = stack_columns(tables)
        return tidy(stacked | (_marked(stacked, self.all_cautions) if "note" in stacked else {}))

    def _status(self, run: Run, columns: Mapping[str, Array]) -> dict[str, Array]:
        value = columns["estimate"] if "estimate" in columns else columns["p_value"]
        status = np.where(np.isnan(value), "failed" if run.failure else "undefined", "ok").astype(object)
        doubtful = [
            r for r in ([run] if run.fit else self.runs) if r.estimator == run.estimator and r.unconverged
        ]
        note = columns["note"].copy()
        for other in doubtful:
            involved = status == "ok"
            if not run.fit:
                involved &= _concerns({name: [value] for name, value in other.key.items()}, columns)
            status[involved] = "not converged"
            note[involved] = [f"{other.unconverged} {text}".strip() for text in note[involved]]
        return {"status": status, "note": note}


def _marked(columns: Mapping[str, Array], cautions: Sequence[Caution]) -> dict[str, Array]:
    """A column with the cautions that concern each row, if there are any that are not minor."""
    texts = np.full(len(columns["note"]), "", dtype=object)
    for caution in (caution for caution in cautions if caution.severity != "minor"):
        concerned = _concerns(caution.rows, columns) & (caution.rows.keys() <= columns.keys())
        texts = np.asarray(join_notes(texts, note_where(concerned, caution.text)))
    return {"caution": texts} if texts.any() else {}


def _concerns(wanted: Mapping[str, Sequence[Any]], columns: Mapping[str, Array]) -> Array:
    """Which rows have these values. A comparison is in doubt if either side is."""
    concerned = np.ones(len(columns["note"]), dtype=bool)
    for name in wanted.keys() & columns.keys():
        sides = [columns[name], *([columns["versus"]] if "versus" in columns else [])]
        matches = np.any([np.isin(side, wanted[name]) for side in sides], axis=0)
        # A test of heterogeneity has no group of its own, and rests on them all.
        concerned &= matches | (columns[name] == "") if name == "group" else matches
    return concerned


def check_derivable(estimands: Sequence[Estimand], runs: Iterable[Run]) -> None:
    fits = [run.fit for run in runs if run.fit]
    for estimand in estimands:
        if not any(only(fit.failure) or estimand.follows_from(fit.parameters) for fit in fits):
            hint = suggestion(estimand.name, (name for fit in fits for name in fit.parameters))
            raise InputError(f"{estimand.name!r} does not follow from these fits. {hint}")


def compare_groups(
    runs: Sequence[Run], estimands: Sequence[Estimand], level: float, versus: str | None = None
) -> list[Run]:
    """For each estimator that was fitted to several groups, the rows that compare them in each variant."""
    fits: dict[str, dict[Any, dict[str, Fit]]] = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        if run.fit and "group" in run.key:
            fits[run.estimator][tuple(run.variant.items())][run.key["group"]] = run.fit
    compared = []
    for title, variants in fits.items():
        parts = []
        for variant, groups in variants.items():
            estimates, tests = subgroups.compare(groups, estimands, level, versus)
            parts.append(Run(estimator=title, key=dict(variant), estimates=estimates, tests=tests))
        compared.append(stacked_runs(parts))
    return compared


def stacked_runs(runs: Sequence[Run]) -> Run:
    """One estimator's cells as one run, with the varied values among the keys of its rows."""

    def stacked(part: str) -> dict[str, Rows]:
        titled = defaultdict(list)
        for run in runs:
            for title, rows in getattr(run, part).items():
                titled[title].append(rows.labelled(**run.key))
        return {title: Rows.stack(parts) for title, parts in titled.items()}

    return Run(
        estimator=runs[0].estimator,
        estimates=stacked("estimates"),
        tests=stacked("tests"),
        performance=stacked("performance"),
    )


def dimensions(columns: Iterable[str]) -> list[str]:
    """The columns of a tidy table that say where a value applies."""
    return [name for name in columns if name == "group" or name not in NAMING + MEASURED]


def tidy(columns: Mapping[str, Any]) -> pd.DataFrame:
    """A table with its columns in the usual order: names, dimensions, values."""
    varied = [name for name in columns if "." in name or name == "where"]
    order = dict.fromkeys([*NAMING, *varied, *dimensions(columns), *MEASURED])
    return pd.DataFrame({name: columns[name] for name in order if name in columns})
