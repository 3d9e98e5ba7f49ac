import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.figure import Figure

import dxeval

HOSTILE = ["<script>alert(1)</script>", "=cmd|' /C calc'!A0", "$x^$ [bold]\x1b[2J 研究"]


class Outline(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append(".".join(filter(None, [tag, attributes.get("class")])))
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]


def test_users_text_stays_text_everywhere(spec, cli):
    pd.DataFrame({"y": range(9), "arm": HOSTILE * 3}).to_csv("y.csv", index=False)
    path = spec("""
        title: "</title><img src=x onerror=alert(1)> \\e[31m"
        analyses: {a: {estimate: {design: toy_sample, data: y.csv, by: arm, estimators: [toy_mean]}}}
    """)
    done = cli("run", path, "--out", "out")
    assert done.status == 0 and "\x1b" not in done.out and "[bold]" in done.out
    page = Outline(Path("out/report.html").read_text("utf-8"))
    assert "script" not in page.tags and "x" not in page.links and "p.alert" not in page.tags
    words = "".join(ElementTree.parse("out/figures/a-estimates.svg").getroot().itertext())
    assert HOSTILE[0] in words and "$x^$" in words
    assert pd.read_csv("out/estimates.csv").group[1] == "'" + HOSTILE[1]


def test_a_plugin_with_no_report_still_gets_an_answer_a_figure_and_methods(spec):
    result = dxeval.estimate(design="toy_sample", data="y.csv", estimators=["toy_mean"])
    result.report("page.html")
    page = Path("page.html").read_text("utf-8")
    assert "Mean is 4.86 (2.27 to 7.44)" in page and "analysed with toy_mean" in page
    assert all(isinstance(figure, Figure) for figure in result.figures().values())


@pytest.mark.parametrize("vary", [{}, {"n": [5, 50, 500], "mean": [0, 1]}])
def test_a_simulation_is_drawn_against_the_varied_field(toy, vary):
    result = dxeval.simulate(
        design="toy_sample", scenario={"n": 5}, estimators=["toy_mean"], replicates=50, vary=vary
    )
    figures = result.figures()
    assert list(figures) == ["analysis-rejection_rate", "analysis-coverage", "analysis-bias"]
    assert {figure.axes[0].get_xlabel() for figure in figures.values()} == {"n" if vary else "Estimator"}


def test_in_a_browser_the_page_has_its_parts_and_asks_for_nothing(examples, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        assert not os.environ.get("CI"), "CI must install Chromium."
        pytest.skip("Chromium is not installed")
    page, log = tmp_path / "report.html", tmp_path / "network.json"
    result = dxeval.run(examples / "coronary.yaml")
    result.report(page)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", f"--log-net-log={log}", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)

    def opened(path):
        """The page as the browser built it, and what the page itself asked for."""
        built = subprocess.run([browser, *flags, path.as_uri()], capture_output=True, timeout=120, check=True)
        events = (event.get("params", {}) for event in json.loads(log.read_text())["events"])
        own = (e for e in events if "url" in e and e.get("initiator", "not an origin") != "not an origin")
        return built.stdout.decode(), {e["url"] for e in own if e["initiator"] in ("null", "file://")}

    html, requests = opened(page)
    outline = Outline(html)
    parts = ["nav", "h2", "p.answer", "figure", "table", "h3", "p.methods", "pre"]
    assert sorted(parts, key=outline.tags.index) == parts
    assert all(link.startswith("data:") or f'id="{link[1:]}"' in html for link in outline.links)
    assert all(digest in html for digest in result.analyses[0].inputs.values())
    assert not requests
    # The log would have shown a request. The browser resolves no name, so this one goes nowhere.
    (tmp_path / "leaky.html").write_text('<img src="http://localhost/leak.png">')
    assert opened(tmp_path / "leaky.html")[1] == {"http://localhost/leak.png"}


def test_a_measure_with_a_tiny_monte_carlo_error_is_not_shown_as_exact(toy):
    scenario = {"n": 2000, "sd": 0.2}
    result = dxeval.simulate(
        design="toy_sample", scenario=scenario, estimators=["toy_mean"], replicates=750, seed=1
    )
    assert " 0.0045 (<0.0001)" in repr(result)
