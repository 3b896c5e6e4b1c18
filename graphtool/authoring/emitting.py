"""Where every op ends up: as a node of the graph at hand, or run at once if there is none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, cast

from graphtool import proto
from graphtool.authoring import eager
from graphtool.authoring.errors import BuildError
from graphtool.authoring.symbolic import Built, Operation, SymbolicTensor
from graphtool.authoring.tensors import EagerTensor, Tensor
from graphtool.authoring.traced.func_graph import FuncGraph, out_of_scope
from graphtool.diagnostics import GraphError
from graphtool.graph.colocation import colocation_attr
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.graph.scopes import activated, active_graph, current_scope, scoped_name
from graphtool.opdefs.registry import find_op
from graphtool.opdefs.spec import OpSpec, Signature
from graphtool.ops.binding import grouped
from graphtool.ops.traits import VALUE_READS
from graphtool.tensors.codec import store_tensor

OpCallback = Callable[..., Sequence[Tensor] | None]
_callbacks: ContextVar[tuple[OpCallback, ...]] = ContextVar("op_callbacks", default=())


class Emitted(NamedTuple):
    outputs: Sequence[Tensor]
    operation: Operation | None  # None where the op has run.


def add_op_callback(callback_fn: OpCallback) -> None:
    """Have `callback_fn(op_type, inputs, attrs, outputs, op_name=, graph=)` called after each op of this thread.

    `attrs` alternates names and values; `graph` is None for an op that ran at once. If it returns tensors, the caller
    gets those in place of the outputs. Ops that a callback builds call no callbacks.
    """
    if not callable(callback_fn):
        raise BuildError("bad-argument", f"an op callback must be callable, but is {callback_fn!r}")
    _callbacks.set(tuple(dict.fromkeys((*_callbacks.get(), callback_fn))))


def remove_op_callback(callback_fn: OpCallback) -> None:
    """Stop calling a callback that this thread has added."""
    if callback_fn not in _callbacks.get():
        raise BuildError("bad-argument", f"{callback_fn!r} has not been added as an op callback")
    _callbacks.set(tuple(callback for callback in _callbacks.get() if callback != callback_fn))


def graph_for(values: Iterable[Any]) -> Graph | None:
    """Return the graph for an op on these values: the active one, else that of a tensor among them, else none."""
    if (graph := active_graph()) is not None:
        return graph
    for value in values:
        graph = graph_for(value) if type(value) in (list, tuple) else getattr(value, "graph", None)
        if isinstance(graph, Graph) and not isinstance(graph, FuncGraph):
            return graph
    return None


@contextmanager
def building_in(graph: Graph | None) -> Iterator[None]:
    """Make a graph the active one. If the block fails, take back the constants and reads that it added."""
    count = 0 if graph is None else len(graph)
    try:
        with activated(graph):
            yield
    except GraphError:
        if graph is not None and len(graph) > count:
            graph.remove_nodes(graph.nodes_from(count))
        raise


def reached(tensor: Tensor, name: str | None = None) -> Tensor:
    """Return the tensor as the active graph can read it: itself, a capture or a constant."""
    graph = active_graph()
    if isinstance(graph, FuncGraph):
        return graph.capture(tensor)
    if isinstance(tensor, EagerTensor):
        return tensor if graph is None else constant_node(tensor, name)
    assert isinstance(tensor, SymbolicTensor)
    if tensor.graph is not graph:
        raise out_of_scope(tensor, graph)
    return tensor


def constant_node(tensor: EagerTensor, name: str | None) -> Tensor:
    """Add a Const to the active graph."""
    if tensor.dtype.kind in ("resource", "variant"):
        hint = "make it within `with graph.as_default():`, or use it in a graphtool.function"
        raise BuildError("out-of-scope", "a variable or other state made outside any graph is out of scope", hint=hint)
    spec = cast(OpSpec, find_op("Const"))
    attrs = spec.make_attrs({"dtype": tensor.dtype, "value": store_tensor(tensor.array, tensor.dtype)})
    return emit(spec.signature(attrs), [], scoped_name(active_graph(), name or "Const")).outputs[0]


def emit(
    signature: Signature, inputs: Sequence[Tensor], name: str, functions: Sequence[proto.FunctionDef] = ()
) -> Emitted:
    """Build or run an op whose inputs are of the right dtypes. `functions` are those that its attrs need."""
    graph = active_graph()
    if isinstance(graph, FuncGraph) and _reads_outside(graph, signature, inputs):
        with building_in(graph.outer_graph):
            (value,) = emit(signature, inputs, scoped_name(graph.outer_graph, signature.spec.name)).outputs
        return Emitted([graph.capture(value)], None)
    inputs = list(map(reached, inputs))
    if graph is None:
        emitted = Emitted(eager.run_op(signature, cast(list[EagerTensor], inputs), functions), None)
    else:
        node = _add_node(graph, signature, cast(list[SymbolicTensor], inputs), name, functions)
        emitted = Emitted(list(map(SymbolicTensor.of, node.outputs)), Operation.of(node))
    return _after_callbacks(emitted, signature, inputs, name) if _callbacks.get() else emitted


def _reads_outside(graph: FuncGraph, signature: Signature, inputs: Sequence[Tensor]) -> bool:
    is_read = graph.capture_by_value and signature.spec.name in VALUE_READS
    return is_read and all(getattr(tensor, "graph", None) is not graph for tensor in inputs)


def _add_node(
    graph: Graph,
    signature: Signature,
    inputs: Sequence[SymbolicTensor],
    name: str,
    functions: Sequence[proto.FunctionDef],
) -> Node:
    scope, attrs = current_scope(graph), signature.attrs
    for arg, given in zip(signature.spec.inputs, grouped(inputs, signature.input_lengths)):
        if arg.is_ref:
            for tensor in given[:1] if isinstance(given, list) else [given]:
                scope = scope.colocated_with(tensor.node)
    if scope.partners:
        attrs = attrs.updated({"_class": colocation_attr(scope.colocation_group())})
    for definition in functions:
        if definition.signature.name not in graph.library:
            graph.library.put(definition)
    waits_for = scope.control_inputs(tensor.node for tensor in inputs)
    node = graph.add_node(name, signature.spec.name, [x.output for x in inputs], attrs, waits_for, scope.device)
    if fault := graph.attachment(Built).inference.cover([node]).faults.get(node):
        raise GraphError.of([fault])
    for block in scope.controllers:
        block.built.add(node)
    return node


def _after_callbacks(emitted: Emitted, signature: Signature, inputs: Sequence[Tensor], name: str) -> Emitted:
    op, outputs, callbacks = signature.spec.name, emitted.outputs, _callbacks.get()
    attrs = tuple(item for pair in signature.attrs.items() for item in pair)
    token = _callbacks.set(())
    try:
        for callback in callbacks:
            others = callback(op, tuple(inputs), attrs, tuple(outputs), op_name=name, graph=active_graph())
            if others is not None and len(others) != len(outputs):
                message = f"an op callback returned {len(others)} tensors for {op}, which has {len(outputs)}"
                raise BuildError("bad-argument", message)
            outputs = outputs if others is None else others
    finally:
        _callbacks.reset(token)
    return Emitted(outputs, emitted.operation)
