"""A model as one graph, in which every call, branch and loop has its own copy of its functions' nodes.

It is for looking at, not for running. Unlike an inlined graph, it knows the place that each node stands for, reaches
into branches and loops, and lets each result of a call depend only on what that result needs.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import networkx

from graphtool.diagnostics import GraphError
from graphtool.graph.calls import CallSite, call_sites, callers_in
from graphtool.graph.function import ARGUMENT, BOUNDARY_OPS, RESULT
from graphtool.graph.graph import ElementLike, Graph, as_graph
from graphtool.graph.names import CONTROL
from graphtool.graph.node import NewNode, Node, Output
from graphtool.graph.size import stored_bytes
from graphtool.graph.traversal import ancestors
from graphtool.model.inlining import MAX_INLINED_NODES
from graphtool.model.names import Names, Place, label
from graphtool.system.collector import collector_paused

CALL_OUTPUT = "_CallOutput"
# The ops of the vertices that carry a value across a function's boundary.
CROSSINGS = frozenset({ARGUMENT, RESULT, CALL_OUTPUT})

_MAX_CALL_DEPTH = 100
_FREE_SIZE, _SIZE_PER_BYTE, _EDGES_PER_NODE = 50_000, 2, 4  # A few functions can stand for any number of nodes.
_GIVING_RESULTS = ("call", "indirect", "branch", "body")


class _Copy(NamedTuple):
    """One execution of a body. A call has a vertex for each of its outputs, besides its own."""

    calls: tuple[Node, ...]
    vertices: dict[Node, Node]
    outputs: dict[Node, list[Node]]

    def tensor(self, original: Output) -> Output:
        outputs = self.outputs.get(original.node, ())
        if original.port < len(outputs):
            return Output(outputs[original.port])
        return Output(self.vertices.get(original.node, original.node), original.port)


class Dataflow:
    """The vertices are in `graph`, in an order in which they can run. With a `signature`, only what it executes.

    Raises GraphError if the copies would be far larger than the model is stored.
    """

    @collector_paused()
    def __init__(self, model: Graph | networkx.DiGraph[str], signature: str | None = None) -> None:
        self.model = model = as_graph(model)
        self.names = Names(model, signature)
        self.graph = Graph()
        self.places: dict[Node, Place] = {}  # A call's output has its port; a function's boundary has no place.
        self._order: list[Node] = []
        self._orders: dict[Graph, tuple[dict[Node, None], set[Node]]] = {}
        self._links: list[tuple[Node, _Copy, Sequence[Output], Sequence[Node]]] = []
        self._size = 0
        self._copies: dict[tuple[Graph, tuple[Node, ...] | None], _Copy] = {}
        self._copy(model, (), (), None if signature is None else self.names.executed_in(model))
        for vertex, copy, tensors, waits in self._links:  # Only now, since an edge may close a loop.
            vertex.inputs = (*map(copy.tensor, tensors), *vertex.inputs)
            vertex.control_inputs += tuple(copy.vertices[node] for node in waits if node in copy.vertices)
        self.graph.adopt(self._order)

    @collector_paused()
    def network(self, *, control_edges: bool = True) -> networkx.DiGraph[Node]:
        """Return the vertices and the edges between them as a network of its own, to which a caller may add."""
        network: networkx.DiGraph[Node] = networkx.DiGraph()
        network.add_nodes_from(self._order)
        for vertex in self._order:
            sources = vertex.sources() if control_edges else (tensor.node for tensor in vertex.inputs)
            network.add_edges_from([(source, vertex) for source in sources if source.graph is self.graph])
        return network

    def find(self, wanted: ElementLike, *, is_input: bool = False) -> list[tuple[Node, int | None]]:
        """Return the vertices that a name means, each with the port if only one is meant. Raises GraphError."""
        text = wanted if isinstance(wanted, str) else self.model.element(wanted).name
        place = self.names.place(text, "inputs" if is_input else "outputs")
        vertices = [vertex for vertex in self._vertices.get(place.node, ()) if self.places[vertex].calls == place.calls]
        if not vertices:
            hint = "choose a signature that executes it"
            raise GraphError("not-fetchable", "the signature does not execute it", place.node.location, hint)
        if place.port in (None, CONTROL):
            return [(vertex, None) for vertex in vertices]
        if place.node.graph is self.model:
            self.model.output(Output(place.node, place.port or 0))  # It refuses a port that the node lacks.
        outputs = [vertex for vertex in vertices if self.places[vertex].port == place.port]
        return [(vertex, None) for vertex in outputs] or [(vertex, place.port) for vertex in vertices]

    def beside(self, vertex: Node, tensor: Output) -> Output:
        """Return the copy of one of the model's tensors that is in the same execution as a vertex."""
        return self._copies[tensor.graph, self.places[vertex].calls].tensor(tensor)

    def node_names(self, vertices: Iterable[Node]) -> list[str]:
        """Return each vertex's name once, without the functions' boundaries."""
        return list(dict.fromkeys(self.name(vertex) for vertex in vertices if vertex in self.places))

    def tensor_name(self, tensor: Output) -> str:
        port = self.places[tensor.node].port
        return f"{self.name(tensor.node)}:{tensor.port if port is None else port}"

    def name(self, vertex: Node) -> str:
        """Return a name that every command takes for this execution of a node."""
        place = self.places[vertex]
        if not place.calls:
            return place.node.name
        name = self.names.shortest_name(place.node)
        if name == place.node.name and self.names.places_of([place.node])[0].calls == place.calls:
            return name
        # Two branches may have nodes of one name, and a top-level name comes before a path.
        return place.path if self.names.places(place.path)[0].node is place.node else label(place.node)

    @cached_property
    def _vertices(self) -> dict[Node, list[Node]]:
        vertices: dict[Node, list[Node]] = {}
        for vertex, place in self.places.items():
            vertices.setdefault(place.node, []).append(vertex)
        return vertices

    @cached_property
    def _most_size(self) -> int:
        return min(_FREE_SIZE + _SIZE_PER_BYTE * stored_bytes(self.model, MAX_INLINED_NODES), MAX_INLINED_NODES)

    def _copy(
        self, body: Graph, calls: tuple[Node, ...], waits: tuple[Node, ...], only: Iterable[Node] | None = None
    ) -> _Copy:
        """Add a vertex for each node of a body. Those without a source get the `waits`."""
        if body not in self._orders:
            self._orders[body] = ancestors(body if only is None else only), set(callers_in(body))
        (order, callers), copy = self._orders[body], _Copy(calls, {}, {})
        self._copies[body, calls] = copy
        if calls:
            self._count(sum(1 + len(node.sources()) // _EDGES_PER_NODE for node in order), len(calls))
        for node in order:
            vertex = copy.vertices[node] = NewNode(self.graph, node.name, node.op, node.attrs)
            if not (calls and node.op in BOUNDARY_OPS):
                self.places[vertex] = Place(node, None, calls)
            if not node.inputs:
                vertex.control_inputs = waits
            if node in callers:
                self._open(node, copy, waits)
            else:
                self._add(vertex, copy, node.inputs, node.control_inputs)
        return copy

    def _add(self, vertex: Node, copy: _Copy, inputs: Sequence[Output], waits: Sequence[Node] = ()) -> None:
        self._order.append(vertex)
        self._links.append((vertex, copy, inputs, waits))

    def _open(self, call: Node, copy: _Copy, waits: tuple[Node, ...]) -> None:
        """Add the bodies that a node runs, and then the node. A recursive call stays closed."""
        library, vertex = self.model.library, copy.vertices[call]
        running = {each.graph.function_name for each in (*copy.calls, call)}
        every = call_sites(call)
        sites = [site for site in every if site.function.name in library and site.function.name not in running]
        if sites and call.control_inputs:
            start = NewNode(self.graph, "", "NoOp")
            start.control_inputs, waits = waits, (start,)
            self._add(start, copy, (), call.control_inputs)
        bodies = [(site, self._copy(library[site.function.name].body, (*copy.calls, call), waits)) for site in sites]
        given: list[list[Output]] = []  # By port, the results that may become the node's output.
        deciding: list[Output] = []  # Results on which every output depends, such as a loop's condition.
        for site, inner in bodies:
            function = library[site.function.name]
            results = [Output(inner.vertices[result]) for result in function.results]
            unread = (argument for argument in function.arguments if not function.body.readers(argument))
            vertex.control_inputs += tuple(inner.vertices[n] for n in (*function.results, function.effects, *unread))
            if site.role not in _GIVING_RESULTS:
                deciding += results
                continue
            given += ([] for _ in results[len(given) :])
            for sources, result in zip(given, results):
                sources.append(result)
        for site, inner in bodies:
            self._pass_arguments(site, copy, inner, given if site.role in ("body", "condition") else [])
        # What is passed on reaches the node through the bodies, so that no path takes a short cut past them.
        passed = {slot for site in sites for slot in site.slots} if given and len(sites) == len(every) else set()
        choosing = [tensor for slot, tensor in enumerate(call.inputs) if slot not in passed]
        self._add(vertex, copy, choosing, call.control_inputs)
        if not given or len(sites) < len(every):
            vertex.inputs += (*deciding, *(result for sources in given for result in sources))
            return
        initial = next(([call.inputs[slot] for slot in site.slots] for site in sites if site.role == "body"), [])
        self._count(len(given) * (1 + (len(choosing) + len(deciding)) // _EDGES_PER_NODE), len(copy.calls))
        for port, sources in enumerate(given):
            output = NewNode(self.graph, call.name, CALL_OUTPUT)
            output.inputs = (*sources, *deciding)
            self.places[output] = Place(call, port, copy.calls)
            copy.outputs.setdefault(call, []).append(output)
            self._add(output, copy, [*choosing, *initial[port : port + 1]])  # A loop may not run at all.

    def _pass_arguments(self, site: CallSite, outer: _Copy, inner: _Copy, repeated: list[list[Output]]) -> None:
        """Connect a call's inputs to its function's arguments.

        In a loop, an argument is also the body's result of the iteration before.
        """
        passed = site.arguments
        others = site.node.inputs[: site.slots.start] if site.role == "body" else ()  # They make a For's counter.
        for index, argument in enumerate(self.model.library[site.function.name].arguments):
            vertex, position = inner.vertices[argument], index - site.first_argument
            vertex.inputs += tuple(repeated[position]) if 0 <= position < len(repeated) else ()
            self._links.append((vertex, outer, [passed[index]] if index in passed else others, ()))

    def _count(self, size: int, depth: int) -> None:
        self._size += size
        if depth > _MAX_CALL_DEPTH:
            raise GraphError("too-large", f"its calls nest deeper than the limit of {_MAX_CALL_DEPTH}")
        if self._size > _FREE_SIZE and self._size > self._most_size:
            message = f"with its calls followed, the graph would be over the limit of {self._most_size:,} nodes"
            raise GraphError("too-large", message)
