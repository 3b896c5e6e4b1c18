import numpy as np
import pytest

import graphtool
from graphtool import raw_ops
from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.runtime.session import Session
from tests.builders import add, constant, counting_loop, placeholder


def failure(graph, fetch, feeds=None):
    with pytest.raises(GraphError) as caught:
        Session(graph, check_numerics=True).run(fetch, feeds)
    (finding,) = caught.value.diagnostics
    assert finding.code == "not-finite"
    return finding.location.node, finding.message


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_the_first_node_is_named_with_its_inputs_ranges(dtype):
    graph = Graph()
    placeholder(graph, "x", dtype=dtype)
    add(graph, "root", "Sqrt", "x")
    add(graph, "y", "Neg", "root")
    node, message = failure(graph, "y:0", {"x": [[4, 0], [-1, -2]]})
    assert node == "root"
    assert "NaN in output 0 (2 of 4 elements, first at [1, 0]); 'x:0' is in [-2, 4] with 1 zero" in message
    assert np.isnan(Session(graph).run("y:0", {"x": -1}))


def test_an_infinity_counts_even_if_it_never_reaches_a_result():
    graph = Graph()
    placeholder(graph, "x")
    add(graph, "inverse", "Reciprocal", "x")
    add(graph, "y", "Tanh", "inverse")
    assert failure(graph, "y:0", {"x": 0})[0] == "inverse"


def test_a_mask_of_infinities_passes_until_it_makes_a_nan():
    graph = Graph()
    placeholder(graph, "x")
    constant(graph, "mask", [0, -np.inf])
    add(graph, "masked", "AddV2", "x", "mask")
    add(graph, "y", "Softmax", "masked")
    add(graph, "z", "Sub", "masked", "masked")
    assert Session(graph, check_numerics=True).run("y:0", {"x": [1, 1]}).tolist() == [1, 0]
    assert failure(graph, "z:0", {"x": [1, 1]})[0] == "z"


def test_a_nan_that_was_there_is_traced_only_if_it_reaches_a_result():
    graph = Graph()
    placeholder(graph, "x")
    constant(graph, "w", [1, np.nan])
    add(graph, "missing", "IsNan", "x")
    add(graph, "y", "Neg", "x")
    add(graph, "z", "Mul", "x", "w")
    assert Session(graph, check_numerics=True).run("missing:0", {"x": np.nan})
    assert failure(graph, "y:0", {"x": np.nan})[1].endswith("already in the feed 'x:0'")
    assert failure(graph, "z:0", {"x": 1})[1].endswith("already in the constant 'w'")


def test_a_long_loop_is_checked_in_every_iteration():
    graph = Graph()
    for name, value in {"start": 0.0, "limit": np.inf, "step": 1e36}.items():
        constant(graph, name, value)
    counting_loop(graph, "loop", "start", "limit", "step")
    node, message = failure(graph, "loop/exit:0")
    assert node == "loop/add"
    assert "an infinity in output 0 (1 of 1 element), after 340 loop iterations" in message


def test_a_node_in_a_function_is_named_with_its_caller():
    @graphtool.function
    def logarithm(x):
        return raw_ops.Log(x=x, name="inner")

    with Graph().as_default() as graph:
        y = logarithm(graphtool.placeholder("float32", (), name="x"))
    node, message = failure(graph, y.name, {"x": -1})
    assert (node, "called from" in message) == ("inner", True)


def test_an_update_that_spoils_a_variable_is_named():
    graph = Graph()
    add(graph, "v", "VarHandleOp", dtype="float32", shape=(), shared_name="v")
    placeholder(graph, "x")
    add(graph, "set", "AssignVariableOp", "v", "x", dtype="float32")
    add(graph, "grow", "AssignAddVariableOp", "v", "x", "^set", dtype="float32")
    add(graph, "read", "ReadVariableOp", "v", dtype="float32")
    node, message = failure(graph, "grow", {"x": 3e38})
    assert (node, "an infinity in variable 'v'" in message, "'v:0' is 3e+38" in message) == ("grow", True, True)
    session = Session(graph, check_numerics=True)
    session.run("set", {"x": np.nan})
    with pytest.raises(GraphError, match="already in variable 'v'"):
        session.run("read:0")


def test_the_command_writes_nothing(cli, tmp_path):
    graph = Graph()
    placeholder(graph, "x")
    add(graph, "y", "Log", "x")
    graphtool.save(graph, "g.pb")
    cli("run", "g.pb", "--feed", "x=1", "--check-numerics")
    assert "'y' (Log)" in cli("run", "g.pb", "--feed", "x=0", "--check-numerics", "-o", "r.npz", status=1).stderr
    assert not (tmp_path / "r.npz").exists()
