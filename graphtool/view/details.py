"""What the page tells about each node."""

from typing import Any

from graphtool.diagnostics import Diagnostic, printable
from graphtool.graph.calls import called_functions
from graphtool.inspection.nodes import attr_text, describe_attr
from graphtool.inspection.tensors import outputs_of
from graphtool.opdefs.attrs import Attr, Attrs
from graphtool.system.progress import tracked
from graphtool.view.page_sheets import PageSheets
from graphtool.view.scene import Item, Scene

_MOST_OUTPUTS = 100


def describe_nodes(sheets: PageSheets) -> dict[str, Any]:
    """Nodes refer to one another, to their body, and to the attrs and findings that many share, by position."""
    scenes = list(sheets.roots)
    marks = scenes[0].marks
    body_of = {item: index for index, scene in enumerate(scenes) for item in scene.items.values()}
    body_named = {scene.function: index for index, scene in enumerate(scenes)}
    findings = {finding: index for index, finding in enumerate(dict.fromkeys(marks.findings))}
    attrs: dict[Attr, int] = {}
    attr_lists: dict[Attrs, list[int]] = {}
    nodes = []
    for item in tracked(sheets.nodes, "describing nodes"):
        node = item.node
        if node.attrs not in attr_lists:
            entries = sorted(node.attrs.entries.items())
            attr_lists[node.attrs] = [attrs.setdefault(entry, len(attrs)) for _, entry in entries]
        calls = called_functions(node) if len(scenes) > 1 else []
        optional = {
            "device": printable(node.device),
            "change": item.change,
            "differences": [printable(change.detail) for change in marks.changes_of(node) if change.verb == "changed"],
            "findings": [findings[finding] for finding in item.findings],
            "calls": [body_named[call.name] for call in calls if call.name in body_named],
        }
        nodes.append(
            _essentials(sheets, scenes[body_of[item]], item)
            | {"body": body_of[item], "attrs": attr_lists[node.attrs]}
            | {key: value for key, value in optional.items() if value}
        )
    return {
        "nodes": nodes,
        "attrs": [[printable(attr.name), printable(attr_text(describe_attr(attr)))] for attr in attrs],
        "findings": list(map(_finding, findings)),
    }


def _essentials(sheets: PageSheets, scene: Scene, item: Item) -> dict[str, Any]:
    node = item.node
    return {
        "name": printable(node.name),
        "op": printable(node.op),
        "home": sheets.home.get(item.host),
        # A source that is not on the page goes by its name.
        "inputs": [
            [sheets.index.get(link.source, printable(link.source.node.name)), link.tensor.port, link.change]
            for link in item.inputs
        ],
        "outputs": {}
        if node.is_missing
        else {output.port: scene.type_of(output) for output in outputs_of(node)[:_MOST_OUTPUTS]},
    }


def _finding(finding: Diagnostic) -> dict[str, str]:
    return {
        "severity": finding.severity,
        "code": finding.code,
        "place": printable(str(finding.location)),
        "message": printable(finding.message),
        "hint": printable(finding.hint or ""),
    }
