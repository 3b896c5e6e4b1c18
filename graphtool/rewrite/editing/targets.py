"""The nodes that the edits of one command mean, while some of those edits open calls."""

from collections.abc import Iterable, Mapping

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.names import short_name, split_name
from graphtool.graph.node import Node, Output
from graphtool.model.inlining import inline_call
from graphtool.model.named_variables import NamedVariable, variable_named
from graphtool.model.names import Names, Place, Side

_MOST_OPENED = 500


class Targets(Names):
    """Names mean the nodes as they are before any of the `renames`; a name that is only new means its node too."""

    def __init__(self, graph: Graph, signature: str | None = None, renames: Mapping[str, str] = {}) -> None:
        super().__init__(graph, signature)
        self.is_chosen = signature is not None
        self._old_names = {short_name(new): old for old, new in renames.items()}

    def before_renames(self, text: str) -> str:
        """Return the name that a node has until it is renamed."""
        name, port = split_name(text)
        if name not in self._old_names or any(name in body for body in all_graphs(self.graph)):
            return text
        old = short_name(self._old_names[name])
        return f"{old}:{port}" if port else old

    def edited_nodes(self, text: str, side: Side = "outputs") -> list[Node]:
        """Return a node with its traced copies. Raises GraphError if the name is the ending of different ones."""
        text = self.before_renames(text)
        if split_name(text)[1]:
            raise GraphError("unknown-name", f"no node is named {text!r}", hint="this edit takes a whole node")
        try:
            places = self.places(text, side)
        except GraphError:  # Another signature, or a function that none executes, may have it.
            places = []
        if len({place.node.name for place in places}) > 1:
            self.place(text, side)
        return self.nodes(text, side)

    def one(self, text: str, side: Side = "outputs") -> Place:
        return self.place(self.before_renames(text), side)

    def variable(self, text: str) -> NamedVariable:
        return variable_named(self, self.before_renames(text))

    def tensor(self, place: Place) -> Output:
        """Return a place as a top-level tensor, for which the calls that lead to it are inlined."""
        return self.graph.output(self.opened(place))

    def open_call(self, call: Node) -> None:
        """Inline one more call. Raises GraphError past a limit, which a recursive function always meets."""
        if len(self._inlined) >= _MOST_OPENED:
            message = f"the edit would have to open more than {_MOST_OPENED:,} calls"
            raise GraphError("too-large", message, hint="`optimize(passes=['inline-calls'])` opens all at once")
        self._inlined[call] = inline_call(call)

    def inlined_copies(self, *nodes: Node) -> list[tuple[Node, ...]]:
        """Return these nodes of one body, and then their clones from each call of it that was opened."""
        clones = (each for each in self._inlined.values() if all(node in each for node in nodes))
        return [nodes, *(tuple(each[node] for node in nodes) for each in clones)]

    def with_copies(self, nodes: Iterable[Node]) -> list[Node]:
        """Return the nodes and their inlined clones. Raises GraphError for a call that is a call no more."""
        found = list(dict.fromkeys(copy for node in nodes for (copy,) in self.inlined_copies(node)))
        for node in filter(self._inlined.__contains__, found):
            message = "it cannot be changed, since another edit opens this call"
            raise GraphError("bad-argument", message, node.location, "make the two edits one after the other")
        return found
