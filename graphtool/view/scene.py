"""The nodes and edges of one graph or function body, merged with those that an earlier version had."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic
from graphtool.graph.function import CONTROL_RESULT
from graphtool.graph.graph import Graph
from graphtool.graph.names import CONTROL
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.ops.traits import IDENTITIES
from graphtool.system.progress import tracked
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import format_shape
from graphtool.validate.checks.bodies import declared_arguments
from graphtool.view.marks import Marks

_READS = IDENTITIES | {"ReadVariableOp"}  # Freezing leaves one of these behind each weight.


class Item:
    """A node in a picture. `change` is "added", "removed", "rewired", "changed" or empty."""

    __slots__ = ("change", "findings", "host", "inputs", "is_focus", "node", "operands", "readers")

    def __init__(self, node: Node, change: str = "") -> None:
        self.node = node
        self.change = change
        self.findings: Sequence[Diagnostic] = ()
        self.is_focus = False
        self.inputs: list[Link] = []
        self.readers: list[Link] = []
        self.host = self  # Whose box shows it.
        self.operands: list[Item] = []  # What its own box shows besides.


class Link(NamedTuple):
    """An edge. `tensor` belongs to the graph that has the edge, and its port is CONTROL for a control edge."""

    source: Item
    target: Item
    tensor: Output
    change: str


class Scene:
    """`items` has every node after its sources, then the removed ones and the stand-ins for missing ones."""

    def __init__(self, marks: Marks, function: str | None = None) -> None:
        self.marks = marks
        self.function = function
        self.graph = marks.graph if function is None else marks.graph.library[function].body
        self.earlier = marks.earlier(function)
        self.items = {node: Item(node) for node in _drawable(self.graph)}
        self.tucks_constants = False
        self._inferences: dict[Graph, Inference] = {}
        if marks.findings:
            for node, item in self.items.items():
                item.findings = marks.findings_of(node)
        if self.earlier is None:
            for item in tracked(list(self.items.values()), "collecting edges"):
                for tensor in _tensors_read(item.node):
                    self._link(tensor, item, "")
        else:
            self._merge(self.earlier)

    def _merge(self, earlier: Graph) -> None:
        self.items.update((node, Item(node, "removed")) for node in _drawable(earlier) if node.name not in self.graph)
        for item in tracked(list(self.items.values()), "collecting edges"):
            before = earlier.get(item.node.name)
            if before is None:
                item.change = "added"
            elif not item.change and (changes := self.marks.changes_of(item.node)):
                item.change = "rewired" if any(change.subject == "edge" for change in changes) else "changed"
            if before is not None and item.change == "rewired":
                old, new = ({tensor.name: tensor for tensor in _tensors_read(node)} for node in (before, item.node))
                for tensor in _tensors_read(item.node):
                    self._link(tensor, item, "" if tensor.name in old else "added")
                for name, tensor in old.items():
                    if name not in new:
                        self._link(tensor, item, "removed")
            else:
                for tensor in _tensors_read(item.node):
                    self._link(tensor, item, "" if item.change == "changed" else item.change)

    def _link(self, tensor: Output, target: Item, change: str) -> None:
        source = self.items.get(tensor.node) or self._counterpart(tensor.node)
        link = Link(source, target, tensor, change)
        source.readers.append(link)
        target.inputs.append(link)

    def _counterpart(self, node: Node) -> Item:
        """Return the item for a node of the earlier graph, or for a name that no node has."""
        namesake = self.graph.get(node.name) or (self.earlier and self.earlier.get(node.name))
        node = namesake or self.graph.stand_in(node.name)
        return self.items.setdefault(node, Item(node))

    def tuck_constants(self) -> None:
        """Move each constant that one node reads into that node's box, unless there is something to say about it."""
        self.tucks_constants = True
        for item in self.items.values():
            if item.node.op == "Const" and not item.inputs and _can_be_tucked(item):
                chain, host = [item], item.readers[0].target
                while host.node.op in _READS and len(host.inputs) == 1 and _can_be_tucked(host):
                    chain.append(host)
                    host = host.readers[0].target
                for operand in chain:
                    operand.host = host
                host.operands += chain

    def inference(self, graph: Graph) -> Inference:
        if graph not in self._inferences:
            name = graph.function_name
            given = {} if name is None else declared_arguments(graph.library[name])
            self._inferences[graph] = Inference(graph, given=given).cover(graph)
        return self._inferences[graph]

    def type_of(self, tensor: Output) -> str:
        """Return "float32[?,64]", less the parts that are unknown."""
        fact = self.inference(tensor.graph).fact(tensor)
        dtype = tensor.dtype if fact.dtype is dtypes.invalid else fact.dtype
        name = "" if dtype is dtypes.invalid else dtype.base.name
        is_plain_handle = fact.dims == () and dtype in (dtypes.resource, dtypes.variant)
        return name if fact.dims is None or is_plain_handle else name + format_shape(fact.dims)


def _drawable(graph: Graph) -> list[Node]:
    return [node for node in ancestors(graph) if node.op != CONTROL_RESULT or node.control_inputs]


def _tensors_read(node: Node) -> Sequence[Output]:
    if not node.control_inputs:
        return node.inputs
    return [*node.inputs, *(Output(source, CONTROL) for source in node.control_inputs)]


def _can_be_tucked(item: Item) -> bool:
    if len(item.readers) != 1 or item.findings or item.is_focus:
        return False
    (link,) = item.readers
    shares_fate = item.change == link.change and (not item.change or item.change == link.target.change)
    return shares_fate and link.tensor.port != CONTROL
