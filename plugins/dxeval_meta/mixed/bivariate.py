"""The estimators `bivariate` and `trivariate`, whose regressions are on the outcomes' own logits."""

from collections.abc import Collection
from typing import Any, ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import Context, Design, Fit, InputError
from dxeval_meta.mixed import evidence, ranks
from dxeval_meta.mixed.estimators import MixedModel
from dxeval_meta.mixed.fitting import Fitted
from dxeval_meta.mixed.layout import (
    ACCURACY,
    PAIRS,
    Layout,
    Pair,
    Pairing,
    Structure,
    every_structure,
    layout_of,
)
from dxeval_meta.mixed.summaries import OF_PARTS
from dxeval_meta.mixed.task import Task
from dxeval_meta.settings import joined_formula, settings_of
from dxeval_meta.studies import rows_are_independent

_MOST_NESTED_NODES = 15


@frozen(kw_only=True)
class OnLogits(MixedModel):
    """
    Parameters
    ----------
    sensitivity
        A formula for sensitivity alone, added to `covariates`.
    specificity
        A formula for specificity alone, added to `covariates`.
    separate_covariances
        Give each level of the categorical covariates, or each test, its own between-study covariance.
    """

    sensitivity: str | None = None
    specificity: str | None = None
    separate_covariances: bool = False

    def __attrs_post_init__(self) -> None:
        if self.pairing and self.inference == "bayes":
            raise InputError(
                "Tests in the same studies are fitted by maximum likelihood. Leave out `inference: bayes`."
            )
        if self.pairing == "constant" and self.separate_covariances:
            raise InputError(
                "Tests with a constant difference vary alike, so they cannot have separate_covariances."
            )
        if self.pairing == "varying" and (self.nodes or 0) > _MOST_NESTED_NODES:
            raise InputError(
                f"This model has four dimensions, so `nodes` can be at most {_MOST_NESTED_NODES}."
            )

    def formulas(self) -> dict[str, str | None]:
        return {name: joined_formula([*self.covariates, getattr(self, name)]) for name in ACCURACY}

    def layout(self, data: xr.Dataset) -> Layout:
        settings = settings_of(data, self.formulas(), self.at)
        if self.separate_covariances and (not settings.levels or (settings.study_levels < 0).any()):
            raise InputError(
                "separate_covariances needs categorical covariates, and every study at a reported level."
            )
        groups = np.eye(len(settings.levels)) if self.separate_covariances else None
        return layout_of(data, settings, self.structures(), self.random, groups, self.pairing)

    def supplies(self, design: Design) -> Collection[str]:
        nested = OF_PARTS if self.pairing == "varying" else ()
        return {*super().supplies(design), *nested, *(ranks.NAMES if self.pairing else ())}

    def check(self, data: xr.Dataset, design: Design) -> None:
        if self.pairing and rows_are_independent(design):
            raise InputError(
                "This model pairs the rows that share a label, but the design says that they are "
                "`independent`. Give different patients different labels."
            )
        super().check(data, design)

    def extended(self, fit: Fit, task: Task, fitted: Fitted | None) -> Fit:
        if not self.pairing or not task.layout.settings.levels:
            return fit
        if task.needs(*ranks.NAMES):
            fit = ranks.with_ranks(fit, task)
        if fitted and task.layout.model.nested:
            fit = evidence.with_equal_variances(fit, task, fitted)
        if task.context.detailed and not np.any(fit.failure):
            fit = evidence.with_links(fit, task, self._refit)
        return fit

    def _refit(self, data: xr.Dataset, context: Context) -> Fit:
        return self._inferred(Task(self.layout(data), data, context, self.nodes))[0]

    def _structures(self, covariance: str | tuple[Pair, ...]) -> list[Structure]:
        pairs = [pair for pair in PAIRS if set(pair.split("_")) <= set(self.random)]
        if covariance == "aic":
            return every_structure(pairs)
        named: dict[str, Any] = {
            "unstructured": pairs,
            "partial": ["sensitivity_specificity"],
            "independent": [],
        }
        wanted = named[covariance] if isinstance(covariance, str) else covariance
        return [tuple(pair for pair in pairs if pair in wanted)]


@frozen(kw_only=True)
class Bivariate(OnLogits):
    """The bivariate model of sensitivity and specificity (Chu and Cole 2006), and its HSROC curve.

    Parameters
    ----------
    covariance
        Whether the random effects are correlated, or `aic` to let AIC choose.
    fixed
        Outcomes that are taken to be the same in every study, with no random effect.
    paired
        Let the rows of a study that evaluated several tests share its case mix. This is the model of
        `network`.
    difference
        With `paired`: whether the difference between tests varies from study to study, or is `constant`.
    """

    name: ClassVar[str] = "bivariate"
    called = "bivariate model"

    covariance: Literal["unstructured", "independent", "aic"] = "unstructured"
    fixed: tuple[Literal["sensitivity", "specificity"], ...] = ()
    paired: bool = False
    difference: Pairing = "varying"

    def __attrs_post_init__(self) -> None:
        if self.difference == "constant" and not self.paired:
            raise InputError("`difference` is about tests in the same studies, so it needs `paired: true`.")
        super().__attrs_post_init__()

    @property
    def pairing(self) -> Pairing | None:
        return self.difference if self.paired else None

    @property
    def random(self) -> tuple[str, ...]:
        return tuple(name for name in self.outcomes if name not in self.fixed)

    def structures(self) -> list[Structure]:
        return self._structures(self.covariance)


@frozen(kw_only=True)
class Trivariate(OnLogits):
    """The trivariate model of sensitivity, specificity and prevalence (Chu, Nie, Cole and Poole 2009).

    Parameters
    ----------
    covariance
        Which correlations are estimated: all, only that of sensitivity and specificity (`partial`), none,
        or a list of pairs. `aic` chooses among all eight structures.
    fixed
        Outcomes that are taken to be the same in every study, with no random effect.
    prevalence
        A formula for prevalence.
    """

    name: ClassVar[str] = "trivariate"
    called = "trivariate model"
    proc_style: ClassVar[str] = "point"
    outcomes: ClassVar[tuple[str, ...]] = (*ACCURACY, "prevalence")

    covariance: Literal["unstructured", "partial", "independent", "aic"] | tuple[Pair, ...] = "unstructured"
    fixed: tuple[Literal["sensitivity", "specificity", "prevalence"], ...] = ()
    prevalence: str | None = None

    @property
    def random(self) -> tuple[str, ...]:
        return tuple(name for name in self.outcomes if name not in self.fixed)

    def structures(self) -> list[Structure]:
        return self._structures(self.covariance)

    def formulas(self) -> dict[str, str | None]:
        return super().formulas() | {"prevalence": self.prevalence}
