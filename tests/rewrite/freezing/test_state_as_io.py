import numpy as np
import pytest

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.model.serving import add_signature
from graphtool.model.signatures import SignatureTensors
from graphtool.opdefs.values import FunctionRef
from graphtool.rewrite.check import check_rewrite
from graphtool.rewrite.freezing.freeze import freeze, freeze_with_report
from graphtool.runtime.session import Session
from graphtool.tensors import dtypes
from tests.builders import add, constant, placeholder
from tests.layered_model import call, variable
from tests.rewriting import define

FLOAT = {"dtype": dtypes.float32}
HANDLE_AND_X = {"h": dtypes.resource, "x": dtypes.float32}
STEPS = [[1, 2], [-3, 1], [2, 0.5], [-1, -1]]


def model(op="VarHandleOp"):
    graph = Graph()
    placeholder(graph, "x", (2,))
    variable(graph, "v", [1.0, 2.0], op)
    return graph


def read(graph, name, handle, *waits):
    return add(graph, name, "ReadVariableOp", handle, *waits, **FLOAT)


def is_positive(graph):
    constant(graph, "axis", 0)
    constant(graph, "zero", 0.0)
    add(graph, "total", "Sum", "x", "axis")
    add(graph, "positive", "Greater", "total", "zero")


def accumulate(body):
    read(body, "old", "h")
    add(body, "add", "AssignAddVariableOp", "h", "x", "^old", **FLOAT)
    read(body, "new", "h", "^add")
    return [add(body, "both", "Mul", "old", "new")]


def in_a_call():
    graph = model()
    function = define(graph, "accumulate", HANDLE_AND_X, accumulate)
    call(graph, "first", function, "v", "x")
    call(graph, "y", function, "v", "first", "^first")
    return graph


def in_a_branch():
    graph = model()
    is_positive(graph)
    define(graph, "accumulate", HANDLE_AND_X, accumulate)
    define(graph, "look", HANDLE_AND_X, lambda body: [read(body, "value", "h")])
    branches = {"then_branch": FunctionRef("accumulate", {}), "else_branch": FunctionRef("look", {})}
    types = {"Tcond": dtypes.bool_, "Tin": list(HANDLE_AND_X.values()), "Tout": [dtypes.float32]}
    add(graph, "choice", "If", "positive", "v", "x", **branches, **types)
    read(graph, "after", "v", "^choice")
    add(graph, "y", "AddV2", "choice", "after")
    return graph


def in_a_loop():
    def condition(body):
        constant(body, "limit", 2)
        return [add(body, "less", "Less", "i", "limit")]

    def step(body):
        constant(body, "one", 1)
        return [body["h"], *accumulate(body), add(body, "count", "AddV2", "i", "one")]

    graph, arguments = model(), HANDLE_AND_X | {"i": dtypes.int32}
    functions = {
        "cond": FunctionRef(define(graph, "condition", arguments, condition).name, {}),
        "body": FunctionRef(define(graph, "step", arguments, step).name, {}),
    }
    constant(graph, "start", 0)
    add(graph, "loop", "While", "v", "x", "start", T=list(arguments.values()), **functions)
    read(graph, "after", "loop:0")
    add(graph, "y", "AddV2", "loop:1", "after")
    return graph


def of_a_ref():
    graph = model("VariableV2")
    add(graph, "read", "Identity", "v")
    add(graph, "new", "Mul", "read", "x")
    add(graph, "assign", "Assign", "v", "new")
    add(graph, "y", "Neg", "assign")
    return graph


def in_a_v1_branch():
    graph = model("VariableV2")
    is_positive(graph)
    add(graph, "ref", "RefSwitch", "v", "positive")
    add(graph, "data", "Switch", "x", "positive")
    add(graph, "add", "AssignAdd", "ref:1", "data:1")
    add(graph, "taken", "Neg", "add")
    add(graph, "other", "Mul", "ref:0", "data:0")
    add(graph, "y", "Merge", "taken", "other", N=2)
    return graph


def by_a_scatter():
    graph = model()
    constant(graph, "rows", [1, 1])
    add(graph, "scatter", "ResourceScatterAdd", "v", "rows", "x", Tindices=dtypes.int32, **FLOAT)
    read(graph, "y", "v", "^scatter")
    return graph


@pytest.mark.parametrize("make", [in_a_call, in_a_branch, in_a_loop, of_a_ref, in_a_v1_branch, by_a_scatter])
def test_feeding_the_next_value_back_gives_the_models_own_steps(make):
    graph = make()
    add_signature(graph, {"x": "x"}, {"y": "y"})
    frozen = freeze_with_report(graph, state_as_io=True)
    signature = SignatureTensors(frozen.graph, "serving_default")
    assert (list(signature.inputs), list(signature.outputs), frozen.warnings) == (["v", "x"], ["next_v", "y"], [])
    original, state = Session(graph), {}
    for x in STEPS:
        y, state["v"] = Session(frozen.graph).run(["y:0", "next_v:0"], {"x": x, **state})
        np.testing.assert_allclose(y, original.run("y:0", {"x": x}), rtol=1e-6)
        np.testing.assert_allclose(state["v"], original.run("v"), rtol=1e-6)
    assert check_rewrite(frozen.outcome).agreed == 1
    with pytest.raises(GraphError, match="in the second step"):
        check_rewrite(frozen.outcome._replace(state={}))


def test_a_read_in_no_order_with_the_update_is_refused():
    graph = model()
    read(graph, "old", "v")
    add(graph, "add", "AssignAddVariableOp", "v", "x", **FLOAT)
    add(graph, "y", "Identity", "old", "^add")
    with pytest.raises(GraphError, match="before or after the update 'add'"):
        freeze(graph, ["y"], state_as_io=True)


def test_a_refs_snapshot_that_is_used_after_the_update_is_refused():
    graph = of_a_ref()
    add(graph, "late", "AddV2", "read", "y")
    with pytest.raises(GraphError, match="shares memory"):
        freeze(graph, ["late"], state_as_io=True)


def test_an_optimizers_update_is_refused():
    graph = model()
    constant(graph, "rate", 0.1)
    add(graph, "descend", "ResourceApplyGradientDescent", "v", "rate", "x", T=dtypes.float32)
    read(graph, "y", "v", "^descend")
    with pytest.raises(GraphError, match="ResourceApplyGradientDescent stores"):
        freeze(graph, ["y"], state_as_io=True)


@pytest.mark.parametrize(("source", "differs"), [("old", True), ("x", False)])
def test_without_the_option_the_warning_and_the_check_tell_whether_later_steps_differ(source, differs):
    graph = model()
    read(graph, "old", "v")
    add(graph, "add", "AssignAddVariableOp", "v", "x", "^old", **FLOAT)
    add(graph, "y", "Identity", source, "^add")
    frozen = freeze_with_report(graph, ["y"])
    assert ("later steps will differ" in str(frozen.warnings[0])) == differs
    if differs:
        with pytest.raises(GraphError, match="in the second step"):
            check_rewrite(frozen.outcome)
    else:
        assert check_rewrite(frozen.outcome).agreed == 1
