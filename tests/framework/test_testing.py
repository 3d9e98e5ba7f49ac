"""Sound components pass the conformance suite, and each broken one fails the check that is meant for it."""

import numpy as np
import pytest
import xarray as xr
from attrs import evolve, frozen
from hypothesis import strategies as st

import dxeval
from dxeval import Column, Covariance, Design, Draws, Estimand, Estimator, Fit, Hypothesis, Parameter
from dxeval.core.estimands import dxeval_components
from dxeval.testing import ConformanceError, check_design, check_estimand, check_estimator

ALL = ("batch", "seeds", "row_order", "isolation", "store", "truth")
SCENARIO = {"n": 20, "mean": 0.5}
ROWS = [{"y": y} for y in (0.1, 0.9, 0.4, 1.7, 0.2, 0.6)]
UNSEEDED = np.random.default_rng(0)


@frozen(kw_only=True)
class Scenario:
    n: int
    mean: float
    sd: float = 1


@frozen(kw_only=True)
class Sample(Design):
    name = "sample"
    scenario_type = Scenario
    default_estimands = ("centre",)
    fault: str = ""

    def columns(self):
        return [Column("y")]

    def read(self, table):
        y = table.numbers("y")
        return xr.Dataset(
            {"y": (("replicate", "row"), [y - y[0] if self.fault == "first is baseline" else y])}
        )

    def truth(self, scenario, needs):
        value = np.array([scenario.mean + 0.05 * (self.fault == "wrong truth")])
        details = {"pairs": np.array([{1: 2}])} if self.fault == "odd details" else {}
        return Fit({"centre": Parameter(value)}, details=details)

    def simulate(self, scenario, replicates, rng):
        rng = {"unseeded": UNSEEDED, "own seed": np.random.default_rng(1)}.get(self.fault, rng)
        y = rng.normal(scenario.mean, scenario.sd, (replicates, scenario.n))
        y = {"one draw": y[[0] * replicates], "accumulates": y.cumsum(axis=0)}.get(self.fault, y)
        return xr.Dataset({"y": (("replicate", "row"), y)})

    def block_size(self, scenario):
        return 20


@frozen(kw_only=True)
class Mean(Estimator):
    name = "mean"
    designs = ("sample",)
    fault: str = ""
    sampler: bool = False
    se_times: float = 1
    least_se: float = 0

    def supplies(self, design):
        return ["centre"]

    def fit(self, data, context):
        y, fault = data["y"].values, self.fault
        if fault == "changes its data":
            y.sort(axis=1)
        y = {"drops the last row": y[:, :-1], "uses ten rows": y[:, :10]}.get(fault, y)
        mean, se = y.mean(axis=1), y.std(axis=1, ddof=1) / np.sqrt(y.shape[1])
        if fault == "raises":
            np.linalg.inv(se[:, None, None])
        if fault == "fails all" and not se.all():
            raise dxeval.FitError("No variation.")
        mean = mean + {"biased": 0.05, "follows the first": mean[0] - mean}.get(fault, 0)
        se = se * {"pools the errors": se.mean() / se.clip(1e-9), "overconfident": 0.2}.get(fault, 1)
        se = np.maximum(se * self.se_times, self.least_se)
        details = {"pairs": np.array([{1: 2}])} if fault == "odd details" else {}
        statistic = mean / se.clip(1e-9) * (len(y) if fault == "test counts the batch" else 1)
        test = Hypothesis(statistic, 1 / (1 + statistic**2))
        fit = Fit({"centre": Parameter(mean)}, Covariance({"centre": se[None]}), {}, {"zero": test})
        if self.sampler:
            draws = (UNSEEDED if fault == "unseeded" else context.rng).normal(mean, se, (400, len(y)))
            fit = Fit({"centre": Parameter()}, Draws({"centre": draws}))
        if fault in ("misspelt", "transposed"):
            roots = {"center": se[None]} if fault == "misspelt" else {"centre": se[:, None]}
            fit = evolve(fit, uncertainty=Covariance(roots))
        return evolve(fit, details=details)


def check(estimator, design=None, **options):
    return check_estimator(estimator, design or Sample(), SCENARIO, large={"n": 10_000}, data=ROWS, **options)


def failures(run, *arguments, **options):
    with pytest.raises(ConformanceError) as caught:
        run(*arguments, **options)
    return caught.value.failures


@pytest.mark.parametrize("sampler", [False, True])
def test_a_sound_estimator_passes_every_check(sampler):
    assert check(Mean(sampler=sampler), vary={"n": st.integers(3, 30)}) == ALL


