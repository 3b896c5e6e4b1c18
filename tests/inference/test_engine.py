import pytest

from graphtool import Graph
from graphtool.graph.function import Function
from graphtool.graph.node import Output
from graphtool.inference.engine import Inference
from graphtool.tensors import dtypes
from tests.builders import add, constant, counting_loop, placeholder


def shape_of(graph, name, **options):
    return Inference(graph, **options).fact(graph.output(name)).dims


def define(graph, name, build):
    function = Function.blank(name, graph)
    function.add_argument("x", dtypes.float32)
    graph.library.add(function)
    function.add_result("y", Output(build(function.body)))


def call(graph, name, function, argument):
    return add(graph, name, "PartitionedCall", argument, f=function, Tin=["float32"], Tout=["float32"])


def doubled_rows(body):
    constant(body, "axis", 0)
    return add(body, "both", "ConcatV2", "x", "x", "axis", N=2)


def test_partly_known_shapes_pass_through_arithmetic():
    graph = Graph()
    placeholder(graph, "x", (None, 4, 6))
    add(graph, "shape", "Shape", "x")
    add(graph, "sizes", "Unpack", "shape", num=3)
    add(graph, "area", "Mul", "sizes:1", "sizes:2")
    add(graph, "flat_shape", "Pack", "sizes:0", "area", N=2)
    add(graph, "flat", "Reshape", "x", "flat_shape")
    assert shape_of(graph, "flat") == (None, 24)


@pytest.mark.parametrize(("producer", "shape"), [(21, None), (22, ())])
def test_an_old_placeholder_without_sizes_has_any_shape(producer, shape):
    graph = Graph()
    graph.versions.producer = producer
    placeholder(graph, "x", ())
    assert shape_of(graph, "x") == shape


def test_hints_inform_readers_and_a_stale_one_is_one_fault():
    graph = Graph()
    placeholder(graph, "x", (None, 3), _output_shapes=[(2, None)])
    add(graph, "stale", "Neg", "x", _output_shapes=[(5, 3)])
    add(graph, "after", "Neg", "stale", _output_shapes=[(5, 3)])
    add(graph, "custom", "Acme", "x", _output_shapes=[(7,)])
    assert [shape_of(graph, name) for name in ("x", "custom")] == [(2, 3), (7,)]
    assert shape_of(graph, "after", use_hints=False) == (None, 3)
    assert [(node.name, fault.code) for node, fault in Inference(graph).cover(graph).faults.items()] == [
        ("stale", "stale-shape")
    ]


@pytest.mark.parametrize(("step", "shape"), [([[1, 1]], (1, 2)), ([[1, 1], [1, 1]], (None, 2)), ([[[1]]], None)])
def test_a_loop_keeps_what_every_iteration_keeps(step, shape):
    graph = Graph()
    for name, value in (("start", [[0, 0]]), ("limit", 9), ("step", step)):
        constant(graph, name, value)
    counting_loop(graph, "loop", "start", "limit", "step")
    constant(graph, "go", False)
    graph.update_node(graph["loop/cond"], inputs=[graph.output("go")])
    fact = Inference(graph).fact(graph.output("loop/exit"))
    assert (fact.dims, fact.value) == (shape, None)
    assert shape_of(graph, "loop/exit", precise=False) is None


def test_calls_are_inferred_for_their_arguments():
    graph = Graph()
    define(graph, "grow", doubled_rows)
    define(graph, "keep", lambda body: add(body, "same", "Neg", "x"))
    placeholder(graph, "x", (2, 3))
    constant(graph, "flag", True)
    call(graph, "once", "grow", "x")
    call(graph, "twice", "grow", "once")
    types = {"Tcond": "bool", "Tin": ["float32"], "Tout": ["float32"]}
    add(graph, "either", "If", "flag", "x", then_branch="grow", else_branch="keep", **types)
    for body in ("grow", "keep"):
        add(graph, f"while_{body}", "While", "x", T=["float32"], cond="keep", body=body)
    names = ("twice", "either", "while_grow", "while_keep")
    assert [shape_of(graph, name) for name in names] == [(8, 3), (None, 3), (None, 3), (2, 3)]
    assert shape_of(graph, "twice", precise=False) == (8, 3)


def test_recursive_and_exponential_calls_end():
    graph = Graph()
    define(graph, "endless", lambda body: call(body, "again", "endless", "x"))
    define(graph, "f0", doubled_rows)
    for level in range(1, 30):
        inner = f"f{level - 1}"
        define(graph, f"f{level}", lambda body, f=inner: call(body, "b", f, call(body, "a", f, "x").name))
    placeholder(graph, "x", (1,))
    for name in ("endless", "f29"):
        call(graph, f"call_{name}", name, "x")
        assert shape_of(graph, f"call_{name}") in (None, (None,))


def test_a_huge_constant_is_not_folded():
    graph = Graph()
    constant(graph, "size", [2**20, 2**20])
    constant(graph, "one", 1)
    fact = Inference(graph).fact(Output(add(graph, "huge", "Fill", "size", "one")))
    assert (fact.dims, fact.value) == ((2**20, 2**20), None)


def test_the_shared_inference_lasts_while_nodes_are_only_added():
    graph = Graph()
    x = placeholder(graph, "x", (2,))
    shared = Inference.shared(graph)
    y = add(graph, "y", "Neg", "x")
    assert Inference.shared(graph) is shared
    assert shared.fact(Output(y)).dims == (2,)
    graph.update_node(x, attrs={"dtype": "float32", "shape": (3,)})
    assert Inference.shared(graph).fact(Output(y)).dims == (3,)
