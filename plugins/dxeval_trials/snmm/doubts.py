"""The cautions that are the SNMM's own. Some of them refit it."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from attrs import evolve

from dxeval import (
    Array,
    Caution,
    Context,
    Fit,
    FitError,
    InputError,
    counted,
    format_number,
    listed,
    pack_covariates,
    unpack_covariates,
)
from dxeval_trials.cautions import by_share, predicted_by
from dxeval_trials.confounders import filled
from dxeval_trials.equations.regressors import Columns, absent

if TYPE_CHECKING:
    from dxeval_trials.snmm.estimator import SNMM

_MOST_REFITS = 3
#: A ratio of standard errors that is worth a change of model.
_MUCH_NARROWER = 0.75
#: In standard errors. A bias of 0.5 takes a 95% interval's coverage to 92%, and one of 0.2 to 94.5%.
_SERIOUS_SHIFT, _LEAST_SHIFT = 0.5, 0.2
_REMEDY = (
    "Add such a column to the full-compliance model's `covariates` only if it was fixed before "
    "randomisation. Adjusting for what came later, such as another outcome or a side effect, causes bias: "
    "list that in the design's `post_baseline`."
)


def of_options(snmm: SNMM, columns: Columns) -> Iterator[Caution]:
    if snmm.imputes and (unknown := np.isnan(columns["disease"])).any():
        text = (
            f"Disease status was imputed for {counted(unknown.sum(), 'patient')}. The answer rests on the "
            "mixture model: wrong accuracies, a skewed outcome or a direct effect of the test all bias it."
        )
        yield by_share("imputed_disease", text, unknown.mean())
    if not snmm.direct_effect:
        text = (
            "This assumes that the test affects the outcome only through treatment, and that its result "
            "is not prognostic. The narrow interval comes from that assumption."
        )
        yield Caution("no_direct_effect", text, "minor")
    # One of a stage's two models is enough to adjust for a covariate.
    formulas = snmm.formulas()
    for stage, name in product(("test", "treatment"), snmm.covariates):
        models = [f"{stage}_propensity", f"{stage}_outcome"]
        if without := [m for m in models if m in formulas and name not in formulas[m].columns]:
            text = f"The covariate {name!r} is left out of {listed(without)}."
            yield Caution("omitted_covariate", text, "moderate" if without == models else "minor")


def of_uniform_cells(fit: Fit, columns: Columns, outcome: Array) -> Iterator[Caution]:
    """For the default two-arm model. The bootstrap sees no variance where outcomes are all alike."""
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
            "difference by over half a standard error, so the bootstrap's intervals may be too narrow. "
            "The sandwich allows for that."
        )
        yield Caution("uniform_cell", text, "serious")


def of_unused_randomisation(snmm: SNMM, data: xr.Dataset, context: Context) -> Iterator[Caution]:
    """For a discordant trial with the default propensity."""
    names = [name if name.isidentifier() else f"`{name}`" for name in snmm.covariates]
    terms = ["disease * result_test0 * result_test1", *names, *filter(None, [snmm.covariate_terms])]
    plain, propensity = evolve(snmm.with_sandwich(), where=None), " + ".join(terms)
    try:
        default, other = (
            plain.fit(data, context),
            evolve(plain, treatment_propensity=propensity).fit(data, context),
        )
    except FitError, InputError:
        return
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


def of_confounders(
    snmm: SNMM, found: Sequence[str], fit: Fit, data: xr.Dataset, context: Context
) -> Iterator[Caution]:
    """For the table's columns that were `found` to be confounders, the clearest first."""
    assert context.table is not None
    for name in found[:_MOST_REFITS]:
        context.progress(f"adjusting for {name}")
        try:
            values = context.table.values(name)
            adjusted = _adjusted_for(snmm, filled(values), data, context)
        except FitError, InputError:
            yield _of_unadjusted([name])
        else:
            yield from _of_confounder(name, fit, adjusted, gaps=bool(absent(values).any()))
    if more := found[_MOST_REFITS:]:
        yield _of_unadjusted(more)


def _adjusted_for(snmm: SNMM, values: Array, data: xr.Dataset, context: Context) -> Fit:
    """The fit with one more covariate, in every propensity and outcome model."""
    name = "unlisted_column"
    changes: dict[str, Any] = {
        model: f"{formula.text} + {name}"
        for model, formula in snmm.formulas().items()
        if model.endswith(("propensity", "outcome"))
    }
    data = data.assign(pack_covariates(unpack_covariates(data) | {name: values[None]}, "patient"))
    adjusted = evolve(snmm.with_sandwich(), where=None, covariates=(*snmm.covariates, name), **changes)
    return adjusted.fit(data, context)


def _of_confounder(header: str, fit: Fit, adjusted: Fit, gaps: bool) -> Iterator[Caution]:
    """Nothing, if adjusting for the column hardly moves the difference."""
    if np.any(adjusted.failure != "") or not adjusted.spread:
        yield _of_unadjusted([header])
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


def _of_unadjusted(headers: Sequence[str]) -> Caution:
    """For confounders whose effect on the answer is not known."""
    return Caution("unlisted_confounder", f"{predicted_by(headers)} {_REMEDY}")
