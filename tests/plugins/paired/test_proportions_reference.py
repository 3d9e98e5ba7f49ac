"""The defaults of `proportions` and `agreement` against values from R."""

from itertools import product
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import dxeval

TABLES = {
    "small": ((18, 3, 2, 37), 0.05, 0.7),
    "no_false_positive": ((14, 0, 1, 45), 0.05, 0.7),
    "no_false_negative": ((25, 6, 0, 14), 0.05, 0.85),
}
PAIRED = {
    "paired_sparse": ((17, 5, 0, 2), (2, 1, 4, 33)),
    "paired_concordant": ((19, 0, 0, 1), (3, 2, 6, 29)),
}
LESIONS = np.array([1, 3, 2, 5, 1, 2, 4, 1, 3, 2, 6, 2])
RATES = ("sensitivity", "specificity")


def table(*counts):
    return dict(zip(("TP", "FP", "FN", "TN"), counts, strict=True))


def patterns(diseased, healthy, names="AB"):
    results = list(product((1, 0), repeat=len(names)))
    return [
        dict(zip(names, pattern, strict=True)) | {"disease": status, "n": count}
        for status, counts in ((1, diseased), (0, healthy))
        for pattern, count in zip(results, counts, strict=True)
    ]


def paired(data, estimands, names="AB", **options):
    design = {"type": "paired_tests", "tests": list(names), "count": "n", **options}
    return dxeval.estimate(design=design, data=data, estimands=estimands)


def values(result):
    """Each row by a name such as "ppv_ratio"."""
    return {
        "_".join(filter(None, [row["estimand"], row.get("contrast")])): row
        for row in result.estimates.to_dict("records")
    }


def one_sided(result):
    return {row["estimand"]: row for row in result.tests.to_dict("records") if row.get("alternative")}


def one_table(counts, prevalence, goal):
    at = [
        {"type": name, "prevalence": prevalence, "label": f"{name}_at_{prevalence}"}
        for name in ("ppv", "npv")
    ]
    asked = ["specificity", "ppv", "npv", "accuracy", "lr_positive", "lr_negative", "youden", *at]
    asked += [{"type": "sensitivity", "goal": goal}, {"type": "diagnostic_odds_ratio", "label": "dor"}]
    result = dxeval.estimate(design="two_by_two", data=table(*counts), estimands=asked)
    exact = dxeval.estimate(
        design="two_by_two",
        data=table(*counts),
        estimators=[{"type": "proportions", "limits": "clopper_pearson"}],
    )
    tested = values(exact)["sensitivity"] | {"p_value": one_sided(result)["sensitivity"]["p_value"]}
    return values(result) | {f"sensitivity_above_{goal}": tested}


def two_tests(diseased, healthy):
    data = patterns(diseased, healthy)
    result = paired(data, [*({"type": name, "margin": 0.1} for name in RATES), "ppv", "npv"])
    found, differences = values(result), one_sided(result)
    ratios = one_sided(paired(data, [{"type": name, "margin": {"ratio": 0.9}} for name in RATES]))
    for name in RATES:
        found[f"{name}_difference_above_-0.1"], found[f"{name}_ratio_above_0.9"] = (
            differences[name],
            ratios[name],
        )
    statistics = result.tests.set_index("hypothesis")["statistic"]
    for name, kind in product((*RATES, "ppv", "npv"), ("difference", "ratio")):
        found[f"{name}_{kind}"]["statistic"] = statistics[f"equal_{name}"]
    return found | {"both_differences_above_-0.1": differences["co_primary"]}


def three_tests():
    result = paired(patterns((20, 9, 3, 4, 1, 1, 0, 2), [1] * 8, "ABC"), ["sensitivity"], "ABC")
    rows = result.estimates.query("contrast == 'difference'").to_dict("records")
    tests = result.tests.query("hypothesis == 'equal_sensitivity'")
    assert list(tests["p_adjusted"]) == pytest.approx([row["p_adjusted"] for row in rows])
    return {
        f"sensitivity_{row['test']}_minus_{row['versus']}": row
        | {"p_value": row["p_adjusted"], "statistic": statistic}
        for row, statistic in zip(rows, tests["statistic"], strict=True)
    }


def unpaired():
    data = [{"test": "new"} | table(27, 4, 1, 30), {"test": "old"} | table(22, 5, 8, 31)]
    asked = [{"type": "sensitivity", "margin": 0.1}]
    # The reference inverts the mid-p interval even in groups this small.
    with mock.patch("dxeval.counting.rule._SMALL_GROUP", 0):
        result = dxeval.estimate(design="two_by_two", data=data, by="test", versus="old", estimands=asked)
    return values(result) | {"sensitivity_difference_above_-0.1": one_sided(result)["sensitivity"]}


