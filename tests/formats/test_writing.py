import os
import shutil
from pathlib import Path

import pytest
from google.protobuf import text_format

from graphtool import FileError, GraphError, Session, UsageError, load, proto, save
from graphtool.formats import limits
from tests.builders import parse_graph
from tests.stored_models import MODELS, assert_answers, copied, load_model

ODD = """
node { name: "b" op: "Unheard" input: "^a" input: "gone:2" input: "a:0" device: "/cpu:0"
       attr { key: "z" value { f: nan } } attr { key: "a" value { list { f: [0.1, -0.0, 1e-45] s: "\\377" } } }
       experimental_debug_info { original_node_names: "old" } }
node { name: "a" op: "NoOp" attr { key: "empty" value {} } } node { name: "a" op: "NoOp" }
library { function { signature { name: "f" } } gradient { function_name: "f" gradient_func: "g" } }
versions { producer: 5 min_consumer: 2 bad_consumers: 3 }
"""
UNKNOWN = b"\xfa\x3f\x03new"  # Field 1023.


def canonical(kind, data):
    return kind.FromString(data).SerializeToString(deterministic=True)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["a.pb", "a.pbtxt", "a.json", "a.meta", "a.meta.pbtxt", "a.meta.json", "a"])
def test_an_invalid_graph_comes_back_from_every_format(name):
    assert save(parse_graph(ODD), name) == []
    expected = text_format.Parse(ODD, proto.GraphDef()).SerializeToString(deterministic=True)
    assert load(name).as_graph_def().SerializeToString(deterministic=True) == expected


def test_unknown_fields_stay_in_binary_and_are_reported_in_text():
    model = proto.SavedModel.FromString((MODELS / "flow/saved_model.pb").read_bytes())
    meta = model.meta_graphs[0]
    node, function = meta.graph_def.node[0], meta.graph_def.library.function[0]
    for part in (model, meta, meta.graph_def, node, node.attr["dtype"], function, function.node_def[0]):
        part.MergeFromString(UNKNOWN)
    (copied("flow", Path()) / "saved_model.pb").write_bytes(model.SerializeToString())
    save(load("flow"), "out")
    written = Path("out/saved_model.pb").read_bytes()
    assert canonical(proto.SavedModel, written) == model.SerializeToString(deterministic=True)
    assert "unknown here" in save(load("flow"), "out.meta.pbtxt")[0].message


@pytest.mark.parametrize("name", ["a.meta.pbtxt", "a.meta.json", "a"])
def test_a_meta_graph_comes_back_whole_and_runs(name):
    graph = load_model("functional")
    assert save(graph, name) == []
    again = load(name)
    again.meta.meta_info_def.ClearField("tags")
    assert (again.meta, again.as_graph_def()) == (graph.meta, graph.as_graph_def())
    assert_answers("functional", again, Session(again).run)


@pytest.mark.parametrize("suffix", ["pb", "pbtxt", "json"])
def test_equal_graphs_give_equal_bytes(suffix):
    attrs = [f"attr {{ key: '{key}' value {{ i: 1 }} }}" for key in "abcdefgh"]
    for name, order in (("one", attrs), ("two", attrs[::-1])):
        inner = f"attr {{ key: 'f' value {{ func {{ {' '.join(order)} }} }} }}"
        Path(name).write_text(f"node {{ name: 'n' op: 'X' {' '.join(order)} {inner} }}")
        save(load(name), f"{name}.{suffix}")
    assert Path(f"one.{suffix}").read_bytes() == Path(f"two.{suffix}").read_bytes()


def test_a_saved_model_keeps_its_variables_assets_and_other_meta_graphs(tmp_path):
    file = copied("lookup", tmp_path) / "saved_model.pb"
    model = proto.SavedModel.FromString(file.read_bytes())
    model.meta_graphs.insert(0, proto.MetaGraphDef(meta_info_def={"tags": ["train"]}, graph_def={}))
    file.write_bytes(model.SerializeToString())
    assert save(load("lookup"), "out") == []
    before, after = contents(tmp_path / "lookup"), contents(tmp_path / "out")
    assert proto.SavedModel.FromString(after.pop("saved_model.pb")) == model
    assert after == {name: data for name, data in before.items() if name.startswith(("assets", "variables"))}


