"""The estimator `empirical`."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval import Array, Context, Convention, Design, Fit
from dxeval.reporting import Citation
from dxeval.stats import RocWeights
from dxeval_markers.design import Markers, as_markers
from dxeval_markers.empirical.areas import add_area
from dxeval_markers.empirical.heights import Height, add_heights, height
from dxeval_markers.empirical.thresholds import COUNTED, add_bands, add_prevalence, add_thresholds
from dxeval_markers.estimator import MarkerEstimator, of_curves, wanted
from dxeval_markers.roc import summaries
from dxeval_markers.roc.assembly import Assembly, each_replicate
from dxeval_markers.roc.patients import Patients, roc_weights
from dxeval_markers.roc.resampling import add_resampled
from dxeval_markers.roc.rule import MarkerLimits
from dxeval_markers.roc.summaries import AREAS, CURVE, HEIGHTS, SIMULATED_CUTS
from dxeval_markers.words import SCORE_INTERVAL, Sentence

if TYPE_CHECKING:
    from dxeval.reporting import Findings

DELONG = Citation(
    "DeLong ER, DeLong DM, Clarke-Pearson DL",
    1988,
    "Comparing the areas under two or more correlated receiver operating characteristic curves: a "
    "nonparametric approach. Biometrics 44:837–845.",
)
OBUCHOWSKI = Citation(
    "Obuchowski NA", 1997, "Nonparametric analysis of clustered ROC curve data. Biometrics 53:567–578."
)
_MOST_POINTS, _RESAMPLES = 2000, 500
#: Up to so many rows, real data gets its curves unasked.
_QUICK = 20_000


@frozen(kw_only=True)
class Empirical(MarkerEstimator):
    """The ROC curve through every observed value, with its areas, and accuracy at given thresholds.

    Parameters
    ----------
    interval
        Of areas. `wald` is DeLong's, with his normal and χ² tests. It covers far too seldom near 1.
    """

    name = "empirical"
    called = "empirical curve"
    takes = ("clusters", "gaps")

    interval: Literal["score", "wald"] = "score"

    def supplies(self, design: Design) -> Collection[str]:
        own = as_markers(design)
        names = [*of_curves(own), *(["interval_lr"] if own.bands else [])]
        cut = any(marker.cut is not None for marker in own.measured)
        names += ["sensitivity", "specificity"] if cut else []
        return [*names, *((COUNTED if cut else ["prevalence"]) if own.sampling == "cohort" else ())]

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        patients, names = Patients.of(data), wanted(self.supplies(design), context)
        if CURVE[0] not in context.needs and (patients.cluster is not None or data.sizes["patient"] > _QUICK):
            names = [name for name in names if name not in CURVE]
        if patients.cluster is not None and set(names) & {*HEIGHTS, *CURVE}:
            return each_replicate(
                lambda at: self._fit(patients.replicate(at), names, design, context), len(patients.score)
            )
        return self._fit(patients, names, design, context)

    def _fit(self, patients: Patients, names: list[str], design: Markers, context: Context) -> Fit:
        found = Assembly(design, patients.names)
        if any(marker.cut is not None for marker in design.measured):
            if {"sensitivity", "specificity", *COUNTED} & set(names) or len(patients.names) > 1:
                add_thresholds(found, patients, names, context.versus)
        elif "prevalence" in names:
            add_prevalence(found, patients)
        if "interval_lr" in names:
            add_bands(found, patients)
        heights = [name for name in HEIGHTS if name in names]
        self._add_summaries(
            found,
            patients,
            [name for name in AREAS if name in names],
            heights if patients.cluster is None else [],
        )
        if patients.cluster is not None:

            def refit(rows: Array) -> list[tuple[RocWeights, Array]]:
                sides = zip(patients.cases[0], patients.controls[0], patients.score[0], strict=True)
                return [(roc_weights(rows * ill, rows * well), score[None]) for ill, well, score in sides]

            resampled = [name for name in (*HEIGHTS, *CURVE) if name in names]
            add_resampled(found, resampled, patients, refit, context, _RESAMPLES)
        elif CURVE[0] in names:
            _add_curve(found, patients, context.detailed)
        return found.fit(MarkerLimits(kind=self.interval))

    def _add_summaries(
        self, found: Assembly, patients: Patients, areas: list[str], heights: list[str]
    ) -> None:
        """One marker at a time, so that only one ranking is held."""
        design, count = found.design, len(patients.names)
        values: dict[str, list[Array]] = {name: [] for name in (*areas, *heights)}
        influences = {name: np.empty(patients.score.shape) for name in areas}
        mixtures: dict[str, list[Height]] = {name: [] for name in heights}
        groups = {
            HEIGHTS[0]: (patients.cases, patients.controls),
            HEIGHTS[1]: (patients.controls, patients.cases),
        }
        for marker in range(count):
            weights, ranking = patients.weights(marker), patients.ranking(marker)
            for name in areas:
                value, influences[name][:, marker] = summaries.area(name, weights, ranking, design)
                values[name].append(value)
            for name in heights:
                values[name].append(summaries.summary(name, weights, ranking, design))
                (cases, controls), swapped = groups[name], summaries.is_swapped(name, design)
                words = ("specificity", "sensitivity") if swapped else ("sensitivity", "specificity")
                mixtures[name].append(
                    height(
                        ranking.reversed() if swapped else ranking,
                        cases[:, marker],
                        controls[:, marker],
                        summaries.rates_of(name, design),
                        int(controls.sum(axis=-1).max()),
                        words,
                    )
                )
        for name in areas:
            add_area(
                found,
                name,
                np.stack(values[name], axis=1),
                influences[name],
                patients,
                self.interval == "wald",
            )
        for name in heights:
            add_heights(found, name, np.stack(values[name], axis=1), mixtures[name], *groups[name])

    def methods(self, found: Findings) -> Iterator[Sentence]:
        design, source = as_markers(found.analysis.design), OBUCHOWSKI if "cluster" in found.data else DELONG
        wald = self.interval == "wald"
        yield (
            "The empirical ROC curve counted ties as one half, with each marker's direction as declared. The "
            f"variance of an area ({source}) goes into {'a Wald interval' if wald else SCORE_INTERVAL}.",
            [source],
        )
        if found.fit.compare and not wald:
            yield (
                "Areas were compared by t and F tests. A difference's limits combine the two markers' own "
                "(MOVER).",
                [],
            )
        if design.specificities or design.sensitivities:
            how = (
                "bootstrap resamples of patients"
                if "cluster" in found.data
                else "a mixture of beta distributions, also our own,"
            )
            yield (
                f"Limits at a fixed specificity or sensitivity come from {how} and allow for the threshold "
                "being estimated.",
                [],
            )
        if "sensitivity" in found.fit.parameters or design.bands:
            yield "At a given threshold or within a band, a marker was treated as a binary test.", []

    def convention(self, fit: Fit) -> Convention | None:
        if self.interval == "wald":
            return None
        reason = (
            "Only the rows of areas differ from ours. For an AUC they are pROC's default, which at 0.95 with "
            "10 to 30 cases can cover under 60% of the time."
        )
        return Convention(
            evolve(fit, intervals=MarkerLimits(kind="wald")), "Wald intervals of DeLong", reason
        )


def _add_curve(found: Assembly, patients: Patients, observed: bool) -> None:
    cuts = (
        summaries.cuts_of(patients.score[0], _MOST_POINTS)
        if observed
        else np.tile(SIMULATED_CUTS, (len(patients.names), 1))
    )
    tp, fp = (
        np.stack(
            [summaries.weight_from(among[:, at], patients.score[:, at], own) for at, own in enumerate(cuts)],
            axis=1,
        )
        for among in (patients.cases, patients.controls)
    )
    cases, controls = (size[..., None] for size in patients.sizes)
    for position, (name, hits, total) in enumerate(
        zip(CURVE, (tp, controls - fp), (cases, controls), strict=True)
    ):
        # Within each group the errors are apart from the other's, and from that of the prevalence.
        root = np.zeros((len(found.roots.get("prevalence", ())) + 2, *hits.shape))
        root[position - 2] = np.sqrt(hits * (total - hits) / total**3)
        found.add(name, hits / total, root)
    found.add_cuts(cuts, len(tp))
    found.details["curve_counts"] = np.stack([tp, fp, cases - tp, controls - fp])
