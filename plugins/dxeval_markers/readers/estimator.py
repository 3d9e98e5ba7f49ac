"""The estimator `obuchowski_rockette`, with the degrees of freedom of Hillis (2007)."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import xarray as xr
from attrs import evolve, frozen
from scipy.special import fdtrc

from dxeval import (
    Array,
    Caution,
    Context,
    Convention,
    Covariance,
    Design,
    Estimator,
    Fit,
    FitError,
    Hypothesis,
    InputError,
    Parameter,
    counted,
    note_where,
)
from dxeval.counting import Share
from dxeval.stats import covariance_root
from dxeval_markers.readers.components import COMPONENTS, TERMS, matching
from dxeval_markers.readers.moments import Accuracy, accuracies, components, of_contrasts, of_pairs
from dxeval_markers.readers.rule import NO_ERROR, ReaderLimits

if TYPE_CHECKING:
    from dxeval import Analysis, Section

MEASURES = ("auc", "sensitivity", "specificity")
_TESTS = {"auc": "equal_modalities", "sensitivity": "equal_sensitivity", "specificity": "equal_specificity"}
_FEW_READERS, _FEW_PATIENTS = 5, 10
#: Stands for infinite degrees of freedom, which not every function takes.
_ENDLESS = 1e12


@frozen(kw_only=True)
class ObuchowskiRockette(Estimator):
    """The readers' mean AUC, sensitivity and specificity in each modality, and their differences.

    Parameters
    ----------
    readers, cases
        With `fixed`, the answer holds only for these readers, or only for these patients.
    covariance
        Of the readers' AUCs: by leaving out one patient at a time, or DeLong's.
    interval
        Of means, and of an algorithm's difference from readers. `wald` covers too seldom near 1.
    df
        `readers` takes one less than their number, which holds the test's size and costs power.
    """

    name = "obuchowski_rockette"
    called = "Obuchowski–Rockette method"
    designs = ("reader_study",)
    gives_way = True

    readers: Literal["random", "fixed"] = "random"
    cases: Literal["random", "fixed"] = "random"
    covariance: Literal["jackknife", "delong"] = "jackknife"
    interval: Literal["score", "wald"] = "score"
    df: Literal["hillis", "readers"] = "hillis"

    def __attrs_post_init__(self) -> None:
        if self.readers == self.cases == "fixed":
            raise InputError("Readers and cases cannot both be fixed, as nothing would then be uncertain.")

    def supplies(self, design: Design) -> Collection[str]:
        return [*MEASURES, *(f"reader_{name}" for name in MEASURES), "variance_components", "roe_metz"]

    def check(self, data: xr.Dataset, design: Design) -> None:
        if data.sizes["reader"] == 1 and self.cases == "fixed":
            raise FitError("With one reader, the cases cannot be fixed.")

    def spread(self, moments: Array, readers: int) -> tuple[Array, Array]:
        """The variance of a mean over readers and its degrees of freedom, from a value's three moments."""
        observed, same, across = moments
        if self.readers == "fixed" or readers == 1:
            return ((same + (readers - 1) * across) / readers).clip(0), np.full(same.shape, _ENDLESS)
        whole = observed.clip(0) + (readers * across.clip(0) if self.cases == "random" else 0)
        gain = np.where(observed > NO_ERROR**2, (whole / observed) ** 2, _ENDLESS)
        plain = (self.df == "readers" or self.cases == "fixed") & (observed > NO_ERROR**2)
        return whole / readers, np.minimum((readers - 1) * np.where(plain, 1, gain), _ENDLESS)

    @np.errstate(all="ignore")
    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        self.check(data, context.design)
        algorithm, readers = data.variables["algorithm"].values, data.sizes["reader"]
        has_cuts = not np.isnan(data.variables["cut"].values).any()
        asked = bool({name.removeprefix("reader_") for name in context.needs} & set(MEASURES[1:]))
        names = list(MEASURES if asked or (has_cuts and context.detailed) else MEASURES[:1])
        found = dict(accuracies(data, names, self.covariance == "jackknife"))
        parameters, roots, details, tests = {}, {}, dict[str, Any](), {}
        for name, own in found.items():
            variance, df = self.spread(np.diagonal(own.moments, 0, -2, -1), readers)
            size = np.broadcast_to(np.where(own.size > 1, own.size, np.nan)[:, None], df.shape)
            note = np.where(
                np.isnan(own.values[..., 0]),
                "Give the design `positive_from`.",
                note_where(np.isnan(size), "A group of one gives no interval."),
            )
            parameters[name] = Parameter(
                own.values.mean(axis=-1),
                ("modality",),
                "logit",
                note,
                df=df,
                effective_size=None if name == "auc" else size,
            )
            details |= {
                f"{name}_{key}": each[None]
                for key, each in {"size": size, "df": df, "se": np.sqrt(variance)}.items()
            }
            details[f"{name}_pairs"] = self._pairs(own, variance, algorithm)
            if (~algorithm).sum() > 1 and (name == "auc" or has_cuts):
                tests[_TESTS[name]] = self._equality(own, ~algorithm)
            if context.detailed or f"reader_{name}" in context.needs:
                key = f"reader_{name}"
                parameters[key] = Parameter(
                    own.values, ("modality", "reader"), "logit", _of_readers(own, algorithm), listed=False
                )
                by_reader = own.own_errors.swapaxes(1, 2)
                roots[key] = covariance_root(np.nan_to_num(by_reader @ by_reader.mT)).swapaxes(-1, -2)
                sizes = np.broadcast_to(size[..., None], own.values.shape)
                details[f"{key}_size"] = sizes[None]
                if name != "auc" and "cluster" not in data.variables:
                    details[f"{key}_share"] = Share.independent((own.values * sizes).round(), sizes).stacked()
        roots |= self._roots(found, details)
        labels = {name: data.variables[f"{name}_label"].values for name in ("modality", "reader")}
        parameters |= _of_variances(found["auc"], data, context)
        fit = Fit(
            parameters,
            Covariance(roots),
            labels | {"component": COMPONENTS, "term": TERMS},
            compare="modality" if len(algorithm) > 1 else "",
            details=details,
            intervals=ReaderLimits(kind=self.interval),
        )
        return (
            _with_standalone(evolve(fit, hypotheses=tests), context.level)
            if algorithm[0]
            else evolve(fit, hypotheses=tests)
        )

    def _pairs(self, own: Accuracy, variance: Array, algorithm: Array) -> Array:
        readers, mean = own.values.shape[-1], own.errors.mean(axis=2)
        of_gap, df = self.spread(of_pairs(own.moments), readers)
        shared = mean @ mean.mT * (self.cases == "random")
        r = np.nan_to_num(shared / np.sqrt(variance[..., None] * variance[:, None]), posinf=0, neginf=0).clip(
            -1, 1
        )
        return np.stack(np.broadcast_arrays(np.sqrt(of_gap), df, r, algorithm | algorithm[:, None]))

    def _equality(self, own: Accuracy, among: Array) -> Hypothesis:
        variance, df = self.spread(of_contrasts(own.moments[:, :, among][..., among]), own.values.shape[-1])
        contrasts, usable = among.sum() - 1.0, variance > NO_ERROR**2
        ratio = np.where(usable, own.values[:, among].mean(axis=-1).var(axis=-1, ddof=1) / variance, np.nan)
        shown = np.where(df < _ENDLESS, contrasts * df, np.inf)
        notes = np.array(
            [f"F, with {each:.1f} degrees of freedom in the denominator." for each in shown], dtype=object
        )
        note = np.where(usable, notes, "There is no test, as the differences show no variation.")
        return Hypothesis(
            ratio, fdtrc(contrasts, np.minimum(contrasts * df, 1e9), ratio), contrasts, note=note
        )

    def _roots(self, found: dict[str, Accuracy], details: dict[str, Any]) -> dict[str, Array]:
        """Joint over arms and measures, for what combines sensitivity with specificity."""
        own = list(found.values())
        joined = Accuracy(
            *(np.concatenate([getattr(each, part) for each in own], axis=1) for part in ("values", "errors")),
            own[0].own_errors,
            own[0].size,
        )
        (observed, same, across), readers = (
            np.nan_to_num(joined.moments, posinf=0, neginf=0),
            own[0].values.shape[-1],
        )
        if self.readers == "fixed" or readers == 1:
            covariance = (same + (readers - 1) * across) / readers
        else:
            sizes, directions = np.linalg.eigh(across * (self.cases == "random"))
            covariance = observed / readers + (directions * sizes.clip(0)[:, None]) @ directions.mT
        roots = np.split(covariance_root(covariance), len(own), axis=-1)
        return {
            name: np.nan_to_num(root / np.linalg.norm(root, axis=0)) * details[f"{name}_se"]
            for name, root in zip(found, roots, strict=True)
        }

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        readers = data.sizes["reader"]
        fixed = (
            "readers"
            if self.readers == "fixed" or readers == 1
            else "patients"
            if self.cases == "fixed"
            else ""
        )
        notes = (
            [f"The {fixed} were taken as fixed, so the results hold for these {fixed} alone."]
            if fixed
            else []
        )
        cautions = list(
            _cautions(fit, data, few=readers < _FEW_READERS and not fixed and self.df == "hillis")
        )
        if not fixed and np.isclose(fit.details["auc_pairs"][1], readers - 1).any() and self.df == "hillis":
            notes.append(
                "The readers' errors in a difference of AUCs were not positively correlated, so its "
                "standard error rests on the readers' variation alone, and may be small by chance."
            )
        return evolve(fit, notes=notes, cautions=cautions)

    def convention(self, fit: Fit) -> Convention | None:
        reason = "They are the default of MRMCaov and RJafroc, and cover too seldom at a high AUC."
        wald = evolve(fit, intervals=ReaderLimits(kind="wald"))
        return None if self.interval == "wald" else Convention(wald, "Wald intervals", reason)

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_markers.readers.section import section

        return section(analysis)


