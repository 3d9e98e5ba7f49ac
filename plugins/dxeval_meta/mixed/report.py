"""What the report says about the bivariate and trivariate models."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd

from dxeval import Analysis, Chart, Listing, Section, listed
from dxeval.reporting import (
    Citation,
    doubt,
    format_label,
    formula_in_words,
    p_phrase,
)
from dxeval_meta.mixed.figures import draw_funnel, draw_influence, draw_summary_roc
from dxeval_meta.mixed.influence import MOST_REFITS
from dxeval_meta.mixed.layout import structure_name
from dxeval_meta.mixed.series import MixedSeries
from dxeval_meta.mixed.summaries import ACCURACY
from dxeval_meta.report.series import answer, chosen_prevalences, listing

_ASSUMPTIONS = (
    "The mixed model takes the studies' true logits of sensitivity and specificity to be jointly normal.",
)
_SOURCES = {
    "bivariate": Citation(
        "Chu H, Cole SR",
        2006,
        "Bivariate meta-analysis of sensitivity and specificity with sparse data: a generalized linear "
        "mixed model approach. Journal of Clinical Epidemiology 59:1331–1332.",
    ),
    "trivariate": Citation(
        "Chu H, Nie L, Cole SR, Poole C",
        2009,
        "Meta-analysis of diagnostic accuracy studies accounting for disease prevalence: alternative "
        "parameterizations and model selection. Statistics in Medicine 28:2384–2399.",
    ),
}
_COMMON_SOURCES = (
    Citation(
        "Deeks JJ, Macaskill P, Irwig L",
        2005,
        "The performance of tests of publication bias and other sample size effects in systematic reviews "
        "of diagnostic test accuracy was assessed. Journal of Clinical Epidemiology 58:882–893.",
    ),
    Citation(
        "Harbord RM, Deeks JJ, Egger M, Whiting P, Sterne JAC",
        2007,
        "A unification of models for meta-analysis of diagnostic accuracy studies. Biostatistics 8:239–251.",
    ),
    Citation(
        "Rutter CM, Gatsonis CA",
        2001,
        "A hierarchical regression approach to meta-analysis of diagnostic test accuracy evaluations. "
        "Statistics in Medicine 20:2865–2884.",
    ),
)


def section(analysis: Analysis, kind: type) -> Section | None:
    """The first mixed model that was fitted gives the answer and the diagnostics."""
    if not (every := MixedSeries.of(analysis, kind)):
        return None
    models = [list(series) for _, series in groupby(every, key=lambda each: each.title)]
    leading = models[0]
    # A second model gets its own plot only if it splits the studies differently.
    plotted: dict[tuple[str, ...], list[MixedSeries]] = {}
    for series in models:
        plotted.setdefault(tuple(each.label for each in series), series)
    figures = [
        Chart(
            f"summary_roc_{number}" if number > 1 else "summary_roc",
            f"Summary ROC plot ({series[0].called}). Studies are sized by sample. The confidence region "
            "is for the summary point, and any prediction region for a new study. The curve spans the "
            f"observed false positive rates.{doubt(each.run for each in series)}",
            partial(draw_summary_roc, series),
            (6.5, 4.4),
        )
        for number, series in enumerate(plotted.values(), start=1)
    ]
    return Section(
        answer=answer(leading[0], (*ACCURACY, "ppv", "npv") if chosen_prevalences(analysis) else ACCURACY),
        remark=_remark(leading[0]),
        figures=figures,
        diagnostics=[*_influence(leading), *_funnel(leading), _likelihoods(every), _revman(leading)],
        assumptions=_ASSUMPTIONS,
        methods=" ".join([*map(_methods, models), _shared_methods(leading[0])]),
        references=[*(_SOURCES[series[0].estimator.name] for series in models), *_COMMON_SOURCES],
    )


def _remark(first: MixedSeries) -> str:
    if not (test := first.fit.hypotheses.get("covariate")):
        return ""
    results = [
        f"{format_label(name).removesuffix(' on sensitivity and specificity')} ({p_phrase(p)})"
        for name, p in zip(first.fit.labels["effect"], test.p_value[0], strict=True)
        if name.endswith("and specificity") and np.isfinite(p)
    ]
    return (
        f"Sensitivity and specificity were tested together for differences by {listed(results)}."
        if results
        else ""
    )


def revman_values(each: MixedSeries) -> dict[str, float]:
    """What RevMan asks for under "Externally calculated parameters", by the names that it uses."""
    between, means = each.between_studies, each.covariance_of_means
    return {
        "E(logitSe)": each.means[0],
        "E(logitSp)": each.means[1],
        "Var(logitSe)": between[0, 0],
        "Var(logitSp)": between[1, 1],
        "Cov(logits)": between[0, 1],
        "SE(E(logitSe))": np.sqrt(means[0, 0]),
        "SE(E(logitSp))": np.sqrt(means[1, 1]),
        "Cov(Es)": means[0, 1],
        "Studies": each.studies.sum(),
        "Lambda": float(each.value("hsroc_lambda")),
        "Theta": float(each.value("hsroc_theta")),
        "beta": float(each.value("hsroc_beta")),
        "Var(accuracy)": float(each.value("hsroc_variance_alpha")),
        "Var(threshold)": float(each.value("hsroc_variance_theta")),
    }


def _revman(series: Sequence[MixedSeries]) -> Listing:
    values = [revman_values(each) for each in series]
    cells = [[name, *("–" if np.isnan(v[name]) else f"{v[name]:.5g}" for v in values)] for name in values[0]]
    return Listing(
        f"Values to type into RevMan ({series[0].called}). Those from Lambda on are for its HSROC model."
        + doubt(each.run for each in series),
        pd.DataFrame(cells, columns=["Field in RevMan", *(each.label or "Value" for each in series)]),
        name="revman",
    )


def _likelihoods(every: Sequence[MixedSeries]) -> Listing:
    rows = []
    for each in (each for each in every if not each.position):
        estimator, details = each.estimator, each.fit.details
        for structure, aic in zip(estimator.structures(), details["aic"][0], strict=True):
            chosen = aic == np.nanmin(details["aic"])
            cells = {
                "Covariance": structure_name(structure, len(estimator.formulas())),
                "AIC": f"{aic:.2f}",
                "Log likelihood": f"{details['log_likelihood'][0]:.3f}".replace("-", "−")
                if chosen
                else "not chosen",
            }
            rows.append((each, each.group, cells))
    both = len({each.estimator.name for each in every}) > 1
    caveat = " AICs of bivariate and trivariate models cannot be compared with each other." if both else ""
    return listing(f"Fit by maximum likelihood.{caveat}", rows, "likelihood")


def _influence(series: Sequence[MixedSeries]) -> list[Chart]:
    charts: list[Chart] = []
    for group in dict.fromkeys(each.group for each in series):
        levels = [each for each in series if each.group == group]
        if "without_influential" not in (details := levels[0].fit.details):
            continue
        studies = len(details["study"])
        which = (
            f"each of the {MOST_REFITS} most influential studies" if studies > MOST_REFITS else "each study"
        )
        charts.append(
            Chart(
                f"leave_one_out_{len(charts) + 1}" if charts else "leave_one_out",
                f"The summary point{group and f' for {group}'}, refitted without {which}. "
                "Lines mark the full fit.",
                partial(draw_influence, levels),
                (6.5, 1.1 + 0.18 * min(studies, MOST_REFITS)),
            )
        )
    return charts


def _funnel(series: Sequence[MixedSeries]) -> list[Chart]:
    tests = {each.group: each.fit.hypotheses["funnel_asymmetry"].p_value[0] for each in series}
    results = [f"{p_phrase(p)}{group and f' for {group}'}" for group, p in tests.items() if np.isfinite(p)]
    plain = series[0].estimator.inference == "wald"
    corrected = "" if plain else " The test corrects for small counts, which can tilt the line."
    caption = (
        "Deeks' funnel plot, with the plain weighted line. The test of whether small studies differ from "
        f"large ones gives {', '.join(results)}.{corrected} It has little power, above all with fewer than "
        "ten studies, and publication bias is only one possible cause."
    )
    return [Chart("funnel", caption, partial(draw_funnel, series), (6.5, 3.6))] if results else []


def _methods(series: Sequence[MixedSeries]) -> str:
    estimator = series[0].estimator
    formulas, structures = estimator.formulas(), estimator.structures()
    nodes = max(int(each.fit.details["nodes"][0]) for each in series)
    structure = "chosen by AIC" if len(structures) > 1 else structure_name(structures[0], len(formulas))
    sentences = [
        f"We fitted the {estimator.name} binomial mixed model ({_SOURCES[estimator.name]}) by maximum "
        f"likelihood, with adaptive Gauss–Hermite quadrature on up to {nodes} nodes a dimension.",
        f"The between-study covariance was {structure}"
        + (", and separate for each level." if estimator.separate_covariances else "."),
        *(["The rows of one study shared its random effects."] if estimator.is_paired else []),
        *(f"{name.capitalize()} had no random effect." for name in estimator.fixed),
        *(
            f"Logit {name} was regressed on {formula_in_words(str(text))}."
            for name, text in formulas.items()
            if text
        ),
    ]
    dfs = sorted({df for each in series if np.isfinite(df := each.fit.details["df"][0])})
    corrected = estimator.inference == "small_sample"
    if corrected and dfs:
        freedom = " or ".join(f"{df:.3g}" for df in dfs)
        sentences.append(f"Intervals used the delta method and t quantiles on {freedom} degrees of freedom.")
    else:
        sentences.append("Intervals used the delta method and normal quantiles.")
    if any(formulas.values()):
        scaled = ", with a Bartlett-type correction for the number of studies" if corrected and dfs else ""
        sentences.append(f"Covariates were tested by likelihood ratio{scaled}.")
    return " ".join(sentences)


def _shared_methods(first: MixedSeries) -> str:
    corrected = ", with weights and a correction for small counts from the fitted model"
    return (
        "The HSROC curve (Rutter and Gatsonis 2001) and the regions follow Harbord and others (2007). "
        f"Funnel asymmetry was tested by the regression of Deeks and others (2005)"
        f"{corrected if first.estimator.inference == 'small_sample' else ''}."
    )
