"""Merging one graph's functions into another's library."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, Location
from graphtool.graph.calls import functions_above
from graphtool.graph.graph import Graph
from graphtool.graph.names import free_name
from graphtool.graph.node import Node
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.opdefs.registry import find_op


def merge_functions(source: Graph, names: Collection[str], into: Graph, *, rename: bool) -> dict[str, str]:
    """Add the named functions; equal ones merge. Returns the new names of those that had to be renamed.

    Raises GraphError, before any change, for a name with two bodies, unless `rename` allows a new name.
    """
    clashing = [name for name in names if clashes(source.library.definition(name), into)]
    clashing += [repeat.signature.name for repeat in source.library.repeats if clashes(repeat, source) and not rename]
    if clashing and not rename:
        hint = "`rename_functions=` gives the imported one a new name"
        message = "a different function with the same name already exists"
        raise GraphError.of(Diagnostic("function-conflict", message, Location(function=n), hint) for n in clashing)
    # A function that equals its namesake no longer does once a function that it calls is renamed.
    affected = functions_above(source, clashing, within=filter(into.library.__contains__, names))
    renamed = {name: free_name(name, source.library, into.library) for name in source.library.in_order(affected)}
    for name in names:
        if name in renamed or name not in into.library:
            into.library.put(_renamed_definition(source.library.definition(name), renamed))
    _merge_gradients(source, names, into, renamed)
    return renamed


def clashes(definition: proto.FunctionDef, graph: Graph) -> bool:
    name = definition.signature.name
    return name in graph.library and _essence(definition) != _essence(graph.library.definition(name))


def _essence(definition: proto.FunctionDef) -> tuple[bytes, dict[str, object]]:
    """What a function does: the order of its nodes, their debug info and attrs at their defaults make no difference."""
    nodes: dict[str, object] = {}
    for node in definition.node_def:
        attrs, spec = NO_ATTRS.updated(node.attr), find_op(node.op)
        data, control = ([text for text in node.input if text.startswith("^") is wanted] for wanted in (False, True))
        nodes[node.name] = (
            node.op,
            node.device,
            data,
            set(control),
            (spec.without_defaults(attrs) if spec else attrs).encoded(),
        )
    rest = proto.FunctionDef()
    rest.CopyFrom(definition)
    rest.ClearField("node_def")
    return rest.SerializeToString(deterministic=True), nodes


def _rename_in_value(value: proto.AttrValue, renamed: Mapping[str, str]) -> None:
    for function in (value.func, *value.list.func):
        if function.name in renamed:
            function.name = renamed[function.name]
        for nested in function.attr.values():
            _rename_in_value(nested, renamed)


def _renamed_definition(definition: proto.FunctionDef, renamed: Mapping[str, str]) -> proto.FunctionDef:
    if not renamed:
        return definition
    result = proto.FunctionDef()
    result.CopyFrom(definition)
    result.signature.name = renamed.get(result.signature.name, result.signature.name)
    for node in result.node_def:
        node.op = renamed.get(node.op, node.op)
        for value in node.attr.values():
            _rename_in_value(value, renamed)
    return result


def with_functions_renamed(node: Node, renamed: Mapping[str, str]) -> tuple[str, Attrs]:
    """Return a node's op and attrs with the functions that they name renamed."""
    changed: dict[str, proto.AttrValue] = {}
    for name, entry in node.attrs.entries.items():
        if "func" in entry.kind:
            changed[name] = proto.AttrValue.FromString(entry.message.SerializeToString())
            _rename_in_value(changed[name], renamed)
    return renamed.get(node.op, node.op), node.attrs.updated(changed) if changed else node.attrs


def _merge_gradients(source: Graph, names: Collection[str], into: Graph, renamed: Mapping[str, str]) -> None:
    theirs, ours, imported = source.header.library, into.header.library, set(names)
    covered = {entry.function_name for entry in ours.gradient}
    for entry in theirs.gradient:
        function, gradient = (renamed.get(name, name) for name in (entry.function_name, entry.gradient_func))
        if entry.function_name in imported and function not in covered:
            ours.gradient.add(function_name=function, gradient_func=gradient)
    registered = {entry.registered_op_type for entry in ours.registered_gradients}
    for custom in theirs.registered_gradients:
        if custom.gradient_func in imported and custom.registered_op_type not in registered:
            gradient = renamed.get(custom.gradient_func, custom.gradient_func)
            ours.registered_gradients.add(gradient_func=gradient, registered_op_type=custom.registered_op_type)
