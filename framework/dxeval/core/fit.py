"""What an estimator returns. Every array's first axis is the replicate, after any axis of draws."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from attrs import evolve, field, frozen

from dxeval.arrays import Array, Text, lengthened
from dxeval.core.cautions import Caution
from dxeval.errors import MalformedFit
from dxeval.stats.numerics import covariance_root, slopes

Scale = Literal["identity", "log", "logit"]


@frozen(eq=False)
class Parameter:
    """One named quantity of a fit.

    Parameters
    ----------
    value
        The point estimate, shaped (replicate, *dims). None means the median of the draws.
    dims
        Names of the axes after the replicate. `Fit.labels` labels them.
    scale
        The scale on which an interval is built from a covariance.
    note
        What a reader must know about a value, above all why it is NaN. Estimands inherit it.
    listed
        Whether it appears in the table of parameters. Curves and the like do not.
    limits
        The range that the logit scale spans. Over (-1, 1), it is Fisher's z.
    df
        Degrees of freedom for each value's t interval, in place of the covariance's. It broadcasts against
        `value`, replicate axis included. An estimand takes the fewest of its parameters'.
    effective_size
        For a proportion with a covariance, the number of patients that it rests on, shaped as `df` is.
        `BinomialLimits` goes by it.
    compared
        False if it is about the patients, so that its values along `Fit.compare` estimate one thing.
    names_rows
        Its values, such as a curve's thresholds, become a column of every row that has its dimensions. Rows
        where both it and the estimate are NaN are dropped, so markers may have curves of different lengths.
        With only one value besides NaN, it makes no column.
    """

    value: Array | None = None
    dims: tuple[str, ...] = ()
    scale: Scale = "identity"
    note: Text = ""
    listed: bool = True
    limits: tuple[float, float] = (0.0, 1.0)
    df: Array | None = None
    effective_size: Array | None = None
    compared: bool = True
    names_rows: bool = False


@frozen(eq=False)
class Draws:
    """Posterior or bootstrap draws, shaped (draw, replicate, *dims), one chain after another.

    A parameter without draws is a known constant. A failed resample is NaN.
    """

    values: Mapping[str, Array]
    chains: int = 1
    kind: Literal["posterior", "bootstrap"] = "posterior"


@frozen(eq=False)
class Covariance:
    """A covariance held as its square root: Cov(a, b) = Σₖ values[a][k] × values[b][k].

    Each root is shaped (k, replicate, *dims), so a curve costs no more than its points. A parameter without
    a root is a known constant. Only values that an estimand or a comparison combines need a right
    cross-product, so each time or point of a grid may be factorised alone.

    Parameters
    ----------
    df
        Degrees of freedom for t intervals, one for each replicate. None gives normal intervals.
    """

    values: Mapping[str, Array]
    df: Array | None = None

    @classmethod
    def of(
        cls,
        function: Callable[[Array], Mapping[str, Array]],
        coefficients: Array,
        covariance: Array,
        df: Array | None = None,
    ) -> Self:
        """The covariance of `function(coefficients)`, by the delta method.

        `coefficients` is (replicate, p) and `covariance` is (replicate, p, p). `function` maps
        (..., replicate, p) to named arrays (..., replicate, *dims).
        """
        roots = {"coefficients": covariance_root(covariance)}
        at = {"coefficients": coefficients}
        return cls(slopes(lambda moved: function(moved["coefficients"]), at, roots), df)

    def padded(self) -> Self:
        """With zeros after the shorter roots, so that all are of one length."""
        most = max(map(len, self.values.values()), default=0)
        return evolve(self, values={name: lengthened(root, most, 0) for name, root in self.values.items()})


Uncertainty = Draws | Covariance


@frozen(eq=False)
class Hypothesis:
    """A hypothesis test, shaped (replicate, *dims). Simulations reject on `p_adjusted` where it is given."""

    statistic: Array
    p_value: Array
    df: Array | float = np.nan
    p_adjusted: Array | None = None
    dims: tuple[str, ...] = ()
    note: Text = ""

    @property
    def columns(self) -> dict[str, Any]:
        """Its values in the table of tests."""
        adjusted = np.nan if self.p_adjusted is None else self.p_adjusted
        values = {"statistic": self.statistic, "df": self.df, "p_value": self.p_value}
        return values | {"p_adjusted": adjusted, "note": self.note}


class Details(Mapping[str, Array]):
    """Arrays by name. One that is given as a function is made when it is first wanted."""

    def __init__(self, given: Mapping[str, Array | Callable[[], Array]]) -> None:
        self._held: dict[str, Any] = given._held if isinstance(given, Details) else dict(given)

    def including(self, more: Mapping[str, Any]) -> Details:
        """These and more, with none of them made yet."""
        return Details(self._held | dict(more))

    def __getitem__(self, name: str) -> Array:
        if callable(self._held[name]):
            self._held[name] = self._held[name]()
        return self._held[name]

    def __contains__(self, name: object) -> bool:
        return name in self._held

    def __iter__(self) -> Iterator[str]:
        return iter(self._held)

    def __len__(self) -> int:
        return len(self._held)


@frozen(eq=False)
class Fit:
    """Parameters, their uncertainty, hypothesis tests and a status, for a batch of replicates.

    Parameters
    ----------
    uncertainty
        Draws, a covariance or None; or a function that makes one, called only if an interval is wanted.
    labels
        For each dimension, the text or number that names each position.
    compare
        The dimension, if any, along which every estimand is compared pairwise.
    failure
        For each replicate, why it could not be fitted, or "". Its values are ignored.
    unconverged
        For each replicate, why its values cannot be trusted, or "". They are shown, and marked.
    notes
        Sentences that every output of real data carries, such as what was assumed.
    cautions
        Reasons to doubt the answer, which every output ranks by their severity.
    intervals
        An `IntervalRule`, to replace some limits and p-values with the fit's own.
    details
        Anything else that the report needs, as arrays of numbers or text. Stored with the fit. A costly
        one may be given as a function, which is called only for a store or a report.
    """

    parameters: Mapping[str, Parameter]
    uncertainty: Uncertainty | Callable[[], Uncertainty | None] | None = None
    labels: Mapping[str, Sequence[Any] | Array] = field(factory=dict)
    hypotheses: Mapping[str, Hypothesis] = field(factory=dict)
    compare: str = ""
    failure: Text = ""
    unconverged: Text = ""
    notes: Sequence[str] = ()
    details: Details = field(default=Details({}), converter=Details)
    cautions: Sequence[Caution] = ()
    intervals: Any = None

    def __attrs_post_init__(self) -> None:
        if clash := self.parameters.keys() & self.labels.keys():
            raise MalformedFit(f"A parameter cannot share its name with a dimension: {', '.join(clash)}.")

    @cached_property
    def spread(self) -> Uncertainty | None:
        """The uncertainty, made now if it was put off."""
        return self.uncertainty() if callable(self.uncertainty) else self.uncertainty

    def with_normal_quantiles(self) -> Self:
        """Without degrees of freedom, so that its intervals are Wald's."""
        spread = evolve(self.spread, df=None) if isinstance(self.spread, Covariance) else self.spread
        parameters = {name: evolve(parameter, df=None) for name, parameter in self.parameters.items()}
        return evolve(self, parameters=parameters, uncertainty=spread)

    def checked(self, replicates: int) -> Self:
        """Refuses a wrong shape, which might broadcast, and a misspelt name, which loses its variance."""
        shapes = {}
        for name, parameter in self.parameters.items():
            if not isinstance(parameter, Parameter) or set(parameter.dims) - self.labels.keys():
                raise MalformedFit(f"{name} must be a Parameter, with labels for each of its dimensions.")
            shapes[name] = (replicates, *(len(self.labels[dim]) for dim in parameter.dims))
            if parameter.value is not None and (found := np.shape(parameter.value)) != shapes[name]:
                raise MalformedFit(f"{name} is shaped {found}, not {shapes[name]}.")

        def uncertainty() -> Uncertainty | None:
            for name, values in self.spread.values.items() if self.spread else ():
                if name not in shapes:
                    raise MalformedFit(f"The uncertainty has {name!r}, which is not one of the parameters.")
                if (found := np.shape(values))[1:] != shapes[name]:
                    raise MalformedFit(
                        f"The uncertainty of {name} is shaped {found}, not k × {shapes[name]}."
                    )
            return self.spread.padded() if isinstance(self.spread, Covariance) else self.spread

        return evolve(self, uncertainty=uncertainty)
