"""Files of a few kilobytes that stay within each limit on one tensor or one list, and still ask for endless work.

Each graph has an input `x` and an output `y`.
"""

from itertools import pairwise
from unittest import mock

import numpy as np

from graphtool import Graph, proto, save
from graphtool.opdefs.values import FunctionRef
from graphtool.tensors import dtypes
from tests.builders import add, constant, placeholder
from tests.hostile_files import branching_calls
from tests.validate.models import FLOAT, X, call, function, joined, signature, with_meta

_FLOATS = "value { list { type: DT_FLOAT } }"


def _with_input(shape=()):
    graph = Graph()
    placeholder(graph, "x", shape)
    return graph


def _splat(graph, name, shape, dtype=dtypes.float32, **value):
    tensor = {"dtype": dtype.enum, "tensor_shape": {"dim": [{"size": size} for size in shape]}, **value}
    return add(graph, name, "Const", dtype=dtype, value=proto.AttrValue(tensor=tensor)).name


def _ending(graph, tensor, rank=1):
    constant(graph, "axes", list(range(rank)))
    add(graph, "total", "Sum", tensor, "axes")
    add(graph, "y", "AddV2", "x", "total")
    return graph


def _doubling(levels, step, leaf="", result="a", port="output"):
    """Function i takes two steps into function i + 1."""
    bodies = [step("p", f"f{i + 1}", "a") + step("q", f"f{i + 1}", f"p:{port}:0") for i in range(levels)]
    functions = [function(f"f{i}", body, f"q:{port}:0") for i, body in enumerate(bodies)]
    return [X, call("y", "f0"), *functions, function(f"f{levels}", leaf, result)]


def _inner_call(name, callee, source):
    return call(name, callee, source, "node_def")


def _inner_splat(name, shape):
    dims = "".join(f"dim {{ size: {size} }}" for size in shape)
    return f"""node_def {{ name: '{name}' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }}
        attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{ {dims} }} float_val: 2 }} }} }} }}"""


def _negations(count):
    sources = ["a", *(f"n{i}:y:0" for i in range(count))]
    nodes = [f"node_def {{ name: 'n{i}' op: 'Neg' input: '{sources[i]}' {FLOAT} }}" for i in range(count)]
    return " ".join(nodes), sources[-1]


# Calls.


def doubling_calls(levels=17):
    return joined(*_doubling(levels, _inner_call, *_negations(1)))


def most_calls_that_inline():
    """The comment makes room for one more doubling."""
    graph = doubling_calls(13)
    add(graph, "comment", "NoOp", _text="a" * 3000)
    return graph


def doubling_calls_of_a_wide_node(levels=13, width=1000):
    leaf = (
        f"node_def {{ name: 's' op: 'AddN' input: {['a'] * width} {FLOAT} attr {{ key: 'N' value {{ i: {width} }} }} }}"
    )
    return joined(*_doubling(levels, _inner_call, leaf, "s:sum:0"))


def doubling_calls_of_a_constant(levels=12, elements=2**18):
    leaf = f"{_inner_splat('c', [elements])} node_def {{ name: 's' op: 'AddV2' input: ['a', 'c:output:0'] {FLOAT} }}"
    return joined(*_doubling(levels, _inner_call, leaf, "s:z:0"))


def doubling_calls_of_a_layer(levels=11, side=512):
    """Each copy of the layer gets weights of its own when the scale is folded into them."""
    weights, scale = _inner_splat("w", [side, side]), _inner_splat("k", [side])
    leaf = f"""{weights} node_def {{ name: 'm' op: 'MatMul' input: ['a', 'w:output:0'] {FLOAT} }}
        {scale} node_def {{ name: 's' op: 'Mul' input: ['m:product:0', 'k:output:0'] {FLOAT} }}
        node_def {{ name: 't' op: 'Tanh' input: 's:z:0' {FLOAT} }}"""
    return joined(*_doubling(levels, _inner_call, leaf, "t:y:0"))


def doubling_calls_of_a_long_attr(levels=14, length=4000):
    leaf = f"node_def {{ name: 'n' op: 'Neg' input: 'a' {FLOAT} attr {{ key: '_a' value {{ s: '{'a' * length}' }} }} }}"
    return joined(*_doubling(levels, _inner_call, leaf, "n:y:0"))