@pytest.mark.parametrize(
    ("fault", "sampler", "name", "message"),
    [
        ("follows the first", False, "batch", "the estimate is"),
        ("follows the first", True, "batch", "fitted alone"),
        ("pools the errors", False, "batch", "the se is"),
        ("test counts the batch", False, "batch", "the test zero"),
        ("misspelt", False, "batch", "center"),
        ("transposed", False, "batch", "shaped"),
        ("unseeded", True, "seeds", "same seed"),
        ("drops the last row", False, "row_order", "shuffled"),
        ("raises", False, "isolation", "stops the batch"),
        ("fails all", False, "isolation", "No variation"),
        ("changes its data", False, "isolation", "changed its data"),
        ("odd details", False, "store", ""),
        ("biased", False, "truth", "the truth is 0.5"),
        ("uses ten rows", False, "truth", "from the truth"),
        ("overconfident", False, "truth", "intervals miss"),
    ],
)
def test_a_broken_estimator_fails(fault, sampler, name, message):
    assert message in str(failures(check, Mean(fault=fault, sampler=sampler), only=[name])[name])


@pytest.mark.parametrize("sampler", [False, True])
@pytest.mark.parametrize(("se_times", "message"), [(0.5, "too small|intervals miss"), (10, "too large")])
def test_standard_errors_of_the_wrong_size_fail(sampler, se_times, message):
    # Each size of sample gives other random numbers.
    for n in range(400, 405):
        with pytest.raises(ConformanceError, match=message):
            check_estimator(
                Mean(sampler=sampler, se_times=se_times), Sample(), SCENARIO, large={"n": n}, only="truth"
            )


@pytest.mark.parametrize("sampler", [False, True])
@pytest.mark.parametrize("se_times", [0.9, 3])
def test_standard_errors_that_are_a_little_small_or_conservative_pass(sampler, se_times):
    assert check(Mean(sampler=sampler, se_times=se_times), only="truth") == ("truth",)


def test_an_estimator_may_be_declared_more_conservative():
    assert check(Mean(se_times=10), se_ratio=(0.8, 12), only="truth") == ("truth",)
    assert "truth" in failures(check, Mean(se_times=0.5), se_ratio=(0.8, np.inf), only="truth")


def test_an_estimate_that_never_varies_may_have_a_standard_error():
    assert check_estimator(Mean(least_se=0.01), Sample(), SCENARIO | {"sd": 0}, only="truth") == ("truth",)


def test_further_samples_are_fitted_only_while_the_standard_errors_are_in_doubt():
    fitted = []

    @frozen(kw_only=True)
    class Counted(Mean):
        def fit(self, data, context):
            fitted.append(data.sizes["replicate"])
            return super().fit(data, context)

    check(Counted(se_times=2), only="truth")
    assert sum(fitted) == 20
    fitted.clear()
    failures(check, Counted(se_times=10), only="truth")
    assert sum(fitted) == 20 + 60 + 180


def test_every_failed_check_is_reported_and_no_other():
    with pytest.raises(
        ConformanceError, match=r"mean does not conform.\nrow_order: .* With seed 0.\ntruth: "
    ):
        check(Mean(fault="uses ten rows"))


def test_hypothesis_reaches_other_scenarios():
    estimator = Mean(fault="uses ten rows")
    arguments = estimator, Sample(), {"n": 5, "mean": 0}
    assert check_estimator(*arguments, only=["row_order"]) == ("row_order",)
    found = failures(
        check_estimator, *arguments, only=["row_order"], vary={"n": st.integers(5, 40)}, examples=9
    )
    assert "{'n': " in found["row_order"].__notes__[0]


def test_data_alone_allows_three_checks():
    assert check_estimator(Mean(), Sample(), data=ROWS) == ("seeds", "row_order", "store")
    with pytest.raises(dxeval.InputError, match="allow no check 'truth'"):
        check_estimator(Mean(), Sample(), data=ROWS, only=["truth"])


def test_a_sound_design_passes():
    assert check_design(Sample(), SCENARIO, data=ROWS) == ("batch", "seeds", "row_order", "store")


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        ("one draw", "batch"),
        ("accumulates", "batch"),
        ("unseeded", "seeds"),
        ("own seed", "seeds"),
        ("first is baseline", "row_order"),
        ("odd details", "store"),
    ],
)
def test_a_broken_design_fails(fault, name):
    assert name in failures(check_design, Sample(fault=fault), SCENARIO, data=ROWS, only=[name])


def test_a_wrong_truth_shows_through_a_sound_estimator():
    assert list(failures(check, Mean(), Sample(fault="wrong truth"))) == ["truth"]


@pytest.mark.slow
@pytest.mark.parametrize("estimand", dxeval_components(), ids=lambda estimand: estimand.name)
def test_the_common_estimands_conform(estimand):
    assert check_estimand(estimand(), examples=1) == ALL


@pytest.mark.slow
def test_an_estimand_with_a_grid_conforms():
    assert check_estimand({"type": "ppv", "prevalence": [0.1, 0.3]}, at={"sensitivity": 0.9}) == ALL


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        (lambda x: x / x.max(), "batch"),
        (lambda x: x + UNSEEDED.normal(0, 1e-9), "seeds"),
        (lambda x: x if x.all() else x * np.nan, "isolation"),
        (lambda x: -x, "truth"),
    ],
)
def test_a_broken_estimand_fails(formula, name):
    @frozen(kw_only=True)
    class Broken(Estimand):
        name = "broken"
        scale = "log"

        def compute(self, sensitivity):
            return formula(sensitivity)

    assert name in failures(check_estimand, Broken(), only=[name])
