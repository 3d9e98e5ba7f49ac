"""The factors of a formula: a column of numbers, a category or a spline, and what each learns from data."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from attrs import field, frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, suggestion
from dxeval.formulas.expressions import Expression, Moments, is_missing, is_text

_MAX_SPLINE_DF = 20
_OPTION = re.compile(r""",\s*(?:(?:reference|df)\s*=\s*)?('[^']*'|"[^"]*"|-?[0-9]+(?:\.[0-9]+)?)$""")


def natural_spline(x: Array, knots: Array) -> Array:
    """The truncated power basis of natural cubic splines, without the constant."""
    x, knots = ((values - knots[0]) / (knots[-1] - knots[0]) for values in (x, knots))
    cubes = (x[:, None] - knots).clip(0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([x, slopes[:, :-1] - slopes[:, -1:]])


def _shown(level: str | float) -> str:
    return level if isinstance(level, str) else repr(level).removesuffix(".0")


def _source(words: Sequence[re.Match[str]]) -> str:
    return words[0].string[words[0].start() : words[-1].end()] if words else ""


@frozen
class Factor:
    """One factor as it was written. `option` is the reference level of `C`, or the df of `ns`."""

    #: Its words without the spacing, so that `log(x+1)` and `log(x + 1)` are one factor.
    words: tuple[str, ...]
    name: str = field(eq=False)
    expression: Expression = field(eq=False)
    kind: Literal["plain", "C", "ns"] = "plain"
    option: Any = None

    @classmethod
    def parse(cls, words: Sequence[re.Match[str]]) -> Self:
        text, key = _source(words), tuple(word[0].strip("`") for word in words)
        name = text.replace("`", "")
        if len(words) < 4 or key[0] not in ("C", "ns") or key[-1] != ")":
            return cls(key, name, Expression(text))
        subject, option = _source(words[2:-1]), None
        if found := _OPTION.search(subject):
            subject, option = subject[: found.start()], Expression(found[1]).evaluate({}).item()
        if key[0] == "C":
            return cls(key, name, Expression(subject), "C", option)
        if option not in range(1, _MAX_SPLINE_DF + 1):
            raise InputError(f"{text} needs from 1 to {_MAX_SPLINE_DF} degrees of freedom, as in ns(age, 3).")
        return cls(key, name, Expression(subject), "ns", option)

    @property
    def subject(self) -> str:
        """What it is a function of: `site` for `C(site)`."""
        return self.expression.text.replace("`", "").strip()

    def values(self, columns: Mapping[str, Any], rows: int, moments: Moments) -> Array:
        values = np.broadcast_to(self.expression.evaluate(columns, moments), rows)
        unusable = is_missing(values) if is_text(values) else ~np.isfinite(values)
        if unusable.any():
            raise InputError(
                f"{self.name} is missing or not finite in {unusable.sum():,} of {rows:,} rows. Fill them in, "
                f"or leave them out with `where`, as in: not missing({self.expression.text.strip()})"
            )
        return values

    def learn(self, columns: Mapping[str, Any], rows: int) -> Basis:
        """Fix its levels, knots, centres and scales from these rows."""
        moments: Moments = {}
        values = self.values(columns, rows, moments)
        if self.kind == "ns":
            return Basis(self, moments, knots=self._knots(values))
        if self.kind == "C" or is_text(values):
            return Basis(self, moments, levels=self._levels(values))
        return Basis(self, moments)

    def _levels(self, values: Array) -> tuple[Any, ...]:
        levels = sorted(set(values.tolist()))
        if self.option is not None and self.option not in levels:
            hint = suggestion(_shown(self.option), map(_shown, levels[:20]))
            raise InputError(f"{self.subject} is never {self.option!r}, the reference in {self.name}. {hint}")
        return tuple(sorted(levels, key=lambda level: level != self.option))

    def _knots(self, values: Array) -> Array:
        if is_text(values):
            raise InputError(f"{self.name} needs numbers, but {self.subject} is text.")
        knots = np.quantile(values, np.linspace(0, 1, int(self.option) + 1))
        if (np.diff(knots) == 0).any():
            raise InputError(
                f"{self.subject} has too many ties for {self.name}. Use fewer degrees of freedom."
            )
        return knots


@frozen(eq=False)
class Basis:
    """A factor with what it learnt from data."""

    factor: Factor
    moments: Moments
    levels: tuple[Any, ...] = ()
    knots: Array | None = None

    @property
    def categorical(self) -> bool:
        return bool(self.levels)

    @property
    def size(self) -> int:
        return len(self.levels) or (1 if self.knots is None else len(self.knots) - 1)

    def labels(self) -> list[str]:
        if self.categorical:
            return [f"{self.factor.subject}[{_shown(level)}]" for level in self.levels]
        if self.knots is None:
            return [self.factor.name]
        return [f"{self.factor.name}[{k + 1}]" for k in range(self.size)]

    def at(self, columns: Mapping[str, Any], rows: int) -> Array:
        """Each row's position among the levels of a category, or else columns shaped (rows, size)."""
        values = self.factor.values(columns, rows, self.moments)
        if self.categorical:
            positions = {level: position for position, level in enumerate(self.levels)}
            try:
                return np.array([positions[value] for value in values.tolist()], dtype=int)
            except KeyError as error:
                raise InputError(
                    f"{self.factor.subject} has no category {_shown(error.args[0])!r}."
                ) from None
        if is_text(values):
            raise InputError(f"{self.factor.subject} must be numbers, not text.")
        return values[:, None] if self.knots is None else natural_spline(values, self.knots)