def doubling_branches(levels=20):
    """Each condition is constant, so each round of `optimize` finds twice as many calls."""

    def step(name, callee, source):
        branches = "".join(
            f"attr {{ key: '{key}_branch' value {{ func {{ name: '{callee}' }} }} }}" for key in ("then", "else")
        )
        return f"""node_def {{ name: '{name}c' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_BOOL }} }}
                attr {{ key: 'value' value {{ tensor {{ dtype: DT_BOOL bool_val: true }} }} }} }}
            node_def {{ name: '{name}' op: 'If' input: '{name}c:output:0' input: '{source}' {branches}
                attr {{ key: 'Tcond' value {{ type: DT_BOOL }} }}
                attr {{ key: 'Tin' {_FLOATS} }} attr {{ key: 'Tout' {_FLOATS} }} }}"""

    return joined(*_doubling(levels, step, *_negations(1)))


def nested_loops(levels=30):
    def step(name, callee, source):
        return f"""node_def {{ name: '{name}' op: 'While' input: '{source}' attr {{ key: 'T' {_FLOATS} }}
            attr {{ key: 'cond' value {{ func {{ name: 'test' }} }} }}
            attr {{ key: 'body' value {{ func {{ name: '{callee}' }} }} }} }}"""

    return joined(*_doubling(levels, step, *_negations(1)), function("test"))


def doubling_generic_calls(levels=13):
    """A function that declares an attr has a body for each call."""
    graph = joined(*_doubling(levels, _inner_call, *_negations(1)))
    for name in list(graph.library):
        definition = proto.FunctionDef.FromString(graph.library.definition(name).SerializeToString())
        definition.signature.attr.add(name="unused", type="int", default_value={"i": 1})
        graph.library.put(definition)
    return graph


def endless_instances():
    """A function calls itself with an attr that holds its own attr twice."""
    twice = "".join(f"attr {{ key: '{key}' value {{ placeholder: 'g' }} }}" for key in "lr")
    body = f"node_def {{ name: 'n' op: 'f' input: 'a' attr {{ key: 'g' value {{ func {{ name: 'h' {twice} }} }} }} }}"
    arguments = "input_arg { name: 'a' type: DT_FLOAT } attr { name: 'g' type: 'func' }"
    top = "node { name: 'y' op: 'f' input: 'x' attr { key: 'g' value { func { name: 'h' } } } }"
    return joined(X, top, function("f", body, "n:r:0", arguments), function("h"))


def deepening_instances():
    graph = endless_instances()
    definition = proto.FunctionDef.FromString(graph.library.definition("f").SerializeToString())
    del definition.node_def[0].attr["g"].func.attr["r"]
    graph.library.put(definition)
    return graph


def permuted_instances(count=12):
    """A function calls itself with its attrs rotated, and with two of them swapped."""
    names = [f"k{i}" for i in range(count)]

    def again(name, source, order):
        attrs = "".join(f"attr {{ key: '{a}' value {{ placeholder: '{b}' }} }}" for a, b in zip(names, order))
        return f"node_def {{ name: '{name}' op: 'f' input: '{source}' {attrs} }}"

    body = again("p", "a", [*names[1:], names[0]]) + again("q", "p:r:0", [names[1], names[0], *names[2:]])
    declared = "input_arg { name: 'a' type: DT_FLOAT }" + "".join(f"attr {{ name: '{n}' type: 'int' }}" for n in names)
    given = "".join(f"attr {{ key: '{name}' value {{ i: {i} }} }}" for i, name in enumerate(names))
    return joined(X, f"node {{ name: 'y' op: 'f' input: 'x' {given} }}", function("f", body, "q:r:0", declared))


def permuted_handles(count=10, levels=24):
    """Constants stand where variables did, and each function hands them on in two orders."""
    graph = _with_input()
    names = [f"h{i}" for i in range(count)]
    declared = "".join(f"input_arg {{ name: '{name}' type: DT_RESOURCE }}" for name in names)
    functions = []
    for level in range(levels):
        orders = {"p": [*names[1:], names[0]], "q": [names[1], names[0], *names[2:]]}
        body = "".join(
            f"""node_def {{ name: '{name}' op: 'StatefulPartitionedCall' input: {order}
                attr {{ key: 'Tin' value {{ list {{ type: [{", ".join(["DT_RESOURCE"] * count)}] }} }} }}
                attr {{ key: 'Tout' {_FLOATS} }} attr {{ key: 'f' value {{ func {{ name: 'f{level + 1}' }} }} }} }}"""
            for name, order in orders.items()
        )
        functions.append(function(f"f{level}", body, "q:output:0", declared))
    read = "node_def { name: 'v' op: 'ReadVariableOp' input: 'h0' attr { key: 'dtype' value { type: DT_FLOAT } } }"
    graph.library.share(joined(*functions, function(f"f{levels}", read, "v:value:0", declared)).library)
    for index, name in enumerate(names):
        constant(graph, name, float(index))
    types = {"Tin": [dtypes.resource] * count, "Tout": [dtypes.float32]}
    add(graph, "c", "StatefulPartitionedCall", *names, f=FunctionRef("f0", {}), **types)
    add(graph, "y", "AddV2", "x", "c")
    return graph


