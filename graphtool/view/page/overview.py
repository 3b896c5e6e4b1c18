"""What the page tells about the model as a whole, and about each of its graphs. The counts are those of `inspect`."""

from typing import Any

from graphtool.diagnostics import plural, printable
from graphtool.graph.graph import Graph
from graphtool.graph.node import Output
from graphtool.inspection.executed import executed_nodes
from graphtool.model.signatures import signature_keys
from graphtool.view.costs import total
from graphtool.view.grouping import Group
from graphtool.view.models import End
from graphtool.view.page.scenes import function_size, is_whole
from graphtool.view.page.sheets import PageSheets
from graphtool.view.scene import Scene


def describe_model(sheets: PageSheets) -> dict[str, Any]:
    first, root = next(iter(sheets.roots.items()))
    graph, against = first.marks.graph, first.marks.against
    facts = [_size(graph) + "."]
    if signature_keys(graph):
        facts.append(f"The signatures execute {plural(sum(1 for _ in executed_nodes(graph)), 'node')}.")
    if against is not None:
        facts.append(f"The earlier version has {_size(against)}.")
    return {
        "facts": facts,
        "omission": None if is_whole(first, root) else _omission(sheets),
        "signatures": list(map(printable, signature_keys(graph))),
        "bodies": [_body(sheets, scene, group) for scene, group in sheets.roots.items()],
    }


def _size(graph: Graph) -> str:
    return plural(len(graph), "node") + f" and {plural(len(graph.library), 'function')}" * bool(graph.library)


def _omission(sheets: PageSheets) -> str:
    first, root = next(iter(sheets.roots.items()))
    graph = first.marks.graph
    size = len(graph) if first.function is None else function_size(graph, first.function)
    functions = len(graph.library) - sum(scene.function is not None for scene in sheets.roots)
    if first.is_flattened:
        rest = f" and {plural(functions, 'function')}" * (functions > 0)
        return f"This page has only {plural(root.size, 'node')} of the model. It leaves out the others{rest}."
    where = "" if first.function is None else " of this function"
    left_out = {
        "the top level": first.function is not None,
        f"{size - root.size:,} of the {plural(size, 'node')}{where}": root.size < size,
        plural(functions, "function"): functions > 0,
    }
    return f"This page has only a part of the model. It leaves out {' and '.join(k for k in left_out if left_out[k])}."


def _body(sheets: PageSheets, scene: Scene, root: Group) -> dict[str, Any]:
    model = scene.model
    body = {
        "sheet": sheets.sheet_of.get(root),
        "isServed": scene in sheets.served,
        "marks": sorted({*root.severities, *filter(None, [root.change]), *root.inside}),
    }
    if model is None:
        assert scene.function is not None
        size = function_size(scene.marks.graph, scene.function)
        return body | {"kind": "function", "name": printable(scene.function), "size": size}
    is_model = scene.is_flattened or scene in sheets.served
    return body | {
        "kind": "model" if is_model else "stored",
        "isCopy": scene.is_flattened,
        "name": printable(model.signature or "model") if is_model else "as stored",
        "signature": model.signature and printable(model.signature),
        "size": root.size,
        "aside": len(model.set_aside),
        "cost": total(filter(None, (item.cost for item in scene.items.values()))).text(exact=True),
        "ends": [_end(sheets, scene, end) for end in model.ends],
    }


def _end(sheets: PageSheets, scene: Scene, end: End) -> dict[str, Any]:
    """One that the model does not need, such as a loss or a label, lies in the stored graph."""
    tensor, graph = end.tensor, scene.marks.graph
    if tensor.node not in scene.items and (stored := graph.get(tensor.node.name)):
        scene = next((each for each in sheets.roots if each.graph is graph), scene)
        tensor = Output(stored, tensor.port)
    return {
        "side": end.side,
        "key": end.key and printable(end.key),
        "node": sheets.index.get(item) if (item := scene.items.get(tensor.node)) else None,
        "port": tensor.port,
        "name": printable(tensor.name),
        "type": scene.type_of(tensor),
    }
