"""The design `cohort`: patients with markers at baseline, followed until an event or censoring."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import (
    Analysis,
    Array,
    Column,
    Draft,
    Fit,
    FitError,
    Formula,
    InputError,
    Survey,
    Table,
    Vocabulary,
    format_number,
    listed,
    repeated_patients,
    validators,
)
from dxeval_prognosis.reading import drafts
from dxeval_prognosis.reading.follow_up import Cause, Dates, ends_in_events, outcomes_of, times_of
from dxeval_prognosis.reading.measured import Marker
from dxeval_prognosis.scenario import CohortScenario
from dxeval_prognosis.timing import MOST_MARKERS, OF_RISKS, OverTime
from dxeval_prognosis.truth import true_fit

MOST_COVARIANCES = 200_000
_FITTED = (np.nan, "Positive above the median of the model's predictions.")
_NOT_COMPETING = (
    "No competing event was named. If there is one, censoring at it overstates the risk: give `cause` and "
    "`competing`."
)


@frozen(kw_only=True)
class Cohort(OverTime):
    """Patients with markers at baseline, followed until an event or censoring. One row is one patient.

    Parameters
    ----------
    time
        The column of times from baseline to the event or to censoring; or two columns of dates, as `{start:
        enrolled, end: last_seen}`.
    event
        The column that is 1 for an event and 0 for censoring. Declare other codes with `coding`.
    cause, competing
        If that column names causes: the value for the event of interest, and those for competing events. One
        further value means censored.
    controls
        A patient with a competing event is one of `all` the controls, or is left out of the `event_free`.
    risk_thresholds
        For `net_benefit`: risks at which treating and not treating are thought equally good.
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

    time: str | Dates = "time"
    event: str = "event"
    cause: Cause | None = None
    competing: tuple[Cause, ...] = ()
    controls: Literal["all", "event_free"] = "all"
    risk_thresholds: tuple[float, ...] = field(
        default=(0.05, 0.1, 0.2, 0.5), validator=validators.inside(0, 1)
    )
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
        if self.competing and self.cause is None:
            raise InputError("Name the event of interest too, with `cause`.")
        if self.competing:
            self.refuse_other_definitions()
        for marker in self.measured:
            if marker.horizon not in (None, *self.times):
                raise InputError(
                    f"{marker.title} is for the horizon {marker.horizon:g}, which is not in `horizons`."
                )

    @property
    def event_free(self) -> bool:
        return self.controls == "event_free"

    @property
    def takes_risks(self) -> bool:
        """A risk belongs to one horizon."""
        one_each = len(self.times) == 1 or any(marker.horizon is not None for marker in self.measured)
        return one_each and "prevalence" in self.measures

    @property
    def definition_sentence(self) -> str:
        if not self.competing:
            return super().definition_sentence
        rivals = "are neither cases nor controls" if self.event_free else "are controls too"
        return f"{super().definition_sentence} Those with a competing event first {rivals}."

    def remedy(self, parameter: str) -> str:
        if parameter not in OF_RISKS:
            return ""
        return (
            "Predicted risks need `ipcw`, the default cases and controls, and one horizon or a `horizon` "
            "for each marker."
        )

    @property
    def measured(self) -> list[Marker]:
        given = [self.markers] if isinstance(self.markers, str | Marker) else self.markers
        return [Marker.of(marker) for marker in given if isinstance(marker, str | Marker)]

    def columns(self) -> Sequence[Column]:
        names = dict.fromkeys(name for marker in self.measured for name in marker.columns)
        times = [self.time.start, self.time.end] if isinstance(self.time, Dates) else [self.time]
        return [
            *(
                Column(name, doc="Time from baseline to the event or to censoring, or a date.")
                for name in times
            ),
            Column(self.event, doc="1 for an event and 0 for censoring, or the cause."),
            *(Column(name, doc="A marker.") for name in names if name not in (*times, self.event)),
        ]

    @classmethod
    def draft(cls, survey: Survey) -> Draft:
        return drafts.cohort(survey)

    def default_estimators(self, source: Any) -> Sequence[str]:
        return ["hr_to_roc" if self.incident else "ipcw"]

    def vocabulary(self, analysis: Analysis) -> Vocabulary:
        return Vocabulary({**super().vocabulary(analysis).labels, "hr_to_roc": "Cox model"})

    def tally(self, data: xr.Dataset) -> Mapping[str, Array]:
        censored, events, competing = ((data["event"].values == code).sum(axis=1) for code in range(3))
        rivals = {"with a competing event": competing} if self.competing else {}
        return {"patients with the event": events, **rivals, "censored": censored}

    def _follow_up(self, table: Table) -> tuple[Array, Array]:
        time = times_of(table, self.time, self.time_unit)
        return time, outcomes_of(table, self.event, self.cause, self.competing)

    def select(self, table: Table) -> Table:
        if not self.markers:
            raise InputError("Name the columns to evaluate, with `markers` under the design.")
        if self.target_auc:
            raise InputError("target_auc applies to a scenario or a published marker, not to patient rows.")
        time, event = self._follow_up(table)
        column = self.time.end if isinstance(self.time, Dates) else self.time
        table.refuse((time < 0) | np.isinf(time), column, "A time must be finite, and 0 or more.")
        if not ((event == 0) & ~np.isnan(time)).any():
            advice = (
                "This is empty, and nobody is censored. A censored patient needs a time, and 0 for the event."
            )
            table.refuse(np.isnan(event), self.event, advice)
            table.refuse(np.isnan(time) & (event == 0), column, advice)
        table = table.keep(
            ~np.isnan(time), f"{'a date' if isinstance(self.time, Dates) else column} is missing"
        )
        table = table.keep(~np.isnan(event[~np.isnan(time)]), f"{self.event} is missing")
        for marker in self.measured:
            if marker.model:
                for name in marker.columns:
                    table = table.keep(~table.missing(name), f"{name} is missing")
                continue
            values = marker.values(table)
            unusable = ~np.isfinite(values)
            if unusable.any():
                blank = np.any([table.missing(name) for name in marker.columns], axis=0)
                table.refuse(
                    unusable & ~blank, marker.columns[0], f"{marker.title} has no finite value here."
                )
                table = table.keep(~unusable, f"{marker.title} is missing")
        return table

    def read(self, table: Table) -> xr.Dataset:
        time, event = self._follow_up(table)
        if not (event == 1).any():
            raise FitError(f"No patient has an event in the column {table.header(self.event)!r}.")
        censored, events, competing = (f"{(event == code).sum():,}" for code in range(3))
        rivals = f" {competing} had a competing one," if self.competing else ""
        span = f"and follow-up runs from {format_number(time.min())} to {format_number(time.max())}"
        notes = [
            f"{events} patients had the event,{rivals} and {censored} were censored.",
            self.definition_sentence,
            *([] if self.competing else [_NOT_COMPETING]),
            *([f"Times are in {self.time_unit or 'days'}, {span}."] if isinstance(self.time, Dates) else []),
            *repeated_patients(table, self.independent, self.id),
        ]
        markers = self.measured
        notes += [
            f"Low values of {marker.title} were declared risky." for marker in markers if marker.sign < 0
        ]
        scores = np.array(
            [0 * time if marker.model else marker.sign * marker.values(table) for marker in markers]
        )
        cuts = [
            _FITTED if marker.model else marker.cut(score)
            for marker, score in zip(markers, scores, strict=True)
        ]
        declared = self.cause is not None or 1 in (table.coding(self.event) or {}).values()
        cautions = [] if declared else ends_in_events(time, event == 1, table.header(self.event))
        columns = {
            name: table.values(name, categories=True)[None]
            for each in markers
            if each.model
            for name in each.columns
        }
        data = _dataset(time[None], event[None], scores[None], markers, cuts, columns)
        return data.assign_attrs(notes=notes, cautions=cautions)

    def truth(self, scenario: CohortScenario, needs: Collection[str]) -> Fit:
        return true_fit(self, scenario, needs, self.risk_thresholds)

    def simulate(self, scenario: CohortScenario, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        time, event, columns = scenario.draw(self, (replicates, _size(scenario)), rng)
        models = [marker for marker in self.measured if marker.model]
        if unknown := [name for marker in models for name in marker.columns if name not in columns]:
            raise InputError(f"The scenario gives {listed(columns)}, but a model uses {unknown[0]!r}.")
        # With models, the columns are only their terms.
        markers = models or [Marker(column=name) for name in columns]
        scores = np.stack([0 * time if marker.model else columns[marker.title] for marker in markers], axis=1)
        cuts = [_FITTED if marker.model else (scenario.thresholds[marker.title], "") for marker in markers]
        return _dataset(time, event, scores, markers, cuts, columns)

    def block_size(self, scenario: CohortScenario) -> int:
        return int(np.clip(60_000 // _size(scenario), 1, 500))


def _size(scenario: CohortScenario) -> int:
    if scenario.n is None:
        raise InputError("To simulate, give the number of patients, `n`, in the scenario.")
    return scenario.n


def _dataset(
    time: Array,
    event: Array,
    score: Array,
    markers: Sequence[Marker],
    cuts: Sequence[tuple[float, str]],
    columns: Mapping[str, Array],
) -> xr.Dataset:
    """`score` is the marker times its sign, so that high is risky. Thresholds are on the same scale.

    A model has terms, from `columns`, and no score until it is fitted.
    """
    thresholds, cut_notes = zip(*cuts, strict=True)
    terms = {}
    for position, model in enumerate(marker.model for marker in markers):
        if model:
            rows = ({name: values[at] for name, values in columns.items()} for at in range(len(time)))
            matrices = np.stack([Formula(model).terms(own).matrix.T for own in rows])
            terms[f"terms_{position}"] = (("replicate", f"term_{position}", "patient"), matrices)
    return xr.Dataset(
        {
            "follow_up": (("replicate", "patient"), time),
            "event": (("replicate", "patient"), event.astype(np.int8)),
            "score": (("replicate", "marker", "patient"), score),
            "marker_label": ("marker", np.array([marker.title for marker in markers], dtype=object)),
            "threshold": ("marker", np.array(thresholds, dtype=float)),
            "threshold_note": ("marker", np.array(cut_notes, dtype=object)),
            "sign": ("marker", np.array([marker.sign for marker in markers])),
            "risk_horizon": ("marker", np.array([marker.horizon for marker in markers], dtype=float)),
        }
        | terms
    )
