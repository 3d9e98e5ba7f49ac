import numpy as np
import pytest
from numpy.testing import assert_allclose

from dxeval import InputError

BINARY = {"hazard_ratio": 2, "positivity": 0.3}
REFERENCE = {"type": "generalized_weibull", "of": "reference", "scale": 1}


def test_protective_markers_are_reversed(convert, values):
    rows = [{"hazard_ratio": 0.63, "positivity": 0.238}, {"hazard_ratio": 0.77, "positivity": 0.104}]
    result = convert(rows, [0], ["sensitivity"])
    assert values(result, "sensitivity") == pytest.approx([0.8356, 0.9180], abs=5e-5)
    assert all("reversed" in note for note in values(result, "sensitivity", "note"))


def test_a_reversed_hazard_ratio_says_its_unit_and_direction(convert, values):
    result = convert([{"hazard_ratio": 0.5, "per": 10, "sd": 20}], [1], target_auc=[0.8])
    assert "a hazard ratio of 4.00 per SD" in " ".join(result.analyses[0].runs[0].fit.notes)
    assert values(result.parameters, "required_hazard_ratio", "note") == ["Per SD."]
    assert values(result.parameters, "hazard_ratio") == pytest.approx([0.25])
    assert values(result.parameters, "required_hazard_ratio")[0] < 1


def test_reference_means_the_papers_own_group(convert, values):
    result = convert([{"hazard_ratio": 0.5, "positivity": 0.2}], [1], ["ppv", "npv"], survival=REFERENCE)
    assert values(result, "ppv") == pytest.approx(1 - np.exp(-1))
    assert values(result, "npv") == pytest.approx(np.exp(-0.5))


def test_every_way_to_print_a_continuous_marker_agrees(convert, evaluate, values):
    rows = [
        {"hazard_ratio": 2, "per": "SD"},
        {"hazard_ratio": 2, "sd": 1},
        {"hazard_ratio": 4, "per": 30, "sd": 15},
        {"hazard_ratio": 0.5 ** (1 / 15), "per": 1, "sd": 15},
    ]
    assert_allclose(values(convert(rows), "auc"), np.tile(values(evaluate([1, 2]), "auc"), 4), atol=1e-10)


def test_a_protective_continuous_marker_keeps_its_reference_and_threshold(convert, evaluate, values):
    row = {"hazard_ratio": 0.8, "per": 10, "sd": 18, "mean": 120, "threshold": 100}
    found = convert([row], [1], ["sensitivity", "prevalence"], survival=REFERENCE | {"at": 140})
    marker = {"type": "normal", "mean": 120, "sd": 18, "threshold": 100}
    plain = evaluate(
        [1],
        ["sensitivity", "prevalence"],
        hazard_ratio=0.8**0.1,
        marker=marker,
        survival=REFERENCE | {"at": 140},
    )
    assert values(found, "prevalence") == pytest.approx(values(plain, "prevalence"))
    assert values(found, "sensitivity") == pytest.approx(1 - values(plain, "sensitivity"))


@pytest.mark.parametrize("kind", [{"positivity": 0.1}, {"per": "SD"}])
@pytest.mark.parametrize("printed", [(3, 1.01, 8.9), (0.5, 0.8, 0.31)])
def test_with_no_other_error_the_limits_are_those_that_the_published_limits_imply(convert, kind, printed):
    ratio, weak, strong = printed
    estimands = ["auc", "sensitivity", "lr_positive"]
    row = {"hazard_ratio": ratio, "lower": min(weak, strong), "upper": max(weak, strong)}
    # At time 0 survival is known. So, nearly, is the spread of so many patients.
    result = convert([row | kind | {"n": 1e24}], [0], estimands).estimates
    for column, limit in ("lower", weak), ("upper", strong):
        expected = convert([{"hazard_ratio": limit} | kind], [0], estimands).estimates["estimate"]
        assert_allclose(result[column], expected, atol=1e-9)


@pytest.mark.parametrize("kind", [{"positivity": 0.1}, {"per": "SD"}])
def test_an_interval_that_ends_at_no_effect_ends_at_an_auc_of_one_half(convert, values, kind):
    result = convert([{"hazard_ratio": 3, "lower": 1, "upper": 9} | kind])
    assert values(result, "auc", "lower") == pytest.approx([0.5, 0.5], abs=0.01)


def test_an_interval_that_includes_no_effect_includes_an_auc_of_one_half(convert, values):
    result = convert([BINARY | {"lower": 0.9, "upper": 4.4}])
    assert (values(result, "auc", "lower") < 0.5).all()


def test_markers_are_compared_as_independent(convert, values):
    result = convert([BINARY | {"lower": 1, "upper": 4}] * 12, [1], ["hazard_ratio"])
    limits = [
        np.log(values(result, "hazard_ratio", column, contrast="ratio")) for column in ("lower", "upper")
    ]
    assert_allclose(np.abs(limits), np.sqrt(2) * np.log(2), rtol=0.04)


def test_a_marker_without_an_interval_gets_none(convert, values):
    result = convert([BINARY | {"lower": 1, "upper": 4}, BINARY], [1])
    assert np.isnan(values(result, "auc", "lower")).tolist() == [False, True]


def test_curves_are_equal_at_their_crossing_times(convert, values):
    rows = [
        {"hazard_ratio": np.exp(1.75), "positivity": 0.1},
        {"hazard_ratio": np.exp(0.35), "positivity": 0.25},
    ]
    curves = {"A": REFERENCE, "B": REFERENCE}
    crossings = convert(rows, [5], curves=curves).parameters.query("estimand == 'crossing_time'")
    assert crossings["crossing"].tolist() == ["AUC of A and B", "sensitivity of A and B"]
    for estimand, time in zip(["auc", "sensitivity"], crossings["estimate"], strict=True):
        first, second = values(convert(rows, [time], [estimand], curves=curves), estimand)
        assert first == pytest.approx(second, abs=1e-7)


