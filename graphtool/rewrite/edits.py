"""Edits that a user names one by one."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphtool import proto
from graphtool.diagnostics import GraphError, did_you_mean
from graphtool.graph.calls import called_functions, functions_above
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import PLACEHOLDERS
from graphtool.graph.traversal import descendants
from graphtool.model.names import label
from graphtool.opdefs.registry import release_ops
from graphtool.rewrite.bypass import bypass_nodes
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.interface import refresh_signatures, retire_input
from graphtool.rewrite.keeping import keep_everything
from graphtool.rewrite.older_ops import fit_consumer
from graphtool.rewrite.outcome import Rewritten
from graphtool.rewrite.recorded_shapes import forget_shapes_in_functions, refresh_shapes
from graphtool.rewrite.renaming import NodeFinder, rename_nodes
from graphtool.runtime.feeds import StaticShapes, checked_feed
from graphtool.system.collector import collector_paused
from graphtool.tensors.shapes import Shape, compatible, format_shape


def edited(
    graph: Graph,
    *,
    rename: Mapping[str, str] = {},
    shapes: Mapping[str, Shape] = {},
    attrs: Mapping[str, Mapping[str, Any]] = {},
    bypass: Iterable[str] = (),
    fix: Mapping[str, Any] = {},
    clear_devices: bool = False,
    consumer: str | proto.OpList | None = None,
) -> Graph:
    """Return a copy of the graph with all of these edits. A node in a function is "node@function".

    `rename` gives nodes, or scopes that end in "/", new names. `shapes` is for placeholders, and `attrs` maps a node
    to new attr values. The readers of a node in `bypass` get its first input. `fix` gives placeholders or constants a
    value. `consumer`, a release such as "tf1.15" or an OpList, is the runtime that must load the result. Raises
    GraphError for a wrong name or value, and if a valid graph would become invalid.

        served = edited(graph, fix={"is_training": False}, shapes={"image": (None, 224, 224, 3)})
    """
    options: dict[str, Any] = {"rename": rename, "shapes": shapes, "attrs": attrs, "bypass": bypass, "fix": fix}
    return edit_with_report(graph, **options, clear_devices=clear_devices, consumer=consumer).graph


@collector_paused()
def edit_with_report(
    graph: Graph,
    *,
    rename: Mapping[str, str] = {},
    shapes: Mapping[str, Shape] = {},
    attrs: Mapping[str, Mapping[str, Any]] = {},
    bypass: Iterable[str] = (),
    fix: Mapping[str, Any] = {},
    clear_devices: bool = False,
    consumer: str | proto.OpList | None = None,
) -> Rewritten:
    """Do as `edited` does, and also tell what was done."""
    draft = Draft(graph)
    keep_everything(draft)
    finder = NodeFinder(draft.graph, rename)
    names = finder.new_names()
    bypassed = [node for name in ([bypass] if isinstance(bypass, str) else bypass) for node in finder.nodes(name)]
    changed = [_set_shape(draft, node, shape) for name, shape in shapes.items() for node in finder.nodes(name)]
    changed += [_set_attrs(draft, node, values) for name, values in attrs.items() for node in finder.nodes(name)]
    changed += [_fix(draft, node, value) for name, value in fix.items() for node in finder.nodes(name)]
    changed += bypass_nodes(draft, bypassed)
    _follow_changes(draft, [node for node in changed if node in node.graph], has_new_inputs=bool(shapes))
    if clear_devices:
        draft.note("cleared devices", *map(label, remove_devices(draft.graph)))
    if consumer is not None:
        fit_consumer(draft, release_ops(consumer) if isinstance(consumer, str) else consumer)
    rename_nodes(draft, names)
    return draft.finish()


def remove_devices(graph: Graph) -> list[Node]:
    """Clear every device pin in place, in functions too, and return the nodes that had one."""
    pinned = [node for body in all_graphs(graph) for node in body if node.device]
    for node in pinned:
        node.graph.update_node(node, device="")
    return pinned


def _set_shape(draft: Draft, node: Node, shape: Shape) -> Node:
    if node.op not in PLACEHOLDERS:
        hint = "other shapes follow from those; `graphtool extract --input` makes a tensor a placeholder"
        raise GraphError("bad-argument", "only a placeholder's shape can be set", node.location, hint)
    _update_attrs(node, {"shape": shape})
    draft.note("set shapes", label(node))
    return node


def attr_kind(node: Node, name: str) -> str | None:
    """Return the kind of value that an attr takes, if that is known. Raises GraphError if the op has no such attr."""
    spec, entry = node.spec, node.attrs.entries.get(name)
    if spec is not None and name in spec.attr_kinds:
        return spec.attr_kinds[name]
    if spec is not None and entry is None and not name.startswith("_"):
        hint = did_you_mean(name, spec.attr_kinds) or f"it has {', '.join(spec.attr_kinds) or 'none'}"
        raise GraphError("unknown-attr", f"op {node.op} has no attr {name!r}", node.location, hint)
    return entry.kind if entry is not None and entry.kind not in ("", "list", "placeholder") else None


def _set_attrs(draft: Draft, node: Node, values: Mapping[str, Any]) -> Node:
    _update_attrs(node, values)
    draft.note("set attrs", *(f"{label(node)}.{name}" for name in values))
    return node


def _update_attrs(node: Node, values: Mapping[str, Any]) -> None:
    kinds = {name: kind for name in values if (kind := attr_kind(node, name))}
    was_sound = node.find_signature() is not None
    try:
        attrs = node.attrs.updated(values, kinds)
        if was_sound and node.spec is not None:
            node.spec.signature(attrs)
    except GraphError as error:
        raise error.at(node.location) from None
    node.graph.update_node(node, attrs=attrs)


def _fix(draft: Draft, node: Node, value: Any) -> Node:
    dtype = node.attrs.of_kind("dtype", "type")
    if dtype is None or (node.op not in PLACEHOLDERS and node.op != "Const"):
        hint = "`graphtool extract --input` makes any tensor a placeholder"
        raise GraphError("bad-argument", "only a placeholder or a constant can be fixed", node.location, hint)
    array = checked_feed(Output(node), value, None)
    if node.op in PLACEHOLDERS:
        if not compatible(shape := StaticShapes(node.graph).of(Output(node)), array.shape):
            message = f"the value has shape {format_shape(array.shape)}, but it takes {format_shape(shape)}"
            raise GraphError("bad-value", message, node.location)
        retire_input(draft, node, array)
    defaults = [tensor.node for tensor in node.inputs]
    waits = [*node.control_inputs, *(source for default in defaults for source in default.control_inputs)]
    private = {name: entry for name, entry in node.attrs.entries.items() if name in ("_class", "_output_shapes")}
    attrs = constant_attrs(array, dtype).updated(private)
    node.graph.update_node(node, op="Const", inputs=[], control_inputs=waits, attrs=attrs)
    draft.kept.add(node)
    draft.sweep(node.graph, defaults)
    draft.note("fixed", label(node))
    return node


def _follow_changes(draft: Draft, changed: list[Node], *, has_new_inputs: bool) -> None:
    """Shapes that were recorded downstream of a change, and in the functions there, may no longer hold."""
    graph = draft.graph
    if not changed:
        return
    roots = [node for node in changed if node.graph is graph]
    if functions := {name for node in changed if (name := node.graph.function_name)}:
        functions = functions_above(graph, functions)
        roots += [node for node in graph if any(each.name in functions for each in called_functions(node))]
    downstream = descendants(roots)
    if functions or has_new_inputs:
        forget_shapes_in_functions(graph, downstream, functions)
    inference, refreshed = refresh_shapes(graph, downstream)
    draft.note("refreshed recorded shapes", *map(label, refreshed))
    refresh_signatures(inference, downstream)
