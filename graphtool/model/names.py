"""What a name means. Every command and library call that takes a node or a tensor asks here.

The first of these that fits is meant:

1. a top-level name, `NODE@FUNCTION`, or a path through calls such as `CALL/NODE`;
2. a key of the signature in use, or `KEY@SIGNATURE`;
3. a variable's name;
4. the name of a node that the signature executes inside a function, or the ending of any that it executes.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError, GuessLimit, did_you_mean, listing
from graphtool.graph.calls import call_sites, callee, callers_in
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Element, Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.names import CONTROL, split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.inlining import inline_call
from graphtool.model.resources import Resource, add_read, resources_used, top_level_resources
from graphtool.model.signatures import SignatureTensors, default_signature_key, served_nodes, signature_keys
from graphtool.ops.traits import IDENTITIES

# Which side wins where an input and an output have one key.
Side = Literal["inputs", "outputs"]

# Calls that branch at every level execute a node any number of times.
_MOST_PLACES = 50
_PATHS_SHOWN = 10
_INLINED_CALLS = IDENTITIES | {"NoOp"}


class Place(NamedTuple):
    """One execution of a node. `calls` lead to it from the top level, and are None if no served node does."""

    node: Node
    port: int | None = None  # As in `split_name`.
    calls: tuple[Node, ...] | None = ()

    @property
    def path(self) -> str:
        """A name that means this place alone."""
        if self.calls is None:
            return label(self.node)
        return "/".join(node.name for node in (*self.calls, self.node))


def label(node: Node) -> str:
    """Return a node's name wherever it is: NODE, or NODE@FUNCTION."""
    function = node.graph.function_name
    return node.name if function is None else f"{node.name}@{function}"


