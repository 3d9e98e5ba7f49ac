"""What the report says about the structural nested mean model."""

from typing import TYPE_CHECKING

from dxeval import Analysis, Chart, Design, Section, listed
from dxeval.reporting import (
    YUE,
    Citation,
    Findings,
    ForestPanel,
    by_first_estimator,
    capitalised,
    forest,
    format_label,
    label_in,
)
from dxeval_trials.designs import DiscordantTrial
from dxeval_trials.report.wording import labelled, shared_methods
from dxeval_trials.snmm import noncompliers

if TYPE_CHECKING:
    from dxeval_trials.snmm.estimator import SNMM

ROBINS = Citation(
    "Robins JM",
    1994,
    "Correcting for non-compliance in randomized trials using structural nested mean models. Communications "
    "in Statistics: Theory and Methods 23(8):2379–2412.",
)


def section(analysis: Analysis, kind: type[SNMM]) -> list[Section]:
    models = {title: each for title, each in analysis.estimators.items() if isinstance(each, kind)}
    # The blips of groups read better as a table.
    fits = [each for each in Findings.of(analysis, kind) if not each.group and "blip" in each.fit.parameters]
    drawn = [each for each in fits if each.rows("blip")["estimate"].notna().any()]
    main = Section(
        figures=[_blips(each, f"blips_{n}" if n > 1 else "blips") for n, each in enumerate(drawn, 1)],
        assumptions=[text for snmm in models.values() for text in _assumptions(analysis.design, snmm)],
        methods=" ".join(text for snmm in models.values() for text in _methods(snmm)),
        references=[ROBINS, YUE],
    )
    shifted = Findings.of(analysis, kind)
    sweeps = (
        noncompliers.section(each, f"_{n}" if each.group else "")
        for n, each in enumerate(by_first_estimator(shifted), 1)
    )
    return [main, *filter(None, sweeps)]


def _blips(found: Findings, name: str) -> Chart:
    rows = found.rows("blip")
    rows = rows.assign(label=[capitalised(label_in("effect", effect)) for effect in rows["effect"]])
    scale = "mean outcome" if found.estimator.link == "identity" else "log of the mean outcome"
    caption = (
        f"The effects in the structural model ({found.called}). “Treatment” is its effect when every "
        "modifier is 0, and each product adds to that."
    )
    if (rows["effect"] == "received_test").any():
        caption += f" “{capitalised(format_label('test 1'))}” is its direct effect on an untreated patient."
    return forest(name, caption, [ForestPanel(rows, f"Change in the {scale}", 0)])


def _adjusted_for(snmm: SNMM) -> str:
    return listed(["disease", *snmm.covariates, *filter(None, [snmm.covariate_terms])], most=200)


def _shifts(snmm: SNMM) -> str:
    def how(shift: float) -> str:
        return (
            f"{shift:g} times"
            if snmm.link == "log"
            else f"{abs(shift):g} {'below' if shift < 0 else 'above'}"
        )

    return " and ".join(
        f"those who left their {stage} would have had a mean outcome {how(shift)} that of compliers"
        for stage, shift in snmm.shifts.by_stage.items()
    )


def _assumptions(design: Design, snmm: SNMM) -> list[str]:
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
        "The structural model is of the right form, and at each stage so is the propensity or the outcome "
        "model.",
    ]
    if shifts := _shifts(snmm):
        said[0] = f"Among patients alike in {alike}, {shifts}. Data cannot check this."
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


def _methods(snmm: SNMM) -> list[str]:
    said = [
        f"The effect under full compliance{labelled(snmm)} was estimated by g-estimation of a structural "
        f"nested mean model with the {snmm.link} link ({ROBINS}; {YUE}). It was adjusted for "
        f"{_adjusted_for(snmm)}, and standardised over the trial's patients."
    ]
    if shifts := _shifts(snmm):
        said.append(f"It was assumed that, under the same treatment, {shifts}.")
    if not snmm.direct_effect:
        said.append("The test was assumed to have no direct effect.")
    formulas = {
        model: f
        for model, f in snmm.formulas().items()
        if model not in ("covariate_terms", "censoring_model")
    }
    if formulas:
        given = "; ".join(f"{model.replace('_', ' ')}, {formula.text}" for model, formula in formulas.items())
        said.append(f"These models replaced the defaults: {given}.")
    if snmm.sensitivity and snmm.specificity:
        accuracies = (*snmm.sensitivity, *snmm.specificity)
        values = [f"{getattr(value, 'estimate', value):g}" for value in accuracies]
        uncertain = any(hasattr(value, "estimate") for value in accuracies)
        said.append(
            "Disease status was imputed fractionally from a mixture model fitted by maximum likelihood, with "
            "sensitivities of {} and {} and specificities of {} and {} for {} and {}.".format(
                *values, *map(format_label, ("test 0", "test 1"))
            )
        )
        sources = "the imputation and of the accuracies" if uncertain else "the imputation"
        said.append(f"Intervals include the uncertainty of {sources}.")
    return [*said, *shared_methods(snmm)]
