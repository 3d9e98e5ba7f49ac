"""Other people's plugins: broken, clashing, or not packaged at all."""

import numpy as np
import pytest
from attrs import frozen

import dxeval
from dxeval import Covariance, Estimand, Fit, FitError, InputError, OneAtATime, Parameter
from dxeval.core.registry import PluginWarning, registry
from dxeval.report.assembly import assemble

STUDIES = [{"TP": tp, "FP": 10, "FN": 50 - tp, "TN": 40} for tp in (30, 40, 50)]
TRUTH = {"design": "meta_analysis", "scenario": {"sensitivity": 0.9, "specificity": 0.8}}
PLUGIN = """
import attrs, dxeval

@attrs.frozen(kw_only=True)
class Missed(dxeval.Estimand):
    name = {name!r}

    def compute(self, sensitivity):
        return 1 - sensitivity

@dxeval.hookimpl
def dxeval_components():
    return [Missed]
"""


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    registered = registry().claims
    registry.cache_clear()
    yield
    registry.cache_clear()
    monkeypatch.undo()
    registry().claims = registered


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out a distribution as pip would."""

    def install(module, source):
        (tmp_path / f"{module}.py").write_text(source)
        metadata = tmp_path / f"{module}-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[dxeval]\n{module} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


def true_value(estimand):
    return dxeval.evaluate(**TRUTH, estimands=[estimand]).estimates["estimate"].item()


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("a_lacks_a_library", "import a_library_that_is_absent"),
        ("a_has_a_typo", "def ("),
        ("a_exits", "raise SystemExit('Needs a licence.')"),
        ("a_gives_no_component", "import dxeval\n@dxeval.hookimpl\ndef dxeval_components(): return [int]"),
    ],
)
def test_a_broken_plugin_is_named_and_the_others_work(install, module, source):
    install(module, source)
    install("sound_plugin", PLUGIN.format(name="missed"))
    with pytest.warns(PluginWarning, match=module):
        assert true_value("missed") == pytest.approx(0.1)
    with pytest.raises(InputError, match=f"no estimand .* 'its_own'.*{module}.* failed to load"):
        true_value("its_own")


def test_two_components_of_one_name_are_an_error_that_names_both_owners(install):
    install("first_owner", PLUGIN.format(name="missed"))
    install("second_owner", PLUGIN.format(name="missed"))
    with pytest.raises(InputError, match="'missed' is defined by") as caught:
        true_value("missed")
    assert "first_owner" in str(caught.value)
    assert "second_owner" in str(caught.value)
    assert true_value("youden") == pytest.approx(0.7)


def test_a_plugin_cannot_silently_replace_a_built_in(install):
    install("usurper", PLUGIN.format(name="youden"))
    with pytest.raises(InputError, match=r"(?=.*usurper)(?=.*dxeval\.core\.estimands)"):
        true_value("youden")


def notebook_cell(weight=1):
    @frozen(kw_only=True)
    class Missed(Estimand):
        name = "missed"

        def compute(self, sensitivity):
            return weight * (1 - sensitivity)

    return Missed


@frozen(kw_only=True)
class Average(OneAtATime):
    name = "average"
    designs = ("meta_analysis",)

    def supplies(self, design):
        return ["sensitivity"]

    def fit_one(self, data, context):
        rates = (data["tp"] / (data["tp"] + data["fn"])).values
        if rates[0] > 0.9:
            raise FitError("The first study is too good.")
        se = rates.std(ddof=1) / np.sqrt(len(rates))
        return Fit({"sensitivity": Parameter(rates.mean())}, Covariance({"sensitivity": np.array([se])}))


def test_notebook_components_work_as_instances(tmp_path):
    parts = {"estimators": [Average()], "estimands": [notebook_cell()()], "seed": 1}
    result = dxeval.estimate(design="meta_analysis", data=STUDIES, **parts)
    np.testing.assert_allclose(result.estimates[["estimate", "se"]], [[0.2, 0.2 / np.sqrt(3)]])
    result.save(tmp_path / "results.nc")
    assert dxeval.load(tmp_path / "results.nc").estimates.equals(result.estimates)
    performance = dxeval.simulate(**TRUTH, **parts, replicates=20).performance.set_index("measure")
    assert performance.loc["bias", "truth"] == pytest.approx(0.1)
    assert "The first study is too good." in performance.loc["failure_rate", "note"]


def test_a_registered_component_works_by_name_and_a_rerun_cell_replaces_it(tmp_path):
    with pytest.raises(InputError, match="missed"):
        true_value("missed")
    dxeval.register(notebook_cell())
    assert true_value("missed") == pytest.approx(0.1)
    dxeval.register(notebook_cell(weight=100))
    dxeval.register(Average)
    spec = tmp_path / "spec.yaml"
    spec.write_text(
        f"analyses: {{a: {{estimate: {{design: meta_analysis, data: {STUDIES}, "
        "estimators: [average], estimands: [missed]}}}"
    )
    assert dxeval.run(spec).estimates["estimate"].item() == pytest.approx(20)


def test_a_missing_plugin_costs_only_its_own_section(examples, tmp_path):
    @frozen(kw_only=True)
    class Unregistered(dxeval.Estimator):
        name = "unregistered"
        designs = ("meta_analysis",)

        def supplies(self, design):
            return ("sensitivity", "specificity")

        def fit(self, data, context):
            rates = {name: dxeval.Parameter(np.array([0.5]), scale="logit") for name in self.supplies(None)}
            roots = {"sensitivity": np.array([[0.03]]), "specificity": np.array([[0.0], [0.04]])}
            return dxeval.Fit(rates, dxeval.Covariance(roots))

    data, estimators = examples / "data" / "copeptin.csv", [Unregistered(), "bivariate"]
    result = dxeval.estimate(design="meta_analysis", data=data, estimators=estimators, estimands=["youden"])
    assert result.estimates.se[0] == pytest.approx(0.05)
    assert "also analysed with unregistered" in assemble(result.analyses[0]).methods
    result.save(tmp_path / "results.nc")
    with pytest.warns(UserWarning, match="figures of unregistered are left out"):
        section = assemble(dxeval.load(tmp_path / "results.nc").analyses[0])
    assert "From 13 studies" in section.answer and section.figures[0].name == "summary_roc"
