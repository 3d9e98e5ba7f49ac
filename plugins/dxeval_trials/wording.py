"""The assumptions and methods, in plain words, of what was run."""

from collections.abc import Mapping, Sequence

from dxeval import Design, listed
from dxeval_trials.designs import DiscordantTrial
from dxeval_trials.estimators import PerProtocol, TrialEstimator
from dxeval_trials.snmm import SNMM, Uncertain


def assumptions(design: Design, estimators: Sequence[TrialEstimator]) -> list[str]:
    said = [
        "Outcomes are not censored: each is a complete measurement, or an event over a follow-up that every "
        "patient finished.",
        "Patients were randomised one by one, and one patient's care does not affect another's outcome.",
    ]
    if isinstance(design, DiscordantTrial):
        said.append("Everyone had both tests, so any direct effect of testing is not measured.")
    for estimator in estimators:
        if isinstance(estimator, SNMM):
            said += _snmm_assumptions(design, estimator)
        if isinstance(estimator, PerProtocol):
            said.append("Per protocol assumes that compliers have the same prognosis as other patients.")
        if estimator.missing_outcomes == "weight":
            said.append(
                "Whether an outcome is missing does not depend on its value, given what was recorded."
            )
    return list(dict.fromkeys(said))


def _adjusted_for(snmm: SNMM) -> str:
    return listed(["disease", *snmm.covariates, *filter(None, [snmm.covariate_terms])], most=200)


def _snmm_assumptions(design: Design, snmm: SNMM) -> list[str]:
    blip = snmm.formulas().get("treatment_blip")
    modifiers = blip.columns if blip else frozenset()
    alike = "the treatment assigned" if isinstance(design, DiscordantTrial) else "the test's result"
    alike = f"{alike} and in {_adjusted_for(snmm)}" if snmm.direct_effect else _adjusted_for(snmm)
    if snmm.treatment_propensity or snmm.test_propensity:
        alike = "what the propensity models hold"
    said = [
        f"No unmeasured confounding: among patients alike in {alike}, compliance is unrelated to prognosis. "
        "Randomisation does not ensure this, and data cannot check it.",
        "Disease status is fixed before testing, and finding it does not depend on the test.",
        "The blips are of the right form, and at each stage so is the propensity or the outcome model.",
    ]
    if not modifiers & {"test_result", "result_test0", "result_test1"}:
        said.append("Given disease, treatment works equally well whatever the test showed.")
    if not snmm.prognostic_result:
        said.append("Given disease and the test, its result is not prognostic.")
    if not snmm.direct_effect:
        said.append("The test affects the outcome only through treatment, and its result is not prognostic.")
    if snmm.imputes:
        said.append(
            "To impute disease: the given accuracies hold here; the outcome depends only on disease, "
            "treatment and any covariates; and a continuous outcome is normal, with one variance."
        )
        if isinstance(design, DiscordantTrial):
            said.append("To impute disease, the two tests are taken to err independently.")
    return said


def methods(design: Design, estimators: Mapping[str, TrialEstimator], level: float) -> str:
    discordant = isinstance(design, DiscordantTrial)
    trial = (
        "trial that randomised patients with discordant results" if discordant else "two-arm randomised trial"
    )
    said = [f"Two testing strategies were compared in a {trial} (Lu and Gatsonis 2013)."]
    for title, estimator in estimators.items():
        if isinstance(estimator, SNMM):
            said += _snmm_methods(title, estimator)
        else:
            said.append(_by_arm(title, estimator, discordant))
        if estimator.where:
            said.append(f"It used only the patients who met the condition {estimator.where}.")
        if estimator.missing_outcomes == "weight":
            said.append("Any missing outcomes were handled by inverse probability weighting.")
        if estimator.intervals == "bootstrap":
            said.append(
                f"Its intervals are percentiles of {estimator.resamples:,} bootstrap resamples with "
                f"{'Dirichlet' if estimator.resampling == 'dirichlet' else 'multinomial'} weights."
            )
    kinds = {estimator.intervals for estimator in estimators.values()}
    used = "Wald tests"
    if "sandwich" in kinds:
        used += " and the other intervals" if "bootstrap" in kinds else " and confidence intervals"
    if kinds:
        said.append(
            f"{used} used the sandwich variance of the stacked estimating equations, with a t "
            f"distribution. The confidence level was {100 * level:g}%."
        )
    return " ".join(said)


def _by_arm(title: str, estimator: TrialEstimator, discordant: bool) -> str:
    kind, who = "intention-to-treat", "patients as randomised"
    if isinstance(estimator, PerProtocol):
        kind, who = "per-protocol", "patients who complied"
    if discordant:
        who = f"discordant {who}, and scaled the difference by the discordance rate"
    return f"The {kind} analysis ({title}) compared {who}."


def _snmm_methods(title: str, snmm: SNMM) -> list[str]:
    said = [
        f"The effect under full compliance ({title}) was estimated by g-estimation of a structural nested "
        f"mean model with the {snmm.link} link (Robins 1994; Yue 2017). It was adjusted for "
        f"{_adjusted_for(snmm)}, and standardised over the trial's patients."
    ]
    if not snmm.direct_effect:
        said.append("The test was assumed to have no direct effect.")
    formulas = {model: f for model, f in snmm.formulas().items() if model != "covariate_terms"}
    if formulas:
        given = "; ".join(f"{model.replace('_', ' ')}, {formula.text}" for model, formula in formulas.items())
        said.append(f"These models replaced the defaults: {given}.")
    if snmm.sensitivity and snmm.specificity:
        accuracies = (*snmm.sensitivity, *snmm.specificity)
        values = [f"{getattr(value, 'estimate', value):g}" for value in accuracies]
        uncertain = any(isinstance(value, Uncertain) for value in accuracies)
        said.append(
            "Disease status was imputed fractionally from a mixture model fitted by maximum likelihood, with "
            "sensitivities of {} and {} and specificities of {} and {} for tests 0 and 1.".format(*values)
        )
        sources = "the imputation and of the accuracies" if uncertain else "the imputation"
        said.append(f"Intervals include the uncertainty of {sources}.")
    return said


def references(estimators: Sequence[TrialEstimator]) -> list[str]:
    cited = [
        "Lu B, Gatsonis C (2013). Efficiency of study designs in diagnostic randomized clinical trials. "
        "Statistics in Medicine 32(9):1451–1466."
    ]
    if any(isinstance(estimator, SNMM) for estimator in estimators):
        cited += [
            "Robins JM (1994). Correcting for non-compliance in randomized trials using structural nested "
            "mean models. Communications in Statistics: Theory and Methods 23(8):2379–2412.",
            "Yue MS (2017). Evaluation of Predictive Accuracy of Tests and Impact of Tests on Patient "
            "Outcomes. PhD thesis, Brown University.",
        ]
    return cited
