"""A caution reaches the rows that it concerns."""

import pytest
from attrs import evolve, frozen

import dxeval
from dxeval.core.registry import PluginWarning


@pytest.fixture
def cautioned(toy):
    def estimate(rows, estimands):
        @frozen(kw_only=True)
        class Wary(toy.Mean):
            def appraise(self, fit, data, context):
                return evolve(fit, cautions=[dxeval.Caution("wary", "Beware.", rows=rows)])

        data = {"y": [1, 2, 4]}
        return dxeval.estimate(design="toy_sample", data=data, estimators=[Wary()], estimands=estimands)

    return estimate


def test_an_estimand_keeps_its_caution_under_a_label(cautioned):
    result = cautioned({"estimand": ["mean"]}, [{"type": "mean", "label": "Average"}, "spread"])
    assert list(result.estimates["caution"]) == ["Beware.", ""]


@pytest.mark.parametrize(
    ("rows", "meant"), [({"estimands": ["mean"]}, "estimand"), ({"estimand": ["maen"]}, "mean")]
)
def test_misspelt_rows_are_pointed_out(cautioned, rows, meant):
    with pytest.warns(PluginWarning, match=f"Did you mean '{meant}'"):
        assert list(cautioned(rows, ["mean"]).cautions["caution"]) == ["Beware."]
