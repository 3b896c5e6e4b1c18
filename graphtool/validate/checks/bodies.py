"""The faults within one top-level graph or one function's body: structure, constants, frames and shapes."""

from collections.abc import Iterator, Sequence

from graphtool.diagnostics import Diagnostic, OpError, Severity
from graphtool.graph.frames import Frames
from graphtool.graph.function import Function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.inference.hints import recorded_shapes
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.ops.facts import Fact
from graphtool.ops.traits import CONSTANTS, ENTERS, EXITS, NEXT_ITERATIONS
from graphtool.tensors.codec import StoredTensor
from graphtool.tensors.limits import check_allocation
from graphtool.validate.grouping import grouped, warning
from graphtool.wellformed.structure import structure_faults

_SHAPE_CURE = "`inspection.describe_node` shows where its input shapes come from"


def graph_faults(graph: Graph, inference: Inference) -> list[Diagnostic]:
    """Return the faults of the top-level graph.

    `inference` is the imprecise one, whose faults TensorFlow's import finds too.
    """
    order = list(ancestors(graph))
    findings = _shapeless_faults(graph, order)
    _add_shape_faults(findings, inference.cover_ordered(order), Severity.ERROR)
    if graph.library or any(node.op in NEXT_ITERATIONS for node in order):
        _add_shape_faults(findings, Inference(graph).cover_ordered(order), Severity.WARNING)
    return findings


def function_faults(function: Function) -> list[Diagnostic]:
    """Return the faults of a function's body.

    TensorFlow checks a function's shapes only at a plain call, so here a fault in them is a warning.
    """
    order = list(ancestors(function.body))
    findings = _shapeless_faults(function.body, order)
    inference = Inference(function.body, precise=False, use_hints=False, given=declared_arguments(function))
    _add_shape_faults(findings, inference.cover_ordered(order), Severity.WARNING)
    return findings


def declared_arguments(function: Function) -> dict[Output, Fact]:
    declared = {}
    for index, extra in function.header.arg_attr.items():
        if index < len(function.arguments) and (shapes := recorded_shapes(NO_ATTRS.updated(extra.attr))):
            argument = Output(function.arguments[index])
            if not argument.dtype.is_object:  # A handle's recorded shape may be that of its content.
                declared[argument] = Fact(shapes[0], dtype=argument.dtype)
    return declared


def _shapeless_faults(graph: Graph, order: Sequence[Node]) -> list[Diagnostic]:
    findings = [*structure_faults(graph, order), *_attr_faults(order)]
    if any(node.op in ENTERS or node.op in EXITS for node in order):
        _add_new(findings, Frames(order).faults)
    return findings


def _add_shape_faults(findings: list[Diagnostic], inference: Inference, severity: Severity) -> None:
    faults = [fault._replace(hint=fault.hint or _SHAPE_CURE) for fault in inference.faults.values()]
    if severity is Severity.WARNING:
        faults = [
            fault._replace(message=f"it will fail if it runs: {fault.message}", severity=severity)
            for fault in faults
            if fault.code == "shape-mismatch"
        ]
    _add_new(findings, faults)


def _add_new(findings: list[Diagnostic], more: list[Diagnostic]) -> None:
    """A node that has an error already gets no second one, which would most likely have the same cause."""
    blamed = {finding.location.node for finding in findings if finding.severity is Severity.ERROR}
    findings += [finding for finding in dict.fromkeys(more) if finding.location.node not in blamed]


def _attr_faults(nodes: Sequence[Node]) -> Iterator[Diagnostic]:
    verdicts: dict[tuple[str, Attrs], tuple[Diagnostic | None, list[Diagnostic]]] = {}
    unknown: list[tuple[Diagnostic, Node]] = []
    for node in nodes:
        key = node.op, node.attrs  # Most nodes share their attrs with others.
        if key not in verdicts:
            verdicts[key] = _constant_fault(node), _unknown_attrs(node)
        fault, extras = verdicts[key]
        if fault is not None:
            yield fault.at(node.location)
        if extras:
            unknown += [(extra, node) for extra in extras]
    yield from grouped(unknown)


def _unknown_attrs(node: Node) -> list[Diagnostic]:
    spec = node.spec
    if spec is None or node.op in node.graph.library:
        return []
    hint = (
        "TensorFlow 2 ignores it and TensorFlow 1 refuses it; "
        "check its spelling, or use `ImportOptions(producer_ops=...)`"
    )
    names = (name for name in node.attrs if name not in spec.attr_kinds and not name.startswith("_"))
    return [warning("unknown-attr", f"NodeDef mentions attr {name!r} not in op {node.op}", hint) for name in names]


def _constant_fault(node: Node) -> Diagnostic | None:
    if node.op not in CONSTANTS or node.find_signature() is None:
        return None
    value: StoredTensor = node.attrs["value"]
    try:
        value.check()
    except OpError as error:
        return error.diagnostics[0]._replace(hint="the value was damaged or edited by hand; export the graph again")
    if value.dtype is not (dtype := node.attrs["dtype"]):
        message = f"type mismatch between value ({value.dtype}) and dtype ({dtype})"
        return Diagnostic("bad-constant", message, hint="give the attr `dtype` and the tensor the same type")
    try:
        check_allocation([size or 0 for size in value.shape or ()], value.dtype.size or 8)
    except OpError as error:
        return error.diagnostics[0]._replace(severity=Severity.WARNING)
    return None
