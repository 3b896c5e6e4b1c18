"""The "old tensor to new tensor" dictionaries of import and copy, resolved against their graphs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError, GraphToolError, GuessLimit, Location
from graphtool.graph.graph import Graph
from graphtool.graph.names import CONTROL, in_scope, split_name
from graphtool.graph.node import Node, Output
from graphtool.model.resources import add_read
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array
from graphtool.tensors.codec import encode_tensor


class Replacements(NamedTuple):
    tensors: dict[Output, Output]
    controls: dict[Node, Node]

    def kept_sources(self, node: Node) -> list[Node]:
        """Return the sources of those edges into a node that are not replaced."""
        if self.tensors.keys().isdisjoint(node.inputs) and not (self.controls and node.control_inputs):
            return node.sources()
        data = [output.node for output in node.inputs if output not in self.tensors]
        return data + [source for source in node.control_inputs if source not in self.controls]

    def new_sources(self, node: Node) -> list[Node]:
        """Return the nodes that take the place of a node's replaced sources."""
        data = [self.tensors[output].node for output in node.inputs if output in self.tensors]
        return data + [self.controls[source] for source in node.control_inputs if source in self.controls]


def resolve_replacements(pairs: Mapping[Any, Any], keys_in: Graph, values_in: Graph, scope: str) -> Replacements:
    """Look up both sides of each pair.

    Raises GraphError for each pair that is at fault.

    A number or an array becomes a constant under `scope` in `values_in`, so call this within `values_in.adding()`.
    """
    replacements = Replacements({}, {})
    faults: list[Diagnostic] = []
    guesses = GuessLimit()
    for key, value in pairs.items():
        try:
            with guesses:
                _add_pair(replacements, key, value, keys_in, values_in, scope)
        except GraphToolError as error:
            pair = f"cannot replace {_described(key)} with {_described(value)}"
            faults += [d._replace(message=f"{pair}: {d.message}", location=Location()) for d in error.diagnostics]
    if faults:
        raise GraphError.of(faults)
    return replacements


def _add_pair(replacements: Replacements, key: Any, value: Any, keys_in: Graph, values_in: Graph, scope: str) -> None:
    if _is_control(key) != _is_control(value):
        raise GraphError("bad-mapping", "a control edge can only be replaced by another, as in ^a=^b")
    if _is_control(key):
        replacements.controls[keys_in.node(key)] = values_in.node(value)
        return
    old = keys_in.output(key)
    new = _as_tensor(value, old, values_in, scope)
    if replacements.tensors.setdefault(old, new) != new:
        raise GraphError("bad-mapping", f"{old.name!r} is replaced by {replacements.tensors[old].name!r} too")


def _is_control(end: object) -> bool:
    return isinstance(end, str) and split_name(end)[1] == CONTROL


def _described(end: object) -> str:
    name = end if isinstance(end, str) else getattr(end, "name", None)
    return repr(name) if isinstance(name, str) else f"a value of type {type(end).__name__}"


def _as_tensor(value: Any, old: Output, graph: Graph, scope: str) -> Output:
    if isinstance(value, str | Node | Output):
        return graph.output(value)
    name = graph.unique_name(in_scope(scope, "inputs/value"))
    dtype = None if old.dtype in (dtypes.resource, dtypes.invalid) else old.dtype.base
    if hasattr(value, "as_graph_element"):
        with graph.as_default():
            new = graph.output(value)
        if dtype is not None and new.dtype is dtypes.resource:  # A variable in place of a value stands for its read.
            return add_read(new, name, dtype)
        return new
    if old.node.op == "VarHandleOp":
        dtype = old.node.attrs.of_kind("dtype", "type")
    tensor = encode_tensor(as_array(value, dtype), dtype)
    return Output(graph.add_node(name, "Const", attrs={"dtype": tensor.dtype, "value": tensor}))
