"""Several markers in the same studies."""

from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import dxeval
from dxeval.mcmc.program import jax_settings
from dxeval_meta import HSPROC
from dxeval_meta.hsproc import Priors
from dxeval_meta.hsproc.coordinates import constrain, log_density
from dxeval_meta.hsproc.markers import Markers
from dxeval_meta.hsproc.review import arrange

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def markers(examples):
    return pd.read_csv(examples / "data/infarction_markers.csv")


@pytest.fixture(scope="module")
def together(hsproc, markers):
    asked = {"estimands": ["prevalence", "sensitivity", "specificity"], "versus": "copeptin"}
    return hsproc(markers, asked, test="marker", draws=4000)


def draws_of(result):
    return {name: each[:, 0] for name, each in result.analyses[0].runs[0].fit.spread.values.items()}


def test_two_markers_match_jags(together, shared):
    table = pd.read_csv(shared / "reference/reviews/hsproc_pair_jags.csv").query("model == 'hsproc_pair'")
    expected = table.set_index("quantity")[["median", "lower", "upper"]]
    rows = pd.concat([together.estimates.query("contrast != 'ratio'"), together.parameters])
    rows = rows.fillna({"level": "", "versus": ""})
    names = (rows.estimand + " " + rows.level).str.strip() + np.where(
        rows.versus, " minus " + rows.versus, ""
    )
    found = rows.set_index(names)[["estimate", "lower", "upper"]]
    assert together.analyses[0].ok
    # The reference's β did not converge.
    for name in expected.index[~expected.index.str.startswith("beta")]:
        allowed = 0.05 if name.startswith("correlation") else [0.005, 0.01, 0.01]
        assert (np.abs(found.loc[name].to_numpy() - expected.loc[name].to_numpy()) < allowed).all(), name


def test_one_shape_for_unlike_markers_is_refused_and_the_remedy_gives_each_its_own(hsproc, markers, together):
    refused = hsproc(markers, {"estimands": ["ppv", "npv"]}, covariates="marker")
    assert refused.estimates.estimate.isna().all()
    assert "write `test: marker`" in refused.analyses[0].runs[0].failure
    copeptin, troponin = np.median(draws_of(together)["beta"], axis=0)
    assert (copeptin, troponin) == pytest.approx((4.4, 0.094), rel=0.2)


def test_one_shape_can_be_insisted_on(hsproc, markers):
    result = hsproc(markers, {"estimands": ["study_sensitivity"]}, covariates="marker", common_shape=True)
    assert set(result.cautions.query("kind == 'common_shape'").severity) == {"serious"}
    # A study that gave both markers has two rows, which must be told apart.
    assert result.estimates.study.is_unique and len(result.estimates) == len(markers)


def test_a_new_study_has_the_correlations(together):
    # Under the smallest shapes a specificity can round to 1, which hides its threshold.
    usable = draws_of(together)["beta"].min(axis=1) > 0.05
    draws = {name: each[usable] for name, each in draws_of(together).items()}
    theta = logit((1 - draws["predicted_specificity"]) ** draws["beta"])
    alpha = logit(draws["predicted_sensitivity"] ** draws["beta"]) - theta
    for name, deviations in {"theta": theta - draws["theta"], "alpha": alpha - draws["mu_alpha"]}.items():
        correlation = draws[f"correlation_{name}"].mean()
        covariance = np.cov((deviations / draws[f"sigma_{name}"]).T)
        assert covariance == pytest.approx(np.array([[1, correlation], [correlation, 1]]), abs=0.05)


def test_the_report_comes_from_a_store(together, tmp_path):
    together.save(tmp_path / "results.nc")
    found = HSPROC.section(dxeval.load(tmp_path / "results.nc").analyses[0])
    assert "For troponin, studies differ with an SD of 0.5" in found.remark
    assert list(found.tables[0].rows["Studies with both"]) == ["11"]
    shrunken = found.diagnostics[-1].rows.set_index("Study").Prevalence
    assert shrunken["Keller, copeptin"] == shrunken["Keller, troponin"] != shrunken["Lotze, troponin"]


