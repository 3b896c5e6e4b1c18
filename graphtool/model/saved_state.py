"""Which checkpoint key feeds each variable and table, read off the graph's saver without running it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from graphtool.checkpoint.slices import Slice
from graphtool.diagnostics import GraphError
from graphtool.graph.calls import callee
from graphtool.graph.function import ARGUMENT
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import messages
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import input_behind
from graphtool.graph.traversal import ancestors
from graphtool.model.resources import Resource, resource_of, resources_used
from graphtool.ops.traits import ASSIGNMENTS, RESHAPES, RESTORES, SAME_ELEMENTS, TABLE_IMPORTS, VARIABLES
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import to_text
from graphtool.tensors.codec import StoredTensor

_PASSING_ON = SAME_ELEMENTS | {"PlaceholderWithDefault"}
# Far more than any saver makes. Calls that branch at every level would otherwise be followed for ever.
_MOST_CALLS = 100_000


class SavedTensor(NamedTuple):
    """Where a value lies in a checkpoint. `part` is set for one partition of a variable."""

    key: str
    part: Slice | None = None
    is_reshaped: bool = False  # The saver accepts any shape with the right number of elements.


class SavedState(NamedTuple):
    """What a checkpoint gives one variable (a tensor) or one table (its keys and its values)."""

    node: Node
    tensors: tuple[SavedTensor, ...]


class Saved(NamedTuple):
    """What `graph.contents` records of a resource. Without tensors, it had a value that could not come along."""

    tensors: tuple[SavedTensor, ...]
    is_trainable: bool = False


def saver_state(graph: Graph) -> dict[Resource, SavedState]:
    """Return what the graph's restore op restores; nothing if it has none."""
    restore_op = restore_op_of(graph)
    return {} if restore_op is None else dict(_SaverWalk(graph).restored_by(restore_op))


def tensors_by_name(graph: Graph) -> dict[Node, SavedTensor]:
    """Return the key that a default saver would give each top-level variable."""
    tensors = {node: SavedTensor(node.name) for node in graph if node.op in VARIABLES}
    for variable in messages(graph.meta, "variables") if graph.meta is not None else ():
        info, node = variable.save_slice_info_def, graph.get(split_name(variable.variable_name)[0])
        part = Slice(tuple(info.full_shape), tuple(zip(info.var_offset, info.var_shape)))
        if node in tensors and info.full_name and part.fits:
            tensors[node] = SavedTensor(info.full_name, part)
    return tensors


def restore_op_of(graph: Graph) -> Node | None:
    if graph.meta is not None and (node := graph.get(split_name(graph.meta.saver_def.restore_op_name)[0])):
        return node
    return next(_restore_ops(graph), None)  # A bare GraphDef has lost its SaverDef.


def restored_by_any_saver(graph: Graph) -> set[Resource]:
    """Return what some saver in the graph restores, even one that no loader runs."""
    return {resource for resource, _ in _SaverWalk(graph).restored_by(*_restore_ops(graph))}


def _restore_ops(graph: Graph) -> Iterator[Node]:
    """Savers name their ops in a fixed way."""
    for node in graph:
        if node.name.rpartition("/")[2] == "restore_all" or (
            (called := callee(node)) is not None and "_traced_restore" in called.name
        ):
            yield node


class _Traced(NamedTuple):
    """Where a tensor really comes from, and the arguments of the call in which that lies."""

    output: Output
    arguments: list[_Traced]
    is_reshaped: bool = False


class _SaverWalk:
    def __init__(self, graph: Graph) -> None:
        self._library = graph.library
        self._strings: dict[Node, list[str]] = {}

    def restored_by(self, *restore_ops: Node) -> Iterator[tuple[Resource, SavedState]]:
        scopes: list[tuple[list[Node], list[_Traced]]] = [(list(ancestors(restore_ops)), [])]
        for nodes, arguments in scopes:  # It grows while it is read.
            for node in nodes:
                if node.op in ASSIGNMENTS or node.op in TABLE_IMPORTS:
                    yield from self._restored([_trace(output, arguments) for output in node.inputs], node)
                elif (called := callee(node)) is not None and called.name in self._library:
                    passed = [_trace(output, arguments) for output in node.inputs]
                    scopes.append((list(self._library[called.name].body), passed))
            if len(scopes) > _MOST_CALLS:
                raise GraphError(
                    "bad-function", "the saver's functions call one another endlessly", restore_ops[0].location
                )

    def _restored(self, inputs: list[_Traced], sink: Node) -> Iterator[tuple[Resource, SavedState]]:
        if len(inputs) == (2 if sink.op in ASSIGNMENTS else 3):
            target, tensors = inputs[0].output.node, [self._saved_tensor(value) for value in inputs[1:]]
            resource = resource_of(target)
            if resource is not None and resource.is_variable == (sink.op in ASSIGNMENTS) and all(tensors):
                yield resource, SavedState(target, tuple(filter(None, tensors)))

    def _saved_tensor(self, value: _Traced) -> SavedTensor | None:
        restore, port = value.output
        if restore.op not in RESTORES or len(restore.inputs) < 2:
            return None
        columns = [self._constant_strings(_trace(output, value.arguments)) for output in restore.inputs[1:]]
        if any(port >= len(column) for column in columns):
            return None
        try:
            part = Slice.parse(columns[1][port]) if len(columns) > 1 else None
        except GraphError as error:
            raise error.at(restore.location) from None
        return SavedTensor(columns[0][port], part, value.is_reshaped)

    def _constant_strings(self, value: _Traced) -> list[str]:
        node = value.output.node
        if node not in self._strings:
            tensor: StoredTensor | None = node.attrs.of_kind("value", "tensor") if node.op == "Const" else None
            is_text = tensor is not None and tensor.dtype is dtypes.string
            self._strings[node] = list(map(to_text, tensor.array.flat)) if tensor and is_text else []
        return self._strings[node]


def _trace(output: Output, arguments: list[_Traced]) -> _Traced:
    is_reshaped, seen = False, set()
    while (source := input_behind(output, _PASSING_ON)) and output not in seen:
        seen.add(output)
        is_reshaped |= output.node.op in RESHAPES
        output = source
    index = output.node.attrs.of_kind("index", "int", -1) if output.node.op == ARGUMENT else -1
    if 0 <= index < len(arguments):
        return arguments[index]._replace(is_reshaped=is_reshaped or arguments[index].is_reshaped)
    return _Traced(output, arguments, is_reshaped)


def uncarried_state(graph: Graph) -> dict[Resource, list[Node]]:
    """Return what the saver restores by ops of its own, such as an iterator or a tree ensemble."""
    restore_op = restore_op_of(graph)
    restored = {} if restore_op is None else resources_used(graph, ancestors([restore_op]))
    known = saver_state(graph) if restored else {}
    return {key: nodes for key, nodes in restored.items() if key not in known and not key.is_variable}


def listed_variables(graph: Graph, collection: str) -> set[Resource]:
    """Return the variables in one of a MetaGraph's collections."""
    listed = messages(graph.meta, collection) if graph.meta is not None else ()
    nodes = filter(None, (graph.get(split_name(variable.variable_name)[0]) for variable in listed))
    return set(filter(None, map(resource_of, nodes)))
