import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import dxeval
from dxeval.core.structuring import structure
from dxeval.errors import InputError
from dxeval.specs import steps

GOOD = """\
seed: 1
analyses:
  arms:
    estimate:
      design: toy_sample
      data: y.csv
      by: arm
      estimators: [toy_mean]
  next:
    simulate:
      design: toy_sample
      scenario:
        n: 1e1
        mean: {from: arms.mean, group: b}
      vary: {sd: [1, 2]}
      estimators: [{type: toy_mean, label: no}]
      replicates: 20
"""


def problems_of(path):
    with pytest.raises(InputError) as caught:
        dxeval.run(path)
    return [str(problem) for problem in caught.value.problems]


def test_every_problem_comes_at_once_with_its_line_and_a_suggestion(spec):
    found = problems_of(
        spec("""
        sed: 1
        analyses:
          a:
            estimate:
              design: toy_sample
              data: y.csv
              estimators:
                - toy_mean
              estimands: [meen]
              level: high
          b:
            simulate:
              design: toy_sample
              scenario: {n: 2.7, sd: -1}
              estimators:
                - toy_maen
                - {type: toy_mean, crash: "no", fail_abov: 1}
          c:
            evalute: {}
        """)
    )
    expected = [
        (1, "Did you mean 'seed'?"),
        (9, "Did you mean 'mean'?"),
        (10, "Expected a number, not 'high'."),
        (12, "The key 'replicates' is missing."),
        (14, "Expected a whole number, not 2.7."),
        (14, "sd must be above 0, not -1."),
        (16, "Did you mean 'toy_mean'?"),
        (17, "Expected true or false, not 'no'."),
        (17, "Did you mean 'fail_above'?"),
        (19, "Did you mean 'evaluate'?"),
    ]
    for problem, (line, ending) in zip(found, expected, strict=True):
        assert problem.startswith(f"spec.yaml, line {line},") and problem.endswith(ending)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"North": {"a": -1, "b": 2}}, "priors.prevalence.North.a: a must be from"),
        ({"betwen": [0.1, 0.2]}, "Did you mean 'between'"),
    ],
)
def test_a_problem_is_that_of_the_form_that_was_meant(prior, message):
    with pytest.raises(InputError, match=message):
        structure({"type": "latent_class", "priors": {"prevalence": prior}}, dxeval.Estimator)


def test_a_reference_carries_an_estimate_and_says_what_it_leaves_behind(spec):
    result = dxeval.run(spec(GOOD))
    assert result["next"].scenario.mean == 6.75
    assert "uncertainty was not carried along" in result["next"].notes[0]
    assert set(result.performance.estimator) == {"no"}


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("{from: arm.mean}", "Did you mean 'arms'"),
        ("{from: next.mean}", "No analysis before this one"),
        ("{from: arms.means}", "Did you mean 'mean'"),
        ("{from: arms}", "analysis.estimand"),
        ("{from: arms.mean}", "ambiguous. Pick a or b"),
        ("{from: arms.mean, group: c}", "no group 'c'"),
        ("{from: arms.mean, grop: a}", "Did you mean 'group'"),
        ("{from: arms.mean, group: a, estimator: x}", "no estimator 'x'"),
    ],
)
def test_check_catches_a_bad_reference(spec, cli, reference, message):
    done = cli("check", spec(GOOD.replace("{from: arms.mean, group: b}", reference)))
    assert done.status == 2
    assert "line 14" in done.err and message in done.err


def test_a_value_that_did_not_converge_is_not_passed_on(spec):
    result = dxeval.run(spec(GOOD.replace("[toy_mean]", "[{type: toy_mean, doubt_above: 5}]")))
    assert "did not converge" in result["next"].error


def test_the_labels_of_a_reference_name_the_tests(spec, examples):
    text = f"""
        analyses:
          markers:
            estimate:
              design: meta_analysis
              data: '{examples / "data" / "infarction_markers.csv"}'
              by: marker
              estimands: [sensitivity, specificity]
          power:
            simulate:
              design: paired_tests
              scenario:
                n: 100
                prevalence: 0.2
                sensitivity: {{from: markers.sensitivity}}
                specificity: {{from: markers.specificity}}
              estimators: [lr_test]
              estimands: [specificity]
              replicates: 10
    """
    result = dxeval.run(spec(text))
    truths = (
        result.performance.query("target == 'specificity' and contrast == ''").groupby("test").truth.first()
    )
    estimates = result.estimates.query("estimand == 'specificity' and contrast == ''")
    assert truths.to_dict() == pytest.approx(dict(zip(estimates.group, estimates.estimate, strict=True)))
    assert result.ok


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 15)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title: !!python/object/apply:os.mkdir [ran]", "is not allowed"),
        (GOOD.replace("by: arm", "where: __import__('os').mkdir('ran')"), "line 7"),
        (LAUGHS, "aliases"),
        ("a: &a [*a]", "aliases"),
        ("[" * 5000, "nest at most"),
        ("#" * 600_000, "at most 500,000 bytes"),
        ("seed: 1\nseed: 2", "given twice"),
        ("analyses: [", "not valid YAML"),
        ("", "'analyses' is missing"),
        (GOOD.replace("  arms:", "  ../ran:"), "will not do"),
        (GOOD.replace("label: no", "label: ../../ran"), "will not do"),
        (GOOD.replace("  next:", "  ARMS:"), "differ in more than case"),
    ],
    ids=range(12),
)
def test_a_hostile_or_broken_spec_is_refused(spec, cli, tmp_path, text, message):
    done = cli("run", spec(text), "--out", "out/inner")
    assert done.status == 2 and message in done.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["spec.yaml", "y.csv"]


VALUES = [
    "",
    "[]",
    "{}",
    "-1",
    "1e999",
    ".nan",
    "true",
    "[[1]]",
    "{type: 3}",
    "{from: 1}",
    "x",
    "2020-01-01",
    "{a: b}",
]


@settings(max_examples=6 * settings().max_examples)
@given(st.data())
def test_a_damaged_spec_gives_a_dxeval_error_or_still_works(spec, tmp_path, data):
    lines = GOOD.splitlines()
    at = data.draw(st.integers(0, len(lines) - 1))
    key, cut = lines[at].partition(":")[0], data.draw(st.integers(0, len(lines[at])))
    replaced = st.sampled_from(VALUES).map(lambda value: f"{key}: {value}")
    spliced = st.text(":-[]{}&*!#'\" \ta1", max_size=2).map(
        lambda text: lines[at][:cut] + text + lines[at][cut + 1 :]
    )
    lines[at] = data.draw(replaced | spliced | st.just(""))
    try:
        assert steps.check(tmp_path / spec("\n".join(lines))).steps
    except InputError as error:
        assert all(problem.file for problem in error.problems)


def test_the_schema_accepts_every_example_and_refuses_a_misspelt_key(cli, examples):
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema").out))
    validator.check_schema(validator.schema)
    for path in examples.glob("*.yaml"):
        validator.validate(YAML(typ="safe").load(path))
    good = (examples / "coronary.yaml").read_text("utf-8")
    assert not validator.is_valid(YAML(typ="safe").load(good.replace("disease:", "diseas:")))