class Names:
    """Resolves names in one model. The signature in use is `signature`, else the default one, else all of them.

    Raises GraphError if the model has no such signature.
    """

    def __init__(self, graph: Graph, signature: str | None = None) -> None:
        self.graph = graph
        self._is_chosen = signature is not None
        key = default_signature_key(graph) if signature is None else signature
        self.signature = None if key is None else SignatureTensors(graph, key)
        self.inlined_from: dict[Node, Node] = {}  # The function's node for each that `opened` has added.
        self._inlined: dict[Node, dict[Node, Node]] = {}
        self._sole_bearers: dict[str, Node | None] = {}
        self._executed: dict[Graph, dict[Node, None]] = {}

    def places(self, text: str, side: Side = "outputs") -> list[Place]:
        """Return all that a name may mean, which is never nothing. Raises GraphError with the nearest names."""
        name, port = split_name(text)
        if name in self.graph:
            return [Place(self.graph[name], port)]
        found = (
            self._in_function(text)
            or [place._replace(port=port) for place in self._by_path(name)]
            or self._by_key(text, side)
            or [place._replace(port=port) for place in self._by_variable(name) or self._by_ending(name)]
        )
        if not found:
            raise GraphError("unknown-name", f"no node is named {name!r}", hint=self._hint(name))
        return found

    def place(self, text: str, side: Side = "outputs") -> Place:
        """Return the one place that a name means. Raises GraphError, with their paths, if there are several."""
        first, *others = places = self.places(text, side)
        if others:
            paths = listing((place.path for place in places), _PATHS_SHOWN)
            raise GraphError("ambiguous-name", f"{text!r} stands for several nodes: {paths}", hint="name one of those")
        return first

    def node(self, text: str) -> Node:
        """Return the one node that a name means, however often it is executed."""
        places = self.places(text)
        return places[0].node if len({place.node for place in places}) == 1 else self.place(text).node

    def all_places(self, texts: Iterable[str], side: Side = "outputs") -> list[Place]:
        """Return the one place of each name. Raises GraphError with every name that is wrong."""
        places, faults, guesses = [], list[Diagnostic](), GuessLimit()
        for text in texts:
            try:
                with guesses:
                    places.append(self.place(text, side))
            except GraphError as error:
                faults += error.diagnostics
        if faults:
            raise GraphError.of(faults)
        return places

    def nodes(self, text: str, side: Side = "outputs") -> list[Node]:
        """Return the nodes that an edit in place must change, to reach a name in every traced copy.

        Those include the copies in the other signatures of this model, but not the namesakes in an imported one. Where
        a function is also run by what must stay as it is, the calls that lead to the node are opened.
        """
        name = split_name(text)[0]
        if name in self.graph:
            return [self.graph[name]]
        if by_path := self._by_path(name):
            (place,) = by_path
            is_only_use = (
                len(self.places_of([place.node])) == 1
                and not self._is_chosen
                and not self.runs_in_other_models(place.node)
            )
            return [place.node if is_only_use else self.graph.node(self.opened(place))]
        places, refusal = [], None
        for names in [self] if self._is_chosen or self._by_key(text, side) else [self, *self.for_same_model]:
            try:
                places += names.places(text, side)
            except GraphError as error:
                refusal = refusal or error
        is_shared = "@" not in text and any(self.runs_in_other_models(place.node) for place in places)
        if places and (self._is_chosen or is_shared):
            return [self.graph.node(self.opened(place)) if place.calls else place.node for place in places]
        bodies = islice(all_graphs(self.graph), 1, None)
        namesakes = [node for body in bodies if (node := body.get(name)) and node.op not in BOUNDARY_OPS]
        namesakes = [node for node in namesakes if not (places and self.runs_in_other_models(node))]
        if refusal and not (places or namesakes):
            raise refusal
        return list(dict.fromkeys([*(place.node for place in places), *namesakes]))

    def opened(self, place: Place) -> Element:
        """Return a place as a top-level node or tensor, for which the calls that lead to it are inlined.

        Raises GraphError for a place in a branch or a loop, or one that is never executed.
        """
        self.require_reachable(place)
        node, *inner = *(place.calls or ()), place.node
        for each in inner:
            if node not in self._inlined:
                self._inlined[node] = inline_call(node)
                self.inlined_from.update((new, old) for old, new in self._inlined[node].items())
            node = self._inlined[node][each]
        return self.graph.element(node if place.port in (None, CONTROL) else Output(node, place.port or 0))

    def require_reachable(self, place: Place) -> None:
        inner = (*(place.calls or ()), place.node)[1:]
        if place.calls is None or any(node not in self.executed_in(node.graph) for node in inner):
            hint = "choose a signature that executes it with `signature=`"
            raise GraphError("not-fetchable", "the signature does not execute it", place.node.location, hint)
        for call in place.calls:
            if callee(call) is None and call not in self._inlined:
                message = f"it lies inside {call.name!r} ({call.op}), so it has no single value"
                raise GraphError("not-fetchable", message, place.node.location, "name an output of that node")

    def top_level(self, texts: Iterable[str], side: Side = "outputs", *, values: bool = False) -> list[str]:
        """Return the names as top-level ones, after inlining what lies between. With `values`, a variable is read.

        Raises GraphError before it changes anything.
        """
        return self.top_level_names(self.all_places(texts, side), values=values)

    def top_level_names(self, places: list[Place], *, values: bool = False) -> list[str]:
        for place in places:
            self.require_reachable(place)
        names = []
        for place in places:
            element = self.opened(place)
            if values and place.node.op == "VarHandleOp" and place.port != CONTROL:
                element = add_read(Output(self.graph.node(element)))
            names.append(f"^{element.name}" if place.port == CONTROL else element.name)
        return names

    def key_of(self, text: str, side: Side) -> str | None:
        """Return the key that a name is, or that the signature in use has for its tensor."""
        if split_name(text)[0] not in self.graph and self._by_key(text, side):
            return text if self.signature and text in getattr(self.signature, side) else text.rpartition("@")[0]
        place = self.places(text, side)[0]
        tensor = None if place.calls != () else Output(place.node, place.port or 0)
        keys = getattr(self.signature, side) if self.signature else {}
        return next((key for key, name in keys.items() if self._tensor_place(name) == (*(tensor or ()), ())), None)

    def served(self) -> Iterator[Node]:
        """Yield the nodes that the signature executes, those of the top level first."""
        for body in self._callers:
            yield from (node for node in self.executed_in(body) if node.op not in BOUNDARY_OPS)

    def shortest_name(self, node: Node) -> str:
        """Return a name for a node that every command takes: its own if that means it alone, else a longer one."""
        if node.graph is self.graph:
            return node.name
        places = self.places_of([node])
        if len(places) != 1 or places[0].calls is None or node not in self.executed_in(node.graph):
            return label(node)
        if node.name not in self._sole_bearers:
            first, *others = self.places(node.name)
            self._sole_bearers[node.name] = None if others else first.node
        if self._sole_bearers[node.name] is node:
            return node.name
        # A loop's condition and body, like the branches of an If, share their path.
        return places[0].path if self._by_path(places[0].path) == places else label(node)

    def executed_in(self, body: Graph) -> dict[Node, None]:
        if body not in self._executed:
            if body.function_name is not None:
                function = self.graph.library[body.function_name]
                self._executed[body] = ancestors([*function.results, function.effects])
            elif keys := [self.signature.key] if self.signature else signature_keys(self.graph):
                self._executed[body] = served_nodes(self.graph, keys)
            else:
                self._executed[body] = dict.fromkeys(self.graph)
        return self._executed[body]

    @cached_property
    def for_same_model(self) -> list["Names"]:
        """The names of the other signatures that share state with this one, or that like it have none."""
        return [
            names for names in self._for_other_signatures if names._state & self._state or names._state == self._state
        ]

    def runs_in_other_models(self, node: Node) -> bool:
        """Whether a signature on other state, such as an imported one, executes the function that holds a node."""
        others = (names for names in self._for_other_signatures if names not in self.for_same_model)
        return node.graph is not self.graph and any(node.graph in names._callers for names in others)

    @cached_property
    def _for_other_signatures(self) -> list["Names"]:
        own = self.signature and self.signature.key
        return [Names(self.graph, key) for key in signature_keys(self.graph) if own and key != own]

    @cached_property
    def _state(self) -> set[Resource]:
        return set(resources_used(self.graph, self.executed_in(self.graph)))

    @cached_property
    def _callers(self) -> dict[Graph, list[Node]]:
        """The top level and each body that it executes, outermost first, with the executed nodes that run it."""
        callers: dict[Graph, list[Node]] = {self.graph: []}
        pending, library = [self.graph], self.graph.library
        for body in pending:  # It grows while it is read.
            for node in filter(self.executed_in(body).__contains__, callers_in(body) if library else ()):
                for name in dict.fromkeys(site.function.name for site in call_sites(node)):
                    if name in library:
                        pending += [] if library[name].body in callers else [library[name].body]
                        callers.setdefault(library[name].body, []).append(node)
        return callers

    def places_of(self, nodes: Iterable[Node]) -> list[Place]:
        """Return each execution of these nodes, up to a limit."""
        places: list[Place] = []
        for node in nodes:
            if node.graph is not self.graph and node.graph not in self._callers:
                places.append(Place(node, calls=None))
                continue
            pending: list[tuple[Node, ...]] = [(node,)]
            while pending and len(places) < _MOST_PLACES:
                path = pending.pop()
                if path[0].graph is self.graph:
                    places.append(Place(node, calls=path[:-1]))
                elif len(path) <= len(self._callers):  # Longer ones recurse.
                    # The first caller comes from nearest the top, so that the walk gets there.
                    pending += [(call, *path) for call in reversed(self._callers[path[0].graph]) if call not in path]
        return places

    def _in_function(self, text: str) -> list[Place]:
        inner, at, function = text.rpartition("@")
        name, port = split_name(inner)
        if at and function not in self.graph.library:
            function, port = split_name(function)
        node = self.graph.library[function].body.get(name) if at and function in self.graph.library else None
        found = self.places_of([node]) if node is not None and node.op not in BOUNDARY_OPS else []
        return [place._replace(port=port) for place in found]

    def _by_path(self, name: str) -> list[Place]:
        library = self.graph.library
        pending: list[tuple[Graph, str, tuple[Node, ...]]] = [(self.graph, name, ())] if library else []
        seen: set[tuple[Graph, str]] = set()
        for body, rest, calls in pending:  # It grows while it is read.
            if calls and (node := body.get(rest)) and node.op not in BOUNDARY_OPS:
                return [Place(node, calls=calls)]
            for end in (index for index, character in enumerate(rest) if character == "/"):
                for site in call_sites(call) if (call := body.get(rest[:end])) else ():
                    if site.function.name in library:
                        step = library[site.function.name].body, rest[end + 1 :]
                        pending += [] if step in seen else [(*step, (*calls, site.node))]
                        seen.add(step)
        return []

    def _by_key(self, text: str, side: Side) -> list[Place]:
        key, at, chosen = text.removeprefix("^").rpartition("@")
        signature = self.signature
        if at and chosen in signature_keys(self.graph):
            signature = SignatureTensors(self.graph, chosen)
        else:
            key = text.removeprefix("^")
        if signature is None:
            return []
        name = getattr(signature, side).get(key) or signature.inputs.get(key) or signature.outputs.get(key)
        place = None if name is None else self._tensor_place(name)
        return [] if place is None else [place._replace(port=CONTROL) if text.startswith("^") else place]

    def _tensor_place(self, name: str) -> Place | None:
        node_name, port = split_name(name)
        if (node := self.graph.get(node_name)) is None:
            return None
        signature = node.find_signature()
        return Place(node, None if signature and not signature.output_dtypes else port or 0)

    def _by_variable(self, name: str) -> list[Place]:
        """Return the places of the variables of this name.

        Its node may be named otherwise, if the name was taken or the model was imported under a prefix.
        """
        return [Place(node) for node in self._variables.get(name, ())]

    @cached_property
    def _variables(self) -> dict[str, list[Node]]:
        variables: dict[str, list[Node]] = {}
        for resource, node in top_level_resources(self.graph).items() if self.graph.meta is not None else ():
            for name in {resource.name, _debug_name(node)} if resource.is_variable else ():
                variables.setdefault(name, []).append(node)
        return variables

    def _by_ending(self, name: str) -> list[Place]:
        start, stop = (bisect_left(self._endings, (name[::-1] + end,)) for end in "/0")  # "0" follows "/".
        ending = [node for _, _, node in sorted(self._endings[start:stop], key=lambda entry: entry[1])]
        return self.places_of([node for node in ending if _is_named(node, name)] or ending)

    @cached_property
    def _endings(self) -> list[tuple[str, int, Node]]:
        """The served nodes by their names spelt backwards, so that those with one ending lie together.

        Without a signature, nothing sets the ending of a top-level name apart from a misspelling.
        """
        has_signatures = bool(signature_keys(self.graph))
        served = self.served() if has_signatures or self.graph.library else ()
        nodes = (node for node in served if has_signatures or node.graph is not self.graph)
        return sorted((f"{node.name[::-1]}/", position, node) for position, node in enumerate(nodes))

    @cached_property
    def _candidates(self) -> list[str]:
        keys = [*self.signature.inputs, *self.signature.outputs] if self.signature else []
        return list(dict.fromkeys([*self.graph.names, *keys, *(node.name for node in self.served())]))

    def _hint(self, name: str) -> str | None:
        for key in signature_keys(self.graph):
            if self._by_key(f"{name}@{key}", "outputs"):
                return f"did you mean {f'{name}@{key}'!r}?"
        return did_you_mean(name, self._candidates)


