import json

import numpy as np
import pytest

import graphtool
from graphtool import raw_ops
from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.inspection import cost, node_costs, summarize
from tests.builders import add, constant, counting_loop, placeholder
from tests.stored_models import MODELS
from tests.validate.models import call, function, joined

SAMPLES = MODELS.parents[1] / "samples" / "models"
WINDOW = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("op", "shapes", "attrs", "flops"),
    [
        ("MatMul", [(2, 3), (3, 5)], {}, 60),
        ("MatMul", [(3, 2), (3, 5)], {"transpose_a": True}, 60),
        ("BatchMatMulV2", [(4, 3, 2), (3, 5)], {"adj_x": True}, 240),
        ("Einsum", [(4, 2, 3), (3, 5)], {"equation": "...ab,bc->...ac", "N": 2}, 240),
        ("Conv2D", [(1, 5, 5, 2), (3, 3, 2, 4)], WINDOW, 1296),
        ("DepthwiseConv2dNative", [(1, 5, 5, 2), (3, 3, 2, 4)], WINDOW, 1296),
        ("MaxPool", [(1, 5, 5, 2)], {"ksize": [1, 2, 2, 1], **WINDOW}, 128),
        ("AddV2", [(2, 1), (3,)], {}, 6),
        ("Softmax", [(2, 3)], {}, 30),
        ("Relu", [(2, 3)], {}, 0),
    ],
)
def test_flops_of_one_op(op, shapes, attrs, flops):
    graph = Graph()
    add(graph, "y", op, *(placeholder(graph, f"x{i}", shape).name for i, shape in enumerate(shapes)), **attrs)
    assert cost(graph)["flops"] == flops


def layers(shape=(None, 4)):
    graph = Graph()
    placeholder(graph, "x", shape)
    constant(graph, "w", ones(4, 4))
    add(graph, "w/read", "Identity", "w")
    add(graph, "net/one/MatMul", "MatMul", "x", "w/read")
    add(graph, "net/one/Relu", "Relu", "net/one/MatMul")
    add(graph, "net/two/MatMul", "MatMul", "net/one/Relu", "w/read")
    return graph


def test_totals_by_op_and_scope_count_a_shared_weight_once():
    found = cost(layers())
    assert (found["flops"], found["parameters"], found["activation_bytes"]) == (64, 16, 48)
    assert (found["peak_activation_bytes"], found["inputs"]) == (32, {"x:0": [1, 4]})
    assert found["by_op"]["MatMul"] == {"flops": 64, "parameters": 16, "activation_bytes": 32}
    assert {scope: each["flops"] for scope, each in found["by_scope"].items()} == {
        "net": 64,
        "net/one": 32,
        "net/two": 32,
    }


def test_given_shapes_replace_a_fixed_batch_size_but_must_fit_the_weights():
    assert cost(layers((1, 4)), {"x": [8, 4]})["flops"] == 512
    with pytest.raises(GraphError, match="net/one/MatMul"):
        cost(layers(), {"x": [8, 5]})
    with pytest.raises(GraphError, match="is no input"):
        cost(layers(), {"w": [4, 4]})


def test_unknown_sizes_are_listed_and_not_guessed():
    assert cost(layers(None))["unknown"]["sizes"] == ["net/one/MatMul", "net/one/Relu", "net/two/MatMul"]


@pytest.mark.parametrize(("limit", "times", "is_counted"), [(10, 4, True), (-1, 0, True), (None, 1, False)])
def test_a_v1_loop_counts_each_iteration(limit, times, is_counted):
    graph = Graph()
    constant(graph, "start", 0)
    constant(graph, "step", 3)
    placeholder(graph, "limit", (), "int32") if limit is None else constant(graph, "limit", limit)
    counting_loop(graph, "loop", "start", "limit", "step")
    (found,) = (each for each in node_costs(graph) if each.path == "loop/add")
    assert (found.times, found.flops, found.is_counted) == (times, times, is_counted)


