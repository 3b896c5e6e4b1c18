import numpy as np
import pytest

from graphtool import Graph, GraphError, Output, Session, repair
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.repair import repair_with_report
from graphtool.tensors import dtypes
from graphtool.validate.errors import errors_in
from tests.builders import add, constant, counting_loop, placeholder
from tests.rewriting import assert_same, inputs_of, run, starting, weights
from tests.stored_models import METAS, assert_answers, load_model


def mended(graph):
    assert errors_in(graph)
    result = repair(graph)
    assert errors_in(result) == []
    return result


def respelt(graph, name, *inputs):
    """Return the graph with a node's inputs as a careless script would write them."""
    message = graph.as_graph_def()
    next(node for node in message.node if node.name == name).input[:] = inputs
    return Graph.from_graph_def(message)


@pytest.mark.parametrize("name", METAS)
def test_variables_that_were_swapped_for_constants(name):
    model = load_model(name)
    session, graph = Session(model), model.clone()
    graph.meta = None
    for node in [node for node in graph if node.op in ("VariableV2", "VarHandleOp")]:
        value = session.run(f"{node.name}:0" if name == "ref" else f"{node.name}/Read/ReadVariableOp:0")
        graph.update_node(node, op="Const", attrs=constant_attrs(value, dtypes.float32))
    result = Graph.from_graph_def(mended(graph).as_graph_def())
    assert_answers(name, result, Session(result).run)


def test_a_half_patched_reader_of_a_handle():
    graph = starting()
    add(graph, "handle", "Identity", constant(graph, "w", [1.0, 2.0]).name)
    add(graph, "read", "ReadVariableOp", "handle", dtype="float32")
    add(graph, "y", "Sub", "x", "read", use_locking=False)
    result = mended(graph)
    assert run(result, x=[5, 5]).tolist() == [4, 3]
    assert "use_locking" not in result["y"].attrs


def conditional():
    graph = starting(())
    add(graph, "cond/Switch", "Switch", "x", placeholder(graph, "flag", (), "bool").name)
    constant(graph, "seven", 7.0)
    add(graph, "y", "Merge", "seven", "cond/Switch:0", N=2)
    return graph


@pytest.mark.parametrize("spelling", ["cond/Switch:1", "^cond/Switch:1", "^cond/switch_t"])
def test_a_constant_gets_back_into_its_branch(spelling):
    result = mended(respelt(conditional(), "seven", spelling))
    assert [run(result, x=1, flag=flag) for flag in (False, True)] == [1, 7]


def test_a_branch_that_cannot_be_told_is_not_guessed():
    with pytest.raises(GraphError, match="unknown input node 'lost'"):
        repair(respelt(conditional(), "seven", "^lost"))


def test_a_constant_gets_back_into_its_loop():
    graph = starting(())
    counting_loop(graph, "loop", "x", constant(graph, "ten", 10.0).name, "x")
    graph.update_node(graph["loop/add"], inputs=[graph.output("loop/switch:1"), Output(constant(graph, "four", 4.0))])
    assert run(mended(graph), "loop/exit:0", x=1) == 13


def test_dangling_and_misplaced_mentions():
    graph = starting()
    add(graph, "y", "Neg", "x", _class=["loc:@gone", "loc:@x"])
    result = mended(respelt(graph, "y", "^x", "^lost", "x"))
    assert (inputs_of(result["y"]), result["y"].attrs["_class"]) == (["x:0", "^x"], ("loc:@x",))


def test_stale_shapes_are_refreshed_and_sound_ones_kept():
    graph = starting((2,))
    add(graph, "y", "Neg", add(graph, "sine", "Sin", "x", _output_shapes=[(3,)]).name, _output_shapes=[(3,)])
    add(graph, "z", "Neg", placeholder(graph, "free").name, _output_shapes=[(5,)])
    result = mended(graph)
    assert [result[name].attrs["_output_shapes"] for name in "yz"] == [((2,),), ((5,),)]


def test_a_stale_shape_that_shows_only_later():
    graph = starting((2,))
    add(graph, "y", "AddV2", "x", placeholder(graph, "free", _output_shapes=[(3,)]).name)
    assert run(mended(graph), x=[1, 2], free=[1, 1]).tolist() == [2, 3]


X = weights(1, 2, 2, 2)
NORM = {"variance_epsilon": 0.1}


@pytest.mark.parametrize(
    ("op", "operands", "attrs"),
    [
        ("BatchNormWithGlobalNormalization", weights(4, 2), {**NORM, "scale_after_normalization": True}),
        ("BatchNormWithGlobalNormalization", weights(4, 2), {**NORM, "scale_after_normalization": False}),
        ("TopK", [], {"k": 1}),
        ("QuantizeAndDequantize", [], {"num_bits": 4, "range_given": True, "input_max": 2.0}),
    ],
)
def test_the_heir_gives_what_the_removed_op_gave(op, operands, attrs):
    graph = starting(X.shape)
    add(graph, "y", op, "x", *(constant(graph, f"c{i}", value).name for i, value in enumerate(operands)), **attrs)
    assert_same(graph, mended(graph), x=X)


def test_renamed_ops_and_tensor_arrays():
    graph = starting((2, 2))
    add(graph, "inverse", "BatchMatrixInverse", "x")
    add(graph, "array", "TensorArrayV2", constant(graph, "one", 1).name, dtype="float32")
    add(graph, "handle", "Identity", "array")
    constant(graph, "zero", 0)
    add(
        graph,
        "write",
        "TensorArrayWriteV2",
        "handle",
        "zero",
        "inverse",
        constant(graph, "flow", 0.0).name,
        T="float32",
    )
    add(graph, "y", "TensorArrayReadV2", "array", "zero", "write", dtype="float32")
    np.testing.assert_allclose(run(mended(graph), x=np.eye(2) * 4), np.eye(2) / 4)


def test_what_cannot_be_mended_is_reported():
    graph = starting()
    add(graph, "y", "Neg", "x", T="int32", _class=["loc:@gone"])
    add(graph, "z", "Mystery", "x")
    outcome = repair_with_report(graph)
    assert "'Mystery'" in outcome.warnings[0].message
    assert ([fault.code for fault in outcome.faults], list(outcome.changes.values())) == (["type-mismatch"], [["y"]])
    with pytest.raises(GraphError, match="incompatible with expected int32"):
        repair(graph)
    assert "_class" not in repair(graph, partial=True)["y"].attrs
