"""From a model.json to a graph, with its weights, its signature and the initializer of its tables."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from graphtool import proto
from graphtool.diagnostics import GraphError
from graphtool.formats import foreign, textual
from graphtool.formats.source import read_bytes
from graphtool.formats.tfjs.initializer import merge_initializer
from graphtool.formats.tfjs.lowering import lower
from graphtool.formats.tfjs.weights import malformed, read_weights
from graphtool.graph.graph import Graph
from graphtool.graph.names import split_name
from graphtool.inference.engine import Inference
from graphtool.model.initializers import TABLE_INITIALIZERS_KEY
from graphtool.model.signatures import (
    DEFAULT_SIGNATURE,
    PREDICT,
    find_output,
    store_signature,
    tensor_info,
    unfed_placeholders,
)
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import encode_tensor

Json = dict[str, Any]


def decode_model(document: Json, folder: Path | None) -> Graph:
    """Return the graph of a model.json whose shards lie in `folder`. Raises FileError for a layers model."""
    topology = document.get("modelTopology")
    is_layers = isinstance(topology, dict) and not {"model_config", "class_name"}.isdisjoint(topology)
    if is_layers or document.get("format") == "layers-model":
        raise foreign.LAYERS_MODEL.error()
    graph_def = _graph_def(topology, "modelTopology")
    weights = read_weights(document.get("weightsManifest") or [], folder)
    _complete(graph_def, weights)
    metadata = document.get("userDefinedMetadata")
    signature = (metadata.get("signature") if isinstance(metadata, dict) else None) or document.get("signature")
    inputs, outputs = _entries(signature, "inputs"), _entries(signature, "outputs")
    setup = []
    if document.get("modelInitializer"):
        initializer = _graph_def(document["modelInitializer"], "modelInitializer")
        _complete(initializer, weights)
        made = _by_resource(_entries(document.get("initializerSignature"), "outputs"))
        handles = {name: made[resource] for resource, name in _by_resource(inputs).items() if resource in made}
        setup = merge_initializer(graph_def, initializer, handles)
        inputs = {key: info for key, info in inputs.items() if split_name(info["name"])[0] not in handles}
    del weights
    graph = Graph.from_graph_def(graph_def)
    if outputs or setup:
        graph.meta = proto.MetaGraphDef()
        if outputs:
            store_signature(graph, DEFAULT_SIGNATURE, _signature(graph, inputs, outputs))
        if setup:
            graph.meta.collection_def[TABLE_INITIALIZERS_KEY].node_list.value.extend(setup)
    return graph


def decode_early_model(data: bytes, folder: Path) -> Graph:
    """Return the graph of a model from before TensorFlow.js 1.0: a binary GraphDef, with a manifest beside it."""
    try:
        graph_def = proto.GraphDef.FromString(data)
    except DecodeError:
        raise foreign.damaged(data) from None
    file = folder / "weights_manifest.json"
    manifest = textual.parse_json(textual.decode_text(read_bytes(file))) if file.is_file() else []
    _complete(graph_def, read_weights(manifest, folder))
    return Graph.from_graph_def(graph_def)


def _graph_def(topology: Any, key: str) -> proto.GraphDef:
    if not isinstance(topology, dict) or not isinstance(topology.get("node"), list):
        raise malformed(f"`{key}` has no list of nodes")
    _spell_bytes(topology)
    return proto.GraphDef.FromString(textual.json_to_binary(topology, proto.GraphDef, ignore_unknown=True))


def _spell_bytes(topology: Json) -> None:
    """Early converters wrote a string attr as a list of its bytes, where protobuf wants base64."""
    from base64 import b64encode

    def spelt(value: Any) -> Any:
        is_bytes = isinstance(value, list) and all(type(byte) is int and 0 <= byte < 256 for byte in value)
        return b64encode(bytes(value)).decode() if is_bytes else value

    for node in topology["node"]:
        attrs = node.get("attr") if isinstance(node, dict) else None
        for attr in attrs.values() if isinstance(attrs, dict) else ():
            match attr:
                case {"s": value}:
                    attr["s"] = spelt(value)
                case {"list": {"s": list(values)}}:
                    values[:] = map(spelt, values)


def _complete(graph_def: proto.GraphDef, weights: Mapping[str, Array]) -> None:
    """Make a graph one that TensorFlow runs."""
    stored = [_restore_names(function) for function in graph_def.library.function]
    lower(graph_def)
    _fill(graph_def.node, weights, {})
    for function, stored_names in zip(graph_def.library.function, stored):
        _fill(function.node_def, weights, stored_names)


def _restore_names(function: proto.FunctionDef) -> dict[str, str]:
    """Take the function's name off its constants, and return their names in the manifest.

    The converter puts it there, but overlooks the results and control inputs, and gives it to inputs that only start
    like a constant's name.
    """
    prefix = f"{function.signature.name}/"
    stored = {node.name.removeprefix(prefix): node.name for node in function.node_def if node.op == "Const"}
    others = {node.name for node in function.node_def if node.op != "Const"}
    if not others.isdisjoint(stored):
        return {}

    def restored(name: str) -> str:
        return name if name.partition(":")[0] in others else name.removeprefix(prefix)

    for node in function.node_def:
        node.name, node.input[:] = restored(node.name), list(map(restored, node.input))
    function.ret.update({key: restored(name) for key, name in function.ret.items()})
    return stored


def _fill(nodes: Iterable[proto.NodeDef], weights: Mapping[str, Array], stored_names: Mapping[str, str]) -> None:
    for node in nodes:
        if node.op != "Const":
            continue
        tensor, array = node.attr["value"].tensor, weights.get(stored_names.get(node.name, node.name))
        if array is not None:
            dtype = _declared_dtype(node, array)
            tensor.CopyFrom(encode_tensor(array, dtype))
            node.attr["dtype"].type = dtype.enum
        elif not _has_values(tensor) and all(dim.size for dim in tensor.tensor_shape.dim):  # It would read as zeros.
            raise malformed(f"the constant {node.name!r} has no weight in the manifest")


def _declared_dtype(node: proto.NodeDef, array: Array) -> dtypes.DType:
    """The shards hold 32-bit numbers only, while the graph keeps its int64, float16 and float64."""
    stored = dtypes.as_dtype(array.dtype)
    declared = dtypes.from_enum(node.attr["dtype"].type or node.attr["value"].tensor.dtype or stored.enum)
    if declared.kind != stored.kind:
        raise malformed(f"the constant {node.name!r} is {declared}, but its weight is {stored}")
    return declared


def _has_values(tensor: proto.TensorProto) -> bool:
    return any(field.name == "tensor_content" or field.name.endswith("_val") for field, _ in tensor.ListFields())


def _entries(signature: Any, role: str) -> dict[str, Json]:
    entries = (signature.get(role) or {}) if isinstance(signature, dict) else signature or {}
    if not isinstance(entries, dict) or not all(
        isinstance(info, dict) and isinstance(info.get("name"), str) for info in entries.values()
    ):
        raise malformed(f"a signature's `{role}` must map keys to tensors with a `name`")
    return entries


def _by_resource(entries: dict[str, Json]) -> dict[str, str]:
    """Return the nodes that stand for a table, by the number that links the initializer to the graph."""
    return {str(info["resourceId"]): split_name(info["name"])[0] for info in entries.values() if "resourceId" in info}


def _signature(graph: Graph, inputs: dict[str, Json], outputs: dict[str, Json]) -> proto.SignatureDef:
    """The converter lists inputs that it has removed. Of a frozen graph it lists none, and no dtypes."""
    stated = {"inputs": {key: info for key, info in inputs.items() if find_output(graph, info["name"])}}
    data = textual.json_to_binary(stated | {"outputs": outputs}, proto.SignatureDef, ignore_unknown=True)
    signature = proto.SignatureDef.FromString(data)
    signature.method_name = PREDICT
    if not inputs:
        fetched = filter(None, (find_output(graph, info.name) for info in signature.outputs.values()))
        for node in unfed_placeholders(fetched, ()):
            signature.inputs[node.name].name = node.name
    inference = Inference(graph)
    for info in (*signature.inputs.values(), *signature.outputs.values()):
        if not info.dtype and (tensor := find_output(graph, info.name)):
            with suppress(GraphError):  # Loading never judges.
                info.CopyFrom(tensor_info(tensor, inference))
    return signature
