import numpy as np
import pytest

from graphtool.graph.graph import Graph
from graphtool.opdefs.values import FunctionRef
from graphtool.rewrite.optimize import optimize
from graphtool.runtime.session import Session
from graphtool.tensors import dtypes
from tests.builders import add, constant, placeholder
from tests.layered_model import call, variable
from tests.rewriting import define, run

X = np.float32([1.0001, 3.1416])


def widened(graph, *outputs):
    return optimize(graph, outputs or ["y"], passes=["float32-compute"])


def cast(graph, name, source, dtype):
    return add(graph, name, "Cast", source, SrcT=graph.output(source).dtype, DstT=dtype)


@pytest.mark.parametrize("narrow", [dtypes.float16, dtypes.bfloat16])
def test_nothing_is_rounded_in_calls_and_branches(narrow):
    graph = Graph()
    square = define(graph, "square", {"a": narrow}, lambda body: [add(body, "square", "Square", "a")])
    define(graph, "nested", {"a": narrow}, lambda body: [call(body, "call", square, "a")])
    placeholder(graph, "x", (2,))
    placeholder(graph, "flag", (), "bool")
    cast(graph, "narrow", "x", narrow)
    branches = {"then_branch": FunctionRef("nested", {}), "else_branch": FunctionRef("square", {})}
    add(graph, "choice", "If", "flag", "narrow", Tcond=dtypes.bool_, Tin=[narrow], Tout=[narrow], **branches)
    cast(graph, "y", "choice", dtypes.float32)
    for flag in (True, False):
        assert run(widened(graph), x=X, flag=flag).tolist() == (X * X).tolist() != run(graph, x=X, flag=flag).tolist()


def test_inputs_outputs_and_variables_keep_their_dtype():
    graph = Graph()
    placeholder(graph, "x", (), "float16")
    variable(graph, "v", np.array(300, np.float16))
    add(graph, "read", "ReadVariableOp", "v", dtype=dtypes.float16)
    add(graph, "large", "Mul", "x", "read")  # It is past the range of float16.
    add(graph, "y", "RealDiv", "large", "read")
    y, large, stored = Session(widened(graph, "y", "large")).run(["y:0", "large:0", "v"], {"x": 400})
    assert (y, large) == (400, np.inf)
    assert y.dtype == large.dtype == stored.dtype == np.float16


def test_a_bitcast_still_sees_the_bits():
    graph = Graph()
    constant(graph, "one", np.float16(1))
    add(graph, "two", "AddV2", "one", "one")
    add(graph, "y", "Bitcast", "two", type=dtypes.int16)
    assert run(widened(graph)) == 0x4000
