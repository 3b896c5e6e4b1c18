"""Copying targets with their ancestors, while chosen tensors are swapped for others."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphtool.diagnostics import Diagnostic, GraphError, Severity
from graphtool.graph.cloning import clone_nodes
from graphtool.graph.frames import Frames
from graphtool.graph.graph import Element, ElementLike, Graph
from graphtool.graph.meta.mentions import extend_collections
from graphtool.graph.names import in_scope
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.graph.wire import input_names
from graphtool.inference.engine import Inference
from graphtool.inference.hints import HINTS
from graphtool.model.resources import add_read
from graphtool.opdefs.attrs import Attrs
from graphtool.ops.traits import ENTERS
from graphtool.splice.copy_selection import select_nodes
from graphtool.splice.naming import frame_names, require_legal_scope
from graphtool.splice.replacements import Replacements, resolve_replacements
from graphtool.splice.swapped_variables import read_swapped_variables
from graphtool.system.collector import collector_paused
from graphtool.tensors import dtypes
from graphtool.wellformed.structure import NodeChecker

# A copy may hold the same custom or removed op as its original.
_INHERITED_FAULTS = ("unknown-op", "removed-op", "illegal-name", "missing-colocation")


@dataclass(frozen=True, kw_only=True)
class CopyOptions:
    """How to copy. Copies that would read a key of `swaps` read its value."""

    swaps: Mapping[Any, Any] = field(default_factory=dict)
    scope: str = "copied"
    replace_itself: bool = False  # A target that is swapped gives its replacement, not a copy.
    copy_swapped: bool = False  # Replacements are copied too, with the swaps applied to their ancestors.
    minimal: bool = False  # Only what lies between a swap and a target is copied.


@dataclass(frozen=True, kw_only=True)
class Copied:
    """What a copy did."""

    scope: str
    results: list[Element]  # One per target.
    copies: Mapping[Node, Node]
    added_nodes: int
    unreached: list[str]  # The swapped tensors and control sources that no copy would have read.

    @property
    def warnings(self) -> list[Diagnostic]:
        """A warning for each swap that changes nothing."""
        messages = (f"no copy reads {name!r}, so swapping it changes nothing" for name in self.unreached)
        return [Diagnostic("idle-mapping", message, severity=Severity.WARNING) for message in messages]


@collector_paused()
def copy_nodes(graph: Graph, targets: Sequence[ElementLike], options: CopyOptions) -> Copied:
    """Add the copies to `graph`. Raises GraphError, and then leaves it as it was."""
    require_legal_scope(options.scope)
    count = len(graph)
    with graph.adding():
        originals = [graph.element(target) for target in targets]
        swaps = resolve_replacements(options.swaps, graph, graph, options.scope)
        for old, new in swaps.tensors.items():
            if old.dtype.is_ref and new.node.op == "VarHandleOp":  # What read a ref variable takes a value.
                swaps.tensors[old] = add_read(new)
        _require_same_dtypes(swaps)
        starts = [_replacement(element, swaps) if options.replace_itself else None for element in originals]
        roots = [_node_of(new or old) for old, new in zip(originals, starts) if new is None or options.copy_swapped]
        nodes = select_nodes(roots, swaps, copy_swapped=options.copy_swapped, minimal=options.minimal)
        _refuse([fault for fault in NodeChecker(graph).faults(nodes) if fault.code not in _INHERITED_FAULTS])
        copies, added = _add_copies(graph, nodes, swaps, options)
        if any(swaps):
            _require_swaps_fit(graph, copies, added, swaps)
        if graph.meta is not None:
            names = {old.name: new.name for old, new in copies.items() if new in added}
            extend_collections(graph.meta, names, {name: in_scope(options.scope, name) for name in frame_names(nodes)})
    results = [
        _copy_of(new or old, copies) if new is None or options.copy_swapped else new
        for old, new in zip(originals, starts)
    ]
    used = [old for old, new in zip(originals, starts) if new is not None]
    return Copied(
        scope=options.scope,
        results=results,
        copies=copies,
        added_nodes=len(graph) - count,
        unreached=_unreached(nodes, used, swaps),
    )


def _refuse(faults: Collection[Diagnostic]) -> None:
    if faults:
        raise GraphError.of(faults)


def _node_of(element: Element) -> Node:
    return element if isinstance(element, Node) else element.node


def _copy_of(element: Element, copies: Mapping[Node, Node]) -> Element:
    if isinstance(element, Node):
        return copies.get(element, element)
    return Output(copies.get(element.node, element.node), element.port)


def _replacement(target: Element, swaps: Replacements) -> Element | None:
    if isinstance(target, Output):
        return swaps.tensors.get(target)
    new = swaps.tensors.get(Output(target))
    return swaps.controls.get(target) if new is None else new.node


def _require_same_dtypes(swaps: Replacements) -> None:
    faults = []
    for old, new in swaps.tensors.items():
        allowed = {old.dtype.base, old.node.attrs.of_kind("dtype", "type") if old.node.op == "VarHandleOp" else None}
        if new.dtype.base not in allowed and dtypes.invalid not in (old.dtype, new.dtype):
            message = f"cannot swap {old.name!r} ({old.dtype.base}) for {new.name!r} ({new.dtype.base})"
            faults.append(Diagnostic("type-mismatch", message, hint="a swap must keep the dtype; Cast the new tensor"))
    _refuse(faults)


def _add_copies(
    graph: Graph, nodes: Sequence[Node], swaps: Replacements, options: CopyOptions
) -> tuple[dict[Node, Node], dict[Node, None]]:
    """Return each node's copy, and those of the copies that the graph did not hold already."""
    unhinted: dict[Attrs, Attrs] = {}

    def adjust(_original: Node, clone: Node) -> None:
        attrs = clone.attrs
        clone.attrs = unhinted.get(attrs) or unhinted.setdefault(attrs, attrs.without(HINTS))
        if clone.op in ENTERS:
            clone.attrs = clone.attrs.updated({"frame_name": in_scope(options.scope, attrs["frame_name"])})
        if "seed" in attrs.entries:
            clone.attrs = _reseeded(clone)

    scope = in_scope(options.scope, "")
    names = {node: scope + node.name for node in nodes}
    copies = clone_nodes(
        names,
        graph,
        tensors=swaps.tensors,
        controls=swaps.controls,
        adjust=adjust,
        clone_replacements=options.copy_swapped,
    )
    helpers = read_swapped_variables(copies, swaps)
    reused = _existing_equals(graph, [*helpers, *copies.values()], options.scope)
    added = dict.fromkeys(node for node in (*helpers, *copies.values()) if node not in reused)
    if reused:
        for node in added:
            node.inputs = tuple(Output(reused.get(source, source), port) for source, port in node.inputs)
            node.control_inputs = tuple(reused.get(source, source) for source in node.control_inputs)
    graph.adopt(added)
    return {old: reused.get(new, new) for old, new in copies.items()}, added


