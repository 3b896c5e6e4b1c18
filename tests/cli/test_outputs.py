"""What a command may and may not replace."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from graphtool import load, load_checkpoint, load_variable, save, write_checkpoint
from tests.builders import parse_graph
from tests.stored_models import MODELS, copied
from tests.system.faults import tree

CONSTANT = """node { name: "c" op: "Const" attr { key: "dtype" value { type: DT_STRING } }
                     attr { key: "value" value { tensor { dtype: DT_STRING string_val: "%s" } } } }"""
WRITERS = [("validate",), ("run", "--fetch", "c"), ("view", "--to", "dot")]


@pytest.fixture(autouse=True)
def graph_file(cli):
    save(parse_graph(CONSTANT % "a"), "g.pb")


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command[0])
@pytest.mark.parametrize(
    "name", ["g.pb", "binary", "text", "json", "meta", "damaged.pb", "ref/model.index", "ref/checkpoint", "data"]
)
def test_no_report_result_or_picture_replaces_a_model(cli, tmp_path, command, name):
    copied("ref", tmp_path)
    Path("damaged.pb").write_text("version https://git-lfs")
    for file, format in {"binary": "pb", "text": "pbtxt", "json": "json", "meta": "meta"}.items():
        save(load("g.pb"), file, to=format)
    before, name = tree(tmp_path), name.replace("data", "ref/model.data-00000-of-00001")
    assert "would replace a model's file" in cli(*command, "g.pb", "-o", name, status=2).stderr
    assert tree(tmp_path) == before


@pytest.mark.parametrize(
    "command",
    [*WRITERS, *(("validate", "--format", format) for format in ("json", "sarif", "junit", "github"))],
    ids=" ".join,
)
def test_an_earlier_output_is_replaced(cli, command):
    for _ in range(2):
        cli(*command, "g.pb", "-o", "output")


@pytest.mark.parametrize("name", ["flow/saved_model.pb", "flow/variables/variables.index"])
def test_a_lone_graph_does_not_replace_a_part_of_a_model(cli, tmp_path, name):
    copied("flow", tmp_path)
    assert "would replace" in cli("convert", "g.pb", "--to", "pb", "-o", name, status=2).stderr
    assert tree(tmp_path / "flow") == tree(MODELS / "flow")


def test_a_string_that_npz_would_shorten_is_refused(cli):
    save(parse_graph(CONSTANT % "a\\000"), "g.pb")
    write_checkpoint("m", {"c": b"a\0"})
    for command in (["run", "g.pb", "--fetch", "c"], ["checkpoint", "export", "m"]):
        assert "ends in a zero byte" in cli(*command, "-o", "r.npz", status=1).stderr
    assert not Path("r.npz").exists()


def test_the_key_that_safetensors_reserves_is_refused(cli):
    write_checkpoint("m", {"__metadata__": 1})
    assert "for itself" in cli("checkpoint", "export", "m", "-o", "w.safetensors", status=1).stderr


@pytest.mark.parametrize("name", ["ref", "ref/checkpoint", "ref/model.meta"])
def test_a_checkpoint_is_rewritten_in_place_by_any_of_its_names(cli, tmp_path, name):
    names = tree(copied("ref", tmp_path)).keys()
    assert "still asks for the old keys" in cli("checkpoint", "rename", name, "--sub", "^=new/", "-o", name).stderr
    assert all(key.startswith("new/") for key in load_checkpoint("ref"))
    assert tree(tmp_path / "ref").keys() == names


def test_a_copied_folder_does_not_stand_for_the_original_as_an_output(cli, tmp_path):
    original = copied("ref", tmp_path)
    (shutil.copytree(original, tmp_path / "copy") / "checkpoint").write_text(
        f'model_checkpoint_path: "{original.as_posix()}/model"'
    )
    cli("checkpoint", "rename", "copy", "--sub", "^=new/", "-o", "copy", status=2)
    assert tree(original) == tree(MODELS / "ref")


@pytest.mark.parametrize(
    "command",
    [
        "rename flow --sub ^=new/ -o flow",
        "rename flow --drop OBJECT -o flow/variables/variables",
        "rename ref -o flow/variables/variables.index",
        "average ref ref -o flow/variables/variables",
    ],
)
def test_a_saved_model_does_not_lose_the_keys_that_it_needs(cli, tmp_path, command):
    copied("ref", tmp_path)
    copied("flow", tmp_path)
    assert "variables of this SavedModel" in cli("checkpoint", *command.split(), status=2).stderr
    assert tree(tmp_path / "flow") == tree(MODELS / "flow")


def test_a_value_is_set_inside_a_saved_model(cli, tmp_path):
    (copied("flow", tmp_path) / "fingerprint.pb").write_text("stale")
    key, old = next((key, value) for key, value in load_checkpoint("flow").items() if value.dtype == np.float32)
    np.save("v.npy", old + 1)
    cli("checkpoint", "set", "flow", f"{key}=v.npy", "-o", "flow")
    np.testing.assert_array_equal(load_variable("flow", key), old + 1)
    assert tree(tmp_path / "flow").keys() == tree(MODELS / "flow").keys()


def test_values_are_typed_as_feeds_are(cli):
    write_checkpoint("m", {"step": 5, "on": False, "word": "a", "w": [[0.0, 0.0]]})
    cli("checkpoint", "set", "m", "step=0", "on=true", "word=x=y", "w=[[1, 2.5]]", "-o", "new")
    values = {key: value.tolist() for key, value in load_checkpoint("new").items()}
    assert values == {"step": 0, "on": True, "word": b"x=y", "w": [[1, 2.5]]}
    assert "given twice" in cli("checkpoint", "set", "m", "step=0", "step=1", "-o", "new", status=2).stderr


def test_a_pattern_gives_each_checkpoint_one_vote_in_an_average(cli):
    files = sorted(Path().glob(f"{write_checkpoint('a', {'v': 1.0})}.*"))
    result = cli("checkpoint", "average", *files, write_checkpoint("b", {"v": 4.0}), "-o", "mean")
    assert "1 tensor averaged over 2 checkpoints" in result.stderr
    assert load_variable("mean", "v") == 2.5
    cli("checkpoint", "average", "a", "a", "b", "-o", "mean")
    assert load_variable("mean", "v") == 2


def test_a_saved_model_is_written_into_the_working_folder(cli, tmp_path, monkeypatch):
    (tmp_path / "mounted/lost+found").mkdir(parents=True)
    monkeypatch.chdir("mounted")
    for name in ("flow", "lookup"):
        cli("convert", MODELS / name, "-o", ".")
    assert os.path.samefile(".", tmp_path / "mounted")  # noqa: PTH121
    assert tree(Path()).keys() == {"lost+found", *tree(MODELS / "lookup")}


@pytest.mark.parametrize("command", [["validate"], ["convert", "--to", "pbtxt"]])
def test_a_models_asset_is_not_replaced_but_a_file_beside_it_is(cli, tmp_path, command):
    shutil.copytree(MODELS / "lookup", tmp_path / "lookup")
    asset = next((tmp_path / "lookup/assets").iterdir())
    words, mine = asset.read_bytes(), asset.with_name("my_report.txt")
    mine.write_text("old")
    assert "would replace" in cli(*command, "lookup", "-o", str(asset), status=2).stderr
    cli(*command, "lookup", "-o", str(mine))
    assert asset.read_bytes() == words
    assert mine.read_text() != "old"
