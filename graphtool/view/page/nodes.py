"""What the page tells about each node."""

from collections.abc import Hashable
from typing import Any, TypeVar

from graphtool.diagnostics import Diagnostic, printable
from graphtool.graph.calls import call_sites
from graphtool.graph.function import ARGUMENT, RESULT
from graphtool.graph.node import Node, Output
from graphtool.inspection.nodes import attr_text, describe_attr
from graphtool.inspection.tensors import outputs_of
from graphtool.model.names import Names, label
from graphtool.opdefs.attrs import Attr, Attrs
from graphtool.ops.traits import VARIABLES
from graphtool.system.progress import tracked
from graphtool.view.boxes import input_roles, output_roles
from graphtool.view.page.sheets import PageSheets
from graphtool.view.page.weights import WeightTable
from graphtool.view.scene import Item, Scene

T = TypeVar("T", bound=Hashable)


def describe_nodes(sheets: PageSheets) -> dict[str, Any]:
    """Nodes refer to one another, to their body, and to what many share, by position. Empty fields are left out."""
    table = _NodeTable(sheets)
    nodes = [table.describe(scene, item) for scene, item in tracked(sheets.nodes, "describing nodes")]
    attrs = [[printable(attr.name), printable(attr_text(describe_attr(attr)))] for attr in table.attrs]
    return {
        "nodes": nodes,
        "attrs": attrs,
        "kinds": [
            {"attrs": entries, "inputs": list(map(printable, inputs)), "outputs": list(map(printable, outputs))}
            for entries, inputs, outputs in table.kinds
        ],
        "weights": table.weights.entries,
        "findings": list(map(_finding, table.findings)),
    }


class _NodeTable:
    """A kind is what the nodes with one op and equal attrs share: those attrs, and the roles of inputs and outputs."""

    def __init__(self, sheets: PageSheets) -> None:
        marks = next(iter(sheets.roots)).marks
        self.findings = {finding: index for index, finding in enumerate(dict.fromkeys(marks.findings))}
        self.attrs: dict[Attr, int] = {}
        self.kinds: dict[tuple[tuple[int, ...], tuple[str, ...], tuple[str, ...]], int] = {}
        self.weights = WeightTable(marks.graph)
        self._sheets = sheets
        self._names = Names(marks.graph)
        self._kind_of: dict[tuple[str, Attrs, int], int] = {}
        self._bodies = {scene: index for index, scene in enumerate(sheets.roots)}
        self._functions = {scene.function: index for scene, index in self._bodies.items()}
        self._stored = {_key(item.node): sheets.index[item] for s, item in sheets.nodes if not s.is_flattened}

    def describe(self, scene: Scene, item: Item) -> dict[str, Any]:
        node, sheets = item.node, self._sheets
        place = scene.place_of(node)
        is_copy = place.node is not node
        slots: dict[Output, list[int]] = {tensor: [] for tensor in node.inputs}
        for slot, tensor in reversed(list(enumerate(node.inputs))):
            slots[tensor].append(slot)
        optional = {
            "reference": printable(reference) if (reference := self._reference(scene, item)) != item.name else None,
            "boundary": self._boundary(item),
            "stored": self._stored.get(_key(place.node)) if is_copy else None,
            "via": [self._stored.get(_key(call)) for call in place.calls or ()],
            "host": None if item.host is item else sheets.index[item.host],
            "device": printable(node.device),
            "change": item.change,
            "differences": [printable(change.detail) for change in scene.changes_of(node) if change.verb == "changed"],
            "findings": [self.findings[finding] for finding in item.findings],
            "inside": item.inside,
            "calls": self._calls(node) if scene.graph.library else None,
            "cost": item.cost and item.cost.text(exact=True),
            "weight": None if item.change == "removed" and node.op in VARIABLES else self.weights.position(place.node),
            # The readers that are not on the page go by their names, and so do such sources.
            "beyond": [[printable(x.target.name), x.tensor.port] for x in item.readers if x.target not in sheets.index],
        }
        return {
            "name": printable(item.name),
            "op": printable(item.op),
            "body": self._bodies[scene],
            "kind": self._kind(item),
            "home": sheets.home.get(item.host),
            "inputs": [
                [
                    sheets.index.get(link.source, printable(link.source.name)),
                    link.tensor.port,
                    slots[link.tensor].pop() if slots.get(link.tensor) else None,
                    link.change,
                ]
                for link in item.inputs
            ],
            "outputs": {} if node.is_missing else {x.port: scene.type_of(x) for x in outputs_of(node)},
        } | {key: value for key, value in optional.items() if value or value == 0}

    def _kind(self, item: Item) -> int:
        node = item.node
        if item.is_boundary:
            return _position(self.kinds, ((), (), ()))
        key = node.op, node.attrs, len(node.inputs)
        if key not in self._kind_of:
            attrs = tuple(_position(self.attrs, entry) for _, entry in sorted(node.attrs.entries.items()))
            self._kind_of[key] = _position(self.kinds, (attrs, tuple(input_roles(node)), tuple(output_roles(node))))
        return self._kind_of[key]

    def _reference(self, scene: Scene, item: Item) -> str:
        """Return the name that the commands take for a node without `--signature`, if it is one of the file's."""
        place = scene.place_of(item.node)
        if not item.is_stored or place.node.graph.function_name is None:
            return item.name
        if place.node.graph is not scene.marks.graph.library[place.node.graph.function_name].body:
            return place.path if place.calls else label(place.node)  # Its function was filled in for one call.
        shortest = self._names.shortest_name(place.node)
        is_this_one = shortest != label(place.node) and self._names.places_of([place.node]) == [place]
        return place.path if place.calls and not is_this_one else shortest

    def _boundary(self, item: Item) -> list[Any] | None:
        if not item.is_boundary:
            return None
        return [item.op, item.node.attrs["index"] if item.node.op in (ARGUMENT, RESULT) else None]

    def _calls(self, node: Node) -> list[dict[str, Any]]:
        """The node's inputs from slot `start` up to `stop` become the function's arguments from `first` on."""
        return [
            {"body": body, "role": site.role if site.attr in (None, "f") else printable(site.attr or "")}
            | {"start": site.slots.start, "stop": site.slots.stop, "first": site.first_argument}
            | {"returns": site.role not in ("condition", "opaque")}
            for site in call_sites(node)
            if (body := self._functions.get(site.function.name)) is not None
        ]


def _key(node: Node) -> tuple[str | None, str]:
    return node.graph.function_name, node.name


def _position(table: dict[T, int], entry: T) -> int:
    return table.setdefault(entry, len(table))


def _finding(finding: Diagnostic) -> dict[str, str]:
    return {
        "severity": finding.severity,
        "code": finding.code,
        "place": printable(str(finding.location)),
        "message": printable(finding.message),
        "hint": printable(finding.hint or ""),
    }
