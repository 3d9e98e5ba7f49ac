"""The report's words on paired tests."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dxeval import Analysis, Listing, Section, format_number
from dxeval.reporting import Citation, format_intervals, p_phrase
from dxeval_paired.lr_test import tables
from dxeval_paired.lr_test.appraisal import SHOWN
from dxeval_paired.lr_test.figures import charts
from dxeval_paired.lr_test.findings import RATIOS, PairedFindings
from dxeval_paired.parameters import WORDS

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


def section(analysis: Analysis) -> Section | None:
    """Words and figures follow the first lr_test; any others differ only in their tests."""
    every = [found for found in PairedFindings.of(analysis) if found.estimator.name == "lr_test"]
    if not (groups := [found for found in every if found.title == every[0].title]):
        return None
    estimators, partial = (
        {found.title: found.estimator for found in every},
        any(found.partial for found in groups),
    )
    chosen = [option for each in estimators.values() for option in (each.statistic, each.adjustment)]
    sources = [_SOURCES[option] for option in chosen if option in _SOURCES and len(groups[0].names) > 1]
    return Section(
        answer=" ".join(found.lead + _answer(found) for found in groups),
        figures=[
            chart
            for n, found in enumerate(groups, 1)
            for chart in charts(found, f"_{n}" if found.group else "")
        ],
        tables=[table for found in groups for table in _tables(found)],
        diagnostics=[item for found in groups for item in _diagnostics(found)],
        assumptions=[_MISSING_AT_RANDOM, *_ASSUMPTIONS] if partial else _ASSUMPTIONS,
        methods=" ".join(_methods(groups[0], partial, estimators)),
        references=[BEGG, *sources] if partial else sources,
    )


def _tables(found: PairedFindings) -> Iterator[Listing]:
    yield tables.accuracy_table(found)
    if len(found.names) > 1:
        yield tables.pairwise_table(found)
        if not found.identified and found.rows("relative_sensitivity")["estimate"].notna().any():
            yield tables.screening_table(found)


def _diagnostics(found: PairedFindings) -> list[str | Listing]:
    thinnest = [found.lead + text for text in found.fit.details.get("thinnest", ())]
    return [*thinnest, tables.robustness_table(found), tables.counts_table(found)]


def _threshold(found: PairedFindings) -> str:
    return f"at the {100 * (1 - found.analysis.level):.4g}% level"


def _answer(found: PairedFindings) -> str:
    if len(found.names) > 1:
        bounded = (
            "" if found.identified else "Each test's own accuracy cannot be estimated, but only bounded."
        )
        detail = _two_tests(found) if len(found.names) == 2 else _several_tests(found)
        return " ".join(filter(None, [_overall(found), *detail, bounded]))
    if not found.identified:
        return f"The accuracy of {found.names[0]} cannot be estimated from these data, but only bounded."
    shown = [f"{WORDS[name]} {format_intervals(found.rows(name))[0]}" for name in SHOWN]
    corrected = "Corrected for verification, " if found.partial else ""
    return f"{corrected}{found.names[0]} has {', '.join(shown[:-1])} and {shown[-1]}."


def _overall(found: PairedFindings) -> str:
    overall, alpha = found.tests("global").iloc[0], 1 - found.analysis.level
    if np.isnan(overall["p_value"]):
        return f"The global test is undefined. {overall['note']}"
    figures = (
        f"χ² = {format_number(overall['statistic'])} on {overall['df']:.0f} df, "
        f"{p_phrase(overall['p_value'])}"
    )
    if found.analysis.level != 0.95:
        figures += f", judged {_threshold(found)}"
    if overall["p_value"] >= alpha:
        return (
            f"These data do not show that the tests differ in accuracy ({figures}), nor that they are equal."
        )
    return f"The tests differ in accuracy ({figures})."


def _two_tests(found: PairedFindings) -> list[str]:
    first, second = found.names
    sentences = []
    for measure, (name, hypothesis) in RATIOS.items():
        rows, p_value = found.rows(name), found.tests(hypothesis)["p_adjusted"].iloc[0]
        if rows["estimate"].notna().all() and not np.isnan(p_value):
            ratio = format_intervals(rows)[0]
            sentences.append(
                f"The ratio of {measure}, {first} to {second}, is {ratio}, adjusted {p_phrase(p_value)}."
            )
    return sentences


def _several_tests(found: PairedFindings) -> list[str]:
    p_values = np.concatenate([found.tests(name)["p_adjusted"] for _, name in RATIOS.values()])
    significant, made = (p_values < 1 - found.analysis.level).sum(), np.isfinite(p_values).sum()
    verdict = f"{significant or 'none'} {'are' if significant > 1 else 'is'} significant"
    sentences = [f"Of {made} pairwise comparisons of likelihood ratios, {verdict}."] if made > 1 else []
    for name, end, sign in (("lr_positive", "highest", 1), ("lr_negative", "lowest", -1)):
        rows = found.rows(name)
        merit = sign * rows["estimate"]
        if len(best := rows[merit == merit.max()]) == 1:
            value = format_intervals(best)[0]
            sentences.append(f"The {end} estimated {WORDS[name]} is {value}, for {best['test'].iloc[0]}.")
    return sentences


def _methods(first: PairedFindings, partial: bool, estimators: Mapping[str, Any]) -> Iterator[str]:
    yield "Sensitivity, specificity and likelihood ratios were estimated by maximum likelihood."
    if partial:
        given = [*first.names, *getattr(first.analysis.design, "strata", ())]
        yield (
            "Partial verification was corrected for by the method of Begg and Greenes (1983), conditioning "
            f"on {', '.join(given)}{' jointly' if len(given) > 1 else ''}."
        )
    yield (
        f"The {first.confidence} intervals are quantiles of {first.estimator.draws:,} "
        "draws from Dirichlet and beta distributions, with mid-p-type prior counts."
    )
    for title, estimator in estimators.items() if len(first.names) > 1 else ():
        yield (
            f"{f'For {title}, the' if len(estimators) > 1 else 'The'} tests were compared by "
            f"{_STATISTICS[estimator.statistic]}, on {2 * len(first.names) - 2} degrees of freedom. "
            f"If it was significant {_threshold(first)}, pairs were compared by "
            f"{_FOLLOW_UPS[estimator.pairwise_statistic]}, {_ADJUSTMENTS[estimator.adjustment]}."
        )
