"""The design `markers`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import (
    Analysis,
    Array,
    Column,
    Design,
    Draft,
    Explained,
    Fit,
    InputError,
    Survey,
    Table,
    Vocabulary,
    pack_covariates,
    validators,
)
from dxeval_markers import reading
from dxeval_markers.marker import Marker, Partial, band_name
from dxeval_markers.roc.patients import Patients
from dxeval_markers.roc.summaries import AREAS, HEIGHTS
from dxeval_markers.scenario import MarkerScenario
from dxeval_markers.truth import true_values
from dxeval_markers.words import vocabulary

MOST_MARKERS = 100
DISEASE_HEADERS = ("disease_status", "diseased", "reference", "reference_standard", "gold_standard")
_THRESHOLD = "Give a marker a `threshold` or `positive_from`, or let the estimator best_cutoff choose one."
_REMEDIES = {
    "prevalence": "Or, if patients were not chosen by their disease status, give the design `sampling: "
    "cohort`.",
    "sensitivity": _THRESHOLD,
    "specificity": _THRESHOLD,
    "cutoff": "Use the estimator best_cutoff.",
    "partial_auc": "Give the design a part of the curve, as in `partial: {specificity_above: 0.9}`.",
    "sensitivity_at_specificity": "Give the design `specificities`, such as [0.9].",
    "specificity_at_sensitivity": "Give the design `sensitivities`, such as [0.9].",
    "interval_lr": "It needs a marker's `bands`, and the estimator empirical with everyone verified.",
    **dict.fromkeys(
        ("brier", "calibration_intercept", "calibration_slope", "observed_risk"),
        "It needs the estimator calibration, and a design with `sampling: cohort`.",
    ),
    "cases_treated": "It needs the estimator calibration.",
}


@frozen(kw_only=True)
class Markers(Design):
    """Measurements, ratings or predicted risks, against a binary reference standard.

    Parameters
    ----------
    markers
        Columns, expressions such as `log(psa)`, or mappings with further options. A simulation needs none.
    disease
        The column of the reference standard's result, empty where the patient was not verified.
    sampling
        `cohort` if the sample has its population's prevalence, or `case_control` if not. Whatever depends on
        the prevalence needs `cohort`, or a prevalence of its own.
    specificities, sensitivities
        Those at which the other is wanted.
    partial
        The part of the curve for `partial_auc`.
    risk_thresholds
        For `net_benefit`: risks at which treating and not treating are thought equally good.
    count
        The column of how many patients each row stands for.
    cluster
        The column that names patients, if each row is one of a patient's several samples.
    incomplete
        A patient who lacks a marker is left out of all, so that they are compared on the same patients.
        With `keep`, they stay in for the markers that they have.
    id
        The column that identifies patients, none of whom may have two rows.
    independent
        Treat rows that share a patient identifier as different patients.
    """

    name = "markers"
    gives_way = True
    row_dim = "patient"
    scenario_type: ClassVar[Any] = MarkerScenario
    default_estimands = (
        *(*AREAS, *HEIGHTS, "cutoff", "sensitivity", "specificity", "ppv", "npv", "interval_lr"),
        *("calibration_intercept", "calibration_slope", "brier", "net_benefit"),
    )

    markers: tuple[str | Marker, ...] = ()
    disease: str = "disease"
    sampling: Literal["cohort", "case_control"] | None = None
    specificities: tuple[float, ...] = field(default=(), validator=validators.inside(0, 1))
    sensitivities: tuple[float, ...] = field(default=(), validator=validators.inside(0, 1))
    partial: Partial | None = None
    risk_thresholds: tuple[float, ...] = field(
        default=(0.05, 0.1, 0.2, 0.5), validator=validators.inside(0, 1)
    )
    count: str | None = None
    cluster: str | None = None
    incomplete: Literal["leave_out", "keep"] = "leave_out"
    id: str | None = None
    independent: bool = False

    def __attrs_post_init__(self) -> None:
        titles = [marker.title for marker in self.measured]
        if len(titles) > MOST_MARKERS:
            raise InputError(f"Give at most {MOST_MARKERS} markers.")
        if repeated := [title for title in titles if titles.count(title) > 1]:
            raise InputError(f"Two markers are called {repeated[0]!r}. Give one a `label`.")
        for name in ("specificities", "sensitivities", "risk_thresholds"):
            values = np.ravel(getattr(self, name))
            if (
                len(np.unique(values)) < len(values)
                or len(values) > 200
                or (name == "risk_thresholds" and not len(values))
            ):
                raise InputError(f"`{name}` takes from 1 to 200 values, each once.")

    @property
    def measured(self) -> list[Marker]:
        given = [self.markers] if isinstance(self.markers, str | Marker) else self.markers
        return [Marker.of(marker) for marker in given if isinstance(marker, str | Marker)]

    def named(self, names: Sequence[str]) -> list[Marker]:
        """The design's markers; or in a simulation that gives it none, plain ones of these names."""
        return self.measured or [Marker(column=name) for name in names]

    @property
    def summaries(self) -> list[str]:
        """The areas and heights that its options call for."""
        declared = (True, self.partial, self.specificities, self.sensitivities)
        return [name for name, given in zip((*AREAS, *HEIGHTS), declared, strict=True) if given]

    @property
    def bands(self) -> dict[str, tuple[float, float]]:
        """Every marker's, by name."""
        return {band_name(*ends): ends for marker in self.measured for ends in marker.band_ends}

    @property
    def has_band(self) -> Array:
        """Shaped (marker, band): 1, or NaN where the band is another marker's."""
        return np.array(
            [
                [1 if ends in marker.band_ends else np.nan for ends in self.bands.values()]
                for marker in self.measured
            ]
        )

    @classmethod
    def draft(cls, survey: Survey) -> Draft:
        disease = survey.find("disease", *DISEASE_HEADERS)
        count = survey.count
        options = {
            "disease": survey.column(
                disease, "Which column has the reference standard's result?", survey.two_valued
            ),
            "markers": survey.markers("the disease", count),
            **({"count": Explained(count, "Each row stands for this many patients.")} if count else {}),
            **survey.coding("1 for the disease, and 0 for its absence", disease),
        }
        fits = bool(survey.two_valued and set(survey.measurements) - {count})
        hints = (
            "For accuracy at a cut-off, give a marker a `threshold`. Or to choose the best:",
            "estimators: [empirical, best_cutoff]",
        )
        return Draft(evidence=2 * fits, options=options, hints=hints)

    def columns(self) -> Sequence[Column]:
        names = dict.fromkeys(name for marker in self.measured for name in marker.columns)
        synonyms = tuple(each for each in DISEASE_HEADERS if self.disease == "disease" and each not in names)
        return [
            Column(self.disease, synonyms, doc="The reference standard; empty if not verified."),
            *(Column(name, doc="A marker.") for name in names if name != self.disease),
            *([Column(self.count, doc="Patients in the row.", additive=True)] if self.count else []),
            *([Column(self.cluster, doc="The patient whose sample this is.")] if self.cluster else []),
        ]

    def select(self, table: Table) -> Table:
        return reading.select(self, table)

    def read(self, table: Table) -> xr.Dataset:
        return reading.read(self, table)

    def default_estimators(self, source: Any) -> Sequence[str]:
        if any(marker.model for marker in self.measured):
            return ["cross_validated"]
        partly = (
            source.verification if isinstance(source, MarkerScenario) else source.blank(self.disease).any()
        )
        return ["verification_corrected" if partly else "empirical"]

    def remedy(self, parameter: str) -> str:
        return "" if parameter == "prevalence" and self.sampling else _REMEDIES.get(parameter, "")

    def tally(self, data: xr.Dataset) -> Mapping[str, Array]:
        patients = Patients.of(data)
        ill, well, unknown = (
            each.sum(axis=1)
            for each in (patients.disease == 1, patients.disease == 0, np.isnan(patients.disease))
        )
        counts = {"patients with disease": ill, "without disease": well}
        if patients.cluster is not None:
            people = np.full(len(ill), len(np.unique(patients.cluster)))
            counts = {"patients": people, "samples with disease": ill, "without disease": well}
        return counts | ({"not verified": unknown} if unknown.any() else {})

    def vocabulary(self, analysis: Analysis) -> Vocabulary:
        return vocabulary(self)

    def simulated_names(self, scenario: MarkerScenario) -> list[str]:
        markers = self.measured
        if not any(marker.model for marker in markers):
            if markers and len(markers) != len(scenario.names):
                raise InputError(
                    f"The design names {len(markers)} markers, but the scenario has {len(scenario.names)}."
                )
        elif unknown := {name for marker in markers for name in marker.columns} - {
            *scenario.names,
            "covariate",
        }:
            raise InputError(f"The scenario has no {min(unknown)!r}. It has {', '.join(scenario.names)}.")
        if any(marker.sign < 0 or marker.expression for marker in markers):
            raise InputError("A scenario's markers are drawn as they are, with high values risky.")
        if self.sampling and scenario.sampling not in (None, self.sampling):
            raise InputError("The design and the scenario give different `sampling`.")
        return [marker.title for marker in markers] or scenario.names

    def truth(self, scenario: MarkerScenario, needs: Collection[str]) -> Fit:
        return true_values(self, scenario, needs)

    def simulate(self, scenario: MarkerScenario, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        markers = self.named(self.simulated_names(scenario))
        score, disease, covariate = scenario.draw(
            replicates, "case_control" in (self.sampling, scenario.sampling), rng
        )
        columns = dict(zip(scenario.names, score.swapaxes(0, 1), strict=True)) | {"covariate": covariate}
        if any(marker.model for marker in markers):
            score = np.stack(
                [0 * covariate if each.model else columns[each.columns[0]] for each in markers], axis=1
            )
        data = reading.dataset(score, disease, markers, columns).assign(pack_covariates(columns, "patient"))
        if scenario.samples > 1:
            data["cluster"] = ("patient", np.arange(scenario.n).repeat(scenario.samples))
        return data

    def block_size(self, scenario: MarkerScenario) -> int:
        return int(np.clip(60_000 // (scenario.n * scenario.samples * len(scenario.names)), 1, 500))


def as_markers(design: Design) -> Markers:
    assert isinstance(design, Markers)
    return design
