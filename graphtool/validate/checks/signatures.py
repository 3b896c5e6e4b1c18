"""What a MetaGraph says of its graph: signatures, the saver, init ops, assets and collections."""

from __future__ import annotations

from collections.abc import Iterator

from graphtool import proto
from graphtool.diagnostics import Diagnostic, Severity, listing, plural
from graphtool.graph.graph import Graph
from graphtool.graph.meta.mentions import mentioned_nodes
from graphtool.graph.node import Node
from graphtool.inference.engine import Inference
from graphtool.model.faults import dangling_names, unfed_inputs
from graphtool.model.initializers import main_ops
from graphtool.model.object_graph.traces import has_objects
from graphtool.model.signatures import callable_signatures, find_output, signature_keys, signature_tensors
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import compatible, format_shape, shape_from_proto
from graphtool.validate.grouping import warning


def entry_points(graph: Graph) -> list[Node] | None:
    """Return the nodes that signatures fetch and that loading runs, or None if the graph does not say."""
    if not (signature_keys(graph) or has_objects(graph)):
        return None
    return [*(tensor.node for tensor in signature_tensors(graph, "outputs")), *main_ops(graph)]


def meta_faults(graph: Graph, inference: Inference) -> Iterator[Diagnostic]:
    if graph.meta is None:
        return
    # An input that names a missing node has its finding already.
    reported = {node.name for node in graph.missing_nodes()}
    yield from dangling_names(graph, reported)
    for key, signature in callable_signatures(graph).items():
        for role, infos in (("input", signature.inputs), ("output", signature.outputs)):
            for name, info in sorted(infos.items()):
                yield from _misdescribed(f"{role} {name!r} of signature {key!r}", info, inference)
    is_served = graph.origin is not None and graph.origin.format == "savedmodel"
    yield from (fault if is_served else fault._replace(severity=Severity.WARNING) for fault in unfed_inputs(graph))
    if stale := [name for name in mentioned_nodes(graph.meta) if name and name not in graph and name not in reported]:
        message = f"the MetaGraph mentions {plural(len(stale), 'node')} that the graph lacks: {listing(stale, 5)}"
        yield warning("stale-mention", message, "`import_meta_graph` may refuse it; export the model again")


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
