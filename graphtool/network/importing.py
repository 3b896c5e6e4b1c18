"""The graph that a network stands for."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import networkx

from graphtool import proto
from graphtool.diagnostics import GraphToolError, Location, UsageError
from graphtool.graph.colocation import with_colocation_renamed
from graphtool.graph.graph import Graph
from graphtool.graph.meta.mentions import rename_mentions
from graphtool.graph.names import CONTROL, split_name
from graphtool.graph.node import NewNode, Node, Output
from graphtool.graph.size import require_bounded_lists
from graphtool.graph.traversal import descendants
from graphtool.network.files import attach_files
from graphtool.network.model_data import empty_model, judge_objects
from graphtool.network.plain import MALFORMED, AttrCodec, bad_network, unpacked
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.ops.traits import VARIABLES
from graphtool.system.collector import collector_paused
from graphtool.system.progress import tracked
from graphtool.tensors import dtypes

_LARGEST_PORT = 2**31 - 1


@collector_paused()
def from_network(network: networkx.DiGraph[Any]) -> Graph:
    """See `Graph.from_networkx`."""
    if not isinstance(network, networkx.DiGraph):
        raise UsageError("bad-argument", f"expected a networkx MultiDiGraph or DiGraph, not {type(network).__name__}")
    with _reading("the network's `graph` data"):
        if left_out := network.graph.get("left_out"):
            message = f"the network was made without its {' and '.join(left_out)}, so it computes something else"
            raise bad_network(message, hint='if that is meant, delete network.graph["left_out"]')
        graph = empty_model(network.graph)
    builder = _Builder(network, graph)
    builder.build()
    with _reading("the network's `graph` data"):
        is_part = builder.follow_mentions()
        attach_files(graph, network.graph.get("files", {}), is_part=is_part)
        judge_objects(graph, network.graph)
    return graph


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except GraphToolError:
        raise
    except MALFORMED as error:
        raise bad_network(f"{what} is malformed: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]


class _Builder:
    def __init__(self, network: networkx.DiGraph[Any], graph: Graph) -> None:
        self._network = network
        self._graph = graph
        self._codec = AttrCodec(graph.library)
        self._nodes: dict[str, Node] = {}
        self._placeholders: dict[str, Node] = {}  # By the tensor that each stands for.
        self._taken: set[str] = set()

    def build(self) -> None:
        key = None
        try:
            for key, data in tracked(self._network.nodes.items(), "reading nodes"):
                self._nodes[key] = self._node(key, data)
            self._taken = {node.name for node in self._nodes.values()}
            for key, data in self._network.nodes.items():
                self._connect(self._nodes[key], key, data)
        except GraphToolError as error:
            raise error.at(Location(key if isinstance(key, str) else None)) from None
        except MALFORMED as error:
            raise bad_network(f"its data is malformed: {_reason(error)}", key) from None
        nodes = [*self._placeholders.values(), *(node for node in self._nodes.values() if not node.is_missing)]
        self._graph.adopt(nodes)
        self._require_unambiguous(nodes)
        require_bounded_lists(self._graph, nodes, sum(len(node.inputs) for node in nodes))

    def _node(self, key: Any, data: Mapping[str, Any]) -> Node:
        if not isinstance(key, str):
            hint = "this is the live view: use Graph.to_networkx" if isinstance(key, Node) else None
            raise bad_network(f"a node's key must be its name, but one is {key!r}", hint=hint)
        if data.get("missing") and "op" not in data:
            return self._graph.stand_in(key)
        if "op" not in data:
            raise bad_network("it has no `op`", hint="adding an edge also adds a node for a misspelt name")
        name, op, device = data.get("duplicate_of", key), data["op"], data.get("device", "")
        attrs = data.get("attrs", {})
        for field, text in (("duplicate_of", name), ("op", op), ("device", device)):
            if not isinstance(text, str):
                raise bad_network(f"its `{field}` must be a string, not {type(text).__name__}")
            text.encode()
        if not isinstance(attrs, Mapping):
            hint = "read a GraphML file with graphtool.load" if isinstance(attrs, str) else None
            raise bad_network(f"its `attrs` must be a dict, not {type(attrs).__name__}", hint=hint)
        node = NewNode(self._graph, name, op, self._codec.from_plain(op, attrs), device)
        if "spelling" in data:
            node.spelling = tuple(map(str, data["spelling"]))
        if "extra" in data:
            extra = unpacked(proto.WireNode, data["extra"])
            if extra.name or extra.input or extra.device or extra.attr:
                raise bad_network("its `extra` would replace its name, inputs, device or attrs")
            if extra.op == op:
                extra.ClearField("op")
                node.extra = extra.SerializeToString()
        return node

    def _connect(self, node: Node, key: str, data: Mapping[str, Any]) -> None:
        slots: dict[int | None, Output] = {}
        waits: list[tuple[float, Node]] = []
        is_multi = self._network.is_multigraph()
        for source, between in self._network.pred[key].items():
            edges: Any = between.values() if is_multi else [between]
            for edge in edges:
                slot, port = edge.get("slot"), operator.index(edge.get("port", 0))
                slot = slot if slot is None else operator.index(slot)
                if not CONTROL <= port <= _LARGEST_PORT or (slot or 0) < 0:
                    raise bad_network(f"its edge from {source!r} has the impossible slot {slot} or port {port}")
                if port == CONTROL:
                    waits.append((float("inf") if slot is None else slot, self._nodes[source]))
                elif slot in slots:
                    what = "have no `slot`" if slot is None else f"both go to slot {slot}"
                    raise bad_network(f"its edges from {slots[slot].node.name!r} and {source!r} {what}")
                else:
                    slots[slot] = Output(self._nodes[source], port)
        if node.is_missing:
            if slots or waits:
                raise bad_network("it stands for a missing node, so it can have no inputs")
            return
        node.inputs = self._inputs(node, slots, data.get("inputs", ()))
        node.control_inputs = tuple(source for _, source in sorted(waits, key=operator.itemgetter(0)))

    def _inputs(self, node: Node, slots: dict[Any, Output], recorded: Any) -> tuple[Output, ...]:
        """Return a node's inputs, by slot.

        An edge without a slot takes the first free one. A slot that has lost its edge gets a placeholder.
        """
        if None in slots:
            free = min(set(range(len(slots))) - slots.keys())
            slots[free] = slots.pop(None)
        count = max(slots, default=-1) + 1
        if count < len(recorded):
            signature = node.find_signature()  # The op may have been changed to one that takes fewer.
            count = max(count, len(recorded) if signature is None else min(len(recorded), len(signature.input_dtypes)))
        return tuple(slots.get(slot) or self._placeholder(node, slot, recorded) for slot in range(count))

    def _placeholder(self, reader: Node, slot: int, recorded: Any) -> Output:
        if slot >= len(recorded):
            raise bad_network(f"no edge goes to its slot {slot}, though one goes to a later slot")
        tensor, dtype = recorded[slot]["name"], recorded[slot]["dtype"]
        if tensor not in self._placeholders:
            signature = reader.find_signature()
            if dtype is None and (signature is None or slot >= len(signature.input_dtypes)):
                raise bad_network(f"its input {tensor!r} was cut off, and has no known dtype for a placeholder")
            dtype = signature.input_dtypes[slot].base if signature and dtype is None else dtypes.as_dtype(dtype)
            attrs = NO_ATTRS.updated({"dtype": dtype, "shape": recorded[slot]["shape"]}, {"shape": "shape"})
            self._placeholders[tensor] = NewNode(self._graph, self._free_name(tensor), "Placeholder", attrs)
        return Output(self._placeholders[tensor])

    def _free_name(self, tensor: str) -> str:
        source, port = split_name(tensor)
        name = f"{source}_{port}" if port else source
        while name in self._taken:
            name += "_cut"
        name.encode()
        self._taken.add(name)
        return name

    def _require_unambiguous(self, nodes: list[Node]) -> None:
        """Refuse an edge whose source cannot be named.

        A file names each input, so that name must lead back to the node that the edge starts at.
        """
        first = self._graph.get
        doubtful = {
            node
            for node in (*self._nodes.values(), *self._placeholders.values())
            if (first(node.name) or node) is not node or split_name(node.name)[1] is not None
        }
        for node in nodes if doubtful else ():
            for source, port, _, _ in node.in_edges():
                is_spelt = port != 0 or f"{source.name}:0" in (node.spelling or ())
                if source in doubtful and not (is_spelt and (first(source.name) or source) is source):
                    message = f"it reads {source.name!r}, which as an input would mean another node or tensor"
                    raise bad_network(message, node.name)

    def follow_mentions(self) -> bool:
        """Let signatures, collections and colocations follow renamed nodes. Return whether they lost any."""
        graph = self._graph
        bearers: dict[str, Node] = {}
        for key, data in self._network.nodes.items():
            if (old := data.get("mentioned_as")) is not None and (key == old or old not in bearers):
                bearers[old] = self._nodes[key]
        for old in self._network.graph.get("mentioned", ()):
            if old in self._nodes:  # Perhaps a new node in the old one's place.
                is_moved_here = self._network.nodes[old].get("mentioned_as", old) != old
                bearers.update({} if is_moved_here else {old: self._nodes[old]})
        names: dict[str, str | None] = dict.fromkeys(self._network.graph.get("mentioned", ()))
        names |= {old: node.name for old, node in bearers.items()}
        changed = {old: new for old, new in names.items() if old != new}
        for node in graph if changed else ():
            if "_class" in node.attrs.entries:
                graph.update_node(node, attrs=with_colocation_renamed(node.attrs, changed))
        for old, node in bearers.items():
            if old != node.name and node.op in VARIABLES and not node.attrs.get("shared_name"):
                graph.update_node(node, attrs=node.attrs.updated({"shared_name": old}))  # Its value goes by that.
        # A signature or a saver cannot run what now needs a placeholder that it does not know.
        unfed = descendants(self._placeholders.values())
        changed |= {old: None for old, node in bearers.items() if node in unfed}
        if changed and graph.meta is not None:
            rename_mentions(graph.meta, changed)
        return None in changed.values()
