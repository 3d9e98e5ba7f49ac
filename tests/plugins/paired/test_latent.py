"""The estimator `latent_class`, as users meet it."""

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import dxeval
from dxeval import InputError
from dxeval_paired import LatentScenario
from dxeval_paired.counts import patterns
from dxeval_paired.latent.identifiability import residual_df
from dxeval_paired.latent.likelihood import Likelihood

DENTISTS = [f"dentist{number}" for number in range(1, 6)]
SCENARIO = {
    "type": "latent_class",
    "n": 3000,
    "prevalence": {"clinic": 0.6, "village": 0.2},
    "sensitivity": {"a": 0.9, "b": 0.8, "c": 0.7},
    "specificity": {"a": 0.85, "b": 0.9, "c": 0.95},
}


def beta(a, b):
    return {"type": "beta", "a": a, "b": b}


def rows_of(*counts):
    """For tests a, b, ..., from each site's counts of the patterns."""
    tests = len(counts[0]).bit_length() - 1
    results = pd.DataFrame(patterns(tests), columns=list("abcd"[:tests]))
    return pd.concat([results.assign(site=f"site {site}", count=own) for site, own in enumerate(counts)])


def analyse(data, design=None, versus=None, **options):
    tests = [name for name in data if name in "abcd"]
    usual = {"type": "paired_tests", "tests": tests, "disease": None, "count": "count", "strata": ["site"]}
    estimator = {"type": "latent_class", "chains": 16} | options
    return dxeval.estimate(
        design=usual | (design or {}), data=data, estimators=[estimator], versus=versus, seed=1
    )


def cautions(result):
    return result.cautions.set_index("kind")


def three_tests():
    scenario = LatentScenario(
        n=400, prevalence=0.4, sensitivity=(0.9, 0.8, 0.7), specificity=(0.85, 0.9, 0.95)
    )
    return rows_of(*scenario.counts(list("abc"), 1, np.random.default_rng(1))[0])


@pytest.fixture(scope="module")
def published(shared):
    spec = YAML(typ="safe").load(shared / "specs" / "complex_reviews.yaml")["analyses"]
    requests = {name: spec[name]["estimate"] for name in ("strongyloides", "tuberculin")}
    requests["dental_caries"] = {
        "design": {"type": "paired_tests", "tests": DENTISTS, "disease": None, "count": "count"},
        "estimators": ["latent_class"],
    }
    return {
        name: dxeval.estimate(**request | {"data": shared / "data" / "paired" / f"{name}.csv"}, seed=1)
        for name, request in requests.items()
    }


def draws_of(run, quantity):
    """By the reference files' names, such as "sensitivity stool"; as (chain, draw)."""
    name, _, label = quantity.replace("dependence ", "dependence_").partition(" ")
    draws, dims = run.fit.spread.values[name][:, 0], run.fit.parameters[name].dims
    own = draws[:, list(run.fit.labels[dims[0]]).index(label) if label else 0] if dims else draws
    return own.reshape(run.fit.spread.chains, -1)


def quantiles_with_errors(draws):
    """The Monte Carlo errors come from the spread between the chains, which are independent."""
    points = [0.5, 0.025, 0.975]
    return np.quantile(draws, points), np.quantile(draws, points, axis=1).std(axis=1) / np.sqrt(len(draws))


@pytest.mark.slow
def test_it_matches_jags(published, shared):
    rows = pd.read_csv(shared / "reference" / "reviews" / "latent_jags.csv").query("data in @published")
    assert len(rows) == 29
    for row in rows.itertuples():
        run = published[row.data].analyses[0].runs["dependence" in row.model]
        found, errors = quantiles_with_errors(draws_of(run, row.quantity))
        errors = np.hypot(errors, [row.mcse_median, row.mcse_lower, row.mcse_upper])
        assert not run.unconverged
        assert (np.abs(found - [row.median, row.lower, row.upper]) < 4 * errors).all(), row


def test_it_matches_the_exact_posterior(published, shared):
    rows = pd.read_csv(shared / "reference" / "reviews" / "latent_exact.csv").query("data == 'strongyloides'")
    for row in rows.itertuples():
        found, errors = quantiles_with_errors(draws_of(published[row.data].analyses[0].runs[0], row.quantity))
        assert (np.abs(found - [row.value, row.lower, row.upper]) < 4 * errors).all(), row


@pytest.mark.parametrize("name", ["tuberculin", "dental_caries"])
def test_it_matches_the_maximum_likelihood(name, published, shared):
    rows = pd.read_csv(shared / "reference" / "reviews" / "latent_exact.csv").query("data == @name")
    analysis = published[name].analyses[0]
    model = analysis.estimators["latent_class"].model(analysis.data[0], analysis.design)
    likelihood = Likelihood.of(model, analysis.data[0]["unverified"].values[0])
    values, deviance = likelihood.maximum(np.linspace(0.6, 0.9, len(model.rows))[:, None])
    found = {
        f"{rate} {label or 'all'}": value
        for (rate, label), value in zip(model.rows, values[:, 0], strict=True)
    }
    found |= {"deviance": deviance, "residual_df": residual_df(model)}
    assert found == pytest.approx(dict(zip(rows.quantity, rows.value, strict=True)), abs=1e-4)


