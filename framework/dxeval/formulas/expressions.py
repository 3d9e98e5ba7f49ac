"""Arithmetic and conditions on columns. The text is parsed and walked, and never run as Python."""

import ast
import re
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from attrs import field, frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, suggestion

_MAX_LENGTH = 5000
_MAX_DEPTH = 100

TOKEN = re.compile(
    r"""(?P<string>'[^']*'|"[^"]*")
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>`[^`]+`|(?:[^\W0-9]|[^\x00-\x7f\s≤≥≠])(?:[\w.]|[^\x00-\x7f\s≤≥≠])*)
    |(?P<symbol>\*\*|[<>=!]=|&&|\|\||\S)""",
    re.VERBOSE,
)
_SPELLINGS = {
    **{word: word for word in ("and", "or", "not", "in")},
    **{"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"},
    **{"^": "**", "≤": "<=", "≥": ">=", "≠": "!="},
}
_SYMBOLS = {*"+-*/%<>()[],", "**", "<=", ">=", "==", "!="}

_ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_COMPARISONS: dict[type, np.ufunc] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_MATCHES = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "abs": np.abs,
    "exp": np.exp,
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "floor": np.floor,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "logit": lambda p: np.log(p / (1 - p)),
    "sqrt": np.sqrt,
}
_OF_TWO: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}
FUNCTIONS = (*_ELEMENTWISE, *_OF_TWO, "center", "scale", "missing", "I")

Moments = dict[str, tuple[Array, Array]]
Operand = tuple[ast.expr, Array]


def tokens(text: str) -> list[re.Match[str]]:
    """Split text into strings, numbers, names and symbols."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"Expected columns and arithmetic, as text, not {text!r}.")
    if len(text) > _MAX_LENGTH:
        raise InputError(f"{text[:40]!r}… is longer than {_MAX_LENGTH:,} characters.")
    return list(TOKEN.finditer(text))


def syntax_tree(source: str, text: str) -> ast.expr:
    """Parse `source`, which stands for the user's `text`."""
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError, RecursionError, MemoryError:
        raise InputError(
            f"Cannot read {text!r}. Check its brackets and operators, "
            "and put a column name that has spaces between `backticks`."
        ) from None
    layer: list[ast.AST] = [tree]
    for _ in range(_MAX_DEPTH):
        layer = [child for node in layer for child in ast.iter_child_nodes(node)]
    if layer:
        raise InputError(f"{text[:40]!r}… is nested more than {_MAX_DEPTH} deep.")
    return tree


def is_text(values: Array) -> bool:
    return values.dtype.kind in "OUT"


def is_missing(values: Array) -> Array:
    return np.asarray(values == "" if is_text(values) else np.isnan(values))


@lru_cache(maxsize=1024)
def _parse(text: str) -> tuple[ast.expr, frozenset[str]]:
    # Python's parser sees stand-ins, so a column may be called `class` or `µg.ml`, and a backslash is text.
    leaves: dict[str, ast.expr] = {}
    source = []
    for token in tokens(text):
        word = token[0]
        if word in _SPELLINGS or word in _SYMBOLS:
            source.append(_SPELLINGS.get(word, word))
            continue
        if token.lastgroup == "symbol":
            hint = " To compare, write ==." if word == "=" else ""
            raise InputError(f"{word!r} is not allowed in {text!r}.{hint}")
        source.append(f"_{len(leaves)}")
        if token.lastgroup == "name":
            leaves[source[-1]] = ast.Name(word.strip("`"))
        else:
            leaves[source[-1]] = ast.Constant(float(word) if token.lastgroup == "number" else word[1:-1])

    class Restore(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return leaves[node.id]

    tree = Restore().visit(syntax_tree(" ".join(source), text))
    return tree, frozenset(_checked_columns(tree, text))


def _checked_columns(node: ast.expr, text: str) -> set[str]:
    """The columns under a node. Refuses every kind of node that is not listed here."""
    match node:
        case ast.Name(name):
            return {name}
        case ast.Constant():
            return set()
        case ast.UnaryOp(_, operand):
            parts = [operand]
        case ast.BinOp(left, _, right):
            parts = [left, right]
        case ast.BoolOp(_, values):
            parts = values
        case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.Tuple(choices) | ast.List(choices)]) if choices:
            parts = [left, *choices]
        case ast.Compare(left, operators, others) if all(type(op) in _COMPARISONS for op in operators):
            parts = [left, *others]
        case ast.Call(ast.Name(name), parts, []):
            if name not in FUNCTIONS:
                raise InputError(
                    f"Unknown function {name!r} in {text!r}. {suggestion(name, FUNCTIONS)} "
                    "If the brackets are part of a column's name, put the name between `backticks`."
                )
            if len(parts) != 1 + (name in _OF_TWO):
                wanted = "two arguments" if name in _OF_TWO else "one argument"
                raise InputError(f"{name} takes {wanted}, in {text!r}.")
        case _:
            raise InputError(
                f"Cannot read {text!r}. It may hold only columns, numbers, quoted text, arithmetic, "
                "comparisons such as x >= 2 or x in ['a', 'b'], and the listed functions."
            )
    return {name for part in parts for name in _checked_columns(part, text)}


