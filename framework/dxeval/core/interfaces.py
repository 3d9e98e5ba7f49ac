"""The three kinds of component: how a study was done, what we want to know, and how we learn it."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd
import xarray as xr
from attrs import field, fields_dict, frozen

from dxeval.arrays import Array
from dxeval.core.drafts import Draft
from dxeval.core.fit import Fit, Scale
from dxeval.errors import FitError

if TYPE_CHECKING:
    from dxeval.tables import Column, Survey, Table

Contrast = Literal["difference", "ratio"]
Direction = Literal["higher", "lower"]


@frozen(kw_only=True)
class Component:
    """A frozen attrs class whose fields are its options in a spec.

    Parameters
    ----------
    label
        Its name in the output, to tell two of one type apart.
    """

    name: ClassVar[str]
    #: Whether an installed plugin's component of the same name is taken instead. True of newer built-ins.
    gives_way: ClassVar[bool] = False

    label: str | None = None

    @property
    def title(self) -> str:
        return self.label or self.name


@frozen
class Vocabulary:
    """
    Parameters
    ----------
    labels
        Words by name, as in a report's `labels`: `{"test 0": "CT", "strategy_mean": "risk of death"}`.
    shares
        Estimands and parameters that here are shares of patients, or differences between shares.
    tallies
        Other words for what the design's `tally` counts.
    """

    labels: Mapping[str, str] = field(factory=dict)
    shares: Collection[str] = ()
    tallies: Mapping[str, str] = field(factory=dict)


@frozen
class Convention:
    """The result that the field would usually report, where an estimator's own departs from it.

    Parameters
    ----------
    fit
        The fit, changed so as to give that result.
    name
        Such as "Wald interval".
    reason
        A sentence on why it is not the default.
    """

    fit: Fit
    name: str
    reason: str


@frozen(kw_only=True)
class Design(Component):
    """How a study was done. Its data is a Dataset whose varying variables have `replicate` first.

    Parameters
    ----------
    coding
        For each binary column that is not 0/1, yes/no or the like, what its values mean:
        `{arm: {LDCT: 1, CXR: 0}}`. A value coded `null` is missing, in a column of numbers too. A marker's
        words or limits may be given any number: `{crp: {"<0.3": 0.15}}`.
    """

    #: The dimension with one entry for each row of the table, along which covariates are attached.
    row_dim: ClassVar[str] = "row"
    #: The attrs class of true values, or a union of several that each have a `name`.
    scenario_type: ClassVar[Any] = None
    #: Those that an estimator cannot supply are left out.
    default_estimands: ClassVar[tuple[str, ...]] = ()
    #: The `Column`s to look for, if no option changes them.
    fixed_columns: ClassVar[Sequence[Any]] = ()
    #: Whether the compared tests all rest on the rows that `tally` counts, so that it may stand beside each.
    tests_share_tally: ClassVar[bool] = True
    #: Readers for the design's own file formats, by suffix.
    formats: ClassVar[Mapping[str, Callable[[bytes], pd.DataFrame]]] = {}

    coding: Mapping[str, Mapping[str, int | float | None]] = field(factory=dict)

    def columns(self) -> Sequence[Column]:
        """The columns to look for."""
        return self.fixed_columns

    @classmethod
    def draft(cls, survey: Survey) -> Draft:
        """What `dxeval init` writes for a file. By default it goes by the design's columns."""
        return survey.draft_by_columns(cls)

    def arrange(self, table: Table) -> Table:
        """Before `where`: give the table the design's shape with `table.stacked`, or its rows names."""
        return table

    def select(self, table: Table) -> Table:
        """Leave out, with `table.keep` and a reason, the rows that cannot be used."""
        return table

    def read(self, table: Table) -> xr.Dataset:
        """Check the table and turn it into a batch of one. Every output carries `attrs["notes"]`."""
        raise NotImplementedError

    def units(self, data: xr.Dataset) -> Collection[str]:
        """Labels of the independent units, so that groups which share some are pointed out."""
        return ()

    def remedy(self, parameter: str) -> str:
        """For a parameter that no estimator supplies, a sentence on the option that would give it."""
        return ""

    def tally(self, data: xr.Dataset) -> Mapping[str, Array]:
        """What a reader wants counted in each replicate, by a plural such as "patients with disease"."""
        return {}

    def vocabulary(self, analysis: Any) -> Vocabulary:
        """The user's words for what an `Analysis` of this design names."""
        return Vocabulary()

    def default_estimators(self, source: Any) -> Sequence[Any]:
        """For this `Table` or scenario, as a spec gives them. If none, the only one installed is taken."""
        return ()

    def truth(self, scenario: Any, needs: Collection[str]) -> Fit:
        """The true parameters, as a batch of one. A costly one may be skipped unless it is in `needs`."""
        raise NotImplementedError

    def simulate(self, scenario: Any, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        """Draw a batch of data sets."""
        raise NotImplementedError

    def size_limits(self, size: str) -> tuple[int, int]:
        """Between which values of this field of the scenario a plan searches, if it is given no `limits`."""
        return 3, 1_000_000

    def textbook_size(self, scenario: Any, target: Any, level: float) -> tuple[str, float] | None:
        """The name of a well-known formula for this `Target`, and the `n` that it gives."""
        return None

    def block_size(self, scenario: Any) -> int:
        """How many replicates are drawn and fitted at once."""
        return 100


@frozen(kw_only=True)
class Estimand(Component):
    """What we want to know: `compute`, an elementwise function of the parameters that its arguments name.

    If a fit has a parameter of the estimand's own name, and there is no grid, that parameter is the answer.
    A curve returns a mapping of named outputs; curves are not compared.

    Parameters
    ----------
    goal
        Tests, one-sided, that the value is better than this.
    margin
        Tests, one-sided, that each comparison is worse by less than this: 0.1 for a difference of ten
        points, or `{ratio: 0.9}`.
    better
        Which values a goal or a margin takes to be favourable. Measures of accuracy know their own.
    """

    scale: ClassVar[Scale] = "identity"
    #: Parameters that are held at one common value when independent groups are compared.
    shared: ClassVar[tuple[str, ...]] = ()
    #: Which values are good, if that does not depend on the study.
    favourable: ClassVar[Direction | None] = None
    #: Set if it is itself a difference or a ratio, to which a margin then applies.
    compares: ClassVar[Contrast | None] = None
    #: Whether it is a share of patients, which reports show as a percentage.
    is_share: ClassVar[bool] = False

    goal: float | None = None
    margin: float | Mapping[Contrast, float] | None = None
    better: Direction | None = None

    @property
    def claims(self) -> list[str]:
        """Which of `goal` and `margin` are set. A plugin's own option of such a name does not count."""
        known: dict[str, Any] = fields_dict(type(self))
        return [
            name for name in ("goal", "margin") if known[name].inherited and getattr(self, name) is not None
        ]

    @property
    def direction(self) -> Direction | None:
        return self.better or self.favourable

    def tolerated(self) -> tuple[Contrast, float]:
        """The kind of comparison that the margin is for, and its worst acceptable value."""
        usual = self.compares or ("ratio" if self.scale == "log" else "difference")
        ((kind, margin),) = (
            self.margin.items() if isinstance(self.margin, Mapping) else [(usual, self.margin)]
        )
        assert margin is not None
        return kind, -margin if kind == "difference" and self.direction == "higher" else margin

    def grid(self) -> Mapping[str, Sequence[float]]:
        """Arguments of `compute` that the user fixes. Argument x gets a dimension `at_x`."""
        return {}

    def needs(self) -> tuple[str, ...]:
        """The parameters that a fit must supply."""
        return tuple(name for name in self._arguments if name not in self.grid())

    @cached_property
    def _arguments(self) -> tuple[str, ...]:
        compute = getattr(self, "compute", None)
        if compute is None:
            return (self.name,)
        return tuple(inspect.signature(compute, annotation_format=Format.FORWARDREF).parameters)

    def is_supplied(self, parameters: Collection[str]) -> bool:
        """Whether a parameter is the answer itself."""
        return self.name in parameters and not self.grid()

    def follows_from(self, parameters: Collection[str]) -> bool:
        return self.is_supplied(parameters) or all(name in parameters for name in self.needs())

    def limits(self, output: str, **grid: Array) -> tuple[Array | float, Array | float]:
        """The range that the logit scale spans."""
        return 0.0, 1.0

    def extremes(self, output: str = "") -> tuple[float, float]:
        """The least and the most that it can be."""
        if self.scale != "logit":
            return (0 if self.scale == "log" else -np.inf), np.inf
        least, most = self.limits(output, **{name: np.asarray(at) for name, at in self.grid().items()})
        return float(np.min(least)), float(np.max(most))

    def contrasts(self) -> tuple[Contrast, ...] | None:
        """How two groups, tests or markers are compared. By default, as suits the scale."""
        return None


@frozen(kw_only=True)
class ParameterEstimand(Estimand):
    """Any parameter of a fit, asked for by its name."""

    name: str  # type: ignore[misc]


@frozen(kw_only=True)
class Context:
    """What the framework tells an estimator.

    Parameters
    ----------
    rng
        The only source of randomness.
    needs
        The estimands asked for and their parameters. A costly parameter may be skipped unless it is here.
    estimands
        For real data, those asked for, with their goals and margins.
    detailed
        True for real data, when the fit is stored and reported. False in simulations.
    progress
        Shows a few words on what a long fit is doing.
    table
        The rows of real data, with the columns that nothing uses too. None for a stored or simulated one.
    versus
        The test, marker or group that the others are compared with, if the user named one.
    """

    design: Design
    rng: np.random.Generator
    needs: Collection[str] = ()
    estimands: Sequence[Estimand] = ()
    level: float = 0.95
    detailed: bool = True
    progress: Callable[[str], None] = lambda _: None
    table: Table | None = None
    versus: str | None = None


@frozen(kw_only=True)
class Estimator(Component):
    """How we learn: turns a batch of a design's data into a `Fit`."""

    #: Names of the designs whose data it fits.
    designs: ClassVar[tuple[str, ...]]
    #: What reports call it, as "bivariate model". By default, its name.
    called: ClassVar[str] = ""

    def supplies(self, design: Design) -> Collection[str]:
        """Names of the parameters that its fits can have."""
        raise NotImplementedError

    def covariate_names(self, design: Design) -> Collection[str]:
        """Further columns that it wants in the data, where `unpack_covariates` finds them."""
        return ()

    def check(self, data: xr.Dataset, design: Design) -> None:
        """Before any fit starts, raise InputError if the data or the options are wrong.

        Raise FitError if they are right but beyond this estimator: other estimators and groups then go on.
        """

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        """Fit every replicate. One that cannot be fitted gets a `failure`, and leaves the rest alone."""
        raise NotImplementedError

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        """Add to a fit of real data its cautions, and the details that its report needs."""
        return fit

    def convention(self, fit: Fit) -> Convention | None:
        """Made from the fit alone, with no refit. Reports show its intervals beside the estimator's own."""
        return None

    @staticmethod
    def section(analysis: Any) -> Any:
        """Its own `Section` of an `Analysis`'s report, asked for once however many of its kind were run."""
        return None


def needs_of(estimands: Iterable[Estimand]) -> frozenset[str]:
    return frozenset(name for estimand in estimands for name in (estimand.name, *estimand.needs()))


def fit_or_fail(estimator: Estimator, data: xr.Dataset, context: Context) -> Fit:
    try:
        return estimator.fit(data, context).checked(data.sizes["replicate"])
    except FitError as error:
        return Fit({}, failure=str(error))
