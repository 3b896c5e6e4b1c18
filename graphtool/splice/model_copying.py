"""Copying by any of a model's names, also inside its functions, and serving the copy as a signature."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphtool import proto
from graphtool.diagnostics import GraphError, UsageError
from graphtool.graph.calls import callee
from graphtool.graph.cloning import clone_nodes
from graphtool.graph.graph import Element, ElementLike, Graph
from graphtool.graph.names import CONTROL, free_name, in_scope, short_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.inference.engine import Inference
from graphtool.model.inlining import inline_calls, would_guess_ports
from graphtool.model.names import Names, Place, Side, is_model, resolved
from graphtool.model.resources import add_read
from graphtool.model.serving import input_keys, refit_inputs
from graphtool.model.signatures import PREDICT, require_legal_key, signature_keys, store_signature, tensor_info
from graphtool.splice.copying import Copied, CopyOptions, copy_nodes
from graphtool.splice.naming import choose_prefix
from graphtool.splice.variable_reads import needs_variable

_PREFERRED: tuple[Side, ...] = ("outputs", "inputs", "inputs")  # For a target, an OLD and a NEW.


def copy_in_model(
    graph: Graph,
    targets: Sequence[ElementLike],
    options: CopyOptions,
    *,
    signature: str | None = None,
    as_signature: str | None = None,
) -> Copied:
    """Add copies of the targets to the graph, by names that `signature` gives a meaning. The originals never change.

    Where a name lies inside a function, only what depends on a swap is copied, so that no update happens twice.
    `as_signature` adds a signature that returns the copies. Raises GraphError, and then leaves the graph as it was.
    """
    if as_signature is not None:
        require_legal_key(as_signature)
        if not targets:
            raise UsageError("bad-signature", "a signature needs at least one output")
        if as_signature in signature_keys(graph):
            hint = "choose another key, or change that signature in place with `edited(swap=...)`"
            raise GraphError("duplicate-name", f"the model has a signature {as_signature!r} already", hint=hint)
    if not is_model(graph) and signature is None and as_signature is None:
        return copy_nodes(graph, targets, options)
    names = Names(graph, signature)
    request = _Request(names, targets, options.swaps)
    keys = [] if as_signature is None else _output_keys(names, request)
    is_inside = any(place.calls != () for place in request.places) or bool(request.calls_to_open())
    if options.scope == CopyOptions().scope and (is_inside or as_signature is not None):
        options = replace(options, scope=choose_prefix(options.scope, graph))  # An earlier copy is no reason to fail.
    if is_inside:
        copied = _copy_inside(graph, _Request(Names(graph.clone(), signature), targets, options.swaps), options)
    else:
        top_level, swaps = request.at_top_level()
        copied = copy_nodes(graph, top_level, replace(options, swaps=swaps))
    if as_signature is not None:
        tensors = (add_read(x) if x.node.op == "VarHandleOp" else x for x in map(graph.output, copied.results))
        _serve(names, as_signature, dict(zip(keys, tensors)), request)
    return copied


class _Request:
    """The places that the targets and swaps name. Values that are no names, such as arrays, stay as they are."""

    def __init__(self, names: Names, targets: Sequence[Any], swaps: Mapping[Any, Any]) -> None:
        self.names = names
        self.texts = [
            [x.name if isinstance(x, Node | Output) else x for x in side] for side in (targets, swaps, swaps.values())
        ]
        self._found = [
            dict(zip(named := [x for x in side if isinstance(x, str)], names.all_places(named, preferred)))
            for side, preferred in zip(self.texts, _PREFERRED)
        ]
        self.places = [place for side in self._found for place in side.values()]

    def olds(self) -> list[Place]:
        return list(self._found[1].values())

    def at_top_level(self) -> tuple[list[Any], dict[Any, Any]]:
        """Return the targets and swaps by top-level names, for which calls are inlined where they must be."""
        names = dict(zip(self.places, self.names.top_level_names(self.places)))
        targets, olds, news = (
            [names[found[x]] if isinstance(x, str) else x for x in side] for side, found in zip(self.texts, self._found)
        )
        return targets, dict(zip(olds, news))

    def calls_to_open(self) -> list[Node]:
        """Return the calls whose functions were traced for a variable or a shape that a swap takes from them."""
        graph = self.names.graph
        if not graph.library or not signature_keys(graph) or any(place.calls != () for place in self.places):
            return []
        return _misled_calls(graph, self.at_top_level()[1])


def _misled_calls(graph: Graph, swaps: Mapping[Any, Any]) -> list[Node]:
    inference, changed = Inference(graph), []
    for old, new in swaps.items():
        if isinstance(old, str) and not old.startswith("^") and not (isinstance(new, str) and new.startswith("^")):
            before = inference.fact(graph.output(old))
            after = inference.fact(graph.output(new)) if isinstance(new, str) else None
            is_variable = after is not None and needs_variable(after.dtype)
            if needs_variable(before.dtype) != is_variable or (
                after and (after.dims, after.handle) != (before.dims, before.handle)
            ):
                changed.append(graph.node(old))
    return [node for node in descendants(changed) if callee(node) and node not in changed]


def _copy_inside(graph: Graph, request: _Request, options: CopyOptions) -> Copied:
    """Copy in a clone whose calls are opened, and then bring over what the results need of it."""
    opened = request.names.graph
    targets, swaps = request.at_top_level()
    scopes = tuple(f"{call.name}/" for call in _misled_calls(opened, swaps))
    if scopes:
        inline_calls(
            opened,
            lambda call: call.graph is not opened or would_guess_ports(call) or not f"{call.name}/".startswith(scopes),
        )
    copied = copy_nodes(opened, targets, replace(options, swaps=swaps, minimal=True))
    needed = ancestors(map(opened.node, copied.results))
    new = descendants((node for node in needed if node.name not in graph or graph[node.name].op != node.op), needed)
    copies = set(copied.copies.values())
    names = {node: node.name for node in needed if node in new and node in copies and node.name not in graph}
    taken = {*graph.names, *names.values()}
    for node in needed:
        if node in new and node not in names:
            names[node] = free_name(in_scope(options.scope, node.name.removeprefix(f"{options.scope}/")), taken)
            taken.add(names[node])
    shared = {node: graph[node.name] for node in needed if node not in new}
    tensors = {x: Output(shared[x.node], x.port) for node in names for x in node.inputs if x.node in shared}
    moved = clone_nodes(
        {node: names[node] for node in needed if node in names}, graph, tensors=tensors, controls=shared
    )
    graph.adopt(moved.values())
    here = shared | moved

    def brought(element: Element) -> Element:
        return here[element] if isinstance(element, Node) else Output(here[element.node], element.port)

    typed = dict(zip((old if isinstance(old, str) else None for old in swaps), request.texts[1]))
    unreached = [typed.get(name) or typed.get(short_name(name)) or name for name in copied.unreached]
    return Copied(
        scope=options.scope,
        results=list(map(brought, copied.results)),
        copies={},
        added_nodes=len(moved),
        unreached=unreached,
    )


def _output_keys(names: Names, request: _Request) -> list[str]:
    keys: list[str] = []
    for target in request.texts[0]:
        text = target if isinstance(target, str) else names.graph.element(target).name
        place = names.place(text)
        if place.port == CONTROL or not (place.node.find_signature() and place.node.outputs):
            raise GraphError("bad-signature", f"a signature cannot return {text!r}, which is no tensor")
        keys.append(free_name(names.key_of(text, "outputs") or short_name(text), keys))
    return keys


def _serve(names: Names, key: str, outputs: Mapping[str, Output], request: _Request) -> None:
    """It takes what the signature in use takes, so that the same requests fit, but for the inputs that are swapped."""
    graph = names.graph
    signature, inference = proto.SignatureDef(method_name=PREDICT), Inference(graph)
    cut: list[str] = []
    if names.signature is not None:
        original = names.signature.definition
        signature = proto.SignatureDef(method_name=PREDICT, inputs=original.inputs, defaults=original.defaults)
        opened, swapped = resolved(graph, [place.path for place in request.olds()], signature=names.signature.key)
        behind = ancestors(map(opened.node, swapped))
        cut = [name for name, info in original.inputs.items() if info.name and opened.node(info.name) in behind]
    for name, tensor in outputs.items():
        signature.outputs[name].CopyFrom(tensor_info(tensor, inference))
    refit_inputs(graph, signature, cut, input_keys(graph))
    store_signature(graph, key, signature)