def _of_readers(own: Accuracy, algorithm: Array) -> Array:
    note = note_where(algorithm[:, None], "The algorithm is the same beside every reader.")
    return np.where(np.isnan(own.values), "Give the design `positive_from`.", note)


def _of_variances(auc: Accuracy, data: xr.Dataset, context: Context) -> dict[str, Parameter]:
    people, ill = ~data.variables["algorithm"].values, data.variables["disease"].values
    found = components(auc.moments[:, :, people][..., people]) * (1 if data.sizes["reader"] > 1 else np.nan)
    needs = "It needs two modalities and two readers."
    parameters = {
        "variance_components": Parameter(
            found, ("component",), note=note_where(np.isnan(found), needs), listed=False
        )
    }
    if context.detailed or "roe_metz" in context.needs:
        means = auc.values[:, people].mean(axis=-1)
        terms = np.array(
            [
                matching(*own, (each.sum(), (1 - each).sum()))
                for *own, each in zip(means, found, ill, strict=True)
            ]
        )
        parameters["roe_metz"] = Parameter(
            terms,
            ("term",),
            note=note_where(np.isnan(terms), f"{needs[:-1]}, and AUCs under 1."),
            listed=False,
        )
    return parameters


def _with_standalone(fit: Fit, level: float) -> Fit:
    """The algorithm against the readers of each modality."""
    arms = list(fit.labels["modality"])
    found = [
        fit.intervals.compared(fit, "auc", (0, at), "difference", level).p_value for at in range(1, len(arms))
    ]
    p_values = np.hstack([each() if callable(each) else each for each in found])
    test = Hypothesis(np.nan * p_values, p_values, dims=("against",))
    return evolve(
        fit, hypotheses={**fit.hypotheses, "standalone": test}, labels={**fit.labels, "against": arms[1:]}
    )


