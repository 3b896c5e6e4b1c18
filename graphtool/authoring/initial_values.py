"""Making a variable's initial value computable where, and when, the variable is initialized."""

from __future__ import annotations

from typing import Any

from graphtool.authoring.control_flow import cond
from graphtool.authoring.emitting import emit
from graphtool.authoring.errors import BuildError
from graphtool.authoring.symbolic import SymbolicTensor
from graphtool.authoring.tensors import Tensor
from graphtool.authoring.traced.func_graph import FuncGraph
from graphtool.graph.node import Output
from graphtool.graph.scopes import active_graph, scoped_name
from graphtool.graph.traversal import ancestors
from graphtool.splice.copying import CopyOptions, copy_nodes


def lifted(value: Any) -> Any:
    """Return an initial value that was built in a traced function, built again outside it."""
    if not isinstance(value, SymbolicTensor) or not isinstance(graph := value.graph, FuncGraph):
        return value
    outside: dict[Output, Tensor] = {inside.output: lifted(tensor) for tensor, inside in graph.captures}
    functions = [graph.library.definition(name) for name in graph.library]
    for node in ancestors([value.node], lambda reader: [output.node for output in reader.inputs]):
        if Output(node) in outside:
            continue
        if node.op == "Placeholder":
            message = f"a variable's initial value depends on {node.name!r}, an argument of function {graph.name!r}"
            raise BuildError("out-of-scope", message, hint="start from a constant, and assign the value")
        name = scoped_name(active_graph(), node.name)
        emitted = emit(node.signature, [outside[output] for output in node.inputs], name, functions)
        outside.update(zip(node.outputs, emitted.outputs))
    return outside[value.output]


def guarded(value: Tensor) -> Tensor:
    """Return the value with each variable that it reads replaced, until that is initialized, by its initial value.

    One step initializes all variables, in no particular order.
    """
    if not isinstance(value, SymbolicTensor):
        return value
    graph = value.graph
    reads = [node for node in ancestors([value.node]) if node.op == "ReadVariableOp"]
    owners = {variable.handle: variable for variable in graph.get_collection("variables")} if reads else {}
    swaps = {Output(read): _initialized(owners[read.inputs[0]]) for read in reads if read.inputs[0] in owners}
    if not swaps:
        return value
    options = CopyOptions(swaps=swaps, scope=scoped_name(graph, "guarded"), replace_itself=True, minimal=True)
    return SymbolicTensor.of(graph.output(copy_nodes(graph, [value], options).results[0]))


def _initialized(variable: Any) -> Any:
    return cond(variable.is_initialized(), variable.read_value, lambda: variable.initial_value)
