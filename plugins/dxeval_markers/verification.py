"""The estimator `verification_corrected` (Alonzo and Pepe 2005)."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen
from scipy.special import expit

from dxeval import Array, Caution, Context, Design, Fit, FitError, Formula, validators
from dxeval.reporting import Citation
from dxeval.stats import Logistic, RocWeights, covariance_root
from dxeval_markers.design import Markers, as_markers
from dxeval_markers.empirical.areas import equality
from dxeval_markers.estimator import MarkerEstimator, of_curves, resampled, wanted
from dxeval_markers.roc import summaries
from dxeval_markers.roc.assembly import Assembly, each_replicate
from dxeval_markers.roc.patients import Patients, roc_weights
from dxeval_markers.roc.regression import matrix_of, refitted, standardised
from dxeval_markers.roc.resampling import add_resampled
from dxeval_markers.roc.rule import MarkerLimits
from dxeval_markers.roc.summaries import AREAS, HEIGHTS
from dxeval_markers.words import SCORE_INTERVAL, Sentence

if TYPE_CHECKING:
    from dxeval.reporting import Findings

ALONZO = Citation(
    "Alonzo TA, Pepe MS",
    2005,
    "Assessing accuracy of a continuous screening test in the presence of verification bias. Journal of the "
    "Royal Statistical Society C 54:173–190.",
)
Method = Literal["doubly_robust", "ipw", "mean_score", "full_imputation"]
_WEIGHTING = {
    "doubly_robust": "doubly robust weighting",
    "ipw": "inverse probability weighting",
    "mean_score": "mean score imputation",
    "full_imputation": "full imputation",
}
#: A chance of verification under which a few patients stand for very many.
_RARE = 0.02


@frozen(kw_only=True)
class VerificationCorrected(MarkerEstimator):
    """The ROC curve when only some patients had the reference standard, by weighting or imputing.

    Parameters
    ----------
    method
        `doubly_robust` holds if either model is right. `ipw` needs the verification model, and `mean_score`
        and `full_imputation` the disease model.
    disease_model, verification_model
        The terms of each logistic model. By default, every marker.
    resamples
        For the variance of heights and curves.
    """

    name = "verification_corrected"
    called = "corrected for verification"
    takes = ("unverified", "clusters")
    assumes = (
        "Among patients alike in the models' terms, the verified are like the unverified. The data cannot "
        "check this."
    )

    method: Method = "doubly_robust"
    disease_model: str | None = None
    verification_model: str | None = None
    resamples: int = field(default=500, validator=validators.between(50, 20_000))

    def __attrs_post_init__(self) -> None:
        self.covariate_names(Markers())

    def covariate_names(self, design: Design) -> Collection[str]:
        return {
            name
            for text in (self.disease_model, self.verification_model)
            if text
            for name in Formula(text).columns
        }

    def supplies(self, design: Design) -> Collection[str]:
        own = as_markers(design)
        cut = ["sensitivity", "specificity"] if any(marker.cut is not None for marker in own.measured) else []
        return [*of_curves(own), *cut, *(["prevalence"] if own.sampling == "cohort" else [])]

    def check(self, data: xr.Dataset, design: Design) -> None:
        super().check(data, design)
        self._matrices(data, 0)

    def _matrices(self, data: xr.Dataset, at: int) -> list[Array]:
        score = data["score"].values[at]
        of_markers = standardised(np.vstack([np.ones(score.shape[1]), score]))
        models = (self.disease_model, self.verification_model)
        return [matrix_of(Formula(text), data, at) if text else of_markers for text in models]

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        patients = Patients.of(data)
        return each_replicate(
            lambda at: self._fit_one(patients.replicate(at), self._matrices(data, at), design, context),
            len(patients.score),
        )

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        """A band that is only drawn needs fewer resamples."""
        return MarkerEstimator.appraise(evolve(self, resamples=min(self.resamples, 200)), fit, data, context)

    def qualifier(self, data: xr.Dataset) -> str:
        return ", corrected for verification" if np.isnan(data["disease"].values).any() else ""

    def methods(self, found: Findings) -> Iterator[Sentence]:
        yield (
            f"Partial verification was corrected for by {_WEIGHTING[self.method]} ({ALONZO}), with "
            f"logistic models. The variance allows for fitting them, and goes into {SCORE_INTERVAL}.",
            [ALONZO],
        )

    def _fit_one(self, patients: Patients, matrices: list[Array], design: Markers, context: Context) -> Fit:
        verified, disease = (~np.isnan(patients.disease[0])).astype(float), np.nan_to_num(patients.disease[0])
        _refuse_blind_end(patients, verified)
        models = (
            Logistic.of(matrices[0], disease, verified),
            Logistic.of(matrices[1], verified, np.ones_like(verified)),
        )
        if models[0].separated and self.method != "ipw":
            raise FitError(
                "The disease model tells the verified patients apart without error, so it has no estimate. "
                "Use `method: ipw`."
            )
        weights = self._weights(disease, verified, models, matrices)
        sizes = _effective_sizes(patients, verified / models[1].chances, disease)
        found, names = Assembly(design, patients.names), wanted(self.supplies(design), context)
        _add_estimates(found, _estimates(weights, patients, names, design), patients, sizes)

        def refit(rows: Array) -> list[tuple[RocWeights, Array]]:
            risk = expit(refitted(matrices[0], disease, rows * verified, models[0].coefficients))
            chance = expit(refitted(matrices[1], verified, rows, models[1].coefficients))
            own = roc_weights(*(rows * each for each in self._shares(disease, verified, risk, chance)[:2]))
            return [(own, score[None]) for score in patients.score[0]]

        heights = [name for name in HEIGHTS if name in names]
        add_resampled(found, resampled(heights, context), patients, refit, context, self.resamples, sizes)
        least = models[1].chances.min()
        note = (
            f"{verified.sum():,.0f} of {len(verified):,} patients were verified, with chances from "
            f"{least:.1%} up. Verification is assumed to depend only on "
            f"{self.verification_model or ', '.join(patients.names)}, and not otherwise on the disease."
        )
        note = "Every patient was verified, so nothing was corrected." if verified.all() else note
        rare = Caution(
            "rarely_verified",
            f"Some patients had a chance of only {least:.2%} of being verified, so a few results may weigh "
            "heavily.",
        )
        return found.fit(MarkerLimits(), notes=[note], cautions=[rare] if least < _RARE else [])

    def _shares(
        self, disease: Array, verified: Array, risk: Array, chance: Array
    ) -> tuple[Array, Array, Array, Array]:
        """Each patient's weights as a case and a control; and how much is seen, and how much imputed."""
        if self.method in ("ipw", "doubly_robust"):
            seen = verified / chance
        else:
            seen = verified if self.method == "mean_score" else np.zeros_like(verified)
        imputed = np.zeros_like(seen) if self.method == "ipw" else 1 - seen
        return seen * disease + imputed * risk, seen * (1 - disease) + imputed * (1 - risk), seen, imputed

    def _weights(
        self, disease: Array, verified: Array, models: tuple[Logistic, Logistic], matrices: list[Array]
    ) -> RocWeights:
        """Their influences include those through both models."""
        risk, chance = (model.chances for model in models)
        cases, controls, seen, imputed = self._shares(disease, verified, risk, chance)
        of_risk = imputed * risk * (1 - risk)
        of_chance = -seen * (1 - chance) * (self.method in ("ipw", "doubly_robust"))
        gaps = (disease, 1 - disease) if self.method == "ipw" else (disease - risk, risk - disease)

        def influence(by_case: Array, by_control: Array) -> Array:
            a, b = (
                np.where(share != 0, part / share, 0)
                for part, share in ((by_case, cases), (by_control, controls))
            )
            through = (a - b) * of_risk, (a * gaps[0] + b * gaps[1]) * of_chance
            parts = zip(through, matrices, models, strict=True)
            return (
                by_case
                + by_control
                + sum(slope @ matrix.T @ model.influence for slope, matrix, model in parts)
            )

        return evolve(roc_weights(cases[None], controls[None]), influence=influence)


