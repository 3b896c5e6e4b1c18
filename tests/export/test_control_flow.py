import numpy as np
import onnx_ir as ir
import pytest

import graphtool
from graphtool.diagnostics import GraphError
from graphtool.export.assembling import subgraphs
from graphtool.graph.function import Function
from graphtool.opdefs.values import FunctionRef
from graphtool.tensors import dtypes
from tests.builders import add, placeholder
from tests.export.harness import exported_ops, op_counts
from tests.flow_builders import FEEDS, Flow, random_program, with_inputs


def exported(flow, *outputs, feeds=FEEDS):
    return exported_ops(flow.graph, [flow.graph.output(name) for name in outputs], *feeds)


def loop_of(flow, output):
    model = graphtool.to_onnx(flow.graph, outputs={"y": output}).model
    (loop,) = (node for node in model.graph if node.op_type == "Loop")
    return loop, *subgraphs(loop)


@pytest.mark.parametrize("seed", range(8))
def test_random_programs(seed):
    assert exported(Flow(random_program(seed)), "y")


def test_a_case_takes_its_last_branch_when_out_of_range():
    flow = with_inputs()
    branches = [lambda inner, k=k: [inner.op("Mul", "x", k + 2.0)] for k in range(5)]
    feeds = [FEEDS[0] | {"n": np.array(n, np.int32)} for n in range(-1, 6)]
    assert exported(flow, *flow.cond("n", *branches), feeds=feeds)["If"] == 4


def test_branches_may_differ_in_rank():
    flow = with_inputs()
    assert exported(flow, *flow.cond("flag", lambda f: [f.op("Sum", "x", 0)], lambda f: [f.op("Neg", "x")]))["If"]


def function(graph, name, compute):
    made = Function.blank(name, graph)
    graph.library.add(made)
    for index, result in enumerate(compute(Flow(made.body), made.add_argument("a", dtypes.float32).name)):
        made.add_result(f"r{index}", made.body.output(result))
    graph.library.definition(name)
    return FunctionRef(name)


@pytest.mark.parametrize("is_ranked", [False, True])
@pytest.mark.parametrize("condition", [0.0, 2.0, [0.0], []])
def test_any_tensor_is_a_condition_and_an_unread_optional_goes(condition, is_ranked):
    flow, condition = with_inputs(), np.array(condition, np.float32)
    placeholder(flow.graph, "condition", (None,) * condition.ndim if is_ranked else None)
    attrs = {"Tcond": "float32", "Tin": ["float32"], "Tout": ["float32", "variant", "float32"]}
    for role, op in (("then_branch", "Sin"), ("else_branch", "Cos")):

        def compute(inner, a, op=op):
            return [
                inner.op(op, a),
                inner.op("OptionalFromValue", a, Toutput_types=["float32"]),
                inner.op("Zeta", a, a),
            ]

        attrs[role] = function(flow.graph, role, compute)
    add(flow.graph, "y", "If", "condition", "x", **attrs)
    assert exported(flow, "y", feeds=[FEEDS[0] | {"condition": condition}])["If"] == 1


def recurrence(flow, source, count, **attrs):
    rows, read = flow.array(count)
    read = flow.unstack(rows, count, source, read)
    target, written = flow.array(count, **attrs)

    def body(inner, index, state, written):
        state = inner.op("Tanh", inner.op("AddV2", state, inner.read(rows, index, read)))
        return [state, inner.write(target, index, state, written)]

    return flow.stack(target, flow.repeat(count, body, flow.op("Sum", source, 0), written)[1], **attrs)


@pytest.mark.parametrize(("shape", "lengths"), [((None, 2), (0, 3)), ((None, None), (1, 3))])
def test_a_recurrence_is_a_gather_and_a_scan_output(shape, lengths):
    flow = Flow()
    placeholder(flow.graph, "x", shape)
    count = flow.op("StridedSlice", flow.op("Shape", "x"), [0], [1], [1], Index="int32", shrink_axis_mask=1)
    y = recurrence(flow, "x", count, element_shape=shape[1:])
    ops = exported(flow, y, feeds=[{"x": FEEDS[0]["x"][:length]} for length in lengths])
    assert not ops.keys() & {"ScatterND", "Pad", "Expand", "Less"}
    loop, body = loop_of(flow, y)
    assert loop.inputs[0] is not None
    assert (len(body.inputs), len(body.outputs)) == (3, 3)


