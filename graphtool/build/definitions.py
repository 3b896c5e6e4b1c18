"""A traced graph as a FunctionDef."""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Iterable, Sequence

from graphtool import proto
from graphtool.build.effects import is_stateful, needed_nodes
from graphtool.build.func_graph import FuncGraph
from graphtool.build.symbolic import SymbolicTensor
from graphtool.diagnostics import GraphError
from graphtool.graph.cloning import clone_nodes
from graphtool.graph.colocation import colocated_names, with_colocation_renamed
from graphtool.graph.function import Function
from graphtool.graph.function_wire import encode_function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.opdefs.values import encode_value
from graphtool.tensors.shapes import shape_to_proto

_serial_numbers = itertools.count()


class Defined:
    """A traced graph as a library function, which an op takes as the value of a `func` attr.

    `name` is unique in this process and follows from the content, so it clashes with no function of a loaded file.
    `function_def` takes `inputs` and gives `outputs`. `definitions` is it, after all the functions that it needs.
    """

    def __init__(self, graph: FuncGraph, inputs: Sequence[SymbolicTensor], outputs: Sequence[SymbolicTensor]) -> None:
        self.function_def = definition = encode_function(_as_function(graph, inputs, outputs))
        checksum = zlib.crc32(definition.SerializeToString(deterministic=True), next(_serial_numbers))
        self.name = definition.signature.name = f"__inference_{re.sub(r'[^A-Za-z0-9_]', '_', graph.name)}_{checksum}"
        self.definitions: list[proto.FunctionDef] = [*map(graph.library.definition, graph.library), definition]
        self.is_stateful = definition.signature.is_stateful

    def add_to_graph(self, graph: Graph) -> None:
        """Put it, and the functions that it needs, in a graph's library."""
        for definition in self.definitions:
            if definition.signature.name not in graph.library:
                graph.library.put(definition)


def _as_function(graph: FuncGraph, inputs: Sequence[SymbolicTensor], outputs: Sequence[SymbolicTensor]) -> Function:
    function, declared = Function.blank(graph.name, graph), {tensor.node for tensor in inputs}
    names = {node: node.name for node in needed_nodes(graph) if node not in declared}
    for node in names:
        if node.op == "Placeholder":
            hint = "make it an argument; for an imported graph, give it a tensor in input_map"
            raise GraphError("missing-feed", "nothing can feed a placeholder in a function", node.location, hint)
    arguments = {
        tensor.node: _add_argument(function, name, tensor)
        for tensor, name in zip(inputs, _arg_names(inputs, names.values()))
    }
    mentioned = {name: None for node in names for name in colocated_names(node.attrs) if graph.get(name) not in names}
    renamed = mentioned | {old.name: new.name for old, new in arguments.items()}

    def adjust(_original: Node, clone: Node) -> None:
        clone.attrs = with_colocation_renamed(clone.attrs, renamed)

    tensors = {Output(old): Output(new) for old, new in arguments.items()}
    clones = clone_nodes(names, function.body, tensors=tensors, controls=arguments, adjust=adjust)
    function.body.adopt(clones.values())
    clones |= arguments
    for tensor, name in zip(outputs, _arg_names(outputs, [node.name for node in arguments.values()])):
        function.add_result(name, Output(clones[tensor.node], tensor.value_index))
    function.body.update_node(function.effects, control_inputs=[clones[op.node] for op in graph.control_outputs])
    function.header.signature.is_stateful = any(map(is_stateful, names))
    function.header.attr["_input_shapes"].CopyFrom(encode_value([x.shape.dims for x in inputs], "list(shape)"))
    return function


def _add_argument(function: Function, name: str, tensor: SymbolicTensor) -> Node:
    attrs = function.header.arg_attr[len(function.arguments)].attr
    attrs["_output_shapes"].CopyFrom(encode_value([tensor.shape.dims], "list(shape)"))
    attrs["_user_specified_name"].CopyFrom(encode_value(tensor.node.name))
    node = function.add_argument(name, tensor.dtype)
    # TensorFlow's loader makes a scalar of any argument that has handle data, and a TensorArray's handle is a pair.
    if tensor.dtype.kind == "resource" and not tensor.shape.dims:
        for dtype, dims in tensor.fact.handle or ():
            function.header.signature.input_arg[-1].handle_data.add(dtype=dtype.enum, shape=shape_to_proto(dims))
    return node


def _arg_names(tensors: Sequence[SymbolicTensor], others: Iterable[str]) -> list[str]:
    """An OpDef's args have only lower-case letters, digits and underscores."""
    taken, names = set(others), []
    for index, tensor in enumerate(tensors):
        name = re.sub(r"[^a-z0-9]", "_", tensor.node.name.lower()).lstrip("_0123456789") or "value"
        while name in taken:
            name += f"_{index}"
        taken.add(name)
        names.append(name)
    return names
