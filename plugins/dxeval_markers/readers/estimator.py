"""The estimator `obuchowski_rockette`, with the degrees of freedom of Hillis (2007)."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import xarray as xr
from attrs import Factory, define, evolve, frozen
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
    listed,
    note_where,
)
from dxeval.counting import Share
from dxeval.stats import covariance_root
from dxeval_markers.readers.components import COMPONENTS, TERMS, matching
from dxeval_markers.readers.moments import (
    MEASURES,
    Accuracy,
    accuracies,
    components,
    moments_of,
    of_contrasts,
    of_pairs,
)
from dxeval_markers.readers.rule import NO_ERROR, ReaderLimits

if TYPE_CHECKING:
    from dxeval import Analysis, Section

_TESTS = {"auc": "equal_modalities", "sensitivity": "equal_sensitivity", "specificity": "equal_specificity"}
_FEW_READERS, _FEW_PATIENTS = 5, 10
#: In his degrees of freedom, (J − 1)(D/s²)².
_HILLIS_EXPONENT = 2
#: Stands for infinite degrees of freedom, which not every function takes.
_ENDLESS = 1e12
_NO_THRESHOLD = "Give the design `positive_from`."


@define
class _Parts:
    parameters: dict[str, Parameter] = Factory(dict)
    roots: dict[str, Array] = Factory(dict)
    details: dict[str, Any] = Factory(dict)
    tests: dict[str, Hypothesis] = Factory(dict)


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
        By default `hillis` with five or more readers, or with `interval: wald`. His reject too often with
        fewer, who get a more cautious form of them. `readers` takes one less than their number.
    """

    name = "obuchowski_rockette"
    called = "Obuchowski–Rockette method"
    designs = ("reader_study",)
    gives_way = True

    readers: Literal["random", "fixed"] = "random"
    cases: Literal["random", "fixed"] = "random"
    covariance: Literal["jackknife", "delong"] = "jackknife"
    interval: Literal["score", "wald"] = "score"
    df: Literal["hillis", "readers"] | None = None

    def __attrs_post_init__(self) -> None:
        if self.readers == self.cases == "fixed":
            raise InputError("Readers and cases cannot both be fixed, as nothing would then be uncertain.")

    def supplies(self, design: Design) -> Collection[str]:
        return [*MEASURES, *(f"reader_{name}" for name in MEASURES), "variance_components", "roe_metz"]

    def check(self, data: xr.Dataset, design: Design) -> None:
        if data.sizes["reader"] == 1 and self.cases == "fixed":
            raise FitError("With one reader, the cases cannot be fixed.")

    def _has_fixed(self, readers: int) -> bool:
        """One reader cannot stand for others."""
        return self.readers == "fixed" or readers == 1

    def _exponent(self, readers: int) -> float:
        """Of D/s², in the degrees of freedom.

        With few readers, s² is often small by chance, so Hillis's rise just when the variance is too low.
        """
        if self.df == "readers":
            return 0
        if self.df == "hillis" or self.interval == "wald":
            return _HILLIS_EXPONENT
        return min((readers - 1) / 2, _HILLIS_EXPONENT)

    def is_cautious(self, readers: int) -> bool:
        """Whether it takes fewer degrees of freedom than Hillis does, for lack of readers."""
        return self.readers == self.cases == "random" and 0 < self._exponent(readers) < _HILLIS_EXPONENT

    def spread(self, moments: Array, readers: int, contrasts: int = 1) -> tuple[Array, Array]:
        """The variance of a mean over readers and its degrees of freedom, from a value's three moments."""
        observed, same, across = moments
        if self._has_fixed(readers):
            return ((same + (readers - 1) * across) / readers).clip(0), np.full(same.shape, _ENDLESS)
        whole = observed.clip(0) + (readers * across.clip(0) if self.cases == "random" else 0)
        gain = np.where(observed > NO_ERROR**2, (whole / observed) ** self._exponent(readers), _ENDLESS)
        return whole / readers, np.minimum(contrasts * (readers - 1) * gain, _ENDLESS)

    @np.errstate(all="ignore")
    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        self.check(data, context.design)
        algorithm, has_cuts = (
            data.variables["algorithm"].values,
            not np.isnan(data.variables["cut"].values).any(),
        )
        asked = {name.removeprefix("reader_") for name in context.needs} & set(MEASURES[1:])
        names = MEASURES if asked or (has_cuts and context.detailed) else MEASURES[:1]
        measures, found = dict(accuracies(data, names, self.covariance == "jackknife")), _Parts()
        for name, own in measures.items():
            self._add_means(found, name, own, algorithm)
            if (~algorithm).sum() > 1 and (name == "auc" or (has_cuts and name in context.needs)):
                found.tests[_TESTS[name]] = self._equality(own, ~algorithm)
            if context.detailed or f"reader_{name}" in context.needs:
                _add_readers(found, name, own, data)
        labels = {name: data.variables[f"{name}_label"].values for name in ("modality", "reader")}
        fit = Fit(
            found.parameters | _of_variances(measures["auc"], data, context),
            Covariance(found.roots | self._roots(measures, found.details)),
            labels | {"component": COMPONENTS, "term": TERMS},
            found.tests,
            compare="modality" if len(algorithm) > 1 else "",
            details=found.details,
            intervals=ReaderLimits(kind=self.interval),
        )
        return _with_standalone(fit, context.level) if algorithm[0] else fit

    def _add_means(self, found: _Parts, name: str, own: Accuracy, algorithm: Array) -> None:
        variance, df = self.spread(np.diagonal(own.moments, 0, -2, -1), own.values.shape[-1])
        size, means = np.broadcast_to(own.size[:, None], df.shape), own.values.mean(axis=-1)
        note = np.where(
            np.isnan(means), _NO_THRESHOLD, note_where(np.isnan(size), "A group of one gives no interval.")
        )
        found.parameters[name] = Parameter(
            means, ("modality",), "logit", note, df=df, effective_size=None if name == "auc" else size
        )
        found.details |= {
            f"{name}_size": size[None],
            f"{name}_df": df[None],
            f"{name}_se": np.sqrt(variance)[None],
            f"{name}_pairs": self._pairs(own, variance, algorithm),
        }

    def _pairs(self, own: Accuracy, variance: Array, algorithm: Array) -> Array:
        readers, mean = own.values.shape[-1], own.errors.mean(axis=2)
        of_gap, df = self.spread(of_pairs(own.moments), readers)
        shared = mean @ mean.mT * (self.cases == "random")
        r = np.nan_to_num(shared / np.sqrt(variance[..., None] * variance[:, None]), posinf=0, neginf=0).clip(
            -1, 1
        )
        return np.stack(np.broadcast_arrays(np.sqrt(of_gap), df, r, algorithm | algorithm[:, None]))

    def _equality(self, own: Accuracy, among: Array) -> Hypothesis:
        contrasts, moments = int(among.sum()) - 1, of_contrasts(own.moments[:, :, among][..., among])
        variance, df = self.spread(moments, own.values.shape[-1], contrasts)
        usable = variance > NO_ERROR**2
        ratio = np.where(usable, own.values[:, among].mean(axis=-1).var(axis=-1, ddof=1) / variance, np.nan)
        shown = [f"{each:.1f}" if each < _ENDLESS else "infinite" for each in df]
        notes = np.array(
            [f"F, with {each} degrees of freedom in the denominator." for each in shown], dtype=object
        )
        note = np.where(usable, notes, "There is no test, as the differences show no variation.")
        return Hypothesis(ratio, fdtrc(contrasts, np.minimum(df, 1e9), ratio), contrasts, note=note)

    def _roots(self, found: dict[str, Accuracy], details: dict[str, Any]) -> dict[str, Array]:
        """Joint over arms and measures, for what combines sensitivity with specificity."""
        values = np.concatenate([each.values for each in found.values()], axis=1)
        errors = np.concatenate([each.errors for each in found.values()], axis=1)
        (observed, same, across), readers = (
            np.nan_to_num(moments_of(values, errors), posinf=0, neginf=0),
            values.shape[-1],
        )
        if self._has_fixed(readers):
            covariance = (same + (readers - 1) * across) / readers
        else:
            sizes, directions = np.linalg.eigh(across * (self.cases == "random"))
            covariance = observed / readers + (directions * sizes.clip(0)[:, None]) @ directions.mT
        roots = np.split(covariance_root(covariance), len(found), axis=-1)
        return {
            name: np.nan_to_num(root / np.linalg.norm(root, axis=0)) * details[f"{name}_se"]
            for name, root in zip(found, roots, strict=True)
        }

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        readers, notes = data.sizes["reader"], []
        fixed_readers = self._has_fixed(readers)
        if fixed_readers or self.cases == "fixed":
            fixed = "readers" if fixed_readers else "patients"
            notes.append(f"The {fixed} were taken as fixed, so the results hold for these {fixed} alone.")
        both_random = not fixed_readers and self.cases == "random" and self.df != "readers"
        too_bold = both_random and readers < _FEW_READERS and not self.is_cautious(readers)
        cautions = list(_cautions(fit, data, too_bold))
        if self.is_cautious(readers):
            notes.append(
                f"With {readers} readers, Hillis's degrees of freedom reject too often, so fewer were taken. "
                "For his, as other software gives them, set `df: hillis`."
            )
        if both_random and np.isclose(fit.details["auc_pairs"][1], readers - 1).any():
            notes.append(
                "The readers' errors in a difference of AUCs were not positively correlated, so its "
                "standard error rests on the readers' variation alone, and may be small by chance."
            )
        return evolve(fit, notes=notes, cautions=cautions)

    def convention(self, fit: Fit) -> Convention | None:
        if self.interval == "wald":
            return None
        reason = "They are the default of MRMCaov and RJafroc, and cover too seldom at a high AUC."
        if self.is_cautious(readers := len(fit.labels["reader"])):
            fit = _with_hillis_df(fit, readers - 1, self._exponent(readers))
        return Convention(evolve(fit, intervals=ReaderLimits(kind="wald")), "Wald intervals", reason)

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_markers.readers.section import section

        return section(analysis, ObuchowskiRockette)


