"""The mixed models' section of the report."""

from collections.abc import Sequence
from functools import partial
from itertools import batched, groupby

import numpy as np
import pandas as pd

from dxeval import Analysis, Chart, Listing, Section, listed
from dxeval.reporting import doubt, format_intervals, format_label, p_phrase
from dxeval_meta.mixed.covariate_tests import LEAST_P
from dxeval_meta.mixed.influence import MOST_REFITS
from dxeval_meta.mixed.layout import ACCURACY, structure_name
from dxeval_meta.mixed.report.few_studies import lead, prior_check
from dxeval_meta.mixed.report.figures import MOST_CURVES, draw_funnel, draw_influence, draw_summary_roc
from dxeval_meta.mixed.report.heterogeneity import heterogeneity_in_words, heterogeneity_table
from dxeval_meta.mixed.report.methods import methods
from dxeval_meta.mixed.report.network import network_section
from dxeval_meta.mixed.report.series import MixedSeries
from dxeval_meta.mixed.summaries import HEIGHT, RELATIVE
from dxeval_meta.report.series import answer, chosen_prevalences, listing

_MOST_ACROSS = 6
_NORMAL = (
    "The mixed model takes the studies' true logits of sensitivity and specificity to be jointly normal."
)
_ARM_BASED = "A study's choice of tests is taken to be unrelated to how accurate tests are in its patients."


def section(analysis: Analysis, kind: type) -> Section | None:
    """The first mixed model that was fitted gives the answer and the diagnostics."""
    if not (every := MixedSeries.of(analysis, kind)):
        return None
    models = [list(series) for _, series in groupby(every, key=lambda each: each.title)]
    leading = models[0]
    paired = next((series for series in models if series[0].estimator.pairing), [])
    networks = [network_section(list(tests)) for _, tests in groupby(paired, key=lambda each: each.group)]
    paragraph, references = methods(models)
    return Section(
        answer=" ".join(filter(None, [lead(leading), _answer(leading[0]), heterogeneity_in_words(leading)])),
        remark=_remark(leading[0]),
        figures=[*_summary_plots(models), *(chart for each in networks for chart in each.figures)],
        tables=[
            *_heights(every),
            *heterogeneity_table(every),
            *(table for each in networks for table in each.tables),
            *prior_check(every),
        ],
        diagnostics=[*_influence(leading), *_funnel(leading), *_likelihoods(every), *_revman(leading)],
        assumptions=[_NORMAL, _ARM_BASED] if paired else [_NORMAL],
        methods=paragraph,
        references=references,
    )


def _summary_plots(models: Sequence[Sequence[MixedSeries]]) -> list[Chart]:
    """A second model gets its own plot only if it splits the studies differently."""
    charts: dict[tuple[str, ...], Chart] = {}
    for series in models:
        curve = " The curve spans the observed false positive rates." if len(series) <= MOST_CURVES else ""
        caption = (
            f"Summary ROC plot ({series[0].called}). Studies are sized by sample. The dashed region is for "
            "the summary point, and any dotted one for a new "
            f"study.{curve}{doubt(each.run for each in series)}"
        )
        chart = Chart("summary_roc", caption, partial(draw_summary_roc, series), (6.5, 4.4))
        charts.setdefault(tuple(each.label for each in series), chart)
    return list(charts.values())


def _answer(first: MixedSeries) -> str:
    predictive = ("ppv", "npv") if chosen_prevalences(first.analysis) else ()
    return answer(first, (*ACCURACY, HEIGHT, RELATIVE, *predictive))


def _remark(first: MixedSeries) -> str:
    """A model of curves is fitted to compare their accuracy, whatever their thresholds."""
    if not (test := first.fit.hypotheses.get("covariate")):
        return ""
    curves = "accuracy" in first.estimator.formulas()
    ending = " on accuracy" if curves else " on sensitivity and specificity"
    results = [
        f"{format_label(name).removesuffix(ending)} "
        f"({p_phrase(p).replace('=', '≤' if first.is_posterior and p == LEAST_P else '=')})"
        for name, p in zip(first.fit.labels["effect"], test.p_value[0], strict=True)
        if name.endswith(ending) and np.isfinite(p)
    ]
    subject = (
        "The curves' accuracy, apart from their thresholds, was"
        if curves
        else "Sensitivity and specificity together were"
    )
    return f"{subject} tested for differences by {listed(results)}." if results else ""


