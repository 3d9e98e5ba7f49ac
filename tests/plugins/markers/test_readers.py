"""Reader studies against MRMCaov, RJafroc and a jackknife by brute force, and the files that they read."""

import numpy as np
import pandas as pd
import pytest

import dxeval
from dxeval import InputError
from dxeval_markers import RoeMetz
from dxeval_markers.readers.components import matching, power

OPTIONS = {
    "auc_delong": {"covariance": "delong"},
    "auc_fixed_readers": {"readers": "fixed"},
    "auc_fixed_cases": {"cases": "fixed"},
}


def analyse(data, estimands=None, estimator=(), **options):
    return dxeval.estimate(
        design={"type": "reader_study", **options},
        data=data,
        estimators=[{"type": "obuchowski_rockette", **dict(estimator)}],
        estimands=estimands,
    )


def readings(modalities="AB", readers=4, cases=30, seed=1):
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product(
        [list(modalities), [f"r{n}" for n in range(readers)], range(cases)],
        names=["modality", "reader", "case"],
    )
    rows = index.to_frame(index=False).assign(disease=lambda rows: (rows["case"] % 3 == 0) * 1)
    shared = rng.normal(size=(len(modalities), 1, cases)).repeat(readers, axis=1).ravel()
    return rows.assign(rating=(3 + 1.5 * rows["disease"] + shared + rng.normal(size=len(rows))).round())


def row_of(result, of):
    first, _, versus = of.partition(" - ")
    rows = result.estimates
    (row,) = rows[
        (rows["modality"] == first) & (rows["versus"] == versus) & (rows["contrast"] != "ratio")
    ].itertuples()
    return row


def of_reference(shared, dataset, analysis, estimands=None, **options):
    design = {"standalone": "CAD"} if dataset == "mammography_cad" else {"positive_from": 3}
    estimator = OPTIONS.get(analysis, {}) | options
    return analyse(
        shared / f"data/markers/{dataset}.csv", estimands or [analysis.split("_")[0]], estimator, **design
    )


@pytest.fixture(scope="module")
def peers(shared):
    return pd.read_csv(shared / "reference/markers/readers_peers.csv")


def test_default_intervals(shared):
    for wanted in pd.read_csv(shared / "reference/markers/readers_defaults.csv").itertuples():
        row = row_of(of_reference(shared, wanted.dataset, wanted.analysis), wanted.of)
        np.testing.assert_allclose(
            [row.estimate, row.se, row.lower, row.upper, row.p_value],
            [wanted.estimate, wanted.se, wanted.lower, wanted.upper, wanted.p],
            atol=1e-6,
        )


def test_wald_intervals_are_those_of_mrmcaov(shared, peers):
    columns = {"mean": "estimate", "difference": "estimate", "se": "se", "p": "p_value"}
    columns |= {prefix + end: end for prefix in ("", "wald_") for end in ("lower", "upper")}
    rows = peers[peers["quantity"].isin(list(columns)) & (peers["analysis"] != "auc_unbiased")]
    assert len(rows) == 91
    for (dataset, analysis), own in rows.groupby(["dataset", "analysis"]):
        result = of_reference(shared, dataset, analysis, interval="wald")
        found = [getattr(row_of(result, each.of), columns[each.quantity]) for each in own.itertuples()]
        np.testing.assert_allclose(found, own["value"], atol=1e-8, rtol=0, err_msg=analysis)


def test_components_each_readers_auc_and_power(shared, peers):
    rows = of_reference(shared, "van_dyke", "auc", ["variance_components", "reader_auc"]).estimates
    own = peers[peers["dataset"] == "van_dyke"]
    components = rows.query("estimand == 'variance_components'")["estimate"].to_numpy()
    np.testing.assert_allclose(components, own.query("of == 'components'")["value"], atol=1e-12)
    aucs = rows.query("estimand == 'reader_auc' and versus == ''")["estimate"]
    np.testing.assert_allclose(aucs, own.query("quantity == 'reader_auc'")["value"], atol=1e-8)
    for wanted in own.query("quantity == 'power'").itertuples():
        readers, patients = map(int, wanted.of.split()[::2])
        assert power(components, 0.05, readers, patients / 114, 0.95) == pytest.approx(wanted.value, abs=1e-8)


