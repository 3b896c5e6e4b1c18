"""The page, in headless Chromium."""

import shutil

import pytest

from graphtool import Graph, GraphError, draw, proto
from graphtool.view import page_sheets
from tests.builders import add, placeholder
from tests.view.pictures import caller, chain, network

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--no-first-run", "--disable-sync"])


@pytest.fixture
def show(browser, tmp_path):
    """Open a picture's page. It must ask for no other file and log no error."""
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    path, requests, problems = tmp_path / "model.html", set(), []
    page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
    page.on("pageerror", problems.append)
    page.on("console", problems.append)

    def open_page(picture):
        picture.save(path)
        page.goto(path.as_uri())
        page.wait_for_selector("#panel h2")
        return page

    yield open_page
    page.close()
    assert (requests, problems) == ({path.as_uri()}, [])


def box(page, title):
    return page.locator(".node").filter(has=page.get_by_text(title, exact=True))


def section(page, title):
    rows = page.locator("section").filter(has=page.locator("h3", has_text=title)).locator(".row")
    return [row.locator("> span").all_text_contents() for row in rows.all()]


def search(page, query):
    page.fill("#search", query)
    page.press("#search", "Enter")


def test_pan_and_zoom(show):
    page = show(draw(network()))
    start = box(page, "x").bounding_box()
    page.mouse.move(50, 400)
    page.mouse.down()
    page.mouse.move(130, 440)
    page.mouse.up()
    moved = box(page, "x").bounding_box()
    assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((80, 40), abs=1)
    page.mouse.wheel(0, -300)
    page.wait_for_function("width => document.querySelector('#n0').getBoundingClientRect().width > width", arg=120)
    assert box(page, "x").bounding_box()["width"] > 1.5 * start["width"]
    page.click("#fit")
    assert box(page, "x").bounding_box() == pytest.approx(start, abs=1)
    page.keyboard.press("-")
    assert box(page, "x").bounding_box()["width"] < 0.9 * start["width"]


def test_a_click_shows_details_whose_links_lead_on(show):
    page = show(draw(network(1)))
    box(page, "MatMul").click()
    assert page.inner_text("#panel h2") == "layer0/MatMul"
    assert section(page, "Inputs") == [["x", "float32[?,4]"], ["layer0/w", "float32[4,4]"]]
    assert section(page, "Readers") == [["layer0/Neg", "reads :0"]]
    page.click("#panel a:text-is('x')")
    assert section(page, "Attrs") == [["dtype", "float32"], ["shape", "[?,4]"]]
    assert page.locator(".selected text").first.text_content() == "x"


def test_a_folded_scope_opens_with_its_own_words_and_closes(show):
    page = show(draw(network(30)))
    box(page, "layer2/").dblclick()
    assert page.locator("#trail a").all_text_contents() == ["graph", "layer2"]
    titles = page.locator(".node > text:first-of-type").all_text_contents()
    assert sorted(titles) == ["MatMul", "Neg", "Relu", "layer1", "layer3"]
    assert [text.strip() for text in page.locator(".edge text").all_text_contents()] == ["float32[?,4]"] * 4
    box(page, "layer3").dblclick()
    assert page.inner_text("#panel h2") == "layer3/MatMul"
    page.keyboard.press("Escape")
    assert box(page, "layer2/").count() == 1
    page.go_back()
    assert page.locator("#trail a").all_text_contents() == ["graph", "layer3"]


def test_search_lights_up_folded_groups_and_goes_to_the_node(show):
    page = show(draw(chain(3001)))
    page.fill("#search", "N2345")
    assert page.locator(".found text").first.text_content() == "n2301 … n2400"
    page.press("#search", "Enter")
    selected = page.locator(".selected")
    assert selected.locator("text").first.text_content() == "n2345"
    assert 0 < selected.bounding_box()["y"] < 800
    search(page, "nothing")
    assert page.inner_text("#panel") == "No node matches."


def test_a_call_leads_into_its_function(show):
    page = show(draw(caller()))
    box(page, "call").dblclick()
    assert page.locator("#trail a").all_text_contents() == ["graph", "double_1"]
    box(page, "sum").click()
    assert section(page, "Outputs") == [[":0", "float32[7]"]]


def test_findings_and_differences_are_listed(show):
    graph = network()
    placeholder(graph, "wide", (3,))
    add(graph, "bad", "AddV2", "x", "wide")
    page = show(draw(graph, against=network()))
    assert section(page, "Differences") == [["addedwide", "Placeholder"], ["addedbad", "AddV2"]]
    page.locator("#panel a:text-is('bad')").first.click()
    assert "shape-mismatch" in page.inner_text("#panel")
    assert "error: shape-mismatch" in page.locator(".selected text").all_text_contents()


def test_a_node_past_the_layout_budget_is_still_found(show, monkeypatch):
    monkeypatch.setattr(page_sheets, "MOST_LAID_OUT", 1)
    page = show(draw(network(30)))
    search(page, "layer7/Relu")
    assert page.locator(".selected text").first.text_content() == "layer7/"
    assert "not laid out" in page.inner_text("#panel")
    assert section(page, "Inputs") == [["layer7/Neg", "float32[?,4]"]]


def test_markup_in_a_model_stays_text(show):
    name = "<.script><img src=x onerror=alert(1)>"
    node = {"name": name, "op": "</script><b id=bold>", "device": "<img src=y>", "attr": {"<img>": {"s": b"<img>"}}}
    page = show(draw(Graph.from_graph_def(proto.GraphDef(node=[node]))))
    box(page, name).click()
    assert page.inner_text("#panel h2") == name
    assert page.locator("img, #bold").count() == 0


def test_too_many_nodes_are_refused(monkeypatch):
    monkeypatch.setattr(page_sheets, "MOST_NODES", 5)
    with pytest.raises(GraphError, match="at most 5 nodes"):
        draw(network()).html()
    assert "<html" in draw(network(), scope="layer0").html()
