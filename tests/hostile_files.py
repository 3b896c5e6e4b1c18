"""Tiny files that ask for all memory, all time or the terminal. Each graph has an input `x` and an output `y`."""

import numpy as np

from graphtool import Graph, proto
from graphtool.proto.fields import DELIMITED, delimited, varint
from graphtool.tensors import dtypes
from tests.builders import add, constant, counting_loop, placeholder
from tests.validate.models import X, call, function, joined

NAME = "\x1b]0;title\x07\x9b2J[/bold][link=a]</text><script>alert(1)</script>&\r\n::error::x\n##[error]x"
DEPTH = 30_000


def _with_input():
    graph = Graph()
    placeholder(graph, "x", ())
    return graph


def _summed(graph, tensor):
    constant(graph, "axis", 0)
    add(graph, f"{tensor}/sum", "Sum", tensor, "axis")
    return f"{tensor}/sum"


def vast_constant(elements=2**40):
    graph = _with_input()
    tensor = {"dtype": dtypes.float32.enum, "tensor_shape": {"dim": [{"size": elements}]}, "float_val": [1]}
    add(graph, "vast", "Const", dtype="float32", value=proto.AttrValue(tensor=tensor))
    add(graph, "y", "AddV2", "x", _summed(graph, "vast"))
    return graph


def vast_fill(elements=2**40):
    graph = _with_input()
    constant(graph, "size", np.int64([elements]))
    constant(graph, "one", 1.0)
    add(graph, "vast", "Fill", "size", "one", T="float32", index_type="int64")
    add(graph, "y", "AddV2", "x", _summed(graph, "vast"))
    return graph


def endless_loop():
    """It depends on no input, so constant folding meets it too."""
    graph = _with_input()
    constant(graph, "zero", 0.0)
    constant(graph, "one", 1.0)
    add(graph, "y", "AddV2", "x", counting_loop(graph, "loop", "zero", "one", "zero").name)
    return graph


def self_call():
    return joined(X, call("y", "f"), function("f", call("again", "f", "a", "node_def"), "again:output:0"))


def branching_calls(levels=60):
    """Each function calls the next one twice."""
    functions = []
    for level in range(levels):
        callee = f"f{level + 1}"
        body = call("p", callee, "a", "node_def") + call("q", callee, "p:output:0", "node_def")
        functions.append(function(f"f{level}", body, "q:output:0"))
    return joined(X, call("y", "f0"), *functions, function(f"f{levels}"))


def hostile_names():
    graph = _with_input()
    constant(graph, "c", 1.0, device=NAME, _note=NAME)
    add(graph, "y", "AddV2", "x", "c")
    add(graph, "other", NAME, "y")
    message = graph.as_graph_def()
    message.node[1].name = message.node[2].input[1] = f"{NAME}/{NAME}"
    message.node[3].attr[NAME].s = NAME.encode()
    message.library.function.add().signature.name = NAME + "f"
    return Graph.from_graph_def(message)


def nested_binary():
    """An attr that holds a function, whose attr holds a function, and so on."""
    pieces, size = [], 0
    for number in [10, 2, 2] * (DEPTH // 3) + [10, 2, 5]:
        key = b"\n\1a" if len(pieces) % 3 == 1 else b""
        pieces.append(key + varint(number << 3 | DELIMITED) + varint(size))
        size += len(pieces[-1])
    return b"".join(delimited(1, [b"\n\1y\x12\4NoOp", *reversed(pieces)]))


def nested_text():
    return ("node { name: 'y' " + "attr { value { func { " * (DEPTH // 3) + "}" * (DEPTH + 1)).encode()


def nested_json():
    return ('{"node": [{' + '"attr": {"a": {"func": {' * (DEPTH // 3) + "}" * (DEPTH + 1) + "]}").encode()


def content(make):
    made = make()
    return made if isinstance(made, bytes) else made.as_graph_def().SerializeToString()
