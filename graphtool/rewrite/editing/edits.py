"""Edits that a user names one by one."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from graphtool import proto
from graphtool.diagnostics import GraphError, did_you_mean
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.model.assets import set_asset
from graphtool.model.names import label
from graphtool.model.object_graph.traces import traces_kept_true
from graphtool.model.state import set_variable
from graphtool.opdefs.registry import release_ops
from graphtool.ops.traits import PLACEHOLDERS
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.editing.bypass import bypass_nodes, nodes_of_ops
from graphtool.rewrite.editing.devices import remove_devices
from graphtool.rewrite.editing.image_inputs import Range, take_image_files
from graphtool.rewrite.editing.input_dtypes import take_dtype
from graphtool.rewrite.editing.older_ops import fit_consumer
from graphtool.rewrite.editing.renaming import new_names, rename_nodes, with_inlined_copies
from graphtool.rewrite.editing.signature_edits import SignatureEdits
from graphtool.rewrite.editing.swaps import Swaps
from graphtool.rewrite.editing.targets import Targets
from graphtool.rewrite.editing.xla_marks import remove_xla_marks
from graphtool.rewrite.interface import follow_changes, retire_input
from graphtool.rewrite.keeping import keep_everything
from graphtool.rewrite.outcome import Rewritten
from graphtool.runtime.feeding.feeds import StaticShapes, checked_feed
from graphtool.system.collector import collector_paused
from graphtool.tensors.dtypes import as_dtype
from graphtool.tensors.shapes import Shape, compatible, format_shape

File = str | os.PathLike[str]


class Edits(NamedTuple):
    """The arguments of `edited`."""

    signature: str | None = None
    rename: Mapping[str, str] = {}
    shapes: Mapping[str, Shape] = {}
    attrs: Mapping[str, Mapping[str, Any]] = {}
    fix: Mapping[str, Any] = {}
    swap: Mapping[str, str] = {}
    bypass: Sequence[str] = ()
    bypass_ops: Sequence[str] = ()
    add_outputs: Mapping[str, str] = {}
    drop_outputs: Sequence[str] = ()
    rename_keys: Mapping[str, str] = {}
    rename_signatures: Mapping[str, str] = {}
    drop_signatures: Sequence[str] = ()
    dtypes: Mapping[str, Any] = {}
    decode_images: Mapping[str, Range | None] = {}
    variables: Mapping[str, Any] = {}
    assets: Sequence[File] = ()
    clear_devices: bool = False
    clear_xla: bool = False
    consumer: str | proto.OpList | None = None


def edited(
    graph: Graph,
    *,
    signature: str | None = None,
    rename: Mapping[str, str] = {},
    shapes: Mapping[str, Shape] = {},
    attrs: Mapping[str, Mapping[str, Any]] = {},
    fix: Mapping[str, Any] = {},
    swap: Mapping[str, str] = {},
    bypass: Iterable[str] = (),
    bypass_ops: Iterable[str] = (),
    add_outputs: Mapping[str, str] = {},
    drop_outputs: Iterable[str] = (),
    rename_keys: Mapping[str, str] = {},
    rename_signatures: Mapping[str, str] = {},
    drop_signatures: Iterable[str] = (),
    dtypes: Mapping[str, Any] = {},
    decode_images: Mapping[str, Range | None] | Iterable[str] = (),
    variables: Mapping[str, Any] = {},
    assets: Iterable[File] | File = (),
    clear_devices: bool = False,
    clear_xla: bool = False,
    consumer: str | proto.OpList | None = None,
) -> Graph:
    """Return a copy of the graph with all of these edits. Names and keys mean the graph as it is before them.

    `rename` gives nodes, or scopes that end in "/", new names. `shapes` is for placeholders, and `attrs` maps a node
    to new attr values. `fix` gives placeholders or constants a value. What reads a key of `swap` reads its value. The
    readers of a node in `bypass`, or of an op in `bypass_ops`, get its first input.

    `add_outputs` (from keys to tensors), `drop_outputs` and `rename_keys` change `signature`, or else the default one.
    So do `dtypes`, which gives inputs other dtypes, and `decode_images`, whose inputs take image files; it may map each
    to the (low, high) that 0..255 is scaled to. `variables` get other values, and `assets` are files that take the
    place of those with their base names. `consumer`, a release such as "tf1.15" or an OpList, is the runtime that must
    load the result. Raises GraphError for a wrong name or value, and if a valid graph would become invalid.

        served = edited(graph, fix={"is_training": False}, shapes={"image": (None, 224, 224, 3)})
        served = edited(model, decode_images={"image": (-1, 1)}, add_outputs={"features": "pool/Mean"})
    """
    edits = Edits(
        signature=signature,
        rename=rename,
        shapes=shapes,
        attrs=attrs,
        fix=fix,
        swap=swap,
        bypass=_several(bypass),
        bypass_ops=_several(bypass_ops),
        add_outputs=add_outputs,
        drop_outputs=_several(drop_outputs),
        rename_keys=rename_keys,
        rename_signatures=rename_signatures,
        drop_signatures=_several(drop_signatures),
        dtypes=dtypes,
        decode_images=decode_images if isinstance(decode_images, Mapping) else dict.fromkeys(_several(decode_images)),
        variables=variables,
        assets=_several(assets),
        clear_devices=clear_devices,
        clear_xla=clear_xla,
        consumer=consumer,
    )
    return edit_with_report(graph, edits).graph


def _several(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | os.PathLike) else list(values)


@collector_paused()
def edit_with_report(original: Graph, edits: Edits) -> Rewritten:
    """Do as `edited` does, and also tell what was done."""
    draft = Draft(original)
    graph = draft.graph
    keep_everything(draft)
    targets = Targets(graph, edits.signature, edits.rename)
    signatures = SignatureEdits(draft, targets, edits.rename_signatures, edits.drop_signatures)
    signatures.plan_keys(edits.add_outputs, edits.drop_outputs, edits.rename_keys)
    swaps = Swaps(draft, targets, edits.swap)
    variables = [part for name, value in edits.variables.items() for part in targets.variable(name).split(value)]
    retyped = [(targets.one(name, "inputs").node, as_dtype(dtype)) for name, dtype in edits.dtypes.items()]
    images = [(targets.one(name, "inputs").node, scale) for name, scale in edits.decode_images.items()]
    _require_once([*variables, *retyped, *images])
    names = new_names(targets, edits.rename)

    for variable, value in variables:
        set_variable(graph, variable, value)
        draft.note("set variables", variable.name)
    _edit_nodes(draft, targets, edits, swaps, signatures)
    signatures.change_keys()
    for placeholder, dtype in retyped:
        take_dtype(draft, targets, placeholder, dtype)
    decoded = [take_image_files(draft, targets, placeholder, scale) for placeholder, scale in images]
    draft.note("bundled", *(set_asset(graph, file) for file in edits.assets))
    signatures.rename_signatures()
    _fit_runtime(draft, edits)
    rename_nodes(draft, with_inlined_copies(targets, names))
    pixels = {files.name: tensor.name for files, tensor in decoded}
    return draft.finish()._replace(counterparts=signatures.counterparts(), decoded=pixels)


def _require_once(edits: Iterable[tuple[Node, object]]) -> None:
    seen: set[Node] = set()
    for node, _ in edits:
        if node in seen:
            raise GraphError("bad-argument", "two edits say what it is to hold", node.location)
        seen.add(node)


def _edit_nodes(draft: Draft, targets: Targets, edits: Edits, swaps: Swaps, signatures: SignatureEdits) -> None:
    """Calls are opened between finding the nodes and changing them, so each change is made in the clones too."""
    shapes = [(targets.edited_nodes(name, "inputs"), shape) for name, shape in edits.shapes.items()]
    attrs = [(targets.edited_nodes(name), values) for name, values in edits.attrs.items()]
    fixed = [(targets.edited_nodes(name, "inputs"), value) for name, value in edits.fix.items()]
    bypassed = [node for name in edits.bypass for node in targets.edited_nodes(name)]
    signatures.open_calls()
    swaps.open_calls()
    copies = targets.with_copies
    changed = [_set_shape(draft, node, shape) for nodes, shape in shapes for node in copies(nodes)]
    changed += [_set_attrs(draft, node, values) for nodes, values in attrs for node in copies(nodes)]
    changed += swaps.apply()
    changed += [_fix(draft, node, value) for nodes, value in fixed for node in copies(nodes)]
    changed += bypass_nodes(draft, [node for node in copies(bypassed) if node in node.graph])
    of_ops = nodes_of_ops(draft.graph, edits.bypass_ops) if edits.bypass_ops else []
    swaps.sweep()
    with traces_kept_true(draft.graph) if changed else nullcontext():  # Recorded shapes change no result.
        follow_changes(draft, changed)
    if of_ops:
        with traces_kept_true(draft.graph, changes_results=True):
            follow_changes(draft, bypass_nodes(draft, [node for node in of_ops if node in node.graph]))


def _fit_runtime(draft: Draft, edits: Edits) -> None:
    consumer = release_ops(edits.consumer) if isinstance(edits.consumer, str) else edits.consumer
    is_wanted = edits.clear_devices or edits.clear_xla or consumer is not None
    with traces_kept_true(draft.graph) if is_wanted else nullcontext():
        if edits.clear_devices:
            draft.note("cleared devices", *map(label, remove_devices(draft.graph)))
        if edits.clear_xla:
            remove_xla_marks(draft)
        if consumer is not None:
            fit_consumer(draft, consumer)


def _set_shape(draft: Draft, node: Node, shape: Shape) -> Node:
    if node.op not in PLACEHOLDERS:
        hint = "other shapes follow from those; `extract(inputs=...)` makes a tensor a placeholder"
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
        hint = "`extract(inputs=...)` makes any tensor a placeholder"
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
