"""The section on markers, whichever estimators were run."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd

from dxeval import Analysis, Chart, Listing, Section
from dxeval.counting import Share
from dxeval.reporting import (
    Findings,
    asked_rows,
    format_column,
    format_label,
    p_phrase,
    panels_size,
    sample_of,
    stated,
)
from dxeval_markers.design import as_markers
from dxeval_markers.report import figures
from dxeval_markers.roc.patients import Patients

_CUTOFFS = 7


def section(analysis: Analysis, kind: type) -> Section | None:
    if not (every := Findings.of(analysis, kind)):
        return None
    by_estimator = [list(fits) for _, fits in groupby(every, key=lambda each: each.title)]
    first = every[0]
    said = dict(sentence for fits in by_estimator for sentence in fits[0].estimator.methods(fits[0]))
    clauses, names = stated(analysis, asked_rows(analysis, first.title), "marker"), first.fit.labels["marker"]
    lone = f" for {format_label(names[0])}" if len(names) == 1 else ""
    lone, how = "" if lone in clauses else lone, first.estimator.qualifier(first.data)
    of = {fits[0].estimator.name: fits for fits in reversed(by_estimator)}
    return Section(
        answer=f"In {sample_of(analysis)},{lone} {clauses}{how}." if clauses else "",
        remark=_remark(first),
        figures=list(_charts(by_estimator, of)),
        tables=[_cutoffs(of["empirical"])] if "empirical" in of and "cluster" not in first.data else [],
        assumptions=[
            "The reference standard is never wrong.",
            "A marker or threshold that was picked for doing well in these patients looks better here than "
            "it is.",
            *filter(None, dict.fromkeys(each.estimator.assumes for each in every)),
        ],
        methods=" ".join(said),
        references=[source for sources in said.values() for source in sources],
    )


def _remark(found: Findings) -> str:
    if "cutoff" in found.fit.parameters and len(rows := found.rows("cutoff")) == 1:
        return f"The rule is: {rows['note'].item()[:1].lower()}{rows['note'].item()[1:]}"
    if len(tests := found.tests("added_value")) == 1:
        return f"The likelihood-ratio test of added value gives {p_phrase(tests['p_value'].item())}."
    if (
        len(found.fit.labels["marker"]) > 2
        and len(tests := found.tests("equal_auc"))
        and tests["p_value"].notna().all()
    ):
        return f"The test that all the AUCs are equal gives {p_phrase(tests['p_value'].item())}."
    return ""


def _charts(by_estimator: Sequence[list[Findings]], of: dict[str, list[Findings]]) -> Iterator[Chart]:
    fits = by_estimator[0]
    analysis, count = fits[0].analysis, sum(len(each.fit.labels["marker"]) for each in fits)
    shown = min(count, figures.MOST_SERIES)
    rest = f" The first {shown} are drawn." if count > shown else ""
    grid, square = (panels_size(shown, figures.across(shown), square) for square in (False, True))
    prevalence = next(
        (value for each in analysis.estimands for value in each.grid().get("prevalence", ())), None
    )
    at = f"a prevalence of {prevalence:g}" if prevalence else "the study's prevalence"
    has_prevalence = bool(prevalence) or "prevalence" in fits[0].fit.parameters
    # DeLong's intervals are of the same curve as ours.
    curves = [
        own
        for own in by_estimator
        if "band" in own[0].fit.details and (own[0].estimator.name != "empirical" or own is of["empirical"])
    ][:4]
    if curves:
        bands = (
            f" Bands are pointwise {fits[0].confidence} intervals of the sensitivity at each specificity."
            if count <= figures.MOST_BANDS
            else ""
        )
        yield Chart(
            "roc",
            f"ROC curves.{bands}{rest}",
            partial(figures.draw_roc, curves),
            panels_size(len(curves), square=True),
        )
    if risks := of.get("calibration"):
        if "observed_risk" in risks[0].fit.parameters:
            caption = (
                f"Observed against predicted risk: a spline with its {fits[0].confidence} band, and equal "
                f"groups of patients.{rest}"
            )
            yield Chart("calibration", caption, partial(figures.draw_calibration, risks), square)
        if prevalence or "prevalence" in risks[0].fit.parameters:
            caption = f"The net benefit of treating at or above each risk, at {at}.{rest}"
            yield Chart(
                "decision_curve",
                caption,
                partial(figures.draw_decision, risks, prevalence),
                panels_size(len(risks)),
            )
    if curves and has_prevalence and any(each.name == "proc_curve" for each in analysis.estimands):
        caption = f"Predictive values as the threshold moves, at {at}.{rest}"
        yield Chart(
            "proc", caption, partial(figures.draw_proc, curves[0], prevalence), panels_size(1, square=True)
        )
    if not any(marker.model for marker in as_markers(analysis.design).measured):
        verified = (
            " Only verified patients are shown." if np.isnan(fits[0].data["disease"].values).any() else ""
        )
        yield Chart(
            "distributions",
            f"The values in each group.{verified}{rest}",
            partial(figures.draw_distributions, fits),
            grid,
        )
    if plain := of.get("empirical") or of.get("verification_corrected") or of.get("best_cutoff"):
        caption = (
            "Sensitivity and specificity at each threshold. A dotted line marks any that was given or "
            f"chosen.{rest}"
        )
        yield Chart(
            "thresholds", caption, partial(figures.draw_thresholds, plain, of.get("best_cutoff", [])), grid
        )


def _cutoffs(fits: Sequence[Findings]) -> Listing:
    """Thresholds spread evenly along each curve."""
    parts = []
    for found in fits:
        patients, tail = Patients.of(found.data), (1 - found.analysis.level) / 2
        for position, marker in enumerate(as_markers(found.analysis.design).named(patients.names)):
            drawn = found.fit.details["drawn"][:, position]
            cuts, *rates = drawn[:, np.isfinite(drawn[0])][:, 1:]
            along = np.searchsorted(1 - rates[0] + rates[1], np.linspace(0, 2, _CUTOFFS + 2)[1:-1]).clip(
                max=len(cuts) - 1
            )
            picked = np.arange(len(cuts)) if len(cuts) <= _CUTOFFS else np.unique(along)
            sign = "≥" if marker.sign > 0 else "≤"
            columns = ({"Group": format_label(found.group)} if found.group else {}) | {
                "Marker": format_label(marker.title)
            }
            table = pd.DataFrame({**columns, "Positive if": [f"{sign} {cut:.6g}" for cut in cuts[picked]]})
            for name, rate, size in zip(("Sensitivity", "Specificity"), rates, patients.sizes, strict=True):
                share = Share.independent(
                    (rate[picked] * size[0, position]).round(), np.full(len(picked), size[0, position])
                )
                texts = format_column(np.transpose(share.limits(tail, "mid_p")), "share")
                table[name] = [
                    f"{text}\n{hits:,.0f}/{size[0, position]:,.0f}"
                    for text, hits in zip(texts, share.hits, strict=True)
                ]
            parts.append(table)
    footnote = "Each interval holds for a threshold fixed beforehand. Picking the best row flatters it."
    return Listing(
        f"Accuracy at some cut-offs ({fits[0].confidence} interval)",
        pd.concat(parts, ignore_index=True),
        [footnote],
        name="cutoffs",
    )
