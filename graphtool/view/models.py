"""The model proper: what a signature or the likely predictions execute, without savers, optimizers and the like."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Literal, NamedTuple

from graphtool.graph.calls import callee
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.endpoints import Endpoints
from graphtool.model.names import Place
from graphtool.model.signatures import SignatureTensors, find_output, needed_for, signature_keys
from graphtool.ops.traits import CONSTANTS, VARIABLES, WATCHERS
from graphtool.view.flattening import Flattening
from graphtool.view.marks import Marks


class End(NamedTuple):
    """An input or an output. Only a signature's have keys."""

    side: Literal["input", "output"]
    key: str | None
    tensor: Output


@dataclass(eq=False)
class Model:
    """A top-level graph as it is drawn: the stored one, or a flattened part of it whose nodes have `places`."""

    graph: Graph
    signature: str | None
    ends: list[End]
    places: dict[Node, Place] = field(default_factory=dict)
    set_aside: Collection[Node] = ()
    earlier: Graph | None = None
    opened_size: int = 0


def stored_model(marks: Marks, signature: str | None) -> Model:
    """Return the whole graph, as its file has it."""
    return Model(marks.graph, signature, _ends(marks.graph, signature), earlier=marks.against)


def served_model(marks: Marks, stored: Model) -> Model:
    """Return what the outputs need, with calls opened. That is `stored` itself if there is nothing to leave or open."""
    graph, against, signature = marks.graph, marks.against, stored.signature
    nodes = _served(graph, signature, stored.ends)
    if signature is None and (faulty := [node for node in graph if node not in nodes and marks.has_error(node)]):
        # A fault may be the very reason why a node seems to be of no use.
        nodes |= ancestors(filterfalse(Endpoints(graph).is_auxiliary, faulty), done=nodes)
    before: dict[Node, None] = {}
    if against is not None:
        key = signature if signature in signature_keys(against) else None
        before = _served(against, key, _ends(against, key))
        # A node that only one version serves has not been added or removed.
        nodes, before = _with_namesakes(nodes, graph, before), _with_namesakes(before, against, nodes)
    is_whole = len(nodes) == len(graph) and len(before) == len(against or ())
    if is_whole and not (graph.library and any(map(callee, nodes))):
        return stored
    flat = Flattening(graph, nodes, marks.has_error)
    ends = [end._replace(tensor=flat.copy_of(end.tensor)) for end in stored.ends]
    unread = _drop_unread_weights(flat, {end.tensor.node for end in ends})
    aside = [node for node in graph if node not in nodes or node in unread]
    model = Model(flat.graph, signature, ends, flat.places, aside, opened_size=flat.opened_size)
    if against is not None:
        earlier = Flattening(against, before, lambda node: node.name in flat.graph and callee(node) is not None)
        _drop_unread_weights(earlier, {node for node in earlier.graph if node.name in flat.graph})
        model.earlier = earlier.graph
    return model


def _ends(graph: Graph, signature: str | None) -> list[End]:
    if signature is None:
        guessed = Endpoints(graph)
        inputs = [End("input", None, tensor) for tensor in guessed.inputs()]
        return [*inputs, *(End("output", None, tensor) for tensor in guessed.outputs())]
    tensors = SignatureTensors(graph, signature)
    ends = [End("input", key, x) for key, name in tensors.inputs.items() if (x := find_output(graph, name))]
    return ends + [End("output", key, x) for key, name in tensors.outputs.items() if (x := find_output(graph, name))]


def _served(graph: Graph, signature: str | None, ends: list[End]) -> dict[Node, None]:
    """Only a graph that saves, initializes or trains is cut down by a guess."""
    inputs, outputs = ([end.tensor for end in ends if end.side == side] for side in ("input", "output"))
    if signature is None:
        guessed = Endpoints(graph)
        has_auxiliary = any(guessed.is_auxiliary(node) for node in graph if node.op not in WATCHERS)
        outputs = guessed.predictions() if has_auxiliary else []
    if not outputs:
        return dict.fromkeys(graph)
    needed = needed_for(outputs, inputs)
    read = {tensor for node in needed for tensor in node.inputs}
    fed = [tensor.node for tensor in inputs if signature is not None or tensor in read or tensor in outputs]
    # What a fed node would read is drawn if it is a default value, but not if it is a pipeline or another model.
    defaults = ancestors(node for node in fed if node.op == "PlaceholderWithDefault")
    return defaults | dict.fromkeys(fed) | needed


def _with_namesakes(nodes: dict[Node, None], graph: Graph, others: Collection[Node]) -> dict[Node, None]:
    return nodes | ancestors(filter(None, (graph.get(node.name) for node in others)), done=nodes)


def _drop_unread_weights(flat: Flattening, kept: Collection[Node]) -> set[Node]:
    """A call is handed variables that its function ignores. Return their originals."""
    unread = {
        copy: place.node
        for copy, place in flat.places.items()
        if (copy.op in VARIABLES or copy.op in CONSTANTS) and not flat.graph.readers(copy) and copy not in kept
        if place.node.graph.readers(place.node)
    }
    flat.graph.remove_nodes(unread)
    return set(unread.values())
