import json

import numpy as np
import pytest
import safetensors.numpy

from graphtool.checkpoint.objects import read_object_graph
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.writer import write_checkpoint
from tests.stored_models import GRID, MODELS, copied, flip_byte


def test_list_shows_sizes(cli):
    assert cli("checkpoint", "list", MODELS / "sharded").stdout.splitlines()[1].split() == [
        *("grid", "float32", "[200,3]", "2.3", "KiB")
    ]
    listed = json.loads(cli("checkpoint", "list", MODELS / "sharded", "--json").stdout)
    assert listed["tensors"]["grid"] == {"dtype": "float32", "shape": [200, 3], "bytes": 2400, "slices": 2}


def test_list_needs_only_the_index_and_keeps_keys_harmless(cli, tmp_path):
    write_checkpoint("m", {"a\x1b[2J": 1})
    (tmp_path / "m.data-00000-of-00001").unlink()
    result = cli("checkpoint", "list", "m")
    assert r"a\x1b[2J" in result.stdout and "warning[damaged-checkpoint]" in result.stderr
    cli("checkpoint", "list", "m", "--verify", status=2)


def test_export_to_npz(cli):
    assert "left out: 'variant'" in cli("checkpoint", "export", MODELS / "types", "-o", "w.npz").stderr
    arrays = np.load("w.npz")
    assert arrays["bfloat16"].dtype == np.float32 and arrays["bfloat16"].tolist() == [0, 1, 100]
    assert arrays["string"][1] == b"oak" and arrays["empty"].shape == (0, 3)


def test_export_to_safetensors(cli):
    warning = cli("checkpoint", "export", MODELS / "types", "-o", "w.safetensors").stderr
    assert "'complex128', 'string', 'variant'" in warning
    with safetensors.safe_open("w.safetensors", "np") as file:
        assert file.get_slice("bfloat16").get_dtype() == "BF16" and file.get_tensor("scalar") == 2.5
    cli("checkpoint", "export", MODELS / "sharded", "-o", "w.safetensors")
    np.testing.assert_array_equal(safetensors.numpy.load_file("w.safetensors")["grid"], GRID)


@pytest.mark.parametrize("command", ["export", "rename"])
def test_damage_names_every_key_and_writes_nothing(cli, tmp_path, command):
    write_checkpoint("in/m", {"a": 1, "b": 2, "c": 3})
    for position in (0, 32):
        flip_byte(tmp_path / "in/m.data-00000-of-00001", position)
    assert "this concerns 'a', 'c'" in cli("checkpoint", command, "in", "-o", "w.npz", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_rename_substitutes_in_order_and_drops(cli, tmp_path):
    folder = copied("sharded", tmp_path)
    options = "--sub", r"^(g)(?=rid)=\1_", "--sub", "rid=", "--drop", "y1$", "--drop", "typo"
    result = cli("checkpoint", "rename", folder, *options, "--dry-run", "-o", folder / "model")
    assert result.stdout.splitlines() == ["grid -> g_", "only1 -> (dropped)"]
    assert "'typo' matches no key" in result.stderr and "grid" in Checkpoint(folder)
    cli("checkpoint", "rename", folder, *options, "-o", folder / "model")
    assert list(Checkpoint(folder)) == ["g_", "only0"]
    np.testing.assert_array_equal(Checkpoint(folder)["g_"], GRID)


@pytest.mark.parametrize(
    ("rule", "status", "message"),
    [
        (r"\d=", 1, "'only0', 'only1' would share the key 'only'"),
        ("grid=", 1, "empty key"),
        ("(=x", 2, "malformed"),
        (r"g=\3", 2, "malformed"),
        ("grid", 2, "REGEX=REPLACEMENT"),
    ],
)
def test_rename_refuses(cli, tmp_path, rule, status, message):
    assert message in cli("checkpoint", "rename", MODELS / "sharded", "--sub", rule, "-o", "m", status=status).stderr
    assert not list(tmp_path.iterdir())


def test_the_object_graph_follows_renames(cli):
    def keys(prefix):
        return {item.checkpoint_key for node in read_object_graph(Checkpoint(prefix)).nodes for item in node.attributes}

    cli("checkpoint", "rename", MODELS / "flow", "--sub", "^=net/", "--drop", "^calls", "-o", "m")
    assert keys("m") == {f"net/{name}/.ATTRIBUTES/VARIABLE_VALUE" for name in ("rows", "scale")}
    cli("checkpoint", "rename", MODELS / "lookup", "--sub", "^=net/", "-o", "m")
    assert keys("m") == {f"net/{key}" for key in keys(MODELS / "lookup")}


def test_diff_exits_1_when_they_differ(cli):
    write_checkpoint("a", {"w": [1.0, 2.0]})
    write_checkpoint("b", {"w": [1.0, 2.25]})
    assert "1 of 2 elements, by up to 0.25" in cli("checkpoint", "diff", "a", "b", status=1).stdout
    assert json.loads(cli("checkpoint", "diff", "a", "b", "--atol", "0.3", "--json").stdout)["same"]
