import numpy as np
import pytest
from hypothesis import given, settings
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


WORDS = [*"x12+-*/()[],<^!", "test", "'CT'", "==", "**", "and", "not", "in", "log(", "scale(", "min("]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), max_size=7))
def test_any_text_gives_a_column_or_an_input_error(words):
    try:
        values = Expression(" ".join(words)).evaluate(COLUMNS)
    except InputError:
        return
    assert values.shape == (4,)
