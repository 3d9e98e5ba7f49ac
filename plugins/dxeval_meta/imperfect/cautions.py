"""Reasons to doubt a correction for the reference's errors."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import xarray as xr

from dxeval import Array, Caution, Design, Table, in_yaml, listed
from dxeval_meta.cautions import CASE_CONTROL, ignored_pairing
from dxeval_meta.imperfect.inputs import both_results
from dxeval_meta.imperfect.priors import ReferencePriors, prior_interval
from dxeval_meta.imperfect.summaries import by_reference

_FEWEST_STUDIES = 5
_WIDEST_PRIOR = 0.6
_REFERENCE_COLUMNS = ("reference", "reference_standard", "reference_test", "gold_standard")

UNCORRECTED = Caution(
    "uncorrected",
    "The one study's results are against its reference standard, and are not corrected for that standard's "
    "errors. Do not compare them with corrected results. `latent_class` can correct a single study.",
    "serious",
)
_RELIANCE = Caution(
    "rests_on_priors",
    "The correction rests on your priors for the reference standard, and more studies would not change that. "
    "In simulations where the prior put its sensitivity at 80% and it was really 65%, 95% intervals for "
    "specificity covered the truth as little as 86% of the time. Try other priors with `vary`.",
    "minor",
)
_SAMPLING = Caution(
    CASE_CONTROL.kind,
    "The correction needs consecutive or random patients. Case-control studies, which choose patients by the "
    "reference's result, distort the prevalence, and sensitivity and specificity with it. Leave them out.",
    "minor",
)


def always(data: xr.Dataset, design: Design) -> list[Caution]:
    return [*ignored_pairing(data, design), _RELIANCE, _SAMPLING]


def on_priors(
    priors: ReferencePriors, references: Sequence[str], draws: Mapping[str, Array]
) -> Iterator[Caution]:
    vague, contradicted = [], []
    for rate, reference, values in by_reference(draws, references):
        if prior := priors.of_reference(rate, reference):
            name = f"the {rate.removeprefix('reference_')} of {reference or 'the reference standard'}"
            _, lower, upper = prior_interval(prior)
            if upper - lower > _WIDEST_PRIOR:
                vague.append(name)
            if not lower <= np.median(values) <= upper:
                contradicted.append(name)
    if vague:
        yield Caution(
            "vague_prior",
            f"The prior says little about {listed(vague)}, and the counts cannot make up for that. The "
            "answer then rests on the model's assumptions about how studies differ. Give a narrower prior "
            "if you can.",
        )
    if contradicted:
        yield Caution(
            "prior_conflict",
            f"The estimate of {listed(contradicted)} is outside the prior's 95% range. Either the prior or "
            "the model does not suit these studies. Check the prior, and try others with `vary`.",
            "serious",
        )


def on_studies(data: xr.Dataset, counts: Array) -> Iterator[Caution]:
    complete = both_results(counts)
    if not complete.all():
        yield Caution(
            "one_arm",
            f"In {listed(data['study_label'].values[~complete], 5)}, all patients had the same result of the "
            "reference standard. They are taken to have been chosen for it, from a setting like the others'.",
            "minor",
        )
    if complete.sum() < _FEWEST_STUDIES:
        yield Caution(
            "few_studies",
            f"Only {complete.sum()} studies have both results of the reference standard, so the intervals "
            "also depend on the priors for how much studies differ.",
        )


def unused_column(table: Table | None) -> Iterator[Caution]:
    """A column `reference` is as often the citation as the standard, so it is never used on a guess."""
    for name in _REFERENCE_COLUMNS:
        if table is not None and table.has(name) and len(set(table.identities(name))) > 1:
            header = table.header(name)
            yield Caution(
                "unused_reference",
                f"The column {header!r} was not used, and all studies are taken to share one reference "
                f"standard. If it names their standards, give the estimator `reference: {in_yaml(header)}`.",
            )
