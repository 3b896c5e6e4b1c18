"""What a MetaGraph says of its graph: signatures, the saver, init ops, assets and collections."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from graphtool import proto
from graphtool.diagnostics import Diagnostic, did_you_mean, listing, plural
from graphtool.graph.graph import Graph
from graphtool.graph.mentions import mentioned_nodes, tensor_names
from graphtool.graph.meta_collections import asset_files
from graphtool.graph.names import split_name
from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model.signatures import callable_signatures, find_output
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import compatible, format_shape, shape_from_proto
from graphtool.validate.grouping import warning

_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
# Each of these costs a pass over the graph, and a small file can ask for very many.
_GUESSES = 10
_SIGNATURES_TRACED = 32


def entry_points(graph: Graph) -> list[Node] | None:
    """Return the nodes that signatures fetch and that loading runs, or None if the graph does not say."""
    meta = graph.meta
    if meta is None or not (meta.signature_def or meta.HasField("object_graph_def")):
        return None
    outputs = (info for signature in meta.signature_def.values() for info in signature.outputs.values())
    names = [*(name for info in outputs for name in tensor_names(info)), *_init_op_names(meta)]
    return [node for name in sorted(names) if (node := graph.get(split_name(name)[0]))]


def _init_op_names(meta: proto.MetaGraphDef) -> list[str]:
    present = (meta.collection_def[key] for key in _INIT_COLLECTIONS if key in meta.collection_def)
    return [name for collection in present for name in collection.node_list.value]


def meta_faults(graph: Graph, inference: Inference) -> Iterator[Diagnostic]:
    if graph.meta is None:
        return
    # An input that names a missing node has its finding already.
    reported = {node.name for node in graph.missing_nodes()}
    yield from _dangling_names(graph, graph.meta, reported)
    for key, signature in callable_signatures(graph).items():
        for role, infos in (("input", signature.inputs), ("output", signature.outputs)):
            for name, info in sorted(infos.items()):
                yield from _misdescribed(f"{role} {name!r} of signature {key!r}", info, inference)
    for key, signature in islice(callable_signatures(graph).items(), _SIGNATURES_TRACED):
        yield from _unfed_placeholders(graph, key, signature)
    if stale := [name for name in mentioned_nodes(graph.meta) if name and name not in graph and name not in reported]:
        message = f"the MetaGraph mentions {plural(len(stale), 'node')} that the graph lacks: {listing(stale, 5)}"
        yield warning("stale-mention", message, "`import_meta_graph` may refuse it; export the model again")


def _needed_names(meta: proto.MetaGraphDef) -> Iterator[tuple[str, str]]:
    """Yield each name that loading or calling the model looks up, after what it is for."""
    for key, signature in sorted(meta.signature_def.items()):
        for role, infos in (("input", signature.inputs), ("output", signature.outputs)):
            for name, info in sorted(infos.items()):
                yield from ((f"{role} {name!r} of signature {key!r}", tensor) for tensor in tensor_names(info))
    yield from (("the init op", name) for name in _init_op_names(meta))
    yield from ((f"the asset {asset.filename!r}", asset.tensor_info.name) for asset in asset_files(meta))
    if meta.saver_def.restore_op_name:
        yield "the saver's restore op", meta.saver_def.restore_op_name
        yield "the saver's file name", meta.saver_def.filename_tensor_name


def _dangling_names(graph: Graph, meta: proto.MetaGraphDef, reported: set[str]) -> Iterator[Diagnostic]:
    for purpose, name in _needed_names(meta):
        node_name = split_name(name)[0]
        if node_name in reported or find_output(graph, name) is not None:
            continue
        reported.add(node_name)
        guess = did_you_mean(node_name, graph.names) if len(reported) <= _GUESSES and node_name not in graph else None
        hint = guess or "export the model again, or give it a new signature with `graphtool convert`"
        yield Diagnostic("bad-signature", f"{purpose} is {name!r}, which is not in the graph", hint=hint)


def _misdescribed(what: str, info: proto.TensorInfo, inference: Inference) -> Iterator[Diagnostic]:
    output = find_output(inference.graph, info.name)
    if output is None:
        return
    hint = "the graph's tensor is what counts, so callers who trust the signature will be misled"
    stated_dtype, dtype = dtypes.from_enum(info.dtype).base, output.dtype.base
    if stated_dtype is not dtype and dtypes.invalid not in (stated_dtype, dtype):
        message = f"{what} is declared as {stated_dtype}, but {output.name!r} is {dtype}"
        yield warning("signature-mismatch", message, hint, output.node.location)
    elif info.HasField("tensor_shape"):
        stated, shape = shape_from_proto(info.tensor_shape), inference.fact(output).dims
        if not compatible(stated, shape):
            message = f"{what} is declared as {format_shape(stated)}, but {output.name!r} is {format_shape(shape)}"
            yield warning("signature-mismatch", message, hint, output.node.location)


def _unfed_placeholders(graph: Graph, key: str, signature: proto.SignatureDef) -> Iterator[Diagnostic]:
    assert graph.meta is not None
    given = [name for info in signature.inputs.values() for name in tensor_names(info)]
    wanted = [name for info in signature.outputs.values() for name in tensor_names(info)]
    if not all(split_name(name)[0] in graph for name in given):
        return  # The input that names nothing is the cause.
    given += [asset.tensor_info.name for asset in asset_files(graph.meta)]
    fed = {node for name in given if (node := graph.get(split_name(name)[0]))}
    needed = ancestors((node for name in sorted(wanted) if (node := graph.get(split_name(name)[0]))), done=fed)
    for node in needed:
        if node.op in ("Placeholder", "PlaceholderV2"):
            message = f"signature {key!r} needs this placeholder but has no input for it: 'You must feed a value'"
            hint = "add it to the signature, or give it a value with `graphtool edit --fix`"
            yield warning("unfed-placeholder", message, hint, node.location)