def _add_estimates(
    found: Assembly, estimates: dict[str, tuple[Array, Array]], patients: Patients, sizes: tuple[Array, Array]
) -> None:
    """Their roots are joint, as predictive values combine several."""
    design = found.design
    influences = np.concatenate([influence for _, influence in estimates.values()])
    influences = influences if patients.cluster is None else patients.by_cluster(influences)
    covariance = np.nan_to_num(influences) @ np.nan_to_num(influences).T
    roots = np.split(
        covariance_root(covariance)[:, None],
        np.cumsum([len(v) for v, _ in estimates.values()])[:-1],
        axis=-1,
    )
    for (name, (value, _)), root in zip(estimates.items(), roots, strict=True):
        if name == "prevalence":
            found.add(name, value, root[..., 0])
            continue
        size = (
            summaries.effective_size(name, *sizes, design) if name in AREAS else sizes[name == "specificity"]
        )
        found.add(name, value.clip(0, 1)[None], root, size, note="" if name in AREAS else _rules(design))
        if name == "auc" and len(value) > 1:
            found.details["auc_pair_df"] = np.full((1, 1, len(value), len(value)), size.min() - 1)
            found.hypotheses["equal_auc"] = equality(
                value[None], (root[:, 0].T @ root[:, 0])[None], size.min(axis=1) - 1, []
            )


