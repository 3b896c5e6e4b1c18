import numpy as np
import pytest

from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.slices import Slice
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.diagnostics import FileError, GraphError
from graphtool.graph.graph import Graph
from graphtool.model.assets import asset_paths
from graphtool.model.saved_state import SavedTensor, saver_state
from graphtool.model.signatures import SignatureTensors
from graphtool.runtime.session import Session
from tests.builders import add, constant
from tests.stored_models import ANSWERS, METAS, MODELS, assert_answers, copied, load_model

FEEDS = ANSWERS["ref"][0]["feeds"]


def outputs(graph, key):
    return SignatureTensors(graph, key).outputs


def variables(*names):
    graph = Graph()
    for name in names:
        add(graph, name, "VariableV2", dtype="float32", shape=(2,))
    return graph


@pytest.mark.parametrize("name", ANSWERS)
def test_a_loaded_model_just_runs(name):
    graph = load_model(name)
    assert_answers(name, graph, Session(graph).run)


@pytest.mark.parametrize("name", ["ref", "flow"])
def test_a_bare_graph_still_finds_its_saver(name):
    model = load_model(name)
    assert_answers(name, model, Session(Graph.from_graph_def(model.as_graph_def()), checkpoint=MODELS / name).run)


@pytest.mark.parametrize("name", METAS)
def test_the_saver_tells_keys_and_slices(name):
    tensors = {state.node.name: state.tensors for state in saver_state(load_model(name)).values()}
    assert tensors["kernel"] == (SavedTensor("layer/weights"),)
    assert tensors["embedding/part_1"] == (SavedTensor("embedding", Slice.parse("6 2 3,3:0,2")),)


def test_without_a_saver_names_are_keys(tmp_path):
    prefix = write_checkpoint(tmp_path / "m", {"a": [1.0, 2.0]})
    assert Session(variables("a", "b"), checkpoint=prefix).run("a:0").tolist() == [1, 2]
    by_full_name = Session(variables("Variable"), checkpoint=MODELS / "flow")
    with pytest.raises(GraphError, match="no key 'Variable'"):  # Three variables had that name.
        by_full_name.run("Variable:0")


def test_only_what_a_step_needs_is_restored_and_only_once():
    graph = load_model("flow")
    session = Session(graph)
    assert [session.run(outputs(graph, "count"))["calls"] for _ in range(2)] == [11, 12]
    assert len(session.resources) == 1


def test_all_missing_keys_and_mismatches_come_at_once(tmp_path):
    tensors = {"layer/kernel_weights": np.eye(2), "means": [0.0], "embedding": np.zeros((7, 2), np.float32)}
    session = Session(load_model("ref"), checkpoint=write_checkpoint(tmp_path / "m", tensors))
    with pytest.raises(GraphError) as raised:
        session.run("y:0", FEEDS)
    for phrase in (
        "no key 'mean'",
        "mean 'means'?",
        "no key 'layer/weights'",
        "[6,2], but 'embedding' is float32 [7,2]",
    ):
        assert phrase in str(raised.value)


def test_an_initializer_needs_no_key(tmp_path):
    graph = variables("a")
    constant(graph, "start", [3.0, 4.0])
    add(graph, "init", "Assign", "a", "start")
    session = Session(graph, checkpoint=write_checkpoint(tmp_path / "m", {"other": 1}))
    session.run("init")
    assert session.run("a:0").tolist() == [3, 4]


def test_updates_never_reach_the_files():
    session = Session(load_model("ref"))
    before = session.run("mean:0")
    session.run("y:0", {**FEEDS, "training:0": True})
    assert (session.run("mean:0") != before).all() and (Checkpoint(MODELS / "ref")["mean"] == before).all()


@pytest.mark.parametrize(("prefix", "is_found"), [("model-20", True), ("another", False)])
def test_a_meta_file_takes_a_later_step_but_no_stranger(tmp_path, prefix, is_found):
    folder = copied("ref", tmp_path)
    (folder / "checkpoint").unlink()
    for suffix in (".index", ".data-00000-of-00001"):
        (folder / f"model{suffix}").rename(folder / f"{prefix}{suffix}")
    session = Session(load_model("ref", tmp_path))
    if is_found:
        assert session.run("mean:0").shape == (2,)
    else:
        with pytest.raises(GraphError, match="uninitialized"):
            session.run("mean:0")


def test_a_saved_model_without_its_variables_names_them(tmp_path):
    (copied("flow", tmp_path) / "variables/variables.index").unlink()
    graph = load_model("flow", tmp_path)
    with pytest.raises(FileError, match=r"variables\.index"):
        Session(graph).run(outputs(graph, "count"))


def test_assets_are_read_and_only_the_needed_initializers_run(tmp_path):
    (copied("lookup", tmp_path) / "assets/words.txt").unlink()
    graph = load_model("lookup", tmp_path)
    session = Session(graph)
    assert sorted(path.name for path in asset_paths(graph).values()) == ["greeting.txt", "words.txt"]
    assert session.run(outputs(graph, "greet"))["text"] == b"hello"
    for _ in range(2):
        with pytest.raises(GraphError, match=r"words\.txt"):
            assert_answers("lookup", graph, session.run)


@pytest.mark.parametrize("escape", ["../../secret.txt", "absolute", "link"])
def test_an_asset_that_leaves_the_folder_is_refused(tmp_path, escape):
    secret = tmp_path / "secret.txt"
    secret.write_text("secret")
    (copied("lookup", tmp_path) / "assets/link").symlink_to(secret)
    graph = load_model("lookup", tmp_path)
    graph.meta.asset_file_def[0].filename = str(secret) if escape == "absolute" else escape
    with pytest.raises(GraphError, match="leaves the model's folder"):
        Session(graph)
