"""Finding nodes, and describing one in detail."""

import fnmatch
import json
import math
import re
from collections.abc import Collection
from typing import Any

from graphtool.diagnostics import GraphError
from graphtool.graph.colocation import colocated_names
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.inference.engine import Inference
from graphtool.inspection.functions import body_of
from graphtool.inspection.tensors import Description, describe_tensor, describe_type, outputs_of
from graphtool.model.names import Names, label
from graphtool.opdefs.attrs import Attr
from graphtool.opdefs.values import AttrPlaceholder, FunctionRef
from graphtool.tensors.arrays import to_text
from graphtool.tensors.codec import StoredTensor
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import element_count, format_shape

_MOST_ELEMENTS_SHOWN = 16
_LONGEST_VALUE = 200


def find_nodes(
    graph: Graph,
    pattern: str | None = None,
    *,
    ops: Collection[str] = (),
    function: str | None = None,
    signature: str | None = None,
) -> list[Description]:
    """Return the nodes with such a name and one of these ops, in any letter case, with the served ones first.

    Each has its `name`, `op` and `function`, whether it is `served`, and `references`: a name that every command takes
    for each time that it is executed.

    A pattern with `*`, `?` or `[` must match a whole name, as in a shell. Any other may be a part of one. It looks
    everywhere, or only in `function`.
    """
    names, bodies = Names(graph, signature), all_graphs(graph) if function is None else [body_of(graph, function)]
    pattern = pattern or ""
    shell_pattern = pattern if re.search(r"[*?\[]", pattern) else f"*{pattern}*"
    matches = re.compile(fnmatch.translate(shell_pattern), re.IGNORECASE).match
    wanted = {op.lower() for op in ([ops] if isinstance(ops, str) else ops)}
    found = [
        node
        for body in bodies
        for node in body
        if (not wanted or node.op.lower() in wanted) and matches(node.name) and not _is_boundary(node)
    ]
    served = set(names.served() if found else ())
    return [
        {
            "name": node.name,
            "op": node.op,
            "function": node.graph.function_name,
            "served": node in served,
            "references": _references(names, node) if node in served else [label(node)],
        }
        for node in sorted(found, key=lambda node: node not in served)
    ]


def _references(names: Names, node: Node) -> list[str]:
    places = names.places_of([node])
    return [place.path for place in places] if len(places) > 1 else [names.shortest_name(node)]


def _is_boundary(node: Node) -> bool:
    return node.graph.function_name is not None and node.op in BOUNDARY_OPS


def describe_node(graph: Graph, name: str, *, function: str | None = None, signature: str | None = None) -> Description:
    """Return a node with its attrs, producers and consumers. Raises GraphError if the name means none."""
    body, names = body_of(graph, function), Names(graph, signature)
    node = body.get(name) or (names.node(name) if function is None else body[split_name(name)[0]])
    graph, inference = node.graph, Inference(node.graph)
    consumers: dict[Output, list[Description]] = {output: [] for output in outputs_of(node)}
    for reader in graph.readers(node):
        for output in consumers.keys() & reader.inputs:
            consumers[output].append({"name": reader.name, "op": reader.op})
    return {
        "name": node.name,
        "op": node.op,
        "function": graph.function_name,
        "device": node.device,
        "colocation": colocated_names(node.attrs),
        "attrs": {key: describe_attr(entry) for key, entry in sorted(node.attrs.entries.items())},
        "inputs": [{**describe_tensor(output, inference), "op": output.node.op} for output in node.inputs],
        "control_inputs": [source.name for source in node.control_inputs],
        "outputs": [{**describe_tensor(output, inference), "consumers": found} for output, found in consumers.items()],
        "control_consumers": [reader.name for reader in graph.readers(node) if node in reader.control_inputs],
    }


def describe_attr(attr: Attr) -> Description:
    return {"kind": attr.kind, "value": _plain(attr.value)}


def attr_text(attr: Description) -> str:
    """Return one of the `attrs` of `describe_node` as a short text."""
    value = attr["value"]
    if attr["kind"] == "tensor":
        content = json.dumps(value["values"], ensure_ascii=False) if "values" in value else value.get("error", "")
        text = " ".join((value["dtype"] or "?", format_shape(value["shape"]), content))
    elif attr["kind"] == "shape":
        text = format_shape(value)
    elif attr["kind"] == "list(shape)":
        text = ", ".join(map(format_shape, value))
    else:
        text = value if attr["kind"] in ("type", "func") else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _plain(value: Any) -> Any:
    match value:
        case StoredTensor():
            return _stored_tensor(value)
        case DType() | FunctionRef():
            return value.name
        case AttrPlaceholder():
            return f"${value.name}"
        case tuple() | list():
            return list(map(_plain, value))
        case bytes():
            return to_text(value)
        case float() if not math.isfinite(value):
            return str(value)  # JSON has no number for it.
        case None | str() | int() | float():
            return value
    return str(value)


def _stored_tensor(tensor: StoredTensor) -> Description:
    description: Description = {**describe_type(tensor.dtype, tensor.shape)}
    count = element_count(tensor.shape)
    if count is not None and 0 < count <= _MOST_ELEMENTS_SHOWN:
        try:
            description["values"] = _plain(tensor.array.tolist())
        except GraphError as error:
            description["error"] = error.diagnostics[0].message
    return description
