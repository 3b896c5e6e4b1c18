"""Importing one graph into another, by the rules of TensorFlow's `import_graph_def`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, GraphToolError, GuessLimit, Severity
from graphtool.graph.cloning import clone_nodes
from graphtool.graph.colocation import colocated_names, with_colocation_renamed
from graphtool.graph.devices import normalize_device
from graphtool.graph.graph import Element, Graph
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, forward_sources
from graphtool.inference.engine import Inference
from graphtool.model.merging import ArrivingState
from graphtool.model.names import Names, is_model, resolved
from graphtool.opdefs.attrs import Attrs
from graphtool.ops.traits import ENTERS
from graphtool.splice.default_attrs import DefaultAttrs
from graphtool.splice.imported_meta import import_meta
from graphtool.splice.libraries import merge_functions, with_functions_renamed
from graphtool.splice.naming import choose_prefix, imported_frame_names, imported_names
from graphtool.splice.replacements import Replacements, resolve_replacements
from graphtool.system.collector import collector_paused
from graphtool.wellformed.called import called_body_faults
from graphtool.wellformed.devices import device_faults
from graphtool.wellformed.structure import NodeChecker, cycle_faults, version_faults


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """How to import. `input_map` is from imported names to existing tensors, and `returns` are names to look up."""

    prefix: str = "import"
    input_map: Mapping[str, Any] = field(default_factory=dict)
    returns: Sequence[str] = ()
    producer_ops: proto.OpList | None = None
    strip_default_attrs: bool = False
    clear_devices: bool = False
    rename_functions: bool = False  # A model's always are: only TensorFlow chose their names.
    share_state: bool = False  # Equal shared names mean one resource, with the destination's value.
    prune: bool = False  # Leave out what the returns do not need or, without returns, what only fed mapped tensors.


@dataclass(kw_only=True)
class Imported:
    """What an import did."""

    prefix: str
    returned: list[Element] = field(default_factory=list)
    added_nodes: int = 0
    pruned_nodes: int = 0
    added_functions: int = 0
    mapped_edges: int = 0
    rewritten_colocations: int = 0
    changed_devices: int = 0
    filled_attrs: int = 0
    stripped_attrs: int = 0
    renamed_frames: dict[str, str] = field(default_factory=dict)
    renamed_functions: dict[str, str] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)


@collector_paused()
def import_graph(source: Graph, into: Graph, options: ImportOptions) -> Imported:
    """Add `source` to `into`. Raises GraphError with every fault found, and then leaves `into` as it was."""
    if source is into:
        source = source.clone()
    source, options = _by_top_level_names(source, into, options)
    report = Imported(prefix=choose_prefix(options.prefix, into))
    state = ArrivingState(source, into, report.prefix, share=options.share_state)
    source, was_empty, report.warnings = state.source, len(into) == 0, state.warnings
    with into.adding():
        replacements = resolve_replacements(options.input_map, source, into, report.prefix)
        returns = _resolve_returns(options.returns, source)
        sources_of = replacements.kept_sources if any(replacements) else Node.sources
        order = list(ancestors(_roots(source, replacements, returns, options), sources_of))
        if options.prune and (setup := state.needs(dict.fromkeys(order))):
            order = list(ancestors([*order, *setup], sources_of))
        _require_sound(source, order, into, replacements, options)
        defaults = DefaultAttrs(options.producer_ops, strip=options.strip_default_attrs)
        _import_functions(source, order, into, options, defaults, report)
        clones = _import_nodes(source, order, into, replacements, defaults, report)
        _place(order, clones, options, report)
        _merge_versions(source, into, was_empty=was_empty)
        into.adopt(clones.values())
        report.warnings += import_meta(
            state, into, clones, replacements, functions=report.renamed_functions, frames=report.renamed_frames
        )
    report.returned = [_returned(element, clones, replacements) for element in returns]
    report.filled_attrs, report.stripped_attrs = defaults.filled, defaults.stripped
    return report


def _by_top_level_names(source: Graph, into: Graph, options: ImportOptions) -> tuple[Graph, ImportOptions]:
    """Resolve a model's other names: keys, variables, and what lies inside functions, whose calls are then inlined."""
    if any(split_name(name)[0] not in source for name in (*options.input_map, *options.returns)) and is_model(source):
        source, mapped = resolved(source, options.input_map, "inputs")
        source, returns = resolved(source, options.returns)
        options = replace(options, input_map=dict(zip(mapped, options.input_map.values())), returns=returns)
    texts = [
        value for value in options.input_map.values() if isinstance(value, str) and split_name(value)[0] not in into
    ]
    if texts and is_model(into):
        opened, names = resolved(into, texts)
        top_level = dict(zip(texts, names))
        pairs = options.input_map.items()
        options = replace(
            options, input_map={key: top_level.get(x, x) if isinstance(x, str) else x for key, x in pairs}
        )
        if opened is not into:  # Inlining cannot be undone, so the import is tried first.
            by_name = {key: x.name if isinstance(x, Node | Output) else x for key, x in options.input_map.items()}
            import_graph(source, opened, replace(options, input_map=by_name))
            Names(into).top_level(texts)
    return source, options


def _resolve_returns(names: Sequence[str], source: Graph) -> list[Element]:
    elements: list[Element] = []
    faults: list[Diagnostic] = []
    guesses = GuessLimit()
    for name in names:
        try:
            with guesses:
                elements.append(source.element(name))
        except GraphToolError as error:
            faults += [d._replace(message=f"cannot return {name!r}: {d.message}") for d in error.diagnostics]
    if faults:
        raise GraphError.of(faults)
    return elements


def _returned(element: Element, clones: Mapping[Node, Node], replacements: Replacements) -> Element:
    if isinstance(element, Node):
        return clones[element]
    return replacements.tensors.get(element) or Output(clones[element.node], element.port)


