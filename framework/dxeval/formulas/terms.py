"""Model formulas. formulaic expands the terms and codes the categories, but sees only stand-ins for them."""

import ast
import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any

import numpy as np
from attrs import field, frozen

from dxeval.arrays import Array
from dxeval.errors import InputError
from dxeval.formulas.expressions import syntax_tree, tokens
from dxeval.formulas.factors import Basis, Factor

_MAX_EXPANSION = 2000
_MAX_ORDER = 6
_MAX_WIDTH = 1000
_MAX_CELLS = 200_000_000

#: The factors that multiply to give one model column, each with the position of one of its own columns.
Product = tuple[tuple[int, int], ...]


@lru_cache(maxsize=256)
def _parse(text: str) -> tuple[str, tuple[Factor, ...]]:
    """Split a formula into its factors, and a skeleton that calls them f0, f1 and so on."""
    words = tokens(text)
    factors: dict[Factor, int] = {}
    skeleton = []
    start = int(words[0][0] == "~")
    while start < len(words):
        word, end = words[start], start + 1
        if word.lastgroup == "name":
            depth = 0
            while end < len(words) and (depth or (end == start + 1 and words[end][0] == "(")):
                depth += (words[end][0] == "(") - (words[end][0] == ")")
                end += 1
            factor = Factor.parse(words[start:end])
            skeleton.append(f"f{factors.setdefault(factor, len(factors))}")
        elif word[0] in ("+", "-", "*", ":", "(", ")", "**", "^") or word[0].isdecimal():
            skeleton.append(word[0].replace("^", "**"))
        elif word[0] == "~":
            raise InputError(f"Give only the part after ~ of {text!r}.")
        else:
            raise InputError(f"{word[0]!r} cannot join the terms of {text!r}. Put arithmetic inside I(...).")
        start = end
    source = " ".join(skeleton)
    # The bound on a product is the same however * and : are grouped, so Python's precedence serves.
    _expansion(syntax_tree(source.replace(":", "*"), text), text)
    return source, tuple(factors)


def _expansion(node: ast.expr, text: str) -> int:
    """A bound on the terms that are made on the way, so that a huge expansion is refused before it starts."""
    match node:
        case ast.Name() | ast.Constant(0 | 1):
            size = 1
        case ast.UnaryOp(_, operand):
            size = _expansion(operand, text)
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            size = _expansion(left, text) + _expansion(right, text)
        case ast.BinOp(left, ast.Mult(), right) if ast.Constant not in (type(left), type(right)):
            size = (_expansion(left, text) + 1) * (_expansion(right, text) + 1) - 1
        case ast.BinOp(ast.BinOp() as terms, ast.Pow(), ast.Constant(int(order))) if order > 0:
            size = _expansion(terms, text) ** min(order, _MAX_EXPANSION)
        case _:
            raise InputError(
                f"Cannot read the terms of {text!r}. Put arithmetic inside I(...), as in I(x**2)."
            )
    if size > _MAX_EXPANSION:
        raise InputError(f"{text!r} expands to too many terms.")
    return size


@lru_cache(maxsize=256)
def _products(text: str, sizes: tuple[int, ...], categorical: tuple[bool, ...]) -> tuple[Product, ...]:
    """The model columns, given how many levels or columns each factor has."""
    skeleton, factors = _parse(text)
    if skeleton == " + ".join(f"f{index}" for index in range(len(factors))) and sum(sizes) < _MAX_WIDTH:
        # Most formulas are a plain sum, and importing formulaic takes longer than most fits.
        columns = (
            range(int(is_category), size) for size, is_category in zip(sizes, categorical, strict=True)
        )
        return ((), *(((index, k),) for index, own in enumerate(columns) for k in own))
    import formulaic
    import pandas as pd

    try:
        formula: Any = formulaic.Formula(skeleton)
    except formulaic.errors.FormulaicError:
        raise InputError(f"Cannot read the terms of {text!r}.") from None
    terms = [[int(f.expr[1:]) for f in term.factors if f.expr != "1"] for term in formula]
    if unused := set(range(len(factors))).difference(*terms):
        raise InputError(
            f"{text!r} takes away {factors[min(unused)].name}, so it is in no term. "
            "Put a difference inside I(...)."
        )
    if any(len(term) > _MAX_ORDER for term in terms):
        raise InputError(f"{text!r} has an interaction of more than {_MAX_ORDER} factors.")
    if sum(prod(sizes[index] for index in term) for term in terms) > _MAX_WIDTH:
        widest = int(np.argmax(sizes))
        levels = f" {factors[widest].name} has {sizes[widest]:,} categories." if categorical[widest] else ""
        raise InputError(f"{text!r} gives more than {_MAX_WIDTH:,} model columns.{levels}")

    row = {
        f"f{index}": pd.Categorical([0], range(size)) if is_category else [1.0]
        for index, (size, is_category) in enumerate(zip(sizes, categorical, strict=True))
    }
    products: list[Product] = []
    for name in formula.get_model_matrix(
        pd.DataFrame(row, index=[0]), output="numpy"
    ).model_spec.column_names:
        parts = [
            [(int(index), int(level))] if level else [(int(index), k) for k in range(sizes[int(index)])]
            for index, level in re.findall(r"f(\d+)(?:\[(?:T\.)?(\d+)\])?", name)
        ]
        products.extend(product(*parts))
    return tuple(products)


