"""The report on a reader study, and the grid of power for a pilot or a plan."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dxeval import Analysis, Array, Chart, Listing, Section
from dxeval.reporting import (
    Citation,
    Findings,
    asked_rows,
    by_first_estimator,
    format_intervals,
    format_label,
    heading,
    p_phrase,
    panels_size,
    sample_of,
    stated,
)
from dxeval_markers.readers import figures
from dxeval_markers.readers.components import power
from dxeval_markers.readers.moments import MEASURES
from dxeval_markers.readers.scenario import RoeMetz

OBUCHOWSKI = Citation(
    "Obuchowski NA, Rockette HE",
    1995,
    "Hypothesis testing of diagnostic accuracy for multiple readers and multiple tests: an ANOVA approach "
    "with dependent observations. Communications in Statistics: Simulation and Computation 24:285–308.",
)
HILLIS = Citation(
    "Hillis SL",
    2007,
    "A comparison of denominator degrees of freedom methods for multiple observer ROC analysis. "
    "Statistics in Medicine 26:596–619.",
)
POWER = Citation(
    "Hillis SL, Obuchowski NA, Berbaum KS",
    2011,
    "Power estimation for multireader ROC methods: an updated and unified approach. Academic Radiology "
    "18:129–142.",
)
_SOURCES = (
    "Reader",
    "Modality by reader",
    "Error",
    "Covariance: same reader (Cov1)",
    "Covariance: same modality (Cov2)",
    "Covariance: neither (Cov3)",
)
_DIFFERENCE = 0.05


def section(analysis: Analysis, kind: type) -> Section | None:
    if not (every := Findings.of(analysis, kind)):
        return None
    fits = by_first_estimator(every)
    first, arms = fits[0], len(figures.arms_drawn(fits))
    clauses = stated(analysis, asked_rows(analysis, first.title), "modality")
    caption = "Each reader's ROC curve in grey, and the mean of their sensitivities at each specificity."
    charts = [Chart("roc", caption, partial(figures.draw_curves, fits), panels_size(arms, square=True))]
    if (~first.data["algorithm"].values).sum() > 1:
        some = fits[: figures.MOST_PANELS]
        caption = "Each reader's AUC, and their mean."
        charts.append(Chart("readers", caption, partial(figures.draw_changes, some), panels_size(len(some))))
    tables = [_readers(fits, name) for name in MEASURES if _is_shown(first, name)]
    components = np.asarray(first.fit.parameters["variance_components"].value)[0]
    planned = len(fits) == 1 and _can_plan(first, components)
    if planned:
        sizes = first.data.sizes["reader"], first.data.sizes["patient"]
        tables.append(power_grid(components, _DIFFERENCE, *sizes, analysis.level))
    return Section(
        answer=f"With {sample_of(analysis)}, {clauses}." if clauses else "",
        remark=_remark(first),
        figures=charts,
        tables=tables,
        diagnostics=[_components(fits)] if np.isfinite(components).any() else [],
        assumptions=[
            "The reference standard is never wrong.",
            "A reader does not recall a patient from another modality.",
            "Readers and patients that are taken as random stand for those to whom the results will be "
            "applied.",
        ],
        methods=" ".join(dict.fromkeys(_methods(each) for each in every)),
        references=[OBUCHOWSKI, HILLIS, *([POWER] if planned else [])],
    )


def planning_section(analysis: Analysis) -> Section | None:
    """Power levels off along either axis, so a plan shows both."""
    scenario = analysis.components.get("scenario")
    if not isinstance(scenario, RoeMetz) or len(scenario.modalities) != 2 or scenario.lesions > 1:
        return None
    if not (gap := np.ptp(list(scenario.modalities.values()))):
        return None
    grid = power_grid(scenario.components(), gap, scenario.readers, scenario.n, analysis.level)
    return Section(tables=[grid], references=[POWER], closing=True)


def power_grid(components: Array, difference: float, readers: int, patients: int, level: float) -> Listing:
    counts, growth = np.unique([max(readers, 2), 5, 10, 15, 20, 30]), np.array([0.5, 1, 2, 4, 8])
    doubled = components * [1, 2, 1, 1, 1, 1]
    chances, doubted = (
        power(own, difference, counts[:, None], growth, level) for own in (components, doubled)
    )
    table = {"Readers": list(map(str, counts))} | {
        f"{patients * times:,.0f} patients": [
            f"{one:.0%} ({other:.0%})" for one, other in zip(own, more, strict=True)
        ]
        for times, own, more in zip(growth, chances.T, doubted.T, strict=True)
    }
    footnote = (
        f"By the formula of {POWER}, with readers and patients random, at the same share of cases. It can "
        "be several points off, so let a plan's simulation settle the size. In brackets, with twice the "
        "variance of modality by reader, which a small pilot estimates poorly. More readers cannot make "
        "up for too few patients, nor the reverse."
    )
    caption = f"The power of a new study to detect a difference in AUC of {difference:.2g}"
    return Listing(caption, pd.DataFrame(table), [footnote], name="power_grid")


def _can_plan(found: Findings, components: Array) -> bool:
    """Whether the formula for power applies to this pilot."""
    _, _, error, cov1, *_ = components
    has_two_modalities = (~found.data["algorithm"].values).sum() == 2
    return bool(
        has_two_modalities and "cluster" not in found.data and np.isfinite(components).all() and error > cov1
    )


def _is_shown(found: Findings, name: str) -> bool:
    return name in found.fit.parameters and not np.isnan(np.asarray(found.fit.parameters[name].value)).all()


def _remark(found: Findings) -> str:
    if found.fit.notes and "fixed" in (found.estimator.readers, found.estimator.cases):
        return found.fit.notes[0]
    tests = found.tests("equal_modalities")
    if len(found.fit.labels["modality"]) > 2 and len(tests) and tests["p_value"].notna().all():
        return f"The test that all modalities have one AUC gives {p_phrase(tests['p_value'].item())}."
    return ""


def _readers(fits: Sequence[Findings], name: str) -> Listing:
    parts = []
    for found in fits:
        labels, people = found.fit.labels, ~found.data["algorithm"].values
        shown = format_intervals(found.rows(f"reader_{name}"), "plain" if name == "auc" else "share")
        texts = np.array(shown, dtype=object).reshape(len(people), -1)
        columns: dict[str, Any] = {"Group": format_label(found.group)} if found.group else {}
        columns |= {"Reader": [format_label(reader) for reader in labels["reader"]]}
        arms = zip(np.array(labels["modality"])[people], texts[people], strict=True)
        parts.append(
            pd.DataFrame(
                columns
                | {
                    f"Modality {format_label(arm)}" if people.sum() > 1 else heading(name): own
                    for arm, own in arms
                }
            )
        )
    caption = f"{heading(name)} of each reader ({fits[0].confidence} interval)"
    return Listing(caption, pd.concat(parts, ignore_index=True).fillna(""), name=f"readers_{name}")


def _components(fits: Sequence[Findings]) -> Listing:
    columns = {
        format_label(found.group) or "Estimate": [
            "" if np.isnan(value) else f"{value:.6f}".replace("-", "−")
            for value in np.asarray(found.fit.parameters["variance_components"].value)[0]
        ]
        for found in fits
    }
    footnote = "A variance can be estimated below 0. Plan with 0 in its place."
    return Listing(
        "Variance components of the AUC",
        pd.DataFrame({"Source": _SOURCES} | columns),
        [footnote],
        name="variance_components",
    )


def _methods(found: Findings) -> str:
    own = found.estimator
    readers = "fixed" if found.data.sizes["reader"] == 1 else own.readers
    covariance = "the jackknife over patients" if own.covariance == "jackknife" else "DeLong's method"
    df = f"the degrees of freedom of {HILLIS}"
    if own.df == "readers" or own.cases == "fixed":
        df = "one degree of freedom fewer than readers"
    elif own.is_cautious(found.data.sizes["reader"]):
        df += ", lowered for so few readers by a rule of our own"
    said = (
        f"Each reader's empirical accuracy was analysed by the method of {OBUCHOWSKI}, with readers "
        f"{readers} and patients {own.cases}, and covariances by {covariance}"
    )
    said += f". Tests used {df}." if readers == "random" else "."
    if "cluster" in found.data:
        said += " Each patient's lesions were left out together."
    if own.interval == "score":
        said += (
            " Means have a score interval of our own, which allows for atypical patients who were not seen."
        )
        if found.data["algorithm"].values[0]:
            said += " The algorithm was compared with the readers by MOVER."
    return said
