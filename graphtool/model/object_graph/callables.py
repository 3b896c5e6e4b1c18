"""The functions of a SavedModel's objects, such as `model(x)`, and serving one as a signature."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphtool import proto
from graphtool.diagnostics import GraphError, listing
from graphtool.graph.graph import Graph
from graphtool.graph.names import free_name
from graphtool.graph.node import Output
from graphtool.model.assets import asset_reads
from graphtool.model.object_graph.bindings import Bindings
from graphtool.model.object_graph.reader import SIGNATURES, bound_inputs, children, saved_objects, traces_of
from graphtool.model.resources import top_level_resources
from graphtool.model.signatures import put_signature, signature_keys
from graphtool.model.weights import Weights, own_checkpoint
from graphtool.opdefs.values import FunctionRef
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, shape_from_proto

# Keras keeps these for itself. Its layers' own `__call__`s are reached without them.
_INTERNAL = re.compile(r"keras_api|call_and_return_(all_)?conditional_losses|_default_save_signature")
_MAX_DEPTH = 8


class Port(NamedTuple):
    dtype: DType
    shape: Shape


class ObjectFunction(NamedTuple):
    """One trace of a function. `fixed` are the Python arguments that it was traced for, such as `training`."""

    trace: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    fixed: dict[str, str]


def object_functions(graph: Graph) -> dict[str, ObjectFunction]:
    """Return the functions by their paths from the root, such as `encoder.call`, the outermost first.

    A function's further traces are `path_1` and so on, and one that trains never comes before one that does not.
    """
    objects, found = saved_objects(graph), dict[str, ObjectFunction]()
    entered, pending = {0}, [(0, "", 0)] if objects.nodes else []
    for number, prefix, depth in pending:  # It grows while it is read.
        for name, child in children(objects, number).items():
            if child in entered or _INTERNAL.fullmatch(name) or (number, name) == (0, SIGNATURES):
                continue
            entered.add(child)
            item = objects.nodes[child]
            traced = filter(None, (_described(graph, item, trace) for trace in traces_of(item)))
            for index, function in enumerate(sorted(traced, key=lambda each: each.fixed.get("training") == "True")):
                found[free_name(f"{prefix}{name}_{index}" if index else prefix + name, found)] = function
            if item.HasField("user_object") and depth < _MAX_DEPTH:
                pending.append((child, f"{prefix}{name}.", depth + 1))
    return found


def require_no_choice(graph: Graph) -> None:
    """Raise GraphError, with their names, if a model that has no signatures has functions to choose from."""
    if functions := object_functions(graph):
        message = f"the model has no signatures, but its object has the functions {listing(functions, 8)}"
        raise GraphError("no-fetch", message, hint="choose one with `signature=`")


def serving(graph: Graph, key: str | None) -> Graph:
    """Return the graph itself or, if the key names one of its object's functions, a copy that has that signature."""
    if key is None or key in signature_keys(graph) or not saved_objects(graph).nodes:
        return graph
    copy = graph.clone()
    serve_function(copy, key)
    return copy


def serve_function(graph: Graph, key: str | None) -> bool:
    """Add a signature that calls the object's function of this name, unless the model has such a signature already.

    Return whether one was added. Raises GraphError, and then changes nothing, if the model has functions but neither
    they nor its signatures have this name, or if the function uses something that the graph does not hold.

        serve_function(model, "__call__")
    """
    if key is None or key in signature_keys(graph) or not (functions := object_functions(graph)):
        return False
    if key not in functions:
        keys = f"the signatures {listing(signature_keys(graph), 20)} and " if signature_keys(graph) else ""
        hint = f"it has {keys}the functions {listing(functions, 8)}"
        raise GraphError("unknown-signature", f"the model has no signature {key!r}", hint=hint)
    function, stem = functions[key], re.sub(r"[^A-Za-z0-9]+", "_", key).strip("_") or "function"
    bound = _bound_tensors(graph, key, function.trace)
    with graph.adding():
        inputs = {}
        for name, (dtype, shape) in function.inputs.items():
            unique = graph.unique_name(f"{stem}_{re.sub(r'[^A-Za-z0-9_]', '_', name)}")
            inputs[name] = Output(graph.add_node(unique, "Placeholder", attrs={"dtype": dtype, "shape": shape}))
        arguments = [*inputs.values(), *bound]
        attrs = {
            "f": FunctionRef(function.trace, {}),
            "Tin": [tensor.dtype.base for tensor in arguments],
            "Tout": [port.dtype for port in function.outputs.values()],
        }
        call = graph.add_node(graph.unique_name(f"{stem}_call"), "StatefulPartitionedCall", arguments, attrs)
        put_signature(graph, inputs, dict(zip(function.outputs, call.outputs)), key)
    return True


