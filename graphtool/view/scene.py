"""The nodes and edges of one graph or function body, merged with those that an earlier version had."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic
from graphtool.diff.changes import Change
from graphtool.graph.function import ARGUMENT, BOUNDARY_OPS, CONTROL_RESULT, RESULT
from graphtool.graph.graph import Graph
from graphtool.graph.names import CONTROL
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model.names import Place
from graphtool.ops.traits import IDENTITIES, VARIABLES
from graphtool.system.progress import tracked
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import format_shape
from graphtool.validate.checks.bodies import declared_arguments
from graphtool.view.costs import Cost, costs_of
from graphtool.view.marks import Marks
from graphtool.view.models import End, Model

READS = IDENTITIES | {"ReadVariableOp"}  # Freezing leaves one of these behind each weight.
_BOUNDARY_NAMES = {ARGUMENT: "argument", RESULT: "result", CONTROL_RESULT: "must run"}


class Item:
    """A node in a picture, with the `name` and `op` that are shown.

    `change` is "added", "removed", "rewired", "changed" or empty. `inside` has the marks of the functions it calls.
    """

    __slots__ = (
        *("change", "cost", "ends", "findings", "host", "inputs", "inside", "is_boundary", "is_focus", "name", "node"),
        *("op", "operands", "position", "readers"),
    )

    def __init__(self, node: Node, change: str = "") -> None:
        self.node = node
        self.name, self.op = node.name, "missing" if node.is_missing else node.op
        self.is_boundary = node.op in BOUNDARY_OPS and node.graph.function_name is not None
        if self.is_boundary:
            self.name, self.op = node.name.removeprefix(f"{node.op}:") or "effects", _BOUNDARY_NAMES[node.op]
        self.change = change
        self.findings: Sequence[Diagnostic] = ()
        self.inside: Sequence[str] = ()
        self.ends: Sequence[End] = ()
        self.cost: Cost | None = None
        self.is_focus = False
        self.position = 0  # In topological order.
        self.inputs: list[Link] = []
        self.readers: list[Link] = []
        self.host = self  # Whose box shows it.
        self.operands: list[Item] = []  # What its own box shows besides.

    @property
    def is_stored(self) -> bool:
        """Whether this is one of the file's nodes, which are those that `inspect` counts."""
        return not (self.is_boundary or self.node.is_missing or self.change == "removed")

    def sources(self) -> Iterator[Item]:
        """Yield what it reads or waits for, but not through an edge that closes a loop."""
        return (link.source for link in self.inputs if link.source.position < self.position)


class Link(NamedTuple):
    """An edge. `tensor` belongs to the graph that has the edge, and its port is CONTROL for a control edge."""

    source: Item
    target: Item
    tensor: Output
    change: str


class Scene:
    """A `model`, or else the body of the `function` of this name. `items` are in topological order."""

    def __init__(self, marks: Marks, subject: Model | str) -> None:
        self.marks = marks
        self.model = None if isinstance(subject, str) else subject
        self.function = subject if isinstance(subject, str) else None
        if isinstance(subject, str):
            self.graph, self.earlier = marks.graph.library[subject].body, marks.earlier(subject)
        else:
            self.graph, self.earlier = subject.graph, subject.earlier
        self.is_flattened = self.function is None and self.graph is not marks.graph
        self.items = {node: Item(node) for node in _drawable(self.graph)}
        self.tucks_constants = False
        self._inferences: dict[Graph, Inference] = {}
        self._changes: dict[str, list[Change]] = {}
        for node, item in self.items.items():
            item.findings = marks.findings_of(self.place_of(node).node) if marks.findings else ()
            item.inside = marks.inside_call(node)
        if self.earlier is None:
            for item in tracked(list(self.items.values()), "collecting edges"):
                for tensor in _tensors_read(item.node):
                    self._link(tensor, item, "")
        else:
            self._changes = marks.changes_between(self.earlier, self.graph) if self.is_flattened else {}
            self._merge(self.earlier)
        for end in self.model.ends if self.model else ():
            if marked := self.items.get(end.tensor.node):
                marked.ends = [*marked.ends, end]
        self._number()

    def place_of(self, node: Node) -> Place:
        """Return the stored node that one of this scene's stands for, and the calls that were opened to reach it."""
        return (self.model and self.model.places.get(node)) or Place(node)

    def changes_of(self, node: Node) -> list[Change]:
        return self._changes.get(node.name, []) if self.is_flattened else self.marks.changes_of(node)

    def count_costs(self) -> None:
        for node, cost in costs_of(self.marks.graph, self.model).items() if self.model else ():
            self.items[node].cost = cost

    def _number(self) -> None:
        """Removed and missing nodes were added last, and have yet to find their places."""
        items = list(self.items.values())
        if items and (items[-1].node.is_missing or self.earlier is not None):
            import networkx

            index = {item: at for at, item in enumerate(items)}
            network = networkx.DiGraph((index[link.source], index[item]) for item in items for link in item.inputs)
            network.add_nodes_from(range(len(items)))
            loops = networkx.condensation(network)
            members = {vertex: sorted(loops.nodes[vertex]["members"]) for vertex in loops}
            order = networkx.lexicographical_topological_sort(loops, key=lambda vertex: members[vertex][0])
            items = [items[at] for vertex in order for at in members[vertex]]
            self.items = {item.node: item for item in items}
        for position, item in enumerate(items):
            item.position = position

    def _merge(self, earlier: Graph) -> None:
        self.items.update((node, Item(node, "removed")) for node in _drawable(earlier) if node.name not in self.graph)
        for item in tracked(list(self.items.values()), "collecting edges"):
            before = earlier.get(item.node.name)
            if before is None:
                item.change = "added"
            elif not item.change and (changes := self.changes_of(item.node)):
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
        """Move each constant or variable that one node reads into its box, unless there is more to say about it."""
        self.tucks_constants = True
        for item in self.items.values():
            if (item.op == "Const" or item.op in VARIABLES) and not item.inputs and _can_be_tucked(item):
                chain, host = [item], item.readers[0].target
                while host.node.op in READS and len(host.inputs) == 1 and _can_be_tucked(host):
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
        """Return "float32[?,64]", less the parts that are unknown. A variable's handle has the type of its value."""
        if tensor.node.op == "VarHandleOp" and (held := tensor.node.attrs.of_kind("dtype", "type")):
            shape = tensor.node.attrs.of_kind("shape", "shape")
            return f"{held.name}{'' if shape is None else format_shape(shape)} variable"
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
    if len(item.readers) != 1 or item.findings or item.is_focus or item.ends:
        return False
    (link,) = item.readers
    shares_fate = item.change == link.change and (not item.change or item.change == link.target.change)
    return shares_fate and not link.target.is_boundary and link.tensor.port != CONTROL
