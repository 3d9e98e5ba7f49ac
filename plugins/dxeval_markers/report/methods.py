"""What each estimator did, and what it assumes."""

from collections.abc import Iterator

from dxeval.reporting import Citation, Findings, formula_in_words
from dxeval_markers.design import markers

DELONG = Citation(
    "DeLong ER, DeLong DM, Clarke-Pearson DL",
    1988,
    "Comparing the areas under two or more correlated receiver operating characteristic curves: a "
    "nonparametric approach. Biometrics 44:837–845.",
)
OBUCHOWSKI = Citation(
    "Obuchowski NA", 1997, "Nonparametric analysis of clustered ROC curve data. Biometrics 53:567–578."
)
DORFMAN = Citation(
    "Dorfman DD, Alf E",
    1969,
    "Maximum-likelihood estimation of parameters of signal-detection theory and determination of confidence "
    "intervals: rating-method data. Journal of Mathematical Psychology 6:487–496.",
)
ALONZO = Citation(
    "Alonzo TA, Pepe MS",
    2005,
    "Assessing accuracy of a continuous screening test in the presence of verification bias. Journal of the "
    "Royal Statistical Society C 54:173–190.",
)
JANES = Citation(
    "Janes H, Pepe MS",
    2009,
    "Adjusting for covariate effects on classification accuracy using the covariate-adjusted receiver "
    "operating characteristic curve. Biometrika 96:371–382.",
)
VICKERS = Citation(
    "Vickers AJ, Elkin EB",
    2006,
    "Decision curve analysis: a novel method for evaluating prediction models. Medical Decision Making "
    "26:565–574.",
)
_SCORE = "a score interval of our own, which allows for atypical patients who were not seen"
_WEIGHTING = {
    "doubly_robust": "doubly robust weighting",
    "ipw": "inverse probability weighting",
    "mean_score": "mean score imputation",
    "full_imputation": "full imputation",
}
ASSUMPTIONS = {
    "best_cutoff": "A chosen cut-off still needs checking in new patients. The correction removes most of "
    "its optimism, not all.",
    "binormal": "For the binormal model, some monotone transformation makes the ratings normal in both "
    "groups.",
    "verification_corrected": "Among patients alike in the models' terms, the verified are like the "
    "unverified. The data cannot check this.",
    "covariate_adjusted": "Covariates only shift the controls' values, and leave their spread alone.",
    "cross_validated": "The models' terms were chosen without looking at these outcomes. Each fold's model "
    "is a little worse than one from all the patients.",
    "calibration": "The risks were not fitted to these patients. If they were, every figure flatters them.",
}


def methods(found: Findings) -> Iterator[tuple[str, list[Citation]]]:
    """Each sentence, with its sources."""
    own, design = found.estimator, markers(found.analysis.design)
    match own.name:
        case "empirical":
            yield from _empirical(found)
        case "best_cutoff":
            aim = (
                f"the least cost, with a missed case worth {own.cost:g} false alarms at a prevalence of "
                f"{own.prevalence:g}"
                if own.cost
                else "the highest Youden's index"
            )
            yield (
                f"The cut-off with {aim} was taken, halfway between two observed values. Its accuracy was "
                f"corrected by the mean optimism in {own.resamples:,} bootstrap resamples, and given "
                "Wilson's limits. The cut-off's own interval, a construction of our own, spans every "
                "threshold that is not significantly worse.",
                [],
            )
        case "binormal":
            yield (
                f"A binormal model was fitted to the ratings by maximum likelihood ({DORFMAN}), with "
                "intervals on the probit scale.",
                [DORFMAN],
            )
        case "verification_corrected":
            yield (
                f"Partial verification was corrected for by {_WEIGHTING[own.method]} ({ALONZO}), with "
                f"logistic models. The variance allows for fitting them, and goes into {_SCORE}.",
                [ALONZO],
            )
        case "covariate_adjusted":
            terms = formula_in_words(own.formula.text)
            yield (
                f"Each marker was regressed on {terms} in controls, and the curve is that of the residuals "
                f"({JANES}). The variance, from {own.resamples:,} resamples that refit the model, goes into "
                f"{_SCORE}.",
                [JANES],
            )
        case "cross_validated":
            yield (
                f"Logistic models were judged on held-out patients, by {own.repeats} repeats of "
                f"{own.folds}-fold cross-validation. The variance, "
                f"from {own.resamples:,} resamples that repeat the cross-validation, goes into {_SCORE}. "
                "Added value was tested by likelihood ratio.",
                [],
            )
        case "calibration":
            if design.sampling == "cohort":
                yield (
                    "Calibration was judged by logistic models of the outcome on the predicted log odds: as "
                    "an offset for the intercept, as a slope, and as a natural spline on three degrees of "
                    "freedom for the curve.",
                    [],
                )
            yield (
                f"Net benefit follows {VICKERS}, treating at or above each threshold. Intervals are Wald's.",
                [VICKERS],
            )


def _empirical(found: Findings) -> Iterator[tuple[str, list[Citation]]]:
    design, source = markers(found.analysis.design), OBUCHOWSKI if "cluster" in found.data else DELONG
    wald = found.estimator.interval == "wald"
    yield (
        "The empirical ROC curve counted ties as one half, with each marker's direction as declared. The "
        f"variance of an area ({source}) goes into {'a Wald interval' if wald else _SCORE}.",
        [source],
    )
    if found.fit.compare and not wald:
        yield (
            "Areas were compared by t and F tests. A difference's limits combine the two markers' own "
            "(MOVER).",
            [],
        )
    if design.specificities or design.sensitivities:
        how = (
            "bootstrap resamples of patients"
            if "cluster" in found.data
            else "a mixture of beta distributions, also our own,"
        )
        yield (
            f"Limits at a fixed specificity or sensitivity come from {how} and allow for the threshold being "
            "estimated.",
            [],
        )
    if "sensitivity" in found.fit.parameters or design.bands:
        yield "At a given threshold or within a band, a marker was treated as a binary test.", []
