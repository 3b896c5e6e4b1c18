"""The part of a scene that was asked for: a scope, or the neighbourhood of some nodes."""

from fnmatch import fnmatchcase

from graphtool.diagnostics import GraphError, did_you_mean
from graphtool.graph.library import all_graphs
from graphtool.graph.names import split_name
from graphtool.view.grouping import scopes_of
from graphtool.view.scene import Item, Scene


def find_item(scene: Scene, name: str) -> Item:
    """Return the node, or the node of the tensor, of this name. It may be one that was removed."""
    plain = split_name(name)[0]
    for graph in filter(None, (scene.graph, scene.earlier)):
        if (node := graph.get(name) or graph.get(plain)) in scene.items:
            return scene.items[node]
    if plain in _scope_names(scene):
        hint: str | None = "that is a scope: draw it with `scope=`"
    elif owner := next((body.function_name for body in all_graphs(scene.marks.graph) if plain in body), None):
        hint = f"function {owner!r} has one: name it with `function=`"
    else:
        hint = did_you_mean(plain, scene.graph.names)
    raise GraphError("unknown-name", f"no node is named {plain!r}", hint=hint)


def neighbourhood(scene: Scene, centres: list[Item], radius: int) -> set[Item]:
    """Return what lies within `radius` edges upstream or downstream."""
    import networkx

    network = networkx.DiGraph((link.source.host, item.host) for item in scene.items.values() for link in item.inputs)
    network.add_nodes_from(centres)
    sides = (networkx.bfs_layers(side, centres) for side in (network, network.reverse(copy=False)))
    return {item for layers in sides for _, layer in zip(range(radius + 1), layers) for item in layer}


def has_scope(scene: Scene, pattern: str) -> bool:
    return bool(_matching(scene, pattern.rstrip("/")))


def in_scope(scene: Scene, pattern: str) -> set[Item]:
    """Return the nodes of a scope, or of all the scopes and nodes that match a pattern such as `conv4_*`."""
    name = pattern.rstrip("/")
    found = _matching(scene, name)
    if not found:
        raise GraphError("unknown-name", f"no scope is named {name!r}", hint=did_you_mean(name, _scope_names(scene)))
    return found


def lies_in(name: str, scope: str) -> bool:
    return f"{name}/".startswith(f"{scope}/") or ("*" in scope and fnmatchcase(f"{name}/", f"{scope}/*"))


def _matching(scene: Scene, scope: str) -> set[Item]:
    return {item.host for item in scene.items.values() if lies_in(item.name, scope)}


def _scope_names(scene: Scene) -> set[str]:
    return {scope for node in scene.items for scope in scopes_of(node.name)}
