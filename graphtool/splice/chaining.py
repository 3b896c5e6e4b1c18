"""Joining models end to end."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, UsageError, did_you_mean, listing
from graphtool.graph.graph import Graph
from graphtool.graph.names import free_name, short_name
from graphtool.graph.node import Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model import initializers
from graphtool.model.endpoints import Endpoints
from graphtool.model.signatures import (
    DEFAULT_SIGNATURE,
    SignatureTensors,
    default_signature_key,
    put_signature,
    remove_signatures,
    signature_keys,
    stated_shape,
)
from graphtool.splice.importing import ImportOptions, import_graph
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, compatible, format_shape, merge


class End(NamedTuple):
    """An input or an output of one of the models."""

    model: str
    key: str
    tensor: Output
    shape: Shape
    default: proto.TensorProto | None = None

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype.base

    def __str__(self) -> str:
        return f"{self.key!r} of {self.model} ({self.dtype} {format_shape(self.shape)})"


class Chained(NamedTuple):
    """A chain of models, with the `joints` between them and the ends that its signature has."""

    graph: Graph
    joints: list[tuple[End, End]]  # Each output, with the input that it feeds.
    inputs: dict[str, End]
    outputs: dict[str, End]


def chain(models: Iterable[Graph], input_map: Mapping[str, str] = {}, keep: Iterable[str] = ()) -> Graph:
    """Return one model in which each model's outputs feed the next, each on its own variables, tables and assets.

    Its signature "serving_default" takes the inputs that are still open, and gives the last model's outputs and the
    earlier ones in `keep`. Equal keys are connected, or else the only output to the only input. `input_map` connects
    others, from an input's key to the key of an earlier output or input. A graph without a signature takes part with
    its placeholders and likely outputs. Raises GraphError if keys, dtypes or shapes do not fit.

        save(chain([load("features"), load("head")]), "classifier")
    """
    return chain_with_report(models, input_map, keep).graph


def chain_with_report(models: Iterable[Graph], input_map: Mapping[str, str] = {}, keep: Iterable[str] = ()) -> Chained:
    """Do as `chain` does, and also tell what was connected."""
    graphs = [models] if isinstance(models, Graph | str) else list(models)
    if len(graphs) < 2 or not all(isinstance(graph, Graph) for graph in graphs):
        raise UsageError("bad-argument", "a chain takes a list of two or more graphs")
    result = Graph()
    result.meta = proto.MetaGraphDef()
    chained = Chained(result, [], {}, {})
    earlier: dict[str, End] = {}
    previous: dict[str, End] = {}
    unused = dict(input_map)
    for position, graph in enumerate(graphs, 1):
        name = _name_of(graph, position)
        inputs, outputs = _ends(graph, name)
        feeding = _connect(previous, inputs, {**chained.inputs, **earlier, **previous}, input_map) if previous else {}
        chained.joints.extend((given, inputs[key]) for key, given in feeding.items())
        unused = {key: other for key, other in unused.items() if key not in feeding or feeding[key].key != other}
        still_open = [end for key, end in inputs.items() if key not in feeding]
        options = ImportOptions(
            prefix=name,
            input_map={inputs[key].tensor.name: given.tensor for key, given in feeding.items()},
            returns=[end.tensor.name for end in (*still_open, *outputs.values())],
            rename_functions=True,
            prune=True,
        )
        ends = [*still_open, *outputs.values()]
        returned = import_graph(_serving_part(graph, [end.tensor for end in ends]), result, options).returned
        moved = [end._replace(tensor=result.output(tensor)) for end, tensor in zip(ends, returned)]
        for end in moved[: len(still_open)]:
            chained.inputs[free_name(end.key, chained.inputs)] = end
        earlier |= previous
        previous = {end.key: end for end in moved[len(still_open) :]}
    _refuse_unused(unused, graphs)
    chained.outputs.update(previous)
    for key in dict.fromkeys([keep] if isinstance(keep, str) else keep):
        if key not in earlier and key not in previous:
            hint = did_you_mean(key, earlier) or f"the earlier outputs are {listing(earlier, 20)}"
            raise GraphError("unknown-name", f"there is no output {key!r} to keep", hint=hint)
        if key in earlier:
            chained.outputs[free_name(key, chained.outputs)] = earlier[key]
    _serve(chained)
    return chained


def _name_of(graph: Graph, position: int) -> str:
    """Return the scope for a model: its file's or folder's name, past any version number."""
    path = graph.origin and graph.origin.path
    names = [] if path is None else [path.name.partition(".")[0], *(folder.name for folder in path.parents)]
    telling = (name for name in names if name != "saved_model" and not name.isdigit())
    return re.sub(r"[^A-Za-z0-9_-]", "_", next(telling, "")).strip("_-") or f"model_{position}"


def _ends(graph: Graph, name: str) -> tuple[dict[str, End], dict[str, End]]:
    inference = Inference(graph)
    if not (keys := signature_keys(graph)):
        endpoints = Endpoints(graph)
        given = endpoints.outputs()
        needed = ancestors(tensor.node for tensor in given)
        taken = [tensor for tensor in endpoints.inputs() if tensor.node in needed and not tensor.node.inputs]
        sides = ([End(name, short_name(x.name), x, inference.fact(x).dims) for x in side] for side in (taken, given))
    elif (key := default_signature_key(graph)) is None:
        hint = f"choose one of {listing(keys, 10)} with `keep_only_signature`"
        raise GraphError("unknown-signature", f"{name} has several signatures, and none is the default", hint=hint)
    else:
        signature = SignatureTensors(graph, key)
        sides = (_signature_ends(signature, side, name, inference) for side in ("inputs", "outputs"))
    inputs, outputs = ({end.key: end for end in side} for side in sides)
    if not outputs:
        raise GraphError("no-fetch", f"{name} has no outputs")
    return inputs, outputs


def _signature_ends(signature: SignatureTensors, side: str, model: str, inference: Inference) -> list[End]:
    ends, definition = [], signature.definition
    for key, name in getattr(signature, side).items():
        tensor, infos = signature.graph.output(name), getattr(definition, side)
        shape, stated = inference.fact(tensor).dims, stated_shape(infos[key]) if key in infos else None
        default = definition.defaults[key] if side == "inputs" and key in definition.defaults else None
        ends.append(End(model, key, tensor, merge(shape, stated) if compatible(shape, stated) else shape, default))
    return ends


def _connect(
    previous: dict[str, End], inputs: dict[str, End], known: dict[str, End], input_map: Mapping[str, str]
) -> dict[str, End]:
    """Return what feeds each connected input. Raises GraphError if nothing is connected, or something does not fit."""
    feeding = {key: previous[key] for key in inputs if key in previous}
    feeding |= {key: known[other] for key, other in input_map.items() if key in inputs and other in known}
    if not any(end in previous.values() for end in feeding.values()):
        open_keys = [key for key in inputs if key not in feeding]
        misspelt = [key for key, other in input_map.items() if key in inputs and other not in known]
        if len(previous) != 1 or len(open_keys) != 1 or misspelt:
            raise _unconnected(previous, inputs, input_map, misspelt)
        (feeding[open_keys[0]],) = previous.values()
    faults = [
        Diagnostic(
            "shape-mismatch" if given.dtype is inputs[key].dtype else "type-mismatch",
            f"the output {given} cannot feed the input {inputs[key]}",
            hint=None
            if given.dtype is inputs[key].dtype
            else f"have {key!r} take {given.dtype} with `edited(dtypes=...)`, which adds a cast",
        )
        for key, given in feeding.items()
        if given.dtype is not inputs[key].dtype or not compatible(given.shape, inputs[key].shape)
    ]
    if faults:
        raise GraphError.of(faults)
    return feeding


def _unconnected(
    previous: dict[str, End], inputs: dict[str, End], input_map: Mapping[str, str], misspelt: list[str]
) -> GraphError:
    first, second = next(iter(previous.values())), next(iter(inputs.values()), None)
    if second is None:
        return GraphError("bad-mapping", f"the model after {first.model} has no inputs")
    sides = f"{first.model} gives {listing(previous, 20)}, and {second.model} takes {listing(inputs, 20)}"
    if misspelt:
        return GraphError("unknown-name", f"no earlier model has the key {input_map[misspelt[0]]!r}: {sides}")
    return GraphError(
        "bad-mapping",
        f"nothing says how to connect the models: {sides}",
        hint=f"give `input_map=`, as in `input_map=` {second.key}={first.key}",
    )


def _refuse_unused(unused: Mapping[str, str], graphs: list[Graph]) -> None:
    for key, other in unused.items():
        ends = [_ends(graph, _name_of(graph, position)) for position, graph in enumerate(graphs, 1)]
        takes, gives = [key for each, _ in ends[1:] for key in each], [key for _, each in ends[:-1] for key in each]
        message = f"no model has the input {key!r} after one with the output {other!r}"
        raise GraphError(
            "unknown-name", message, hint=f"the inputs are {listing(takes, 20)}, and the outputs {listing(gives, 20)}"
        )


def _serving_part(graph: Graph, ends: list[Output]) -> Graph:
    """Return a copy whose init op fills all that its ends use. As a model, even a bare graph keeps its state apart."""
    part = graph.clone()
    part.meta = part.meta or proto.MetaGraphDef()
    ops = [
        *initializers.init_ops(part),
        *initializers.table_setup(part, ancestors(part[end.node.name] for end in ends)),
    ]
    remove_signatures(part, signature_keys(part))
    initializers.run_on_load(part, ops)
    return part


def _serve(chained: Chained) -> None:
    graph = chained.graph
    assert graph.meta is not None
    graph.meta.meta_info_def.ClearField("tags")
    inputs, outputs = ({key: end.tensor for key, end in side.items()} for side in (chained.inputs, chained.outputs))
    put_signature(graph, inputs, outputs)
    defaults = SignatureTensors(graph, DEFAULT_SIGNATURE).definition.defaults
    for key, end in chained.inputs.items():
        if end.default is not None:
            defaults[key].CopyFrom(end.default)