def _any(conditions: list[Array]) -> Array:
    """True if any is true, else unknown if any is unknown."""
    return np.where(reduce(np.fmax, conditions) == 1, 1.0, reduce(np.maximum, conditions))


def _all(conditions: list[Array]) -> Array:
    return 1 - _any([1 - condition for condition in conditions])


@frozen
class _Walk:
    """One evaluation. Every number is a float, so no power or product can grow without bound."""

    text: str
    columns: Mapping[str, Any]
    moments: Moments

    def value(self, node: ast.expr) -> Array:
        match node:
            case ast.Constant(constant):
                return np.array(constant, dtype=object if isinstance(constant, str) else float)
            case ast.Name(name):
                values = np.asarray(self.columns[name])
                return values.astype(object if is_text(values) else float, copy=False)
            case ast.UnaryOp(ast.Not(), operand):
                return 1 - self.truth(operand)
            case ast.UnaryOp(sign, operand):
                return -self.number(operand) if isinstance(sign, ast.USub) else self.number(operand)
            case ast.BinOp(left, operator, right):
                a, b = self.number(left), self.number(right)
                # NaN ** 0 and 1 ** NaN would be 1.
                return np.where(np.isnan(a) | np.isnan(b), np.nan, _ARITHMETIC[type(operator)](a, b))
            case ast.BoolOp(connective, parts):
                return (_all if isinstance(connective, ast.And) else _any)([self.truth(p) for p in parts])
            case ast.Compare(left, [membership], [ast.Tuple(choices) | ast.List(choices)]):
                subject = self.operand(left)
                found = _any([self.compare(subject, ast.Eq(), self.operand(choice)) for choice in choices])
                return found if isinstance(membership, ast.In) else 1 - found
            case ast.Compare(left, operators, others):
                operands = [self.operand(part) for part in (left, *others)]
                return _all(list(map(self.compare, operands, operators, operands[1:], strict=False)))
            case ast.Call(ast.Name(name), arguments):
                return self.call(name, arguments)
        raise AssertionError(node)

    def number(self, node: ast.expr) -> Array:
        if is_text(values := self.value(node)):
            raise InputError(f"{self.text!r} needs numbers, but {_named(node)} is text.")
        return values

    def truth(self, node: ast.expr) -> Array:
        values = self.number(node)
        if not np.all((values == 0) | (values == 1) | np.isnan(values)):
            raise InputError(f"{self.text!r} needs a condition on each side of and, or and not.")
        return values

    def operand(self, node: ast.expr) -> Operand:
        """Evaluated once, however often it is compared: nested comparisons would take exponential time."""
        return node, self.value(node)

    def compare(self, first: Operand, operator: ast.cmpop, second: Operand) -> Array:
        (left, a), (right, b) = first, second
        if (is_text(a) or is_text(b)) and not isinstance(operator, ast.Eq | ast.NotEq):
            raise InputError(
                f"{self.text!r} needs numbers, but {_named(left if is_text(a) else right)} is text."
            )
        unknown = is_missing(a) | is_missing(b)
        if is_text(a) != is_text(b) and not unknown.all():
            words, numbers = (left, right) if is_text(a) else (right, left)
            raise InputError(
                f"{self.text!r} compares text, {_named(words)}, with numbers, {_named(numbers)}."
            )
        return np.where(unknown, np.nan, _COMPARISONS[type(operator)](a, b))

    def call(self, name: str, arguments: list[ast.expr]) -> Array:
        if name == "I":
            return self.value(arguments[0])
        if name == "missing":
            return is_missing(self.value(arguments[0])).astype(float)
        numbers = [self.number(argument) for argument in arguments]
        if name in ("center", "scale"):
            mean, sd = self.moments.setdefault(ast.dump(arguments[0]), _moments(np.atleast_1d(numbers[0])))
            return (numbers[0] - mean) / (sd if name == "scale" else 1)
        return _OF_TWO[name](*numbers) if name in _OF_TWO else _ELEMENTWISE[name](*numbers)


