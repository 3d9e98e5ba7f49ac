"""The design `reader_study`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import (
    Analysis,
    Array,
    Caution,
    Column,
    Design,
    Draft,
    Fit,
    InputError,
    Parameter,
    Survey,
    Table,
    Vocabulary,
    listed,
    suggestion,
)
from dxeval_markers.design import DISEASE_HEADERS
from dxeval_markers.readers import drafts
from dxeval_markers.readers.components import COMPONENTS
from dxeval_markers.readers.readings import READERS, Readings, readings
from dxeval_markers.readers.scenario import RoeMetz

_SYNONYMS = {
    "reader": ("reader_id", "radiologist", "observer", "rater"),
    "modality": ("modality_id", "treatment"),
    "case": ("case_id", "case_no", "case_number", "patient", "patient_id"),
    "disease": (*DISEASE_HEADERS, "truth"),
    "rating": ("score",),
}
_WORDS = {
    "reader_study": "reader study",
    "reader_auc": "reader's AUC",
    "reader_sensitivity": "reader's sensitivity",
    "reader_specificity": "reader's specificity",
    "equal_modalities": "equal AUC in all modalities",
    "standalone": "the algorithm equals the readers",
    "roe_metz": "Roe–Metz variance",
}


@frozen(kw_only=True)
class ReaderStudy(Design):
    """Readers who each rate the same patients, under one or more modalities.

    Parameters
    ----------
    reader, modality, case, disease, rating
        The columns of a file with one row a reading. With one modality, its column may be left out.
    readers
        For a file with one column a reader: those columns. Or for each modality its own, in the same order.
    risk
        Whether `high` or `low` ratings mean disease.
    positive_from
        The rating from which a reading is positive. A mapping gives readers their own, with `readers` for
        the rest. Ratings of yes and no need none.
    standalone
        The reader who is an algorithm. It is compared with the mean of the others.
    cluster
        The column that names patients, if each case is one of a patient's lesions.
    independent
        Treat cases that share a patient identifier as different patients.
    """

    name = "reader_study"
    gives_way = True
    scenario_type: ClassVar[Any] = RoeMetz

    reader: str = "reader"
    modality: str = "modality"
    case: str = "case"
    disease: str = "disease"
    rating: str = "rating"
    readers: Mapping[str, tuple[str, ...]] | tuple[str, ...] = ()
    risk: Literal["high", "low"] = "high"
    positive_from: float | Mapping[str, float] | None = None
    standalone: str | None = None
    cluster: str | None = None
    independent: bool = False

    def __attrs_post_init__(self) -> None:
        if len(set(self.rating_columns)) < len(self.rating_columns) or self.disease in self.rating_columns:
            raise InputError("Each column of ratings must be named once, and not be the reference standard.")

    @property
    def default_estimands(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("auc",) if self.positive_from is None else ("auc", "sensitivity", "specificity")

    @property
    def sign(self) -> int:
        return 1 if self.risk == "high" else -1

    @property
    def rating_columns(self) -> list[str]:
        if not self.readers:
            return [self.rating]
        sets = self.readers.values() if isinstance(self.readers, Mapping) else [self.readers]
        names = [name for own in sets for name in own]
        return names + ([self.standalone] if self.standalone and self.standalone not in names else [])

    def columns(self) -> Sequence[Column]:
        def column(role: str, required: bool = True) -> Column:
            name = getattr(self, role)
            synonyms = [each for each in _SYNONYMS[role] if name == role and each != self.cluster]
            return Column(name, tuple(synonyms), required or name != role, f"The {role} of each reading.")

        rated = [Column(name, doc="A reader's ratings.") for name in self.rating_columns]
        return [
            *(rated if self.readers else [column("reader"), column("rating")]),
            *([] if isinstance(self.readers, Mapping) else [column("modality", required=False)]),
            column("case", required=not self.readers),
            column("disease"),
            *([Column(self.cluster, doc="The patient whose lesion this is.")] if self.cluster else []),
        ]

    @classmethod
    def draft(cls, survey: Survey) -> Draft:
        found = {role: survey.find(role, *synonyms) for role, synonyms in _SYNONYMS.items()}
        return drafts.reader_study(survey, found)

    def read(self, table: Table) -> xr.Dataset:
        found = readings(self, table)
        data = self._dataset(self.sign * found.rating[None], found.disease, found.arms, found.readers)
        cuts, score = data["cut"].values, data["score"].values[0]
        if self.standalone and isinstance(self.positive_from, float | int):
            raise InputError(
                "An algorithm has its own scale. Give both thresholds, as in `positive_from: "
                f"{{{self.standalone}: 0.5, readers: 3}}`."
            )
        for arm, positive in zip(found.arms, score >= cuts[..., None], strict=True):
            if self.positive_from is not None and (positive.all() or not positive.any()):
                raise InputError(
                    f"`positive_from` gives every reading of {arm!r} the same result. Check its scale."
                )
        notes = list(self._notes(table, found))
        data = data if found.cluster is None else data.assign(cluster=("patient", found.cluster))
        return data.assign_attrs(notes=notes)

    def _notes(self, table: Table, found: Readings) -> Iterator[str | Caution]:
        given, side = self.positive_from, "more" if self.sign > 0 else "less"
        if self.sign < 0:
            yield "Low ratings were declared to mean disease."
        if isinstance(given, Mapping):
            yield (
                "A reading was positive at "
                f"{listed([f'{cut:g} or {side} for {who}' for who, cut in given.items()])}."
            )
        elif given is not None:
            yield f"A reading was positive at {given:g} or {side}."
        elif np.isin(found.rating, (0, 1)).all():
            yield (
                "Ratings are yes or no, so an AUC is the mean of the estimands `sensitivity` and "
                "`specificity`."
            )
        if isinstance(self.readers, Mapping):
            sets = zip(found.readers, *self.readers.values(), strict=True)
            yield (
                "Columns were matched by their order: "
                f"{'; '.join(f'{who} is {listed(own)}' for who, *own in sets)}."
            )
        if len(table.unsplit) > len(table):
            text = (
                "The groups may share readers or patients, but are compared as if they did not. The "
                "intervals of their differences are then likely to be too wide."
            )
            yield Caution("shared_units", text, "minor")

    def _dataset(self, score: Array, disease: Array, arms: list[str], readers: list[str]) -> xr.Dataset:
        algorithm = np.arange(len(arms)) < (arms[0] == self.standalone)
        return xr.Dataset(
            {
                "score": (("replicate", "modality", "reader", "patient"), score),
                "disease": (("replicate", "patient"), np.tile(disease.astype(float), (len(score), 1))),
                "cut": (("modality", "reader"), self._cuts(score, algorithm, readers)),
                "algorithm": ("modality", algorithm),
                "modality_label": ("modality", np.array(arms, dtype=object)),
                "reader_label": ("reader", np.array(readers, dtype=object)),
            }
        )

    def _cuts(self, score: Array, algorithm: Array, readers: list[str]) -> Array:
        """On the scale of the scores, for each arm and reader. NaN if there is none."""
        given = self.positive_from
        if given is None:
            yes_or_no = np.isin(self.sign * score, (0, 1)).all()
            return np.full(score.shape[1:3], self.sign / 2 if yes_or_no else np.nan)
        if not isinstance(given, Mapping):
            return np.full(score.shape[1:3], self.sign * float(given))
        known = [*readers, *([self.standalone] if self.standalone else [])]
        if unknown := [name for name in given if name not in (*known, READERS)]:
            raise InputError(f"`positive_from` has no reader {unknown[0]!r}. {suggestion(unknown[0], known)}")
        cuts: dict[Any, Any] = {**dict.fromkeys(readers, given.get(READERS)), **given}
        if lacking := [name for name in known if cuts.get(name) is None]:
            raise InputError(f"`positive_from` gives no threshold for {lacking[0]!r}.")
        return self.sign * np.array(
            [[cuts[self.standalone if own else name] for name in readers] for own in algorithm], dtype=float
        )

    def tally(self, data: xr.Dataset) -> Mapping[str, Array]:
        ill, each = data["disease"].values.sum(axis=1), np.ones(data.sizes["replicate"])
        counts = {"readers": each * data.sizes["reader"]}
        if "cluster" in data:
            counts["patients"] = each * len(np.unique(data["cluster"].values))
        unit = "lesions" if "cluster" in data else "patients"
        return counts | {f"{unit} with disease": ill, "without disease": data.sizes["patient"] - ill}

    def vocabulary(self, analysis: Analysis) -> Vocabulary:
        names = [name for data in analysis.data for name in data["modality_label"].values]
        numbered = {f"modality {name}": f"modality {name}" for name in names if name.isdigit()}
        return Vocabulary(_WORDS | numbered, shares=("reader_sensitivity", "reader_specificity"))

    def _arms(self, scenario: RoeMetz) -> list[str]:
        if self.sign < 0:
            raise InputError("A scenario's ratings are drawn with high values meaning disease.")
        if bool(self.standalone) != bool(scenario.standalone):
            raise InputError(
                "Name an algorithm with the design's `standalone`, and give its AUC with the scenario's."
            )
        names = [READERS] if self.standalone and len(scenario.modalities) == 1 else list(scenario.modalities)
        return [self.standalone, *names] if self.standalone else names

    def truth(self, scenario: RoeMetz, needs: Collection[str]) -> Fit:
        arms = self._arms(scenario)
        values, labels = {"auc": scenario.aucs()}, {"modality": arms, "component": list(COMPONENTS)}
        if self.positive_from is not None:
            algorithm = np.arange(len(arms)) < bool(self.standalone)
            cuts = self._cuts(np.empty((1, len(arms), scenario.readers)), algorithm, _numbered(scenario))
            rates = np.mean([scenario.rates(own) for own in cuts.T], axis=0)
            values |= {"sensitivity": rates[0], "specificity": rates[1]}
        parameters = {name: Parameter(value[None], ("modality",), "logit") for name, value in values.items()}
        exact = not scenario.ratings and scenario.lesions == 1 and len(scenario.modalities) > 1
        components = scenario.components() if exact else np.full(len(COMPONENTS), np.nan)
        parameters["variance_components"] = Parameter(components[None], ("component",))
        return Fit(parameters, labels=labels, compare="modality" if len(arms) > 1 else "")

    def simulate(self, scenario: RoeMetz, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        data = self._dataset(*scenario.draw(replicates, rng), self._arms(scenario), _numbered(scenario))
        if scenario.lesions > 1:
            data["cluster"] = ("patient", np.arange(scenario.n).repeat(scenario.lesions))
        return data

    def size_limits(self, size: str) -> tuple[int, int]:
        """Power levels off along either axis, so a search must stop while it is still quick."""
        return (2, 100) if size == "readers" else (10, 5000)

    def block_size(self, scenario: RoeMetz) -> int:
        return int(np.clip(100_000 // scenario.readings, 1, 500))


def _numbered(scenario: RoeMetz) -> list[str]:
    return [str(number) for number in range(1, scenario.readers + 1)]
