"""The design of a meta-analysis: one two-by-two table a study."""

from collections.abc import Collection
from functools import partial
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import Array, Column, Design, Fit, InputError, Problem, Table
from dxeval_meta.contradictions import contradictions, same_patients
from dxeval_meta.naming import one_row_a_test, refuse_unnamed_repeats, study_labels
from dxeval_meta.rebuilding import rebuilt_successes
from dxeval_meta.revman import read_rm5
from dxeval_meta.scenarios import Population, Scenario
from dxeval_meta.studies import CELLS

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
    _optional("year", ("publication year", "pub year"), doc="Added to the study's name."),
    _count("tp", ("true positive", "true positives", "true pos", "n tp"), doc="True positives."),
    _count("fp", ("false positive", "false positives", "false pos", "n fp"), doc="False positives."),
    _count("fn", ("false negative", "false negatives", "false neg", "n fn"), doc="False negatives."),
    _count("tn", ("true negative", "true negatives", "true neg", "n tn"), doc="True negatives."),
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
)
#: For each arm: its right and wrong results, and the rate and group size that can stand in for them.
_ARMS = (("tp", "fn", "sensitivity", "diseased"), ("tn", "fp", "specificity", "healthy"))
_RATE_OF = {group: rate for *_, rate, group in _ARMS}
_FIND_IT = "A count is missing. Find it in the study's report, or leave the row out with `where`."


@frozen(kw_only=True)
class MetaAnalysis(Design):
    """A review of studies that each give a two-by-two table of test result against true status.

    Parameters
    ----------
    independent
        Treat rows that share a label as different patients. Otherwise a repeated study is refused.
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
    fixed_columns: ClassVar = _COLUMNS
    formats: ClassVar = {".rm5": read_rm5}

    independent: bool = False

    def arrange(self, table: Table) -> Table:
        table = one_row_a_test(table)
        column, labels = study_labels(table)
        return table.named("study", labels) if column else table

    def select(self, table: Table) -> Table:
        cells, _ = _cells(table)
        return table.keep(np.sum(list(cells.values()), axis=0) > 0, "no patients")

    def read(self, table: Table) -> xr.Dataset:
        cells, rebuilt = _cells(table)
        label_column, labels = study_labels(table)
        if label_column:
            advice = "The name is missing. If this row is from the study above, repeat its name."
            table.refuse(table.text(label_column) == "", label_column, advice)
        elif not self.independent:
            refuse_unnamed_repeats(table)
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
        cautions = [
            *contradictions(table, cells, labels),
            *([] if self.independent else same_patients(cells, labels)),
        ]
        return xr.Dataset(
            {cell: (("replicate", "study"), cells[cell][None]) for cell in CELLS}
            | {"study_label": ("study", labels), "study_row": ("study", np.asarray(table.lines))},
            attrs={
                "notes": notes,
                "cautions": cautions,
                "source": table.source,
                "label_column": table.header(label_column),
            },
        )

    def units(self, data: xr.Dataset) -> Collection[str]:
        return () if self.independent else set(data["study_label"].values)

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


def _cells(table: Table) -> tuple[dict[str, Array], Array]:
    """The four counts, with zeros for an empty arm, and which rows had to be rebuilt."""
    cells: dict[str, Array] = {}
    rebuilt = np.zeros(len(table), dtype=bool)
    for *names, rate, group in _ARMS:
        absent, sized = [name for name in names if not table.has(name)], table.has(group)
        if absent and not (sized and (len(absent) == 1 or table.has(rate))):
            message = (
                f"There is no column {absent[0].upper()} among {', '.join(table.names)}. Give TP, FP, FN and "
                "TN, or else sensitivity, specificity, diseased and healthy. If it has another name, write "
                f"`data: {{path: ..., columns: {{{absent[0]}: its name}}}}`."
            )
            raise InputError(Problem(message, table.source))
        counts = np.array([np.full(len(table), np.nan) if n in absent else table.counts(n) for n in names])
        blank = np.isnan(counts).all(axis=0)
        if len(absent) == 1:
            _complete(table, counts, names.index(absent[0]), group, blank)
        if table.has(rate) and sized and blank.any():
            rebuilt |= _rebuild(table, counts, rate, group)
        elif table.has(rate) and blank.any():
            table.refuse(
                blank & (table.text(rate) != ""), rate, f"This needs the counts, or a column {group!r}."
            )
        for name, missing in zip(names, np.isnan(counts) & ~blank, strict=True):
            table.refuse(missing, name if table.has(name) else group, _FIND_IT)
        table.refuse(
            np.isin(counts, (999, 9999)).sum(axis=0) == 2,
            names[0],
            f"These counts look like a code. {_FIND_IT}",
        )
        cells |= dict(zip(names, np.nan_to_num(counts), strict=True))
    return cells, rebuilt


def _complete(table: Table, counts: Array, lacking: int, group: str, blank: Array) -> None:
    """Fill in the count that an arm's other count and its size leave."""
    patients = table.counts(group)
    counts[lacking] = patients - counts[1 - lacking]
    table.refuse(counts[lacking] < 0, group, "This is fewer than the patients in one of its cells.")
    table.refuse(blank & (patients > 0) & (not table.has(_RATE_OF[group])), group, _FIND_IT)


def _rebuild(table: Table, counts: Array, rate: str, group: str) -> Array:
    """Fill in an arm's two counts where both are blank and its rate is reported. Returns those rows."""
    blank, patients, given = np.isnan(counts).all(axis=0), table.counts(group), table.text(rate) != ""
    table.refuse(blank & given & np.isnan(patients), group, f"The group size is needed to use the {rate}.")
    table.refuse(blank & ~given & (patients > 0), rate, "This is missing, and so are the counts.")
    rows = blank & given & (patients > 0)
    if rows.any():
        right = rebuilt_successes(table, rate, patients, rows)
        counts[:, rows] = right[rows], (patients - right)[rows]
    return rows
