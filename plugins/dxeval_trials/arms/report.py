"""What the report says about comparisons of the arms."""

from typing import Any

from dxeval import Analysis, Section, listed
from dxeval.reporting import Citation, format_label
from dxeval_trials.designs import DiscordantTrial
from dxeval_trials.report.wording import labelled, shared_methods

ANGRIST = Citation(
    "Angrist JD, Imbens GW, Rubin DB",
    1996,
    "Identification of causal effects using instrumental variables. Journal of the American Statistical "
    "Association 91(434):444–455.",
)


def section(analysis: Analysis, kind: tuple[type[Any], ...]) -> Section:
    methods, assumptions = [], []
    for estimator in analysis.estimators.values():
        if not isinstance(estimator, kind):
            continue
        name, who = "intention-to-treat", "patients as randomised"
        if estimator.compliers_only:
            name, who = "per-protocol", "patients who complied"
            assumptions.append(
                "Per protocol assumes that compliers have the same prognosis as other patients."
            )
        if isinstance(analysis.design, DiscordantTrial):
            who = f"discordant {who}, and scaled the difference by the discordance rate"
        methods.append(f"The {name} analysis{labelled(estimator)} compared {who}.")
        if not estimator.compliers_only and (
            terms := [*estimator.covariates, *filter(None, [estimator.covariate_terms])]
        ):
            methods.append(f"It was adjusted for {listed(terms, most=200)} by analysis of covariance.")
        methods += shared_methods(estimator)
    return Section(assumptions=assumptions, methods=" ".join(methods))


def complier_section(analysis: Analysis, kind: type[Any]) -> Section:
    methods = []
    for estimator in analysis.estimators.values():
        if isinstance(estimator, kind):
            interval = ", with Fieller's interval" if estimator.intervals == "sandwich" else ""
            methods.append(
                f"The effect among compliers{labelled(estimator)} was the difference between the arms' "
                f"outcomes over that between their shares who had {format_label('test 1')} "
                f"({ANGRIST}){interval}."
            )
            methods += shared_methods(estimator)
    assumption = (
        "For the effect among compliers: assignment acts only through the test received, and nobody would "
        "do the opposite of either assignment."
    )
    return Section(assumptions=[assumption], methods=" ".join(methods), references=[ANGRIST])
