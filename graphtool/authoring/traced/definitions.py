"""A traced graph as a FunctionDef."""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Sequence

from graphtool import proto
from graphtool.authoring.symbolic import SymbolicTensor
from graphtool.authoring.traced.effects import is_stateful, needed_nodes
from graphtool.authoring.traced.func_graph import FuncGraph
from graphtool.diagnostics import GraphError
from graphtool.graph.function import Function
from graphtool.graph.function_wire import encode_function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Output
from graphtool.graph.outlining import Parameter, outlined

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
    declared = {tensor.node for tensor in inputs}
    nodes = [node for node in needed_nodes(graph) if node not in declared]
    for node in nodes:
        if node.op == "Placeholder":
            hint = "make it an argument; for an imported graph, give it a tensor in input_map"
            raise GraphError("missing-feed", "nothing can feed a placeholder in a function", node.location, hint)
    results = [Output(tensor.node, tensor.value_index) for tensor in outputs]
    function = outlined(
        graph.name, graph, nodes, list(map(_parameter, inputs)), results, [op.node for op in graph.control_outputs]
    )
    function.header.signature.is_stateful = any(map(is_stateful, nodes))
    return function


def _parameter(tensor: SymbolicTensor) -> Parameter:
    # TensorFlow's loader makes a scalar of any argument that has handle data, and a TensorArray's handle is a pair.
    handle = tensor.fact.handle if tensor.dtype.kind == "resource" and not tensor.shape.dims else None
    return Parameter(tensor.node.name, tensor.dtype, tensor.shape.dims, [Output(tensor.node)], handle or ())
