"""What a box says."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from graphtool.diagnostics import Severity, plural, printable
from graphtool.graph.calls import called_functions
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.node import Node, Output
from graphtool.inspection.tensors import outputs_of
from graphtool.ops.traits import (
    ASSIGNMENTS,
    CALLS,
    CASES,
    CONSTANTS,
    FORWARDERS,
    FUSED_BATCH_NORMS,
    IFS,
    INITIALIZATION_TESTS,
    LAYERS,
    PLACEHOLDERS,
    V1_CONTROL_FLOW,
    VARIABLES,
    WHILES,
)
from graphtool.view.costs import total
from graphtool.view.grouping import Group
from graphtool.view.models import End
from graphtool.view.scene import Item, Scene
from graphtool.view.sheet import Box, Line

_LONGEST_LINE = 44
_MOST_LINES_OF_A_KIND = 4
_MOST_OUTPUT_LINES = 16
_MOST_VALUES = 4
_INSIDE = {"error": "error inside", "warning": "warning inside", "changed": "differences inside"}
_FLOW = V1_CONTROL_FLOW | CALLS | IFS | CASES | WHILES
_DULL_OPS = FORWARDERS | CONSTANTS | VARIABLES | ASSIGNMENTS | INITIALIZATION_TESTS | {"NoOp", "Fill", "ReadVariableOp"}
_DULL_ROLES = ("input", "resource")


def shortened(text: str, longest: int = _LONGEST_LINE) -> str:
    """Return untrusted text as one printable line, with its middle left out if it is long."""
    text = printable(text if len(text) <= 2 * longest else text[:longest] + text[-longest:])
    head = longest // 3
    return text if len(text) <= longest else f"{text[:head]}…{text[head + 1 - longest :]}"


def input_roles(node: Node) -> list[str]:
    """Return what the op calls each input, such as "filter" or "values[1]"; nothing if the op is unknown."""
    signature = node.find_signature()
    return _roles(signature.input_labels()) if signature and len(signature.input_dtypes) == len(node.inputs) else []


def output_roles(node: Node) -> list[str]:
    signature = node.find_signature()
    return _roles(signature.output_labels()) if signature else []


def _roles(labels: list[tuple[str, int]]) -> list[str]:
    lists = {name for name, index in labels if index}
    return [f"{name}[{index}]" if name in lists else name for name, index in labels]


def node_box(scene: Scene, item: Item, prefix: str) -> Box:
    """`prefix` is the part of the name that the frames round the box say already."""
    node = item.node
    name = item.name.removeprefix(prefix)
    if f"{item.name}/" == prefix:
        name = name.rpartition("/")[2]
    lines = [Line(name or '""', "title")]
    if item.op and (item.op != name.rpartition("/")[2] or len(name) > _LONGEST_LINE):
        lines.append(Line(item.op))
    lines += _end_lines(item.ends)
    lines += _capped([Line(f"calls {reference.name}", "call") for reference in called_functions(node)])
    lines += _capped(_operand_lines(scene, item))
    if item.cost and item.cost.text() and (item.op in LAYERS or item.op in _FLOW):
        lines.append(Line(item.cost.text(), "cost"))
    lines += _output_lines(scene, item)
    if item.change in ("rewired", "changed"):
        changes = (change for change in scene.changes_of(node) if change.subject != "edge")
        details = [each.detail.partition(": at ")[0] if each.subject == "weight" else each.detail for each in changes]
        lines += _capped([Line(detail, "changed") for detail in details])
    lines += _capped(list(dict.fromkeys(Line(f"{f.severity}: {f.code}", f.severity) for f in item.findings)))
    lines += [Line(_INSIDE[mark], mark) for mark in item.inside if mark in _INSIDE]
    about = [item.name, *(each.name for each in item.operands[:8]), *(f.message for f in item.findings[:8])]
    return Box(
        item,
        item.name,
        _kind(node, lines),
        [Line(shortened(text), tone) for text, tone in lines],
        "\n".join(shortened(text, 300) for text in about),
        item.change,
        _gravest([*(finding.severity for finding in item.findings), *item.inside]),
        item.is_focus,
        bool(item.ends),
    )


def group_box(group: Group, prefix: str) -> Box:
    ops = Counter(item.op for item in group.items)
    telling = sorted(ops, key=lambda op: (op not in LAYERS, op in _DULL_OPS or op in V1_CONTROL_FLOW, -ops[op]))[:2]
    nodes = group.size or group.changes["removed"]
    size = plural(nodes, "node") if nodes else f"{len(group.items):,} in all"
    ends = [end for item in group.items for end in item.ends]
    lines = [
        Line(group.name.removeprefix(prefix) + "/" * (group.kind == "scope"), "title"),
        Line(f"{size}, part {group.part}" if group.part else size),
        Line(", ".join(f"{ops[op]:,} {op}" if ops[op] > 1 else op for op in telling) or "?", "faint"),
    ]
    if any(op in LAYERS or op in _FLOW for op in ops) and (
        cost := total(filter(None, (i.cost for i in group.items))).text()
    ):
        lines.append(Line(cost, "cost"))
    lines += _end_lines(ends)
    if group.change == "changed":
        lines += [Line(f"{count:,} {change}", change) for change, count in sorted(group.changes.items())]
    lines += [Line(plural(group.severities[each], each), each) for each in Severity if each in group.severities]
    lines += [Line(f"{_INSIDE[mark]} a call", mark) for mark in group.inside if mark in _INSIDE]
    lines = [Line(shortened(text), tone) for text, tone in lines]
    severity = _gravest([*group.severities, *group.inside])
    return Box(
        group, group.name, "folded", lines, shortened(group.name, 300), group.change, severity, has_end=bool(ends)
    )


def _gravest(marks: list[str]) -> str:
    return next((severity for severity in Severity if severity in marks), "")


def _end_lines(ends: Iterable[End]) -> list[Line]:
    counts = Counter(end.side if end.key is None else f"{end.side} {end.key}" for end in ends)
    return _capped([Line(plural(count, text) if count > 1 else text, "end") for text, count in counts.items()])


def _output_lines(scene: Scene, item: Item) -> list[Line]:
    """No arrow tells of an output that nothing reads."""
    read = {link.tensor.port for link in item.readers}
    outputs = outputs_of(item.node) if item.node.find_signature() else []
    unread = [tensor for tensor in outputs if tensor.port not in read]
    if item.op in FUSED_BATCH_NORMS and read == {0}:
        return [Line(f"→ :1 to :{len(unread)} unread", "faint")]
    by_type: dict[str, list[int]] = {}
    for tensor in unread:
        by_type.setdefault(scene.type_of(tensor), []).append(tensor.port)
    texts = (f"→ {_port_ranges(ports)} {text}" if len(outputs) > 1 else f"→ {text}" for text, ports in by_type.items())
    return _capped([Line(text, "faint") for text in texts], _MOST_OUTPUT_LINES)


def _port_ranges(ports: list[int]) -> str:
    """Return ":0 to :2, :6"."""
    runs = ([port for _, port in run] for _, run in groupby(enumerate(ports), lambda pair: pair[1] - pair[0]))
    return ", ".join(f":{run[0]}" + f" to :{run[-1]}" * (len(run) > 1) for run in runs)


def _kind(node: Node, lines: list[Line]) -> str:
    if node.is_missing:
        return "missing"
    if (node.op in PLACEHOLDERS and not node.inputs) or node.op in BOUNDARY_OPS:
        return "endpoint"
    if node.op in VARIABLES or node.op == "Const":
        return "stored"
    if node.op in _FLOW or any(line.tone == "call" for line in lines):
        return "flow"
    return "layer" if node.op in LAYERS else "op"


def _operand_lines(scene: Scene, item: Item) -> list[Line]:
    """A weight goes by its role, such as `filter`, unless that is a mere letter or a place in a list."""
    roles, lines = input_roles(item.node) if item.operands else [], []
    slots = {tensor: slot for slot, tensor in enumerate(item.node.inputs)}
    for link in item.inputs:
        if (weight := link.source).host is item and weight is not item:
            while weight.inputs:
                weight = weight.inputs[0].source
            role = roles[slots[link.tensor]] if roles and link.tensor in slots else ""
            role = "default" if item.op == "PlaceholderWithDefault" else role
            name = weight.name.rpartition("/")[2]
            if (len(role) > 1 and role.isidentifier() and role not in _DULL_ROLES) or (role and name.isdigit()):
                name = role
            lines.append(_operand_line(scene, shortened(name, 20), link.tensor))
    return lines


def _operand_line(scene: Scene, name: str, tensor: Output) -> Line:
    fact = scene.inference(tensor.graph).fact(tensor)
    value = fact.value
    if value is None or value.dtype.kind not in "biuf" or value.ndim > 1 or value.size > _MOST_VALUES:
        return Line(f"{name}: {scene.type_of(tensor)}", "faint")
    numbers = ", ".join(f"{each:.4g}" if isinstance(each, float) else str(each) for each in value.ravel().tolist())
    return Line(f"{name} = [{numbers}]" if value.ndim else f"{name} = {numbers}", "faint")


def _capped(lines: list[Line], most: int = _MOST_LINES_OF_A_KIND) -> list[Line]:
    if len(lines) <= most:
        return lines
    kept = lines[: most - 1]
    return [*kept, Line(f"and {len(lines) - len(kept):,} more", "faint")]
