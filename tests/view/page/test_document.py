"""The page, in a browser."""

import numpy as np
import pytest

from graphtool import Graph, draw, proto
from graphtool.view.page import sheets
from tests.builders import add, constant, placeholder
from tests.view.page.reading import box, follow, go_back, search, section, selected, trail
from tests.view.pictures import chain, network, served, trained


def is_in_view(page, element):
    inner, outer = element.bounding_box(), page.locator("#canvas").bounding_box()
    return all(outer[a] <= inner[a] <= outer[a] + outer[b] - inner[b] for a, b in (("x", "width"), ("y", "height")))


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    next_frames(page)


def next_frames(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done())))")


def test_pan_and_zoom(show):
    page = show(draw(network()))
    start = box(page, "x").bounding_box()
    page.mouse.move(50, 400)
    page.mouse.down()
    page.mouse.move(130, 440)
    page.mouse.up()
    moved = box(page, "x").bounding_box()
    assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((80, 40), abs=1)
    page.dispatch_event("#canvas", "wheel", {"deltaY": 30})
    assert box(page, "x").bounding_box()["y"] == pytest.approx(moved["y"] - 30, abs=1)
    page.dispatch_event("#canvas", "wheel", {"deltaY": 10_000})
    assert is_in_view(page, page.locator(".node").last)
    page.dispatch_event("#canvas", "wheel", {"deltaY": -100, "ctrlKey": True})
    assert box(page, "x").bounding_box()["width"] > 1.2 * start["width"]
    page.click("#fit")
    assert box(page, "x").bounding_box() == pytest.approx(start, abs=1)
    page.keyboard.press("-")
    assert box(page, "x").bounding_box()["width"] < 0.9 * start["width"]


def test_a_pinch_zooms_about_the_fingers(show):
    page = show(draw(network()))
    start = box(page, "x").bounding_box()
    x, y = start["x"] + start["width"] / 2, start["y"] + start["height"] / 2
    for kind, finger, offset in [("down", 1, -40), ("down", 2, 40), ("move", 1, -80), ("move", 2, 80), ("up", 1, -80)]:
        touch = {"pointerId": finger, "isPrimary": finger == 1, "pointerType": "touch", "button": 0}
        page.dispatch_event("#canvas", f"pointer{kind}", touch | {"clientX": x + offset, "clientY": y})
    end = box(page, "x").bounding_box()
    assert end["width"] == pytest.approx(2 * start["width"], rel=0.03)
    assert end["x"] + end["width"] / 2 == pytest.approx(x, abs=3)


def test_the_picture_stays_in_view_when_the_window_or_the_panel_changes(show):
    page = show(draw(chain(60)))
    resize(page, 400, 700)
    assert is_in_view(page, box(page, "n0"))
    assert page.locator("#canvas").bounding_box()["width"] == page.evaluate("document.body.scrollWidth") == 400
    search(page, "n30")
    resize(page, 1100, 500)
    assert is_in_view(page, box(page, "n30"))
    page.click("#fold")
    next_frames(page)
    assert page.locator("#canvas").bounding_box()["width"] == 1100
    assert box(page, "n30").bounding_box()["x"] == pytest.approx(530, abs=40)
    page.keyboard.press("/")
    assert page.is_visible("#panel")


def test_the_overview_leads_to_inputs_outputs_signatures_and_what_is_set_aside(show):
    page = show(draw(served()))
    assert "5 nodes and 2 functions." in page.inner_text("#panel")
    assert section(page, "Inputs") + section(page, "Outputs") == [
        ["pixels", "float32[?,4]"],
        ["scores", "float32[?,4]"],
    ]
    follow(page, "scores")
    assert (selected(page), page.inner_text("#panel h2")) == ("act", "second/act")
    page.keyboard.press("Escape")
    follow(page, "other")
    assert (trail(page), section(page, "Outputs")) == (["graph", "other"], [["twice", "float32[?,4]"]])
    assert box(page, "count").count() == 0
    follow(page, "Show the graph as stored")
    assert box(page, "count").count() == 1


def test_a_click_shows_roles_values_and_cost_and_links_lead_on(show):
    page = show(draw(network(1)))
    box(page, "MatMul").click()
    assert section(page, "Inputs") == [["ax", "float32[?,4]"], ["blayer0/w", "float32[4,4]"]]
    assert page.inner_text(".values") == ", ".join("1" * 16)
    assert "32 FLOPs, 16 parameters" in page.inner_text("#panel")
    assert section(page, "Readers") == [["layer0/Neg", "reads :0 as x"]]
    follow(page, "x")
    assert section(page, "Attrs") == [["dtype", "float32"], ["shape", "[?,4]"]]
    assert selected(page) == "x"


