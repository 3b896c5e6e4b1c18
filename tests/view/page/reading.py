"""Reading a page back."""

import base64
import gzip
import json
import re


def box(page, title):
    return page.locator(".node").filter(has=page.get_by_text(title, exact=True))


def section(page, title):
    """The text of each cell, row by row."""
    found = page.locator("#panel section").filter(has=page.locator("h3", has_text=re.compile(f"{title}$")))
    return found.locator(".row").evaluate_all("rows => rows.map(row => [...row.children].map(c => c.textContent))")


def follow(page, text):
    page.locator(f"#panel a:text-is('{text}')").first.click()


def search(page, query):
    page.fill("#search", query)
    page.press("#search", "Enter")


def trail(page):
    return page.locator("#trail > *").all_text_contents()


def selected(page):
    return page.locator(".selected text").first.text_content()


def go_back(page):
    page.evaluate("new Promise(done => { addEventListener('popstate', () => done()); history.back(); })")


def data_of(picture):
    return data_in(picture.html())


def data_in(html):
    packed = re.search(r'octet-stream">(.*?)<', html)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))
