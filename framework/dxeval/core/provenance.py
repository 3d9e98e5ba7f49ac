"""The software behind a result."""

import platform
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec

from dxeval.core.registry import registry

_LIBRARIES = ("dxeval", "numpy", "scipy", "pandas", "xarray", "jax", "blackjax")


@cache
def versions() -> dict[str, str]:
    """Of Python, the plugins' distributions and the libraries that decide the numbers."""
    installed = {name: version(name) for name in _LIBRARIES if find_spec(name)}
    return installed | registry().versions | {"python": platform.python_version()}