def test_an_arrow_is_selected_and_its_tensor_copied(show):
    page = show(draw(served()))
    line = page.locator(".edge").last.locator("path").first
    x, y = line.evaluate(
        "line => { const p = line.getPointAtLength(line.getTotalLength() / 2);"
        " const q = new DOMPoint(p.x, p.y).matrixTransform(line.getScreenCTM()); return [q.x, q.y]; }"
    )
    page.mouse.click(x - 4, y)
    assert page.locator(".edge.selected").count() == 1
    assert section(page, "Name") == [["call/second/call/MatMul:0 Copy", "float32[?,4]"]]
    page.get_by_text("Copy").click()
    page.wait_for_selector("text=Copied")
    page.focus("#search")
    page.keyboard.press("ControlOrMeta+v")
    assert page.input_value("#search") == "call/second/call/MatMul:0"
    assert page.inner_text("#hits .active a") == "second/MatMul"


def test_a_folded_scope_opens_with_its_own_words_and_closes(show):
    page = show(draw(network(30)))
    box(page, "layer1/").dblclick()
    assert trail(page) == ["graph", "layer1"]
    titles = page.locator(".node > text:first-of-type").all_text_contents()
    assert sorted(titles) == ["MatMul", "Neg", "Relu", "layer0", "layer2"]
    assert [text.strip() for text in page.locator(".edge text").all_text_contents()] == ["float32[?,4]"] * 4
    box(page, "layer2").dblclick()
    assert page.inner_text("#panel h2") == "layer2/MatMul"
    page.keyboard.press("Escape")
    assert selected(page) == "layer2/"
    page.keyboard.press("Enter")
    assert trail(page) == ["graph", "layer2"]


def test_back_restores_place_selection_and_search(show):
    page = show(draw(network(30)))
    search(page, "layer7/Neg")
    page.keyboard.press("Escape")
    for key in ("+", "ArrowLeft"):
        page.keyboard.press(key)
    before = box(page, "Neg").bounding_box()
    page.click("#trail a")
    search(page, "layer9")
    go_back(page)
    go_back(page)
    assert (trail(page), selected(page), page.input_value("#search")) == (["graph", "layer7"], "Neg", "layer7/Neg")
    assert box(page, "Neg").bounding_box() == pytest.approx(before, abs=1)


def test_the_trail_is_the_call_path_and_arguments_lead_back_up_it(show):
    page = show(draw(served(), stored=True))
    box(page, "call").dblclick()
    box(page, "second/call").dblclick()
    assert trail(page) == ["graph", "as stored", "wrapper", "layer"]
    assert [row[0] for row in section(page, "Called by")] == ["second/call in wrapper", "first/call in wrapper"]
    page.reload()
    follow(page, "rows")
    assert [row[0] for row in section(page, "Passed")] == ["first/call by second/call", "rows by first/call"]
    assert section(page, "Outputs")[0][0] == "first/call:0 Copy"
    box(page, "identity").click()
    assert page.inner_text("#panel h2") == "identity"
    assert "_Retval" not in page.inner_text("body")
    for steps, call in ((["wrapper"], "second/call"), ([], "call")):
        page.keyboard.press("Escape")
        assert (trail(page)[2:], selected(page)) == (steps, call)


def test_search_ranks_served_ops_first_and_finds_functions_and_keys(show):
    graph = served()
    add(graph, "save/MatMul/all", "NoOp")
    add(graph, "unserved", "MatMul", "serving_x", "serving_x")
    page = show(draw(graph))
    hits = {}
    for query in ("matmul", "wrap", "twice", "other"):
        page.fill("#search", query)
        hits[query] = page.locator("#hits a").all_text_contents()
    assert hits.pop("matmul") == ["first/MatMul", "second/MatMul", "unserved", "save/MatMul/all"]
    assert hits == {"wrap": ["wrapper"], "twice": ["twice"], "other": ["other"]}
    search(page, "twice")
    assert (trail(page), selected(page)) == (["graph", "other"], "doubled")