def test_fatigue_and_ipss_cross_only_near_90_percent_mortality_in_one_cohort(convert, values):
    rows = [{"hazard_ratio": 1.622, "positivity": 0.479}, {"hazard_ratio": 3.178, "positivity": 0.264}]
    (time,) = values(convert(rows, [20]).parameters, "crossing_time", crossing="AUC of A and B")
    assert 1 - 0.5 ** (time / 2) == pytest.approx(0.9, abs=0.015)


def test_the_required_hazard_ratio_is_per_sd(convert, values):
    result = convert(
        [{"hazard_ratio": 1.1, "per": 10, "sd": 3}], [0], ["required_hazard_ratio"], target_auc=[0.8]
    )
    assert values(result, "required_hazard_ratio") == pytest.approx(np.exp(np.sqrt(2) * 0.8416212335729143))


def test_an_adjusted_hazard_ratio_is_converted_on_insistence(convert, values):
    result = convert([BINARY | {"adjusted": "yes"}], [1], allow_adjusted=True)
    assert "adjusted" in values(result, "auc", "note")[0]


@pytest.mark.parametrize(
    ("rows", "design", "message"),
    [
        ([BINARY, BINARY], {"survival": REFERENCE}, "one reference curve cannot serve several"),
        ([{"hazard_ratio": 1.13, "per": 10}], {}, "without the marker's spread"),
        ([{"hazard_ratio": 1.13, "sd": 10}], {}, "Say what this is for"),
        ([BINARY | {"adjusted": "yes"}], {}, "allow_adjusted"),
        ([BINARY | {"positivity": 23.8}], {}, "proportion above 0 and below 1"),
        ([BINARY | {"sd": 2}], {}, "either binary"),
        ([BINARY | {"hazard_ratio": -0.4}], {}, "not its logarithm"),
        ([BINARY | {"lower": 2.5, "upper": 3}], {}, "must lie between"),
        ([BINARY | {"lower": 1.5}], {}, "both"),
        ([BINARY, BINARY | {"marker": "A"}], {}, "same name"),
        ([BINARY], {"curves": {"B": REFERENCE}}, "none for 'A'"),
        ([BINARY], {"survival": None}, "either `survival`"),
        ([{"hazard_ratio": 2, "per": "SD"}], {"survival": REFERENCE}, "with `at`"),
        ([{"hazard_ratio": 2, "per": "SD"}], {"survival": REFERENCE | {"at": 0}}, "mean and sd"),
    ],
)
def test_bad_tables_are_explained(convert, rows, design, message):
    with pytest.raises(InputError, match=message):
        convert(rows, **design)


@pytest.mark.parametrize(
    "row",
    [
        {"HR": 2.1, "Lower 95% CI": 1.4, "Upper 95% CI": 3.15, "Positivity (%)": 30},
        {"HR": 2.1, "95% CI": "1.4–3.15", "Positivity (%)": "30%"},
        {"HR": 2.1, "95% CI": "(1,4 to 3,15)", "positivity": 0.3, "Adjusted for": "none"},
        {"HR (95% CI)": "2.1 (1.4-3.15)", "positivity": 0.3, "Analysis": "Univariate"},
        {"HR (not adjusted)": 2.1, "conf.low": 1.4, "conf.high": 3.15, "positivity": 0.3},
        {"Unadjusted HR": 2.1, "CI": "1.4, 3.15", "HR (adjusted)": 1.5, "positivity": 0.3},
    ],
)
def test_a_papers_headers_give_the_result_of_plain_ones(convert, row):
    plain = convert([{"hazard_ratio": 2.1, "lower": 1.4, "upper": 3.15, "positivity": 0.3}]).estimates
    assert convert([row]).estimates.equals(plain)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"HR (adjusted)": 2.1}, "An adjusted hazard ratio"),
        ({"HR": 2.1, "Adjusted for": "age and sex"}, "An adjusted hazard ratio"),
        ({"HR": 2.1, "Analysis": "Multivariate"}, "An adjusted hazard ratio"),
        ({"HR (90% CI)": "2.1 (1.4-3.15)"}, "`interval_level` is 0.95"),
        ({"HR": 1.2, "per": "5%", "sd": 12}, "no % sign"),
        ({"HR (log)": 0.74}, "the hazard ratio itself"),
        ({"HR (low vs high)": 0.74}, "positive against negative"),
        ({"HR": 2.1, "Lower (90% CI)": 1.4, "Upper (90% CI)": 3.15}, "`interval_level` is 0.95"),
        ({"HR": 2.1, "CI from": 1.4, "CI to": 1.9}, "name it `lower`"),
        ({"HR": 2.1, "95% CI": "see text"}, "Write the two limits"),
        ({"HR": 2.1, "95% CI": "1.4 3.15"}, "Write the two limits"),
        ({"HR": 2.1, "Positivity (%)": 0.8}, "a percentage or a proportion"),
    ],
)
def test_a_header_that_changes_the_meaning_is_not_ignored(convert, row, message):
    with pytest.raises(InputError, match=message):
        convert([row if "Positivity (%)" in row else row | {"positivity": 0.3}])


def test_a_mistyped_limit_is_pointed_out(convert):
    assert "lopsided" in str(convert([{"HR": 2.1, "lower": 1.4, "upper": 31.5, "positivity": 0.3}]))
