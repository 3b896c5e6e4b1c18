import numpy as np
import pytest

from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY
from graphtool.checkpoint.reader import Checkpoint
from graphtool.compare.checkpoints import compare_checkpoints
from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.inference.engine import Inference
from graphtool.runtime.session import Session
from graphtool.tensors import dtypes
from tests.builders import add, constant
from tests.stored_models import GRID, MODELS, load_model


def node_of(op, *values, **attrs):
    graph = Graph()
    return add(graph, "op", op, *(constant(graph, f"in{i}", value).name for i, value in enumerate(values)), **attrs)


def run(op, *values, allow_io=True, **attrs):
    node = node_of(op, *values, **attrs)
    return Session(node.graph, allow_io=allow_io).run(node.outputs or node)


@pytest.mark.parametrize("name", ["ref", "flow"])
def test_a_models_own_saver_saves_and_restores(tmp_path, name):
    graph = load_model(name)
    saver, session = graph.meta.saver_def, Session(graph, allow_io=True)
    feeds = {saver.filename_tensor_name: str(tmp_path / "m")}
    session.run(saver.save_tensor_name, feeds)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.data-00000-of-00001", "m.index"]
    changes = compare_checkpoints(Checkpoint(MODELS / name), Checkpoint(tmp_path))
    assert {change.key for change in changes} <= {OBJECT_GRAPH_KEY}  # The saver holds a shorter one.
    graph.origin = None
    fresh = Session(graph, allow_io=True)
    fresh.run(saver.restore_op_name, feeds)
    assert all((cell.value == session.resources[key].value).all() for key, cell in fresh.resources.items())


def test_v1_files_round_trip(tmp_path):
    path = str(tmp_path / "m")
    run(
        "SaveSlices",
        path,
        ["grid", "word"],
        ["200 3 0,130:-", ""],
        GRID[:130],
        "oak",
        T=[dtypes.float32, dtypes.string],
    )
    np.testing.assert_array_equal(run("RestoreSlice", path, "grid", "200 3 3,2:-", dt="float32")[0], GRID[3:5])
    assert run("Restore", path, "word", dt="string")[0] == b"oak"
    run("Save", path, ["word"], "elm", T=[dtypes.string])
    assert run("Restore", path, "word", dt="string")[0] == b"elm"


@pytest.mark.parametrize(
    ("prefix", "key", "message"),
    [("model", "grid", "not int32"), ("model", "grip", "mean 'grid'"), ("x", "a", "no check")],
)
def test_restoring_says_what_is_wrong(prefix, key, message):
    with pytest.raises(GraphError, match=message):
        run("RestoreV2", str(MODELS / "sharded" / prefix), [key], [""], dtypes=["int32"])


def test_plain_files(tmp_path):
    path = str(tmp_path / "new/a.txt")
    run("WriteFile", path, b"\0text")
    assert run("ReadFile", path)[0].item() == b"\0text"
    assert run("MatchingFiles", str(tmp_path / "*/*.txt"))[0].tolist() == [path.encode()]
    assert run("ShardedFilename", "m", 1, 12)[0] == b"m-00001-of-00012"
    assert run("ShardedFilespec", "m", 12)[0] == b"m-?????-of-00012"
    with pytest.raises(GraphError, match="not a regular file"):
        run("ReadFile", str(tmp_path))


@pytest.mark.parametrize(
    ("op", "values", "attrs"),
    [
        ("ReadFile", [], {}),
        ("MatchingFiles", [], {}),
        ("WriteFile", ["text"], {}),
        ("SaveV2", [["a"], [""], 1], {"dtypes": ["int32"]}),
        ("Save", [["a"], 1], {"T": ["int32"]}),
        ("RestoreV2", [["a"], [""]], {"dtypes": ["int32"]}),
    ],
)
def test_no_file_is_touched_without_leave(tmp_path, op, values, attrs):
    with pytest.raises(GraphError, match="`allow_io=`"):
        run(op, str(tmp_path / "m"), *values, allow_io=False, **attrs)
    assert not list(tmp_path.iterdir())


def test_shapes_come_from_the_slices():
    node = node_of("RestoreV2", "m", ["a", "b"], ["", "10 4 2,5:-"], dtypes=["int32", "int32"])
    assert [fact.dims for fact in Inference(node.graph).facts(node)] == [None, (5, 4)]
    node = node_of("SaveV2", "m", ["a", "b"], ["", ""], 1, dtypes=["int32"])
    assert node in Inference(node.graph).cover([node]).faults
