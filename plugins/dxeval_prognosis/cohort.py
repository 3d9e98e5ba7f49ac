"""The design `cohort`: patients with markers at baseline, followed until an event or censoring."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import (
    Analysis,
    Array,
    Caution,
    Column,
    Fit,
    FitError,
    InputError,
    Measurement,
    Parameter,
    Problem,
    Table,
    Vocabulary,
    in_yaml,
    repeated_patients,
)
from dxeval_prognosis.conversion import required_hazard_ratio
from dxeval_prognosis.markers import BinaryMarker
from dxeval_prognosis.scenario import CohortScenario
from dxeval_prognosis.survival import finite
from dxeval_prognosis.timing import OverTime, extrapolation, wants_curve

_CENSORING = re.compile(r"cnsr|(?<![a-z])cens|alive|surviv(ed|or)|free(?![a-z]|.*surv)", re.IGNORECASE)
MOST_MARKERS = 100
MOST_COVARIANCES = 200_000
_SIMULATED = "marker"


@frozen(kw_only=True)
class Marker(Measurement):
    """A marker in patient rows.

    Parameters
    ----------
    threshold
        For sensitivity and the like, values beyond this, on the risky side, are positive. By default it
        is the median. The AUC and the Cox model still use the whole marker.
    """

    threshold: float | None = field(default=None, validator=finite)


@frozen(kw_only=True)
class Cohort(OverTime):
    """Patients with markers at baseline, followed until an event or censoring. One row is one patient.

    Parameters
    ----------
    time
        The column of times from baseline to the event or to censoring.
    event
        The column that is 1 for an event and 0 for censoring. Declare other codes with `coding`.
    markers
        Columns, expressions such as `log(bili)` or `bili > 2`, or mappings with further options.
        A patient who lacks any of them is left out, so that all are compared on the same patients.
    id
        The column that identifies patients, none of whom may have two rows.
    independent
        Treat rows that share a patient identifier as different patients.
    """

    name = "cohort"
    row_dim = "patient"
    scenario_type = CohortScenario
    default_estimands = ("auc",)

    time: str = "time"
    event: str = "event"
    markers: tuple[str | Marker, ...] = ()
    id: str | None = None
    independent: bool = False

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        titles = [marker.title for marker in self.measured]
        if len(titles) > MOST_MARKERS:
            raise InputError(f"Give at most {MOST_MARKERS} markers.")
        if len(titles) ** 2 * len(self.times) > MOST_COVARIANCES:
            raise InputError(f"Markers squared × horizons may be at most {MOST_COVARIANCES:,}.")
        if repeated := [title for title in titles if titles.count(title) > 1]:
            raise InputError(f"Two markers are called {repeated[0]!r}. Give one a `label`.")

    @property
    def measured(self) -> list[Marker]:
        given = [self.markers] if isinstance(self.markers, str | Marker) else self.markers
        return [Marker.of(marker) for marker in given if isinstance(marker, str | Marker)]

    def columns(self) -> Sequence[Column]:
        names = dict.fromkeys(name for marker in self.measured for name in marker.columns)
        return [
            Column(self.time, doc="Time from baseline to the event or to censoring."),
            Column(self.event, doc="1 for an event, 0 for censoring."),
            *(Column(name, doc="A marker.") for name in names if name not in (self.time, self.event)),
        ]

    def default_estimators(self, source: Any) -> Sequence[str]:
        return ["hr_to_roc" if self.incident else "ipcw"]

    def vocabulary(self, analysis: Analysis) -> Vocabulary:
        return Vocabulary({**super().vocabulary(analysis).labels, "hr_to_roc": "Cox model"})

    def tally(self, data: xr.Dataset) -> Mapping[str, Array]:
        events = data["event"].values.sum(axis=1)
        return {"patients with the event": events, "censored": data.sizes["patient"] - events}

    def select(self, table: Table) -> Table:
        if not self.markers:
            raise InputError("Name the columns to evaluate, with `markers` under the design.")
        if self.target_auc:
            raise InputError("target_auc applies to a scenario or a published marker, not to patient rows.")
        self._refuse_censoring_flag(table)
        time = table.numbers(self.time)
        table.refuse((time < 0) | np.isinf(time), self.time, "A time must be finite, and 0 or more.")
        event = table.binary(self.event)
        if not ((event == 0) & ~np.isnan(time)).any():
            advice = (
                "This is empty, and nobody is censored. A censored patient needs a time, and 0 for the event."
            )
            table.refuse(np.isnan(event), self.event, advice)
            table.refuse(np.isnan(time) & (event == 0), self.time, advice)
        table = table.keep(~np.isnan(time), f"{self.time} is missing")
        table = table.keep(~np.isnan(event[~np.isnan(time)]), f"{self.event} is missing")
        for marker in self.measured:
            values = marker.values(table)
            unusable = ~np.isfinite(values)
            if unusable.any():
                blank = np.any([table.missing(name) for name in marker.columns], axis=0)
                table.refuse(
                    unusable & ~blank, marker.columns[0], f"{marker.title} has no finite value here."
                )
                table = table.keep(~unusable, f"{marker.title} is missing")
        return table

    def _refuse_censoring_flag(self, table: Table) -> None:
        """CDISC's CNSR is 1 for censoring, and many a column `cens` is 1 for an event."""
        header = table.header(self.event)
        declared = 1 in (table.coding(self.event) or {}).values()
        if (
            _CENSORING.search(table.description(self.event))
            and not declared
            and table.looks_binary(self.event)
        ):
            no, yes = (
                in_yaml(next(iter(table.text(self.event)[table.binary(self.event) == flag]), str(flag)))
                for flag in (0, 1)
            )
            message = (
                f"In a column of this name or label, {yes} may mean censored. If it is the event, tell the "
                "design "
                f"`coding: {{{in_yaml(header)}: {{{no}: 0, {yes}: 1}}}}`. If it means censored, write "
                f"`coding: {{{in_yaml(header)}: {{{no}: 1, {yes}: 0}}}}`."
            )
            raise InputError(Problem(message, table.source, column=header))

    def read(self, table: Table) -> xr.Dataset:
        event = table.binary(self.event) == 1
        if not event.any():
            raise FitError(f"No patient has an event in the column {table.header(self.event)!r}.")
        notes = [
            f"{event.sum():,} patients had the event, and {(~event).sum():,} were censored.",
            self.definition_sentence,
            "Competing risks are not modelled. Censoring a patient at a competing event assumes that "
            "it is independent of the event of interest.",
            *repeated_patients(table, self.independent, self.id),
        ]
        markers = self.measured
        notes += [
            f"Low values of {marker.title} were declared risky." for marker in markers if marker.sign < 0
        ]
        scores = np.array([marker.sign * marker.values(table) for marker in markers])
        cuts = [_cut(marker, score) for marker, score in zip(markers, scores, strict=True)]
        time, declared = table.numbers(self.time), 1 in (table.coding(self.event) or {}).values()
        cautions = [] if declared else _ends_in_events(time, event, table.header(self.event))
        return _dataset(time[None], event[None], scores[None], markers, cuts).assign_attrs(
            notes=notes, cautions=cautions
        )

    def truth(self, scenario: CohortScenario, needs: Collection[str]) -> Fit:
        model = scenario.model()
        found = model.accuracy(self, self.times[None, None], curve=wants_curve(needs))
        parameters = self.parameters(
            found, model.time_note(self)[None], np.array([[_cut_note(scenario)]], object)
        )
        parameters["hazard_ratio"] = Parameter(
            np.array([[scenario.hazard_ratio]]), ("marker",), "log", listed=False
        )
        labels = self.labels([_SIMULATED])
        if self.target_auc:
            parameters["required_hazard_ratio"] = required_hazard_ratio([model], self, [""])
            labels["target_auc"] = np.array(self.target_auc)
        return Fit(
            parameters,
            labels=labels,
            notes=[self.definition_sentence],
            cautions=extrapolation(self, [scenario.survival]),
        )

    def simulate(self, scenario: CohortScenario, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        shape = (replicates, _size(scenario))
        values, event_time = scenario.model().draw(shape, rng)
        end = np.minimum(scenario.censoring_times(shape, rng), np.finfo(float).max)
        time, event = np.minimum(event_time, end), event_time <= end
        return _dataset(time, event, values[:, None], [Marker(column=_SIMULATED)], [(scenario.threshold, "")])

    def block_size(self, scenario: CohortScenario) -> int:
        return int(np.clip(60_000 // _size(scenario), 1, 500))


def _ends_in_events(time: Array, event: Array, header: str) -> list[Caution]:
    """Those followed longest are mostly censored, unless the column is the wrong way round."""
    step = 1 + len(time) // 5000
    ordered = event[::step][time[::step].argsort()]
    early, late = ordered[: len(ordered) // 2], ordered[len(ordered) * 4 // 5 :]
    if len(late) < 10 or late.mean() < 0.7 or late.mean() - early.mean() < 0.2 + 1 / np.sqrt(len(late)):
        return []
    text = (
        f"By {header!r}, {late.mean():.0%} of the patients followed longest had the event, but only "
        f"{early.mean():.0%} of those followed least. That is usual for a column that marks censoring. Say "
        f"which value is the event in the design's `coding`, as in `{{{in_yaml(header)}: {{0: 1, 1: 0}}}}` "
        "if 0 is."
    )
    return [Caution("event_backwards", text, "serious")]


def _size(scenario: CohortScenario) -> int:
    if scenario.n is None:
        raise InputError("To simulate, give the number of patients, `n`, in the scenario.")
    return scenario.n


def _cut_note(scenario: CohortScenario) -> str:
    if isinstance(scenario.marker, BinaryMarker):
        return ""
    source = " (the median)" if scenario.marker.threshold is None else ""
    return f"Positive above {scenario.threshold:g}{source}."


def _cut(marker: Marker, score: Array) -> tuple[float, str]:
    """The score above which a patient is positive, and a note that says so."""
    lowest, highest, sign = score.min(), score.max(), marker.sign
    runner_up = score.max(where=score < highest, initial=lowest)
    if lowest == highest:
        raise FitError(f"The marker {marker.title!r} has the same value in every patient.")
    if marker.threshold is not None:
        threshold, source = sign * marker.threshold, ""
        if not lowest <= threshold < highest:
            raise FitError(
                f"The threshold {marker.threshold:g} leaves every patient on one side of {marker.title!r}."
            )
    elif runner_up == lowest:
        return lowest, ""
    else:
        middle = (len(score) - 1) // 2
        threshold, source = min(np.partition(score, middle)[middle], runner_up), " (the median)"
    return threshold, f"Positive {'above' if sign > 0 else 'below'} {sign * threshold:g}{source}."


def _dataset(
    time: Array, event: Array, score: Array, markers: Sequence[Marker], cuts: Sequence[tuple[float, str]]
) -> xr.Dataset:
    """`score` is the marker times its sign, so that high is risky. Thresholds are on the same scale."""
    thresholds, cut_notes = zip(*cuts, strict=True)
    return xr.Dataset(
        {
            "follow_up": (("replicate", "patient"), time),
            "event": (("replicate", "patient"), event.astype(np.int8)),
            "score": (("replicate", "marker", "patient"), score),
            "marker_label": ("marker", np.array([marker.title for marker in markers], dtype=object)),
            "threshold": ("marker", np.array(thresholds, dtype=float)),
            "threshold_note": ("marker", np.array(cut_notes, dtype=object)),
            "sign": ("marker", np.array([marker.sign for marker in markers])),
        }
    )
