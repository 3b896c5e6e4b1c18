import json
import shutil

import numpy as np
import pytest

from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.diagnostics import GraphError, UsageError
from graphtool.formats.reading import load
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.model.serving import add_signature
from graphtool.model.signatures import SignatureTensors
from graphtool.ops.traits import CALLS, VARIABLES
from graphtool.rewrite.freezing.freeze import freeze, freeze_with_report
from graphtool.runtime.session import Session
from tests.builders import add, constant, placeholder
from tests.stored_models import ANSWERS, METAS, MODELS, assert_answers, copied, load_model


@pytest.fixture
def checkpoint(tmp_path):
    return write_checkpoint(tmp_path / "m", {"v": [1.0, 2.0]})


def with_variable(op):
    graph = Graph()
    add(graph, "v", op, dtype="float32", shape=(2,))
    placeholder(graph, "x", (2,))
    return graph


@pytest.mark.parametrize("name_by_keys", [False, True])
@pytest.mark.parametrize("name", ANSWERS)
def test_a_frozen_model_gives_tensorflows_answers(name, name_by_keys):
    model = load_model(name)
    before = model.as_graph_def()
    outputs = ["y"] if name in METAS else []
    frozen = freeze_with_report(model, outputs, name_by_keys=name_by_keys and not outputs)
    bare = Graph.from_graph_def(frozen.graph.as_graph_def())
    nodes = [node for each in all_graphs(bare) for node in each]
    assert not [node for node in nodes if node.op in VARIABLES | CALLS or node.device or "Variable" in node.op]
    session = Session(bare)
    session.run(frozen.setup or [])
    assert_answers(name, frozen.graph if name_by_keys else model, session.run)
    assert frozen.setup == ("init_all_tables" if name == "lookup" else None)
    assert [warning.message[-6:] for warning in frozen.warnings] == (["'mean'"] if name in METAS else [])
    assert model.as_graph_def() == before


def test_a_vocabulary_is_filled_by_the_op_that_tensorflow_lite_knows():
    ops = {node.op for node in freeze(load_model("lookup"))}
    assert "LookupTableImportV2" in ops and not any(op.startswith("InitializeTable") for op in ops)


def test_a_bare_graph_keeps_its_table_initializer():
    graph = Graph()
    add(graph, "table", "HashTableV2", key_dtype="int32", value_dtype="int32")
    constant(graph, "keys", [1, 2])
    add(graph, "fill", "LookupTableImportV2", "table", "keys", "keys", Tin="int32", Tout="int32")
    add(graph, "size", "LookupTableSizeV2", "table")
    add(graph, "mine", "NoOp", "^fill")
    assert Session(freeze(graph, ["size"])).run("size:0") == 2
    assert freeze_with_report(graph, ["size", "mine"]).setup == "mine"


def test_other_assets_stay_files_and_travel_with_a_saved_model(cli, tmp_path):
    source = copied("lookup", tmp_path)
    assert "greeting.txt': keep them there" in cli("freeze", source, "--signature", "greet", "-o", "f.pb").stdout
    cli("freeze", source, "--signature", "greet", "-o", "frozen")
    shutil.rmtree(source)
    graph = load("frozen")
    assert Session(graph).run(SignatureTensors(graph, "greet").outputs) == {"text": b"hello"}


def test_the_command_prints_names_and_setup(cli):
    result = cli("freeze", MODELS / "lookup", "--name-by-keys", "-o", "f.pb")
    assert "output ids: ids:0" in result.stdout and "--setup init_all_tables" in result.stdout and not result.stderr
    options = "--setup", "init_all_tables", "--feed", 'words=["elm"]', "--fetch", "heights"
    assert "35" in cli("run", "f.pb", *options).stdout
    summary = json.loads(cli("freeze", MODELS / "ref/model.meta", "--output", "y", "-o", "f.pb", "--json").stdout)
    assert (summary["variables"], summary["setup"]) == (4, None)