def agreement(*counts):
    data = [{"A": a, "B": b, "n": n} for (a, b), n in zip(product((1, 0), repeat=2), counts, strict=True)]
    found = values(paired(data, None, disease=None))
    return found | {"ppa": found["positive_agreement"], "npa": found["negative_agreement"]}


def indeterminate():
    data = table(40, 7, 4, 81) | {"indeterminate_diseased": 6, "indeterminate_healthy": 12}
    asked = [*RATES, *(f"{name}_{end}_case" for name in RATES for end in ("worst", "best"))]
    asked += ["yield", "yield_diseased", "yield_healthy"]
    found = values(dxeval.estimate(design="two_by_two", data=data, estimands=asked))
    return {
        f"{name}_excluded" if name in RATES else name.removesuffix("_case"): row
        for name, row in found.items()
    }


def clustered(hits):
    data = pd.DataFrame({"patient": range(len(LESIONS)), "TP": hits, "FN": LESIONS - hits, "FP": 0, "TN": 0})
    return values(dxeval.estimate(design={"type": "two_by_two", "cluster": "patient"}, data=data))


def clustered_pairs():
    first, second = np.array([0, 2, 0, 3, 0, 0, 0, 1, 0, 0, 3, 0]), np.arange(len(LESIONS)) == 5
    data = [
        {"patient": patient, "A": a, "B": b, "disease": 1, "n": int(count)}
        for (a, b), counts in {(1, 0): first, (0, 1): second, (1, 1): LESIONS - first - second}.items()
        for patient, count in enumerate(counts)
    ]
    return values(paired(data, ["sensitivity"], cluster="patient"))


CASES = {
    **{name: lambda given=given: one_table(*given) for name, given in TABLES.items()},
    **{name: lambda given=given: two_tests(*given) for name, given in PAIRED.items()},
    "three_tests": three_tests,
    "unpaired": unpaired,
    "agreement": lambda: agreement(40, 5, 3, 52),
    "agreement_perfect": lambda: agreement(12, 0, 0, 38),
    "indeterminate": indeterminate,
    "clustered": lambda: clustered(np.array([1, 3, 0, 5, 1, 2, 1, 1, 3, 2, 5, 2])),
    "clustered_all_found": lambda: clustered(LESIONS),
    "clustered_paired": clustered_pairs,
}


def from_file(case, shared):
    """These counts may not be copied, so they are taken from the reference's own notes."""
    notes = (shared / "reference/binary/README.md").read_text().splitlines()
    _, _, *cells, _ = next(line for line in notes if line.startswith(f"| `{case}`")).split("|")
    numbers = [[float(each) for each in cell.split(",")] for cell in cells]
    return two_tests(*numbers) if len(cells) == 2 else one_table(numbers[0], numbers[1][0], numbers[2][0])


@pytest.mark.parametrize("case", [*CASES, "cass_exercise", "cass", "cfpr"])
def test_every_default_row_of_the_reference(case, shared):
    reference = pd.read_csv(shared / "reference/binary/binary_tests.csv")
    rows = reference[(reference["case"] == case) & reference["method"].str.startswith("default_")]
    found = CASES[case]() if case in CASES else from_file(case, shared)
    assert len(rows)
    for row in rows.to_dict("records"):
        ours = found[row["quantity"]]
        for column in ("estimate", "lower", "upper", "statistic", "p_value"):
            if (
                column in ours
                and not np.isnan(row[column])
                and (column != "statistic" or "clustered" not in case)
            ):
                assert ours[column] == pytest.approx(row[column], rel=1e-7, abs=1e-7), (
                    row["quantity"],
                    column,
                )


def test_the_published_values_hold_without_the_reference_files():
    found = one_table(*TABLES["small"])
    for name, limits in {
        "sensitivity": (0.707138, 0.982882),
        "lr_positive": (4.540171, 46.384506),
        "ppv_at_0.05": (0.192869, 0.709411),
    }.items():
        assert (found[name]["lower"], found[name]["upper"]) == pytest.approx(limits, abs=1e-6)
    assert found["sensitivity_above_0.7"]["p_value"] == pytest.approx(0.035483, abs=1e-6)
    assert unpaired()["sensitivity_difference"]["p_value"] == pytest.approx(0.015639, abs=1e-6)
    assert agreement(40, 5, 3, 52)["kappa"]["lower"] == pytest.approx(0.690485, abs=1e-6)
