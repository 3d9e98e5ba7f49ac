"""A compiled program is reused when it can be, and never when the density has changed."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from dxeval.mcmc import Density, cache, program
from dxeval.mcmc.transitions import ChainState

pytestmark = pytest.mark.slow

SCRIPT = """
import sys, numpy as np, jax.numpy as jnp, helper
from dxeval import mcmc
def log_density(x, _):
    return -(jnp.linalg.solve(jnp.diag(1 + 0 * x), x - helper.centre()) ** 2).sum() / 2
density = mcmc.Density(log_density=log_density, keep=lambda x, _: {"x": x}, start=np.zeros(2), pure=True)
posterior = mcmc.sample(density, mcmc.Effort(), np.random.default_rng(1))
print(round(posterior.values["x"].mean()), "blackjax" in sys.modules)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(program, "_loaded", {})
    return tmp_path / "dxeval"


@pytest.fixture
def compilations(folder, monkeypatch):
    """The programs made so far. Each is a stand-in that compiles at once."""
    made = []

    def compile_block(*_, fuse):
        made.append(jax.jit(lambda x: x + 1).lower(1.0).compile())
        return made[-1]

    monkeypatch.setattr(program, "compile_block", compile_block)
    return made


@pytest.fixture
def ask(compilations):
    """Whether a density needs a new program."""

    def is_compiled(log_density, keep=lambda x, _: {"x": x}, data=None, pure=False):
        before = len(compilations)
        density = Density(log_density=log_density, keep=keep, data=data, start=0.0, pure=pure)
        arguments = None, ChainState(np.zeros(1), None, None), None, jax.tree.leaves(data)
        program.program_for(density, arguments, lambda _: None)
        return len(compilations) > before

    return is_compiled


@pytest.fixture
def compiled():
    return jax.jit(lambda x: x + 1).lower(1.0).compile()


