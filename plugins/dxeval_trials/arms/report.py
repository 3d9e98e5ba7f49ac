"""What the report says about comparisons of the arms."""

from typing import Any

from dxeval import Analysis, Section
from dxeval_trials.designs import DiscordantTrial
from dxeval_trials.report.wording import labelled, shared_methods


def section(analysis: Analysis, kind: type[Any]) -> Section:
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
        methods += [f"The {name} analysis{labelled(estimator)} compared {who}.", *shared_methods(estimator)]
    return Section(assumptions=assumptions, methods=" ".join(methods))