# Declared sizes.


def many_large_constants(count=48, elements=2**26):
    graph = _with_input()
    names = [_splat(graph, f"c{i}", [elements], float_val=[i]) for i in range(count)]
    return _ending(graph, add(graph, "sum", "AddN", *names, N=count).name)


def many_large_fills(count=48, elements=2**26):
    graph = _with_input()
    constant(graph, "size", [elements])
    for i in range(count):
        constant(graph, f"v{i}", float(i))
        add(graph, f"c{i}", "Fill", "size", f"v{i}", T="float32")
    return _ending(graph, add(graph, "sum", "AddN", *(f"c{i}" for i in range(count)), N=count).name)


def many_large_inputs(count=48, elements=2**26):
    graph = _with_input()
    names = [placeholder(graph, f"p{i}", (elements,)).name for i in range(count)]
    return _ending(graph, add(graph, "sum", "AddN", *names, N=count).name)


def long_chain_on_a_large_constant(length=150, elements=2**26):
    graph = _with_input()
    names = [_splat(graph, "c", [elements], float_val=[1]), *(f"n{i}" for i in range(length))]
    for source, name in pairwise(names):
        add(graph, name, "Sin", source)
    return _ending(graph, names[-1])


def long_folding_chain(length=200, elements=2**18):
    return long_chain_on_a_large_constant(length, elements)


def slow_folding_chain(length=200):
    graph = _with_input()
    names = [_splat(graph, "c", [2**18], float_val=[1.5]), *(f"n{i}" for i in range(length))]
    for source, name in pairwise(names):
        add(graph, name, "Zeta", "c", source)
    return _ending(graph, names[-1])


def integer_products(length=150, side=512):
    graph = _with_input()
    names = [_splat(graph, "c", [side, side], dtypes.int32, int_val=[1]), *(f"n{i}" for i in range(length))]
    for source, name in pairwise(names):
        add(graph, name, "MatMul", source, source)
    return _ending(graph, add(graph, "cast", "Cast", names[-1], SrcT="int32", DstT="float32").name, 2)


def large_product(side=11_000):
    graph = _with_input()
    _splat(graph, "c", [side, side], float_val=[1])
    return _ending(graph, add(graph, "product", "MatMul", "c", "c").name, 2)


def large_decomposition(side=8000):
    graph = _with_input()
    _splat(graph, "c", [side, side], float_val=[1])
    return _ending(graph, add(graph, "values", "Svd", "c").name)


def large_convolution(side=512):
    graph = _with_input()
    _splat(graph, "image", [1, side, side, 1], float_val=[1])
    _splat(graph, "filter", [side, side, 1, 1], float_val=[1])
    return _ending(graph, add(graph, "c", "Conv2D", "image", "filter", strides=[1] * 4, padding="SAME").name, 4)


def large_pool(side=512):
    graph = _with_input()
    _splat(graph, "image", [1, side, side, 1], float_val=[1])
    add(graph, "c", "MaxPool", "image", ksize=[1, side, side, 1], strides=[1] * 4, padding="SAME")
    return _ending(graph, "c", 4)


def doubling_string(length=45):
    graph = _with_input()
    names = [constant(graph, "s", "ab").name, *(f"n{i}" for i in range(length))]
    for source, name in pairwise(names):
        add(graph, name, "Add", source, source)
    add(graph, "length", "StringLength", names[-1])
    add(graph, "y", "AddV2", "x", add(graph, "cast", "Cast", "length", SrcT="int32", DstT="float32").name)
    return graph


def repeated_string(elements=2**17, length=4000):
    graph = _with_input()
    _splat(graph, "s", [elements], dtypes.string, string_val=[b"a" * length])
    add(graph, "joined", "StringJoin", *["s"] * 16, N=16)
    add(graph, "length", "StringLength", "joined")
    return _ending(graph, add(graph, "cast", "Cast", "length", SrcT="int32", DstT="float32").name)


def long_lists(count=40, length=2**20):
    graph = _with_input(None)
    parts = [add(graph, f"u{i}", "Unpack", "x", num=length - i).name for i in range(count)]
    add(graph, "y", "AddN", *parts, N=count)
    return graph