def _cautions(fit: Fit, data: xr.Dataset, few: bool) -> Iterator[Caution]:
    if few:
        yield Caution(
            "few_readers",
            f"With {data.sizes['reader']} readers, a 5% test can reject 7% or more of true nulls. `df: "
            "readers` is safer.",
        )
    if (size := np.nan_to_num(fit.details["auc_size"], nan=1).min()) < _FEW_PATIENTS:
        yield Caution("few_patients", f"The smaller group has only {counted(int(size), 'patient')}.")
    aucs = np.asarray(fit.parameters["reader_auc"].value)[0]
    errors = np.linalg.norm(fit.spread.values["reader_auc"], axis=0)[0] if fit.spread else 0
    for arm, reader in np.argwhere(aucs + 2 * errors < 0.5)[:1]:
        who = (
            fit.labels["modality"][0]
            if data["algorithm"].values[arm]
            else f"reader {fit.labels['reader'][reader]}"
        )
        yield Caution(
            "coded_backwards",
            f"The AUC of {who} is clearly below one half, so a scale may be reversed. Correct it, or if "
            "all are, set the design's `risk`.",
            "serious",
        )
    score = data.variables["score"].values[0, ~data.variables["algorithm"].values]
    steps = [len(np.unique(own[:, :500])) for own in score]
    if min(steps) <= 10 and max(steps) >= 2 * min(steps):
        yield Caution(
            "different_scales",
            f"One modality has {min(steps)} distinct ratings and another {max(steps)}. A coarser scale "
            "gives a lower AUC by itself.",
        )