def test_nested_loops_in_a_function_multiply():
    def inner(i, x):
        return i + 1, raw_ops.MatMul(a=x, b=x)

    def outer(i, x):
        return i - 1, graphtool.while_loop(lambda j, _: j <= 2, inner, [0, x])[1]

    traced = graphtool.function(lambda x: graphtool.while_loop(lambda i, _: i > 0, outer, [5, x])[1])
    with Graph().as_default() as graph:
        graphtool.identity(traced(graphtool.placeholder("float32", (2, 2), name="x")), name="y")
    found = cost(graph)
    assert (found["by_op"]["MatMul"]["flops"], found["unknown"]["loops"]) == (15 * 16, [])


def test_sizes_are_known_inside_and_after_a_loop_over_a_list():
    @graphtool.function
    def mapped(x):
        shape, types = [-1, 3], {"element_dtype": "float32"}
        rows = raw_ops.TensorListFromTensor(tensor=x, element_shape=shape)
        empty = raw_ops.TensorListReserve(element_shape=shape, num_elements=5, **types)

        def step(i, items):
            row = raw_ops.TensorListGetItem(input_handle=rows, index=i, element_shape=shape, **types)
            return i + 1, raw_ops.TensorListSetItem(input_handle=items, index=i, item=raw_ops.Square(x=row))

        filled = graphtool.while_loop(lambda i, _: i < 5, step, [0, empty])[1]
        return raw_ops.Neg(x=raw_ops.TensorListStack(input_handle=filled, element_shape=shape, **types))

    with Graph().as_default() as graph:
        graphtool.identity(mapped(graphtool.placeholder("float32", (5, None, 3), name="x")), name="y")
    by_op = cost(graph, {"x": [5, 2, 3]})["by_op"]
    assert (by_op["Square"]["flops"], by_op["Neg"]["flops"]) == (30, 30)


@pytest.mark.parametrize(("default", "ops"), [(True, {"Square"}), (False, {"Neg"}), (None, {"Square", "Neg"})])
def test_only_a_branch_that_may_be_taken_counts(default, ops):
    graph = Graph()
    placeholder(graph, "x", ())
    if default is None:
        add(graph, "flag", "IsNan", "x")
    else:
        add(graph, "flag", "PlaceholderWithDefault", constant(graph, "default", default).name, dtype="bool", shape=())
    add(graph, "switch", "Switch", "x", "flag")
    add(graph, "y", "Merge", add(graph, "a", "Neg", "switch:0").name, add(graph, "b", "Square", "switch:1").name, N=2)
    assert cost(graph)["by_op"].keys() - {"IsNan"} == ops


def test_a_signature_is_followed_through_its_calls():
    model = graphtool.load(SAMPLES / "head")
    summary, found = summarize(model), cost(model)
    assert (
        found["parameters"] == found["by_op"]["MatMul"]["parameters"] + found["by_op"]["BiasAdd"]["parameters"] == 330
    )
    assert found["by_op"]["MatMul"]["flops"] == 640
    assert summary["executed"]["ops"]["MatMul"] == 1
    assert not any("Call" in op or "Save" in op for op in summary["executed"]["ops"])


def test_calls_that_branch_at_every_level_are_refused(monkeypatch):
    monkeypatch.setattr("graphtool.inference.executions._MOST_REPEATS", 1000)
    twice = [
        call("p", f"f{i + 1}", "a", "node_def") + call("q", f"f{i + 1}", "p:output:0", "node_def") for i in range(25)
    ]
    functions = [function(f"f{i}", body, "q:output:0") for i, body in enumerate(twice)]
    graph = joined("node { name: 'x' op: 'Placeholder' }", call("y", "f0"), *functions, function("f25"))
    with pytest.raises(GraphError, match="too often"):
        cost(graph)


def test_the_command(cli):
    graphtool.save(layers(), "g.pb")
    assert "128 FLOPs, 16 parameters" in cli("inspect", "g.pb", "--cost", "--shape", "x=2,4").stdout
    assert json.loads(cli("inspect", "g.pb", "--cost", "--json").stdout)["cost"] == cost(layers())
    assert "--cost" in cli("inspect", "g.pb", "--shape", "x=2,4", status=2).stderr
