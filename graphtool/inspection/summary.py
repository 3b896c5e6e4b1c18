"""The overview of a graph."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, cast

from graphtool import proto
from graphtool.formats.foreign import opencv_companion
from graphtool.graph.colocation import colocated_names
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import asset_files, entries
from graphtool.graph.meta.mentions import tensor_names
from graphtool.graph.xla import xla_marks
from graphtool.inference.engine import Inference
from graphtool.inspection.descriptions import SignatureDescription, Summary, TensorDescription
from graphtool.inspection.executed import executed_nodes
from graphtool.inspection.parameters import count_parameters
from graphtool.inspection.tensors import Description, describe_named, describe_tensor, describe_type, tensor_types
from graphtool.model.endpoints import Endpoints, is_optional
from graphtool.model.object_graph.reader import saved_objects
from graphtool.model.signatures import SignatureTensors, all_signatures, signature_keys
from graphtool.system.collector import collector_paused
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import shape_from_proto

SCOPE_DEPTH = 8


@collector_paused()
def summarize(graph: Graph, *, tensors: bool = False) -> Summary:
    """Return a model's inputs, likely outputs, ops, parameters, scopes and signatures. It may be invalid.

    Only what the inputs and outputs need is inferred, unless `tensors` asks for the types of all.

        summarize(load("samples/models/digits.pb"))["outputs"]
    """
    inference = Inference(graph)
    endpoints = Endpoints(graph)
    inputs, outputs = endpoints.inputs(), endpoints.outputs()
    inference.cover(output.node for output in (*inputs, *outputs))
    ops = Counter(node.op for node in graph)
    library = {name: graph.library.definition(name) for name in graph.library}
    function_ops = {node.op for function in library.values() for node in function.node_def}
    summary = {
        **_provenance(graph),
        "nodes": len(graph),
        "ops": dict(ops.most_common()),
        "unknown_ops": sorted(op for op in ops.keys() | function_ops if graph.library.find_spec(op) is None),
        "functions": len(library),
        "library": {name: _function(function) for name, function in library.items()},
        "inputs": [{**describe_tensor(output, inference), "optional": is_optional(output)} for output in inputs],
        "outputs": [describe_tensor(output, inference) for output in outputs],
        "parameters": count_parameters(graph, endpoints),
        "scopes": _scopes(node.name for node in graph),
        "executed": _executed(graph) if signature_keys(graph) else None,
        "object_functions": {} if signature_keys(graph) else _object_functions(graph),
        "devices": dict(Counter(node.device for node in graph if node.device).most_common()),
        "colocation": _colocation_groups(graph),
        "xla": {"marks": [mark._asdict() for mark in xla_marks(graph)], "modules": _xla_modules(graph, library)},
        "opencv_companion": opencv_companion(graph) is not None,
        **_meta(graph.meta or proto.MetaGraphDef()),
        "signature_keys": signature_keys(graph),
    }
    if tensors:
        summary["tensors"] = tensor_types(graph, inference)
    return cast(Summary, summary)


def describe_signature(graph: Graph, signature: str) -> SignatureDescription:
    """Return the inputs and outputs of a signature. Raises GraphError if the model has none of this key."""
    return _signature(SignatureTensors(graph, signature).definition)


def _provenance(graph: Graph) -> Description:
    origin, info = graph.origin, (graph.meta or proto.MetaGraphDef()).meta_info_def
    tag_sets = [] if graph.meta is None else [list(info.tags)]
    if origin is not None and origin.saved_model is not None:
        tag_sets = [list(entry.meta_info_def.tags) for entry in origin.saved_model.meta_graphs]
        tag_sets[origin.position] = list(info.tags)
    return {
        "format": origin.format if origin else "graphdef" if graph.meta is None else "metagraph",
        "encoding": origin and origin.encoding,
        "packed": origin and origin.packed,
        "other_forms": list(origin.other_forms) if origin else [],
        "versions": {
            "producer": graph.versions.producer,
            "min_consumer": graph.versions.min_consumer,
            "bad_consumers": list(graph.versions.bad_consumers),
            "tensorflow": info.tensorflow_version or None,
        },
        "tags": list(info.tags),
        "meta_graphs": tag_sets,
    }


def _function(function: proto.FunctionDef) -> Description:
    return {
        "nodes": len(function.node_def),
        "inputs": [argument.name for argument in function.signature.input_arg],
        "outputs": [result.name for result in function.signature.output_arg],
    }


def _xla_modules(graph: Graph, library: dict[str, proto.FunctionDef]) -> list[Description]:
    """Return the nodes that hold a whole compiled program, which no count of ops shows."""
    bodies: dict[str | None, Iterable[Any]] = {None: graph, **{name: f.node_def for name, f in library.items()}}
    return [
        {"function": function, "node": node.name}
        for function, nodes in bodies.items()
        for node in nodes
        if node.op == "XlaCallModule"
    ]


def _executed(graph: Graph) -> Description:
    executed = list(executed_nodes(graph))
    ops = Counter(node.op for node, _ in executed)
    return {"nodes": len(executed), "ops": dict(ops.most_common()), "scopes": _scopes(name for _, name in executed)}


def _object_functions(graph: Graph) -> dict[str, Description]:
    if not saved_objects(graph).nodes:
        return {}
    from graphtool.model.object_graph.callables import object_functions

    return {
        name: {
            "inputs": {key: describe_type(*port) for key, port in function.inputs.items()},
            "outputs": {key: describe_type(*port) for key, port in function.outputs.items()},
            "fixed": function.fixed,
        }
        for name, function in object_functions(graph).items()
    }


def _scopes(names: Iterable[str]) -> dict[str, Any]:
    """Return a tree of each scope's `nodes` (at any depth) and inner `scopes`."""
    top: dict[str, Any] = {}
    for path, count in Counter(name.rpartition("/")[0] for name in names).items():
        level = top
        for name in path.split("/", SCOPE_DEPTH)[:SCOPE_DEPTH] if path else ():
            scope = level.get(name) or level.setdefault(name, {"nodes": 0, "scopes": {}})
            scope["nodes"] += count
            level = scope["scopes"]
    return top


def _colocation_groups(graph: Graph) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for node in graph:
        for leader in colocated_names(node.attrs):
            if leader != node.name:
                groups.setdefault(leader, []).append(node.name)
    return groups


def _meta(meta: proto.MetaGraphDef) -> Description:
    return {
        "signatures": {key: _signature(signature) for key, signature in all_signatures(meta).items()},
        "collections": {key: len(entries(collection)) for key, collection in sorted(meta.collection_def.items())},
        "assets": [asset.filename for asset in asset_files(meta)],
    }


def _signature(signature: proto.SignatureDef) -> SignatureDescription:
    return {
        "inputs": {key: _signature_tensor(info) for key, info in sorted(signature.inputs.items())},
        "outputs": {key: _signature_tensor(info) for key, info in sorted(signature.outputs.items())},
        "method": signature.method_name,
    }


def _signature_tensor(info: proto.TensorInfo) -> TensorDescription:
    shape = shape_from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None
    description = describe_named(info.name or None, dtypes.from_enum(info.dtype), shape)
    if info.HasField("coo_sparse") or info.HasField("composite_tensor"):
        description["components"] = list(tensor_names(info))
    return description