def _count_rows(columns: Mapping[str, Any], rows: int | None) -> int:
    if rows is not None:
        return rows
    if not len(columns):
        raise TypeError("Give `rows` when there are no columns to count them from.")
    return len(columns[next(iter(columns))])


def _matrix(
    bases: tuple[Basis, ...], products: tuple[Product, ...], columns: Mapping[str, Any], rows: int
) -> Array:
    if rows * len(products) > _MAX_CELLS:
        raise InputError(f"A model with {len(products):,} columns is too large for {rows:,} rows.")
    values = [basis.at(columns, rows) for basis in bases]
    matrix = np.ones((rows, len(products)))
    for column, parts in zip(matrix.T, products, strict=True):
        for index, position in parts:
            column *= values[index] == position if bases[index].categorical else values[index][:, position]
    return matrix


@frozen(eq=False)
class Terms:
    """A formula's model columns. `matrix` is shaped (rows, p)."""

    matrix: Array
    _bases: tuple[Basis, ...]
    _products: tuple[Product, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each model column, such as `Intercept`, `age` or `age:site[B]`."""
        labels = [basis.labels() for basis in self._bases]
        return tuple(":".join(labels[i][k] for i, k in parts) or "Intercept" for parts in self._products)

    @property
    def factors(self) -> tuple[tuple[str, ...], ...]:
        """For each model column, the factors that multiply to give it. Empty for the intercept."""
        return tuple(tuple(self._bases[i].factor.name for i, _ in parts) for parts in self._products)

    @property
    def categories(self) -> dict[str, tuple[Any, ...]]:
        """The levels of each column that is treated as categorical, the reference first."""
        return {basis.factor.subject: basis.levels for basis in self._bases if basis.categorical}

    @property
    def numeric(self) -> Array:
        """For each model column, whether it involves no category. True for the intercept."""
        return np.array([not any(self._bases[i].categorical for i, _ in p) for p in self._products], bool)

    def at(self, columns: Mapping[str, Any], rows: int | None = None) -> Array:
        """The matrix for other rows, with the same levels, centres, scales and knots."""
        return _matrix(self._bases, self._products, columns, _count_rows(columns, rows))

    def collinear(self) -> tuple[str, ...]:
        """Names of the model columns that earlier ones determine."""
        # The triangular factor has the columns' lengths and angles, in at most p rows.
        columns = np.transpose(np.linalg.qr(self.matrix, mode="r"))
        spanned = np.empty((0, columns.shape[1]))
        determined = []
        for name, column in zip(self.names, columns, strict=True):
            rest = column
            for _ in range(2):  # Gram-Schmidt needs a second pass to be accurate.
                rest = rest - spanned @ rest @ spanned
            if np.linalg.norm(rest) > 1e-9 * np.linalg.norm(column):
                spanned = np.vstack([spanned, rest / np.linalg.norm(rest)])
            else:
                determined.append(name)
        return tuple(determined)


@frozen
class Formula:
    """The right-hand side of a model, such as `disease * received_test + C(site) + I(age ** 2)`.

    Raises InputError unless it has only columns, numbers, arithmetic and the listed transforms.
    """

    text: str = field()

    @text.validator
    def _check(self, _: object, text: str) -> None:
        tokens(text)
        _parse(text)

    @property
    def columns(self) -> frozenset[str]:
        """Names of the columns that it uses."""
        return frozenset(name for factor in _parse(self.text)[1] for name in factor.expression.columns)

    def terms(self, columns: Mapping[str, Any], rows: int | None = None) -> Terms:
        """The model columns, for 1-D columns of floats or text. Refuses missing and infinite values.

        `rows` is needed only when `columns` is empty.
        """
        rows = _count_rows(columns, rows)
        if not rows:
            raise InputError(f"There are no rows for {self.text!r}.")
        bases = tuple(factor.learn(columns, rows) for factor in _parse(self.text)[1])
        products = _products(self.text, tuple(b.size for b in bases), tuple(b.categorical for b in bases))
        return Terms(_matrix(bases, products, columns, rows), bases, products)
