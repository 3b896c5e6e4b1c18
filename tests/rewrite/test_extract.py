import pytest

from graphtool import GraphError, Session, extract, load, save
from graphtool.model.signatures import SignatureTensors
from graphtool.rewrite.extract import extract_with_report
from tests.builders import add, constant, counting_loop, parse_graph
from tests.rewriting import inputs_of, run, starting
from tests.stored_models import assert_answers, load_model


def test_an_input_is_a_typed_placeholder_under_its_name():
    graph = starting((None, 3))
    add(graph, "hidden", "Cast", "x", SrcT="float32", DstT="int32")
    add(graph, "y", "Neg", "hidden", "^hidden", _class=["loc:@x"])
    add(graph, "after", "Neg", "y")
    part = extract(graph, "y", "hidden")
    assert list(part.names) == ["hidden", "y"]
    assert (part["hidden"].op, part["hidden"].attrs["shape"]) == ("Placeholder", (None, 3))
    assert run(part, hidden=[[1, 2, 3]]).tolist() == [[-1, -2, -3]]


def queued():
    graph, types = starting(), ["float32", "int32"]
    add(graph, "queue", "FIFOQueueV2", component_types=types, shapes=[(2,), ()])
    add(graph, "put", "QueueEnqueueV2", "queue", "x", constant(graph, "label", 1).name, Tcomponents=types)
    add(graph, "batch", "QueueDequeueV2", "queue", component_types=types)
    add(graph, "y", "Neg", "batch:0")
    add(graph, "z", "Neg", "batch:1")
    return graph


def test_a_queue_is_cut_unless_something_fills_it():
    assert extract(queued(), "y")["batch"].attrs["shape"] == (2,)
    assert extract(queued(), ["y", "put"])["batch"].op == "QueueDequeueV2"


@pytest.mark.parametrize("names", [("batch:0", "batch:1"), ("batch_0", "batch_1")])
def test_later_outputs_keep_their_names_too(names):
    y, z = run(extract(queued(), ["y", "z"], "batch"), ["y:0", "z:0"], **dict(zip(names, ([1, 2], 3))))
    assert (y.tolist(), z) == ([-1, -2], -3)


def test_one_output_of_a_node_can_be_cut_alone():
    graph = starting()
    add(graph, "parts", "Unpack", "x", num=2)
    add(graph, "y", "Sub", "parts:0", "parts:1")
    assert run(extract(graph, "y", "parts:1"), x=[5, 1], **{"parts:1": 3}) == 2
    assert run(extract(graph, "y", "parts"), x=[5, 1], parts=3) == 2
    assert run(extract(graph, ["y", "parts:0"], "parts:1"), ["y:0", "parts:0"], x=[5, 1], parts_1=3) == [2, 5]


def test_a_missing_or_unknown_node_takes_its_readers_dtype():
    graph = parse_graph("""
        node { name: "custom" op: "Mystery" }
        node { name: "y" op: "AddV2" input: ["lost", "custom"] attr { key: "T" value { type: DT_INT32 } } }
    """)
    assert run(extract(graph, "y", ["lost", "custom"]), lost=1, custom=2) == 3


def test_a_loop_is_not_cut_open():
    graph = starting(())
    counting_loop(graph, "loop", "x", "x", "x")
    for outputs, inputs in (("loop/add", ()), ("loop/exit", "loop/add")):
        with pytest.raises(GraphError, match="'loop/add:0', which is inside a loop"):
            extract(graph, outputs, inputs)


def test_an_idle_input_earns_a_warning():
    graph = queued()
    assert [warning.code for warning in extract_with_report(graph, "y", "x").warnings] == ["idle-mapping"]


def test_a_part_keeps_its_checkpoint(tmp_path):
    save(extract(load_model("resource"), "y"), tmp_path / "part.meta")
    part = load(tmp_path / "part.meta")
    assert_answers("resource", part, Session(part).run)


def test_a_cut_inside_a_function_gives_a_model_with_a_signature(tmp_path):
    model = load_model("lookup")
    with pytest.raises(GraphError, match="did you mean 'None_Lookup/LookupTableFindV2'"):
        extract(model, "None_Lookup/LookupTableFind")
    save(extract(model, "None_Lookup/LookupTableFindV2"), tmp_path / "part")
    part = load(tmp_path / "part")
    signature = SignatureTensors(part, "serving_default")
    (words,), (ids,) = signature.inputs.values(), signature.outputs.values()
    assert Session(part).run(ids, {words: ["oak", "fir"]}).tolist() == [2, -1]
    assert list(signature.outputs) == ["None_Lookup/LookupTableFindV2"]
    assert inputs_of(part.node(ids))[1] == words


def test_a_bare_part_reports_what_a_graphdef_loses():
    outcome = extract_with_report(load_model("flow"), "StatefulPartitionedCall", bare=True)
    assert [warning.code for warning in outcome.warnings] == ["not-saved", "not-saved"]
    assert outcome.graph.meta is None