def _estimates(
    weights: RocWeights, patients: Patients, names: list[str], design: Markers
) -> dict[str, tuple[Array, Array]]:
    """Values (marker,) and influences (marker, row)."""
    found: dict[str, list[tuple[Array, Array]]] = {
        name: [] for name in (*AREAS, "sensitivity", "specificity") if name in names
    }
    for position, marker in enumerate(design.named(patients.names)):
        ranking, score = patients.ranking(position), patients.score[:, position]
        positive = np.nan * score if marker.cut is None else marker.is_positive(score)
        for name, own in found.items():
            own.append(
                summaries.area(name, weights, ranking, design)
                if name in AREAS
                else getattr(weights, name)(positive)
            )
    if "prevalence" in names:
        spread = weights.risk * (1 - weights.risk)
        found["prevalence"] = [
            (weights.risk, weights.influence(spread * weights.cases, -spread * weights.controls))
        ]
    return {
        name: (np.concatenate([v for v, _ in own]), np.concatenate([i for _, i in own]))
        for name, own in found.items()
    }


def _rules(design: Markers) -> Array:
    rules = [
        "It has no threshold." if each.cut is None else each.rule(each.cut, each.threshold is None)
        for each in design.measured
    ]
    return np.array([rules], dtype=object)


def _effective_sizes(patients: Patients, weight: Array, disease: Array) -> tuple[Array, Array]:
    each = (weight * disease, weight * (1 - disease))
    summed = each if patients.cluster is None else map(patients.by_cluster, each)
    cases, controls = (np.full((1, len(patients.names)), own.sum() ** 2 / (own**2).sum()) for own in summed)
    return cases, controls


def _refuse_blind_end(patients: Patients, verified: Array) -> None:
    if len(np.unique(patients.disease[0, verified == 1])) < 2:
        raise FitError("The verified patients must include some with the disease and some without.")
    for name, score in zip(patients.names, patients.score[0], strict=True):
        if (unseen := (score < score[verified == 1].min()).sum()) >= max(len(score) / 4, 10):
            raise FitError(
                f"None of the {unseen:,} patients with the least risky values of {name} was verified, so "
                "nothing says how many of them have the disease."
            )
