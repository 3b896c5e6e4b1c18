"""The step that is run for each batch: what it fetches, and what it wants of a row."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from graphtool.diagnostics import GraphError, UsageError, did_you_mean, listing
from graphtool.graph.graph import Graph
from graphtool.graph.names import short_name
from graphtool.graph.node import Node, Output
from graphtool.model.assets import asset_paths
from graphtool.model.endpoints import Endpoints
from graphtool.model.names import Names, resolved
from graphtool.model.resources import with_callees
from graphtool.model.signatures import SignatureTensors
from graphtool.ops import traits
from graphtool.runtime.feeding.example_feeds import example_parsers, sequence_parsers
from graphtool.runtime.feeding.examples import parsed_features
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.runtime.job import Job
from graphtool.runtime.planning.pruning import Pruned
from graphtool.scoring.reading.rows import WHOLE_RECORD, Field
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import Shape, compatible, merge

_CHANGING_STATE = traits.UPDATES | traits.TABLE_IMPORTS | traits.GENERATOR_DRAWS | traits.TABLE_UPDATES


class Request(NamedTuple):
    """What the caller asks of the model, by name."""

    signature: str | None
    fetches: Sequence[str]
    feeds: Mapping[str, Any]
    setup: Sequence[str]
    columns: Mapping[str, tuple[str, ...]]
    keep: Sequence[str]


class Input(NamedTuple):
    """A tensor that rows are fed to. One that takes Examples has the `features` that the model parses."""

    tensor: Output
    field: Field
    features: tuple[Field, ...] | None = None
    takes_sequences: bool = False


class Step:
    """A request in terms of top-level tensors, which may be those of a copy of the model whose calls are inlined."""

    def __init__(self, model: Graph, request: Request) -> None:
        job, signature = (
            Job(model, request.fetches, signature=request.signature),
            Names(model, request.signature).signature,
        )
        names, runs_signature = job.fetches, job.signature is not None
        job.require_values()
        wanted = [*(job.output_name(name) or name for name in names), *request.setup]
        graph, found = resolved(model, wanted, signature=request.signature, values=True)
        keys = signature.inputs if signature is not None and runs_signature else {}
        given = [keys.get(name, name) for name in request.feeds]
        self.graph, fed = resolved(graph, given, "inputs", signature=request.signature)
        elements = {name: self.graph.element(each) for name, each in zip(names, found)}
        self.outputs = {name: each for name, each in elements.items() if isinstance(each, Output)}
        self.ops = [each for each in elements.values() if isinstance(each, Node)]
        self.setup = list(map(self.graph.node, found[len(names) :]))
        self.feeds = dict(zip(map(self.graph.output, fed), request.feeds.values()))
        self.kept = [Field(name, None) for name in dict.fromkeys(request.keep)]
        self.inputs, nodes = self._find_inputs(signature, request.columns, runs_signature=runs_signature)
        self.changes_state = any(map(_changes_state, with_callees(self.graph, nodes)))
        self._require_usable(request.columns)

    def _find_inputs(
        self, signature: SignatureTensors | None, columns: Mapping[str, tuple[str, ...]], *, runs_signature: bool
    ) -> tuple[list[Input], list[Node]]:
        """Return what the fetches read, and the nodes that they run."""
        graph, shapes = self.graph, StaticShapes(self.graph)
        keys = {graph.output(name): key for key, name in signature.inputs.items()} if signature else {}
        stated = {graph.output(t.name): shape for t, shape in signature.input_shapes().items()} if signature else {}
        defaults = {graph.output(name): value for name, value in signature.defaults().items()} if signature else {}
        if not runs_signature:
            keys |= {tensor: short_name(tensor.name) for tensor in Endpoints(graph).inputs() if tensor not in keys}
        given = {*self.feeds, *asset_paths(graph)}
        cuts = [tensor for tensor in keys if tensor.node.op != "PlaceholderWithDefault"]
        nodes = Pruned(graph, [*given, *cuts], list(self.outputs.values()), self.ops).nodes
        read = {*self.outputs.values(), *(tensor for node in nodes for tensor in node.inputs)}
        read.update(Output(node) for node in nodes if node.op in traits.PLACEHOLDERS)
        keys |= {Output(n): n.name for n in nodes if n.op in traits.PLACEHOLDERS and Output(n) not in keys}
        self.defaults = {tensor: value for tensor, value in defaults.items() if tensor not in given}
        inputs = []
        for tensor, key in keys.items():
            if tensor in read and tensor not in given:
                if signature and key in signature.inputs and key not in signature.definition.inputs:
                    message = f"input {key.partition('/')[0]!r} is sparse or ragged, so no column can be fed to it"
                    raise GraphError("bad-feed", message, hint="use a signature that parses tf.Examples")
                shape = shapes.of(tensor)
                shape = merge(shape, stated.get(tensor)) if compatible(shape, stated.get(tensor)) else shape
                is_required = tensor not in defaults and tensor.node.op != "PlaceholderWithDefault"
                inputs.append(_input(tensor, key, shape, columns, is_required=is_required))
        return inputs, nodes

    def _require_usable(self, columns: Mapping[str, tuple[str, ...]]) -> None:
        if not self.inputs:
            hint = "fetch something that depends on an input, and leave that input out of `feeds=`"
            raise UsageError("bad-argument", "the fetches read no input that the records could give", hint=hint)
        known = [field.key for each in self.inputs for field in (each.field, *(each.features or ()))]
        for key in columns:
            if key not in known:
                hint = did_you_mean(key, known) or f"they read {listing(known, 20)}"
                raise GraphError("unknown-name", f"the fetches read no input or feature {key!r}", hint=hint)
        for field in self.kept:
            if field.key in self.outputs:
                raise UsageError("duplicate-name", f"{field.key!r} is both an output and a column to keep")


def _input(
    tensor: Output, key: str, shape: Shape, columns: Mapping[str, tuple[str, ...]], *, is_required: bool
) -> Input:
    field = Field(key, tensor.dtype.base, shape, is_required, columns.get(key, ()), shape)
    parsers = example_parsers(tensor) if field.dtype is dtypes.string else []
    sequences = sequence_parsers(tensor) if field.dtype is dtypes.string else []
    if not (parsers or sequences):
        return Input(tensor, field)
    if shape is None and all(parser.op.startswith("ParseSingle") for parser in (*parsers, *sequences)):
        field = field._replace(shape=(), declared=())
    if sequences:
        return Input(tensor, field, takes_sequences=True)
    features: dict[str, Field] = {}
    for name, dtype, dims, is_needed in (each for parser in parsers for each in parsed_features(parser)):
        if is_needed or name not in features:
            features[name] = Field(name, dtype, dims, is_needed, columns.get(name, ()))
    if field.columns and key not in features:  # The column holds Examples that are serialized already.
        return Input(tensor, field)
    return Input(tensor, field._replace(columns=(WHOLE_RECORD,)), tuple(features.values()))


def _changes_state(node: Node) -> bool:
    return node.op in _CHANGING_STATE and not (node.inputs and node.inputs[0].node.op == "TemporaryVariable")