def test_search_lights_up_groups_and_pages_through_all_hits_by_keyboard(show):
    page = show(draw(chain(701)))
    page.keyboard.press("/")
    page.keyboard.type("N345")
    assert page.locator(".found text").first.text_content() == "n301 … n400"
    page.fill("#search", "Neg")
    for key in ("PageDown", "PageDown", "ArrowDown", "Enter", "Enter"):
        page.keyboard.press(key)
    assert (selected(page), page.inner_text("#hits p").split(" P")[0]) == ("n53", "51 to 75 of 700")
    assert is_in_view(page, page.locator(".selected"))
    search(page, "nothing")
    assert page.inner_text("#hits") == "Nothing matches."


def test_findings_and_differences_are_listed(show):
    graph = network()
    placeholder(graph, "wide", (3,))
    add(graph, "bad", "AddV2", "x", "wide")
    page = show(draw(graph, against=network()))
    assert "11 nodes. The earlier version has 9 nodes." in page.inner_text("#panel")
    assert section(page, "Differences") == [["addedwide", "Placeholder"], ["addedbad", "AddV2"]]
    follow(page, "bad")
    assert "shape-mismatch" in page.inner_text("#panel")
    assert "error: shape-mismatch" in page.locator(".selected text").all_text_contents()


def test_a_page_of_a_part_says_what_it_leaves_out(show):
    page = show(draw(network(3), scope="layer1"), "#node=999&via=1,x")
    assert page.inner_text(".notice").endswith("It leaves out 9 of the 13 nodes.")
    box(page, "Relu").click()
    assert section(page, "Readers") == [["layer2/MatMul (not on this page)", "reads :0"]]


def test_a_page_of_one_layer_of_a_model(show):
    page = show(draw(served(), scope="second"))
    assert (
        page.inner_text(".notice")
        == "This page has only 3 nodes of the model. It leaves out the others and 2 functions."
    )
    follow(page, "scores")
    assert section(page, "Outputs") == [["call/second/call/act:0 Copy", "float32[?,4]"]]


def test_an_input_that_is_set_aside_is_still_a_link(show):
    graph = trained()
    placeholder(graph, "labels", (None, 2))
    add(graph, "loss", "SoftmaxCrossEntropyWithLogits", "y", "labels")
    page = show(draw(graph))
    assert ["labels:0 (set aside)", "float32[?,2]"] in section(page, "Inputs")
    follow(page, "labels:0")
    assert (trail(page), selected(page)) == (["graph", "as stored"], "labels")


def test_a_weight_has_a_histogram_and_internal_attrs_wait_until_asked_for(show):
    graph = Graph()
    constant(graph, "w", np.arange(64, dtype=np.float32), _output_shapes=[(64,)])
    page = show(draw(graph))
    box(page, "w").click()
    assert page.locator(".histogram > *").first.get_attribute("title") == "0.00 to 1.97: 2"
    assert "_output_shapes" not in page.inner_text("#panel")
    page.get_by_text("Show 1").click()
    assert section(page, "Internal attrs") == [["_output_shapes", "[64]"]]


def test_a_node_past_the_layout_budget_is_still_found(show, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_LAID_OUT", 1)
    page = show(draw(network(30)))
    search(page, "layer7/Relu")
    assert selected(page) == "layer7/"
    assert "not laid out" in page.inner_text("#panel")
    assert section(page, "Inputs") == [["featureslayer7/Neg", "float32[?,4]"]]


def test_markup_in_a_model_stays_text(show):
    name, markup = "<.script><img src=x onerror=alert(1)>", "<img src=y>"
    node = {"name": name, "op": "</script><b id=bold>", "device": markup, "attr": {"<img>": {"s": b"<img>"}}}
    value = {"tensor": {"dtype": "DT_STRING", "string_val": [markup.encode()]}}
    text = {"name": "text", "op": "Const", "input": [f"^{name}"], "attr": {"value": value}}
    graph = Graph.from_graph_def(proto.GraphDef(node=[node, text]))
    graph.meta = proto.MetaGraphDef(signature_def={markup: {"outputs": {markup: {"name": "text:0"}}}})
    page = show(draw(graph))
    assert section(page, "Signatures") == [[markup, "shown"]]
    search(page, markup)
    search(page, "text")
    assert page.inner_text(".values") == f'"{markup}"'
    box(page, name).click()
    assert page.inner_text("#panel h2") == name
    assert page.locator("img, #bold").count() == 0