def _reseeded(clone: Node) -> Attrs:
    """A seeded op would repeat its original's draws. An unseeded one draws afresh anyway."""
    spec, attrs = clone.spec, clone.attrs
    seed, seed2 = attrs.of_kind("seed", "int", 0), attrs.of_kind("seed2", "int", 0)
    if spec is None or "seed2" not in spec.attr_kinds or not (seed or seed2):
        return attrs
    fresh = zlib.crc32(f"{seed2}:{clone.name}".encode()) % (2**31 - 2) + 1
    return attrs.updated({"seed2": fresh if fresh != seed2 else fresh + 1})


def _existing_equals(graph: Graph, clones: list[Node], scope: str) -> dict[Node, Node]:
    """Return the nodes that already are what a clone would be. Raises GraphError if another node has its name."""
    existing = {clone: graph[clone.name] for clone in clones if clone.name in graph.names}
    clashes = [node for clone, node in existing.items() if not _are_equal(clone, node)]
    if clashes:
        message = "it exists already, and differs from the copy that would get its name"
        others = f" (so do {len(clashes) - 1:,} more)" if len(clashes) > 1 else ""
        raise GraphError(
            "duplicate-name", message + others, clashes[0].location, f"choose a scope other than {scope!r}"
        )
    return existing


def _are_equal(clone: Node, node: Node) -> bool:
    def facts(of: Node) -> tuple[object, ...]:
        data, spec = [output.name for output in of.inputs], of.spec
        attrs = (spec.without_defaults(of.attrs) if spec else of.attrs).without(HINTS)
        return of.op, of.device, data, set(input_names(of)[len(data) :]), attrs.encoded()

    return facts(clone) == facts(node)


def _require_swaps_fit(graph: Graph, copies: Mapping[Node, Node], added: Collection[Node], swaps: Replacements) -> None:
    """Refuse the faults that the swaps cause: those of copies whose originals have none."""
    order = ancestors(added)
    faults: list[Diagnostic] = []
    if any(old.dtype is not new.dtype for old, new in swaps.tensors.items()):  # Else the originals' check holds.
        faults += [fault for fault in NodeChecker(graph).faults(list(added)) if fault.code == "type-mismatch"]
    if any(node.op in ENTERS for node in order):
        names = {node.name for node in added}
        faults += [fault for fault in Frames(order).faults if fault.location.node in names]
    inference = Inference(graph, precise=False).cover_ordered(order)
    if broken := {old: new for old, new in copies.items() if new in inference.faults}:
        inference.cover(broken)
        faults += [inference.faults[new] for old, new in broken.items() if old not in inference.faults]
    _refuse([fault._replace(hint=fault.hint or "the swapped tensors do not fit here") for fault in faults])


def _unreached(nodes: Sequence[Node], replaced_targets: list[Element], swaps: Replacements) -> list[str]:
    tensors, controls = dict(swaps.tensors), dict(swaps.controls)
    for node in nodes:
        if not tensors and not controls:
            break
        for output in node.inputs:
            tensors.pop(output, None)
        for source in node.control_inputs:
            controls.pop(source, None)
    replaced = set(map(_node_of, replaced_targets))
    unread = [output.name for output in tensors if output.node not in replaced]
    return unread + [f"^{node.name}" for node in controls if node not in replaced]
