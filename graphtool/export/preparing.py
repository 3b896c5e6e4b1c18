"""From any model to a frozen, simplified graph with one signature, whose inputs are placeholders."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError, UsageError, listing
from graphtool.graph.calls import functions_under
from graphtool.graph.effects import writes_state
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.names import free_name
from graphtool.graph.node import Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model.assets import asset_tensors
from graphtool.model.endpoints import Endpoints
from graphtool.model.names import Names
from graphtool.model.serving import add_signature, input_keys
from graphtool.model.signatures import (
    DEFAULT_SIGNATURE,
    SignatureTensors,
    default_signature_key,
    repoint,
    signature_keys,
    unfed_placeholders,
)
from graphtool.model.weights import CheckpointLike
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.ops.facts import Fact
from graphtool.ops.traits import MUTABLE_TABLES, STATIC_TABLES
from graphtool.rewrite.freezing.freeze import Frozen, freeze_with_report
from graphtool.rewrite.freezing.state_as_io import is_state_input
from graphtool.rewrite.optimize import optimize
from graphtool.rewrite.raising.passes import raise_control_flow
from graphtool.tensors.shapes import compatible, merge

_STATE_HINT = "`freeze(state_as_io=True)` makes each such variable an input and an output; export its result"


class Request(NamedTuple):
    """A copy of a model, and the key of the signature in it that is to be exported."""

    graph: Graph
    key: str
    checkpoint: CheckpointLike | None


class Prepared(NamedTuple):
    graph: Graph
    inputs: dict[str, tuple[Output | None, Fact]]  # By key. An input that nothing needs may have no node.
    outputs: dict[str, Output]
    setup: str | None  # The op that fills the tables.
    warnings: list[Diagnostic]
    frozen: Graph  # Before it was simplified, and so with only the names that the model has.


def requested(
    model: Graph,
    signature: str | None,
    inputs: Mapping[str, ElementLike],
    outputs: Mapping[str, ElementLike],
    checkpoint: CheckpointLike | None,
) -> Request:
    """Work out what is meant: the named tensors, else a signature, else the likely outputs and all that they need."""
    taken, given = (
        {key: each if isinstance(each, str) else model.element(each).name for key, each in side.items()}
        for side in (inputs, outputs)
    )
    graph, key = model.clone(), default_signature_key(model) if signature is None else signature
    if not given and key is not None:
        given = SignatureTensors(graph, key).outputs
        if not taken:
            return Request(graph, key, checkpoint)
    elif not given:
        if keys := signature_keys(graph):
            hint = f"give `signature=` one of {listing(keys, 20)}"
            raise UsageError("no-fetch", "the model has several signatures, and none is the default", hint=hint)
        for tensor in Endpoints(graph).predictions():
            given[free_name(tensor.node.name, given)] = tensor.name
    if not taken:
        given = dict(zip(given, Names(graph, key).top_level(given.values(), values=True)))
        known, results = input_keys(graph), list(map(graph.output, given.values()))
        state = filter(is_state_input, ancestors(tensor.node for tensor in results))
        for node in (*unfed_placeholders(results, asset_tensors(graph)), *state):
            taken[free_name(known.get(Output(node), node.name), {*taken, *given})] = node.name
    key = key or DEFAULT_SIGNATURE
    add_signature(graph, taken, given, key)
    return Request(graph, key, checkpoint)


def prepared(request: Request) -> Prepared:
    """Raises GraphError as `freeze` does, and for state that one call would have to leave for the next."""
    graph, key = request.graph.clone(), request.key
    if "" in {*SignatureTensors(graph, key).inputs, *SignatureTensors(graph, key).outputs}:
        hint = "give the keys with `inputs=` and `outputs=`"
        raise GraphError("not-exportable", "an input or an output has an empty key, which ONNX forbids", hint=hint)
    facts = _cut_at_inputs(graph, key)
    frozen = _frozen(graph, key, request.checkpoint)
    graph = frozen.graph
    _take_defaults(graph)
    for node in graph:
        if node.op in STATIC_TABLES | MUTABLE_TABLES and not (
            node.attrs.get("shared_name") or node.attrs.get("use_node_name_sharing")
        ):
            graph.update_node(node, attrs=node.attrs.updated({"shared_name": f"{node.name} alone"}))  # To find it by.
    fed = SignatureTensors(graph, key).inputs
    fetched = SignatureTensors(graph, key).outputs
    graph = simplified(graph, list(fetched.values()))
    if ops := [name for name, tensor in fetched.items() if not graph.node(tensor).outputs]:
        raise GraphError("not-exportable", f"{listing(ops)} is an op to run, but an ONNX model only gives tensors")
    inputs = {name: (graph.output(fed[name]) if fed[name][:-2] in graph else None, facts[name]) for name in fed}
    outputs = {name: graph.output(tensor) for name, tensor in fetched.items()}
    return Prepared(graph, inputs, outputs, frozen.setup, frozen.warnings, frozen.graph)


def simplified(graph: Graph, outputs: Sequence[str]) -> Graph:
    """Return a copy with the default passes applied, and with v1 control flow raised."""
    graph = optimize(graph, outputs)
    tensors = [graph.output(name) for name in outputs if graph.node(name).outputs]
    return optimize(graph, outputs) if raise_control_flow(graph, tensors).made else graph


def _take_defaults(graph: Graph) -> None:
    """An optional placeholder that is left is no input, and so its default can decide conditions."""
    for node in graph:
        if node.op == "PlaceholderWithDefault":
            graph.update_node(node, op="Identity", attrs=NO_ATTRS.updated({"T": Output(node).dtype}))


def _may_update(model: Graph, key: str) -> bool:
    """Whether a step can change a variable. It cannot in the branch of a training flag that is off by default."""
    _take_defaults(graph := model.clone())
    outputs = list(SignatureTensors(graph, key).outputs.values())
    graph = optimize(graph, outputs)
    nodes = list(ancestors(map(graph.node, outputs)))
    nodes += [node for name in functions_under(nodes, graph) for node in graph.library[name].body]
    return any(
        writes_state(node) and any(x.dtype.is_ref or x.dtype.kind == "resource" for x in node.inputs) for node in nodes
    )


def _cut_at_inputs(graph: Graph, key: str) -> dict[str, Fact]:
    """Give each input a plain placeholder with all that is known of its shape, and return that by key."""
    signature, inference = SignatureTensors(graph, key), Inference(graph)
    stated = signature.input_shapes()
    fed = {name: graph.output(tensor) for name, tensor in signature.inputs.items()}
    facts = {}
    for tensor in fed.values():
        dims, declared = inference.fact(tensor).dims, stated.get(tensor)
        facts[tensor] = Fact(merge(dims, declared) if compatible(dims, declared) else dims, dtype=tensor.dtype.base)
    moves = {}
    for tensor, fact in facts.items():
        attrs = NO_ATTRS.updated({"dtype": fact.dtype, "shape": fact.dims}, {"shape": "shape"})
        if tensor.node.op.startswith("Placeholder"):
            graph.update_node(tensor.node, op="Placeholder", inputs=[], attrs=attrs)
            moves[tensor] = tensor
        else:
            moves[tensor] = Output(graph.add_node(graph.unique_name(tensor.node.name), "Placeholder", attrs=attrs))
    graph.redirect({old: new for old, new in moves.items() if old != new})
    repoint(graph, [*signature.definition.inputs.values(), *signature.definition.outputs.values()], moves)
    return {name: facts[tensor] for name, tensor in fed.items()}


def _frozen(graph: Graph, key: str, checkpoint: CheckpointLike | None) -> Frozen:
    try:
        frozen = freeze_with_report(graph, signature=key, checkpoint=checkpoint, fits_one_file=False)
    except GraphError as error:
        found = (
            each._replace(hint=_STATE_HINT) if each.code == "needs-variable" else each for each in error.diagnostics
        )
        raise GraphError.of(found) from None
    if frozen.carried and _may_update(graph, key):
        message = f"each step updates {listing(frozen.carried, 10)} for the next, but an ONNX model keeps no state"
        raise GraphError("needs-variable", message, hint=_STATE_HINT)
    return frozen._replace(warnings=[each for each in frozen.warnings if each.code != "not-saved"])