def _bound_tensors(graph: Graph, key: str, trace: str) -> list[Output]:
    """Return the top-level variables, tables, constants and assets that the loader would pass to a function."""
    checkpoint, objects = own_checkpoint(graph), saved_objects(graph)
    resources = Bindings(graph, None if checkpoint is None else Weights(graph, checkpoint)).resources
    handles, assets = top_level_resources(graph), {name: tensor for tensor, name in asset_reads(graph).items()}
    files = [asset.filename for asset in graph.meta.asset_file_def] if graph.meta else []
    tensors = []
    for number in bound_inputs(objects, trace):
        item = objects.nodes[number] if 0 <= number < len(objects.nodes) else proto.SavedObject()
        tensor = None
        if number in resources:
            tensor = Output(handles[resources[number]])
        elif item.HasField("constant") and (constant := graph.get(item.constant.operation)):
            tensor = Output(constant)
        elif item.HasField("asset") and 0 <= item.asset.asset_file_def_index < len(files):
            tensor = assets.get(files[item.asset.asset_file_def_index])
        if tensor is None:
            what = f"{item.WhichOneof('kind') or 'object'} #{number}"
            hint = "`graphtool validate` tells whether the model is whole; else save it again with signatures"
            raise GraphError("bad-signature", f"function {key!r} uses {what}, which the graph does not hold", hint=hint)
        tensors.append(tensor)
    return tensors


def _described(graph: Graph, item: proto.SavedObject, trace: str) -> ObjectFunction | None:
    """Return None for a trace that is missing, or that takes or gives no plain tensors."""
    objects = saved_objects(graph)
    if trace not in graph.library or trace not in objects.concrete_functions:
        return None
    saved, definition = objects.concrete_functions[trace], graph.library.definition(trace)
    arguments = definition.signature.input_arg[: len(definition.signature.input_arg) - len(saved.bound_inputs)]
    spec = item.function.function_spec if item.HasField("function") else item.bare_concrete_function.function_spec
    taken = [leaf for name, value in _arguments(saved, spec) for leaf in _leaves(name, value)]
    inputs = _ports(taken, arguments)
    returned = saved.output_signature
    is_keyed = returned.HasField("dict_value") or returned.HasField("named_tuple_value")
    given = _leaves("" if is_keyed else "output_0" if returned.HasField("tensor_spec_value") else "output", returned)
    outputs = _ports(list(given), definition.signature.output_arg)
    if inputs is None or not outputs:
        return None
    plain = ("bool_value", "int64_value", "float64_value", "string_value")
    fixed = {name: repr(getattr(value, kind)) for name, value in taken for kind in plain if value.HasField(kind)}
    return ObjectFunction(trace, inputs, outputs, fixed)


def _arguments(saved: proto.SavedConcreteFunction, spec: proto.FunctionSpec) -> list[tuple[str, proto.StructuredValue]]:
    """Return the arguments in the order in which the function takes their tensors, each with its Python name."""
    both = saved.canonicalized_input_signature.tuple_value.values
    if len(both) != 2:
        return []
    declared = {pair.key: pair.value for pair in spec.fullargspec.named_tuple_value.values}
    names = [each.string_value for each in declared["args"].list_value.values] if "args" in declared else []
    names = names[1:] if spec.is_method else names
    positional = [(names[i] if i < len(names) else f"args_{i}", x) for i, x in enumerate(both[0].tuple_value.values)]
    return [*positional, *sorted(both[1].dict_value.fields.items(), key=lambda pair: pair[0])]


def _leaves(name: str, value: proto.StructuredValue) -> Iterator[tuple[str, proto.StructuredValue]]:
    """Flatten as `tf.nest` does. The protobuf parser bounds the depth."""
    parts: list[tuple[str, proto.StructuredValue]]
    if value.HasField("dict_value"):
        parts = sorted(value.dict_value.fields.items(), key=lambda pair: pair[0])
    elif value.HasField("named_tuple_value"):
        parts = [(pair.key, pair.value) for pair in value.named_tuple_value.values]
    elif value.HasField("list_value") or value.HasField("tuple_value"):
        items = (*value.list_value.values, *value.tuple_value.values)
        parts = [(f"{name}_{index}", item) for index, item in enumerate(items)]
    else:
        yield name, value
        return
    for key, part in parts:
        yield from _leaves(key, part)


def _ports(
    leaves: list[tuple[str, proto.StructuredValue]], args: Sequence[proto.OpDef.ArgDef]
) -> dict[str, Port] | None:
    """Pair the leaves with a function's arguments or results. A sparse or ragged tensor has one for each component."""
    slots: list[tuple[str, Shape]] = []
    for name, value in leaves:
        if value.HasField("tensor_spec_value"):
            slots.append((name, shape_from_proto(value.tensor_spec_value.shape)))
        elif value.HasField("type_spec_value"):
            count = min(value.type_spec_value.num_flat_components, len(args) + 1)
            slots += [(f"{name}_{index}", None) for index in range(count)]
    types = [dtypes.from_enum(arg.type) for arg in args]
    if len(slots) != len(types) or any(dtype.kind in ("resource", "variant", "invalid") for dtype in types):
        return None
    ports: dict[str, Port] = {}
    for (name, shape), dtype in zip(slots, types):
        ports[free_name(name, ports)] = Port(dtype, shape)
    return ports
