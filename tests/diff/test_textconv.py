"""The text for `git diff`, and the documented line that sets it up, with Git itself."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from graphtool import load, load_variable, proto, save, set_checkpoint_values
from graphtool.diff import as_text
from tests.stored_models import MODELS

TOP = MODELS.parents[1]
SAMPLES = TOP / "samples" / "models"
NODES = """
node { name: "w" op: "Const" attr { key: "value" value { tensor {
  dtype: DT_FLOAT tensor_shape { dim { size: 100 } } float_val: [1, 2] } } } }
node { name: "y" op: "MatMul" input: ["w", "w"] }
"""


@pytest.fixture
def text_of(tmp_path):
    def convert(content):
        (tmp_path / "m.pb").write_bytes(content if isinstance(content, bytes) else content.encode())
        return as_text(tmp_path / "m.pb")

    return convert


def test_order_encoding_and_defaults_make_no_difference(text_of):
    graph_def = load(SAMPLES / "digits.pb").as_graph_def()
    turned = proto.GraphDef(node=reversed(graph_def.node), versions=graph_def.versions)
    assert text_of(str(turned)) == as_text(SAMPLES / "digits.pb")
    assert text_of(NODES.replace('"w"] ', '"w"] attr { key: "transpose_a" value { b: false } }')) == text_of(NODES)


@pytest.mark.parametrize("size", ["2", "100", "4000000000"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[1, 2]", "[1, 2.0000002]"),
        ('"w"]', '"w:1"]'),
        ('"w"]', '"w", "^w"]'),
        ('"w"]', '"w"] device: "/GPU:0"'),
        ('"w"]', '"w"] attr { key: "transpose_a" value { b: true } }'),
    ],
)
def test_a_change_is_one_line(text_of, size, old, new):
    text = NODES.replace("100", size)
    before, after = text_of(text).splitlines(), text_of(text.replace(old, new)).splitlines()
    assert [first != second for first, second in zip(before, after, strict=True)].count(True) == 1


def test_functions_that_are_only_numbered_anew(text_of):
    graph_def = str(load(MODELS / "flow").as_graph_def())
    renumbered = re.sub(
        r'(name: "(?:__inference|while_(?:body|cond)|cond_(?:true|false))\w*?_)(\d\d+")', r"\g<1>9\2", graph_def
    )
    assert renumbered != graph_def
    assert text_of(renumbered) == text_of(graph_def)


def test_each_meta_graph_is_shown(text_of):
    entries = [
        f'meta_graphs {{ meta_info_def {{ tags: "{tag}" }} graph_def {{ {NODES} }} }}' for tag in ("train", "eval")
    ]
    assert re.findall(r"tags \['(\w+)'\]", text_of("".join(entries))) == ["eval", "train"]


@pytest.mark.parametrize(
    "content", [b"", b"\xff\1\2", (SAMPLES / "digits.pb").read_bytes()[:-9], b"\x1f\x8b\0"], ids=len
)
def test_another_binary_file_gives_its_digest(text_of, content):
    assert re.fullmatch(rf"{len(content):,} bytes, sha256:\w{{64}}\n", text_of(content))


def test_text_stays_text_and_harmless(text_of):
    assert text_of("version https://git-lfs\noid 1\n") == "version https://git-lfs\noid 1\n"
    assert "a\\x1b[2J\\nb = " in text_of(r'node { name: "a\033[2J\nb" op: "NoOp" }')


@pytest.mark.skipif(not (shutil.which("git") and shutil.which("sh")), reason="needs Git and a shell")
def test_git_diff(tmp_path):
    command = tmp_path / "bin" / "graphtool"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m graphtool_cli "$@"\n')
    command.chmod(0o755)
    path = f"{command.parent}{os.pathsep}{os.environ['PATH']}"
    own = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment = own | {"PATH": path, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    folder = shutil.copytree(SAMPLES / "head", tmp_path / "repository" / "head").parent

    def shell(line):
        return subprocess.run(["sh", "-c", line], cwd=folder, env=environment, check=True, capture_output=True).stdout

    [setup] = re.findall(r"(?m)^git config diff.*", (TOP / "docs/validate.md").read_text(encoding="utf-8"))
    (folder / "other.pb").write_bytes(b"\xff\1")
    save(graph := load(SAMPLES / "digits.pb"), folder / "digits.pb")
    shell(f"git init -q && {setup} && git add -A")

    (folder / "other.pb").write_bytes(b"\xff\2")
    graph.update_node(graph["hidden/Relu"], op="Elu")
    save(graph, folder / "digits.pb")
    key = next(
        line.split()[0] for line in as_text(folder / "head/variables/variables.index").splitlines() if "float" in line
    )
    set_checkpoint_values(
        folder / "head", {key: load_variable(folder / "head", key) + 1}, folder / "head/variables/variables"
    )

    changed = re.findall(r"(?m)^\+(?!\+)(.*)", shell("git diff").decode())
    assert changed[0] == "hidden/Relu = Elu(hidden/BiasAdd) T=float32"
    assert [line.split()[0] for line in changed if "crc32c" in line] == [key]
    assert [line for line in changed if line.startswith("2 bytes, sha256:")]
    assert len(changed) == 4  # The last is the data file's digest.
