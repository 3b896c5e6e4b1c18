"""What a session's fetches and feeds mean, and the private copy of the model in which inner ones can be reached."""

from dataclasses import dataclass
from typing import Any

from graphtool.graph.graph import Element, Graph
from graphtool.graph.names import CONTROL, split_name
from graphtool.graph.node import Node, Output
from graphtool.model.names import Names, Place, Side
from graphtool.model.signatures import all_signatures
from graphtool.ops.traits import VARIABLES


@dataclass(frozen=True)
class Hidden:
    """Something that is no node or tensor of the top level: one inside a call, or a resource variable's value."""

    place: Place


class Meanings:
    """Resolves names in a graph that may change between steps."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._revision = graph.edit_revision
        self._top_level: dict[tuple[str, Side], Element | Hidden] = {}
        self._others: dict[tuple[str, Side], Element | Hidden] = {}  # These depend on the signatures too.
        self._state: object = None
        self._names: Names | None = None

    def fetched(self, wanted: Any) -> Element | Hidden:
        """Return what a fetch means.

        A top-level node's bare name means running it, as in TensorFlow, unless it is a variable.
        """
        return self._meaning(wanted, "outputs")

    def fed(self, wanted: Any) -> Output | Hidden:
        meaning = self._meaning(wanted, "inputs")
        return self._graph.output(meaning) if isinstance(meaning, Node) else meaning

    def _meaning(self, wanted: Any, side: Side) -> Element | Hidden:
        graph, key = self._graph, (wanted, side)
        if not isinstance(wanted, str):
            return graph.element(wanted)
        if self._revision != graph.edit_revision:
            self._revision, self._top_level = graph.edit_revision, {}
        if key in self._top_level:
            return self._top_level[key]
        if split_name(wanted)[0] in graph:
            element = graph.element(wanted)
            meaning: Element | Hidden = element
            if isinstance(element, Node) and element.op in VARIABLES and side == "outputs" and element.name == wanted:
                meaning = Hidden(Place(element)) if element.op == "VarHandleOp" else Output(element)
            return self._top_level.setdefault(key, meaning)
        names = self._current_names()
        if key not in self._others:
            names.require_reachable(place := names.place(wanted, side))
            place = with_port(place)
            is_hidden = place.calls or (side == "outputs" and is_variable_value(place))
            self._others[key] = Hidden(place) if is_hidden else names.opened(place)
        return self._others[key]

    def _current_names(self) -> Names:
        graph = self._graph
        signatures = all_signatures(graph.meta).items()
        state = graph.revision, graph.library.revision, [(key, each.SerializeToString()) for key, each in signatures]
        if self._names is None or state != self._state:
            self._names, self._state, self._others = Names(graph), state, {}
        return self._names


def with_port(place: Place) -> Place:
    """Return a node's place as that of its first output or, if it has none, as only running it."""
    if place.port is not None:
        return place
    signature = place.node.find_signature()
    return place._replace(port=0 if signature is None or signature.output_dtypes else CONTROL)


def is_variable_value(place: Place) -> bool:
    return place.node.op == "VarHandleOp" and place.port != CONTROL


class OpenedCopy:
    """A copy of a model whose calls are inlined as far as is asked. Each of its nodes knows the model's own."""

    def __init__(self, model: Graph) -> None:
        self.graph = model.clone()
        self._model = model
        self._revisions = model.revision, model.library.revision
        self._names = Names(self.graph)
        self._twins = dict(zip(model, self.graph))
        self._originals = dict(zip(self.graph, model))
        self._opened: dict[tuple[Hidden, bool], Element] = {}

    @property
    def is_current(self) -> bool:
        return self._revisions == (self._model.revision, self._model.library.revision)

    def element(self, meaning: Element | Hidden, *, values: bool = True) -> Element:
        """Return the copy's top-level node or tensor. With `values`, a hidden variable is read."""
        if isinstance(meaning, Node):
            return self._twins[meaning]
        if isinstance(meaning, Output):
            return Output(self._twins[meaning.node], meaning.port)
        if (meaning, values) not in self._opened:
            node, port, calls = meaning.place
            place = Place(self._twin(node), port, tuple(map(self._twin, calls or ())))
            (name,) = self._names.top_level_names([place], values=values)
            self._opened[meaning, values] = self.graph.element(name)
        return self._opened[meaning, values]

    def original_of(self, node: Node) -> Node:
        """Return the model's node that one of the copy stands for, so that a random op or a table keeps one state."""
        node = self._names.inlined_from.get(node, node)
        function = node.graph.function_name
        return self._originals.get(node, node) if function is None else self._model.library[function].body[node.name]

    def _twin(self, node: Node) -> Node:
        function = node.graph.function_name
        return self._twins[node] if function is None else self.graph.library[function].body[node.name]