def test_the_report_says_which_marker_predicts_better_whichever_is_the_comparator(together):
    remark = HSPROC.section(together.analyses[0]).remark
    assert "the probability that troponin has a higher PPV than copeptin is over 99%" in remark


def test_markers_that_no_study_shares_are_pointed_out(hsproc, markers):
    result = hsproc(markers[6:20].assign(study=list("abcdefghijklmn")), test="marker")
    assert "indirect_comparison" in set(result.cautions.kind)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: data, {"accuracy": "TP"}, "takes no covariates"),
        (lambda data: data[:15], {}, "only 2 studies of troponin"),
        (lambda data: data.assign(marker="one"), {}, "more than one row"),
        (lambda data: data.assign(marker=data.index % 5, study=data.index), {}, "5 markers"),
    ],
)
def test_refusals(hsproc, markers, change, options, message):
    with pytest.raises(dxeval.InputError, match=message):
        hsproc(change(markers), test="marker", **options)


def test_the_density_of_three_markers_is_the_model_plus_the_jacobian():
    rng = np.random.default_rng(1)
    marker, study = np.array([[0, 1, 2, 0, 2, 1, 2, 1], [0, 0, 0, 1, 1, 2, 2, 3]])
    counts = rng.integers(0, 40, (4, 8)).astype(float)
    review, arrangement = arrange(
        counts, [np.ones((4, 1))] * 3, Priors(), Markers(marker, study, ("a", "b", "c"))
    )
    count, padded, places = review.hyperparameters, review.successes.shape[1], arrangement.places
    effects_at = np.r_[
        np.array([2 * marker, 2 * marker + 1]).ravel() * padded + np.tile(places[study], 2),
        6 * padded + places,
    ]
    real, upper = np.r_[:count, count + effects_at], np.triu_indices(3, 1)

    @partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
    @jax.vmap
    def evaluate(position):
        point, _ = constrain(position, jax.tree.map(jax.numpy.asarray, review))
        parts = [
            point.positive,
            *point.coefficients,
            point.correlations[upper].ravel(),
            point.effects.ravel(),
        ]
        return log_density(position, jax.tree.map(jax.numpy.asarray, review)), jax.numpy.concatenate(parts)

    def printed(point):
        positive, means, correlations, effects, prevalence = np.split(point, [10, 17, 23, 39])
        (beta, *sds), (theta, alpha) = positive[:9].reshape(3, 3).T, effects.reshape(2, -1)
        tp, fp, fn, tn = counts
        total = stats.binom.logpmf(
            [tp, fp], [tp + fn, fp + tn], expit([theta + alpha, theta]) ** (1 / beta[marker])
        ).sum()
        for number in range(4):
            rows = np.flatnonzero(study == number)
            largest, own = rows[counts[:, rows].sum(axis=0).argmax()], marker[rows]
            total += stats.binom.logpmf(
                (tp + fn)[largest], counts[:, largest].sum(), expit(prevalence[number])
            )
            for kind, effect in enumerate((theta, alpha)):
                a, b, c = correlations[kind::2]
                covariance = np.array([[1, a, b], [a, 1, c], [b, c, 1]]) * np.outer(sds[kind], sds[kind])
                total += stats.multivariate_normal.logpdf(
                    effect[rows], means[2 * own + kind], covariance[np.ix_(own, own)]
                )
        total += stats.norm.logpdf(prevalence, means[-1], positive[-1]).sum()
        return total + stats.norm.logpdf(means, 0, 100).sum() - np.log(2) * beta.sum()

    steps, gaps = 1e-5 * np.eye(count + 7 * padded)[real], []
    for position in rng.normal(0, 0.6, (5, count + 7 * padded)):
        with jax_settings():
            density, values = map(np.asarray, evaluate(position + np.r_[0 * steps[:1], steps, -steps]))
        jacobian = np.subtract(*np.split(values[1:, real], 2)) / 2e-5
        # The effects of padding, and of markers that a study lacks, are standard normal.
        expected = printed(values[0, real]) - (np.delete(position, real) ** 2).sum() / 2
        gaps.append(density[0] - expected - np.linalg.slogdet(jacobian).logabsdet)
    assert np.ptp(gaps) < 1e-6
