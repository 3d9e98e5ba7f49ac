"""A mixed model's Fit by maximum likelihood."""

import numpy as np
from attrs import evolve

from dxeval import Covariance, Fit
from dxeval_meta.mixed.appraisal import likelihood_cautions
from dxeval_meta.mixed.covariate_tests import likelihood_tests
from dxeval_meta.mixed.existence import Obstacles
from dxeval_meta.mixed.fitting import Fitted
from dxeval_meta.mixed.freedom import WithinStudies
from dxeval_meta.mixed.funnel import deeks_test
from dxeval_meta.mixed.influence import cooks_distances
from dxeval_meta.mixed.layout import structure_name
from dxeval_meta.mixed.summaries import RELATIVE, from_maximum, moments
from dxeval_meta.mixed.task import Task

_UNSETTLED = (
    "The maximum likelihood could not be pinned down, which happens when nearly every study is at 0% or "
    "100%, or when the studies hardly differ."
)


def by_likelihood(task: Task, fitted: Fitted, corrected: bool) -> Fit:
    """`corrected` allows for the number of studies."""
    layout, level, freedom = task.layout, task.context.level, fitted.freedom
    obstacles = Obstacles.of(layout, fitted.obstacles)
    df, term_df = (freedom.of_values(level), freedom.of_coefficients(level)) if corrected else (None, None)
    parameters, roots = from_maximum(layout, fitted, obstacles, task.wanted, df)
    if term_df is not None:
        for name in parameters.keys() & {"coefficient", RELATIVE}:
            parameters[name] = evolve(parameters[name], df=term_df[:, None])
    further, further_roots = task.further()

    hypotheses = {}
    if any(layout.terms):
        hypotheses["covariate"] = likelihood_tests(
            layout, fitted, obstacles.of_coefficients, task.nodes, term_df
        )
    hypotheses["funnel_asymmetry"] = deeks_test(fitted.model, fitted.coefficients, corrected)
    within = corrected and layout.model.nested
    fit = Fit(
        parameters | further,
        Covariance(roots | further_roots, None if df is None else df.min(axis=1)),
        task.labels,
        hypotheses,
        layout.settings.compare,
        obstacles.failure,
        unconverged=np.where(fitted.maximum.converged, "", _UNSETTLED),
        details={"comparison_df": freedom.of_comparisons(level)} if within else {},
        intervals=WithinStudies() if within else None,
    )
    if not task.context.detailed or obstacles.failure[0]:
        return fit

    notes = list(dict.fromkeys(filter(None, fitted.obstacles[0])))
    if len(layout.structures) > 1:
        chosen = structure_name(layout.structures[fitted.structure[0]], len(layout.outcomes))
        notes.append(f"AIC chose the covariance structure: {chosen}. Intervals do not allow for that choice.")
    details = {
        "between_studies": moments(layout, fitted.coefficients)[1],
        "log_likelihood": fitted.maximum.log_likelihood,
        "aic": fitted.aic,
        "nodes": fitted.maximum.nodes,
        "df": freedom.of_values(level),
    }
    distances = cooks_distances(fitted.model, fitted.maximum.scores, fitted.maximum.covariance)
    return evolve(
        fit,
        notes=notes,
        cautions=likelihood_cautions(layout, fitted),
        details=fit.details.including(details | task.influence(distances, fitted.maximum.coefficients[0])),
    )
