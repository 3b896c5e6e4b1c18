"""What a box says."""

from collections import Counter

from graphtool.diagnostics import Severity, plural, printable
from graphtool.graph.calls import called_functions
from graphtool.graph.function import ARGUMENT, BOUNDARY_OPS, CONTROL_RESULT, RESULT
from graphtool.graph.node import Node, Output
from graphtool.ops.traits import (
    ASSIGNMENTS,
    CALLS,
    CASES,
    CONSTANTS,
    FORWARDERS,
    IFS,
    INITIALIZATION_TESTS,
    PLACEHOLDERS,
    V1_CONTROL_FLOW,
    VARIABLES,
    WHILES,
)
from graphtool.view.grouping import LAYER_OPS, Group
from graphtool.view.scene import Item, Scene
from graphtool.view.sheet import Box, Line

_LONGEST_LINE = 44
_MOST_LINES_OF_A_KIND = 4
_MOST_VALUES = 4
_BOUNDARY_NAMES = {ARGUMENT: "argument", RESULT: "result", CONTROL_RESULT: "must run"}
_FLOW = V1_CONTROL_FLOW | CALLS | IFS | CASES | WHILES
_DULL_OPS = FORWARDERS | CONSTANTS | ASSIGNMENTS | INITIALIZATION_TESTS | {"NoOp", "Fill", "ReadVariableOp"}


def shortened(text: str, longest: int = _LONGEST_LINE) -> str:
    """Return untrusted text as one printable line, with its middle left out if it is long."""
    text = printable(text if len(text) <= 2 * longest else text[:longest] + text[-longest:])
    head = longest // 3
    return text if len(text) <= longest else f"{text[:head]}…{text[head + 1 - longest :]}"


def node_box(scene: Scene, item: Item, prefix: str) -> Box:
    """`prefix` is the part of the name that the frames round the box say already."""
    node = item.node
    name, op = node.name.removeprefix(prefix), "missing" if node.is_missing else node.op
    if f"{node.name}/" == prefix:
        name = name.rpartition("/")[2]
    if scene.function is not None and op in BOUNDARY_OPS:
        name, op = name.removeprefix(f"{op}:") or "effects", _BOUNDARY_NAMES[op]
    lines = [Line(name or '""', "title")]
    if op and op != name:
        lines.append(Line(op))
    lines += _capped([Line(f"calls {reference.name}", "call") for reference in called_functions(node)])
    lines += _capped([_operand_line(scene, each.node) for each in item.operands if each.node.op == "Const"])
    if not item.readers and (signature := node.find_signature()) and signature.output_dtypes:
        lines.append(Line(f"→ {scene.type_of(Output(node))}", "faint"))  # No arrow will tell.
    if item.change in ("rewired", "changed"):
        details = [change.detail for change in scene.marks.changes_of(node) if change.subject != "edge"]
        lines += _capped([Line(detail, "changed") for detail in details])
    lines += _capped(list(dict.fromkeys(Line(f"{f.severity}: {f.code}", f.severity) for f in item.findings)))
    about = [node.name, *(each.node.name for each in item.operands[:8]), *(f.message for f in item.findings[:8])]
    return Box(
        item,
        node.name,
        _kind(node, lines),
        [Line(shortened(text), tone) for text, tone in lines],
        "\n".join(shortened(text, 300) for text in about),
        item.change,
        min((finding.severity for finding in item.findings), default=""),  # "error" sorts before "warning".
        item.is_focus,
    )


def group_box(group: Group, prefix: str) -> Box:
    ops = Counter(item.node.op for item in group.items)
    telling = sorted(ops, key=lambda op: (not LAYER_OPS.search(op), op in _DULL_OPS, -ops[op]))[:2]
    lines = [
        Line(group.name.removeprefix(prefix) + "/" * (group.kind == "scope"), "title"),
        Line(plural(group.size, "node")),
        Line(", ".join(f"{ops[op]:,} {op}" if ops[op] > 1 else op for op in telling) or "?", "faint"),
    ]
    if group.change == "changed":
        lines += [Line(f"{count:,} {change}", change) for change, count in sorted(group.changes.items())]
    lines += [Line(plural(group.severities[each], each), each) for each in Severity if each in group.severities]
    lines = [Line(shortened(text), tone) for text, tone in lines]
    return Box(
        group, group.name, "folded", lines, shortened(group.name, 300), group.change, min(group.severities, default="")
    )


def _kind(node: Node, lines: list[Line]) -> str:
    if node.is_missing:
        return "missing"
    if node.op in PLACEHOLDERS or node.op in BOUNDARY_OPS:
        return "endpoint"
    if node.op in VARIABLES or node.op == "Const":
        return "stored"
    if node.op in _FLOW or any(line.tone == "call" for line in lines):
        return "flow"
    return "layer" if LAYER_OPS.search(node.op) else "op"


def _operand_line(scene: Scene, constant: Node) -> Line:
    name = shortened(constant.name.rpartition("/")[2], 20)
    fact = scene.inference(constant.graph).fact(Output(constant))
    value = fact.value
    if value is None or value.dtype.kind not in "biuf" or value.ndim > 1 or value.size > _MOST_VALUES:
        return Line(f"{name}: {scene.type_of(Output(constant))}", "faint")
    numbers = ", ".join(f"{each:.4g}" if isinstance(each, float) else str(each) for each in value.ravel().tolist())
    return Line(f"{name} = [{numbers}]" if value.ndim else f"{name} = {numbers}", "faint")


def _capped(lines: list[Line]) -> list[Line]:
    if len(lines) <= _MOST_LINES_OF_A_KIND:
        return lines
    kept = lines[: _MOST_LINES_OF_A_KIND - 1]
    return [*kept, Line(f"and {len(lines) - len(kept):,} more", "faint")]
