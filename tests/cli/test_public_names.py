"""import-linter holds the commands to the public packages. This holds them to the names that those list."""

import ast
import importlib
from pathlib import Path

import graphtool_cli


def test_the_commands_import_only_listed_names():
    trees = (ast.parse(path.read_bytes()) for path in Path(graphtool_cli.__file__).parent.rglob("*.py"))
    imports = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    used = {(x.module, alias.name) for x in imports if x.module.split(".")[0] == "graphtool" for alias in x.names}
    unlisted = {pair for pair in used if pair[1] not in getattr(importlib.import_module(pair[0]), "__all__", ())}
    assert unlisted == {("graphtool", "proto")}  # TensorFlow's own messages, for annotations.
