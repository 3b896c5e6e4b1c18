"""Giving a graph the signature that a server calls it by."""

from collections.abc import Iterable, Mapping

from graphtool import proto
from graphtool.diagnostics import GraphError, UsageError, listing
from graphtool.formats.initializers import fill_tables_on_load
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.meta_collections import drop_object_graph
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import PLACEHOLDERS
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import shape_to_proto

DEFAULT_SIGNATURE = "serving_default"
_PREDICT = "tensorflow/serving/predict"


def add_signature(
    graph: Graph, inputs: Mapping[str, ElementLike], outputs: Mapping[str, ElementLike], key: str = DEFAULT_SIGNATURE
) -> bool:
    """Add or replace a signature, and return whether the object graph had to go.

    TensorFlow serves only what an object graph lists, and without one it serves every signature. Tables that the
    outputs use get filled on loading. Raises GraphError if the outputs need a placeholder that is not among the inputs.

        add_signature(graph, {"image": "x:0"}, {"scores": "y:0"})
    """
    if not outputs:
        raise UsageError("bad-signature", "a signature needs at least one output", hint="give --output KEY=TENSOR")
    fed = {name: graph.output(tensor) for name, tensor in inputs.items()}
    fetched = {name: graph.output(tensor) for name, tensor in outputs.items()}
    _require_callable(fed, fetched.values())
    inference = Inference(graph)
    signature = proto.SignatureDef(
        method_name=_PREDICT,
        inputs={name: _tensor_info(tensor, inference) for name, tensor in fed.items()},
        outputs={name: _tensor_info(tensor, inference) for name, tensor in fetched.items()},
    )
    if graph.meta is None:
        graph.meta = proto.MetaGraphDef()
    graph.meta.signature_def[key].CopyFrom(signature)
    fill_tables_on_load(graph, ancestors(tensor.node for tensor in fetched.values()))
    return drop_object_graph(graph.meta)


def _require_callable(inputs: Mapping[str, Output], outputs: Iterable[Output]) -> None:
    keys: dict[Output, str] = {}
    for key, tensor in inputs.items():
        if keys.setdefault(tensor, key) != key:
            raise GraphError("bad-signature", f"the inputs {keys[tensor]!r} and {key!r} are both {tensor.name!r}")

    def unfed_sources(node: Node) -> list[Node]:
        waits = [source for source in node.control_inputs if Output(source) not in keys]
        return [*(tensor.node for tensor in node.inputs if tensor not in keys), *waits]

    needed = ancestors((tensor.node for tensor in outputs if tensor not in keys), unfed_sources)
    if unfed := [node.name for node in needed if node.op in PLACEHOLDERS and not node.inputs]:
        message = f"the outputs need placeholders that are not among the inputs: {listing(unfed, 10)}"
        hint = f"add --input KEY={unfed[0]}, or give it a value with `graphtool edit --fix`"
        raise GraphError("bad-signature", message, hint=hint)


def _tensor_info(tensor: Output, inference: Inference) -> proto.TensorInfo:
    dtype = tensor.node.signature.output_dtypes[tensor.port].base
    if dtype is dtypes.invalid:
        raise GraphError("bad-signature", f"the dtype of {tensor.name!r} is unknown", tensor.node.location)
    return proto.TensorInfo(
        name=tensor.name, dtype=dtype.enum, tensor_shape=shape_to_proto(inference.fact(tensor).dims)
    )
