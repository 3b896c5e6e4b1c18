"""TensorBoard logs. Those in tests/models/logs were written by TensorFlow; see tools/record_event_logs.py."""

import gzip
import struct

import pytest

from graphtool import FileError, GraphError, Session, load, proto
from graphtool.proto.fields import delimited
from graphtool.system import archives
from graphtool.validate import validate
from tests.record_files import framed
from tests.stored_models import MODELS

LOGS = MODELS / "logs"


def event(number, content):
    return b"".join([b"\x09", struct.pack("<d", 1.7e9), b"\x10\x80\x01", *delimited(number, [content])])


def graph_event(name):
    return event(4, proto.GraphDef(node=[proto.NodeDef(name=name, op="NoOp")]).SerializeToString())


START, SCALAR = event(3, b"brain.Event:2"), event(5, b"\n\x06\n\x04loss")


@pytest.fixture
def logged(tmp_path):
    def write(*events, name="events.out.tfevents.1", cut=None):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(framed(START, *events)[:cut])
        return tmp_path / name

    return write


@pytest.mark.parametrize("path", [LOGS / "v1", LOGS / "v1/events.out.tfevents.1"])
def test_a_v1_log_runs(path):
    assert Session(load(path)).run("y:0", {"x:0": [1, 2]}).tolist() == [2, 3]


def test_a_compressed_log_on_standard_input(cli):
    content = gzip.compress((LOGS / "v1/events.out.tfevents.1").read_bytes())
    assert "TensorBoard event log" in cli("inspect", "-", stdin=content).stdout


@pytest.mark.parametrize(("tag", "result"), [("double", [-2, 6]), ("rectify", [0, 3])])
def test_a_trace_is_a_graph_that_runs(tag, result):
    graph = load(LOGS / "traces", tag)
    assert not validate(graph)
    assert Session(graph).run("Identity:0", {"x:0": [-1, 3]}).tolist() == result


def test_several_traces_are_listed_without_the_eager_ops():
    with pytest.raises(FileError, match=r"`tags=`: 'double', 'rectify'$"):
        load(LOGS / "traces")
    with pytest.raises(GraphError, match="'triple'"):
        load(LOGS / "traces", "triple")


def test_a_meta_graph_keeps_its_collections(logged):
    graph = load(logged(graph_event("a"), event(9, (MODELS / "ref/model.meta").read_bytes())))
    assert "variables" in graph.meta.collection_def


def test_the_newest_graph_counts(logged):
    assert list(load(logged(graph_event("old"), SCALAR, graph_event("new"))).names) == ["new"]
    logged(graph_event("restarted"), name="events.out.tfevents.2")
    folder = logged(SCALAR, name="events.out.tfevents.3").parent
    assert list(load(folder).names) == ["restarted"]


def test_a_log_that_is_still_being_written(logged):
    assert list(load(logged(graph_event("a"), SCALAR, cut=-7)).names) == ["a"]
    with pytest.raises(FileError, match="cut short"):
        load(logged(graph_event("a"), cut=-7))


def test_a_compressed_log_has_a_limit(logged, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 2**16)
    path = logged(graph_event("a"), event(5, bytes(2**22)))
    path.write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(FileError, match="unpacks to more than"):
        load(path.parent)


def test_a_folder_of_runs(logged, tmp_path):
    logged(graph_event("a"), name="train/events.out.tfevents.1")
    logged(SCALAR, name="validation/events.out.tfevents.1")
    assert list(load(tmp_path).names) == ["a"]
    logged(graph_event("b"), name="eval/events.out.tfevents.1")
    with pytest.raises(FileError, match=r"2 TensorBoard runs(?s:.*)eval.*train"):
        load(tmp_path)


def test_runs_do_not_stand_in_for_a_folders_own_graphs(logged, tmp_path):
    logged(graph_event("a"), name="logs/events.out.tfevents.1")
    (tmp_path / "frozen.pb").touch()
    with pytest.raises(FileError, match=r"frozen\.pb"):
        load(tmp_path)


@pytest.mark.parametrize(("events", "says"), [([SCALAR], "no graph"), ([event(5, b"graph_keras_model")], "Keras")])
def test_a_log_without_a_graph(logged, events, says):
    with pytest.raises(FileError, match=says):
        load(logged(*events))


def test_a_data_file_is_no_log(tmp_path):
    (tmp_path / "rows").write_bytes(framed(b"\n\0"))
    with pytest.raises(FileError, match="TFRecord file of data"):
        load(tmp_path / "rows")


def test_no_output_replaces_the_log(cli, logged):
    path = logged(event(9, (MODELS / "ref/model.meta").read_bytes()))
    content = path.read_bytes()
    cli("convert", path, "-o", path, status=2)
    cli("validate", path, "-o", path, status=2)
    assert path.read_bytes() == content
