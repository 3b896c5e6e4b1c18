"""A model's signatures: the keys by which callers know the tensors that it takes and gives."""

from collections.abc import Iterable, Iterator, Mapping

from graphtool import proto
from graphtool.diagnostics import GraphError, UsageError, did_you_mean, listing
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.mentions import RESERVED_SIGNATURES, tensor_names
from graphtool.graph.meta_collections import drop_object_graph
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import PLACEHOLDERS
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model.initializers import fill_tables_on_load
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import StoredTensor
from graphtool.tensors.shapes import Shape, shape_from_proto, shape_to_proto

DEFAULT_SIGNATURE = "serving_default"
_PREDICT = "tensorflow/serving/predict"


def callable_signatures(graph: Graph) -> dict[str, proto.SignatureDef]:
    """Return the signatures meant for callers, by key: not those that only name a SavedModel's init or train op."""
    signatures = sorted(graph.meta.signature_def.items()) if graph.meta is not None else []
    return {key: signature for key, signature in signatures if not key.startswith(RESERVED_SIGNATURES)}


def signature_tensors(graph: Graph, role: str) -> list[Output]:
    """Return the "inputs" or the "outputs" of all signatures."""
    infos = (info for each in callable_signatures(graph).values() for _, info in sorted(getattr(each, role).items()))
    return [tensor for info in infos for name in tensor_names(info) if (tensor := find_output(graph, name))]


def find_output(graph: Graph, name: str) -> Output | None:
    """Return the tensor that a MetaGraph names, if there is one. A bare name may be that of a node without outputs."""
    try:
        element = graph.element(name) if split_name(name)[0] in graph else None
    except GraphError:
        return None
    return Output(element) if isinstance(element, Node) else element


def signature_keys(graph: Graph) -> list[str]:
    return list(callable_signatures(graph))


def default_signature_key(graph: Graph) -> str | None:
    """Return "serving_default", or else the only signature."""
    keys = signature_keys(graph)
    return DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in keys else keys[0] if len(keys) == 1 else None


class SignatureTensors:
    """`inputs` and `outputs` map keys to tensor names.

    A sparse tensor `x` has the keys `x/indices`, `x/values` and `x/dense_shape`, and any other composite tensor `x/0`,
    `x/1` and so on. Raises GraphError if the graph has no such signature.
    """

    def __init__(self, graph: Graph, key: str) -> None:
        if graph.meta is None or key not in graph.meta.signature_def:
            known = signature_keys(graph)
            hint = f"it has {listing(known, 20)}" if known else "it has none; name tensors with --feed and --fetch"
            raise GraphError("unknown-signature", f"the model has no signature {key!r}", hint=hint)
        self.key = key
        self.graph = graph
        self.definition = graph.meta.signature_def[key]
        self.inputs = _flattened(self.definition.inputs)
        self.outputs = _flattened(self.definition.outputs)

    def input_name(self, key: str) -> str:
        """Return the tensor for an input's key. The name of any tensor stands for itself."""
        return self._name(key, self.inputs, "input")

    def output_name(self, key: str) -> str:
        """Return the tensor for an output's key. The name of any tensor stands for itself."""
        return self._name(key, self.outputs, "output")

    def defaults(self) -> dict[str, Array]:
        """Return the values that the signature gives to inputs that are left out, by tensor name."""
        stored = self.definition.defaults
        return {name: StoredTensor(stored[key]).array for key, name in self.inputs.items() if key in stored}

    def input_shapes(self) -> dict[Output, Shape]:
        dense = (info for info in self.definition.inputs.values() if info.name)
        return {self.graph.output(info.name): stated_shape(info) for info in dense}

    def _name(self, key: str, names: Mapping[str, str], role: str) -> str:
        if key in names:
            return names[key]
        try:
            self.graph.element(key)
        except GraphError:
            hint = did_you_mean(key, names) or f"its {role}s are {listing(names, 20) or 'none'}"
            raise GraphError("unknown-name", f"signature {self.key!r} has no {role} {key!r}", hint=hint) from None
        return key


def stated_shape(info: proto.TensorInfo) -> Shape:
    return shape_from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None


def _flattened(infos: Mapping[str, proto.TensorInfo]) -> dict[str, str]:
    return {part: name for key in sorted(infos) for part, name in _parts(key, infos[key])}


def _parts(key: str, info: proto.TensorInfo) -> Iterator[tuple[str, str]]:
    if info.HasField("coo_sparse"):
        for part in ("indices", "values", "dense_shape"):
            yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name")
    elif info.HasField("composite_tensor"):
        for index, component in enumerate(info.composite_tensor.components):
            yield from _parts(f"{key}/{index}", component)
    else:
        yield key, info.name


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
