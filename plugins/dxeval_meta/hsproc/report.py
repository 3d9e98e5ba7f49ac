"""HSPROC's part of the report."""

from collections.abc import Iterator, Sequence

from dxeval import Analysis, Draws, Listing, Section
from dxeval.mcmc import VEHTARI, convergence
from dxeval.reporting import (
    YUE,
    Citation,
    format_estimate,
    format_number,
    format_percent,
    formula_in_words,
    heading,
)
from dxeval_meta.hsproc import figures
from dxeval_meta.hsproc.evidence import format_chance
from dxeval_meta.hsproc.review import CORRELATIONS, INTERCEPTS, POSITIVE
from dxeval_meta.hsproc.series import PosteriorSeries
from dxeval_meta.hsproc.summaries import PREDICTED
from dxeval_meta.report.series import answer, chosen_prevalences, listing
from dxeval_meta.studies import RATES, distinct_labels

_MOST_IN_WORDS = 2
_ASSUMPTIONS = (
    "HSPROC assumes that the marker, after some monotone transformation, has Lomax distributions of one "
    "shape in the diseased and the healthy, and that studies differ in threshold, accuracy and prevalence "
    "independently and normally.",
    "HSPROC's curve is drawn over the observed false positive rates only. Its shape rests on differences "
    "between studies, and on the prior of β when those are small.",
)
_OF_MARKERS = (
    "Each marker has its own HSPROC curve. A study's choice of markers is taken to be unrelated to how they "
    "would perform in it, and a patient's results on different markers to be independent, given the disease."
)
_REFERENCES = (
    YUE,
    Citation(
        "Shiu SY, Gatsonis C",
        2008,
        "The predictive receiver operating characteristic curve for the joint assessment of the positive "
        "and negative predictive values. Philosophical Transactions of the Royal Society A 366:2313–2333.",
    ),
    VEHTARI,
)


def section(analysis: Analysis, kind: type) -> Section | None:
    if not (series := PosteriorSeries.of(analysis, kind)):
        return None
    fits = [each for each in series if not each.position]
    own = [each for each in series if each.run is series[0].run]
    # Traces are slow to draw, so beyond the first, only doubtful fits get them.
    traces = [figures.trace_chart(each) for each in fits if each is fits[0] or each.run.unconverged]
    return Section(
        answer=answer(series[0], ("sensitivity", "specificity", "ppv", "npv")),
        remark=" ".join(filter(None, [_predictive_values(own), _heterogeneity(own)])),
        tables=_correlations(fits),
        figures=figures.curve_charts(series, chosen_prevalences(analysis)),
        diagnostics=[*convergence(fits), *traces, _shrunken(fits)],
        assumptions=[*_ASSUMPTIONS, *([_OF_MARKERS] if any(each.estimator.test for each in fits) else [])],
        methods=_methods(fits),
        references=_REFERENCES,
    )


def _heterogeneity(own: Sequence[PosteriorSeries]) -> str:
    """How much studies differ. With many levels, it is said of the first alone."""
    sentences = []
    for each in own if len(own) <= _MOST_IN_WORDS else own[:1]:
        theta, alpha = (format_number(each.interval(sd)[0], 2) for sd in POSITIVE[1:3])
        sensitivity, specificity = (format_percent(*each.interval(name)) for name in PREDICTED[:2])
        sentences.append(
            f"{f'For {each.label}, studies' if each.label else 'Studies'} differ with an SD of {theta} in "
            f"threshold and {alpha} in accuracy, so that a new study's sensitivity is predicted to be "
            f"{sensitivity} and its specificity {specificity}."
        )
    return " ".join(sentences)


def _predictive_values(own: Sequence[PosteriorSeries]) -> str:
    """At which prevalence the predictive values hold; or of two levels, which predicts better."""
    first = own[0]
    if len(own) == 1:
        pooled = any(each.name in ("ppv", "npv") and not each.grid() for each in first.analysis.estimands)
        prevalence = format_percent(*first.interval("prevalence"))
        return f"The predictive values are at the pooled prevalence, {prevalence}." if pooled else ""
    if len(own) > 2:
        return ""
    ppv, npv = first.differences(["ppv", "npv"]).to_dict("records")
    # The analysis's `versus` decides which of the two comes first.
    names = {each.level: each.full_name for each in own}
    shared = "each one's own" if first.estimator.prevalence else "the pooled"
    return (
        f"At {shared} prevalence, the probability that {names[ppv['level']]} has a higher PPV than "
        f"{names[ppv['versus']]} is {format_chance(ppv['probability_greater'])}, and a higher NPV "
        f"{format_chance(npv['probability_greater'])}."
    )


