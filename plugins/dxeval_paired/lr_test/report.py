"""The report's words on paired tests."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dxeval import Analysis, Listing, Section
from dxeval.reporting import Citation, asked_rows, format_label, p_phrase, sample_of, stated
from dxeval_paired.lr_test import tables, unverified
from dxeval_paired.lr_test.appraisal import SHOWN
from dxeval_paired.lr_test.figures import charts
from dxeval_paired.lr_test.findings import PairedFindings

_STATISTICS = {
    "score": "Rao's score test of equal sensitivities and specificities",
    "likelihood_ratio": "the likelihood-ratio test of equal sensitivities and specificities",
    "wald": "a Wald test on the likelihood ratios (Marín Jiménez and Roldán Nofuentes)",
    "log_wald": "a Wald test on the log likelihood ratios",
}
_FOLLOW_UPS = {
    "moderated": "z tests on the log likelihood ratios, after adding small prior counts",
    "wald": "z tests on the likelihood ratios",
    "log_wald": "z tests on the log likelihood ratios",
}
_ADJUSTMENTS = {
    "holm": "adjusted by Holm's (1979) method",
    "hochberg": "adjusted by Hochberg's (1988) method",
    "bonferroni": "adjusted by Bonferroni's method",
    "none": "with no adjustment for their number",
}
_MISSING_AT_RANDOM = (
    "Among patients with the same recorded results, the verified are like the unverified. The data "
    "cannot check this. If symptoms or other tests led to verification, some bias remains."
)
_ASSUMPTIONS = (
    "The reference standard is never wrong.",
    "Patients are independent, and sampled from the population in which the tests will be used. "
    "Predictive values and prevalence do not hold for a case-control sample.",
)
BEGG = Citation(
    "Begg CB, Greenes RA",
    1983,
    "Assessment of diagnostic tests when disease verification is subject to selection bias. Biometrics "
    "39:207–215.",
)
#: By the option's value that calls for each.
_SOURCES = {
    "hochberg": Citation(
        "Hochberg Y",
        1988,
        "A sharper Bonferroni procedure for multiple tests of significance. Biometrika 75:800–802.",
    ),
    "holm": Citation(
        "Holm S",
        1979,
        "A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics "
        "6:65–70.",
    ),
    "wald": Citation(
        "Marín Jiménez AE, Roldán Nofuentes JA",
        None,
        "Poster on a global hypothesis test for the likelihood ratios of multiple binary diagnostic tests "
        "with ignorable missing data. University of Granada.",
    ),
}


def section(analysis: Analysis) -> list[Section]:
    """Words and figures follow the first lr_test; any others differ only in their tests."""
    every = [found for found in PairedFindings.of(analysis) if found.estimator.name == "lr_test"]
    if not (groups := [found for found in every if found.title == every[0].title]):
        return []
    estimators, partial = (
        {found.title: found.estimator for found in every},
        any(found.partial for found in groups),
    )
    chosen = [option for each in estimators.values() for option in (each.statistic, each.adjustment)]
    sources = [_SOURCES[option] for option in chosen if option in _SOURCES and len(groups[0].names) > 1]
    main = Section(
        answer=_answer(groups[0]),
        remark=_remark(groups[0]),
        figures=[
            chart
            for n, found in enumerate(groups, 1)
            for chart in charts(found, f"_{n}" if found.group else "")
        ],
        tables=[table for found in groups for table in _tables(found)],
        diagnostics=[item for found in groups for item in _diagnostics(found)],
        assumptions=[_of_unverified(groups[0]), *_ASSUMPTIONS] if partial else _ASSUMPTIONS,
        methods=" ".join(_methods(groups[0], partial, estimators)),
        references=[BEGG, *sources] if partial else sources,
    )
    doubts = (unverified.section(found, f"_{n}" if found.group else "") for n, found in enumerate(groups, 1))
    return [main, *filter(None, doubts)]


def _of_unverified(found: PairedFindings) -> str:
    if (odds_ratio := found.estimator.unverified_odds_ratio) == 1:
        return _MISSING_AT_RANDOM
    return (
        f"Among patients with the same recorded results, the unverified have {odds_ratio:g} times the odds "
        "of disease of the verified. The data cannot check this."
    )


def _tables(found: PairedFindings) -> Iterator[Listing]:
    if not found.identified:
        yield tables.bounds_table(found)
        if len(found.names) > 1 and found.rows("relative_sensitivity")["estimate"].notna().any():
            yield tables.screening_table(found)


def _diagnostics(found: PairedFindings) -> list[str | Listing]:
    said = any(caution.kind == "fragile" for caution in found.fit.cautions)
    thinnest = [] if said else [found.lead + text for text in found.fit.details.get("thinnest", ())]
    return [
        *thinnest,
        *tables.convention_table(found),
        tables.robustness_table(found),
        tables.counts_table(found),
    ]


def _threshold(found: PairedFindings) -> str:
    return f"at the {100 * (1 - found.analysis.level):.4g}% level"


def _answer(found: PairedFindings) -> str:
    analysis = found.analysis
    if not found.identified:
        whose = "each test" if len(found.names) > 1 else format_label(found.names[0])
        return f"In {sample_of(analysis)}, the accuracy of {whose} cannot be estimated, but only bounded."
    clauses = stated(analysis, asked_rows(analysis, found.title, SHOWN), "test")
    corrected = " after correction for verification," if found.partial else ""
    return f"In {sample_of(analysis)},{corrected} {clauses}." if clauses else ""


def _remark(found: PairedFindings) -> str:
    if len(found.names) < 2:
        return ""
    overall, alpha = found.tests("global").iloc[0], 1 - found.analysis.level
    if np.isnan(overall["p_value"]):
        return "The global test of whether the tests differ is undefined."
    figures = f"χ² = {overall['statistic']:.2f} on {overall['df']:.0f} df, {p_phrase(overall['p_value'])}"
    if found.analysis.level != 0.95:
        figures += f", judged {_threshold(found)}"
    if overall["p_value"] >= alpha:
        return f"The global test shows neither that the tests differ ({figures}) nor that they are equal."
    return f"By the global test, the tests differ in accuracy ({figures})."


def _methods(first: PairedFindings, partial: bool, estimators: Mapping[str, Any]) -> Iterator[str]:
    yield "Sensitivity, specificity and likelihood ratios were estimated by maximum likelihood."
    if partial:
        given = [*first.names, *getattr(first.analysis.design, "strata", ())]
        yield (
            "Partial verification was corrected for by the method of Begg and Greenes (1983), conditioning "
            f"on {', '.join(given)}{' jointly' if len(given) > 1 else ''}."
        )
        if (odds_ratio := first.estimator.unverified_odds_ratio) != 1:
            yield (
                f"The odds of disease among the unverified were taken to be {odds_ratio:g} times the "
                "verified's."
            )
    yield (
        f"The {first.confidence} intervals are quantiles of {first.estimator.draws:,} "
        "draws from Dirichlet and beta distributions, with mid-p-type prior counts. The p-value beside a "
        "comparison inverts its interval, so it may differ from a test of the same pair."
    )
    for title, estimator in estimators.items() if len(first.names) > 1 else ():
        yield (
            f"{f'For {format_label(title)}, the' if len(estimators) > 1 else 'The'} tests were compared by "
            f"{_STATISTICS[estimator.statistic]}, on {2 * len(first.names) - 2} degrees of freedom. "
            f"If it was significant {_threshold(first)}, pairs were compared by "
            f"{_FOLLOW_UPS[estimator.pairwise_statistic]}, {_ADJUSTMENTS[estimator.adjustment]}."
        )
