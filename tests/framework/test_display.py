from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dxeval import format_estimate, format_number, format_p


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ((0.6931, 0.5752, 0.8041), "0.69 (0.58 to 0.80)"),
        ((0.2, 0.1999999999966, 0.2), "0.20 (0.20 to 0.20)"),
        ((0.2001, 0.1403, 0.2749), "0.20 (0.14 to 0.27)"),
        ((242.04, 151.2, 387.9), "242 (151 to 388)"),
        ((-0.00204, -0.00612, 0.00204), "−0.002 (−0.006 to 0.002)"),
        ((inf, 30.2, inf), "∞ (30.20 to ∞)"),
        ((1, 0.8312, 1), "1.00 (0.83 to 1.00)"),
        ((0, 0, 0.0412), "0.00 (0.00 to 0.04)"),
        ((12.3, 0.002, 95000), "12.30 (<0.01 to >10,000)"),
        ((0.51, 0.0004, 1.02), "0.51 (<0.01 to 1.02)"),
        ((12, 0.547, 1208), "12.00 (0.55 to 1,208.00)"),
        ((25, 1.04, 450), "25.00 (1.04 to 450.00)"),
        ((1.41, 0.9996, 2.04), "1.41 (1.00 to 2.04)"),
        ((0.882638, nan, nan), "0.883"),
        ((nan, nan, nan), "not available"),
    ],
)
def test_an_estimate_and_its_limits_have_one_precision(values, shown):
    assert format_estimate(*values) == shown


@pytest.mark.parametrize(
    ("p", "shown"), [(0, "< 0.0001"), (3.8e-20, "< 0.0001"), (0.0123, "0.012"), (0.04996, "0.04996")]
)
def test_no_p_value_is_zero_or_rounded_across_five_percent(p, shown):
    assert format_p(p) == shown


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_a_number_reads_back_to_three_digits(value):
    assert float(format_number(value).replace("−", "-").replace(",", "")) == pytest.approx(value, rel=0.006)
