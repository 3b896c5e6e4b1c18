import sys
from pathlib import Path

import pytest

from tests.view.page.reading import data_in
from tests.view.pictures import svg_texts

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "samples/models/digits.pb"


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.svg", b"<svg"),
        ("a.PNG", b"\x89PNG"),
        ("a.html", b"<!DOCTYPE html>"),
        ("a.dot", b"digraph"),
        ("a.gv", b"digraph"),
        ("new/a.mmd", b"flowchart"),
    ],
)
def test_the_suffix_names_the_format(cli, name, start):
    assert cli("view", DIGITS, "-o", name).stderr == f"Wrote {name}\n"
    assert Path(name).read_bytes().startswith(start)


def test_a_pipe(cli):
    result = cli("view", "-", "-o", "-", "--to", "mermaid", "--horizontal", stdin=DIGITS.read_bytes())
    assert result.stdout.startswith("flowchart LR")


def test_an_import_against_the_original(cli):
    into = ("--into", DIGITS.with_name("preprocess.pbtxt"), "--name", "", "--map", "pixels=scaled", "--prune")
    cli("import", DIGITS, *into, "-o", "joined.pb")
    cli("view", "joined.pb", "--against", DIGITS, "--around", "hidden/MatMul", "--radius", "1", "-o", "a.svg")
    texts = set(svg_texts(Path("a.svg").read_text(encoding="utf-8")))
    assert {"scaled", "pixels", "added", "removed", "rewired"} <= texts
    assert "rows" not in texts


@pytest.mark.parametrize("model", sorted(path.parent.name for path in ROOT.glob("tests/models/*/saved_model.pb")))
def test_saved_models_are_drawn(cli, model):
    for options in ((), ("--stored",), ("--inline",)):
        cli("view", ROOT / "tests/models" / model, *options, "-o", "a.svg")
        texts = svg_texts(Path("a.svg").read_text(encoding="utf-8"))
        assert "Placeholder" in texts
        assert not any("error" in text for text in texts)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-o", "a.jpg"], 2, ".svg"),
        (["-o", "-"], 2, "--to"),
        (["-o", "a.svg", "--around", "hiden/Relu"], 1, "did you mean 'hidden/Relu'"),
        (["-o", "a.svg", "--function", "f"], 1, "not in the graph's library"),
        (["-o", "a.svg", "--radius", "3"], 2, "needs --around"),
        (["-o", "a.svg", "--max-boxes", "5000"], 2, "1,000"),
        (["-o", "a.svg", "--against", "absent.pb"], 2, "absent.pb"),
    ],
)
def test_bad_input_writes_nothing(cli, arguments, status, message):
    assert message in cli("view", DIGITS, *arguments, status=status).stderr
    assert not list(Path().iterdir())


def test_text_formats_need_no_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    cli("view", DIGITS, "-o", "a.dot")
    cli("view", DIGITS, "-o", "a.mmd")
    assert "'view' extra" in cli("view", DIGITS, "-o", "a.svg", status=2).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["a.dot", "a.mmd"]


def test_a_page_gives_hints_in_the_commands_words(cli):
    Path("pinned.pbtxt").write_text('node { name: "n" op: "NoOp" device: "/gpu:0" }')
    cli("view", "pinned.pbtxt", "-o", "a.html")
    assert "graphtool edit --clear-devices" in str(data_in(Path("a.html").read_text(encoding="utf-8")))
