"""The examples in the README, the docs and the public docstrings run, and print what they show."""

import doctest
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import graphtool

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LENIENT = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, text) for language, text in blocks if language in ("console", "pycon", "python")]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("COLUMNS", "120")
    graphtool.reset_default_graph()


def check_console(text):
    for command, shown in COMMAND.findall(text):
        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
        status = re.search(r"# exits (\d)$", command)
        assert done.returncode == (int(status[1]) if status else 0), f"{command}\n{done.stdout}"
        if shown.strip():
            assert doctest.OutputChecker().check_output(shown, done.stdout, LENIENT), f"{command}\n{done.stdout}"


def check_doctest(text, names, label):
    example = doctest.DocTestParser().get_doctest(text, names, label, None, 0)
    assert not doctest.DocTestRunner(optionflags=LENIENT).run(example, clear_globs=False).failed
    names.update(example.globs)


@pytest.mark.skipif(os.name != "posix", reason="the examples are typed for a POSIX shell")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_examples_hold(page, checkout):
    names = {"__name__": "example"}
    for language, text in examples(page):
        if language == "console":
            check_console(text)
        elif language == "pycon":
            check_doctest(text, names, page.name)
        else:
            exec(compile(text, page.name, "exec"), names)


@pytest.mark.parametrize("name", graphtool.__all__)
def test_a_public_name_is_documented_and_its_examples_hold(name, checkout):
    text = inspect.getdoc(getattr(graphtool, name))
    assert text
    check_doctest(text, {"graphtool": graphtool}, name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
