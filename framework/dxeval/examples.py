"""The runnable examples that ship with dxeval."""

import re
from pathlib import Path

from dxeval.errors import InputError, suggestion
from dxeval.files import write_whole


def _specs() -> dict[str, Path]:
    package = Path(__file__).parent
    # An editable install leaves them in the checkout.
    folder = (
        package / "example_specs" if (package / "example_specs").is_dir() else package.parents[1] / "specs"
    )
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def titles() -> dict[str, str]:
    found = {
        name: re.search(r"^title: *(.*)", path.read_text("utf-8"), re.M) for name, path in _specs().items()
    }
    return {name: title[1].strip("\"'") if title else "" for name, title in found.items()}


def copy(name: str, folder: Path) -> Path:
    """Copy an example and its data, and give the path of its spec. No other file is replaced."""
    specs = _specs()
    if name not in specs:
        raise InputError(f"There is no example {name!r}. {suggestion(name, specs)}")
    spec = specs[name]
    data = re.findall(r"\bdata/[\w.-]+\.\w+", spec.read_text("utf-8"))
    files = {
        folder / file: (spec.parent / file).read_bytes()
        for file in (spec.name, *data, *(["data/README.md"] if data else []))
    }
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists, and differs from the example's. Choose another folder.")
    for path, content in files.items():
        write_whole(path, content)
    return folder / spec.name