def test_dependent_dentists_fail_the_check(published, page_of):
    result = published["dental_caries"]
    (check,) = result.tests.query("hypothesis == 'goodness_of_fit'").itertuples()
    assert (check.statistic, check.df) == pytest.approx((129.8454, 20), abs=1e-4)
    assert cautions(result).severity.to_dict() == {"poor_fit": "serious", "latent_class": "minor"}
    (table,) = [each for each in page_of(result).diagnostics if getattr(each, "name", "") == "agreement"]
    assert len(table.rows) == 10


def test_the_hui_walter_model_has_no_check_and_no_doubt(published):
    assert list(cautions(published["tuberculin"]).index) == ["latent_class"]
    assert published["tuberculin"].tests.empty


def test_the_report_from_a_store(tmp_path):
    priors = {"specificity": {"a": beta(71.25, 3.75), "b": beta(4.1, 1.76)}}
    analyse(rows_of([35, 87, 2, 38]), priors=priors).save(tmp_path / "results.nc")
    dxeval.load(tmp_path / "results.nc").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in ("need not be the clinical disease", "Beta(4.1, 1.76)", "The data alone cannot determine"):
        assert words in page
    for words in ("could not be drawn", "verified", "never wrong"):
        assert words not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs 2 more informative priors"),
        ({"priors": {"sensitivity": {"a": beta(1, 1), "b": beta(2, 2)}}}, "needs 2 more"),
        ({"priors": {"sensitivity": {"a": beta(4, 13)}}}, "needs 1 more informative prior,"),
        # Either of these two determines the other.
        ({"priors": {"sensitivity": {"a": beta(4, 13)}, "specificity": {"b": beta(9, 1)}}}, "needs 1 more"),
        ({"dependent": [["a", "b"]]}, "needs 3 more"),
        ({"dependent": [["a", "z"]]}, "'z', which is no test"),
        ({"dependent": [["a", "b"], ["b", "a"]]}, "only one pair"),
        ({"priors": {"sensitivity": {"z": beta(4, 13)}}}, "'z', which is no test"),
        ({"priors": {"prevalence": {"z": beta(4, 13)}}}, "'z', which is no population"),
        ({"priors": {"dependence": beta(1, 1)}}, "no pair"),
        ({"design": {"tests": list("abcdefghi")}}, "At most 8 tests"),
        ({"design": {"tests": ["a"], "disease": "b"}}, "list it among the `tests`"),
        ({"design": {"case_control": True}}, "not chosen"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        analyse(rows_of([35, 87, 2, 38]), **options)


def test_patients_rows_equal_counts_and_gaps_are_counted_out():
    counts = three_tests()
    patients = counts.loc[counts.index.repeat(counts["count"])].drop(columns="count")
    patients = pd.concat([patients, patients.tail(3).assign(b=np.nan)])
    with pytest.raises(InputError, match="incomplete: leave_out"):
        analyse(patients, {"count": None})
    result = analyse(patients, {"count": None, "incomplete": "leave_out"}, versus="c")
    pd.testing.assert_frame_equal(result.estimates, analyse(counts, versus="c").estimates)
    assert "a test result or stratum is missing" in str(result)
    assert set(result.estimates.query("contrast == 'ratio'").versus) == {"c"}
    assert {"lr_positive", "ppv"} <= set(result.estimates.estimand)


def test_a_test_that_is_coded_backwards_is_named_and_not_hidden():
    data = three_tests()
    result = analyse(data.assign(c=1 - data.c))
    assert cautions(result).caution["coded_backwards"].startswith("c tends")
    own = result.estimates.query("contrast == '' and estimand == 'sensitivity'")
    assert own.estimate.tolist() == pytest.approx([0.9, 0.8, 0.3], abs=0.08)


def test_of_two_opposed_tests_neither_is_blamed():
    result = analyse(rows_of([9, 528, 14, 4], [37, 367, 887, 31]))
    assert cautions(result).caution["coded_backwards"].startswith("Of a and b")


def test_alike_prevalences_and_short_chains_are_marked():
    result = analyse(rows_of([50, 8, 9, 30], [52, 9, 7, 29]), draws=10, chains=4)
    assert cautions(result).severity["alike_prevalences"] == "serious"
    assert "Not converged after 3 attempts" in result.analyses[0].runs[0].unconverged


def test_a_prior_that_the_data_contradicts():
    result = analyse(three_tests(), priors={"specificity": {"b": {"type": "beta", "between": [0.3, 0.6]}}})
    assert "the specificity of b" in cautions(result).caution["prior_conflict"]


def test_a_simulation_recovers_its_scenario():
    scenario = SCENARIO | {"n": 100_000, "dependent": [["a", "c"]], "dependence": [0.5, 0.2]}
    result = dxeval.simulate(
        design={"type": "paired_tests", "disease": None},
        scenario=scenario,
        estimators=[{"type": "latent_class", "dependent": [["a", "c"]]}],
        estimands=["prevalence", "sensitivity", "specificity", "dependence_diseased", "dependence_healthy"],
        replicates=2,
        seed=1,
    )
    bias = result.performance.query("measure == 'bias' and contrast == ''")
    assert bias.truth.tolist() == pytest.approx([0.6, 0.2, 0.9, 0.8, 0.7, 0.85, 0.9, 0.95, 0.5, 0.2])
    assert bias.value.abs().max() < 0.03


@pytest.mark.parametrize(
    ("change", "message"),
    [({"n": [1, 2, 3]}, "as many as prevalence"), ({"dependence": 0.3}, "Give both")],
)
def test_wrong_scenarios(change, message):
    with pytest.raises(InputError, match=message):
        dxeval.evaluate(design="paired_tests", scenario=SCENARIO | change)