def test_a_scenario_implies_the_components_of_mrmcaov(peers):
    wanted = peers[peers["dataset"] == "roe_metz"].set_index("quantity")["value"]
    found = RoeMetz(readers=5, n=100, prevalence=0.5, auc=(0.85, 0.9)).components()
    np.testing.assert_allclose(
        found, wanted[["var_R", "var_TR", "var_error", "cov1", "cov2", "cov3"]], atol=1e-8, rtol=0
    )


def test_matching_undoes_a_scenario():
    scenario = RoeMetz(readers=5, n=90, prevalence=0.3, auc=(0.8, 0.9))
    found = matching(np.array(scenario.auc), scenario.components(), scenario.sizes)
    np.testing.assert_allclose(found, [0.03, 0.03, 0.3, 0.3, 0.2, 0.2], atol=1e-4)


@pytest.mark.parametrize("clustered", [False, True])
def test_the_global_test_is_that_of_a_jackknife_by_brute_force(clustered):
    data = readings("ABC").assign(person=lambda rows: rows["case"] % 15 if clustered else rows["case"])

    def aucs(rows):
        ratings, ill = (rows[name].to_numpy().reshape(3, 4, -1) for name in ("rating", "disease"))
        gaps = ratings[..., ill[0, 0] == 1, None] - ratings[..., None, ill[0, 0] == 0]
        return (np.sign(gaps).mean(axis=(2, 3)) + 1) / 2

    theta, left = aucs(data), [aucs(data[data["person"] != each]).ravel() for each in data["person"].unique()]
    covariance = np.cov(np.transpose(left), ddof=0) * (len(left) - 1)
    modality, reader = (each.ravel()[:, None] == each.ravel() for each in np.indices((3, 4)))
    residuals = theta - theta.mean(0) - theta.mean(1)[:, None] + theta.mean()
    shared = covariance[modality & ~reader].mean() - covariance[~modality & ~reader].mean()
    ratio = 4 * theta.mean(1).var(ddof=1) / ((residuals**2).sum() / 6 + 4 * max(shared, 0))
    (test,) = analyse(data, cluster="person" if clustered else None).tests.itertuples()
    assert (test.statistic, test.df) == (pytest.approx(ratio), 2)


def test_layouts_scales_and_direction_change_nothing():
    data = readings()
    expected = analyse(data, positive_from=4).estimates[["estimate", "lower", "upper", "p_value"]]
    by_reader = data.pivot(index=["modality", "case", "disease"], columns="reader", values="rating")
    by_both = data.pivot(index=["case", "disease"], columns=["modality", "reader"], values="rating")
    by_both.columns = by_both.columns.map("_".join)
    sets = {name: [each for each in by_both if each[0] == name] for name in "AB"}
    for result in (
        analyse(by_reader.reset_index(), readers=list(by_reader), positive_from=4),
        analyse(by_both.reset_index().drop(columns="case"), readers=sets, positive_from=4),
        analyse(data.assign(rating=20 - data["rating"]), risk="low", positive_from=16),
        analyse(
            data.assign(rating=data["rating"] + 10 * (data["reader"] == "r1")),
            positive_from={"r1": 14, "readers": 4},
        ),
    ):
        pd.testing.assert_frame_equal(result.estimates[list(expected)], expected)


def test_yes_and_no_need_no_threshold():
    data = readings().assign(rating=lambda rows: np.where(rows["rating"] >= 4, "yes", "no"))
    rows = analyse(data, ["auc", "sensitivity", "specificity"]).estimates.query("versus == ''")
    auc, sensitivity, specificity = rows["estimate"].to_numpy().reshape(3, 2)
    np.testing.assert_allclose(auc, (sensitivity + specificity) / 2)


def test_one_reader_has_the_interval_of_one_marker():
    data = readings("A", readers=1)
    marker = dxeval.estimate(design={"type": "markers", "markers": ["rating"]}, data=data, estimands=["auc"])
    found, columns = analyse(data, estimator={"covariance": "delong"}), ["estimate", "lower", "upper"]
    np.testing.assert_allclose(found.estimates[columns], marker.estimates[columns])