def _roots(source: Graph, replacements: Replacements, returns: list[Element], options: ImportOptions) -> Iterable[Node]:
    if not options.prune:
        return source
    if returns:
        return [e if isinstance(e, Node) else e.node for e in returns if e not in replacements.tensors]
    mapped = {output.node for output in replacements.tensors} | replacements.controls.keys()
    return [node for node in source if not source.readers(node) and node not in mapped]


def _require_sound(
    source: Graph, order: Sequence[Node], into: Graph, replacements: Replacements, options: ImportOptions
) -> None:
    """The source is checked as if it were already wired in, so that findings carry the names that its file has."""

    def waits_for(node: Node) -> set[Node]:
        return set(forward_sources(node)).intersection(replacements.kept_sources(node))

    faults = [*version_faults(source), *NodeChecker(source, replacements.tensors).faults(order)]
    faults += cycle_faults(order, waits_for if any(replacements) else forward_sources)
    faults += device_faults(() if options.clear_devices else order)
    faults += called_body_faults(source, order)
    outside = Inference.shared(into)
    given = {old: outside.fact(new) for old, new in replacements.tensors.items()}
    faults += Inference(source, precise=False, given=given).cover_ordered(order).faults.values()
    if faults:
        raise GraphError.of(faults)


def _import_functions(
    source: Graph, order: Sequence[Node], into: Graph, options: ImportOptions, defaults: DefaultAttrs, report: Imported
) -> None:
    names = source.library.used_by(order) if options.prune else list(source.library)
    may_rename = options.rename_functions or source.meta is not None
    if names and (defaults.strips or options.clear_devices):
        source = _library_alone(source)
        for body in (source.library[name].body for name in names):
            for node in body:
                attrs, device = defaults.applied(node, fill=False), "" if options.clear_devices else node.device
                report.changed_devices += device != node.device
                if attrs is not node.attrs or device != node.device:
                    body.update_node(node, attrs=attrs, device=device)
    before = len(into.library)
    report.renamed_functions = merge_functions(source, names, into, rename=may_rename)
    report.added_functions = len(into.library) - before


def _library_alone(source: Graph) -> Graph:
    """Return a graph with only the source's functions, which may then be edited without touching the source."""
    holder = Graph()
    holder.header.CopyFrom(source.header)
    holder.library.share(source.library)
    return holder


def _import_nodes(
    source: Graph,
    order: Sequence[Node],
    into: Graph,
    replacements: Replacements,
    defaults: DefaultAttrs,
    report: Imported,
) -> dict[Node, Node]:
    nodes: Collection[Node] = source
    pruned: dict[str, None] = {}
    if len(order) < len(source):
        kept = set(order)
        nodes, pruned = [node for node in source if node in kept], {n.name: None for n in source if n not in kept}
    report.renamed_frames = imported_frame_names(nodes, into)

    def adjust(original: Node, clone: Node) -> None:
        if pruned:
            clone.attrs = with_colocation_renamed(clone.attrs, pruned)
        if report.renamed_functions:
            clone.op, clone.attrs = with_functions_renamed(clone, report.renamed_functions)
        if original.op in ENTERS and clone.attrs["frame_name"] in report.renamed_frames:
            clone.attrs = clone.attrs.updated({"frame_name": report.renamed_frames[clone.attrs["frame_name"]]})
        clone.attrs = defaults.applied(clone, fill=True)

    names = imported_names(nodes, report.prefix, into)
    clones = clone_nodes(names, into, tensors=replacements.tensors, controls=replacements.controls, adjust=adjust)
    report.added_nodes, report.pruned_nodes = len(clones), len(pruned)
    report.mapped_edges = sum(len(replacements.new_sources(node)) for node in nodes) if any(replacements) else 0
    report.warnings += _idle_mappings(clones, replacements)
    return clones


def _idle_mappings(clones: Mapping[Node, Node], replacements: Replacements) -> list[Diagnostic]:
    read = {output for node in clones for output in node.inputs} if replacements.tensors else set()
    return [
        Diagnostic(
            "idle-mapping", f"nothing reads {old.name!r}, so mapping it rewires nothing", severity=Severity.WARNING
        )
        for old in replacements.tensors
        if old not in read
    ]


def _place(order: Sequence[Node], clones: Mapping[Node, Node], options: ImportOptions, report: Imported) -> None:
    """Set the devices. As in TensorFlow, a colocated node gives up its own for the first that its partners have."""
    colocated: dict[Node, list[Node]] = {}
    names_in = cache(lambda entry: colocated_names(Attrs([entry] if entry else [])))
    for node in order:
        if (entry := node.attrs.entries.get("_class")) is not None:
            names = names_in(entry)
            report.rewritten_colocations += names != names_in(clones[node].attrs.entries.get("_class"))
            if partners := [clones[p] for p in map(node.graph.__getitem__, names) if p is not node and p in clones]:
                colocated[node] = partners
        if node.device:
            clones[node].device = "" if options.clear_devices or node in colocated else normalize_device(node.device)
    for node, partners in colocated.items():
        clones[node].device = next((partner.device for partner in partners if partner.device), "")
    report.changed_devices += sum(clone.device != node.device for node, clone in clones.items())


def _merge_versions(source: Graph, into: Graph, *, was_empty: bool) -> None:
    ours, theirs = into.versions, source.versions
    if was_empty:
        ours.CopyFrom(theirs)
    else:
        ours.producer = min(ours.producer, theirs.producer)
        ours.min_consumer = max(ours.min_consumer, theirs.min_consumer)
        ours.bad_consumers[:] = sorted({*ours.bad_consumers, *theirs.bad_consumers})
