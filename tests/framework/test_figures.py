"""A report draws its figures by a quicker way than matplotlib's own, and must give the same picture."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import dxeval
from dxeval import reporting
from dxeval.report.figures import draw, render

SVG = "{http://www.w3.org/2000/svg}"


def curves(figure):
    for axes in reporting.panels(figure, 2):
        reporting.roc_frame(axes, "A title")
        axes.plot([0, 0.2, 1], [0, 0.7, 1], "o--", label="A marker")
        axes.fill_between([0, 1], [0, 0.5], [0.2, 1], alpha=0.2)
    reporting.legend_below(figure)


def long_labels(figure):
    axes = figure.subplots()
    axes.barh(["A study with a long name", "Another"], [1, 2])
    axes.set(xscale="log", xlim=(0.1, 100), xlabel="Ratio", ylabel="Study")
    axes.secondary_yaxis("right").set_ticks([0, 1], ["1.0 (0.5 to 2.0)", "2.0"])


def scatter_with_a_scale(figure):
    axes = figure.subplots()
    points = axes.scatter([1, 2, 3], [3, 1, 2], c=[0, 1, 2], cmap="Set1")
    figure.colorbar(points, label="Size", ticks=[0, 1, 2])
    axes.set(xticks=[1, 2, 3], yticks=[1, 2, 3])


def polar(figure):
    figure.add_subplot(projection="polar").plot([0, 1, 2], [1, 2, 3])


def image(figure):
    figure.subplots().imshow(np.eye(3))


def picture(shown):
    """Each text with its place, and how many shapes of each kind there are."""
    root = ElementTree.fromstring(render(shown, ["svg"]).files["svg"])
    texts = [each for each in root.iter(f"{SVG}text") if each.text]
    places = [
        [each.get("x"), each.get("y")]
        if each.get("x")
        else re.match(r"translate\((\S+) (\S+)\)", each.get("transform")).groups()
        for each in texts
    ]
    shapes = {kind: len(list(root.iter(SVG + kind))) for kind in ("path", "use", "image")}
    return [each.text for each in texts], np.array(places, float), shapes


@pytest.mark.parametrize("drawing", [curves, long_labels, scatter_with_a_scale, polar, image])
def test_the_quick_drawing_is_matplotlibs(drawing):
    chart = dxeval.Chart("name", "", drawing)
    (texts, places, shapes), (expected, true_places, true_shapes) = picture(chart), picture(draw(chart))
    assert (texts, shapes) == (expected, true_shapes)
    # In points. matplotlib lays out with glyphs that are fitted to a screen's pixels.
    np.testing.assert_allclose(places, true_places, atol=4)


@pytest.mark.parametrize(("name", "fonts"), [("Müller", 1), ("Иванов", 2)])
def test_a_pdf_embeds_every_letter(name, fonts):
    chart = dxeval.Chart("name", "", lambda figure: figure.subplots().set_title(name))
    pdf = render(chart, ["pdf"]).files["pdf"]
    assert len(set(re.findall(rb"/FontName /(\S+)", pdf))) == pdf.count(b"/FontFile2") == fonts
    assert b"LastResort" not in pdf
