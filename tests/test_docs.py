"""Runs the examples in the docs, page by page, and checks their links."""

import copy
import re
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import dxeval
from dxeval.core.registry import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:`([\w.-]+)`:\n+)?^```(\w*)\n(.*?)^```", re.M | re.S)


def named(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(python|yaml)", p.read_text("utf-8"))], ids=named
)
def test_the_examples_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry(), "claims", copy.deepcopy(registry().claims))
    shutil.copytree(examples / "data", "data")
    names = {"__name__": "__main__"}
    for file, language, code in BLOCK.findall(page.read_text("utf-8")):
        if language in ("csv", "yaml"):
            Path(file or f"block.{language}").write_text(code, encoding="utf-8")
        if language == "python":
            exec(compile(code, named(page), "exec"), names)
        elif language == "yaml" and "analyses" in YAML(typ="safe").load(code):
            result = dxeval.run(file or "block.yaml")
            assert result.ok, result


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_listed():
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in dxeval.__all__ if f"`{name}`" not in page] == []


@pytest.mark.parametrize("toolkit", [dxeval.stats, dxeval.reporting], ids=lambda module: module.__name__)
def test_every_name_of_the_toolkit_is_described(toolkit):
    page = (ROOT / "docs" / "toolkit.md").read_text("utf-8")
    assert [name for name in toolkit.__all__ if not re.search(rf"`{name}\b", page)] == []
