import pytest

from graphtool.diagnostics import GraphError
from graphtool.graph.function import Function
from graphtool.graph.function_wire import encode_function
from graphtool.graph.graph import Graph
from graphtool.runtime.session import Session
from graphtool.tensors import dtypes
from tests.builders import add, constant, placeholder

FLOAT = {"Tin": ["float32"], "Tout": ["float32"]}


def define(graph, name, build, *argument_dtypes):
    """Add a function of the arguments a, b, ...; `build(body)` returns the node of its result."""
    function = Function.blank(name, graph)
    for argument, dtype in zip("abc", argument_dtypes or [dtypes.float32]):
        function.add_argument(argument, dtype)
    function.add_result("result", function.body.output(build(function.body)))
    graph.library.put(encode_function(function))


@pytest.fixture
def graph():
    graph = Graph()
    placeholder(graph, "x")
    define(graph, "negate", lambda body: add(body, "y", "Neg", "a"))
    define(graph, "square", lambda body: add(body, "y", "Square", "a"))
    define(graph, "is_small", lambda body: add(body, "y", "Less", "a", constant(body, "limit", 100.0).name))
    return graph


@pytest.mark.parametrize(("condition", "expected"), [(True, -3), (0, 9), ("", 9), ([0], -3), ([], 9)])
def test_if_takes_any_tensor_as_its_condition(graph, condition, expected):
    dtype = constant(graph, "c", condition).attrs["dtype"]
    add(graph, "y", "If", "c", "x", Tcond=dtype, then_branch="negate", else_branch="square", **FLOAT)
    assert Session(graph).run("y:0", {"x": 3}) == expected


@pytest.mark.parametrize(("index", "expected"), [(0, -3), (1, 9), (7, 9), (-2, 9)])
def test_case(graph, index, expected):
    add(graph, "y", "Case", constant(graph, "i", index).name, "x", branches=["negate", "square"], **FLOAT)
    assert Session(graph).run("y:0", {"x": 3}) == expected


def test_while_and_its_limit(graph):
    add(graph, "y", "While", "x", T=["float32"], cond="is_small", body="square")
    session = Session(graph, max_iterations=200)
    assert session.run("y:0", {"x": 2}) == 256
    with pytest.raises(GraphError, match="limit of 200 iterations"):
        session.run("y:0", {"x": 1})


def test_for(graph):
    define(graph, "sum", lambda body: add(body, "y", "AddV2", "a", "b"), dtypes.int32, dtypes.int32)
    bounds = [constant(graph, f"n{index}", value).name for index, value in enumerate((10, 0, -3, 100))]
    add(graph, "y", "For", *bounds, T=["int32"], body="sum")
    assert Session(graph).run("y:0") == 122


def test_a_function_as_an_op_follows_edits_of_its_body(graph):
    add(graph, "y", "negate", "x")
    session = Session(graph)
    assert session.run("y:0", {"x": 3}) == -3
    body = graph.library["negate"].body
    body.update_node(body["y"], op="Square")
    assert session.run("y:0", {"x": 3}) == 9


def test_stateful_nodes_run_though_no_result_needs_them(graph):
    def talk(body):
        add(body, "say", "PrintV2", constant(body, "text", "hello").name)
        return "a"

    define(graph, "talk", talk)
    add(graph, "y", "PartitionedCall", "x", f="talk", **FLOAT)
    said = []
    Session(graph, log=said.append).run("y:0", {"x": 1})
    assert [text.strip() for text in said] == ["hello"]


def test_a_failure_gives_the_call_path(graph):
    define(graph, "inner", lambda body: add(body, "product", "MatMul", "a", "a"))
    define(graph, "outer", lambda body: add(body, "middle", "inner", "a"))
    add(graph, "top", "PartitionedCall", "x", f="outer", **FLOAT)
    path = r"function 'inner': node 'product'.*called from 'middle' in function 'outer', called from 'top'"
    with pytest.raises(GraphError, match=path):
        Session(graph).run("top:0", {"x": [[1, 2]]})


@pytest.mark.parametrize(
    ("function", "code"), [("forever", "call-depth"), ("gone", "missing-function"), ("is_small", "type-mismatch")]
)
def test_calls_that_cannot_work(graph, function, code):
    define(graph, "forever", lambda body: add(body, "again", "PartitionedCall", "a", f="forever", **FLOAT))
    add(graph, "y", "PartitionedCall", "x", f=function, **FLOAT)
    with pytest.raises(GraphError) as caught:
        Session(graph).run("y:0", {"x": 1})
    assert caught.value.code == code
    assert len(str(caught.value)) < 600
