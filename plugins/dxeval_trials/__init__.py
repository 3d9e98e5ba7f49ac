"""Causal effects of testing strategies in diagnostic randomised trials (Yue 2017, chapter 3)."""

from typing import TYPE_CHECKING

from dxeval import hookimpl
from dxeval_trials.arms.compliers import ComplierEffect, FiellerLimits
from dxeval_trials.arms.estimators import IntentionToTreat, PerProtocol
from dxeval_trials.designs import DiscordantTrial, TwoArmTrial
from dxeval_trials.estimands import ComplierDifference, Difference, Ratio, StrategyMean
from dxeval_trials.limits import RiskLimits
from dxeval_trials.scenario import (
    BinaryOutcome,
    Chances,
    Confounder,
    ExponentialOutcome,
    Hazards,
    NormalOutcome,
    TrialScenario,
)
from dxeval_trials.snmm.estimator import SNMM
from dxeval_trials.snmm.mixture import Uncertain
from dxeval_trials.trial import Trial

if TYPE_CHECKING:
    from dxeval import Analysis, Section

__all__ = [
    "SNMM",
    "BinaryOutcome",
    "Chances",
    "ComplierDifference",
    "ComplierEffect",
    "Confounder",
    "Difference",
    "DiscordantTrial",
    "ExponentialOutcome",
    "Hazards",
    "IntentionToTreat",
    "NormalOutcome",
    "PerProtocol",
    "Ratio",
    "StrategyMean",
    "TrialScenario",
    "TwoArmTrial",
    "Uncertain",
]


@hookimpl
def dxeval_components() -> list[type]:
    return [
        TwoArmTrial,
        DiscordantTrial,
        SNMM,
        IntentionToTreat,
        PerProtocol,
        ComplierEffect,
        StrategyMean,
        Difference,
        Ratio,
        ComplierDifference,
        RiskLimits,
        FiellerLimits,
    ]


@hookimpl
def dxeval_report(analysis: Analysis) -> list[Section] | None:
    if analysis.verb != "estimate" or not isinstance(analysis.design, Trial):
        return None
    from dxeval_trials.report.trial import sections

    return sections(analysis)
