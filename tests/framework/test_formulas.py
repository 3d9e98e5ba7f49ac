import pickle
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from dxeval import Formula, InputError

RNG = np.random.default_rng(1)
COLUMNS = {
    "age": RNG.uniform(30, 80, 40),
    "dose": RNG.uniform(1, 2, 40),
    "stage": RNG.integers(1, 4, 40).astype(float),
    "site": RNG.choice(["A", "B", "f0[T.1]:{x}"], 40).astype(object),
    "sex": RNG.choice(["F", "M"], 40).astype(object),
}


@pytest.mark.parametrize(
    "text",
    [
        "1",
        "age * dose + C(stage) + I(age ** 2)",
        "0 + site + age",
        "site * sex - 1",
        "site:sex",
        "age:site",
        "age * dose:sex",
        "(age + dose + sex) ** 2 - age:dose",
        "center(age) + scale(log(dose + 1))",
    ],
)
def test_matrix_is_the_one_formulaic_builds_from_the_same_text(text):
    expected = formulaic.model_matrix(text, pd.DataFrame(COLUMNS), context={})
    np.testing.assert_allclose(Formula(text).terms(COLUMNS).matrix, expected.to_numpy(float))


def test_names_categories_and_numeric_columns():
    formula = Formula("~ age * sex + C(stage, reference=2) + log(dose+1) + log(dose + 1)")
    terms = formula.terms(COLUMNS)
    assert formula.columns == {"age", "sex", "stage", "dose"}
    assert terms.names == ("Intercept", "age", "sex[M]", "stage[1]", "stage[3]", "log(dose+1)", "age:sex[M]")
    assert (terms.factors[0], terms.factors[-1]) == ((), ("age", "sex"))
    assert terms.categories == {"sex": ("F", "M"), "stage": (2, 1, 3)}
    assert terms.numeric.tolist() == [True, True, False, False, False, True, False]


def test_arithmetic_inside_a_call_and_odd_names():
    terms = Formula("logit((TP + FN) / `all patients`)").terms({"TP": [1], "FN": [2], "all patients": [4]})
    np.testing.assert_allclose(terms.matrix, [[1, np.log(3)]])


def test_an_intercept_needs_no_columns():
    assert Formula("1").terms({}, rows=3).matrix.tolist() == [[1], [1], [1]]


def test_other_rows_keep_the_levels_centres_and_knots():
    terms = pickle.loads(pickle.dumps(Formula("site * scale(age) + ns(dose, 3):sex").terms(COLUMNS)))
    np.testing.assert_allclose(terms.at({k: v[:2] for k, v in COLUMNS.items()}), terms.matrix[:2])
    with pytest.raises(InputError, match="site has no category 'Z'"):
        terms.at({"site": ["Z"], "age": [1], "dose": [1], "sex": ["F"]})


def test_a_spline_spans_the_natural_cubic_splines_on_its_knots():
    age = COLUMNS["age"]
    curve = CubicSpline(np.quantile(age, [0, 0.25, 0.5, 0.75, 1]), [1, 4, 2, 8, 5], bc_type="natural")(age)
    matrix = Formula("ns(age, df=4)").terms(COLUMNS).matrix
    assert matrix.shape == (40, 5)
    np.testing.assert_allclose(matrix @ np.linalg.lstsq(matrix, curve)[0], curve)


def test_collinear_columns_are_named_whatever_their_units():
    formula = Formula("I(1e9 * age) + I(0 * age) + age + I(dose / 1e9) + I(age + dose + 1) + sex")
    assert formula.terms(COLUMNS).collinear() == ("I(0 * age)", "age", "I(age + dose + 1)")
    assert Formula("x + y").terms({"x": [1, 2], "y": [5, 3]}).collinear() == ("y",)
    assert Formula("x + I(x**2)").terms({"x": np.arange(2000, 2010)}).collinear() == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("print('hello')", "Unknown function"),
        ("np.log(age)", "Did you mean 'log'"),
        ("{age + 1}", "cannot join"),
        ("C(site, contr.sum)", "Cannot read"),
        ("y ~ age", "only the part after ~"),
        ("age / dose", "inside I"),
        ("age > 50", "inside I"),
        ("age ** 2", "inside I"),
        ("2 * age", "inside I"),
        ("age - dose", "takes away dose"),
        ("log(age", "brackets"),
        ("age +", "Cannot read"),
        ("(a + b) ** 9 ** 9 ** 9", "Cannot read"),
        ("(a + b + c) ** 50", "too many terms"),
        ("*".join("abcdefghijklmnopqrst"), "too many terms"),
        ("(" * 1000 + "age" + ")" * 1000, "Cannot read"),
        ("ns(age, 1000000000)", "degrees of freedom"),
        ("ns(stage, 6)", "too many ties"),
        ("ns(site, 2)", "is text"),
        ("C(sex, 'm')", "Did you mean 'M'"),
        ("C(age):C(dose)", "more than 1,000 model columns"),
        ("I(9**9**9)", "not finite in 40 of 40"),
        ("log(stage - 1)", "not finite"),
        ("Age", "Did you mean 'age'"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_and_excesses_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        Formula(text).terms(COLUMNS)


@pytest.mark.parametrize("values", [np.array([1, np.nan]), np.array(["a", ""], dtype=object)])
def test_a_missing_value_is_refused_and_no_row_is_dropped(values):
    with pytest.raises(InputError, match="x is missing or not finite in 1 of 2 rows"):
        Formula("x").terms({"x": values})


def test_reading_a_formula_does_not_import_formulaic():
    code = "import sys, dxeval; dxeval.Formula('a * C(b)').columns; assert 'formulaic' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


TERMS = st.recursive(
    st.sampled_from(["age", "site", "sex", "C(stage)", "ns(dose, 2)", "0", "1", "2"]),
    lambda part: st.builds("({} {} {})".format, part, st.sampled_from([*"+-*:^", "+ -"]), part),
    max_leaves=5,
)


@settings(max_examples=150)
@given(TERMS)
def test_any_formula_gives_named_columns_or_an_input_error(text):
    try:
        terms = Formula(text).terms(COLUMNS)
    except InputError:
        return
    assert terms.matrix.shape == (40, len(set(terms.names)))


@pytest.mark.parametrize("text", ["site", "age + site + C(stage) + log(dose)", "site + age"])
def test_a_plain_sum_has_the_columns_that_formulaic_gives(text):
    plain, expanded = Formula(text).terms(COLUMNS), Formula(f"1 + {text}").terms(COLUMNS)
    assert plain.names == expanded.names
    np.testing.assert_array_equal(plain.matrix, expanded.matrix)