def test_identical_modalities_have_no_test():
    data = readings("A")
    result = analyse(pd.concat([data, data.assign(modality="B")], ignore_index=True))
    assert np.isnan(row_of(result, "A - B").p_value) and result.tests["p_value"].isna().all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.drop(index=35), "lacks 1 reading: reader r1, case 5, modality A"),
        (lambda rows: rows.assign(rating=rows["rating"].where(rows.index != 35)), "lacks 1 reading"),
        (lambda rows: pd.concat([rows, rows[35:36]]), "more than once .1.: reader r1, case 5"),
        (lambda rows: rows.assign(case=rows["case"] // 3), "numbered from 1"),
        (lambda rows: rows.assign(patient=rows["case"] // 2), "cluster: patient"),
        (lambda rows: rows.assign(rating=rows["rating"].clip(1, 5).where(rows.index != 35, 9)), "no reading"),
    ],
)
def test_a_broken_design_is_refused_and_named(spoil, message):
    with pytest.raises(InputError, match=message):
        analyse(spoil(readings()))


def test_simulated_readers_have_the_true_values():
    result = dxeval.simulate(
        design={"type": "reader_study", "standalone": "AI", "positive_from": 3},
        scenario={"readers": 4, "n": 40, "prevalence": 0.4, "auc": [0.8], "standalone": 0.9}
        | {"spread": 1.5, "ratings": [0, 0.8, 1.6]},
        replicates=1500,
        seed=1,
    )
    bias = result.performance.query("measure == 'bias' and contrast == ''")
    assert len(bias) == 6 and (bias["value"].abs() < 3.5 * bias["mcse"]).all()


def test_a_pilot_gives_the_scenario_of_a_plan(tmp_path):
    readings(cases=60).to_csv(tmp_path / "pilot.csv", index=False)
    (tmp_path / "spec.yaml").write_text("""
        seed: 1
        analyses:
          pilot:
            estimate: {design: reader_study, data: pilot.csv, estimands: [auc, roe_metz]}
          next:
            plan:
              design: reader_study
              scenario:
                {readers: 6, n: 100, prevalence: 0.33, auc: [0.65, 0.9], variances: {from: pilot.roe_metz}}
              target: {power: 0.8, hypothesis: equal_modalities}
              replicates: 100
    """)
    result = dxeval.run(tmp_path / "spec.yaml")
    assert 20 < result.estimates.query("estimand == 'sample_size'")["estimate"].item() < 1000
    result.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count("The power of a new study") >= 2


def test_a_threshold_on_another_scale_is_refused():
    with pytest.raises(InputError, match="same result"):
        analyse(readings(), positive_from=50)
    with pytest.raises(InputError, match="its own scale"):
        analyse(readings("A"), standalone="r0", positive_from=3)


def test_an_algorithm_against_yes_and_no_is_cautioned():
    data = readings("A")
    data["rating"] = data["rating"].where(data["reader"] == "r0", (data["rating"] > 3) * 1)
    assert "different_scales" in set(analyse(data, standalone="r0").cautions["kind"])


def test_groups_do_not_count_a_reader_twice(page_of):
    data = readings().assign(site=lambda rows: np.where(rows["case"] < 15, "north", "south"))
    page = repr(page_of(dxeval.estimate(design="reader_study", data=data, by="site")))
    assert "north" in page and "4 readers" in page and "8 readers" not in page


def test_three_readers_get_fewer_degrees_of_freedom_and_hilliss_beside_them():
    data, columns = readings(readers=3), ["lower", "upper", "p_value"]
    ours, his = analyse(data), analyse(data, estimator={"interval": "wald"})
    first, second = (row_of(each, "A - B") for each in (ours, his))
    own_df, his_df = (each.analyses[0].runs[0].fit.details["auc_pairs"][1, 0, 0, 1] for each in (ours, his))
    assert his_df > 2 and own_df == pytest.approx(np.sqrt(2 * his_df))
    assert first.se == second.se and first.p_value > second.p_value
    assert ours.tests["p_value"].item() == pytest.approx(first.p_value)
    assert "few_readers" in set(his.cautions["kind"]) - set(ours.cautions["kind"])
    (analysis,) = ours.analyses
    fit = analysis.estimators["obuchowski_rockette"].convention(analysis.runs[0].fit).fit
    beside = fit.intervals.compared(fit, "auc", (0, 1), "difference", 0.95)
    assert [getattr(beside, name).item() for name in columns] == pytest.approx(
        [getattr(second, name) for name in columns]
    )