@pytest.mark.parametrize(
    ("comparison", "step", "is_counted"),
    [("Less", 1, True), ("LessEqual", 1, True), ("Greater", -1, True), ("GreaterEqual", -1, True), ("Less", 2, False)],
)
def test_a_count_may_start_anywhere_and_be_past_its_limit(comparison, step, is_counted):
    flow = with_inputs()

    def body(inner, index, total, other):
        total = inner.op("AddV2", total, inner.op("Mul", index, other))
        return [inner.op("AddV2", index, step), total, inner.op("Sub", other, 3)]

    exits = flow.loop(lambda inner, index, *_: inner.op(comparison, index, "n"), body, 1, 0, 5)
    assert exported(flow, *exits)["Loop"]
    assert (loop_of(flow, exits[1])[0].inputs[0] is not None) == is_counted


@pytest.mark.parametrize("start", [0, 2])
def test_a_loop_that_stops_on_its_data_collects_what_it_wrote(start):
    flow = with_inputs()
    grown, first = flow.array(0, dynamic_size=True, element_shape=(3, 2))
    fixed, second = flow.array(9, element_shape=(3, 2))

    def test(inner, _, x, *flows):
        return inner.op("Less", inner.op("Sum", x, [0, 1]), inner.op("Cast", "n", SrcT="int32", DstT="float32"))

    def body(inner, index, x, first, second):
        writes = inner.write(grown, index, x, first), inner.write(fixed, index, x, second)
        return [inner.op("AddV2", index, 1), inner.op("Mul", x, 2.0), *writes]

    exits = flow.loop(test, body, start, flow.op("Mul", "x", 0.1), first, second)
    stacks = flow.stack(grown, exits[2], element_shape=(3, 2)), flow.stack(fixed, exits[3])
    assert exported(flow, exits[0], *stacks)["ScatterND"] == start


def test_a_shape_may_change_between_iterations():
    flow = with_inputs()
    assert exported(flow, *flow.repeat("n", lambda inner, _, x: [inner.op("ConcatV2", x, x, 0, N=2)], "x"))["Loop"]


def test_only_what_cannot_fail_leaves_the_body():
    flow = with_inputs()

    def body(inner, _, x):
        row = inner.op(
            "GatherV2",
            "x",
            inner.op("Sub", 100, inner.op("Mul", "n", 33)),
            0,
            Tparams="float32",
            Tindices="int32",
            Taxis="int32",
        )
        return [inner.op("AddV2", inner.op("AddV2", x, inner.op("Sin", inner.op("Mul", "x", 2.0))), row)]

    (y,) = flow.repeat("n", body, "x")
    exported(flow, y, feeds=FEEDS[::2])
    inside = op_counts(loop_of(flow, y)[1])
    assert (inside["Sin"], inside["Gather"]) == (0, 1)


def test_a_gradients_stack_is_refused():
    flow = with_inputs()
    stack = flow.op("StackV2", -1, elem_type="float32")
    (y,) = flow.repeat("n", lambda inner, _, x: [inner.op("StackPushV2", stack, x, T="float32")], "x")
    with pytest.raises(GraphError, match="raise-control-flow"):
        graphtool.to_onnx(flow.graph, outputs={"y": y})


def test_openvino_agrees(tmp_path):
    openvino = pytest.importorskip("openvino")
    flow = with_inputs()
    (y,) = flow.cond("flag", lambda inner: [recurrence(inner, "x", 3)], lambda inner: [inner.op("Neg", "x")])
    (y,) = flow.repeat("n", lambda inner, _, y: [inner.op("Sin", y)], y)
    ir.save(graphtool.to_onnx(flow.graph, outputs={"y": y}).model, tmp_path / "model.onnx")
    compiled = openvino.Core().compile_model(tmp_path / "model.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for feeds in FEEDS:
        np.testing.assert_allclose(compiled(feeds)[0], graphtool.Session(flow.graph).run(f"{y}:0", feeds), atol=1e-5)


def collected_at(flow, size, place):
    """Write a sum over an unknown number of rows in each iteration."""
    placeholder(flow.graph, "rows", (None, 2))
    handle, written = flow.array(size, identical_element_shapes=True)

    def body(inner, index, x, written):
        x = inner.op("AddV2", x, "rows")
        return [x, inner.write(handle, place(inner, index), x, written)]

    return flow.stack(handle, flow.repeat("n", body, "rows", written)[1])


def test_a_list_that_is_written_backwards_is_scattered_once_after_the_loop():
    flow = with_inputs()
    y = collected_at(flow, 4, lambda inner, index: inner.op("Sub", "n", index))
    exported(flow, y, feeds=[each | {"rows": each["x"]} for each in FEEDS[1:]])
    assert "ScatterND" not in op_counts(loop_of(flow, y)[1])


def test_a_list_of_one_is_only_replaced():
    """Keras keeps the last output of a recurrent layer so."""
    flow = with_inputs()
    y = collected_at(flow, 1, lambda inner, _: 0)
    assert "ScatterND" not in exported(flow, y, feeds=[FEEDS[1] | {"rows": FEEDS[1]["x"]}])
