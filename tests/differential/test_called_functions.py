"""TensorFlow's import infers the body of each plain call. A graph that it refuses for that, we refuse too."""

import numpy as np
import pytest

from graphtool import Graph, GraphError, copy, import_graph_def
from graphtool.graph.function import Function
from graphtool.graph.node import Output
from graphtool.opdefs.values import encode_value
from graphtool.tensors import dtypes
from graphtool.validate.validator import validate
from tests.builders import add, constant, placeholder

TYPES = {"Tin": ["float32"], "Tout": ["float32"]}


def define(graph, name, build):
    function = Function.blank(name, graph)
    function.add_argument("x", dtypes.float32)
    graph.library.add(function)
    function.add_result("y", Output(build(function.body)))


def layer(body, **attrs):
    constant(body, "weights", np.ones((3, 4), np.float32))
    return add(body, "product", "MatMul", "x", "weights", **attrs)


def model(shape):
    graph = Graph()
    placeholder(graph, "x", shape)
    constant(graph, "flag", True)
    define(graph, "layer", layer)
    define(graph, "outer", lambda body: add(body, "inner", "PartitionedCall", "x", f="layer", **TYPES))
    define(graph, "idle", lambda body: layer(body) and add(body, "same", "Identity", "x"))
    return graph


def errors(graph):
    return [finding for finding in validate(graph) if finding.severity == "error"]


@pytest.mark.parametrize(
    ("op", "attrs", "function"),
    [
        ("PartitionedCall", {"f": "layer", **TYPES}, "layer"),
        ("StatefulPartitionedCall", {"f": "outer", **TYPES}, "layer"),
        ("PartitionedCall", {"f": "idle", **TYPES}, "idle"),
        ("layer", {}, "layer"),
    ],
)
def test_an_argument_that_the_body_cannot_take_is_refused(op, attrs, function):
    graph = model((2, 5))
    add(graph, "y", op, "x", **attrs)
    with pytest.raises(GraphError, match=f"function '{function}': node 'product'"):
        import_graph_def(graph, graph=Graph())
    assert [error.code for error in errors(graph)] == ["shape-mismatch"]


def test_a_calls_result_informs_its_readers():
    graph = model((2, 3))
    add(graph, "y", "PartitionedCall", "x", f="layer", **TYPES)
    placeholder(graph, "other", (7, 4))
    add(graph, "sum", "AddV2", "y", "other")
    assert [error.location.node for error in errors(graph)] == ["sum"]


def test_a_mapped_or_swapped_tensor_must_fit_the_body():
    graph = model((None, None))
    add(graph, "y", "PartitionedCall", "x", f="layer", **TYPES)
    wide = np.ones((2, 5), np.float32)
    with pytest.raises(GraphError, match="node 'product'"):
        import_graph_def(graph, {"x": wide}, graph=Graph())
    with pytest.raises(GraphError, match="node 'product'"):
        copy("y", {"x": wide}, graph=graph)


def test_branches_exempted_calls_and_recorded_shapes_in_bodies_are_not_checked():
    graph = model((2, 5))
    add(graph, "branch", "If", "flag", "x", then_branch="layer", else_branch="layer", Tcond="bool", **TYPES)
    add(graph, "exempt", "PartitionedCall", "x", f="layer", _disable_call_shape_inference=True, **TYPES)
    define(graph, "stale", lambda body: layer(body, _output_shapes=encode_value([(9,)], "list(shape)")))
    placeholder(graph, "fitting", (2, 3))
    add(graph, "y", "PartitionedCall", "fitting", f="stale", **TYPES)
    into = Graph()
    import_graph_def(graph, graph=into)
    assert len(into) == len(graph)
    assert errors(graph) == []


@pytest.mark.parametrize(
    ("build", "code"),
    [
        (lambda body: add(body, "bad", "Frobnicate", "x") and add(body, "same", "Identity", "x"), "unknown-op"),
        (lambda body: add(body, "bad", "Neg", "x", T="float64"), "type-mismatch"),
        (lambda body: add(body, "bad", "AddV2", "x"), "input-count"),
    ],
)
def test_a_malformed_body_is_refused_only_where_it_is_plainly_called(build, code):
    graph = model(None)
    define(graph, "broken", build)
    define(graph, "caller", lambda body: add(body, "inner", "PartitionedCall", "x", f="broken", **TYPES))
    add(graph, "branch", "If", "flag", "x", then_branch="caller", else_branch="layer", Tcond="bool", **TYPES)
    import_graph_def(graph, graph=Graph())
    add(graph, "y", "PartitionedCall", "x", f="caller", **TYPES)
    with pytest.raises(GraphError, match="function 'broken': node 'bad'") as refusal:
        import_graph_def(graph, graph=Graph())
    assert refusal.value.code == code