def _with_hillis_df(fit: Fit, fewest: int, exponent: float) -> Fit:
    """From one whose degrees of freedom are `fewest` × (D/s²) to this `exponent`."""

    def raised(df: Array) -> Array:
        return np.minimum(fewest * (df / fewest) ** (_HILLIS_EXPONENT / exponent), _ENDLESS)

    parameters, details = dict(fit.parameters), dict(fit.details)
    for name in parameters.keys() & MEASURES:
        se, df, *others = details[f"{name}_pairs"]
        details |= {
            f"{name}_df": raised(details[f"{name}_df"]),
            f"{name}_pairs": np.stack([se, raised(df), *others]),
        }
        parameters[name] = evolve(parameters[name], df=details[f"{name}_df"][0])
    return evolve(fit, parameters=parameters, details=details)


def _add_readers(found: _Parts, measure: str, own: Accuracy, data: xr.Dataset) -> None:
    """Each reader alone, with the limits of a marker or a binary test."""
    name, by_reader = f"reader_{measure}", own.own_errors.swapaxes(1, 2)
    note = note_where(
        data.variables["algorithm"].values[:, None], "The algorithm is the same beside every reader."
    )
    note = np.where(np.isnan(own.values), _NO_THRESHOLD, note)
    found.parameters[name] = Parameter(own.values, ("modality", "reader"), "logit", note, listed=False)
    found.roots[name] = covariance_root(np.nan_to_num(by_reader @ by_reader.mT)).swapaxes(-1, -2)
    size = np.broadcast_to(own.size[:, None, None], own.values.shape)
    # With half the patients, the score limits of a clustered proportion are at least as wide as Wilson's.
    found.details[f"{name}_size"] = size[None] / (1 if measure == "auc" else 2)
    if measure != "auc" and "cluster" not in data.variables:
        found.details[f"{name}_share"] = Share.independent((own.values * size).round(), size).stacked()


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
        sizes = zip(ill.sum(axis=1), (1 - ill).sum(axis=1), strict=True)
        terms = np.stack([matching(*each) for each in zip(means, found, sizes, strict=True)])
        note = np.where(
            np.isnan(terms),
            f"{needs[:-1]}, and AUCs under 1.",
            note_where(
                (terms == 0) & (np.array(TERMS) == "modality_reader"),
                "Readers' differences between modalities were estimated not to vary, so a plan from them "
                "is likely to be too small. Try a value such as 0.01 too.",
            ),
        )
        parameters["roe_metz"] = Parameter(terms, ("term",), note=note, listed=False)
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


