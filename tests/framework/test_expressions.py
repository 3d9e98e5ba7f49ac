import math
import operator
import statistics
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dxeval import InputError
from dxeval.formulas.expressions import Expression

NAN = np.nan
COLUMNS = {
    "x": np.array([1.0, 2.0, 3.0, NAN]),
    "test": np.array(["CT", "MRI", "", "CT"], dtype=object),
    "odd name (µg/L)": np.array([4, 3, 2, 1]),
    "class": np.array([0.0, 1.0, 0.0, 1.0]),
    "age.years": np.array([10.0, 20.0, 30.0, 40.0]),
    "आयु": np.array([1.0, 1.0, 2.0, 2.0]),
    "empty": np.full(4, NAN),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x + 1 >= 3", [0, 1, 1, NAN]),
        ("1 < x ≤ 2", [0, 1, 0, NAN]),
        ("-x^2", [-1, -4, -9, NAN]),
        ("x ** 0", [1, 1, 1, NAN]),
        ("log(x + 1)", np.log([2, 3, 4, NAN])),
        ("logit(x / 4)", np.log([1 / 3, 1, 3, NAN])),
        ("max(x, 2)", [2, 2, 3, NAN]),
        ("center(x)", [-1, 0, 1, NAN]),
        ("scale(2 * x)", [-1, 0, 1, NAN]),
        ("test == 'CT'", [1, 0, NAN, 1]),
        ('test != "CT"', [0, 1, NAN, 0]),
        ("test in ['MRI', 'PET']", [0, 1, NAN, 0]),
        ("x not in (1, 3)", [0, 1, 0, NAN]),
        ("test == 'CT' and x < 3", [1, 0, 0, NAN]),
        ("test == 'CT' | x < 3", [1, 1, NAN, 1]),
        ("not x > 1", [1, 0, 0, NAN]),
        ("missing(x) or missing(test)", [0, 0, 1, 1]),
        ("`odd name (µg/L)` * class + age.years + आयु", [11, 24, 32, 43]),
        ("empty == 'CT'", [NAN] * 4),
        ("2", [2] * 4),
        ("9**9**9", [np.inf] * 4),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(Expression(text).evaluate(COLUMNS), expected)


def test_columns_leave_out_functions_and_quoted_text():
    assert Expression("log(log) > `a b` and c == 'd `e`'").columns == {"log", "a b", "c"}


def test_nested_comparisons_finish():
    text = "(0 <= (" * 40 + "class" + " in [1, 2, 3]) <= 0.5)" * 40
    assert Expression(text).evaluate(COLUMNS).tolist() == [0, 1, 0, 1]


def test_each_replicate_of_a_batch_is_centred_alone():
    values = Expression("center(x)").evaluate({"x": np.array([[1.0, 3.0], [10.0, 30.0]])})
    assert values.tolist() == [[-1, 1], [-10, 10]]


@pytest.mark.parametrize(
    "text",
    [
        "__import__('math')",
        "x.sum()",
        "(x).real",
        "x[0]",
        "[x for x in x]",
        "lambda: 1",
        "f'{x}'",
        "(y := 1)",
        "log(x)(x)",
        "log(*x)",
        "log(**x)",
        "log(x, 2)",
        "x in test",
        "x in []",
        "x, x",
        "x # note",
        "x\0",
        "",
        None,
        ["x"],
        "(" * 1000 + "x" + ")" * 1000,
        "-" * 4000 + "x",
        "x" + "+x" * 2000,
        "x" * 10_000,
    ],
    ids=lambda text: repr(text)[:20],
)
def test_anything_else_is_refused_before_it_meets_data(text):
    with pytest.raises(InputError):
        Expression(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("test = 'CT'", "write =="),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("tests == 'CT'", "Did you mean 'test'"),
        ("test * 9", "column 'test' is text"),
        ("'a' * 9e9", "is text"),
        ("test > 'A'", "is text"),
        ("test == 1", "compares text"),
        ("x == 1 or 2", "needs a condition"),
        ("odd name > 1", "backticks"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text).evaluate(COLUMNS)


# Expressions are generated from the grammar in docs/formulas.md, each with its value in every row. The values
# are worked out one row at a time, where None is missing, and so share no code with the parser or the walk.


class Generated(NamedTuple):
    text: str
    values: list
    binding: int


# From the loosest to the tightest.
OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(9)

ROWS = {
    "x": [1.0, 2.0, 3.0, None, -1.5, 0.0, None],
    "age.years": [0.25, 2.0, None, 4.0, 0.5, 3.0, None],
    "Troponin (ng/L)": [4.0, 0.0, 3.0, 1.0, None, 0.75, 2.0],
    "test": ["CT", "MRI", None, "CT", "PET", "MRI", None],
}
ROW_COUNT = len(ROWS["x"])
ARITHMETIC = {
    "+": (SUM, operator.add),
    "-": (SUM, operator.sub),
    "*": (PRODUCT, operator.mul),
    "/": (PRODUCT, operator.truediv),
    "%": (PRODUCT, operator.mod),
    "**": (POWER, operator.pow),
    "^": (POWER, operator.pow),
}
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# NumPy's scalars give infinity where Python's floats raise, and round as its arrays do.
FUNCTIONS = {
    "abs": abs,
    "exp": np.exp,
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "floor": np.floor,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "logit": lambda p: np.log(p / (1 - p)),
    "sqrt": np.sqrt,
    "I": lambda x: x,
}


def by_row(function, *parts):
    """Missing in any row where a part is, or where the result is not a number."""

    def value(*cells):
        if None in cells:
            return None
        with np.errstate(all="ignore"):
            result = float(function(*(cell if isinstance(cell, str) else np.float64(cell) for cell in cells)))
        return None if math.isnan(result) else result

    return list(map(value, *(part.values for part in parts), strict=True))


def decided_by(decisive, *columns):
    """`or` is decided by one 1, and `and` by one 0. Otherwise a missing value leaves them open."""
    rows = zip(*columns, strict=True)
    return [decisive if decisive in row else None if None in row else 1 - decisive for row in rows]


def bracketed(part, binding):
    """With brackets only where they are needed, so that precedence is tested too."""
    return part.text if part.binding >= binding else f"({part.text})"


def column(name):
    return Generated(f"`{name}`" if " " in name else name, ROWS[name], ATOM)


def constant(text):
    return Generated(text, [text[1:-1] if text[0] in "'\"" else float(text)] * ROW_COUNT, ATOM)


def arithmetic(left, symbol, right):
    binding, function = ARITHMETIC[symbol]
    # Minus infinity to the power 0.5 has no agreed value: C's pow gives infinity, and a square root NaN.
    assume(binding != POWER or (-math.inf, 0.5) not in zip(left.values, right.values, strict=True))
    # Powers group from the right, and the others from the left.
    before, after = (ATOM, SIGN) if binding == POWER else (binding, binding + 1)
    text = f"{bracketed(left, before)} {symbol} {bracketed(right, after)}"
    return Generated(text, by_row(function, left, right), binding)


def negative(part):
    return Generated(f"-{bracketed(part, SIGN)}", by_row(operator.neg, part), SIGN)


def call(name, *parts):
    function = (FUNCTIONS | {"min": min, "max": max})[name]
    return Generated(f"{name}({', '.join(part.text for part in parts)})", by_row(function, *parts), ATOM)


def standardised(name, part):
    known = [value for value in part.values if value is not None]
    mean, sd = statistics.mean(known), statistics.stdev(known) if name == "scale" else 1
    return Generated(f"{name}({part.text})", by_row(lambda x: (x - mean) / sd, part), ATOM)


def comparison(first, links):
    """`a < b <= c` is `a < b and b <= c`."""
    text, left, outcomes = bracketed(first, SUM), first, []
    for symbol, right in links:
        text += f" {symbol} {bracketed(right, SUM)}"
        outcomes.append(by_row(COMPARISONS[symbol], left, right))
        left = right
    return Generated(text, decided_by(0, *outcomes), COMPARISON)


def membership(part, word, choices):
    text = f"{bracketed(part, SUM)} {word} [{', '.join(choice.text for choice in choices)}]"
    decisive, function = (1, operator.eq) if word == "in" else (0, operator.ne)
    return Generated(
        text, decided_by(decisive, *(by_row(function, part, each) for each in choices)), COMPARISON
    )


def missing(part):
    return Generated(f"missing({part.text})", [float(value is None) for value in part.values], ATOM)


def negation(word, part):
    return Generated(f"{word}{bracketed(part, NOT)}", by_row(operator.not_, part), NOT)


def connection(left, word, right):
    binding, decisive = (AND, 0) if word in ("and", "&") else (OR, 1)
    text = f"{bracketed(left, binding)} {word} {bracketed(right, binding)}"
    return Generated(text, decided_by(decisive, left.values, right.values), binding)


def one_of(*words):
    return st.sampled_from(words)


NUMERIC_COLUMNS = one_of("x", "age.years", "Troponin (ng/L)").map(column)
CONSTANTS = one_of("2", "0", "1", "3", "0.5", ".25", "1e-3").map(constant)
TEXTS = st.just(column("test")) | one_of("'CT'", '"MRI"', "'ct'").map(constant)
MEMBERSHIPS = one_of("in", "not in")


def evenly(first, second):
    return st.booleans().flatmap(lambda heads: first if heads else second)


@cache
def numbers(depth):
    if depth == 0:
        return NUMERIC_COLUMNS | CONSTANTS
    part = numbers(depth - 1) | numbers(0)
    others = st.one_of(
        st.builds(negative, part),
        st.builds(call, one_of(*FUNCTIONS), part),
        st.builds(call, one_of("min", "max"), part, part),
        st.builds(standardised, one_of("center", "scale"), NUMERIC_COLUMNS),
        conditions(depth - 1),
    )
    return evenly(st.builds(arithmetic, part, one_of(*ARITHMETIC), part), others)


@cache
def conditions(depth):
    number = numbers(max(depth - 1, 0))
    simple = st.one_of(
        st.builds(
            comparison, number, st.lists(st.tuples(one_of(*COMPARISONS), number), min_size=1, max_size=2)
        ),
        st.builds(comparison, TEXTS, st.lists(st.tuples(one_of("==", "!="), TEXTS), min_size=1, max_size=1)),
        st.builds(membership, number, MEMBERSHIPS, st.lists(numbers(0), min_size=1, max_size=3)),
        st.builds(membership, TEXTS, MEMBERSHIPS, st.lists(TEXTS, min_size=1, max_size=3)),
        st.builds(missing, number | TEXTS),
    )
    if depth == 0:
        return simple
    part = conditions(depth - 1)
    connected = st.builds(connection, part, one_of("and", "or", "&", "|"), part)
    return evenly(connected, simple | st.builds(negation, one_of("not ", "!"), part))


EXPRESSIONS = numbers(3) | conditions(3)
TABLE = {name: np.array(values, dtype=float) for name, values in ROWS.items() if name != "test"}
TABLE["test"] = np.array([value or "" for value in ROWS["test"]], dtype=object)


@settings(max_examples=12 * settings().max_examples)
@given(EXPRESSIONS)
def test_an_expression_has_the_values_that_its_parts_give_row_by_row(generated):
    expected = np.array(generated.values, dtype=float)
    np.testing.assert_allclose(Expression(generated.text).evaluate(TABLE), expected, rtol=1e-9, atol=1e-12)


@settings(max_examples=4 * settings().max_examples)
@given(EXPRESSIONS, one_of(*"x2+-*/()[],<^!=", "", "test", "'CT'", "and", "not", "in", "log("), st.data())
def test_a_mistyped_expression_gives_a_column_or_says_what_is_wrong(generated, slip, data):
    words = generated.text.split(" ")
    words[data.draw(st.integers(0, len(words) - 1))] = slip
    try:
        values = Expression(" ".join(words)).evaluate(TABLE)
    except InputError as error:
        assert str(error).strip()
    else:
        assert values.shape == (ROW_COUNT,)
