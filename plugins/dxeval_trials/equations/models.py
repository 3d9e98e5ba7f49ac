"""The models behind an estimator: the defaults, the user's formulas, and what each may contain."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property, reduce

import numpy as np
from attrs import frozen

from dxeval import Formula, InputError
from dxeval.stats import gram, sweep_inverse
from dxeval_trials.equations.gestimation import Discordant, Link, Stage, TwoArm
from dxeval_trials.equations.regressors import (
    CONSTANT,
    ROLES,
    Columns,
    Regressors,
    column,
    covariate,
    factorial,
    from_formula,
)
from dxeval_trials.equations.shifts import Shifts

_RESULTS = ("disease", "result_test0", "result_test1", "assigned_treatment")
#: The design's columns that each model may use. The others come later, or break the standardisation.
_ALLOWED = {
    "test_blip": ("disease",),
    "test_propensity": ("disease", "assigned_test"),
    "test_outcome": ("disease", "assigned_test"),
    "result_model": ("disease", "received_test"),
    "treatment_blip": (*_RESULTS, "received_test", "test_result"),
    "treatment_propensity": (*_RESULTS, "assigned_test", "received_test", "test_result"),
    "treatment_outcome": (*_RESULTS, "assigned_test", "received_test", "test_result"),
    "missing_model": ROLES,
    "censoring_model": ROLES,
    "covariate_terms": (),
}
MODELS = tuple(_ALLOWED)
_MAX_COVARIATE_TERMS = 200


def check_roles(model: str, formula: Formula) -> None:
    if barred := sorted(formula.columns & set(ROLES) - set(_ALLOWED[model])):
        raise InputError(
            f"{model} cannot use {barred[0]}. Besides covariates, it can use: "
            f"{', '.join(_ALLOWED[model]) or 'none of the columns of the design'}."
        )
    if model == "censoring_model" and "(" in re.sub(r"`.*?`|\bC\(", "", formula.text):
        raise InputError("censoring_model names columns, as in `disease * site`. It takes no functions.")


@frozen(eq=False)
class Models:
    """Makes each model's terms for the rows in `columns`, from its formula if it has one."""

    columns: Columns
    formulas: Mapping[str, Formula]
    covariate_names: tuple[str, ...] = ()

    @cached_property
    def as_given(self) -> Regressors:
        """An intercept and X, in the user's units."""
        parts = [covariate(name, self.columns[name]) for name in self.covariate_names]
        if "covariate_terms" in self.formulas:
            parts.append(from_formula(self.formulas["covariate_terms"], self.columns).without_intercept())
        terms = reduce(Regressors.__add__, parts, CONSTANT)
        if len(terms.names) - 1 > _MAX_COVARIATE_TERMS:
            raise InputError(
                f"The covariates make {len(terms.names) - 1} terms; the limit is {_MAX_COVARIATE_TERMS}."
            )
        return terms

    @cached_property
    def covariates(self) -> Regressors:
        """X, standardised and without an intercept."""
        terms = self.as_given
        return (terms if terms is CONSTANT else terms.standardised(self.columns)).without_intercept()

    def _given(self, model: str, default: Regressors) -> Regressors:
        if model not in self.formulas:
            return default
        terms = from_formula(self.formulas[model], self.columns)
        if not terms.names and not model.endswith("outcome"):
            raise InputError(f"{model} has no terms.")
        plain = model.endswith("blip") or terms.columns <= set(ROLES)
        return terms if plain else terms.standardised(self.columns)

    def _stage(self, name: str, modifiers: Regressors, propensity: Regressors) -> Stage:
        blip = self._given(f"{name}_blip", modifiers)
        outcome = modifiers + self.covariates
        if blip is not modifiers:
            outcome += blip.standardised(self.columns).without_intercept()
        return Stage(
            name,
            blip,
            self._given(f"{name}_propensity", propensity + self.covariates),
            self._given(f"{name}_outcome", outcome),
        )

    def two_arm(self, link: Link, direct_effect: bool, prognostic_result: bool, shifts: Shifts) -> TwoArm:
        disease, by_test = factorial("disease"), factorial("disease", "received_test")
        if direct_effect:
            treatment = self._stage("treatment", by_test, factorial("disease", "test_result"))
        else:
            # A result that is not prognostic is an instrument, and adjusting for it only costs precision.
            treatment = self._stage("treatment", disease, disease)
        return TwoArm(
            treatment,
            self._stage("test", disease, disease) if direct_effect else None,
            self._given("result_model", by_test * self.covariates),
            link,
            prognostic_result,
            shifts,
        )

    def discordant(self, link: Link, shifts: Shifts) -> Discordant:
        propensity = factorial("disease", "assigned_treatment")
        return Discordant(self._stage("treatment", factorial("disease"), propensity), link, shifts)

    def missing(self, complete: Collection[str], arm: str) -> Regressors:
        """Who has an outcome, given those of the design's columns that are `complete`."""
        crossed = [name for name in ("disease", arm, "received_treatment") if name in complete]
        others = [name for name in ("test_result", "result_test0", "result_test1") if name in complete]
        default = reduce(Regressors.__add__, map(column, others), factorial(*crossed))
        return self._given("missing_model", default + self.covariates)

    def check(self, with_disease: bool) -> None:
        """Refuse covariates that repeat one another or the disease, and such terms in a formula."""
        known = factorial("disease") if with_disease else CONSTANT
        models = {"the covariates": known + self.covariates} if self.covariates.names else {}
        for model in self.formulas.keys() - {"covariate_terms", "censoring_model"}:
            terms = self._given(model, CONSTANT)
            if not terms.columns <= set(ROLES):
                models[model] = terms
        for model, terms in sorted(models.items()):
            matrix = terms.at(self.columns)
            dropped = sweep_inverse(gram(matrix, np.ones((1, matrix.shape[1])), matrix))[1][0]
            names = np.array(terms.names, object)[dropped]
            if collinear := [name for name in names if not set(name.split(":")) <= set(ROLES)]:
                raise InputError(
                    f"Collinear terms in {model}: {', '.join(collinear[:5])}. Each is constant, or "
                    "determined by the terms before it. Leave it out."
                )
