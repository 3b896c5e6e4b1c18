"""A headless browser."""

import shutil

import pytest

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*OFFLINE, "--disable-gpu", "--no-first-run"])


@pytest.fixture
def show(browser, tmp_path):
    """Open a picture's page. It must ask for no other file and log no error."""
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    page.set_default_timeout(30_000)
    path, requests, problems = tmp_path / "model.html", set(), []
    page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
    page.on("pageerror", problems.append)
    page.on("console", problems.append)

    def open_page(picture, address=""):
        picture.save(path)
        page.goto(path.as_uri() + address)
        page.wait_for_selector("#panel h2")
        return page

    yield open_page
    page.close()
    assert (requests - {path.as_uri()}, problems) == (set(), [])