def is_model(graph: Graph) -> bool:
    """Whether a graph has any names besides those of its top-level nodes."""
    return graph.meta is not None or bool(graph.library)


def resolved(
    graph: Graph, wanted: Iterable[Any], side: Side = "outputs", *, signature: str | None = None, values: bool = False
) -> tuple[Graph, list[str]]:
    """Return a graph in which all these names, nodes and tensors are at the top level, and their names there.

    That is `graph` itself where it will do, and else a copy.
    """
    texts = [each if isinstance(each, str) else graph.element(each).name for each in wanted]
    names = Names(graph, signature)
    places = names.all_places(texts, side)
    if any(place.calls != () or (values and place.node.op == "VarHandleOp") for place in places):
        graph = graph.clone()
        return graph, Names(graph, signature).top_level(texts, side, values=values)
    return graph, names.top_level_names(places)


def _is_named(node: Node, name: str) -> bool:
    """Whether a node goes by this name. A node that was inlined keeps the name that it had in its function."""
    call = node.graph.get(node.name.removesuffix(f"/{name}"))
    return node.name == name or (call is not None and call.op in _INLINED_CALLS)


def _debug_name(variable: Node) -> str:
    debug_name: str = variable.attrs.of_kind("debug_name", "string", "")
    return debug_name.removesuffix("/")
