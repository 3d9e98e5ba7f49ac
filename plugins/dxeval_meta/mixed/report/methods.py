"""The mixed models' paragraph for a paper, and its references."""

from collections.abc import Iterator, Sequence

import numpy as np

from dxeval.reporting import Citation, formula_in_words
from dxeval_meta.mixed.layout import structure_name
from dxeval_meta.mixed.priors import MEAN_SD, SD_RATE, SD_SHAPE
from dxeval_meta.mixed.report.series import MixedSeries

_CHU_COLE = Citation(
    "Chu H, Cole SR",
    2006,
    "Bivariate meta-analysis of sensitivity and specificity with sparse data: a generalized linear mixed "
    "model approach. Journal of Clinical Epidemiology 59:1331–1332.",
)
_CHU = Citation(
    "Chu H, Nie L, Cole SR, Poole C",
    2009,
    "Meta-analysis of diagnostic accuracy studies accounting for disease prevalence: alternative "
    "parameterizations and model selection. Statistics in Medicine 28:2384–2399.",
)
_DEEKS = Citation(
    "Deeks JJ, Macaskill P, Irwig L",
    2005,
    "The performance of tests of publication bias and other sample size effects in systematic reviews of "
    "diagnostic test accuracy was assessed. Journal of Clinical Epidemiology 58:882–893.",
)
_HARBORD = Citation(
    "Harbord RM, Deeks JJ, Egger M, Whiting P, Sterne JAC",
    2007,
    "A unification of models for meta-analysis of diagnostic accuracy studies. Biostatistics 8:239–251.",
)
_NYAGA = Citation(
    "Nyaga VN, Aerts M, Arbyn M",
    2018,
    "ANOVA model for network meta-analysis of diagnostic test accuracy data. Statistical Methods in "
    "Medical Research 27:1766–1784.",
)
_RUTTER = Citation(
    "Rutter CM, Gatsonis CA",
    2001,
    "A hierarchical regression approach to meta-analysis of diagnostic test accuracy evaluations. "
    "Statistics in Medicine 20:2865–2884.",
)
_ZHOU = Citation(
    "Zhou Y, Dendukuri N",
    2014,
    "Statistics for quantifying heterogeneity in univariate and bivariate meta-analyses of binary data: "
    "the case of meta-analyses of diagnostic accuracy. Statistics in Medicine 33:2701–2717.",
)
_MODELS = {"trivariate": ("trivariate", _CHU), "hsroc": ("HSROC", _RUTTER)}


def _model(first: MixedSeries) -> tuple[str, Citation]:
    return (
        ("network", _NYAGA)
        if first.is_nested
        else _MODELS.get(first.estimator.name, ("bivariate", _CHU_COLE))
    )


def methods(models: Sequence[Sequence[MixedSeries]]) -> tuple[str, list[Citation]]:
    """Each model has a series for each group and level. What several would say alike is said once."""
    sentences = [sentence for series in models for sentence in _sentences(series)]
    sentences.append(
        f"The HSROC curve ({_RUTTER}) and the regions follow Harbord and others (2007), and I² follows Zhou "
        "and Dendukuri (2014)."
    )
    references = [*(_model(series[0])[1] for series in models), _HARBORD, _RUTTER, _ZHOU]
    if any(np.isfinite(each.fit.hypotheses["funnel_asymmetry"].p_value[0]) for each in models[0]):
        plain = models[0][0].estimator.inference == "wald"
        corrected = "" if plain else ", with weights and a correction for small counts from the fitted model"
        sentences.append(
            f"Funnel asymmetry was tested by the regression of Deeks and others (2005){corrected}."
        )
        references.append(_DEEKS)
    return " ".join(dict.fromkeys(sentences)), references


def _sentences(series: Sequence[MixedSeries]) -> Iterator[str]:
    first, estimator = series[0], series[0].estimator
    name, source = _model(first)
    direct = (
        ", using only studies with at least two of the tests"
        if not np.all(first.fit.details.get("used", True))
        else ""
    )
    yield f"We fitted the {name} binomial mixed model ({source}){direct}."
    if first.is_nested:
        yield (
            "A study's tests shared one pair of random effects, and each test had a correlated pair of its "
            "own."
        )
    elif any(each.kind == "constant_difference" for each in first.fit.cautions):
        yield "The rows of one study shared its random effects."
    if name != "HSROC":
        structures = estimator.structures()[-1:] if first.is_posterior else estimator.structures()
        structure = (
            "chosen by AIC" if len(structures) > 1 else structure_name(structures[0], len(estimator.outcomes))
        )
        yield (
            "The between-study covariance was "
            f"{structure}{', and separate for each level' if estimator.separate_covariances else ''}."
        )
    yield from (
        f"{rate.capitalize()} had no random effect."
        for rate in estimator.outcomes
        if rate not in estimator.random
    )
    for outcome, text in estimator.formulas().items() if "term" in first.fit.labels else ():
        if text:
            subject = outcome.capitalize() if name == "HSROC" else f"Logit {outcome}"
            yield f"{subject} was regressed on {formula_in_words(text).replace('`', '')}."
    if maximised := [each for each in series if not each.is_posterior]:
        yield from _by_likelihood(maximised)
    if sampled := [each for each in series if each.is_posterior]:
        yield from _by_posterior(sampled[0], some=bool(maximised))


def _by_likelihood(series: Sequence[MixedSeries]) -> Iterator[str]:
    fit, nodes = series[0].fit, max(int(each.fit.details["nodes"][0]) for each in series)
    yield (
        f"The likelihood was maximised with adaptive Gauss–Hermite quadrature on up to {nodes} nodes a "
        "dimension."
    )
    dfs = sorted({each.df for each in series} - {np.inf}) if series[0].estimator.inference != "wald" else []
    quantiles = (
        f"t quantiles on {' or '.join(f'{df:.3g}' for df in dfs)} degrees of freedom"
        if dfs
        else "normal quantiles"
    )
    if "comparison_df" in fit.details:
        quantiles += (
            f", and {fit.details['comparison_df'][0]:.3g} for comparisons, by an empirical rule of our own"
        )
    yield f"Intervals used the delta method and {quantiles}."
    if "covariate" in fit.hypotheses and "comparison_df" in fit.details:
        yield "Tests and covariates were tested by F tests of their logits."
    elif "covariate" in fit.hypotheses:
        scaled = (
            ", with a Bartlett-type correction for the number of studies, and single coefficients by their "
            "t intervals"
        )
        yield f"Covariates were tested by likelihood ratio{scaled if dfs else ''}."


def _by_posterior(first: MixedSeries, some: bool) -> Iterator[str]:
    reason = (
        "We"
        if first.estimator.inference == "bayes"
        else f"{'Where' if some else 'As'} there were few studies or the likelihood had no maximum, we"
    )
    yield (
        f"{reason} report posterior medians and equal-tailed credible intervals, found by importance "
        "sampling."
    )
    yield (
        f"The priors were normal with mean 0 and SD {MEAN_SD:g} for each mean logit, gamma with shape "
        f"{SD_SHAPE:g} and rate {SD_RATE:g} for each between-study SD, and proportional to 1 − ρ² for each "
        "correlation."
    )
    if "covariate" in first.fit.hypotheses:
        yield (
            "A covariate's effect on a logit, between two levels or over two SDs, was normal with SD "
            f"{MEAN_SD:g}."
        )