def _cautions(fit: Fit, data: xr.Dataset, too_bold: bool) -> Iterator[Caution]:
    if too_bold:
        yield Caution(
            "few_readers",
            f"With {data.sizes['reader']} readers, a 5% test on Hillis's degrees of freedom can reject 7% or "
            "more of true nulls. The default `df` and `interval` do not.",
        )
    if (size := np.nan_to_num(fit.details["auc_size"], nan=1).min()) < _FEW_PATIENTS:
        yield Caution("few_patients", f"The smaller group has only {counted(int(size), 'patient')}.")
    aucs = np.asarray(fit.parameters["reader_auc"].value)[0]
    errors = np.linalg.norm(fit.spread.values["reader_auc"], axis=0)[0] if fit.spread else 0
    below, algorithm = aucs + 2 * errors < 0.5, data["algorithm"].values
    if below.any():
        names = [f"reader {name}" for name in np.array(fit.labels["reader"])[below[~algorithm].any(axis=0)]]
        who = listed([*np.array(fit.labels["modality"])[algorithm & below[:, 0]], *names])
        yield Caution(
            "coded_backwards",
            f"The AUC of {who} is clearly below one half, so a scale may be reversed. Correct it, or if "
            "all are, set the design's `risk`.",
            "serious",
        )
    steps = [max(len(np.unique(reader)) for reader in own) for own in data["score"].values[0]]
    if min(steps) <= 10 and max(steps) >= 2 * min(steps):
        yield Caution(
            "different_scales",
            f"One scale has {min(steps)} distinct ratings and another {max(steps)}. A coarser scale "
            "gives a lower AUC by itself.",
        )