def long_list_argument(length=2**20):
    arguments = "input_arg { name: 'a' type: DT_FLOAT number_attr: 'N' } attr { name: 'N' type: 'int' }"
    top = f"node {{ name: 'y' op: 'f' input: 'x' attr {{ key: 'N' value {{ i: {length} }} }} }}"
    return joined(X, top, function("f", "", "a", arguments))


def whole_lists_as_inputs(length=2**19, count=100):
    parts = f"node_def {{ name: 'u' op: 'Unpack' input: 'a' {FLOAT} attr {{ key: 'num' value {{ i: {length} }} }} }}"
    body = f"{parts} node_def {{ name: 'n' op: 'Neg' input: {['u:output'] * count} {FLOAT} }}"
    return joined(X, call("y", "f"), function("f", body, "n:y:0"))


def one_long_list():
    graph = _with_input()
    _splat(graph, "c", [2**20], dtypes.int8, int_val=[1])
    add(graph, "parts", "Unpack", "c", num=2**20)
    add(graph, "y", "AddV2", "x", add(graph, "cast", "Cast", "parts", SrcT="int8", DstT="float32").name)
    return graph


def doubling_rank(length=40):
    graph = _with_input()
    names = [placeholder(graph, "i", (1, 1), "int32").name, *(f"n{i}" for i in range(length))]
    for source, name in pairwise(names):
        add(graph, name, "Gather", source, source, Tparams="int32", Tindices="int32")
    add(graph, "y", "AddV2", "x", add(graph, "cast", "Cast", names[-1], SrcT="int32", DstT="float32").name)
    return graph


def squaring_size(length=40):
    """Each node flattens the outer product of the last with itself."""
    graph = _with_input()
    constant(graph, "column", [-1, 1])
    constant(graph, "flat", [-1])
    last = placeholder(graph, "p", (3,)).name
    for i in range(length):
        add(graph, f"c{i}", "Reshape", last, "column")
        add(graph, f"m{i}", "Mul", f"c{i}", last)
        last = add(graph, f"f{i}", "Reshape", f"m{i}", "flat").name
    return _ending(graph, last)


def long_shape_vector():
    graph = _with_input()
    placeholder(graph, "shape", (2**30,), "int32")
    add(graph, "y", "Reshape", "x", "shape")
    add(graph, "filled", "Fill", "shape", "x", T="float32")
    return graph


def large_layers(count=20, side=2**13):
    """A scale after each product asks to be folded into its weights."""
    graph, last = _with_input(None), "x"
    for i in range(count):
        add(graph, f"p{i}", "MatMul", last, _splat(graph, f"w{i}", [side, side], float_val=[i]))
        last = add(graph, f"s{i}", "Mul", f"p{i}", _splat(graph, f"k{i}", [side], float_val=[2])).name
    add(graph, "y", "Identity", last)
    return graph


# Pictures and names.


def deep_scopes(depth=1500):
    graph = _with_input()
    add(graph, "y", "AddV2", *(add(graph, f"{letter}/" * depth + "n", "Neg", "x").name for letter in "ab"))
    return graph


def dense_edges(count=60):
    graph = _with_input()
    names = ["x"]
    for i in range(count):
        names.append(add(graph, "y" if i == count - 1 else f"{i}", "AddN", *names, N=len(names)).name)
    return graph


def long_edges(count=150):
    graph, names, rng = _with_input(), ["x"], np.random.default_rng(0)
    for i in range(count):
        sources = [names[-1], *rng.choice(names, 3).tolist()]
        names.append(add(graph, "y" if i == count - 1 else f"{i}", "AddN", *sources, N=4).name)
    return graph


def many_signatures(count=100, levels=12):
    return with_meta(doubling_calls(levels), " ".join(signature(key=f"s{i}") for i in range(count)))


def many_endless_signatures(count=100):
    return with_meta(branching_calls(30), " ".join(signature(key=f"s{i}") for i in range(count)))


ALL = [made for name, made in list(globals().items()) if getattr(made, "__module__", "") == __name__ and name[0] != "_"]


def write(make, stem):
    """Return the path of the file, which is a .meta if the graph has signatures."""
    with mock.patch("graphtool.graph.wire.require_bounded_lists"):
        graph = make()
        if graph.meta is None:
            (path := stem.with_suffix(".pb")).write_bytes(graph.as_graph_def().SerializeToString())
        else:
            save(graph, path := stem.with_suffix(".meta"))
    return path
