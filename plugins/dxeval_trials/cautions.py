"""Reasons to doubt a trial estimator's answer, each as severe as this trial's data shows it to be."""

from collections.abc import Iterator, Sequence

import numpy as np

from dxeval import Array, Caution, Expression, Fit, InputError, Table, counted, listed
from dxeval_trials.equations.gestimation import MOST_STOOD_FOR
from dxeval_trials.equations.rows import is_binary

_FEW = 20
_VERY_FEW = 5
#: Weights for censoring.
_HEAVY, _VERY_HEAVY = 10, 50
#: A weight for missing outcomes.
_EXTREME = 20
#: An assumption about a smaller share of the patients can do little harm.
_SMALL_SHARE = 0.05

ONLY_DISCORDANT = Caution(
    "only_discordant",
    "Every patient used has discordant results, so the estimates hold for such patients only. Include the "
    "others' rows to estimate the effect on all who are tested.",
    "serious",
)


def by_share(kind: str, text: str, share: float) -> Caution:
    return Caution(kind, text, "moderate" if share >= _SMALL_SHARE else "minor")


def of_weight(largest: float) -> Iterator[Caution]:
    if largest > _HEAVY:
        text = (
            f"So few were followed to the horizon that one patient stands for {largest:.0f}, and intervals "
            "may be too narrow. An earlier horizon is safer."
        )
        yield Caution("heavy_censoring", text, "serious" if largest > _VERY_HEAVY else "moderate")


def of_outcomes(fit: Fit, outcome: Array, missing: Array) -> Iterator[Caution]:
    if is_binary(outcome):
        if (np.abs(np.asarray(fit.parameters["strategy_mean"].value) - 0.5) > 0.5 + 1e-9).any():
            text = "An estimated risk lies outside 0 to 1: the model does not fit, or the data are too few."
            yield Caution("impossible_risk", text, "serious")
        if (events := min((outcome == 0).sum(), (outcome == 1).sum())) < _FEW:
            text = f"The rarer outcome occurred in {counted(events, 'patient')}, so intervals and tests are "
            yield Caution(
                "few_events", f"{text}approximate.", "serious" if events < _VERY_FEW else "moderate"
            )
    if (patients := 2 * np.ravel(fit.hypotheses["no_difference"].df)[0]) < _FEW:
        text = (
            f"The difference rests on the outcomes of about {counted(round(patients), 'patient')}, so its "
            "interval is approximate."
        )
        yield Caution("few_patients", text, "serious" if patients < _VERY_FEW else "moderate")
    if missing.any():
        text = (
            f"The outcome is missing for {counted(missing.sum(), 'patient')}. The others were weighted to "
            "stand in for them, which assumes that outcomes are missing at random."
        )
        yield by_share("missing_outcomes", text, missing.mean())
    if MOST_STOOD_FOR in fit.details and (largest := fit.details[MOST_STOOD_FOR].item()) > _HEAVY:
        text = (
            f"So many outcomes are missing that one patient stands for {largest:,.0f}. The estimates may be "
            "far out, and their intervals too narrow."
        )
        yield Caution("heavy_weights", text, "serious" if largest > _EXTREME else "moderate")


def of_selection(condition: str, kept: Array, table: Table | None) -> Iterator[Caution]:
    """For an estimator's own `where`. Only the table can tell a slip in it, such as misspelt text."""
    if table is not None:
        try:
            table.evaluate(Expression(condition))
        except InputError as error:
            yield Caution("doubtful_condition", error.problems[0].message, "serious")
    if not kept.all():
        text = (
            f"The condition {condition} leaves out {counted((~kept).sum(), 'patient')} of {len(kept):,}. If "
            "it depends on what happened after randomisation, those who remain may differ between the arms."
        )
        yield by_share("patients_left_out", text, 1 - kept.mean())


def of_table(table: Table) -> Caution:
    """For intention to treat, when the whole analysis left rows out."""
    count = sum(table.left_out.values())
    text = (
        f"The analysis leaves out {counted(count, 'row')} ({'; '.join(table.left_out)}). If those are "
        "patients, left out for what happened after randomisation, this is not intention to treat: move "
        "`where` from the analysis to the estimators that need it."
    )
    return by_share("not_all_randomised", text, count / (count + len(table)))


def of_compliers(confounders: Sequence[str]) -> Caution:
    text = "Compliers chose themselves, so their comparison is biased if compliance depends on prognosis."
    if not confounders:
        return Caution("compliers_differ", text, "minor")
    advice = "The full-compliance model adjusts for disease, and for covariates fixed before randomisation."
    return Caution("compliers_differ", f"{text} {predicted_by(confounders)} {advice}", "serious")


def predicted_by(headers: Sequence[str]) -> str:
    return f"In this trial, both compliance and the outcome are predicted by {listed(map(repr, headers))}."
