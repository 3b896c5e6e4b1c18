"""Whatever a model calls its nodes, ops and scopes stays text."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from graphtool import Graph, draw, proto
from graphtool.diagnostics import printable
from tests.view.pictures import SVG, svg_texts

AWKWARD = [
    "<script>alert(1)<.script>",
    '"]; n9 [label="x',
    "a\\",
    "\\N \\G \\n \\E",
    "&amp; &#0; &lt; &x;",
    "]]> --> <!--",
    'charset="latin1" é',
    "`**b**` $$x$$ fa:fa-user",
    "%%{init: {}}%%",
    "a\nb\x00\x1b[2J\u202e\ufffe",
    "end direction TB",
]
PIECES = st.sampled_from([*"\\\"'&<>;#[]{}|%-N", "amp", "\n", "é", "]]"])


def named(text):
    nodes = [{"name": text, "op": text}, *({"name": f"{text}x/{leaf}", "op": "NoOp"} for leaf in "ab")]
    return Graph.from_graph_def(proto.GraphDef(node=nodes))


def check_svg(text):
    svg = draw(named(text)).svg()
    assert {printable(text), f"{printable(text)}x"} <= set(svg_texts(svg))
    elements = list(ElementTree.fromstring(svg).iter())
    assert {each.tag.removeprefix(SVG) for each in elements} <= {"svg", "g", "a", "title", "text", "path", "polygon"}
    assert not any("href" in key for each in elements for key in each.attrib)
    tooltips = [each.get("{http://www.w3.org/1999/xlink}title", "").split("\n")[0] for each in elements]
    assert f"{printable(text)}x/a" in tooltips


@pytest.mark.parametrize("text", AWKWARD)
def test_svg_shows_awkward_names_as_they_are(text):
    check_svg(text)


@given(st.lists(PIECES, min_size=1, max_size=8).map("".join))
def test_svg_shows_any_punctuation_as_it_is(text):
    check_svg(text)


@pytest.mark.parametrize("text", AWKWARD)
def test_mermaid_spells_out_all_punctuation(text):
    title = re.search(r'^  n0\("<b>([\w #;,./?=-]*)</b>', draw(named(text)).mermaid(), re.MULTILINE)[1]
    assert re.sub(r"#(\d+);", lambda match: chr(int(match[1])), title) == printable(text)


@pytest.mark.parametrize("text", ['<IMG SRC="m.png">', '", image="m.png', '>, shapefile="m.png", a=<'])
def test_a_name_cannot_pull_in_an_image(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (50, 50), "#ff00ff").save("m.png")
    check_svg(text)
    draw(named(text)).save("out.png")
    assert (255, 0, 255) not in {colour for _, colour in Image.open("out.png").convert("RGB").getcolors(1 << 24)}


def test_a_huge_name_is_cut_short():
    assert len(draw(named("long" * 50_000)).svg()) < 10_000