def test_keys_that_clash_or_are_illegal_get_usable_names(checkpoint):
    graph = with_variable("VariableV2")
    add(graph, "y", "Mul", "x", "v")
    add_signature(graph, {"v": "x"}, {"v": "y", "_a b": "y", "x": "x"})
    frozen = freeze(graph, checkpoint=checkpoint, name_by_keys=True)
    signature = SignatureTensors(frozen, "serving_default")
    results = Session(frozen).run(signature.outputs, {"v": [3, 3]})
    assert {key: value.tolist() for key, value in results.items()} == {"v": [3, 6], "_a b": [3, 6], "x": [3, 3]}
    assert signature.inputs == {"v": "v:0"} and {"key_a_b", "x"} <= frozen.names


def test_looking_at_a_variable_becomes_looking_at_the_value(checkpoint):
    graph = with_variable("VarHandleOp")
    add(graph, "is_set", "VarIsInitializedOp", "v")
    add(graph, "shape", "VariableShape", "v")
    results = Session(freeze(graph, ["is_set", "shape"], checkpoint=checkpoint)).run(["is_set:0", "shape:0"])
    assert [result.tolist() for result in results] == [True, [2]]


def test_a_ref_update_still_gives_its_value(checkpoint):
    graph = with_variable("VariableV2")
    add(graph, "set", "Assign", "v", "x")
    add(graph, "y", "AssignAdd", "set", "x")
    frozen = freeze_with_report(graph, ["y"], checkpoint=checkpoint)
    assert Session(frozen.graph).run("y:0", {"x": [3, 4]}).tolist() == [6, 8]
    assert frozen.warnings[0].message.endswith("updates 'v'")


def test_an_output_that_sees_an_update_is_refused(checkpoint):
    with pytest.raises(GraphError, match="after an update"):
        freeze(load_model("flow"), signature="count")
    graph = with_variable("VariableV2")
    constant(graph, "rows", [0, 1])
    add(graph, "scatter", "ScatterAdd", "v", "rows", "x", Tindices="int32")
    add(graph, "unrelated", "Neg", "x", "^scatter")
    with pytest.raises(GraphError, match="read 'v' after an update"):
        freeze(graph, ["scatter"], checkpoint=checkpoint)
    assert set(freeze(graph, ["unrelated"], checkpoint=checkpoint).names) == {"x", "unrelated"}


def test_an_op_that_needs_a_variable_is_named(tmp_path):
    graph = Graph()
    add(graph, "v", "VariableV2", dtype="int32", shape=())
    add(graph, "next", "CountUpTo", "v", limit=3)
    with pytest.raises(GraphError, match=r"node 'next' \(CountUpTo\): 'v' cannot be a constant"):
        freeze(graph, ["next"], checkpoint=write_checkpoint(tmp_path / "m", {"v": 0}))


def test_a_graph_that_tensorflow_would_refuse_is_not_returned(checkpoint):
    graph = with_variable("VariableV2")
    constant(graph, "three", np.ones(3, np.float32))
    add(graph, "y", "Mul", "v", "three")
    with pytest.raises(GraphError, match="dimensions must be equal"):
        freeze(graph, ["y"], checkpoint=checkpoint)


def test_a_malformed_model_is_refused_before_it_is_rewritten():
    model = load_model("lookup")
    bodies = (node for each in all_graphs(model) for node in each)
    node = next(node for node in bodies if node.op == "InitializeTableFromTextFileV2")
    node.graph.update_node(node, inputs=node.inputs[:1])
    with pytest.raises(GraphError, match="1 input specified"):
        freeze(model)


def test_weights_past_2_gb_are_refused_from_the_index(checkpoint, tmp_path):
    opened = Checkpoint(checkpoint)
    opened.entries = {"v": opened.entries["v"]._replace(nbytes=3 * 2**30)}
    (tmp_path / "m.data-00000-of-00001").unlink()
    with pytest.raises(GraphError, match=r"3\.0 GiB, but protobuf limits a graph to 2 GB"):
        freeze(with_variable("VariableV2"), ["v"], checkpoint=opened)


def test_missing_outputs_and_checkpoints_are_explained():
    with pytest.raises(UsageError, match="`outputs=`"):
        freeze(with_variable("VariableV2"))
    with pytest.raises(GraphError, match="no checkpoint for 1 variable: 'v'"):
        freeze(with_variable("VariableV2"), ["v"])