def _correlations(fits: Sequence[PosteriorSeries]) -> list[Listing]:
    rows = []
    for each in (each for each in fits if "studies_with_both" in each.fit.details):
        pairs = each.fit.details["pairs"]
        for pair, studies in zip(pairs, each.fit.details["studies_with_both"], strict=True):
            where = {"markers": pair} if len(pairs) > 1 else {}
            theta, alpha = (format_estimate(*each.interval(name, **where)) for name in CORRELATIONS)
            cells = {
                "Markers": pair,
                "Studies with both": str(studies),
                "Thresholds": theta,
                "Accuracies": alpha,
            }
            rows.append((each, each.group, cells))
    caption = (
        f"HSPROC: correlations between markers across studies, with {fits[0].confidence} credible intervals."
    )
    return [listing(caption, rows, "marker_correlations")] if rows else []


def _shrunken(fits: Sequence[PosteriorSeries]) -> Listing:
    rows = [
        (
            each,
            each.group,
            {"Study": label}
            | {
                heading(rate): format_percent(*each.fit.details[f"shrunken_{rate}"][:, study])
                for rate in RATES
            },
        )
        for each in fits
        for study, label in enumerate(each.fit.details.get("row_label", distinct_labels(each.data)))
    ]
    return listing(
        "HSPROC: each study's shrunken estimates, which borrow from the other studies, with "
        f"{fits[0].confidence} credible intervals.",
        rows,
        "shrunken",
    )


def _methods(fits: Sequence[PosteriorSeries]) -> str:
    return " ".join(
        [
            "Studies were pooled with the Bayesian hierarchical summary predictive ROC (HSPROC) model (Yue "
            "2017), which has a multinomial likelihood, normal random effects on threshold, accuracy and "
            "logit prevalence, and a monotone predictive ROC curve (Shiu and Gatsonis 2008).",
            *_settings(fits),
            "Convergence was judged by rank-normalised R-hat, bulk and tail effective sample sizes (Vehtari "
            "and others 2021) and divergent transitions. Estimates are posterior medians with central "
            f"{fits[0].confidence} credible intervals; curves are pointwise medians.",
        ]
    )


def _settings(fits: Sequence[PosteriorSeries]) -> Iterator[str]:
    """What was run. Fits that share a sentence say it once."""
    for describe in (_covariates, _priors, _sampling):
        sharing: dict[str, list[str]] = {}
        for fitted in fits:
            sharing.setdefault(describe(fitted), []).append(fitted.fit_name)
        for sentence, names in sharing.items():
            if sentence:
                yield f"{sentence} ({'; '.join(names)})." if len(sharing) > 1 else f"{sentence}."


def _covariates(fitted: PosteriorSeries) -> str:
    if "pairs" in fitted.fit.details:
        return (
            "Each marker had its own means, SDs and shape. Within a study the markers shared one prevalence, "
            "and their thresholds were correlated, as were their accuracies, with uniform priors on the "
            "correlation matrices"
        )
    terms = [
        f"{formula_in_words(str(formula))} on {effect}"
        for effect, formula in fitted.estimator.formulas.items()
        if formula
    ]
    return f"Covariates were {' and '.join(terms)}" if terms else ""


def _priors(fitted: PosteriorSeries) -> str:
    priors = fitted.estimator.priors
    sharing: dict[str, list[str]] = {}
    for name in (*INTERCEPTS, *POSITIVE):
        sharing.setdefault(str(getattr(priors, name)), []).append(name)
    said = [f"{prior} for {', '.join(names)}" for prior, names in sharing.items()]
    if any(fitted.estimator.formulas.values()):
        slope = (
            f"{priors.gamma} per unit" if priors.gamma else "normal (mean 0, SD 100) per SD of the covariate"
        )
        said.append(f"{slope} for coefficients, with the intercepts' priors at the covariates' means")
    return f"Priors were {'; '.join(said)}"


def _sampling(fitted: PosteriorSeries) -> str:
    draws, details = fitted.fit.spread, fitted.fit.details
    assert isinstance(draws, Draws)
    thinned = f", keeping one transition in {details['thinning'][0]}" if details["thinning"][0] > 1 else ""
    return (
        f"Hamiltonian Monte Carlo (BlackJAX) gave {draws.chains} chains of "
        f"{len(draws.values['beta']) // draws.chains:,} draws after {details['warmup'][0]:,} warm-up "
        f"transitions{thinned}"
    )
