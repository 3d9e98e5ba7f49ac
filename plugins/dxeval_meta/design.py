"""The design of a meta-analysis: one two-by-two table a study."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    CELL_COLUMNS,
    Analysis,
    Array,
    Column,
    Design,
    Draft,
    Fit,
    InputError,
    Survey,
    Table,
    Vocabulary,
)
from dxeval.reporting import formula_in_words
from dxeval_meta.agreement import corrects_reference
from dxeval_meta.certainty import Certainty
from dxeval_meta.participants import participants
from dxeval_meta.quadas import DOMAINS, DomainName
from dxeval_meta.reading import drafts
from dxeval_meta.reading.cells import cells_of
from dxeval_meta.reading.contradictions import contradictions, refuse_sums, same_patients
from dxeval_meta.reading.joint import summed_to_margins
from dxeval_meta.reading.judgements import judgements_of, unread_judgements, with_standard_judgements
from dxeval_meta.reading.links import similar_labels, unequal_groups, without_copies
from dxeval_meta.reading.naming import one_row_a_test, refuse_unnamed_repeats, study_labels
from dxeval_meta.reading.revman import read_rm5
from dxeval_meta.reading.rules import rules_of
from dxeval_meta.scenarios import Population, Scenario
from dxeval_meta.studies import CELLS, RATES

_optional = partial(Column, required=False)
_count = partial(Column, required=False, additive=True)
_COLUMNS = (
    _optional(
        "study",
        ("study id", "study name", "study names", "study label", "studlab", "author year", "trial"),
        doc="The study's name. Without it, `author` or `id` serves, or else the row number.",
    ),
    _optional("author", ("authors", "first author"), doc="Names the study, with `year`."),
    _optional("id", ("name", "names"), doc="Names the study, if nothing else does."),
    _optional(
        "year", ("publication year", "year of publication", "pub year"), doc="Added to the study's name."
    ),
    *(evolve(column, required=False) for column in CELL_COLUMNS),
    _optional("sensitivity", ("sens",), doc="With `diseased`, in place of TP and FN."),
    _optional("specificity", ("spec",), doc="With `healthy`, in place of TN and FP."),
    _count(
        "diseased",
        ("n diseased", "cases", "n cases", "with disease", "disease present"),
        doc="Patients with the condition, in place of TP or FN.",
    ),
    _count(
        "healthy",
        ("n healthy", "controls", "n controls", "non diseased", "without disease", "disease absent"),
        doc="Patients without the condition, in place of TN or FP.",
    ),
    *(_optional(name, doc=f"{domain.title}: low, high or unclear.") for name, domain in DOMAINS.items()),
)

_BY_REFERENCE = {"patients with disease": "patients positive by the reference", "without disease": "negative"}
_WORDS = {
    "meta_analysis": "meta-analysis",
    "covariate": "no effect of the covariate",
    "funnel_asymmetry": "a symmetric funnel plot (Deeks)",
    "equal_variances": "tests vary alike between studies",
    "sensitivity_at_specificity": "sensitivity",
    "box_cox_power": "Box–Cox λ",
    "i_squared": "I², joint",
    "i_squared_sensitivity": "I², sensitivity",
    "i_squared_specificity": "I², specificity",
}


@frozen(kw_only=True)
class MetaAnalysis(Design):
    """A review of studies that each give a two-by-two table of test result against true status.

    Parameters
    ----------
    independent
        Treat rows that share a label as different patients. Otherwise a repeated study is refused.
    certainty
        Your own GRADE ratings, for the summary of findings.
    colour_by
        The QUADAS domain that colours the studies in an ROC plot. By default, the one with most studies at
        high risk of bias.
    """

    name: ClassVar[str] = "meta_analysis"
    row_dim: ClassVar[str] = "study"
    scenario_type: ClassVar[Any] = Scenario
    default_estimands: ClassVar[tuple[str, ...]] = (
        "sensitivity",
        "specificity",
        "prevalence",
        "ppv",
        "npv",
        "lr_positive",
        "lr_negative",
        "diagnostic_odds_ratio",
    )
    tests_share_tally: ClassVar[bool] = False
    fixed_columns: ClassVar = _COLUMNS
    formats: ClassVar = {".rm5": read_rm5}

    independent: bool = False
    certainty: Certainty = field(factory=Certainty)
    colour_by: DomainName | None = None

    @classmethod
    def draft(cls, survey: Survey) -> Draft:
        return drafts.review(survey, cls())

    def arrange(self, table: Table) -> Table:
        table = with_standard_judgements(summed_to_margins(one_row_a_test(table)))
        column, labels = study_labels(table)
        return table.named("study", labels) if column else table

    def select(self, table: Table) -> Table:
        cells, _ = cells_of(table)
        table = table.keep(np.sum(list(cells.values()), axis=0) > 0, "no patients")
        return table if self.independent else without_copies(table)

    def read(self, table: Table) -> xr.Dataset:
        cells, rebuilt = cells_of(table)
        judgements = judgements_of(table)
        if self.colour_by and self.colour_by not in judgements:
            raise InputError(f"`colour_by` names {self.colour_by}, but no column has those judgements.")
        label_column, labels = study_labels(table)
        if label_column:
            advice = "The name is missing. If this row is from the study above, repeat its name."
            table.refuse(table.text(label_column) == "", label_column, advice)
        elif not self.independent:
            refuse_unnamed_repeats(table)
        if not self.independent:
            refuse_sums(table, cells, label_column or next(filter(table.has, (*CELLS, "diseased"))))
        labels = np.where(labels == "", [f"Row {line}" for line in table.lines], labels)
        one_arm = (cells["tp"] + cells["fn"] == 0) | (cells["fp"] + cells["tn"] == 0)
        notes = [
            f"{wording}: {', '.join(labels[rows])}."
            for wording, rows in [
                ("Counts were rebuilt from sensitivity, specificity and group sizes for", rebuilt),
                ("Studies with only diseased or only healthy patients inform that arm alone", one_arm),
            ]
            if rows.any()
        ]
        cautions = list(contradictions(table, cells, labels))
        if not self.independent:
            cautions += same_patients(cells, labels)
            cautions += [*unequal_groups(cells, labels), *similar_labels(table, labels)]
        return xr.Dataset(
            {cell: (("replicate", "study"), cells[cell][None]) for cell in CELLS}
            | {"study_label": ("study", labels), "study_row": ("study", np.asarray(table.lines))}
            | {name: ("study", words) for name, words in judgements.items()}
            | rules_of(table),
            attrs={
                "notes": [*notes, *unread_judgements(table)],
                "cautions": cautions,
                "source": table.source,
                "label_column": table.header(label_column),
            },
        )

    def units(self, data: xr.Dataset) -> Collection[str]:
        return () if self.independent else set(data["study_label"].values)

    def default_estimators(self, source: Any) -> Sequence[str]:
        return ["bivariate"]

    def tally(self, data: xr.Dataset) -> Mapping[str, Array]:
        studies, diseased, healthy = participants([data], self.independent)
        return {"studies": studies, "patients with disease": diseased, "without disease": healthy}

    def vocabulary(self, analysis: Analysis) -> Vocabulary:
        fits = [run.fit for run in analysis.runs if run.fit]
        terms = {str(each) for fit in fits for dim in fit.labels.keys() - {"fpr"} for each in fit.labels[dim]}
        plain = {term: formula_in_words(term) for term in terms if "C(" in term}
        shares = [f"{whose}_{rate}" for whose in ("predicted", "reference") for rate in RATES]
        # Nobody knows how many had the disease, once the reference standard is doubted.
        doubted = any(map(corrects_reference, analysis.estimators.values()))
        return Vocabulary(_WORDS | plain, shares, _BY_REFERENCE if doubted else {})

    def truth(self, scenario: Scenario, needs: Collection[str]) -> Fit:
        return scenario.truth()

    def simulate(self, scenario: Scenario, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        if not isinstance(scenario, Population):
            raise InputError(
                f"A {scenario.name} scenario is one test, not a population of studies. "
                "To simulate reviews, use the type bivariate or hsproc."
            )
        return scenario.draw(replicates, rng)

    def block_size(self, scenario: Scenario) -> int:
        return int(np.clip(2500 // getattr(scenario, "studies", 1), 1, 100))
