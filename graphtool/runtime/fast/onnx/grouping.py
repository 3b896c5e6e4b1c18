"""Gathering the longest runs of steps that ONNX Runtime may be able to take."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec

from graphtool.graph.calls import call_sites, functions_under
from graphtool.graph.effects import is_pure, is_step_local
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.library import FunctionLibrary
from graphtool.graph.node import Node
from graphtool.opdefs.spec import Signature
from graphtool.ops.registry import ops_with_onnx_rule
from graphtool.ops.traits import IDENTITIES, V1_CONTROL_FLOW, VARIABLE_READS
from graphtool.runtime.fast.grouping import has_no_effect
from graphtool.runtime.kernels import is_built_in
from graphtool.runtime.planning.steps import Step, Value
from graphtool.tensors.dtypes import DType


@cache
def has_onnx_runtime() -> bool:
    return all(map(find_spec, ("onnx_ir", "onnxruntime")))


def can_cross(dtype: DType) -> bool:
    """Whether such a tensor can go into or come out of a region. In half precision, the runtime skips roundings."""
    return dtype.kind in ("bool", "int", "quantized") or (dtype.is_floating and dtype.size >= 4)


def groups(steps: Sequence[Step], results: Iterable[Value], left_out: Container[Step]) -> Iterator[list[Step] | Step]:
    """Yield the runs of steps that may export, and alone each other step, in an order in which they can run."""
    read = {*results, *(value for step in steps for value in step.reads())}
    exports = cache(_function_exports)
    group: list[Step] = []
    defined: set[Value] = set()
    for step in steps:
        # One whose results nothing reads only runs to see whether it fails.
        joins = step not in left_out and not read.isdisjoint(step.outputs) and _may_export(step, exports)
        if group and not (joins and step.guard is group[0].guard):
            if not joins and has_no_effect(step) and defined.isdisjoint(step.reads()):
                yield step  # It goes ahead, so that taking each layer's variables does not cut up a network.
                continue
            yield group
            group, defined = [], set()
        if joins:
            group.append(step)
            defined.update(step.outputs)
        else:
            yield step
    if group:
        yield group


def handle_users(steps: Sequence[Step], outputs: Collection[Value]) -> set[Step]:
    """Return the steps through which a list or an array would enter or leave a region. Only variables can enter."""
    made = {value for step in steps for value in step.outputs}
    found = set()
    for step in steps:
        for value, dtype in step.typed_inputs():
            if value not in made and dtype.kind == "variant":
                found.add(step)
        if any(value in outputs and not can_cross(dtype) for value, dtype in step.typed_outputs()):
            found.add(step)
    return found


def _may_export(step: Step, exports: Callable[..., bool]) -> bool:
    if any(value.is_ref for value in (*step.inputs, *step.outputs)):
        return False
    if step.loop is not None:
        return _all_export(step.loop.nodes, exports)
    return step.node is not None and _all_export([step.node], exports)


def _all_export(nodes: Sequence[Node], exports: Callable[..., bool]) -> bool:
    graph = nodes[0].graph
    callers = [node for node in nodes if call_sites(node)]
    called = functions_under(callers, graph) if callers else ()
    return all(map(_node_exports, nodes)) and all(exports(graph.library, name) for name in called)


def _function_exports(library: FunctionLibrary, name: str) -> bool:
    return all(map(_node_exports, library[name].body))


def _node_exports(node: Node) -> bool:
    if node.op in BOUNDARY_OPS or node.op == "NoOp":
        return True
    signature = node.find_signature()
    if signature is None or not _has_fit_dtypes(signature):
        return False
    if node.op in V1_CONTROL_FLOW or (node.op not in ops_with_onnx_rule() and node.op in node.graph.library):
        return True
    if sites := call_sites(node):
        return all(site.role not in ("opaque", "indirect") for site in sites)
    is_repeatable = is_pure(signature) or node.op in VARIABLE_READS or is_step_local(node) or _hands_on(signature)
    return is_repeatable and node.op in ops_with_onnx_rule() and is_built_in(node)


def _has_fit_dtypes(signature: Signature) -> bool:
    types = {*signature.input_dtypes, *signature.output_dtypes}
    return all(not each.is_ref and (can_cross(each) or each.kind in ("resource", "variant")) for each in types)


def _hands_on(signature: Signature) -> bool:
    return signature.spec.name in IDENTITIES or signature.spec.name == "IdentityN"