def _heights(every: Sequence[MixedSeries]) -> list[Listing]:
    """For a model of the curve, if its heights are not among the estimates."""
    rows = []
    for each in every if HEIGHT not in {estimand.name for estimand in every[0].analysis.estimands} else ():
        if HEIGHT in each.fit.parameters:
            found = each.rows(HEIGHT)
            names = (f"At a specificity of {100 * rate:g}%" for rate in found["at_specificity"])
            rows.append((each, each.label, dict(zip(names, format_intervals(found, "share"), strict=True))))
    return [listing("Sensitivity on the summary curve.", rows, "curve_heights")] if rows else []


def revman_values(each: MixedSeries) -> dict[str, float]:
    """What RevMan asks for under "Externally calculated parameters", by the names that it uses."""
    between, means = each.between_studies, each.covariance_of_means
    return {
        "E(logitSe)": each.means[0],
        "E(logitSp)": each.means[1],
        "Var(logitSe)": between[0, 0],
        "Var(logitSp)": between[1, 1],
        "Cov(logits)": between[0, 1],
        "SE(E(logitSe))": np.sqrt(means[0, 0]),
        "SE(E(logitSp))": np.sqrt(means[1, 1]),
        "Cov(Es)": means[0, 1],
        "Studies": each.studies.sum(),
        "Lambda": float(each.value("hsroc_lambda")),
        "Theta": float(each.value("hsroc_theta")),
        "beta": float(each.value("hsroc_beta")),
        "Var(accuracy)": float(each.value("hsroc_variance_alpha")),
        "Var(threshold)": float(each.value("hsroc_variance_theta")),
    }


def _revman(series: Sequence[MixedSeries]) -> list[Listing]:
    tables = []
    for part in batched(series, _MOST_ACROSS, strict=False):
        values = [revman_values(each) for each in part]
        cells = [
            [name, *("–" if np.isnan(v[name]) else f"{v[name]:.5g}" for v in values)] for name in values[0]
        ]
        caption = (
            f"Values to type into RevMan ({part[0].called}). Those from Lambda on are for its HSROC model."
        )
        columns = ["Field in RevMan", *(each.label or "Value" for each in part)]
        tables.append(
            Listing(
                caption + doubt(each.run for each in part),
                pd.DataFrame(cells, columns=columns),
                name="revman",
            )
        )
    return tables


def _likelihoods(every: Sequence[MixedSeries]) -> list[Listing]:
    rows = []
    for each in (each for each in every if not each.position and not each.is_posterior):
        estimator, details = each.estimator, each.fit.details
        for structure, aic in zip(estimator.structures(), details["aic"][0], strict=True):
            height = f"{details['log_likelihood'][0]:.3f}".replace("-", "−")
            cells = {
                "Covariance": structure_name(structure, len(estimator.outcomes)),
                "AIC": f"{aic:.2f}",
                "Log likelihood": height if aic == np.nanmin(details["aic"]) else "not chosen",
            }
            rows.append((each, each.group, cells))
    kinds = {
        (each.estimator.outcomes, np.sum(each.fit.details.get("used", each.data.sizes["study"])))
        for each, _, _ in rows
    }
    caveat = " AICs can be compared only between models of the same counts." if len(kinds) > 1 else ""
    return [listing(f"Fit by maximum likelihood.{caveat}", rows, "likelihood")] if rows else []


def _influence(series: Sequence[MixedSeries]) -> list[Chart]:
    charts: list[Chart] = []
    for group in dict.fromkeys(each.group for each in series):
        levels = [each for each in series if each.group == group]
        if "without_influential" not in (details := levels[0].fit.details):
            continue
        studies = len(details["study"])
        which = (
            f"each of the {MOST_REFITS} most influential studies" if studies > MOST_REFITS else "each study"
        )
        charts.append(
            Chart(
                "leave_one_out",
                f"The summary point{group and f' for {group}'}, refitted without {which}. "
                "Lines mark the full fit.",
                partial(draw_influence, levels),
                (6.5, 1.1 + 0.18 * min(studies, MOST_REFITS)),
            )
        )
    return charts


def _funnel(series: Sequence[MixedSeries]) -> list[Chart]:
    tests = {each.group: each.fit.hypotheses["funnel_asymmetry"].p_value[0] for each in series}
    results = [f"{p_phrase(p)}{group and f' for {group}'}" for group, p in tests.items() if np.isfinite(p)]
    plain = series[0].estimator.inference == "wald"
    corrected = "" if plain else " The test corrects for small counts, which can tilt the line."
    caption = (
        "Deeks' funnel plot, with the plain weighted line. The test of whether small studies differ from "
        f"large ones gives {', '.join(results)}.{corrected} It has little power, "
        "and publication bias is only one possible cause."
    )
    return [Chart("funnel", caption, partial(draw_funnel, series), (6.5, 3.6))] if results else []
