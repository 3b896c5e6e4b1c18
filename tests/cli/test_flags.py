"""The library names no flag, and each argument that it names is printed as an option that exists."""

import ast
import re
from pathlib import Path

import pytest

import graphtool
from graphtool_cli.flags import COMMANDS, OPTIONS, respelled
from tools.surface import commands

PACKAGE = Path(graphtool.__file__).parent
DIGITS = PACKAGE.parent / "samples/models/digits.pb"
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
# The exporter's advice is whole command lines, and foreign.py names the flags of another program.
EXEMPT = ("export", "formats/foreign.py")


def texts():
    for path in PACKAGE.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                yield path.relative_to(PACKAGE).as_posix(), node.value


def test_the_librarys_advice_becomes_options_that_exist():
    found = list(texts())
    assert [(file, text) for file, text in found if FLAG.search(text) and not file.startswith(EXEMPT)] == []
    printed = {flag for _, text in found if respelled(text) != text for flag in FLAG.findall(respelled(text))}
    assert printed <= {flag for each in commands() for option in each.command.params for flag in option.opts}
    assert [term for term in (*OPTIONS, *COMMANDS) if not any(f"`{term}`" in text for _, text in found)] == []


@pytest.mark.parametrize(
    ("argument", "option"),
    [
        ("`batch=0`", "--batch 0"),
        ("`drop_remainder=True`", "--drop-remainder"),
        ("`decimal=','`", "--decimal ,"),
        ("`image_range=(-1, 1)`", "--image-range -1,1"),
        ("`columns={'x:0': 'a'}`", "--column x:0=a"),
    ],
)
def test_an_arguments_value_is_printed_as_it_is_typed(argument, option):
    assert respelled(argument) == option


def test_python_gets_the_argument_and_the_command_its_option(cli):
    with pytest.raises(graphtool.GraphError, match="`random_feeds=`"):
        graphtool.run(graphtool.load(DIGITS))
    assert "--feed pixels=VALUE or --feeds FILE.npz, or try --random-feeds" in cli("run", DIGITS, status=1).output
    assert "change --deny-op" in cli("validate", DIGITS, "--deny-op", "Relu", "--json", status=1).output
