"""How the nodes of two graphs or function bodies differ. Nodes are matched by name."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from graphtool.compare.arrays import Mismatch
from graphtool.diagnostics import listing
from graphtool.diff.changes import Change, Subject
from graphtool.diff.values import Tolerance, stored_mismatch
from graphtool.graph.devices import normalize_device
from graphtool.graph.function import ARGUMENT, RESULT
from graphtool.graph.graph import Graph
from graphtool.graph.names import input_name
from graphtool.graph.node import Node
from graphtool.opdefs.attrs import NO_ATTRS, Attr, Attrs
from graphtool.opdefs.values import FunctionRef
from graphtool.system.progress import tracked
from graphtool.tensors.shapes import format_shape

# What an exporter notes about shapes follows from the rest of the graph.
RECORDED_SHAPES = frozenset({"_output_shapes", "_input_shapes"})
_SERIAL = re.compile(r"(.*)_\d{2,}")
_KINDS = {ARGUMENT: "argument", RESULT: "result"}
_SHOWN = 8
_SHOWN_CHARACTERS = 120


class NodeComparison:
    """`renamed` holds the second model's name for each function of the first that has another there."""

    def __init__(self, tolerance: Tolerance, renamed: Mapping[str, str]) -> None:
        self._tolerance = tolerance
        self._renamed = renamed
        self._alike: set[tuple[str, Attrs, Attrs]] = set()  # Most nodes share their attrs with others.

    def changes(self, first: Graph, second: Graph) -> Iterator[Change]:
        lasting = lasting_names(first) | lasting_names(second)
        old, new = _by_identity(first, lasting), _by_identity(second, lasting)
        for key, node in tracked(old.items(), "comparing nodes"):
            if key not in new:
                yield Change("removed", "node", node.name, _KINDS.get(node.op, node.op), first.function_name)
                continue
            for subject, gap in self._node_gaps(node, new[key], lasting):
                yield Change("changed", subject, node.name, gap.description, first.function_name, gap.largest)
        for key, node in new.items():
            if key not in old:
                yield Change("added", "node", node.name, _KINDS.get(node.op, node.op), first.function_name)

    def _node_gaps(self, old: Node, new: Node, lasting: Mapping[Node, str]) -> Iterator[tuple[Subject, Mismatch]]:
        if self._renamed.get(old.op, old.op) != new.op:
            yield "op", Mismatch(f"{old.op} -> {new.op}")  # Other attrs go without saying.
        elif (old.op, old.attrs, new.attrs) not in self._alike:
            gaps = list(self.attr_gaps(_with_defaults(old), _with_defaults(new)))
            yield from gaps
            if not gaps:
                self._alike.add((old.op, old.attrs, new.attrs))
        for detail in _edge_changes(old, new, lasting):
            yield "edge", Mismatch(detail)
        if normalize_device(old.device) != normalize_device(new.device):
            yield "device", Mismatch(f"{old.device!r} -> {new.device!r}")

    def attr_gaps(self, old: Attrs, new: Attrs) -> Iterator[tuple[Subject, Mismatch]]:
        for name in sorted({*old, *new} - RECORDED_SHAPES):
            before, after = old.entries.get(name), new.entries.get(name)
            if before is not None and after is not None and before.kind == after.kind == "tensor":
                if not before.same_as(after) and (gap := stored_mismatch(before.value, after.value, self._tolerance)):
                    yield "weight", gap
            elif before is None or after is None or not self._agree(before, after):
                yield "attr", Mismatch(f"{name}: {_shown(before)} -> {_shown(after)}")

    def _agree(self, before: Attr, after: Attr) -> bool:
        if before.kind == after.kind and before.kind in ("func", "list(func)"):
            old, new = ([attr.value] if attr.kind == "func" else attr.value for attr in (before, after))
            return len(old) == len(new) and all(map(self._same_function, old, new))
        if before.name == "_class" and before.kind == after.kind == "list(string)":
            return set(before.value) == set(after.value)
        return before.same_as(after)

    def _same_function(self, old: FunctionRef, new: FunctionRef) -> bool:
        same_attrs = NO_ATTRS.updated(old.attrs).same_as(NO_ATTRS.updated(new.attrs))
        return self._renamed.get(old.name, old.name) == new.name and same_attrs


def lasting_names(body: Graph) -> dict[Node, str]:
    """Return names that outlast a new export for the arguments that Keras numbers: `dense_1507` becomes `dense#1`."""
    if body.function_name is None:
        return {}
    names, counts = {}, Counter[str]()
    for node in body:
        if node.op == ARGUMENT and (match := _SERIAL.fullmatch(node.name)):
            counts[match[1]] += 1
            names[node] = f"{match[1]}#{counts[match[1]]}"
    return names


def _by_identity(graph: Graph, lasting: Mapping[Node, str]) -> dict[tuple[str, bool, int], Node]:
    """Return the nodes under keys that tell them apart.

    A broken file may repeat a name, and a function's argument may share one with a node.
    """
    nodes: dict[tuple[str, bool, int], Node] = {}
    repeats: Counter[str] = Counter()
    for node in graph:
        key = lasting.get(node, node.name), node.op == ARGUMENT and graph.function_name is not None, 0
        if key in nodes:
            repeats[node.name] += 1
            key = *key[:2], repeats[node.name]
        nodes[key] = node
    return nodes


def _with_defaults(node: Node) -> Attrs:
    spec = node.spec
    return node.attrs if spec is None else spec.with_defaults(node.attrs)


def input_names(node: Node, lasting: Mapping[Node, str]) -> list[str]:
    function, library = node.graph.function_name, node.graph.library
    labels = library[function].unresolved if function is not None and function in library else {}
    return [
        f"{output.node.name}:{labels[output]}"
        if output in labels
        else input_name(lasting.get(output.node, output.node.name), output.port)
        for output in node.inputs
    ]


def _edge_changes(old: Node, new: Node, lasting: Mapping[Node, str]) -> Iterator[str]:
    before, after = input_names(old, lasting), input_names(new, lasting)
    if len(before) != len(after):
        yield f"inputs [{listing(before, _SHOWN)}] -> [{listing(after, _SHOWN)}]"
    elif before != after:
        yield from (f"input {slot}: {a!r} -> {b!r}" for slot, (a, b) in enumerate(zip(before, after)) if a != b)
    if old.control_inputs or new.control_inputs:
        waited, waits = ({source.name for source in node.control_inputs} for node in (old, new))
        if dropped := sorted(waited - waits):
            yield f"no longer waits for {listing(dropped, _SHOWN)}"
        if gained := sorted(waits - waited):
            yield f"now waits for {listing(gained, _SHOWN)}"


def _shown(attr: Attr | None) -> str:
    if attr is None:
        return "unset"

    def item(value: Any) -> str:
        if attr.kind in ("shape", "list(shape)"):
            return format_shape(value)
        if isinstance(value, FunctionRef):
            return value.name + (f"[{', '.join(sorted(value.attrs))}]" if value.attrs else "")
        return f"{value:.9g}" if isinstance(value, float) else repr(value)

    is_list = attr.kind.startswith("list") or not attr.kind
    text = f"[{', '.join(map(item, attr.value))}]" if is_list else item(attr.value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
