"""Which graphs a page holds: the first picture's, each signature's, the stored one, and the functions."""

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.model.signatures import signature_keys
from graphtool.view.flattening import room_for_calls
from graphtool.view.grouping import Group, root_group
from graphtool.view.models import Model, served_model, stored_model
from graphtool.view.scene import Scene

MOST_NODES = 200_000
MOST_SIGNATURES = 20


def is_whole(scene: Scene, root: Group) -> bool:
    return scene.function is None and len(root.items) == sum(item.host is item for item in scene.items.values())


def page_roots(first: Scene, root: Group) -> dict[Scene, Group]:
    """A page of a part has only the functions that the part needs. Raises GraphError past the limit on nodes."""
    marks, library = first.marks, first.marks.graph.library
    whole = is_whole(first, root)
    functions = list(library) if whole else library.used_by(item.node for item in root.items)
    functions = [name for name in functions if name != first.function]
    size = (len(marks.graph) if whole else root.size) + sum(function_size(marks.graph, name) for name in functions)
    if size > MOST_NODES:
        message = f"a page holds at most {MOST_NODES:,} nodes, and this one would have {size:,}"
        raise GraphError("too-large", message, hint="choose a part with `scope=` or `around=`, or write an SVG")
    roots = {first: root}
    for subject in (*(_other_models(first) if whole else ()), *functions):
        scene = Scene(marks, subject)
        if scene.is_flattened:
            scene.count_costs()
        if first.tucks_constants:
            scene.tuck_constants()
        roots[scene] = root_group([item for item in scene.items.values() if item.host is item])
    return roots


def function_size(graph: Graph, name: str) -> int:
    return len(graph.library.definition(name).node_def)


def _other_models(first: Scene) -> list[Model]:
    assert first.model is not None
    marks, shown = first.marks, first.model.signature
    models, room = [], room_for_calls(marks.graph)
    for key in signature_keys(marks.graph)[:MOST_SIGNATURES]:
        if room > 0 and (key != shown or not first.is_flattened):
            model = served_model(marks, stored_model(marks, key))
            if key != shown or model.graph is not marks.graph:
                models.append(model)
                room -= max(len(model.graph), model.opened_size)
    return [*models, stored_model(marks, shown)] if first.is_flattened else models
