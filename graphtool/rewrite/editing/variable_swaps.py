"""Swapping a variable where the model uses it, but not where it is saved, restored or initialized."""

from collections.abc import Mapping

from graphtool.diagnostics import GraphError
from graphtool.graph.calls import call_sites, callee
from graphtool.graph.cloning import clone_nodes
from graphtool.graph.graph import Graph
from graphtool.graph.meta import collections
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.model.endpoints import Endpoints
from graphtool.model.initializers import init_ops
from graphtool.model.signatures import callable_signatures, repoint
from graphtool.model.weights import declared_shape
from graphtool.model.writing.saver import saver_ops
from graphtool.ops.traits import ASSIGNMENTS, SAVES, VARIABLES
from graphtool.rewrite.editing.targets import Targets
from graphtool.splice.variable_reads import direct_read, held_dtype
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import format_shape

_WRITES = ASSIGNMENTS | SAVES


def is_variable(tensor: Output) -> bool:
    return tensor.node.op in VARIABLES and tensor.graph.function_name is None


class VariableUses:
    """Tells the nodes that use variables from those that keep them up."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._endpoints = graph, Endpoints(graph)
        self._used = ancestors(tensor.node for tensor in self._endpoints.results())
        roots = [*saver_ops(graph), *init_ops(graph)]
        for key in collections.VARIABLE_KEYS:
            for variable in collections.messages(graph.meta, key) if graph.meta is not None else ():
                names = (split_name(name)[0] for name in (variable.initializer_name, variable.snapshot_name))
                roots += filter(None, map(graph.get, names))
        if graph.meta is None:  # It lists no savers or initializers, but no result waits for those.
            roots += (node for node in graph if node.op in _WRITES and node not in self._used)
        self._loading_nodes = ancestors(roots)

    def open_calls(self, targets: Targets, old: Output, new: Output) -> None:
        """Inline the calls that cannot take `new` in place of the variable `old`.

        A function is traced for a variable of one shape, so it is inlined to be given anything else.
        """
        shape = declared_shape(old.node)
        if old.dtype is not dtypes.resource or (new.dtype is dtypes.resource and declared_shape(new.node) == shape):
            return
        while calls := [node for node in self._graph.readers(old.node) if call_sites(node) and self._is_use(node)]:
            for call in calls:
                if callee(call) is None:
                    message = f"it needs a variable of shape {format_shape(shape)}, which {new.node.name!r} is not"
                    raise GraphError("type-mismatch", message, call.location)
                targets.open_call(call)

    def readers(self, variable: Output) -> list[Node]:
        """Return the readers that a swap moves. One that does both jobs, such as `v/read`, is split in two."""
        graph = self._graph
        both = descendants([variable.node], self._used.keys() & self._loading_nodes.keys())
        if names := {node: graph.unique_name(f"{node.name}/swapped") for node in both if node is not variable.node}:
            users = [user for node in names for user in graph.readers(node) if self._is_use(user) and user not in both]
            clones = clone_nodes(names, graph)
            graph.adopt(clones.values())
            moves = {tensor: Output(clone, tensor.port) for node, clone in clones.items() for tensor in node.outputs}
            for user in users:
                graph.update_node(user, inputs=[moves.get(tensor, tensor) for tensor in user.inputs])
            for definition in callable_signatures(graph).values():
                repoint(graph, definition.outputs.values(), moves)
            self._used = {clones.get(node, node): None for node in self._used}
        return [node for node in graph.readers(variable.node) if self._is_use(node)]

    def _is_use(self, node: Node) -> bool:
        return node in self._used or not (node in self._loading_nodes or self._endpoints.is_auxiliary(node))


def fit_reader(reader: Node, olds: Mapping[int, Output]) -> None:
    """Fit a node to what it reads in place of variables. Raises GraphError if only a variable will do."""
    graph = reader.graph
    for slot, old in olds.items():
        new, attrs = reader.inputs[slot], reader.attrs.without("_class")
        taken = reader.signature.input_dtypes[slot]
        if (taken.is_ref or taken is dtypes.resource) and new.dtype is not taken:
            if slot or (read := direct_read(reader, held_dtype(old))) is None:
                message = f"it needs a variable like {old.node.name!r}, which {new.node.name!r} is not"
                raise GraphError("type-mismatch", message, reader.location)
            inputs, attrs = list(reader.inputs), read.attrs
            if read.axis is not None:
                name = graph.unique_name(f"{reader.name}/axis")
                inputs.append(Output(graph.add_node(name, "Const", attrs=read.axis)))
            graph.update_node(reader, op=read.op, inputs=inputs, attrs=attrs)
        else:
            graph.update_node(reader, attrs=attrs)