@pytest.mark.parametrize("target", ["lookup", "lookup/saved_model.pb"])
def test_a_saved_model_is_written_over_itself(tmp_path, target):
    copied("lookup", tmp_path)
    Path("lookup/notes.txt").write_text("mine")
    Path("lookup/fingerprint.pb").write_text("stale")
    graph = load(target)
    graph.add_node("added", "NoOp")
    save(graph, target)
    again = load("lookup")
    assert_answers("lookup", again, Session(again).run)
    assert "added" in again
    assert sorted(path.name for path in Path("lookup").iterdir()) == [
        "assets",
        "notes.txt",
        "saved_model.pb",
        "variables",
    ]


def test_what_a_graphdef_cannot_hold_is_reported():
    [warning] = save(load_model("lookup"), "a.pb")
    assert all(part in warning.message for part in ("signatures", "2 assets", "object graph", "variable values"))


def test_weights_saved_at_a_step_follow_their_meta_file(tmp_path):
    folder = copied("ref", tmp_path)
    (folder / "checkpoint").unlink()
    for file in [*folder.glob("model.index"), *folder.glob("model.data*")]:
        file.rename(folder / f"model-30{file.suffix}")
    names = sorted(contents(folder))
    assert save(load("ref/model.meta"), "out") == save(load("ref/model.meta"), "ref/model.meta") == []
    assert_answers("ref", graph := load("out"), Session(graph).run)
    assert sorted(contents(folder)) == names


def test_another_checkpoint_is_never_overwritten(tmp_path):
    other = copied("resource", tmp_path)
    (other / "model.index").write_bytes(b"of another model")
    before = contents(other)
    with pytest.raises(FileError, match="another checkpoint is at"):
        save(load_model("ref"), other / "model.meta")
    assert contents(other) == before


def test_variables_without_values_are_reported():
    save(load_model("ref"), "bare.pb")
    assert "no values for its" in save(load("bare.pb"), "out")[0].message


@pytest.mark.parametrize("target", ["ref/model.meta", "new.meta", "lookup"])
def test_a_failed_write_changes_nothing(tmp_path, monkeypatch, target):
    def full_disk(*_arguments):
        raise OSError(28, "No space left on device")

    copied("lookup", tmp_path)
    Path("ref").mkdir()
    Path("ref/model.meta").write_text("old")
    before = contents(tmp_path)
    monkeypatch.setattr(shutil, "copyfile", full_disk)
    with pytest.raises(FileError, match="No space left"):
        save(load_model("ref"), target)
    assert contents(tmp_path) == before


def test_a_graph_past_protobufs_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", 10)
    with pytest.raises(GraphError, match="larger than 2 GB"):
        save(parse_graph(ODD), "a.pb")
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("target", "error"), [("folder", FileError), ("folder/file", FileError), ("a.lite", UsageError), ("-", UsageError)]
)
def test_a_target_that_is_something_else_is_refused(tmp_path, target, error):
    Path("folder").mkdir()
    Path("folder/file").write_text("mine")
    with pytest.raises(error):
        save(parse_graph(ODD), target)
    assert contents(tmp_path) == {"folder/file": b"mine"}


@pytest.mark.parametrize("way", ["parent", "absolute", "link", "linked folder"])
def test_an_asset_that_leaves_the_folder_is_refused(tmp_path, way):
    assets = copied("lookup", tmp_path) / "assets"
    outside = shutil.copytree(assets, tmp_path / "outside")
    graph = load("lookup")
    if way == "link":
        (assets / "words.txt").unlink()
        (assets / "words.txt").symlink_to(outside / "words.txt")
    elif way == "linked folder":
        shutil.rmtree(assets)
        assets.symlink_to(outside)
    else:
        path = str(outside / "words.txt")
        graph.meta.asset_file_def[0].filename = path if way == "absolute" else os.path.relpath(path, assets)
    with pytest.raises(GraphError, match="leaves the model's folder"):
        save(graph, "out")
    assert not Path("out").exists()
