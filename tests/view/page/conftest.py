"""Headless browsers. Firefox is driven through its own WebDriver BiDi, and only with `-m firefox`."""

import shutil

import pytest

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Firefox's BiDi cannot override these.
AS_THEY_ARE = dict.fromkeys(("color_scheme", "contrast", "forced_colors", "reduced_motion"), "null")


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.firefox)])
def browser(request):
    program = shutil.which(request.param)
    if program is None:
        pytest.skip(f"{request.param} is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        if request.param == "firefox":
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        else:
            yield playwright.chromium.launch(
                executable_path=program, args=[*OFFLINE, "--no-first-run", "--disable-sync"]
            )


@pytest.fixture
def show(browser, tmp_path):
    """Open a picture's page. It must ask for no other file and log no error."""
    page = browser.new_page(viewport={"width": 1200, "height": 800}, **AS_THEY_ARE)
    page.set_default_timeout(10_000)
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
