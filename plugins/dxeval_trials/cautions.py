"""Reasons to doubt a trial estimator's answer, each as severe as this trial's data shows it to be."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from dxeval import Array, Caution, Expression, Fit, InputError, Table, counted, format_number, listed
from dxeval_trials.equations.gestimation import MOST_STOOD_FOR
from dxeval_trials.equations.regressors import Columns
from dxeval_trials.equations.rows import is_binary

_FEW = 20
_VERY_FEW = 5
#: Weights for censoring.
_HEAVY, _VERY_HEAVY = 10, 50
#: A weight for missing outcomes.
_EXTREME = 20
#: A ratio of standard errors that is worth a change of model.
_MUCH_NARROWER = 0.75
#: An assumption about a smaller share of the patients can do little harm.
_SMALL_SHARE = 0.05
#: In standard errors. A bias of 0.5 takes a 95% interval's coverage to 92%, and one of 0.2 to 94.5%.
_SERIOUS_SHIFT, _LEAST_SHIFT = 0.5, 0.2
_REMEDY = (
    "Add such a column to the full-compliance model's `covariates` only if it was fixed before "
    "randomisation. Adjusting for what came later, such as another outcome or a side effect, causes bias: "
    "list that in the design's `post_baseline`."
)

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


def of_unused_randomisation(default: Fit, other: Fit, propensity: str) -> Iterator[Caution]:
    """For the discordant SNMM, fitted to the same patients by default and with that `propensity`."""
    if np.any(other.failure != "") or not (default.spread and other.spread):
        return
    before, after = (np.linalg.norm(each.values["difference"]) for each in (default.spread, other.spread))
    if after < _MUCH_NARROWER * before:
        text = (
            "The default model learns the treatment's effect only from patients who left the protocol, so it "
            f"is imprecise here. Give the estimator `treatment_propensity: {propensity}` to use the "
            "randomisation too."
        )
        yield Caution("randomisation_unused", text)


def of_uniform_cells(fit: Fit, columns: Columns, outcome: Array) -> Iterator[Caution]:
    """For the default two-arm SNMM. The sandwich sees no variance in a cell whose outcomes are all alike."""
    difference, test = fit.parameters["difference"].value, fit.hypotheses["no_difference"]
    with np.errstate(all="ignore"):
        se = (np.asarray(difference) / test.statistic).item()
    uniform = []
    for disease, received, treated in product((0, 1), repeat=3):
        state = columns["disease"] == disease
        tested = state & (columns["received_test"] == received)
        seen = outcome[tested & (columns["received_treatment"] == treated) & ~np.isnan(outcome)]
        if len(seen) and not np.ptp(seen):
            # The share of all patients that the cell stands for, had everyone complied.
            share = state.mean() * (columns["test_result"][tested] == treated).mean()
            if share / len(seen) > _SERIOUS_SHIFT * se:
                who = (
                    f"{'diseased' if disease else 'healthy'}, {'treated' if treated else 'untreated'} patient"
                )
                uniform.append(f"the {counted(len(seen), who)} with test {received}")
    if uniform:
        text = (
            f"The outcome does not vary among {listed(uniform)}. One different outcome there would move the "
            "difference by over half a standard error, so the intervals may be too narrow."
        )
        yield Caution("uniform_cell", text, "serious")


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


def of_confounder(header: str, fit: Fit, adjusted: Fit, gaps: bool) -> Iterator[Caution]:
    """Nothing, if adjusting for the column hardly moves the difference."""
    if np.any(adjusted.failure != "") or not adjusted.spread:
        yield of_unadjusted([header])
        return
    before, after = (np.asarray(each.parameters["difference"].value).item() for each in (fit, adjusted))
    error = np.linalg.norm(adjusted.spread.values["difference"])
    if "discordance_rate" in fit.parameters:
        # The refit has only the patients who were followed up, who may be the discordant ones alone.
        whole, own = (
            np.asarray(each.parameters["discordance_rate"].value).item() for each in (fit, adjusted)
        )
        after, error = after * whole / own, error * whole / own
    shift = abs(after - before) / error
    if shift >= _LEAST_SHIFT:
        how = "Adjusted for it, with its gaps filled in" if gaps else "Adjusted for it"
        text = (
            f"The unlisted column {header!r} predicts both compliance and the outcome. {how}, the difference "
            f"is {format_number(after)}, not {format_number(before)}. {_REMEDY}"
        )
        yield Caution("unlisted_confounder", text, "serious" if shift >= _SERIOUS_SHIFT else "moderate")


def of_unadjusted(headers: Sequence[str]) -> Caution:
    """For confounders whose effect on the answer is not known."""
    return Caution("unlisted_confounder", f"{_predicted_by(headers)} {_REMEDY}")


def of_compliers(confounders: Sequence[str]) -> Caution:
    text = "Compliers chose themselves, so their comparison is biased if compliance depends on prognosis."
    if not confounders:
        return Caution("compliers_differ", text, "minor")
    advice = "The full-compliance model adjusts for disease, and for covariates fixed before randomisation."
    return Caution("compliers_differ", f"{text} {_predicted_by(confounders)} {advice}", "serious")


def _predicted_by(headers: Sequence[str]) -> str:
    return f"In this trial, both compliance and the outcome are predicted by {listed(map(repr, headers))}."
