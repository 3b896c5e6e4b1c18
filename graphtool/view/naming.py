"""Where the nodes and scopes that a picture is asked for lie: in the model, at the top level, or inside a function."""

from typing import NamedTuple

from graphtool.diagnostics import GraphError, listing
from graphtool.graph.graph import Graph
from graphtool.graph.names import split_name
from graphtool.graph.node import Node
from graphtool.model.names import Names, Place, is_model
from graphtool.view.grouping import scopes_of
from graphtool.view.models import Model
from graphtool.view.selection import lies_in


class Located(NamedTuple):
    """What to draw, and the name that each node and scope has there."""

    function: str | None
    inline: bool
    names: dict[str, str]


def locate(graph: Graph, nodes: list[str], scopes: list[str], *, signature: str | None, inline: bool) -> Located:
    """Choose the function that holds them all, or else the inlined model. An unknown name is left to the drawing."""
    names = Names(graph, signature)
    found: dict[str, tuple[Place, str]] = {}  # A place of each, and its name in that place's graph.
    for text in nodes if is_model(graph) else ():
        if place := _node_place(names, text):
            found[text] = place, place.node.name
    for text in scopes if graph.library else ():
        if scope := _scope_place(names, text.rstrip("/")):
            found[text] = scope
    bodies = {place.node.graph for place, _ in found.values()}
    if len(bodies) == 1 and not inline:
        return Located(bodies.pop().function_name, False, {text: name for text, (_, name) in found.items()})
    paths = {text: place.path.removesuffix(place.node.name) + name for text, (place, name) in found.items()}
    return Located(None, inline or len(bodies) > 1, paths)


def node_in_model(graph: Graph, model: Model, text: str) -> str | None:
    """Return the name that a node has in a model whose calls are opened, if it is drawn there exactly once."""
    if "@" in text:  # That asks for a function.
        return None
    try:
        first, *others = Names(graph, model.signature).places(text)
    except GraphError:
        return text if split_name(text)[0] in model.graph else None
    copies = [end.tensor.node for end in model.ends if end.key == text and text not in graph]
    copies = copies or [copy for copy, place in model.places.items() if place == first._replace(port=None)]
    return copies[-1].name if copies and not others else None


def layer_in_model(model: Model, scope: str) -> str | None:
    """Return the full name of the one scope inside the opened calls that ends like this.

    Keras stores a layer's variables in a top-level scope of the same name, but it is the layer that is meant.
    """
    scope = scope.rstrip("/")
    names = [copy.name for copy, place in model.places.items() if place.calls]
    if any(lies_in(name, scope) for name in names):
        return scope
    outer = {each for name in names for each in scopes_of(name) if lies_in(name[len(each) + 1 :], scope)}
    return f"{outer.pop()}/{scope}" if len(outer) == 1 else None


def _node_place(names: Names, text: str) -> Place | None:
    try:
        places = names.places(text)
    except GraphError:
        return None
    names.node(text)  # It refuses a name that several nodes have.
    return places[0]


def _scope_place(names: Names, scope: str) -> tuple[Place, str] | None:
    """A scope is named as a node is: in full at the top level, or by its ending among those that are served."""
    if member := next((node for node in names.graph if f"{node.name}/".startswith(f"{scope}/")), None):
        return Place(member), scope
    members: dict[tuple[Graph, str], Node] = {}
    for node in names.served():
        for full in (*scopes_of(node.name), node.name):
            if f"/{full}".endswith(f"/{scope}") or (scope.endswith(f"/{full}") and _path(names, node, full) == scope):
                members.setdefault((node.graph, full), node)
    found = [(names.places_of([node])[0], full) for (_, full), node in members.items()]
    if len(found) > 1:
        scopes = listing((_path(names, place.node, full) for place, full in found), 10)
        raise GraphError("ambiguous-name", f"{scope!r} stands for several scopes: {scopes}", hint="name one of those")
    return found[0] if found else None


def _path(names: Names, member: Node, scope: str) -> str:
    return names.places_of([member])[0].path.removesuffix(member.name) + scope
