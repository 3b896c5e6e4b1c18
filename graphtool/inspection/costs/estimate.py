"""The cost of a model's signature or predictions, for given input shapes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypedDict

import numpy as np

from graphtool.diagnostics import GraphError, UsageError, listing
from graphtool.graph.graph import Graph
from graphtool.graph.node import Output
from graphtool.inference.engine import Inference
from graphtool.inference.executions import executions
from graphtool.inspection.costs.counter import CostCounter, NodeCost
from graphtool.inspection.summary import SCOPE_DEPTH
from graphtool.model.endpoints import Endpoints, is_optional
from graphtool.model.names import Names
from graphtool.model.object_graph.callables import require_no_choice, serving
from graphtool.model.signatures import needed_for, signature_keys
from graphtool.ops.facts import Fact
from graphtool.system.collector import collector_paused
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import Shape, compatible, merge

Sizes = Sequence[int | None] | None


class CostTotals(TypedDict):
    """The sums over some nodes. `activation_bytes` are all that they give, as if none were freed."""

    flops: int
    parameters: int
    activation_bytes: int


class CostSummary(CostTotals):
    """The cost of one step, whose `inputs` have these shapes. A scope includes those inside it.

    `unknown` names the nodes for which the totals are too low: under "sizes" those whose shapes are not known, under
    "loops" those that were counted once in a loop of unknown length, and under "ops" those whose work is hidden.
    """

    signature: str | None
    inputs: dict[str, list[int | None] | None]
    outputs: list[str]
    peak_activation_bytes: int
    by_op: dict[str, CostTotals]
    by_scope: dict[str, CostTotals]
    unknown: dict[str, list[str]]


class _Step(NamedTuple):
    signature: str | None
    inputs: dict[str, Output]
    outputs: dict[str, Output]
    stated: Mapping[Output, Shape]


def cost(graph: Graph, shapes: Mapping[str, Sizes] = {}, *, signature: str | None = None) -> CostSummary:
    """Return the FLOPs, parameters and activation memory of one step, in total, by op and by scope.

    The step is `signature`, or else the default one, or else the likely predictions. `shapes` gives the shapes of
    inputs, by key or by name. An unknown batch size is 1, and a multiply-add is 2. Raises GraphError for a wrong name,
    and for shapes that the graph rejects.

        cost(load("samples/models/digits.pb"), {"pixels": [32, 64]})["flops"]
    """
    step, given, counter = _account(graph, shapes, signature)
    nodes = counter.nodes
    return {
        **_totals(nodes),
        "peak_activation_bytes": counter.peak_bytes(step.outputs.values()),
        "signature": step.signature,
        "inputs": {key: _listed(given[tensor].dims) for key, tensor in step.inputs.items() if tensor in given},
        "outputs": list(step.outputs),
        "by_op": _grouped(nodes, lambda each: [each.node.op]),
        "by_scope": _grouped(nodes, _scopes),
        "unknown": {
            "sizes": [each.path for each in nodes if each.flops is None or each.activation_bytes is None],
            "loops": [each.path for each in nodes if not each.is_counted],
            "ops": counter.unseen,
        },
    }


def node_costs(graph: Graph, shapes: Mapping[str, Sizes] = {}, *, signature: str | None = None) -> list[NodeCost]:
    """Return what `cost` adds up: an entry for each node that computes, in an order in which they can run.

    A node in a function has one for each call that leads to it. A weight belongs to the first node that uses it.
    """
    return _account(graph, shapes, signature)[2].nodes


@collector_paused()
def _account(
    graph: Graph, shapes: Mapping[str, Sizes], signature: str | None
) -> tuple[_Step, dict[Output, Fact], CostCounter]:
    graph = serving(graph, signature)
    names = Names(graph, signature)
    step = _step(graph, names)
    declared, asked = Inference(graph), _asked_shapes(names, step, shapes)
    order = needed_for(step.outputs.values(), [x for x in step.inputs.values() if x in asked or not is_optional(x)])
    read = {*step.outputs.values(), *(tensor for node in order for tensor in node.inputs)}
    given, fits = {}, True
    for tensor in step.inputs.values():
        if tensor in read and (tensor in asked or not is_optional(tensor) or tensor in step.stated):
            known = _refined(declared.fact(tensor).dims, step.stated.get(tensor))
            fits &= compatible(known, asked.get(tensor))
            given[tensor] = _input_fact(tensor, _refined(known, asked.get(tensor)))
    counter = CostCounter(given.items())
    for execution in executions(graph, order, given, use_hints=fits):
        if asked and execution.fault is not None and execution.fault.code == "shape-mismatch":
            raise GraphError.of([execution.fault._replace(hint="the shapes that were given do not fit the graph")])
        counter.add(execution)
    return step, given, counter


def _step(graph: Graph, names: Names) -> _Step:
    if (signature := names.signature) is not None:
        inputs, outputs = (
            {k: graph.output(v) for k, v in side.items()} for side in (signature.inputs, signature.outputs)
        )
        return _Step(signature.key, inputs, outputs, dict.fromkeys(inputs.values()) | signature.input_shapes())
    if keys := signature_keys(graph):
        raise UsageError("no-fetch", "say which signature to count", hint=f"give `signature=` with {listing(keys, 20)}")
    endpoints = Endpoints(graph)
    if not endpoints.predictions():
        require_no_choice(graph)
    inputs, outputs = ({x.name: x for x in side} for side in (endpoints.inputs(), endpoints.predictions()))
    return _Step(None, inputs, outputs, {})


def _asked_shapes(names: Names, step: _Step, shapes: Mapping[str, Sizes]) -> dict[Output, Shape]:
    asked: dict[Output, Shape] = {}
    inputs = set(step.inputs.values())
    for name, shape in shapes.items():
        if (tensor := step.inputs.get(name)) is None:
            place = names.place(name, "inputs")
            tensor = Output(place.node, place.port or 0)
        if tensor not in inputs:
            raise GraphError("unknown-name", f"{name!r} is no input", hint=f"the inputs are {listing(step.inputs, 10)}")
        if any(size is not None and size < -1 for size in shape or ()):
            raise UsageError("bad-value", f"the shape for {name!r} has a negative size")
        asked[tensor] = None if shape is None else tuple(None if size in (None, -1) else size for size in shape)
    return asked


def _refined(shape: Shape, wanted: Shape) -> Shape:
    """Merge a shape with the wanted one.

    What is wanted wins where they differ, so that a model with a fixed batch size can be counted for another.
    """
    return merge(shape, wanted) if compatible(shape, wanted) else wanted


def _input_fact(tensor: Output, shape: Shape) -> Fact:
    dtype = tensor.dtype.base
    if dtype is dtypes.bool_ and not shape:  # A lone flag says whether to train.
        return Fact((), dtype=dtype, value=np.array(False))
    return Fact((1, *shape[1:]) if shape and shape[0] is None else shape, dtype=dtype)


def _listed(shape: Shape) -> list[int | None] | None:
    return None if shape is None else list(shape)


def _scopes(each: NodeCost) -> Iterable[str]:
    return accumulate(each.scope.split("/", SCOPE_DEPTH)[:SCOPE_DEPTH], "{}/{}".format)


def _grouped(nodes: Iterable[NodeCost], keys_of: Callable[[NodeCost], Iterable[str]]) -> dict[str, CostTotals]:
    groups: dict[str, list[NodeCost]] = {}
    for each in nodes:
        for key in keys_of(each):
            groups.setdefault(key, []).append(each)
    return {key: _totals(members) for key, members in groups.items()}


def _totals(nodes: Sequence[NodeCost]) -> CostTotals:
    return {
        "flops": sum(each.flops or 0 for each in nodes),
        "parameters": sum(each.parameters for each in nodes),
        "activation_bytes": sum(each.activation_bytes or 0 for each in nodes),
    }
