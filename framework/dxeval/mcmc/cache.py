"""Keeps compiled programs in the user's cache folder.

JAX's own cache is a global setting, and needs blackjax imported and the whole sampler traced on every run.
"""

import hashlib
import os
import pickle
import platform
from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from tempfile import NamedTemporaryFile

import jax
import numpy as np
from jax.experimental import serialize_executable
from jax.stages import Compiled

_MOST_FILES = 50
# Read on import, so that they are the code that this process runs, even if it is upgraded meanwhile.
_TOOLKIT = sorted(file.read_bytes() for file in files("dxeval.mcmc").iterdir() if file.is_file())
_VERSIONS = [version(name) for name in ("jax", "jaxlib", "blackjax")]


def path_for(code: str) -> Path:
    """Named for all that the machine code depends on, since unlike machines may share a home folder."""
    facts = (
        [code, _TOOLKIT, _VERSIONS],
        [platform.node(), platform.machine(), platform.python_version(), os.environ.get("XLA_FLAGS")],
        sorted((name, str(value)) for name, value in jax.config.values.items()),
        np.show_config(mode="dicts")["SIMD Extensions"],  # type: ignore[index]
    )
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "dxeval")
    return folder / f"sampler-{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}.bin"


def read(path: Path) -> Compiled | None:
    # A file that is absent, or damaged in any way, is simply made again.
    with suppress(Exception):
        digest, content = (stored := path.read_bytes())[:32], stored[32:]
        if hashlib.sha256(content).digest() == digest:
            with suppress(OSError):
                path.touch()  # Those that were used last are kept.
            device = jax.devices("cpu")[0]
            code, inputs, outputs = pickle.loads(content)
            return serialize_executable.deserialize_and_load(code, inputs, outputs, device.client, [device])
    return None


def write(program: Compiled, path: Path) -> None:
    # A program that JAX took from its own cache is serialised without its machine code.
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    content = pickle.dumps(serialize_executable.serialize(program))
    # Without a cache, the next run is only slower.
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, suffix=".bin", delete=False) as file:
            file.write(hashlib.sha256(content).digest() + content)
        os.replace(file.name, path)
        for old in sorted(path.parent.glob("*.bin"), key=os.path.getmtime)[:-_MOST_FILES]:
            old.unlink()
