"""Every command that reads a graph, on every hostile file: an answer or a refusal, and nothing but text."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from graphtool.runtime import limits
from graphtool.validate import trial
from graphtool_cli.main import main
from tests import hostile_files as hostile

COMMANDS = [
    "chain {} plain.pb -o chained",
    "convert {} -o served --input x=x --output y=y",
    "convert {} -o out.pbtxt",
    "convert {} -o out.graphml",
    "copy {} y -o out.pb",
    "diff {} plain.pb",
    "diff {} plain.pb --run --timeout 0.2",
    "edit {} --fix x=1 -o out.pb",
    "extract {} --output y -o out.pb",
    "freeze {} --output y -o out.pb",
    "import {} -o out.pb",
    "inspect {}",
    "inspect {} --tensors --node y --find *",
    "optimize {} --output y -o out.pb",
    "query {} --ancestors y",
    "query {} --cuts",
    "query {} --match x=*",
    "repair {} -o out.pb",
    "run {} --feed x=1 --fetch y",
    "textconv {}",
    "validate {} --run",
    "validate {} --format github",
    "view {} -o out.svg",
    "view {} --inline -o out.html",
]
# What running each graph ends with.
GRAPHS = {
    hostile.vast_constant: "tensor-too-large",
    hostile.vast_fill: "tensor-too-large",
    hostile.self_call: "call-depth",
    hostile.branching_calls: "iteration-limit",
    hostile.endless_loop: "iteration-limit",
    hostile.hostile_names: None,
}
NESTED = [hostile.nested_binary, hostile.nested_text, hostile.nested_json]


@pytest.fixture
def answer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trial, "TRIAL_SECONDS", 0.2)
    monkeypatch.setattr(limits, "USUAL_ITERATIONS", 1000)
    monkeypatch.setattr(limits, "USUAL_SECONDS", 0.1)
    Path("plain.pb").write_bytes(hostile.content(lambda: hostile.vast_constant(3)))

    def run(command, make):
        Path("hostile.pb").write_bytes(hostile.content(make))
        return CliRunner().invoke(main, command.format("hostile.pb").split(), catch_exceptions=False, color=False)

    return run


def test_no_command_is_left_out():
    assert set(main.list_commands(None)) - {command.split()[0] for command in COMMANDS} == {"checkpoint", "ops"}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("make", GRAPHS)
def test_a_hostile_graph(answer, make, command):
    result = answer(command, make)
    assert result.exit_code in (0, 1), result.output
    assert "out of memory" not in result.output
    if command.startswith("run") and GRAPHS[make]:
        assert f"error[{GRAPHS[make]}]" in result.stderr
    for line in result.output.split("\n"):
        assert line.isprintable()
        assert not line.lstrip().startswith(("::error::", "##["))
    for file in Path().glob("out.*"):
        assert file.stat().st_size < 2**23
        if file.suffix == ".svg":
            assert not any(element.tag.endswith("script") for element in ElementTree.parse(file).iter())
        if file.suffix == ".html":
            assert "<script>alert" not in file.read_text(encoding="utf-8")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("make", NESTED)
def test_nested_messages(answer, make, command):
    result = answer(command, make)
    if command.startswith("textconv"):  # An error would stop `git diff`, so the file counts as no model.
        assert result.exit_code == 0, result.output
    else:
        assert (result.exit_code, "nest more than 100 deep" in result.output) == (2, True), result.output
