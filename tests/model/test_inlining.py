import pytest

from graphtool import proto
from graphtool.diagnostics import GraphError
from graphtool.graph.function import Function
from graphtool.graph.function_wire import encode_function
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.traversal import ancestors
from graphtool.model.inlining import inline_calls
from graphtool.model.resources import with_callees
from graphtool.ops.traits import CALLS
from graphtool.runtime.session import Session
from graphtool.tensors import dtypes
from graphtool.wellformed.structure import structure_faults
from tests.builders import add, constant, counting_loop, placeholder
from tests.stored_models import assert_answers, load_model


def define(graph, name, build, **arguments):
    """`build(body)` adds the nodes, and returns the names of the results."""
    function = Function.blank(name, graph)
    for argument, dtype in (arguments or {"x": dtypes.float32}).items():
        function.add_argument(argument, dtype)
    for number, result in enumerate(build(function.body)):
        function.add_result(f"result{number}", function.body.output(result))
    graph.library.put(encode_function(function))


def call(graph, name, function, *inputs, results=1):
    types = [graph.output(source).dtype.base for source in inputs if not source.startswith("^")]
    return add(graph, name, "StatefulPartitionedCall", *inputs, f=function, Tin=types, Tout=["float32"] * results)


def inlined(graph):
    """Return the graph as it is after inlining, saving and loading."""
    inline_calls(graph)
    graph = Graph.from_graph_def(graph.as_graph_def())
    assert not [fault for each in all_graphs(graph) for fault in structure_faults(each)]
    assert not [node for node in with_callees(graph, graph) if node.op in CALLS or node.op in graph.library]
    return graph


@pytest.fixture
def graph():
    graph = Graph()
    placeholder(graph, "x", ())
    return graph


@pytest.mark.parametrize("name", ["flow", "lookup"])
def test_a_saved_model_gives_the_same_answers(name):
    model = load_model(name)
    assert len(inline_calls(model)) > 4
    assert_answers(name, model, Session(model).run)
    inlined(model)


def test_the_calls_tensor_names_stay_and_no_name_clashes(graph):
    define(graph, "f", lambda body: [add(body, "minus", "Neg", "x"), "x"])
    call(graph, "c", "f", "x", results=2)
    add(graph, "c/minus", "f", "c:0")
    graph = inlined(graph)
    assert Session(graph).run(["c:0", "c:1", "c/minus:0"], {"x": 2}) == [-2, 2, 2]
    assert len(graph.library) == 0


def test_effects_run_and_keep_their_order(graph):
    def store(body):
        add(body, "store", "AssignVariableOp", "v", "x", dtype="float32")
        return []

    define(graph, "store", store, v=dtypes.resource, x=dtypes.float32)
    define(graph, "load", lambda body: [add(body, "load", "ReadVariableOp", "v", dtype="float32")], v=dtypes.resource)
    add(graph, "v", "VarHandleOp", dtype="float32", shape=())
    call(graph, "first", "store", "v", "x", results=0)
    call(graph, "second", "load", "v", "^first")
    graph = inlined(graph)
    assert graph["first/store"] in ancestors([graph["second/load"]])
    assert Session(graph).run("second:0", {"x": 7}) == 7


def test_a_call_in_a_dead_branch_stays_dead(graph):
    define(graph, "five", lambda body: [constant(body, "five", 5.0)])
    placeholder(graph, "flag", (), "bool")
    add(graph, "switch", "Switch", "x", "flag")
    call(graph, "c", "five", "switch:1")
    add(graph, "y", "Merge", "c", "switch:0", N=2)
    session = Session(inlined(graph))
    assert [session.run("y:0", {"x": 1, "flag": flag}) for flag in (True, False)] == [5, 1]


def test_a_call_inside_a_loop_runs_in_its_frame(graph):
    define(graph, "grow", lambda body: [constant(body, "two", 2.0), add(body, "sum", "AddV2", "x", "two")][1:])
    constant(graph, "ten", 10.0)
    counting_loop(graph, "loop", "x", "ten", "ten")
    graph.update_node(graph["loop/next"], inputs=call(graph, "c", "grow", "loop/switch:1").outputs)
    assert Session(inlined(graph)).run("loop/exit:0", {"x": 1}) == 11


def test_each_inlined_loop_gets_its_own_frame(graph):
    def tripled(body):
        add(body, "twice", "AddV2", "x", "x")
        add(body, "thrice", "AddV2", "twice", "x")
        return [counting_loop(body, "loop", "x", "thrice", "x")]

    define(graph, "tripled", tripled)
    call(graph, "a", "tripled", "x")
    call(graph, "b", "tripled", "a")
    assert Session(inlined(graph)).run("b:0", {"x": 1}) == 9


def test_recursive_malformed_and_kept_calls_stay(graph):
    define(graph, "again", lambda body: [call(body, "again", "again", "x")])
    define(graph, "same", lambda _: ["x"])
    call(graph, "recursive", "again", "x")
    call(graph, "malformed", "same", "x", "x")
    call(graph, "missing", "nowhere", "x")
    call(graph, "kept", "same", "x")
    assert inline_calls(graph, keep=lambda node: node.name == "kept") == []


def test_an_exponential_graph_is_refused_unchanged(graph):
    define(graph, "f0", lambda _: ["x"])
    for level in range(40):
        define(graph, f"f{level + 1}", lambda b, f=f"f{level}": [call(b, "a", f, "x"), call(b, "b", f, "a")][1:])
    call(graph, "c", "f40", "x")
    with pytest.raises(GraphError, match="over the limit"):
        inline_calls(graph)
    assert len(graph) == 2


def test_a_function_stays_while_an_uncalled_one_or_the_object_graph_names_it(graph):
    for name in ("shared", "tracked", "spent"):
        define(graph, name, lambda body: [add(body, "y", "Neg", "x").name])
        call(graph, f"{name}_call", name, "x")
    define(graph, "uncalled", lambda body: [call(body, "y", "shared", "x").name])
    graph.meta = proto.MetaGraphDef(object_graph_def={"concrete_functions": {"tracked": proto.SavedConcreteFunction()}})
    assert len(inline_calls(graph)) == 3
    assert list(graph.library) == ["shared", "tracked", "uncalled"]