def _moments(values: Array) -> tuple[Array, Array]:
    known = np.isfinite(values)
    count = known.sum(axis=-1, keepdims=True)
    mean = values.sum(axis=-1, keepdims=True, where=known) / count
    return mean, np.sqrt(((values - mean) ** 2).sum(axis=-1, keepdims=True, where=known) / (count - 1))


def _named(node: ast.expr) -> str:
    return f"column {node.id!r}" if isinstance(node, ast.Name) else ast.unparse(node)


@frozen
class Expression:
    """Arithmetic or a condition on columns, such as `log(pgr + 1)` or `test == 'CT' and year > 2000`.

    Raises InputError unless it has only columns, numbers, quoted text, operators and the listed functions.
    """

    text: str = field()

    @text.validator
    def _check(self, _: object, text: str) -> None:
        tokens(text)
        _parse(text)

    @property
    def columns(self) -> frozenset[str]:
        """Names of the columns that it uses."""
        return _parse(self.text)[1]

    @property
    def comparisons(self) -> dict[str, set[str | float]]:
        """For each column that is itself compared with constants, those constants."""
        found: dict[str, set[Any]] = {}
        for node in (node for node in ast.walk(_parse(self.text)[0]) if isinstance(node, ast.Compare)):
            sides = [
                each for side in (node.left, *node.comparators) for each in getattr(side, "elts", [side])
            ]
            for column in (side for side in sides if isinstance(side, ast.Name)):
                constants = (side.value for side in sides if isinstance(side, ast.Constant))
                found.setdefault(column.id, set()).update(constants)
        return found

    @property
    def only_matched(self) -> frozenset[str]:
        """The columns that are only tested for equality, so that the order of their values plays no part."""
        nodes = list(ast.walk(_parse(self.text)[0]))
        tests = [n for n in nodes if isinstance(n, ast.Compare) and all(type(op) in _MATCHES for op in n.ops)]
        sides = {side for test in tests for side in (test.left, *test.comparators)}
        return self.columns - {node.id for node in nodes if isinstance(node, ast.Name) and node not in sides}

    def evaluate(self, columns: Mapping[str, Any], moments: Moments | None = None) -> Array:
        """Its value in each row. A condition gives 1, 0, or NaN where missing values leave it open.

        Parameters
        ----------
        columns
            Floats with NaN where missing, or text with "". Rows are on the last axis.
        moments
            The means and SDs that `center` and `scale` use. Those that are absent are found and added.
        """
        if absent := sorted(self.columns - set(columns)):
            raise InputError(f"There is no column {absent[0]!r}. {suggestion(absent[0], columns)}")
        walk = _Walk(self.text, columns, {} if moments is None else moments)
        with np.errstate(all="ignore"):
            values = np.asarray(walk.value(_parse(self.text)[0]))
        if self.columns or not len(columns):
            return values
        return np.full(np.shape(columns[next(iter(columns))]), values)