def test_later_processes_load_the_program_until_a_helper_module_changes(folder, tmp_path):
    def run(centre):
        (tmp_path / "helper.py").write_text(f"def centre():\n    return {centre}\n")
        done = subprocess.run(
            [sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    assert [run("3"), run("3  # A comment."), run("7")] == [["3", "True"], ["3", "False"], ["7", "True"]]


def test_a_global_of_a_notebook_reaches_the_draws(sample):
    notebook = {}
    exec("def log_density(x, _): return -(x - CENTRE) ** 2 / 2", notebook)
    for notebook["CENTRE"] in (3, -5, 3):
        draws = sample(notebook["log_density"]).values["x"]
        assert draws.mean() == pytest.approx(notebook["CENTRE"], abs=0.1)


def test_a_redefined_helper_is_noticed(ask):
    notebook = {}
    exec("def log_density(x, _): return helper(x)", notebook)
    found = []
    for notebook["helper"] in (jnp.sin, jnp.cos, jnp.sin):
        found.append(ask(notebook["log_density"]))
    assert found == [True, True, False]


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit], ids=["plain", "jitted"])
@pytest.mark.parametrize("size", [(), (100,), (100_000,)])
def test_the_last_bit_of_a_closed_over_constant_is_noticed(ask, wrap, size):
    def closing_over(constant):
        return wrap(lambda x, _: (constant * x).sum())

    first = np.array(np.random.default_rng(1).random(size))
    second = first.copy()
    second.flat[second.size // 2] = np.nextafter(second.flat[second.size // 2], 2)
    # JAX leaves a large array out of the code, so that program cannot be recognised again.
    large = first.nbytes > 1024
    assert [ask(closing_over(each)) for each in (first, second, first.copy())] == [True, True, large]


def test_a_gradient_rule_is_noticed(ask):
    def with_slope(slope):
        identity = jax.custom_jvp(lambda x: x)
        identity.defjvps(lambda tangent, *_: slope * tangent)
        return lambda x, _: identity(x)

    assert [ask(with_slope(slope)) for slope in (1.0, 2.0, 1.0)] == [True, True, False]
    assert [ask(lambda x, _: x * x), ask(lambda x, _: x * jax.lax.stop_gradient(x))] == [True, True]


def test_what_is_kept_and_its_names_are_noticed(ask):
    keeps = [lambda x, _: {"x": x}, lambda x, _: {"y": x}, lambda x, _: {"x": 2 * x}, lambda x, _: {"x": x}]
    assert [ask(lambda x, _: x, keep) for keep in keeps] == [True, True, True, False]


@pytest.mark.parametrize("pure", [False, True])
def test_the_shape_and_type_of_data_matter_but_not_its_values(ask, pure):
    def log_density(x, _):
        return x

    data = [np.zeros(2), np.ones(2), np.ones(3), np.ones(2, int)]
    assert [ask(log_density, data=each, pure=pure) for each in data] == [True, False, True, True]


@pytest.mark.parametrize(("pure", "expected"), [(False, 2), (True, 1)])
def test_only_a_pure_density_is_traced_just_once(ask, pure, expected):
    traces = []

    def log_density(x, _):
        traces.append(x)
        return x

    assert [ask(log_density, pure=pure), ask(log_density, pure=pure)] == [True, False]
    assert len(traces) == expected


def test_a_density_that_calls_back_to_python_is_never_kept(ask, folder):
    def log_density(x, _):
        jax.debug.print("{}", x)
        return x

    assert ask(log_density) and ask(log_density) and not folder.exists()


@pytest.mark.parametrize("fact", ["_TOOLKIT", "_VERSIONS"])
def test_another_release_has_its_own_programs(monkeypatch, fact):
    usual = cache.path_for("code")
    monkeypatch.setattr(cache, fact, getattr(cache, fact)[1:])
    assert cache.path_for("code") != usual


def test_an_unoptimised_program_is_kept_apart():
    usual, before = cache.path_for("code"), jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", not before)
    try:
        assert cache.path_for("code") != usual
    finally:
        jax.config.update("jax_disable_most_optimizations", before)


def test_a_program_that_may_come_from_the_cache_of_jax_is_not_kept(compiled, tmp_path):
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "jax"))
    try:
        cache.write(compiled, path := tmp_path / "sampler-1.bin")
    finally:
        jax.config.update("jax_compilation_cache_dir", None)
    assert not path.exists()


def test_constants_that_jax_leaves_out_of_the_code_keep_a_program_from_the_cache(folder, sample):
    centres = np.linspace(2, 4, 999)
    draws = sample(lambda x, _: -((x - centres) ** 2).mean() / 2).values["x"]
    assert draws.mean() == pytest.approx(3, abs=0.1) and not folder.exists()


def test_the_settings_of_a_user_are_set_aside_and_left_alone(sample):
    before = dict(jax.config.values)
    with jax.disable_jit(), jax.transfer_guard("disallow"):
        assert sample(lambda x, _: -(x**2) / 2).values["x"].dtype == "float64"
    assert jax.config.values == before and jnp.zeros(1).dtype == "float32"


def test_a_damaged_file_is_not_loaded(compiled, tmp_path):
    cache.write(compiled, path := tmp_path / "sampler-1.bin")
    assert cache.read(path) is not None
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert cache.read(path) is None


def test_a_cache_that_cannot_be_written_is_no_error(compiled, tmp_path):
    (tmp_path / "file").touch()
    cache.write(compiled, path := tmp_path / "file/sampler-1.bin")
    assert cache.read(path) is None


def test_the_programs_that_were_used_longest_ago_are_dropped(compiled, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_FILES", 3)
    for number, name in enumerate(["sampler-0", "of-another-release", "sampler-1"]):
        cache.write(compiled, path := tmp_path / f"{name}.bin")
        os.utime(path, (number, number))
    cache.read(tmp_path / "sampler-0.bin")
    cache.write(compiled, tmp_path / "sampler-2.bin")
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["sampler-0", "sampler-1", "sampler-2"]
